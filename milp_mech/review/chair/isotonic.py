"""The isotonic mechanism (Su 2021) and its weighted form (Wu, Xu, Guo and Su 2023), on arrays."""

from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from numbers import Integral
from typing import Literal, TypeGuard, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from milp_mech.core.errors import InputError, SolverError
from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import HIGHS_RESOLUTION, INDISTINCT, LAST_DIGITS
from milp_mech.core.types import Floats, Indices
from milp_mech.review.data import MAX_VALUE

Paper = TypeVar("Paper", int, str)  # a position or a name
Ranking = Iterable[int | Iterable[int]]
# What becomes of an answer that does not rank a whole block. None refuses it.
Incomplete = Literal["pool", "keep"] | None
CHOICE = (
    "choose --incomplete pool, which takes such an answer as a tie of all its block's papers, so that truth "
    "stays the best answer; or --incomplete keep, which leaves unranked papers their scores, and so rewards "
    'withholding (in Python, incomplete="pool" or "keep")'
)


def isotonic(scores: ArrayLike, ranking: Ranking, *, incomplete: Incomplete = None) -> Floats:
    """The nearest scores, in squared error, that agree with a ranking.

    `ranking` lists positions in `scores`, best first. An inner list is a tie, and gets one score. If it
    leaves a position out, `incomplete` must say whether to "pool" all the scores or to "keep" that one.
    """
    check_incomplete(incomplete)
    values = _numbers(scores, "scores")
    ranks = np.full(len(values), np.nan)
    for rank, tier in enumerate(tiers_of(ranking, "ranking")):
        for entry in tier:
            position = _position(entry, len(values), "ranking")
            if not np.isnan(ranks[position]):
                raise InputError(f"ranking: lists {position} twice")
            ranks[position] = rank
    if len(values) > 1 and np.isnan(ranks).any() and incomplete != "keep":
        if incomplete is None:
            raise InputError(f"ranking: leaves out the position {np.isnan(ranks).argmax()}; {CHOICE}")
        return pooled(values)
    return fit_ranks(values, ranks)


def partial_isotonic(scores: ArrayLike, pairs: Iterable[Sequence[int]]) -> Floats:
    """The same for any partial order, given as (better, worse) positions in `scores`.

    This is a fit, and not a truthful mechanism: an owner who may choose the pairs gains by giving none.
    """
    values = _numbers(scores, "scores")
    edges = []
    for pair in tiers_of(pairs, "pairs"):
        if len(pair) != 2:
            raise InputError(f"pairs: each must be (better, worse), not {pair!r:.60}")
        edges.append((_position(pair[0], len(values), "pairs"), _position(pair[1], len(values), "pairs")))
    if cycle := find_cycle(edges):
        raise InputError(f"pairs: contradict each other: {' > '.join(map(str, cycle))}")
    return fit_pairs(values, edges)


def weighted_isotonic(
    scores: ArrayLike,
    rankings: Iterable[Ranking],
    weights: ArrayLike | None = None,
    *,
    incomplete: Incomplete = None,
) -> Floats:
    """The weighted mean of each ranking's `isotonic` scores. An owner who is silent has the ranking []."""
    values = _numbers(scores, "scores")
    fits = [isotonic(values, ranking, incomplete=incomplete) for ranking in rankings]
    shares = np.ones(len(fits)) if weights is None else _numbers(weights, "weights")
    if len(shares) != len(fits) or (shares < 0).any():
        raise InputError(f"weights: must be {len(fits)} numbers of 0 or more, one for each ranking")
    return blend(values, fits, shares.tolist())


def check_incomplete(incomplete: object) -> None:
    if incomplete not in (None, "pool", "keep"):
        raise InputError(f'incomplete: must be "pool" or "keep", not {incomplete!r:.60}')


def fit_ranks(scores: Floats, ranks: Floats) -> Floats:
    """Lower ranks are better, equal ranks get one score, and NaN is unranked."""
    from scipy.optimize import isotonic_regression

    ranked, fitted = ~np.isnan(ranks), scores.copy()
    _, tier, sizes = np.unique(ranks[ranked], return_inverse=True, return_counts=True)
    means = np.bincount(tier, scores[ranked]) / sizes
    if (np.diff(means) > 0).any():
        means = isotonic_regression(means, weights=sizes, increasing=False).x
    fitted[ranked] = means[tier]
    return fitted


