"""The simplest scheme: one target, with one bonus for all groups."""

import numpy as np

from milp_mech.subsidy import figures, outcome
from milp_mech.subsidy.piecewise import TIE
from milp_mech.subsidy.transfers import game
from milp_mech.subsidy.transfers.game import Menu
from milp_mech.subsidy.transfers.instance import TransferInstance

_MOST_TRIALS = 1500


def single_bonus(instance: TransferInstance) -> list[Menu]:
    """The best that meets every limit, among bonuses just above a type's reservation; or else no bonus."""
    base, options = instance.base, instance.options
    best = [game.no_bonus(own) for own in options]
    before = [game.figures_of(*pair) for pair in zip(options, best, strict=True)]
    sign = -1 if base.design.objective == "fairness" else 1
    most = -np.inf if outcome.broken_limits(base, before, before) else sign * figures.objective(base, before)
    reservations = np.vstack([own.reservation for own in options])
    for k in range(1, reservations.shape[1]):
        levels = np.unique(reservations[np.isfinite(reservations[:, k]), k])
        for level in levels[:: 1 + len(levels) * len(options) * reservations.shape[1] // _MOST_TRIALS]:
            bonus = base.reward * (level + 3 * TIE) * (np.arange(reservations.shape[1]) == k)
            menus = [Menu(bonus, k * (own.reservation[:, k] <= level + TIE)) for own in options]
            after = [game.figures_of(*pair) for pair in zip(options, menus, strict=True)]
            value = sign * figures.objective(base, after)
            if value > most + 1e-12 * abs(value) and not outcome.broken_limits(base, before, after):
                best, most = [game.unadvised(own, bonus) for own in options], value
    return best
