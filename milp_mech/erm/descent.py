"""Improving a direction: on a smooth stand-in for the errors, or on the errors themselves."""

from collections.abc import Callable

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.settings import Clock
from milp_mech.erm.game import best_cut
from milp_mech.erm.space import Space, spread

# A loss maps margins to their values and slopes.
Loss = Callable[[Floats], tuple[Floats, Floats]]
HINGE_ROUNDING = 0.05
MAX_ITERATIONS = 100
# One local search sorts at most about this many scores.
MAX_SCORES = 10_000_000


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
    scale = np.where(space.spreads > 0, space.spreads, 1.0)
    unit = space.points / scale
    values, vectors = np.linalg.eigh(unit.T @ unit / len(unit))
    return vectors / np.sqrt(np.maximum(values, 0) + 0.01) / scale[:, None]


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
    moving = np.abs(rates) > 1e-9 * spread(rates)
    crossings = -margins[moving] / rates[moving]
    net = np.where(rates > 0, -space.net, space.net)[moving]
    trial = direction + change * best_cut(crossings, 1e-9 * np.abs(crossings), net)[1]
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
