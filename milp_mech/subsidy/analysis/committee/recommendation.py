"""What to do, in one sentence, and whatever a reader who stops there must still know."""

from collections.abc import Sequence
from dataclasses import replace

from milp_mech.core.memo import Recommendation, Tone
from milp_mech.core.settings import UNPROVED, Status
from milp_mech.core.text import Bullets, Doubt, show
from milp_mech.subsidy.analysis.committee import grounds, offers, plain, risk
from milp_mech.subsidy.analysis.describe import leaflet, terms
from milp_mech.subsidy.analysis.describe.accounts import headline, makes_offer, mechanism_of, outcome_of
from milp_mech.subsidy.analysis.describe.guarantee import errors_in_words
from milp_mech.subsidy.analysis.describe.no_offer import why_no_offer
from milp_mech.subsidy.analysis.describe.units import Units
from milp_mech.subsidy.analysis.describe.words import capitalised, listed
from milp_mech.subsidy.game.limits import BALANCE
from milp_mech.subsidy.game.outcome import SubsidyResult
from milp_mech.subsidy.optimum.uncertain import rules_out_offers


def recommendation(result: SubsidyResult, doubts: Sequence[str]) -> Recommendation:
    if result.details["mechanism"] is None:
        advice = _without_solution(result)
    else:
        advice = _of_offer(result) if makes_offer(result) else _of_no_offer(result)
        breaches = [f"it {plain.breach(text)}." for text in result.violations]
        advice = advice.warned(*(capitalised(text) for text in breaches if text not in advice.sentence))
    if result.status in UNPROVED:
        advice = replace(advice, label=f"{advice.label} (not proved optimal)").warned(grounds.proof(result))
    own = [note for note in result.instance.notes if isinstance(note, Doubt)]
    return advice.warned(*(f"Check the setting {note}" for note in dict.fromkeys([*doubts, *own])))


def _without_solution(result: SubsidyResult) -> Recommendation:
    reasons = [plain.note(violation) for violation in result.violations]
    if result.status == Status.INFEASIBLE:
        sentence = "No offer meets every limit, and neither does making none: a limit must be relaxed."
        return Recommendation(Tone.STOP, "Proved infeasible", sentence, warnings=reasons)
    sentence = "No offer was found that meets every limit, though one may exist."
    return Recommendation(Tone.STOP, "No recommendation", sentence, warnings=reasons)


def _of_no_offer(result: SubsidyResult) -> Recommendation:
    verdict, _, reasons = plain.without_keys(why_no_offer(result)).removesuffix(".").partition(". ")
    # The proof says in the instance's own unit what the bound still allows.
    verdict, hedged, _ = verdict.partition(", but the bound allows")
    details = [f"{reasons}."] * bool(reasons)
    details += [grounds.proof(result)] * (bool(hedged) and result.status == Status.OPTIMAL)
    tone, label, worst = Tone.NEUTRAL, "Recommendation", risk.guarantee(result)
    if result.violations:
        tone, label = Tone.STOP, "Verdict: this breaks a limit"
    elif result.status == Status.EVALUATED:
        label = "Verdict: nothing to decide"
    elif worst is not None and verdict == "Make no offer":  # no plainer reason was given
        errors = errors_in_words(worst["uncertainty"])
        verdict = f"Make no offer: no subsidy was found that is sure to gain if {errors}"
        if result.status == Status.OPTIMAL and not rules_out_offers(result):
            details.append(grounds.proof(result))
        details += risk.no_safe_offer(result, worst)
    if result.status in UNPROVED:  # a search that ended early is no reason to drop the idea
        label, verdict = "No recommendation yet", capitalised(verdict.removeprefix("Make no offer: "))
    return Recommendation(tone, label, f"{verdict}.", [*details, *_rule_change(result)])


