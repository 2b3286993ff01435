"""Mechanism design as mixed-integer programs: proved optima beside the literature's heuristics."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from milp_mech.api import build_model as build_model
    from milp_mech.api import compare as compare
    from milp_mech.api import evaluate as evaluate
    from milp_mech.api import export as export
    from milp_mech.api import load as load
    from milp_mech.api import random_instance as random_instance
    from milp_mech.api import solve as solve
    from milp_mech.api import solve_model as solve_model
    from milp_mech.comparison import Comparison as Comparison
    from milp_mech.erm.estimator import StrategicClassifier as StrategicClassifier
    from milp_mech.erm.game import Classifier as Classifier
    from milp_mech.erm.scorer import StrategicScorer as StrategicScorer
    from milp_mech.errors import InputError as InputError
    from milp_mech.errors import NotApplicable as NotApplicable
    from milp_mech.errors import SolverError as SolverError
    from milp_mech.families import Proposal as Proposal
    from milp_mech.result import Result as Result
    from milp_mech.review.calibration import calibrate as calibrate
    from milp_mech.review.experiment import simulate as simulate
    from milp_mech.review.forms import write_forms as write_forms
    from milp_mech.review.isotonic import isotonic as isotonic
    from milp_mech.review.isotonic import partial_isotonic as partial_isotonic
    from milp_mech.review.isotonic import weighted_isotonic as weighted_isotonic
    from milp_mech.status import Status as Status
    from milp_mech.studies.benchmarking import benchmark as benchmark
    from milp_mech.studies.sweeping import sweep as sweep
    from milp_mech.subsidy.discretize.summary import discretize as discretize
    from milp_mech.subsidy.holdout import holdout as holdout
    from milp_mech.subsidy.inspection import inspect as inspect
    from milp_mech.subsidy.learning.estimation import estimate_effects as estimate_effects
    from milp_mech.subsidy.learning.plan import plan_rounds as plan_rounds
    from milp_mech.subsidy.learning.simulation import simulate_rounds as simulate_rounds
    from milp_mech.subsidy.learning.study import study_rounds as study_rounds
    from milp_mech.subsidy.offers import Band as Band
    from milp_mech.subsidy.offers import Offer as Offer

# Names load on first use, so that `milp-mech --help` imports neither numpy nor Pyomo.
_HOMES = {
    "build_model": "api",
    "compare": "api",
    "evaluate": "api",
    "export": "api",
    "load": "api",
    "random_instance": "api",
    "solve": "api",
    "solve_model": "api",
    "Comparison": "comparison",
    "StrategicClassifier": "erm.estimator",
    "Classifier": "erm.game",
    "StrategicScorer": "erm.scorer",
    "InputError": "errors",
    "NotApplicable": "errors",
    "SolverError": "errors",
    "Proposal": "families",
    "Result": "result",
    "Status": "status",
    "benchmark": "studies.benchmarking",
    "sweep": "studies.sweeping",
    "discretize": "subsidy.discretize.summary",
    "holdout": "subsidy.holdout",
    "calibrate": "review.calibration",
    "write_forms": "review.forms",
    "simulate": "review.experiment",
    "isotonic": "review.isotonic",
    "partial_isotonic": "review.isotonic",
    "weighted_isotonic": "review.isotonic",
    "inspect": "subsidy.inspection",
    "plan_rounds": "subsidy.learning.plan",
    "simulate_rounds": "subsidy.learning.simulation",
    "estimate_effects": "subsidy.learning.estimation",
    "study_rounds": "subsidy.learning.study",
    "Band": "subsidy.offers",
    "Offer": "subsidy.offers",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'milp_mech' has no attribute {name!r}")
    return getattr(import_module(f"milp_mech.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
