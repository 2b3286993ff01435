"""Ranges, stated and by default."""

import json

import numpy as np
import pytest

import milp_mech as mm
from tests.builders.holders import figures, holders, load, refusal, split
from tests.command import RELEASED

CURE = {"actions.*.effect": {"late": -1}}
DENSITY = {"quality": {"late": -0.8}, "rule.threshold": -0.4, **CURE}
DENSITY |= {"groups.all.population": {"x": [0.2, 1, 4], "cdf": [0, 0.4, 1]}}


def ends(*changes, frame=None):
    people = load(*changes, frame=frame).groups[0].people
    return people and [tuple(end) for end in people.ends]


def test_a_default_counts_only_where_an_action_moves_towards_it():
    assert ends() is None
    assert ends(CURE) == [("late", False, 0, True)]
    assert ends({"actions.save.effect": {"trained": 1}}) == [("trained", True, 1, True)]
    assert ends(CURE, {"ranges": "none"}) is ends(CURE, {"ranges.late": "none"}) is None
    assert ends(CURE, {"ranges.late": {"min": -1}}) == [("late", False, -1, False)]
    assert ends(CURE, {"groups.all.population": {"points": holders()}}) is None


def test_an_end_that_nobody_can_afford_to_reach_is_dropped():
    assert ends({"ranges.saved.max": 400}) is None
    assert ends({"ranges.saved.max": 300}) == [("saved", True, 300, False)]  # 300 units cost 1 each


def test_the_whole_column_decides_but_for_its_codes():
    frame = holders()
    assert ends(split(frame, few={"late": {"max": 1}}), {"actions.save.effect.late": 0.1}) is None
    frame.loc[0, ["late", "young"]] = -9, 0
    assert ends(split(frame, young={"young": 1}), CURE) is None
    assert ends(CURE, {"groups.all.population.missing": [-9]}, frame=frame) == [("late", False, 0, True)]


def test_a_range_is_a_limit_where_one_action_moves_it():
    frame = holders().assign(room=lambda rows: 6.5 - rows.saved)
    keys = {"actions.borrow.effect": {"trained": 0.4}, "rule.threshold": 2.4}
    ranged = figures(load(keys, {"ranges.saved.max": 6.5}, frame=frame))
    np.testing.assert_allclose(
        ranged, figures(load(keys, {"actions.save.limit.column": "room"}, frame=frame))
    )
    assert not np.allclose(ranged, figures(load(keys, frame=frame)))


@pytest.mark.parametrize("intercept", [0, 3])
def test_a_range_on_a_density_agrees_with_its_quantiles(intercept):
    keys = {"ranges.late.min": 0.1, "rule": {"threshold": intercept - 0.4, "intercept": intercept}}
    points = np.interp((np.arange(20_000) + 0.5) / 20_000, [0, 0.4, 1], [0.2, 1, 4])

    def played(*changes):
        # To reach the floor, some would have to pass the end of the range.
        outcome = mm.evaluate(
            load(DENSITY, *changes), {"all": {"discount": {"save": 60}, "floor": 90}}
        ).outcome
        return [outcome.surplus, outcome.subsidy, outcome.take_up]

    assert played(keys) == pytest.approx(played(keys, {"groups.all.population": {"points": points}}), 1e-3)
    assert played(keys) != pytest.approx(played(), 1e-2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ranges.late.max": 3}, "ranges.late: DataFrame, row 1: late is 4, but should be at most 3"),
        ({"ranges.lat.min": 0}, "ranges.lat: unknown attribute; did you mean 'late'?"),
        ({"ranges.late": {"min": 2, "max": 1}}, "min is 2, which is above max"),
        ({"ranges": "no"}, 'should be "none", or a table'),
        (DENSITY | {"ranges.late.max": 3}, "groups.all.population reaches 4, but should be at most 3"),
        ({"groups.all.population": {"distribution": ["uniform"] * 3}, "ranges.late.min": 0}, "is a joint"),
    ],
)
def test_bad_ranges_are_named(change, message):
    assert message in refusal(change)


def test_bands_of_advice_point_to_the_default_ranges_only_if_they_are_the_cause():
    advice = {"all": {"discount": {"save": 30}, "recommendation": [{"score": [0, 1], "use": ["save"]}]}}
    for more, is_cause in ({}, True), ({"agents.aware": 0.5}, False):
        with pytest.raises(mm.InputError, match="bands do not tell people apart") as caught:
            mm.evaluate(load(CURE, more), advice)
        assert ('ranges = "none"' in str(caught.value)) == is_cause


def test_a_result_from_before_default_ranges_scores_as_it_was_saved():
    instance, saved = RELEASED / "arrears.toml", json.loads((RELEASED / "arrears.json").read_text())
    first = mm.evaluate(instance, saved)
    again = mm.evaluate(instance, json.loads(json.dumps(first.to_dict())))
    compared = mm.evaluate(instance, {"format": 1, "methods": {"optimal": saved}})
    for result in first, again, compared:
        assert result.objective == pytest.approx(saved["objective"], 1e-12)
        assert "Solve the instance again" in " ".join(str(result).split())
    stated = mm.evaluate(mm.load(instance, {"ranges.arrears.min": 0}), saved)
    assert mm.evaluate(instance, saved["mechanism"]).objective == stated.objective < saved["objective"] - 1


def test_a_range_with_one_end_says_that_it_lifts_the_other_default():
    (note,) = load(CURE, {"ranges.late": {"max": 12}}).notes
    assert "ranges.late: has no min" in note and "Add min = 0" in note
    (note,) = load({"actions.save.effect": {"trained": 1}, "ranges.trained": {"min": 0}}).notes
    assert "may take trained above 1" in note
    for meant in ({"min": 0}, {"min": -50, "max": 12}, "none"):
        assert not load(CURE, {"ranges.late": meant}).notes
    assert not load({"ranges.late": {"max": 12}}).notes  # no action lowers it
    assert not load({"ranges.saved": {"min": 0}}).notes  # it has no default max
