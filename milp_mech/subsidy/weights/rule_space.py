"""Classification rules in standard units, and a seeded local search among them."""

from dataclasses import dataclass

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import TINY
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.reading.populations import distinct
from milp_mech.subsidy.reading.reweighting import is_admissible
from milp_mech.subsidy.weights import cones
from milp_mech.subsidy.weights.box_bound import GroupBound, RuleBoxes, Subsidies

_DRAWS = 8192  # stand in for a continuous population, or for more than _MOST_TYPES
_MOST_TYPES = 200_000
_CELLS = 60_000  # boxes times agents, in one call
_CHILDREN = 8  # of each climber, in each step
_CUTOFFS = np.linspace(-3, 3, 25)  # that are tried with each seed


@dataclass(frozen=True, eq=False)
class RuleSpace:
    """Attributes are centred and scaled, so that no step of a search depends on their units."""

    instance: SubsidyInstance
    centre: Floats
    unit: Floats
    groups: list[GroupBound]
    exact: bool  # the groups hold the population as written

    @classmethod
    def of(cls, instance: SubsidyInstance) -> "RuleSpace":
        types, masses, exact = zip(*map(_types, instance.groups), strict=True)
        masses = tuple(share * mass for share, mass in zip(instance.shares, masses, strict=True))
        everyone, weight = np.vstack(types), np.concatenate(masses)
        centre = weight @ everyone
        unit = np.sqrt(weight @ (everyone - centre) ** 2)
        unit = np.where(np.ptp(everyone, axis=0) > 0, unit, cones.reach(instance, instance.groups[0]))
        groups = []
        for group, points, mass in zip(instance.groups, types, masses, strict=True):
            game, returns = Game(instance, group, 0.0), cones.return_rows(instance, group) / unit
            quality = points @ instance.quality
            groups.append(GroupBound(game, (points - centre) / unit, quality, mass, returns))
        return cls(instance, centre, unit, groups, all(exact))

    @property
    def batch(self) -> int:
        return max(_CELLS // max(len(group.mass) for group in self.groups), 1)

    def most(self, boxes: RuleBoxes, subsidies: Subsidies, clock: Clock, otherwise: Floats) -> Floats:
        """A bound on the utility in each box, or `otherwise` for those that there was no time for."""
        values = otherwise.copy()
        for start in range(0, len(values), self.batch):
            if clock.expired:
                break
            part = slice(start, start + self.batch)
            values[part] = sum(group.most(boxes.take(part), subsidies) for group in self.groups)
        return values

    def values(self, directions: Floats, thresholds: Floats, subsidies: Subsidies, clock: Clock) -> Floats:
        """At single rules; -inf where the weights are not admissible."""
        kept = is_admissible(self.instance, directions / self.unit) & directions.any(axis=1)
        rules = RuleBoxes(directions[:, None], np.column_stack([thresholds, thresholds])).take(kept)
        values = np.full(len(kept), -np.inf)
        values[kept] = self.most(rules, subsidies, clock, values[kept])
        return values

    def margins(self, directions: Floats) -> Floats:
        """The manipulation margin under each direction, one row a group."""
        return np.array(
            [g.game.market.outlay * (directions @ g.return_rows.T).max(axis=1) for g in self.groups]
        )

    def rule(self, direction: Floats, threshold: float) -> tuple[Floats, float]:
        """In the instance's units, with weights whose sizes add up as theta's do."""
        scale = np.abs(self.instance.quality).sum() / np.abs(direction / self.unit).sum()
        weights = scale * direction / self.unit
        return weights, float(scale * threshold + weights @ self.centre)

    def climb(self, seeds: Floats, subsidies: Subsidies, clock: Clock) -> tuple[Floats, float]:
        """The best direction and threshold that random steps from the best of these weights reach."""
        rng, count = np.random.default_rng(0), len(self.unit)
        directions = np.repeat(_scaled(seeds * self.unit), len(_CUTOFFS), axis=0)
        cutoffs = np.tile(_CUTOFFS, len(seeds))
        values = self._at_cutoffs(directions, cutoffs, subsidies, clock)
        leaders = values.reshape(-1, len(_CUTOFFS)).argmax(axis=1) + len(_CUTOFFS) * np.arange(len(seeds))
        climbers = int(np.clip(self.batch // (8 if subsidies == "none" else 32), 2, 16))
        kept = np.resize(leaders[np.argsort(-values[leaders], kind="stable")], climbers)
        places, values = np.column_stack([directions, cutoffs])[kept], values[kept]
        steps, rows = np.full(climbers, 0.4), np.arange(climbers)
        lowest = np.where(self.instance.quality >= 0, 0, -np.inf)
        for _ in range(min(20 + 12 * count, 300)):
            moves = rng.normal(size=(climbers, _CHILDREN, count + 1)) / np.sqrt(count)
            tried = (places[:, None] + steps[:, None, None] * moves).reshape(-1, count + 1)
            tried[:, :-1] = _scaled(np.maximum(tried[:, :-1], lowest))
            found = self._at_cutoffs(tried[:, :-1], tried[:, -1], subsidies, clock).reshape(climbers, -1)
            better = found.max(axis=1) > values
            places[better] = tried[found.argmax(axis=1) + _CHILDREN * rows][better]
            values = np.maximum(values, found.max(axis=1))
            steps = np.minimum(steps * np.where(better, 1.2, 0.8), 1.0)
        best = places[values.argmax()]
        return best[:-1], float(best[-1] + self.instance.shares @ self.margins(best[None, :-1])[:, 0])

    def _at_cutoffs(self, directions: Floats, cutoffs: Floats, subsidies: Subsidies, clock: Clock) -> Floats:
        """A cutoff is the threshold less the margin. Holding it fixed keeps much the same agents accepted."""
        return self.values(
            directions, cutoffs + self.instance.shares @ self.margins(directions), subsidies, clock
        )


def _types(group: Group) -> tuple[Floats, Floats, bool]:
    """Their attributes, their masses, and whether they are the population as written."""
    if group.points is not None and group.point_weights is not None:
        points, mass = distinct(group.points, group.point_weights)
        if len(mass) <= _MOST_TYPES:
            return points, mass, True
    assert group.people is not None
    draws = group.people.sample(np.random.default_rng(0), _DRAWS)
    return draws, np.full(_DRAWS, 1 / _DRAWS), False


def _scaled(directions: Floats) -> Floats:
    return directions / np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), TINY)
