"""Benchmarks: how near each heuristic comes to the optimum, over many instances."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np

from milp_mech import api
from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.errors import InputError, Problems
from milp_mech.core.instance import Instance
from milp_mech.core.plotting import COLOURS, DASHES, plain_axes, shared_legend, short
from milp_mech.core.provenance import Recipe
from milp_mech.core.settings import DEFAULT_TIME_LIMIT, Status
from milp_mech.core.text import Block, Cell, TextTable
from milp_mech.core.types import DataFrame, Figure, data_frame
from milp_mech.studies import runner, survival
from milp_mech.studies.point import FAILED, NOT_APPLICABLE, NOT_RUN, Row, StudyPlan
from milp_mech.studies.study import Study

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
) -> "Benchmark":
    """Set the heuristics beside the optimum on each instance. The options are those of `sweep`."""
    loaded = load_all(instances)
    plan = StudyPlan(gap=gap, time_limit=time_limit, formulation=formulation, risks=True)
    plan = runner.with_methods(plan, methods, loaded)
    inputs = tuple(path for instance in loaded for path in instance.inputs)
    run = runner.run(plan, loaded, [{}], inputs, checkpoint, jobs, scheduler, progress)
    return Benchmark(run, seconds=True, details=False, instances=tuple(loaded))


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
    def title(self) -> str:
        return f"Heuristics against the optimum, on {len(self.instances):,} instances"

    @cached_property
    def places(self) -> list[dict[str, str]]:
        """Instances that share a name are told apart by their position."""
        names = [instance.name for instance in self.instances]
        uses = Counter(names)
        return [{"instance": name if uses[name] == 1 else f"{name} [{n}]"} for n, name in enumerate(names)]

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
        shares, rows, best = self.shares(method), self._by_method[method], self._by_method[OPTIMAL]
        distances = {number: abs(best[number]["objective"] - rows[number]["objective"]) for number in shares}
        return min(shares, key=lambda number: (round(shares[number], 9), -distances[number]), default=None)

    def standings(self) -> list[Row]:
        survivals = self._survivals
        return [self._standing(method) | survivals.get(method, {}) for method in self._by_method]

    @property
    def _survivals(self) -> dict[str, Row]:
        return survival.by_method({method: list(rows.values()) for method, rows in self._by_method.items()})

    def _standing(self, method: str) -> Row:
        rows = self._by_method[method].values()
        values = list(self.shares(method).values())
        times = [row["seconds"] for row in rows if "seconds" in row]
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
            "breaks_limit": 0 if method == OPTIMAL else sum(bool(row.get("violations")) for row in rows),
            "failed": sum(row["status"] == FAILED for row in rows),
            "mean_seconds": fmean(times) if times else None,
        }

    def summary(self) -> DataFrame:
        """One row a method. `to_frame` has one for each instance and method."""
        return data_frame(self.standings()).set_index("method")

    def to_dict(self) -> dict[str, Any]:
        basis = {"sensitivity": "sampled"} if self._survivals else {}
        return super().to_dict() | {"instances": self.counts, "summary": self.standings()} | basis

    def text_blocks(self) -> list[Block]:
        standings, counts = list(map(self._standing, self._by_method)), self.counts
        optional = ("losses", "worst_loss", "not_applicable", "breaks_limit", "failed")
        columns = [name for name in standings[0] if name not in optional or any(s[name] for s in standings)]
        lines = [[_cell(name, standing[name]) for name in columns] for standing in standings]
        apart = [f"{count:,} {KINDS[kind]}" for kind, count in counts.items() if count and kind != "counted"]
        opening = f"Shares are taken on the {counts['counted']:,} of {len(self.instances):,} instances that "
        opening += f"{KINDS['counted']}."
        if apart:
            opening += f" Counted apart: {'; '.join(apart)}."
        if "breaks_limit" in columns:
            opening += " A solution that breaks a limit has a share of 0."
        if "losses" in columns:
            opening += " A loss is how far the objective falls behind doing nothing."
        table = TextTable([name.replace("_", " ") for name in columns], lines)
        return [opening, table, *survival.text_blocks(self._survivals), self.account("instances")]

    def draw(self, figure: Figure) -> None:
        """For each method and share of the optimum, on how many instances the method reaches that share."""
        from matplotlib.ticker import PercentFormatter

        axes = plain_axes(figure.subplots())
        for number, method in enumerate(name for name in self._by_method if name != OPTIMAL):
            if shares := sorted(self.shares(method).values()):
                reached = np.clip([-np.inf, *shares, np.inf], -0.02, 1.02)
                fraction = np.append(np.linspace(1, 0, len(shares) + 1), 0)
                colour, dashes = COLOURS[(number + 1) % len(COLOURS)], DASHES[number % len(DASHES)]
                label = f"{short(method)} ({len(shares):,} instances)"
                axes.step(reached, fraction, where="post", color=colour, linestyle=dashes, label=label)
        if not axes.lines:
            axes.text(0.5, 0.5, "No instance gives a share of the optimum", ha="center")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
        axes.set(xlim=(-0.02, 1.02), ylim=(0, 1.03))
        axes.set(xlabel="share of the optimum", ylabel="instances on which it is reached")
        axes.set_title("How near each method comes to the optimum", loc="left")
        shared_legend(figure, 3)

    def recipe(self) -> Recipe:
        return Recipe("compare", self.instances, tuple(self.options()), own_methods=tuple(self.run.plan.own))


def _kind(optimum: Row) -> str:
    if optimum["status"] == Status.OPTIMAL:
        return "no_gain" if optimum["share"] is None else "counted"
    return _KIND_OF.get(optimum["status"], "unproved")


def _cell(column: str, value: Cell) -> Cell:
    if value is not None and column.endswith("_share"):
        return f"{value:z.1%}"
    return float(f"{value:.2g}") if value is not None and column == "mean_seconds" else value
