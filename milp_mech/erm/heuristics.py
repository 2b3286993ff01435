"""The polynomial-time learners that the optimum is compared with."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.erm import game
from milp_mech.erm.descent import descend, hinge, local_search
from milp_mech.erm.game import Classifier
from milp_mech.erm.instance import ErmInstance
from milp_mech.erm.space import Space, spaces

METHODS = ("logistic", "logistic-threshold", "strategic-hinge", "hinge-threshold", "local-search")


class Learners:
    """Each method's classifier for one instance. Later methods start from the earlier ones."""

    def __init__(self, instance: ErmInstance, clock: Clock) -> None:
        self.instance, self.clock = instance, clock

    def __getitem__(self, method: str) -> Classifier:
        if self.instance.baseline_errors == 0:
            return game.majority(self.instance)
        return getattr(self, method.replace("-", "_"))

    @cached_property
    def logistic(self) -> Classifier:
        """Logistic regression on standardised features, which ignores that people move."""
        from sklearn.linear_model import LogisticRegression

        points = self.instance.points
        counts = np.column_stack([points.negatives, points.positives])
        point, label = np.nonzero(counts)
        features, weights = points.features[point], counts[point, label]
        mean = np.average(features, axis=0, weights=weights)
        deviation = np.sqrt(np.average((features - mean) ** 2, axis=0, weights=weights))
        deviation[(np.ptp(features, axis=0) == 0) | (deviation == 0)] = np.inf
        fit = LogisticRegression(max_iter=1000).fit((features - mean) / deviation, label, weights)
        slopes = fit.coef_[0] / deviation
        return Classifier(slopes, float(fit.intercept_[0] - slopes @ mean))

    @cached_property
    def logistic_threshold(self) -> Classifier:
        """The same weights, with the threshold that is best after the moves."""
        return game.with_best_intercept(self.instance, self.logistic.weights)

    @cached_property
    def strategic_hinge(self) -> Classifier:
        """A local minimum of the hinge loss of the scores after the moves."""
        found = [self._hinge(space) for space in spaces(self.instance, netted=False) if not space.trivial]
        return self._best(found)

    @cached_property
    def hinge_threshold(self) -> Classifier:
        return game.with_best_intercept(self.instance, self.strategic_hinge.weights)

    @cached_property
    def local_search(self) -> Classifier:
        """Exact line searches on the errors, from both classifiers with their best thresholds."""
        starts = [self.logistic_threshold, self.hinge_threshold]
        random = np.random.default_rng(0)
        found = [
            space.classifier(local_search(space, space.direction_of(start.weights), random, self.clock))
            for space in spaces(self.instance)
            if not space.trivial
            for start in starts
        ]
        return self._best([*starts, *found])

    def _hinge(self, space: Space) -> Classifier:
        start = space.direction_of(self.logistic.weights)
        direction, threshold = descend(space, hinge, start, float(np.median(space.scores(start))), self.clock)
        return Classifier(space.basis @ direction, space.intercept(direction, threshold))

    def _best(self, found: list[Classifier]) -> Classifier:
        return min(found, key=partial(game.count_errors, self.instance), default=game.majority(self.instance))


def heuristics(instance: ErmInstance) -> dict[str, Callable[[ErmInstance], Classifier]]:
    """Each method starts afresh, so that its time includes the methods that it builds on."""
    return {method: partial(_learn, method) for method in METHODS}


def _learn(method: str, instance: ErmInstance) -> Classifier:
    return Learners(instance, Clock())[method]
