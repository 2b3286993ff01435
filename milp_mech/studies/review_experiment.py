"""How much the mechanism helps, under simulated true scores (the experiment of Wu, Xu, Guo and Su 2023)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pandas import DataFrame
from pydantic import Field

from milp_mech.api import compare, load
from milp_mech.core.answer import Presentable
from milp_mech.core.errors import InputError
from milp_mech.core.instance import Loadable
from milp_mech.core.plotting import COLOURS
from milp_mech.core.result import Result
from milp_mech.core.schema import Schema, parse
from milp_mech.core.scored import FORMAT
from milp_mech.core.settings import DEFAULT_TIME_LIMIT, Status
from milp_mech.core.text import Block, TextTable
from milp_mech.core.tolerances import CLEAR_OF_TIES
from milp_mech.core.types import Figure, Flags, Floats
from milp_mech.review.chair.ballots import read_scores
from milp_mech.review.chair.isotonic import fit_ranks
from milp_mech.review.data import Ownership, PartitionInstance
from milp_mech.review.reading.generate import generate_scores
from milp_mech.review.reading.names import Speller, paper_key
from milp_mech.review.reading.sheets import Sheets
from milp_mech.review.wording import counted, note, noted


class ExperimentDesign(Schema):
    sigmas: list[Annotated[float, Field(gt=0, le=1e100)]] = Field(min_length=1, max_length=100)
    trials: int = Field(ge=2, le=10_000)
    top: float = Field(gt=0, lt=1)
    response: float = Field(gt=0, le=1)
    incomplete: Literal["pool", "keep"]
    seed: int = Field(ge=0)


class Accuracy(NamedTuple):
    """Means over the trials. Each `_se` is a standard error."""

    sigma: float
    method: str
    squared_error: float
    error_cut: float  # as a share of the raw scores' error in the same trial
    error_cut_se: float
    precision: float
    precision_se: float


def simulate(
    instance: Loadable,
    scores: object = None,
    *,
    sigmas: Sequence[float] = (0.5, 1, 2, 3),
    trials: int = 20,
    top: float = 0.3,
    response: float = 1.0,
    incomplete: Literal["pool", "keep"] = "keep",
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    missing: Sequence[float | str] = (),
    time_limit: float = DEFAULT_TIME_LIMIT,
) -> "Experiment":
    """Set raw scores beside those adjusted on the greedy and the optimal blocks.

    A trial draws true scores R = y + N(0, sigma^2) around the review scores y, which are `scores` (as
    `calibrate` takes them) or else generated. Each owner ranks by R, and answers with the chance `response`.
    `incomplete` treats those who do not answer as it does in `calibrate`.
    """
    options = {
        "sigmas": sigmas,
        "trials": trials,
        "top": top,
        "response": response,
        "incomplete": incomplete,
        "seed": seed,
    }
    design = parse(ExperimentDesign, options)
    loaded = load(instance)
    if not isinstance(loaded, PartitionInstance):
        raise InputError(f"problem: simulate needs a partition instance, not {loaded.problem}")
    raw, notes = _review_scores(loaded, scores, Sheets(columns, encoding), missing, seed)
    results = compare(loaded, time_limit=time_limit).methods
    if results["optimal"].status != Status.OPTIMAL:
        notes += ("the optimal blocks are the best that were found, and are not proved optimal",)
    if response < 1 and incomplete == "keep":
        notes += (
            "keeping scores rewards silence, so fewer may answer than is assumed here; "
            "--incomplete pool measures the rule that does not",
        )
    mechanisms = {
        name: _TruthfulOwners(loaded.ownership, results[name], raw, incomplete == "pool")
        for name in ("greedy", "optimal")
    }
    rows = []
    for sigma in sorted(set(design.sigmas)):
        rows += _measure(len(loaded.ownership.owners), raw, mechanisms, sigma, design)
    inputs = (*loaded.inputs, *([Path(scores)] if isinstance(scores, str | Path) else []))
    return Experiment(design, tuple(rows), (*loaded.notes, *notes), inputs)


def precision(estimate: Floats, truth: Floats, top: float) -> float:
    """The share of the truly best `top` among the estimate's; papers tied at the cut share its places."""
    places = max(round(top * len(truth)), 1)
    deserving = truth >= np.partition(truth, -places)[-places]
    cut = np.partition(estimate, -places)[-places]
    tied = np.abs(estimate - cut) <= CLEAR_OF_TIES * np.ptp(estimate)
    above = (estimate > cut) & ~tied
    return float(deserving[above].sum() + (places - above.sum()) * deserving[tied].mean()) / places


class _TruthfulOwners:
    """The weighted isotonic mechanism when all who answer are truthful, and so agree."""

    def __init__(self, ownership: Ownership, result: Result, raw: Floats, pools: bool) -> None:
        numbers = ownership.item_numbers
        blocks = [[numbers[item] for item in block["items"]] for block in result.details["blocks"]]
        self.block_of = np.full(len(raw), len(blocks))  # the extra block holds those alone, and has no owner
        asked = []
        for number, block in enumerate(blocks):
            self.block_of[block] = number
            asked += [(number, owner) for owner in ownership.common_owners(block)]
        self.asked_block, self.asked_owner = np.array(asked, dtype=np.intp).reshape(-1, 2).T
        self.raw, self.pools = raw, pools
        self.asked = np.bincount(self.asked_block, minlength=len(blocks) + 1)

    def adjust(self, truth: Floats, answering: Flags) -> Floats:
        answers = np.bincount(self.asked_block, answering[self.asked_owner], len(self.asked))
        moved = ((self.asked if self.pools else answers) > 0)[self.block_of] & ~np.isnan(self.raw)
        raw, block = self.raw[moved], self.block_of[moved]
        # Shifted clear of each other, all blocks form one chain in which no pool spans two of them.
        shift = 2 * (np.nanmax(self.raw) - np.nanmin(self.raw)) * block
        fitted = fit_ranks(raw - shift, np.lexsort((-truth[moved], block)).argsort().astype(float)) + shift
        if self.pools:
            silent = 1 - answers[block] / self.asked[block]
            fitted += silent * (fit_ranks(raw - shift, block.astype(float)) + shift - fitted)
        adjusted = self.raw.copy()
        adjusted[moved] = fitted
        return adjusted


