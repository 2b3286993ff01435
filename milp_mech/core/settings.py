"""How long and how closely to solve, the clock that enforces it, and the statuses that a solve ends with."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from numbers import Real
from typing import Any

from milp_mech.core.errors import InputError

DEFAULT_TIME_LIMIT = 60.0
DEFAULT_GAP = 1e-6


class Status(StrEnum):
    OPTIMAL = "optimal"  # the bound is within the gap
    GRID_OPTIMAL = "grid-optimal"  # best of the solutions in the model; only `bound` speaks of others
    TIME_LIMIT = "time-limit"
    INTERRUPTED = "interrupted"
    INFEASIBLE = "infeasible"
    EVALUATED = "evaluated"  # a heuristic's or a given solution


UNPROVED = (Status.GRID_OPTIMAL, Status.TIME_LIMIT, Status.INTERRUPTED)


@dataclass
class Clock:
    """A deadline that Ctrl-C brings forward to now. Long loops poll `expired`."""

    deadline: float = math.inf
    interrupted: bool = False

    @classmethod
    def lasting(cls, seconds: float) -> "Clock":
        if not (isinstance(seconds, Real) and seconds > 0):
            raise InputError(f"time limit: must be above 0 seconds, not {seconds!r}")
        return cls(time.monotonic() + float(seconds))

    @property
    def remaining(self) -> float:
        return 0.0 if self.interrupted else max(self.deadline - time.monotonic(), 0.0)

    @property
    def expired(self) -> bool:
        return self.remaining == 0

    @property
    def stop_status(self) -> Status:
        return Status.INTERRUPTED if self.interrupted else Status.TIME_LIMIT

    def at_most(self, seconds: float) -> "Clock":
        return _Share(self, seconds)

    def share(self, share: float) -> "Clock":
        """A clock with this share of the time that is left."""
        return _Share(self, share * self.remaining)

    def with_overtime(self, seconds: float) -> "Clock":
        """A clock that runs out so much later, unless Ctrl-C stops both."""
        later = _Share(self, math.inf)
        later.deadline += seconds
        return later

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For work that is done once after installing, and so should not use up a search's time."""
        start = time.monotonic()
        yield
        self.postpone(time.monotonic() - start)

    def postpone(self, seconds: float) -> None:
        self.deadline += seconds

    def stop(self) -> None:
        self.deadline = -math.inf

    @contextmanager
    def catching_interrupts(self) -> Iterator[None]:
        """The first Ctrl-C stops the search with its best answer; a second one aborts."""
        # A host program's own handler could not be put back, and an ignored signal should stay so.
        foreign = signal.getsignal(signal.SIGINT) in (None, signal.SIG_IGN)
        if foreign or threading.current_thread() is not threading.main_thread():
            yield
            return

        def interrupt(*_: Any) -> None:
            if self.interrupted:
                raise KeyboardInterrupt
            self.interrupted = True

        previous = signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)


class _Share(Clock):
    """At most `seconds` of another clock's time. Ctrl-C on either stops both."""

    def __init__(self, whole: Clock, seconds: float) -> None:
        self.whole, self.deadline = whole, min(whole.deadline, time.monotonic() + seconds)

    def postpone(self, seconds: float) -> None:
        super().postpone(seconds)
        self.whole.postpone(seconds)

    @property
    def interrupted(self) -> bool:
        return self.whole.interrupted

    @interrupted.setter
    def interrupted(self, value: bool) -> None:
        self.whole.interrupted = value


@dataclass(frozen=True)
class Settings:
    gap: float | None = None  # None takes the family's default
    formulation: str | None = None
    extend: Callable[[Any], object] | None = None  # adds the user's rows to each Pyomo model
    progress: Callable[[float | None, float | None], None] = lambda objective, bound: None
    clock: Clock = field(default_factory=Clock)
    within: float = math.inf  # for a part of a larger search: the widest gap, in the objective's unit
    enough: float = 0.0  # for such a part too: a share of the gain that will do as the gap
    seeks_safe_error: bool = True  # whether, where no offer is safe, smaller errors are tried

    def __post_init__(self) -> None:
        if self.gap is not None and not (isinstance(self.gap, Real) and 0 <= self.gap < math.inf):
            raise InputError(f"gap: must be a finite number, 0 or more, not {self.gap!r}")
        if self.extend is not None and not callable(self.extend):
            raise InputError("extend: should be a function that adds rows to a Pyomo model")

    def tolerance(self, objective: float) -> float:
        """The distance between objective and bound that counts as optimal. Subsidies have their own."""
        return (DEFAULT_GAP if self.gap is None else self.gap) * max(1.0, abs(objective))

    def chosen_formulation(self, *known: str) -> str:
        """The formulation that was asked for, or else the first of `known`."""
        if self.formulation is not None and self.formulation not in known:
            raise InputError(f"formulation: must be one of {', '.join(known)}, not {self.formulation!r}")
        return self.formulation or known[0]
