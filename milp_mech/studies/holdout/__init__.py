"""Design on some rows and score on the others, with bootstrap intervals."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, cast

from pydantic import Field

from milp_mech import api
from milp_mech.core.comparison import OPTIMAL, run_heuristics
from milp_mech.core.errors import InputError
from milp_mech.core.family import Heuristic
from milp_mech.core.incumbent import best_known
from milp_mech.core.schema import Schema, parse
from milp_mech.core.settings import DEFAULT_TIME_LIMIT, Clock, Settings
from milp_mech.core.status import Status
from milp_mech.studies.holdout.judging import Judge
from milp_mech.studies.holdout.samples import Sample
from milp_mech.studies.holdout.verdict import Holdout
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import read_mechanism
from milp_mech.subsidy.heuristics import heuristics


class _Options(Schema):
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
    parse(_Options, {"holdout": share, "seed": seed, "resamples": resamples})
    whole = api.load(instance)
    if not isinstance(whole, SubsidyInstance):
        hint = "; compare gives its cross-validated error" * (whole.problem == "erm")
        raise InputError(f"holdout: is for classification and regression, not {whole.problem}{hint}")
    if methods and OPTIMAL in methods:
        raise InputError(f"methods: the name {OPTIMAL!r} is taken by the optimum")
    kept, held = Sample.of(whole).split(share, seed)
    design = _fitted(kept, "design")
    _fitted(held, "held-out", {"rule": {"weights": design.weights.tolist(), "threshold": design.threshold}})
    best = api.solve(design, gap=gap, time_limit=time_limit, formulation=formulation, progress=progress)
    fixed = cast(SubsidyInstance, best.instance)
    rivals, skipped = run_heuristics(
        best.family, fixed, {} if methods is None else heuristics(fixed) | dict(methods)
    )
    others = {name: entry.result for name, entry in rivals.items()}
    designed = {OPTIMAL: best_known(best, others)} | others
    offers = {name: own.details["mechanism"] for name, own in designed.items() if own.objective is not None}
    judge = Judge(fixed, {name: read_mechanism(fixed, own) for name, own in offers.items()})
    clock = replace(Clock.lasting(time_limit), interrupted=best.status == Status.INTERRUPTED)
    with clock.catching_interrupts():
        scored = judge.results(held)
        draws, unfitted = judge.bootstrap(held, resamples * bool(scored), seed, clock)
    return Holdout(
        instance=whole,
        designed=designed,
        held_out=scored,
        skipped=skipped,
        draws=draws,
        unfitted=unfitted,
        rows=(len(kept), len(held)),
        truth=judge.truth(),
        share=share,
        seed=seed,
        resamples=resamples,
        own_methods=None if methods is None else tuple(methods),
    )


def _fitted(sample: Sample, name: str, changes: Mapping[str, object] | None = None) -> SubsidyInstance:
    try:
        return sample.instance(changes)
    except InputError as error:
        place = f"holdout: on the {len(sample):,} {name} rows"
        raise InputError(*(f"{place}, {problem}" for problem in error.problems)) from None
