"""Figures on the design rows beside those on the held-out rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from milp_mech.core.answer import Answer
from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.provenance import Recipe, typed
from milp_mech.core.result import Result, result_blocks
from milp_mech.core.text import Block, Doubt, Table
from milp_mech.studies.holdout.judging import Draws
from milp_mech.subsidy.analysis.describe.accounts import headline
from milp_mech.subsidy.data.instance import SubsidyInstance

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

LEVEL = 0.95
# With fewer resamples, an interval's ends would be its most extreme draws.
FEWEST_DRAWS = 40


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
        return [
            {
                "method": method,
                "figure": name,
                "design": headline(self.designed[method])[name],
                "held_out": value,
            }
            | dict(zip(("low", "high"), self.interval(name, method), strict=True))
            for method, result in self.held_out.items()
            for name, value in headline(result).items()
        ]

    def to_frame(self) -> DataFrame:
        from pandas import DataFrame

        columns = ["method", "figure", "design", "held_out", "low", "high"]
        return DataFrame(self.figures(), columns=columns).set_index(columns[:2]).astype(float)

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
        lines = [
            [*(row | {"figure": row["figure"].replace("_", " ")}).values()][first:] for row in self.figures()
        ]
        verdict: list[Block] = [opening, Table(header, lines), "\n".join(self._remarks())] if lines else []
        # The fit to all rows plays no part here.
        own = [note for note in self.instance.notes if "fitted to" not in note]
        doubts = [f"Check {note}" for note in own if isinstance(note, Doubt)]
        notes = [f"Note: {note}" for note in own if not isinstance(note, Doubt)]
        # Terms that score the same on the design rows need not do so on the others, or on their resamples.
        designed = result_blocks(self.designed[OPTIMAL], cautious=True)
        return [*doubts, *verdict, "On the design rows:", *designed, *notes]

    def _remarks(self) -> list[str]:
        tried = len(self.draws) + self.unfitted
        account = f"The intervals come from {len(self.draws):,} resamples of the held-out rows."
        if len(self.draws) < FEWEST_DRAWS:
            account = (
                f"There are no intervals: they need {FEWEST_DRAWS} resamples, and have {len(self.draws)}."
            )
        if tried < self.resamples:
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
        from milp_mech.studies.holdout.picture import draw

        draw(self, figure)

    def pictures(self) -> list[Figure]:
        return [self.plot(), self.designed[OPTIMAL].plot()]

    def recipe(self) -> Recipe:
        options = typed(holdout=self.share, seed=self.seed, resamples=self.resamples)
        command = "solve" if self.own_methods is None else "compare"
        return Recipe(command, [self.instance], options, own_methods=self.own_methods or ())
