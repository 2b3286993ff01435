"""Running a one-group method of the paper on each group."""

from collections.abc import Callable
from typing import NamedTuple

from milp_mech.core.errors import NotApplicable
from milp_mech.core.family import Proposal
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.classification.thresholds import with_threshold


class Verdict(NamedTuple):
    offer: Offer
    unmet: str | None  # a condition of the theorem that fails


def propose(
    instance: SubsidyInstance, method: Callable[[SubsidyInstance, Group], Verdict], theorem: str, promise: str
) -> Proposal:
    """A group to which the method does not apply gets no offer. It must apply to some group."""
    instance, verdicts, refusals = with_threshold(instance), {}, []
    for group in instance.groups:
        try:
            verdicts[group.name] = method(instance, group)
        except NotApplicable as refusal:
            refusals.append(refusal)
            verdicts[group.name] = Verdict(Offer(), str(refusal).rstrip("."))
    if len(refusals) == len(verdicts):
        raise refusals[0]
    offers = {name: verdict.offer for name, verdict in verdicts.items()}
    for name, verdict in verdicts.items():
        if verdict.unmet:
            whose = f"for {name}, " if len(verdicts) > 1 else ""
            return Proposal(offers, False, f"{theorem} promises nothing: {whose}{verdict.unmet}.")
    return Proposal(offers, True, f"{theorem}'s conditions hold, so {promise}.")


def unadvised(instance: SubsidyInstance) -> str | None:
    return None if instance.takes_advice else "agents ignore its recommendation"
