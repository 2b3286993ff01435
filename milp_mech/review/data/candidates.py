"""The candidates: the maximal sets of two or more items that `min_owners` owners share.

They are found, shrunk without losing the optimum of any convex wellness, and split into components.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from milp_mech.core.errors import InputError
from milp_mech.core.settings import Clock
from milp_mech.review.data.instance import Items, Ownership

# Counting maximal shared sets is #P-hard, so a dense enough table has to be refused.
MAX_INTERSECTIONS = 300_000
MAX_STEPS = 30_000_000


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
