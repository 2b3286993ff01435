"""What an instance with an uncertainty adds to a study."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from milp_mech.core.errors import InputError, NotApplicable
from milp_mech.core.family import Caveat, Proposal
from milp_mech.core.instance import Instance
from milp_mech.core.result import Result
from milp_mech.core.settings import Status

IGNORING_ERROR = "ignoring-error"  # the method that trusts the estimates
# Among a row's details.
AT_ESTIMATES, IS_PROVED = "objective_at_estimates", "worst_case.proved"


def has_uncertainty(instance: Instance) -> bool:
    return getattr(instance, "uncertainty", None) is not None


def ignoring_error(solve: Callable[[Instance], Result], instance: Any) -> Proposal:
    """The best offer if the estimates are right."""
    from milp_mech.subsidy.data.offers import read_mechanism

    best = solve(replace(instance, uncertainty=None))
    if best.objective is None:
        raise NotApplicable("no offer was found that meets every limit at the estimates.")
    try:
        read_mechanism(instance, best.details["mechanism"])
    except InputError:
        raise NotApplicable("its discount can cover an action's whole cost.") from None
    if best.status == Status.OPTIMAL:
        return Proposal(best.as_solution())
    return Proposal(best.as_solution(), guarantee=Caveat("It is not proved to be best at the estimates."))


def at_estimates(result: Any) -> dict[str, float]:
    """The result's own objective is the guaranteed one."""
    if "worst_case" not in result.details or result.objective is None:
        return {}
    from milp_mech.subsidy.game.outcome import play_of

    return {AT_ESTIMATES: float(play_of(result).objective)}


def account(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """What the objectives mean, and whether they are proved."""
    proofs = [row["details"][IS_PROVED] for row in rows if AT_ESTIMATES in row.get("details", {})]
    if not proofs:
        return []
    text = "With an uncertainty, objectives, shares and losses are those of the worst case within the errors."
    if all(proofs):
        text += " Each such guarantee is proved."
    else:
        text += f" Of {len(proofs):,} such guarantees, {proofs.count(False):,} are sampled and not proved."
    if any(row["method"] == IGNORING_ERROR for row in rows):
        text += f" {IGNORING_ERROR} is the best offer if the estimates are right."
    return [text]
