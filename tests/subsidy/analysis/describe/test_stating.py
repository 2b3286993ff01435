"""The terms in the text, typed back in, earn the figures in the text and meet every limit."""

import re

import pyomo.environ as pyo
import pytest

import milp_mech as mm
from milp_mech.core.text import show
from milp_mech.subsidy.game.classification import scoring
from tests.builders.people import people
from tests.builders.subsidy import on_rows, simple, spec
from tests.subsidy.analysis.describe.typing_back import IN_JSON, number, paragraphs, prose, table, typed_back

FINITE, TWO = {"types": 5}, {"types": 4, "groups": 2}
MONEY = {"payoffs": {"true_positive": 4000, "false_positive": -2000, "currency": "USD", "applicants": 30_000}}
# The problem, the generator's options, and changes to what it draws.
KINDS = {
    "types": ("classification", FINITE, {}),
    "two-discounts": ("classification", {"types": 3, "improvements": 2, "attributes": 2}, {}),
    "density": ("classification", {"knots": 4}, {}),
    "squared": ("classification", FINITE | {"cost_power": 2}, {}),
    "money": ("classification", FINITE, MONEY | {"agents.reward": 1.234}),
    "groups": ("classification", TWO | {"objective": "efficiency"}, {}),
    "welfare": ("classification", FINITE, {"design.objective": "welfare"}),
    "worst-off": ("regression", {"groups": 2}, {"design.objective": "worst-off"}),
    "uniform": ("classification", TWO | {"offers": "uniform"}, {}),
    "voluntary": ("classification", TWO | {"offers": "voluntary"}, {}),
    "gaps": ("classification", TWO, {"design.max_gap": {"quality": 0.0123456}}),
    "max-subsidy": ("classification", FINITE, {"design.max_subsidy": 0.0123456}),
    "max-discount": ("classification", FINITE, {"design.max_discount": 1 / 3}),
    "margin": ("classification", FINITE, {"design.margin": 0.01}),
    "strategic-threshold": ("classification", FINITE | {"threshold": "strategic"}, {}),
    "optimal-threshold": ("classification", {"types": 3, "threshold": "optimal"}, {}),
    "strategic-weights": (
        "classification",
        FINITE | {"attributes": 2, "threshold": "strategic"},
        {"rule.weights": "strategic"},
    ),
    "regression": ("regression", {"attributes": 2, "aligned": False}, {}),
    "regression-groups": ("regression", {"groups": 2, "cost_power": 2}, {"design.max_subsidy": 0.0123456}),
    "regression-weights": ("regression", {"attributes": 2}, {"rule.weights": "optimal"}),
    "euclidean": ("euclidean-classification", FINITE, {}),
    "euclidean-regression": ("euclidean-regression", {"groups": 2}, {}),
    "bonuses": ("transfer", {"types": 6}, {}),
    "uniform-bonuses": ("transfer", TWO | {"offers": "uniform"}, {"design.max_subsidy": 0.123456}),
    "erm": ("erm", {"rows": 25}, {}),
}
FIGURES = {
    "subsidy": "the subsidy costs #",
    "surplus": "a (?:surplus|deficit) of #",
    "utility": "leaves a (?:utility|profit|loss) of #",
    "quality_gain": "(?:good outcome|Mean quality) (?:rises|falls) by #",
    "errors": "is wrong on # of",
}


def drawn(kind, seed):
    problem, options, changes = KINDS[kind]
    # Through the spec, since `evaluate` forgives broken advice under changed keys.
    return mm.load(mm.load(mm.random_instance(problem, seed, **options), changes).source.spec)


def assert_typed_back(instance, result, text):
    again = mm.evaluate(instance, typed_back(text, result.to_dict()))
    assert again.violations == ()
    words = prose(text).split("Make no offer")[-1].split("For each")[-1]
    printed = {name: number(pattern, words) for name, pattern in FIGURES.items()}
    assert printed["utility"] is not None or printed["errors"] is not None
    for name, figure in printed.items():
        for scored in (again, result) if figure is not None else ():
            assert number("#", show(abs(scored.outcome[name]))) == pytest.approx(figure, rel=1e-12, abs=1e-8)
    if (objective := number("(?:with no offer to|stays at) #", words)) is not None:
        assert number("#", show(again.objective)) == pytest.approx(objective, abs=1e-8)
    if result.status == mm.Status.OPTIMAL:
        assert abs(result.bound - again.objective) <= result.tolerance * (1 + 1e-9)
    return again


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_the_printed_terms_earn_the_printed_figures(kind, seed):
    instance = drawn(kind, seed)
    result = mm.solve(instance, gap=1e-4, time_limit=1)
    saved = result.to_json()
    assert_typed_back(instance, result, str(result))
    assert result.to_json() == saved


