"""A group's figures over boxes of offers: forms integrated over its slabs.

Each band is integrated between two fixed columns. Each cutoff then corrects for the agents between its column
and where it really is, by the jump between the bands on its two sides.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from milp_mech.subsidy.classification.advice import thinned
from milp_mech.subsidy.classification.game import Sums
from milp_mech.subsidy.classification.proof import ties
from milp_mech.subsidy.classification.proof.blocks import Member
from milp_mech.subsidy.classification.proof.forms import Form
from milp_mech.subsidy.classification.proof.outline import Boxes
from milp_mech.subsidy.classification.proof.regimes import Band
from milp_mech.subsidy.classification.proof.slabs import Boxes as SlabBoxes
from milp_mech.subsidy.classification.proof.zones import Correction, correction
from milp_mech.subsidy.figures import MONEY
from milp_mech.subsidy.piecewise import Floats, Indices

# What is integrated. `prior` is the accepted agents' share of positives before they act.
ACCEPTED, PRIOR, GAIN, PAID, TAKERS, COST = range(6)


class Totals(NamedTuple):
    """Forms stacked by figure, then one for each direction of advice. The last axis is the box."""

    center: Floats
    slope: Floats
    error: Floats  # by the rows of a form
    window_error: Floats  # by cutoff
    cut_at: Floats  # by cutoff: the score at which to split its window
    size: Indices  # how many slabs were visited


def weights(member: Member, names: Sequence[str], money: float) -> tuple[Floats, Floats]:
    """Each figure as a constant and a weight on each integral. `utility` and `missed` join the game's figures."""
    game, reward = member.game, member.game.market.reward
    accepted, prior, gain, paid, takers, cost = np.hstack([np.zeros((6, 1)), np.eye(6)])
    figures = game.figures(
        Sums(accepted, prior + gain, gain, paid * reward, takers, cost * reward), with_ratio=False
    )
    known = {**vars(figures), "utility": figures.payoff - figures.subsidy, "missed": game.positives - prior}
    values = np.array(
        [known[name] / (money if name in (*MONEY, "utility") else 1) for name in names]
    ).reshape(-1, 7)
    return values[:, 0], values[:, 1:] - values[:, :1]


