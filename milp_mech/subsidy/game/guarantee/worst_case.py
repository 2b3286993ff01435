"""A mechanism's guarantee: its worst objective and figures, and whether its limits hold in the whole box."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple, NotRequired, TypedDict

from milp_mech.core.errors import SolverError
from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import CLEAR_OF_TIES, PADDING, TIE
from milp_mech.subsidy.data.figures import Accounts, Scales, gaps
from milp_mech.subsidy.data.uncertainty import ByEstimate, Factors, Uncertainty, by_estimate
from milp_mech.subsidy.game.guarantee.enclosure import Enclosure, FactorBox
from milp_mech.subsidy.game.guarantee.measures import ENVY, GAP_READS, Measure
from milp_mech.subsidy.game.guarantee.search import FactorSearch, Least
from milp_mech.subsidy.game.limits import BALANCE, limits, takers, violations
from milp_mech.subsidy.game.play import Play, scales

# By default a guarantee is within this share of the gain at the estimates of the worst case itself.
ACCURACY = 2e-3
# The gain counts as at least this share of the objective's size.
_LEAST_GAIN = 1e-3
# A limit or a figure is judged against at least this share of its size.
_LEAST_STAKE = 1e-4
# The figures that only inform are within this share of themselves.
_ROUGH = 0.02
# Each of those, and a glance at the rest, gets the work of so many passes over the people.
_FEW_PASSES = 30
# A search that is cut short leaves a weaker bound, so it may run this many seconds past the deadline.
_OVERTIME = 3.0


class SafeError(TypedDict):
    """Where no offer is safe: the largest box of the same shape in which one was found to be."""

    uncertainty: ByEstimate
    objective: float
    surplus: float
    mechanism: dict[str, object]


class WorstCase(TypedDict):
    uncertainty: ByEstimate
    proved: bool
    accuracy: float
    surplus: float
    subsidy: float
    quality_gain: float
    take_up: float
    welfare: float
    gaps: dict[str, float | None]
    factors: ByEstimate
    surplus_at_factors: float
    largest_safe: NotRequired[SafeError | None]
    unsafe_from: NotRequired[ByEstimate]  # with it, the smallest box in which nothing safe was found
    best_at_estimates: NotRequired[float]  # the objective of the best offer if the estimates are right


class Breach(NamedTuple):
    """Of a limit, under these factors or near them."""

    key: str
    factors: Factors
    is_certain: bool  # otherwise the limit is only not shown to hold


class Enclosing(NamedTuple):
    """One game's way to enclose a group, by its number, for these figures. Each may be off by this share."""

    of_group: Callable[[int, tuple[str, ...], float], Enclosure]
    is_proved: bool = True


