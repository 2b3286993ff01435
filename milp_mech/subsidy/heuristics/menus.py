"""Choosing one offer for each group from long lists, under the designer's objective and limits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import LONG_ROUNDING
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.figures import FIGURES, GAP_FIGURES, MONEY, Accounts, Figures
from milp_mech.subsidy.data.instance import Design, SubsidyInstance
from milp_mech.subsidy.data.objectives import UTILITY
from milp_mech.subsidy.data.offers import Mechanism, Offer
from milp_mech.subsidy.game.limits import overruns
from milp_mech.subsidy.game.play import Play, scales

# How many times a choice made on estimates is checked against the game before estimates are given up.
_ROUNDS = 6


def table_of(figures: Figures) -> Floats:
    """The figures that a designer weighs, one row each. One that does not exist counts as 0."""
    rows = [getattr(figures, name) for name in FIGURES]
    return np.nan_to_num(np.array([0 * figures.payoff if row is None else row for row in rows], float))


def by_name(instance: SubsidyInstance, mechanism: Mechanism) -> dict[str, Offer]:
    return {group.name: offer for group, offer in zip(instance.groups, mechanism, strict=True)}


class OfferMenu(NamedTuple):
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

    def __init__(self, unaided: Play, menus: Sequence[OfferMenu]) -> None:
        self.unaided, self.menus = unaided, menus
        self.shares = unaided.instance.shares
        self.scales = scales(unaided.instance, unaided.baseline)
        pairs = zip(unaided.baseline, menus, strict=True)
        self.table = np.hstack([table_of(baseline)[:, None] + menu.changes for baseline, menu in pairs])
        self.owner = np.repeat(np.arange(len(menus)), [menu.changes.shape[1] for menu in menus])
        self.nothing = np.searchsorted(self.owner, np.arange(len(menus)))  # the choice of no offers
        self.exact = np.isin(np.arange(len(self.owner)), self.nothing)  # the columns that the game has scored
        self.baseline = float(self.table[0, self.nothing] @ self.shares)

    def mechanism(self, choice: Indices) -> Mechanism:
        return tuple(menu.offer(place) for menu, place in zip(self.menus, choice - self.nothing, strict=True))

    def standing(self, design: Design, choice: Indices) -> tuple[float, ...]:
        return tuple(float(value[0]) for value in self._of_choices(design, choice[:, None]))

    def per_group(self, design: Design, start: Indices, frozen: Sequence[int] = ()) -> Indices:
        """Climb from `start`, an exactly scored choice, and return one that is no worse."""
        movable = ~np.isin(self.owner, frozen)
        return self._checked(design, start, lambda now, usable: self._climb(design, now, usable & movable))

    def most_surplus(self, design: Design) -> Indices:
        """What the decision maker would choose, with no limit on gaps."""
        return self.per_group(replace(design, objective=UTILITY, max_gap={}), self.nothing)

    def uniform(self, design: Design) -> Indices:
        """The best choice of the same position in every menu."""
        choices = self.nothing[:, None] + np.arange(self.menus[0].changes.shape[1])

        def best(_: Indices, usable: Flags) -> Indices:
            allowed = choices[:, usable[choices].all(axis=0)]
            excess, loss, deficit = self._of_choices(design, allowed)
            return allowed[:, np.lexsort((deficit, np.round(loss / LONG_ROUNDING), excess))[0]]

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
        offers = {g: offer for g, offer in enumerate(self.mechanism(choice)) if not self.exact[choice[g]]}
        play = self.unaided.with_offers(offers)
        for g in offers:
            self.table[:, choice[g]] = table_of(play.groups[g])
        self.exact[choice] = True

    def _climb(self, design: Design, start: Indices, usable: Flags) -> Indices:
        """Change one group's offer at a time: first to meet the limits, then to gain on the objective."""
        choice = start.copy()
        for _ in range(50 * len(choice) + 100):
            moves = self._of_moves(design, choice)
            excess, loss, deficit = (value[choice[0]] for value in moves)
            feasible = moves.excess == 0
            if excess > 0:
                gain = excess - moves.excess
                better = np.flatnonzero(usable & (feasible | (gain > LONG_ROUNDING)))
            else:
                gain = loss - moves.loss
                better = np.flatnonzero(usable & feasible & (gain > LONG_ROUNDING))
            if not len(better):
                break
            # The most gain for the surplus that it spends; free gains come first.
            spent = np.maximum(moves.deficit[better] - deficit, LONG_ROUNDING)
            move = better[np.argmax(gain[better] / spent)]
            choice[self.owner[move]] = move
        return choice

    def _of_choices(self, design: Design, choices: Indices) -> Standing:
        values = self.table[:, choices]
        return self._standing(design, self.shares @ values, values.min(axis=1), values.max(axis=1))

    def _of_moves(self, design: Design, choice: Indices) -> Standing:
        """The standing after putting each column in the place of its group's present one."""
        now, moved = self.table[:, choice], np.eye(len(choice), dtype=bool)
        totals = (now @ self.shares)[:, None] + self.shares[self.owner] * (self.table - now[:, self.owner])
        highest = np.where(moved, -np.inf, now[:, None]).max(axis=2)[:, self.owner]
        lowest = np.where(moved, np.inf, now[:, None]).min(axis=2)[:, self.owner]
        return self._standing(design, totals, np.minimum(lowest, self.table), np.maximum(highest, self.table))

    def _standing(self, design: Design, totals: Floats, lowest: Floats, highest: Floats) -> Standing:
        total, least, most = (dict(zip(FIGURES, rows, strict=True)) for rows in (totals, lowest, highest))
        gaps = {gap: most[name] - least[name] for gap, name in GAP_FIGURES.items()}
        surplus, money = total["payoff"] - total["subsidy"] - self.baseline, self.scales.money
        accounts = Accounts(total, least, gaps, design.fairness, surplus, surplus)
        over = [-(surplus + design.funds) / money, *overruns(design, accounts, money)]
        objective = design.objective
        # Rates and quality gains are taken as they are.
        unit = objective.sizes(self.scales)[0] if set(objective.reads) <= set(MONEY) else 1.0
        loss = -objective.sign * objective.first(accounts) / unit
        excess = np.maximum(np.array(over) - LONG_ROUNDING, 0).sum(axis=0)
        return Standing(excess, loss, -surplus / money)
