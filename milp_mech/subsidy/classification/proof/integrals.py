"""A group's figures over boxes of offers: forms integrated over its slabs.

Each band is integrated between two fixed columns. Each cutoff then corrects for the agents between its column
and where it really is, by the jump between the bands on its two sides. That is exact for the forms' linear
parts. A band's errors are counted apart, for as much of each slab as can be in the band.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from milp_mech.subsidy.classification.advice import thinned
from milp_mech.subsidy.classification.game import Sums
from milp_mech.subsidy.classification.proof import steps, ties
from milp_mech.subsidy.classification.proof.blocks import Member
from milp_mech.subsidy.classification.proof.forms import Form
from milp_mech.subsidy.classification.proof.outline import Boxes
from milp_mech.subsidy.classification.proof.slabs import Boxes as SlabBoxes
from milp_mech.subsidy.classification.proof.zones import WINDOW_BLAME, correction, run_starts
from milp_mech.subsidy.figures import MONEY
from milp_mech.subsidy.piecewise import Floats, Indices

# What is integrated. `prior` is the accepted agents' share of positives before they act.
ACCEPTED, PRIOR, GAIN, PAID, TAKERS, COST = range(6)


class Agents(NamedTuple):
    """Some slabs of each box, with the distance and quality of an agent in each."""

    owner: Indices
    slabs: SlabBoxes
    distance: Form
    quality: Form


def weights(member: Member, names: Sequence[str], money: float) -> tuple[Floats, Floats]:
    """Each figure as a constant and a weight on each integral. `utility` and `missed` join the game's figures."""
    game, reward = member.game, member.game.market.reward
    accepted, prior, gain, paid, takers, cost = np.hstack([np.zeros((6, 1)), np.eye(6)])
    figures = game.figures(Sums(accepted, prior + gain, gain, paid * reward, takers, cost * reward), with_ratio=False)
    known = {**vars(figures), "utility": figures.payoff - figures.subsidy, "missed": game.positives - prior}
    values = np.array([known[name] / (money if name in (*MONEY, "utility") else 1) for name in names]).reshape(-1, 7)
    return values[:, 0], values[:, 1:] - values[:, :1]


