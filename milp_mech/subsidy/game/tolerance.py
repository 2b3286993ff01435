"""How near its bound an objective must be to count as optimal. docs/reference/results.md states the rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from milp_mech.core.settings import Settings
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.game.play import scales, unaided

# The default gap is at most these shares of the objective's size and of the gain: one group, and several.
_ONE_GROUP, _GROUPS = (1e-6, 1e-5), (1e-5, 1e-4)
# By person, with a free term or a density, this share of the gain is enough. Otherwise the offers are
# finitely many, and the search tells apart those that differ by this share of the size.
_BY_PERSON, _ON_STEPS = 1e-3, 1e-8
# It stops narrowing at a gain of this share of the size.
_LEAST_GAIN = 1e-3
# Nothing widens it beyond both this share of the gain and the objective's own last digits.
_ROUGHEST = 1e-3
# Bounds are widened by up to this many times the discretizer's error, so no search gets closer.
_ERROR_GROWTH = 30
# Floating point closes no gap below this share of the size.
_FINEST = 1e-10


@dataclass(frozen=True)
class Tolerance:
    """A function of the objective. By default it ignores a constant in the payoffs, and has their unit."""

    gap: float
    size: float  # of the objective
    of_gain: float | None = None  # None where the user chose the gap
    within: float = math.inf  # what a larger search needs of this one
    reference: float = 0.0  # the objective from which the gain counts
    constant: float = 0.0  # that was taken off the objective
    error: float = 0.0  # of the discretizer
    # Ever smaller offers lose ever less, so a proof that none gains stops at this share of the widest gap.
    negligible: float = 0.1
    is_loss: bool = False  # in regression the best utility can be far nearer to 0 than the size is
    enough: float = 0.0  # a share of the gain that will do in any case

    @classmethod
    def of(
        cls, instance: SubsidyInstance, settings: Settings, baseline: Sequence[Figures] | None = None
    ) -> Self:
        baseline, objective = baseline or unaided(instance).baseline, instance.design.objective
        gap, of_gain = _ONE_GROUP if len(instance.groups) == 1 else _GROUPS
        # A threshold that is chosen with the offers must be measured against the best one without any.
        chosen = None if objective.third_party else instance.strategic_utility
        size, by_person = (
            objective.sizes(scales(instance, baseline))[0],
            instance.by_person and settings.gap is None,
        )
        is_exact = by_person and is_finite(instance)
        curves = [(group.population, group.likelihood) for group in instance.groups if group.likelihood]
        error = max((part.error or 0.0 for pair in curves for part in pair), default=0.0)
        return cls(
            gap=gap if settings.gap is None else settings.gap,
            of_gain=of_gain if settings.gap is None else None,
            within=min(settings.within, (_ON_STEPS + 4 * error) * size if is_exact else math.inf),
            reference=unaided(instance, baseline).objective if chosen is None else chosen,
            constant=0.0 if objective.third_party else instance.constant,
            size=size,
            error=error,
            is_loss=not instance.classifies,
            enough=max(_BY_PERSON if by_person and not is_exact else 0.0, settings.enough),
        )

    def claimed(self, objective: float | None) -> float:
        """The most by which the bound may be ahead of an `optimal` objective."""
        objective = self._known(objective)
        if self.of_gain is None:
            return min(self._by_digits(objective), self.gap * self.size)
        gain, digits = abs(objective - self.reference), self._by_digits(objective)
        share = max(self.of_gain * _LEAST_GAIN, _ERROR_GROWTH * self.error)
        floor = max(share * self.size, self.negligible * self.gap * self.size - gain)
        # The size can come from a payoff that is never paid, so it alone must not excuse a wide gap.
        floor = min(floor, max(digits, _ROUGHEST * gain))
        widest = min(self.gap * self.size, digits if self.is_loss else math.inf)
        gap = max(min(max(self.of_gain * gain, floor), widest), self.enough * gain)
        return gap + 8 * float(np.spacing(abs(objective)))

    def sought(self, objective: float | None) -> float:
        """The gap at which a search stops. Near breaking even, that is less than is claimed."""
        objective = self._known(objective)
        least = min(self.claimed(objective), self._by_digits(objective), self.within)
        least = max(least, self.enough * abs(objective - self.reference))
        return max(least, _FINEST * (min(self.size, max(1.0, abs(objective))) if self.is_loss else self.size))

    @property
    def of_parts(self) -> float:
        """What the gaps of parts may add up to, wherever above the reference the objective ends."""
        lowest = max(self.reference, -self.constant)
        return min(self._by_digits(lowest), self.gap * self.size, self.within)

    def _by_digits(self, objective: float) -> float:
        return self.gap * max(1.0, abs(objective + self.constant))

    def _known(self, objective: float | None) -> float:
        return self.reference if objective is None or not np.isfinite(objective) else objective


def is_finite(instance: SubsidyInstance) -> bool:
    """Whether there are finitely many offers and people."""
    terms, improvements = (
        instance.design.terms,
        {action.name for action in instance.actions if action.improves},
    )
    is_free = terms.floor.is_free or terms.cap.is_free or not improvements <= terms.discount_steps.keys()
    return not is_free and all(group.population.is_finite for group in instance.groups)
