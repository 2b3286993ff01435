"""The subsidy family, as milp_mech.families describes it."""

from milp_mech.subsidy.given import evaluate
from milp_mech.subsidy.optimum import build_model, solve, solve_model
from milp_mech.subsidy.reading import load

__all__ = ["build_model", "evaluate", "load", "solve", "solve_model"]
