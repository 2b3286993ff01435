"""Splitting cells: across the coordinate that is blamed most, or along a plane at which many choices turn."""

import numpy as np

from milp_mech.core.tolerances import CLEAR_OF_TIES, TINY
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.bounds.people.boxes import FLOOR, OfferSpace
from milp_mech.subsidy.bounds.people.cells import PeopleCells
from milp_mech.subsidy.bounds.people.kernel.records import ALL_OPTIONS, BITS, WAY_SHIFT
from milp_mech.subsidy.bounds.people.tables import Tables

# A plane is split on if this share of those in doubt are on it. Halving alone would never part those on it.
_HEAVY = 0.25
# A cell that trimming leaves with less than this share of its volume is not halved as well.
_SMALL = 0.3
# A floor or cap whose range spans this factor is split at its geometric middle.
_WIDE = 8


def can_split(space: OfferSpace, cells: PeopleCells) -> Flags:
    return np.asarray(_is_open(space, cells).any(axis=1))


def _is_open(space: OfferSpace, cells: PeopleCells) -> Flags:
    return (cells.half > CLEAR_OF_TIES * _sizes(space, cells)) | ((space.steps > 0) & (cells.half > 0))


def _sizes(space: OfferSpace, cells: PeopleCells) -> Floats:
    """Of the terms. Near 0 they are judged against a typical one, or the splitting would never end."""
    return np.maximum(cells.high, np.minimum(space.high, space.typical) / 10) + TINY


def refined(space: OfferSpace, cells: PeopleCells, level: Floats) -> PeopleCells:
    """Smaller cells that cover these. Only what is worth more than `level` at their own prices matters."""
    cores, layers = _trimmed(space, cells, level)
    share = np.divide(cores.half, cells.half, out=np.ones(cells.half.shape), where=cells.half > 0)
    cores.blame = cores.blame * share
    is_small = (share.prod(axis=1) < _SMALL) | ~can_split(space, cores)
    small = cores.take(is_small)
    return PeopleCells.joined(
        [small.take(space.tighten(small)), children(space, cores.take(~is_small)), layers]
    )


def by_choice(tables: Tables, cells: PeopleCells) -> PeopleCells:
    """Two for each cell: the offers at which its heaviest person takes their best option, and the others.

    Their boundary may be curved, and a cell across it mixes its two sides however small it is.
    """
    both = cells.take(np.tile(np.arange(len(cells)), 2))
    for c, code in enumerate(both.heaviest[:, 1].astype(int)):
        codes, way = both.codes[c].copy(), code >> WAY_SHIFT
        best = np.where(codes >> WAY_SHIFT == way, code & ALL_OPTIONS, 0)
        others = (tables.person(codes) == tables.ways["person"][way]) * ALL_OPTIONS & ~best
        both.codes[c] = codes | ((others if c < len(cells) else best) << BITS).astype(codes.dtype)
    both.has_ghosts[:] = True
    return both


def _trimmed(space: OfferSpace, cells: PeopleCells, level: Floats) -> tuple[PeopleCells, PeopleCells]:
    """What is left of each cell without the outer layers whose top is at most `level`, and those layers.

    They keep the enclosure of their cell, and their own top, so they are dropped without another look.
    """
    whole, core, shed = cells, cells.take(np.arange(len(cells))), [cells.take(slice(0))]
    number = np.arange(cells.layers.shape[2])
    for d in range(len(space.low)):
        tops = whole.layers[:, d]
        kept = tops > level[:, None]
        first, last = kept.argmax(axis=1), number[-1] - kept[:, ::-1].argmax(axis=1)
        start = whole.low[:, d] + first * whole.stride[:, d]
        stop = whole.low[:, d] + (last + 1) * whole.stride[:, d] - space.steps[d]
        for is_low, outer in ((True, number < first[:, None]), (False, number > last[:, None])):
            top = np.where(outer, tops, -np.inf).max(axis=1)
            has = np.flatnonzero((top > -np.inf) & kept.any(axis=1))
            layer = core.take(has)
            if is_low:
                layer.high[:, d], core.low[has, d] = start[has] - space.steps[d], start[has]
            else:
                layer.low[:, d], core.high[has, d] = stop[has] + space.steps[d], stop[has]
            layer.top = top[has]
            shed.append(layer)
    layers = PeopleCells.joined(shed)
    layers.spread, layers.slope = layers.spread + np.abs(layers.slope).sum(axis=2), 0 * layers.slope
    layers.is_layer[:] = True
    return core, layers.take(space.tighten(layers))


