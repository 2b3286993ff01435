"""Long lists of offers, estimated on a few agents who stand for each group, and the designer's choice."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import LONG_ROUNDING, PADDING, TIE
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.figures import FIGURES, GAP_FIGURES, Accounts, Figures
from milp_mech.subsidy.data.instance import Design, Group, SubsidyInstance
from milp_mech.subsidy.data.objectives import UTILITY
from milp_mech.subsidy.data.offers import Mechanism, Offer
from milp_mech.subsidy.data.piecewise import Population
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.responses import Market, Terms
from milp_mech.subsidy.game.limits import overruns
from milp_mech.subsidy.game.play import Play, scales
from milp_mech.subsidy.heuristics.discounts import deepest_rates, effective_discounts, minimum_rates, targets

# How many times a choice made on estimates is checked against the game before estimates are given up.
_ROUNDS = 6
# The most pairs of an offer and an agent that are scored at once.
_BATCH = 100_000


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
        unit = 1.0 if "quality_gain" in objective.reads else objective.sizes(self.scales)[0]
        loss = -objective.sign * objective.first(accounts) / unit
        excess = np.maximum(np.array(over) - LONG_ROUNDING, 0).sum(axis=0)
        return Standing(excess, loss, -surplus / money)


def stand_in(instance: SubsidyInstance, group: Group, size: int) -> Game:
    """The group's game, with those below the threshold replaced by `size` agents at even quantiles."""
    threshold, population = instance.fixed_threshold, group.population
    side, pieces = population.within(np.array([-np.inf, threshold]), np.array([threshold, np.inf]))
    parts = [_quantiles(pieces, side == 0, size), _quantiles(pieces, side == 1, size)]
    score, quality, mass = np.hstack(parts)
    order = np.argsort(score, kind="stable")
    both_ends = np.column_stack([order, order])
    sample = Population(score[both_ends], quality[both_ends], mass[order], None)
    return Game(instance, replace(group, population=sample), threshold)


def _quantiles(pieces: Population, chosen: Flags, size: int) -> Floats:
    """The scores, qualities and masses of at most `size` atoms."""
    score, quality, mass = pieces.score[chosen], pieces.quality[chosen], pieces.mass[chosen]
    if len(mass) <= size and pieces.is_atom[chosen].all():
        return np.array([score[:, 0], quality[:, 0], mass])
    reached = np.cumsum(mass)
    levels = (np.arange(size) + 0.5) / size * reached[-1]
    piece = np.searchsorted(reached, levels)
    short = (reached[piece] - levels) / mass[piece]
    at = [ends[piece, 1] - short * (ends[piece, 1] - ends[piece, 0]) for ends in (score, quality)]
    return np.array([*at, np.full(size, reached[-1] / size)])


def bands_at(depth: float, steps: int) -> list[tuple[float, float, float]]:
    """Shapes for `offers_at`, with the floor and the cap in equal steps."""
    bands = combinations_with_replacement(np.linspace(0, 1, steps + 1), 2)
    return [(depth, floor, cap) for floor, cap in bands if cap > 0]


def offers_at(instance: SubsidyInstance, group: Group, farthest: float, shapes: Floats) -> Terms:
    """An offer on each improvement action for each row of `shapes`: a depth, a floor and a cap.

    Depth 0 is the minimum effective discount, and depth 1 lets an agent at the distance `farthest` afford
    the action. The floor and the cap are the subsidies at those shares of the distance that is affordable.
    """
    market, found = Market.of(instance, group), []
    least, deepest = minimum_rates(instance, group), deepest_rates(instance, group)
    depth, floor, cap = shapes.T
    for action in targets(instance):
        cost, score = market.cost[action], market.score[action]
        limit = min(max(farthest, 1.5 * market.margin), market.outlay * score / (cost - deepest[action]))
        if limit < market.margin * (1 - TIE) or not deepest[action]:
            continue
        reach = market.margin + depth * (limit - market.margin)
        affordable = np.minimum(cost - market.outlay * score / reach, deepest[action])
        rate = np.where(depth > 0, affordable, least[action])
        most = (cost * reach / score) ** market.power - market.reward
        rates = np.outer(np.arange(len(market.cost)) == action, rate)
        offers = np.vstack([rates, most * floor**market.power, most * cap**market.power])
        found.append(offers[:, rate > TIE * cost])
    table = np.hstack([np.zeros((len(market.cost) + 2, 0)), *found])
    return Terms(table[:-2], table[-2], table[-1])


def farthest_distance(sample: Game) -> float:
    """Just beyond the farthest agent, so that it does not sit on a tie."""
    return (sample.threshold - sample.group.population.score_range[0]) * (1 + PADDING)


def menu_of(group: Group, sample: Game, terms: Terms) -> OfferMenu:
    """At the group's minimum effective discount, agents beyond the cap are told to act as in the baseline."""
    instance = sample.instance
    options = {option.action: option for option in effective_discounts(instance, group)}
    action, advised = terms.discount.argmax(axis=0), np.zeros(len(terms.floor), dtype=bool)
    for j, option in options.items() if instance.takes_advice else ():
        advised |= np.isclose(terms.discount[j], option.rate, rtol=TIE / 10, atol=0) & np.isfinite(terms.cap)
    # Such an offer moves those above its floor, less those above its cap.
    changes = _changes(sample, terms._replace(cap=np.where(advised, np.inf, terms.cap)))
    caps = terms.cap[advised]
    beyond = Terms(terms.discount[:, advised], caps * (1 + 3 * TIE), caps + np.inf)
    changes[:, advised] -= _changes(sample, beyond)

    def offer(position: int) -> Offer:
        if position == 0:
            return Offer()
        k = position - 1
        plain = Offer.from_rates(instance, terms.discount[:, k], terms.floor[k], terms.cap[k])
        if not advised[k]:
            return plain
        option = options[action[k]]
        far = (plain.ceiling / option.price) ** (1 / instance.cost_power)
        return replace(plain, recommendation=option.up_to(far).recommendation)

    return OfferMenu(offer, np.hstack([np.zeros((len(changes), 1)), changes]))


def _changes(sample: Game, terms: Terms) -> Floats:
    baseline, count = table_of(sample.baseline)[:, None], len(terms.floor)
    step = max(_BATCH // len(sample.group.population.mass), 1)
    batches = (np.arange(start, min(start + step, count)) for start in range(0, count, step))
    changes = [table_of(sample.play_many(terms.take(batch))) - baseline for batch in batches]
    return np.hstack([baseline[:, :0], *changes])
