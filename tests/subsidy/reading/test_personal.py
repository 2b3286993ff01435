"""Values by person: columns, spreads and a group's own."""

import numpy as np
import pandas as pd
import pytest

import milp_mech as mm
from milp_mech.subsidy.reading.reweighting import with_weights
from tests.builders.holders import figures, holders, load, refusal, split

POPULATION, COST, PRICE = "groups.all.population", "groups.all.costs.save", {"column": "price"}
DENSITY = {
    "quality": {"saved": 0.4},
    POPULATION: {"x": [0, 1, 6], "cdf": [0.1, 0.4, 1]},
}
EVERY_COLUMN = {
    COST: {"column": "price", "scale": 0.9},
    "agents.reward": {"column": "need"},
    "payoffs.false_positive": {"column": "need", "scale": -4},
    "actions.save.effect.saved": {"column": "count", "scale": 0.5},
    "actions.save.fixed_cost": {"column": "late"},
    "actions.borrow.limit": {"column": "count"},
}


def test_columns_give_what_each_person_would_have_alone():
    frame = holders(15)
    alone = [
        figures(
            load(
                {key: row[value["column"]] * value.get("scale", 1) for key, value in EVERY_COLUMN.items()},
                {POPULATION: {"points": [[row["late"], row["saved"], row["trained"]]]}},
            )
        )
        for row in frame.to_dict("records")
    ]
    frame["mass"] = np.arange(15) % 4
    instance = load(EVERY_COLUMN, {f"{POPULATION}.weight": "mass"}, frame=frame)
    assert figures(instance)[2] > 0
    np.testing.assert_allclose(figures(instance), np.average(alone, 0, frame.mass))
    np.testing.assert_array_equal(instance.groups[0].people.source, np.flatnonzero(frame.mass))
    assert instance.reward == pytest.approx(np.average(frame.need, weights=frame.mass))
    assert instance.actions[0].effect[1] == pytest.approx(np.average(frame["count"], weights=frame.mass) / 2)


@pytest.mark.parametrize("population", [{}, DENSITY, {"actions.save.effect.saved": {"column": "count"}}])
def test_spreads_are_a_mixture_of_every_combination(population):
    costs, rewards = {90: 1, 130: 3}, {200: 2, 300: 1, 450: 1}
    parts = [(c, r, p * q / 16) for c, p in costs.items() for r, q in rewards.items()]
    mixed = sum(mass * figures(load(population, {COST: c, "agents.reward": r})) for c, r, mass in parts)
    spreads = {
        key: {"values": list(each), "weights": list(each.values())}
        for key, each in ((COST, costs), ("agents.reward", rewards))
    }
    np.testing.assert_allclose(figures(load(population, spreads)), mixed, 1e-6)


def test_a_group_has_its_own_reward_and_payoffs():
    frame = holders()
    own = {"reward": 500, "payoffs.true_positive": 900}
    both = load(split(frame, a={"young": 1}, b={"young": 0}), {f"groups.a.{k}": x for k, x in own.items()})
    a = load(split(frame, a={"young": 1}), {"agents.reward": 500, "payoffs.true_positive": 900})
    b = load(split(frame, b={"young": 0}))
    np.testing.assert_allclose(figures(both), both.shares @ [figures(a), figures(b)])


def test_only_a_departure_from_the_papers_game_is_played_by_person():
    defaults = {
        "agents.aware": 1,
        "actions.save.fixed_cost": 0,
        "actions.save.whole": False,
        "groups.all.eligible": True,
        "groups.all.reward": 250,
        COST: {"values": [100, 7], "weights": [1, 0]},
        "design": {"budget": 600, "terms": {"over_cap": "nothing"}},
    }
    instance = load(defaults)
    assert (instance.by_person, instance.reward, instance.design.max_subsidy) == (False, 250, 10)
    for key, value in ("agents.aware", 0.5), ("groups.all.eligible", False), ("actions.save.limit", 0):
        assert load({key: value}).by_person


def test_payoffs_that_cancel_on_average_still_set_the_scale():
    frame = holders(4).assign(profit=[0.1, 0.2, -0.3, 0])
    stakes = {"true_positive": {"column": "profit"}, "true_negative": 0}
    assert load({"payoffs": stakes}, frame=frame).stake == pytest.approx(0.15)


def test_shared_values_are_not_repeated():
    people = load({"agents.reward": {"column": "need"}}).groups[0].people
    by_person = {name for name, values in people.arrays.items() if values.size and values.shape[-1] > 1}
    assert by_person == {"mass", "score", "quality", "source", "reward"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({COST: {"column": "prise"}}, "costs.save: DataFrame: has no column 'prise'; did you mean 'price'?"),
        ({COST: {"column": "odd"}}, "costs.save: DataFrame, row 3: odd is 0, but should be greater than 0"),
        ({"agents.reward": {"column": "gap"}}, "agents.reward: DataFrame, row 2: gap is empty"),
        ({"actions.save.limit": {"column": "odd"}}, "limit: DataFrame, row 4: odd is -2, but should be at"),
        ({"actions.save.fixed_cost": PRICE | {"scale": -1}}, "row 1: price times -1 is -"),
        ({"actions.save.effect.saved": {"column": "odd"}}, "row 4: lowers the score by 0.8 a unit"),
        ({"actions.save.limit": -1}, "actions.save.limit: should be at least 0, not -1"),
        ({"actions.save.whole": True}, "actions.save.limit: is required with whole units"),
        ({"actions.save.whole": True, "actions.save.limit": 1e9}, "whole units of save, a person of all"),
        ({"actions.save.limit": {"values": [1, 2]}}, "only a cost or a reward may be spread"),
        ({COST: {"values": [1, 0]}}, "costs.save.values.1: should be greater than 0"),
        ({COST: {"values": [1, 2], "weights": [1]}}, "weights: has length 1, but there are 2 values"),
        (dict.fromkeys([COST, "agents.reward"], {"values": np.arange(1, 9999)}), "kinds of people"),  # noqa: RUF024
        (DENSITY | {COST: PRICE}, "costs.save: a column needs rows, but groups.all.population"),
        (DENSITY | {"design.budget": 5}, "payoffs.applicants: is required with design.budget"),
        ({f"{POPULATION}.id": "name"}, "population.id: DataFrame: has no column 'name'"),
    ],
)
def test_bad_values_are_named(change, message):
    frame = holders(5).assign(odd=[3, 1, 0, -2, 1], gap=[1, None, 2, 7, 4])
    assert message in refusal(change, frame=frame)


