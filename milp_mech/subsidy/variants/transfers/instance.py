"""A classification instance with finitely many types, and the targets that a bonus may be put on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from milp_mech.core.errors import InputError, Problems, suggestion
from milp_mech.core.schema import Schema, parse
from milp_mech.core.source import Source
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.game.classification.thresholds import with_threshold
from milp_mech.subsidy.reading import generate
from milp_mech.subsidy.reading.populations import distinct
from milp_mech.subsidy.reading.schemas import Number
from milp_mech.subsidy.variants.base import Variant, load_base, shared_fields
from milp_mech.subsidy.variants.transfers.options import BonusTarget, TargetOptions, options_of

MAX_TARGETS = 200
MAX_PAIRS = 20_000  # of a type and a target
_DESIGN_KEYS = ("objective", "fairness", "max_gap", "max_subsidy", "funds", "offers", "max_discount")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TransferInstance(Variant):
    targets: tuple[BonusTarget, ...]
    types: tuple[tuple[Floats, Floats], ...]  # each group's distinct points, and their masses

    @cached_property
    def target_names(self) -> list[str]:
        return [target.name for target in self.targets]

    @cached_property
    def options(self) -> list[TargetOptions]:
        pairs = zip(self.base.groups, self.types, strict=True)
        return [options_of(self.base, group, *types, self.targets) for group, types in pairs]

    @cached_property
    def baseline(self) -> list[Figures]:
        return [options.figures(options.no_bonus) for options in self.options]

    @property
    def rewards_rent(self) -> bool:
        """Whether an objective gains from paying more than the least that supports the agents' choices."""
        return "welfare" in self.base.design.objective.reads


class _TargetRange(Schema):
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
    types = []
    for group in base.groups:
        if group.points is None or group.point_weights is None:
            problems.add(f"groups.{group.name}.population", "must be points or rows for bonuses")
        else:
            types.append(distinct(group.points, group.point_weights))
    problems.raise_any()
    if (pairs := len(targets) * sum(len(mass) for _, mass in types)) > MAX_PAIRS:
        raise InputError(
            f"targets: make {pairs:,} pairs with the distinct types, and the limit is {MAX_PAIRS:,}; "
            "round the attributes or state fewer targets"
        )
    return TransferInstance(
        **shared_fields(source, base), base=with_threshold(base), targets=targets, types=tuple(types)
    )


def _read_targets(stated: object, base: SubsidyInstance, problems: Problems) -> tuple[BonusTarget, ...]:
    if not isinstance(stated, Mapping) or not stated:
        problems.add("targets", f"should name at least one, such as high = {{ {base.attributes[0]} = 1 }}")
        return ()
    if len(stated) > MAX_TARGETS:
        problems.add("targets", f"has {len(stated):,} entries; the limit is {MAX_TARGETS}")
        return ()
    return tuple(_read_target(name, levels, base, problems) for name, levels in stated.items())


def _read_target(name: object, levels: object, base: SubsidyInstance, problems: Problems) -> BonusTarget:
    attributes = list(base.attributes)
    limits = np.tile([-np.inf, np.inf], (len(attributes), 1))
    if not isinstance(name, str) or not isinstance(levels, Mapping) or not levels:
        wanted = "should be a named table that gives the least value of one or more attributes"
        problems.add(f"targets.{name}", wanted)
        levels = {}
    for attribute, level in levels.items():
        key = f"targets.{name}.{attribute}"
        with problems.under():
            if attribute not in attributes:
                raise InputError(f"{key}: unknown attribute{suggestion(str(attribute), attributes)}")
            given = parse(_TargetRange, level if isinstance(level, Mapping) else {"min": level}, key)
            low = -np.inf if given.min is None else given.min
            high = np.inf if given.max is None else given.max
            if low > high or (given.min is None and given.max is None):
                raise InputError(f"{key}: needs a min or a max, and min may not exceed max")
            limits[attributes.index(attribute)] = low, high
    return BonusTarget(str(name), *limits.T)


def random_spec(problem: str, seed: int, targets: int = 6, **options: Any) -> dict[str, Any]:
    """A random classification instance with points. Each target asks for more of one or two attributes."""
    if not isinstance(targets, int) or not 1 <= targets <= MAX_TARGETS:
        raise InputError(f"targets: should be a whole number from 1 to {MAX_TARGETS}, not {targets!r}")
    options = {"types": 12, "attributes": 2, "improvements": 2, **options}
    spec = generate.random_spec("classification", seed, **options)
    rng = np.random.default_rng(seed)
    points = np.vstack([group["population"]["points"] for group in spec["groups"].values()])
    # Gaming moves one attribute, so that a target on another can tell it from improvement.
    for action in spec["actions"].values():
        if action["kind"] == "gaming":
            action["effect"] = [sum(action["effect"]), *[0.0] * (points.shape[1] - 1)]
    named = {}
    for number in range(targets):
        asked = rng.choice(points.shape[1], min(rng.integers(1, 3), points.shape[1]), replace=False)
        named[f"target{number + 1}"] = {
            f"x{j + 1}": float(np.quantile(points[:, j], rng.uniform(0.4, 1)) + 0.1 * rng.random())
            for j in asked
        }
    # Under accuracy alone, a bonus seldom pays.
    payoffs = {"true_positive": 4, "false_positive": -2}
    return spec | {"problem": problem, "targets": named, "payoffs": payoffs}
