"""From a prover to what is found: both objectives, the simplest terms, and what may be claimed."""

from milp_mech.search import lexicographic
from milp_mech.subsidy.models.found import Found
from milp_mech.subsidy.proof.prover import Prover
from milp_mech.subsidy.proof.simplest import simplest

# The share of the gap that the second objective may give up of the first.
_GIVE = 0.02


def conclude(prover: Prover) -> Found:
    goal, instance = prover.goal, prover.goal.instance
    play, bound = lexicographic.optimise(prover, _GIVE)
    best = prover.incumbent
    if play is not None:
        play = simplest(
            play,
            goal,
            min(best.value - _GIVE * best.gap, bound - 0.99 * best.gap),
            spare_terms=not (instance.by_person or instance.scenarios),
        )

    unbounded = []
    if not prover.complete:
        unbounded.append("Only some combinations of discounts were searched, so there is no bound.")
    if any(group.population.error is None for group in instance.groups):
        unbounded.append(
            "The population is approximated with an error that is not bounded, so there is no bound."
        )
    infeasible = play is None and not unbounded and bound <= goal.worst
    return Found(
        mechanism=None if play is None else play.mechanism,
        bound=None if unbounded or infeasible else goal.stated(bound),
        infeasible=infeasible,
        threshold=(play or goal).instance.fixed_threshold,
        notes=tuple(unbounded),
        allowance=prover.tolerance.claimed(goal.stated(best.value)),
    )
