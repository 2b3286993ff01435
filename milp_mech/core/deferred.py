"""A part of a result that costs nothing until somebody reads it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

Item = TypeVar("Item")


class Deferred(Sequence[Item]):
    """A list that is made when it is first read. A result must pickle, so `make` may not be a lambda."""

    def __init__(self, make: Callable[[], list[Item]]) -> None:
        self._make = make

    @cached_property
    def items(self) -> list[Item]:
        return self._make()

    def __getitem__(self, place: Any) -> Any:
        return self.items[place]

    def __len__(self) -> int:
        return len(self.items)

    def __eq__(self, other: object) -> bool:
        return self.items == plain(other)

    def __repr__(self) -> str:
        return repr(self.items)


def plain(value: Any) -> Any:
    return value.items if isinstance(value, Deferred) else value
