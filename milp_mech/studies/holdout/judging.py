"""Scoring a fixed rule and fixed mechanisms on rows that had no part in their design."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.result import Result
from milp_mech.core.settings import Clock
from milp_mech.studies.holdout.samples import Sample
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Band, Mechanism, Offer
from milp_mech.subsidy.data.piecewise import Population
from milp_mech.subsidy.family import FAMILY
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.classification.scoring import band_members
from milp_mech.subsidy.game.classification.thresholds import best_threshold
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.reading.attributes import fitted_column
from milp_mech.subsidy.reading.populations import project

Draws = list[dict[str, Mapping[str, float | None]]]  # for each resample, each method's figures


@dataclass(frozen=True, eq=False)
class Judge:
    design: SubsidyInstance  # on the design rows, with its rule fixed
    mechanisms: Mapping[str, Mechanism]

    def results(self, sample: Sample) -> dict[str, Result]:
        truth = sample.instance(self._changes)
        if self._strategic_threshold is not None:
            strategic = unaided(replace(truth, threshold=self._strategic_threshold))
            truth = replace(truth, strategic_utility=strategic.accounts.utility)
        return {name: self._score(truth, offers) for name, offers in self.mechanisms.items()}

    def _score(self, truth: SubsidyInstance, mechanism: Mechanism) -> Result:
        pairs = list(zip(mechanism, truth.groups, strict=True))
        offers = tuple(_restated(offer, self.design, truth, group) for offer, group in pairs)
        result = outcome.score(truth, offers, forgive=True)
        published = {group.name: offer.to_dict() for offer, group in pairs}
        return Result.of(FAMILY, result.detailing({"mechanism": published}))

    def bootstrap(self, sample: Sample, resamples: int, seed: int, clock: Clock) -> tuple[Draws, int]:
        """The figures on resamples, each with its own fits, and how many resamples could not be fitted."""
        rng, unfitted = np.random.default_rng(seed), 0
        draws: Draws = []
        while len(draws) + unfitted < resamples and not clock.expired:
            try:
                results = self.results(sample.resampled(rng))
                draws.append({name: FAMILY.headline(result) for name, result in results.items()})
            except InputError:
                unfitted += 1
        return draws, unfitted

    @cached_property
    def fits_quality(self) -> bool:
        return fitted_column(self.design.source.spec["quality"]) is not None

    @cached_property
    def fitted_likelihoods(self) -> list[str]:
        """The groups whose likelihood is fitted, by itself or with quality."""
        if not self.design.classifies:
            return []
        stated = {name: group.get("likelihood") for name, group in self.design.source.spec["groups"].items()}
        return [name for name, curve in stated.items() if curve is None or fitted_column(curve)]

    @cached_property
    def keeps_quality(self) -> bool:
        """Whether fitted quality must keep its meaning, because a stated likelihood is in its units."""
        return self.fits_quality and self.states_likelihood

    @cached_property
    def states_likelihood(self) -> bool:
        return self.design.classifies and len(self.fitted_likelihoods) < len(self.design.groups)

    @cached_property
    def _changes(self) -> dict[str, object]:
        spec, threshold = self.design.source.spec, self.design.threshold
        rule = {"weights": self.design.weights.tolist(), "threshold": threshold}
        changes: dict[str, object] = {"rule": rule}
        if self.keeps_quality:
            refit = {"fit": fitted_column(spec["quality"])}
            changes["groups"] = {
                name: {**group, "likelihood": group.get("likelihood") or refit}
                for name, group in spec["groups"].items()
            }
            changes["quality"] = self.design.quality.tolist()
        return changes

    @cached_property
    def _strategic_threshold(self) -> float | None:
        """The best rule without a mechanism, which is chosen on the design rows too."""
        return None if self.design.strategic_utility is None else best_threshold(self.design, "strategic")

    def truth(self) -> str:
        """What the held-out figures take as true."""
        refitted = ["quality"] * (self.fits_quality and not self.keeps_quality)
        refitted += ["the likelihood"] * bool(self.fitted_likelihoods)
        sentences = []
        if refitted:
            verb = "are" if len(refitted) > 1 else "is"
            fits = " and ".join(refitted)
            sentences += [f"On the held-out rows, and on each resample of them, {fits} {verb} fitted anew."]
        if self.keeps_quality:
            sentences += [
                "Quality keeps its fit to the design rows, because a stated likelihood is in its "
                "units: what each action adds to quality is taken as true, and is not tested."
            ]
        stated = ["quality"] * (not self.fits_quality) + ["likelihood"] * self.states_likelihood
        if stated:
            sentences += [f"The stated {' and '.join(stated)} {'are' if stated[1:] else 'is'} taken as true."]
        return " ".join(sentences)


def _restated(offer: Offer, design: SubsidyInstance, truth: SubsidyInstance, group: Group) -> Offer:
    """The same purchases by the same rows of a group of `truth`, in its quality: one band for each row.

    Advice is stated in the designer's estimate of quality. Agents follow it, whatever the truth is.
    """
    bands = [band for band in offer.recommendation or () if isinstance(band, Band)]
    in_quality = any(band.quality is not None or band.until_quality is not None for band in bands)
    if not in_quality or (design.quality == truth.quality).all():
        return offer
    assert group.points is not None and design.threshold is not None
    views = [project(group.points, along) for along in (truth.weights, truth.quality, design.quality)]
    _, distinct = np.unique(np.column_stack(views[:2]), axis=0, return_index=True)
    score, actual, believed = (view[distinct] for view in views)
    rows = Population(np.c_[score, score], np.c_[believed, believed], np.ones(len(score)))
    by_row = []
    for number, row in zip(*band_members(rows, bands), strict=True):
        band, aim = bands[number], None
        if band.until_quality is not None:
            use = [design.action_names.index(name) for name in band.use]
            effects = [design.score_effects[use], design.quality_effects[use]]
            wanted = [design.threshold - score[row], band.until_quality - believed[row]]
            aim = actual[row] + truth.quality_effects[use] @ np.linalg.lstsq(np.array(effects), wanted)[0]
        by_row.append(replace(band, score=(score[row],) * 2, quality=(actual[row],) * 2, until_quality=aim))
    return replace(offer, recommendation=by_row)
