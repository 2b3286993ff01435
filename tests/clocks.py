"""A clock that does not depend on the machine."""

from milp_mech.core.settings import Clock


class Countdown(Clock):
    """Runs out after a number of looks, so that a search stops at the same place on every machine."""

    looks = 0

    @property
    def remaining(self):
        self.looks -= 1
        return 60.0 if self.looks > 0 else 0.0
