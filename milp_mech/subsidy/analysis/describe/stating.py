"""Which terms of a subsidy the text states, and how the game scores shorter ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.settings import Status
from milp_mech.core.shortening import EFFORT, Shortener
from milp_mech.core.source import leaves
from milp_mech.core.text import SOUND_DIGITS, count_digits
from milp_mech.subsidy.analysis.describe.accounts import mechanism_of, printed_figures
from milp_mech.subsidy.analysis.describe.terms import chose_weights, leaves_advice_to_json
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism, Offer, read_mechanism
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.outcome import SubsidyResult, play_of
from milp_mech.subsidy.game.people.bundles import Bundles
from milp_mech.subsidy.game.people.game import PeopleGame
from milp_mech.subsidy.game.people.scoring import game_of
from milp_mech.subsidy.game.thresholds import with_threshold
from milp_mech.subsidy.reading.reweighting import is_rule, with_weights

# This many pieces of a population, bands of advice or pairs of actions take as long as a small game does.
_PIECES, _BANDS, _PAIRS = 10_000, 100, 100
# By person, this many vertices count as a small game. The rest of a person's response counts as a few more.
_VERTICES, _OVERHEAD = 50_000, 20
# Slicing a density is like playing this many people.
_AGENTS_OF_DENSITY = 30_000
# Finding the best threshold with no offer takes as long as this many plays.
_THRESHOLD_PLAYS = 10
_NO_ADVICE: dict[str, Any] = {"recommendation": None, "preferences": []}


def stated(result: SubsidyResult, cautious: bool = False) -> SubsidyResult:
    """The offers come first, so that they also hold under the rule as it was before rounding."""
    if result.details["mechanism"] is None:
        return result
    design, mechanism = result.instance.design, mechanism_of(result)
    shortener = Shortener(printed_figures, cautious)
    if "worst_case" in result.details:
        return _with_same_guarantee(result, shortener)
    if design.offers != "per-group" or design.margin:
        parts = [list(range(len(mechanism)))]
    else:
        parts = [[g] for g, offer in enumerate(mechanism) if offer != Offer()]
    for part in parts:
        result = _with_short_offers(result, shortener, mechanism, part, EFFORT / len(parts))
    return _with_short_rule(result, shortener)


def work(instance: SubsidyInstance, mechanism: Mechanism, part: Sequence[int]) -> float:
    """The work of scoring these groups and checking their limits, in plays of a small game."""

    def of_group(g: int) -> float:
        if not instance.classifies:
            return 0.5 + len(instance.actions) ** 2 / _PAIRS
        if instance.by_person:
            return _work_by_person(game_of(instance, instance.groups[g]), mechanism[g])
        bands = mechanism[g].recommendation or ()
        return 1 + len(instance.groups[g].population.mass) / _PIECES + len(bands) / _BANDS

    checks = bool(instance.design.margin) + (instance.design.offers == "voluntary")
    return sum(map(of_group, part)) * (1 + checks)


def _work_by_person(game: PeopleGame, offer: Offer) -> float:
    near = game.within_reach(offer.rates(game.instance))
    vertices = Bundles.of(near, game.instance.whole, game.threshold).trials + _OVERHEAD
    count = len(near) if near.span is None else max(len(near), _AGENTS_OF_DENSITY)
    return (1 + len(offer.preferences)) * (2 + (len(game.people) + count * vertices) / _VERTICES)


def _with_short_offers(
    result: SubsidyResult, shortener: Shortener, mechanism: Mechanism, part: Sequence[int], effort: float
) -> SubsidyResult:
    """Only the groups in `part` are played again. The others keep the figures and terms of `result`."""
    instance, play = result.instance, play_of(result, mechanism)
    written = result.details["mechanism"] or {}

    def score(terms: Mapping[str, Mapping[str, object]]) -> SubsidyResult:
        changed = read_mechanism(instance, {name: _merged(written[name], terms[name]) for name in terms})
        offers, printed = {}, list(written.values())
        for g in part:
            cuts = {action: rate for action, rate in changed[g].discount.items() if rate}
            offers[g] = replace(changed[g], discount=cuts)
            printed[g] = offers[g].to_dict()
        return outcome.result_of(play.with_offers(offers), printed)

    terms = {}
    for g in part:
        group = instance.groups[g]
        terms[group.name] = _free_terms(instance, written[group.name])
        # Such advice must hold as it is written there.
        if leaves_advice_to_json(result, group, mechanism[g]):
            del terms[group.name]["recommendation"]
    advised = [name for name, offer in terms.items() if _NO_ADVICE.keys() & offer.keys()]
    trials = effort / work(instance, mechanism, part)
    if advised and trials >= 1 and result.status != Status.EVALUATED and not shortener.cautious:
        # The shortest advice is none.
        trials -= 1
        unadvised = terms | {name: terms[name] | _NO_ADVICE for name in advised}
        if same := shortener.rescored(result, lambda: score(unadvised)):
            result, terms = same, unadvised
    return shortener.shorten(result, terms, score, trials)


def _free_terms(instance: SubsidyInstance, offer: Mapping[str, Any]) -> dict[str, Any]:
    """The part of an offer's JSON that may be rounded. Terms on steps stay as they are."""
    allowed = instance.design.terms
    settled = {name for name in ("floor", "cap") if not getattr(allowed, name).is_free}
    cuts = {name: rate for name, rate in offer["discount"].items() if not allowed.discount_steps.get(name)}
    return {key: value for key, value in offer.items() if key not in settled} | {"discount": cuts}


