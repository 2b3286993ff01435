"""The simplest scheme: one target, with one bonus for all groups."""

from dataclasses import replace

import numpy as np

from milp_mech.core.tolerances import ROUNDING, TIE
from milp_mech.subsidy.game.limits import violations
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.variants.transfers import game
from milp_mech.subsidy.variants.transfers.game import Menu
from milp_mech.subsidy.variants.transfers.instance import TransferInstance

_MOST_TRIALS = 1500


def single_bonus(instance: TransferInstance) -> list[Menu]:
    """The best that meets every limit, among bonuses just above a type's reservation; or else no bonus."""
    base, options = instance.base, instance.options
    best = [game.no_bonus(own) for own in options]
    before = [game.figures_of(*pair) for pair in zip(options, best, strict=True)]
    idle = Play(base, before, before)
    most = -np.inf if any(violations(idle)) else idle.value
    reservations = np.vstack([own.reservation for own in options])
    for k in range(1, reservations.shape[1]):
        levels = np.unique(reservations[np.isfinite(reservations[:, k]), k])
        for level in levels[:: 1 + len(levels) * len(options) * reservations.shape[1] // _MOST_TRIALS]:
            bonus = base.reward * (level + 3 * TIE) * (np.arange(reservations.shape[1]) == k)
            menus = [Menu(bonus, k * (own.reservation[:, k] <= level + TIE)) for own in options]
            after = [game.figures_of(*pair) for pair in zip(options, menus, strict=True)]
            play = replace(idle, groups=after)
            if play.value > most + ROUNDING * abs(play.value) and not any(violations(play)):
                best, most = [game.unadvised(own, bonus) for own in options], play.value
    return best
