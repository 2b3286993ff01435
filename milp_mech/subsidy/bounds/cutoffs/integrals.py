"""A group's figures over boxes of offers: forms integrated over its slabs.

Each band is integrated between two fixed columns. Each cutoff then corrects for the agents between its column
and where it really is, by the jump between the bands on its two sides. That is exact for the forms' linear
parts. A band's errors are counted apart, for as much of each slab as can be in the band.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from milp_mech.core.arrays import Floats, Indices
from milp_mech.search.affine import Form
from milp_mech.subsidy.bounds.cutoffs import steps, ties
from milp_mech.subsidy.bounds.cutoffs.agents import Agents, agents_between
from milp_mech.subsidy.bounds.cutoffs.blocks import Member
from milp_mech.subsidy.bounds.cutoffs.outline import Boxes
from milp_mech.subsidy.bounds.cutoffs.zones import WINDOW_BLAME, correction, curable_shares, run_starts
from milp_mech.subsidy.data.figures import MONEY
from milp_mech.subsidy.game.classification.advice import thinned
from milp_mech.subsidy.game.classification.game import Sums

# What is integrated. `prior` is the accepted agents' share of positives before they act.
ACCEPTED, PRIOR, GAIN, PAID, TAKERS, COST = range(6)


def weights(member: Member, names: Sequence[str], money: float) -> tuple[Floats, Floats]:
    """Each figure as a constant and a weight on each integral.

    `utility` and `missed` join the game's figures.
    """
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


class Integrals:
    """One member over some boxes: forms stacked by figure, then by direction of advice, with the box last.

    The last row of `error` is what finer zones would reduce, and the one before it what finer bands would.
    `scores` are the cutoffs, known to lie in `spans`: (cutoff, low or high, box). `prices` are the
    directions: (direction, gain or pay, box). `landings` number their bands as this member's cutoffs do.
    """

    def __init__(
        self,
        boxes: Boxes,
        member: Member,
        levels: Indices,
        weights: Floats,
        prices: Floats,
        scores: list[Form],
        spans: Floats,
        landings: Floats,
    ) -> None:
        self.boxes, self.member, self.prices, self.spans = boxes, member, prices, spans
        self.can_land, self.landings = landings.size > 0, landings[:, ~np.isnan(landings[..., 0]).all(axis=0)]
        self.view, self.slabs, self.likelihood = boxes.views[member.view], member.slabs, member.likelihood
        share = boxes.block.declines.get(boxes.block.members.index(member))
        self.declines = None if share is None else boxes.coordinates[share]
        self.bands = boxes.block.pattern(boxes.regime, member).bands
        figures, directions = len(weights), len(prices)
        self.weights = np.zeros((figures + directions, 6 + directions))
        self.weights[:figures, :6], self.weights[figures:, 6:] = weights, np.eye(directions)
        self.needs_cost = bool(weights[:, COST].any())
        self.curve = thinned(member.game.likelihood, 16 << int(levels[:, 1].max())) if directions else None

        self.levels = levels
        self.zones = [self.slabs.zone(levels[:, 0], low, high) for low, high in spans]
        last, columns = self.zones[-1][0], self.slabs.columns
        self.size = np.zeros(boxes.count, dtype=np.intp)
        self.center = self.weights[:, :2] @ [columns.mass_above[last], columns.positives_above[last]]
        self.slope, self.error = np.zeros((2, len(self.weights), boxes.rows, boxes.count))
        self.window_error = np.zeros((len(self.weights), len(scores), boxes.count))
        self.cut_at = np.full((len(scores), boxes.count), np.nan)
        self.touch = np.zeros((directions, 2, boxes.count))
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
        return bool(
            moves[0].level != "unpaid" or len(moves) > 1 or self.view.gain[moves[0].first] or self.needs_cost
        )

    def _agents(self, first: Indices, stop: Indices) -> Agents:
        agents = agents_between(self.boxes, self.slabs, first, stop)
        self.size += np.bincount(agents.owner, minlength=self.boxes.count)
        return agents

    def _options(self, number: int, agents: Agents, *, advised: bool) -> list[ties.Option]:
        options, moves, tie = [], self.bands[number].moves, self.likelihood.tie
        for move in moves if advised else moves[:1]:
            effect = self.view.effect(move, agents.distance, agents.owner, advised or self.needs_cost)
            after = agents.quality + effect.gain
            low, high = self.likelihood.range_of(after)
            if self.likelihood.has_steps:
                low, high = np.clip(
                    [low, high], *steps.reachable(self.view, move, agents.distance, agents.quality, tie)
                )
            if move is moves[0] and self.landings.size:
                low, high = np.clip(
                    [low, high], *steps.decided(self.landings[agents.owner], number, agents.slabs, tie)
                )
            options.append(ties.Option(move, effect, after, low, high, self.likelihood(after, low, high)))
        return options

    def _best(self, options: list[ties.Option], owner: Indices) -> list[ties.Best]:
        """The best choice in each direction of advice."""
        assert self.curve is not None
        return [
            ties.best(options, self.member.game.market, self.curve, *price)
            for price in self.prices[:, :, owner]
        ]

    def _integrands(
        self, options: list[ties.Option], owner: Indices, mass: Floats | None = None
    ) -> list[Any]:
        """What each agent in a band adds. The gain is its whole label: callers take away the one before.

        Given the `mass` in the band, this also adds up what the best advice changes.
        """
        plain = options[0]
        cost = plain.effect.net**self.view.power if self.needs_cost else 0.0
        bonuses: list[Any] = [0.0] * len(self.prices)
        if len(options) > 1:
            best = self._best(options, owner)
            bonuses = [
                own.worth - ties.worth(plain, *price)
                for own, price in zip(best, self.prices[:, :, owner], strict=True)
            ]
            if mass is not None:
                self._add_touch([own.outcome - ties.outcome(plain) for own in best], owner, mass)
        return [0.0, 0.0, plain.label, plain.effect.paid, float(plain.move.level != "unpaid"), cost, *bonuses]

    def _add_touch(self, changes: list[Floats], owner: Indices, mass: Floats) -> None:
        starts = run_starts(owner)
        self.touch[:, :, owner[starts]] += np.add.reduceat(np.array(changes) * mass, starts, axis=2)

    def _band_options(self, number: int, agents: Agents) -> list[ties.Option]:
        return self._options(
            number, agents, advised=len(self.bands[number].moves) > 1 and len(self.prices) > 0
        )

    def _add_band(self, number: int) -> None:
        if not self._matters(number):
            return
        (first, clear), stop = self.zones[number + 1], np.minimum(*self.zones[number])
        clear = np.maximum(first, clear)
        agents = self._agents(*self.slabs.coarsened(self.levels, first, clear, stop))
        if not len(agents.owner):
            return
        owner, slabs = agents.owner, agents.slabs
        options = self._band_options(number, agents)
        least, most = self._below(number + 1, agents)
        values = self._integrands(options, owner, slabs.mass * (1 - (least + most) / 2))
        inside = self.slabs.columns.low[slabs.column] >= self.slabs.columns.low[clear][owner]
        if self.can_land and len(options) == 1:
            self._blame_landings(number, options[0], agents, inside)
        if self.likelihood.has_steps and len(options) == 1:
            self._add_crossing(options[0], agents, inside)
        values[GAIN] = values[GAIN] - slabs.label
        self._add_linear(values, owner, slabs.mass)
        self._add_errors(values, agents, 1 - least, number + 1, curable_shares(slabs, least, most), inside)

    def _below(self, cutoff: int, agents: Agents) -> tuple[Floats, Floats]:
        """The least and the most of each slab that is below a cutoff."""
        columns, (low, high) = self.slabs.columns, self.spans[cutoff][:, agents.owner]
        return columns.least_below(agents.slabs, low), columns.most_below(agents.slabs, high)

    def _blame_landings(self, number: int, option: ties.Option, agents: Agents, inside: np.ndarray) -> None:
        """Where an atom that is surely in the band may land on either side of a knot, offer to cut there."""
        owner, slabs = agents.owner, agents.slabs
        atoms, knots = steps.near_knots(self.likelihood, option.low, option.high, inside & slabs.is_atom)
        own = option.quality.error[:, atoms].sum(axis=0) * self.likelihood.slope_at(
            option.quality.center[atoms]
        )
        error = option.label.error[:, atoms].sum(axis=0)
        # Some of the error is the quality's own, which no landing removes.
        cured = np.maximum(error - own, 0) * (error > 0)
        option.label.error[:, atoms] *= 1 - cured / np.maximum(error, 1e-300)
        cured *= slabs.mass[atoms]
        self.landing_error += np.abs(self.weights[:, GAIN, None]) * np.bincount(
            owner[atoms], cured, self.boxes.count
        )
        np.maximum.at(self._landing_weight, owner[atoms], cured)
        heaviest = cured == self._landing_weight[owner[atoms]]
        chosen = atoms[heaviest]
        self.next_landing[owner[chosen]] = np.transpose(
            [np.full(len(chosen), number), slabs.score[chosen], slabs.quality[chosen], knots[heaviest]]
        )

    def _add_crossing(self, option: ties.Option, agents: Agents, inside: np.ndarray) -> None:
        """Take the steps out of the labels of a density surely in the band, and count them as a cutoff."""
        straddle = steps.straddling(self.likelihood, option.low, option.high, inside & ~agents.slabs.is_atom)
        if crossed := steps.crossing(
            straddle, option.quality, agents.owner, agents.slabs, self.slabs.columns, self.boxes.count
        ):
            covered, fix = crossed
            weight = self.weights[:, GAIN, None]
            self.center += weight * fix.center
            self.slope += weight[..., None] * fix.slope
            fix.error[:, -2], fix.error[:, -1] = fix.error[:, -2:].sum(axis=1), 0
            self.error += np.abs(weight)[..., None] * fix.error
            chosen, label = straddle.slab[covered], option.label
            below = self.likelihood.below_steps(
                option.quality.take(chosen), option.low[chosen], option.high[chosen]
            )
            label.center[chosen], label.slope[:, chosen], label.error[:, chosen] = (
                below.center,
                below.slope,
                below.error,
            )

    def _add_cutoff(self, number: int, score: Form) -> None:
        """Band `number` is beyond the cutoff, at lower scores, and the one before it is above."""
        first, stop = self.zones[number]
        acting, is_last = [self._matters(number), self._matters(number - 1)], number == len(self.bands)
        if not (stop > first).any() or not (is_last or any(acting)):
            return
        agents = self._agents(first, stop)
        owner, slabs, columns = agents.owner, agents.slabs, self.slabs.columns
        nothing = [0.0] * self.weights.shape[1]
        least, most = self._below(number, agents)
        below = (
            self._integrands(self._band_options(number, agents), owner, slabs.mass * (least + most) / 2)
            if acting[0]
            else nothing
        )
        above = self._integrands(self._band_options(number - 1, agents), owner) if acting[1] else nothing
        idle: list[Any] = list(nothing)
        if not all(acting):
            label = self.likelihood(agents.quality, *self.likelihood.range_of(agents.quality))
            idle[:3] = -float(is_last), label * -int(is_last), label * (acting[1] - acting[0])
        shares = curable_shares(slabs, least, most)
        self._add_errors(idle, agents, most, number, shares)
        if acting[0]:
            self._add_errors(
                below, agents, np.maximum(most - self._below(number + 1, agents)[0], 0), number, shares
            )
        jumps = [one - other + rest for one, other, rest in zip(below, above, idle, strict=True)]
        zero = Form.constant(np.zeros(len(owner)), self.boxes.rows)
        figures = [
            sum((jump * weight for jump, weight in zip(jumps, row, strict=True) if weight), zero)
            for row in self.weights.tolist()
        ]
        fix = correction(figures, owner, slabs, columns, score, self.spans[number])
        self.center += fix.center
        self.slope += fix.slope
        self.error += fix.error
        self.window_error[:, number] += fix.window_error
        self.cut_at[number] = fix.cut_at

    def _add_split(self, number: int) -> None:
        """Atoms pinned at a tie are in neither band.

        They count as the farther, but for the share that declines.
        """
        first, stop = self.zones[number]
        if not (0 < number < len(self.bands) and (stop < first).any()):
            return
        agents = self._agents(stop, first)
        owner, mass, nothing = agents.owner, agents.slabs.mass, np.zeros(len(agents.owner))
        values, free = self._integrands(self._band_options(number, agents), owner, mass), mass
        if number == 1 and self.declines is not None:
            share, near = (
                self.declines.take(owner),
                self._integrands(self._options(0, agents, advised=False), owner),
            )
            values = [share * one + (1 - share) * other for one, other in zip(near, values, strict=True)]
            free = mass * (share.range[1] == 0)
        values[GAIN] = values[GAIN] - agents.slabs.label
        if len(self.prices):
            # Advice may also send any part of them to the nearer band.
            nearer, farther = (
                self._best(self._options(band, agents, advised=True), owner) for band in (number - 1, number)
            )
            either = [ties.best_of(both) for both in zip(nearer, farther, strict=True)]
            more = (
                (best.worth - own.worth) * (free / mass) for best, own in zip(either, farther, strict=True)
            )
            values[6:] = [bonus + extra for bonus, extra in zip(values[6:], more, strict=True)]
            self._add_touch(
                [best.outcome - own.outcome for best, own in zip(either, farther, strict=True)], owner, free
            )
        self._add_linear(values, owner, mass)
        self._add_errors(values, agents, nothing + 1, number, (nothing, nothing))

    def _add_linear(self, values: list[Any], owner: Indices, mass: Floats) -> None:
        starts = run_starts(owner)
        boxes = owner[starts]
        for weight, value in zip(self.weights.T, values, strict=True):
            if isinstance(value, Form) and weight.any():
                self.center[:, boxes] += weight[:, None] * np.add.reduceat(value.center * mass, starts)
                self.slope[:, :-2, boxes] += weight[:, None, None] * np.add.reduceat(
                    value.slope[:-2] * mass, starts, axis=1
                )
            elif weight.any() and value:
                self.center[:, boxes] += weight[:, None] * np.add.reduceat(value * mass, starts)

    def _add_errors(
        self,
        values: list[Any],
        agents: Agents,
        present: Floats,
        cutoff: int,
        shares: tuple[Floats, Floats],
        inside: Any = False,
    ) -> None:
        """`present` is the most of each slab that the values apply to; a cutoff causes `shares` of it."""
        starts, mass = run_starts(agents.owner), agents.slabs.mass
        boxes, (by_window, by_detail) = (
            agents.owner[starts],
            np.minimum(shares, WINDOW_BLAME * present) * mass,
        )
        rest = present * mass - by_window - by_detail
        for weight, value in zip(np.abs(self.weights.T), values, strict=True):
            if isinstance(value, Form) and weight.any():
                size, errors = value.error.sum(axis=0), np.add.reduceat(value.error * rest, starts, axis=1)
                inner = np.add.reduceat((value.error[-2] + value.error[-1]) * (rest * inside), starts)
                errors[-1], errors[-2] = (
                    np.maximum(errors[-1] + errors[-2] - inner, 0)
                    + np.add.reduceat(size * by_detail, starts),
                    inner,
                )
                self.error[:, :, boxes] += weight[:, None, None] * errors
                self.window_error[:, cutoff, boxes] += weight[:, None] * np.add.reduceat(
                    size * by_window, starts
                )
