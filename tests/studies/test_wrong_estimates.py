import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import milp_mech as mm
from milp_mech.studies import survival
from tests.builders.subsidy import COST, four_types
from tests.command import run, saved

# Of four agents, three study if that is no dearer than cheating at 4. It adds 1.4, over a distance of 0.35.
GAIN, DISTANCE = 1.4, 0.35
ERROR = "uncertainty.costs"
ON_STEPS = {"design.terms": {"discount": {"step": 0.3}, "floor": False, "cap": False}}


def surplus(discount):
    return (GAIN - discount * DISTANCE) / 4


def stepped(**changes):
    return mm.load(four_types(), ON_STEPS | changes)


def curves(sweep):
    return {line.get_label(): list(line.get_ydata()) for line in sweep.plot().axes[0].lines}


def test_a_gain_survives_while_the_discount_covers_the_error():
    # A discount of 1.5 is enough while cost * (1 + error) - 1.5 < 4 * (1 - error).
    instances = [mm.load(four_types(), {COST: cost}) for cost in (5, 5.3, 5.45, 50)]
    study = mm.benchmark(instances, {"fixed": lambda _: {"all": mm.Offer({"study": 1.5})}}, jobs=1)
    rows = study.to_frame().query("method == 'fixed'")
    assert list(rows.kept_1pct_off) == pytest.approx([1, 1, 0, float("nan")], nan_ok=True)
    summary = study.summary().loc["fixed"]
    assert summary.gains_at_estimates == 3
    assert [summary[f"still_gains_{n}pct_off"] for n in (1, 5, 10)] == pytest.approx([2 / 3, 1 / 3, 0])
    assert [summary[f"median_kept_{n}pct_off"] for n in (1, 5, 10)] == pytest.approx([1, 0, 0])
    assert study.to_dict()["sensitivity"] == "sampled" and "These are sampled" in str(study)


def test_an_offer_that_passes_a_budget_or_a_cost_keeps_nothing():
    deep = mm.compare(mm.load(four_types(), {COST: 4.1}), {"deep": lambda _: mm.Offer({"study": 3.8})})
    assert list(deep.to_frame().loc["deep", ["kept_1pct_off", "kept_10pct_off"]]) == pytest.approx([1, 0])
    # The agent at 0.3 pays 0.7, and so acts only once costs fall.
    tight = mm.load(four_types(), {"agents.reward": 0.68, "design.max_subsidy": 0.06})
    row = mm.compare(tight, {"fixed": lambda _: mm.Offer({"study": 1.5})}).to_frame().loc["fixed"]
    assert row.kept_1pct_off == pytest.approx(1) and row.kept_5pct_off == 0 < row.surplus_5pct_off


def test_one_huge_loss_does_not_swamp_the_summary():
    rows = [{f"kept_{n}pct_off": kept for n in (1, 5, 10)} for kept in (0.9, 0.8, 0.7, 0.0, -1e6)]
    summary = survival.by_method({"method": rows})["method"]
    assert [summary[f"{name}_5pct_off"] for name in ("median_kept", "still_gains", "loses")] == [
        0.7,
        0.6,
        0.2,
    ]


def test_a_benchmark_sets_guarantees_beside_the_best_one_and_resumes():
    files = [saved(Path(f"{cost}.json"), stepped(**{COST: cost}).source.spec) for cost in (5, 5.3)]
    command = "compare", *files, "--uncertainty", 0.05, "--jobs", 1, "--checkpoint", "a.checkpoint"
    assert "Each such guarantee is proved" in " ".join(run(*command, "--output", "a.csv").stdout.split())
    rows = pd.read_csv("a.csv").set_index("method")
    assert list(rows.guaranteed_surplus["optimal"]) == pytest.approx([surplus(1.5), surplus(1.8)], rel=0.01)
    assert list(rows.surplus["ignoring-error"]) == pytest.approx([surplus(1.2), surplus(1.5)])
    assert list(rows.share["ignoring-error"]) == pytest.approx([0, 0], abs=0.01)
    again = run(*command, "--json")
    assert (
        "Resumed 2 of 2" in again.stderr
        and json.loads(again.stdout)["summary"][0]["still_gains_5pct_off"] == 1
    )


