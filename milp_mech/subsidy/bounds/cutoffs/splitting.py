"""Branching: which cells to split, on which source of their error, and bound tightening on the children."""

from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from milp_mech.core.tolerances import (
    CLEAR_OF_TIES,
    INDISTINCT,
    LEAST_COEFFICIENT,
    ROW_VIOLATION,
    SAME_SUPPORT,
    TIE,
    TINY,
)
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.bounds.cutoffs.bins import FINEST_LEVEL
from milp_mech.subsidy.bounds.cutoffs.blocks import OfferBlock
from milp_mech.subsidy.bounds.cutoffs.cells import FIRST_SPREAD, OfferCells, RowKind
from milp_mech.subsidy.bounds.cutoffs.extents import VAGUE
from milp_mech.subsidy.bounds.cutoffs.likelihood import CUTOFF
from milp_mech.subsidy.bounds.cutoffs.pricing import PricedCells, turn
from milp_mech.subsidy.data.piecewise import spans
from milp_mech.subsidy.proof.bounding import Split

# A round makes about this many new cells in each regime at least, since with NumPy fewer are no quicker.
FEWEST_CHILDREN, MOST_PARENTS = 400, 8000
# Shares of the allowed error below which a cell is not worth splitting, and its advice not worth a new cut.
WORTH_A_SPLIT, WORTH_A_CUT = 1e-2, 1e-3
# The share of an error that is expected to survive one halving of its source.
SURVIVES = 0.3
# A cell with this many bins gets no more detail, so that one enclosure stays short.
MOST_BINS = 400_000
# How many cuts on each group's advice a child inherits.
KEPT_CUTS = 5
# Scores far from 0 have fewer digits to split, so their scale is at least this share of the threshold.
LEAST_SCORE_SCALE = 1e-4
# Not quite a half, so that the middle of a window does not fall on round data.
_MIDDLE = 0.5 - np.pi / 1000
# The children of one split. A pinned child has its cutoff exactly at an indifferent atom.
_BELOW, _ABOVE, _PINNED = range(3)


