"""Strict schemas, and the plain data that they check."""

import sys
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeGuard, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from milp_mech.core.errors import InputError, suggestion


class Schema(BaseModel):
    """A frozen table that takes no unknown key, no NaN, and no `true` for a number."""

    model_config = ConfigDict(
        strict=True, frozen=True, allow_inf_nan=False, arbitrary_types_allowed=True, defer_build=True
    )

    @model_validator(mode="wrap")
    @classmethod
    def _check_keys(cls, data: object, handler: Callable[[object], Self]) -> Self:
        if not isinstance(data, Mapping):
            return handler(data)
        known = list(cls.model_fields)
        unknown = [str(key) for key in data if key not in known]
        errors: list[Any] = [_error((key,), f"unknown key{suggestion(key, known)}") for key in unknown]
        try:
            table = handler(dict(data))
        except ValidationError as invalid:
            errors += [_error(error["loc"], _message(error)) for error in invalid.errors()]
        if errors:
            raise ValidationError.from_exception_data(cls.__name__, errors)
        return table


S = TypeVar("S", bound=Schema)


def parse(schema: type[S], data: object, key: str = "") -> S:
    """Validate `data`, which stands under the dotted `key` of the input."""
    try:
        return schema.model_validate(plain(data))
    except ValidationError as invalid:
        prefix = [key] if key else []
        raise InputError(
            *(f"{'.'.join([*prefix, *map(str, e['loc'])])}: {_message(e)}" for e in invalid.errors())
        ) from None


def plain(value: Any) -> Any:
    """Turn arrays, tuples, series and paths into the lists, numbers and text that a file would hold."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic) or type(value).__name__ == "Series":
        return value.tolist()
    return str(value) if hasattr(value, "__fspath__") else value


def _error(location: tuple[int | str, ...], message: str) -> dict[str, object]:
    return {"type": "value_error", "loc": location, "input": None, "ctx": {"error": message}}


def _message(error: Mapping[str, Any]) -> str:
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    if error["type"] == "missing":
        return "is required"
    expected = "should be a table" if error["type"] in ("model_type", "dict_type") else error["msg"]
    return f"{expected.removeprefix('Input ')}, not {error['input']!r:.60}"


def is_pandas(value: object, kind: str) -> TypeGuard[Any]:
    # Whoever holds a DataFrame has imported pandas.
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], kind))


def is_real(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)
