"""Closing the boxes that splitting never closes.

Where points tie, as a negative on the line between two positives does, each has a favourable score
somewhere in every box around the tie, though no one direction suits them all. Two arguments end this.

Sliding. If the contested points' scores are linear in a box and span fewer dimensions than it has, a
direction can slide to the box's boundary without changing their order. The facets then stand for the box.

Conflicts. Motzkin's theorem finds sets of points that cannot all be right, and a short search shows that too
many must be given up. This suits small ties only, but it also holds where the Euclidean reach bends.
"""

from bisect import insort
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import SCORE_NOISE, TINY
from milp_mech.core.types import Floats
from milp_mech.erm.bounds.boxes import reach_range
from milp_mech.erm.bounds.conflicts import find_conflict
from milp_mech.erm.data import Counts
from milp_mech.erm.space import Space

# The search for conflicts gives up after this many systems, and the box is split again.
MAX_SYSTEMS = 60
# Branching rarely makes up more errors than this.
MAX_SHORTFALL = 2


class BoxVerdict(Enum):
    CLOSED = auto()  # no direction in the box beats the best known
    FACETS = auto()  # if one does, so does one on its boundary
    OPEN = auto()


class Contest(NamedTuple):
    """For one threshold: the points whose order is in doubt, and how many more errors a winner can afford."""

    members: Counts
    slack: int


class TiedBox:
    """A score in the box is `scores + gradients @ step + rewards * q`, with q in [0, bend].

    The *bend* is how far the reach can rise above its tangent. It is linear at right angles to the *kinks*.
    """

    def __init__(self, space: Space, centre: Floats, half: Floats) -> None:
        self.space, self.centre, self.half = space, centre, half
        self.sides = half > 0
        self.systems = 0  # solved so far
        # Ties that only touch the Euclidean ball mostly do so at a weight of 0, so take the tangent there.
        anchor = np.where(np.abs(centre) > half, centre, 0.0)
        if space.norm != "l2" or not space.reach(anchor):
            anchor = centre
        self.slope = space.slope(anchor)
        self.gradients = space.points + np.outer(space.rewards, self.slope)
        self.scores = self.gradients @ centre
        self.kinks = _kinks(space, centre, half)
        self.bend = _bend(space, centre, half, anchor) if len(self.kinks) else 0.0
        self.noise = space.noise(np.maximum(np.abs(centre) - half, 0)) / 2
        self.middle = self.scores + space.rewards * self.bend / 2 - np.sign(space.net) * self.noise

    def verdict(self, best: int, *, conflicts: bool) -> BoxVerdict:
        verdict = BoxVerdict.CLOSED
        # The hardest contest comes first, since one that stays open settles the verdict.
        for contest in sorted(self._contests(best), key=lambda contest: -contest.slack):
            if verdict is BoxVerdict.FACETS and self._slides(contest.members):
                continue
            if conflicts and self._conflicts_exceed(contest):
                continue
            if not (self.sides.any() and self._slides(contest.members)):
                return BoxVerdict.OPEN
            verdict = BoxVerdict.FACETS
        return verdict

    def _contests(self, best: int) -> Iterator[Contest]:
        """One contest for each locally best threshold at which the box might beat `best`."""
        space = self.space
        sign = np.sign(space.net)
        radius = np.abs(self.gradients) @ self.half + np.abs(space.rewards) * self.bend / 2
        order = np.lexsort((-sign, self.middle + sign * radius))
        worst, positive = (self.middle - sign * radius)[order], sign[order] > 0
        errors = space.accepting_all + np.concatenate([[0], np.cumsum(space.net[order])])
        locally_best = np.append(True, ~positive) & np.append(positive, True)
        for cut in np.flatnonzero(locally_best & (errors < best)):
            above = np.arange(len(order)) >= cut
            accepted, rejected = positive & above, ~positive & ~above
            contested = accepted & (worst <= worst.max(where=rejected, initial=-np.inf))
            contested |= rejected & (worst >= worst.min(where=accepted, initial=np.inf))
            yield Contest(order[contested], best - 1 - int(errors[cut]))

    def _slides(self, members: Counts) -> bool:
        if not len(members):
            return True
        space = self.space
        rewards = np.ptp(space.rewards[members])
        noise = self.noise[members].max()
        rows = np.column_stack([self.gradients[members][:, self.sides], self.scores[members]])
        rows -= rows[0]
        sizes = space.sizes[members].max(axis=0)
        scale = np.append((sizes[:-1] + sizes[-1] * space.priced)[self.sides], 2 * noise / SCORE_NOISE)
        scale = np.where(scale > 0, scale, 1.0)
        rows /= scale
        if rewards * self.bend > noise:
            kinks = np.column_stack([self.kinks[:, self.sides], self.kinks @ self.centre]) / scale
            rows = np.vstack([rows, kinks / np.abs(kinks).max(axis=1, keepdims=True).clip(TINY)])
        if len(rows) <= self.sides.sum():
            return True
        return bool(np.abs(rows @ np.linalg.svd(rows, full_matrices=False)[2][-1]).max() <= SCORE_NOISE)

    def _conflicts_exceed(self, contest: Contest) -> bool:
        """Whether every way to give up `slack` errors leaves a set of points that cannot all be right."""
        if not len(contest.members):
            return False
        conflicts = _Conflicts(self._system(contest.members))
        exceeded = conflicts.exceed(np.abs(self.space.net[contest.members]), contest.slack)
        self.systems += conflicts.systems
        return exceeded

    def _system(self, members: Counts) -> Floats:
        """Rows that are positive where each point is right, in (threshold, 1, steps in [-1, 1])."""
        rewards, sign = self.space.rewards[members], np.sign(self.space.net[members])
        steps = (self.gradients[members] * self.half)[:, self.sides]
        rows = np.column_stack([self.middle[members], steps, rewards * self.bend / 2])
        rows -= rows[0]
        return sign[:, None] * np.column_stack([np.ones(len(rows)), rows / (np.abs(rows).max() or 1.0)])


