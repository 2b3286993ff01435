"""The worst case in words: what is guaranteed and for which errors, what does the harm, and the price."""

from collections.abc import Callable, Mapping
from typing import Any

from milp_mech.core.commands import solve_command
from milp_mech.core.settings import Settings, Status
from milp_mech.core.text import SOUND_DIGITS, Block, rounded, show
from milp_mech.subsidy.analysis.describe.accounts import makes_offer, outcome_of
from milp_mech.subsidy.analysis.describe.words import (
    at_least,
    at_most,
    capitalised,
    limits_named,
    listed,
    money,
    percent,
    tidy,
)
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.uncertainty import ByEstimate
from milp_mech.subsidy.game.guarantee.worst_case import WorstCase
from milp_mech.subsidy.game.outcome import SubsidyResult, play_of
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.optimum.uncertain import rules_out_offers

_MOST_NAMED = 6
# A factor nearer to 1 than this is not named.
_LEAST_ERROR = 5e-4


def lead(result: SubsidyResult) -> list[Block]:
    worst = result.details.get("worst_case")
    if worst is None:
        return []
    if makes_offer(result):
        return _of_offer(result, worst)
    return [] if result.status == Status.EVALUATED else _of_no_offer(result, worst)


def _of_offer(result: SubsidyResult, worst: WorstCase) -> list[Block]:
    instance, errors = result.instance, errors_in_words(worst["uncertainty"])
    promise = _promise(instance, result.objective or 0.0, worst["surplus"])
    basis = "That is proved for all such errors, even if nobody follows advice."
    if not worst["proved"]:
        basis = "That holds for an approximation of the population, and is not proved."
    if instance.design.objective.third_party:
        basis += f" With no offer, the worst {_aim(instance)} is {show(result.reference)}."
    if not result.violations:
        return [f"{'Guaranteed' if worst['proved'] else 'At worst'}: if {errors}, {promise} {basis}"]
    keys = dict.fromkeys(violation.partition(":")[0] for violation in result.violations)
    text = (
        f"Risk: if {errors}, this offer may break {limits_named(list(keys))}. {capitalised(promise)} {basis}"
    )
    command = solve_command(instance, {}, private=not result.shows_people)
    return [f"{text} To find an offer that is safe:", command]


def _promise(instance: SubsidyInstance, value: float, surplus: float) -> str:
    objective = instance.design.objective
    balance = f"the surplus is at least {money(instance, surplus, at_least)}"
    if surplus < 0:
        balance = f"the deficit is at most {money(instance, -surplus, at_most)}"
    if not objective.third_party:
        return f"for each applicant {balance}."
    bound = f"at least {at_least(value)}" if objective.sign > 0 else f"at most {at_most(value)}"
    return f"the {objective.label} is {bound}, and for each applicant {balance}."


def _of_no_offer(result: SubsidyResult, worst: WorstCase) -> list[Block]:
    instance, errors = result.instance, errors_in_words(worst["uncertainty"])
    text = f"No offer was found that is safe if {errors}."
    gap, is_optimal = result.gap or 0.0, result.status == Status.OPTIMAL
    most = _amount(instance, gap, at_most)
    if rules_out_offers(result):
        # Where the gap is more than rounding, an offer may still guarantee a trifle.
        room = f" by more than {most}" * (gap > Tolerance.of(instance, Settings()).claimed(None))
        text = f"No offer is safe if {errors}: none is sure to improve the {_aim(instance)}{room}."
    elif is_optimal:
        text += f" The gap is so wide that one may still be sure to improve the {_aim(instance)} by {most}."
    if forgone := _forgone(result, worst):
        text += f" If the estimates were sure to be right, one would improve {forgone}."
    elif is_optimal and "best_at_estimates" in worst:
        text += " None was found to gain at the estimates either."
    safe = worst.get("largest_safe")
    if safe is None:
        return [text + " None was found to be safe under smaller errors either." * ("largest_safe" in worst)]
    promise = _promise(instance, safe["objective"], safe["surplus"])
    smaller = errors_in_words(safe["uncertainty"])
    text += f" The largest errors found to be safe: if {smaller}, then with one offer, "
    command = solve_command(instance, _as_keys(safe["uncertainty"]), private=not result.shows_people)
    return [f"{text}{promise} To find the best such offer:", command]


