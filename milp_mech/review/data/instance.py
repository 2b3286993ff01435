"""A checked partition instance. Items and owners are numbered in the order of their names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from milp_mech.core.instance import Instance
from milp_mech.review.data.wellness import Wellness

Items = tuple[int, ...]  # in rising order
Partition = list[Items]  # the blocks of two or more; every other item stands alone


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
