"""A pattern's cutoffs, conditions and moves, as forms over boxes of offers.

Money is in units of the most that an agent spends, so the reward is 1. `outlay` is spending at full price.
"""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats, Indices
from milp_mech.core.tolerances import TIE
from milp_mech.search.affine import Form, ratio, take
from milp_mech.subsidy.bounds.cutoffs.blocks import Block, Regime
from milp_mech.subsidy.bounds.cutoffs.regimes import Affordable, Cutoff, Level, Move, Order, Pattern

# The game accepts an agent who falls short by rounding alone. So does the farthest cutoff, by less.
FORGIVEN = TIE / 4


class Effect(NamedTuple):
    """What a move does for an agent. Each part is a form or a number."""

    gain: Any  # in quality
    paid: Any
    outlay: Any
    net: Any


class Boxes:
    """The coordinates of some boxes of one regime. Two more rows place an agent within a slab."""

    def __init__(self, block: Block, regime: Regime, low: Floats, high: Floats) -> None:
        self.block, self.regime, self.count, self.rows = block, regime, len(low), block.offer_width + 2
        center, radius = ((high + low) / 2).T, ((high - low) / 2).T
        self.coordinates = [
            Form.coordinate(center[k], radius[k], k, self.rows) for k in range(block.offer_width)
        ]
        self.depths = (
            block.depths(regime, self.coordinates) if regime.depths is None else regime.depths.tolist()
        )
        self.corner = block.corners.get(regime)
        self.views = [View(self, number) for number in range(len(block.views))]

    @cached_property
    def threshold(self) -> Form:
        frame = self.block.frame
        return (
            self.coordinates[self.block.threshold]
            if frame.chooses_threshold
            else self.form(frame.thresholds[0])
        )

    def form(self, value: Any) -> Form:
        return (
            value
            if isinstance(value, Form)
            else Form.constant(np.full(self.count, value, dtype=float), self.rows)
        )

    def linear(self, row: Floats) -> Form:
        """A condition on the depths. One that is 0 at a corner is divided by the distance from it."""
        if corner := self.corner:
            first, second = row[corner.places] * corner.scales
            alone = np.count_nonzero(row[:-1]) == np.count_nonzero(row[corner.places])
            if alone and abs(row[-1] + first * corner.ties[0] + second * corner.ties[1]) < 1e-14:
                return self.form(second - self.coordinates[corner.places[1]] * (first + second))
        return self.form(
            sum(
                (depth * weight for depth, weight in zip(self.depths, row[:-1].tolist(), strict=True)),
                row[-1],
            )
        )

    def limits(self) -> list[Form]:
        """Conditions that the box states by itself, except around a corner."""
        if not self.corner:
            return []
        i, j = self.corner.places
        # The corner itself is a tie. A polished point keeps a little farther from it than from other edges.
        away = self.coordinates[i] * 0.2
        return [away, *(float(self.block.deepest[k]) - self.depths[k] for k in (i, j))]


