"""What a family of problems provides. Nothing else branches on the family."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

from milp_mech.core.errors import InputError
from milp_mech.core.instance import Instance
from milp_mech.core.memo import Memo
from milp_mech.core.scored import AnyScored
from milp_mech.core.settings import Settings
from milp_mech.core.source import Source
from milp_mech.core.text import Block
from milp_mech.core.types import ConcreteModel, DataFrame, Figure

# A heuristic returns anything that `evaluate` takes, or a Proposal, or raises NotApplicable.
Heuristic = Callable[[Any], Any]


class Caveat(str):
    """A guarantee that says how a method was adapted to the instance. Studies repeat it, unlike others."""


@dataclass(frozen=True)
class Proposal:
    """A heuristic's solution, with what its theorem promises on this instance."""

    solution: Any
    conditions_hold: bool | None = None  # None: the method has no theorem
    guarantee: str = ""


@dataclass(frozen=True)
class Appendix:
    """What a family adds to a comparison: top-level JSON keys, and the same for people."""

    data: Mapping[str, Any] = field(default_factory=dict)
    blocks: Iterable[Block] = ()  # read each time that text is made


def _nothing(*_: object) -> Appendix:
    return Appendix()


def _no_words(result: Any) -> list[Block]:
    return []


def _no_share(instance: Instance) -> float:
    return 0.0


def _unchanged(result: AnyScored, cautious: bool) -> AnyScored:
    return result


def _no_memo(answer: Any) -> Memo | None:
    return None


def _no_people(subject: Any) -> NoReturn:
    raise InputError("people: only a classification subsidy, with the default costs, has a table of people")


@dataclass(frozen=True, kw_only=True)
class Family:
    """Each function takes the family's own instances and results. It imports Pyomo only when it needs it.

    A result holds its family, so none may be a lambda, which would not pickle.
    """

    load: Callable[[Source], Instance]
    random_spec: Callable[..., dict[str, Any]]  # from the problem, a seed and options
    solve: Callable[[Any, Settings], AnyScored]
    build_model: Callable[[Any, Settings], ConcreteModel]
    solve_model: Callable[[Any, ConcreteModel, Settings], AnyScored]
    evaluate: Callable[[Any, Any], AnyScored]  # a result's JSON or the family's own object, with no solver
    evaluates_tables: bool = False  # its table holds the whole solution, so `evaluate` takes that path too
    heuristics: Callable[[Any], Mapping[str, Heuristic]]
    appendix: Callable[[Any, Mapping[str, Any], Settings], Appendix] = _nothing  # from each method's result
    appendix_share: Callable[[Any], float] = _no_share  # of a comparison's time, where the appendix solves
    # From each method's result: its further columns, by method, and a table to follow the comparison's own.
    risks: Callable[[Mapping[str, Any]], Appendix] = _nothing
    stated: Callable[[Any, bool], AnyScored] = _unchanged  # with the terms to print: see `shortening`
    lead: Callable[[Any], list[Block]] = _no_words  # what an answer, or a comparison of it, opens with
    describe: Callable[[Any], list[Block]]  # the caller adds the status, violations and notes
    risk: Callable[[Any], list[Block]] = _no_words  # follows that, except in a comparison, which has `risks`
    headline: Callable[[Any], Mapping[str, float | None]]  # the figures beside the objective in tables
    tabulate: Callable[[Any], DataFrame]
    check_people: Callable[[Any], None] = _no_people  # refuses an instance whose results have no such table
    people: Callable[[Any], DataFrame] = _no_people  # one row a person
    draw: Callable[[Any, Figure], None]
    memo: Callable[[Any], Memo | None] = _no_memo  # a result's report, laid out for a decision
    comparison_memo: Callable[[Any], Memo | None] = _no_memo
