"""A group's figures over boxes of offers: forms integrated over its bins.

Each band is integrated between two fixed strips. Each cutoff then corrects for the agents between its strip
and where it really is, by the jump between the bands on its two sides. That is exact for the forms' linear
parts. A band's errors are counted apart, for as much of each bin as can be in the band.
"""

from collections.abc import Sequence

import numpy as np

from milp_mech.core.tolerances import TINY
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.search.affine import Affine, Form
from milp_mech.subsidy.bounds.cutoffs import ties
from milp_mech.subsidy.bounds.cutoffs.bins import BAND_BINS, CUTOFF_BINS, OFFER_ROWS, run_starts
from milp_mech.subsidy.bounds.cutoffs.blocks import BlockGroup
from milp_mech.subsidy.bounds.cutoffs.cells import OfferCells
from milp_mech.subsidy.bounds.cutoffs.forms import BinnedAgents, OfferForms
from milp_mech.subsidy.bounds.cutoffs.jumps import WINDOW_SHARE, boundary_term, doubt_by_source
from milp_mech.subsidy.bounds.cutoffs.likelihood import CUTOFF, step_term
from milp_mech.subsidy.bounds.cutoffs.ties import TiedMove
from milp_mech.subsidy.data.figures import Scales
from milp_mech.subsidy.game.classification.advice import thinned
from milp_mech.subsidy.game.classification.game import Sums

# What is integrated. PRIOR is the accepted agents' share of positives before they act. From ADVICE on comes
# the most that advice adds in each direction.
ACCEPTED, PRIOR, GAIN, PAID, TAKERS, COST, ADVICE = range(7)


def figure_weights(group: BlockGroup, names: Sequence[str], scales: Scales) -> tuple[Floats, Floats]:
    """Each figure as a constant and a weight on each integral. `missed` is the rejected positives."""
    game, reward = group.game, group.game.market.reward
    accepted, prior, gain, paid, takers, cost = np.hstack([np.zeros((ADVICE, 1)), np.eye(ADVICE)])
    sums = Sums(accepted, prior + gain, gain, paid * reward, takers, cost * reward)
    figures = game.figures(sums, with_ratio=False)
    known = {**vars(figures), "utility": figures.payoff - figures.subsidy, "missed": game.positives - prior}
    values = np.array([known[name] / scales.of(name) for name in names])
    return values[:, 0], values[:, 1:] - values[:, :1]


