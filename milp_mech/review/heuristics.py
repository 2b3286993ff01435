"""The greedy partition of Wu, Xu, Guo and Su (2023), and the local moves that give the search its start."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence

from milp_mech.core.family import Proposal
from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats
from milp_mech.review.data import Items, Partition, PartitionInstance


def greedy(instance: PartitionInstance) -> Proposal:
    names, share = instance.ownership.items, instance.wellness.guarantee
    blocks = [[names[item] for item in block] for block in largest_first(instance.candidates)]
    if share is None:
        return Proposal(blocks, False, "no guarantee, because the wellness is negative for some sizes")
    return Proposal(blocks, True, f"is guaranteed {share:.1%} of the optimal wellness")


def largest_first(candidates: Sequence[Items]) -> Partition:
    """Take the largest possible block next; of equals, the one from the earliest candidate.

    The heap's sizes may be stale, but only too large, so a candidate is recounted when it comes up.
    """
    heap = [(-len(items), position, items) for position, items in enumerate(candidates)]
    heapq.heapify(heap)
    taken: set[int] = set()
    blocks = []
    while heap:
        _, position, items = heapq.heappop(heap)
        free = tuple(item for item in items if item not in taken)
        if len(free) == len(items):
            blocks.append(free)
            taken.update(free)
        elif len(free) > 1:
            heapq.heappush(heap, (-len(free), position, free))
    return blocks


def in_turn(candidates: Sequence[Items], priorities: Sequence[float]) -> Partition:
    """From the highest priority down, each candidate takes its items that are left."""
    taken: set[int] = set()
    blocks = []
    for position in sorted(range(len(candidates)), key=lambda position: -priorities[position]):
        free = tuple(item for item in candidates[position] if item not in taken)
        if len(free) > 1:
            blocks.append(free)
            taken.update(free)
    return blocks


def improved(partition: Partition, candidates: Sequence[Items], gains: Floats, clock: Clock) -> Partition:
    """Let each candidate form a new block from parts of the present ones, until none gains by it."""
    block_of = {item: -1 - item for items in candidates for item in items}  # a lone item is its own block
    block_of |= {item: number for number, block in enumerate(partition) for item in block}
    sizes = Counter(block_of.values())
    gain = gains.tolist()
    fresh = len(partition)  # the number of the next block
    moved = True
    while moved:
        moved = False
        for items in candidates:
            if clock.expired:
                break
            sources = _best_sources(Counter(block_of[item] for item in items), sizes, gain)
            for item in (item for item in items if block_of[item] in sources):
                sizes[block_of[item]] -= 1
                sizes[fresh] += 1
                block_of[item] = fresh
                moved = True
            fresh += 1
    blocks = defaultdict(list)
    for item in sorted(block_of):
        blocks[block_of[item]].append(item)
    return [tuple(block) for block in blocks.values() if len(block) > 1]


def _best_sources(parts: Counter[int], sizes: Counter[int], gain: list[float]) -> list[int]:
    """The blocks that should give up their `parts`: by convexity, those that lose least for each item."""
    losses = {block: gain[sizes[block]] - gain[sizes[block] - part] for block, part in parts.items()}
    sources = sorted(parts, key=lambda block: losses[block] / parts[block])
    size = keep = 0
    loss = best = 0.0
    for count, block in enumerate(sources, 1):
        size += parts[block]
        loss += losses[block]
        # The margin keeps rounding from passing as a gain, which could cycle.
        if gain[size] - loss > best + TIE * gain[size]:
            best, keep = gain[size] - loss, count
    return sources[:keep]
