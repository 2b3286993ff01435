"""HiGHS on a whole model, confirmed by the game: a stage for `search.lexicographic`."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Generic, Self

from milp_mech.core.settings import Clock, Status
from milp_mech.search.best_first import Incumbent, Solution
from milp_mech.search.edits import changes_to
from milp_mech.search.program import the_objective
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.models import designer
from milp_mech.subsidy.models.extended import Extended

# The share of HiGHS's gap that the second objective may give up of the first.
GIVE = 0.1


@dataclass(eq=False)
class ModelStage(ABC, Generic[Solution]):
    """The second objective is set on a clone, so the model stays as its user left it, but for valid cuts."""

    options: ClassVar[dict[str, object]]  # for HiGHS
    # The second objective's shares of the time that is left, and of the gap.
    second_time: ClassVar[float] = 1.0
    second_gap: ClassVar[float] = 1.0

    extended: Extended
    clock: Clock
    gap: float  # for HiGHS
    least_first: float | None = None  # set for the second objective: what the game must confirm of the first

    def __post_init__(self) -> None:
        self.model, self.changes = self.extended.model, self.extended.changes
        self.incumbent: Incumbent[Solution] = Incumbent(lambda value: self.gap)
        self.status = Status.TIME_LIMIT  # why HiGHS last stopped

    @abstractmethod
    def confirm(self) -> bool:
        """Play the model's solution, and `offer` what holds. False if it was cut off, in `search_cuts`."""

    def offer(self, solution: Solution, play: Play, *, wins_ties: bool = False) -> None:
        if self.least_first is None or play.value >= self.least_first:
            value = play.value if self.least_first is None else play.second
            self.incumbent.offer(solution, value, -math.ulp(value) if wins_ties else 0.0)

    def run(self) -> float:
        sign = -1 if the_objective(self.model).is_minimizing() else 1
        bound = math.inf
        while True:
            answer = designer.solve(self.model, self.clock, self.gap, **self.options)
            self.status = answer.status
            if answer.bound is not None:
                bound = min(bound, sign * answer.bound)
            if answer.values is None or self.confirm():
                break
            if self.clock.expired:
                self.status = self.clock.stop_status
                break
        if self.least_first is not None and self.status != Status.OPTIMAL:
            self.incumbent.solution = None  # it may be worse than the first stage's in both objectives
        return -math.inf if self.status == Status.INFEASIBLE and self.incumbent.solution is None else bound

    def among(self, least: float) -> Self | None:
        if self.changes.objective is not None or self.status != Status.OPTIMAL or self.clock.expired:
            return None
        model = self.model.clone()
        extended = Extended(model, changes_to(model, model.component("search_cuts")))
        designer.pursue_second(model, least)
        return replace(
            self,
            extended=extended,
            clock=self.clock.share(self.second_time),
            gap=self.second_gap * self.gap,
            least_first=least - self.gap / 2,
        )
