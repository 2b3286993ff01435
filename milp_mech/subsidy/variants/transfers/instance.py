"""An instance with finitely many types, and what each does if it goes for each target of a bonus.

A bonus is paid for the best target that an agent meets. So every best response is the cheapest way to meet
one target or none, with or without reaching the threshold. Each such way is an LP, and all are solved as one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from milp_mech.core.errors import InputError, Problems, SolverError, suggestion
from milp_mech.core.schema import Schema, parse
from milp_mech.core.settings import Clock
from milp_mech.core.source import Source
from milp_mech.core.tolerances import LP_TIGHT, ROUNDING, TIE
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.instance import Group, SubsidyInstance, Ties
from milp_mech.subsidy.data.piecewise import rounding
from milp_mech.subsidy.game.classification.game import Game, Sums
from milp_mech.subsidy.game.thresholds import with_threshold
from milp_mech.subsidy.reading import generate
from milp_mech.subsidy.reading.populations import distinct
from milp_mech.subsidy.reading.schemas import Number
from milp_mech.subsidy.variants.base import Variant, load_base, shared_fields
from milp_mech.subsidy.weights import cones

MAX_TARGETS = 200
MAX_PAIRS = 20_000  # of a type and a target
_DESIGN_KEYS = (
    "objective",
    "fairness",
    "max_gap",
    "max_subsidy",
    "budget",
    "funds",
    "offers",
    "max_discount",
)


class BonusTarget(NamedTuple):
    name: str
    low: Floats  # for each attribute; infinite where there is no limit
    high: Floats


class Bonuses(NamedTuple):
    """One group's bonuses, in money, and the option that each type takes. `bonus[0]` is 0."""

    bonus: Floats
    choice: Indices


@dataclass(frozen=True, eq=False)
class TargetOptions:
    """One row a type. Column 0 is what the type does unaided, and column k is for the k-th target."""

    game: Game
    points: Floats
    mass: Floats
    spent: Floats  # money on each action, along a third axis
    cost: Floats  # infinite where the target cannot be met
    accepted: Flags

    @cached_property
    def gain(self) -> Floats:
        return self.spent @ (self.game.market.quality / self.game.market.cost)

    @cached_property
    def reservation(self) -> Floats:
        """The bonus at which each option is as good as the unaided one, in units of the reward."""
        payoff = self.accepted - self.cost / self.game.market.reward
        shortfall = payoff[:, :1] - payoff
        return np.where(shortfall > TIE / 10, shortfall, 0.0)

    def rank(self, ties: Ties) -> Indices:
        """A higher rank wins a tie: acceptance; then, without advice, most quality and least bonus."""
        if ties is Ties.RECOMMENDED:
            return self.accepted.astype(int)
        gain = np.round(self.gain / (self.game.quality_tie or 1.0))
        keys = np.stack([self.accepted, gain, -np.round(self.reservation / TIE)], axis=2)
        return np.unique(keys.reshape(-1, 3), axis=0, return_inverse=True)[1].reshape(self.cost.shape)

    def best_responses(self, bonus: Floats) -> Flags:
        """Which options each type likes most. One who is indifferent to acceptance takes it."""
        rent = bonus / self.game.market.reward - self.reservation
        tied = rent >= rent.max(axis=1, keepdims=True) - TIE
        return tied & (self.accepted | ~(tied & self.accepted).any(axis=1, keepdims=True))

    def unadvised(self, bonus: Floats) -> Bonuses:
        ranks = np.where(self.best_responses(bonus), self.rank(Ties.MOST_IMPROVING), -1)
        return Bonuses(bonus, ranks.argmax(axis=1))

    @property
    def no_bonus(self) -> Bonuses:
        return Bonuses(np.zeros(self.cost.shape[1]), np.zeros(len(self.mass), np.intp))

    @cached_property
    def labels(self) -> tuple[Floats, Floats]:
        """The likelihood before acting, and after each option."""
        quality, tie = (self.points @ self.game.instance.quality)[:, None], self.game.quality_tie
        return self.game.likelihood(quality, tie), self.game.likelihood(quality + self.gain, tie)

    def means(self, paid: Floats | float, take_up: Flags | float) -> Sums:
        """What each option adds to the group's sums, for each unit of mass."""
        before, label = self.labels
        cost = np.where(np.isfinite(self.cost), self.cost, 0.0)
        return Sums(1.0 * self.accepted, self.accepted * label, label - before, paid, take_up, cost - paid)

    def figures(self, menu: Bonuses) -> Figures:
        paid = np.broadcast_to(menu.bonus, self.cost.shape)
        each = np.array(self.means(paid, paid > 0))[:, np.arange(len(menu.choice)), menu.choice]
        sums = Sums(*(each @ self.mass).tolist())
        return self.game.figures(sums, with_ratio=self.game.positives + sums.quality_gain > ROUNDING)


