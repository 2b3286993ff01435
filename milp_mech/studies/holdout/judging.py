"""An instance on some of its rows, and scoring a fixed design on rows that had no part in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self
from zlib import crc32

import numpy as np
from numpy.random import Generator
from pandas import DataFrame, Index

from milp_mech.core.errors import InputError, Problems
from milp_mech.core.result import Result
from milp_mech.core.settings import Clock
from milp_mech.core.source import parts_of
from milp_mech.studies.uncertain import has_uncertainty
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Band, Mechanism, Offer
from milp_mech.subsidy.data.people import RangeEnd
from milp_mech.subsidy.data.piecewise import Population
from milp_mech.subsidy.family import FAMILY
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.classification.scoring import band_members
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.game.thresholds import best_threshold
from milp_mech.subsidy.reading import load
from milp_mech.subsidy.reading.attributes import fitted_column, is_fit
from milp_mech.subsidy.reading.context import Context
from milp_mech.subsidy.reading.personal import personal_columns
from milp_mech.subsidy.reading.populations import Finite, project
from milp_mech.subsidy.reading.ranges import NONE, default_ends
from milp_mech.subsidy.reading.rows import Ids
from milp_mech.subsidy.reading.schemas import SCORE, GroupSpec
from milp_mech.tables.header import loose

_WEIGHT = "(weight of the row)"
_FEWEST_ROWS = 2  # of a group, on each side
Draws = list[dict[str, Mapping[str, float | None]]]  # for each resample, each method's figures


@dataclass(frozen=True, eq=False)
class Sample:
    """Its instance is loaded afresh, so each fit sees these rows alone."""

    whole: SubsidyInstance
    rows: Mapping[str, DataFrame]  # by group: the columns that the instance reads, and the weight
    defaults: Mapping[str, Sequence[RangeEnd]]  # the whole's default ranges, by attribute

    @classmethod
    def of(cls, instance: SubsidyInstance) -> Self:
        context, problems, rows = Context(instance.source), Problems(), {}
        for group in instance.groups:
            with problems.under("holdout"):
                rows[group.name] = _rows_of(instance, group, context)
        problems.raise_any()
        tables = [group.ids.rows for group in instance.groups if isinstance(group.ids, Ids)]
        names = enumerate(instance.attributes)
        return cls(instance, rows, {name: default_ends(index, name, tables) for index, name in names})

    def __len__(self) -> int:
        return sum(map(len, self.rows.values()))

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        """The rows to design on, and that share of each group's rows to hold out."""
        kept, held = {}, {}
        for name, rows in self.rows.items():
            count = round(share * len(rows))
            if min(count, len(rows) - count) < _FEWEST_ROWS:
                raise InputError(
                    f"holdout: {share:g} of the {len(rows):,} rows of {name} leaves fewer than "
                    f"{_FEWEST_ROWS} on one side"
                )
            order = np.random.default_rng([seed, crc32(name.encode())]).permutation(len(rows))
            # The lowest cost limits the discounts, which must not exceed what a held-out person pays.
            order = order[np.argsort(np.isin(order, _cheapest(self.whole, name, rows)), kind="stable")]
            held[name], kept[name] = rows.take(order[:count]), rows.take(order[count:])
        return replace(self, rows=kept), replace(self, rows=held)

    def resampled(self, rng: Generator) -> Self:
        """As many rows of each group, drawn with replacement."""
        drawn = {
            name: rows.take(rng.integers(len(rows), size=len(rows)))
            for name, rows in sorted(self.rows.items())
        }
        return replace(self, rows=drawn)

    def instance(self, changes: Mapping[str, object] | None = None) -> SubsidyInstance:
        """The groups keep their shares of the whole."""
        source, attributes = self.whole.source, list(self.whole.attributes)
        spec = {**source.spec, "attributes": attributes, **(changes or {})}
        spec["quality"] = _on_labels(spec["quality"])
        spec["groups"] = {
            group.name: {
                **spec["groups"][group.name],
                "likelihood": _on_labels(spec["groups"][group.name].get("likelihood")),
                "share": group.share,
                "population": {
                    "file": self.rows[group.name],
                    "attributes": attributes,
                    "weight": _WEIGHT,
                    "missing": [],
                },
            }
            for group in self.whole.groups
        }
        if parts_of(source.spec.get("rule")).get(SCORE) is not None:  # the rows hold it as an attribute
            spec["rule"] = {**spec["rule"], "weights": None, SCORE: {"column": SCORE}}
        if self.whole.classifies:
            spec["ranges"] = self._ranges
        if applicants := self.whole.payoffs.applicants:  # a budget stays the same for each of them
            spec["payoffs"] = {**spec.get("payoffs", {}), "applicants": applicants}
        return load(replace(source, spec=spec))

    @property
    def _ranges(self) -> object:
        """Those of the whole. Some rows of a column may suggest a default that all of them do not."""
        stated = self.whole.source.spec.get("ranges") or {}
        if not isinstance(stated, Mapping):
            return stated
        ranges: dict[str, object] = {}
        for name, ends in self.defaults.items():
            if not ends:
                ranges[name] = NONE
            elif len(ends) == 1 and all(rows[name].isin([0, 1]).all() for rows in self.rows.values()):
                ranges[name] = {"min": 0}
        return ranges | dict(stated)

    def checked(self, side: str, changes: Mapping[str, object] | None = None) -> SubsidyInstance:
        """The instance, with errors that say which `side` of the split could not be fitted."""
        try:
            return self.instance(changes)
        except InputError as error:
            place = f"holdout: on the {len(self):,} {side} rows"
            raise InputError(*(f"{place}, {problem}" for problem in error.problems)) from None


