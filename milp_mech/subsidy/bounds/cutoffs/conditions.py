"""What a mechanism must meet to belong to its cell, as forms that are not negative."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import CELL_ROUNDING, LAST_DIGITS, TIE
from milp_mech.core.types import Flags, Floats
from milp_mech.search.affine import Form
from milp_mech.subsidy.bounds.cutoffs.bins import OFFER_ROWS
from milp_mech.subsidy.bounds.cutoffs.blocks import BlockGroup
from milp_mech.subsidy.bounds.cutoffs.cells import OfferCells, RowKind
from milp_mech.subsidy.bounds.cutoffs.forms import FORGIVEN, MarketForms, OfferForms
from milp_mech.subsidy.bounds.cutoffs.likelihood import CUTOFF
from milp_mech.subsidy.bounds.cutoffs.patterns import Affordable, Order, Pattern


class CellCondition(NamedTuple):
    kind: RowKind
    form: Form
    exact: Flags | bool = False  # where it is also not positive


def conditions(offers: OfferForms, cells: OfferCells) -> list[CellCondition]:
    block, regime = offers.block, offers.regime
    found = list(_of_depths(offers))
    for market, pattern in zip(offers.markets, regime.patterns, strict=True):
        found += [_of_pattern(market, condition) for condition in pattern.conditions]
    for number, group in enumerate(block.groups):
        market, pattern = offers.markets[group.market], block.pattern(regime, group)
        cutoffs, scores = block.cutoffs(regime, number), market.cutoff_scores(pattern)
        found += _of_windows(market, scores, cells.window[:, cutoffs])
        if (margin := block.space.instance.design.margin / group.game.market.reward) and group.names:
            ranges, _ = cutoff_ranges(scores, cells.window[:, cutoffs], market.margin)
            preferences = _preferences(market, group, pattern, ranges)
            found += [CellCondition(RowKind.ic, preference - margin) for preference in preferences]
        found += _of_knot_sides(market, pattern, cutoffs.start, cells.knot_sides, group.likelihood.tie)
    return found


def cutoff_ranges(scores: list[Form], windows: Floats, margin: float) -> tuple[Floats, Flags]:
    """Where each cutoff can be, given its form, window and neighbours, and which cells that leaves."""
    low, high = np.array([score.range for score in scores]).transpose(1, 0, 2)
    rounding = 10 * CELL_ROUNDING * margin + 2 * np.spacing(np.abs(high[0]))
    high[-1] = np.minimum(high[-1], high[0] - (1 + FORGIVEN) * margin)
    least, most = windows.T
    low = np.maximum.accumulate(np.maximum(low - rounding, least)[::-1])[::-1]
    high = np.minimum.accumulate(np.minimum(high + rounding, most))
    # Two cutoffs that put one atom on opposite sides describe no response.
    possible = ((low < high) | ((low == high) & (least == most))).all(axis=0)
    return np.array([low, np.maximum(low, high)]).transpose(1, 0, 2), possible


def _of_depths(offers: OfferForms) -> Iterator[CellCondition]:
    regime = offers.regime
    for row in regime.at_least_zero:
        yield CellCondition(RowKind.ic, _linear(offers, row))
    if offers.corner:
        # The corner itself is a tie. The primal heuristic keeps farther from it than from other edges.
        yield CellCondition(RowKind.ic, offers.coordinates[offers.corner.places[0]] * 0.2)
        for k in offers.corner.places:
            yield CellCondition(RowKind.ic, float(offers.block.deepest[k]) - offers.depths[k])
    for row in (*regime.zero, *-regime.zero):
        yield CellCondition(RowKind.ic, _linear(offers, row), exact=True)


def _linear(offers: OfferForms, row: Floats) -> Form:
    """A row on the depths. One that is 0 at a corner is divided by the distance from it."""
    if corner := offers.corner:
        first, second = row[corner.places] * corner.scales
        only_these = np.count_nonzero(row[:-1]) == np.count_nonzero(row[corner.places])
        if only_these and abs(row[-1] + first * corner.ties[0] + second * corner.ties[1]) < LAST_DIGITS:
            return offers.form(second - offers.coordinates[corner.places[1]] * (first + second))
    terms = (depth * weight for depth, weight in zip(offers.depths, row[:-1].tolist(), strict=True))
    return offers.form(sum(terms, row[-1]))


def _of_pattern(market: MarketForms, condition: Order | Affordable) -> CellCondition:
    if isinstance(condition, Order):
        room = market.offers.form(market.distance(condition.farther) - market.distance(condition.nearer))
        return CellCondition(RowKind.ic, room * (1 / market.margin))
    i, _, level = condition.move
    if market.is_reference(i):
        room = 1 - market.net(i) * market.alone(i, level)
    else:
        room = market.paid_share(market.discount[i]) - market.net(i) ** market.power * market.amount(level)
    return CellCondition(RowKind.ir, room * (1 if condition.holds else -1))


def _of_windows(market: MarketForms, scores: list[Form], windows: Floats) -> Iterator[CellCondition]:
    for cutoff, score in enumerate(scores):
        least, most = windows[:, cutoff].T
        kind = RowKind.ir if cutoff == len(scores) - 1 else RowKind.ic
        for limit, sign in ((least, 1), (most, -1)):
            if (used := np.isfinite(limit)).any():
                room = (score - np.where(used, limit, 0)) * (sign / market.margin)
                yield CellCondition(kind, room.where(used, market.offers.form(1.0)), least == most)


def _of_knot_sides(
    market: MarketForms, pattern: Pattern, first_cutoff: int, knot_sides: Floats, tie: float
) -> Iterator[CellCondition]:
    offers = market.offers
    for cutoff, band in enumerate(pattern.bands, first_cutoff):
        for slot in knot_sides.transpose(1, 2, 0):
            if (used := slot[CUTOFF] == cutoff).any():
                _, score, quality, knot, side = np.nan_to_num(slot)
                gain = market.effect(band.moves[0], offers.threshold - score, np.arange(offers.count)).gain
                room = (offers.form(gain) + (quality - knot + tie / 4)) * (side * TIE / tie)
                yield CellCondition(RowKind.ic, room.where(used, offers.form(1.0)))


def _preferences(market: MarketForms, group: BlockGroup, pattern: Pattern, ranges: Floats) -> Iterator[Form]:
    """Forms, in rewards, that `design.margin` must not exceed. `scoring.least_preference` states the rule."""
    paid = [number for number, band in enumerate(pattern.bands) if band.moves[0].level != "unpaid"]
    exact = [band for band in pattern.bands if band.moves[0].level == "exact" and band.end.kind == "pure"]
    if paid and group.game.group.population.is_finite:
        yield from _atoms_preferences(market, group, pattern, ranges, paid[0], paid[-1])
    elif exact:
        i = exact[0].moves[0].first
        for level in ("floor", "cap"):
            cost = (market.net(i) * market.alone(i, level)) ** market.power
            yield from _gains(market, market.pure(i, level), cost)
    elif paid:
        # The farthest agent who reaches the threshold on the offer alone gains nothing.
        yield market.offers.form(0.0)


def _gains(market: MarketForms, distance: Form, cost: Form) -> tuple[Form, Form]:
    """What a taker gains over going unaided, and over staying rejected."""
    return (distance * (1 / market.margin)) ** market.power - cost, 1 - cost


def _atoms_preferences(
    market: MarketForms, group: BlockGroup, pattern: Pattern, ranges: Floats, first: int, last: int
) -> Iterator[Form]:
    """Gains rise and then fall with distance, so only the atoms beside the two outer cutoffs matter."""
    offers, plenty = market.offers, market.offers.form(1e3)
    atoms = np.r_[-np.inf, group.binning.knots, np.inf]
    near, far = ranges[first], ranges[last + 1]

    def below(scores: Floats) -> Floats:
        return atoms[np.searchsorted(atoms, scores, "right") - 1]

    def above(scores: Floats) -> Floats:
        return atoms[np.searchsorted(atoms, scores)]

    for taker in (below(near[0]), above(far[1])):
        sure = (taker <= near[0]) & (taker >= far[1])
        score = np.where(sure, taker, far[1])
        cost, errors = market.cost_at(score, pattern, ranges)
        cost.error[OFFER_ROWS] += 1 / offers.block.offer_width * errors.sum(axis=0)
        yield from (gain.where(sure, plenty) for gain in _gains(market, offers.threshold - score, cost))

    # Beyond the cutoffs the best paid way is known only where the pattern holds the end of the chain.
    nearest, farthest = pattern.bands[first].moves[0], pattern.bands[last].moves[0]
    if nearest.second is None:
        sure = above(near[1]) < ranges[0, 0] - group.game.score_tie
        distance = offers.threshold - np.where(sure, above(near[1]), near[1])
        cost = (market.net(nearest.first) * market.alone(nearest.first, "floor")) ** market.power
        yield (0 - _gains(market, distance, cost)[0]).where(sure, plenty)
    j = farthest.second
    if j is not None and market.discount[j] == 0 and market.score[j] == market.margin:
        sure = np.isfinite(below(far[0]))
        distance = offers.threshold - np.where(sure, below(far[0]), far[0])
        cost = market.effect(farthest, distance, np.arange(offers.count), with_costs=True).net ** market.power
        yield (cost - 1).where(sure, plenty)