class View:
    """One market's side of the boxes."""

    def __init__(self, boxes: Boxes, number: int) -> None:
        block, market = boxes.block, boxes.block.markets[number]
        self.boxes, self.number, self.power = boxes, number, market.power
        self.reach = (block.views[number].reach * market.outlay).tolist()
        self.gain = (market.quality / market.cost * market.outlay).tolist()
        self.margin, self.most = max(self.reach), 1 / block.least_price
        self.depth: list[Any] = [0.0] * len(self.reach)
        for k, i in enumerate(block.actions):
            self.depth[i] = boxes.depths[k] * float(block.unit_cost[i] / market.cost[i])
        # Each of these is worked out once for the boxes, however many bands use it.
        self.alone, self.distance, self.share = cache(self._alone), cache(self._distance), cache(self._share)
        self.level = cache(self._level)

    def amount(self, depth: Any) -> Any:
        """The subsidy on one unit of outlay."""
        return depth if self.power == 1 else 1 - (1 - depth) ** 2

    def excess(self, action: int) -> Any:
        """How much more a unit of outlay costs after its discount than the same score does unaided."""
        return 1 - self.depth[action] - self.reach[action] / self.margin

    def _share(self, i: int, j: int) -> Any:
        """The depth of j's discount over that of i, which is earlier on the chain."""
        return ratio(self.depth[j], self.depth[i], 1.0)

    def _alone(self, action: int, level: Level) -> Form:
        """The outlay at which one action alone is paid the floor or the cap."""
        boxes, block = self.boxes, self.boxes.block
        assert boxes.regime.reference is not None
        view, measure = boxes.regime.reference
        if (view, measure) == (self.number, action):
            cap = boxes.coordinates[block.cap]
            return cap if level == "cap" else cap * boxes.coordinates[block.floor]
        reference = boxes.views[view]
        scale = float(block.markets[self.number].cost[action] / block.markets[view].cost[action])
        if action != measure:
            scale = ratio(
                reference.depth[measure], self.depth[action], 1.0 if self._is_earlier(action) else np.inf
            )
        if self.power == 2:
            scale = (scale * ratio(2 - reference.depth[measure], 2 - self.depth[action])) ** 0.5
        return reference.alone(measure, level) * scale

    def _is_earlier(self, action: int) -> bool:
        """Whether an action precedes the reference on this market's chain, so has the deeper discount."""
        view, measure = self.boxes.regime.reference or (None, None)
        order = [
            band.moves[0].first
            for band in self.boxes.regime.patterns[self.number].bands[1:]
            if band.moves[0].level != "unpaid"
        ]
        return view == self.number and measure in order and action in order[: order.index(measure)]

    def affordable(self, action: int, level: Level) -> Form:
        """`alone`, where some agent is known to pay for it."""
        return self.alone(action, level).within(0, self.most)

    def _level(self, level: Level) -> Form:
        assert self.boxes.regime.reference is not None
        view, measure = self.boxes.regime.reference
        reference = self.boxes.views[view]
        return reference.amount(reference.depth[measure]) * reference.alone(measure, level) ** self.power

    def level_range(self, level: Level) -> Floats:
        """The least and most that the floor or the cap can be. It rises with each of its factors."""
        assert self.boxes.regime.reference is not None
        view, measure = self.boxes.regime.reference
        depth = np.clip(self.boxes.views[view].depth[measure].range, 0, 1)
        outlay, share = (
            np.maximum(self.boxes.coordinates[k].range, 0)
            for k in (self.boxes.block.cap, self.boxes.block.floor)
        )
        return self.amount(depth) * (outlay * share if level == "floor" else outlay) ** self.power

    def _distance(self, cutoff: Cutoff) -> Any:
        (i, j, level), reach = cutoff.move, self.reach
        if cutoff.kind == "pure":
            return self.alone(i, level) * reach[i]
        if level in ("unpaid", "exact"):
            return (
                reach[i]
                if level == "unpaid"
                else ratio(reach[i], 1 - self.depth[i], least_bottom=1 / self.most)
            )
        if j is None:
            return (1 - self.depth[i]) * self.alone(i, level) * self.margin
        return self._mix_spent(i, j, level) if cutoff.kind == "spent" else self._mix_even(i, j, level)

    def _mix_spent(self, i: int, j: int, level: Level) -> Form:
        """Where the net cost of the mix is 1. `saved` is the discount, over the depth of i."""
        saved, share = self.affordable(i, level), self.share(i, j)
        if self.power == 1:
            rest = 1 - (1 - self.depth[i]) * saved
        else:
            outlay = (1 + self.level(level)) ** 0.5
            saved = ratio(saved**2 * (2 - self.depth[i]), outlay + 1, self.most)
            rest = 1 - (1 - self.depth[i]) * saved
        if isinstance(share, Form):
            rest = _signed_ratio(rest, 1 - share).within(0, self.most)
        distance = saved * self.reach[i] + rest * (self.reach[j] - share * self.reach[i])
        if isinstance(share, Form) and self.reach[j] > self.reach[i]:
            # Two equal discounts make the whole band cost the same, but the cutoff stays within it.
            return distance.within(
                *(
                    (self.alone(k, level) * self.reach[k] + self.boxes.form(0)).range[end]
                    for end, k in enumerate((i, j))
                )
            )
        return distance

    def _mix_even(self, i: int, j: int, level: Level) -> Form:
        """Where the mix costs as much as going unaided: that fixes the part of j in it."""
        corner, sign = self.boxes.corner, 1 if level == "floor" else -1
        if corner and (corner.view, corner.move) == (self.number, (i, j, level)):
            part = self.boxes.coordinates[corner.places[1]]
        else:
            part = _signed_ratio(self.excess(i) * sign, (self.excess(i) - self.excess(j)) * sign).within(0, 1)
        known, scale = i, ratio(1.0, 1 + part * (self.share(i, j) - 1))
        if (
            level == "floor"
            and self.reach[j] == self.margin
            and self.boxes.regime.reference != (self.number, i)
        ):
            # The same, in a form that stays tame as the discount on the cheapest action vanishes.
            known, scale = (
                j,
                ratio(1.0, 1 + _signed_ratio(self.depth[i] - self.depth[j], self.excess(i) - self.excess(j))),
            )
        if self.power == 2:
            mixed = self.depth[i] + part * (self.depth[j] - self.depth[i])
            scale = (scale * ratio(2 - self.depth[known], 2 - mixed)) ** 0.5
        return self.alone(known, level) * scale * (part * (self.reach[j] - self.reach[i]) + self.reach[i])

    def scores(self, pattern: Pattern) -> list[Form]:
        """The threshold, and the score at the far end of each band."""
        distances = [0.0, *(self.distance(band.end) for band in pattern.bands)]
        distances[-1] = distances[-1] + FORGIVEN * self.margin
        return [self.boxes.threshold - distance for distance in distances]

    def conditions(self, pattern: Pattern) -> Iterator[tuple[str, Form]]:
        """Forms that are not negative where the pattern holds, each with the rows that it belongs to."""
        for condition in pattern.conditions:
            if isinstance(condition, Order):
                room = self.boxes.form(self.distance(condition.farther) - self.distance(condition.nearer))
                yield "ic", room * (1 / self.margin)
            else:
                yield "ir", self._room_to_pay(condition) * (1 if condition.holds else -1)

    def _room_to_pay(self, condition: Affordable) -> Form:
        i, _, level = condition.move
        if self.boxes.regime.reference == (self.number, i):
            return 1 - (1 - self.depth[i]) * self.alone(i, level)
        return self.amount(self.depth[i]) - (1 - self.depth[i]) ** self.power * self.level(level)

    def effect(self, move: Move, distance: Form, box: Indices, with_costs: bool) -> Effect:
        """A move's effect at each distance, under the offers of its `box`.

        Outlays are None unless asked for.
        """
        i, j, level = move
        if level in ("unpaid", "exact"):
            outlay, depth = distance * (1 / self.reach[i]), self.depth[i] if level == "exact" else 0.0
            paid = outlay**self.power * take(self.amount(depth), box) if level == "exact" else 0.0
            return Effect(
                outlay * self.gain[i], paid, outlay, outlay * (1 - take(depth, box)) if with_costs else None
            )
        # Every unit of outlay that is not on i is on j, and makes up the distance.
        first, saved = (
            (self._overshoot(move, distance, box),) * 2 if j is None else self._mix(move, distance, box)
        )
        swap, gain_j = (0.0, 0.0) if j is None else (self.reach[i] / self.reach[j], self.gain[j])
        with_j = distance * (1 / self.reach[j]) if j is not None and (gain_j or with_costs) else 0.0
        extra = self.gain[i] - swap * gain_j
        gain = first * (extra if abs(extra) > 1e-14 * abs(gain_j) else 0.0) + with_j * gain_j
        outlay = with_j + first * (1 - swap) if with_costs else None
        net = outlay - take(self.depth[i], box) * saved if with_costs else None
        return Effect(gain, self.level(level).take(box), outlay, net)

    def _overshoot(self, move: Move, distance: Form, box: Indices) -> Form:
        i, _, level = move
        outlay = self.affordable(i, level)
        if self.reach[i] < self.margin:
            return outlay.take(box)
        # It costs no more than going unaided, so on the cheapest action it vanishes with the discount.
        exact, most = distance * (1 / self.reach[i]), (self.depth[i] * outlay).range[1]
        return exact + (outlay.take(box) - exact).within(0, most[box], thin=True)

    def _mix(self, move: Move, distance: Form, box: Indices) -> tuple[Form, Form]:
        """The outlay on the first action, and the whole discount over that action's depth."""
        i, j, level = move
        assert j is not None
        swap, share, saved = (
            self.reach[i] / self.reach[j],
            self.share(i, j),
            self.affordable(i, level).take(box),
        )
        if self.power == 1 and swap <= 1 and not isinstance(share, Form):
            return saved, saved
        with_j, lever = distance * (1 / self.reach[j]), ratio(1.0, 1 - share * swap, least_bottom=1 - swap)
        if self.power == 2:
            # The root of a quadratic, in a form that has no cancellation.
            slope = lever * (1 - swap)
            start, constant = with_j * take(1 - share * slope, box), take(2 - self.depth[i], box) * saved**2
            radical = (start**2 + take(2 * slope - self.depth[i], box) * constant) ** 0.5
            saved = ratio(constant, start + radical, 2 * self.most)
        if self.power == 1 and self.boxes.regime.reference == (self.number, j):
            # The same as below, but its error vanishes where the mix turns into j alone.
            first = (self.alone(j, level).take(box) - with_j) * take(share * lever, box)
        else:
            first = (saved - take(share, box) * with_j) * take(lever, box)
        if swap <= 1:
            return first.within(0, self._most_of(i, j, distance, box), thin=True), saved
        second = (with_j - first * swap).within(0, self._most_of(j, i, distance, box), thin=True)
        return (with_j - second) * (1 / swap), saved

    def _most_of(self, dearer: int, cheaper: int, distance: Form, box: Indices) -> Floats:
        """A taker pays no more than unaided.

        So it buys only as much of a dearer action as the other's saving covers.
        """
        loss, saving = (
            self.boxes.form(self.excess(dearer)).range[0],
            -self.boxes.form(self.excess(cheaper)).range[0],
        )
        most = (
            np.where(loss > 0, np.maximum(saving, 0) / loss, np.inf)[box]
            * np.abs(distance.range[1])
            / self.reach[cheaper]
        )
        return np.fmin(most, self.most)


def _signed_ratio(top: Any, bottom: Form) -> Form:
    """A quotient whose top may dip below 0 just outside the regime, where conditions need its true sign."""
    return top * ratio(1.0, bottom)
