"""One goal from start to finish.

The first objective comes with its bound, then the second, then the simplest offers.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from milp_mech.errors import InputError, NotApplicable
from milp_mech.settings import Settings
from milp_mech.subsidy import outcome
from milp_mech.subsidy.classification.game import Game
from milp_mech.subsidy.classification.proof import voluntary
from milp_mech.subsidy.classification.proof.goal import Candidate, Goal
from milp_mech.subsidy.classification.proof.search import Search
from milp_mech.subsidy.classification.proof.setup import blocks_for
from milp_mech.subsidy.classification.scoring import play
from milp_mech.subsidy.figures import total
from milp_mech.subsidy.heuristics.grid import algorithm_4
from milp_mech.subsidy.offers import Offer, read_mechanism
from milp_mech.subsidy.tolerance import Tolerance

# Shares of the gap: what the search closes to, and what the second objective may give up of the first.
SEARCHED, GIVEN_UP = 0.9, 0.02
# The second objective is not certified, so its search is cut off.
SECOND_ROUNDS, SECOND_CELLS, SECOND_GAP = 60, 50_000, 2e-5
# After this many rounds, a search that has found no gain settles for the widest gap.
PATIENCE = 20


class Prover:
    """Values are in the goal's sense, which always maximises.

    `bound` is None unless it holds for every mechanism.
    """

    def __init__(self, goal: Goal, games: list[Game], settings: Settings) -> None:
        self.goal, self.games, self.settings = goal, games, settings
        self.accuracy, self._rounds = Tolerance.of(goal.instance, settings, goal.baseline), 0
        self.best: Candidate | None = None
        self.value, self._bound, self.complete, self._seeded = -np.inf, np.inf, True, False
        self.consider(
            Candidate(outcome.no_offers(goal.instance), games[0].threshold, goal.baseline, goal.baseline)
        )

    @property
    def bound(self) -> float | None:
        return self._bound if self.complete and self._bound < np.inf else None

    @property
    def infeasible(self) -> bool:
        return self.best is None and self.complete and self._bound <= self.goal.worst

    def tolerance(self, value: float) -> float:
        return self.accuracy.sought(self.goal.sign * value)

    def consider(self, candidate: Candidate, *, repair: bool = True) -> None:
        value = self.goal.value(candidate)
        if value <= self.value:
            return
        if not voluntary.temptations(self.goal, candidate):
            self.best, self.value = candidate, value
        elif repair:
            for repaired in voluntary.repairs(self.goal, candidate):
                self.consider(repaired, repair=False)

    def run(self) -> None:
        # The simplest search finds its own way sooner than a grid can show it.
        if len(self.games) > 1 or self.goal.instance.improves.sum() > 1:
            self._seed()
        search = self._first_objective()
        if self._bound - self.value > self.tolerance(self.value):
            self._seed()
        if self.best is None:
            return
        least = self.value - GIVEN_UP * self.tolerance(self.value)
        if self._may_have_ties() and not self.settings.clock.expired:
            self._second_objective(search, least)
        self._simplify(min(least, self._bound - 0.99 * self.tolerance(self.value)))

    def _seed(self) -> None:
        """Start from the grid search's mechanism, so that an answer is never worse than that heuristic's."""
        if not self._seeded:
            self._seeded, instance = True, self.goal.instance
            with suppress(NotApplicable):
                mechanism = read_mechanism(instance, algorithm_4(instance).solution)
                groups = [play(game, offer) for game, offer in zip(self.games, mechanism, strict=True)]
                if not outcome.broken_terms(instance, mechanism):
                    self.consider(Candidate(mechanism, self.games[0].threshold, groups, self.goal.baseline))

    def _searched_gap(self, value: float, at_least: float) -> float:
        return max(SEARCHED * self.tolerance(value), at_least)

    def _first_objective(self) -> Search:
        """One search, unless offers are voluntary and its optimum shows that another probe is needed."""
        goal, loosest = self.goal, 0.0
        while True:
            blocks, self.complete = blocks_for(goal, self.games)
            search = Search(
                goal,
                blocks,
                partial(self._searched_gap, at_least=loosest),
                self.settings.clock,
                self.consider,
            )
            if self.best is not None:
                search.offer(self.best)
            search.run(report=self._end_round)
            self._bound = min(self._bound, search.bound)
            probes = (
                []
                if search.best is None
                else [p for p in voluntary.temptations(goal, search.best) if p not in goal.probes]
            )
            if (
                self._bound - self.value <= self.tolerance(self.value)
                or self.settings.clock.expired
                or not (probes or loosest)
            ):
                return search
            goal = replace(goal, probes=(*goal.probes, *probes))
            loosest = min(self._bound - self.value, 1e-2 * goal.size) / 20 if probes else 0.0

    def _may_have_ties(self) -> bool:
        """Two optima of the utility tie only by chance.

        With a density, a third party spends all that helps it.
        """
        assert self.best is not None
        instance = self.goal.instance
        payoff, subsidy = (total(instance, self.best.groups, name) for name in ("payoff", "subsidy"))
        unspent = payoff - subsidy - total(instance, self.best.baseline, "payoff") + instance.design.funds
        finite = any(group.population.is_atom.all() for group in instance.groups)
        no_gap = self.goal.sign < 0 and self.value > -self.tolerance(0)
        return instance.design.objective != "utility" and (
            finite or no_gap or unspent > SECOND_GAP * self.goal.money
        )

    def _end_round(self, bound: float) -> None:
        self._rounds += 1
        if self._rounds == PATIENCE:
            self.accuracy = replace(self.accuracy, negligible=1.0)
        known = (self.value, min(bound, self._bound))
        self.settings.progress(*(self.goal.sign * x if np.isfinite(x) else None for x in known))

    def _second_objective(self, first: Search, least: float) -> None:
        goal = replace(first.goal, least_first=least)

        def watch(candidate: Candidate) -> None:
            assert self.best is not None
            if goal.value(candidate) > goal.value(self.best) and not voluntary.temptations(goal, candidate):
                self.best = candidate

        assert self.best is not None
        search = Search(goal, first.blocks, lambda value: SECOND_GAP * goal.size, self.settings.clock, watch)
        search.offer(self.best)
        search.run(first.contenders(least), SECOND_ROUNDS, SECOND_CELLS)

    def _simplify(self, least: float) -> None:
        """Drop each offer, discount, floor and cap that does nothing for either objective."""
        goal, shared = self.goal, self.goal.instance.design.offers == "uniform"
        everyone = range(len(self.games))
        for groups in [everyone] if shared else [[g] for g in everyone]:
            for step in range(len(goal.instance.actions) + 3):
                assert self.best is not None
                best = self.best
                offers = [list(_simpler(best.mechanism[g], goal.instance.action_names))[step] for g in groups]
                if all(offer == best.mechanism[g] for g, offer in zip(groups, offers, strict=True)):
                    continue
                simpler = self._with_offers(best, dict(zip(groups, offers, strict=True)))
                slack = 1e-12 * goal.money
                enough = least if step == 0 else goal.first(best) - 1e-12 * goal.size
                if (
                    simpler
                    and goal.value(simpler) >= enough
                    and goal.second(simpler) >= goal.second(best) - slack
                    and not voluntary.temptations(goal, simpler)
                ):
                    self.best = simpler

    def _with_offers(self, candidate: Candidate, offers: dict[int, Offer]) -> Candidate | None:
        """None if a recommendation would no longer be obeyed."""
        mechanism, groups = list(candidate.mechanism), list(candidate.groups)
        for g, offer in offers.items():
            game = self.games[g]
            game = (
                game
                if game.threshold == candidate.threshold
                else replace(game, threshold=candidate.threshold)
            )
            try:
                mechanism[g], groups[g] = offer, play(game, offer)
            except InputError:
                return None
        return candidate._replace(mechanism=tuple(mechanism), groups=groups)


def _simpler(offer: Offer, actions: list[str]) -> Iterator[Offer]:
    yield Offer()
    for action in actions:
        rest = {name: rate for name, rate in offer.discount.items() if name != action}
        yield replace(offer, discount=rest) if rest else offer
    yield replace(offer, floor=0.0)
    yield replace(offer, cap=None)
