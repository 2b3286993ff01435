"""Voluntary offers: no agent may gain by not stating its group.

That is one condition for every agent. The search imposes it at a few probes, which relaxes it and so keeps
the bound valid, and is run again with a new probe wherever its optimum still tempts someone.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.data.people import People
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.scoring import envy_by_score
from milp_mech.subsidy.game.limits import takers
from milp_mech.subsidy.game.people.scoring import envy_by_person, game_of
from milp_mech.subsidy.game.play import Play, scoring
from milp_mech.subsidy.proof.goal import Probe

# Scores whose envy is within this share of the most are equally tempted.
_AS_TEMPTED = 1e-6
# The shares by which an offer's terms are raised in turn.
_SWEETENINGS = np.geomspace(1e-7, 1, 15)


def temptations(play: Play) -> list[Probe]:
    """For each group that would rather take the first offer, who gains most, in each scenario."""
    if play.scenarios:
        return [probe for each in play.scenarios for probe in temptations(each)]
    found, offered = [], [groups[0] for groups in takers(play.instance)]
    for g in offered[1:]:
        instance, offers = play.instance, (play.mechanism[g], play.mechanism[offered[0]])
        if instance.by_person:
            people, envy = envy_by_person(game_of(instance, instance.groups[g]), *offers)
        else:
            scores, envy = envy_by_score(
                Game(instance, instance.groups[g], instance.fixed_threshold), *offers
            )
        if envy.max(initial=0) > TIE * instance.reward / 2:
            worst = np.flatnonzero(envy >= envy.max() * (1 - _AS_TEMPTED))
            agent = worst[len(worst) // 2]
            found.append(_probe(g, people, agent) if instance.by_person else Probe(g, float(scores[agent])))
    return found


def _probe(g: int, people: People, agent: int) -> Probe:
    person = replace(people.take(np.array([agent])), mass=np.ones(1), span=None)
    return Probe(g, float(person.score[0]), b"".join(map(np.ndarray.tobytes, person.arrays.values())), person)


def repairs(play: Play) -> Iterator[Play]:
    """Nearby plays that tempt nobody: the tempted get the first offer, or a sweeter one of their own."""
    if tempted := sorted({probe.group for probe in temptations(play)}):
        first = play.mechanism[takers(play.instance)[0][0]].without_advice()
        yield play.with_offers(dict.fromkeys(tempted, first))
        yield play.with_offers({g: _sweetened(play, g, first) for g in tempted})


def _sweetened(play: Play, g: int, rival: Offer) -> Offer:
    """About the least scaling of an offer's discounts, floor and cap at which it is as good as its rival."""
    instance, group, offer = play.instance, play.instance.groups[g], play.mechanism[g]
    rates = offer.rates(instance)
    with np.errstate(divide="ignore"):
        most = (instance.design.max_discount * instance.lowest_costs(group) / rates).min()
    for scale in 1 + _SWEETENINGS:
        sweeter = Offer.from_rates(instance, rates * scale, offer.floor * scale, offer.ceiling * scale)
        if scale <= most and scoring(instance).envy(instance, group, sweeter, rival) <= 0:
            return sweeter
    return rival
