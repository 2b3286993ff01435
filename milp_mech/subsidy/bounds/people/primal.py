"""From promising cells to real mechanisms. Nothing here bears on the bound.

A small MILP picks one sampled offer for each block. Where advice can change an offer's figures, it also mixes
the advice that is best at several prices.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pyomo.core import Any as AnyIndex
from pyomo.core import Binary, Constraint, NonNegativeReals, Var

from milp_mech.core.errors import SolverError
from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import BUDGET_RESERVE, LP_FEASIBILITY, ROUNDING, TIE
from milp_mech.core.types import Floats
from milp_mech.search import highs
from milp_mech.subsidy.bounds.people.block import PeopleBlock
from milp_mech.subsidy.bounds.people.boxes import CAP, FLOOR
from milp_mech.subsidy.bounds.people.cells import PeopleCells
from milp_mech.subsidy.bounds.people.pricing import PricedPeople
from milp_mech.subsidy.data.offers import Offer, Preference
from milp_mech.subsidy.game.people.scoring import least_cost
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.proof.goal import Goal

# Advice is also tried with the price of each figure times these.
_FACTORS = (1 - 1e-4, 1 + 1e-4, 0.97, 1.03, 0.7, 1.4, 0.0, 1e3)
# No more offers of a block than this get such trials.
_MOST_ADVISED = 3
# The shares of its full moves that the pattern search makes in turn.
_STRIDES = (0.5, 0.08, 0.01)
# Where a block has at most this many ways, one person matters. A line is then cut in parts, so many times.
_FEW_ENTRIES, _ZOOM, _ZOOMS = 20_000, 32, 7
# What a figure's price is a price of, for a person's advice.
_PREFERRED = {"utility": {"payoff": 1, "subsidy": -1}} | {
    name: {name: 1} for name in ("payoff", "subsidy", "quality_gain", "take_up")
}
_RESERVES = {"utility": -BUDGET_RESERVE, "payoff": -BUDGET_RESERVE, "subsidy": BUDGET_RESERVE}


class Choice(NamedTuple):
    """One offer, with its figures under the advice for each of some prices. With no prices there is none."""

    point: Floats
    figures: Floats
    prices: Floats | None


# A choice for each block, with the shares of its advice.
Picked = list[tuple[Choice, Floats]]


class PrimalHeuristic:
    def __init__(self, goal: Goal, blocks: Sequence[PeopleBlock]) -> None:
        self.goal, self.blocks = goal, blocks
        self._played: set[bytes] = set()
        self._last: dict[PeopleBlock, Choice] = {}

    def candidates(
        self, cells: Sequence[PeopleCells], priced: Sequence[PricedPeople], clock: Clock
    ) -> Iterator[Play]:
        fresh = [block.sampler.sample(cells[b], priced[b]) for b, block in enumerate(self.blocks)]
        prices = [part.prices[0] for part in priced]
        menus = [self._menu(*each) for each in zip(self.blocks, fresh, prices, strict=True)]
        if not all(menus) or (picked := self._pick(menus, clock)) is None:
            return
        if not self.goal.is_linear:
            picked = self._improved(picked, fresh, prices, clock)
            self._last = {block: choice for block, (choice, _) in zip(self.blocks, picked, strict=True)}
        key = b"".join(
            choice.point.tobytes() + (shares @ choice.figures).tobytes() for choice, shares in picked
        )
        if key in self._played:
            return
        self._played.add(key)
        yield (play := self._play(picked))
        if not self.goal.allows(play) and any(len(shares) > 1 for _, shares in picked):
            # The shares must meet the rows with the game's own figures.
            exact = [
                [self._replayed(block, choice)]
                for block, (choice, _) in zip(self.blocks, picked, strict=True)
            ]
            if picked := self._pick(exact, clock):
                yield self._play(picked)

    def _improved(
        self, picked: Picked, fresh: Sequence[PeopleCells], prices: Sequence[Floats], clock: Clock
    ) -> Picked:
        """A pattern search uses up what the rows leave. A line search finds a tie for advice to split."""
        for stride in _STRIDES:
            parts = zip(self.blocks, picked, fresh, strict=True)
            points = [
                _neighbours(block, choice.point, others.low, stride) for block, (choice, _), others in parts
            ]
            picked = self._among(picked, points, prices, clock)
        for b, block in enumerate(self.blocks):
            if block.tables.has_slices or len(block.tables.codes) > _FEW_ENTRIES or not len(fresh[b]):
                continue
            far = fresh[b].low[(fresh[b].column @ prices[b]).argmax()]
            for _ in range(_ZOOMS if self.goal.instance.takes_advice else 2):
                near = picked[b][0].point
                stride = (far - near) * (block.space.steps == 0) / _ZOOM
                points = [
                    (near + np.arange(1, _ZOOM)[:, None] * stride)[: _ZOOM * (c == b)]
                    for c in range(len(fresh))
                ]
                picked = self._among(picked, points, prices, clock) if stride.any() else picked
                far = picked[b][0].point + stride
        return picked

    def _among(
        self, picked: Picked, points: Sequence[Floats], prices: Sequence[Floats], clock: Clock
    ) -> Picked:
        """The best of what is picked and of these other offers."""
        if clock.expired or not any(map(len, points)):
            return picked
        menus = []
        for block, (choice, _), some, own in zip(self.blocks, picked, points, prices, strict=True):
            some = (
                np.clip(some, block.space.low, block.space.high) if len(some) else block.space.low[None][:0]
            )
            some = some[some[:, FLOOR] <= some[:, CAP]]
            menus.append([choice, *self._choices(block, block.sampler.anywhere(some, own), own)])
        return self._pick(menus, clock) or picked

    def _choices(self, block: PeopleBlock, singles: PeopleCells, prices: Floats) -> list[Choice]:
        has_ties = (singles.spread.max(axis=1) > TIE) & self.goal.instance.takes_advice
        menu = [
            Choice(singles.low[s], singles.column[s, None], singles.prices[s, None] if has_ties[s] else None)
            for s in range(len(singles))
        ]
        for s in np.flatnonzero(has_ties)[: 0 if self.goal.is_linear else _MOST_ADVISED]:
            tried = _around(block, prices)
            advised = block.encloser.at_prices(singles.take(np.full(len(tried), s)), tried)
            figures, first = np.unique(advised.column, axis=0, return_index=True)
            menu[s] = Choice(singles.low[s], figures, tried[first])
        return menu

    def _menu(self, block: PeopleBlock, fresh: PeopleCells, prices: Floats) -> list[Choice]:
        if self.goal.is_linear:
            return self._choices(block, block.sampler.best.take(slice(1)), prices)
        nothing = Choice(0 * block.space.low, self._figures(block, self.goal.unaided)[None], None)
        menu = self._choices(block, block.joined([fresh, block.sampler.best]), prices)
        return [*menu, self._last.get(block, nothing), nothing]

    def _pick(self, menus: Sequence[Sequence[Choice]], clock: Clock) -> Picked | None:
        """The best choice of each block that meets the rows, with the shares of its advice."""
        if self.goal.is_linear:
            return [(menu[0], np.ones(1)) for menu in menus]
        linked = self.goal.rows(self.goal.reserve)
        model = linked.model
        model.pick = Var(AnyIndex, dense=False, domain=Binary)
        model.share = Var(AnyIndex, dense=False, domain=NonNegativeReals)
        model.choice, shares = Constraint(AnyIndex), []
        for b, (block, menu) in enumerate(zip(self.blocks, menus, strict=True)):
            model.choice[b] = sum(model.pick[b, c] for c in range(len(menu))) == 1
            shares.append([_shares(model, b, c, len(choice.figures)) for c, choice in enumerate(menu)])
            reserves = np.array([_RESERVES.get(key.name, 0.0) for key in block.keys])
            columns = np.vstack([choice.figures + reserves * (len(choice.figures) > 1) for choice in menu])
            weights = [share for of_choice in shares[b] for share in of_choice]
            for f, key in enumerate(block.keys):
                mixed = sum(x * weight for x, weight in zip(columns[:, f].tolist(), weights, strict=True))
                model.totals[b, f] = linked.link[key] == self.goal.unit(key) * mixed
        program, variables = self.goal.compile(linked)
        try:
            answer = highs.solve_program(
                program, clock, mip_max_nodes=500, mip_feasibility_tolerance=LP_FEASIBILITY
            )
        except SolverError:
            return None  # only a candidate is lost
        if answer.values is None:
            return None
        for variable, value in zip(variables, answer.values.tolist(), strict=True):
            variable.set_value(value, skip_validation=True)
        picked = []
        for menu, of_block in zip(menus, shares, strict=True):
            values = [np.maximum([share.value for share in of_choice], 0) for of_choice in of_block]
            c = int(np.argmax([each.sum() for each in values]))
            picked.append((menu[c], values[c] / values[c].sum()))
        return picked

    def _play(self, picked: Picked) -> Play:
        offers = [self._offers(block, *pick) for block, pick in zip(self.blocks, picked, strict=True)]
        return self.goal.unaided.with_offers({g: offer for part in offers for g, offer in part.items()})

    def _offers(self, block: PeopleBlock, choice: Choice, shares: Floats) -> dict[int, Offer]:
        offer = block.space.offer(choice.point)
        if choice.prices is None:
            return dict.fromkeys(block.groups, offer)
        used = [
            (prices, float(share))
            for prices, share in zip(choice.prices, shares, strict=True)
            if share > ROUNDING
        ]
        advice = {g: tuple(self._preference(block, g, *each) for each in used) for g in block.groups}
        return {g: replace(offer, preferences=preferences) for g, preferences in advice.items()}

    def _preference(self, block: PeopleBlock, g: int, prices: Floats, share: float) -> Preference:
        prefer: dict[str, float] = {}
        for key, price in zip(block.keys, prices.tolist(), strict=True):
            for name, sign in _PREFERRED.get(key.name, {}).items() if key.group == g and price else ():
                prefer[name] = prefer.get(name, 0.0) + sign * price / self.goal.unit(key)
        size = abs(prefer.get("payoff") or max(prefer.values(), key=abs, default=0.0)) or 1.0
        return Preference({name: price / size for name, price in prefer.items()}, min(share, 1.0))

    def _replayed(self, block: PeopleBlock, choice: Choice) -> Choice:
        offers = [self._offers(block, choice, shares) for shares in np.eye(len(choice.figures))]
        plays = [self.goal.unaided.with_offers(each) for each in offers]
        return choice._replace(figures=np.array([self._figures(block, play) for play in plays]))

    def _figures(self, block: PeopleBlock, play: Play) -> Floats:
        values, g = [], next(iter(block.groups))
        for key in block.keys:
            if key.probe is None:
                assert key.group is not None
                figures = play.seats[key.group]
                known = {**vars(figures), "utility": figures.payoff - figures.subsidy}
                values.append((known[key.name] or 0.0) / self.goal.unit(key))
            else:
                assert key.probe.person is not None
                cost = least_cost(block.groups[g].game, key.probe.person, play.mechanism[g])
                values.append(cost[0] / play.instance.reward)
        return np.array(values)


def _neighbours(block: PeopleBlock, point: Floats, others: Floats, stride: float) -> Floats:
    """Offers on the way to others, and those that differ in one free term."""
    moves = np.vstack([others[:4] - point, np.diag(point) / 10, -np.diag(point) / 10]) * (
        block.space.steps == 0
    )
    moves = moves[moves.any(axis=1)]
    return point + stride * np.vstack([moves, moves / 3])


def _shares(model: AnyIndex, b: int, c: int, count: int) -> list[Var]:
    if count == 1:
        return [model.pick[b, c]]
    shares = [model.share[b, c, k] for k in range(count)]
    model.tie_break[b, c] = sum(shares) == model.pick[b, c]
    return shares


def _around(block: PeopleBlock, prices: Floats) -> Floats:
    """These prices, and others that differ in one figure of every group, or price only that."""
    names = np.array([key.name for key in block.keys])
    tried = [prices]
    for name in sorted(set(names) & set(_PREFERRED)):
        tried += [np.where(names == name, prices * factor, prices) for factor in _FACTORS]
        tried += [sign * (names == name) for sign in (1.0, -1.0)]
    return np.array(tried)
