import json
from itertools import product

import numpy as np
import pyomo.environ as pyo
import pytest
from scipy.optimize import linprog

import milp_mech as mm
from milp_mech.subsidy.variants.transfers import model as formulation
from tests.solutions import optimum_of


def drawn(seed, types=4, targets=3, **options):
    instance = mm.random_instance("transfer", seed, types=types, targets=targets, **options)
    return mm.load(instance, {"payoffs.true_positive": 12})


def outcomes(instance, point, g=0):
    """For no target and each one, by SciPy's LPs: the two sides' payoffs, and what breaks a tie."""
    base, group = instance.base, instance.base.groups[g]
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
            rank = 100 * accepted + base.quality_effects @ units * (not base.takes_advice)
            best = max(best, (accepted - (group.costs @ units) ** base.cost_power, payoff, rank))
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


def most_welfare(instance):
    """Over every assignment of types to targets, an LP in the bonuses and the objective, which comes last."""
    base, design = instance.base, instance.base.design
    types = [(g, *pair) for g, group in enumerate(instance.types) for pair in zip(*group, strict=True)]
    group, mass = np.array([g for g, _, _ in types]), np.array([mass for *_, mass in types])
    agent, theirs, rank = np.array([outcomes(instance, point, g) for g, point, _ in types]).transpose(2, 0, 1)
    weight, everyone, count = base.shares[group] * mass, np.arange(len(mass)), agent.shape[1]
    aims = [weight] if design.objective.name == "welfare" else [mass * (group == g) for g in set(group)]
    eye = np.eye(count * len(base.groups) + 1)
    bonus = eye[count * group[:, None] * (design.offers == "per-group") + np.arange(count)]
    bounds = [(0, None if k % count else 0) for k in range(len(eye) - 1)] + [(None, None)]
    best = -np.inf
    for choice in product(range(count), repeat=len(mass)):
        paid, kept = bonus[everyone, choice], agent[everyone, choice]
        budget = min(
            weight @ (theirs[everyone, choice] - theirs[:, 0]) + design.funds, design.max_subsidy or 1e9
        )
        if budget < weight @ (agent[:, 0] - kept):
            continue
        strict = 1e-8 * (rank > rank[everyone, choice][:, None] + 1e-9)
        rows = [*(bonus - paid[:, None]).reshape(-1, len(eye)), weight @ paid, *(eye[-1] - aims @ paid)]
        limits = [*(kept[:, None] - agent - strict + 1e-12).ravel(), budget, *(aims @ kept)]
        found = linprog(
            -eye[-1], rows, limits, bounds=bounds, options={"primal_feasibility_tolerance": 1e-10}
        )
        best = max(best, -found.fun) if found.success else best
    return best


def rescored(instance, result):
    return mm.evaluate(mm.load(instance.source.spec), json.loads(result.to_json()))


@pytest.mark.parametrize("seed", range(10))
def test_the_optimum_against_every_assignment(seed):
    instance = drawn(seed, cost_power=1 + seed % 2, aligned=seed % 3 > 0)
    result = mm.solve(instance)
    assert result.status == "optimal" and result.objective == pytest.approx(enumerated(instance), abs=1e-6)
    assert rescored(instance, result).objective == result.objective


@pytest.mark.parametrize("objective", ["welfare", "worst-off"])
@pytest.mark.parametrize("seed", range(8))
def test_welfare_against_every_assignment(seed, objective):
    offers, ties = ["per-group", "uniform"][seed % 2], ["recommended", "most-improving"][seed // 2 % 2]
    instance = drawn(seed, 2, 2, groups=2, objective=objective, offers=offers, ties=ties)
    instance = mm.load(instance, {"design.funds": [0.05, 0.3, 20][seed % 3]})
    best = most_welfare(instance)
    result = mm.solve(instance)
    assert result.status == "optimal" and result.objective == pytest.approx(best, abs=2e-6)
    assert result.bound >= best - 1e-8 and result.improvement > 0
    again = rescored(instance, result)
    assert again.objective == result.objective and not again.violations


def test_welfare_spends_what_the_limits_allow():
    def limited(model):
        model.limit = pyo.Constraint(expr=model.subsidy <= 0.03)

    instance = mm.load("bonus", {"design.objective": "welfare"})
    free, added = mm.solve_model(mm.build_model(instance)), mm.solve(instance, extend=limited)
    stated = mm.solve(mm.load(instance, {"design.max_subsidy": 0.03}))
    assert free.status == added.status == stated.status == "optimal"
    assert free.outcome.surplus == pytest.approx(0, abs=1e-6)
    assert added.objective == pytest.approx(stated.objective) and stated.objective < free.objective


def test_an_objective_of_the_user_may_push_a_bonus_up_to_a_tie():
    model = mm.build_model(drawn(3, ties="most-improving"))
    model.objective.set_value(model.level[0, 1] - 100 * model.take_up)
    result = mm.solve_model(model)
    assert result.objective > 1 and result.outcome.take_up == 0 and not result.violations


def test_the_worst_off_objective_gives_what_is_left_to_the_others():
    instance = drawn(0, groups=2, objective="worst-off")
    poorer = min(mm.evaluate(instance, {}).baseline.groups.items(), key=lambda item: item[1].welfare)[0]

    def unpaid(model):
        model.limit = pyo.Constraint(expr=model.group_subsidy[poorer] <= 0)

    result = mm.solve(mm.load(instance, {"design.funds": 0.5}), extend=unpaid)
    assert result.status == "optimal" and result.outcome.welfare > result.baseline.welfare + 0.4


def test_a_model_can_be_changed_and_solved_again_after_a_second_objective():
    model = mm.build_model(mm.load("bonus", {"design.objective": "efficiency"}))
    free = mm.solve_model(model, gap=0.01)
    assert model.objective.active
    model.limit = pyo.Constraint(expr=model.quality_gain <= free.objective / 2)
    assert 0 < mm.solve_model(model, gap=0.01).objective <= free.objective / 2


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
    monkeypatch.setattr("milp_mech.subsidy.variants.transfers.search._ROUNDS", 0)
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


def test_added_rows_and_limits():
    def limited(model):
        model.limit = pyo.Constraint(expr=model.subsidy <= 0.03)

    def generous(model):
        model.limit = pyo.Constraint(expr=model.bonus[0, model.targets["top_exam"]] >= 0.9)

    free, stated = optimum_of("bonus"), mm.solve(mm.load("bonus", {"design.max_subsidy": 0.03}))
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
    assert result.objective / scale == pytest.approx(optimum_of("bonus").objective)


def test_a_random_instance_needs_types():
    with pytest.raises(mm.InputError, match="types: should be a whole number"):
        mm.random_instance("transfer", 0, types=None)
