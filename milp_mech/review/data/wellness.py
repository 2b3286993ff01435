"""The convex worth w(l) of a block of l items, and what it promises of the greedy algorithm."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milp_mech.core.errors import InputError, suggestion
from milp_mech.core.schema import is_real
from milp_mech.core.tolerances import LONG_ROUNDING, SUM_ROUNDING
from milp_mech.core.types import Floats

MAX_POWER = 20
MAX_VALUE = 1e100


@dataclass(frozen=True, eq=False)
class Wellness:
    name: str
    values: Floats  # w(0), w(1), ... up to the largest possible block
    guarantee: float | None  # inf of w(l) / (l w'(l)) over l >= 2; None where w is negative

    @cached_property
    def gains(self) -> Floats:
        """What a block is worth above its items standing alone: g(l) = w(l) - l w(1)."""
        # Summed from the bends, so that a straight stretch gains exactly nothing.
        return np.concatenate([[0], self.bends.cumsum().cumsum()[:-1]])

    @cached_property
    def bends(self) -> Floats:
        """The second differences d(t), so that g(l) is the sum of d(t) (l - t) over t < l."""
        return np.maximum(_bends(self.values), 0)

    @cached_property
    def step(self) -> float:
        """A number of which every gain is a multiple, so that bounds round down to it; or else 0."""
        bends = self.bends[self.bends > 0]
        if not len(bends):
            return 0.0
        multiples = bends / bends.min()
        return float(bends.min()) if np.abs(multiples - multiples.round()).max() < LONG_ROUNDING else 0.0


def check_wellness(spec: object) -> None:
    """Refuse anything but a known name, a power, or the values of a convex function from w(0) = 0."""
    if isinstance(spec, list):
        _check_values(spec)
    elif is_real(spec):
        if not 1 <= spec <= MAX_POWER:
            raise InputError(
                f"a power must be from 1 (below which w is not convex) to {MAX_POWER}, not {spec}"
            )
    elif not isinstance(spec, str) or spec not in ("square", "excess"):
        raise InputError(
            f'must be "square", "excess", a power or a list of values, not {spec!r:.60}'
            + suggestion(str(spec), ["square", "excess"])
        )


def tabulate_wellness(spec: str | float | Sequence[float], largest: int) -> Wellness:
    """A checked `spec`, for blocks of up to `largest` items."""
    sizes = np.arange(largest + 1.0)
    if spec == "excess":
        return Wellness("max(l - 1, 0)", np.maximum(sizes - 1, 0), 1 / 2)
    if isinstance(spec, str | int | float):
        power = 2 if spec == "square" else float(spec)
        return Wellness(f"l^{power:g}", sizes**power, 1 / power)
    if len(spec) <= largest:
        raise InputError(
            f"wellness: ends at w({len(spec) - 1}), but a block can hold {largest} items; "
            f"list w(0) to w({largest})"
        )
    values = np.array(spec[: largest + 1], dtype=float)
    return Wellness("the listed values", values, _guarantee(values))


def _guarantee(values: Floats) -> float | None:
    """The theorem's ratio, with w'(l) = w(l) - w(l - 1)."""
    if values[1] < 0:
        return None
    slopes = np.diff(values, prepend=0)
    sizes = np.flatnonzero(slopes > 0)
    return float(np.min(values[sizes] / (sizes * slopes[sizes]), initial=1))


def _check_values(values: list[object]) -> None:
    for size, value in enumerate(values):
        if not is_real(value) or not abs(value) <= MAX_VALUE:
            raise InputError(f"w({size}) must be a number up to {MAX_VALUE:g} in size, not {value!r:.60}")
    if len(values) < 2 or values[0] != 0:
        raise InputError("a list gives w(0), w(1), w(2) and so on, and starts with w(0) = 0")
    for size in np.flatnonzero(_bends(np.array(values, dtype=float)) < 0)[:1]:
        raise InputError(f"must be convex, but rises less after w({size}) = {values[size]:g} than before it")


def _bends(values: Floats) -> Floats:
    bends = np.diff(values, 2)
    noise = SUM_ROUNDING * (np.abs(values[:-2]) + np.abs(values[2:]))
    return np.concatenate([[0], np.where(np.abs(bends) > noise, bends, 0), [0]])
