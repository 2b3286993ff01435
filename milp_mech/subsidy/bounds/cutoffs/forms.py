"""A regime's cutoffs and moves, as affine forms over boxes of offers.

Money is in units of the most that an agent spends, so the reward is 1. Each action is measured by its outlay,
which is spending at full price. A unit therefore costs 1, and its discount is the depth.
"""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import LAST_DIGITS, TIE
from milp_mech.core.types import Floats, Indices
from milp_mech.search.affine import Affine, Form, ratio, take
from milp_mech.subsidy.bounds.cutoffs.bins import QUALITY_ROW, SCORE_ROW, Binning, Bins
from milp_mech.subsidy.bounds.cutoffs.blocks import OfferBlock
from milp_mech.subsidy.bounds.cutoffs.patterns import Cutoff, Move, Pattern
from milp_mech.subsidy.bounds.cutoffs.regimes import Regime
from milp_mech.subsidy.game.classification.cutoffs import CutoffFormulas

# The game accepts an agent who falls short by rounding alone. So does the farthest cutoff, by less.
FORGIVEN = TIE / 4


class Effect(NamedTuple):
    """What a move does for an agent."""

    gain: Affine  # in quality
    paid: Affine
    outlay: Affine
    net: Affine


class BinnedAgents(NamedTuple):
    """Pairs of a box and a bin, with the distance and quality of an agent in the bin."""

    box: Indices
    bins: Bins
    distance: Form
    quality: Form

    def take(self, chosen: Indices) -> "BinnedAgents":
        distance, quality = self.distance.take(chosen), self.quality.take(chosen)
        return BinnedAgents(self.box[chosen], self.bins.take(chosen), distance, quality)


class OfferForms:
    """The coordinates of some boxes of one regime."""

    def __init__(self, block: OfferBlock, regime: Regime, low: Floats, high: Floats) -> None:
        self.block, self.regime, self.corner = block, regime, block.corners[regime]
        self.count, self.rows = len(low), block.offer_width + 2
        center, radius = ((high + low) / 2).T, ((high - low) / 2).T
        self.coordinates = [Form.coordinate(center[k], radius[k], k, self.rows) for k in range(self.rows - 2)]
        fixed = regime.depths
        self.depths = block.depths(regime, self.coordinates) if fixed is None else fixed.tolist()
        self.markets = [MarketForms(self, number) for number in range(len(block.markets))]

    @cached_property
    def threshold(self) -> Form:
        if self.block.space.chooses_threshold:
            return self.coordinates[self.block.threshold]
        return self.form(self.block.space.thresholds[0])

    @property
    def reference(self) -> tuple["MarketForms", int]:
        assert self.regime.reference is not None
        market, action = self.regime.reference
        return self.markets[market], action

    def form(self, value: Affine) -> Form:
        if isinstance(value, Form):
            return value
        return Form.constant(np.full(self.count, value, dtype=float), self.rows)

    def agents(self, binning: Binning, first: Indices, stop: Indices) -> BinnedAgents:
        """For each box, the bins in its range of strips."""
        box, bins = binning.between(first, stop)
        distance = self.threshold.take(box) - bins.score
        distance.slope[SCORE_ROW] = -bins.score_radius
        quality = Form.coordinate(bins.quality, bins.quality_radius, QUALITY_ROW, self.rows)
        quality.slope[SCORE_ROW] = binning.trend * bins.score_radius
        return BinnedAgents(box, bins, distance, quality)