def _on_labels(part: Any) -> Any:
    """A sample's rows hold 1 for the good outcome, whatever the file holds."""
    return {**part, "positive": 1} if is_fit(part) and part.get("positive") is not None else part


def _rows_of(instance: SubsidyInstance, group: Group, context: Context) -> DataFrame:
    """Sorted, so that the order of the file does not decide the split."""
    spec, key = instance.source.spec["groups"][group.name], f"groups.{group.name}.population"
    fits = instance.source.spec["quality"], spec.get("likelihood")
    people = group.attributes
    if not isinstance(people, Finite) or people.rows is None:
        raise InputError(f"{key} should be rows, such as {{ file = ..., attributes = [...] }}")
    columns = {}
    for fit in filter(is_fit, fits):
        if not instance.classifies:
            columns[fit["fit"]] = people.rows.numbers(fit["fit"])
        elif loose(fit["fit"]) not in map(loose, columns):  # a likelihood follows quality's good outcome
            columns[fit["fit"]] = people.rows.labels(fit["fit"], fit.get("positive"), "positive")
    columns |= dict(zip(instance.attributes, people.points.T, strict=True)) | {_WEIGHT: people.weights}
    for name in personal_columns(context.spec, context.section(GroupSpec, spec, key)):
        values = people.rows.numbers(name)
        same = next((other for other in columns if loose(other) == loose(name)), name)
        if (columns.get(same, values) != values).any():
            raise InputError(f"the column {name} has the name of an attribute or an outcome; rename it")
        columns = {same: values} | columns
    order = np.lexsort(list(columns.values()))
    ids = Index(np.asarray(group.ids), name=group.id_name)
    return DataFrame(columns, ids).take(order[people.weights[order] > 0])


def _cheapest(instance: SubsidyInstance, name: str, rows: DataFrame) -> list[int]:
    """The row with the lowest cost of each action, where that is a column."""
    costs = parts_of(instance.source.spec["groups"][name]["costs"])
    columns = {loose(column): rows[column].to_numpy() for column in rows}
    return [
        int((columns[loose(cost["column"])] * cost.get("scale", 1)).argmin())
        for cost in (costs, *costs.values())
        if isinstance(cost, Mapping) and isinstance(cost.get("column"), str)
    ]


def figures_of(result: Result) -> dict[str, float | None]:
    """Those that are held out: the headline's, after the objective if it is not among them."""
    assert isinstance(result.instance, SubsidyInstance)
    objective = result.instance.design.objective
    is_apart = objective.is_beyond_paper or (objective.third_party and has_uncertainty(result.instance))
    sought = {"objective": result.objective} if is_apart else {}
    return {**sought, **FAMILY.headline(result)}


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
        if truth.by_person != self.design.by_person and any(offer.advises for offer in mechanism):
            raise InputError(
                "holdout: the ranges can stop people on only one side of the split, so the advice does not "
                'carry over; try another seed, or set ranges = "none"'
            )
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
                draws.append({name: figures_of(result) for name, result in results.items()})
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
        spec = self.design.source.spec
        changes: dict[str, object] = {"rule": self.design.rule}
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
