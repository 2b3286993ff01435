"""The default solver: bound boxes of directions, and improve the incumbent in between."""

from collections.abc import Iterator

import numpy as np

from milp_mech.erm import game
from milp_mech.erm.clocks import share_of
from milp_mech.erm.descent import restart
from milp_mech.erm.directions import Incumbent, Search
from milp_mech.erm.heuristics import METHODS, Learners
from milp_mech.erm.instance import ErmInstance
from milp_mech.erm.pairs import pair_bound
from milp_mech.erm.space import Space, spaces
from milp_mech.settings import Clock, Settings

# Effort is counted in scores swept, not seconds, so that a finished run is the same on every machine.
# Most proofs end within this much, and so never pay for importing scipy and scikit-learn.
HEAD_START = 400_000_000
# With more features than this a proof is unlikely, and the effort goes to the classifier.
FEW_FEATURES = 7


def search(
    instance: ErmInstance, settings: Settings, fitted: Learners | None = None
) -> tuple[game.Classifier, int]:
    """The best classifier found, and a bound on the errors of every classifier."""
    best = Incumbent(game.majority(instance), instance.baseline_errors)
    if fitted is not None:
        best.keep(fitted[METHODS[-1]], game.count_errors(instance, fitted[METHODS[-1]]))
    searches = []
    for space in spaces(instance):
        if not space.trivial:
            searches.append(Search(space, best, settings.clock))
        elif space.dimension:
            best.offer(space, np.ones(space.dimension))
    steps = _steps(fitted or Learners(instance, settings.clock), searches, best, settings.clock)
    while True:
        bound = min((each.bound for each in searches), default=best.errors)
        settings.progress(best.errors, bound)
        settled = best.errors - bound <= settings.tolerance(best.errors)
        if settled or settings.clock.expired or all(each.finished for each in searches):
            return best.classifier, bound
        next(steps)


def _steps(learners: Learners, searches: list[Search], best: Incumbent, clock: Clock) -> Iterator[None]:
    """Do the work in short pieces, for as long as some search is unfinished."""
    instance, random = learners.instance, np.random.default_rng(0)
    few = len(instance.names) <= FEW_FEATURES
    for each in searches:
        best.offer(each.space, _first_guess(each.space))
        yield
    if few:
        yield from _bound(searches, HEAD_START)
    for method in METHODS:
        best.keep(learners[method], game.count_errors(instance, learners[method]))
        yield
    for each in searches:
        each.floor = pair_bound(each.space, share_of(clock, 0.25))
        yield
    while True:
        for space in [each.space for each in searches if not each.finished]:
            start = space.direction_of(best.classifier.weights)
            best.offer(space, restart(space, start, random, clock))
            yield
        size = len(instance.points.rewards) + 2000
        yield from _bound(searches, size * (40_000 if few else 1_000))


def _bound(searches: list[Search], effort: int) -> Iterator[None]:
    target = sum(each.work for each in searches) + effort
    while sum(each.work for each in searches) < target:
        min((each for each in searches if not each.finished), key=lambda each: each.work).step()
        yield


def _first_guess(space: Space) -> np.ndarray:
    """The direction of the least-squares fit to the labels."""
    scale = np.where(space.spreads > 0, space.spreads, 1.0)
    design = np.column_stack([space.points / scale, space.rewards, np.ones(len(space.net))])
    weighted = design.T * np.abs(space.net)
    return np.linalg.lstsq(weighted @ design, design.T @ space.net)[0][:-2] / scale
