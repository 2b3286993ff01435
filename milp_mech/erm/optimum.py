"""The default solver: bound boxes of directions, and improve the incumbent in between."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from milp_mech.core.settings import Clock, Settings, Status
from milp_mech.core.types import Floats
from milp_mech.erm.bounds.conflicts import conflict_bound
from milp_mech.erm.bounds.directions import BestClassifier, BoxSearch
from milp_mech.erm.data import ErmInstance
from milp_mech.erm.game import ErmResult, score
from milp_mech.erm.heuristics import METHODS, Learners, local_search, restart
from milp_mech.erm.space import Space, spaces

# Effort is counted in scores swept, not seconds, so that a finished run is the same on every machine.
# Most proofs end within the head start, and so never pay for importing scipy and scikit-learn.
FIRST_LOOK = 5_000_000
HEAD_START = 400_000_000
# With more features than this a proof is unlikely, and the effort goes to the classifier.
FEW_FEATURES = 7


def search(
    instance: ErmInstance, settings: Settings, rounds: int | None = None, fitted: Learners | None = None
) -> tuple[BestClassifier, int]:
    """The best classifier found, and a bound on the errors of every classifier.

    `rounds` limits the effort without the clock. `fitted` holds heuristics that have already run.
    """
    best = BestClassifier(instance)
    searches = []
    if fitted is not None:
        best.try_classifier(fitted[METHODS[-1]])
    for space in spaces(instance):
        if not space.trivial:
            best.try_direction(space, _first_guess(space))
            searches.append(BoxSearch(space, best, settings.clock))
        elif space.dimension:
            best.try_direction(space, np.ones(space.dimension))
    steps = _steps(fitted or Learners(instance, settings.clock), searches, best, rounds, settings.clock)
    while True:
        bound = min((each.bound for each in searches), default=best.errors)
        settings.progress(best.errors, bound)
        proved = best.errors - bound <= settings.tolerance(best.errors)
        finished = all(each.finished for each in searches)
        if proved or finished or settings.clock.expired or not next(steps, False):
            return best, bound


def solve_directions(instance: ErmInstance, settings: Settings, rounds: int | None = None) -> ErmResult:
    best, bound = search(instance, settings, rounds)
    result = score(instance, best.solution).certified(bound, settings.tolerance(best.errors), settings.clock)
    if result.status is Status.GRID_OPTIMAL and rounds is None:
        note = "some scores are too close to tell from rounding; round the data to close the gap"
        return result.noting(note)
    return result


def _steps(
    learners: Learners, searches: list[BoxSearch], best: BestClassifier, rounds: int | None, clock: Clock
) -> Iterator[bool]:
    """Do the work in short pieces. The caller stops asking when every search is finished."""
    instance, random = learners.instance, np.random.default_rng(0)
    few = len(instance.names) <= FEW_FEATURES

    def improve(method: Callable[[Space, Floats, np.random.Generator, Clock], Floats]) -> Iterator[bool]:
        for space in [each.space for each in searches if not each.finished]:
            best.try_direction(space, method(space, space.direction_of(best.solution.weights), random, clock))
            yield True

    if few:
        yield from _bound(searches, FIRST_LOOK)
        yield from improve(local_search)
        yield from _bound(searches, HEAD_START)
    for name in METHODS:
        best.try_classifier(learners[name])
        yield True
    for each in searches:
        each.floor = conflict_bound(each.space, clock.share(0.25))
        yield True
    for _ in count() if rounds is None else range(rounds):
        yield from improve(restart)
        yield from _bound(searches, (len(instance.points.rewards) + 2000) * (40_000 if few else 1_000))


def _bound(searches: list[BoxSearch], effort: int) -> Iterator[bool]:
    target = sum(each.brancher.work for each in searches) + effort
    while sum(each.brancher.work for each in searches) < target:
        min((each for each in searches if not each.finished), key=lambda each: each.brancher.work).step()
        yield True


def _first_guess(space: Space) -> Floats:
    """The direction of the least-squares fit to the labels."""
    design = np.column_stack([space.points / space.units, space.rewards, np.ones(len(space.net))])
    weighted = design.T * np.abs(space.net)
    return np.linalg.lstsq(weighted @ design, design.T @ space.net)[0][:-2] / space.units