def one_type():
    return spec(
        costs=(4.5, 4), population={"points": [[0.34]]}, likelihood={"x": [0.34, 0.6], "y": [0.45, 1]}
    )


def test_a_discount_that_only_just_moves_an_agent_is_rounded_up():
    result = mm.solve(one_type())
    assert assert_typed_back(one_type(), result, str(result)).outcome.take_up == 1
    assert re.search(r"by 0\.6538\d{1,3} a unit", str(result))


def test_a_saved_solution_is_shortened_and_a_typed_one_is_left_as_typed():
    instance = simple()
    assert "by 1.23456 a unit" in str(mm.evaluate(instance, mm.Offer({"study": 1.23456})))
    given = mm.evaluate(instance, mm.Offer({"study": 2 + 1e-15}, 0.1 + 0.2))
    assert "by 2 a unit (about 33.3% of its cost), if that comes to at least 0.3 " in prose(str(given))


def test_comparisons_state_terms_and_thresholds_that_hold():
    instance = drawn("groups", 0)
    comparison = mm.compare(instance, gap=1e-3, time_limit=2)
    text = str(comparison)
    assert_typed_back(instance, comparison.optimum, text[text.index("Accept scores") :])
    rows = [row for row in table(paragraphs(text), "outcome") if row[0] in ("LS", "CS")]
    assert len(rows) == 2
    for _, threshold, utility, *_ in rows:
        ruled = mm.load(instance, {"rule.threshold": number("#", threshold)})
        assert show(mm.evaluate(ruled, {}).outcome.utility) == utility


def test_added_rows_hold_for_the_printed_terms():
    def small_budget(model):
        model.budget = pyo.Constraint(expr=model.subsidy <= 0.0123456789)

    instance = simple(costs=(4.5, 4))
    result = mm.solve(instance, gap=1e-3, extend=small_budget)
    subsidy = assert_typed_back(instance, result, str(result)).outcome.subsidy
    assert subsidy == pytest.approx(result.outcome.subsidy, rel=1e-9)
    assert 0.012 < subsidy <= 0.0123456789 + 1e-9


def test_long_advice_is_left_to_the_json_and_holds_as_it_is_there():
    starts = [0.35 + place / 70 for place in range(7)]
    bands = [mm.Band((low, low + 0.01), ("study", "cheat"), until_quality=low + 0.02) for low in starts]
    offer = mm.Offer({"study": 2 + 1e-13}, recommendation=bands)
    instance = simple(design={"funds": 1})
    result = mm.evaluate(instance, offer)
    assert IN_JSON in prose(str(result))
    assert_typed_back(instance, result, str(result))


def test_a_report_leaves_advice_to_rows_to_the_json():
    instance = simple(costs=(4.5, 4), population={"points": [[0.4123456789]]})
    advice = [mm.Band((0.4123456789,) * 2, ("study", "cheat"), until_quality=0.55)]
    result = mm.evaluate(instance, mm.Offer({"study": 0.5}, recommendation=advice))
    assert "0.4123456789" in str(result)
    assert "0.4123456789" not in str(result.anonymous())
    assert_typed_back(instance, result, str(result.anonymous()))


def test_a_holdout_states_terms_that_earn_its_held_out_figures():
    verdict = mm.holdout(on_rows(people(400)), 0.5, resamples=0, gap=1e-4)
    held = verdict.held_out["optimal"]
    typed = typed_back(str(verdict).split("On the design rows:\n\n")[1], verdict.to_dict())
    assert held.outcome.take_up > 0
    assert mm.evaluate(held.instance, typed).outcome.surplus == pytest.approx(held.outcome.surplus, rel=1e-9)


def test_the_plot_states_the_terms_of_the_text():
    result = mm.solve(one_type())
    discount = typed_back(str(result), result.to_dict())["mechanism"]["all"]["discount"]["study"]
    assert f"{discount} off study" in result.plot().axes[0].get_title("left")


def test_only_text_pays_for_shortening_and_it_pays_little_on_many_rows(monkeypatch):
    instance = mm.random_instance("classification", 0, types=300_000)
    plays, play = [], scoring.play

    def counted(game, offer, **keys):
        if game.group.population is instance.groups[0].population:  # the sensitivity plays a sample
            plays.append(offer)
        return play(game, offer, **keys)

    monkeypatch.setattr(scoring, "play", counted)
    result = mm.evaluate(instance, mm.Offer({"improve1": 7 / 3}, 1 / 7, 2 / 3))
    result.to_json()
    assert len(plays) == 2
    str(result)
    assert 2 < len(plays) <= 14
