"""Whatever a user does to a model is honoured, or refused by name, in every family."""

import pyomo.environ as pyo
import pytest
from pyomo.gdp import Disjunction
from pyomo.mpec import Complementarity, complements

import milp_mech as mm
from tests.builders import review
from tests.builders.subsidy import spec
from tests.solutions import optimum_of

CURVE = {"x": [0.3, 0.45, 0.6], "y": [0.1, 0.2, 0.9]}


ONE = spec(0.6, (5, 4), {"points": [0.2, 0.38, 0.45, 0.52, 0.7]}, CURVE, {"a": {}})
CHEAPER = {"costs": {"study": 4.6, "cheat": 4}, "population": {"points": [0.33, 0.41, 0.5]}}
TWO = spec(0.6, (5, 4), {"points": [0.38, 0.45, 0.52]}, CURVE, {"a": {}, "b": CHEAPER})
PAPERS = review.spec({"a": ["x"], "b": ["x"], "c": ["x", "y"], "d": ["y"]})
ROWS = {"x": [0, 1, 2, 3, 4, 5], "label": [0, 0, 1, 0, 1, 1]}
# An instance, a formulation, the rows that hold its game, and a figure with its name in the result.
FAMILIES = {
    "menu": (ONE, None, "ic", "subsidy"),
    "agents": (ONE, "agents", "ic", "subsidy"),
    "regression": ("regression", None, "ir", "subsidy"),
    "bonus": ("bonus", None, "ic", "subsidy"),
    "partition": (PAPERS, None, "once", None),
    "erm": ({"problem": "erm", "data": {"columns": ROWS, "reward": 0.2}}, None, "accept", "false_positives"),
}


def disjunction(model):
    model.x = pyo.Var(bounds=(0, 1))
    model.mine = Disjunction(expr=[[model.x <= 0.1], [model.x >= 0.9]])


def logic(model):
    model.flag = pyo.BooleanVar()
    model.mine = pyo.LogicalConstraint(expr=pyo.land(model.flag, ~model.flag))


def ordered_set(model):
    model.x = pyo.Var([0, 1], bounds=(1, 2))
    model.mine = pyo.SOSConstraint(var=model.x, sos=1)


def complementarity(model):
    model.x = pyo.Var([0, 1], bounds=(1, 2))
    model.mine = Complementarity(expr=complements(model.x[0] >= 0, model.x[1] >= 0))


def within_a_block(model):
    model.part = pyo.Block()
    logic(model.part)


def square(model):
    model.x = pyo.Var()
    model.mine = pyo.Constraint(expr=model.x**2 <= -1)


def fixed_outside_its_bounds(model):
    model.mine = pyo.Var(bounds=(0, 1))
    model.mine.fix(2, skip_validation=True)


def adding(component):
    return lambda model: model.add_component("mine", component())


UNSUPPORTED = [
    disjunction,
    logic,
    ordered_set,
    complementarity,
    within_a_block,
    square,
    fixed_outside_its_bounds,
    adding(lambda: pyo.Var(domain=pyo.RangeSet(0, 10, 5))),
    adding(lambda: pyo.Var(domain=pyo.Set(initialize=[0, 0.5, 2]))),
    adding(lambda: pyo.Var(domain=pyo.Integers, bounds=(0.2, 0.8))),
    adding(lambda: pyo.Suffix(direction=pyo.Suffix.IMPORT)),
]


@pytest.fixture(scope="module")
def models():
    return {name: mm.build_model(*FAMILIES[name][:2]) for name in FAMILIES}


@pytest.mark.parametrize("family", FAMILIES)
def test_what_the_solver_cannot_take_is_refused_by_name(models, family):
    for change in UNSUPPORTED:
        model = models[family].clone()
        change(model)
        with pytest.raises(mm.InputError, match="mine"):
            mm.solve_model(model)
    with pytest.raises(mm.InputError, match="mine: HiGHS takes no Disjunction"):
        mm.solve(FAMILIES[family][0], formulation=FAMILIES[family][1], extend=disjunction)


