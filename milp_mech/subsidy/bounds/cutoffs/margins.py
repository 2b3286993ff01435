"""The conditions that `design.margin` puts on a cell. `scoring.least_preference` states the rule."""

from collections.abc import Iterator

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.search.affine import Form
from milp_mech.subsidy.bounds.cutoffs.blocks import Member
from milp_mech.subsidy.bounds.cutoffs.outline import View
from milp_mech.subsidy.bounds.cutoffs.probes import cost_at
from milp_mech.subsidy.bounds.cutoffs.regimes import Pattern


def preferences(view: View, member: Member, pattern: Pattern, spans: Floats) -> Iterator[Form]:
    """Forms, in rewards, that are at least the margin for every mechanism that keeps it."""
    paid = [number for number, band in enumerate(pattern.bands) if band.moves[0].level != "unpaid"]
    if paid and member.game.group.population.is_finite:
        yield from _of_atoms(view, member, pattern, spans, paid[0], paid[-1])
    elif paid:
        yield from _of_density(view, pattern)


def _gains(view: View, distance: Form, cost: Form) -> tuple[Form, Form]:
    """What a taker gains over going unaided, and over staying rejected."""
    return (distance * (1 / view.margin)) ** view.power - cost, 1 - cost


def _of_density(view: View, pattern: Pattern) -> Iterator[Form]:
    exact = [band for band in pattern.bands if band.moves[0].level == "exact" and band.end.kind == "pure"]
    if not exact:
        yield view.boxes.form(
            0.0
        )  # the farthest agent who reaches the threshold on the offer alone gains nothing
        return
    action = exact[0].moves[0].first
    for outlay in (view.alone(action, "floor"), view.alone(action, "cap")):
        yield from _gains(
            view, outlay * view.reach[action], ((1 - view.depth[action]) * outlay) ** view.power
        )


def _of_atoms(
    view: View, member: Member, pattern: Pattern, spans: Floats, first: int, last: int
) -> Iterator[Form]:
    """Only the atoms on either side of the two outer cutoffs matter.

    That is because gains rise and then fall with distance.
    """
    boxes, plenty = view.boxes, view.boxes.form(1e3)
    atoms = np.concatenate([[-np.inf], member.slabs.knots, [np.inf]])
    near, far = spans[first], spans[last + 1]

    def below(scores: Floats) -> Floats:
        return atoms[np.searchsorted(atoms, scores, "right") - 1]

    def above(scores: Floats) -> Floats:
        return atoms[np.searchsorted(atoms, scores)]

    for taker in (below(near[0]), above(far[1])):
        sure = (taker <= near[0]) & (taker >= far[1])
        score = np.where(sure, taker, far[1])
        cost, errors = cost_at(score, view, pattern, spans)
        cost = Form(
            cost.center,
            cost.slope,
            cost.error
            + np.eye(boxes.rows)[:, : boxes.block.offer_width].mean(axis=1)[:, None] * errors.sum(axis=0),
        )
        yield from (gain.where(sure, plenty) for gain in _gains(view, boxes.threshold - score, cost))

    # Beyond the cutoffs the best paid way is known only where the pattern holds the end of the chain.
    nearest, farthest = pattern.bands[first].moves[0], pattern.bands[last].moves[0]
    if nearest.second is None:
        sure = above(near[1]) < spans[0, 0] - member.game.score_tie
        cost = ((1 - view.depth[nearest.first]) * view.alone(nearest.first, "floor")) ** view.power
        yield (0 - _gains(view, boxes.threshold - np.where(sure, above(near[1]), near[1]), cost)[0]).where(
            sure, plenty
        )
    if (
        farthest.second is not None
        and view.depth[farthest.second] == 0
        and view.reach[farthest.second] == view.margin
    ):
        sure = np.isfinite(below(far[0]))
        distance = boxes.threshold - np.where(sure, below(far[0]), far[0])
        cost = view.effect(farthest, distance, np.arange(boxes.count), with_costs=True).net ** view.power
        yield (cost - 1).where(sure, plenty)
