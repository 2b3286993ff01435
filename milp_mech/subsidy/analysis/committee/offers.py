"""A result's offers as a leaflet would put them, and what they achieve."""

from milp_mech.core.text import Numeral
from milp_mech.subsidy.analysis.committee.plain import GAPS
from milp_mech.subsidy.analysis.describe import leaflet
from milp_mech.subsidy.analysis.describe.accounts import headline, mechanism_of, tidy_objective
from milp_mech.subsidy.analysis.describe.units import Units, figure, signed
from milp_mech.subsidy.analysis.describe.words import capitalised, listed, tidy
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.objectives import EFFICIENCY, FAIRNESS
from milp_mech.subsidy.game.outcome import SubsidyResult, play_of


def leaflets(result: SubsidyResult) -> list[str]:
    """One for each different offer. Offers that differ only in their advice read the same."""
    instance = result.instance
    plain = [
        offer.without_advice() if any(offer.discount.values()) else offer for offer in mechanism_of(result)
    ]
    return [leaflet.wording(instance, *made) for made in leaflet.by_offer(instance, tuple(plain))]


def relies_on_advice(result: SubsidyResult) -> bool:
    return result.instance.takes_advice and any(offer.advises for offer in mechanism_of(result))


def surplus_of(result: SubsidyResult) -> float:
    return headline(result)["surplus"] or 0.0


def aim(instance: SubsidyInstance) -> str:
    """The objective, to follow "the"."""
    objective = instance.design.objective
    if objective == FAIRNESS:
        gaps = [GAPS[gap] for gap in instance.design.fairness]
        weighted = "weighted " * (list(instance.design.fairness.values()) != [1])
        return f"{weighted}gap between groups in {listed(gaps)}"
    if objective == EFFICIENCY and instance.classifies:
        return f"{'number' if instance.payoffs.applicants else 'share'} of people with a good outcome"
    if objective == EFFICIENCY:
        return "mean true quality"
    return objective.label if objective.third_party else Units(instance).earnings


def in_aim(instance: SubsidyInstance, change: float, upper: bool | None = None) -> str:
    """A change in the objective, in its own unit."""
    units, objective = Units(instance), instance.design.objective
    if not objective.third_party:
        return units.money(change, upper)
    if "welfare" in objective.reads:
        return units.price(change, upper)
    if not instance.classifies:
        return figure(change, upper)
    if objective == EFFICIENCY and units.applicants:
        return figure(change * units.applicants, upper)
    return f"{figure(100 * change, upper)} points"


def gain_in_aim(instance: SubsidyInstance, gain: float, upper: bool | None = None) -> Numeral:
    """A gain is more than 0 where the objective is better, even if that is minimised."""
    return signed(in_aim(instance, gain, upper), gain)


def gain_name(instance: SubsidyInstance) -> str:
    return f"{'gain' if instance.design.objective.sign > 0 else 'fall'} in {aim(instance)}"


def quality_heading(instance: SubsidyInstance) -> str:
    """Of the gain in quality, which counts from before anyone acts."""
    return "People who gain a good outcome by acting" if instance.classifies else "Rise in mean true quality"


def level_heading(instance: SubsidyInstance) -> str:
    """Of the objective itself."""
    if instance.design.objective == EFFICIENCY:
        return quality_heading(instance)
    return capitalised(aim(instance))


def gain_at_estimates(result: SubsidyResult) -> float:
    """With an uncertainty, the result's own objective is the guaranteed one."""
    objective = result.instance.design.objective
    if not objective.third_party:
        return surplus_of(result)
    play = play_of(result)
    before, after = tidy_objective(play.unaided), tidy_objective(play)
    return objective.sign * tidy(after - before, abs(before))
