"""Scoring a fixed rule and fixed mechanisms on rows that had no part in their design."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.result import Result
from milp_mech.core.settings import Clock
from milp_mech.studies.holdout.advice import restated
from milp_mech.studies.holdout.samples import Sample
from milp_mech.subsidy.analysis.describe.accounts import headline
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism
from milp_mech.subsidy.family import FAMILY
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.classification.thresholds import best_threshold
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.reading.attributes import fitted_column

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
        pairs = zip(mechanism, truth.groups, strict=True)
        offers = tuple(restated(offer, self.design, truth, group) for offer, group in pairs)
        result = outcome.score(truth, offers, forgive=True)
        published = {group.name: own.to_dict() for group, own in zip(truth.groups, mechanism, strict=True)}
        return Result.of(FAMILY, result.detailing({"mechanism": published}))

    def bootstrap(self, sample: Sample, resamples: int, seed: int, clock: Clock) -> tuple[Draws, int]:
        """The figures on resamples, each with its own fits, and how many resamples could not be fitted."""
        rng, unfitted = np.random.default_rng(seed), 0
        draws: Draws = []
        while len(draws) + unfitted < resamples and not clock.expired:
            try:
                draws.append(
                    {name: headline(own) for name, own in self.results(sample.resampled(rng)).items()}
                )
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
        stated = {name: own.get("likelihood") for name, own in self.design.source.spec["groups"].items()}
        return [name for name, curve in stated.items() if curve is None or fitted_column(curve)]

    @cached_property
    def keeps_quality(self) -> bool:
        """Whether fitted quality must keep its meaning, because a stated likelihood is in its units."""
        return self.fits_quality and self.states_likelihood

    @cached_property
    def states_likelihood(self) -> bool:
        return self.design.classifies and len(self.fitted_likelihoods) < len(self.design.groups)

    @cached_property
    def _changes(self) -> dict[str, Any]:
        spec, threshold = self.design.source.spec, self.design.threshold
        changes: dict[str, Any] = {"rule": {"weights": self.design.weights.tolist(), "threshold": threshold}}
        if self.keeps_quality:
            refit = {"fit": fitted_column(spec["quality"])}
            groups = spec["groups"].items()
            changes["groups"] = {
                n: {**own, "likelihood": own.get("likelihood") or refit} for n, own in groups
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
