"""The textbook model against the game, brute force on its grid, and the default formulation."""

import json

import numpy as np
import pytest
from pyomo.core import Constraint, value

import milp_mech as mm
from milp_mech.core.errors import InputError
from milp_mech.core.settings import Clock, Settings
from milp_mech.search import highs
from milp_mech.search.edits import Changes
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.family import FAMILY
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.responses import Terms
from milp_mech.subsidy.game.play import no_offers, total
from milp_mech.subsidy.models import agents
from milp_mech.subsidy.models.extended import Extended
from tests.builders.subsidy import random_spec, spec

BITS = 3
UNADVISED = {"ties": "most-improving"}
KINDS = [
    {},
    UNADVISED,
    {"improvements": 2, "steps": True, "objective": "efficiency", "types": 3},
    {"improvements": 2, "types": 3, **UNADVISED},
    {"groups": 2, "types": 3, "objective": "fairness", "fairness": {"dp": 1, "quality": 2}, "steps": True},
    {"groups": 2, "types": 3, "offers": "uniform", **UNADVISED},
    {"groups": 2, "types": 3, "offers": "uniform", "max_subsidy": 0.05},
    {"groups": 2, "types": 3, "offers": "voluntary"},
]


def few_types(seed, types=4, ties="recommended", **options):
    """What the textbook model can state: atoms and linear costs."""
    setting = {"attributes": 1, "density": False, "power": 1, "near": True, "round_numbers": False}
    return random_spec(seed, types=types, ties=ties, max_discount=0.8, **setting, **options)


def drawn(seed, **options):
    return mm.load(few_types(seed, **options))


def solved(instance, without=None):
    model = agents.build(instance, Settings(), BITS)
    for key, row in model.component(without).items() if without else ():
        if key != "designer":  # which only bounds the tax
            row.deactivate()
    return model, highs.solve(model, Clock(), 1e-8, mip_feasibility_tolerance=1e-9)


def optimum(instance, bits=BITS):
    result = outcome.score(instance, agents.optimise(instance, Settings(), bits).mechanism)
    assert not result.violations
    return mm.Result.of(FAMILY, result)


def grid_offers(instance, group):
    """Each rate of the grid, with every floor and cap at or beside a kink in some type's figures."""
    game = Game(instance, group, instance.threshold)
    distance = np.maximum(instance.threshold - group.population.score[:, 0], 0)
    (effect, _), (study, cheat) = instance.score_effects, group.costs
    price = study / effect
    to_knots = np.subtract.outer(group.likelihood.x, group.population.quality[:, 0]).ravel()
    for rate in np.linspace(max(price - cheat, 0), 0.8 * price, 2**BITS):
        net = price - rate
        capped = (cheat * distance - 1) / (cheat - net + 1e-300)
        unpaid = (cheat - min(price, cheat)) * distance / (cheat - net + 1e-300)
        ends = np.concatenate(
            [[0, 1 / net], distance, min(price, cheat) * distance / net, capped, unpaid, to_knots]
        )
        ends = np.unique(np.outer(ends[(ends >= 0) & (ends <= 1 / net)], [1 - 1e-7, 1, 1 + 1e-7]))
        floor, cap = (rate * ends[side] for side in np.triu_indices(len(ends)))
        yield game.play_many(Terms(np.outer([rate * effect, 0], np.ones(len(floor))), floor, cap))


def best_advice(instance):
    """The utility when improving costs what gaming does, and each type is told how far to improve."""
    (group,), (effect, _), (study, cheat) = instance.groups, instance.score_effects, instance.groups[0].costs
    rate, gain = study / effect - cheat, 0.0
    for score, mass in zip(group.population.score[:, 0], group.population.mass, strict=True):
        distance = instance.threshold - score
        if rate >= 0 and 0 < distance <= 1 / cheat:
            bought = np.clip([0, distance, *(group.likelihood.x - score)], 0, distance)
            gain += mass * max(group.likelihood(score + bought) - group.likelihood(score) - rate * bought)
    return outcome.score(instance, no_offers(instance)).objective + gain


def seeds_with_gaming(count, **options):
    return [seed for seed in range(count) if "cheat" in few_types(seed, **options)["actions"]]


