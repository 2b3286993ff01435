"""What a chair collects: review scores, owners' rankings and owners' weights."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from pandas import Series, isna

from milp_mech.core.errors import InputError
from milp_mech.core.privacy import public
from milp_mech.core.schema import Problems
from milp_mech.review.chair.forms import Notation
from milp_mech.review.chair.isotonic import find_cycle, is_list, tiers_of
from milp_mech.review.reading.names import Roll, as_spreadsheets_save, paper_key, person_key
from milp_mech.review.reading.published import Block
from milp_mech.review.reading.sheets import Sheet, Sheets, files_of
from milp_mech.review.wording import note, refuse
from milp_mech.tables.codes import code_doubts
from milp_mech.tables.notation import MISSING, read_number

RANKS, PAIRS, WRITTEN = ("owner", "item", "rank"), ("owner", "better", "worse"), ("owner", "ranking")


@dataclass
class Ballot:
    """One owner's answer: ranks, or (better, worse) pairs. An owner who is silent has an empty one."""

    ranks: dict[str, float] = field(default_factory=dict)
    pairs: set[tuple[str, str]] = field(default_factory=set)
    places: dict[str, str] = field(default_factory=dict, compare=False)  # where each paper is first named


def read_scores(
    sheets: Sheets, source: Any, missing: Any, papers: Iterable[str]
) -> tuple[dict[str, float], tuple[str, ...]]:
    """Each paper's mean over its rows, or NaN if none of them has a score; and notes."""
    if isinstance(source, Mapping | Series):
        rows = [(item, x) for item, own in source.items() for x in (own if is_list(own) else [own])]
        sheet = sheets.of_rows(rows, "scores", ("item", "score"))
    else:
        sheet = sheets.open(source, "scores", ("item", "score"))
    values = sheet.numbers("score", missing)
    reviews: dict[str, list[float]] = {}
    items = sheet.text("item")
    spell = Roll(set(items).intersection(papers), paper_key)  # known papers stay apart, however alike
    for item, value in zip(map(spell, items), values, strict=True):
        reviews.setdefault(item, []).extend([] if math.isnan(value) else [value])
    refuse([f"{sheet.table.name}: has no scores"] * (not any(reviews.values())))
    empty = [sheet.place(row) for row, value in enumerate(values) if math.isnan(value)]
    notes = note("rows with an empty score, skipped", empty)
    given = np.array([value for value in values if not math.isnan(value)])
    for doubt in public(code_doubts(sheet.table, None, sheet.names["score"], given)):
        notes += (
            f"{doubt} The scores run from {given.min():g} to {given.max():g}; give each code as --missing.",
        )
    if several := sum(len(own) > 1 for own in reviews.values()):
        notes += (f"papers with several scores, averaged: {several:,}",)
    return {item: math.fsum(own) / len(own) if own else math.nan for item, own in reviews.items()}, notes


