"""The bundles that take each person to the threshold: the vertices and edges of a polyhedron.

No offer changes it. Whole units make it a union of polyhedra, one for each choice of them. Cost is concave on
every part of it that one rule of payment covers, so a cheapest bundle is a vertex, or is where an edge meets
the floor or the cap.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from milp_mech.core.tolerances import INDISTINCT, TIE
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.people import People, of_each

# No person's polyhedron may take more trials than this to list.
MOST_TRIALS = 20_000


class Basis(NamedTuple):
    """Rows that hold with equality, and as many actions whose units follow from them."""

    rows: list[int]
    actions: list[int]
    inverse: Floats  # by action, row and person; NaN for a person whose rows do not fix the actions


class Vertices(NamedTuple):
    """In order of basis. A degenerate vertex is listed once for each of its bases."""

    person: Indices
    units: Floats  # by action
    basis: Indices

    def take(self, chosen: Indices | Flags) -> "Vertices":
        return Vertices._make(taken(self, chosen))


class _Corners(NamedTuple):
    """Bundles with each action at 0, at its limit or at a whole number. Every vertex starts from one."""

    person: Indices
    units: Floats
    left: Floats  # the room in each row
    slack: Floats  # how much of that may be rounding
    limit: Floats
    price: Floats
    funds: Floats  # that are left to spend


class Edges(NamedTuple):
    """The bundles `start + t * direction`, for t from 0 to `length`, which may be infinite."""

    person: Indices
    start: Floats
    direction: Floats
    length: Floats

    def take(self, chosen: Indices | Flags) -> "Edges":
        return Edges._make(taken(self, chosen))

    def at(self, t: Floats) -> Floats:
        move = t * self.direction
        return np.where(np.abs(self.start + move) <= TIE * np.abs(move), 0.0, self.start + move)


@dataclass(frozen=True, eq=False)
class Bundles:
    """`rows @ units <= room` and `0 <= units <= limit`, for each person. The first row is the threshold's."""

    rows: Floats
    room: Floats
    limit: Floats
    whole: Flags
    rounding: float  # of a score

    @classmethod
    def of(cls, people: People, whole: Flags, threshold: float) -> "Bundles":
        """The end of a range that only one action moves becomes a limit on that action."""
        limit, rows, room = people.limit, [-people.score_effect], [people.score - threshold]
        for use, left in zip(people.use, people.room, strict=True):
            if np.count_nonzero(use.any(axis=1)) > 1 and (use > 0).any():
                rows.append(use)
                room.append(left)
            elif (use > 0).any():
                with np.errstate(divide="ignore", invalid="ignore"):
                    limit = np.minimum(limit, np.where(use > 0, left / use, np.inf))
        limit = np.where(whole[:, None], np.floor(limit * (1 + TIE)), limit)
        rounding = 4 * float(np.spacing(abs(threshold)))
        return cls(np.array(np.broadcast_arrays(*rows)), np.array(room), limit, whole, rounding)

    @cached_property
    def _levels(self) -> list[int]:
        """How many values each action can take when it is not basic."""
        most = np.where(np.isfinite(self.limit), self.limit, -1).max(axis=1, initial=-1)
        return [1 + int(more) for more in np.where(self.whole, np.maximum(most, 0), most >= 0)]

    @cached_property
    def trials(self) -> int:
        """At most how many choices of a basis and of the other actions' units there are."""
        by_size = np.array([1], dtype=object)
        for levels, whole in zip(self._levels, self.whole, strict=True):
            by_size = np.convolve(by_size, np.array([levels, int(not whole)], dtype=object))
        return sum(count * math.comb(len(self.rows), size) for size, count in enumerate(by_size))

    @cached_property
    def bases(self) -> list[Basis]:
        """Inverted by cofactors, which keep a zero exact whatever the units of the rows and the actions."""
        found, divisible = [Basis([], [], np.zeros((0, 0, self.rows.shape[2])))], np.flatnonzero(~self.whole)
        minors: dict[tuple[tuple[int, ...], ...], Floats] = {((), ()): np.ones(self.rows.shape[2])}
        for size in range(1, min(len(self.rows), len(divisible)) + 1):
            signs = (-1) ** np.add.outer(range(size), range(size))[..., None]
            for rows, actions in product(
                combinations(range(len(self.rows)), size), combinations(divisible.tolist(), size)
            ):
                adjugate = signs * [[minors[r, a] for r in _but_one(rows)] for a in _but_one(actions)]
                terms = self.rows[rows[0], list(actions)] * adjugate[:, 0]
                regular = np.abs(terms.sum(axis=0)) > INDISTINCT * np.abs(terms).sum(axis=0)
                minors[rows, actions] = determinant = terms.sum(axis=0) * regular
                if regular.any():
                    inverse = adjugate / np.where(regular, determinant, np.nan)
                    found.append(Basis(list(rows), list(actions), inverse))
        return found

    def vertices(self, price: Floats | None = None, most: Floats | float = np.inf) -> Vertices:
        """If a positive `price` of each action is given, those that cost more than `most` may be left out."""
        corners = self._corners(np.zeros((len(self.whole), 1)) if price is None else price, most)
        parts = [self._vertices_of(basis, corners) for basis in self.bases]
        person, units = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
        return Vertices(person, units, np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts]))

    def _corners(self, price: Floats, most: Floats | float) -> _Corners:
        """Each action in turn is added to those found so far, at each of its levels."""
        count = self.room.shape[1]
        slack = TIE * np.abs(self.room)
        slack[0] += self.rounding
        # A row that no action relieves can be checked at once.
        firm = np.flatnonzero((self.rows >= 0).all(axis=(1, 2)))
        person, funds = np.arange(count), np.broadcast_to(most, count)
        units, left = np.zeros((len(self.whole), count)), self.room
        for j, levels in enumerate(self._levels):
            parts, limit = [(person, funds, units, left)], of_each(self.limit[j], person)
            for level in range(1, levels):
                bought = np.full(len(person), level if self.whole[j] else np.where(limit < np.inf, limit, 0))
                spare = funds - of_each(price[j], person) * bought
                rest = left - of_each(self.rows[:, j], person) * bought
                fits = (rest[firm] >= -slack[firm].take(person, axis=1)).all(axis=0)
                kept = np.flatnonzero(fits & (bought > 0) & (bought <= limit) & (spare >= 0))
                more = units.take(kept, axis=1)
                more[j] = bought[kept]
                parts.append((person[kept], spare[kept], more, rest.take(kept, axis=1)))
            if len(parts) > 1:
                person, funds, units, left = (np.concatenate(x, axis=-1) for x in zip(*parts, strict=True))
        sizes = np.abs(of_each(self.rows, person))
        used = sizes[..., 0] @ units if sizes.shape[2] == 1 else (sizes * units).sum(axis=1)
        slack = slack.take(person, axis=1) + INDISTINCT * used
        return _Corners(
            person, units, left, slack, of_each(self.limit, person), of_each(price, person), funds
        )

    def _vertices_of(self, basis: Basis, corners: _Corners) -> tuple[Indices, Floats]:
        """From each corner that has none of its actions, these are bought until its rows are tight."""
        possible, bought, funds = np.ones(len(corners.person), dtype=bool), [], corners.funds
        for j, inverse in zip(basis.actions, of_each(basis.inverse, corners.person), strict=True):
            value = sum(entry * corners.left[r] for entry, r in zip(inverse, basis.rows, strict=True))
            error = sum(
                np.abs(entry) * corners.slack[r] for entry, r in zip(inverse, basis.rows, strict=True)
            )
            least = value - error
            possible &= (corners.units[j] == 0) & (value >= -error) & (least <= corners.limit[j])
            funds = funds - corners.price[j] * least
            bought.append((j, value, error))
        kept = np.flatnonzero(possible & (funds >= 0))
        person, free = corners.person[kept], [r for r in range(len(self.rows)) if r not in basis.rows]
        left, snapped = [corners.left[r][kept] + corners.slack[r][kept] for r in free], []
        for j, values, errors in bought:
            value, error, limit = (
                np.take(values, kept),
                np.take(errors, kept),
                of_each(corners.limit[j], kept),
            )
            snapped.append(np.where(value <= error, 0, np.where(value >= limit - error, limit, value)))
            for r, part in zip(free, left, strict=True):
                use = of_each(self.rows[r, j], person)
                part -= (use - INDISTINCT * np.abs(use)) * snapped[-1]
        fits = np.flatnonzero(np.min(left, axis=0) >= 0) if free else np.arange(len(kept))
        units = corners.units.take(kept[fits], axis=1)
        for j, value in zip(basis.actions, snapped, strict=True):
            units[j] = value[fits]
        return person[fits], units

    def _slack(self, person: Indices, units: Floats) -> Floats:
        """The room left in each row, which is 0 where it is only rounding."""
        rows, room = of_each(self.rows, person), self.room[:, person]
        used = rows * units
        left, error = room - used.sum(axis=1), TIE * (np.abs(room) + np.abs(used).sum(axis=1))
        error[0] += self.rounding
        return np.where(left <= error, 0.0, left)

    def edges(self, vertices: Vertices) -> Edges:
        """Every edge that leaves these vertices."""
        parts = [(vertices.person[:0], vertices.units[:, :0], vertices.units[:, :0], np.zeros(0))]
        for number in np.unique(vertices.basis):
            person, start, _ = vertices.take(vertices.basis == number)
            rows, limit = of_each(self.rows, person), of_each(self.limit, person)
            slack = self._slack(person, start)
            for direction in self._directions(self.bases[number], person, start):
                used = rows * direction
                rate = used.sum(axis=1)
                rate[np.abs(rate) <= INDISTINCT * np.abs(used).sum(axis=1)] = 0
                with np.errstate(divide="ignore", invalid="ignore"):
                    to_bound = np.where(direction > 0, limit - start, start) / np.abs(direction)
                    length = np.where(direction != 0, to_bound, np.inf).min(axis=0)
                    length = np.minimum(length, np.where(rate > 0, slack / rate, np.inf).min(axis=0))
                parts.append(Edges(person, start, direction, length).take(length > 0))
        return Edges(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))

    def _directions(self, basis: Basis, person: Indices, start: Floats) -> Iterator[Floats]:
        """Move one other action off its bound, or let one row go slack."""
        inverse, rows = of_each(basis.inverse, person), of_each(self.rows[basis.rows], person)
        for j in np.setdiff1d(np.flatnonzero(~self.whole), basis.actions):
            direction, terms = np.zeros(start.shape), inverse * rows[:, j]
            direction[j] = np.where(start[j] > 0, -1.0, 1.0)
            follows = terms.sum(axis=1)
            follows[np.abs(follows) <= INDISTINCT * np.abs(terms).sum(axis=1)] = 0
            direction[basis.actions] = -follows * direction[j]
            yield direction
        for column in inverse.swapaxes(0, 1):
            direction = np.zeros(start.shape)
            direction[basis.actions] = -column / np.abs(column).max(axis=0)
            yield direction

    def faces(self, person: Indices, units: Floats) -> Indices:
        """A hash of the face in which each bundle lies: of its whole units, and of what is tight there."""
        at_limit = units >= of_each(self.limit, person) * (1 - TIE)
        state = np.where(self.whole[:, None], np.round(units), (units > 0) + 2 * at_limit)
        states = np.vstack([state, self._slack(person, units) > 0]).astype(np.int64)
        return (states * np.random.default_rng(0).integers(2**62, size=(len(states), 1))).sum(axis=0)


def taken(arrays: Iterable[Any], chosen: Indices | Flags) -> Iterator[Any]:
    """Along the last axis. This is several times as quick as indexing, and keeps rows contiguous."""
    places = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
    return (part.take(places, axis=-1) for part in arrays)


def _but_one(items: tuple[int, ...]) -> list[tuple[int, ...]]:
    return [items[:k] + items[k + 1 :] for k in range(len(items))]
