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
from milp_mech.subsidy.bounds.people.readout import slices_for
from milp_mech.subsidy.bounds.people.tables import Part
from milp_mech.subsidy.bounds.people.ways import SLICES, WayLister
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.uncertainty import Factors
from milp_mech.subsidy.game.limits import deepest_discounts, takers
from milp_mech.subsidy.game.people.scoring import game_of
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.proof.goal import Goal

_MOST_ACTIONS = MOST_COORDINATES - 2
# The share of the gap that the thickness of a density's slices may use up.
_OF_SLICES = 0.2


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
    _listed: dict[tuple[Factors | None, int], list[Part]] = field(default_factory=dict)

    @cached_property
    def deepest(self) -> Floats:
        """By group and action, on the steps. With nothing to spend, no offer may be taken."""
        allowed, terms = deepest_discounts(self.instance), self.instance.design.terms
        for j, name in enumerate(self.instance.action_names):
            if step := terms.discount_steps.get(name):
                allowed[:, j] = np.floor(allowed[:, j] / step * (1 + TIE)) * step
        return allowed * (self.instance.design.max_subsidy != 0)

    @cached_property
    def searched(self) -> Floats:
        return self.deepest * (np.cumsum(self.deepest > 0, axis=1) <= _MOST_ACTIONS)

    def parts(self, scenario: Factors | None, slices: int, clock: Clock) -> list[Part]:
        """Raises OutOfTime."""
        key = scenario, slices * any(not group.population.is_finite for group in self.instance.groups)
        if key not in self._listed:
            instance, parts = self.instance if scenario is None else self.instance.at(scenario), []
            for group, deepest in zip(instance.groups, self.searched, strict=True):
                lister = WayLister(game_of(instance, group), deepest, slices=slices)
                parts.append(Part(lister, *replace(lister, clock=clock).of_group()))
            self._listed[key] = parts
        return self._listed[key]

    def bounding(self, goal: Goal, gap: Callable[[], float], clock: Clock) -> ByPerson:
        """`gap` is what is sought, as far as is known."""
        offered, count = takers(self.instance), len(self.instance.groups)
        others = [[g] for g, group in enumerate(self.instance.groups) if not group.eligible]
        # In scenarios the gap is known from the start.
        slices = slices_for(_OF_SLICES * gap() / goal.size) if goal.instance.scenarios else SLICES
        seats = [
            part for each in goal.instance.scenarios or [None] for part in self.parts(each, slices, clock)
        ]
        blocks = [
            PeopleBlock(
                goal,
                {seat: part for seat, part in enumerate(seats) if seat % count in groups},
                [groups] == offered[:1],
                gap,
            )
            for groups in offered + others
        ]
        return ByPerson(goal, blocks, bool((self.searched == self.deepest).all()))