class Integrals:
    """One member over some boxes: forms stacked by figure and then by direction of advice. The last axis is the box.

    `scores` are the cutoffs, known to lie in `spans`: (cutoff, low or high, box). `prices` are the directions:
    (direction, gain or pay, box). `landings` number their bands as this member's cutoffs do.
    """

    def __init__(
        self, boxes: Boxes, member: Member, levels: Indices, weights: Floats, prices: Floats, scores: list[Form], spans: Floats, landings: Floats
    ) -> None:
        self.boxes, self.member, self.prices, self.spans, self.landings = boxes, member, prices, spans, landings
        self.view, self.slabs, self.likelihood = boxes.views[member.view], member.slabs, member.likelihood
        self.bands = boxes.block.pattern(boxes.regime, member).bands
        figures, directions = len(weights), len(prices)
        self.weights = np.zeros((figures + directions, 6 + directions))
        self.weights[:figures, :6], self.weights[figures:, 6:] = weights, np.eye(directions)
        self.needs_cost = bool(weights[:, COST].any())
        self.curve = thinned(member.game.likelihood, 16 << int(levels.max())) if directions else None

        self.zones = [self.slabs.zone(levels, low, high) for low, high in spans]
        last, columns = self.zones[-1][0], self.slabs.columns
        self.size = columns.first_box[np.maximum(*self.zones[0])] - columns.first_box[last]
        self.center = self.weights[:, :2] @ [columns.mass_above[last], columns.positives_above[last]]
        self.slope, self.error = np.zeros((2, len(self.weights), boxes.rows, boxes.count))
        self.window_error = np.zeros((len(self.weights), len(scores), boxes.count))
        self.cut_at = np.full((len(scores), boxes.count), np.nan)
        self.landing_error = np.zeros((len(self.weights), boxes.count))
        self.next_landing, self._landing_weight = np.full((boxes.count, 4), np.nan), np.zeros(boxes.count)
        for number, score in enumerate(scores):
            self._add_band(number)
            self._add_cutoff(number, score)
            self._add_split(number)

    def _matters(self, number: int) -> bool:
        """Whether there is such a band, and its agents add anything beyond being accepted."""
        if not 0 <= number < len(self.bands):
            return False
        moves = self.bands[number].moves
        return bool(moves[0].level != "unpaid" or len(moves) > 1 or self.view.gain[moves[0].first] or self.needs_cost)

    def _agents(self, first: Indices, stop: Indices) -> Agents:
        owner, slabs = self.slabs.between(first, stop)
        rows = self.boxes.rows
        distance = self.boxes.threshold.take(owner) - slabs.score
        distance.slope[-2] = -slabs.score_radius
        quality = Form.coordinate(slabs.quality, slabs.quality_radius, rows - 1, rows)
        quality.slope[-2] = self.slabs.trend * slabs.score_radius
        return Agents(owner, slabs, distance, quality)

    def _options(self, number: int, agents: Agents, *, advised: bool) -> list[ties.Option]:
        options, moves, tie = [], self.bands[number].moves, self.likelihood.tie
        for move in moves if advised else moves[:1]:
            effect = self.view.effect(move, agents.distance, agents.owner, advised or self.needs_cost)
            after = agents.quality + effect.gain
            low, high = after.range
            if self.likelihood.has_steps:
                limits = steps.reachable(self.view, move, agents.distance, agents.quality, tie)
                if move is moves[0]:
                    limits = steps.decided(limits, self.landings[agents.owner], number, agents.slabs, tie)
                low, high = np.clip([low, high], *limits)
            options.append(ties.Option(move, effect, after, low, high, self.likelihood(after, low, high)))
        return options

    def _best(self, options: list[ties.Option], owner: Indices) -> list[Form]:
        assert self.curve is not None
        return [ties.best_worth(options, self.member.game.market, self.curve, *price) for price in self.prices[:, :, owner]]

    def _integrands(self, options: list[ties.Option], owner: Indices) -> list[Any]:
        """What each agent in a band adds. The gain is its whole label: callers take away the one before."""
        plain = options[0]
        cost = plain.effect.net**self.view.power if self.needs_cost else 0.0
        bonuses: list[Any] = [0.0] * len(self.prices)
        if len(options) > 1:
            unadvised = (ties.worth(plain, *price) for price in self.prices[:, :, owner])
            bonuses = [best - own for best, own in zip(self._best(options, owner), unadvised, strict=True)]
        return [0.0, 0.0, plain.label, plain.effect.paid, float(plain.move.level != "unpaid"), cost, *bonuses]

    def _band_options(self, number: int, agents: Agents) -> list[ties.Option]:
        return self._options(number, agents, advised=len(self.bands[number].moves) > 1 and len(self.prices) > 0)

    def _add_band(self, number: int) -> None:
        if not self._matters(number) or not len((agents := self._agents(self.zones[number + 1][0], self.zones[number][0])).owner):
            return
        owner, slabs = agents.owner, agents.slabs
        options = self._band_options(number, agents)
        values = self._integrands(options, owner)
        in_zone = slabs.column < self.zones[number + 1][1][owner]
        if self.likelihood.has_steps and len(options) == 1:
            values[GAIN] = self._without_steps(number, options[0], agents, ~in_zone)
        values[GAIN] = values[GAIN] - slabs.label
        self._add_linear(values, owner, slabs.mass)
        present = slabs.mass * (1 - self.slabs.columns.least_below(slabs, self.spans[number + 1, 0, owner]))
        self._add_errors(values, owner, present, number + 1, in_zone)

    def _without_steps(self, number: int, option: ties.Option, agents: Agents, inside: np.ndarray) -> Form:
        """The labels, with the steps of slabs that are surely in the band accounted for in a better way."""
        label, owner, slabs = option.label, agents.owner, agents.slabs
        straddle = steps.straddling(self.likelihood, option.low, option.high)
        is_atom = (slabs.score_radius == 0) & (slabs.quality_radius == 0)
        atoms, dense = (steps.Straddle(*(part[(inside & kind)[straddle.slab]] for part in straddle)) for kind in (is_atom, ~is_atom))
        weight = np.abs(self.weights[:, GAIN, None])
        if len(atoms.slab) and self.landings.shape[1]:
            error = label.error[:, atoms.slab].sum(axis=0) * slabs.mass[atoms.slab]
            self.landing_error += weight * np.bincount(owner[atoms.slab], error, self.boxes.count)
            label.error[:, atoms.slab] = 0
            np.maximum.at(self._landing_weight, owner[atoms.slab], error)
            heaviest = error == self._landing_weight[owner[atoms.slab]]
            chosen = atoms.slab[heaviest]
            self.next_landing[owner[chosen]] = np.transpose([np.full(len(chosen), number), slabs.score[chosen], slabs.quality[chosen], atoms.step[heaviest]])
        if crossed := steps.crossing(dense, option.quality, owner, slabs, self.slabs.columns, self.boxes.count):
            covered, fix = crossed
            self.center += self.weights[:, GAIN, None] * fix.center
            self.slope += self.weights[:, GAIN, None, None] * fix.slope
            self.error += weight[..., None] * fix.error
            chosen = dense.slab[covered]
            below = self.likelihood.below_steps(option.quality.take(chosen), option.low[chosen], option.high[chosen])
            label.center[chosen], label.slope[:, chosen], label.error[:, chosen] = below.center, below.slope, below.error
        return label

    def _add_cutoff(self, number: int, score: Form) -> None:
        """Band `number` is beyond the cutoff, at lower scores, and the one before it is above."""
        first, stop = self.zones[number]
        acting, is_last = [self._matters(number), self._matters(number - 1)], number == len(self.bands)
        if not (stop > first).any() or not (is_last or any(acting)):
            return
        agents = self._agents(first, stop)
        owner, slabs, columns = agents.owner, agents.slabs, self.slabs.columns
        nothing = [0.0] * self.weights.shape[1]
        below, above = (
            self._integrands(self._band_options(band, agents), owner) if acts else nothing
            for band, acts in zip((number, number - 1), acting, strict=True)
        )
        idle: list[Any] = list(nothing)
        if not all(acting):
            label = self.likelihood(agents.quality, *agents.quality.range)
            idle[:3] = -float(is_last), label * -int(is_last), label * (acting[1] - acting[0])
        reached = columns.most_below(slabs, self.spans[number, 1, owner])
        self._add_errors(idle, owner, slabs.mass * reached, number, True)
        if acting[0]:
            present = reached - columns.least_below(slabs, self.spans[number + 1, 0, owner])
            self._add_errors(below, owner, slabs.mass * np.maximum(present, 0), number, True)
        jumps = [one - other + rest for one, other, rest in zip(below, above, idle, strict=True)]
        zero = Form.constant(np.zeros(len(owner)), self.boxes.rows)
        figures = [sum((jump * weight for jump, weight in zip(jumps, row, strict=True) if weight), zero) for row in self.weights.tolist()]
        fix = correction(figures, owner, slabs, columns, score, self.spans[number])
        self.center += fix.center
        self.slope += fix.slope
        self.error += fix.error
        self.window_error[:, number] += fix.window_error
        self.cut_at[number] = fix.cut_at

    def _add_split(self, number: int) -> None:
        """Atoms pinned at a tie count as the farther band. Advice may send any part of them to the nearer."""
        first, stop = self.zones[number]
        if not (len(self.prices) and 0 < number < len(self.bands) and self.bands[number - 1].end.kind == "even" and (stop < first).any()):
            return
        agents = self._agents(stop, first)
        near, far = (self._best(self._options(band, agents, advised=True), agents.owner) for band in (number - 1, number))
        values = [0.0] * 6 + [ties.highest(both) - both[1] for both in zip(near, far, strict=True)]
        self._add_linear(values, agents.owner, agents.slabs.mass)
        self._add_errors(values, agents.owner, agents.slabs.mass, number, False)

    def _add_linear(self, values: list[Any], owner: Indices, mass: Floats) -> None:
        starts = run_starts(owner)
        boxes = owner[starts]
        for weight, value in zip(self.weights.T, values, strict=True):
            if isinstance(value, Form) and weight.any():
                self.center[:, boxes] += weight[:, None] * np.add.reduceat(value.center * mass, starts)
                self.slope[:, :-2, boxes] += weight[:, None, None] * np.add.reduceat(value.slope[:-2] * mass, starts, axis=1)
            elif weight.any() and value:
                self.center[:, boxes] += weight[:, None] * np.add.reduceat(value * mass, starts)

    def _add_errors(self, values: list[Any], owner: Indices, mass: Floats, cutoff: int, in_zone: Any) -> None:
        starts = run_starts(owner)
        boxes, shared = owner[starts], mass * (WINDOW_BLAME * in_zone)
        for weight, value in zip(np.abs(self.weights.T), values, strict=True):
            if isinstance(value, Form) and weight.any():
                self.error[:, :, boxes] += weight[:, None, None] * np.add.reduceat(value.error * (mass - shared), starts, axis=1)
                self.window_error[:, cutoff, boxes] += weight[:, None] * np.add.reduceat(value.error.sum(axis=0) * shared, starts)
