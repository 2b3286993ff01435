"""The subsidy family, as milp_mech.families describes it."""

from typing import Any

from milp_mech.result import Result
from milp_mech.subsidy.describe import describe as describe_offers
from milp_mech.subsidy.describe.accounts import headline, tabulate
from milp_mech.subsidy.describe.stating import stated
from milp_mech.subsidy.five_outcomes import appendix
from milp_mech.subsidy.generate import random_spec
from milp_mech.subsidy.given import evaluate
from milp_mech.subsidy.heuristics import heuristics
from milp_mech.subsidy.optimum import build_model, solve, solve_model
from milp_mech.subsidy.reading import load
from milp_mech.subsidy.weights.words import describe_choice
from milp_mech.text import Block

__all__ = [
    "appendix",
    "build_model",
    "describe",
    "draw",
    "evaluate",
    "headline",
    "heuristics",
    "load",
    "random_spec",
    "solve",
    "solve_model",
    "stated",
    "tabulate",
]


def describe(result: Result) -> list[Block]:
    return [*describe_choice(result), *describe_offers(result)]


def draw(result: Result, figure: Any) -> None:
    from milp_mech.subsidy import plots

    plots.draw(result, figure)