class Integrator:
    """One member over some boxes. `prices` holds directions of advice: (direction, gain or pay, box)."""

    def __init__(
        self, boxes: Boxes, member: Member, levels: Indices, weights: Floats, prices: Floats
    ) -> None:
        self.boxes, self.member, self.levels, self.prices = boxes, member, levels, prices
        self.view, self.slabs = boxes.views[member.view], member.slabs
        self.pattern = boxes.block.pattern(boxes.regime, member)
        figures, directions = len(weights), len(prices)
        self.weights = np.zeros((figures + directions, 6 + directions))
        self.weights[:figures, :6], self.weights[figures:, 6:] = weights, np.eye(directions)
        self.needs = self.weights.any(axis=0)
        self.curve = thinned(member.game.likelihood, 16 << int(levels.max())) if directions else None

    def totals(self, scores: list[Form], ranges: Floats) -> Totals:
        """`scores` are the cutoffs, known to lie in `ranges`: (cutoff, low or high, box)."""
        shape = (len(self.weights), self.boxes.rows, self.boxes.count)
        zones = [self.slabs.zone(self.levels, low, high) for low, high in ranges]
        last, columns = zones[-1][0], self.slabs.columns
        totals = Totals(
            center=np.zeros(shape[::2]),
            slope=np.zeros(shape),
            error=np.zeros(shape),
            window_error=np.zeros((shape[0], len(scores), shape[2])),
            cut_at=np.full((len(scores), shape[2]), np.nan),
            size=columns.first_box[np.maximum(*zones[0])] - columns.first_box[last],
        )
        totals.center[:] = self.weights[:, :2] @ [columns.mass_above[last], columns.positives_above[last]]
        for number, band in enumerate(self.pattern.bands):
            if self._matters(band):
                self._add_band(totals, band, zones[number + 1][0], zones[number][0])
        sides = [None, *self.pattern.bands, None]
        for number, (first, stop) in enumerate(zones):
            nearer, farther = sides[number : number + 2]
            if (stop > first).any() and (number or self._matters(farther)):
                fix = self._correct(nearer, farther, scores[number], ranges[number], first, stop)
                totals.center[:] += fix.center
                totals.slope[:] += fix.slope
                totals.error[:] += fix.error
                totals.window_error[:, number], totals.cut_at[number] = fix.window_error, fix.cut_at
            if len(self.prices) and nearer and farther and nearer.end.kind == "even" and (stop < first).any():
                self._add_split(totals, nearer, farther, stop, first)
        return totals

    def _matters(self, band: Band | None) -> bool:
        """Whether a band's agents add anything beyond being accepted."""
        if band is None:
            return False
        move = band.moves[0]
        return bool(
            move.level != "unpaid" or len(band.moves) > 1 or self.view.gain[move.first] or self.needs[COST]
        )

    def _agents(self, first: Indices, stop: Indices) -> tuple[Indices, SlabBoxes, Form, Form]:
        """The slabs in some columns of each box, with the distance and quality of an agent in each."""
        owner, slabs = self.slabs.between(first, stop)
        rows = self.boxes.rows
        distance = self.boxes.threshold.take(owner) - slabs.score
        distance.slope[-2] = -slabs.score_radius
        quality = Form.coordinate(slabs.quality, slabs.quality_radius, rows - 1, rows)
        quality.slope[-2] = self.slabs.trend * slabs.score_radius
        return owner, slabs, distance, quality

    def _options(
        self, band: Band, owner: Indices, distance: Form, quality: Form, advised: bool
    ) -> list[ties.Option]:
        options = []
        for move in band.moves if advised else band.moves[:1]:
            effect = self.view.effect(move, distance, owner, advised or bool(self.needs[COST]))
            after = quality + effect.gain
            options.append(ties.Option(move, effect, after, self.member.likelihood(after)))
        return options

    def _best(self, options: list[ties.Option], owner: Indices) -> list[Form]:
        assert self.curve is not None
        return [
            ties.best_worth(options, self.member.game.market, self.curve, *price)
            for price in self.prices[:, :, owner]
        ]

    def _integrands(self, band: Band, owner: Indices, distance: Form, quality: Form) -> list[Any]:
        """What each agent in the band adds. The gain is its whole label: callers take away the one before."""
        advised = len(band.moves) > 1 and len(self.prices) > 0
        options = self._options(band, owner, distance, quality, advised)
        move, effect, _, label = options[0]
        cost = effect.net**self.view.power if self.needs[COST] else 0.0
        bonuses: list[Any] = [0.0] * len(self.prices)
        if advised:
            plain = (ties.worth(options[0], *price) for price in self.prices[:, :, owner])
            bonuses = [best - own for best, own in zip(self._best(options, owner), plain, strict=True)]
        return [0.0, 0.0, label, effect.paid, float(move.level != "unpaid"), cost, *bonuses]

    def _add_band(self, totals: Totals, band: Band, first: Indices, stop: Indices) -> None:
        owner, slabs, distance, quality = self._agents(first, stop)
        if len(owner):
            values = self._integrands(band, owner, distance, quality)
            values[GAIN] = values[GAIN] - slabs.label
            self._add(totals, values, owner, slabs.mass)

    def _add_split(self, totals: Totals, nearer: Band, farther: Band, first: Indices, stop: Indices) -> None:
        """Atoms exactly at a tie count as the farther band. Advice may send any part of them to the nearer."""
        owner, slabs, distance, quality = self._agents(first, stop)
        near, far = (
            self._best(self._options(band, owner, distance, quality, True), owner)
            for band in (nearer, farther)
        )
        counted = self._options(farther, owner, distance, quality, False)[0]
        if len(farther.moves) == 1:
            far = [ties.worth(counted, *price) for price in self.prices[:, :, owner]]
        self._add(
            totals,
            [0.0] * 6 + [ties.highest(both) - both[1] for both in zip(near, far, strict=True)],
            owner,
            slabs.mass,
        )

    def _add(self, totals: Totals, values: list[Any], owner: Indices, mass: Floats) -> None:
        starts = np.flatnonzero(np.diff(owner, prepend=-1))
        boxes = owner[starts]
        for weight, value in zip(self.weights.T, values, strict=True):
            if not weight.any() or (not isinstance(value, Form) and value == 0):
                continue
            center = value.center if isinstance(value, Form) else value
            totals.center[:, boxes] += weight[:, None] * np.add.reduceat(center * mass, starts)
            if isinstance(value, Form):
                slope, error = (
                    np.add.reduceat(part * mass, starts, axis=1) for part in (value.slope[:-2], value.error)
                )
                totals.slope[:, :-2, boxes] += weight[:, None, None] * slope
                totals.error[:, :, boxes] += np.abs(weight)[:, None, None] * error

    def _correct(
        self,
        nearer: Band | None,
        farther: Band | None,
        score: Form,
        span: Floats,
        first: Indices,
        stop: Indices,
    ) -> Correction:
        owner, slabs, distance, quality = self._agents(first, stop)
        acting = [self._matters(band) for band in (nearer, farther)]
        label: Any = self.member.likelihood(quality) if farther is None or not all(acting) else None
        idle = [0.0, 0.0, label if any(acting) else 0.0, *[0.0] * (3 + len(self.prices))]
        above, below = (
            self._integrands(band, owner, distance, quality) if band and acts else idle
            for band, acts in zip((nearer, farther), acting, strict=True)
        )
        jumps = [one - other for one, other in zip(below, above, strict=True)]
        if farther is None:
            jumps[ACCEPTED], jumps[PRIOR] = -1.0, label * -1
        figures = [
            sum((jump * float(weight) for jump, weight in zip(jumps, row, strict=True) if weight), 0.0)
            for row in self.weights
        ]
        zero = Form.constant(np.zeros(len(owner)), self.boxes.rows)
        return correction(
            [zero + figure for figure in figures], owner, slabs, self.slabs.columns, score, span
        )
