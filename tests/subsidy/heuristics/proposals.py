"""Running one heuristic, and instances that meet the conditions of some."""

import milp_mech as mm
from tests.builders.subsidy import random_instance


def proposed(method, instance):
    proposal = method(instance)
    return proposal, mm.evaluate(instance, proposal.solution)


def convex(seed, **design):
    """An instance that meets the conditions of Algorithms 1 and 2."""
    conditions = {"attributes": 1, "curve": "convex", "gaming": "cheapest", "ties": "recommended"}
    return random_instance(seed, types=15, stakes=seed % 5 == 0, **conditions, **design)
