"""Figures on the design rows beside those on the held-out rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from milp_mech.core.answer import Answer
from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.memo import Memo
from milp_mech.core.plotting import COLOURS, GREY, plain_axes, shared_legend, short
from milp_mech.core.provenance import Recipe, typed
from milp_mech.core.result import Result, result_blocks
from milp_mech.core.text import Block, Doubt, TextTable, said_once
from milp_mech.core.types import DataFrame, Figure, data_frame
from milp_mech.studies.holdout.judging import Draws, figures_of
from milp_mech.studies.holdout.memo import section, with_verdict
from milp_mech.subsidy.analysis import committee
from milp_mech.subsidy.analysis.describe.accounts import makes_offer
from milp_mech.subsidy.data.instance import SubsidyInstance

LEVEL = 0.95
# With fewer resamples, an interval's ends would be its most extreme draws.
FEWEST_DRAWS = 40
_COLUMNS = ["method", "figure", "design", "held_out", "low", "high"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Holdout(Answer):
    instance: SubsidyInstance  # with all its rows
    designed: Mapping[str, Result]  # by method, on the design rows
    held_out: Mapping[str, Result]  # the same rule and mechanisms, on the others
    skipped: Mapping[str, str]
    caveats: Mapping[str, str]  # how methods were adapted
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
            designed = figures_of(self.designed[method])
            for name, value in figures_of(result).items():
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
            "caveats": dict(self.caveats),
        }
        return self.designed[OPTIMAL].to_dict() | {"holdout": account}

    def anonymous(self) -> Self:
        return replace(self, designed={name: result.anonymous() for name, result in self.designed.items()})

    @property
    def _opening(self) -> str:
        return (
            f"The rule and the mechanism are designed on {self.rows[0]:,} rows, and scored on the "
            f"{self.rows[1]:,} others (seed {self.seed}). {self.truth}"
        )

    def memo(self) -> Memo:
        designed = {name: committee.as_subsidy(result) for name, result in self.designed.items()}
        doubts = [note for note in self.instance.notes if isinstance(note, Doubt)]
        memo = committee.memo(designed[OPTIMAL], cautious=True, doubts=doubts)
        lines, level = self.figures(), f"{LEVEL:.0%}"
        if makes_offer(designed[OPTIMAL]):
            memo = with_verdict(memo, committee.as_subsidy(self.held_out[OPTIMAL]), lines, level)
        remarks = [committee.plain.without_keys(remark) for remark in self._remarks()]
        return memo.adding(section(designed, lines, level, self._opening, remarks)) if lines else memo

    def text_blocks(self) -> list[Block]:
        first = 0 if len(self.held_out) > 1 else 1
        header = ["method", "figure", "design rows", "held out", f"{LEVEL:.0%} from", "to"][first:]
        rows = [row | {"figure": row["figure"].replace("_", " ")} for row in self.figures()]
        lines = [list(row.values())[first:] for row in rows]
        verdict: list[Block] = (
            [self._opening, TextTable(header, lines), "\n".join(self._remarks())] if lines else []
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
        skipped = [f"{name} does not apply: {why}" for name, why in self.skipped.items()]
        return [account, *said_once(self.caveats), *broken, *skipped]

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

    def recipe(self) -> Recipe:
        options = typed(holdout=self.share, seed=self.seed, resamples=self.resamples)
        command = "solve" if self.own_methods is None else "compare"
        return Recipe(command, [self.instance], options, own_methods=self.own_methods or ())