def _merged(offer: Mapping[str, Any], free: Mapping[str, Any]) -> dict[str, Any]:
    return {**offer, **free, "discount": offer["discount"] | free["discount"]}


def _with_same_guarantee(result: SubsidyResult, shortener: Shortener) -> SubsidyResult:
    """A guarantee takes seconds, so one rounding of all the terms is tried, and only if some are long."""
    instance, written, worst = (
        result.instance,
        result.details["mechanism"] or {},
        result.details["worst_case"],
    )
    offers = {name: _free_terms(instance, offer) for name, offer in written.items()}
    terms = {"offers": offers, "rule": _free_rule(instance)}
    if all(count_digits(leaf) <= SOUND_DIGITS for leaf in leaves(terms) if isinstance(leaf, float)):
        return result

    def score(shorter: Mapping[str, Any]) -> SubsidyResult:
        merged = {name: _merged(written[name], offer) for name, offer in shorter["offers"].items()}
        ruled = _ruled(instance, shorter["rule"])
        scored = outcome.score(ruled, read_mechanism(ruled, merged), accuracy=worst["accuracy"])
        return scored.detailing({"worst_case": {**worst, **scored.details["worst_case"]}})

    return shortener.shorten(result, terms, score, trials=1)


def _free_rule(instance: SubsidyInstance) -> dict[str, Any]:
    """What the instance gives as a number or a probability is not the solution's to change."""
    terms: dict[str, Any] = {"weights": instance.weights.tolist()} if chose_weights(instance) else {}
    stated = instance.source.spec.get("rule", {}).get("threshold")
    if not isinstance(stated, Mapping) and instance.threshold != stated:
        terms["threshold"] = instance.threshold
    return terms


def _with_short_rule(result: SubsidyResult, shortener: Shortener) -> SubsidyResult:
    instance, terms = result.instance, _free_rule(result.instance)
    if not terms:
        return result
    mechanism = mechanism_of(result)
    plays = 2 * work(instance, mechanism, range(len(mechanism)))
    if "weights" in terms and instance.classifies:
        plays *= _THRESHOLD_PLAYS
    return shortener.shorten(
        result, terms, lambda rule: outcome.score(_ruled(instance, rule), mechanism), EFFORT / plays
    )


def _ruled(instance: SubsidyInstance, rule: Mapping[str, Any]) -> SubsidyInstance:
    threshold = rule.get("threshold", instance.threshold)
    if "weights" in rule and rule["weights"] != instance.weights.tolist():
        weights = np.array(rule["weights"])
        if not is_rule(instance, weights):
            raise InputError("rule.weights: may not be chosen")
        instance = with_weights(instance, weights, rescore=instance.classifies)
        if instance.strategic_utility is not None:
            return with_threshold(replace(instance, threshold="optimal"), threshold)
    return replace(instance, threshold=threshold)
