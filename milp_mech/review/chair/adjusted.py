"""The outcome of a calibration: raw and adjusted scores, for people, tables and plots."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pandas import DataFrame, Series

from milp_mech.core.answer import Presentable
from milp_mech.core.plotting import COLOURS
from milp_mech.core.scored import FORMAT
from milp_mech.core.text import Block, TextTable
from milp_mech.core.tolerances import LAST_DIGITS
from milp_mech.core.types import Figure
from milp_mech.review.chair.isotonic import Incomplete
from milp_mech.review.wording import counted, listed, more, noted

SHOWN_ROWS = 20


class AdjustedScore(NamedTuple):
    item: str
    block: int | str | None  # None: the paper is only in the scores
    raw: float | None  # None: the paper has no score
    adjusted: float | None
    change: float | None
    rankings: int  # how many were used on its block

    @classmethod
    def of(
        cls, item: str, block: int | str | None, raw: float, adjusted: float, rankings: int
    ) -> "AdjustedScore":
        if math.isnan(raw):
            return cls(item, block, None, None, None, rankings)
        # Averaging equal scores can move them by a rounding error, which is no change.
        adjusted = raw if math.isclose(raw, adjusted, rel_tol=LAST_DIGITS) else adjusted
        return cls(item, block, raw, adjusted, adjusted - raw, rankings)

    def prominence(self) -> tuple[bool, float, str]:
        """Sorts the largest changes first, and changes that differ only by rounding by name."""
        return self.raw is None, -float(f"{abs(self.change or 0):.9e}"), self.item


class LeftOut(NamedTuple):
    """A ranking by someone who does not own the whole block."""

    owner: str
    block: int | str
    items: tuple[str, ...]
    place: str  # the file and row


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Presentable):
    scores: tuple[AdjustedScore, ...]  # every paper, the largest change first
    left_out: tuple[LeftOut, ...]
    blocks: int  # of two or more papers
    incomplete: Incomplete
    incomplete_answers: int  # of an owner on a block, silence included
    notes: tuple[str, ...]
    inputs: tuple[Path, ...] = ()

    @property
    def adjusted(self) -> dict[str, float | None]:
        return {row.item: row.adjusted for row in self.scores}

    @property
    def summary(self) -> dict[str, int]:
        used = {row.block: row.rankings for row in self.scores if row.rankings}
        return {
            "papers": len(self.scores),
            "papers_changed": sum(bool(row.change) for row in self.scores),
            "blocks": self.blocks,
            "blocks_ranked": len(used),
            "rankings_used": sum(used.values()),
            "rankings_left_out": len(self.left_out),
            "incomplete_answers": self.incomplete_answers,
        }

    def to_frame(self) -> DataFrame:
        # Block numbers would otherwise turn into floats beside a paper in no block.
        blocks = Series([row.block for row in self.scores], dtype=object)
        return DataFrame(list(self.scores)).assign(block=blocks).set_index("item")

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "incomplete": self.incomplete,
            "summary": self.summary,
            "scores": [row._asdict() for row in self.scores],
            "left_out": [{**row._asdict(), "items": list(row.items)} for row in self.left_out],
            "notes": list(self.notes),
        }

    def draw(self, figure: Figure) -> None:
        axes = figure.subplots()
        for way, sign, colour in (("raised", 1, COLOURS[0]), ("lowered", -1, COLOURS[3])):
            points = [(row.raw, row.change) for row in self.scores if sign * (row.change or 0) > 0]
            raw, change = np.array(points).reshape(-1, 2).T
            label = f"{way} ({len(points):,})"
            axes.scatter(raw, change, s=14, color=colour, alpha=0.5, linewidths=0, label=label)
        axes.axhline(0, color="grey", linewidth=0.8)
        title = "The rankings changed {papers_changed:,} of {papers:,} scores".format(**self.summary)
        axes.set(xlabel="raw score", ylabel="adjusted score - raw score", title=title)
        axes.legend()

    def text_blocks(self) -> list[Block]:
        summary = self.summary
        opening = (
            f"Changed {summary['papers_changed']:,} of {counted(summary['papers'], 'score')}, using "
            f"{counted(summary['rankings_used'], 'ranking')} on {summary['blocks_ranked']:,} of "
            f"{counted(self.blocks, 'block')}."
        )
        if self.incomplete == "pool" and self.incomplete_answers:
            answers = counted(self.incomplete_answers, "missing or partial answer")
            opening += f" Pooled the papers of {answers}."
        rows = [
            (row.item, "-" if row.block is None else str(row.block), *row[2:])
            for row in self.scores[:SHOWN_ROWS]
        ]
        table = TextTable(AdjustedScore._fields, rows)
        rest = more(len(self.scores) - SHOWN_ROWS, "paper", "FILE.csv")
        return [opening, table, *rest, *self._left_out(), *noted(self.notes)]

    def _left_out(self) -> list[Block]:
        if not self.left_out:
            return []
        rows = [
            (row.owner, str(row.block), listed(row.items), row.place) for row in self.left_out[:SHOWN_ROWS]
        ]
        return [
            f"Left out {counted(len(self.left_out), 'ranking')} by someone who does not own the whole block:",
            TextTable(("owner", "block", "papers ranked", "where"), rows),
            *more(len(self.left_out) - SHOWN_ROWS, "ranking", "FILE.json"),
        ]
