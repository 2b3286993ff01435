"""From published blocks, scores and the rankings that came, to adjusted scores."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from milp_mech.result import Result
from milp_mech.review.adjusted import AdjustedScore, Calibration, LeftOut
from milp_mech.review.ballots import Ballot, Rankings, Reader
from milp_mech.review.isotonic import blend, fit_pairs, fit_ranks
from milp_mech.review.published import Block, read_blocks
from milp_mech.review.wellness import Floats
from milp_mech.review.wording import listed, note, refuse
from milp_mech.schema import Problems


def calibrate(
    blocks: Any, scores: Any, rankings: Any, weights: Any = None, *, columns: Mapping[str, str] | None = None
) -> Calibration:
    """Adjust each block's scores by the weighted isotonic mechanism.

    `blocks` is a Result, or its JSON or table. The others are each a path, a DataFrame or a mapping:

        scores    item, score                            {paper: score or list of scores}
        rankings  owner, item, rank (1 is the best)      {owner: papers, best first; an inner list is a tie}
                  or owner, better, worse
        weights   owner, weight                          {owner: weight}

    `columns` gives the tables' own names for any of these columns.
    """
    reader, problems = Reader(columns), Problems()
    with problems.under():
        published = read_blocks(blocks)
    with problems.under():
        raw = reader.scores(scores)
    problems.raise_any()
    home = {item: block for block in published for item in block.items}
    if not home.keys() & raw.keys():
        refuse([f"scores: none is for a paper in the blocks, such as {listed(sorted(home))}"])
    answers = reader.rankings(rankings, home.keys() | raw.keys())
    weight_of = reader.weights(weights, answers)
    rankers, left_out = _sort_rankings(answers, home)
    rows = [
        row
        for block in published
        for row in _adjust(block, raw, [(answers.ballots[o], weight_of.get(o, 1.0)) for o in rankers[block]])
    ]
    rows += [AdjustedScore.of(item, None, raw[item], raw[item], 0) for item in raw.keys() - home.keys()]
    inputs = [
        Path(source) for source in (blocks, scores, rankings, weights) if isinstance(source, str | Path)
    ]
    return Calibration(
        scores=tuple(sorted(rows, key=AdjustedScore.prominence)),
        left_out=tuple(sorted(left_out, key=lambda ranking: -len(ranking.items))),
        blocks=sum(len(block.items) > 1 for block in published),
        notes=(*reader.notes, *_notes(rows, answers, home)),
        inputs=(*inputs, *(blocks.instance.inputs if isinstance(blocks, Result) else ())),
    )


def _sort_rankings(
    answers: Rankings, home: Mapping[str, Block]
) -> tuple[dict[Block, list[str]], list[LeftOut]]:
    """Who may rank each block. Someone who owns only a part could gain by lying, and so is left out."""
    rankers, left_out = defaultdict(list), []
    for owner, ballot in sorted(answers.ballots.items()):
        named = defaultdict(list)
        for item in sorted(ballot.rows):
            if not _is_alone(item, home):
                named[home[item]].append(item)
        for block, items in named.items():
            if owner in block.owners:
                rankers[block].append(owner)
            else:
                place = answers.table.place(min(ballot.rows[item] for item in items))
                left_out.append(LeftOut(owner, block.label, tuple(items), place))
    return rankers, left_out


def _adjust(
    block: Block, raw: Mapping[str, float], ballots: Sequence[tuple[Ballot, float]]
) -> list[AdjustedScore]:
    before = {item: raw.get(item, math.nan) for item in block.items}
    after, heard = dict(before), [(ballot, weight) for ballot, weight in ballots if weight > 0]
    if heard:
        scored = [item for item in block.items if not math.isnan(before[item])]
        values = np.array([before[item] for item in scored])
        fits = [_fit(ballot, scored, values) for ballot, _ in heard]
        after.update(zip(scored, blend(values, fits, [weight for _, weight in heard]).tolist(), strict=True))
    return [
        AdjustedScore.of(item, block.label, before[item], after[item], len(heard)) for item in block.items
    ]


def _fit(ballot: Ballot, items: Sequence[str], scores: Floats) -> Floats:
    if ballot.ranks:
        return fit_ranks(scores, np.array([ballot.ranks.get(item, np.nan) for item in items]))
    return fit_pairs(scores, _pairs_among(items, ballot.pairs))


def _pairs_among(items: Sequence[str], pairs: set[tuple[str, str]]) -> list[tuple[int, int]]:
    """The order on `items`, as positions, with what it implies through papers that are not among them."""
    position, below = {item: index for index, item in enumerate(items)}, defaultdict(set)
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


def _is_alone(item: str, home: Mapping[str, Block]) -> bool:
    return item not in home or len(home[item].items) == 1


def _notes(rows: Sequence[AdjustedScore], answers: Rankings, home: Mapping[str, Block]) -> tuple[str, ...]:
    ranked = {item for ballot in answers.ballots.values() for item in ballot.rows}
    return (
        *note(
            "papers with no score, listed without one", sorted(row.item for row in rows if row.raw is None)
        ),
        *note("papers in no block, left as they are", sorted(row.item for row in rows if row.block is None)),
        *note(
            "ranked papers that stand alone, left as they are",
            sorted(i for i in ranked if _is_alone(i, home)),
        ),
    )
