"""The choice of weights, for people."""

from typing import Any

from milp_mech.core.status import Status
from milp_mech.core.text import Block, Table, exact, show, show_bound
from milp_mech.subsidy.analysis.describe.words import listed
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.game.outcome import SubsidyResult


def describe_choice(result: SubsidyResult) -> list[Block]:
    """Empty unless the weights were chosen."""
    choice, instance = result.details.get("weight_choice"), result.instance
    if choice is None:
        return []
    triples = zip(instance.attributes, instance.weights, instance.quality, strict=True)
    weights = listed([f"{name} {exact(w)} (quality: {show(theta)})" for name, w, theta in triples])
    joint, compared = choice["rule"] == "optimal", choice["compared"]
    keys, header = ["unaided", "aided"][: 1 + joint], ["utility with no offer", "with the best offer found"]
    rows = [
        [name, *(compared[rule].get(key) for key in keys)]
        for name, rule in (("equal to quality", "quality"), ("strategic", "strategic"))
    ]
    rows += [["optimal", None, choice["utility"]]] * joint
    opening = f"The weights, chosen {'with' if joint else 'without'} a mechanism, are {weights}."
    return [f"{opening} {_claim(choice, instance)}", Table(["weights", *header[: 1 + joint]], rows)]


def _claim(choice: Any, instance: SubsidyInstance) -> str:
    unaided = " with no offer" * (choice["rule"] != "optimal")
    if choice["status"] == Status.OPTIMAL:
        return f"They are proved best{unaided}."
    if choice["bound"] is not None:
        most = show_bound(choice["bound"], upper=True)
        return f"They are the best found, and none give a utility above {most}{unaided}."
    needs = (
        "attributes that vary independently"
        if not instance.classifies
        else "one attribute, or rows or points with at most three"
    )
    reason = f", which needs {needs}" * (choice["status"] == Status.GRID_OPTIMAL)
    return f"They are the best found, with no bound{reason}."
