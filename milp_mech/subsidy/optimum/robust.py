"""The mechanism with the best guarantee over a box of factors, by a cutting-set method.

The best mechanism for a few scenarios bounds the optimum from above. Its own guarantee bounds the optimum
from below, and its worst factors become another scenario.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from milp_mech.core.settings import Clock, Settings
from milp_mech.subsidy.data.instance import SubsidyInstance, Ties
from milp_mech.subsidy.data.offers import Mechanism
from milp_mech.subsidy.data.uncertainty import Factors
from milp_mech.subsidy.game.guarantee.worst_case import ACCURACY, Guarantee
from milp_mech.subsidy.game.limits import violations
from milp_mech.subsidy.game.play import Play, unaided
from milp_mech.subsidy.models.found import Found
from milp_mech.subsidy.optimum.cushions import cushioned

# It hears of a search's best play so far, and of its bound.
Watch = Callable[[Play, float], None]
# From an instance with scenarios, and mechanisms to start from, to its optimum.
Optimiser = Callable[[SubsidyInstance, Settings, Iterable[Mechanism], Watch], Found]

# The default gap is this share of the gain at the estimates.
GAP = 0.01
# An offer's gain counts as at least this share of the best offer's.
_LEAST_GAIN = 0.1
# The shares of the gap that go to the search over offers, in turn, and at most to the guarantee.
_OF_OFFERS, _OF_GUARANTEE = (0.6, 0.15), 0.2
# A search's best mechanism is looked at once its bound is within this share of the gain.
_NEAR = 0.15
# The share of the gap that is not worth a scenario.
_NOISE = 0.1
# At this many scenarios, and at each doubling, mechanisms near the last optimum are tried too.
_PATIENCE = 8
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
    _scenarios: list[Factors] = field(default_factory=list)
    _seen: dict[str, Guarantee] = field(default_factory=dict)  # proofs and glances, by their terms

    def __post_init__(self) -> None:
        self._unaided, self.clock = unaided(self.instance), self.settings.clock.share(1 - _KEPT)
        self.idle = self._prove(self._unaided)
        self._add([*_first_scenarios(self.instance), *(breach.factors for breach in self.idle.breaches)])

    @property
    def value(self) -> float:
        return -math.inf if self.best is None else self.best.objective.bound

    @property
    def gap(self) -> float:
        return self._gap_of(self._unaided if self.best is None else self.best.play)

    @property
    def has_enough(self) -> bool:
        return self.value > self._wanted

    def run(self) -> None:
        shares, patience = list(_OF_OFFERS), _PATIENCE
        while shares and not (self._is_closed or self.infeasible or self.clock.expired):
            gap, count = self._least_known_gap, len(self._scenarios)
            if (play := self._optimum(shares[0] * gap)) is None:
                break
            self.consider(play.mechanism, play.value)
            if len(self._scenarios) == count and gap <= self._least_known_gap:
                del shares[0]  # the same search would find the same
            if len(self._scenarios) >= patience and not self._is_closed:
                self._cushion(play.mechanism)
                patience *= 2
        for glance in self._unproved:
            if self._is_closed or (self.settings.clock.expired and self.best is not self.idle):
                break
            if glance.objective.found > self.value:
                self._prove(glance.play)

    def _optimum(self, within: float) -> Play | None:
        """For the scenarios so far. The search is told of no gap but `within`."""
        relaxed = replace(self.instance, scenarios=tuple(self._scenarios), ties=Ties.MOST_IMPROVING)
        clock, known = self.clock.share(1), [play.mechanism for play in self._known]
        found = self.optimiser(
            relaxed, Settings(1.0, clock=clock, within=within), known, partial(self._watch, clock)
        )
        self.infeasible, self.notes = found.infeasible, found.notes
        if found.bound is not None:
            self.bound = min(self.bound, self.instance.design.objective.sign * found.bound)
        if found.mechanism is None:
            return None
        return unaided(relaxed, self._unaided.baseline).under(found.mechanism)

    def _watch(self, clock: Clock, play: Play, bound: float) -> None:
        """Stop a search whose best mechanism is enough, or shows that a scenario is missing."""
        sign, count = self.instance.design.objective.sign, len(self._scenarios)
        self.settings.progress(
            *(sign * x if math.isfinite(x) else None for x in (self.value, min(bound, self.bound)))
        )
        # A start that comes before any bound is a heuristic's best, and so is taken to be near.
        left = _NEAR * self.hoped if bound == math.inf else bound - play.value
        if left <= _NEAR * self.hoped or self._closes(play.value, 0.0):
            self.consider(play.mechanism, play.value, max(left / 3, self._gap_of(play)))
            if len(self._scenarios) > count or self._is_closed:
                clock.stop()

    def consider(self, mechanism: Mechanism, believed: float = math.inf, noise: float = 0.0) -> None:
        """A glance shows most faults. Only a mechanism that may close the gap is worth a proof at once.

        Its worst factors become a scenario if they leave less than was `believed`, by more than `noise`.
        """
        seen = self._glance(mechanism)
        gap = self._gap_of(seen.play)
        if seen in self._unproved and self._closes(seen.objective.found, gap):
            seen = self._prove(seen.play)
        self._add(breach.factors for breach in seen.breaches if breach.is_certain or not seen.is_glance)
        if believed - seen.objective.found > max(noise, _NOISE * gap):
            self._add([seen.objective.factors])

    def _cushion(self, mechanism: Mechanism) -> None:
        """Each optimum may dodge the scenarios by a hair. One with room to spare does not need to."""
        for changed in cushioned(self.instance, mechanism):
            if not self.clock.expired:
                self._glance(changed)
        for glance in self._unproved[:1]:
            self.consider(glance.play.mechanism)

    def _glance(self, mechanism: Mechanism) -> Guarantee:
        """Or its proof, if there is one."""
        if repr(mechanism) not in self._seen:
            guarantee = self._guarantee(self._unaided.under(mechanism))
            self._seen[repr(mechanism)] = replace(guarantee, is_glance=True)
        return self._seen[repr(mechanism)]

    def _prove(self, play: Play) -> Guarantee:
        proof = self._seen[repr(play.mechanism)] = self._guarantee(play)
        if not (proof.breaches or any(violations(play))) and proof.objective.bound > self.value:
            self.best = proof
        return proof

    def _guarantee(self, play: Play) -> Guarantee:
        gain = abs(play.value - self._unaided.value) or self.hoped
        asked = _OF_GUARANTEE * self.least_gap / gain if gain and self.settings.gap is not None else ACCURACY
        return Guarantee(play, min(ACCURACY, asked), self.settings.clock)

    def _add(self, factors: Iterable[Factors]) -> None:
        self._scenarios = list(dict.fromkeys([*self._scenarios, *factors]))

    @property
    def _unproved(self) -> list[Guarantee]:
        """Glances that showed no fault, the best first."""
        glances = [seen for seen in self._seen.values() if seen.is_glance]
        sound = [seen for seen in glances if not any(breach.is_certain for breach in seen.breaches)]
        return sorted(sound, key=lambda seen: -seen.objective.found)

    @property
    def _known(self) -> list[Play]:
        """The best that is proved, and the best that is not."""
        return [seen.play for seen in (self.best, *self._unproved[:1]) if seen]

    @property
    def _least_known_gap(self) -> float:
        return min(map(self._gap_of, self._known), default=self.gap)

    def _gap_of(self, play: Play) -> float:
        if self.enough or self.settings.gap is not None:
            return self.enough or self.least_gap
        objective = self.instance.design.objective
        gain = objective.sign * (objective.first(play.accounts) - self._unaided.objective) or self.hoped
        return max(GAP * max(gain, _LEAST_GAIN * self.hoped), self.least_gap)

    @property
    def _wanted(self) -> float:
        if self.enough is None or self.idle.breaches:
            return -math.inf
        return self.idle.objective.bound + self.enough

    @property
    def _is_closed(self) -> bool:
        return self._closes(self.value, self.gap) or self.bound <= self._wanted

    def _closes(self, value: float, gap: float) -> bool:
        return self.bound - value <= gap or (self.enough is not None and value > self._wanted)


def _first_scenarios(instance: SubsidyInstance) -> list[Factors]:
    """Improvement adds least in all. It is hardest to sell, or needs no help, or is cheap as gaming is."""
    assert instance.uncertainty is not None
    shares, dearer = np.array(instance.uncertainty.shares), np.where(instance.improves, 1, -1)
    signs = np.r_[dearer, -1, -1], np.r_[-dearer, 1, -1], np.r_[-abs(dearer), 1, -1]
    return [tuple((1 + shares * sign).tolist()) for sign in signs]
