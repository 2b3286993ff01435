import itertools
import pickle

import numpy as np
import pytest

import milp_mech as mm
from benchmarks.people_cases import applicants, lending
from milp_mech.subsidy.analysis.sensitivity.corners import Corners
from tests.builders.subsidy import LINEAR, simple, with_groups

FLOOR = mm.Offer({"study": 1.3009}, 0.3799)


def at_corners(instance, solution, error):
    """The outcomes of instances that are read again with other costs."""
    spec, base = instance.source.spec, getattr(instance, "base", instance)
    for factors in itertools.product((1 - error, 1 + error), repeat=len(base.actions)):
        changes = {"agents.ties": "most-improving"}
        for group in base.groups:
            for name, cost, factor in zip(base.action_names, group.costs, factors, strict=True):
                given = spec["groups"][group.name]["costs"][name]
                scaled = given | {"scale": factor} if isinstance(given, dict) else float(cost * factor)
                changes[f"groups.{group.name}.costs.{name}"] = scaled
        yield mm.evaluate(mm.load(instance, changes), solution)


def extremes(instance, solution, error):
    outcomes = [result.outcome for result in at_corners(instance, solution, error)]
    return min(one.surplus for one in outcomes), max(one.subsidy for one in outcomes)


@pytest.mark.parametrize(
    ("name", "solution"),
    [
        ("fico", FLOOR),
        ("regression", mm.Offer({"study": 0.27})),
        ("bonus", {"all": {"bonus": {"fair": 0.21, "strong": 0.45}}}),
    ],
)
def test_the_rows_are_the_worst_corners_of_instances_with_other_costs(name, solution):
    instance = mm.load(name)
    result = mm.evaluate(instance, solution)
    surplus, subsidy = result.outcome.surplus, result.outcome.subsidy
    assert [row["error"] for row in result.sensitivity] == [0.01, 0.05, 0.1]
    for row in result.sensitivity:
        least, most = extremes(instance, solution, row["error"])
        surplus, subsidy = min(surplus, least), max(subsidy, most)
        assert (row["surplus"], row["subsidy"]) == pytest.approx((surplus, subsidy), abs=1e-9)
        assert row["gain"] == pytest.approx(row["surplus"], abs=1e-9)
        assert row["everyone"] and not row["proved"]
    assert surplus < result.outcome.surplus


def test_the_worst_corner_of_three_actions_is_found():
    instance, offer = mm.load("lender"), mm.Offer({"pay_off": 60, "course": 50}, cap=400)
    row = mm.evaluate(instance, offer).sensitivity[-1]
    assert (row["surplus"], row["subsidy"]) == pytest.approx(extremes(instance, offer, 0.1))
    assert row["factors"] == {"pay_off": 1.1, "dispute": 0.9, "course": 0.9}
    assert row["broken"] == ["budget"] and row["everyone"]


def test_a_third_party_gains_over_no_offer_under_the_same_costs():
    instance = mm.load(simple(likelihood=LINEAR, design={"objective": "welfare"}))
    offer = mm.Offer({"study": 2.5})
    row = mm.evaluate(instance, offer).sensitivity[1]
    gains = [result.outcome.welfare - result.baseline.welfare for result in at_corners(instance, offer, 0.05)]
    assert row["gain"] == pytest.approx(min(gains))
    assert "bb and ir" in row["broken"]


def test_a_sample_of_many_people_is_close_and_always_the_same():
    instance, offer = mm.load(lending(applicants(20_000))), mm.Offer({"pay_off": 110}, cap=500)
    result = mm.evaluate(instance, offer)
    row = result.sensitivity[-1]
    assert not row["everyone"] and "a sample of the agents" in " ".join(str(result).split())
    assert (row["surplus"], row["subsidy"]) == pytest.approx(extremes(instance, offer, 0.1), rel=0.04)
    assert abs(row["surplus"] / result.outcome.surplus - 1) > 0.12
    assert mm.evaluate(instance, offer).sensitivity == result.sensitivity


def test_a_sample_of_many_groups_is_close():
    costs = np.linspace(5.6, 6.0, 12)
    groups = {f"g{g}": {"costs": {"study": cost, "cheat": 4}} for g, cost in enumerate(costs.tolist())}
    instance, offer = mm.load(with_groups(groups, likelihood=LINEAR)), mm.Offer({"study": 2.9})
    row = mm.evaluate(instance, offer).sensitivity[-1]
    assert not row["everyone"]
    assert (row["surplus"], row["subsidy"]) == pytest.approx(extremes(instance, offer, 0.1), rel=0.03)


def test_a_discount_that_passes_the_lowered_cost_has_no_figures():
    result = mm.evaluate(simple(), mm.Offer({"study": 5.6}))
    assert [row["surplus"] is None for row in result.sensitivity] == [False, False, True]
    assert "10% - - a discount can cover an action's whole cost" in " ".join(str(result).split())


def test_a_guarantee_proves_only_its_own_row():
    result = mm.evaluate(mm.load("fico", {"uncertainty.costs": 0.05}), FLOOR)
    narrow, own, wide = result.sensitivity
    assert [row["proved"] for row in result.sensitivity] == [False, True, False]
    assert (own["surplus"], own["subsidy"]) == (result.worst_case.surplus, result.worst_case.subsidy)
    assert narrow["surplus"] > own["surplus"] > wide["surplus"]
    wider = mm.evaluate(mm.load("fico", {"uncertainty": {"costs": 0.05, "quality": 0.1}}), FLOOR)
    assert not any(row["proved"] for row in wider.sensitivity)


def test_nothing_is_played_until_it_is_read(monkeypatch):
    calls, rows = [], Corners.rows
    monkeypatch.setattr(Corners, "rows", lambda *args, **keys: calls.append(1) or rows(*args, **keys))
    result = mm.evaluate("fico", FLOOR)
    mm.evaluate("fico", result)
    mm.sweep("fico", {"groups.white.costs.study": [4.4, 4.6]}, solution=result, jobs=1).to_frame()
    copy = pickle.loads(pickle.dumps(result))
    assert not calls
    assert result.to_dict()["sensitivity"] == result.sensitivity and str(result) and len(calls) == 1
    assert copy.sensitivity == result.sensitivity


def test_no_offer_has_no_rows():
    assert mm.evaluate("fico", mm.Offer()).to_dict()["sensitivity"] == []


def test_a_range_holds_where_only_lower_costs_reach_it():
    # With half off, 5.9 buys 1.18 units. If the cost is 10% lower it buys 1.475, and 1.4 are needed.
    spec = {
        "problem": "classification",
        "attributes": ["skill"],
        "quality": [1.0],
        "rule": {"threshold": 1.0},
        "agents": {"reward": 5.9},
        "ranges": {"skill": {"max": 1.3}},
        "actions": {"study": {"kind": "improvement", "effect": [1.0]}},
        "groups": {
            "all": {
                "costs": {"study": 10},
                "population": {"points": [[0.0]]},
                "likelihood": {"x": [0, 1], "y": [0, 1]},
            }
        },
        "design": {"max_discount": 0.5},
    }
    result = mm.evaluate(spec, mm.Offer({"study": 5}, floor=7))
    assert [row["subsidy"] for row in result.sensitivity] == [0, 0, 0]
    unranged = mm.evaluate(spec | {"ranges": "none"}, mm.Offer({"study": 5}, floor=7))
    assert unranged.sensitivity[-1]["subsidy"] == pytest.approx(7)
