"""The purchases that may be a regression agent's best among those that an offer pays, in a box of costs.

A unit of an action is what one unit of money buys at the estimates. It adds to the agent's `net` outlay, and
to what it has `saved`. Two more columns stand for the slacks: `keep` spends less at the same amount, and
`spare` lowers the amount at the same outlay. As in the simplex method, a basis is two columns and the actions
that are bought to their limits. It is ruled out where its purchase is not allowed, or a move improves on it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, permutations, product
from typing import NamedTuple

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.tolerances import LONG_ROUNDING, ROOT_OF_TINY, TIE, TINY
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.search.affine import Form, ratio
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.data.uncertainty import COSTS
from milp_mech.subsidy.game.guarantee.enclosure import FactorBox
from milp_mech.subsidy.game.regression import RegressionGame, peak_outlay

# A condition fails if it is missed by this share of its terms, which is more than the game forgives.
MISSED = 10 * TIE
_MOST_BASES = 100_000


class Bases(NamedTuple):
    shallow: Indices  # a column
    deep: Indices  # one that saves more for its net outlay
    level: Floats  # the floor or the cap, if the amount is held there, or else 0
    at_cap: Flags
    at_budget: Flags
    full: Flags  # by basis and action

    def take(self, items: Indices) -> "Bases":
        return Bases._make(part[items] for part in self)


class Effects(NamedTuple):
    """Of each of some purchases. They hold wherever in the box that purchase is allowed."""

    score: Form
    quality: Form
    payoff: Form
    paid: Form

    def take(self, items: Indices) -> "Effects":
        return Effects._make(part.take(items) for part in self)

    def joined(self, other: "Effects") -> "Effects":
        return Effects._make(map(Form.joined, zip(self, other, strict=True)))


class Candidates(NamedTuple):
    """Wherever in the box some purchase is allowed, the best one is among these."""

    bases: Bases
    effects: Effects
    is_sure: Flags  # to be allowed throughout the box
    conditions: Floats  # by candidate, the rows that hold where it is the best
    plane: Floats | None  # at which one gives way to another


@dataclass(frozen=True, eq=False)
class Problem:
    """One group's choice among the purchases that qualify for an offer. With no offer, all do."""

    game: RegressionGame
    offer: Offer
    whole: FactorBox

    @cached_property
    def returns(self) -> Floats:
        return self.game.instance.score_effects / self.game.group.costs

    @cached_property
    def quality(self) -> Floats:
        return self.game.instance.quality_effects / self.game.group.costs

    @cached_property
    def rates(self) -> Floats:
        return self.offer.rates(self.game.instance) / self.game.group.costs * (self.game.limits > 0)

    @property
    def power(self) -> int:
        return self.game.instance.cost_power

    @property
    def keep(self) -> int:
        return len(self.rates)

    @property
    def spare(self) -> int:
        return len(self.rates) + 1

    @cached_property
    def most_net(self) -> float:
        """What the budget allows, or else twice what the agent could or would ever spend."""
        useful = self.whole.high[COSTS] @ (self.game.limits * self.game.group.costs)
        if self.power == 2:
            useful = min(useful, (self.returns / (self.whole.low[COSTS] - self.rates)).max())
        return min(self.game.budget ** (1 / self.power), 2 * float(useful) or 1.0)

    @cached_property
    def limits(self) -> Floats:
        """Finite: where there is none, one that is out of reach."""
        beyond = 2 * self.most_net / (self.whole.low[COSTS] - self.rates)
        return np.minimum(self.game.limits * self.game.group.costs, beyond)

    @cached_property
    def bases(self) -> Bases:
        listed = list(islice(self._bases(), _MOST_BASES + 1))
        if len(listed) > _MOST_BASES:
            raise InputError("uncertainty: too many actions have a limit to prove a guarantee in regression")
        return Bases._make(map(np.array, zip(*listed, strict=True)))

    def _bases(self) -> Iterator[tuple[int, int, float, bool, bool, tuple[bool, ...]]]:
        actions = range(self.keep)
        is_limited = self.limits * (self.whole.low[COSTS] - self.rates) <= self.most_net * (1 + MISSED)
        ends = ((self.offer.floor, False), (self.offer.ceiling, True))
        levels = [(level, at_cap) for level, at_cap in ends if 0 < level < math.inf]
        stops = (True,) if self.power == 1 else (True, False)  # a squared cost may peak within the budget
        mixes = [(i, j) for i, j in permutations(actions, 2) if self.rates[j]]
        kinds = [(self.keep, self.spare, 0.0, False, False)]
        kinds += [(j, self.spare, 0.0, False, stop) for j in actions for stop in stops]
        kinds += [(self.keep, j, *level, False) for j in actions for level in levels]
        kinds += [(i, j, *level, stop) for i, j in mixes for level in levels for stop in stops]
        for shallow, deep, level, at_cap, at_budget in kinds:
            choices = [
                (False, True) if is_limited[j] and j not in (shallow, deep) else (False,) for j in actions
            ]
            for full in product(*choices):
                # Only under squared costs does an action with no discount add to the amount.
                if not level or self.rates[deep] or (self.power == 2 and self.rates @ full):
                    yield shallow, deep, level, at_cap, at_budget, full

    def candidates(self, bases: Bases, box: FactorBox) -> Candidates:
        """Those of the bases that the box does not rule out."""
        bought = _Purchases(self, bases, box)
        allowed = np.flatnonzero(bought.may_be_allowed)
        moves = _Moves(bought, allowed)
        kept = np.setdiff1d(allowed, moves.item[moves.is_better])
        rows = np.concatenate([np.stack(bought.conditions, axis=1), moves.conditions()], axis=1)[kept]
        rows = rows[:, rows.any(axis=(0, 2))]
        return Candidates(
            bases.take(kept), bought.effects.take(kept), bought.is_sure[kept], rows, moves.plane(kept)
        )

    def saves(self, bases: Bases) -> Flags:
        """Whether each may buy an action that has a discount."""
        rates = np.r_[self.rates, 0, 0]
        return rates[bases.shallow] + rates[bases.deep] + bases.full @ self.rates > 0

    def surely_reaches_floor(self, box: FactorBox) -> bool:
        """By spending all that it may, on the deepest discounts first."""
        cheapest, dearest = box.low[COSTS] - self.rates, box.high[COSTS] - self.rates
        order = np.argsort(-self.rates / dearest)
        spent = np.diff(np.minimum(np.cumsum((self.limits * dearest)[order]), self.most_net), prepend=0)
        saved = float(spent @ (self.rates / dearest)[order])
        net = min(self.most_net, float(self.limits @ cheapest))
        amount = saved if self.power == 1 else saved * (2 * net + saved)
        return amount >= self.offer.floor * (1 - LONG_ROUNDING)


