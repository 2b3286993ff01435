"""Branch and bound over the directions of one space. Its bound needs no margin."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import SHORTEST_SIDE
from milp_mech.core.types import Floats
from milp_mech.erm import game
from milp_mech.erm.bounds.boxes import ClosedBoxes, Sweeper, cube_faces, doubled, facets, halves, joined
from milp_mech.erm.bounds.ties import BoxVerdict, TiedBox
from milp_mech.erm.data import ErmInstance
from milp_mech.erm.space import Space
from milp_mech.search.best_first import BestFirst, Incumbent

# One step bounds about this many scores.
STEP = 400_000
# It spends at most the effort of this many on boxes that have stalled.
EXAMINING = 5_000_000
# A box has stalled when its sides have been halved this often without its bound rising.
PATIENCE = 2
# A few ties close by sliding sooner than scipy, which finds conflicts, can be imported.
BEFORE_CONFLICTS = 100
# Past this many bytes of open boxes, the least promising are searched to the end, until this share is left.
MEMORY, KEPT = 200e6, 0.9


class BestClassifier(Incumbent[game.Classifier]):
    """The loop maximises, so a value is minus the errors that the game counted."""

    solution: game.Classifier

    def __init__(self, instance: ErmInstance) -> None:
        super().__init__(solution=game.majority(instance), value=-instance.baseline_errors)
        self.instance = instance

    @property
    def errors(self) -> int:
        return -int(self.value)

    def try_classifier(self, classifier: game.Classifier) -> None:
        self.offer(classifier, -game.count_errors(self.instance, classifier))

    def try_direction(self, space: Space, direction: Floats) -> None:
        if space.cut(direction)[0] < self.errors:
            self.try_classifier(space.classifier(direction))


class BoxNode(NamedTuple):
    bound: int  # minus the fewest errors that a direction in its boxes could make
    boxes: np.ndarray
    rest: tuple["BoxNode", ...] = ()  # what did not fit into a batch, and goes back


def _size(node: BoxNode) -> int:
    return len(node.boxes)


def _join(batch: int, nodes: list[BoxNode]) -> BoxNode:
    *whole, last = nodes
    extra = max(sum(map(_size, nodes)) - batch, 0)
    boxes = joined([*(node.boxes for node in whole), last.boxes[extra:]])
    return BoxNode(nodes[0].bound, boxes, (BoxNode(last.bound, last.boxes[:extra]),) if extra else ())


class BoxSearch:
    """Best first while the open boxes fit in memory, and depth first to make room."""

    def __init__(self, space: Space, best: BestClassifier, clock: Clock) -> None:
        self.space, self.best = space, best
        self.floor = space.unavoidable  # a bound from elsewhere
        self.brancher = BoxBrancher(space, best, clock)
        faces = cube_faces(space.dimension)
        faces["bound"] = space.unavoidable
        self._capacity = MEMORY / faces.itemsize
        self._best_first = self._loop(self.brancher.branch, [BoxNode(-space.unavoidable, faces)])
        self._depth_first = self._loop(self.brancher.dive, [])

    @property
    def bound(self) -> int:
        """No classifier in the space makes fewer errors than this, unless the incumbent does."""
        in_boxes = min(-self._best_first.bound, -self._depth_first.bound, self.brancher.undecided)
        return int(min(max(in_boxes, self.floor), self.best.errors))

    @property
    def finished(self) -> bool:
        return self.floor >= self.best.errors or not (self._best_first.is_open or self._depth_first.is_open)

    def step(self) -> None:
        if self._depth_first.is_open:
            self._depth_first.step()
        elif self._best_first.open_size <= self._capacity:
            self._best_first.step()
        else:
            self._make_room()

    def _make_room(self) -> None:
        """The boxes with the worst bounds close soonest. They dive under the best of those bounds."""
        nodes = [node for node in self._best_first.nodes if node.bound > self.best.cutoff]
        nodes.sort(key=lambda node: -node.bound)
        cut = np.searchsorted(np.cumsum(list(map(_size, nodes))), KEPT * self._capacity)
        self._best_first = self._loop(self.brancher.branch, nodes[:cut])
        diving = [BoxNode(nodes[cut].bound, node.boxes) for node in nodes[cut:]]
        self._depth_first = self._loop(self.brancher.dive, diving)

    def _loop(self, expand: Callable[[BoxNode], list[BoxNode]], nodes: list[BoxNode]) -> BestFirst[BoxNode]:
        batch = int(np.clip(STEP // (2 * len(self.space.net) + 1), 2, 2000))
        join = partial(_join, batch)
        loop = BestFirst(expand, self.best, newest_first=True, size=_size, batch=batch, join=join)
        loop.add(nodes)
        return loop


class BoxBrancher:
    """Splits and bounds boxes, and offers the directions that it meets to the incumbent."""

    def __init__(self, space: Space, best: BestClassifier, clock: Clock) -> None:
        self.space, self.best, self.clock = space, best, clock
        self.work = 0  # in scores swept: a measure of time that is the same on every machine
        self.undecided = np.inf  # the least bound among boxes that are too small to split
        self._examined = 0
        self._closed = ClosedBoxes(space.dimension)
        self._facets_seen: set[bytes] = set()
        self._aim()

    def branch(self, node: BoxNode) -> list[BoxNode]:
        """One node for each bound among the children."""
        children = self._children(node.boxes)
        order = np.argsort(children["bound"], kind="stable")
        bounds, starts = np.unique(children["bound"][order], return_index=True)
        groups = zip(bounds.tolist(), np.split(order, starts[1:]), strict=False)
        return [*node.rest, *(BoxNode(-bound, children.take(rows)) for bound, rows in groups)]

    def dive(self, node: BoxNode) -> list[BoxNode]:
        """The children keep their parent's bound, and among equals the newest come first."""
        children = self._children(node.boxes)
        return [*node.rest, BoxNode(node.bound, children)] if len(children) else [*node.rest]

    def _children(self, boxes: np.ndarray) -> np.ndarray:
        """The parts of the boxes that may still beat the incumbent, with their bounds."""
        if self._aimed_at is not self.best.solution:
            self._aim()
        stalled = boxes["age"] > PATIENCE * np.count_nonzero(boxes["half"], axis=1)
        stalled |= boxes["half"].max(axis=1) < SHORTEST_SIDE
        children = joined([halves(boxes[~stalled], self.space.spreads), *self._examine_some(boxes[stalled])])
        bounds = self._sweeper.bounds(children)
        children["age"][bounds > children["bound"]] = 0
        children["bound"] = np.maximum(bounds, children["bound"])
        self.work += len(children) * (len(self.space.net) + 50)
        children = children[children["bound"] < self.best.errors]
        self._try_centres(children)
        return children

    def _aim(self) -> None:
        self._aimed_at = self.best.solution
        self._sweeper = Sweeper(self.space, self.space.direction_of(self._aimed_at.weights))

    def _try_centres(self, boxes: np.ndarray) -> None:
        """Score the centres of a share of the boxes."""
        if len(boxes):
            centres = boxes["centre"][:: 1 + min(len(boxes) // 16, 7)]
            errors = self._sweeper.errors(centres)
            if errors.min() < self.best.errors:
                self.best.try_direction(self.space, centres[errors.argmin()])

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
        self.best.try_direction(self.space, centre)
        verdict = self._verdict(centre, half)
        if verdict is BoxVerdict.CLOSED:
            self._close_around(centre, half)
        elif verdict is BoxVerdict.FACETS:
            return [self._unseen(facets(alone[0]))]
        elif half.max() < SHORTEST_SIDE:
            self.undecided = min(self.undecided, alone["bound"][0])
        else:
            alone["age"] //= 2
            return [halves(alone, self.space.spreads)]
        return []

    def _verdict(self, centre: Floats, half: Floats) -> BoxVerdict:
        self._examined += 1
        box = TiedBox(self.space, centre, half)
        verdict = box.verdict(self.best.errors, conflicts=self._examined > BEFORE_CONFLICTS)
        self.work += 20 * len(self.space.net) + 100_000 + 20_000 * box.systems
        return verdict

    def _close_around(self, centre: Floats, half: Floats) -> None:
        """A tie stalls many neighbours at once, so close the largest box around this one that can be."""
        doublings = 0
        while 0 < half.max() < 1 and self._verdict(*(wider := doubled(centre, half))) is BoxVerdict.CLOSED:
            centre, half = wider
            doublings += 1
        if doublings:
            self._closed.add(centre, half)

    def _unseen(self, boxes: np.ndarray) -> np.ndarray:
        """Neighbours share facets, and each needs searching once."""
        keys = [place.tobytes() for place in np.hstack([boxes["centre"], boxes["half"]])]
        new = [key not in self._facets_seen for key in keys]
        self._facets_seen.update(keys)
        return boxes[new]
