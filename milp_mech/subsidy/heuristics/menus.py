"""Choosing one offer for each group from long lists, under the designer's objective and limits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from milp_mech.core.arrays import Flags, Floats, Indices
from milp_mech.subsidy.data.figures import FIGURES, GAP_FIGURES, Accounts, Figures
from milp_mech.subsidy.data.instance import Design, SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism, Offer
from milp_mech.subsidy.game.limits import overruns
from milp_mech.subsidy.game.play import scales, scoring

# How many times a choice made on estimates is checked against the game before estimates are given up.
_ROUNDS = 6
# Smaller improvements, as a share of the figure's scale, are rounding.
_SMALL = 1e-11


def table_of(figures: Figures) -> Floats:
    """The figures that a designer weighs, one row each. One that does not exist counts as 0."""
    rows = [getattr(figures, name) for name in FIGURES]
    return np.nan_to_num(np.array([0 * figures.payoff if row is None else row for row in rows], float))


@dataclass(frozen=True, eq=False)
class Menu:
    """One group's offers. The first is no offer."""

    offer: Callable[[int], Offer]
    changes: Floats  # estimates of how each offer changes the baseline's FIGURES, one column an offer


class Standing(NamedTuple):
    """Less is better, in this order. Each is scaled to about 1."""

    excess: Floats  # over the limits and the budget
    loss: Floats  # in the objective
    deficit: Floats  # minus the surplus


class Chooser:
    """A greedy search on estimates, in which each choice is then scored by the game itself.

    A choice holds, for each group, a column of the table that joins all the menus.
    """

    def __init__(self, instance: SubsidyInstance, menus: Sequence[Menu], baseline: Sequence[Figures]) -> None:
        self.instance, self.menus = instance, menus
        self.owner = np.repeat(np.arange(len(menus)), [menu.changes.shape[1] for menu in menus])
        self.nothing = np.searchsorted(self.owner, np.arange(len(menus)))
        self.table = np.hstack(
            [table_of(own)[:, None] + menu.changes for own, menu in zip(baseline, menus, strict=True)]
        )
        self.exact = np.isin(np.arange(len(self.owner)), self.nothing)
        self.baseline = float(self.table[0, self.nothing] @ instance.shares)
        self.scales = scales(instance, baseline)

    def mechanism(self, choice: Indices) -> Mechanism:
        return tuple(menu.offer(own) for menu, own in zip(self.menus, choice - self.nothing, strict=True))

    def standing(self, design: Design, choice: Indices) -> tuple[float, ...]:
        return tuple(float(value[0]) for value in self._of_choices(design, choice[:, None]))

    def per_group(self, design: Design, start: Indices, frozen: Sequence[int] = ()) -> Indices:
        """Climb from `start`, an exactly scored choice, and return one that is no worse."""
        movable = ~np.isin(self.owner, frozen)
        return self._checked(design, start, lambda now, usable: self._climb(design, now, usable & movable))

    def uniform(self, design: Design) -> Indices:
        """The best choice of the same position in every menu."""
        choices = self.nothing[:, None] + np.arange(self.menus[0].changes.shape[1])

        def best(_: Indices, usable: Flags) -> Indices:
            allowed = choices[:, usable[choices].all(axis=0)]
            excess, loss, deficit = self._of_choices(design, allowed)
            return allowed[:, np.lexsort((deficit, np.round(loss / _SMALL), excess))[0]]

        return self._checked(design, self.nothing, best)

    def _checked(
        self, design: Design, start: Indices, search: Callable[[Indices, Flags], Indices]
    ) -> Indices:
        tried = [start]
        for _ in range(_ROUNDS):
            tried.append(search(tried[-1], np.ones_like(self.exact)))
            if self.exact[tried[-1]].all():
                break
            self._score(tried[-1])
        tried.append(search(tried[-1], self.exact))
        return min(tried, key=lambda choice: self.standing(design, choice))

    def _score(self, choice: Indices) -> None:
        score_group = scoring(self.instance).score_group
        for group, column, offer in zip(self.instance.groups, choice, self.mechanism(choice), strict=True):
            if not self.exact[column]:
                self.table[:, column] = table_of(score_group(self.instance, group, offer))
                self.exact[column] = True

    def _climb(self, design: Design, start: Indices, usable: Flags) -> Indices:
        """Change one group's offer at a time: first to meet the limits, then to gain on the objective."""
        choice = start.copy()
        for _ in range(50 * len(choice) + 100):
            moves = self._of_moves(design, choice)
            excess, loss, deficit = (value[choice[0]] for value in moves)
            gain = excess - moves.excess if excess > 0 else np.where(moves.excess > 0, 0, loss - moves.loss)
            better = np.flatnonzero(usable & ((gain > _SMALL) | ((excess > 0) & (moves.excess == 0))))
            if not len(better):
                break
            # The most gain for the surplus that it spends; free gains come first.
            move = better[np.argmax(gain[better] / np.maximum(moves.deficit[better] - deficit, _SMALL))]
            choice[self.owner[move]] = move
        return choice

    def _of_choices(self, design: Design, choices: Indices) -> Standing:
        values = self.table[:, choices]
        return self._standing(design, self.instance.shares @ values, values.min(axis=1), values.max(axis=1))

    def _of_moves(self, design: Design, choice: Indices) -> Standing:
        """The standing after putting each column in the place of its group's present one."""
        now, shares, own = self.table[:, choice], self.instance.shares, np.eye(len(choice), dtype=bool)
        totals = (now @ shares)[:, None] + shares[self.owner] * (self.table - now[:, self.owner])
        highest = np.where(own, -np.inf, now[:, None]).max(axis=2)[:, self.owner]
        lowest = np.where(own, np.inf, now[:, None]).min(axis=2)[:, self.owner]
        return self._standing(design, totals, np.minimum(lowest, self.table), np.maximum(highest, self.table))

    def _standing(self, design: Design, totals: Floats, lowest: Floats, highest: Floats) -> Standing:
        total, least, most = (dict(zip(FIGURES, rows, strict=True)) for rows in (totals, lowest, highest))
        gaps = {gap: most[name] - least[name] for gap, name in GAP_FIGURES.items()}
        surplus, money = total["payoff"] - total["subsidy"] - self.baseline, self.scales.money
        accounts = Accounts(total, least, gaps, design.fairness, surplus, surplus)
        over = [-(surplus + design.funds) / money, *overruns(design, accounts, money)]
        objective = design.objective
        loss = -objective.sign * objective.first(accounts) / (1.0 if objective.third_party else money)
        return Standing(np.maximum(np.array(over) - _SMALL, 0).sum(axis=0), loss, -surplus / money)
