"""Plain ranges for a group's figures.

Each slab does the best, and the worst, that any band open to it allows.

Forms are far closer on small boxes. On wide ones their errors pile up, and these ranges prune sooner.
"""

import numpy as np

from milp_mech.core.arrays import Floats, Indices
from milp_mech.search.affine import Form
from milp_mech.subsidy.bounds.cutoffs import steps
from milp_mech.subsidy.bounds.cutoffs.agents import Agents, agents_between
from milp_mech.subsidy.bounds.cutoffs.blocks import Member
from milp_mech.subsidy.bounds.cutoffs.outline import Boxes, View
from milp_mech.subsidy.bounds.cutoffs.regimes import Level, Move


def extents(boxes: Boxes, member: Member, levels: Indices, spans: Floats, weights: Floats) -> Floats:
    """The least and most of each weighted sum of the integrals: (end, figure, box)."""
    slabs, view = member.slabs, boxes.views[member.view]
    first, _ = slabs.zone(levels, spans[-1, 0], spans[-1, 1])
    stop = np.maximum(*slabs.zone(levels, spans[0, 0], spans[0, 1]))
    agents = agents_between(boxes, slabs, first, stop)
    owner, label = agents.owner, agents.slabs.label
    least = [slabs.columns.least_below(agents.slabs, low[owner]) for low in spans[:, 0]]
    most = [slabs.columns.most_below(agents.slabs, high[owner]) for high in spans[:, 1]]
    # An atom that a cutoff is pinned to is on both sides.
    least, most = list(np.minimum(least, most)), list(np.maximum(least, most))
    # A slab can be shared among bands, so its agents count by the range of their labels, and not by the mean.
    before = np.array(member.likelihood.extremes(*agents.quality.range))
    is_whole = np.array([(least[k] == 1) | (most[k] == 0) for k in range(len(spans))]).all(axis=0)
    before = np.where(is_whole, label, before)

    ends = np.array([np.inf, -np.inf])[:, None, None] + np.zeros((2, len(weights), len(owner)))

    def allow(chosen: np.ndarray, after: Floats | None, paid: Floats | float, accepted: bool) -> None:
        prior, nothing = before[:, chosen], np.zeros((2, len(chosen)))
        on_prior = weights[:, 1] * accepted - weights[:, 2] * (after is not None)
        unknown = np.array([[0.0], [float(accepted)]]) + nothing
        parts = [
            (weights[:, 0], accepted + nothing),
            (on_prior, prior),
            (weights[:, 2], nothing if after is None else after),
        ]
        parts += [(weights[:, 3], paid + nothing), (weights[:, 4], unknown), (weights[:, 5], unknown)]
        low, high = (
            sum(
                np.sort(weight[:, None] * values[:, None], axis=0) for weight, values in parts if weight.any()
            )
            + nothing[:, None]
        )
        ends[0][:, chosen], ends[1][:, chosen] = (
            np.minimum(ends[0][:, chosen], low),
            np.maximum(ends[1][:, chosen], high),
        )

    allow(np.flatnonzero(least[0] < 1), None, 0.0, True)
    allow(np.flatnonzero(most[-1] > 0), None, 0.0, False)
    for number, band in enumerate(boxes.block.pattern(boxes.regime, member).bands):
        chosen = np.flatnonzero((most[number] > 0) & (least[number + 1] < 1))
        if band.moves[0].level == "unpaid" and not any(view.gain[move.first] for move in band.moves):
            allow(chosen, None, 0.0, True)
        elif len(chosen):
            ranges = np.array([_outcomes(view, member, move, agents.take(chosen)) for move in band.moves])
            quality, paid = np.stack([ranges[:, :, 0].min(axis=0), ranges[:, :, 1].max(axis=0)], axis=1)
            allow(chosen, np.array(member.likelihood.extremes(*quality)), paid, True)
    above = weights[:, :2] @ [slabs.columns.mass_above[stop], slabs.columns.positives_above[stop]]
    ends = np.where(np.isfinite(ends), ends, 0) * agents.slabs.mass
    return above + np.array([[np.bincount(owner, row, boxes.count) for row in end] for end in ends])


def _outcomes(view: View, member: Member, move: Move, agents: Agents) -> Floats:
    """The range of the final quality and of the subsidy, for agents in a move's band."""
    effect = view.effect(move, agents.distance, agents.owner, with_costs=False)
    limits = steps.reachable(view, move, agents.distance, agents.quality, member.likelihood.tie)
    quality = np.clip((agents.quality + effect.gain).range, *limits)
    if not isinstance(effect.paid, Form):
        return np.array([quality, np.zeros_like(quality)])
    paid = np.maximum(effect.paid.range, 0)
    if view.boxes.regime.reference is not None:
        capped = move.level != "exact" or view.boxes.regime.patterns[0].capped
        least: Level = "floor" if move.level == "exact" else move.level
        most: Level = "cap" if move.level == "exact" else move.level
        paid = np.clip(
            paid,
            view.level_range(least)[0, agents.owner],
            view.level_range(most)[1, agents.owner] if capped else np.inf,
        )
    return np.array([quality, paid])
