"""Enclosing cells: every figure and condition, as a linear function of the box give or take a known error."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.core.tolerances import TIE
from milp_mech.search.affine import Form, ratio
from milp_mech.subsidy.bounds.cutoffs import integrals, steps
from milp_mech.subsidy.bounds.cutoffs.blocks import Block, Member
from milp_mech.subsidy.bounds.cutoffs.cells import Cells
from milp_mech.subsidy.bounds.cutoffs.conditions import ROUNDING, Row, Table
from milp_mech.subsidy.bounds.cutoffs.extents import extents
from milp_mech.subsidy.bounds.cutoffs.margins import preferences
from milp_mech.subsidy.bounds.cutoffs.outline import FORGIVEN, Boxes
from milp_mech.subsidy.bounds.cutoffs.probes import cost_at
from milp_mech.subsidy.proof.goal import Key

# Cells are enclosed in batches of about this many slabs, which bounds memory and the wait for Ctrl-C.
BATCH = 60_000
# A form with more error than this may say less than a plain range.
VAGUE = 0.02


class Condition(NamedTuple):
    kind: Row
    form: Form  # not negative
    exact: np.ndarray | bool = False  # where it is also not positive


def batches(block: Block, cells: Cells) -> Iterator[Cells]:
    """Cells that share a regime and have advice for the same members, a few at a time."""
    advised = cells.half[:, block.offer_width :].reshape(len(cells), len(block.advice), 2).any(axis=2)
    kinds, kind = np.unique(np.column_stack([cells.regime, advised]), axis=0, return_inverse=True)
    for number, (_, *has_advice) in enumerate(kinds):
        chosen = np.flatnonzero(kind == number)
        batch = np.cumsum(cells.size[chosen] + 10) * (10 if any(has_advice) else 1) // BATCH
        yield from map(cells.take, np.split(chosen, np.flatnonzero(np.diff(batch)) + 1))


def conditions(block: Block, boxes: Boxes, cells: Cells) -> list[Condition]:
    """What a mechanism must meet to belong to its cell."""
    regime = boxes.regime
    found = [Condition(Row.ic, boxes.linear(row)) for row in regime.at_least_zero]
    found += [Condition(Row.ic, form) for form in boxes.limits()]
    found += [Condition(Row.ic, boxes.linear(row), True) for row in (*regime.zero, *-regime.zero)]
    for view, pattern in zip(boxes.views, regime.patterns, strict=True):
        found += [Condition(Row[name], form) for name, form in view.conditions(pattern)]
    for member, start in zip(block.members, block.windows, strict=False):
        view, pattern = boxes.views[member.view], block.pattern(regime, member)
        scores = view.scores(pattern)
        for number, score in enumerate(scores):
            least, most = cells.window[:, start + number].T
            kind = Row.ir if number == len(pattern.bands) else Row.ic
            for limit, sign in ((least, 1), (most, -1)):
                if (used := np.isfinite(limit)).any():
                    room = (score - np.where(used, limit, 0)) * (sign / view.margin)
                    found.append(Condition(kind, room.where(used, boxes.form(1.0)), least == most))
        if (margin := block.frame.instance.design.margin / member.game.market.reward) and member.names:
            spans, _ = _spans(scores, cells.window[:, start:], view.margin)
            found += [Condition(Row.ic, own - margin) for own in preferences(view, member, pattern, spans)]
        found += _landed(boxes, member, cells.landings - np.eye(5)[steps.BAND] * start)
    return found


def _spans(scores: list[Form], windows: Floats, margin: float) -> tuple[Floats, np.ndarray]:
    """Where each cutoff can be, given its form, window and neighbours, and which cells that leaves."""
    low, high = np.array([score.range for score in scores]).transpose(1, 0, 2)
    rounding = 10 * ROUNDING * margin + 2 * np.spacing(np.abs(high[0]))
    high[-1] = np.minimum(high[-1], high[0] - (1 + FORGIVEN) * margin)
    window = windows[:, : len(scores)].transpose(2, 1, 0)
    low = np.maximum.accumulate(np.maximum(low - rounding, window[0])[::-1])[::-1]
    high = np.minimum.accumulate(np.minimum(high + rounding, window[1]))
    # Two cutoffs that put one atom on opposite sides describe no response.
    possible = ((low < high) | ((low == high) & (window[0] == window[1]))).all(axis=0)
    return np.array([low, np.maximum(low, high)]).transpose(1, 0, 2), possible


def _landed(boxes: Boxes, member: Member, landings: Floats) -> Iterator[Condition]:
    """Each atom with a landing ends on its side of the step."""
    view, every = boxes.views[member.view], np.arange(boxes.count)
    for number, band in enumerate(boxes.block.pattern(boxes.regime, member).bands):
        for slot in landings.transpose(1, 2, 0):
            if (used := slot[steps.BAND] == number).any():
                _, score, quality, step, side = np.nan_to_num(slot)
                gain = view.effect(band.moves[0], boxes.threshold - score, every, with_costs=False).gain
                room = (boxes.form(gain) + (quality - step + member.likelihood.tie / 4)) * (
                    side * TIE / member.likelihood.tie
                )
                yield Condition(Row.ic, room.where(used, boxes.form(1.0)))


class _Enclosure:
    """Forms here have one row for each cause of error, of which the first are the coordinates."""

    def __init__(self, block: Block, cells: Cells) -> None:
        self.block, self.cells, self.causes = block, cells, block.data + 1
        self.boxes = Boxes(block, block.regimes[cells.regime[0]], cells.low, cells.high)
        self.alive, self.size = np.ones(len(cells), dtype=bool), np.zeros(len(cells), dtype=np.intp)
        self.cut_at, self.advice_error = (
            np.full(cells.cut_at.shape, np.nan),
            np.zeros(cells.advice_error.shape),
        )
        self.span, self.next_landing = np.zeros(cells.span.shape), np.full(cells.next_landing.shape, np.nan)
        self.touches: list[Floats] = []  # of the last conditions, which bound advice
        self.conditions = [
            (kind, self._widened(form)) for kind, form, _ in conditions(block, self.boxes, cells)
        ]
        self.figures = [form for number in range(len(block.members)) for form in self._member(number)]
        if block.frame.chooses_threshold:
            self.figures.append(
                self._widened((self.boxes.threshold - block.frame.thresholds[0]) * (1 / block.frame.span))
            )

    def result(self) -> Cells:
        center, slope, error = self._stacked(self.figures)
        known = self.cells.conditions.table
        if self.conditions:
            slack, rows, blame = self._stacked([form for _, form in self.conditions])
            kinds = np.tile([kind.value for kind, _ in self.conditions], (len(self.cells), 1))
            slack = slack + blame.sum(axis=2) + ROUNDING
            self.alive &= (slack + np.abs(rows).sum(axis=2) >= 0).all(axis=1)
            touch = np.stack(
                [np.zeros((len(slack), 2))] * (len(self.conditions) - len(self.touches)) + self.touches,
                axis=1,
            )
            known = known.joined(
                Table(rows, slack, blame * (kinds != Row.tie_break)[..., None], kinds, touch)
            )
        enclosed = replace(self.cells, center=center, slope=slope, error=error, size=self.size)
        enclosed = replace(enclosed, span=self.span, cut_at=self.cut_at, next_landing=self.next_landing)
        return replace(
            enclosed, advice_error=self.advice_error, conditions=known.packed(self.alive[:, None])
        ).take(self.alive)

    def _stacked(self, forms: list[Form]) -> tuple[Floats, Floats, Floats]:
        slope = np.array([form.slope[: self.block.width] for form in forms]).transpose(2, 0, 1)
        return (
            np.array([form.center for form in forms]).T,
            slope,
            np.array([form.error for form in forms]).transpose(2, 0, 1),
        )

    def _widened(self, form: Form) -> Form:
        slope, error = np.zeros((2, self.causes, len(form.center)))
        width = self.block.offer_width
        slope[:width], error[:width] = form.slope[:width], form.error[:width]
        error[[self.block.band_detail, self.block.zone_detail]] = form.error[width:]
        return Form(form.center, slope, error)

    def _coordinate(self, row: int) -> Form:
        half = self.cells.half[:, row]
        return Form.coordinate(self.cells.low[:, row] + half, half, row, self.causes)

    def _member(self, number: int) -> list[Form]:
        member = self.block.members[number]
        view, pattern = self.boxes.views[member.view], self.block.pattern(self.boxes.regime, member)
        scores = view.scores(pattern)
        ranges, possible = _spans(scores, self.cells.window[:, self.block.windows[number] :], view.margin)
        self.alive &= possible
        self.span[:, self.block.windows[number] :][:, : len(scores)] = ranges.transpose(2, 0, 1)
        figures = self._integrated(number, scores, ranges) if member.names else []
        for probe in member.probes:
            cost, errors = cost_at(probe, view, pattern, ranges)
            figures.append(self._widened(cost))
            for cutoff, error in enumerate(errors, self.block.windows[number]):
                figures[-1].error[self.block.width + cutoff] = error
                self.cut_at[error > 0, cutoff] = probe
        return figures

    def _integrated(self, number: int, scores: list[Form], ranges: Floats) -> list[Form]:
        block, member = self.block, self.block.members[number]
        names = [name for name in member.names if name != "true_positive_rate"]
        names += ["missed", "quality_gain"] if len(names) < len(member.names) else []
        constants, weights = integrals.weights(member, names, block.frame.money)
        directions = self._directions(number)
        prices = directions * np.array([1, member.game.market.reward / block.frame.money])[:, None]
        first = np.eye(5)[steps.BAND] * block.windows[number]
        totals = integrals.Integrals(
            self.boxes, member, self.cells.level, weights, prices, scores, ranges, self.cells.landings - first
        )
        self.next_landing = np.where(
            np.isnan(totals.next_landing), self.next_landing, totals.next_landing + first[:4]
        )
        cutoffs = slice(block.windows[number], block.windows[number] + len(scores))
        self.cut_at[:, cutoffs] = totals.cut_at.T
        self.size += totals.size
        forms = [
            self._widened(Form(*parts))
            for parts in zip(totals.center, totals.slope, totals.error, strict=True)
        ]
        for form, errors, landing in zip(forms, totals.window_error, totals.landing_error, strict=True):
            form.error[block.width :][cutoffs], form.error[block.landing] = errors, landing
        figures = [
            (form + own[0]).within(*self._extent(*own))
            for form, *own in zip(forms, constants, weights, strict=False)
        ]
        for figure, weight in zip(figures, weights, strict=True):
            figure.error[block.data] += self._data_error(member, weight, len(scores))
        if len(directions):
            figures = self._advised(number, figures, weights, directions, forms[len(names) :])
            self.touches += [
                touch.T * [1, member.game.market.reward / block.frame.money] for touch in totals.touch
            ]
        known = dict(zip(names, figures, strict=True))
        if "missed" in known:
            known["true_positive_rate"] = 1 - ratio(
                known["missed"], known["quality_gain"] + member.game.positives, 1.0
            )
        return [known[name] for name in member.names]

    def _extent(self, constant: float, weight: Floats) -> tuple[float, float]:
        """Limits that a figure has under any offer."""
        most_paid = self.block.least_price ** -self.block.markets[0].power
        ends = weight * [[0, 0, -1, 0, 0, 0], [1, 1, 1, most_paid, 1, 1]]
        return constant + ends.min(axis=0).sum() - 1e-6, constant + ends.max(axis=0).sum() + 1e-6

    def _directions(self, number: int) -> Floats:
        """The prices of quality and of subsidy at which advice is bounded anew: (direction, price, cell)."""
        start = self.block.advice.get(number)
        if start is None or not self.cells.half[:, start : start + 2].any():
            return np.zeros((0, 2, len(self.cells)))
        place = list(self.block.advice).index(number)
        sides = np.array([0] if self.block.frame.linear else [0, 1, -1])
        angles = self.cells.aim[:, place] + sides[:, None] * self.cells.fan[:, place]
        return np.array([np.cos(angles), np.sin(angles)]).transpose(1, 0, 2)

    def _advised(
        self, number: int, figures: list[Form], weights: Floats, directions: Floats, bonuses: list[Form]
    ) -> list[Form]:
        """Add what advice changes, which is at most each bonus in its direction."""
        block, start = self.block, self.block.advice[number]
        quality, subsidy = self._coordinate(start), self._coordinate(start + 1)
        for (gain_price, pay_price), bonus in zip(directions, bonuses, strict=True):
            self.conditions.append((Row.tie_break, bonus - quality * gain_price + subsidy * pay_price))
        self.advice_error[:, list(block.advice).index(number)] = bonuses[0].error.T
        unit = block.frame.money / block.members[number].game.market.reward
        advised = []
        for figure, weight in zip(figures, weights.tolist(), strict=True):
            advised.append(
                figure + quality * weight[integrals.GAIN] + subsidy * (unit * weight[integrals.PAID])
            )
            # Advice can leave any of the agents unpaid.
            advised[-1].error[block.data] += abs(weight[integrals.TAKERS])
        return advised

    def _data_error(self, member: Member, weight: Floats, cutoffs: int) -> Floats:
        """How far the discretizer's error can move a figure.

        That is its error in mass times the integrand's variation.
        """
        accepted, prior, gain, paid, takers, cost = np.abs(weight)
        view, swing = self.boxes.views[member.view], member.likelihood.variation
        most_paid: float | Floats = view.most**view.power
        if self.boxes.regime.reference is not None and self.boxes.regime.patterns[0].capped:
            most_paid = np.minimum(view.level("cap").range[1], most_paid)
        elif self.boxes.regime.depths is not None:
            most_paid = (1 - self.boxes.regime.depths.max(initial=0)) ** -view.power
        variation = (
            accepted
            + prior * (1 + swing)
            + 2 * cutoffs * gain * swing
            + 2 * (paid * most_paid + takers + cost)
        )
        error = (member.game.group.population.error or 0) * variation / 2 + member.game.likelihood.error * (
            prior + 2 * gain
        )
        # A limit on the surplus also carries the baseline's error.
        return error * (1 if self.block.frame.linear else 2)


def _with_extents(block: Block, cells: Cells) -> Cells:
    """Narrow the ranges of the figures, for the cells whose forms are still vague."""
    wide = np.flatnonzero(cells.error[..., : block.zone_detail].sum(axis=2).max(axis=1, initial=0) > VAGUE)
    if not len(wide):
        return cells
    boxes, extent = (
        Boxes(block, block.regimes[cells.regime[0]], cells.low[wide], cells.high[wide]),
        cells.extent.copy(),
    )
    for member, start in zip(block.members, block.windows, strict=False):
        names = [name for name in member.names if name != "true_positive_rate"]
        if names and not member.unaided:
            constants, weights = integrals.weights(member, names, block.frame.money)
            spans = cells.span[
                wide, start : start + len(block.pattern(boxes.regime, member).bands) + 1
            ].transpose(1, 2, 0)
            ends = extents(boxes, member, cells.level[wide, 1], spans, weights) + constants[:, None]
            for name, least, most in zip(names, *ends, strict=True):
                figure = block.keys.index(Key(member.group, name))
                spare = cells.error[wide, figure, block.data] + ROUNDING
                extent[wide, figure, 0] = np.maximum(extent[wide, figure, 0], least - spare)
                extent[wide, figure, 1] = np.minimum(extent[wide, figure, 1], most + spare)
    return replace(cells, extent=extent)


def enclose(block: Block, cells: Cells) -> Cells:
    """Enclose a batch of cells of one regime, and drop those that hold no mechanism."""
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        enclosed = _with_extents(block, _Enclosure(block, cells).result())
    assert np.isfinite(enclosed.error).all() and np.isfinite(enclosed.conditions.flat.slack).all()
    return enclosed
