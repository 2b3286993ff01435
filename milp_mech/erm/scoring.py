"""A classifier as a result: read from what users hand in, and scored by the game."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.schema import Problems, Schema, parse, plain
from milp_mech.core.scored import AnyScored, Scored
from milp_mech.erm import game
from milp_mech.erm.game import Classifier
from milp_mech.erm.instance import ErmInstance
from milp_mech.erm.loading import by_feature

# With features within their own limit, scores and their squares stay finite.
LARGEST_WEIGHT = 1e100


class _Written(Schema):
    features: list[str] | None = None
    weights: list[float]
    intercept: float


def evaluate(instance: ErmInstance, solution: Any) -> AnyScored:
    return score(instance, read_classifier(instance, solution))


def score(instance: ErmInstance, classifier: Classifier) -> AnyScored:
    points = instance.points
    responses = game.respond(instance.cost, classifier, points.features, points.rewards)
    rows, after = points.positives + points.negatives, responses.after
    false_positives, false_negatives = int(points.negatives[after].sum()), int(points.positives[~after].sum())
    errors = false_positives + false_negatives
    outcome = {
        "rows": len(instance.labels),
        "errors": errors,
        "error_rate": errors / len(instance.labels),
        "false_positives": false_positives,
        "false_negatives": false_negatives,
        "accepted": int(rows[after].sum()),
        "moved_up": int(rows[after & ~responses.before].sum()),
        "moved_down": int(rows[~after & responses.before].sum()),
        "cost_of_moves": float(rows @ responses.costs),
        "errors_without_moves": int(np.where(responses.before, points.negatives, points.positives).sum()),
    }
    written = {
        "features": list(instance.names),
        "weights": (classifier.weights + 0.0).tolist(),
        "intercept": float(classifier.intercept),
    }
    return _result(instance, errors, written, outcome)


def no_classifier(instance: ErmInstance) -> AnyScored:
    return _result(instance, None, None, None)


def _result(instance: ErmInstance, errors: int | None, classifier: Any, outcome: Any) -> AnyScored:
    baseline = instance.baseline_errors
    details = {"classifier": classifier, "baseline": {"errors": baseline}, "outcome": outcome}
    return Scored(instance=instance, objective=errors, maximise=False, reference=baseline, details=details)


def read_classifier(instance: ErmInstance, solution: Any) -> Classifier:
    """From a result's JSON, its `classifier`, a Classifier, or a fitted linear model of scikit-learn."""
    written = parse(_Written, _as_table(solution), "classifier")
    problems = Problems()
    with problems.under("classifier.weights"):
        weights: Any = written.weights
        if written.features is not None:
            weights = dict(zip(written.features, by_feature(weights, written.features), strict=True))
            if len(weights) < len(written.features):
                raise InputError("a feature is listed twice")
        weights = np.array(by_feature(weights, instance.names), dtype=float)
        size = np.abs(weights).max()
        if max(size, abs(written.intercept)) > LARGEST_WEIGHT or 0 < size < 1 / LARGEST_WEIGHT:
            raise InputError(
                f"rescale the classifier to within {1 / LARGEST_WEIGHT:g} and {LARGEST_WEIGHT:g}"
            )
    problems.raise_any()
    return Classifier(weights, written.intercept)


def _as_table(solution: Any) -> Any:
    if isinstance(solution, Classifier):
        solution = vars(solution)
    elif hasattr(solution, "coef_") and np.size(getattr(solution, "intercept_", ())) == 1:
        sign = getattr(solution, "pos_sign_", 1)
        return {
            "features": getattr(solution, "feature_names_in_", None),
            "weights": sign * np.ravel(solution.coef_),
            "intercept": sign * np.ravel(solution.intercept_)[0],
        }
    if isinstance(solution, Mapping) and "weights" not in solution:
        solution = solution.get("classifier")
    if not isinstance(solution, Mapping):
        raise InputError("classifier: is required, as a table with `weights` and `intercept`")
    weights = solution.get("weights")
    if isinstance(weights, Mapping) or type(weights).__name__ == "Series":
        named = dict(weights)  # type: ignore[arg-type]
        return {**solution, "features": list(named), "weights": plain(list(named.values()))}
    return solution