class MarketForms(CutoffFormulas):
    """One market's side of the boxes. Overridden formulas add what keeps their forms tight."""

    def __init__(self, offers: OfferForms, number: int) -> None:
        block, market = offers.block, offers.block.markets[number]
        reach = (block.hulls[number].reach * market.outlay).tolist()
        depth: list[Affine] = [0.0] * len(reach)
        for k, i in enumerate(block.actions):
            depth[i] = offers.depths[k] * float(block.unit_cost[i] / market.cost[i])
        super().__init__(
            [1.0] * len(reach), reach, depth, max(reach), block.power, 1.0, 1 / block.least_price
        )
        self.offers, self.number, self.margin = offers, number, max(reach)
        self.gain = (market.quality / market.cost * market.outlay).tolist()
        # Each of these is worked out once for the boxes, however many bands use it.
        for name in ("alone", "amount", "share", "distance"):
            setattr(self, name, cache(getattr(self, name)))

    def ratio(self, top: Affine, bottom: Affine, most: float = np.inf, least: float = 0.0) -> Affine:
        return ratio(top, bottom, most, least)

    def affordable(self, units: Form) -> Form:
        return units.within(0, self.most_units)

    def is_reference(self, action: int) -> bool:
        return self.offers.regime.reference == (self.number, action)

    def paid_share(self, depth: Affine) -> Affine:
        """The subsidy on one unit of outlay."""
        return depth if self.power == 1 else 1 - (1 - depth) ** 2

    def alone(self, i: int, level: str) -> Form:
        offers, block = self.offers, self.offers.block
        if self.is_reference(i):
            cap = offers.coordinates[block.cap]
            return cap if level == "cap" else cap * offers.coordinates[block.floor]
        reference, measure = offers.reference
        if i == measure:
            scale = float(block.markets[self.number].cost[i] / block.markets[reference.number].cost[i])
        else:
            most = 1.0 if reference is self and self._precedes(i, measure) else np.inf
            scale = ratio(reference.discount[measure], self.discount[i], most)
        if self.power == 2:
            scale = (scale * ratio(2 - reference.discount[measure], 2 - self.discount[i])) ** 0.5
        return reference.alone(measure, level) * scale

    def _precedes(self, i: int, j: int) -> bool:
        """Whether i is before j on this market's chain, and so has the deeper discount."""
        moves = (band.moves[0] for band in self.offers.regime.patterns[self.number].bands[1:])
        order = [move.first for move in moves if move.level != "unpaid"]
        return j in order and i in order[: order.index(j)]

    def amount(self, level: str) -> Form:
        reference, measure = self.offers.reference
        return self.paid_share(reference.discount[measure]) * reference.alone(measure, level) ** self.power

    def amount_range(self, level: str) -> Floats:
        """The least and most that the floor or the cap can be. It rises with each of its factors."""
        offers = self.offers
        reference, measure = offers.reference
        outlay = np.maximum(offers.coordinates[offers.block.cap].range, 0)
        if level == "floor":
            outlay *= np.maximum(offers.coordinates[offers.block.floor].range, 0)
        return self.paid_share(np.clip(reference.discount[measure].range, 0, 1)) * outlay**self.power

    def distance(self, cutoff: Cutoff) -> Affine:
        i, j, level = cutoff.move
        if cutoff.kind == "pure":
            return self.pure(i, level)
        if level == "unpaid":
            return self.score[i]
        if level == "exact":
            return self.spent(i)
        if j is None:
            return self.even(i, level)
        return self.mix_spent(i, j, level) if cutoff.kind == "spent" else self._mix_even(i, j, level)

    def mix_spent(self, i: int, j: int, level: str) -> Form:
        distance = super().mix_spent(i, j, level)
        if isinstance(self.share(i, j), Form) and self.score[j] > self.score[i]:
            # Two equal discounts make the whole band cost the same, but the cutoff stays within it.
            near, far = (self.offers.form(self.pure(k, level)) for k in (i, j))
            return distance.within(near.range[0], far.range[1])
        return distance

    def _mix_even(self, i: int, j: int, level: str) -> Form:
        """Where the mix costs as much as going unaided: that fixes the part of j in it."""
        corner, via_j = self.offers.corner, None
        spread = self.excess(i) - self.excess(j)
        # These tops may dip below 0 just outside the regime, where conditions need their true signs.
        if corner and (corner.market, corner.move) == (self.number, (i, j, level)):
            part = self.offers.coordinates[corner.places[1]]
        else:
            sign = 1 if level == "floor" else -1
            part = (self.excess(i) * sign * ratio(1.0, spread * sign)).within(0, 1)
        if level == "floor" and self.score[j] == self.margin and not self.is_reference(i):
            # This stays tame as the discount on the cheapest action vanishes.
            via_j = ratio(1.0, 1 + (self.discount[i] - self.discount[j]) * ratio(1.0, spread))
        return self.mix_paid(i, j, level, part, via_j)

    def cutoff_scores(self, pattern: Pattern) -> list[Form]:
        """The threshold, and the score at the far end of each band."""
        distances = [0.0, *(self.distance(band.end) for band in pattern.bands)]
        distances[-1] = distances[-1] + FORGIVEN * self.margin
        return [self.offers.threshold - distance for distance in distances]

    def effect(self, move: Move, distance: Form, box: Indices, *, with_costs: bool = False) -> Effect:
        """A move's effect at each distance, under the offers of its `box`. Costs are None unless wanted."""
        i, j, level = move
        if level in ("unpaid", "exact"):
            outlay = distance * (1 / self.score[i])
            depth = self.discount[i] if level == "exact" else 0.0
            paid = outlay**self.power * take(self.paid_share(depth), box) if level == "exact" else 0.0
            net = outlay * (1 - take(depth, box)) if with_costs else None
            return Effect(outlay * self.gain[i], paid, outlay, net)
        if j is None:
            with_i = saved = self._overshoot(i, level, distance, box)
            swap = gain_j = j_alone = 0.0
        else:
            # Start from j alone. Each unit of outlay on i then replaces `swap` units on j.
            with_i, saved = self._mix(i, j, level, distance, box)
            swap, gain_j = self.score[i] / self.score[j], self.gain[j]
            j_alone = distance * (1 / self.score[j]) if gain_j or with_costs else 0.0
        extra = self.gain[i] - swap * gain_j
        gain = with_i * (extra if abs(extra) > LAST_DIGITS * abs(gain_j) else 0.0) + j_alone * gain_j
        paid = self.amount(level).take(box)
        if not with_costs:
            return Effect(gain, paid, None, None)
        outlay = j_alone + with_i * (1 - swap)
        return Effect(gain, paid, outlay, outlay - take(self.discount[i], box) * saved)

    def _overshoot(self, i: int, level: str, distance: Form, box: Indices) -> Form:
        outlay = self.affordable(self.alone(i, level))
        if self.score[i] < self.margin:
            return outlay.take(box)
        # It costs no more than going unaided, so on the cheapest action it vanishes with the discount.
        exact = distance * (1 / self.score[i])
        most = (self.discount[i] * outlay).range[1]
        return exact + (outlay.take(box) - exact).within(0, most[box], thin=True)

    def _mix(self, i: int, j: int, level: str, distance: Form, box: Indices) -> tuple[Form, Form]:
        """The outlay on i, and the whole discount over i's depth."""
        swap, share = self.score[i] / self.score[j], self.share(i, j)
        saved = self.affordable(self.alone(i, level)).take(box)
        if self.power == 1 and swap <= 1 and not isinstance(share, Form):
            return saved, saved
        j_alone = distance * (1 / self.score[j])
        lever = ratio(1.0, 1 - share * swap, least_bottom=1 - swap)
        if self.power == 2:
            # The root of a quadratic, in a form that has no cancellation.
            slope = lever * (1 - swap)
            start = j_alone * take(1 - share * slope, box)
            constant = take(2 - self.discount[i], box) * saved**2
            radical = (start**2 + take(2 * slope - self.discount[i], box) * constant) ** 0.5
            saved = ratio(constant, start + radical, 2 * self.most_units)
        if self.power == 1 and self.is_reference(j):
            # The same as below, but its error vanishes where the mix turns into j alone.
            with_i = (self.alone(j, level).take(box) - j_alone) * take(share * lever, box)
        else:
            with_i = (saved - take(share, box) * j_alone) * take(lever, box)
        if swap <= 1:
            return with_i.within(0, self._most_of(i, j, distance, box), thin=True), saved
        with_j = (j_alone - with_i * swap).within(0, self._most_of(j, i, distance, box), thin=True)
        return (j_alone - with_j) * (1 / swap), saved

    def _most_of(self, dearer: int, cheaper: int, distance: Form, box: Indices) -> Floats:
        """A taker pays no more than unaided, so it buys only what its saving on the cheaper action covers."""
        loss = self.offers.form(self.excess(dearer)).range[0]
        saving = -self.offers.form(self.excess(cheaper)).range[0]
        rate = np.where(loss > 0, np.maximum(saving, 0) / loss, np.inf)
        return np.fmin(rate[box] * np.abs(distance.range[1]) / self.score[cheaper], self.most_units)

    def reachable(self, move: Move, agents: BinnedAgents, tie: float) -> tuple[Floats, Floats]:
        """The least and most quality after a move, which cannot pass what its actions give alone."""
        i, j, level = move
        unlimited = np.full(len(agents.box), np.inf)
        if level in ("unpaid", "exact") or not self.score[i]:
            return -unlimited, unlimited
        low, high = (agents.quality + agents.distance * (self.gain[i] / self.score[i])).range
        if j is None:
            return (low, unlimited) if self.gain[i] >= 0 else (-unlimited, high)
        other_low, other_high = (agents.quality + agents.distance * (self.gain[j] / self.score[j])).range
        if level == "cap" and self.gain[i] * self.score[j] > self.gain[j] * self.score[i]:
            high -= 2 * tie  # an agent past the cap buys some of j, so it falls short of what i gives
        return np.minimum(low, other_low), np.maximum(high, other_high)

    def cost_at(self, score: float | Floats, pattern: Pattern, ranges: Floats) -> tuple[Form, Floats]:
        """What acceptance costs at a score, at most 1, and the error from each cutoff near it."""
        offers = self.offers
        distance, every = offers.threshold - score, np.arange(offers.count)
        nets = (self.effect(band.moves[0], distance, every, with_costs=True).net for band in pattern.bands)
        beyond = [*(net**self.power for net in nets), offers.form(1.0)]
        # Take the band that starts at the last cutoff which is surely nearer, and pay for each that may be.
        cost, errors = offers.form(0.0), np.zeros((len(ranges), offers.count))
        for farther, (low, high), error in zip(beyond, ranges, errors, strict=True):
            cost = farther.where(low >= score, cost)
            error += np.where((low < score) & (score < high), np.abs((farther - cost).range).max(axis=0), 0)
        return cost, np.minimum(errors, 1 + np.abs(cost.range).max(axis=0))
