"""Best responses to a linear classifier. Every answer and every heuristic is scored here.

A person (x, y, r) faces f(z) = 1{w.z + b >= 0} and moves to maximise r f(z) - cost(z - x). One unit of
cost buys the *reach* |w|* of score, so the person ends positive exactly when w.x + b + r |w|* >= 0.
"""

from dataclasses import dataclass, replace
from typing import NotRequired, TypedDict

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.scored import Scored
from milp_mech.core.tolerances import LEAST_OVERSHOOT, SCORE_NOISE
from milp_mech.core.types import Flags, Floats
from milp_mech.erm.data import Cost, Counts, ErmInstance


class ClassifierTerms(TypedDict):
    features: list[str]
    weights: list[float]
    intercept: float


class ErmOutcome(TypedDict):
    rows: int
    errors: int
    error_rate: float
    false_positives: int
    false_negatives: int
    accepted: int
    moved_up: int
    moved_down: int
    cost_of_moves: float
    errors_without_moves: int


class ErmDetails(TypedDict):
    classifier: ClassifierTerms | None
    baseline: dict[str, int]
    outcome: ErmOutcome | None
    margin_bound: NotRequired[int]  # a MILP's bound, which covers only classifiers with a margin


ErmResult = Scored[ErmInstance, ErmDetails]


@dataclass(frozen=True, eq=False)
class Classifier:
    """Labels z positive if `weights @ z + intercept >= 0`."""

    weights: Floats
    intercept: float


@dataclass(frozen=True, eq=False)
class Responses:
    before: Flags  # who is positive if nobody moves
    after: Flags
    gains: Floats  # the score that each person adds by moving
    costs: Floats
    direction: Floats  # the move that adds 1 to the score

    @property
    def moves(self) -> Floats:
        """One row a person."""
        return np.outer(self.gains, self.direction) + 0.0


def respond(cost: Cost, classifier: Classifier, features: Floats, rewards: Floats) -> Responses:
    reach = cost.reach(classifier.weights)
    scores, noise = final_scores(classifier, features, np.zeros(len(features)), 0.0)
    before = _positive(scores, noise)
    after = accepted(cost, classifier, features, rewards)
    needed = np.where(before != after, -scores, 0.0)
    # Movers go a hair past the boundary, so that their new features earn their labels in floating point too.
    hair = (after * 1.0 - before) * (8 * noise + LEAST_OVERSHOOT)
    costs = np.abs(needed) / (reach or 1.0)
    return Responses(before, after, needed + hair, costs, cost.cheapest_move(classifier.weights))


def accepted(cost: Cost, classifier: Classifier, features: Floats, rewards: Floats) -> Flags:
    """Who ends positive."""
    return _positive(*final_scores(classifier, features, rewards, cost.reach(classifier.weights)))


def count_errors(instance: ErmInstance, classifier: Classifier) -> int:
    points = instance.points
    return points.errors(accepted(instance.cost, classifier, points.features, points.rewards))


def final_scores(
    classifier: Classifier, features: Floats, rewards: Floats, reach: float
) -> tuple[Floats, Floats]:
    """The score that each person would go to at most, and its rounding error."""
    pull = rewards * np.where(rewards == 0, 0.0, reach)
    size = np.abs(features) @ np.abs(classifier.weights) + abs(classifier.intercept)
    size += np.abs(np.where(np.isfinite(pull), pull, 0.0))
    return features @ classifier.weights + classifier.intercept + pull, SCORE_NOISE * (size + np.median(size))


def _positive(scores: Floats, noise: Floats) -> Flags:
    """A tie with the boundary is positive, and so is a tie with someone who is positive."""
    positive = scores + noise >= 0
    while True:
        wider = scores + noise >= (scores - noise).min(where=positive, initial=0.0)
        if (wider == positive).all():
            return positive
        positive = wider


def best_cut(scores: Floats, noise: Floats, net: Counts) -> tuple[int, float]:
    """The best threshold: its errors beyond those of accepting everyone, and the middle of its gap.

    `net` is positives less negatives at each score. Among equals, the widest gap wins.
    """
    if not len(scores):
        return 0, 0.0
    order = np.argsort(scores)
    ranked, noise = scores[order], 4 * noise[order]
    beyond = 2 * (np.abs(ranked) + noise).max() or 1.0
    below = np.concatenate([[-beyond], np.maximum.accumulate(ranked + noise)])
    above = np.concatenate([np.minimum.accumulate((ranked - noise)[::-1])[::-1], [beyond]])
    extra = np.concatenate([[0], np.cumsum(net[order])])
    least = extra[above > below].min()
    cut = np.where(extra == least, above - below, -np.inf).argmax()
    middle = np.concatenate([[-beyond], ranked, [beyond]])[cut : cut + 2].mean()
    return int(least), float(np.clip(middle, below[cut], above[cut]))


def with_best_intercept(instance: ErmInstance, weights: Floats) -> Classifier:
    points = instance.points
    reach = instance.cost.reach(weights)
    scores, noise = final_scores(Classifier(weights, 0.0), points.features, points.rewards, reach)
    swayed = np.isfinite(scores)
    _, threshold = best_cut(scores[swayed], noise[swayed], points.net[swayed])
    return Classifier(weights, 0.0 - threshold)


def majority(instance: ErmInstance) -> Classifier:
    """The classifier that gives everyone the commoner label, so that nobody moves."""
    return Classifier(np.zeros(len(instance.names)), 1.0 if instance.labels.mean() >= 0.5 else -1.0)


def score(instance: ErmInstance, classifier: Classifier) -> ErmResult:
    points = instance.points
    responses = respond(instance.cost, classifier, points.features, points.rewards)
    before, after = responses.before, responses.after
    rows = points.positives + points.negatives
    errors = points.errors(after)
    result = no_classifier(instance)
    result.details["classifier"] = {
        "features": list(instance.names),
        "weights": (classifier.weights + 0.0).tolist(),
        "intercept": float(classifier.intercept),
    }
    result.details["outcome"] = {
        "rows": len(instance.labels),
        "errors": errors,
        "error_rate": errors / len(instance.labels),
        "false_positives": int(points.negatives[after].sum()),
        "false_negatives": int(points.positives[~after].sum()),
        "accepted": int(rows[after].sum()),
        "moved_up": int(rows[after & ~before].sum()),
        "moved_down": int(rows[~after & before].sum()),
        "cost_of_moves": float(rows @ responses.costs),
        "errors_without_moves": points.errors(before),
    }
    return replace(result, objective=errors)


def no_classifier(instance: ErmInstance) -> ErmResult:
    baseline = instance.baseline_errors
    details = ErmDetails(classifier=None, baseline={"errors": baseline}, outcome=None)
    return Scored(instance=instance, objective=None, maximise=False, reference=baseline, details=details)


def unpack(result: ErmResult) -> tuple[Classifier, ErmOutcome]:
    terms, outcome = result.details["classifier"], result.details["outcome"]
    if terms is None or outcome is None:
        raise InputError(f"the result is {result.status}, and has no classifier to show")
    return Classifier(np.array(terms["weights"]), terms["intercept"]), outcome