@pytest.mark.parametrize("options", KINDS)
def test_the_game_confirms_every_figure_of_the_model(options):
    offers_made = 0
    for seed in range(6):
        instance = drawn(seed, **options)
        model, answer = solved(instance)
        result = mm.Result.of(
            FAMILY, outcome.score(instance, agents.read(instance, Extended(model, Changes())))
        )
        assert not result.violations
        assert result.objective == pytest.approx(answer.objective, abs=1e-7)
        for (g, name), variable in model.figure.items():
            if name != "take_up":  # the model counts an agent who is paid exactly 0
                assert result.outcome.groups[f"group{g}"][name] == pytest.approx(value(variable), abs=1e-8)
        assert mm.evaluate(instance, json.loads(result.to_json())).objective == result.objective
        offers_made += result.improvement > 1e-4
    assert offers_made


@pytest.mark.parametrize("ties", ["recommended", "most-improving"])
@pytest.mark.parametrize("seed", seeds_with_gaming(14))
def test_utility_equals_brute_force_on_the_grid(seed, ties):
    instance = drawn(seed, ties=ties)
    best = max((own.payoff - own.subsidy).max() for own in grid_offers(instance, instance.groups[0]))
    best = max(best, best_advice(instance)) if ties == "recommended" else best
    assert optimum(instance).objective == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize("objective", ["efficiency", "fairness"])
@pytest.mark.parametrize("seed", seeds_with_gaming(4, groups=2, types=2))
def test_no_pair_of_offers_on_the_grid_beats_a_third_party(seed, objective):
    instance = drawn(seed, groups=2, types=2, objective=objective, funds=0.02, **UNADVISED)
    result = optimum(instance)
    names = ("payoff", "subsidy", "quality_gain", "positive_rate")
    first, second = (
        np.unique(
            np.hstack([[getattr(own, n) for n in names] for own in grid_offers(instance, group)]).round(6),
            axis=1,
        )
        for group in instance.groups
    )
    pairs = Figures(*first[:3, :, None], 0, 0, first[3, :, None]), Figures(*second[:3], 0, 0, second[3])
    surplus = total(instance, pairs, "payoff") - total(instance, pairs, "subsidy")
    allowed = surplus + 0.02 >= result.baseline.utility + 1e-5
    if objective == "efficiency":
        assert result.objective >= total(instance, pairs, "quality_gain")[allowed].max() - 1e-5
    else:
        assert result.objective <= abs(pairs[0].positive_rate - pairs[1].positive_rate)[allowed].min() + 1e-5


@pytest.mark.parametrize(
    ("rows", "options"),
    [("ic", {}), ("ir", {}), ("bb", {"objective": "efficiency"}), ("tie_break", UNADVISED)],
)
def test_each_block_of_rows_bears_load(rows, options):
    instances = (drawn(seed, **options) for seed in range(30))
    assert any(solved(own, rows)[1].objective > solved(own)[1].objective + 1e-3 for own in instances)


@pytest.mark.parametrize("options", [{}, UNADVISED])
@pytest.mark.parametrize("seed", range(6))
def test_it_agrees_with_the_default_formulation(seed, options):
    instance = drawn(seed, **options)
    proved, textbook = mm.solve(instance), optimum(instance, bits=10)
    # A step of the grid moves a subsidy by at most this, and nobody's choice.
    step = 0.8 / (1 - 0.8) / (2**10 - 1)
    assert proved.status == "optimal"
    assert proved.bound - 2 * step <= textbook.objective <= proved.bound + 1e-7


def three_types(share, costs, points, weights, knots):
    curve = {"x": knots, "y": [0, 0.15, 0.9, 1]}
    return {
        "share": share,
        "costs": costs,
        "population": {"points": points, "weights": weights},
        "likelihood": curve,
    }