class Integrals:
    """One group over some cells: forms stacked by figure, then by direction of advice, with the cell last."""

    def __init__(
        self,
        offers: OfferForms,
        cells: OfferCells,
        number: int,
        weights: Floats,
        prices: Floats,
        scores: list[Form],
        ranges: Floats,
    ) -> None:
        """`number` is the group's in the block. `prices` are the directions: (direction, gain or pay, cell).

        `scores` are the cutoffs, known to lie in `ranges`: (cutoff, low or high, cell).
        """
        block, group, count = offers.block, offers.block.groups[number], offers.count
        self.offers, self.prices, self.ranges, self.levels = offers, prices, ranges, cells.level
        self.game, self.binning, self.likelihood = group.game, group.binning, group.likelihood
        self.market = offers.markets[group.market]
        self.bands = block.pattern(offers.regime, group).bands
        self.first_cutoff = block.first_cutoff[number]
        self.knot_sides = cells.knot_sides[:, ~np.isnan(cells.knot_sides[..., CUTOFF]).all(axis=0)]
        self.declines = offers.coordinates[block.declines[number]] if number in block.declines else None
        self.needs_cost = bool(weights[:, COST].any())
        self.curve = group.game.likelihood
        if len(prices):
            self.curve = thinned(self.curve, 16 << int(cells.level[:, 1].max()))
        self.weights = np.zeros((len(weights) + len(prices), ADVICE + len(prices)))
        self.weights[: len(weights), :ADVICE] = weights
        self.weights[len(weights) :, ADVICE:] = np.eye(len(prices))
        # For each cutoff, the first and the stop of the strips in which it may lie.
        self.strips = [self.binning.covering(cells.level[:, 0], low, high) for low, high in ranges]

        self.center = self.weights[:, :GAIN] @ self.binning.above(self.strips[-1][0])
        self.slope, self.error = np.zeros((2, len(self.weights), offers.rows, count))
        self.window_error = np.zeros((len(self.weights), len(scores), count))
        self.knot_error = np.zeros((len(self.weights), count))
        self.support = np.zeros((len(prices), 2, count))  # the quality and subsidy that the best advice adds
        self.size = np.zeros(count, dtype=np.intp)
        self.cut_at = np.full((len(scores), count), np.nan)
        self.next_knot, self._next_knot_error = np.full((count, 4), np.nan), np.zeros(count)
        for cutoff, score in enumerate(scores):
            self._add_band(cutoff)
            self._add_cutoff(cutoff, score)
            self._add_pinned(cutoff)

    def _matters(self, band: int) -> bool:
        """Whether there is such a band, and its agents add anything beyond being accepted."""
        if not 0 <= band < len(self.bands):
            return False
        move, *tied = self.bands[band].moves
        return bool(move.level != "unpaid" or tied or self.market.gain[move.first] or self.needs_cost)

    def _agents(self, first: Indices, stop: Indices) -> BinnedAgents:
        agents = self.offers.agents(self.binning, first, stop)
        self.size += np.bincount(agents.box, minlength=self.offers.count)
        return agents

    def _below(self, cutoff: int, agents: BinnedAgents) -> tuple[Floats, Floats]:
        return self.binning.below(agents.bins, *self.ranges[cutoff][:, agents.box])

    def _options(self, band: int, agents: BinnedAgents, *, advised: bool | None = None) -> list[TiedMove]:
        """The band's first move or, if `advised`, all of them. By default, all wherever advice is bounded."""
        moves, likelihood, options = self.bands[band].moves, self.likelihood, []
        if advised is None:
            advised = len(moves) > 1 and len(self.prices) > 0
        for move in moves if advised else moves[:1]:
            effect = self.market.effect(
                move, agents.distance, agents.box, with_costs=advised or self.needs_cost
            )
            after = agents.quality + effect.gain
            low, high = likelihood.range_of(after)
            if likelihood.has_steps:
                low, high = np.clip([low, high], *self.market.reachable(move, agents, likelihood.tie))
            if move is moves[0] and self.knot_sides.size:
                limits = likelihood.allowed_by(
                    self.knot_sides[agents.box], self.first_cutoff + band, agents.bins
                )
                low, high = np.clip([low, high], *limits)
            options.append(TiedMove(move, effect, after, low, high, likelihood(after, low, high)))
        return options

    def _best(self, options: list[TiedMove], box: Indices) -> list[ties.Advised]:
        """The best choice in each direction of advice."""
        return [ties.best(options, self.game.market, self.curve, *price) for price in self.prices[:, :, box]]

    def _integrands(self, options: list[TiedMove], box: Indices, mass: Floats | None = None) -> list[Affine]:
        """What each agent in a band adds. The gain is its whole label: callers take away the one before.

        Given the `mass` in the band, this also adds up what the best advice changes.
        """
        plain = options[0]
        cost = plain.effect.net**self.market.power if self.needs_cost else 0.0
        advice: list[Affine] = [0.0] * len(self.prices)
        if len(options) > 1:
            choices, prices = self._best(options, box), self.prices[:, :, box]
            advice = [best.worth - plain.worth(*price) for best, price in zip(choices, prices, strict=True)]
            if mass is not None:
                self._add_support([best.outcome - plain.outcome for best in choices], box, mass)
        return [0.0, 0.0, plain.label, plain.effect.paid, float(plain.move.level != "unpaid"), cost, *advice]

    def _add_band(self, band: int) -> None:
        if not self._matters(band):
            return
        # From the strip `clear` on, agents are surely on this side of the band's far end.
        first, clear = self.strips[band + 1]
        clear, stop = np.maximum(first, clear), np.minimum(*self.strips[band])
        agents = self._agents(*self.binning.coarsened(self.levels, first, clear, stop))
        if not len(agents.box):
            return
        box, bins, strip_starts = agents.box, agents.bins, self.binning.strips.low
        options = self._options(band, agents)
        least, most = self._below(band + 1, agents)
        values = self._integrands(options, box, bins.mass * (1 - (least + most) / 2))
        inside = strip_starts[bins.strip] >= strip_starts[clear][box]
        if self.offers.block.knot_slots and len(options) == 1:
            self._note_knots(band, options[0], agents, inside)
        if self.likelihood.has_steps and len(options) == 1:
            self._add_steps(options[0], agents, inside)
        values[GAIN] = values[GAIN] - bins.label
        self._add_linear(values, box, bins.mass)
        self._add_errors(values, agents, 1 - least, band + 1, doubt_by_source(bins, least, most), inside)

    def _note_knots(self, band: int, option: TiedMove, agents: BinnedAgents, inside: Flags) -> None:
        """Where an atom that is surely in the band may end on either side of a knot, offer to split there."""
        curve, bins = self.likelihood.curve, agents.bins
        atoms, knots = self.likelihood.near_knots(option.low, option.high, inside & bins.is_atom)
        box, error = agents.box[atoms], option.label.error[:, atoms].sum(axis=0)
        # Some of the label's error comes from the quality, and no such split removes that.
        steepness = np.abs(curve.slopes[curve.piece(option.quality.center[atoms])])
        curable = np.maximum(error - option.quality.error[:, atoms].sum(axis=0) * steepness, 0)
        option.label.error[:, atoms] *= 1 - curable / np.maximum(error, TINY)
        curable *= bins.mass[atoms]
        self.knot_error += np.abs(self.weights[:, GAIN, None]) * np.bincount(box, curable, self.offers.count)
        np.maximum.at(self._next_knot_error, box, curable)
        largest = curable == self._next_knot_error[box]
        cutoff = np.full(len(atoms), self.first_cutoff + band)
        records = np.column_stack([cutoff, bins.score[atoms], bins.quality[atoms], knots])
        self.next_knot[box[largest]] = records[largest]

    def _add_steps(self, option: TiedMove, agents: BinnedAgents, inside: Flags) -> None:
        """Take the steps out of the labels of a density surely in the band, and count them as a cutoff."""
        chosen, *step = self.likelihood.on_one_step(option.low, option.high, inside & ~agents.bins.is_atom)
        if not len(chosen):
            return
        quality, box, bins = option.quality.take(chosen), agents.box[chosen], agents.bins.take(chosen)
        if found := step_term(quality, step[0], step[1], box, bins, self.binning, self.offers.count):
            covered, term = found
            term.error[:, BAND_BINS] += term.error[:, CUTOFF_BINS]
            term.error[:, CUTOFF_BINS] = 0
            weight = self.weights[:, GAIN, None]
            self.center += weight * term.center
            self.slope += weight[..., None] * term.slope
            self.error += np.abs(weight)[..., None] * term.error
            chosen = chosen[covered]
            quality, low, high = option.quality.take(chosen), option.low[chosen], option.high[chosen]
            option.label.put(chosen, self.likelihood.below_steps(quality, low, high))

    def _add_cutoff(self, cutoff: int, score: Form) -> None:
        """The band with the cutoff's number is below it, and the one before that is above."""
        first, stop = self.strips[cutoff]
        acts_below, acts_above = self._matters(cutoff), self._matters(cutoff - 1)
        is_last = cutoff == len(self.bands)
        if not (stop > first).any() or not (is_last or acts_below or acts_above):
            return
        agents = self._agents(first, stop)
        box, bins = agents.box, agents.bins
        least, most = self._below(cutoff, agents)
        below: list[Affine] = [0.0] * self.weights.shape[1]
        above, idle = list(below), list(below)
        if acts_below:
            below = self._integrands(self._options(cutoff, agents), box, bins.mass * (least + most) / 2)
        if acts_above:
            above = self._integrands(self._options(cutoff - 1, agents), box)
        if not (acts_below and acts_above):
            # On one side agents keep the label that they have. Below the last cutoff they are also rejected.
            label = self.likelihood(agents.quality, *self.likelihood.range_of(agents.quality))
            idle[GAIN] = label * (acts_above - acts_below)
            if is_last:
                idle[ACCEPTED], idle[PRIOR] = -1.0, label * -1
        doubt = doubt_by_source(bins, least, most)
        self._add_errors(idle, agents, most, cutoff, doubt)
        if acts_below:
            beyond, _ = self._below(cutoff + 1, agents)
            self._add_errors(below, agents, np.maximum(most - beyond, 0), cutoff, doubt)
        jumps = [one - other + rest for one, other, rest in zip(below, above, idle, strict=True)]
        zero = Form.constant(np.zeros(len(box)), self.offers.rows)
        figures = [
            sum((jump * weight for jump, weight in zip(jumps, row, strict=True) if weight), zero)
            for row in self.weights.tolist()
        ]
        term = boundary_term(figures, box, bins, self.binning, score, self.ranges[cutoff])
        self.center += term.center
        self.slope += term.slope
        self.error += term.error
        self.window_error[:, cutoff] += term.window_error
        self.cut_at[cutoff] = term.cut_at

    def _add_pinned(self, cutoff: int) -> None:
        """Atoms pinned to a cutoff are indifferent. They count as below it, but for a share that declines."""
        first, stop = self.strips[cutoff]
        if not (0 < cutoff < len(self.bands) and (stop < first).any()):
            return
        agents = self._agents(stop, first)
        box, mass = agents.box, agents.bins.mass
        values = self._integrands(self._options(cutoff, agents), box, mass)
        free = mass  # that advice may send to either band
        if cutoff == 1 and self.declines is not None:
            share = self.declines.take(box)
            declining = self._integrands(self._options(0, agents, advised=False), box)
            values = [share * one + (1 - share) * other for one, other in zip(declining, values, strict=True)]
            free = np.where(share.range[1] == 0, mass, 0)
        values[GAIN] = values[GAIN] - agents.bins.label
        if len(self.prices):
            above = self._best(self._options(cutoff - 1, agents, advised=True), box)
            below = self._best(self._options(cutoff, agents, advised=True), box)
            changes = []
            for place, (nearer, farther) in enumerate(zip(above, below, strict=True), ADVICE):
                either = ties.best_of([nearer, farther])
                values[place] = values[place] + (either.worth - farther.worth) * (free / mass)
                changes.append(either.outcome - farther.outcome)
            self._add_support(changes, box, free)
        self._add_linear(values, box, mass)
        no_doubt = np.zeros(len(box))
        self._add_errors(values, agents, np.ones(len(box)), cutoff, (no_doubt, no_doubt))

    def _add_support(self, changes: list[Floats], box: Indices, mass: Floats) -> None:
        starts = run_starts(box)
        self.support[:, :, box[starts]] += np.add.reduceat(np.array(changes) * mass, starts, axis=2)

    def _add_linear(self, values: list[Affine], box: Indices, mass: Floats) -> None:
        starts = run_starts(box)
        boxes = box[starts]
        for weight, value in zip(self.weights.T, values, strict=True):
            if isinstance(value, Form) and weight.any():
                slope = np.add.reduceat(value.slope[OFFER_ROWS] * mass, starts, axis=1)
                self.center[:, boxes] += weight[:, None] * np.add.reduceat(value.center * mass, starts)
                self.slope[:, OFFER_ROWS, boxes] += weight[:, None, None] * slope
            elif weight.any() and value:
                self.center[:, boxes] += weight[:, None] * np.add.reduceat(value * mass, starts)

    def _add_errors(
        self,
        values: list[Affine],
        agents: BinnedAgents,
        present: Floats,
        cutoff: int,
        doubt: tuple[Floats, Floats],
        inside: Flags | bool = False,
    ) -> None:
        """`present` is the most of each bin that the values apply to, of which a cutoff causes `doubt`."""
        starts, mass = run_starts(agents.box), agents.bins.mass
        boxes = agents.box[starts]
        by_window, by_bins = np.minimum(doubt, WINDOW_SHARE * present) * mass
        rest = present * mass - by_window - by_bins
        for weight, value in zip(np.abs(self.weights.T), values, strict=True):
            if isinstance(value, Form) and weight.any():
                size = value.error.sum(axis=0)
                errors = np.add.reduceat(value.error * rest, starts, axis=1)
                within_bin = value.error[BAND_BINS] + value.error[CUTOFF_BINS]
                in_band = np.add.reduceat(within_bin * (rest * inside), starts)
                near_cutoff = np.maximum(errors[CUTOFF_BINS] + errors[BAND_BINS] - in_band, 0)
                errors[BAND_BINS] = in_band
                errors[CUTOFF_BINS] = near_cutoff + np.add.reduceat(size * by_bins, starts)
                self.error[:, :, boxes] += weight[:, None, None] * errors
                window_error = np.add.reduceat(size * by_window, starts)
                self.window_error[:, cutoff, boxes] += weight[:, None] * window_error
