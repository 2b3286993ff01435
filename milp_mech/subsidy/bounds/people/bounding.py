"""The bound by person, as the designer's search sees it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.bounds.people.block import PeopleBlock
from milp_mech.subsidy.bounds.people.enclosure import PeopleCells
from milp_mech.subsidy.bounds.people.kernel.records import MOST_COORDINATES
from milp_mech.subsidy.bounds.people.pricing import PricedPeople
from milp_mech.subsidy.bounds.people.primal import PrimalHeuristic
from milp_mech.subsidy.bounds.people.tables import Part
from milp_mech.subsidy.bounds.people.ways import WayLister
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.game.limits import deepest_discounts, takers
from milp_mech.subsidy.game.people.scoring import game_of
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.proof.goal import Goal

_MOST_ACTIONS = MOST_COORDINATES - 2


class ByPerson:
    builds_early = True

    def __init__(self, goal: Goal, blocks: Sequence[PeopleBlock], complete: bool) -> None:
        self.blocks, self.complete = blocks, complete
        self._heuristic = PrimalHeuristic(goal, blocks)

    def aimed_at(self, goal: Goal) -> "ByPerson":
        return ByPerson(goal, self.blocks, self.complete)

    def candidates(
        self, cells: Sequence[PeopleCells], priced: Sequence[PricedPeople], gap: float, clock: Clock
    ) -> Iterator[Play]:
        return self._heuristic.candidates(cells, priced, clock)


@dataclass(frozen=True, eq=False)
class Census:
    """The ways of every group, listed once for all the searches of an instance."""

    instance: SubsidyInstance
    gap: Callable[[], float]  # that is sought, as far as is known
    clock: Clock = field(default_factory=Clock)

    @cached_property
    def deepest(self) -> Floats:
        """By group and action, on the steps."""
        allowed, terms = deepest_discounts(self.instance), self.instance.design.terms
        for j, name in enumerate(self.instance.action_names):
            if step := terms.discount_steps.get(name):
                allowed[:, j] = np.floor(allowed[:, j] / step * (1 + TIE)) * step
        return allowed

    @cached_property
    def searched(self) -> Floats:
        return self.deepest * (np.cumsum(self.deepest > 0, axis=1) <= _MOST_ACTIONS)

    @cached_property
    def parts(self) -> list[Part]:
        """Raises OutOfTime."""
        parts = []
        for group, deepest in zip(self.instance.groups, self.searched, strict=True):
            lister = WayLister(game_of(self.instance, group), deepest)
            parts.append(Part(lister, *replace(lister, clock=self.clock).of_group()))
        return parts

    def bounding(self, goal: Goal) -> ByPerson:
        offered = takers(self.instance)
        others = [[g] for g, group in enumerate(self.instance.groups) if not group.eligible]
        blocks = [
            PeopleBlock(
                goal,
                {g: self.parts[g] for g in groups},
                [groups] == offered[:1],
                self.gap,
            )
            for groups in offered + others
        ]
        return ByPerson(goal, blocks, bool((self.searched == self.deepest).all()))
