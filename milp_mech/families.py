"""The problem families, and what each provides. Nothing else branches on the family."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

from milp_mech.errors import InputError
from milp_mech.source import Source, suggestion

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame
    from pyomo.core import ConcreteModel

    from milp_mech.instance import Instance
    from milp_mech.result import Result
    from milp_mech.settings import Settings
    from milp_mech.text import Block

PACKAGES = {
    "classification": "subsidy",
    "regression": "subsidy",
    "euclidean-classification": "subsidy.euclidean",
    "euclidean-regression": "subsidy.euclidean",
    "transfer": "subsidy.transfers",
    "partition": "review",
    "erm": "erm",
}

# A heuristic returns anything that `evaluate` takes, or a Proposal, or raises NotApplicable.
Heuristic = Callable[[Any], Any]
F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Proposal:
    """A heuristic's solution, with what its theorem promises on this instance."""

    solution: Any
    conditions_hold: bool | None = None  # None: the method has no theorem
    guarantee: str = ""


@dataclass(frozen=True)
class Appendix:
    """What a family adds to a comparison: top-level JSON keys, and the same for people."""

    data: Mapping[str, Any]
    blocks: Iterable[Block]  # read each time that text is made


def reserving(share: Callable[[Any], float]) -> Callable[[F], F]:
    """Mark an `appendix` that solves: a comparison keeps `share(instance)` of its time from the optimum."""

    def mark(appendix: F) -> F:
        vars(appendix)["share"] = share
        return appendix

    return mark


def reserved_share(instance: Instance) -> float:
    share = getattr(family_of(instance.problem).appendix, "share", None)
    return 0.0 if share is None else share(instance)


class Family(Protocol):
    """The functions of `milp_mech.<package>.family`. Those that need Pyomo import it when called.

    A family whose table holds the whole solution sets `EVALUATES_TABLES`, and `evaluate` takes its path.
    One whose solution has real numbers adds `stated(result, cautious)`: see `text.as_stated`.
    """

    def load(self, source: Source) -> Instance: ...

    def solve(self, instance: Any, settings: Settings) -> Result: ...

    def evaluate(self, instance: Any, solution: Any) -> Result:
        """Score a result's JSON, or the family's own solution object, without a solver."""

    def heuristics(self, instance: Any) -> Mapping[str, Heuristic]: ...

    def appendix(self, instance: Any, results: Mapping[str, Result], settings: Settings) -> Appendix: ...

    def build_model(self, instance: Any, settings: Settings) -> ConcreteModel: ...

    def solve_model(self, instance: Any, model: ConcreteModel, settings: Settings) -> Result: ...

    def random_spec(self, problem: str, seed: int, **options: Any) -> dict[str, Any]: ...

    def describe(self, result: Result) -> list[Block]:
        """The answer in words and tables. The status, violations and notes are added by the caller."""

    def headline(self, result: Result) -> Mapping[str, float | None]:
        """The few figures that stand beside the objective in comparisons and sweeps."""

    def tabulate(self, result: Result) -> DataFrame: ...

    def draw(self, result: Result, figure: Figure) -> None: ...


def family_of(problem: object) -> Family:
    if not isinstance(problem, str) or problem not in PACKAGES:
        found = "is required" if problem is None else f"{problem!r} is unknown"
        known = list(PACKAGES)
        raise InputError(f"problem: {found}; use one of {', '.join(known)}{suggestion(str(problem), known)}")
    return cast(Family, import_module(f"milp_mech.{PACKAGES[problem]}.family"))
