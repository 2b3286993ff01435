"""Two objectives in turn: the first with its bound, and then a second among the first's near-optima."""

from typing import Protocol

from milp_mech.search.best_first import Incumbent, Solution


class Stage(Protocol[Solution]):
    """The search for one objective."""

    incumbent: Incumbent[Solution]

    def run(self) -> float:
        """Improve the incumbent, and return a bound: inf for none, and -inf if there is no solution."""

    def among(self, least: float) -> "Stage[Solution] | None":
        """The second objective's search, from the incumbent, among solutions that are worth `least`.

        None where it is not worth running.
        """


def optimise(first: Stage[Solution], give: float) -> tuple[Solution | None, float]:
    """The best solution, and the first objective's bound. The second may cost the share `give` of the gap."""
    bound, best = first.run(), first.incumbent
    if best.solution is None or (second := first.among(best.value - give * best.gap)) is None:
        return best.solution, bound
    second.run()
    return second.incumbent.solution or best.solution, bound
