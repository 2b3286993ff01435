"""Advice is stated in the designer's estimate of quality. Agents follow it, whatever the truth is."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from milp_mech.core.arrays import Floats
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Band, Offer
from milp_mech.subsidy.data.piecewise import Population
from milp_mech.subsidy.game.classification.scoring import band_members
from milp_mech.subsidy.reading.populations import project


def restated(offer: Offer, design: SubsidyInstance, truth: SubsidyInstance, group: Group) -> Offer:
    """The same purchases by the same rows of a group of `truth`, in its quality: one band for each row."""
    bands = cast(Sequence[Band], offer.recommendation or ()) if design.classifies else ()
    in_quality = any(band.quality is not None or band.until_quality is not None for band in bands)
    if not in_quality or (design.quality == truth.quality).all():
        return offer
    views = [
        project(cast(Floats, group.points), own) for own in (truth.weights, truth.quality, design.quality)
    ]
    _, distinct = np.unique(np.column_stack(views[:2]), axis=0, return_index=True)
    score, actual, believed = (view[distinct] for view in views)
    rows = Population(
        np.column_stack([score, score]), np.column_stack([believed, believed]), np.ones(len(score))
    )
    own = []
    for number, row in zip(*band_members(rows, bands), strict=True):
        band, aim = bands[number], None
        if band.until_quality is not None:
            use = [design.action_names.index(name) for name in band.use]
            effects = [design.score_effects[use], design.quality_effects[use]]
            wanted = [cast(float, design.threshold) - score[row], band.until_quality - believed[row]]
            aim = actual[row] + truth.quality_effects[use] @ np.linalg.lstsq(np.array(effects), wanted)[0]
        own.append(replace(band, score=(score[row],) * 2, quality=(actual[row],) * 2, until_quality=aim))
    return replace(offer, recommendation=own)
