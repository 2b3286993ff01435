"""The names of the attributes, which an instance may give in several places or leave out."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeGuard

from milp_mech.core.errors import InputError
from milp_mech.core.schema import is_pandas, plain
from milp_mech.subsidy.reading.schemas import (
    MAX_ATTRIBUTES,
    SCORE,
    ActionSpec,
    GroupSpec,
    RuleSpec,
    SubsidySpec,
)
from milp_mech.subsidy.reading.values import by_name


def is_fit(quality: object) -> TypeGuard[Mapping[str, Any]]:
    return isinstance(quality, Mapping) and isinstance(quality.get("fit"), str)


def fitted_column(part: object) -> str | None:
    """The outcome that a quality or a likelihood is fitted to."""
    return part["fit"] if is_fit(part) else None


def fitted_columns(quality: object, likelihood: object) -> list[str]:
    return list(filter(None, map(fitted_column, (quality, likelihood))))


def read_attributes(
    spec: SubsidySpec, rule: RuleSpec, actions: Mapping[str, ActionSpec], groups: Mapping[str, GroupSpec]
) -> tuple[str, ...]:
    """A column of scores counts as one more attribute, the last."""
    if rule.score is None:
        return _names(spec, rule, actions, groups, 1)
    return (*(name for name in _names(spec, rule, actions, groups, 0) if name != SCORE), SCORE)


def names_score(spec: SubsidySpec) -> bool:
    return SCORE in [*(spec.attributes or ()), *(by_name(spec.quality) or ())]


def _names(
    spec: SubsidySpec,
    rule: RuleSpec,
    actions: Mapping[str, ActionSpec],
    groups: Mapping[str, GroupSpec],
    fewest: int,
) -> tuple[str, ...]:
    """The first names that the instance gives, or else x1, x2, ... for as many as its vectors have."""
    vectors = [rule.weights] if is_fit(spec.quality) else [spec.quality, rule.weights]
    for key, names in _candidates(spec.attributes, vectors, groups):
        names = plain(names)
        if isinstance(names, list) and names and all(isinstance(name, str) for name in names):
            _check_count(key, len(names))
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise InputError(f"{key}: names {repeated[0]!r} twice")
            return tuple(names)
    vectors += [action.effect for action in actions.values()]
    count = next(filter(None, map(_length, vectors)), fewest)
    _check_count("quality", count)
    return tuple(f"x{index + 1}" for index in range(count))


def _candidates(
    stated: object, vectors: Sequence[object], groups: Mapping[str, GroupSpec]
) -> Iterator[tuple[str, object]]:
    yield "attributes", stated
    populations = {f"groups.{name}.population": group.population for name, group in groups.items()}
    tables = {key: data for key, data in populations.items() if isinstance(data, Mapping)}
    for key, data in tables.items():
        yield f"{key}.attributes", data.get("attributes")
    # Quality may leave out an attribute that only the rule weighs.
    yield "quality", list(dict.fromkeys(name for vector in vectors for name in by_name(vector) or ()))
    for key, data in tables.items():
        for name in ("points", "mean", "distribution"):
            value = data.get(name)
            yield f"{key}.{name}", list(value if is_pandas(value, "DataFrame") else by_name(value) or ())


def _length(vector: Any) -> int:
    return len(vector) if isinstance(vector, list | tuple) or getattr(vector, "ndim", 0) > 0 else 0


def _check_count(key: str, count: int) -> None:
    if count > MAX_ATTRIBUTES:
        raise InputError(f"{key}: has {count:,} attributes; the limit is {MAX_ATTRIBUTES}")
