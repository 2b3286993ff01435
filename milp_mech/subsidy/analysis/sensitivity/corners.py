"""Which errors in the costs are tried: the corners of their box that are likeliest to do harm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from milp_mech.core.types import Flags
from milp_mech.subsidy.data.uncertainty import COST_ERRORS
from milp_mech.subsidy.game.limits import violations
from milp_mech.subsidy.game.outcome import Sensitivity
from milp_mech.subsidy.game.play import Play

# Of more actions than this, only the first have their cost turned by itself.
_MOST_TURNED = 5

# The play, with no advice, under a factor on each action's cost.
Replay = Callable[[Sequence[float]], Play]
# For each action, 1 where its cost is higher and -1 where it is lower.
Corner = tuple[int, ...]


def replayed(play: Play, costs: Sequence[float]) -> Play:
    return play.at((*costs, 1.0, 1.0))


class Trial(NamedTuple):
    costs: Sequence[float]  # the factors
    surplus: float
    subsidy: float
    gain: float  # in the objective, over no offer under the same factors
    broken: list[str]

    @classmethod
    def of(cls, play: Play, costs: Sequence[float]) -> "Trial":
        # Without a mechanism, only the limits on the figures are checked.
        broken = [text.partition(":")[0] for text in violations(replace(play, mechanism=()))]
        surplus, subsidy = play.accounts.surplus, play.accounts.total["subsidy"]
        return cls(costs, surplus, subsidy, play.value - play.unaided.value, broken)


@dataclass(frozen=True)
class Corners:
    play: Play  # at the estimates
    replay: Replay
    favoured: Flags  # the actions that the offer pays for

    def rows(self, playable: Sequence[float], *, everyone: bool) -> list[Sensitivity]:
        """Each box holds the smaller ones, so a row takes in all that was tried before it."""
        names, found = self.play.instance.action_names, self._trials(playable)
        rows, trials = [], [Trial.of(self.play, [1.0] * len(names))]
        for error in COST_ERRORS:
            row = Sensitivity(
                error=error, surplus=None, subsidy=None, gain=None, factors={}, broken=[],
                proved=False, everyone=everyone,
            )  # fmt: skip
            if error in found:
                trials += found[error]
                worst = min(trials, key=attrgetter("surplus"))
                row["surplus"], row["factors"] = worst.surplus, dict(zip(names, worst.costs, strict=True))
                row["subsidy"] = max(trial.subsidy for trial in trials)
                row["gain"] = min(trial.gain for trial in trials)
                row["broken"] = list(dict.fromkeys(key for trial in trials for key in trial.broken))
            rows.append(row)
        return rows

    def _trials(self, errors: Sequence[float]) -> dict[float, list[Trial]]:
        """Two actions have only four corners. Of more, the widest box shows which are worth trying."""
        if not errors:
            return {}
        if len(self.favoured) <= 2:
            corners = list(product((1, -1), repeat=len(self.favoured)))
            return {error: [self._tried(corner, error) for corner in corners] for error in errors}
        *narrower, widest = errors
        explored = self._explored(widest)
        harmful = {
            min(explored, key=lambda corner: explored[corner].surplus),
            min(explored, key=lambda corner: explored[corner].gain),
            max(explored, key=lambda corner: explored[corner].subsidy),
        }
        # Where a wide error does most harm by overspending, a narrow one may do so by losing the takers.
        unsold, unneeded = self._corner(own=1, rival=-1), self._corner(own=-1, rival=1)
        if explored[unneeded].gain < explored[unsold].gain:
            harmful.add(unsold)
        found = {error: [self._tried(corner, error) for corner in sorted(harmful)] for error in narrower}
        return found | {widest: list(explored.values())}

    def _explored(self, error: float) -> dict[Corner, Trial]:
        """The offer is hardest to sell, or needs no selling, or all is cheap. Then each cost turns alone."""
        first = self._corner(own=1, rival=-1), self._corner(own=-1, rival=1), self._corner(own=-1, rival=-1)
        tried = {corner: self._tried(corner, error) for corner in dict.fromkeys(first)}
        for action in np.argsort(~self.favoured, kind="stable")[:_MOST_TURNED]:
            worst = min(tried, key=lambda corner: tried[corner].gain)
            turned = tuple(-sign if j == action else sign for j, sign in enumerate(worst))
            if turned not in tried:
                tried[turned] = self._tried(turned, error)
        return tried

    def _corner(self, own: int, rival: int) -> Corner:
        return tuple(own if is_favoured else rival for is_favoured in self.favoured)

    def _tried(self, corner: Corner, error: float) -> Trial:
        costs = [1 + sign * error for sign in corner]
        return Trial.of(self.replay(costs), costs)
