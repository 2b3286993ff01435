"""The data that a Pyomo model was built from, kept with it by type. It survives `model.clone()`."""

from typing import TypeVar

T = TypeVar("T")


def attach(model: object, data: T) -> T:
    vars(model).setdefault("_attached", {})[type(data)] = data
    return data


def attached(model: object, kind: type[T]) -> T:
    """Raises KeyError if no such data was attached."""
    return getattr(model, "_attached", {})[kind]
