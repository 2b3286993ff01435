"""Groups that `where` picks by the rule's score, which is known only once their rows are read."""

from dataclasses import replace

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.tolerances import ROUNDING
from milp_mech.subsidy.discretize.exact import point_moments
from milp_mech.subsidy.reading.populations import Finite, Members, project
from milp_mech.subsidy.reading.rows import RANGE_TESTS
from milp_mech.subsidy.reading.rule import Score


def awaits_scores(members: Members | None) -> bool:
    return isinstance(members, Finite) and members.rows is not None and members.rows.band is not None


def within_band(members: Finite, score: Score | None, key: str) -> Finite:
    """`score` is None where the weights are yet to be chosen."""
    rows = members.rows
    assert rows is not None and rows.band is not None
    if score is None:
        raise InputError(f"{key}: needs rule.weights as numbers")
    scores = project(members.points, score.weights) + score.intercept
    rounding = ROUNDING * (project(np.abs(members.points), np.abs(score.weights)) + abs(score.intercept))
    kept = np.ones(len(scores), bool)
    for test, end in rows.band.items():
        kept &= RANGE_TESTS[test](np.where(np.abs(scores - end) <= rounding, end, scores), end)
    if not members.weights[kept].any():
        raise InputError(
            f"{key}: no row meets it; their scores run from {scores.min():g} to {scores.max():g}"
        )
    chosen = rows.chosen.copy()
    chosen[rows.chosen] = kept
    points, weights = members.points[kept], members.weights[kept]
    return Finite(*point_moments(points, weights), points, weights, replace(rows, chosen=chosen, band=None))
