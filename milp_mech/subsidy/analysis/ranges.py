"""Whom the ranges stop: those who would respond otherwise without them, with the offer or with none."""

from dataclasses import replace

import numpy as np

from milp_mech.core.text import OfSolution, exact
from milp_mech.core.tolerances import INDISTINCT, LEAST_SHOWN, TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.analysis.describe.accounts import mechanism_of
from milp_mech.subsidy.analysis.describe.words import how_many
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.data.people import People, RangeEnd, of_each
from milp_mech.subsidy.game.outcome import SubsidyResult
from milp_mech.subsidy.game.people.game import PeopleGame
from milp_mech.subsidy.game.people.scoring import game_of
from milp_mech.subsidy.game.play import no_offers

# Of more people than this within a group's reach, a sample is counted.
_MOST_COUNTED = 100_000


def noting_ranges(result: SubsidyResult) -> SubsidyResult:
    """With a note on each end of a range that stops anyone."""
    instance = result.instance
    if not instance.by_person:
        return result
    mechanism = no_offers(instance) if result.details["mechanism"] is None else mechanism_of(result)
    stopped: dict[RangeEnd, float] = {}
    sampled = False
    for group, offer in zip(instance.groups, mechanism, strict=True):
        game = game_of(instance, group)
        if not (game.people.use > 0).any():
            continue
        heard = replace(offer, preferences=()) if instance.aware else Offer()
        people = game.agents(heard)
        parts = 1 + len(people) // _MOST_COUNTED
        order = np.random.default_rng(0).permutation(len(people))
        # A range that stops only a few may be missed by one sample, but not by all of them.
        for tried, sample in enumerate(np.array_split(order, parts), 1):
            if (masses := _stopped(game, people.take(sample), heard)).any():
                sampled |= parts > 1
                for end, mass in zip(people.ends, masses * parts / tried, strict=True):
                    stopped[end] = stopped.get(end, 0.0) + group.share * mass
                break
    least = 0.0 if all(group.points is not None for group in instance.groups) else LEAST_SHOWN
    counts = {end: "about " * sampled + how_many(instance, x) for end, x in stopped.items() if x > least}
    return result.noting(*(_note(end, count) for end, count in counts.items()))


def _stopped(game: PeopleGame, people: People, offer: Offer) -> Floats:
    """For each end, the mass of those whose response with no ranges would pass it."""
    free = replace(people, use=people.use[:0], room=people.room[:0], ends=())
    passes = np.zeros(people.room.shape, dtype=bool)
    for heard in [Offer(), offer][: 1 + any(offer.discount.values())]:
        person, units, *_ = game.respond(free, heard)
        use = of_each(people.use, person)
        slack = TIE * np.abs(use * units).sum(axis=1) + INDISTINCT * np.abs(use).max(axis=1)
        passes[:, person] |= (use * units).sum(axis=1) > people.room[:, person] + slack
    return passes @ people.mass


def _note(end: RangeEnd, count: str) -> str:
    beyond = f"{'above' if end.is_max else 'below'} {exact(end.value)}"
    note = f"ranges.{end.attribute}: stops {count}, who would otherwise take {end.attribute} {beyond}."
    if end.is_default:
        note += ' It is a default, read off the column. State another, or lift all with ranges = "none".'
    return OfSolution(note)