class Reader:
    """Reads rankings and weights with names spelt as in the blocks, and notes the rows that it set aside."""

    def __init__(
        self, sheets: Sheets, home: Mapping[str, Block], scored: Iterable[str], missing: Any
    ) -> None:
        self._codes = {read_number(str(code), ".") for code in (missing if is_list(missing) else [missing])}
        self._sheets, self._home, self._known = sheets, home, {*home, *scored}
        self._owners = {owner for block in set(home.values()) for owner in block.owners}
        self._spell_owner, self._paper = Roll(self._owners, person_key), Roll(self._known, paper_key)
        self._saved_as = defaultdict(list)
        for owner in self._owners:
            if (saved := as_spreadsheets_save(owner)) not in self._owners:
                self._saved_as[saved].append(owner)
        self._notation = Notation(self._known)
        self._weighted: Sheet | None = None  # the rankings, if they have a column of weights
        self._cases: dict[str, list[str]] = defaultdict(list)

    @property
    def notes(self) -> list[str]:
        return [text for what, cases in self._cases.items() for text in note(what, cases)]

    def rankings(self, source: Any) -> dict[str, Ballot]:
        """Each owner's answer, from a mapping, a table, or a folder of tables."""
        if isinstance(source, Mapping | Series):
            rows = [(owner, *ranked) for owner, own in source.items() for ranked in self._ranked(owner, own)]
            return self._ballots(self._sheets.of_rows(rows, "rankings", RANKS))
        if isinstance(source, str | Path) and Path(source).is_dir():
            return self._folder(Path(source))
        sheet = self._sheets.open(source, "rankings", RANKS, PAIRS, WRITTEN)
        if sheet.table.has(weight := self._sheets.name("weight")):
            self._weighted = Sheet(sheet.table, {**sheet.names, "weight": weight})
        return self._ballots(sheet)

    def weights(self, source: Any, heard: Collection[str]) -> dict[str, float]:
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
        for row, weight in enumerate(sheet.numbers("weight")):
            if weight < 0:
                problems.append(f"{sheet.place(row)}: the weight {weight:g} is negative")
            elif not math.isnan(weight) and weights.setdefault(owners[row], weight) != weight:
                problems.append(
                    f"{sheet.place(row)}: {owners[row]!r} already has the weight {weights[owners[row]]:g}"
                )
        refuse(problems)
        self._cases["owners with no weight, given 1"] += sorted(set(heard) - weights.keys())
        self._cases["weights of people who own no block, not used"] += sorted(
            weights.keys() - self._owners - {""}
        )
        return weights

    def _person(self, name: str) -> str:
        owners = self._saved_as.get(name, ())
        return owners[0] if len(owners) == 1 else self._spell_owner(name)

    def _ranked(self, owner: Any, ranking: Any) -> list[tuple[Any, float]]:
        if not is_list(ranking) and isna(ranking):
            return []
        if not isinstance(ranking, str):
            tiers = tiers_of(ranking, f"rankings.{owner}")
            return [(item, rank) for rank, tier in enumerate(tiers, 1) for item in tier]
        try:
            return list(self._notation.ranks(ranking.strip()).items())
        except InputError as error:
            raise InputError(f"rankings.{owner}: {error}") from None

    def _folder(self, folder: Path) -> dict[str, Ballot]:
        """Owners wrote these files, so none may set a weight or overrule another file."""
        ballots: dict[str, Ballot] = {}
        problems, files = Problems(), files_of(folder)
        refuse([f"{folder}: holds no rankings"] * (not files))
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

    def _ballots(self, sheet: Sheet) -> dict[str, Ballot]:
        ballots: dict[str, Ballot] = defaultdict(Ballot)
        read = self._ranks if "rank" in sheet.names else self._pairs if "worse" in sheet.names else self._text
        refuse(read(sheet, ballots))
        refuse(
            [
                f"{place}: the paper {item!r} is not in the blocks or the scores"
                for ballot in ballots.values()
                for item, place in ballot.places.items()
                if item not in self._known
            ]
        )
        return dict(ballots)

    def _ranks(self, sheet: Sheet, ballots: Mapping[str, Ballot]) -> list[str]:
        owners = list(map(self._person, sheet.text("owner", allow_missing=True)))
        items = map(self._paper, sheet.text("item", allow_missing=True))
        ranks, rows_of, problems = sheet.numbers("rank"), Counter(owners), []
        from_one = any(rank >= 1 for rank in ranks)
        for row, (owner, item, rank) in enumerate(zip(owners, items, ranks, strict=True)):
            place = sheet.place(row)
            # A code for no score, such as 9, is still a rank for an owner with that many papers.
            if math.isnan(rank) or (rank in self._codes and not 1 <= rank <= rows_of[owner]):
                self._unanswered(place)
            elif rank < 0 and from_one:
                problems.append(
                    f"{place}: 1 is the best rank; if {rank:g} means none, give --missing {rank:g}"
                )
            elif not (owner and item):
                problems.append(f"{place}: has a rank, but no {sheet.names['item' if owner else 'owner']}")
            elif (earlier := ballots[owner].ranks.setdefault(item, rank)) != rank:
                problems.append(f"{place}: {owner!r} already gave {item!r} the rank {earlier:g}")
            elif ballots[owner].places.setdefault(item, place) != place:
                self._repeated(place)
        return problems

    def _pairs(self, sheet: Sheet, ballots: Mapping[str, Ballot]) -> list[str]:
        owners = map(self._person, sheet.text("owner"))
        betters, worses = (map(self._paper, sheet.text(role)) for role in ("better", "worse"))
        first: dict[tuple[str, str, str], int] = {}
        problems = []
        for row, (owner, better, worse) in enumerate(zip(owners, betters, worses, strict=True)):
            if first.setdefault((owner, better, worse), row) != row:
                self._repeated(sheet.place(row))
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

    def _text(self, sheet: Sheet, ballots: Mapping[str, Ballot]) -> list[str]:
        """Ranks in different rows cannot be compared, so an owner has one row for a block."""
        owners = map(self._person, sheet.text("owner", allow_missing=True))
        texts = sheet.text("ranking", allow_missing=True)
        self._refuse_numbers(sheet, texts)
        first: dict[tuple[str, Block], tuple[str, dict[str, float]]] = {}
        problems = Problems()
        for row, (owner, text) in enumerate(zip(owners, texts, strict=True)):
            with problems.under(place := sheet.place(row)):
                if not (ranks := self._notation.ranks(text)):
                    self._unanswered(place)
                    continue
                refuse([f"has a ranking, but no {sheet.names['owner']}"] * (not owner))
                blocks = dict.fromkeys(self._home[item] for item in ranks if item in self._home)
                earlier = [first.setdefault((owner, block), (place, ranks)) for block in blocks]
                for other, its_ranks in earlier:
                    if its_ranks != ranks:
                        raise InputError(f"{owner!r} already ranked this block in {other}; keep one answer")
                if any(other != place for other, _ in earlier):
                    self._repeated(place)
                ballots[owner].ranks |= ranks
                ballots[owner].places = dict.fromkeys(ranks, place) | ballots[owner].places
        return problems.found

    def _refuse_numbers(self, sheet: Sheet, texts: Sequence[str]) -> None:
        """The ranks 1, 2 and 3 would pass as rankings of one paper each, where papers are numbered."""
        numbers = {bool(re.fullmatch(r"-?\d+(?:[.,]\d+)?", t)) for t in texts if t.lower() not in MISSING}
        if any(map(sheet.table.has, ("item", self._sheets.name("item")))) and numbers == {True}:
            name = sheet.names["ranking"]
            raise InputError(f"{sheet.table.name}: {name} seems to hold ranks; give --column rank={name}")

    def _unanswered(self, place: str) -> None:
        self._cases["rows with no rank, taken as unanswered"].append(place)

    def _repeated(self, place: str) -> None:
        self._cases["repeated rows, counted once"].append(place)
