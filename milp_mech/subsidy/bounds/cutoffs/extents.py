"""Interval bounds on figures: each bin does the best, and the worst, that any band open to it allows.

Forms are far closer on small boxes. On wide ones their errors pile up, and these bounds prune sooner.
"""

from dataclasses import replace

import numpy as np

from milp_mech.core.tolerances import CELL_ROUNDING
from milp_mech.core.types import Floats, Indices
from milp_mech.search.affine import Form
from milp_mech.subsidy.bounds.cutoffs.blocks import BlockGroup, OfferBlock
from milp_mech.subsidy.bounds.cutoffs.cells import OfferCells
from milp_mech.subsidy.bounds.cutoffs.forms import BinnedAgents, MarketForms, OfferForms
from milp_mech.subsidy.bounds.cutoffs.integrals import GAIN, PRIOR, figure_weights
from milp_mech.subsidy.bounds.cutoffs.patterns import Move
from milp_mech.subsidy.proof.goal import Key

# A form with more error than this may say less than an interval.
VAGUE = 0.02


def with_extents(block: OfferBlock, cells: OfferCells) -> OfferCells:
    """Narrow the extents of the figures, for the cells of one regime whose forms are still vague."""
    error = cells.error[..., : block.sources.cutoff_bins].sum(axis=2)
    wide = np.flatnonzero(error.max(axis=1, initial=0) > VAGUE)
    if not len(wide):
        return cells
    offers = OfferForms(block, block.regimes[cells.regime[0]], cells.low[wide], cells.high[wide])
    extent = cells.extent.copy()
    for number, group in enumerate(block.groups):
        names = [name for name in group.names if name != "true_positive_rate"]
        if names and not group.unaided:
            constants, weights = figure_weights(group, names, block.space.scales)
            ranges = cells.cutoff_range[wide, block.cutoffs(offers.regime, number)].transpose(1, 2, 0)
            ends = _extents(offers, group, cells.level[wide, 1], ranges, weights) + constants[:, None]
            for name, least, most in zip(names, *ends, strict=True):
                figure = block.keys.index(Key(group.index, name))
                spare = cells.error[wide, figure, block.sources.data] + CELL_ROUNDING
                extent[wide, figure, 0] = np.maximum(extent[wide, figure, 0], least - spare)
                extent[wide, figure, 1] = np.minimum(extent[wide, figure, 1], most + spare)
    return replace(cells, extent=extent)


def _extents(
    offers: OfferForms, group: BlockGroup, levels: Indices, ranges: Floats, weights: Floats
) -> Floats:
    """The least and most of each weighted sum of the integrals: (end, figure, box)."""
    binning, likelihood, market = group.binning, group.likelihood, offers.markets[group.market]
    first, _ = binning.covering(levels, *ranges[-1])
    stop = np.maximum(*binning.covering(levels, *ranges[0]))
    agents = offers.agents(binning, first, stop)
    # The share of each bin below each cutoff. An atom that a cutoff is pinned to is on both sides.
    shares = np.array([binning.below(agents.bins, *ends[:, agents.box]) for ends in ranges])
    least, most = shares.min(axis=1), shares.max(axis=1)
    # A bin that is shared among bands counts by the range of its agents' labels, and not by their mean.
    is_whole = ((least == 1) | (most == 0)).all(axis=0)
    before = np.where(is_whole, agents.bins.label, likelihood.extremes(*agents.quality.range))
    lowest = np.full((len(weights), len(agents.box)), np.inf)
    highest = -lowest

    def allow(
        chosen: Indices, accepted: bool, after: Floats | None = None, paid: Floats | float = 0.0
    ) -> None:
        """Let these bins have an outcome. `after` and `paid` are ranges; without `after`, labels stay."""
        nothing, weighted = np.zeros((2, len(chosen))), weights.copy()
        weighted[:, PRIOR] *= accepted
        if after is not None:
            weighted[:, PRIOR] -= weights[:, GAIN]
        # An accepted agent may or may not be a taker, and pays anything up to the reward.
        unknown = np.array([[0.0], [accepted]]) + nothing
        label = nothing if after is None else after
        integrands = accepted + nothing, before[:, chosen], label, paid + nothing, unknown, unknown
        total = np.zeros((2, len(weights), len(chosen)))
        for weight, ends in zip(weighted.T, integrands, strict=True):
            if weight.any():
                total += np.sort(weight[:, None] * ends[:, None], axis=0)
        lowest[:, chosen] = np.minimum(lowest[:, chosen], total[0])
        highest[:, chosen] = np.maximum(highest[:, chosen], total[1])

    allow(np.flatnonzero(least[0] < 1), True)
    allow(np.flatnonzero(most[-1] > 0), False)
    for number, band in enumerate(offers.block.pattern(offers.regime, group).bands):
        chosen = np.flatnonzero((most[number] > 0) & (least[number + 1] < 1))
        if band.moves[0].level == "unpaid" and not any(market.gain[move.first] for move in band.moves):
            allow(chosen, True)
        elif len(chosen):
            found = np.array([_outcomes(market, m, agents.take(chosen), likelihood.tie) for m in band.moves])
            quality, paid = np.stack([found[:, :, 0].min(axis=0), found[:, :, 1].max(axis=0)], axis=1)
            allow(chosen, True, likelihood.extremes(*quality), paid)
    ends = np.nan_to_num([lowest, highest], posinf=0, neginf=0) * agents.bins.mass
    totals = np.array([[np.bincount(agents.box, row, offers.count) for row in end] for end in ends])
    return weights[:, :GAIN] @ binning.above(stop) + totals


def _outcomes(market: MarketForms, move: Move, agents: BinnedAgents, tie: float) -> Floats:
    """The range of the final quality and of the subsidy, for agents in a move's band."""
    effect, regime = market.effect(move, agents.distance, agents.box), market.offers.regime
    quality = np.clip((agents.quality + effect.gain).range, *market.reachable(move, agents, tie))
    if not isinstance(effect.paid, Form):
        return np.array([quality, np.zeros_like(quality)])
    paid = np.maximum(effect.paid.range, 0)
    if move.level != "exact":
        paid = np.clip(paid, *market.amount_range(move.level)[:, agents.box])
    elif regime.reference is not None:
        cap = market.amount_range("cap")[1, agents.box] if regime.capped else np.inf
        paid = np.clip(paid, market.amount_range("floor")[0, agents.box], cap)
    return np.array([quality, paid])