class _Conflicts:
    """The search among the rows of one contest. Its columns are a threshold, 1, and steps in [-1, 1]."""

    def __init__(self, rows: Floats) -> None:
        axes = np.eye(rows.shape[1])
        self.rows, self.walls = rows, axes[1] + np.vstack([axes[2:], -axes[2:]])
        self.known: list[Counts] = []
        self.systems = self.nodes = 0

    def exceed(self, weights: Counts, slack: int) -> bool:
        """Disjoint conflicts cost an error each. If too few, branch on who gives way in the smallest."""
        self.nodes += 1
        spare, found, errors = weights.copy(), [], 0
        while errors <= slack and (conflict := self._among(spare)) is not None:
            least = spare[conflict].min()
            errors += least
            spare[conflict] -= least
            found.append(conflict)
        if errors > slack:
            return True
        if not found or self.nodes > MAX_SYSTEMS or slack - errors > MAX_SHORTFALL:
            return False
        return all(
            self.exceed(weights * (np.arange(len(weights)) != member), slack - weights[member])
            for member in min(found, key=len)
            if weights[member] <= slack
        )

    def _among(self, spare: Counts) -> Counts | None:
        for conflict in self.known:
            if spare[conflict].all():
                return conflict
        live = np.flatnonzero(spare)
        if not len(live) or self.systems >= MAX_SYSTEMS:
            return None
        self.systems += 1
        if (found := find_conflict(self.rows[live], self.walls)) is None:
            return None
        insort(self.known, live[found], key=len)
        return live[found]


def _kinks(space: Space, centre: Floats, half: Floats) -> Floats:
    """The reach is linear, within the box, along any line that is at right angles to all of these."""
    axes = np.eye(space.dimension)
    used = space.priced & ((centre != 0) | (half > 0))
    if space.norm == "l2" and used.sum() > 1:
        return axes[used]
    if space.norm != "l1":
        return axes[space.priced & (np.abs(centre) < half)]
    rivals = np.vstack([axes[space.priced], -axes[space.priced]]) - space.slope(centre)
    return rivals[rivals @ centre + np.abs(rivals) @ half > 0]


def _bend(space: Space, centre: Floats, half: Floats, anchor: Floats) -> float:
    """How far the reach can rise above its tangent at the anchor."""
    slope = space.slope(anchor)
    tangent = float(slope @ centre - np.abs(slope) @ half)  # at its lowest
    loose = float(reach_range(space, centre, half)[1]) - tangent
    if space.norm != "l2" or tangent <= 0:
        return loose
    # With v = a along the slope and b across it, |v| - a = b^2 / (|v| + a).
    others = (1 - np.eye(space.dimension)) @ slope**2
    step = (np.abs(centre - anchor) + half) * space.priced
    across = min(float(space.reach(step)), float(step @ np.sqrt(others)))
    return min(loose, across**2 / (2 * tangent))