def _review_scores(
    instance: PartitionInstance, scores: object, sheets: Sheets, missing: object, seed: int
) -> tuple[Floats, tuple[str, ...]]:
    items = instance.ownership.items
    if scores is None:
        generated = generate_scores(len(items), np.random.default_rng([seed, 0]))
        return generated, ("no scores were given, so review scores from 1 to 10 were generated",)
    given, notes = read_scores(sheets, scores, missing, items)
    sheets.check_columns()
    items = tuple(map(Speller(given, paper_key), items))
    unscored = [item for item in items if math.isnan(given.get(item, math.nan))]
    if len(unscored) == len(items):
        raise InputError(f"scores: none is for a paper of the instance, such as {items[0]!r}")
    return np.array([given.get(item, math.nan) for item in items]), (
        *notes,
        *note("papers with no score, left out", unscored),
        *note("scored papers that the instance lacks, left out", sorted(given.keys() - set(items))),
    )


def _measure(
    owners: int, raw: Floats, mechanisms: dict[str, _TruthfulOwners], sigma: float, design: ExperimentDesign
) -> list[Accuracy]:
    """Every method and every sigma meets the same draws, so that their differences are not noise."""
    rng = np.random.default_rng([design.seed, 1])
    scored = ~np.isnan(raw)
    errors, precisions = np.zeros((2, 1 + len(mechanisms), design.trials))
    for trial in range(design.trials):
        truth = raw + sigma * rng.standard_normal(len(raw))
        answering = rng.random(owners) < design.response
        for method, estimate in enumerate([raw, *(m.adjust(truth, answering) for m in mechanisms.values())]):
            errors[method, trial] = np.mean((estimate - truth)[scored] ** 2)
            precisions[method, trial] = precision(estimate[scored], truth[scored], design.top)
    if not errors[0].all():
        raise InputError(f"sigmas: {sigma:g} is too small to move these scores")
    cuts = 1 - errors / errors[0]
    return [
        Accuracy(sigma, name, float(error.mean()), *_mean_and_error(cut), *_mean_and_error(hits))
        for name, error, cut, hits in zip(("raw", *mechanisms), errors, cuts, precisions, strict=True)
    ]


def _mean_and_error(values: Floats) -> tuple[float, float]:
    return float(values.mean()), float(values.std(ddof=1) / math.sqrt(len(values)))


@dataclass(frozen=True, repr=False, eq=False)
class Experiment(Presentable):
    design: ExperimentDesign
    rows: tuple[Accuracy, ...]
    notes: tuple[str, ...]
    inputs: tuple[Path, ...] = ()

    def to_frame(self) -> DataFrame:
        return DataFrame(list(self.rows)).set_index(["sigma", "method"])

    def to_dict(self) -> dict[str, Any]:
        rows = [row._asdict() for row in self.rows]
        return {"format": FORMAT, **self.design.model_dump(), "rows": rows, "notes": list(self.notes)}

    def draw(self, figure: Figure) -> None:
        from matplotlib.ticker import PercentFormatter

        frame = self.to_frame().reset_index()
        titles = {"error_cut": "Cut in squared error", "precision": f"Precision on the top {self._top}"}
        # Greedy and optimal nearly coincide, so a wide hollow marker keeps both in view.
        styles: dict[str, dict[str, Any]] = {
            "raw": {"color": "grey", "fmt": "s-"},
            "greedy": {"color": COLOURS[1], "fmt": "o-", "markersize": 10, "markerfacecolor": "none"},
            "optimal": {"color": COLOURS[0], "fmt": ".--"},
        }
        for axes, (column, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
            for method, rows in frame.groupby("method", sort=False):
                bars = 2 * rows[f"{column}_se"]
                axes.errorbar(rows.sigma, rows[column], bars, label=method, **styles[method])
            axes.set(title=title, xlabel="sigma of the true scores around the reviews")
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(title="bars: 2 standard errors")

    def text_blocks(self) -> list[Block]:
        opening = (
            f"Means of {counted(self.design.trials, 'trial')}, with true scores drawn around the review "
            f"scores, and {self.design.response * 100:g}% of owners ranking truthfully."
        )
        if self.design.response < 1:
            rule = {"pool": "counts as a tie of all its papers", "keep": "changes no score"}
            opening += f" Silence on a block {rule[self.design.incomplete]}."
        rows = [
            (row.sigma, row.method, row.squared_error, f"{row.error_cut:z6.1%}", f"{row.precision:.1%}")
            for row in self.rows
        ]
        table = TextTable(
            ("sigma", "scores", "squared error", "cut by", f"precision on top {self._top}"), rows
        )
        return [opening, table, *noted(self.notes)]

    @property
    def _top(self) -> str:
        return f"{self.design.top * 100:g}%"
