"""Instances under other weights, and the best result among the weights that a search has tried."""

import math
from dataclasses import dataclass, field, replace

from milp_mech.core.arrays import Floats
from milp_mech.core.errors import InputError
from milp_mech.core.settings import Settings, share_of
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.classification.thresholds import with_threshold
from milp_mech.subsidy.game.outcome import SubsidyResult
from milp_mech.subsidy.game.play import no_offers
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.optimum import certify as optimum
from milp_mech.subsidy.reading.reweighting import is_rule, with_weights

# One solve for a mechanism may take this share of the time that is left.
_SOLVE_SHARE = 0.2


def utility_of(result: SubsidyResult | None) -> float:
    return -math.inf if result is None or result.objective is None else result.details["outcome"]["utility"]


@dataclass
class Trials:
    """Every value here is the decision maker's utility, as the game gives it."""

    instance: SubsidyInstance
    settings: Settings
    with_mechanism: bool
    accuracy: Tolerance
    best: SubsidyResult | None = None
    timed_out: bool = False  # a search used up its share of the time
    _seen: dict[tuple[bytes, float | None], SubsidyResult] = field(default_factory=dict)

    @property
    def value(self) -> float:
        return utility_of(self.best)

    @property
    def tolerance(self) -> float:
        return self.accuracy.sought(self.value)

    def consider(self, weights: Floats, threshold: float | None = None) -> SubsidyResult | None:
        """The result under these weights. The threshold is the best one, unless a mechanism is given one."""
        key = weights.tobytes(), threshold
        if not is_rule(self.instance, weights) or (self.best is not None and self.settings.clock.expired):
            return None
        result = self._seen.get(key) or self._play(weights, threshold)
        if self.with_mechanism:
            self._seen[key] = result
        # A later rule must be clearly better, so that theta wins its ties.
        if self.best is None or utility_of(result) > self.value + self.tolerance / 100:
            self.best = result
        return result

    def _play(self, weights: Floats, threshold: float | None) -> SubsidyResult:
        ruled = with_weights(self.instance, weights + 0.0, rescore=self.instance.classifies)
        if not self.with_mechanism:
            return outcome.score(with_threshold(ruled), no_offers(ruled))
        settings = self.settings
        # With one attribute, a classifier has only the sign of its weight to choose.
        alone = ruled.classifies and len(weights) == 1
        clock = share_of(settings.clock, 1.0 if alone else _SOLVE_SHARE)
        ruled = ruled if threshold is None else replace(ruled, threshold=threshold)
        own = Settings(settings.gap, settings.formulation, settings.extend, clock=clock)
        result = optimum.find_best(ruled, replace(own, within=self.tolerance / 2))
        if result.replaced:
            raise InputError(
                f"{result.replaced.by}: cannot replace the objective while rule.weights is 'optimal', "
                "because the weights are chosen for the utility; give the weights as a vector"
            )
        return result

    def report(self, bound: float) -> None:
        self.settings.progress(*(x if math.isfinite(x) else None for x in (self.value, bound)))