def _of_offer(result: SubsidyResult) -> Recommendation:
    offer, listing = _offer(result)
    details = [*listing, *_rule_change(result), _spending(result)]
    if result.violations:
        return _refusal(result, offer, details)
    sentence, given = f"{offer}: {_earnings(result)}", result.status == Status.EVALUATED
    if given:
        details.append("It was scored as given: another offer may do better.")
        if offers.gain_at_estimates(result) <= 0:
            return Recommendation(Tone.NEUTRAL, "Verdict: this offer gains nothing", f"{sentence}.", details)
    threat, cautions = risk.threat(result), risk.cautions(result)
    details += risk.remedy(result) if threat or cautions else risk.beyond_guarantee(result)
    if threat:
        label = f"{'Verdict' if given else 'Recommendation'}: only if the estimates are right"
        return Recommendation(Tone.CAUTION, label, f"{sentence}, but {threat}.", details)
    label = "Verdict: this offer gains" if given else "Recommendation: make this offer"
    return Recommendation(Tone.GO, label, f"{sentence}{risk.assurance(result)}.", details).warned(*cautions)


def _refusal(result: SubsidyResult, offer: str, details: Sequence[str]) -> Recommendation:
    fault = "breaks a limit"
    if all(text.startswith(BALANCE) for text in result.violations):
        fault = f"{'may' if risk.guarantee(result) else 'does'} not pay for itself"
    threat = risk.threat(result)
    facts = f"At the estimates {_earnings(result)}{f', but {threat}' if threat else ''}."
    sentence = f"Do not make this offer: it {fault}."
    return Recommendation(Tone.STOP, "Verdict", sentence, [f"The proposal: {offer}.", facts, *details])


def _offer(result: SubsidyResult) -> tuple[str, list[str]]:
    """A clause, and the terms that it has no room for."""
    instance, mechanism = result.instance, mechanism_of(result)
    leaflets, others = offers.leaflets(result), leaflet.left_out(instance, mechanism)
    advised = ", and give the advice below" * offers.relies_on_advice(result)
    if len(leaflets) > 1:
        actions = dict.fromkeys(name for offer in mechanism for name, rate in offer.discount.items() if rate)
        clause = f"Offer discounts on {listed(list(actions), most=4)} that differ by group"
        clause = clause if actions else "Offer no discount"
        return f"{clause}{advised}", [Bullets("\n".join(leaflets + others))]
    clause, _, unpaid = leaflets[0].removesuffix(".").partition(". Nothing is paid")
    return f"{clause}{f' (nothing is paid{unpaid})' if unpaid else ''}{advised}", others


def _earnings(result: SubsidyResult) -> str:
    instance, units = result.instance, Units(result.instance)
    if not instance.design.objective.third_party:
        return f"it {units.effect(offers.surplus_of(result))}"
    gain = offers.gain_at_estimates(result)
    verb = "raises" if gain * instance.design.objective.sign >= 0 else "lowers"
    return f"it {verb} the {offers.aim(instance)} by {offers.in_aim(instance, abs(gain))}"


def _spending(result: SubsidyResult) -> str:
    outcome, units, design = outcome_of(result), Units(result.instance), result.instance.design
    if not outcome["take_up"]:
        return "Nobody is paid."
    everyone = f"the {show(units.applicants)}" if units.applicants else "all"
    text = f"It pays out {units.money(outcome['subsidy'])}{units.each}"
    text += f", to {units.people(outcome['take_up'])} of {everyone} applicants"
    text += f", against a budget of {units.price(design.budget)}." if design.budget else "."
    is_net = not design.objective.third_party and offers.surplus_of(result) > 0
    return text + " The gain is after that cost." * is_net


def _rule_change(result: SubsidyResult) -> list[str]:
    """A rule that was chosen is part of what is recommended."""
    instance, gain = result.instance, headline(result).get("gain_over_strategic")
    sentences = []
    if terms.chose_weights(instance):
        sentences.append("The weights of the score were chosen too: see the method, below.")
    if gain is not None:
        sentences.append(
            f"The threshold was chosen too. {terms.rule(instance)} Against the best threshold with no offer, "
            f"the whole change {Units(instance).effect(gain)}."
        )
    return sentences