def pooled(scores: Floats) -> Floats:
    """The fit to a tie of all. Every other fit is more spread out, so no convex utility prefers this one."""
    return np.full(len(scores), scores.mean())


def fit_pairs(scores: Floats, pairs: Iterable[tuple[int, int]]) -> Floats:
    """Minimise |x - scores|^2 with x[better] >= x[worse], as a convex QP."""
    better, worse = np.array(sorted(set(pairs)), dtype=np.intp).reshape(-1, 2).T
    if (scores[better] >= scores[worse]).all():
        return scores.copy()
    spread = np.ptp(scores)
    binding = _multipliers((scores - scores.mean()) / spread, better, worse) > INDISTINCT
    # Items that binding pairs link share their mean score, which rids the answer of solver tolerances.
    pool = _linked(len(scores), better[binding], worse[binding])
    fitted = (np.bincount(pool, scores) / np.bincount(pool))[pool]
    if (fitted[worse] - fitted[better]).max() > HIGHS_RESOLUTION * spread + LAST_DIGITS * np.abs(
        scores
    ).max():
        raise SolverError("the adjusted scores break the partial order that they were fitted to")
    return fitted


def blend(scores: Floats, fits: Sequence[Floats], weights: Sequence[float]) -> Floats:
    """The weighted mean of `fits`, written so that a score on which all agree comes back exactly."""
    if not any(weights):
        return scores.copy()
    if len(fits) == 1:
        return fits[0]
    first = fits[int(np.argmax(weights))]
    return first + np.average(np.array(fits) - first, axis=0, weights=weights)


def sorter_of(pairs: Iterable[tuple[Paper, Paper]]) -> TopologicalSorter[Paper]:
    """Sorts the papers of (better, worse) pairs from the best to the worst."""
    sorter: TopologicalSorter[Paper] = TopologicalSorter()
    for better, worse in pairs:
        sorter.add(worse, better)
    return sorter


def find_cycle(pairs: Iterable[tuple[Paper, Paper]]) -> list[Paper]:
    """Items that are each better than the next, and end where they start; or an empty list."""
    try:
        sorter_of(pairs).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def tiers_of(ranking: object, key: str) -> list[list[object]]:
    """A ranking from best to worst, with each entry as a list of tied items."""
    if not is_list(ranking) or isinstance(ranking, set | frozenset | dict):
        raise InputError(f"{key}: must be a list, not {ranking!r:.60}")
    return [list(entry) if is_list(entry) else [entry] for entry in ranking]


def _multipliers(scores: Floats, better: Indices, worse: Indices) -> Floats:
    from milp_mech.search.highs import solve_program
    from milp_mech.search.program import Program

    count, rows = len(scores), len(better)
    program = Program(
        maximise=False,
        cost=-2 * scores,
        squares=np.ones(count),
        lower=np.full(count, -np.inf),
        upper=np.full(count, np.inf),
        integer=np.zeros(count, dtype=bool),
        rows=np.tile(np.arange(rows), 2),
        columns=np.concatenate([better, worse]),
        values=np.repeat([1.0, -1.0], rows),
        row_lower=np.zeros(rows),
        row_upper=np.full(rows, np.inf),
    )
    duals = solve_program(program, Clock.lasting(60), qp_regularization_value=0.0).duals
    if duals is None:
        raise SolverError(f"HiGHS did not fit a partial order of {rows:,} pairs within a minute")
    return duals


def _linked(count: int, heads: Indices, tails: Indices) -> Indices:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(heads)), (heads, tails)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def is_list(value: object) -> TypeGuard[Iterable[object]]:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _numbers(values: ArrayLike, key: str) -> Floats:
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if array.ndim != 1 or not (np.abs(array) <= MAX_VALUE).all():
        raise InputError(f"{key}: must be a list of finite numbers, up to {MAX_VALUE:g} in size")
    return array


def _position(value: object, count: int, key: str) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or not 0 <= int(value) < count:
        raise InputError(f"{key}: {value!r:.60} is not a position in scores, from 0 to {count - 1}")
    return int(value)