def test_a_column_of_costs_may_hold_codes():
    frame = holders()
    frame.loc[[4, 9], "price"] = 9999
    assert "price is 9999 in 2 of 60 rows" in load({COST: PRICE}, frame=frame).notes[0]
    assert len(load({COST: PRICE, f"{POPULATION}.missing": [9999]}, frame=frame).groups[0].people) == 58


def test_a_budget_is_shared_by_the_weight_of_the_rows():
    weighted = {f"{POPULATION}.weight": "count", "design.budget": 1000}
    assert load(weighted).design.max_subsidy == 1000 / holders()["count"].sum()
    assert load(weighted, {"payoffs.applicants": 500}).design.max_subsidy == 2
    assert load(weighted, {"design.max_subsidy": 0.5}).design.max_subsidy == 0.5
    assert load().payoffs.applicants is None


def test_ids_are_a_column_as_written_or_else_the_rows(tmp_path):
    frame = holders(4).assign(name=["007", "7", "1e3", "NA"], young=[1, 0, 1, 1])
    frame.to_csv(path := tmp_path / "book.csv", index=False)

    def ids(file, **more):
        group = load({POPULATION: {"file": file, "where": {"young": 1}, **more}}).groups[0]
        return group.id_name, list(group.ids)

    assert ids(path, id="name") == ids(frame.set_index("name")) == ("name", ["007", "1e3", "NA"])
    assert ids(frame.set_index("name"), id="name") == ids(frame, id="name") == ids(path, id="name")
    assert ids(path) == ("row", [2, 4, 5])
    assert ids(frame.set_index(pd.Index([9, 8, 7, 6]))) == ("row", [9, 7, 6])


def test_people_follow_other_weights():
    keys = {COST: PRICE, "actions.save.effect": {"saved": 1, "late": -0.3}}
    weights = np.array([-0.5, 0.3, 0.2])
    expected = figures(load(keys, {"rule.weights": weights}))
    np.testing.assert_allclose(figures(with_weights(load(keys), weights)), expected)
    with pytest.raises(mm.InputError, match="saved differs by person"):
        with_weights(load(EVERY_COLUMN), weights)


REGRESSION = {"problem": "regression", "rule": {}, "agents": {"budget": 50}, "payoffs": {}}
REGRESSION |= {"groups.all.likelihood": None}
OTHER_GAMES = {
    "regression": REGRESSION,
    "euclidean": {"problem": "euclidean-classification", "agents.ties": "recommended"},
    "transfer": {"problem": "transfer", "targets": {"high": {"saved": 5}}},
}
NEW_KEYS = {
    COST: PRICE,
    "groups.all.costs.borrow": {"values": [60, 80]},
    "actions.save.limit": PRICE,
    "actions.save.fixed_cost": 3,
    "agents.aware": 0.5,
    "groups.all.eligible": False,
    "ranges.saved": {"max": 1e9},
    "design.terms": {"floor": False},
}


@pytest.mark.parametrize("game", OTHER_GAMES.values(), ids=OTHER_GAMES)
def test_other_games_refuse_each_key_and_have_no_default_ranges(game):
    instance = load(game, {"actions.save.effect": {"late": -1}})
    assert not getattr(instance, "base", instance).by_person
    for key, value in NEW_KEYS.items():
        assert refusal(game, {key: value}).startswith(f"{key}: ")


def test_of_the_other_games_only_regression_takes_a_limit():
    limit = {"actions.save.limit": 2}
    assert load(REGRESSION, limit).actions[0].limit == 2
    assert refusal(REGRESSION, limit, {"problem": "euclidean-regression"}).startswith("actions.save.limit")


@pytest.mark.parametrize("limit", [1e6, 1e25])
def test_too_many_whole_units_are_refused(limit):
    assert "too many bundles" in refusal({"actions.save.whole": True, "actions.save.limit": limit})


def test_one_low_cost_that_holds_down_every_discount_is_doubted():
    frame, own = holders(), {"groups.all.costs.save": {"column": "price"}}
    assert not load(own, frame=frame).notes
    frame.loc[3, "price"] = 12
    (note,) = load(own, frame=frame).notes
    assert "groups.all.costs.save" in note and "more than 11.88" in note
    assert not load({"groups.all.costs.borrow": {"column": "price"}}, frame=frame).notes
