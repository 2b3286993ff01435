"""The classifiers of an instance as directions, in coordinates without units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milp_mech.core.tolerances import FREE_NUDGES, SCORE_NOISE
from milp_mech.core.types import Flags, Floats
from milp_mech.erm import game
from milp_mech.erm.data import Counts, DistinctPoints, ErmInstance, Norm, dual_norm, merge, steepest


@dataclass(frozen=True, eq=False)
class Space:
    """A direction v gives each point the score `points @ v + rewards * reach(v)`, and a threshold cuts them.

    Points and rewards are centred, which only shifts the threshold.
    """

    instance: ErmInstance
    basis: Floats  # the weights of v are basis @ v
    priced: Flags  # the coordinates that count in the reach
    points: Floats
    rewards: Floats
    net: Counts  # positives less negatives at each point; never 0
    middle: Floats  # the features and the reward that were subtracted
    sizes: Floats  # of the terms behind each point's coordinates and reward, which set their rounding
    unavoidable: int  # the errors of every classifier here
    free: bool  # whether its classifiers put weight on a free feature

    @property
    def norm(self) -> Norm:
        return self.instance.cost.norm

    @property
    def dimension(self) -> int:
        return len(self.priced)

    @property
    def trivial(self) -> bool:
        """Whether a constant classifier is as good as any other here."""
        return not (self.dimension and (self.net > 0).any() and (self.net < 0).any())

    @cached_property
    def accepting_all(self) -> int:
        """The errors of a threshold below every score."""
        return self.unavoidable - int(self.net[self.net < 0].sum())

    @cached_property
    def spreads(self) -> Floats:
        """How much one unit of each coordinate changes a typical score."""
        return spread(self.points) + self.priced * spread(self.rewards) / 4

    @cached_property
    def units(self) -> Floats:
        """The spreads, as divisors."""
        return np.where(self.spreads > 0, self.spreads, 1.0)

    def reach(self, directions: Floats) -> Floats:
        return dual_norm(self.norm, directions[..., self.priced])

    def slope(self, direction: Floats) -> Floats:
        """A subgradient of the reach."""
        return steepest(self.norm, direction * self.priced)

    def scores(self, direction: Floats) -> Floats:
        return self.points @ direction + self.rewards * self.reach(direction)

    def noise(self, direction: Floats) -> Floats:
        return SCORE_NOISE * (self.sizes @ np.append(np.abs(direction), self.reach(direction)))

    def cut(self, direction: Floats) -> tuple[int, float]:
        """The errors of a direction under its best threshold, and that threshold."""
        extra, threshold = game.best_cut(self.scores(direction), self.noise(direction), self.net)
        return self.accepting_all + extra, threshold

    def pivot(self, direction: Floats) -> Floats:
        """The coordinates and reward of a typical point near the direction's boundary."""
        every = slice(None, None, 1 + len(self.net) // 2000)
        lifted = np.column_stack([self.points[every], self.rewards[every]])
        distances = np.abs(self.scores(direction)[every] - self.cut(direction)[1])
        return np.median(lifted[np.argsort(distances)[: 10 + len(lifted) // 4]], axis=0)

    def intercept(self, direction: Floats, threshold: float) -> float:
        shift = self.middle[:-1] @ self.basis @ direction + self.middle[-1] * self.reach(direction)
        return -float(threshold + shift)

    def direction_of(self, weights: Floats) -> Floats:
        """The direction that scores the points most nearly as `weights` does."""
        cost = self.instance.cost
        kept = self.free | ~cost.free
        return (cost.inverse @ weights)[kept] / np.diag(cost.inverse[kept] @ self.basis)

    def classifier(self, direction: Floats) -> game.Classifier:
        direction = direction / (np.abs(direction).max(initial=0.0) or 1.0)
        variants = [direction]
        if self.free and np.isfinite(self.instance.cost.reach(self.basis @ direction)):
            # The best directions form an open set, so one close by does put weight on a free feature.
            variants = [direction + nudge * self.instance.cost.free for nudge in FREE_NUDGES]
        options = (game.with_best_intercept(self.instance, self.basis @ variant) for variant in variants)
        return min(options, key=lambda option: game.count_errors(self.instance, option))


def spread(values: Floats) -> Floats:
    """The mean distance from 0 down each column."""
    return np.abs(values).sum(axis=0) / max(len(values), 1)


def unitless_basis(instance: ErmInstance, priced: Flags) -> Floats:
    """The cost's basis, with each coordinate that is not `priced` scaled to vary as the others do."""
    points = instance.points
    coordinates = points.features @ instance.cost.basis
    spreads = spread(coordinates - np.median(coordinates, axis=0))
    typical = max(spreads[priced].max(initial=0.0), spread(points.rewards) * priced.any()) or 1.0
    scaled = ~priced & (spreads != 0)
    return instance.cost.basis * np.divide(typical, spreads, out=np.ones_like(spreads), where=scaled)


def spaces(instance: ErmInstance, *, netted: bool = True) -> list[Space]:
    """Spaces that between them hold every classifier: without weight on a free feature, and with it.

    Opposite labels at one point cancel if `netted`. That suits counting errors, and no other loss.
    """
    cost, points = instance.cost, instance.points
    # Where everyone has one reward, the threshold absorbs it, and the best threshold needs no reach.
    priced = cost.priced & (np.ptp(points.rewards) > 0 or not netted)
    kept = points
    if cost.free.any() and not cost.rotated:
        kept = merge(points.features * ~cost.free, points.rewards, points.positives, points.negatives)
    found = [_space(instance, kept, priced, free=False, netted=netted)]
    if cost.free.any():
        found.append(_space(instance, points, np.zeros_like(priced), free=True, netted=netted))
    return found


def _space(
    instance: ErmInstance, points: DistinctPoints, priced: Flags, *, free: bool, netted: bool
) -> Space:
    used = free | ~instance.cost.free
    basis = unitless_basis(instance, priced)[:, used]
    # With weight on a free feature, everyone with a reward takes the label that they want.
    granted = free & (points.rewards != 0)
    cancelled = np.minimum(points.positives, points.negatives) * netted
    lost = np.where(granted, np.where(points.rewards > 0, points.negatives, points.positives), cancelled)
    counts = np.column_stack([points.positives - cancelled, cancelled - points.negatives])
    kept, side = np.nonzero(counts * ~granted[:, None])
    table = np.column_stack([points.features, points.rewards])[kept]
    middle = np.median(table, axis=0) if len(table) else np.zeros(table.shape[1])
    centred, sizes = table - middle, np.abs(table) + np.abs(middle)
    return Space(
        instance=instance,
        basis=basis,
        priced=priced[used],
        points=centred[:, :-1] @ basis,
        rewards=centred[:, -1],
        net=counts[kept, side],
        middle=middle,
        sizes=np.column_stack([sizes[:, :-1] @ np.abs(basis), sizes[:, -1]]),
        unavoidable=int(lost.sum()),
        free=free,
    )
