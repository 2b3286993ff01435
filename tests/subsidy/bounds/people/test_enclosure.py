"""Wherever a search goes, an offer's figures in the game lie in its cell's enclosure and under its top."""

from dataclasses import replace

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.core.settings import Clock
from milp_mech.subsidy.bounds.people import splitting
from milp_mech.subsidy.bounds.people.bounding import Census
from milp_mech.subsidy.bounds.people.pricing import price
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.proof.goal import Goal
from tests.builders.by_person import density_spec, mixed_spec, mixed_switches

DESIGNS = (
    {},
    {"objective": "welfare", "max_subsidy": 1, "max_gap": {"dp": 0.5, "quality": 1}},
    {"objective": "efficiency", "max_gap": {"eo": 0.9}},
    {"terms": {"discount": {"step": 0.25}, "floor": {"step": 0.5, "max": 3}, "cap": {"step": 0.5, "max": 6}}},
)


def figures_at(goal, block, point, prices):
    """Under some advice, which every enclosure must cover."""
    advice = (mm.Preference({"payoff": prices[0], "subsidy": prices[-1]}),)
    offer = replace(block.space.offer(point), preferences=advice)
    groups = goal.unaided.with_offers(dict.fromkeys(block.groups, offer)).groups
    known = [vars(group) | {"utility": group.payoff - group.subsidy} for group in groups]
    return np.array([known[key.group][key.name] / goal.unit(key) for key in block.keys])


def check_a_descent(spec, rng, depths, slack):
    instance = mm.load(spec)
    goal = Goal(instance, unaided(instance).baseline)
    block, checked = Census(instance).bounding(goal, lambda: 1e-3, Clock()).blocks[0], 0
    prices = rng.normal(size=len(block.keys))
    cell = block.encloser.at_prices(block.roots(), prices)
    for depth in range(max(depths) + 1):
        place = np.where(
            rng.random(cell.low.shape) < 0.4, rng.choice([-1, 1], cell.low.shape), rng.uniform(-1, 1)
        )
        anywhere = np.clip(block.space.on_steps(cell.middle + place * cell.half), cell.low, cell.high)
        for point in (anywhere, block.space.points(cell, 0 * cell.best, cell.best)[1:]):
            if depth in depths and cell.hold(point)[0] and point[0, -2] <= point[0, -1]:
                figures, checked = figures_at(goal, block, point[0], prices), checked + 1
                expected = cell.center[0] + cell.slope[0] @ cell.place(point)[0]
                assert (np.abs(figures - expected) <= cell.error[0] + cell.spread[0] + slack).all()
                assert (
                    figures @ prices
                    <= price(cell, prices, block.encloser.readout.is_plain, is_linear=False).value[0] + slack
                )
        if not splitting.can_split(block.space, cell)[0]:
            break
        block.tables.thin(cell.codes)
        children = block.enclosed(splitting.children(block.space, cell), Clock())
        cell = children.take([children.top.argmax() if rng.random() < 0.7 else rng.integers(len(children))])
    assert checked


@pytest.mark.parametrize("seed", range(24))
def test_people(seed):
    spec = mixed_spec(seed, DESIGNS[seed % len(DESIGNS)] | {"offers": "uniform"}, people=6)
    check_a_descent(spec, np.random.default_rng(seed), range(0, 21, 2), 1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_a_density(seed):
    drawn = mixed_switches(seed)
    spec = density_spec(
        seed, limits=True, power=1 + seed % 2, **{key: drawn[key] for key in ("ranges", "fixed", "ties")}
    )
    check_a_descent(spec, np.random.default_rng(seed), (4, 14, 24), 1e-9)
