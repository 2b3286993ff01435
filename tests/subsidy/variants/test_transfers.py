import json
from itertools import product

import numpy as np
import pyomo.environ as pyo
import pytest
from scipy.optimize import linprog

import milp_mech as mm
from milp_mech.subsidy.variants.transfers import model as formulation


def drawn(seed, types=4, targets=3, **options):
    instance = mm.random_instance("transfer", seed, types=types, targets=targets, **options)
    return mm.load(instance, {"payoffs.true_positive": 12})


def outcomes(instance, point):
    """For no target and each one: the agent's payoff, the decision maker's and the label, by SciPy's LPs."""
    base, group = instance.base, instance.base.groups[0]
    effects, rows = np.array([action.effect for action in base.actions]).T, []
    for low in [point, *(np.maximum(target.low, point) for target in instance.targets)]:
        best = (-np.inf,)
        for need in (0, base.threshold - base.weights @ point):
            units = linprog(
                group.costs, -np.vstack([effects, base.score_effects]), -np.r_[low - point, need]
            ).x
            accepted = base.weights @ (point + effects @ units) >= base.threshold - 1e-9
            label = group.likelihood(base.quality @ point + base.quality_effects @ units)
            pay = base.payoffs
            payoff = label * pay.true_positive + (1 - label) * pay.false_positive if accepted else 1 - label
            best = max(best, (accepted - (group.costs @ units) ** base.cost_power, payoff, label))
        rows.append(best)
    return np.array(rows)


def enumerated(instance):
    """The best utility over every assignment of types to targets, each with its cheapest bonuses."""
    points, mass = instance.types[0]
    own, theirs, _ = np.array([outcomes(instance, point) for point in points]).transpose(2, 0, 1)
    best, eye, everyone = -np.inf, np.eye(own.shape[1]), np.arange(len(mass))
    for choice in map(list, product(range(len(eye)), repeat=len(mass))):
        if mass @ theirs[everyone, choice] > best:
            rows = (eye[None] - eye[choice][:, None]).reshape(-1, len(eye))
            slack = (own[everyone, choice][:, None] - own).ravel() + 1e-10
            found = linprog(mass @ eye[choice], rows, slack, bounds=[(0, 0)] + [(0, None)] * (len(eye) - 1))
            best = max(best, mass @ theirs[everyone, choice] - found.fun) if found.success else best
    return best


def rescored(instance, result):
    return mm.evaluate(mm.load(instance.source.spec), json.loads(result.to_json()))


@pytest.mark.parametrize("seed", range(10))
def test_the_optimum_against_every_assignment(seed):
    instance = drawn(seed, cost_power=1 + seed % 2, aligned=seed % 3 > 0)
    result = mm.solve(instance)
    assert result.status == "optimal" and result.objective == pytest.approx(enumerated(instance), abs=1e-6)
    assert rescored(instance, result).objective == result.objective


@pytest.mark.parametrize("seed", range(8))
def test_without_advice_no_bonuses_beat_the_optimum_and_the_best_come_close(seed):
    instance = drawn(seed, types=8, targets=2, ties="most-improving")
    result, (points, mass) = mm.solve(instance), instance.types[0]
    own, theirs, _ = np.array([outcomes(instance, point) for point in points]).transpose(2, 0, 1)
    gaps = np.unique(np.r_[0, (own[:, :1] - own).ravel()])
    steps = np.unique((own[:, 1] - own[:, 2]).ravel())
    levels = np.r_[gaps, np.add.outer(gaps, np.r_[steps, -steps]).ravel()]
    levels = np.unique(levels[levels >= 0])
    tried = np.array([(0, a, b) for g in gaps for x in levels for a, b in ((g, x), (x, g))])
    tried = np.maximum(
        (tried[:, None] + [[0, 1e-7, 2e-7], [0, 2e-7, 1e-7], [0, -1e-7, 1e-7], [0, 1e-7, -1e-7]]), 0
    )
    tried = tried.reshape(-1, 3)
    choice = (own + tried[:, None] - 1e-12 * np.arange(3)).argmax(axis=2)
    brute = ((theirs[np.arange(len(mass)), choice] - np.take_along_axis(tried, choice, axis=1)) @ mass).max()
    assert result.status == "optimal" and result.objective == pytest.approx(brute, abs=2e-6)
    assert "recommendation" not in result.mechanism["group1"]