def test_a_sweep_draws_the_guarantee_against_the_error():
    instance = stepped(**{"payoffs.applicants": 1000, "payoffs.currency": "EUR"})
    sweep = mm.sweep(instance, {ERROR: [0.1, 0.01, 0.05]}, "ignoring-error", jobs=1)
    drawn, best = curves(sweep), [1000 * surplus(discount) for discount in (1.2, 1.5, 2.1)]
    assert drawn["best guarantee"] == pytest.approx(best, rel=0.01)
    assert drawn["that offer, if the estimates are right"] == pytest.approx(best)
    assert drawn["guarantee of the offer that ignores error"] == pytest.approx([best[0], 0, 0], abs=2)
    axes = sweep.plot().axes[0]
    assert "EUR" in axes.get_ylabel() and "each cost" in axes.get_xlabel()
    assert axes.xaxis.get_major_formatter()(0.05) == "5%" and "not proved optimal" not in drawn


def test_a_huge_loss_is_named_and_does_not_flatten_the_gains():
    # If study adds half as much to quality, this offer's slim gain turns into a loss.
    sweep = mm.sweep(stepped(), {"uncertainty.quality": [0, 0.5]}, solution=mm.Offer({"study": 3.9}), jobs=1)
    drawn = curves(sweep)
    assert drawn["guarantee of the given offer"] == pytest.approx(
        [surplus(3.9), surplus(3.9) - GAIN / 8], 0.01
    )
    assert any(label.startswith("off the scale: a loss of up to 0.166") for label in drawn)
    assert sweep.plot().axes[0].get_ylim()[0] > -surplus(3.9)


def test_a_third_party_sees_its_own_objective_and_unproved_points_are_marked():
    instance = stepped(**{"design.objective": "efficiency"})
    drawn = curves(mm.sweep(instance, {ERROR: [0.05]}, "optimal", jobs=1))
    assert drawn["best guarantee"] == pytest.approx([GAIN / 4], rel=0.01)
    assert "not proved optimal" in curves(mm.sweep(stepped(), {ERROR: [0.05]}, [], time_limit=1e-9, jobs=1))


def test_only_a_single_solve_seeks_a_smaller_error_that_is_safe():
    assert mm.solve(stepped(**{ERROR: 0.5})).worst_case.largest_safe is not None
    (row,) = mm.sweep(stepped(), {ERROR: [0.5]}, "optimal", details=True, jobs=1).rows()
    assert (row["status"], row["guaranteed_surplus"]) == ("optimal", 0)
    assert not any("safe" in column for column in row)


def test_the_offer_that_ignores_error_does_not_apply_once_it_passes_a_cost():
    sweep = mm.sweep(stepped(), {ERROR: [0.8]}, "ignoring-error", jobs=1)
    assert sweep.run.complete and list(sweep.to_frame().status) == ["optimal", "not-applicable"]


def test_held_out_rows_get_a_guarantee_of_their_own():
    rows = pd.DataFrame({"score": np.linspace(0.35, 0.48, 20)})
    spec = four_types(population={"file": rows})
    verdict = mm.holdout(mm.load(spec, ON_STEPS | {ERROR: 0.05}), 0.4, resamples=0)
    # Each unit of study adds 4, and is paid 1.5.
    distance = (0.5 - verdict.held_out["optimal"].instance.groups[0].points).mean()
    figures = verdict.to_frame().loc["optimal", "guaranteed_surplus"]
    assert figures.held_out == pytest.approx(2.5 * distance, rel=0.01) != figures.design
    assert "The guarantee is for the design rows" in verdict.to_html()
