from copy import deepcopy
from dataclasses import asdict, replace

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.subsidy.data.instance import AllowedTerms
from milp_mech.subsidy.game.people import game
from milp_mech.subsidy.game.people.scoring import score_group
from milp_mech.subsidy.game.play import unaided
from tests.builders.by_person import (
    THRESHOLD,
    by_person_spec,
    density_spec,
    drawn_offer,
    mixed_spec,
    mixed_switches,
)
from tests.subsidy.game.people import oracle


def figures(instance, offer, group=0):
    return asdict(unaided(instance).with_offers({group: mm.Offer(**offer)}).groups[group])


def by_oracle(spec, name, offer):
    aware, sums = spec["agents"].get("aware", 1), np.zeros(8)
    for one in oracle.persons(spec, name):
        for share, heard in ((aware, offer), (1 - aware, {"discount": {}})):
            acts = share and one.score < THRESHOLD and oracle.by_corners(one, *oracle.terms(spec, heard))
            (cost, gain, paid), accepted = acts or (0, 0, 0), bool(acts) or one.score >= THRESHOLD
            label, welfare = one.label(gain), accepted * one.reward - cost
            own = one.payoff(accepted, gain), paid, label - one.label(), paid > 0, welfare, accepted
            sums += share * one.mass * np.array([*own, accepted * label, label])
    return [*sums[:6], sums[6] / sums[7]]


@pytest.mark.parametrize("seed", range(8))
def test_the_figures_are_the_sums_over_people(seed):
    spec = mixed_spec(seed, people=6)
    offer, last = drawn_offer(seed, spec), len(spec["groups"]) - 1
    found = figures(mm.load(spec), offer, last)
    assert list(found.values()) == pytest.approx(by_oracle(spec, f"group{last}", offer), abs=1e-8)


@pytest.mark.parametrize("seed", range(12))
def test_a_limit_that_stops_nobody_leaves_the_papers_game(seed):
    on = {"power": 1 + seed % 2, "round": seed % 4 < 2}
    spec = (
        density_spec(seed, **on) if seed % 3 == 0 else by_person_spec(seed, improvements=3, idle=True, **on)
    )
    spec["actions"]["cheat"]["limit"] = 100
    instance, offer = mm.load(spec), drawn_offer(seed, spec)
    assert instance.by_person
    size = 20 * 5 ** (seed % 2)
    assert figures(instance, offer) == pytest.approx(figures(instance.averaged(), offer), abs=1e-8 * size)


@pytest.mark.parametrize("seed", range(3))
def test_a_density_is_the_limit_of_many_points(seed):
    on = {name: mixed_switches(seed)[name] for name in ("limits", "ranges", "fixed", "whole", "power")}
    spec, count = density_spec(seed, **on) | {"design": {"terms": {"over_cap": "cap"}}}, 20_000
    spec["rule"]["threshold"] = 1.7  # near enough to the end of the range for a course to overshoot it
    offer, exact = drawn_offer(seed, spec), mm.load(spec)
    group = spec["groups"]["group0"]
    x, cdf = group["population"]["x"], np.array(group["population"]["cdf"])
    group["population"] = {"points": np.interp((np.arange(count) + 0.5) / count, cdf / cdf[-1], x).tolist()}
    size = {"payoff": 20 * 5 ** (on["power"] - 1), "subsidy": 5 ** on["power"], "welfare": 7 ** on["power"]}
    points = figures(mm.load(spec), offer)
    for name, value in figures(exact, offer).items():
        assert value == pytest.approx(points[name], abs=3 * size.get(name, 1) / count), name


@pytest.mark.parametrize("seed", range(4))
def test_a_spread_is_separate_groups_under_one_offer(seed):
    spec = (
        density_spec(seed, limits=True, fixed=True) if seed % 2 else mixed_spec(seed, spreads=False, groups=1)
    )
    offer, group = drawn_offer(seed, spec), spec["groups"]["group0"]

    def with_cost(cost):
        return deepcopy(group) | {"costs": group["costs"] | {"study": cost}}

    spread = mm.load(spec | {"groups": {"all": with_cost({"values": [2, 3.5], "weights": [1, 3]})}})
    apart = mm.load(spec | {"groups": {"a": with_cost(2) | {"share": 1}, "b": with_cost(3.5) | {"share": 3}}})
    totals = [unaided(x).under((mm.Offer(**offer),) * len(x.groups)).accounts.total for x in (spread, apart)]
    assert totals[0] == pytest.approx(totals[1], abs=1e-7)


