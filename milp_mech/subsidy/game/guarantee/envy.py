"""The most that someone could gain by taking a rival offer, in a box of factors."""

from dataclasses import dataclass

import numpy as np

from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.piecewise import spans
from milp_mech.subsidy.game.guarantee.choices import Choices, Doubts, doubted_factors
from milp_mech.subsidy.game.guarantee.enclosure import FactorBox
from milp_mech.subsidy.game.guarantee.measures import ENVY


@dataclass(frozen=True, eq=False)
class Envy:
    """The same people under both offers. Those who surely gain nothing are dropped."""

    own: Choices
    rival: Choices
    bounds: dict[str, Floats]
    blame: Floats
    plane: None = None

    @classmethod
    def of(cls, own: Choices, rival: Choices) -> "Envy":
        """A paid option of the rival offer gains at most what it saves on any that is surely theirs."""
        theirs, ours = np.flatnonzero(rival.is_paid), np.flatnonzero(own.options.is_sure)
        person = rival.options.person[theirs]
        pair, place = spans(
            *(np.searchsorted(own.options.person[ours], person, side) for side in ("left", "right"))
        )
        excess, form, is_plane = own.excess(ours[place], rival, theirs[pair])
        saving, envy = np.full(len(theirs), np.inf), np.zeros(len(own.starts))
        np.minimum.at(saving, pair, excess[1])
        np.maximum.at(envy, person, saving)
        blame = doubted_factors(rival, Doubts(person[pair], form, is_plane), envy)
        is_open = envy > TIE / 2 * own.shop.instance.reward
        most = np.array([[0.0], [envy.max(initial=0)]]).repeat(2, axis=1)
        return cls(own.of_people(is_open), rival.of_people(is_open), {ENVY: most}, blame)

    @property
    def size(self) -> int:
        return len(self.own) + len(self.rival)

    def within(self, box: FactorBox) -> "Envy":
        return Envy.of(self.own.within(box)[0], self.rival.within(box)[0])
