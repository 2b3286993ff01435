"""Splitting cells along whatever causes most of their error."""

from dataclasses import dataclass, fields, replace

import numpy as np

from milp_mech.core.arrays import Floats, Indices
from milp_mech.subsidy.bounds.cutoffs.blocks import Block
from milp_mech.subsidy.bounds.cutoffs.cells import Cells
from milp_mech.subsidy.bounds.cutoffs.conditions import Row, Table
from milp_mech.subsidy.bounds.cutoffs.dominance import drop_idle_caps
from milp_mech.subsidy.bounds.cutoffs.slabs import FINEST_LEVEL

# A coordinate or window narrower than this share of its size is as fine as the game can tell.
NARROWEST = 1e-10
# The share of an error that is expected to survive one halving of its cause.
SURVIVES = 0.3
# A cell with this many slabs gets no more detail, so that one enclosure stays short.
LARGEST = 400_000
KEPT_ADVICE = 5
# Not quite a half, so that the middle of a window does not fall on round data.
_MIDDLE = 0.5 - 1e-3 * np.pi


def curable(block: Block, cells: Cells, blame: Floats) -> Floats:
    """The blame that splitting, more detail or new advice could still reduce."""
    can, size = np.ones(blame.shape, dtype=bool), np.ones(block.width)
    scores = max(block.markets[0].margin, 1e-4 * max(map(abs, block.frame.thresholds)))
    size[block.threshold : block.threshold + block.frame.chooses_threshold] = scores
    can[:, : block.width] = cells.half > NARROWEST * size
    can[:, block.width : block.landing] = ~np.isnan(cells.cut_at) | (
        np.diff(cells.span)[..., 0] > NARROWEST * scores
    )
    can[:, block.landing] = np.isnan(cells.landings[..., 0]).any(axis=1) & ~np.isnan(cells.next_landing[:, 0])
    advised = cells.half[:, block.offer_width :].any(axis=1)
    affordable = cells.size < np.where(advised, LARGEST // 20, LARGEST)
    can[:, [block.zone_detail, block.band_detail]] = (cells.level < FINEST_LEVEL) & affordable[:, None]
    can[:, block.data] = False
    return np.where(can, blame, 0)


@dataclass(eq=False)
class _Parts:
    """Children in the making. Each method splits those whose `cause` is of its kind, by their `side`."""

    parent: Indices
    blame: Floats
    low: Floats
    high: Floats
    window: Floats
    span: Floats
    cut_at: Floats
    landings: Floats
    level: Indices
    reopened: np.ndarray  # the coordinates that a pinned atom opens

    def repeated(self, counts: Indices) -> "_Parts":
        return _Parts(*(np.repeat(getattr(self, part.name), counts, axis=0) for part in fields(self)))

    def halve(self, block: Block, cause: Indices, side: Indices, plain: np.ndarray) -> None:
        """Reach grows as 1 / (1 - depth), so wide ranges of depth and outlay are split geometrically."""
        child = np.flatnonzero(cause < block.width)
        d = cause[child]
        low, high = self.low[child, d], self.high[child, d]
        is_depth, is_outlay = (d < block.cap) & plain[child], d == block.cap
        middle = np.where(is_outlay, np.sqrt(np.abs((1 + low) * (1 + high))) - 1, (low + high) / 2)
        middle = np.where(is_depth, 1 - np.sqrt(np.abs((1 - low) * (1 - high))), middle)
        self.low[child, d], self.high[child, d] = np.where(side[child], (middle, high), (low, middle))

    def cut(self, cutoff: Indices, side: Indices) -> None:
        """Side 0 is below the cut, side 1 above it, and side 2 is pinned to it."""
        child = np.flatnonzero(cutoff >= 0)
        own = child, cutoff[child]
        low, high = self.span[own].T
        at = np.where(np.isnan(self.cut_at[own]), low + _MIDDLE * (high - low), self.cut_at[own])
        moved = np.transpose([side[child] > 0, side[child] != 1])
        self.window[own], self.span[own] = (
            np.where(moved, at[:, None], ends[own]) for ends in (self.window, self.span)
        )
        self.cut_at[own] = np.nan

    def land(self, chosen: np.ndarray, side: Indices, next_landing: Floats) -> None:
        child = np.flatnonzero(chosen)
        if len(child):
            slot = np.isnan(self.landings[child, :, 0]).argmax(axis=1)
            self.landings[child, slot] = np.column_stack(
                [next_landing[self.parent[child]], 2 * side[child] - 1]
            )


def split(block: Block, cells: Cells, blame: Floats, enough: Floats, passes: Indices) -> Cells:
    """Children that cover the cells, not yet enclosed.

    Each pass attacks the largest cause, until `enough` is left.
    """
    parts = _Parts(
        np.arange(len(cells)),
        blame.copy(),
        cells.low.copy(),
        cells.high.copy(),
        cells.window.copy(),
        cells.span.copy(),
        cells.cut_at.copy(),
        cells.landings.copy(),
        cells.level.copy(),
        np.zeros((len(cells), block.width), dtype=bool),
    )
    parts.blame[:, block.stale] = 0  # every child's advice is bounded anew
    plain = np.array([regime not in block.corners for regime in block.regimes])[cells.regime]
    atoms = any(member.game.group.population.is_atom.all() for member in block.members)
    for done in range(passes.max()):
        wanted = (parts.blame.sum(axis=1) > enough[parts.parent]) & (done < passes[parts.parent])
        cause = np.where(wanted, parts.blame.argmax(axis=1), block.stale)
        if (cause == block.stale).all():
            break
        cutoff = np.where((cause >= block.width) & (cause < block.landing), cause - block.width, -1)
        pinned = _opened(
            block, cells.regime[parts.parent], cutoff, parts.cut_at[np.arange(len(cause)), cutoff]
        )
        counts = np.where(cause < block.zone_detail, 2, 1) + (pinned >= 0)
        side = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        parts, cause, cutoff, pinned = (
            parts.repeated(counts),
            *np.repeat([cause, cutoff, pinned], counts, axis=1),
        )
        parts.halve(block, cause, side, plain[parts.parent])
        parts.cut(cutoff, side)
        parts.land(cause == block.landing, side, cells.next_landing)
        parts.level += cause[:, None] == [block.zone_detail, block.band_detail]
        # Fine slabs fill the ends of a band that coarse ones do not fit, so the two levels stay within reach.
        parts.level = np.maximum(
            parts.level, parts.level[:, ::-1] // [1, 2] + np.array([0, 1]) * (parts.level[:, :1] > 4)
        )
        parts.reopened[np.flatnonzero(side == 2), pinned[side == 2]] = True
        # Where to cut next among atoms is only known after another enclosure.
        once = (cause == block.landing) | ((cutoff >= 0) & atoms) | (side == 2)
        parts.blame[np.arange(len(cause)), cause] *= np.where(once, 0, SURVIVES)
    children = cells.take(parts.parent)
    drop_idle_caps(block, children.regime, parts.span, parts.low, parts.high)
    size = children.size << (parts.level - children.level).max(axis=1)
    children = replace(children, window=parts.window, landings=parts.landings, level=parts.level, size=size)
    groups = children.conditions.alike()
    return Cells.merged(
        [
            _tightened(block, children.take(own), parts.low[own], parts.high[own], parts.reopened[own])
            for own in groups
        ]
    )


def _opened(block: Block, regimes: Indices, cutoffs: Indices, cut_at: Floats) -> Indices:
    """The coordinate by which advice may split atoms that are indifferent at a cut, or -1.

    One atom at the near cutoff needs only the share that declines. Any other case is advice in general.
    """
    opened = np.full(len(cutoffs), -1)
    for number in block.declines.keys() & block.advice.keys():
        member, start = block.members[number], block.windows[number]
        mine = np.flatnonzero((cutoffs > start) & (cutoffs < block.windows[number + 1]))
        atoms = member.slabs.atoms
        counts = np.searchsorted(atoms, cut_at[mine], "right") - np.searchsorted(atoms, cut_at[mine])
        for cell, count in zip(mine[counts > 0].tolist(), counts[counts > 0].tolist(), strict=True):
            regime, band = block.regimes[regimes[cell]], cutoffs[cell] - start - 1
            if block.pattern(regime, member).bands[band].end.kind == "even":
                is_simple = count == 1 and band == 0 and not block.has_ties(regime, member)
                opened[cell] = (block.declines if is_simple else block.advice)[number]
    return opened


def _tightened(block: Block, parents: Cells, low: Floats, high: Floats, reopened: np.ndarray) -> Cells:
    """Shrink each child's box to what its parent's conditions allow, and pass on the bounds on advice."""
    known, half = parents.conditions.table, np.maximum(parents.half, 1e-300)
    # A pinned atom adds options, so the parent's bounds on advice no longer hold.
    usable = ~(np.any(reopened, axis=1)[:, None] & (known.kind >= Row.tie_break))
    # Advice under a fixed offer is refined towards points that exist, which a node's limits would cut off.
    fixed = ~np.any(parents.half[:, : block.offer_width], axis=1)[:, None]
    usable &= ~(fixed & (known.kind == Row.limit))
    rows, slack = known.rows * usable[..., None], np.where(usable, known.slack, 1)
    start, end = (low - parents.low) / half - 1, (high - parents.low) / half - 1
    first, last = start, end
    for _ in range(2 if rows.size else 0):
        best = np.maximum(rows * first[:, None], rows * last[:, None])
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            limit = (best - (slack + best.sum(axis=2))[..., None] - 1e-9) / rows
        first = np.maximum(first, np.where(rows > 1e-6, limit, -1).max(axis=1))
        last = np.minimum(last, np.where(rows < -1e-6, limit, 1).min(axis=1))
    low, high = np.where(first > start, parents.at(first), low), np.where(last < end, parents.at(last), high)
    slack = slack + np.einsum("ncd,nd->nc", rows, (first + last) / 2)
    inherited = Table(rows * ((last - first) / 2)[:, None], slack, known.blame, known.kind, known.touch)
    for place, at in enumerate(block.advice.values()):
        again = reopened[:, at]
        low[again, at : at + 2], high[again, at : at + 2] = -block.advice_limits, block.advice_limits
        parents.fan[again, place] = 2 * np.pi / 3
    for at in block.declines.values():
        low[reopened[:, at], at], high[reopened[:, at], at] = 0, 1
    # Bounds from a wider box are loose, so only the newest few are worth their upkeep.
    advice = known.kind == Row.tie_break
    is_new = np.cumsum(advice[:, ::-1], axis=1)[:, ::-1] <= KEPT_ADVICE * len(block.advice)
    kept = advice & (is_new | fixed)
    children = replace(parents, low=low, high=high, conditions=inherited.packed(kept))
    return children.take(np.all(first <= last, axis=1))
