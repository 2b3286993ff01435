"""How the errors of the estimates fall with the size of each round."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.instance import Loadable
from milp_mech.core.text import Block, Table
from milp_mech.subsidy.analysis.learning.estimation import Estimate, estimate
from milp_mech.subsidy.analysis.learning.plan import Plan, plan_rounds
from milp_mech.subsidy.analysis.learning.simulation import check_trial, observe
from milp_mech.subsidy.analysis.reports import Report, load_subsidy
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.reading.generate import generator

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_SIZES = (100, 400, 1600, 6400)
DEFAULT_TRIALS, MAX_TRIALS = 50, 100_000
_Z_95 = 1.959964


@dataclass(frozen=True, eq=False, repr=False)
class Study(Report):
    command = "learn study"
    errors: Sequence[dict[str, Any]]  # one for each parameter and size

    def details(self) -> dict[str, Any]:
        return {"errors": self.rows()}

    def rows(self) -> list[dict[str, Any]]:
        return list(self.errors)

    def blocks(self) -> list[Block]:
        header = [column.replace("_", " ") for column in self.errors[0]]
        legend = (
            "Error is the root mean square miss over attributes and trials, and standard error is what the "
            "estimates reported. Coverage is the share of their 95% intervals that hold the truth."
        )
        return [Table(header, [[*row.values()] for row in self.errors]), legend]

    def draw(self, figure: Figure) -> None:
        from milp_mech.core.plotting import literal, plain_axes

        axes = plain_axes(figure.subplots())
        for parameter in dict.fromkeys(row["parameter"] for row in self.errors):
            own = [(row["size"], row["error"]) for row in self.errors if row["parameter"] == parameter]
            axes.loglog(*zip(*own, strict=True), "o-", label=literal(parameter))
        axes.set(xlabel="agents in each round", ylabel="root mean square error")
        axes.legend(frameon=False)


def study_rounds(
    instance: Loadable,
    sizes: Sequence[int] = DEFAULT_SIZES,
    *,
    trials: int = DEFAULT_TRIALS,
    plan: Plan | None = None,
    seed: int = 0,
) -> Study:
    """Simulate and estimate `trials` times at each size. The instance is the truth."""
    truth, rng = load_subsidy(instance, "learning"), generator(seed)
    plan = plan or plan_rounds(truth)
    if not 1 <= trials <= MAX_TRIALS:
        raise InputError(f"trials: must be from 1 to {MAX_TRIALS:,}, not {trials}")
    if not len(sizes):
        raise InputError("sizes: needs at least one size")
    for size in sizes:
        check_trial(truth, plan, size)
    misses: dict[str, dict[int, list[Estimate]]] = {}
    for size in sorted(set(map(int, sizes))):
        for _ in range(trials):
            for parameter, miss in _misses(truth, plan, size, rng).items():
                misses.setdefault(parameter, {}).setdefault(size, []).append(miss)
    return Study(truth, [_row(name, size, own) for name in misses for size, own in misses[name].items()])


def _misses(truth: SubsidyInstance, plan: Plan, size: int, rng: np.random.Generator) -> dict[str, Estimate]:
    found = estimate(plan.instance, observe(truth, plan, size, rng))
    pairs = {"quality": (found.quality, truth.quality)} | {
        f"effect of {action.name}": (found.effects[action.name], action.effect)
        for action in truth.actions
        if action.name in found.effects
    }
    return {name: Estimate(own.value - true, own.error) for name, (own, true) in pairs.items()}


def _row(parameter: str, size: int, misses: Sequence[Estimate]) -> dict[str, Any]:
    miss, reported = np.array(misses).transpose(1, 0, 2)
    return {
        "parameter": parameter,
        "size": size,
        "trials": len(misses),
        "error": float(np.sqrt(np.mean(miss**2))),
        "standard_error": float(np.sqrt(np.mean(reported**2))),
        "coverage": float(np.mean(np.abs(miss) <= _Z_95 * reported)),
    }
