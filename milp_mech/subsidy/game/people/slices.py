"""A density as thin slices, each of which acts like one person."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from milp_mech.core.tolerances import CLEAR_OF_TIES
from milp_mech.core.types import Floats, Indices
from milp_mech.subsidy.data.people import People
from milp_mech.subsidy.data.piecewise import spans

# A slice whose ends act differently is cut into this many parts, this many times.
_PARTS, _ROUNDS = 16, 5
# No more slices than this are cut in a round. Only ties that rounding decides make so many differ.
_MOST_CUT = 512
# Where pieces overlap, as they do for a spread of costs, up to this many layers get their own slices.
_MOST_LAYERS = 8
INSIDE = 1 - CLEAR_OF_TIES


def between(people: People, low: Floats | float, high: float) -> People:
    """Those with scores from `low` up to, but not at, `high`."""
    if people.span is None:
        return people.take((people.score >= low) & (people.score < high))
    with np.errstate(all="ignore"):
        start, stop = ((end - people.score) / people.span[0] for end in (low, high))
    start, stop = (np.clip(np.nan_to_num(place, nan=-1), -1, 1) for place in (start, stop))
    piece = np.flatnonzero(start < stop)
    return people.sliced(piece, start[piece], stop[piece])


def thinly(people: People, count: int) -> People:
    """About `count` slices for each layer, none of them wide or heavy. Atoms stay whole."""
    assert people.span is not None
    half = people.span[0]
    if not half.any():
        return people
    layers = min(2 * half.sum() / ((people.score + half).max() - (people.score - half).min()), _MOST_LAYERS)
    share = (half / half.sum() + (half > 0) * people.mass / people.mass.sum()) / 2
    return cut(people, np.maximum(np.ceil(count * max(layers, 1) * share), 1).astype(np.intp))


def alike(people: People, conduct: Callable[[People], Indices]) -> People:
    """Cut finer, until both ends of each slice have the same `conduct`, or it has next to no mass."""
    done = []
    for _ in range(_ROUNDS):
        differs = np.not_equal(*np.split(conduct(ends(people)), 2))
        differs[np.flatnonzero(differs)[np.argsort(-people.mass[differs], kind="stable")[_MOST_CUT:]]] = False
        done.append(people.take(~differs))
        people = cut(people.take(differs), np.full(np.count_nonzero(differs), _PARTS))
        if not len(people):
            break
    return joined([*done, people])


def ends(people: People) -> People:
    """Agents just inside the start of each slice, and then those just inside its end."""
    return joined([people.at(-INSIDE), people.at(INSIDE)])


def quadrature(people: People) -> People:
    """Two agents for each slice, at Gauss's points."""
    agents = joined([people.at(sign / np.sqrt(3)) for sign in (-1, 1)])
    return replace(agents, mass=np.tile(people.mass / 2, 2), span=None)


def joined(several: list[People]) -> People:
    """Parts of one group."""
    parts = [part for part in several if len(part)] or several[:1]
    arrays: dict[str, Any] = {}
    for name, value in parts[0].arrays.items():
        each = [np.broadcast_to(getattr(part, name), (*value.shape[:-1], len(part))) for part in parts]
        shared = value.shape[-1] == 1 and all(getattr(part, name) is value for part in parts)
        arrays[name] = value if shared and len(parts[0]) > 1 else np.concatenate(each, axis=-1)
    return replace(parts[0], **arrays)


def cut(people: People, parts: Indices) -> People:
    piece, number = spans(0 * parts, parts)
    width = 2 / parts[piece]
    return people.sliced(piece, number * width - 1, (number + 1) * width - 1)
