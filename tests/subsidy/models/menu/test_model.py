import numpy as np
import pyomo.environ as pyo
import pytest

import milp_mech as mm
from milp_mech.core.settings import Clock
from milp_mech.search import highs
from milp_mech.subsidy.data.offers import Band
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.scoring import envy, play
from milp_mech.subsidy.game.limits import broken_terms
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.models import menu
from milp_mech.subsidy.models.menu.bands import bands_of, unenvious
from tests.builders.subsidy import random_offer, simple, spec, tangled_spec, with_groups


def solved(instance, model):
    answer = highs.solve(model, Clock(), 1e-9, mip_feasibility_tolerance=1e-9)
    return answer.objective, menu.read(instance, model)


def aim_at(model, expression):
    model.objective.deactivate()
    model.del_component("aim")
    model.aim = pyo.Objective(expr=expression, sense=pyo.maximize)


def aim_at_random(model, rng):
    """Pick any offers and advice that the rows allow."""
    binaries = [*model.makes.values(), *model.advises.values()]
    aim_at(model, pyo.quicksum(w * x for w, x in zip(rng.normal(size=len(binaries)), binaries, strict=True)))


def figure_error(instance, model, mechanism):
    groups = unaided(instance).under(mechanism).groups
    return np.max(
        [abs(variable.value - getattr(groups[g], name)) for (g, name), variable in model.figure.items()]
    )


def drawn(seed, **design):
    ties = "most-improving" if seed % 5 == 4 else "recommended"
    options = {"density": seed % 2, "power": 1 + (seed % 3 == 2), "groups": 1 + bool(design), "ties": ties}
    return mm.load(tangled_spec(seed, funds=0.3, **options, **design))


@pytest.mark.parametrize(
    ("seed", "design"),
    [(seed, {}) for seed in range(5)]
    + [(seed, {"offers": offers}) for seed in (4, 7) for offers in ("per-group", "uniform", "voluntary")],
)
def test_every_solution_is_a_real_mechanism_with_the_games_figures(seed, design):
    instance, rng = drawn(seed, **design), np.random.default_rng(seed)
    model = menu.build(instance, [])
    for _ in range(3):
        aim_at_random(model, rng)
        _, mechanism = solved(instance, model)
        assert figure_error(instance, model, mechanism) < 1e-8
        assert outcome.score(instance, mechanism).violations == ()


@pytest.mark.parametrize("seed", range(40))
def test_bands_of_many_offers_add_up_to_the_game_of_each(seed):
    instance, rng = drawn(seed), np.random.default_rng(seed)
    game = Game(instance, instance.groups[0], instance.threshold)
    offers = [mm.Offer(), *(random_offer(rng, instance, game.group) for _ in range(12))]
    for offer, bands in zip(offers, bands_of(game, offers), strict=True):
        figures = game.figures_of(sum((band[0].sums for band in bands), np.zeros(6)))
        assert vars(figures) == pytest.approx(vars(play(game, offer)), abs=1e-9)


@pytest.mark.parametrize("name", ["fico", "fico-money", "paper"])
def test_advice_has_the_games_figures(name):
    instance = mm.load(name, {"rule.threshold": 0.45, "design.funds": 1e4})
    model = menu.build(instance, [])
    for key in list(model.advises)[3::25]:
        aim_at(model, model.advises[key])
        _, mechanism = solved(instance, model)
        assert mechanism[0].recommendation
        assert figure_error(instance, model, mechanism) < 1e-9 * instance.reward


def test_a_known_mechanism_is_held_with_its_recommendation():
    instance = simple(design={"funds": 1})
    bands = (Band((0.35, 0.47), ("study",), share=0.3), Band((0.35, 0.47), ("cheat",), share=0.7))
    known = (mm.Offer({"study": 2.0}, 0.0, 0.5, bands),)
    model = menu.build(instance, [known])
    model.same = pyo.Constraint(expr=model.subsidy == unaided(instance).under(known).groups[0].subsidy)
    assert solved(instance, model)[1] == known
    assert figure_error(instance, model, known) < 1e-12


@pytest.fixture(scope="module")
def fico():
    instance = mm.load("fico")
    model = menu.build(instance, [])
    return instance, model, solved(instance, model)[0]