def as_rows(room: Form) -> Floats:
    """Each item's `room >= 0`, as slopes across the box and a constant. All 0 if it surely holds."""
    rows = np.column_stack([room.slope.T, room.center + room.error.sum(axis=0)])
    return rows * ((room.range[0] < 0) / (room.spread.sum(axis=0) + np.abs(room.center) + TINY))[:, None]


def _between(low: Floats, high: Floats, cause: Floats) -> Form:
    """A quantity of which only the range is known. Each cost is blamed in proportion to its `cause`."""
    return Form(low, 0 * cause, cause).mapped(low, (low + high) / 2, 0 * low, np.abs(high - low) / 2)


class _Purchases:
    """What each basis buys: its full actions, perhaps some of the `other`, and the `main` for the rest."""

    def __init__(self, problem: Problem, bases: Bases, box: FactorBox) -> None:
        self.problem, self.bases, self.box, self.rows = problem, bases, box, problem.keep
        count, is_action = len(bases.level), bases.shallow != problem.keep
        self.may_be_allowed, self.is_sure = np.ones((2, count), dtype=bool)
        self.conditions: list[Floats] = []
        self.price = self._net_outlay(np.eye(self.rows))  # of a unit of each action
        self.main = np.where(is_action, bases.shallow, bases.deep) % problem.spare  # any, if none is bought
        self.other = np.where(bases.deep == problem.spare, self.main, bases.deep)
        self.base = bases.full * problem.limits
        self.base_net, self.base_saved = self._net_outlay(self.base), self.base @ problem.rates
        self.per_money = ratio(1.0, self.price).take(self.main)
        self.net, self._alone = self._outlays()
        self.mixed = Form(np.zeros(count), *np.zeros((2, self.rows, count)))  # the units of the other action
        if len(mixes := np.flatnonzero(is_action & (bases.level > 0))):
            self.mixed.put(mixes, self._mixed(mixes))
        self._traded = self.price.take(self.other) * self.per_money  # main units for one of the other
        self.saved = self._total(problem.rates)
        self.effects = self._effects()

    def constant(self, values: Floats) -> Form:
        return Form.constant(values, self.rows)

    def _net_outlay(self, units: Floats) -> Form:
        slope = (units * self.box.half[COSTS]).T
        return Form(units @ (self.box.middle[COSTS] - self.problem.rates), slope, np.zeros_like(slope))

    def _require(self, items: Indices, room: Form, size: Floats | float) -> None:
        low, high = room.range
        self.may_be_allowed[items] &= high >= -MISSED * size
        self.is_sure[items] &= low >= -LONG_ROUNDING * size
        self.conditions.append(np.zeros((len(self.main), self.rows + 1)))
        self.conditions[-1][items] = as_rows(room + MISSED * size)

    def _amount(self, net: Form, saved: Form) -> Form:
        return saved if self.problem.power == 1 else saved * (net * 2.0 + saved)

    def _outlays(self) -> tuple[Form, Form]:
        """The net outlay, and the units of the main action that would make it up alone."""
        problem, bases = self.problem, self.bases
        net = self.constant(np.full(len(bases.level), problem.most_net)).where(bases.at_budget, self.base_net)
        is_action, on_level = bases.shallow != problem.keep, bases.level > 0
        if len(items := np.flatnonzero(on_level)):
            self._require(items, self._lacking(items), bases.level[items])
        if len(items := np.flatnonzero(is_action & ~bases.at_budget & ~on_level)):
            net.put(items, (self.per_money * (problem.returns[self.main] / 2)).take(items))
        if len(items := np.flatnonzero(is_action & ~bases.at_budget & on_level)):
            net.put(items, self._net_at_peak(items))
        units = (net - self.base_net) * self.per_money
        if len(items := np.flatnonzero(on_level & ~is_action)):
            at_level = self._at_level(items, bases.deep[items])
            net.put(items, at_level[0])
            units.put(items, at_level[1])
        return net, units

    def _lacking(self, items: Indices) -> Form:
        """What the full actions leave of the level."""
        saved = self.constant(self.base_saved[items])
        return self.bases.level[items] - self._amount(self.base_net.take(items), saved)

    def _at_level(self, items: Indices, action: Indices) -> tuple[Form, Form]:
        """The net outlay and the units with which one action makes up the level."""
        net, saved, lacking = self.base_net.take(items), self.base_saved[items], self._lacking(items)
        price, rate = self.price.take(action), self.problem.rates[action]
        if self.problem.power == 1:
            units = lacking * (1 / rate)
        else:
            # So many units add `square * units^2 + 2 * linear * units` to the amount.
            square, linear = (price * 2.0 + rate) * rate, (price + rate) * saved + net * rate
            units = ratio(lacking, linear + (linear**2 + square * lacking) ** 0.5)
        return net + price * units, units

    def _net_at_peak(self, items: Indices) -> Form:
        """Of a mix on a level. It lies between the two actions' own, and is monotone in the two prices."""
        problem, level, i, j = self.problem, self.bases.level[items], self.main[items], self.other[items]
        columns = (self.constant(problem.returns), self.price, self.constant(problem.rates))
        spread, *prices = _prices(*([column.take(k) for column in columns] for k in (i, j)))
        on_net, on_saving = (price * ratio(1.0, spread) for price in prices)
        least, most = np.zeros(len(items)), np.full(len(items), problem.most_net)
        ends = np.array([on_net.range, on_saving.range[::-1]]).T
        for k in np.flatnonzero(spread.range[0] > MISSED * problem.rates[j]):
            first, last = (peak_outlay(a - b, b, level[k]) for a, b in ends[k].tolist())
            least[k], most[k] = max(first, default=0.0), max(last, default=0.0)
        low = np.maximum(least, self._at_level(items, j)[0].range[0])
        high = np.minimum(most, self._at_level(items, i)[0].range[1])
        self._require(items, self.constant(high - low), problem.most_net)
        cause = prices[0].spread + prices[1].spread + self.price.spread[:, i]
        # Where there is a peak throughout, a step of the interval Newton method gives its slopes too.
        start, steepest = (least + most) / 2, on_saving.range
        bends = 2 - np.array([s * level / (n**2 + level) ** 1.5 for s in steepest for n in (least, most)])
        is_smooth = (least > 0) & (bends.min(axis=0) > bends.max(axis=0) / 2)
        bends[:, ~is_smooth] = 1
        slope = on_net - on_saving * (1 - start / np.sqrt(start**2 + level)) - 2 * start
        newton = slope * _between(1 / bends.max(axis=0), 1 / bends.min(axis=0), cause) + start
        return newton.within(least, most).where(is_smooth, _between(low, high, cause))

    def _mixed(self, items: Indices) -> Form:
        """By Cramer's rule. Its conditions have no divisor, since two rates may cross inside the box."""
        problem, i, j = self.problem, self.main[items], self.other[items]
        net, level = self.net.take(items), self.bases.level[items]
        saved = (
            self.constant(level) if problem.power == 1 else ratio(1.0, (net**2 + level) ** 0.5 + net) * level
        )
        net, saved = net - self.base_net.take(items), saved - self.base_saved[items]
        shallow, deep, rates = self.price.take(i), self.price.take(j), problem.rates
        spread = shallow * rates[j] - deep * rates[i]
        tops = net * rates[j] - saved * deep, saved * shallow - net * rates[i]
        self._require(items, spread, rates[j])
        self.is_sure[items] &= spread.range[0] > MISSED * rates[j]
        for top, action in zip(tops, (i, j), strict=True):
            for room in (top, spread * problem.limits[action] - top):
                self._require(items, room, problem.most_net * rates[j])
        most = np.minimum(np.maximum(net.range[1], 0) / deep.range[0], problem.limits[j])
        return ratio(tops[1], spread).within(0.0, most)

    def _total(self, effect: Floats) -> Form:
        main, other = effect[self.main], effect[self.other]
        return self._alone * main + self.mixed * (other - self._traded * main) + self.base @ effect

    def _effects(self) -> Effects:
        problem, level, everyone = self.problem, self.bases.level, np.arange(len(self.main))
        paid = self.constant(level).where(level > 0, self._amount(self.net, self.saved))
        units = self._alone - self.mixed * self._traded
        for room in (units, problem.limits[self.main] - units, problem.most_net - self.net):
            self._require(everyone, room, problem.most_net)
        if floor := problem.offer.floor:
            self._require(everyone, paid - floor, floor)
        if (cap := problem.offer.cap) is not None:
            self._require(everyone, cap - paid, cap)
        score = self._total(problem.returns)
        return Effects(score, self._total(problem.quality), score - self.net**problem.power, paid)


