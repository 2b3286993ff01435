"""From published blocks, scores and the rankings that came, to adjusted scores."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pandas import DataFrame, Series

from milp_mech.core.answer import Presentable
from milp_mech.core.errors import InputError, Problems
from milp_mech.core.plotting import COLOURS
from milp_mech.core.result import Result
from milp_mech.core.scored import FORMAT
from milp_mech.core.text import Block, TextTable
from milp_mech.core.tolerances import LAST_DIGITS
from milp_mech.core.types import Figure, Floats
from milp_mech.review.chair import isotonic
from milp_mech.review.chair.ballots import Ballot, BallotReader, read_scores
from milp_mech.review.chair.isotonic import Incomplete
from milp_mech.review.reading.published import PaperBlock, read_blocks, respelt
from milp_mech.review.reading.sheets import Sheets, files_of
from milp_mech.review.wording import counted, listed, more, note, noted, refuse

SHOWN_ROWS = 20
_HANDLED = {
    "pool": "answers that do not rank a whole block, taken as a tie of all its papers",
    "keep": "answers that do not rank a whole block, with unranked scores kept, so withholding pays",
}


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


class _OwnerAnswer(NamedTuple):
    """What an owner with some weight said about a block's scored papers, which may be nothing."""

    owner: str
    weight: float
    ranks: Floats | None  # NaN for a paper left out; None if `pairs` give no single order
    pairs: Sequence[tuple[int, int]]
    silent: bool

    @property
    def whole(self) -> bool:
        return self.ranks is not None and not np.isnan(self.ranks).any()

    def fit(self, scores: Floats, incomplete: Incomplete) -> Floats:
        if incomplete == "pool" and not self.whole:
            return isotonic.pooled(scores)
        if self.ranks is None:
            return isotonic.fit_pairs(scores, self.pairs)
        return isotonic.fit_ranks(scores, self.ranks)


def calibrate(
    blocks: object,
    scores: object,
    rankings: object,
    weights: object = None,
    *,
    incomplete: Incomplete = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    missing: Sequence[float | str] = (),
) -> Calibration:
    """Adjust each block's scores by the weighted isotonic mechanism.

    `blocks` is a Result, or its JSON or table. The others are each a path, a DataFrame or a mapping:

        scores    item, score                            {paper: score or list of scores}
        rankings  owner, item, rank (1 is the best)      {owner: papers, best first; an inner list is a tie}
                  or owner, ranking ("12 > 7 = 3")       {owner: "12 > 7 = 3"}
                  or owner, better, worse
        weights   owner, weight                          {owner: weight}

    `rankings` may also be a folder of tables, such as filled forms. If an owner has not ranked a whole
    block, `incomplete` must be "pool", which takes that answer as a tie of all the block's papers, or
    "keep", which leaves unranked papers their scores and is not truthful.

    `columns` gives the tables' own names for any of these columns, and `encoding` their code page.
    `missing` lists the codes that stand for no score or rank.
    """
    isotonic.check_incomplete(incomplete)
    sheets, problems = Sheets(columns, encoding), Problems()
    papers: list[str] = []
    with problems.under():
        published = read_blocks(blocks, sheets)
        papers = [item for block in published for item in block.items]
    with problems.under():
        raw, score_notes = read_scores(sheets, scores, missing, papers)
    problems.raise_any()
    published = respelt(published, raw)
    block_of = {item: block for block in published for item in block.items}
    if not block_of.keys() & raw.keys():
        raise InputError(f"scores: none is for a paper in the blocks, such as {listed(sorted(block_of))}")
    reader = BallotReader(sheets, block_of, raw, missing)
    ballots = reader.rankings(rankings)
    pooling = {owner for block in published for owner in block.owners} if incomplete == "pool" else set()
    weight_of = reader.weights(weights, ballots.keys() | pooling)
    sheets.check_columns()
    left_out = _left_out(ballots, block_of)
    answers = {block: _answers(block, _scored(block, raw), ballots, weight_of) for block in published}
    partial = [f"{a.owner} on block {b.label}" for b in published for a in answers[b] if not a.whole]
    if partial and incomplete is None:
        _ask_for_choice(partial, left_out)
    rows = [row for block in published for row in _adjust(block, raw, answers[block], incomplete)]
    rows += [AdjustedScore.of(item, None, raw[item], raw[item], 0) for item in raw.keys() - block_of.keys()]
    inputs = [path for source in (blocks, scores, rankings, weights) for path in files_of(source)]
    handled = note(_HANDLED[incomplete], partial) if incomplete else ()
    return Calibration(
        scores=tuple(sorted(rows, key=AdjustedScore.prominence)),
        left_out=tuple(sorted(left_out, key=lambda ranking: -len(ranking.items))),
        blocks=sum(len(block.items) > 1 for block in published),
        incomplete=incomplete,
        incomplete_answers=len(partial),
        notes=(*score_notes, *reader.notes, *_notes(rows, ballots, block_of), *handled),
        inputs=(*inputs, *(blocks.instance.inputs if isinstance(blocks, Result) else ())),
    )


