"""A checked partition instance. Items and owners are numbered in the order of their names.

The wellness is the convex worth w(l) of a block of l items. The candidates are the maximal sets of two or
more items that `min_owners` owners share. They are found, shrunk without losing the optimum of any convex
wellness, and split into components.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from milp_mech.core.errors import InputError, suggestion
from milp_mech.core.instance import Instance
from milp_mech.core.schema import is_real
from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import LONG_ROUNDING, SUM_ROUNDING
from milp_mech.core.types import Floats

MAX_POWER = 20
MAX_VALUE = 1e100
Items = tuple[int, ...]  # in rising order
Partition = list[Items]  # the blocks of two or more; every other item stands alone
# Counting maximal shared sets is #P-hard, so a dense enough table has to be refused.
MAX_INTERSECTIONS = 300_000
MAX_STEPS = 30_000_000


@dataclass(frozen=True, eq=False)
class Wellness:
    name: str
    values: Floats  # w(0), w(1), ... up to the largest possible block
    guarantee: float | None  # inf of w(l) / (l w'(l)) over l >= 2; None where w is negative

    @cached_property
    def gains(self) -> Floats:
        """What a block is worth above its items standing alone: g(l) = w(l) - l w(1)."""
        # Summed from the bends, so that a straight stretch gains exactly nothing.
        return np.concatenate([[0], self.bends.cumsum().cumsum()[:-1]])

    @cached_property
    def bends(self) -> Floats:
        """The second differences d(t), so that g(l) is the sum of d(t) (l - t) over t < l."""
        return np.maximum(_bends(self.values), 0)

    @cached_property
    def step(self) -> float:
        """A number of which every gain is a multiple, so that bounds round down to it; or else 0."""
        bends = self.bends[self.bends > 0]
        if not len(bends):
            return 0.0
        multiples = bends / bends.min()
        return float(bends.min()) if np.abs(multiples - multiples.round()).max() < LONG_ROUNDING else 0.0


def check_wellness(spec: object) -> None:
    """Refuse anything but a known name, a power, or the values of a convex function from w(0) = 0."""
    if isinstance(spec, list):
        _check_values(spec)
    elif is_real(spec):
        if not 1 <= spec <= MAX_POWER:
            raise InputError(
                f"a power must be from 1 (below which w is not convex) to {MAX_POWER}, not {spec}"
            )
    elif not isinstance(spec, str) or spec not in ("square", "excess"):
        raise InputError(
            f'must be "square", "excess", a power or a list of values, not {spec!r:.60}'
            + suggestion(str(spec), ["square", "excess"])
        )


def tabulate_wellness(spec: str | float | Sequence[float], largest: int) -> Wellness:
    """A checked `spec`, for blocks of up to `largest` items."""
    sizes = np.arange(largest + 1.0)
    if spec == "excess":
        return Wellness("max(l - 1, 0)", np.maximum(sizes - 1, 0), 1 / 2)
    if isinstance(spec, str | int | float):
        power = 2 if spec == "square" else float(spec)
        return Wellness(f"l^{power:g}", sizes**power, 1 / power)
    if len(spec) <= largest:
        raise InputError(
            f"wellness: ends at w({len(spec) - 1}), but a block can hold {largest} items; "
            f"list w(0) to w({largest})"
        )
    values = np.array(spec[: largest + 1], dtype=float)
    return Wellness("the listed values", values, _guarantee(values))


def _guarantee(values: Floats) -> float | None:
    """The theorem's ratio, with w'(l) = w(l) - w(l - 1)."""
    if values[1] < 0:
        return None
    slopes = np.diff(values, prepend=0)
    sizes = np.flatnonzero(slopes > 0)
    return float(np.min(values[sizes] / (sizes * slopes[sizes]), initial=1))


def _check_values(values: list[object]) -> None:
    for size, value in enumerate(values):
        if not is_real(value) or not abs(value) <= MAX_VALUE:
            raise InputError(f"w({size}) must be a number up to {MAX_VALUE:g} in size, not {value!r:.60}")
    if len(values) < 2 or values[0] != 0:
        raise InputError("a list gives w(0), w(1), w(2) and so on, and starts with w(0) = 0")
    for size in np.flatnonzero(_bends(np.array(values, dtype=float)) < 0)[:1]:
        raise InputError(f"must be convex, but rises less after w({size}) = {values[size]:g} than before it")


def _bends(values: Floats) -> Floats:
    bends = np.diff(values, 2)
    noise = SUM_ROUNDING * (np.abs(values[:-2]) + np.abs(values[2:]))
    return np.concatenate([[0], np.where(np.abs(bends) > noise, bends, 0), [0]])


@dataclass(frozen=True, eq=False)
class Ownership:
    items: tuple[str, ...]
    owners: tuple[str, ...]
    owners_of: Sequence[frozenset[int]]  # for each item
    items_of: Sequence[Items]  # for each owner

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[str, str]]) -> "Ownership":
        """From (item, owner) pairs in any order. The owner "" lists an item without giving it one."""
        named: dict[str, list[str]] = {}
        for item, owner in pairs:
            named.setdefault(item, []).append(owner)
        items = sorted(named)
        owners = sorted(set().union(*named.values()) - {""})
        number = {owner: index for index, owner in enumerate(owners)}
        owners_of = [frozenset([number[owner] for owner in named[item] if owner]) for item in items]
        items_of: list[list[int]] = [[] for _ in owners]
        for index, its_owners in enumerate(owners_of):
            for owner_index in its_owners:
                items_of[owner_index].append(index)
        return cls(tuple(items), tuple(owners), owners_of, list(map(tuple, items_of)))

    @cached_property
    def item_numbers(self) -> dict[str, int]:
        return {item: index for index, item in enumerate(self.items)}

    def common_owners(self, items: Iterable[int]) -> frozenset[int]:
        return frozenset.intersection(*[self.owners_of[item] for item in items])


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PartitionInstance(Instance):
    ownership: Ownership
    min_owners: int  # k
    wellness: Wellness
    candidates: Sequence[Items]  # the maximal possible blocks, sorted: every block lies within one

    @property
    def reference(self) -> float:
        """The wellness with every item alone."""
        return len(self.ownership.items) * float(self.wellness.values[1])


def find_candidates(ownership: Ownership, min_owners: int) -> list[Items]:
    """Start from each owner's items, and intersect with other owners' until enough own the set."""
    pending = list({items for items in ownership.items_of if len(items) > 1})
    seen = set(pending)
    found, steps = [], 0
    most_sets = len(seen) + MAX_INTERSECTIONS
    while pending:
        items = pending.pop()
        owners = ownership.common_owners(items)
        if len(owners) < min_owners:
            fresh = set(_intersections(ownership, items, owners)) - seen
            seen |= fresh
            pending += fresh
            steps += sum(sorted(len(ownership.owners_of[item]) for item in items)[:-1])
        elif _is_maximal(ownership, items, owners, min_owners):
            found.append(items)
        if len(seen) > most_sets or steps > MAX_STEPS:
            raise InputError(
                f"min_owners: with {min_owners}, the owners overlap in too many ways to list (the limit is "
                f"{MAX_INTERSECTIONS:,} shared sets, found in {MAX_STEPS:,} steps); use a lower value"
            )
    return sorted(found)


def holders_of(candidates: Sequence[Iterable[int]]) -> dict[int, list[int]]:
    """For each item, the positions of the candidates that hold it."""
    holders = defaultdict(list)
    for position, items in enumerate(candidates):
        for item in items:
            holders[item].append(position)
    return dict(holders)


def _intersections(ownership: Ownership, items: Items, owners: frozenset[int]) -> Iterator[Items]:
    """What each owner besides `owners` has of `items`, where that is two or more."""
    # Such an owner is met through another item too, so the longest author list is never walked.
    most_owned = max(items, key=lambda item: len(ownership.owners_of[item]))
    shares = defaultdict(list)
    for item in items:
        if item != most_owned:
            for owner in ownership.owners_of[item] - owners:
                shares[owner].append(item)
    for owner, share in shares.items():
        if owner in ownership.owners_of[most_owned]:
            yield tuple(sorted([*share, most_owned]))
        elif len(share) > 1:
            yield tuple(share)


def _is_maximal(ownership: Ownership, items: Items, owners: frozenset[int], min_owners: int) -> bool:
    """`items` is all that its `owners` share, so only a part of them can share more."""
    if len(owners) == min_owners:
        return True
    counts = Counter(chain.from_iterable(ownership.items_of[owner] for owner in owners))
    return sum(count >= min_owners for count in counts.values()) == len(items)


def reduce_candidates(candidates: Sequence[Items], clock: Clock) -> list[Items]:
    """If A has at least as many private items as B has items outside A, remove A's items from B.

    An item is private if one candidate alone holds it, and joining that candidate's block never hurts.
    Moving the shared items from B's block to A's then leaves the two sizes further apart, which a
    convex wellness prefers. Every step keeps an optimum, so the clock may stop this anywhere.
    """
    sets = [set(items) for items in candidates]
    holders = {item: set(positions) for item, positions in holders_of(candidates).items()}
    stale = set(range(len(sets)))
    while stale and not clock.expired:
        touched: set[int] = set()
        for position in sorted(stale, key=lambda position: (-len(sets[position]), position)):
            if clock.expired:
                break
            touched |= _absorb(position, sets, holders)
        stale = {position for item in touched for position in holders[item]}
    return sorted(tuple(sorted(items)) for items in sets if items)


def _absorb(winner: int, sets: list[set[int]], holders: dict[int, set[int]]) -> set[int]:
    """Apply the rule with A = `winner`. Returns the items whose holders may now reduce further."""
    items = sets[winner]
    contested = [holders[item] for item in items if len(holders[item]) > 1]
    private = len(items) - len(contested)
    touched: set[int] = set()
    for rival, shared in Counter(chain.from_iterable(contested)).items():
        outside = len(sets[rival]) - shared
        if rival != winner and outside <= private:
            touched |= sets[rival]
            # One item is no block, so a rival that would keep one lets it go.
            lost = sets[rival] & items if outside > 1 else set(sets[rival])
            for item in lost:
                sets[rival].remove(item)
                holders[item].remove(rival)
    return touched


def components(candidates: Sequence[Items]) -> Iterator[list[Items]]:
    """The groups of candidates that are linked by shared items."""
    holders = holders_of(candidates)
    reached: set[int] = set()
    for start in range(len(candidates)):
        if start in reached:
            continue
        reached.add(start)
        members = [start]
        for member in members:
            for item in candidates[member]:
                fresh = [position for position in holders.pop(item, ()) if position not in reached]
                reached.update(fresh)
                members += fresh
        yield [candidates[member] for member in sorted(members)]
