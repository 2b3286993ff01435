"""Another way to bound figures plugs into the designer's search, and gets every objective and limit.

Here each group has a short list of offers. A cell is a run of that list, enclosed by its extreme figures.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from pyomo.core import Constraint

import milp_mech as mm
from milp_mech.core.settings import Settings
from milp_mech.search import edits, lexicographic
from milp_mech.subsidy.data.objectives import OBJECTIVES
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.models import designer
from milp_mech.subsidy.models.extended import Extended
from milp_mech.subsidy.proof.bounding import Block, Split
from milp_mech.subsidy.proof.goal import Goal, Key
from milp_mech.subsidy.proof.prover import Prover
from tests.builders.subsidy import with_groups

OFFERS = [mm.Offer(), *(mm.Offer({"study": rate}, cap=cap) for rate in (2.2, 3.5) for cap in (0.1, 0.3, 0.6))]


@dataclass
class Runs:
    ends: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def __len__(self):
        return len(self.ends)

    def take(self, chosen):
        return Runs(self.ends[chosen], self.low[chosen], self.high[chosen])

    center = property(lambda self: (self.low + self.high) / 2)
    reach = property(lambda self: (self.high - self.low) / 2)
    is_one_offer = property(lambda self: np.ptp(self.ends, axis=1) == 1)


class PricedRuns(NamedTuple):
    value: np.ndarray
    figures: np.ndarray
    column_value: np.ndarray
    error: np.ndarray

    def take(self, chosen):
        return PricedRuns(*(part[chosen] for part in self))


class ListedBlock(Block):
    def __init__(self, goal, g):
        self.keys = [Key(g, name) for name in goal.names]
        played = [vars(goal.unaided.with_offers({g: offer}).groups[g]) for offer in OFFERS]
        played = [figures | {"utility": figures["payoff"] - figures["subsidy"]} for figures in played]
        self.table = np.array(
            [[figures[key.name] / goal.unit(key) for key in self.keys] for figures in played]
        )

    def runs(self, ends):
        extremes = ([way(self.table[start:stop], axis=0) for start, stop in ends] for way in (np.min, np.max))
        return Runs(np.array(ends), *map(np.array, extremes))

    def roots(self):
        return self.runs([(0, len(OFFERS))])

    def enclosed(self, cells, clock):
        return cells

    def joined(self, several):
        return Runs(
            *(np.concatenate(parts) for parts in zip(*(vars(c).values() for c in several), strict=True))
        )

    def limited(self, cells, figure, least, most):
        return cells.take((cells.high[:, figure] >= least) & (cells.low[:, figure] <= most))

    def priced(self, cells, prices):
        figures = np.where(prices > 0, cells.high, cells.low)
        return PricedRuns(figures @ prices, figures, figures @ prices, cells.reach @ np.abs(prices))

    def split(self, cells, priced, excess, allowed):
        chosen = (excess > allowed) & ~cells.is_one_offer
        halves = [half for a, b in cells.ends[chosen] for half in ((a, (a + b) // 2), ((a + b) // 2, b))]
        return Split(np.flatnonzero(~chosen), lambda: self.runs(halves)) if halves else None


class Listed:
    complete, builds_early = True, False

    def __init__(self, goal):
        self.goal, self.blocks = goal, [ListedBlock(goal, g) for g in range(len(goal.baseline))]

    def aimed_at(self, goal):
        return Listed(goal)

    def candidates(self, cells, priced, gap, clock):
        for firsts in itertools.product(*(runs.ends[:, 0] for runs in cells)):
            yield self.goal.unaided.under([OFFERS[first] for first in firsts])


def few_takers(model):
    model.few = Constraint(expr=model.take_up <= 0.2)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize(
    ("limits", "extend"),
    [({}, None), ({"max_subsidy": 0.02}, None), ({"max_gap": {"quality": 0.02}}, None), ({}, few_takers)],
)
def test_the_search_proves_the_best_listed_mechanism(objective, limits, extend, monkeypatch):
    monkeypatch.setattr(Prover, "_try_the_grid", lambda prover: None)  # its offers are not on the list
    groups = {"a": {}, "b": {"population": {"x": [0, 0.5, 1], "cdf": [0, 0.7, 1]}}}
    instance = with_groups(groups, design={"objective": objective, **limits})
    idle = unaided(instance)
    model = edits.seal(designer.new_model(instance, idle.baseline))
    goal = Goal(instance, idle.baseline, extend and Extended(model, edits.extend(model, extend)))
    best = max(goal.value(idle.under(pair)) for pair in itertools.product(OFFERS, repeat=2))
    assert best > idle.value

    play, bound = lexicographic.optimise(Prover(goal, Listed, Settings()), 0.0)
    assert goal.value(play) == pytest.approx(best, abs=1e-5) and best <= bound <= best + 1e-5
