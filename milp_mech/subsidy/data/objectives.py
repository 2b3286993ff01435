"""What a designer may aim at. To add an objective, write its class and list it in OBJECTIVES."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from milp_mech.subsidy.data.figures import Accounts, Scales


class Objective(ABC):
    """Both formulas must be linear in the accounts. They may reward a `least`, and penalise a `gap`."""

    name: ClassVar[str]  # in `design.objective`
    label: ClassVar[str]  # of its value
    benefit: ClassVar[str]  # completes "no subsidy ..."
    sign: ClassVar[int] = 1  # -1 where it is minimised
    reads: ClassVar[tuple[str, ...]] = ()  # the figures in either formula, besides the payoff and subsidy
    reads_least: ClassVar[tuple[str, ...]] = ()  # those among them of which it reads the lowest group's
    third_party: ClassVar[bool] = True  # otherwise the decision maker is its own designer
    welcomes_quality: ClassVar[bool] = False  # better outcomes, at the same subsidy, never make it worse

    @abstractmethod
    def first(self, accounts: Accounts) -> Any:
        """The objective."""

    @abstractmethod
    def second(self, accounts: Accounts) -> Any:
        """What is maximised among the optima of the first."""

    @abstractmethod
    def sizes(self, scales: Scales) -> tuple[float, float]:
        """The order of size of each."""

    @property
    def is_beyond_paper(self) -> bool:
        """Whether it reads more than the paper's totals and gaps, which every account gives anyway."""
        return bool(set(self.reads) - {"quality_gain"} or self.reads_least)

    def __str__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        """It equals its name, as the instance's other keywords do."""
        return isinstance(other, Objective | str) and self.name == str(other)

    def __hash__(self) -> int:
        return hash(self.name)


class Utility(Objective):
    name, label, benefit = "utility", "utility", "pays"
    third_party = False
    welcomes_quality = True

    def first(self, accounts: Accounts) -> Any:
        return accounts.utility

    def second(self, accounts: Accounts) -> Any:
        return -accounts.total["subsidy"]

    def sizes(self, scales: Scales) -> tuple[float, float]:
        return scales.money, scales.money


class Efficiency(Objective):
    name, label, benefit = "efficiency", "quality gain", "raises quality within the budget"
    reads = ("quality_gain",)
    welcomes_quality = True

    def first(self, accounts: Accounts) -> Any:
        return accounts.total["quality_gain"]

    def second(self, accounts: Accounts) -> Any:
        return accounts.surplus

    def sizes(self, scales: Scales) -> tuple[float, float]:
        return scales.quality, scales.money


class Fairness(Objective):
    name, label, benefit = "fairness", "weighted gap", "narrows the gaps within the budget"
    sign = -1
    reads = ("quality_gain",)

    def first(self, accounts: Accounts) -> Any:
        return accounts.weighted_gap

    def second(self, accounts: Accounts) -> Any:
        return accounts.total["quality_gain"]

    def sizes(self, scales: Scales) -> tuple[float, float]:
        return scales.weighted_gap, scales.quality


class Welfare(Objective):
    name, label, benefit = "welfare", "mean welfare", "raises welfare within the budget"
    reads = ("welfare",)
    welcomes_quality = True

    def first(self, accounts: Accounts) -> Any:
        return accounts.total["welfare"]

    def second(self, accounts: Accounts) -> Any:
        return accounts.surplus

    def sizes(self, scales: Scales) -> tuple[float, float]:
        return scales.welfare, scales.money


class WorstOff(Objective):
    name, label = "worst-off", "welfare of the worst-off group"
    benefit = "helps the worst-off group within the budget"
    reads, reads_least = ("welfare",), ("welfare",)
    welcomes_quality = True

    def first(self, accounts: Accounts) -> Any:
        return accounts.least["welfare"]

    def second(self, accounts: Accounts) -> Any:
        return accounts.total["welfare"]

    def sizes(self, scales: Scales) -> tuple[float, float]:
        return scales.welfare, scales.welfare


UTILITY, EFFICIENCY, FAIRNESS = Utility(), Efficiency(), Fairness()
OBJECTIVES = {
    objective.name: objective for objective in (UTILITY, EFFICIENCY, FAIRNESS, Welfare(), WorstOff())
}
