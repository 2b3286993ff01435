"""The mechanism with the best guarantee over a box of factors, by a cutting-set method.

The best mechanism for a few scenarios bounds the optimum from above. Its own guarantee bounds the optimum
from below, and its worst factors become another scenario.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from milp_mech.core.settings import Settings
from milp_mech.subsidy.data.instance import SubsidyInstance, Ties
from milp_mech.subsidy.data.offers import Mechanism
from milp_mech.subsidy.data.uncertainty import Factors
from milp_mech.subsidy.game.guarantee.worst_case import ACCURACY, Guarantee
from milp_mech.subsidy.game.limits import violations
from milp_mech.subsidy.game.play import Play, unaided
from milp_mech.subsidy.models.found import Found

# From an instance with scenarios, and mechanisms to start from, to its optimum.
Optimiser = Callable[[SubsidyInstance, Settings, Iterable[Mechanism]], Found]

# The default gap is this share of the gain at the estimates.
GAP = 0.01
# An offer's gain counts as at least this share of the best offer's.
_LEAST_GAIN = 0.1
# The shares of the gap that go to the search over offers, in turn, and at most to the guarantee.
_OF_OFFERS, _OF_GUARANTEE = (0.7, 0.15), 0.2
# While scenarios are missing, the search over offers closes only to this share of the gain.
_EARLY = 0.1
# The share of the gap that is not worth a scenario.
_NOISE = 0.1
# The share of the time that is kept for proving the last guarantee.
_KEPT = 0.15


@dataclass(eq=False)
class RobustSearch:
    """Values are signed so that more is better."""

    instance: SubsidyInstance  # with an uncertainty, and a number for its threshold
    optimiser: Optimiser
    settings: Settings
    hoped: float  # the gain of the best offer at the estimates
    least_gap: float  # and the only one, if the user chose it
    # If set, any mechanism will do that guarantees this much more than no offer, or that mends its limits.
    enough: float | None = None
    bound: float = math.inf
    best: Guarantee | None = None
    infeasible: bool = False
    notes: tuple[str, ...] = ()
    scenarios: list[Factors] = field(default_factory=list)
    _unproved: list[tuple[float, Play]] = field(default_factory=list)  # by what they seem to guarantee
    _proofs: dict[str, Guarantee] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._unaided, self.last_clock = unaided(self.instance), self.settings.clock.share(1 - _KEPT)
        self.idle = self._guarantee(self._unaided)
        self.scenarios += dict.fromkeys(_first_scenarios(self.instance))
        self._prove(self.idle)
        self._add(breach.factors for breach in self.idle.breaches)

    @property
    def value(self) -> float:
        return -math.inf if self.best is None else self.best.objective.bound

    @property
    def gap(self) -> float:
        return self._gap_of(None if self.best is None else self.best.play)

    def _gap_of(self, play: Play | None) -> float:
        if self.settings.gap is not None:
            return self.least_gap
        gain = (play and play.value - self._unaided.value) or self.hoped
        return max(GAP * max(gain, _LEAST_GAIN * self.hoped), self.least_gap)

    def run(self) -> None:
        sign, early, shares = self.instance.design.objective.sign, _EARLY * self.hoped, list(_OF_OFFERS)
        while shares and not (self._is_closed or self.infeasible or self.last_clock.expired):
            within, known = max(early, shares[0] * self._least_known_gap), len(self.scenarios)
            found = self._optimum(within)
            self.infeasible, self.notes = found.infeasible, found.notes
            self.bound = min(self.bound, math.inf if found.bound is None else sign * found.bound)
            if found.mechanism is None:
                break
            shortfall = self.consider(self._unaided.under(found.mechanism))
            self.settings.progress(
                *(sign * x if math.isfinite(x) else None for x in (self.value, self.bound))
            )
            early = min(early, shortfall / 2) if len(self.scenarios) > known else 0.0
            if len(self.scenarios) == known and within <= shares[0] * self._least_known_gap:
                del shares[0]  # the same search would find the same
        while self._unproved and not self._is_closed:
            likely, play = self._unproved.pop()
            if (
                likely > self.value
                and _terms(play) not in self._proofs
                and not (self.settings.clock.expired and self.best is not self.idle)
            ):
                self._prove(self._guarantee(play))

    @property
    def _is_closed(self) -> bool:
        return self._closes(self.value, self.gap) or self.bound <= self._wanted

    def _closes(self, value: float, gap: float) -> bool:
        return self.bound - value <= gap or (self.enough is not None and value > self._wanted)

    @property
    def _wanted(self) -> float:
        return (
            -math.inf
            if self.enough is None or self.idle.breaches
            else self.idle.objective.bound + self.enough
        )

    @property
    def has_enough(self) -> bool:
        return self.value > self._wanted

    @property
    def _known(self) -> list[Play]:
        """The best that is proved, and the best that is not."""
        return [*([self.best.play] if self.best else []), *(play for _, play in self._unproved[-1:])]

    @property
    def _least_known_gap(self) -> float:
        return min(map(self._gap_of, self._known), default=self.gap)

    def _optimum(self, within: float) -> Found:
        """It is told of no gap but `within`."""
        relaxed = replace(self.instance, scenarios=tuple(self.scenarios), ties=Ties.MOST_IMPROVING)
        settings = Settings(1.0, clock=self.last_clock, within=within)
        return self.optimiser(relaxed, settings, [play.mechanism for play in self._known])

    def consider(self, play: Play) -> float:
        """Returns by how much its worst case falls short of the scenarios.

        A glance shows most faults. Only a mechanism that may close the gap is worth a proof at once.
        """
        believed = replace(play, instance=replace(self.instance, scenarios=tuple(self.scenarios))).value
        guarantee = self._proofs.get(_terms(play)) or replace(self._guarantee(play), is_glance=True)
        breaches = [breach for breach in guarantee.breaches if breach.is_certain]
        if not guarantee.is_glance:
            breaches = guarantee.breaches
        elif not breaches and self._closes(guarantee.objective.found, self._gap_of(play)):
            self._prove(guarantee := self._guarantee(play))
            breaches = guarantee.breaches
        elif not breaches:
            self._unproved = sorted([*self._unproved, (guarantee.objective.found, play)], key=lambda x: x[0])
        shortfall = believed - guarantee.objective.found
        self._add(breach.factors for breach in breaches)
        self._add([guarantee.objective.factors] * (shortfall > _NOISE * self._gap_of(play)))
        return math.inf if breaches else shortfall

    def _prove(self, guarantee: Guarantee) -> None:
        self._proofs[_terms(guarantee.play)] = guarantee
        is_allowed = not (guarantee.breaches or any(violations(guarantee.play)))
        if is_allowed and guarantee.objective.bound > self.value:
            self.best = guarantee

    def _add(self, factors: Iterable[Factors]) -> None:
        self.scenarios += [each for each in dict.fromkeys(factors) if each not in self.scenarios]

    def _guarantee(self, play: Play) -> Guarantee:
        gain = abs(play.value - self._unaided.value) or self.hoped
        asked = _OF_GUARANTEE * self.least_gap / gain if gain and self.settings.gap is not None else ACCURACY
        return Guarantee(play, min(ACCURACY, asked), self.settings.clock)


def _terms(play: Play) -> str:
    return repr(play.mechanism)


def _first_scenarios(instance: SubsidyInstance) -> list[Factors]:
    """Improvement adds least in all. It is hardest to sell, or needs no help, or is cheap as gaming is."""
    assert instance.uncertainty is not None
    shares, dearer = np.array(instance.uncertainty.shares), np.where(instance.improves, 1, -1)
    signs = np.r_[dearer, -1, -1], np.r_[-dearer, 1, -1], np.r_[-abs(dearer), 1, -1]
    return [tuple((1 + shares * sign).tolist()) for sign in signs]