@dataclass(frozen=True, eq=False)
class Guarantee:
    """Of a play whose instance has an uncertainty. Each part is searched for when it is first read."""

    play: Play
    accuracy: float = ACCURACY
    clock: Clock = field(default_factory=Clock)
    is_glance: bool = False

    @property
    def uncertainty(self) -> Uncertainty:
        assert self.play.instance.uncertainty is not None
        return self.play.instance.uncertainty

    @property
    def is_out_of_time(self) -> bool:
        return self.clock.with_overtime(_OVERTIME).expired

    @property
    def _passes(self) -> float:
        return _FEW_PASSES if self.is_glance else math.inf

    @cached_property
    def _scales(self) -> Scales:
        return scales(self.play.instance, self.play.baseline)

    @cached_property
    def _enclosing(self) -> Enclosing:
        if self.play.instance.classifies:
            from milp_mech.subsidy.game.guarantee.people import enclosing
        else:
            from milp_mech.subsidy.game.guarantee.regression import enclosing
        return Enclosing(*enclosing(self.play))

    @cached_property
    def objective(self) -> Least:
        """Signed so that more is better."""
        design = self.play.instance.design
        objective, reads = design.objective, {*design.objective.reads}
        if objective.sign < 0:
            reads = {name for gap in design.fairness for name in GAP_READS[gap]}
        size, play = objective.sizes(self._scales)[0], self.play

        def value(accounts: Accounts) -> float:
            return objective.sign * objective.first(accounts)

        hoped, without = value(play.accounts), value(play.unaided.accounts)
        gain = max(abs(hoped - without), _LEAST_GAIN * size)
        even = math.inf if objective.third_party else without - design.funds - TIE * size

        def gap(found: float) -> float:
            """It grows with a loss, whose digits do not matter. It never hides whether there is one."""
            wanted = self.accuracy * max(gain, 0.0 if objective.third_party else hoped - found)
            return min(wanted, found - even) if found >= even else wanted

        return self._least(Measure(tuple(sorted(reads)) or ("surplus",), size, value), gap, self._passes)

    @cached_property
    def breaches(self) -> list[Breach]:
        """The limits that are not shown to hold throughout the box."""
        found = []
        for key, measure, enough, scale in self._limits():
            slack = TIE * measure.size
            if measure.reads == ("surplus",) and not self.play.instance.design.objective.third_party:
                least = self._surplus
            else:
                gap = partial(_gap_of_limit, enough, self.accuracy * max(scale, _LEAST_STAKE * measure.size))
                least = self._least(measure, gap, self._passes, enough - slack)
            if least.bound < enough - slack:
                found.append(Breach(key, least.factors, least.found < enough - slack))
        return found

    def _limits(self) -> Iterator[tuple[str, Measure, float, float]]:
        """Each with the least that its measure may be, and the size of what is at stake."""
        instance, accounts, money = self.play.instance, self.play.accounts, self._scales.money
        design = instance.design
        if any(offer.discount for offer in self.play.mechanism):
            stake = max(abs(accounts.surplus), accounts.total["subsidy"])
            yield BALANCE, Measure(("surplus",), money, lambda a: a.surplus), -design.funds, stake
        for number, limit in enumerate(limits(design, accounts)):
            reads = ("subsidy",) if limit.is_money else GAP_READS[limit.name]
            size = money if limit.is_money else self._scales.of(reads[0])
            yield (
                limit.key,
                Measure(reads, size, partial(_unused, self.play, number)),
                -limit.most,
                limit.most,
            )
        if design.offers == "voluntary" and len(takers(instance)) > 1:
            reward = instance.budget or instance.reward
            yield "offers", Measure((ENVY,), reward), 0.0, reward

    def violations(self) -> Iterator[str]:
        """The game says what is wrong at the factors of each breach."""
        for key, factors, _ in self.breaches:
            broken = [text for text in violations(self.play.at(factors)) if _is_about(key, text)]
            where = self._words(factors)
            yield f"{broken[0]}, {where}" if broken else f"{key}: is not shown to hold {where}"

    def _words(self, factors: Factors) -> str:
        names = [f"the cost of {name}" for name in self.play.instance.action_names]
        named = zip([*names, "the reward", "the gain in quality"], factors, strict=True)
        off = [
            f"{name} {abs(x - 1):.1%} {'higher' if x > 1 else 'lower'}"
            for name, x in named
            if abs(x - 1) > 5e-4
        ]
        return f"with {', '.join(off)}" if off else "at the estimates, if nobody follows advice"

    @cached_property
    def _surplus(self) -> Least:
        if self.play.instance.design.objective.third_party:
            return self._roughly(("surplus",), lambda a: a.surplus, self._scales.money)
        base = self.play.unaided.accounts.utility
        return Least(self.objective.bound - base, self.objective.found - base, self.objective.factors)

    @property
    def surplus(self) -> float:
        is_balanced = all(breach.key != BALANCE for breach in self.breaches)
        return max(self._surplus.bound, -self.play.instance.design.funds if is_balanced else -math.inf) + 0.0

    @cached_property
    def record(self) -> WorstCase:
        play, sizes, names = self.play, self._scales, self.play.instance.action_names

        def least(name: str, sign: int = 1) -> float:
            return sign * self._roughly((name,), lambda a: sign * a.total[name], sizes.of(name)).bound + 0.0

        def widest(gap: str) -> float:
            reads = GAP_READS[gap]
            return 0.0 - self._roughly(reads, lambda a: -a.gap[gap], sizes.of(reads[0])).bound

        design, breached = play.instance.design, {breach.key for breach in self.breaches}
        held = {
            limit.name: limit.most for limit in limits(design, play.accounts) if limit.key not in breached
        }
        worst = {name: least(name) for name in ("quality_gain", "take_up", "welfare")}
        if design.objective.sign > 0 and not design.objective.reads_least:
            worst |= dict.fromkeys(design.objective.reads, self.objective.bound)
        return WorstCase(
            uncertainty=by_estimate(self.uncertainty.shares, names),
            proved=self._enclosing.is_proved,
            accuracy=self.accuracy,
            surplus=self.surplus,
            subsidy=min(least("subsidy", -1), held.get("subsidy", math.inf)),
            quality_gain=worst["quality_gain"],
            take_up=worst["take_up"],
            welfare=worst["welfare"],
            gaps={
                gap: value
                if value is None or len(play.groups) == 1
                else min(widest(gap), held.get(gap, math.inf))
                for gap, value in gaps(play.groups).items()
            },
            factors=by_estimate(self.objective.factors, names),
            surplus_at_factors=play.at(self.objective.factors).accounts.surplus,
        )

    def _roughly(self, reads: tuple[str, ...], of: Callable[[Accounts], float], size: float) -> Least:
        stake = abs(of(self.play.accounts) - of(self.play.unaided.accounts))
        return self._least(
            Measure(reads, size, of), partial(_share_of, _ROUGH, max(stake, _LEAST_STAKE * size)), _FEW_PASSES
        )

    def _least(
        self, measure: Measure, gap: Callable[[float], float], passes: float, enough: float = math.inf
    ) -> Least:
        play = self.play
        hoped = 0.0 if measure.of is None else measure.of(play.accounts)
        typical = max(gap(hoped) / measure.size, CLEAR_OF_TIES)
        roots = [self._enclosing.of_group(g, measure.reads, typical) for g in range(len(play.groups))]
        search = FactorSearch(
            FactorBox.of(self.uncertainty), roots, play.instance.shares, partial(measure.at_worst, play)
        )
        least = search.least(gap, passes, self.clock.with_overtime(_OVERTIME), enough)
        if measure.of is not None and passes == math.inf:
            played = measure.of(play.accounts_at(least.factors))
            if played < least.bound - PADDING * measure.size:
                raise SolverError(
                    f"the game gives {played} at {least.factors}, below the guarantee {least.bound}"
                )
        return least


def _share_of(share: float, stake: float, value: float) -> float:
    return share * max(stake, abs(value))


def _gap_of_limit(enough: float, finest: float, value: float) -> float:
    """Once a limit is broken, about how badly will do."""
    return max(finest, (enough - value) / 2)


def _unused(play: Play, number: int, accounts: Accounts) -> float:
    return -float(list(limits(play.instance.design, accounts))[number].used)


def _is_about(key: str, violation: str) -> bool:
    return violation.startswith((f"{key}:", "budget:") if key == "max_subsidy" else f"{key}:")