def _prices(shallow: list[Form], deep: list[Form]) -> tuple[Form, Form, Form]:
    """A divisor, and its multiples of the prices of outlay and of saving at which two columns break even."""
    (worth, net, saved), (deep_worth, deep_net, deep_saved) = shallow, deep
    return (
        net * deep_saved - deep_net * saved,
        worth * deep_saved - deep_worth * saved,
        net * deep_worth - deep_net * worth,
    )


class _Moves:
    """The ways to leave each basis: more or less of another column."""

    def __init__(self, bought: _Purchases, items: Indices) -> None:
        problem, bases = bought.problem, bought.bases.take(items)
        self.bought, columns = bought, np.arange(problem.spare + 1)
        is_outside = (columns != bases.shallow[:, None]) & (columns != bases.deep[:, None])
        up = np.column_stack([~bases.full, np.ones(len(items), dtype=bool), bases.at_cap])
        down = np.column_stack([bases.full, ~bases.at_budget, ~bases.at_cap])
        way, basis, column = np.nonzero(np.array([up, down]) & is_outside)
        self.item, self.sign, self.slot = items[basis], 1.0 - 2 * way, 2 * column + way
        columns = np.array([bases.shallow[basis], bases.deep[basis], column])
        # Of two actions with no discount, the better is the same as if there were no level.
        is_plain = np.r_[problem.rates == 0, False, False][columns[1:]].all(axis=0)
        columns[0, is_plain], columns[1, is_plain] = columns[1, is_plain], problem.spare
        # Only under squared costs is `keep` a curve, on which a tie of slopes is no tie of payoffs.
        self.is_straight = (columns != problem.keep).all(axis=0) | (problem.power == 1)
        # Each basis has a `keep` of its own, after the columns that all share.
        self.columns = np.where(columns == problem.keep, problem.spare + 1 + self.item, columns)
        marginal_cost, saving = self._keeping()
        self.net = self._table(bought.price, 0.0, bought.constant(np.ones(len(bought.main))))
        self.saved = self._table(bought.constant(problem.rates), 1.0, saving)
        everything = np.arange(len(self.item))
        self.gain = self._gain(self._table(bought.constant(problem.returns), 0.0, marginal_cost), everything)
        self.low, self.high = self._range(self.gain)
        may_tie = self.is_straight & (self.low <= MISSED) & (self.high >= -LONG_ROUNDING)
        self.wins_ties = self._wins_ties(np.flatnonzero(may_tie))
        self.is_better = (self.low > MISSED) | (self.wins_ties & (self.low >= -LONG_ROUNDING))

    def _keeping(self) -> tuple[Form, Form]:
        """What a unit of money that is kept is worth, and what it saves if the amount stays."""
        bought, ones = self.bought, np.ones(len(self.bought.main))
        if bought.problem.power == 1:
            return bought.constant(ones), bought.constant(0 * ones)
        return bought.net * 2.0, ratio(bought.saved, bought.net + bought.saved, most=1.0) * -1.0

    def _table(self, actions: Form, spare: float, keep: Form) -> Form:
        shared = self.bought.constant(np.array([0.0, spare]))
        return Form.joined([actions, shared, keep])

    def _gain(self, worth: Form, moves: Indices) -> Form:
        """A positive multiple of each move's reduced cost, as a share of its terms."""
        shallow, deep, entering = (
            [table.take(k) for table in (worth, self.net, self.saved)] for k in self.columns[:, moves]
        )
        spread, on_net, on_saving = _prices(shallow, deep)
        gain = entering[0] * spread - entering[1] * on_net - entering[2] * on_saving
        size = math.prod(
            np.abs(each.center[self.columns[:, moves]]).max(axis=0) for each in (worth, self.saved)
        )
        return gain * (self.sign[moves] / (size + ROOT_OF_TINY))

    def _linear(self, form: Form) -> Floats:
        """Its slopes on the factors, and its constant."""
        box = self.bought.box
        slopes = np.zeros((len(form.center), len(box.half)))
        slopes[:, COSTS] = form.slope.T / np.maximum(box.half[COSTS], TINY)
        return np.column_stack([slopes, form.center - slopes @ box.middle])

    def _range(self, form: Form) -> tuple[Floats, Floats]:
        if not self.bought.box.cuts:
            return form.range
        (low, high), error = self.bought.box.span(self._linear(form)), form.error.sum(axis=0)
        return low - error, high + error

    def _wins_ties(self, moves: Indices) -> Flags:
        """Whether it surely gives more quality, or else a higher score, or else less subsidy."""
        bought, problem, wins = self.bought, self.bought.problem, np.zeros(len(self.item), dtype=bool)
        nothing = bought.constant(np.zeros(len(bought.main)))
        for effect in (problem.quality, problem.returns, -problem.rates):
            if len(moves):
                low, _ = self._range(self._gain(self._table(bought.constant(effect), 0.0, nothing), moves))
                wins[moves[low > MISSED]] = True
                moves = moves[np.abs(low) <= LONG_ROUNDING]
        return wins

    def conditions(self) -> Floats:
        """By basis, the rows by which no move gains."""
        bought = self.bought
        rows = np.zeros((len(bought.main), 2 * (bought.problem.spare + 1), bought.rows + 1))
        rows[self.item, self.slot] = as_rows(MISSED - self.gain)
        return rows

    def plane(self, kept: Indices) -> Floats | None:
        """The move is made where the plane's condition holds, ties included."""
        moves = np.flatnonzero(np.isin(self.item, kept) & (self.high > MISSED) & self.wins_ties)
        return self._linear(self.gain.take(moves[:1]))[0] if len(moves) else None