@pytest.mark.parametrize("family", FAMILIES)
def test_edited_incentives_are_refused(models, family):
    instance, formulation, rows, _ = FAMILIES[family]

    def first(model):
        return next(iter(model.component(rows).values()))

    def loosen(model):
        binaries = (own for own in model.component_data_objects(pyo.Var) if own.is_binary() and not own.fixed)
        next(binaries).domain = pyo.UnitInterval

    edits = [
        lambda model: model.component(rows).deactivate(),
        lambda model: model.del_component(rows),
        lambda model: first(model).deactivate(),
        lambda model: first(model).set_value(first(model).body <= 1e6),
        loosen,
    ]
    for edit in edits:
        model = models[family].clone()
        edit(model)
        with pytest.raises(mm.InputError, match="is part of the model"):
            mm.solve_model(model)
    with pytest.raises(mm.InputError, match=f"{rows}: is part of the model"):
        mm.solve(instance, formulation=formulation, extend=edits[0])


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.subsidy <= 0.001,
        lambda model: [model.subsidy <= 0.001],
        lambda model: pyo.Constraint(expr=model.subsidy <= 0.001),
        lambda model: model.clone(),
    ],
)
def test_a_row_that_is_returned_and_not_added_is_refused(change):
    with pytest.raises(mm.InputError, match="extend: returned something"):
        mm.solve(ONE, extend=change)


def test_the_remedy_for_a_disjunction_works():
    free = optimum_of(ONE).outcome.subsidy

    def not_near_it(model):
        model.either = Disjunction(expr=[[model.subsidy <= free / 2], [model.subsidy >= 2 * free]])
        pyo.TransformationFactory("gdp.bigm").apply_to(model, bigM=10)

    result = mm.solve(ONE, extend=not_near_it)
    assert result.outcome.surplus > 0
    assert not free / 2 + 1e-9 < result.outcome.subsidy < 2 * free - 1e-9


def test_the_remedy_for_logic_works():
    def impossible(model):
        logic(model)
        for name in ("contrib.logical_to_disjunctive", "gdp.bigm"):
            pyo.TransformationFactory(name).apply_to(model)

    assert mm.solve(ONE, extend=impossible).objective is None


def test_a_piecewise_row_is_honoured():
    def cost(model):
        model.spent, model.fee = pyo.Var(bounds=(0, 1)), pyo.Var(bounds=(0, 0.01))
        model.same = pyo.Constraint(expr=model.spent == model.subsidy)
        points = {"pw_pts": [0, 0.02, 0.03, 1], "f_rule": [0, 0, 1, 1], "pw_constr_type": "EQ"}
        model.fees = pyo.Piecewise(model.fee, model.spent, pw_repn="CC", **points)

    assert 0 < mm.solve(ONE, extend=cost).outcome.subsidy <= 0.0201 + 1e-9 < optimum_of(ONE).outcome.subsidy


@pytest.mark.parametrize("family", [name for name in FAMILIES if FAMILIES[name][3]])
@pytest.mark.parametrize("whole_model", [False, True])
def test_a_replaced_objective_is_the_one_reported(models, family, whole_model):
    instance, formulation, _, figure = FAMILIES[family]

    def spend(model):
        model.objective.deactivate()
        model.mine = pyo.Objective(expr=7 + 2 * model.component(figure), sense=pyo.maximize)

    if whole_model:
        spend(model := models[family].clone())
        result = mm.solve_model(model)
    else:
        result = mm.solve(instance, formulation=formulation, extend=spend, time_limit=5)
    assert result.objective == pytest.approx(7 + 2 * mm.evaluate(instance, result).outcome[figure], abs=1e-9)
    assert result.outcome[figure] > optimum_of(instance).outcome[figure]
    assert (result.bound, result.improvement, result.to_dict()["objective_name"]) == (None, None, "mine")
    assert str(result).startswith("The model maximises your objective, mine,")


def test_the_least_welfare_is_reported_through_a_variable_of_the_user():
    def rawls(model):
        model.least = pyo.Var()
        model.below = pyo.Constraint("ab", rule=lambda _, name: model.least <= model.group_welfare[name])
        model.objective.set_value(model.least)

    result = mm.solve(TWO, extend=rawls)
    before, after = (
        min(own.welfare for own in part.groups.values()) for part in (result.baseline, result.outcome)
    )
    assert result.objective == pytest.approx(after) and after > before + 0.01


