"""Held-out error: each method is fitted again without a fold of the rows, and scored on that fold."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.family import Appendix
from milp_mech.core.settings import Settings
from milp_mech.core.text import TextTable
from milp_mech.erm import game
from milp_mech.erm.data import Counts, ErmInstance
from milp_mech.erm.heuristics import METHODS, Learners
from milp_mech.erm.optimum import search

FOLDS = 5
# The effort for each fold's optimum, where no proof ends it sooner.
ROUNDS = 20
# The share of a comparison's time that is kept for the heuristics and the folds.
RESERVED = 0.3


@dataclass
class CrossValidation:
    folds_planned: int
    folds: int = 0
    folds_proved: int = 0
    rows: int = 0
    error_rate: dict[str, float] = field(default_factory=dict)  # by method


def appendix(instance: ErmInstance, results: Mapping[str, game.ErmResult], settings: Settings) -> Appendix:
    held_out = cross_validate(instance, settings)
    rows = [
        [name, _percent(game.unpack(result)[1]["error_rate"]), _percent(held_out.error_rate.get(name))]
        for name, result in results.items()
    ]
    dimension = len(instance.names) + 1
    capacity = (
        f"The strategic VC dimension of these classifiers is at most d + 1 = {dimension}, as without "
        "moves. The rows needed to learn one grow linearly with it; the theorem gives no constant."
    )
    blocks = (TextTable(["method", "training error", "held-out error"], rows), _account(held_out), capacity)
    return Appendix({"held_out": asdict(held_out), "strategic_vc_dimension_bound": dimension}, blocks)


def cross_validate(instance: ErmInstance, settings: Settings) -> CrossValidation:
    """As many folds as the time allows. Every method is scored on the same rows."""
    clock, fold_of = settings.clock, assign_folds(instance)
    done = CrossValidation(min(FOLDS, len(fold_of)) if len(fold_of) > 1 else 0)
    errors: Counter[str] = Counter()
    for fold in range(done.folds_planned):
        train, test = instance.subset(fold_of != fold), instance.subset(fold_of == fold)
        start = time.monotonic()
        learners = Learners(train, clock)
        fitted = {method: learners[method] for method in METHODS if not clock.expired}
        if clock.expired:
            break
        # The heuristics of the folds to come go first, and may take half as long again as these did.
        left = done.folds_planned - fold
        spare = clock.remaining - 1.5 * (time.monotonic() - start) * (left - 1)
        share = Settings(settings.gap, clock=clock.at_most(spare / left))
        best, bound = search(train, share, ROUNDS, learners)
        for name, classifier in {OPTIMAL: best.solution, **fitted}.items():
            errors[name] += game.count_errors(test, classifier)
        done.folds += 1
        done.folds_proved += best.errors - bound <= settings.tolerance(best.errors)
        done.rows += len(test.labels)
    return replace(done, error_rate={name: count / done.rows for name, count in errors.items()})


def assign_folds(instance: ErmInstance) -> Counts:
    """Folds with like shares of each label. Rows are sorted first, so their order does not matter."""
    order = np.lexsort((instance.labels, instance.points.of_row))
    order = np.random.default_rng(0).permutation(order)
    order = order[np.argsort(instance.labels[order], kind="stable")]
    return np.argsort(order) % FOLDS


def _account(done: CrossValidation) -> str:
    if not done.folds_planned:
        return "One row leaves none to hold out."
    if not done.folds:
        return "The time limit left no time to measure held-out error."
    text = f"Held-out error is from {done.folds_planned}-fold cross-validation"
    if done.folds < done.folds_planned:
        text += f", of which {done.folds} folds ({done.rows:,} rows) fitted in the time"
    text += "."
    if unproved := done.folds - done.folds_proved:
        text += f" In {unproved} of them, the best classifier found stands in for the optimum."
    return f"{text} The fewest training errors need not give the fewest on new rows."


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.1%}"
