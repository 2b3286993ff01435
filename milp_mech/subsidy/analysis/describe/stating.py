"""Which terms of a subsidy the text states, and how the game scores shorter ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.shortening import EFFORT, Shortener
from milp_mech.core.status import Status
from milp_mech.subsidy.analysis.describe.accounts import printed_figures
from milp_mech.subsidy.analysis.describe.terms import chose_weights, leaves_advice_to_json
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism, Offer, read_mechanism
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.classification.thresholds import with_threshold
from milp_mech.subsidy.game.outcome import SubsidyResult
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.reading.reweighting import is_rule, with_weights

# This many pieces of a population, bands of advice or pairs of actions take as long as a small game does.
_PIECES, _BANDS, _PAIRS = 10_000, 100, 100
# Finding the best threshold with no offer takes as long as this many plays.
_THRESHOLD_PLAYS = 10


def stated(result: SubsidyResult, cautious: bool = False) -> SubsidyResult:
    """The offers come first, so that they also hold under the rule as it was before rounding."""
    if result.details["mechanism"] is None:
        return result
    instance, shortener = result.instance, Shortener(printed_figures, cautious)
    mechanism = read_mechanism(instance, result.details["mechanism"])
    everyone = range(len(mechanism))
    linked = instance.design.offers != "per-group" or instance.design.margin
    parts = [list(everyone)] if linked else [[g] for g in everyone if mechanism[g] != Offer()]
    offers = list(mechanism)
    for part in parts:
        result = _with_short_offers(result, shortener, offers, part, EFFORT / len(parts))
        shorter = read_mechanism(instance, _written(result, part))
        offers = [shorter[g] if g in part else offers[g] for g in everyone]
    return _with_short_rule(result, shortener, tuple(offers))


def plays(instance: SubsidyInstance, mechanism: Sequence[Offer], part: Sequence[int]) -> float:
    """The work of scoring these groups and checking their limits, in plays of a small game."""
    if not instance.classifies:
        sizes = [0.5 + len(instance.actions) ** 2 / _PAIRS for _ in part]
    else:
        sizes = [
            1
            + len(instance.groups[g].population.mass) / _PIECES
            + len(mechanism[g].recommendation or ()) / _BANDS
            for g in part
        ]
    return sum(sizes) * (1 + bool(instance.design.margin) + (instance.design.offers == "voluntary"))


def _with_short_offers(
    result: SubsidyResult,
    shortener: Shortener,
    mechanism: Sequence[Offer],
    part: Sequence[int],
    effort: float,
) -> SubsidyResult:
    """Only the groups in `part` are played again."""
    instance = result.instance
    before, after = _figures(result, "baseline"), _figures(result, "outcome")
    written = _written(result, part)

    def score(terms: Mapping[str, Any]) -> SubsidyResult:
        changed = read_mechanism(instance, {name: written[name] | own for name, own in terms.items()})
        offers = {}
        for g in part:
            cuts = {action: rate for action, rate in changed[g].discount.items() if rate}
            offers[g] = replace(changed[g], discount=cuts)
        printed = enumerate(result.details["mechanism"].values())
        play = Play(instance, after, before, tuple(mechanism)).with_offers(offers)
        return outcome.result_of(play, [offers[g].to_dict() if g in offers else own for g, own in printed])

    terms = {name: dict(own) for name, own in written.items()}
    for g in part:
        # Such advice must hold as it is written there.
        if leaves_advice_to_json(result, instance.groups[g], mechanism[g]):
            del terms[instance.groups[g].name]["recommendation"]
    advised = [name for name, own in terms.items() if own.get("recommendation") is not None]
    trials = effort / plays(instance, mechanism, part)
    if advised and trials >= 1 and result.status != Status.EVALUATED and not shortener.cautious:
        # The shortest advice is none.
        trials -= 1
        unadvised = terms | {name: terms[name] | {"recommendation": None} for name in advised}
        if same := shortener.rescored(result, lambda: score(unadvised)):
            result, terms = same, unadvised
    return shortener.shorten(result, terms, score, trials)


def _written(result: SubsidyResult, part: Sequence[int]) -> dict[str, Any]:
    offers = list(result.details["mechanism"].items())
    return dict(offers[g] for g in part)


def _figures(result: SubsidyResult, key: str) -> list[Figures]:
    groups = result.details[key]["groups"].values()
    return [Figures(**{name: value for name, value in own.items() if name != "share"}) for own in groups]


def _with_short_rule(result: SubsidyResult, shortener: Shortener, mechanism: Mechanism) -> SubsidyResult:
    """What the instance gives as a number is not the solution's to change."""
    instance = result.instance
    terms: dict[str, Any] = {"weights": instance.weights.tolist()} if chose_weights(instance) else {}
    if instance.threshold != instance.source.spec.get("rule", {}).get("threshold"):
        terms["threshold"] = instance.threshold
    work = 2 * plays(instance, mechanism, range(len(mechanism)))
    if "weights" in terms and instance.classifies:
        work *= _THRESHOLD_PLAYS
    return shortener.shorten(
        result, terms, lambda rule: outcome.score(_ruled(instance, rule), mechanism), EFFORT / work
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