def worst_case(result: SubsidyResult) -> list[Block]:
    """What follows the figures at the estimates."""
    instance, worst = result.instance, result.details.get("worst_case")
    if worst is None:
        return []
    surplus = tidy(worst["surplus_at_factors"], outcome_of(result)["subsidy"])
    costs = "costs" if worst["proved"] else "was found to cost"
    text = (
        f"{worst_found(instance, worst, _aim(instance))}, which leaves a "
        f"{'surplus' if surplus >= 0 else 'deficit'} of {money(instance, abs(surplus))}. Within the stated "
        f"errors the subsidy {costs} at most {money(instance, worst['subsidy'], at_most)}."
    )
    if forgone := _forgone(result, worst):
        text += f" The price of safety: at the estimates, another offer would improve {forgone}."
    return [text]


def worst_found(instance: SubsidyInstance, worst: WorstCase, aim: str) -> str:
    """A third party's worst factors need not be those of the surplus."""
    whose = f" for the {aim}" * instance.design.objective.third_party
    return f"The worst case found{whose} is that {factors_in_words(worst['factors'])}"


def price_of_safety(result: SubsidyResult, worst: WorstCase) -> float:
    """What the best offer at the estimates adds there to this result, or 0 if none was found."""
    best = worst.get("best_at_estimates")
    if best is None:
        return 0.0
    return tidy(result.instance.design.objective.sign * (best - play_of(result).objective), abs(best))


def _forgone(result: SubsidyResult, worst: WorstCase) -> str:
    instance, more = result.instance, price_of_safety(result, worst)
    return f"the {_aim(instance)} by about {_amount(instance, more)}" if more > 0 else ""


def _aim(instance: SubsidyInstance) -> str:
    return instance.design.objective.label if instance.design.objective.third_party else "surplus"


def _amount(instance: SubsidyInstance, gain: float, number: Callable[[float], str] = show) -> str:
    return number(gain) if instance.design.objective.third_party else money(instance, gain, number)


def _named(values: ByEstimate) -> dict[str, float]:
    costs = {f"the cost of {action}": value for action, value in values["costs"].items()}
    return costs | {"the reward": values["reward"], "the gain in quality": values["quality"]}


def errors_in_words(box: ByEstimate) -> str:
    shares, costs = _named(box), set(box["costs"].values())
    if len(costs) == 1:
        shares = {"each cost": costs.pop(), **_named({**box, "costs": {}})}
    parts = [f"{name} is up to {percent(share)} off" for name, share in shares.items() if share]
    return listed(parts or ["the estimates are right"], _MOST_NAMED)


def factors_in_words(factors: ByEstimate) -> str:
    parts = [
        f"{name} is {percent(abs(factor - 1))} {'higher' if factor > 1 else 'lower'}"
        for name, factor in _named(factors).items()
        if abs(factor - 1) > _LEAST_ERROR
    ]
    return listed(parts or ["the estimates are about right and nobody follows advice"], _MOST_NAMED)


def _as_keys(box: ByEstimate) -> Mapping[str, Any]:
    """A box that was scaled holds the noise of floating point."""
    costs = {action: rounded(share, SOUND_DIGITS) for action, share in box["costs"].items()}
    shares = {
        "costs": costs if len(set(costs.values())) > 1 else max(costs.values()),
        "reward": rounded(box["reward"], SOUND_DIGITS),
        "quality": rounded(box["quality"], SOUND_DIGITS),
    }
    return {f"uncertainty.{name}": share for name, share in shares.items() if share}