def test_those_who_are_unaware_act_as_with_no_offer():
    instance, offer = mm.load(density_spec(0, limits=True)), {"discount": {"study": 1.5}}
    found, everyone = figures(replace(instance, aware=0.25), offer), figures(instance, offer)
    nobody = figures(instance, {})
    assert everyone["take_up"] > 0
    for name in found.keys() - {"true_positive_rate"}:
        assert found[name] == pytest.approx(0.25 * everyone[name] + 0.75 * nobody[name])


def test_nobody_within_reach():
    instance = replace(mm.load(by_person_spec(0, whole=True, ranges=True)), threshold=100.0)
    assert score_group(instance, instance.groups[0], mm.Offer({"study": 1})).positive_rate == 0


def in_other_units(spec, offer, money, units, scales, score):
    """The same game, in other units of money, of each action, of each attribute and of the score."""
    spec, power = deepcopy(spec), spec["agents"]["cost_power"]

    def times(table, key, factor):
        value = table.get(key)
        if isinstance(value, dict) and "values" in value:
            table[key] = value | {"values": [x * factor for x in value["values"]]}
        elif isinstance(value, dict):
            table[key] = value | {"scale": value.get("scale", 1) * factor}
        elif value is not None:
            table[key] = value * factor

    group, offer = spec["groups"]["group0"], deepcopy(offer)
    for name, action in spec["actions"].items():
        unit = 1 if action.get("whole") else units[name]
        for attribute in action["effect"]:
            times(action["effect"], attribute, unit * scales[attribute])
        times(action, "limit", 1 / unit)
        times(action, "fixed_cost", money**power)
        times(group["costs"], name, unit * money)
        times(offer["discount"], name, unit * money)
    for table, key in ((spec["agents"], "reward"), (offer, "floor"), (offer, "cap")):
        times(table, key, money**power)
    for attribute, scale in scales.items():
        group["population"]["file"][attribute] *= scale
        times(spec["quality"], attribute, 1 / scale)
        times(spec["rule"]["weights"], attribute, score / scale)
        for end in ("min", "max") if spec["ranges"] != "none" else ():
            times(spec["ranges"].get(attribute, {}), end, scale)
    times(spec["rule"], "threshold", score)
    return spec, offer


@pytest.mark.parametrize("seed", range(8))
def test_units_change_nothing(seed):
    spec, rng = mixed_spec(seed, groups=1, group_values=False), np.random.default_rng(seed)
    units, scales = ({k: 10.0 ** rng.integers(-6, 7) for k in spec[key]} for key in ("actions", "attributes"))
    offer, (money, score) = drawn_offer(seed, spec), 10.0 ** rng.integers(-3, 5, 2)
    other, other_offer = in_other_units(spec, offer, money, units, scales, score)
    found = figures(mm.load(other), other_offer)
    for name in ("subsidy", "welfare"):
        found[name] /= money ** spec["agents"]["cost_power"]
    assert found == pytest.approx(figures(mm.load(spec), offer), abs=1e-7)


def test_batches_and_kept_responses_change_nothing(monkeypatch):
    spec = by_person_spec(0, people=200, costs=True, ranges=True)
    spec["actions"]["cheat"]["limit"] = 0.1  # so that some cannot stop at the cap
    offers = [{"discount": {"study": 1.5}, "cap": cap} for cap in (1.0, 1.0, 2.0)]
    afresh = [figures(mm.load(spec), offer) for offer in offers]
    monkeypatch.setattr(game, "_MOST_IN_BATCH", 40)
    instance = mm.load(spec)
    assert [figures(instance, offer) for offer in offers] == afresh
    capped = replace(instance, design=replace(instance.design, terms=AllowedTerms(pays_cap=True)))
    assert figures(capped, offers[-1])["subsidy"] > afresh[-1]["subsidy"]


def test_an_action_with_a_large_unit_does_not_loosen_a_range():
    spec = density_spec(0, ranges=True)
    spec["groups"]["group0"] |= {"population": {"points": [1.9]}, "costs": {"study": 3e8, "cheat": 2}}
    spec["actions"]["study"]["effect"] = {"savings": 1e8}
    instance = mm.load(spec)
    accepted = [figures(replace(instance, threshold=x), {})["positive_rate"] for x in (2.0, 2.001)]
    assert accepted == [1, 0]
