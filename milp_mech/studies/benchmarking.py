"""Benchmarks: how near each heuristic comes to the optimum, over many instances."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import fmean, median
from typing import TYPE_CHECKING, Any

from milp_mech import api
from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.errors import InputError
from milp_mech.core.instance import Instance
from milp_mech.core.provenance import Recipe
from milp_mech.core.schema import Problems
from milp_mech.core.settings import DEFAULT_TIME_LIMIT
from milp_mech.core.status import Status
from milp_mech.core.text import Block, Table
from milp_mech.studies import runner
from milp_mech.studies.point import FAILED, NOT_APPLICABLE, NOT_RUN, Plan, Row
from milp_mech.studies.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

# Shares are taken on the first kind of instance alone.
KINDS = {
    "counted": "have a proved optimum that beats doing nothing",
    "no_gain": "where nothing beats doing nothing",
    "infeasible": "infeasible",
    "unproved": "unproved",
    "failed": "failed",
    "not_run": "not run",
}
_KIND_OF = {Status.INFEASIBLE: "infeasible", FAILED: "failed", NOT_RUN: "not_run"}


def benchmark(
    instances: Iterable[api.Loadable],
    methods: runner.Methods = None,
    *,
    gap: float | None = None,
    time_limit: float = DEFAULT_TIME_LIMIT,
    formulation: str | None = None,
    checkpoint: Path | str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: runner.Progress | None = None,
) -> Benchmark:
    """Set the heuristics beside the optimum on each instance. The options are those of `sweep`."""
    loaded = load_all(instances)
    plan = runner.with_methods(Plan(gap=gap, time_limit=time_limit, formulation=formulation), methods, loaded)
    stem = runner.plan_digest(plan)
    points = [point for instance in loaded for point in runner.points_of(instance, [{}], plan, stem)]
    inputs = [path for instance in loaded for path in instance.inputs]
    run = runner.run(points, inputs, checkpoint=checkpoint, jobs=jobs, scheduler=scheduler, progress=progress)
    return Benchmark(run, True, False, tuple(loaded))


def load_all(instances: Iterable[api.Loadable], overrides: Mapping[str, Any] | None = None) -> list[Instance]:
    if isinstance(instances, str | Path | Mapping | Instance):
        raise InputError("instances: should be a list of instances; for one, use compare")
    given = list(islice(instances, runner.MAX_POINTS + 1))
    if not 0 < len(given) <= runner.MAX_POINTS:
        raise InputError(f"instances: should hold from 1 to {runner.MAX_POINTS:,} instances")
    problems, loaded = Problems(), []
    for number, instance in enumerate(given):
        with problems.under(str(instance) if isinstance(instance, str | Path) else f"instances.{number}"):
            loaded.append(api.load(instance, overrides))
    problems.raise_any()
    return loaded


@dataclass(frozen=True, eq=False, repr=False)
class Benchmark(Study):
    instances: tuple[Instance, ...]

    @property
    def inputs(self) -> tuple[Path, ...]:
        return tuple(path for instance in self.instances for path in instance.inputs)

    @property
    def title(self) -> str:
        return f"Heuristics against the optimum, on {len(self.instances):,} instances"

    @cached_property
    def places(self) -> list[dict[str, str]]:
        """Instances that share a name are told apart by their position."""
        uses = Counter(instance.name for instance in self.instances)
        return [
            {"instance": own.name if uses[own.name] == 1 else f"{own.name} [{number}]"}
            for number, own in enumerate(self.instances)
        ]

    @cached_property
    def kinds(self) -> list[str]:
        return [_kind(rows[0]) for rows in self.run.rows]

    @property
    def counts(self) -> dict[str, int]:
        return {kind: self.kinds.count(kind) for kind in KINDS}

    @cached_property
    def point_rows(self) -> list[list[Row]]:
        """Only the shares that the summary counts, so that a method's rows average to its mean share.

        A solution that breaks a limit counts as 0: leaving it out would flatter the method.
        """
        return [
            [
                row | {"share": (row["share"] or 0.0) if kind == "counted" and "objective" in row else None}
                for row in rows
            ]
            for kind, rows in zip(self.kinds, self.run.rows, strict=True)
        ]

    @cached_property
    def _by_method(self) -> dict[str, dict[int, Row]]:
        found: dict[str, dict[int, Row]] = {}
        for number, rows in enumerate(self.point_rows):
            for row in rows:
                found.setdefault(row["method"], {})[number] = row
        return found

    def shares(self, method: str) -> dict[int, float]:
        """The method's share on each counted instance where it ran, by the instance's position."""
        if method not in self._by_method:
            raise InputError(f"method: {method!r} is not one of {', '.join(self._by_method)}")
        return {n: row["share"] for n, row in self._by_method[method].items() if row["share"] is not None}

    def worst(self, method: str) -> Instance | None:
        """The instance with a method's smallest share; among equals, the one farthest from the optimum."""
        number = self._worst(method)
        return None if number is None else self.instances[number]

    def _worst(self, method: str) -> int | None:
        shares, own, best = self.shares(method), self._by_method[method], self._by_method[OPTIMAL]
        distances = {number: abs(best[number]["objective"] - own[number]["objective"]) for number in shares}
        return min(shares, key=lambda number: (round(shares[number], 9), -distances[number]), default=None)

    def standings(self) -> list[Row]:
        return [self._standing(method, list(rows.values())) for method, rows in self._by_method.items()]

    def _standing(self, method: str, rows: Sequence[Row]) -> Row:
        values, times = (
            list(self.shares(method).values()),
            [row["seconds"] for row in rows if "seconds" in row],
        )
        worst = None if method == OPTIMAL else self._worst(method)
        losses = [row["loss"] for row in rows if row.get("loss")]
        return {
            "method": method,
            "instances": len(values),
            "mean_share": fmean(values) if values else None,
            "median_share": median(values) if values else None,
            "worst_share": min(values, default=None),
            "worst_instance": None if worst is None else self.places[worst]["instance"],
            "losses": len(losses),
            "worst_loss": max(losses, default=0.0),
            "not_applicable": sum(row["status"] == NOT_APPLICABLE for row in rows),
            "breaks_limit": sum(bool(row.get("violations")) for row in rows) * (method != OPTIMAL),
            "failed": sum(row["status"] == FAILED for row in rows),
            "mean_seconds": fmean(times) if times else None,
        }

    def summary(self) -> DataFrame:
        """One row a method. `to_frame` has one for each instance and method."""
        from pandas import DataFrame

        return DataFrame(self.standings()).set_index("method")

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"instances": self.counts, "summary": self.standings()}

    def text_blocks(self) -> list[Block]:
        standings, counts = self.standings(), self.counts
        optional = ("losses", "worst_loss", "not_applicable", "breaks_limit", "failed")
        columns = [name for name in standings[0] if name not in optional or any(s[name] for s in standings)]
        lines = [[_cell(name, standing[name]) for name in columns] for standing in standings]
        apart = [f"{count:,} {KINDS[kind]}" for kind, count in counts.items() if count and kind != "counted"]
        opening = f"Shares are taken on the {counts['counted']:,} of {len(self.instances):,} instances that "
        opening += f"{KINDS['counted']}." + f" Counted apart: {'; '.join(apart)}." * bool(apart)
        opening += " A solution that breaks a limit has a share of 0." * ("breaks_limit" in columns)
        opening += " A loss is how far the objective falls behind doing nothing." * ("losses" in columns)
        return [
            opening,
            Table([name.replace("_", " ") for name in columns], lines),
            self.account("instances"),
        ]

    def draw(self, figure: Figure) -> None:
        from milp_mech.studies.standings import draw_profiles

        draw_profiles({m: list(self.shares(m).values()) for m in self._by_method if m != OPTIMAL}, figure)

    def recipe(self) -> Recipe:
        return Recipe("compare", self.instances, tuple(self.options()), own_methods=tuple(self.plan.own))


def _kind(optimum: Row) -> str:
    if optimum["status"] == Status.OPTIMAL:
        return "no_gain" if optimum["share"] is None else "counted"
    return _KIND_OF.get(optimum["status"], "unproved")


def _cell(column: str, value: Any) -> Any:
    if value is not None and column.endswith("_share"):
        return f"{value:z.1%}"
    return float(f"{value:.2g}") if value is not None and column == "mean_seconds" else value