def written_out(groups=1, improvements=1, types=3, ties="recommended", steps=False, **design):
    """Two ways to improve, or else two groups. The default formulation proves these quickly."""
    written = spec(agents={"ties": ties}, design={"max_discount": 0.8, **design})
    actions = written["actions"]
    actions["study"]["effect"] = [1.007]
    if improvements == 2:
        actions["coach"] = {"kind": "improvement", "effect": [1.27]}
        written["groups"] = {
            "all": three_types(
                1,
                [4.935, 4.655, 5.27],
                [0.414, 0.47, 0.261],
                [1.63, 1.307, 0.995],
                [0.367, 0.452, 0.527, 0.694],
            )
        }
    else:
        del actions["cheat"]
        written["groups"] = {
            "a": three_types(
                0.716, [6.846], [0.375, 0.419, 0.581], [1.114, 1.324, 0.541], [0.465, 0.569, 0.677, 0.694]
            ),
            "b": three_types(
                1.18, [4.402], [0.411, 0.331, 0.355], [1.626, 0.921, 1.228], [0.571, 0.662, 0.781, 0.79]
            ),
        }
    for group in written["groups"].values() if steps else ():
        group["likelihood"]["x"][2] = group["likelihood"]["x"][1]
    assert (len(written["groups"]), types) == (groups, 3)
    return mm.load(written)


@pytest.mark.parametrize("options", KINDS[2:])
def test_it_never_beats_the_default_bound(options):
    instance = written_out(**options)
    proved, textbook = mm.solve(instance, gap=1e-2), optimum(instance)
    assert (textbook.objective - proved.bound) * (1 if proved.maximise else -1) <= 1e-7


@pytest.mark.parametrize("objective", ["welfare", "worst-off"])
def test_the_objectives_on_welfare_come_close_to_the_default_bound(objective):
    written = few_types(1, groups=2, objective=objective, funds=0.05, **UNADVISED)
    for group, offsets in zip(written["groups"].values(), ([-0.2, -0.1], [-0.15]), strict=True):
        group["population"] = {"points": np.add(written["rule"]["threshold"], offsets)}
    instance = mm.load(written)
    proved, textbook = mm.solve(instance, gap=1e-4), mm.solve(instance, formulation="agents")
    assert proved.status == "optimal" and textbook.improvement > 0.01 and not textbook.violations
    assert proved.bound - 5e-3 <= textbook.objective <= proved.bound + 1e-7


def test_the_result_claims_no_bound():
    result = mm.solve(drawn(1), formulation="agents")
    assert (result.status, result.bound) == ("grid-optimal", None)


def test_a_row_about_one_type_holds():
    instance = next(own for own in map(drawn, range(20)) if optimum(own).outcome.take_up)
    model = mm.build_model(instance, "agents")
    free = mm.solve_model(model)
    paid = [key for key, agent in model.agent.items() if value(agent.takes) > 0.5]
    model.left_out = Constraint(expr=model.agent[paid[0]].takes == 0)
    assert mm.solve_model(model).objective < free.objective - 1e-6


def test_units_do_not_matter():
    written = few_types(next(seed for seed in range(20) if optimum(drawn(seed)).outcome.take_up))
    plain, group = optimum(mm.load(written)), written["groups"]["group0"]
    written["agents"]["reward"] = 1e4
    written["payoffs"] = {"true_positive": 1e4, "true_negative": 1e4}
    written["rule"] = {"weights": [1e-4], "threshold": 1e-4 * written["rule"]["threshold"]}
    group["costs"] = {name: cost * 1e4 for name, cost in group["costs"].items()}
    assert optimum(mm.load(written)).objective == pytest.approx(1e4 * plain.objective, rel=1e-6)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"agents.cost_power": 2}, "cost_power"),
        ({"groups.group0.population": {"x": [0, 1], "cdf": [0, 1]}}, "groups.group0.population"),
        ({"rule.threshold": "optimal"}, "threshold"),
        ({"design.max_gap": {"eo": 0.1}}, "eo"),
        (
            {
                "groups.group0.population": {"points": np.linspace(0.3, 0.59, 3000)[:, None].tolist()},
                "rule.threshold": 0.6,
            },
            "2000 types",
        ),
    ],
)
def test_what_it_cannot_state_is_refused(change, cause):
    with pytest.raises(InputError, match=f"{cause}.*use the default, cutoffs"):
        mm.solve(mm.load(few_types(0, groups=2), change), formulation="agents")


def test_no_improvement_action_means_no_offer():
    result = mm.solve(few_types(0, improvements=0), formulation="agents")
    assert result.improvement == 0
    assert not result.mechanism.group0.discount
