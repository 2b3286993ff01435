"""The instances of the subsidy benchmarks, and whole commands on them."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import milp_mech as mm
from benchmarks.harness import DATA, Measurement, Run, command

Spec = dict[str, Any]

TABLES = DATA / "fico"
FICO = "FICO tables" if TABLES.is_dir() else "fitted FICO curves"
COLUMNS = {"white": "Non- Hispanic white", "black": "Black", "hispanic": "Hispanic", "asian": "Asian"}
SIZES = {"white": 133165, "black": 18274, "hispanic": 14702, "asian": 7906}
LIKELIHOODS = ("rising", "convex", "concave", "non-monotone", "step", "logistic")


def curves(name: str) -> Spec:
    """A group's population and likelihood: the published tables if present, or else the bundled fits."""
    if not TABLES.is_dir():
        group = mm.load("fico-groups").source.spec["groups"][name]
        return {key: group[key] for key in ("population", "likelihood")}
    scores = {"x": "Score", "x_scale": 0.01}
    population = {"file": str(TABLES / "transrisk_cdf_by_race_ssa.csv"), "cdf": COLUMNS[name]}
    likelihood = {"file": str(TABLES / "transrisk_performance_by_race_ssa.csv"), "y": COLUMNS[name]}
    return {
        "population": population | scores,
        "likelihood": likelihood | scores | {"y_scale": 0.01, "complement": True},
    }


def group(name: str, share: float, *improving: float) -> Spec:
    """Gaming costs 4, and there is one improvement action for each further cost."""
    costs = {f"improve{number}": cost for number, cost in enumerate(improving, 1)} | {"game": 4}
    return {"share": share, "costs": costs, **curves(name)}


def fico(groups: dict[str, Spec], threshold: float | str, power: int = 1, **design: Any) -> Spec:
    kinds = {
        name: "gaming" if name == "game" else "improvement"
        for own in groups.values()
        for name in own["costs"]
    }
    return {
        "problem": "classification",
        "quality": [1.0],
        "rule": {"threshold": threshold},
        "agents": {"cost_power": power},
        "design": design,
        "actions": {name: {"kind": kind, "effect": [1.0]} for name, kind in kinds.items()},
        "groups": groups,
    }


def one_group(threshold: float | str = 0.6, cost: float = 4.5, power: int = 1) -> Spec:
    """By default, the optimum is a deep discount whose floor is its cap."""
    return fico({"white": group("white", 1, cost)}, threshold, power)


def twenty_groups() -> Spec:
    """The four FICO groups, each at five costs of improving."""
    costs = (5, 5.5, 6, 6.5, 7)
    groups = {
        f"{name}-{number}": group(name, size, cost)
        for name, size in SIZES.items()
        for number, cost in enumerate(costs)
    }
    return fico(groups, 0.45, objective="efficiency")


def with_types(count: int) -> Spec:
    """`one_group` with its scores replaced by equally likely points at even quantiles."""
    spec = one_group()
    spec["groups"]["white"]["population"] = {
        "points": _quantiles((np.arange(count) + 0.5) / count)[:, None].tolist()
    }
    return spec


def with_rows(count: int, folder: Path) -> Spec:
    """`one_group` with a file of people drawn from its scores."""
    path, spec = folder / f"people-{count}.csv", one_group()
    pd.DataFrame({"score": _quantiles(np.random.default_rng(0).random(count)).round(8)}).to_csv(
        path, index=False
    )
    spec["groups"]["white"]["population"] = {"file": str(path), "attributes": ["score"]}
    return spec


def _quantiles(levels: np.ndarray) -> np.ndarray:
    population = mm.load(one_group()).groups[0].population
    return np.interp(levels, np.cumsum(population.mass), population.score[:, 1])


def random_one_action(seed: int) -> Any:
    """Every shape of likelihood, on densities and on points, with both tie rules and both cost powers."""
    rng = np.random.default_rng(seed)
    types = [None, None, 12, 200][rng.integers(4)]
    several = types is not None and rng.random() < 0.5
    return mm.random_instance(
        "classification",
        seed,
        likelihood=LIKELIHOODS[seed % len(LIKELIHOODS)],
        ties=["recommended", "most-improving"][rng.integers(2)],
        cost_power=1 + int(rng.random() < 0.3),
        types=types,
        attributes=1 + several,
        aligned=not several,
    )


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def saved(spec: Spec, folder: Path) -> Path:
    path = folder / "instance.json"
    path.write_text(json.dumps(spec))
    return path


def solved(spec: Spec, *options: object, repeats: int = 1) -> Run:
    with scratch() as folder:
        return command("solve", saved(spec, folder), "--json", *options, repeats=repeats)


def proved_within(name: str, run: Run, seconds: float, megabytes: float = 1024) -> Measurement:
    """A run meets its target only with a proof. One without gives the gap that it reached."""
    answer = run.json
    row = run.against(name, seconds, megabytes, right=answer["status"] == "optimal")
    gap = "no bound" if answer["gap"] is None else f"gap {answer['gap']:.1e}"
    return Measurement(name, f"{row.measured}, {gap}", row.target, row.met)
