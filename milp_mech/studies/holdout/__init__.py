"""Design on some rows and score on the others, with bootstrap intervals."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from milp_mech import api
from milp_mech.core.comparison import OPTIMAL, best_known, check_methods, run_heuristics
from milp_mech.core.errors import InputError
from milp_mech.core.family import Caveat, Heuristic
from milp_mech.core.schema import Schema, parse
from milp_mech.core.settings import DEFAULT_TIME_LIMIT, Clock, Settings, Status
from milp_mech.studies.holdout.judging import Judge, Sample
from milp_mech.studies.holdout.verdict import Holdout
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import read_mechanism


class _HoldoutOptions(Schema):
    holdout: Annotated[float, Field(gt=0, lt=1)]
    seed: Annotated[int, Field(ge=0)]
    resamples: Annotated[int, Field(ge=0, le=100_000)]


def holdout(
    instance: api.Loadable,
    share: float = 0.3,
    methods: Mapping[str, Heuristic] | None = None,
    *,
    seed: int = 0,
    resamples: int = 500,
    gap: float | None = None,
    time_limit: float = DEFAULT_TIME_LIMIT,
    formulation: str | None = None,
    progress: api.Progress = Settings.progress,
) -> Holdout:
    """Solve without a `share` of each group's rows, and score the rule and the mechanism on those.

    With `methods`, even an empty dict, the built-in heuristics and these are judged beside the optimum.
    The solve and the bootstrap have the time limit each.
    """
    parse(_HoldoutOptions, {"holdout": share, "seed": seed, "resamples": resamples})
    whole = api.load(instance)
    if not isinstance(whole, SubsidyInstance):
        hint = "; compare gives its cross-validated error" if whole.problem == "erm" else ""
        raise InputError(f"holdout: is for classification and regression, not {whole.problem}{hint}")
    check_methods(methods)
    kept, held = Sample.of(whole).split(share, seed)
    design = kept.checked("design")
    held.checked("held-out", {"rule": design.rule})
    best = api.solve(design, gap=gap, time_limit=time_limit, formulation=formulation, progress=progress)
    fixed = best.instance
    assert isinstance(fixed, SubsidyInstance)
    everyone = {} if methods is None else {**best.family.heuristics(fixed), **dict(methods)}
    rivals, skipped = run_heuristics(best.family, fixed, everyone)
    others = {name: entry.result for name, entry in rivals.items()}
    designed = {OPTIMAL: best_known(best, others)} | others
    found = {name: result.details for name, result in designed.items() if result.objective is not None}
    judge = Judge(fixed, {name: read_mechanism(fixed, found[name]["mechanism"]) for name in found})
    clock = replace(Clock.lasting(time_limit), interrupted=best.status == Status.INTERRUPTED)
    with clock.catching_interrupts():
        scored = judge.results(held)
        draws, unfitted = judge.bootstrap(held, resamples if scored else 0, seed, clock)
    return Holdout(
        instance=whole,
        designed=designed,
        held_out=scored,
        skipped=skipped,
        caveats={name: one.guarantee for name, one in rivals.items() if isinstance(one.guarantee, Caveat)},
        draws=draws,
        unfitted=unfitted,
        rows=(len(kept), len(held)),
        truth=judge.truth(),
        share=share,
        seed=seed,
        resamples=resamples,
        own_methods=None if methods is None else tuple(methods),
    )