@pytest.mark.parametrize("rows", ["ic", "ir", "bb", "tie_break"])
def test_each_block_of_rows_bears_load(fico, rows):
    instance, whole, with_rows = fico
    model = whole.clone()
    for key, row in model.component(rows).items():
        if key != "designer":
            row.deactivate()
    without, _ = solved(instance, model)
    assert without > with_rows + 1e-4


def test_without_advice_tie_break_makes_indifferent_agents_improve():
    instance = simple(costs=(9, 4), agents={"ties": "most-improving"}, design={"funds": 1})
    model = menu.build(instance, [(mm.Offer({"study": 5.0}),)])
    model.makes[0, model.offers[0].index(mm.Offer({"study": 5.0}))].fix(1)
    aim_at(model, -model.subsidy)
    assert -solved(instance, model)[0] == pytest.approx(5 * 0.25**2 / 2)
    model.tie_break.deactivate()
    assert solved(instance, model)[0] == pytest.approx(0)


def test_the_decision_makers_rationality_bears_load():
    instance = mm.load("fico", {"design.objective": "efficiency"})
    model = menu.build(instance, [])
    with_row, _ = solved(instance, model)
    model.ir["designer"].deactivate()
    without, mechanism = solved(instance, model)
    assert without > with_row + 1e-3
    assert "bb and ir" in outcome.score(instance, mechanism).violations[0]


def test_envy_rows_bear_load():
    instance = with_groups({"first": {}, "second": {}}, design={"offers": "voluntary", "funds": 0.1})
    model = menu.build(instance, [])
    aim_at(model, model.group_welfare["first"] - model.group_welfare["second"])
    with_rows, mechanism = solved(instance, model)
    assert list(broken_terms(instance, mechanism)) == []
    for key, row in model.ic.items():
        if "envy" in key:
            row.deactivate()
    without, mechanism = solved(instance, model)
    assert with_rows < 1e-9 < 1e-3 < without
    assert "not stating its group" in next(broken_terms(instance, mechanism))


@pytest.mark.parametrize("seed", range(6))
def test_pairs_of_offers_are_excluded_exactly_when_the_game_finds_envy(seed):
    instance, rng = drawn(seed), np.random.default_rng(seed)
    group = instance.groups[0]
    offers = [mm.Offer(), *(random_offer(rng, instance, group) for _ in range(6))]
    expected = [[envy(instance, group, own, other) <= 1e-9 for own in offers] for other in offers]
    assert unenvious(Game(instance, group, instance.threshold), offers, offers).tolist() == expected


@pytest.mark.parametrize(
    "changes",
    [
        {"rule.threshold": -1.0},
        {"rule.threshold": 9.0},
        {"actions.study.kind": "gaming"},
        {"actions.cheat.kind": "improvement"},
        {"actions.study.effect": [0.0]},
        {"actions.study.effect": [0.0], "actions.cheat.effect": [0.0]},
        {"groups.all.likelihood.y": [0, 0, 0, 0]},
        {"groups.all.costs.study": 4},
        {"design.max_discount": 0.01},
    ],
)
def test_edge_instances_give_sound_models(changes):
    instance = mm.load(spec(), changes)
    model = menu.build(instance, [])
    objective, mechanism = solved(instance, model)
    result = outcome.score(instance, mechanism)
    assert result.violations == ()
    assert objective == pytest.approx(result.objective, abs=1e-9)


def test_sampling_alone_comes_close_to_the_proved_uniform_offer():
    instance = mm.random_instance("classification", 3, groups=2, offers="uniform", ties="most-improving")
    proved = mm.solve(instance)
    sampled, _ = solved(instance, menu.build(instance, []))
    assert proved.objective - proved.reference > 1e-3
    assert proved.objective - 1e-5 <= sampled <= proved.bound + 1e-9


def test_a_large_population_gets_a_shorter_menu():
    instance = mm.random_instance("classification", 1, types=200_000, ties="most-improving")
    model = menu.build(instance, [])
    assert len(model.offers[0]) < 60
    assert figure_error(instance, model, solved(instance, model)[1]) < 1e-9
