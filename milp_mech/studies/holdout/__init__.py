"""Design on some rows and score on the others, with bootstrap intervals."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from milp_mech import api
from milp_mech.core.answer import Answer
from milp_mech.core.comparison import OPTIMAL, best_known, check_methods, run_heuristics
from milp_mech.core.errors import InputError
from milp_mech.core.family import Heuristic
from milp_mech.core.plotting import COLOURS, GREY, plain_axes, shared_legend, short
from milp_mech.core.provenance import Recipe, typed
from milp_mech.core.result import Result, result_blocks
from milp_mech.core.schema import Schema, parse
from milp_mech.core.settings import DEFAULT_TIME_LIMIT, Clock, Settings, Status
from milp_mech.core.text import Block, Doubt, TextTable
from milp_mech.core.types import DataFrame, Figure, data_frame
from milp_mech.studies.holdout.judging import Draws, Judge, Sample
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import read_mechanism

LEVEL = 0.95
# With fewer resamples, an interval's ends would be its most extreme draws.
FEWEST_DRAWS = 40
_COLUMNS = ["method", "figure", "design", "held_out", "low", "high"]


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
) -> "Holdout":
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
    held.checked("held-out", {"rule": {"weights": design.weights.tolist(), "threshold": design.threshold}})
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
        draws=draws,
        unfitted=unfitted,
        rows=(len(kept), len(held)),
        truth=judge.truth(),
        share=share,
        seed=seed,
        resamples=resamples,
        own_methods=None if methods is None else tuple(methods),
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Holdout(Answer):
    instance: SubsidyInstance  # with all its rows
    designed: Mapping[str, Result]  # by method, on the design rows
    held_out: Mapping[str, Result]  # the same rule and mechanisms, on the others
    skipped: Mapping[str, str]
    draws: Draws
    unfitted: int  # resamples on which a fit failed
    rows: tuple[int, int]  # design, held out
    truth: str
    share: float
    seed: int
    resamples: int
    own_methods: tuple[str, ...] | None  # None where the optimum stands alone

    @property
    def title(self) -> str:
        return f"{self.instance.name}: designed on {self.rows[0]:,} rows, scored on {self.rows[1]:,} others"

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.instance.inputs

    def interval(self, figure: str, method: str = OPTIMAL) -> tuple[float, float] | tuple[None, None]:
        """The middle 95% of the figure over the resamples of the held-out rows."""
        values = [value for draw in self.draws if (value := draw[method][figure]) is not None]
        if len(values) < FEWEST_DRAWS:
            return None, None
        low, high = np.quantile(values, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
        return low, high

    def figures(self) -> list[dict[str, Any]]:
        lines = []
        for method, result in self.held_out.items():
            designed = result.family.headline(self.designed[method])
            for name, value in result.family.headline(result).items():
                line = (method, name, designed[name], value, *self.interval(name, method))
                lines.append(dict(zip(_COLUMNS, line, strict=True)))
        return lines

    def to_frame(self) -> DataFrame:
        return data_frame(self.figures(), columns=_COLUMNS).set_index(_COLUMNS[:2]).astype(float)

    def to_dict(self) -> dict[str, Any]:
        """The optimum on the design rows, with the rest under `holdout`."""
        account = {
            "share": self.share,
            "seed": self.seed,
            "rows": dict(zip(("design", "held_out"), self.rows, strict=True)),
            "truth": self.truth,
            "level": LEVEL,
            "resamples": len(self.draws),
            "unfitted_resamples": self.unfitted,
            "figures": self.figures(),
            "results": {method: result.to_dict() for method, result in self.held_out.items()},
            "skipped": dict(self.skipped),
        }
        return self.designed[OPTIMAL].to_dict() | {"holdout": account}

    def text_blocks(self) -> list[Block]:
        opening = (
            f"The rule and the mechanism are designed on {self.rows[0]:,} rows, and scored on the "
            f"{self.rows[1]:,} others (seed {self.seed}). {self.truth}"
        )
        first = 0 if len(self.held_out) > 1 else 1
        header = ["method", "figure", "design rows", "held out", f"{LEVEL:.0%} from", "to"][first:]
        rows = [row | {"figure": row["figure"].replace("_", " ")} for row in self.figures()]
        lines = [list(row.values())[first:] for row in rows]
        verdict: list[Block] = (
            [opening, TextTable(header, lines), "\n".join(self._remarks())] if lines else []
        )
        # The fit to all rows plays no part here.
        kept = [note for note in self.instance.notes if "fitted to" not in note]
        doubts = [f"Check {note}" for note in kept if isinstance(note, Doubt)]
        notes = [f"Note: {note}" for note in kept if not isinstance(note, Doubt)]
        # Terms that score the same on the design rows need not do so on the others, or on their resamples.
        designed = result_blocks(self.designed[OPTIMAL], cautious=True)
        return [*doubts, *verdict, "On the design rows:", *designed, *notes]

    def _remarks(self) -> list[str]:
        draws = len(self.draws)
        account = f"The intervals come from {draws:,} resamples of the held-out rows."
        if draws < FEWEST_DRAWS:
            account = f"There are no intervals: they need {FEWEST_DRAWS} resamples, and have {draws}."
        if (tried := draws + self.unfitted) < self.resamples:
            account += f" The run was stopped after {tried:,} of {self.resamples:,}."
        if self.unfitted:
            account += f" Another {self.unfitted:,} could not be fitted, so intervals may be too narrow."
        broken = [
            f"On the held-out rows, {method} breaks {violation}"
            for method, result in self.held_out.items()
            for violation in result.violations
        ]
        return [account, *broken, *(f"{name} does not apply: {why}" for name, why in self.skipped.items())]

    def draw(self, figure: Figure) -> None:
        """Each figure on the design rows, beside its held-out value and interval."""
        table, methods = self.to_frame(), list(self.held_out)
        figures = table.groupby("figure", sort=False)
        down = math.ceil(len(figures) / 3)
        figure.set_size_inches(9, 1.2 + down * (1.1 + 0.3 * len(methods)))
        places = range(len(methods))
        for number, (name, rows) in enumerate(figures):
            axes = plain_axes(figure.add_subplot(down, 3, number + 1))
            axes.axvline(0, color=GREY, linewidth=0.8)
            axes.hlines(places, rows["low"], rows["high"], color=COLOURS[0], label=f"{LEVEL:.0%} interval")
            axes.plot(rows["held_out"], places, "o", color=COLOURS[0], label="held out")
            axes.plot(rows["design"], places, "D", color=COLOURS[3], fillstyle="none", label="design rows")
            axes.set_yticks(places, [short(method, 20) if number % 3 == 0 else "" for method in methods])
            axes.set(ylim=(len(methods) - 0.5, -0.5), title=name.replace("_", " "))
            axes.locator_params("x", nbins=4)
        figure.suptitle(short(self.title, 90) if methods else "No mechanism to score")
        shared_legend(figure)

    def pictures(self) -> list[Figure]:
        return [self.plot(), self.designed[OPTIMAL].plot()]

    def recipe(self) -> Recipe:
        options = typed(holdout=self.share, seed=self.seed, resamples=self.resamples)
        command = "solve" if self.own_methods is None else "compare"
        return Recipe(command, [self.instance], options, own_methods=self.own_methods or ())
