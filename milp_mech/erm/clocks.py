"""Giving one stage of a run a part of its time."""

import time

from milp_mech.settings import Clock


class Stage(Clock):
    """A deadline of its own, which an interrupt of the whole run still ends."""

    def __init__(self, whole: Clock, seconds: float) -> None:
        super().__init__(time.monotonic() + seconds)
        self.whole = whole

    @property
    def remaining(self) -> float:
        self.interrupted = self.whole.remaining == 0 and self.whole.interrupted
        return super().remaining


def share_of(clock: Clock, share: float) -> Clock:
    return Stage(clock, share * clock.remaining)
