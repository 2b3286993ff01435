"""What a chair collects: review scores, owners' rankings and owners' weights."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import numpy as np
from pandas import Series, isna

from milp_mech.core.errors import InputError, Problems, prefixed
from milp_mech.core.privacy import public
from milp_mech.review.chair.forms import RankingNotation
from milp_mech.review.chair.isotonic import find_cycle, is_list, tiers_of
from milp_mech.review.reading.names import Speller, as_spreadsheets_save, paper_key, person_key
from milp_mech.review.reading.published import PaperBlock
from milp_mech.review.reading.sheets import RoleSheet, Sheets, files_of
from milp_mech.review.wording import note, refuse
from milp_mech.tables.codes import code_doubts
from milp_mech.tables.notation import MISSING, read_number

RANKS, PAIRS, WRITTEN = ("owner", "item", "rank"), ("owner", "better", "worse"), ("owner", "ranking")
_UNANSWERED = "rows with no rank, taken as unanswered"
_REPEATED = "repeated rows, counted once"


@dataclass
class Ballot:
    """One owner's answer: ranks, or (better, worse) pairs. An owner who is silent has an empty one."""

    ranks: dict[str, float] = field(default_factory=dict)
    pairs: set[tuple[str, str]] = field(default_factory=set)
    places: dict[str, str] = field(default_factory=dict, compare=False)  # where each paper is first named


def read_scores(
    sheets: Sheets, source: object, missing: object, papers: Iterable[str]
) -> tuple[dict[str, float], tuple[str, ...]]:
    """Each paper's mean over its rows, or NaN if none of them has a score; and notes."""
    if isinstance(source, Mapping | Series):
        rows = [(item, score) for item, scores in source.items() for score in _one_or_many(scores)]
        sheet = sheets.of_rows(rows, "scores", ("item", "score"))
    else:
        sheet = sheets.open(source, "scores", ("item", "score"))
    values = sheet.numbers("score", missing)
    reviews: dict[str, list[float]] = {}
    items = sheet.text("item")
    spell = Speller(set(items).intersection(papers), paper_key)  # known papers stay apart, however alike
    for item, value in zip(map(spell, items), values, strict=True):
        scores = reviews.setdefault(item, [])
        if not math.isnan(value):
            scores.append(value)
    if not any(reviews.values()):
        raise InputError(f"{sheet.table.name}: has no scores")
    empty = [sheet.place(row) for row, value in enumerate(values) if math.isnan(value)]
    notes = note("rows with an empty score, skipped", empty)
    given = np.array([value for value in values if not math.isnan(value)])
    for doubt in public(code_doubts(sheet.table, None, sheet.names["score"], given)):
        span = f"The scores run from {given.min():g} to {given.max():g}"
        notes += (f"{doubt} {span}; give each code as --missing.",)
    if several := sum(len(scores) > 1 for scores in reviews.values()):
        notes += (f"papers with several scores, averaged: {several:,}",)
    return {item: fmean(scores) if scores else math.nan for item, scores in reviews.items()}, notes


def _one_or_many(value: object) -> Iterable[object]:
    return value if is_list(value) else [value]


