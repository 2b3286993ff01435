"""Shrink the candidates without losing the optimum of any convex wellness, and split what is left."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from milp_mech.core.settings import Clock
from milp_mech.review.candidates import holders_of
from milp_mech.review.instance import Items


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
    own = sets[winner]
    contested = [holders[item] for item in own if len(holders[item]) > 1]
    private = len(own) - len(contested)
    touched: set[int] = set()
    for rival, shared in Counter(chain.from_iterable(contested)).items():
        outside = len(sets[rival]) - shared
        if rival != winner and outside <= private:
            touched |= sets[rival]
            # One item is no block, so a rival that would keep one lets it go.
            for item in sets[rival] & own if outside > 1 else tuple(sets[rival]):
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
