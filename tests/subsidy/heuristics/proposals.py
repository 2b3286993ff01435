"""Running one heuristic, and the instances on which the tests share their expectations."""

import milp_mech as mm
from tests.builders.subsidy import random_instance

DEARER = {"a": {"share": 4}, "b": {"costs": {"study": 6.25, "cheat": 5}}}


def proposed(method, instance):
    proposal = method(instance)
    return proposal, mm.evaluate(instance, proposal.solution)


def convex(seed, **design):
    """An instance that meets the conditions of Algorithms 1 and 2."""
    conditions = {"attributes": 1, "curve": "convex", "gaming": "cheapest", "ties": "recommended"}
    return random_instance(seed, types=15, stakes=seed % 5 == 0, **conditions, **design)
