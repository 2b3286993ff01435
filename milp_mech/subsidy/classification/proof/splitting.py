"""Splitting cells along whatever causes most of their error."""

from dataclasses import replace

import numpy as np

from milp_mech.subsidy.classification.proof.blocks import Block
from milp_mech.subsidy.classification.proof.cells import Cells, Conditions, Row, turn
from milp_mech.subsidy.classification.proof.slabs import FINEST_LEVEL
from milp_mech.subsidy.piecewise import Floats, Indices

# A coordinate narrower than this share of its size is as fine as the game can tell.
NARROWEST = 1e-10
# The share of an error that is expected to survive one halving of its cause.
SURVIVES = 0.3


def curable(block: Block, cells: Cells, blame: Floats) -> Floats:
    """The blame that splitting, more detail or new advice could still reduce."""
    can = np.ones(blame.shape, dtype=bool)
    size = np.ones(block.width)
    if block.frame.chooses_threshold:
        size[block.threshold] = max(block.markets[0].margin, 1e-4 * max(map(abs, block.frame.thresholds)))
    can[:, : block.width] = cells.half > NARROWEST * size
    can[:, block.width : block.detail] = ~np.isnan(cells.cut_at)
    can[:, block.detail], can[:, block.data] = cells.level < FINEST_LEVEL, False
    return np.where(can, blame, 0)


def split(block: Block, cells: Cells, blame: Floats, aim: Floats, enough: Floats, passes: int) -> Cells:
    """Children that cover the cells, not yet enclosed. Each pass attacks the largest cause, until `enough` is left."""
    parent, blame = np.arange(len(cells)), blame.copy()
    blame[:, block.stale] = 0  # every child's advice is bounded anew
    low, high, window, level = cells.low.copy(), cells.high.copy(), cells.window.copy(), cells.level.copy()
    reopened = np.zeros((len(cells), len(block.advice)), dtype=bool)
    plain = np.array([regime not in block.corners for regime in block.regimes])[cells.regime]
    for _ in range(passes):
        cause = np.where(blame.sum(axis=1) > enough[parent], blame.argmax(axis=1), block.stale)
        at_window = (cause >= block.width) & (cause < block.detail)
        cut_at = cells.cut_at[parent, np.where(at_window, cause - block.width, 0)]
        pinned = _pinned_member(
            block, cells.regime[parent], np.where(at_window, cause - block.width, -1), cut_at
        )
        counts = np.where(cause < block.detail, 2, 1) + (pinned >= 0)
        side = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        parent, blame, low, high, window, level, reopened, cause, at_window, cut_at, pinned = (
            np.repeat(part, counts, axis=0)
            for part in (parent, blame, low, high, window, level, reopened, cause, at_window, cut_at, pinned)
        )
        level += cause == block.detail
        blame[np.arange(len(cause)), cause] *= np.where(at_window, 0, SURVIVES)
        middle = _middle(block, low, high, plain[parent])
        for ends, which in ((high, 0), (low, 1)):
            child = np.flatnonzero((cause < block.width) & (side == which))
            ends[child, cause[child]] = middle[child, cause[child]]
        for end, skipped in ((0, 0), (1, 1)):
            child = np.flatnonzero(at_window & (side != skipped))
            window[child, cause[child] - block.width, end] = cut_at[child]
        reopened[np.flatnonzero(side == 2), pinned[side == 2]] = True
    fan = np.clip(turn(aim, cells.aim), cells.fan / 4, np.pi / 2)
    children = replace(cells, aim=aim, fan=fan).take(parent)
    children = replace(children, size=children.size << (level - children.level))
    return _reopened(
        block, _tightened(block, replace(children, window=window, level=level), low, high, reopened), reopened
    )


def _middle(block: Block, low: Floats, high: Floats, plain: np.ndarray) -> Floats:
    """Where to halve. Reach grows as 1 / (1 - depth), so wide ranges of depth and outlay split geometrically."""
    middle = (low + high) / 2
    middle[plain, : block.cap] = 1 - np.sqrt((1 - low[plain, : block.cap]) * (1 - high[plain, : block.cap]))
    middle[:, block.cap] = np.sqrt((1 + low[:, block.cap]) * (1 + high[:, block.cap])) - 1
    return middle


def _pinned_member(block: Block, regimes: Indices, cutoffs: Indices, cut_at: Floats) -> Indices:
    """Where a cut falls on atoms that are indifferent there, and may be split by advice: whose advice. Else -1."""
    pinned = np.full(len(cutoffs), -1)
    for place, number in enumerate(block.advice):
        member, start = block.members[number], block.windows[number]
        mine = np.flatnonzero(
            (cutoffs > start) & (cutoffs < block.windows[number + 1]) & block.splits[number]
        )
        if len(mine):
            population = member.game.group.population
            mine = mine[np.isin(cut_at[mine], population.score[population.is_atom, 0])]
            patterns = (block.pattern(block.regimes[regime], member) for regime in regimes[mine])
            even = [
                own.bands[cutoff - start - 1].end.kind == "even"
                for own, cutoff in zip(patterns, cutoffs[mine], strict=True)
            ]
            pinned[mine[np.array(even, dtype=bool)]] = place
    return pinned


def _tightened(block: Block, parents: Cells, low: Floats, high: Floats, reopened: np.ndarray) -> Cells:
    """Shrink each child's box to what its parent's conditions allow, and pass on the bounds on advice."""
    known, half = parents.conditions, np.maximum(parents.half, 1e-300)
    # A pinned atom adds options, so the parent's bounds on advice no longer hold.
    usable = ~(reopened.any(axis=1)[:, None] & (known.kind >= Row.tie_break))
    rows, slack = known.rows * usable[..., None], np.where(usable, known.slack, 1)
    start, end = (low - parents.low) / half - 1, (high - parents.low) / half - 1
    first, last = start.copy(), end.copy()
    for _ in range(2 if rows.size else 0):
        best = np.maximum(rows * first[:, None], rows * last[:, None])
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            limit = (best - (slack + best.sum(axis=2))[..., None] - 1e-9) / rows
        first = np.maximum(first, np.where(rows > 1e-6, limit, -1).max(axis=1))
        last = np.minimum(last, np.where(rows < -1e-6, limit, 1).min(axis=1))
    low, high = np.where(first > start, parents.at(first), low), np.where(last < end, parents.at(last), high)
    slack = slack + np.einsum("ncd,nd->nc", rows, (first + last) / 2)
    inherited = Conditions(rows * ((last - first) / 2)[:, None], slack, known.blame, known.kind)
    empty = ((first > last) | (low > high)).any(axis=1)
    level = np.where(empty, -1, parents.level)
    return replace(
        parents, low=low, high=high, level=level, conditions=inherited.compact(known.kind == Row.tie_break)
    )


def _reopened(block: Block, cells: Cells, reopened: np.ndarray) -> Cells:
    for place, start in enumerate(block.advice.values()):
        again = reopened[:, place]
        cells.low[again, start : start + 2], cells.high[again, start : start + 2] = (
            -block.advice_limits,
            block.advice_limits,
        )
        cells.fan[again, place] = 2 * np.pi / 3
    return cells.take(cells.level >= 0)
