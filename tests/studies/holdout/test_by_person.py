import numpy as np
import pytest

import milp_mech as mm
from milp_mech.studies.holdout.judging import Sample
from tests.builders.applicants import OFFER, STEPS, applicants, lender


def test_columns_and_ids_follow_their_rows():
    instance = lender({"design": {"terms": STEPS, "budget": 3000}}, groups=("old", "young"))
    verdict = mm.holdout(instance, 0.4, {}, resamples=3)
    assert "algorithm-1: It was given mean costs" in str(verdict)
    designed, held = verdict.designed["optimal"], verdict.held_out["optimal"]
    sides = [result.people().drop(columns="share") for result in (designed, held)]
    whole = mm.evaluate(instance, designed).people().drop(columns="share")
    assert sorted([*sides[0].index, *sides[1].index]) == sorted(whole.index) and sides[1].paid.any()
    assert all(side.equals(whole.loc[side.index]) for side in sides)
    assert designed.instance.design.max_subsidy == instance.design.max_subsidy == 25


@pytest.mark.parametrize("seed", range(5))
def test_no_held_out_person_has_a_cost_below_those_of_the_design(seed):
    kept, held = Sample.of(lender()).split(0.9, seed)
    assert kept.rows["all"].price.min() == applicants().price.min() and len(held) == 108


@pytest.mark.parametrize(("odd", "others"), [(-1, [0, 1, 2]), (2, [0, 1])])
def test_some_rows_have_the_ranges_of_all(odd, others):
    rows = applicants().assign(arrears=np.r_[odd, np.resize(others, 119)])
    whole = lender({"actions.dispute.effect": {"arrears": 1, "savings": 5}}, rows=rows)
    for side in Sample.of(whole).split(0.5, 0):
        ends = [[end[:3] for end in each.groups[0].people.ends] for each in (side.instance(), whole)]
        assert ends[0] == ends[1]
        assert mm.evaluate(side.instance(), OFFER).objective is not None
