"""The learners that the optimum is compared with, and the local searches that also feed the incumbent."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats
from milp_mech.erm import game
from milp_mech.erm.data import ErmInstance
from milp_mech.erm.game import Classifier
from milp_mech.erm.space import Space, spaces, spread

METHODS = ("logistic", "logistic-threshold", "strategic-hinge", "hinge-threshold", "local-search")
# A loss maps margins to their values and slopes.
Loss = Callable[[Floats], tuple[Floats, Floats]]
HINGE_ROUNDING = 0.05
MAX_ITERATIONS = 100
# One local search sorts at most about this many scores.
MAX_SCORES = 10_000_000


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


def hinge(margins: Floats) -> tuple[Floats, Floats]:
    """max(0, 1 - margin), with its corner rounded so that it has a gradient."""
    short = np.maximum(1 - margins, 0)
    slope = np.minimum(short / HINGE_ROUNDING, 1)
    return slope * (short - slope * HINGE_ROUNDING / 2), -slope


def soft_error(margins: Floats) -> tuple[Floats, Floats]:
    wrong = (1 - np.tanh(margins)) / 2
    return wrong, -2 * wrong * (1 - wrong)


def descend(
    space: Space, loss: Loss, direction: Floats, threshold: float, clock: Clock
) -> tuple[Floats, float]:
    """Minimise the mean loss of the margins after the moves, by L-BFGS."""
    from scipy.optimize import minimize

    sign, shares = np.sign(space.net), np.abs(space.net) / np.abs(space.net).sum()
    points, rewards, whitening = space.points, space.rewards, _whitening(space)

    def objective(parameters: Floats) -> tuple[float, Floats]:
        trial = whitening @ parameters[1:]
        values, slopes = loss(sign * (points @ trial + rewards * space.reach(trial) - parameters[0]))
        pull = shares * sign * slopes
        gradient = pull @ points + pull @ rewards * space.slope(trial)
        return shares @ values, np.append(-pull.sum(), gradient @ whitening)

    def poll(_: Floats) -> None:
        if clock.expired:
            raise StopIteration

    start = np.append(threshold, np.linalg.solve(whitening, direction))
    options = {"maxiter": MAX_ITERATIONS, "maxfun": 2 * MAX_ITERATIONS}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", callback=poll, options=options).x
    return whitening @ found[1:], float(found[0])


def _whitening(space: Space) -> Floats:
    """A basis of directions whose scores are uncorrelated and of one size."""
    unit = space.points / space.units
    values, vectors = np.linalg.eigh(unit.T @ unit / len(unit))
    return vectors / np.sqrt(np.maximum(values, 0) + 0.01) / space.units[:, None]


def local_search(space: Space, direction: Floats, random: np.random.Generator, clock: Clock) -> Floats:
    """Turn the boundary about one axis at a time, to the best angle, until that stops helping."""
    errors, threshold = space.cut(direction)
    patience = idle = 10 + 4 * space.dimension
    scale = np.where(space.spreads > 0, space.spreads, np.inf)
    for turn in range(MAX_SCORES // (len(space.net) + 2000)):
        if not idle or clock.expired:
            break
        # Single features in turn, and between them a few at random.
        change = random.normal(size=space.dimension) * (random.random(space.dimension) < 3 / space.dimension)
        if turn % 2 == 0:
            change = np.arange(space.dimension) == turn // 2 % space.dimension
        trial = _best_turn(space, direction, threshold, change / scale, random)
        trial_errors, trial_threshold = space.cut(trial)
        idle = patience if trial_errors < errors else idle - 1
        if trial_errors <= errors:
            direction, errors, threshold = trial, trial_errors, trial_threshold
    return direction


def _best_turn(
    space: Space, direction: Floats, threshold: float, change: Floats, random: np.random.Generator
) -> Floats:
    """Add the best multiple of `change`, pivoting on a point near the boundary, with the reach linear."""
    margins = space.scores(direction) - threshold
    rates = space.points @ change + space.rewards * (space.slope(direction) @ change)
    candidates = random.integers(len(rates), size=10)
    rates -= rates[candidates[np.abs(margins[candidates]).argmin()]]
    moving = np.abs(rates) > TIE * spread(rates)
    crossings = -margins[moving] / rates[moving]
    net = np.where(rates > 0, -space.net, space.net)[moving]
    trial = direction + change * game.best_cut(crossings, TIE * np.abs(crossings), net)[1]
    return trial / (np.abs(trial).max() or 1.0)


def restart(space: Space, direction: Floats, random: np.random.Generator, clock: Clock) -> Floats:
    """Leave a local optimum: shake the direction, soften the errors, and harden them again."""
    size = spread(space.scores(direction)) or 1.0
    shake = _whitening(space) @ random.normal(size=space.dimension) / np.sqrt(space.dimension)
    direction = direction / size + shake * 10 ** random.uniform(-2, 0.3)
    sharpness = 10 ** random.uniform(0, 1.5)
    threshold = space.cut(direction)[1]
    direction, _ = descend(space, soft_error, sharpness * direction, sharpness * threshold, clock)
    return local_search(space, direction, random, clock)