class BallotReader:
    """Reads rankings and weights with names spelt as in the blocks, and notes the rows that it set aside."""

    def __init__(
        self, sheets: Sheets, block_of: Mapping[str, PaperBlock], scored: Iterable[str], missing: object
    ) -> None:
        self._codes = {read_number(str(code), ".") for code in _one_or_many(missing)}
        self._sheets, self._block_of = sheets, block_of
        self._known = {*block_of, *scored}
        self._owners = {owner for block in set(block_of.values()) for owner in block.owners}
        self._spell_owner = Speller(self._owners, person_key)
        self._paper = Speller(self._known, paper_key)
        self._saved_as = defaultdict(list)
        for owner in self._owners:
            if (saved := as_spreadsheets_save(owner)) not in self._owners:
                self._saved_as[saved].append(owner)
        self._notation = RankingNotation(self._known)
        self._weighted: RoleSheet | None = None  # the rankings, if they have a column of weights
        self._cases: dict[str, list[str]] = defaultdict(list)

    @property
    def notes(self) -> list[str]:
        return [text for what, cases in self._cases.items() for text in note(what, cases)]

    def rankings(self, source: object) -> dict[str, Ballot]:
        """Each owner's answer, from a mapping, a table, or a folder of tables."""
        if isinstance(source, Mapping | Series):
            rows = [(owner, *pair) for owner, given in source.items() for pair in self._ranked(owner, given)]
            return self._ballots(self._sheets.of_rows(rows, "rankings", RANKS))
        if isinstance(source, str | Path) and Path(source).is_dir():
            return self._folder(Path(source))
        sheet = self._sheets.open(source, "rankings", RANKS, PAIRS, WRITTEN)
        if sheet.table.has(weight := self._sheets.name("weight")):
            self._weighted = RoleSheet(sheet.table, {**sheet.names, "weight": weight})
        return self._ballots(sheet)

    def weights(self, source: object, heard: Collection[str]) -> dict[str, float]:
        """From `source`, or else from the rankings' own weight column. An owner with none weighs 1."""
        if isinstance(source, Mapping | Series):
            sheet = self._sheets.of_rows(list(source.items()), "weights", ("owner", "weight"))
        elif source is not None:
            sheet = self._sheets.open(source, "weights", ("owner", "weight"))
        elif self._weighted is not None:
            sheet = self._weighted
        else:
            return {}
        owners = list(map(self._person, sheet.text("owner", allow_missing=source is None)))
        weights: dict[str, float] = {}
        problems = []
        for row, (owner, weight) in enumerate(zip(owners, sheet.numbers("weight"), strict=True)):
            if weight < 0:
                problems.append(f"{sheet.place(row)}: the weight {weight:g} is negative")
            elif not math.isnan(weight) and weights.setdefault(owner, weight) != weight:
                problems.append(f"{sheet.place(row)}: {owner!r} already has the weight {weights[owner]:g}")
        refuse(problems)
        strangers = weights.keys() - self._owners - {""}
        self._cases["owners with no weight, given 1"] += sorted(set(heard) - weights.keys())
        self._cases["weights of people who own no block, not used"] += sorted(strangers)
        return weights

    def _person(self, name: str) -> str:
        owners = self._saved_as.get(name, ())
        return owners[0] if len(owners) == 1 else self._spell_owner(name)

    def _ranked(self, owner: object, ranking: object) -> list[tuple[object, float]]:
        if not is_list(ranking) and isna(ranking):
            return []
        if not isinstance(ranking, str):
            tiers = tiers_of(ranking, f"rankings.{owner}")
            return [(item, rank) for rank, tier in enumerate(tiers, 1) for item in tier]
        with prefixed(f"rankings.{owner}"):
            return list(self._notation.ranks(ranking.strip()).items())

    def _folder(self, folder: Path) -> dict[str, Ballot]:
        """Owners wrote these files, so none may set a weight or overrule another file."""
        ballots: dict[str, Ballot] = {}
        problems = Problems()
        if not (files := files_of(folder)):
            raise InputError(f"{folder}: holds no rankings")
        for path in files:
            with problems.under():
                sheet = self._sheets.open(path, "rankings", RANKS, PAIRS, WRITTEN)
                if sheet.table.has(self._sheets.name("weight")):
                    self._cases["weights in a folder of rankings, not used"].append(path.name)
                for owner, ballot in self._ballots(sheet).items():
                    if (earlier := ballots.setdefault(owner, ballot)) != ballot:
                        place = next(iter(earlier.places.values()))
                        problems.add(path.name, f"{owner!r} gave another answer in {place}; keep one")
        refuse(problems.found)
        return ballots

    def _ballots(self, sheet: RoleSheet) -> dict[str, Ballot]:
        ballots: dict[str, Ballot] = defaultdict(Ballot)
        readers = {"rank": self._ranks, "worse": self._pairs, "ranking": self._text}
        read = next(readers[role] for role in sheet.names if role in readers)
        refuse(read(sheet, ballots))
        named = (entry for ballot in ballots.values() for entry in ballot.places.items())
        unknown = [(place, item) for item, place in named if item not in self._known]
        refuse([f"{place}: the paper {item!r} is not in the blocks or the scores" for place, item in unknown])
        return dict(ballots)

    def _ranks(self, sheet: RoleSheet, ballots: Mapping[str, Ballot]) -> list[str]:
        owners = list(map(self._person, sheet.text("owner", allow_missing=True)))
        items = map(self._paper, sheet.text("item", allow_missing=True))
        ranks = sheet.numbers("rank")
        rows_of = Counter(owners)
        problems = []
        from_one = any(rank >= 1 for rank in ranks)
        for row, (owner, item, rank) in enumerate(zip(owners, items, ranks, strict=True)):
            place = sheet.place(row)
            # A code for no score, such as 9, is still a rank for an owner with that many papers.
            if math.isnan(rank) or (rank in self._codes and not 1 <= rank <= rows_of[owner]):
                self._cases[_UNANSWERED].append(place)
            elif rank < 0 and from_one:
                problems.append(
                    f"{place}: 1 is the best rank; if {rank:g} means none, give --missing {rank:g}"
                )
            elif not (owner and item):
                problems.append(f"{place}: has a rank, but no {sheet.names['item' if owner else 'owner']}")
            elif (earlier := ballots[owner].ranks.setdefault(item, rank)) != rank:
                problems.append(f"{place}: {owner!r} already gave {item!r} the rank {earlier:g}")
            elif ballots[owner].places.setdefault(item, place) != place:
                self._cases[_REPEATED].append(place)
        return problems

    def _pairs(self, sheet: RoleSheet, ballots: Mapping[str, Ballot]) -> list[str]:
        owners = map(self._person, sheet.text("owner"))
        betters, worses = (map(self._paper, sheet.text(role)) for role in ("better", "worse"))
        first: dict[tuple[str, str, str], int] = {}
        problems = []
        for row, (owner, better, worse) in enumerate(zip(owners, betters, worses, strict=True)):
            if first.setdefault((owner, better, worse), row) != row:
                self._cases[_REPEATED].append(sheet.place(row))
            ballots[owner].pairs.add((better, worse))
            for item in (better, worse):
                ballots[owner].places.setdefault(item, sheet.place(row))
        for owner, ballot in ballots.items():
            if cycle := find_cycle(sorted(ballot.pairs)):
                row = max(first[owner, better, worse] for better, worse in pairwise(cycle))
                problems.append(
                    f"{sheet.place(row)}: the pairs of {owner!r} form a circle: {' > '.join(cycle)}"
                )
        return problems

    def _text(self, sheet: RoleSheet, ballots: Mapping[str, Ballot]) -> list[str]:
        """Ranks in different rows cannot be compared, so an owner has one row for a block."""
        owners = map(self._person, sheet.text("owner", allow_missing=True))
        texts = sheet.text("ranking", allow_missing=True)
        self._refuse_numbers(sheet, texts)
        first: dict[tuple[str, PaperBlock], tuple[str, dict[str, float]]] = {}
        problems = Problems()
        for row, (owner, text) in enumerate(zip(owners, texts, strict=True)):
            with problems.under(place := sheet.place(row)):
                if not (ranks := self._notation.ranks(text)):
                    self._cases[_UNANSWERED].append(place)
                    continue
                if not owner:
                    raise InputError(f"has a ranking, but no {sheet.names['owner']}")
                blocks = dict.fromkeys(self._block_of[item] for item in ranks if item in self._block_of)
                earlier = [first.setdefault((owner, block), (place, ranks)) for block in blocks]
                for other, its_ranks in earlier:
                    if its_ranks != ranks:
                        raise InputError(f"{owner!r} already ranked this block in {other}; keep one answer")
                if any(other != place for other, _ in earlier):
                    self._cases[_REPEATED].append(place)
                ballots[owner].ranks |= ranks
                ballots[owner].places = dict.fromkeys(ranks, place) | ballots[owner].places
        return problems.found

    def _refuse_numbers(self, sheet: RoleSheet, texts: Sequence[str]) -> None:
        """The ranks 1, 2 and 3 would pass as rankings of one paper each, where papers are numbered."""
        numbers = {bool(re.fullmatch(r"-?\d+(?:[.,]\d+)?", t)) for t in texts if t.lower() not in MISSING}
        if any(map(sheet.table.has, ("item", self._sheets.name("item")))) and numbers == {True}:
            name = sheet.names["ranking"]
            raise InputError(f"{sheet.table.name}: {name} seems to hold ranks; give --column rank={name}")