def options_of(
    instance: SubsidyInstance, group: Group, points: Floats, mass: Floats, targets: Sequence[BonusTarget]
) -> TargetOptions:
    game = Game(instance, group, instance.fixed_threshold)
    market, returns = game.market, cones.return_rows(instance, group).T
    low = np.array([np.full(points.shape[1], -np.inf), *(target.low for target in targets)])
    high = np.array([np.full(points.shape[1], np.inf), *(target.high for target in targets)])
    needs = np.concatenate([low - points[:, None], points[:, None] - high], axis=2)
    needs[np.abs(needs) <= rounding(np.tile(points, 2))[:, None]] = 0.0
    distance = game.threshold - instance.intercept - points @ instance.weights
    distance[np.abs(distance) <= game.score_tie] = 0.0
    # The first axis is whether the threshold must be reached too, and the last need is for the score.
    every = np.full((2, *needs.shape[:2], needs.shape[2] + 1), -np.inf)
    every[..., :-1] = needs
    every[1, :, :, -1] = distance[:, None]
    rows = np.vstack([returns, -returns, market.returns])
    spent = _cheapest(rows, every.reshape(-1, len(rows)), market.quality / market.cost)
    spent = spent.reshape(*every.shape[:3], -1)
    cost = np.nan_to_num(spent.sum(axis=3) ** market.power, nan=np.inf)
    accepted = np.isfinite(cost[1]) & (cost[1] <= cost[0] + market.reward * (1 + TIE))
    chosen = np.nan_to_num(np.where(accepted[..., None], spent[1], spent[0]))
    return TargetOptions(game, points, mass, chosen, np.where(accepted, cost[1], cost[0]), accepted)


def _cheapest(rows: Floats, needs: Floats, gains: Floats) -> Floats:
    """For each row of `needs`, the least outlay x with `rows @ x >= needs`, then the most gain; or NaN."""
    size = np.abs(rows).max(axis=1)
    blocked = needs[:, size == 0].max(axis=1, initial=0.0) > 0
    rows, needs = rows[size > 0] / size[size > 0, None], needs[:, size > 0] / size[size > 0]
    # Outlays are never negative, so some needs are met whatever is bought.
    needs[(needs <= 0) & (rows >= 0).all(axis=1)] = -np.inf
    scale = needs.max(axis=1, initial=0.0)
    spent = np.where(blocked[:, None], np.nan, np.zeros(len(gains)))
    open_ = (scale > 0) & ~blocked
    if open_.any():
        scaled, position = np.unique(needs[open_] / scale[open_, None], axis=0, return_inverse=True)
        spent[open_] = _solve_blocks(rows, scaled, gains)[position.ravel()] * scale[open_, None]
    return spent


def _solve_blocks(rows: Floats, needs: Floats, gains: Floats) -> Floats:
    """Shortfall, outlay and gain in turn, each on the optimal face of the one before."""
    from milp_mech.search.highs import solve_program
    from milp_mech.search.program import Program

    block, row = np.nonzero(np.isfinite(needs))
    width, lower = len(gains) + 1, needs[block, row]  # a block's last column is its shortfall
    entries = np.column_stack([rows[row], np.ones(len(row))])
    at, column = np.nonzero(entries)
    zeros = np.zeros(len(needs) * width)
    matrix = at, block[at] * width + column, entries[at, column]
    program = Program(False, zeros, zeros, zeros + np.inf, zeros > 0, *matrix, lower, lower + np.inf)
    shortfall = np.eye(width)[-1]
    for objective in shortfall, 1 - shortfall, np.r_[-gains / (np.abs(gains).max() or 1), 0]:
        program = replace(program, cost=np.tile(objective, len(needs)))
        answer = solve_program(
            program, Clock(), primal_feasibility_tolerance=LP_TIGHT, dual_feasibility_tolerance=LP_TIGHT
        )
        if answer.values is None or answer.duals is None:
            raise SolverError("HiGHS could not find the cheapest ways to meet the targets")
        values = np.maximum(answer.values, 0).reshape(-1, width)
        priced = np.bincount(program.columns, program.values * answer.duals[program.rows], len(zeros))
        program = replace(
            program,
            upper=np.where(program.cost - priced > TIE, 0.0, program.upper),
            row_upper=np.where(answer.duals > TIE, lower, program.row_upper),
        )
    return np.where(values[:, -1:] > TIE, np.nan, values[:, :-1])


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
    if options["types"] is None:
        raise InputError("types: should be a whole number, since bonuses need finitely many types")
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