def select(
    block: OfferBlock, cells: OfferCells, priced: PricedCells, excess: Floats, allowed: float
) -> Split | None:
    """The cells whose `excess` over the best real mechanism is above `allowed`, if anything can be done.

    If there are any, a few of the next best come along, since they would soon be next.
    """
    urgent = int((excess > allowed).sum())
    if not urgent:
        return None
    soon = min((excess > allowed / 5).sum(), FEWEST_CHILDREN // 4)
    chosen = np.argsort(-excess, kind="stable")[: min(max(urgent, soon), MOST_PARENTS)]
    parents, priced, excess = cells.take(chosen), priced.take(chosen), excess[chosen]
    # Excess that the figures' error cannot explain means that the cell's best point may not exist.
    unexplained = np.maximum(excess - 3 * priced.error, 0)
    doubt = _doubt(parents, priced.point) * unexplained[:, None]
    by_source = curable(block, parents, priced.by_source + doubt)
    of_old_cuts = by_source[:, block.sources.old_cuts]
    has_turned = turn(priced.direction, parents.direction).max(axis=1, initial=0) > TIE
    needs_cut = has_turned & (of_old_cuts > WORTH_A_CUT * allowed)
    error = by_source.sum(axis=1) - of_old_cuts
    useful = (error > WORTH_A_SPLIT * allowed) | needs_cut
    if not useful.any():
        return None
    enough = np.clip(error - 2 * excess, np.minimum(allowed / 3, error / 4), 0.9 * error)
    enough = np.where(error > VAGUE, np.minimum(enough, error / 4), enough)
    enough[needs_cut & (error < allowed / 2)] = np.inf  # such a cell stays whole
    spread = np.where(priced.spread > SAME_SUPPORT, np.minimum(priced.spread, np.pi / 2), parents.spread / 2)
    parents = replace(parents, direction=priced.direction, spread=spread).take(useful)
    in_regime = np.bincount(parents.regime)[parents.regime]
    passes = np.clip(np.log2(FEWEST_CHILDREN / in_regime), 2, 8).astype(np.intp)
    others = np.delete(np.arange(len(cells)), chosen[useful])
    return Split(others, partial(split, block, parents, by_source[useful], enough[useful], passes))


def _doubt(cells: OfferCells, point: Floats) -> Floats:
    """By source, the error of the conditions that each point may not really meet."""
    rows, slack, error, *_ = cells.conditions.flat
    cell = np.repeat(np.arange(len(cells)), cells.conditions.counts)
    unsure = (rows * point[cell]).sum(axis=1) + slack < 2 * error.sum(axis=1)
    total = np.zeros((len(cells), error.shape[1]))
    np.add.at(total, cell[unsure], error[unsure])
    return total


def curable(block: OfferBlock, cells: OfferCells, by_source: Floats) -> Floats:
    """The error that splitting, finer bins or new cuts could still reduce."""
    sources, can = block.sources, np.ones(by_source.shape, dtype=bool)
    score_scale = max(block.markets[0].margin, LEAST_SCORE_SCALE * max(map(abs, block.space.thresholds)))
    scales = np.ones(block.width)
    if block.space.chooses_threshold:
        scales[block.threshold] = score_scale
    can[:, : block.width] = cells.half > INDISTINCT * scales
    is_wide = np.diff(cells.cutoff_range)[..., 0] > INDISTINCT * score_scale
    can[:, block.width : sources.knot] = is_wide | ~np.isnan(cells.cut_at)
    has_slot = np.isnan(cells.knot_sides[..., CUTOFF]).any(axis=1)
    can[:, sources.knot] = has_slot & ~np.isnan(cells.next_knot[:, CUTOFF])
    advised = cells.half[:, block.offer_width :].any(axis=1)
    affordable = cells.size < np.where(advised, MOST_BINS // 20, MOST_BINS)
    can[:, [sources.cutoff_bins, sources.band_bins]] = (cells.level < FINEST_LEVEL) & affordable[:, None]
    can[:, sources.data] = False
    return np.where(can, by_source, 0)


@dataclass(eq=False)
class _Children:
    """Cells in the making. Each method splits those whose source is of its kind, by their `side`."""

    parent: Indices
    by_source: Floats
    reopened: Flags  # the coordinates that a pinned atom opens
    low: Floats
    high: Floats
    window: Floats
    cutoff_range: Floats
    cut_at: Floats
    knot_sides: Floats
    level: Indices

    def repeated(self, counts: Indices) -> "_Children":
        return _Children(*(np.repeat(getattr(self, part.name), counts, axis=0) for part in fields(self)))

    def halve_box(self, block: OfferBlock, source: Indices, side: Indices, has_corner: Flags) -> None:
        """Reach grows as 1 / (1 - depth), so wide ranges of depth and outlay are split geometrically."""
        child = np.flatnonzero(source < block.width)
        d = source[child]
        low, high = self.low[child, d], self.high[child, d]
        is_depth, is_outlay = (d < block.cap) & ~has_corner[child], d == block.cap
        middle = np.where(is_outlay, np.sqrt(np.abs((1 + low) * (1 + high))) - 1, (low + high) / 2)
        middle = np.where(is_depth, 1 - np.sqrt(np.abs((1 - low) * (1 - high))), middle)
        self.low[child, d], self.high[child, d] = np.where(
            side[child] == _ABOVE, (middle, high), (low, middle)
        )

    def cut_window(self, cutoff: Indices, side: Indices) -> None:
        child = np.flatnonzero(cutoff >= 0)
        chosen = child, cutoff[child]
        low, high = self.cutoff_range[chosen].T
        at = np.where(np.isnan(self.cut_at[chosen]), low + _MIDDLE * (high - low), self.cut_at[chosen])
        moved = np.transpose([side[child] != _BELOW, side[child] != _ABOVE])
        for ends in (self.window, self.cutoff_range):
            ends[chosen] = np.where(moved, at[:, None], ends[chosen])
        self.cut_at[chosen] = np.nan

    def fix_knot_side(self, chosen: Flags, side: Indices, next_knot: Floats) -> None:
        child = np.flatnonzero(chosen)
        if len(child):
            slot = np.isnan(self.knot_sides[child, :, CUTOFF]).argmax(axis=1)
            self.knot_sides[child, slot] = np.column_stack(
                [next_knot[self.parent[child]], 2 * side[child] - 1]
            )


def split(
    block: OfferBlock, cells: OfferCells, by_source: Floats, enough: Floats, passes: Indices
) -> OfferCells:
    """Children that cover the cells, not yet enclosed. Each pass attacks the largest source of error."""
    sources, closed = block.sources, np.zeros(cells.low.shape, dtype=bool)
    inherited = (getattr(cells, part.name).copy() for part in fields(_Children)[3:])
    parts = _Children(np.arange(len(cells)), by_source.copy(), closed, *inherited)
    # Every child's advice is cut anew, so that source stands for "no split".
    parts.by_source[:, sources.old_cuts] = 0
    has_corner = np.array([block.corners[regime] is not None for regime in block.regimes])[cells.regime]
    has_atoms = any(group.game.group.population.is_finite for group in block.groups)
    for done in range(passes.max()):
        wanted = (parts.by_source.sum(axis=1) > enough[parts.parent]) & (done < passes[parts.parent])
        source = np.where(wanted, parts.by_source.argmax(axis=1), sources.old_cuts)
        if (source == sources.old_cuts).all():
            break
        cutoff = np.where((source >= block.width) & (source < sources.knot), source - block.width, -1)
        cut_at = parts.cut_at[np.arange(len(source)), cutoff]
        opened = _opened(block, cells.regime[parts.parent], cutoff, cut_at)
        counts = np.where(source < sources.cutoff_bins, 2, 1) + (opened >= 0)
        _, side = spans(np.zeros_like(counts), counts)
        parts = parts.repeated(counts)
        source, cutoff, opened = np.repeat([source, cutoff, opened], counts, axis=1)
        parts.halve_box(block, source, side, has_corner[parts.parent])
        parts.cut_window(cutoff, side)
        parts.fix_knot_side(source == sources.knot, side, cells.next_knot)
        parts.reopened[np.flatnonzero(side == _PINNED), opened[side == _PINNED]] = True
        # Fine bins fill the ends of a band that coarse ones do not fit, so the two levels stay within reach.
        fine, coarse = (parts.level + (source[:, None] == [sources.cutoff_bins, sources.band_bins])).T
        parts.level = np.column_stack([np.maximum(fine, coarse), np.maximum(coarse, fine // 2 + (fine > 4))])
        # Where to cut next among atoms is only known after another enclosure.
        once = (source == sources.knot) | ((cutoff >= 0) & has_atoms) | (side == _PINNED)
        parts.by_source[np.arange(len(source)), source] *= np.where(once, 0, SURVIVES)
    children = cells.take(parts.parent)
    _drop_idle_caps(block, children.regime, parts)
    size = children.size << (parts.level - children.level).max(axis=1)
    children = replace(
        children, window=parts.window, knot_sides=parts.knot_sides, level=parts.level, size=size
    )
    tightened = [
        _tightened(block, children.take(alike), parts.low[alike], parts.high[alike], parts.reopened[alike])
        for alike in children.conditions.alike()
    ]
    return OfferCells.joined(tightened)


def _opened(block: OfferBlock, regimes: Indices, cutoffs: Indices, cut_at: Floats) -> Indices:
    """The coordinate by which advice may split atoms that are indifferent at a cut, or -1.

    One atom at the near cutoff needs only the share that declines. Any other case is advice in general.
    """
    opened = np.full(len(cutoffs), -1)
    for number in block.declines.keys() & block.advice.keys():
        group, start = block.groups[number], block.first_cutoff[number]
        chosen = np.flatnonzero((cutoffs > start) & (cutoffs < block.first_cutoff[number + 1]))
        atoms = group.binning.atoms
        counts = np.searchsorted(atoms, cut_at[chosen], "right") - np.searchsorted(atoms, cut_at[chosen])
        for cell, count in zip(chosen[counts > 0].tolist(), counts[counts > 0].tolist(), strict=True):
            pattern, band = block.pattern(block.regimes[regimes[cell]], group), cutoffs[cell] - start - 1
            if pattern.bands[band].end.kind == "even":
                is_simple = count == 1 and band == 0 and not pattern.has_ties
                opened[cell] = block.declines[number] if is_simple else block.advice[number].start
    return opened


def _drop_idle_caps(block: OfferBlock, regimes: Indices, parts: _Children) -> None:
    """Dominance among finitely many agents: narrow the boxes, or empty them, to the lowest of equal caps.

    Lowering a cap to the most that any agent is paid changes nobody's choice, and so no figure. After that,
    either the cap equals the floor, or some taker is at least as far away as where the cap is reached.
    """
    if len(block.actions) != 1 or len(block.markets) != 1:
        return
    market, action, low, high = block.markets[0], block.actions[0], parts.low, parts.high
    reach = market.returns[action] * market.outlay
    if reach <= 0 or any(group.probes or not group.game.group.population.is_finite for group in block.groups):
        return
    lowest = np.full(len(regimes), np.inf)  # the lowest score from which an agent may act
    for number, group in enumerate(block.groups):
        last = np.array([block.cutoffs(regime, number).stop - 1 for regime in block.regimes])[regimes]
        reached = parts.cutoff_range[np.arange(len(regimes)), last, 0] - 4 * group.game.score_tie
        atoms = group.binning.atoms
        lowest = np.minimum(lowest, np.append(atoms, np.inf)[np.searchsorted(atoms, reached)])
    threshold = high[:, block.threshold] if block.space.chooses_threshold else block.space.thresholds[0]
    binding = np.maximum(threshold - lowest, 0) / reach + CLEAR_OF_TIES
    capped = np.array([r.reference == (0, action) and r.capped for r in block.regimes])[regimes]
    above_floor = capped & (high[:, block.floor] < 1 - CLEAR_OF_TIES)
    high[above_floor, block.cap] = np.minimum(high[:, block.cap], binding)[above_floor]
    at_floor = capped & ~above_floor & (low[:, block.cap] > binding)
    low[at_floor, block.floor] = high[at_floor, block.floor]


def _tightened(
    block: OfferBlock, parents: OfferCells, low: Floats, high: Floats, reopened: Flags
) -> OfferCells:
    """Shrink each child's box to what its parent's rows allow, and pass on the cuts on advice."""
    known, half = parents.conditions.table, np.maximum(parents.half, TINY)
    # A pinned atom adds options, so the parent's cuts on advice no longer hold.
    usable = ~(np.any(reopened, axis=1)[:, None] & (known.kind >= RowKind.tie_break))
    # Advice under a fixed offer is refined towards points that exist, which a node's limits would cut off.
    fixed = parents.is_one_offer[:, None]
    usable &= ~(fixed & (known.kind == RowKind.limit))
    rows, slack = known.rows * usable[..., None], np.where(usable, known.slack, 1)
    start, end = (low - parents.low) / half - 1, (high - parents.low) / half - 1
    first, last = start, end
    for _ in range(2 if rows.size else 0):
        best = np.maximum(rows * first[:, None], rows * last[:, None])
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            limit = (best - (slack + best.sum(axis=2))[..., None] - ROW_VIOLATION) / rows
        first = np.maximum(first, np.where(rows > LEAST_COEFFICIENT, limit, -1).max(axis=1))
        last = np.minimum(last, np.where(rows < -LEAST_COEFFICIENT, limit, 1).min(axis=1))
    low, high = np.where(first > start, parents.at(first), low), np.where(last < end, parents.at(last), high)
    slack = slack + np.einsum("ncd,nd->nc", rows, (first + last) / 2)
    inherited = known._replace(rows=rows * ((last - first) / 2)[:, None], slack=slack)
    for place, advice in enumerate(block.advice.values()):
        again = reopened[:, advice.start]
        low[again, advice], high[again, advice] = -block.advice_limits, block.advice_limits
        parents.spread[again, place] = FIRST_SPREAD
    for share in block.declines.values():
        low[reopened[:, share], share], high[reopened[:, share], share] = 0, 1
    # Cuts from a wider box are loose, so only the newest few are worth their upkeep.
    is_cut = known.kind == RowKind.tie_break
    is_new = np.cumsum(is_cut[:, ::-1], axis=1)[:, ::-1] <= KEPT_CUTS * len(block.advice)
    children = replace(parents, low=low, high=high, conditions=inherited.packed(is_cut & (is_new | fixed)))
    return children.take(np.all(first <= last, axis=1))
