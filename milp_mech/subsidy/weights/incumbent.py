"""The incumbent of a search over weights: the best result among those that it has tried."""

import math
from dataclasses import replace

from milp_mech.core.errors import InputError
from milp_mech.core.settings import Settings
from milp_mech.core.types import Floats
from milp_mech.search.best_first import Incumbent
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.outcome import SubsidyResult
from milp_mech.subsidy.game.play import no_offers
from milp_mech.subsidy.game.thresholds import with_threshold
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.optimum import certify as optimum
from milp_mech.subsidy.reading.reweighting import is_rule, with_weights

# One solve for a mechanism may take this share of the time that is left.
_SOLVE_SHARE = 0.2


def utility_of(result: SubsidyResult | None) -> float | None:
    figures = None if result is None else result.details["outcome"]
    return None if figures is None else figures["utility"]


class BestWeights(Incumbent[SubsidyResult]):
    """Values are the decision maker's utility. Until one meets the limits, it holds the first result."""

    def __init__(
        self, instance: SubsidyInstance, settings: Settings, accuracy: Tolerance, *, with_mechanism: bool
    ) -> None:
        super().__init__(accuracy.sought)
        self.instance, self.settings, self.with_mechanism = instance, settings, with_mechanism
        self.timed_out = False  # a search used up its share of the time
        self._seen: dict[tuple[bytes, float | None], SubsidyResult] = {}

    @property
    def cutoff(self) -> float:
        """A tenth of the gap is left for scoring the result again."""
        return self.value + 0.9 * self.gap

    def consider(self, weights: Floats, threshold: float | None = None) -> SubsidyResult | None:
        """The result under these weights. The threshold is the best one, unless a mechanism is given one."""
        key = weights.tobytes(), threshold
        if not is_rule(self.instance, weights) or (self.solution and self.settings.clock.expired):
            return None
        result = self._seen.get(key) or self._play(weights, threshold)
        if self.with_mechanism:
            self._seen[key] = result
        self.solution = self.solution or result
        if (utility := utility_of(result)) is not None:
            # A later rule must be clearly better, so that theta wins its ties.
            self.offer(result, utility, lead=self.gap / 100)
        return result

    def _play(self, weights: Floats, threshold: float | None) -> SubsidyResult:
        ruled = with_weights(self.instance, weights + 0.0, rescore=self.instance.classifies)
        if not self.with_mechanism:
            return outcome.score(with_threshold(ruled), no_offers(ruled))
        settings = self.settings
        # With one attribute, a classifier has only the sign of its weight to choose.
        alone = ruled.classifies and len(weights) == 1
        clock = settings.clock.share(1.0 if alone else _SOLVE_SHARE)
        ruled = ruled if threshold is None else replace(ruled, threshold=threshold)
        inner = Settings(
            settings.gap, settings.formulation, settings.extend, clock=clock, within=self.gap / 2
        )
        result = optimum.find_best(ruled, inner)
        if result.replaced:
            raise InputError(
                f"{result.replaced.by}: cannot replace the objective while rule.weights is 'optimal', "
                "because the weights are chosen for the utility; give the weights as a vector"
            )
        return result

    def report(self, bound: float) -> None:
        self.settings.progress(*(x if math.isfinite(x) else None for x in (self.value, bound)))