@pytest.mark.parametrize("seed", range(6))
def test_the_three_models_agree(seed, monkeypatch):
    options = {
        "groups": 2,
        "offers": ["uniform", "per-group"][seed % 2],
        "ties": ["recommended", "most-improving"][seed // 3],
    }
    instance = drawn(seed, 5, 4, objective=["utility", "efficiency", "fairness"][seed % 3], **options)
    lean, whole = mm.solve(instance), mm.solve_model(mm.build_model(instance))
    monkeypatch.setattr(formulation, "_MOST_PAIR_ENTRIES", 0)
    for result in lean, whole, mm.solve(instance):
        assert result.status == "optimal" and result.objective == pytest.approx(lean.objective, abs=1e-5)
        assert rescored(instance, result).objective == result.objective and not result.violations


def test_cuts_keep_the_optimum(monkeypatch):
    instance = drawn(1, 24, 10, ties="most-improving")
    tightened = mm.solve(instance)
    monkeypatch.setattr("milp_mech.subsidy.variants.transfers.cuts._ROUNDS", 0)
    assert tightened.improvement > 0 and mm.solve(instance).objective == pytest.approx(tightened.objective)


def test_a_bonus_induces_improvement_and_is_set_beside_the_discount():
    comparison = mm.compare("bonus", gap=0.01)
    best = comparison.optimum
    assert best.baseline.quality_gain == 0 < best.outcome.quality_gain and best.outcome.surplus > 0
    assert 0 < comparison["single-bonus"].improvement <= best.improvement + 1e-9
    assert comparison.to_dict()["discount"]["outcome"]["surplus"] > 0
    assert "largest bonus" in str(comparison) and best.plot().axes and len(best.to_frame()) == 1


@pytest.mark.parametrize("objective", ["utility", "efficiency"])
def test_no_bonus_induces_improvement_where_gaming_dominates(objective):
    dominant = {"actions.cram.effect": [1.0, 0.6], "design": {"objective": objective, "funds": 10}}
    instance = mm.load("bonus", dominant)
    result = mm.solve(instance)
    assert result.status == "optimal" and result.outcome.quality_gain == 0
    for bonus in np.random.default_rng(0).uniform(0, 3, (20, 5)):
        offer = {"all": {"bonus": dict(zip(instance.target_names, bonus.tolist(), strict=True))}}
        assert mm.evaluate(instance, offer).outcome.quality_gain == 0


def test_a_ceiling_on_the_exam_tells_study_from_cramming():
    overrides = {
        "targets": {"modest": {"exam": {"max": 0.6}}},
        "groups.all.population": {"points": [[0.45, 0.5]]},
    }
    instance = mm.load("bonus", overrides)
    taker = mm.evaluate(instance, {"all": {"bonus": {"modest": 1}}}).takers[0]
    # 0.72 study + 0.7 cram = 0.115, and 0.6 study + cram = 0.1
    assert taker["buy"] == pytest.approx({"study": 0.15, "cram": 0.01})


def test_added_rows_and_limits():
    def limited(model):
        model.limit = pyo.Constraint(expr=model.subsidy <= 0.03)

    def generous(model):
        model.limit = pyo.Constraint(expr=model.bonus[0, model.targets["top_exam"]] >= 0.9)

    free, stated = mm.solve("bonus"), mm.solve(mm.load("bonus", {"design.max_subsidy": 0.03}))
    assert mm.solve("bonus", extend=limited).objective == pytest.approx(stated.objective)
    assert stated.outcome.subsidy <= 0.03 < free.outcome.subsidy
    forced = mm.solve(mm.load("bonus", {"design.funds": 1}), extend=generous)
    assert forced.status == "optimal" and forced.mechanism["all"]["bonus"]["top_exam"] >= 0.9 - 1e-8
    model = mm.build_model(drawn(0, 10, 6, ties="most-improving"))
    assert all(len(model.component(rows)) for rows in ("ic", "ir", "bb", "tie_break"))


def test_an_added_row_may_ask_for_far_more_than_the_least_bonus():
    def lavish(model):
        model.limit = pyo.Constraint(expr=model.bonus[0, model.targets["fair"]] >= 50)

    result = mm.solve(mm.load("bonus", {"design.funds": 100}), extend=lavish)
    assert result.status == "optimal" and result.outcome.subsidy >= 50 - 1e-6


def test_an_impossible_limit_is_infeasible():
    assert (
        mm.solve(mm.load(drawn(1, groups=2), {"design.max_gap.dp": 0, "design.max_subsidy": 0})).status
        == "infeasible"
    )


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_unit_of_money_does_not_matter(scale):
    payoffs = {"true_positive": 2 * scale, "false_positive": -scale, "true_negative": scale}
    overrides = {"agents.reward": scale, "payoffs": payoffs, "groups.all.costs": [3.6 * scale, 2.8 * scale]}
    result = mm.solve(mm.load("bonus", overrides), gap=1e-6 * min(scale, 1))
    assert result.objective / scale == pytest.approx(mm.solve("bonus").objective)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("targets", {}, "at least one"),
        ("targets.good", {"exams": 1}, "did you mean 'exam'"),
        ("targets.good", {"exam": {"min": 2, "max": 1}}, "may not exceed"),
        ("design.offers", "voluntary", "'per-group' or 'uniform'"),
        ("groups.all.population", {"distribution": ["norm", "norm"]}, "points or rows"),
    ],
)
def test_refusals(key, value, message):
    with pytest.raises(mm.InputError, match=f"{key}.*{message}"):
        mm.load("bonus", {key: value})


def test_advice_that_would_not_be_obeyed_is_refused():
    offer = {"recommendation": [{"attributes": [0.15, 0.25], "target": "strong"}]}
    with pytest.raises(mm.InputError, match="would not obey"):
        mm.evaluate("bonus", {"all": offer})