def children(space: OfferSpace, cells: PeopleCells) -> PeopleCells:
    """Two for each cell. They inherit its list."""
    cell, width, blame = np.arange(len(cells)), len(space.low), cells.blame
    # A doubt that no split resolves must not draw every split, so narrow coordinates count for less.
    wideness = _is_open(space, cells) * (cells.half / _sizes(space, cells)) ** 0.25
    across = ((blame + 1e-9 * blame.max(axis=1, keepdims=True) + TINY**0.5) * wideness).argmax(axis=1)
    low, high = cells.low[cell, across], cells.high[cell, across]
    base = np.maximum(low, space.typical / 2)
    at = np.where((across >= width + FLOOR) & (high > _WIDE * base), np.sqrt(base * high), (low + high) / 2)
    step = space.steps[across]
    at = np.where(step > 0, (np.floor(at / np.maximum(step, TINY**0.5) + 0.25) + 0.5) * step, at)
    # The side on which a plane holds, and the side that is clear of it. Each is a row, as a cut is.
    sides = np.zeros((2, len(cells), width + 1))
    sides[:, cell, across], sides[:, :, width] = [[1], [-1]], [-at, at]

    plane, (tolerance, weight, people) = cells.plane[:, : width + 1], cells.plane[:, width + 1 :].T
    moving = (plane[:, :width] != 0) & (cells.half > 0)
    has_room = (people > 1) & ~cells.cuts[:, -1].any(axis=1)
    on_plane = (weight >= _HEAVY) & ~(moving & (space.steps > 0)).any(axis=1)
    on_plane &= (moving.sum(axis=1) == 1) | has_room
    clear = np.maximum(CLEAR_OF_TIES * np.abs(plane[:, :width] * cells.middle).sum(axis=1), 4 * tolerance)
    sides[:, on_plane] = plane[on_plane], -plane[on_plane]
    sides[1, on_plane, width] -= clear[on_plane]

    both = cells.take(np.tile(cell, 2))
    _restrict(both, sides.reshape(len(both), width + 1))
    return both.take(space.tighten(both))


def _restrict(cells: PeopleCells, rows: Floats) -> None:
    """A row on one moving coordinate moves an end of the box. Any other becomes a cut."""
    moving = (rows[:, :-1] != 0) & (cells.half > 0)
    oblique = moving.sum(axis=1) > 1
    cells.cuts[oblique, -1] = rows[oblique]
    cell, across = np.nonzero(moving & ~oblique[:, None])
    rest = (rows[:, :-1] * cells.low * ~moving).sum(axis=1) + rows[:, -1]
    slope = rows[cell, across]
    end, low, high = -rest[cell] / slope, cells.low[cell, across], cells.high[cell, across]
    cells.low[cell, across] = np.where(slope > 0, np.maximum(low, end), low)
    cells.high[cell, across] = np.where(slope < 0, np.minimum(high, end), high)


def leaders(excess: Floats, sizes: Indices, chosen: Indices, most_work: float) -> Indices:
    """The better half of the chosen cells, as far as their lists fit the work of one round."""
    chosen = chosen[np.argsort(-excess[chosen], kind="stable")][: max(len(chosen) // 2, 64)]
    return chosen[np.cumsum(sizes[chosen]) - sizes[chosen] < most_work]
