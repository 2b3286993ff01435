"""Algorithms 1 to 4 against the optimum on random instances: python -m benchmarks.study

Prints the tables of docs/reference/heuristics.md. With --worst instances/worst, it also saves each method's
worst case. With --uncertainty, it sets their guarantees beside the best one.
"""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import milp_mech as mm
from milp_mech.core.instance import Instance
from milp_mech.core.provenance import as_toml
from milp_mech.studies.uncertain import IGNORING_ERROR

METHODS = {"classification": ("algorithm-1", "algorithm-2", "algorithm-4"), "regression": ("algorithm-3",)}
LIKELIHOODS = ("rising", "convex", "concave", "non-monotone", "step")


def instance(problem: str, seed: int) -> Instance:
    if problem == "classification":
        return mm.random_instance(problem, seed, likelihood=LIKELIHOODS[seed % 5], types=(None, 30)[seed % 2])
    return mm.random_instance(problem, seed, attributes=2, improvements=1 + seed % 3, aligned=seed % 2 == 0)


def toml_lines(table: Mapping[str, Any], name: str = "") -> Iterator[str]:
    own = {key: value for key, value in table.items() if not isinstance(value, Mapping)}
    yield from [f"\n[{name}]"] * bool(name and own)
    yield from (f"{key} = {as_toml(value)}" for key, value in own.items())
    for key in (key for key in table if key not in own):
        yield from toml_lines(table[key], f"{name}.{key}".lstrip("."))


def save(worst: Instance, method: str, count: int, folder: Path) -> None:
    heading = [
        f"# The worst of {count} random instances for {method}",
        f"#\n# This is {worst.name} of benchmarks/study.py, which wrote it.",
    ]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"worst-{method}.toml").write_text("\n".join([*heading, *toml_lines(worst.source.spec), ""]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=500, help="instances of each problem")
    parser.add_argument("--worst", type=Path, metavar="FOLDER")
    parser.add_argument("--uncertainty", type=float, metavar="SHARE", help="by which each cost may be off")
    parser.add_argument("--time-limit", type=float, default=10)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--checkpoint")
    options = vars(parser.parse_args())
    count, folder, share = options.pop("count"), options.pop("worst"), options.pop("uncertainty")
    for problem, methods in METHODS.items():
        instances = [instance(problem, seed) for seed in range(count)]
        if share is not None:
            instances = [mm.load(each, {"uncertainty.costs": share}) for each in instances]
        study = mm.benchmark(instances, [*methods, *[IGNORING_ERROR] * (share is not None)], **options)
        print(f"{study}\n")
        if study.counts["not_run"]:
            raise SystemExit(1)
        for method in methods if folder else ():
            if worst := study.worst(method):
                save(worst, method, count, folder)


if __name__ == "__main__":
    main()
