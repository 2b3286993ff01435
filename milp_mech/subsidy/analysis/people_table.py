"""One row a person: what they buy, are paid and are told, with the offer and with none.

Where a person has several possible responses, each cell is the mean over them.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.text import SOUND_DIGITS
from milp_mech.core.types import DataFrame, Floats, Indices, data_frame
from milp_mech.subsidy.analysis.describe.accounts import mechanism_of
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.data.people import People, of_each
from milp_mech.subsidy.game.classification.individuals import Purchases, purchases
from milp_mech.subsidy.game.outcome import SubsidyResult
from milp_mech.subsidy.game.people.game import PeopleGame, if_accepted, if_rejected
from milp_mech.subsidy.game.people.responses import total
from milp_mech.subsidy.reading.rows import Ids
from milp_mech.subsidy.reading.traits import Traits, people_of

_ONLY_WITH_OFFER = ("take_up", "paid")


def check_people(instance: SubsidyInstance) -> None:
    if not instance.classifies:
        raise InputError(
            "people: in regression all agents of a group respond alike, so the result has it all"
        )
    if lacking := [group.name for group in instance.groups if group.points is None]:
        raise InputError(
            f"people: needs rows or points, but groups.{lacking[0]}.population is a distribution"
        )


def people_table(result: SubsidyResult) -> DataFrame:
    from pandas import Index, concat

    instance = result.instance
    offers = [None] * len(instance.groups) if result.details["mechanism"] is None else mechanism_of(result)
    parts, places, tables = [], [], []
    for group, offer in zip(instance.groups, offers, strict=True):
        assert group.point_weights is not None
        held = np.flatnonzero(group.point_weights)
        ids = held + 1 if group.ids is None else np.asarray(group.ids)[held]
        parts.append(data_frame(_columns(instance, group, offer, held), index=Index(ids)))
        rows = group.ids.rows if isinstance(group.ids, Ids) else None
        tables.append(group if rows is None else rows.table)
        place = held if rows is None else np.flatnonzero(rows.chosen)[held]
        places.append([place, np.full(len(held), tables.index(tables[-1]))])
    name, *others = dict.fromkeys(group.id_name or "point" for group in instance.groups)
    return concat(parts).take(np.lexsort(np.hstack(places))).rename_axis("id" if others else name)


def _columns(instance: SubsidyInstance, group: Group, offer: Offer | None, held: Indices) -> dict[str, Any]:
    people = _alike(instance, group) if group.people is None else group.people
    game, row = PeopleGame(instance, group, instance.fixed_threshold), np.searchsorted(held, people.source)
    weight = np.bincount(row, people.mass)
    chance = people.mass / weight[row]

    def by_row(offer: Offer) -> dict[str, Any]:
        means = {name: np.bincount(row, chance * each) for name, each in _fates(game, people, offer).items()}
        # Chances that add up to 1 must read as 1.
        return means | {name: means[name].round(SOUND_DIGITS) for name in ("take_up", "accepted")}

    unaided = by_row(Offer())
    aided = {} if offer is None else unaided if offer == Offer() else by_row(offer)
    score = people.score[np.unique(row, return_index=True)[1]]
    baseline = {f"baseline_{name}": each for name, each in unaided.items() if name not in _ONLY_WITH_OFFER}
    return {"group": group.name, "share": group.share * weight, "score": score, **aided, **baseline}


def _alike(instance: SubsidyInstance, group: Group) -> People:
    """The agents of the paper's game, who differ only in their attributes."""
    actions, payoffs = instance.actions, list(instance.payoffs.by_decision.values())
    free, unlimited = [0.0] * len(actions), [np.inf] * len(actions)
    effects = [action.effect.tolist() for action in actions]
    return people_of(
        instance, group, Traits(instance.reward, payoffs, group.costs.tolist(), free, unlimited, effects)
    )


def _fates(game: PeopleGame, people: People, offer: Offer) -> dict[str, Floats]:
    """Each person's expected figures: those of doing nothing, changed by each purchase times its chance."""
    accepted, label = people.score >= game.accepted_from, game.label(people.quality)
    payoff = np.where(accepted, if_accepted(people.payoffs, label), if_rejected(people.payoffs, label))
    names = [f"units_{action}" for action in game.instance.action_names] + ["take_up", "paid", "cost"]
    idle = np.vstack([np.zeros((len(names), len(people))), people.score, accepted, label, payoff])
    stays, acted = np.ones(len(people)), np.zeros(idle.shape)
    for person, chance, units, cost, paid, gain in _purchases(game, people, offer):
        # Whoever acts is accepted, so rounding must not leave them below the threshold.
        score = np.maximum(people.score[person] + total(people.score_effect, person, units), game.threshold)
        after = game.label(people.quality[person] + gain)
        earned = if_accepted(of_each(people.payoffs, person), after)
        for sums, each in zip(acted, (*units, paid > 0, paid, cost, score, 1, after, earned), strict=True):
            sums += np.bincount(person, chance * each, len(people))
        stays -= np.bincount(person, chance, len(people))
    names += ["final_score", "accepted", "good_outcome", "payoff"]
    return dict(zip(names, acted + stays * idle, strict=True))


def _purchases(game: PeopleGame, people: People, offer: Offer) -> Iterator[Purchases]:
    if game.group.people is None:
        yield from purchases(game.on_average, offer, people.score, people.quality)
        return
    # Spreads repeat a source, so here it numbers the people themselves.
    numbered = replace(game.group, people=replace(people, source=np.arange(len(people))))
    for share, some, (person, *bought) in replace(game, group=numbered).conduct(offer):
        yield Purchases(some.source[person], np.full(len(person), share), *bought)
