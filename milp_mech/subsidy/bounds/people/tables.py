"""Everything about a block's people that the kernel reads, as flat arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import OVERFLOW
from milp_mech.core.types import Floats
from milp_mech.subsidy.bounds.people.kernel.records import KNOT, OWN_RATES, PERSON, WAY_SHIFT
from milp_mech.subsidy.bounds.people.ways import Ways, shift
from milp_mech.subsidy.data.people import People
from milp_mech.subsidy.data.piecewise import Curve
from milp_mech.subsidy.game.people.game import PeopleGame, if_accepted, if_rejected

# What each unit of payment, take-up and cost adds to the sums that any does.
SHARED_RATES = {
    "subsidy": (1, 0, 0),
    "utility": (-1, 0, 0),
    "take_up": (0, 1, 0),
    "welfare": (0, 0, -1),
}


class Part(NamedTuple):
    """People whose sums are kept apart: a group's, or one person whose cost is probed."""

    game: PeopleGame
    people: People
    ways: Ways


class Tables(NamedTuple):
    ways: np.ndarray
    units: Floats
    persons: np.ndarray
    own_rates: np.ndarray  # by person and sum
    knots: np.ndarray


def tabulate(parts: Sequence[Part], sums: Sequence[str]) -> tuple[Tables, np.ndarray]:
    """Also the list that a cell of all offers starts from."""
    ways, persons, knots = [], [], []
    for number, part in enumerate(parts):
        records, curve = part.ways.records.copy(), _knots(part.game.on_average.likelihood)
        some = _persons(part)
        some["part"], some["first_knot"] = number, sum(map(len, knots))
        some["end_knot"], some["dips"] = some["first_knot"] + len(curve), curve["falls"][-1] > 0
        some["first_way"] += sum(map(len, ways))
        shift(records, sum(map(len, persons)), sum(map(len, ways)))
        ways.append(records)
        persons.append(some)
        knots.append(curve)
    units, own_rates = [part.ways.units for part in parts], [_own_rates(part, sums) for part in parts]
    tables = Tables._make(
        np.ascontiguousarray(np.concatenate(x)) for x in (ways, units, persons, own_rates, knots)
    )
    bits = np.concatenate([part.ways.bits for part in parts])
    return tables, (np.arange(len(bits)) << WAY_SHIFT | bits).astype(np.int32)


def _persons(part: Part) -> np.ndarray:
    game, people, ways = part
    persons = np.zeros(len(people), PERSON)
    persons["mass"], persons["quality"], persons["outside"] = people.mass, people.quality, ways.outside
    persons["first_way"] = np.searchsorted(ways.records["person"], np.arange(len(people)))
    persons["quality_tie"] = game.on_average.quality_tie
    # The middle of a slice stands for it to second order, unless the likelihood steps within it.
    if people.span is not None and len(game.on_average.likelihood.steps[0]):
        moves = np.zeros(len(people))
        np.maximum.at(moves, ways.records["person"], ways.records["gain_drift"])
        persons["quality_drift"] = np.abs(people.span[1]) + moves
    return persons


def _own_rates(part: Part, sums: Sequence[str]) -> np.ndarray:
    """Each is counted from the person's staying rejected."""
    people, before = part.people, part.game.labels(part.people)
    if_negative, if_positive = (if_accepted(people.payoffs, np.full(len(people), label)) for label in (0, 1))
    payoff = if_negative - if_rejected(people.payoffs, before), if_positive - if_negative
    known: dict[str, tuple[Floats | int, Floats | int]] = {
        "payoff": payoff,
        "utility": payoff,
        "quality_gain": (-before, 1),
        "welfare": (people.reward, 0),
        "positive_rate": (1, 0),
        "true_positives": (0, 1),
    }
    rates = np.zeros((len(people), len(sums)), OWN_RATES)
    for k, name in enumerate(sums):
        rates["outright"][:, k], rates["of_label"][:, k] = (people.mass * x for x in known.get(name, (0, 0)))
    return rates


def _knots(curve: Curve) -> np.ndarray:
    knots = np.zeros(len(curve.x) + 1, KNOT)
    knots["x"], knots["y"], knots["slope"] = (
        np.r_[-OVERFLOW, curve.x],
        np.r_[curve.y[0], curve.y],
        curve.slopes,
    )
    rise, turn = np.diff(knots["y"]), np.diff(curve.slopes)
    each = {
        "falls": -rise,
        "steps": np.abs(rise) * (np.diff(knots["x"]) == 0),
        "concave": -turn,
        "convex": turn,
    }
    for name, change in each.items():
        knots[name][1:] = np.cumsum(np.maximum(change, 0))
    return knots
