"""The sweeps behind Figures 10 to 14."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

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
DESIGNERS: Mapping[str, Mapping[str, Any]] = {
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
        return cast(SubsidyInstance, self.sweeps[name].instance)

    def groups(self, name: str) -> list[str]:
        return [group.name for group in self.instance(name).groups]


def run_sweeps(
    points: int, progress: Callable[[str, int, int], None], **options: Any
) -> Iterator[tuple[str, Sweep]]:
    """Each sweep, with `points` thresholds up to 1. The options are those of `sweep`."""

    def run(
        name: str, instance: str, changes: Mapping[str, Any], vary: Any, method: str
    ) -> tuple[str, Sweep]:
        def report(done: int, total: int) -> None:
            progress(name, done, total)

        return name, sweep(
            api.load(instance, changes), vary, method, details=True, progress=report, **options
        )

    def thresholds(count: int) -> dict[str, list[float]]:
        return {THRESHOLD: [step / count for step in range(1, count + 1)]}

    yield run("utility", "paper", {}, thresholds(FINER * points), PAPERS)
    yield run("study-cost", "paper", {THRESHOLD: "optimal"}, {STUDY_COST: [5, 6, 7, 8, 9, 10]}, OPTIMAL)
    for setting, instance in SETTINGS.items():
        for designer, design in DESIGNERS.items():
            method = PAPERS if designer == "dm" else OPTIMAL
            yield run(f"{setting}-{designer}", instance, {"design": design}, thresholds(points), method)
