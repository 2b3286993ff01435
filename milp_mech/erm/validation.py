"""Held-out error: each method is fitted again without a fold of the rows, and scored on that fold."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.family import Appendix
from milp_mech.core.scored import AnyScored
from milp_mech.core.settings import Settings, Share
from milp_mech.core.text import Block, Table
from milp_mech.erm import game
from milp_mech.erm.cost import Counts
from milp_mech.erm.heuristics import METHODS, Learners
from milp_mech.erm.instance import ErmInstance
from milp_mech.erm.search import search

FOLDS = 5
# The effort for each fold's optimum, where no proof ends it sooner.
ROUNDS = 20
# The share of a comparison's time that is kept for the heuristics and the folds.
RESERVED = 0.3


def appendix_share(instance: ErmInstance) -> float:
    return RESERVED


def appendix(instance: ErmInstance, results: Mapping[str, AnyScored], settings: Settings) -> Appendix:
    held_out = cross_validate(instance, settings)
    rates = held_out["error_rate"]
    rows = [
        [name, _percent(result.details["outcome"]["error_rate"]), _percent(rates.get(name))]
        for name, result in results.items()
    ]
    dimension = len(instance.names) + 1
    capacity = (
        f"The strategic VC dimension of these classifiers is at most d + 1 = {dimension}, as without "
        "moves. The rows needed to learn one grow linearly with it; the theorem gives no constant."
    )
    blocks: list[Block] = [
        Table(["method", "training error", "held-out error"], rows),
        _account(held_out),
        capacity,
    ]
    return Appendix({"held_out": held_out, "strategic_vc_dimension_bound": dimension}, tuple(blocks))


def cross_validate(instance: ErmInstance, settings: Settings) -> dict[str, Any]:
    """As many folds as the time allows. Every method is scored on the same rows."""
    planned = min(FOLDS, len(instance.labels)) * (len(instance.labels) > 1)
    fold_of = assign_folds(instance)
    errors = dict.fromkeys([OPTIMAL, *METHODS], 0)
    folds = proved = rows = 0
    for fold in range(planned):
        fitted = _fit(instance.subset(fold_of != fold), settings, planned - fold)
        if fitted is None:
            break
        test = instance.subset(fold_of == fold)
        for name, classifier in fitted[0].items():
            errors[name] += game.count_errors(test, classifier)
        folds, proved, rows = folds + 1, proved + fitted[1], rows + len(test.labels)
    rates = {name: count / rows for name, count in errors.items()} if rows else {}
    return {
        "folds_planned": planned,
        "folds": folds,
        "folds_proved": proved,
        "rows": rows,
        "error_rate": rates,
    }


def assign_folds(instance: ErmInstance) -> Counts:
    """Folds with like shares of each label. Rows are sorted first, so their order does not matter."""
    order = np.lexsort((instance.labels, instance.points.of_row))
    order = np.random.default_rng(0).permutation(order)
    order = order[np.argsort(instance.labels[order], kind="stable")]
    return np.argsort(order) % FOLDS


def _fit(
    train: ErmInstance, settings: Settings, folds_left: int
) -> tuple[dict[str, game.Classifier], bool] | None:
    """Each method's classifier, and whether the optimum is proved. None if the time cut a heuristic short."""
    clock, start = settings.clock, time.monotonic()
    learners = Learners(train, clock)
    fitted = {method: learners[method] for method in METHODS if not clock.expired}
    if clock.expired:
        return None
    # The heuristics of the folds to come go first, and may take half as long again as these did.
    spare = clock.remaining - 1.5 * (time.monotonic() - start) * (folds_left - 1)
    own = Settings(settings.gap, clock=Share(clock, spare / folds_left))
    best, bound = search(train, own, ROUNDS, learners)
    errors = game.count_errors(train, best)
    return {OPTIMAL: best, **fitted}, errors - bound <= own.tolerance(errors)


def _account(held_out: Mapping[str, Any]) -> str:
    folds, planned, unproved = (
        held_out["folds"],
        held_out["folds_planned"],
        held_out["folds"] - held_out["folds_proved"],
    )
    if not planned:
        return "One row leaves none to hold out."
    if not folds:
        return "The time limit left no time to measure held-out error."
    text = f"Held-out error is from {planned}-fold cross-validation"
    text += (
        "."
        if folds == planned
        else f", of which {folds} folds ({held_out['rows']:,} rows) fitted in the time."
    )
    if unproved:
        text += f" In {unproved} of them, the best classifier found stands in for the optimum."
    return f"{text} The fewest training errors need not give the fewest on new rows."


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.1%}"
