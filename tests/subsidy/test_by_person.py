"""What knows only the paper's game either says that it uses means, or refuses."""

import pytest

import milp_mech as mm
from tests.builders.applicants import ONLY_RANGES, STEPS, applicants, lender

NEEDS_THE_PAPERS_GAME = [
    mm.build_model,
    mm.plan_rounds,
    lambda instance: mm.export(instance, "model.lp"),
    lambda instance: mm.solve(instance, formulation="agents"),
    lambda instance: mm.simulate_rounds(instance, 50, plan=mm.plan_rounds(instance.averaged())),
]


@pytest.mark.parametrize("task", NEEDS_THE_PAPERS_GAME)
def test_a_refusal_names_the_key_or_the_upgrade_step(task):
    with pytest.raises(mm.InputError, match=r"paper's game, but agents\.reward"):
        task(lender())
    with pytest.raises(mm.InputError, match='set ranges = "none"'):
        task(lender(ONLY_RANGES))


def test_inspect_counts_the_people_who_act():
    found, table = mm.inspect(lender()), mm.evaluate(lender(), {}).people()
    games, improves = table.units_dispute > 0, table.units_pay_off > 0
    shares = [(games & ~improves).mean(), (improves & ~games).mean(), (games & improves).mean()]
    assert list(found.groups["all"].acting.values()) == pytest.approx(shares)
    assert "is for mean costs" in " ".join(str(found).split())


def test_weights_are_chosen_on_the_means_with_no_claim():
    rule = {"weights": "strategic", "threshold": "strategic"}
    instance = lender({"rule": rule, "design.terms": STEPS}, rows=applicants(20))
    result = mm.solve(instance, gap=1e-2)
    assert (result.status, result.bound, result.weight_choice.bound) == ("grid-optimal", None, None)
    assert "chosen for mean costs" in " ".join(str(result).split())
    stated = mm.solve(mm.load(instance, {"rule.weights": result.rule.weights}), gap=1e-2)
    assert (stated.rule.threshold, stated.objective) == pytest.approx(
        (result.rule.threshold, result.objective)
    )


def test_a_sweep_varies_the_keys_of_people():
    instance = lender({"design.terms": STEPS})
    sweep = mm.sweep(instance, {"agents.aware": [0.5, 1]}, methods=["algorithm-1"], jobs=1)
    table = sweep.to_frame()
    assert "given mean costs" in str(sweep) and "given mean costs" in table.note.iloc[-1]
    half, full = table[table.method == "optimal"].surplus
    assert half == pytest.approx(full / 2) and full > 0
