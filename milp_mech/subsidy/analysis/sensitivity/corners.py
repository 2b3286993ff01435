"""Which errors in the costs are tried: the corners of their box that are likeliest to do harm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from milp_mech.core.types import Flags
from milp_mech.subsidy.game.limits import violations
from milp_mech.subsidy.game.play import Play

# The play, with no advice, under a factor on each action's cost.
Replay = Callable[[Sequence[float]], Play]


class Trial(NamedTuple):
    costs: tuple[float, ...]  # the factors
    surplus: float
    subsidy: float
    gain: float  # in the objective, over no offer under the same factors
    broken: list[str]

    @classmethod
    def of(cls, play: Play, costs: tuple[float, ...]) -> "Trial":
        broken = [text.partition(":")[0] for text in violations(replace(play, mechanism=()))]
        accounts = play.accounts
        return cls(
            costs, accounts.surplus, accounts.total["subsidy"], play.value - play.unaided.value, broken
        )


@dataclass(frozen=True)
class Corners:
    replay: Replay
    favoured: Flags  # the actions that the offer pays for

    def tried(self, error: float) -> list[Trial]:
        ways = [np.where(self.favoured, own, rival) for own in (1, -1) for rival in (-1, 1)]
        corners = dict.fromkeys(tuple((1 + error * way).tolist()) for way in ways)
        return [Trial.of(self.replay(costs), costs) for costs in corners]
