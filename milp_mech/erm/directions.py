"""Branch and bound over the directions of one space. Its bound needs no margin."""

from collections.abc import Iterator

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.settings import Clock
from milp_mech.erm import game
from milp_mech.erm.boxes import Closed, Frontier, Sweeper, cube_faces, doubled, facets, halves, joined
from milp_mech.erm.instance import ErmInstance
from milp_mech.erm.space import Space
from milp_mech.erm.ties import Close, Verdict

# One step bounds about this many scores.
STEP = 400_000
# It spends at most the effort of this many on boxes that have stalled.
EXAMINING = 5_000_000
# A box has stalled when its sides have been halved this often without its bound rising.
PATIENCE = 2
# A few ties close by sliding sooner than scipy, which finds conflicts, can be imported.
BEFORE_CONFLICTS = 100
# A side this short cannot be split in double precision.
SHORTEST_SIDE = 2.0**-50


class Incumbent:
    """The best classifier so far, with the errors that the game counted."""

    def __init__(self, instance: ErmInstance) -> None:
        self.instance = instance
        self.classifier, self.errors = game.majority(instance), instance.baseline_errors

    def offer(self, space: Space, direction: Floats) -> None:
        if space.cut(direction)[0] < self.errors:
            self.keep(space.classifier(direction))

    def keep(self, classifier: game.Classifier) -> None:
        if (errors := game.count_errors(self.instance, classifier)) < self.errors:
            self.classifier, self.errors = classifier, errors


class Search:
    def __init__(self, space: Space, best: Incumbent, clock: Clock) -> None:
        self.space, self.best, self.clock = space, best, clock
        self.work = 0  # in scores swept: a measure of time that is the same on every machine
        self.floor = space.unavoidable  # a bound from elsewhere
        self._frontier = Frontier()
        self._aim()
        self._undecided = np.inf  # the least bound among boxes that are too small to split
        self._examined = 0
        self._closed = Closed(space.dimension)
        self._facets_seen: set[bytes] = set()
        self._batch = int(np.clip(STEP // (2 * len(space.net) + 1), 2, 2000))
        faces = cube_faces(space.dimension)
        faces["bound"] = space.unavoidable
        self._frontier.add(faces)

    @property
    def bound(self) -> int:
        """No classifier in the space makes fewer errors than this, unless the incumbent does."""
        return int(min(max(min(self._frontier.bound, self._undecided), self.floor), self.best.errors))

    @property
    def finished(self) -> bool:
        return max(self._frontier.bound, self.floor) >= self.best.errors

    def step(self) -> None:
        """Replace the most promising boxes by smaller ones."""
        if self._aimed_at is not self.best.classifier:
            self._aim()
        boxes = self._frontier.take(self._batch, self.best.errors)
        stalled = boxes["age"] > PATIENCE * np.count_nonzero(boxes["half"], axis=1)
        stalled |= boxes["half"].max(axis=1) < SHORTEST_SIDE
        children = joined([halves(boxes[~stalled], self.space.spreads), *self._examine_some(boxes[stalled])])
        bounds = self._sweeper.bounds(children)
        children["age"][bounds > children["bound"]] = 0
        children["bound"] = np.maximum(bounds, children["bound"])
        self.work += len(children) * (len(self.space.net) + 50)
        children = children[children["bound"] < self.best.errors]
        self._try_centres(children)
        self._frontier.add(children)

    def _aim(self) -> None:
        self._aimed_at = self.best.classifier
        self._sweeper = Sweeper(self.space, self.space.direction_of(self._aimed_at.weights))

    def _try_centres(self, boxes: np.ndarray) -> None:
        """Score the centres of a share of the boxes."""
        if len(boxes):
            centres = boxes["centre"][:: 1 + min(len(boxes) // 16, 7)]
            errors = self._sweeper.errors(centres)
            if errors.min() < self.best.errors:
                self.best.offer(self.space, centres[errors.argmin()])

    def _examine_some(self, boxes: np.ndarray) -> Iterator[np.ndarray]:
        """The boxes that a step has no effort left for stay as they are."""
        limit = self.work + EXAMINING
        while len(boxes) and self.work < limit and not self.clock.expired:
            yield from self._examine(boxes[-1:])
            boxes = boxes[:-1]
        yield boxes

    def _examine(self, alone: np.ndarray) -> list[np.ndarray]:
        """What replaces a box whose bound has stopped rising."""
        centre, half = alone["centre"][0], alone["half"][0]
        if self._closed.cover(centre, half):
            return []
        self.best.offer(self.space, centre)
        verdict = self._verdict(centre, half)
        if verdict is Verdict.CLOSED:
            self._close_around(centre, half)
        elif verdict is Verdict.FACETS:
            return [self._unseen(facets(alone[0]))]
        elif half.max() < SHORTEST_SIDE:
            self._undecided = min(self._undecided, alone["bound"][0])
        else:
            alone["age"] //= 2
            return [halves(alone, self.space.spreads)]
        return []

    def _verdict(self, centre: Floats, half: Floats) -> Verdict:
        self._examined += 1
        close = Close(self.space, centre, half)
        verdict = close.verdict(self.best.errors, conflicts=self._examined > BEFORE_CONFLICTS)
        self.work += 20 * len(self.space.net) + 100_000 + 20_000 * close.systems
        return verdict

    def _close_around(self, centre: Floats, half: Floats) -> None:
        """A tie stalls many neighbours at once, so close the largest box around this one that can be."""
        doublings = 0
        while 0 < half.max() < 1 and self._verdict(*(wider := doubled(centre, half))) is Verdict.CLOSED:
            (centre, half), doublings = wider, doublings + 1
        if doublings:
            self._closed.add(centre, half)

    def _unseen(self, boxes: np.ndarray) -> np.ndarray:
        """Neighbours share facets, and each needs searching once."""
        keys = [place.tobytes() for place in np.hstack([boxes["centre"], boxes["half"]])]
        new = [key not in self._facets_seen for key in keys]
        self._facets_seen.update(keys)
        return boxes[new]
