"""Enclosing cells: every figure and condition, as a linear function of the box give or take a known error."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from milp_mech.core.tolerances import CELL_ROUNDING, PADDING
from milp_mech.core.types import Floats
from milp_mech.search.affine import Form, ratio
from milp_mech.subsidy.bounds.cutoffs.blocks import BlockGroup, OfferBlock
from milp_mech.subsidy.bounds.cutoffs.cells import OfferCells, RowKind, RowTable
from milp_mech.subsidy.bounds.cutoffs.conditions import conditions, cutoff_ranges
from milp_mech.subsidy.bounds.cutoffs.extents import with_extents
from milp_mech.subsidy.bounds.cutoffs.forms import OfferForms
from milp_mech.subsidy.bounds.cutoffs.integrals import GAIN, PAID, TAKERS, Integrals, figure_weights

# Cells are enclosed in batches of about this many bins, which bounds memory and the wait for Ctrl-C.
BATCH = 60_000


def batches(block: OfferBlock, cells: OfferCells) -> Iterator[OfferCells]:
    """Cells that share a regime and have advice for the same groups, a few at a time."""
    advised = cells.half[:, block.offer_width :].reshape(len(cells), len(block.advice), 2).any(axis=2)
    kinds, kind = np.unique(np.column_stack([cells.regime, advised]), axis=0, return_inverse=True)
    for number, (_, *has_advice) in enumerate(kinds):
        chosen = np.flatnonzero(kind == number)
        batch = np.cumsum(cells.size[chosen] + 10) * (10 if any(has_advice) else 1) // BATCH
        yield from map(cells.take, np.split(chosen, np.flatnonzero(np.diff(batch)) + 1))


def enclose(block: OfferBlock, cells: OfferCells) -> OfferCells:
    """Enclose one batch, and drop the cells that hold no mechanism."""
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        enclosed = with_extents(block, _Enclosure(block, cells).result())
    assert np.isfinite(enclosed.error).all() and np.isfinite(enclosed.conditions.flat.slack).all()
    return enclosed


class _Enclosure:
    """Forms here have one row for each source of error. `cells` is filled in as the groups are integrated."""

    def __init__(self, block: OfferBlock, cells: OfferCells) -> None:
        self.block, self.sources, self.space = block, block.sources, block.space
        self.offers = OfferForms(block, block.regimes[cells.regime[0]], cells.low, cells.high)
        self.cells = replace(
            cells,
            size=np.zeros_like(cells.size),
            advice_error=np.zeros_like(cells.advice_error),
            cutoff_range=np.zeros_like(cells.cutoff_range),
            cut_at=np.full_like(cells.cut_at, np.nan),
            next_knot=np.full_like(cells.next_knot, np.nan),
        )
        self.alive = np.ones(len(cells), dtype=bool)
        # The kind, the form and the support point of each new row.
        none = np.zeros((len(cells), 2))
        self.rows = [(kind, self._by_source(form), none) for kind, form, _ in conditions(self.offers, cells)]

    def result(self) -> OfferCells:
        figures = [form for number in range(len(self.block.groups)) for form in self._figures(number)]
        if self.space.chooses_threshold:
            above_lowest = self.offers.threshold - self.space.thresholds[0]
            figures.append(self._by_source(above_lowest * (1 / self.space.margin)))
        table = self.cells.conditions.table
        if self.rows:
            kinds, forms, supports = zip(*self.rows, strict=True)
            slack, rows, error = self._stacked(list(forms))
            slack = slack + error.sum(axis=2) + CELL_ROUNDING
            self.alive &= (slack + np.abs(rows).sum(axis=2) >= 0).all(axis=1)
            kind = np.tile(kinds, (len(slack), 1))
            error[kind == RowKind.tie_break] = 0  # it is kept apart, as `advice_error`
            table = table.joined(RowTable(rows, slack, error, kind, np.stack(supports, axis=1)))
        center, slope, error = self._stacked(figures)
        packed = table.packed(self.alive[:, None])
        return replace(self.cells, center=center, slope=slope, error=error, conditions=packed).take(
            self.alive
        )

    def _stacked(self, forms: list[Form]) -> tuple[Floats, Floats, Floats]:
        """Centers, slopes and errors, with the cell first."""
        center = np.array([form.center for form in forms]).T
        slope = np.array([form.slope[: self.block.width] for form in forms]).transpose(2, 0, 1)
        return center, slope, np.array([form.error for form in forms]).transpose(2, 0, 1)

    def _by_source(self, form: Form) -> Form:
        slope, error = np.zeros((2, self.sources.total, len(form.center)))
        width = self.block.offer_width
        slope[:width], error[:width] = form.slope[:width], form.error[:width]
        error[[self.sources.band_bins, self.sources.cutoff_bins]] = form.error[width:]
        return Form(form.center, slope, error)

    def _figures(self, number: int) -> list[Form]:
        """One group's, in the order of its keys."""
        block, group, regime = self.block, self.block.groups[number], self.offers.regime
        market, pattern = self.offers.markets[group.market], block.pattern(regime, group)
        cutoffs, scores = block.cutoffs(regime, number), market.cutoff_scores(pattern)
        ranges, possible = cutoff_ranges(scores, self.cells.window[:, cutoffs], market.margin)
        self.alive &= possible
        self.cells.cutoff_range[:, cutoffs] = ranges.transpose(2, 0, 1)
        figures = self._integrated(number, scores, ranges) if group.names else []
        for probe in group.probes:
            cost, errors = market.cost_at(probe, pattern, ranges)
            figures.append(self._by_source(cost))
            figures[-1].error[block.width :][cutoffs] = errors
            self.cells.cut_at[:, cutoffs][errors.T > 0] = probe
        return figures

    def _integrated(self, number: int, scores: list[Form], ranges: Floats) -> list[Form]:
        block, cells, group = self.block, self.cells, self.block.groups[number]
        names = [name for name in group.names if name != "true_positive_rate"]
        names += ["missed", "quality_gain"] if len(names) < len(group.names) else []
        constants, weights = figure_weights(group, names, self.space.scales)
        directions = self._directions(number)
        units = np.array(
            [1, group.game.market.reward / self.space.scales.money]
        )  # of the quality and the subsidy
        totals = Integrals(self.offers, cells, number, weights, directions * units[:, None], scores, ranges)
        cutoffs = block.cutoffs(self.offers.regime, number)
        cells.cut_at[:, cutoffs] = totals.cut_at.T
        cells.size[:] += totals.size
        np.copyto(cells.next_knot, totals.next_knot, where=~np.isnan(totals.next_knot))
        forms = list(map(self._by_source, map(Form, totals.center, totals.slope, totals.error)))
        for form, window_error, knot_error in zip(forms, totals.window_error, totals.knot_error, strict=True):
            form.error[block.width :][cutoffs] = window_error
            form.error[self.sources.knot] = knot_error
        figures = []
        for form, constant, weight in zip(forms, constants, weights, strict=False):
            figures.append((form + constant).within(*self._extent(constant, weight)))
            figures[-1].error[self.sources.data] += self._data_error(group, weight, len(scores))
        if len(directions):
            supports = totals.support.transpose(0, 2, 1) * units
            figures = self._advised(number, figures, weights, directions, forms[len(names) :], supports)
        known = dict(zip(names, figures, strict=True))
        if "missed" in known:
            positives = known["quality_gain"] + group.game.positives
            known["true_positive_rate"] = 1 - ratio(known["missed"], positives, 1.0)
        return [known[name] for name in group.names]

    def _extent(self, constant: float, weight: Floats) -> tuple[float, float]:
        """Limits that a figure has under any offer."""
        most_paid = self.block.least_price**-self.block.power
        ends = weight * [[0, 0, -1, 0, 0, 0], [1, 1, 1, most_paid, 1, 1]]
        return constant + ends.min(axis=0).sum() - PADDING, constant + ends.max(axis=0).sum() + PADDING

    def _directions(self, number: int) -> Floats:
        """The prices of quality and of subsidy at which advice is cut anew: (direction, price, cell)."""
        advice, cells = self.block.advice.get(number), self.cells
        if advice is None or not cells.half[:, advice].any():
            return np.zeros((0, 2, len(cells)))
        place = list(self.block.advice).index(number)
        sides = np.array([0] if self.space.linear else [0, 1, -1])
        angles = cells.direction[:, place] + sides[:, None] * cells.spread[:, place]
        return np.array([np.cos(angles), np.sin(angles)]).transpose(1, 0, 2)

    def _advised(
        self,
        number: int,
        figures: list[Form],
        weights: Floats,
        directions: Floats,
        most: list[Form],
        supports: Floats,
    ) -> list[Form]:
        """Add the advice coordinates to the figures, and a cut for the `most` they add in each direction."""
        cells, start = self.cells, self.block.advice[number].start
        quality, subsidy = (
            Form.coordinate(cells.low[:, k] + cells.half[:, k], cells.half[:, k], k, self.sources.total)
            for k in (start, start + 1)
        )
        for (gain_price, pay_price), worth, support in zip(directions, most, supports, strict=True):
            self.rows.append((RowKind.tie_break, worth - quality * gain_price + subsidy * pay_price, support))
        cells.advice_error[:, list(self.block.advice).index(number)] = most[0].error.T
        unit = self.space.scales.money / self.space.instance.reward
        advised = []
        for figure, weight in zip(figures, weights.tolist(), strict=True):
            advised.append(figure + quality * weight[GAIN] + subsidy * (unit * weight[PAID]))
            # Advice can leave any of the agents unpaid.
            advised[-1].error[self.sources.data] += abs(weight[TAKERS])
        return advised

    def _data_error(self, group: BlockGroup, weight: Floats, cutoffs: int) -> Floats:
        """How far the discretizer can move a figure: its error in mass, times the integrand's variation."""
        accepted, prior, gain, paid, takers, cost = np.abs(weight)
        market, regime = self.offers.markets[group.market], self.offers.regime
        most_paid: float | Floats = market.most_units**market.power
        if regime.capped:
            most_paid = np.minimum(market.amount("cap").range[1], most_paid)
        elif regime.depths is not None:
            most_paid = (1 - regime.depths.max(initial=0)) ** -market.power
        swing = group.likelihood.variation
        variation = accepted + prior * (1 + swing) + 2 * cutoffs * gain * swing
        variation = variation + 2 * (paid * most_paid + takers + cost)
        of_population = (group.game.group.population.error or 0) * variation / 2
        of_curve = group.game.likelihood.error * (prior + 2 * gain)
        # A limit on the surplus also carries the baseline's error.
        return (of_population + of_curve) * (1 if self.space.linear else 2)
