"""A classification instance with finitely many types, and the targets that a bonus may be put on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.core.schema import Problems, Schema, parse
from milp_mech.core.source import Source, suggestion
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.game.classification.thresholds import with_threshold
from milp_mech.subsidy.reading.populations import distinct
from milp_mech.subsidy.reading.schemas import Number
from milp_mech.subsidy.variants.base import Variant, load_base, shared_fields
from milp_mech.subsidy.variants.transfers.options import Options, Target, options_of

MAX_TARGETS = 200
MAX_PAIRS = 20_000  # of a type and a target
_DESIGN_KEYS = ("objective", "fairness", "max_gap", "max_subsidy", "funds", "offers", "max_discount")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TransferInstance(Variant):
    targets: tuple[Target, ...]
    types: tuple[tuple[Floats, Floats], ...]  # each group's distinct points, and their masses

    @cached_property
    def target_names(self) -> list[str]:
        return [target.name for target in self.targets]

    @cached_property
    def options(self) -> list[Options]:
        pairs = zip(self.base.groups, self.types, strict=True)
        return [options_of(self.base, group, *types, self.targets) for group, types in pairs]


class _Limits(Schema):
    min: Number | None = None
    max: Number | None = None


def load(source: Source) -> TransferInstance:
    spec, problems = dict(source.spec), Problems()
    stated = spec.pop("targets", None)
    base = load_base(source, "classification", spec, _DESIGN_KEYS, problems)
    targets = _read_targets(stated, base, problems)
    if base.design.offers == "voluntary":
        problems.add("design.offers", "must be 'per-group' or 'uniform' for bonuses")
    for key in ("fairness", "max_gap"):
        if "eo" in getattr(base.design, key):
            problems.add(f"design.{key}.eo", "is not linear in the agents' choices, so bonuses cannot use it")
    for group in base.groups:
        if group.points is None:
            problems.add(f"groups.{group.name}.population", "must be points or rows for bonuses")
    problems.raise_any()
    types = tuple(distinct(cast(Floats, own.points), cast(Floats, own.point_weights)) for own in base.groups)
    if (pairs := len(targets) * sum(len(mass) for _, mass in types)) > MAX_PAIRS:
        raise InputError(
            f"targets: make {pairs:,} pairs with the distinct types, and the limit is {MAX_PAIRS:,}; "
            "round the attributes or state fewer targets"
        )
    return TransferInstance(
        **shared_fields(source, base), base=with_threshold(base), targets=targets, types=types
    )


def _read_targets(stated: Any, base: SubsidyInstance, problems: Problems) -> tuple[Target, ...]:
    if not isinstance(stated, Mapping) or not stated:
        problems.add("targets", f"should name at least one, such as high = {{ {base.attributes[0]} = 1 }}")
        return ()
    if len(stated) > MAX_TARGETS:
        problems.add("targets", f"has {len(stated):,} entries; the limit is {MAX_TARGETS}")
        return ()
    return tuple(
        _read_target(name, levels, list(base.attributes), problems) for name, levels in stated.items()
    )


def _read_target(name: Any, levels: Any, attributes: list[str], problems: Problems) -> Target:
    key, limits = f"targets.{name}", np.tile([-np.inf, np.inf], (len(attributes), 1))
    if not isinstance(name, str) or not isinstance(levels, Mapping) or not levels:
        problems.add(key, "should be a named table that gives the least value of one or more attributes")
        levels = {}
    for attribute, level in levels.items():
        with problems.under():
            if attribute not in attributes:
                raise InputError(
                    f"{key}.{attribute}: unknown attribute{suggestion(str(attribute), attributes)}"
                )
            own = parse(
                _Limits, level if isinstance(level, Mapping) else {"min": level}, f"{key}.{attribute}"
            )
            low, high = -np.inf if own.min is None else own.min, np.inf if own.max is None else own.max
            if low > high or (own.min is None and own.max is None):
                raise InputError(f"{key}.{attribute}: needs a min or a max, and min may not exceed max")
            limits[attributes.index(attribute)] = low, high
    return Target(name, *limits.T)