def _ask_for_choice(partial: Sequence[str], left_out: Sequence[LeftOut]) -> None:
    cases = f"{counted(len(partial), 'answer')} missing or short of a whole block ({listed(partial, '; ')})"
    problems = [f"incomplete: {cases}; {isotonic.CHOICE}"]
    if strangers := [f"{ranking.owner} in {ranking.place}" for ranking in left_out]:
        names = listed(strangers, "; ")
        problems.append(f"rankings: these do not own the whole block, or are misspelt: {names}")
    refuse(problems)


def _left_out(ballots: Mapping[str, Ballot], block_of: Mapping[str, PaperBlock]) -> list[LeftOut]:
    """Someone who owns only a part of a block could gain by lying, and so may not rank it."""
    left_out = []
    for owner, ballot in sorted(ballots.items()):
        named = defaultdict(list)
        for item in ballot.places:
            if not _is_alone(item, block_of) and owner not in block_of[item].owners:
                named[block_of[item]].append(item)
        left_out += [
            LeftOut(owner, block.label, tuple(sorted(items)), ballot.places[items[0]])
            for block, items in sorted(named.items(), key=lambda entry: min(entry[1]))
        ]
    return left_out


def _scored(block: PaperBlock, raw: Mapping[str, float]) -> list[str]:
    return [item for item in block.items if not math.isnan(raw.get(item, math.nan))]


def _answers(
    block: PaperBlock, items: Sequence[str], ballots: Mapping[str, Ballot], weights: Mapping[str, float]
) -> list[_OwnerAnswer]:
    """One for each owner who has a say. Fewer than two scores leave nothing to rank."""
    answers = []
    for owner in sorted(block.owners) if len(items) > 1 else ():
        ballot, weight = ballots.get(owner, Ballot()), weights.get(owner, 1.0)
        pairs = _pairs_among(items, ballot.pairs) if ballot.pairs else []
        ranks = _chain(len(items), pairs) if pairs else np.array([ballot.ranks.get(i, np.nan) for i in items])
        silent = ballot.places.keys().isdisjoint(block.items)
        if weight > 0:
            answers.append(_OwnerAnswer(owner, weight, ranks, pairs, silent))
    return answers


def _adjust(
    block: PaperBlock, raw: Mapping[str, float], answers: Sequence[_OwnerAnswer], incomplete: Incomplete
) -> list[AdjustedScore]:
    before = {item: raw.get(item, math.nan) for item in block.items}
    after = dict(before)
    heard = [answer for answer in answers if incomplete == "pool" or not answer.silent]
    if heard:
        scored = _scored(block, raw)
        values = np.array([before[item] for item in scored])
        fits = [answer.fit(values, incomplete) for answer in heard]
        blended = isotonic.blend(values, fits, [answer.weight for answer in heard])
        after.update(zip(scored, blended.tolist(), strict=True))
    used = sum(answer.whole or incomplete == "keep" for answer in heard)
    return [AdjustedScore.of(item, block.label, before[item], after[item], used) for item in block.items]


def _chain(count: int, pairs: Sequence[tuple[int, int]]) -> Floats | None:
    """The ranks of `count` positions, if `pairs` put them all in one order."""
    order = list(isotonic.sorter_of(pairs).static_order())
    single = len(order) == count and set(pairwise(order)) <= set(pairs)
    return np.argsort(order).astype(float) if single else None


def _pairs_among(items: Sequence[str], pairs: set[tuple[str, str]]) -> list[tuple[int, int]]:
    """The order on `items`, as positions, with what it implies through papers that are not among them."""
    position = {item: index for index, item in enumerate(items)}
    below = defaultdict(set)
    for better, worse in pairs:
        below[better].add(worse)
    found = []
    for item in items:
        reached = set(below[item])
        pending = list(reached - position.keys())
        while pending:
            fresh = below[pending.pop()] - reached
            reached |= fresh
            pending += fresh - position.keys()
        found += [(position[item], position[other]) for other in reached if other in position]
    return found


def _is_alone(item: str, block_of: Mapping[str, PaperBlock]) -> bool:
    return item not in block_of or len(block_of[item].items) == 1


def _notes(
    rows: Sequence[AdjustedScore], ballots: Mapping[str, Ballot], block_of: Mapping[str, PaperBlock]
) -> tuple[str, ...]:
    ranked = {item for ballot in ballots.values() for item in ballot.places}
    unscored = sorted(row.item for row in rows if row.raw is None)
    unplaced = sorted(row.item for row in rows if row.block is None)
    alone = sorted(item for item in ranked if _is_alone(item, block_of))
    return (
        *note("papers with no score, listed without one", unscored),
        *note("papers in no block, left as they are", unplaced),
        *note("ranked papers that stand alone, left as they are", alone),
    )
