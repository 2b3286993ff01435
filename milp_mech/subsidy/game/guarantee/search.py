"""The least that some measure of a play comes to in the box: branch and bound over the factors."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import CLEAR_OF_TIES, TINY
from milp_mech.core.types import Floats
from milp_mech.search.best_first import BestFirst, Incumbent, Leaf
from milp_mech.subsidy.data.uncertainty import Factors
from milp_mech.subsidy.game.guarantee.enclosure import Enclosure, FactorBox

_MOST_CUTS = 6
# While points that are tried show nothing worse, up to this many steps pass between them.
_MOST_PATIENCE = 7
# An enclosure counts as this much work, whatever it holds.
_STEP = 4000
# No search does more. A second does some millions.
_MOST_WORK = 6e7
# After so many passes over the whole box, the gap grows with the work, up to this many times.
_QUICK, MOST_LEEWAY = 300, 4


class Least(NamedTuple):
    bound: float  # no factors give less
    found: float  # at the worst factors that were found, as the enclosures have it
    factors: Factors


class _Node(NamedTuple):
    """The search maximises, so its values are minus the measure."""

    box: FactorBox
    groups: Sequence[Enclosure]
    bound: float


@dataclass(eq=False)
class FactorSearch:
    """It stops after so much work and not at a time, so that scoring an offer again gives the same bound."""

    whole: FactorBox
    roots: Sequence[Enclosure]
    shares: Floats  # of the groups
    measure: Callable[[Sequence[Enclosure]], float]  # at its worst within their bounds

    def least(
        self, gap: Callable[[float], float], passes: float, clock: Clock, enough: float = math.inf
    ) -> Least:
        """To within the `gap` at the least value that is found, unless all are shown to be `enough`.

        It does about the work of so many `passes` over the whole box.
        """
        self._pass = sum(_STEP + group.size for group in self.roots)
        work = min(passes * self._pass, _MOST_WORK)
        self._worst: Incumbent[Floats] = Incumbent(
            lambda harm: gap(-harm) * self._leeway if -harm < enough else -enough - harm
        )
        self._done, root = 0, _Node(self.whole, self.roots, -self.measure(self.roots))
        self._waited = self._patience = 0
        self._descend(root, clock)
        tree = BestFirst(self._expand, self._worst, clock, newest_first=True)
        tree.add([root])
        bound = tree.run(until=lambda: self._done >= work)
        assert self._worst.solution is not None
        return Least(-bound + 0.0, -self._worst.value + 0.0, tuple(self._worst.solution.tolist()))

    @property
    def _leeway(self) -> float:
        """Where the worst case is a plateau, each digit takes many times the work of the last."""
        return min(max(self._done / self._pass / _QUICK, 1.0), MOST_LEEWAY)

    def _descend(self, root: _Node, clock: Clock) -> None:
        """The worst case is often a corner. From the estimates, each factor in turn goes to its worse end."""
        point = self.whole.middle
        self._try(root, point)
        for factor in np.flatnonzero(self.whole.half) if root.bound > self._worst.cutoff else ():
            ends = [
                np.where(np.arange(len(point)) == factor, end, point) for end in (root.box.low, root.box.high)
            ]
            point = point if clock.expired else max(ends, key=lambda end: self._try(root, end))

    def _try(self, node: _Node, point: Floats) -> float:
        harm = self._within(node, FactorBox(point, point)).bound
        self._worst.offer(point, harm)
        return harm

    def _within(self, node: _Node, box: FactorBox) -> _Node:
        groups = [group.within(box) for group in node.groups]
        self._done += sum(_STEP + group.size for group in groups)
        return _Node(box, groups, min(-self.measure(groups), node.bound))

    def _expand(self, node: _Node) -> Iterator[_Node | Leaf]:
        if (point := self._sample(node.box)) is None:
            return
        self._waited += 1
        if self._waited > self._patience:
            before, self._waited = self._worst.value, 0
            is_worse = self._try(node, point) > before
            self._patience = 0 if is_worse else min(2 * self._patience + 1, _MOST_PATIENCE)
        boxes = self._split(node) if node.bound > self._worst.cutoff else []
        if not boxes:
            self._try(node, point)
            # Its bound stands, so it is no use to bring others below that.
            self._worst.worst = max(self._worst.worst, node.bound)
            yield Leaf(node.bound)
        for child in (self._within(node, box) for box in boxes):
            yield child if child.bound > self._worst.cutoff else Leaf(child.bound)

    def _sample(self, box: FactorBox) -> Floats | None:
        """A point in the box, on whichever faces of the whole box it touches. None if it is empty."""
        outward = 1.0 * (box.high == self.whole.high) - (box.low == self.whole.low)
        if not box.cuts:
            return np.select([outward > 0, outward < 0], [box.high, box.low], box.middle)
        across = np.array(box.cuts)[:, :-1] * box.half
        inner = (across / np.maximum(np.abs(across).sum(axis=1, keepdims=True), TINY)).sum(axis=0)
        one, other = (box.farthest(2 * outward + sign * inner) for sign in (1, -1))
        return None if one is None or other is None else (one + other) / 2

    def _split(self, node: _Node) -> list[FactorBox]:
        box, blames = node.box, self.shares[:, None] * [group.blame for group in node.groups]
        doubts = blames.sum(axis=1)
        for g in np.argsort(-doubts, kind="stable") if len(box.cuts) < _MOST_CUTS else ():
            if (plane := node.groups[g].plane) is not None and doubts[g] > doubts.max() / 5:
                return box.sides(plane)
        # A doubt that no split resolves must not draw every split, so narrow factors count for less.
        wideness = (box.half > CLEAR_OF_TIES) * (box.half / np.maximum(self.whole.half, TINY)) ** 0.25
        weights = (blames.sum(axis=0) + 1e-9 * blames.max() + TINY**0.5) * wideness
        return box.halves(int(weights.argmax())) if weights.any() else []
