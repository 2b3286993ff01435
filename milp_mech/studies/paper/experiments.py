"""The sweeps behind Figures 10 to 14."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from pandas import DataFrame, Series

from milp_mech import api
from milp_mech.core.comparison import OPTIMAL
from milp_mech.studies.sweeping import Sweep, sweep
from milp_mech.subsidy.data.instance import SubsidyInstance

THRESHOLD = "rule.threshold"
STUDY_COST = "groups.white.costs.study"
PAPERS = "algorithm-2"  # the paper's own method for the decision maker's offer
SETTINGS = {"scores": "paper-scores", "costs": "paper-costs"}
# The paper gives no weights for the fairness designer's gaps.
DESIGNERS = {
    "dm": {"objective": "utility"},
    "eff": {"objective": "efficiency"},
    "fair": {"objective": "fairness", "fairness": {"dp": 1, "eo": 1, "quality": 1}},
}
FINER = 5  # one group is quick, and gets this many times the thresholds


class Curves(NamedTuple):
    """One method's figures by threshold: those of its outcome, or else those of the baseline."""

    table: DataFrame
    part: str = "outcome"

    def figure(self, name: str) -> Series:
        return self.table[f"{self.part}.{name}"]

    def of_group(self, group: str, name: str) -> Series:
        return self.figure(f"groups.{group}.{name}")


@dataclass(frozen=True)
class Experiments:
    sweeps: Mapping[str, Sweep]

    def curves(self, name: str, method: str = OPTIMAL) -> Curves:
        table = self.sweeps[name].to_frame()
        return Curves(table[table["method"] == method].set_index(next(iter(self.sweeps[name].grid))))

    def baseline(self, name: str) -> Curves:
        return self.curves(name)._replace(part="baseline")

    def instance(self, name: str) -> SubsidyInstance:
        instance = self.sweeps[name].instance
        assert isinstance(instance, SubsidyInstance)
        return instance

    def groups(self, name: str) -> list[str]:
        return [group.name for group in self.instance(name).groups]


def run_sweeps(
    points: int, progress: Callable[[str, int, int], None], **options: Any
) -> Iterator[tuple[str, Sweep]]:
    """Each sweep, with `points` thresholds up to 1. The options are those of `sweep`."""
    coarse, fine = ({THRESHOLD: [step / n for step in range(1, n + 1)]} for n in (points, FINER * points))
    sweeps: dict[str, tuple[str, Mapping[str, object], Mapping[str, object], str]] = {
        "utility": ("paper", {}, fine, PAPERS),
        "study-cost": ("paper", {THRESHOLD: "optimal"}, {STUDY_COST: [5, 6, 7, 8, 9, 10]}, OPTIMAL),
    }
    for setting, instance in SETTINGS.items():
        for designer, design in DESIGNERS.items():
            method = PAPERS if designer == "dm" else OPTIMAL
            sweeps[f"{setting}-{designer}"] = (instance, {"design": design}, coarse, method)
    for name, (instance, changes, vary, method) in sweeps.items():
        loaded = api.load(instance, changes)
        yield name, sweep(loaded, vary, method, details=True, progress=partial(progress, name), **options)
