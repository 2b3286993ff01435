"""Scoring a partition, without a solver."""

import math
from collections.abc import Iterable
from typing import TypedDict

from milp_mech.core.errors import SolverError
from milp_mech.core.privacy import Personal
from milp_mech.core.scored import Scored
from milp_mech.core.settings import Settings
from milp_mech.core.tolerances import ROUNDING
from milp_mech.core.types import Floats
from milp_mech.review.data import Items, Partition, PartitionInstance
from milp_mech.review.wording import counted, listed


class BlockDetails(TypedDict):
    block: int
    items: list[str]
    owners: list[str]  # who own all of it, and so are asked to rank it


class PartitionDetails(TypedDict, total=False):
    """A result's JSON, which is empty if no partition was found."""

    min_owners: int
    outcome: dict[str, int]
    blocks: list[BlockDetails]
    alone: list[str]


PartitionResult = Scored[PartitionInstance, PartitionDetails]


def gain_of(partition: Partition, gains: Floats) -> float:
    return math.fsum(gains[[len(block) for block in partition]])


def score(instance: PartitionInstance, partition: Iterable[Items]) -> PartitionResult:
    """The wellness of disjoint blocks, whom to ask about each, and the blocks that too few own."""
    ownership, values = instance.ownership, instance.wellness.values
    ordered = sorted((block for block in partition if len(block) > 1), key=lambda block: (-len(block), block))
    placed = {item for block in ordered for item in block}
    if len(placed) < sum(map(len, ordered)):
        raise SolverError("the solution puts a paper in two blocks")
    alone = [name for item, name in enumerate(ownership.items) if item not in placed]
    blocks = [_describe(instance, number, block) for number, block in enumerate(ordered, 1)]
    sizes = [len(block) for block in ordered]
    outcome = {
        "papers": len(ownership.items),
        "papers_in_blocks": len(placed),
        "blocks": len(blocks),
        "largest_block": max(sizes, default=1),
        "owners_to_ask": len({owner for block in blocks for owner in block["owners"]}),
    }
    # A block larger than any candidate has no listed worth, so a partition with one has no objective.
    valued = outcome["largest_block"] < len(values)
    short = [block for block in blocks if len(block["owners"]) < instance.min_owners]
    return PartitionResult(
        instance=instance,
        objective=math.fsum([*values[sizes], len(alone) * values[1]]) if valued else None,
        maximise=True,
        reference=instance.reference,
        details={"min_owners": instance.min_owners, "outcome": outcome, "blocks": blocks, "alone": alone},
        violations=tuple(_violation(block, instance.min_owners) for block in short),
    )


def certify(result: PartitionResult, bound: float | None, settings: Settings) -> PartitionResult:
    """Attach a bound. The gap is also a share of the gain, which a small unit or a constant would hide."""
    assert result.objective is not None
    size = max(abs(result.objective), abs(result.reference))
    gains = result.instance.wellness.gains
    gain = result.improvement or float(gains[gains > 0].min(initial=size))
    tolerance = min(settings.tolerance(result.objective), settings.tolerance(0) * gain)
    if bound is not None and abs(bound - result.objective) <= ROUNDING * size:
        bound = result.objective
    return result.certified(bound, tolerance, settings.clock)


def _describe(instance: PartitionInstance, number: int, block: Items) -> BlockDetails:
    ownership = instance.ownership
    return {
        "block": number,
        "items": [ownership.items[item] for item in block],
        "owners": [ownership.owners[owner] for owner in sorted(ownership.common_owners(block))],
    }


def _violation(block: BlockDetails, min_owners: int) -> str:
    owners = counted(len(block["owners"]), "owner")
    fault = f"has {owners} in common, and needs {min_owners}"
    named = f"min_owners: the block of {listed(block['items'])} {fault}"
    return Personal(named, f"min_owners: block {block['block']} {fault}")
