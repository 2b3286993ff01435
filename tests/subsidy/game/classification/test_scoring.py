"""At the minimum effective discount of 2, every mix of study and cheating costs an agent the same."""

import json

import pytest

import milp_mech as mm
from tests.builders.subsidy import LINEAR, simple

POINT = {"points": [[0.4]]}


def advised(*bands, rate=2, cap=None, **options):
    return mm.evaluate(simple(likelihood=LINEAR, **options), mm.Offer({"study": rate}, 0, cap, bands))


def figures(result):
    return pytest.approx((result.outcome.subsidy, result.outcome.quality_gain))


def test_a_band_is_obeyed_and_the_others_improve():
    assert figures(advised(mm.Band((0.35, 0.5), ("cheat",)))) == (0.01, 0.005)


def test_advice_is_ignored_under_most_improving_ties():
    result = advised(mm.Band((0.35, 0.5), ("cheat",)), agents={"ties": "most-improving"})
    assert figures(result) == (0.0625, 0.03125)


def test_a_mix_stops_at_a_quality_or_a_subsidy():
    mix = (0.4, 0.4), ("study", "cheat")
    assert figures(advised(mm.Band(*mix, until_quality=0.45), population=POINT)) == (0.1, 0.05)
    assert figures(advised(mm.Band(*mix, until_subsidy=0.3), population=POINT)) == (0.3, 0.15)


def test_a_density_improves_to_one_quality():
    bands = mm.Band((0.35, 0.45), ("study", "cheat"), until_quality=0.45), mm.Band((0.45, 0.55), ("cheat",))
    assert figures(advised(*bands)) == (0.0125, 0.00625)


def test_shares_split_the_agents_at_one_point():
    quarter = mm.Band((0.4, 0.4), ("cheat",), share=0.25)
    half = mm.Band((0.4, 0.4), ("study", "cheat"), until_quality=0.5, share=0.5)
    assert figures(advised(quarter, half, population=POINT)) == (0.2, 0.1)


def test_shares_above_one_are_refused():
    band = mm.Band((0.4, 0.4), ("cheat",), share=0.6)
    with pytest.raises(mm.InputError, match="more than 1"):
        advised(band, band, population=POINT)


@pytest.mark.parametrize(
    ("band", "options"),
    [
        (mm.Band((0.35, 0.5), ("cheat",)), {"rate": 2.001}),
        (mm.Band((0.35, 0.5), ("study",)), {"rate": 1.999}),
        (mm.Band((0.35, 0.5), ("study",)), {"cap": 0.4}),
        (mm.Band((0.4, 0.5), ("study", "cheat"), until_quality=0.45), {}),
        (mm.Band((0.4, 0.5), ("study",), until_subsidy=0.45), {}),
    ],
)
def test_advice_that_is_not_a_best_response_is_refused(band, options):
    with pytest.raises(mm.InputError, match=r"recommendation\.0: .* would not obey"):
        advised(band, **options)


@pytest.mark.parametrize("threshold", [0.3, 0.6, 0.8])
@pytest.mark.parametrize("width", [1 / 6, 0.01, 0.25])
def test_a_band_that_ends_at_the_threshold_is_obeyed(threshold, width):
    band = mm.Band((threshold - width, threshold), ("cheat",))
    gain = (0.25**2 - width**2) / 2
    assert figures(advised(band, threshold=threshold)) == (2 * gain, gain)


def test_a_result_read_back_from_json_scores_the_same(tmp_path):
    bands = mm.Band((0.35, 0.45), ("study", "cheat"), until_quality=0.45 + 1 / 30, share=1 / 3)
    result = advised(bands, mm.Band((0.5, 0.55), ("cheat",), quality=(0.51, 0.53)), cap=0.3 + 1e-3 / 7)
    result.to_json(tmp_path / "result.json")
    again = mm.evaluate(result.instance, tmp_path / "result.json")
    assert json.loads(again.to_json()) == json.loads(result.to_json())