def test_chosen_weights_take_no_other_objective():
    with pytest.raises(mm.InputError, match=r"rule\.weights"):
        mm.solve("weights", extend=lambda model: model.objective.set_value(model.quality_gain), time_limit=5)


def test_rows_on_the_terms_hold_for_the_offer():
    def no_floor(model):
        model.mine = pyo.Constraint(expr=model.scheme[0, 0].floor == 0)

    def same_cap(model):
        model.mine = pyo.Constraint(expr=model.scheme[0, 0].cap == model.scheme[1, 0].cap)

    assert mm.solve(ONE, formulation="agents").mechanism["a"].floor > 0
    offer = mm.solve(ONE, formulation="agents", extend=no_floor).mechanism["a"]
    assert offer.floor == 0 and offer.discount
    offers = mm.solve(TWO, formulation="agents", extend=same_cap).mechanism.values()
    first, second = (own.cap / own.discount["study"] for own in offers)
    assert first == pytest.approx(second)


def test_rows_on_the_terms_of_a_regression_offer_hold():
    twins = mm.random_instance("regression", 1, groups=2, offers="uniform")
    assert mm.solve(twins).mechanism["group1"].cap != 0.75

    def capped(model):
        model.offer[0].most.fix(0.75)

    assert mm.solve(twins, extend=capped, time_limit=10).mechanism["group1"].cap == pytest.approx(0.75)


def test_a_narrowed_figure_holds():
    result = mm.solve(ONE, extend=lambda model: model.figure[0, "subsidy"].setub(0.02))
    assert 0 < result.outcome.subsidy <= 0.02 + 1e-9


def test_a_model_without_a_solution_is_infeasible_only_if_every_mechanism_is(models):
    def solved(low, high):
        model = models["menu"].clone()
        model.mine = pyo.Constraint(expr=(low, model.subsidy, high))
        return mm.solve_model(model)

    assert solved(5, 6).status == "infeasible"
    between = solved(0.0123456, 0.0123457)
    assert (between.status, between.objective) == ("grid-optimal", None)
    assert "outside it meets every row" in between.notes[0]


@pytest.mark.parametrize("objective", ["utility", "efficiency"])
def test_a_whole_bonus_is_whole(objective):
    def whole(model):
        for level in model.level.values():
            level.domain = pyo.NonNegativeIntegers

    result = mm.solve(mm.load("bonus", {"design.objective": objective}), extend=whole)
    bonuses = [bonus for offer in result.mechanism.values() for bonus in offer.bonus.values()]
    assert result.status == "optimal" and bonuses == pytest.approx([round(bonus) for bonus in bonuses])


@pytest.mark.parametrize("name", ["link", "share", "cost", "box", "original", "baseline"])
def test_a_row_may_have_a_name_that_the_search_uses(name):
    result = mm.solve(
        ONE, extend=lambda model: setattr(model, name, pyo.Constraint(expr=model.subsidy <= 0.02))
    )
    assert result.status == "optimal"
    assert result.objective == pytest.approx(optimum_of(ONE, {"design.max_subsidy": 0.02}).objective)


@pytest.mark.parametrize(("family", "name"), [("regression", "menus"), ("bonus", "types"), ("menu", "tax")])
def test_a_name_of_the_model_is_refused(models, family, name):
    model = models[family].clone()
    setattr(model, name, pyo.Var())
    with pytest.raises(mm.InputError, match=f"{name}: is "):
        mm.solve_model(model)


def test_rows_whose_variables_cancel(models):
    def weightless(model):
        model.z, model.weight = pyo.Var(), pyo.Param(initialize=0, mutable=True)
        model.mine = pyo.Constraint(expr=model.subsidy + model.weight * model.z <= 0.02)

    result = mm.solve(ONE, extend=weightless)
    assert result.status == "optimal" and 0 < result.outcome.subsidy <= 0.02 + 1e-9
    model = models["regression"].clone()
    model.one = pyo.Param(initialize=1, mutable=True)
    model.never = pyo.Constraint(expr=model.one <= 0)
    assert mm.solve_model(model).status == "infeasible"
