"""What a chair collects: review scores, owners' rankings and owners' weights."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from pandas import DataFrame, Series

from milp_mech.errors import InputError
from milp_mech.review.isotonic import find_cycle, is_list, tiers_of
from milp_mech.review.wellness import MAX_VALUE
from milp_mech.review.wording import note, refuse
from milp_mech.source import suggestion
from milp_mech.tables import Table, read_table

ROLES = ("item", "score", "owner", "rank", "better", "worse", "weight")


@dataclass
class Ballot:
    """One owner's answer: ranks, or (better, worse) pairs."""

    ranks: dict[str, float] = field(default_factory=dict)
    pairs: set[tuple[str, str]] = field(default_factory=set)
    rows: dict[str, int] = field(default_factory=dict)  # where each paper is first named


@dataclass(frozen=True, eq=False)
class Rankings:
    table: Table
    ballots: dict[str, Ballot]  # by owner


def open_table(source: Any, columns: Sequence[str], key: str) -> Table:
    if not isinstance(source, str | Path | DataFrame):
        raise InputError(f"{key}: should be a path or a DataFrame, not {source!r:.60}")
    if isinstance(source, DataFrame):
        return replace(read_table(source, columns), name=key)
    return read_table(Path(source), columns)


class Reader:
    """Reads the tables under the user's column names, and keeps notes on the rows that it set aside."""

    def __init__(self, columns: Mapping[str, str] | None = None) -> None:
        unknown = [str(role) for role in columns or {} if role not in ROLES]
        refuse(
            [f"columns: {r!r} is not one of {', '.join(ROLES)}{suggestion(r, list(ROLES))}" for r in unknown]
        )
        self.names = {role: role for role in ROLES} | dict(columns or {})
        self.notes: list[str] = []

    def scores(self, source: Any) -> dict[str, float]:
        """Each paper's mean over its rows, or NaN if none of them has a score."""
        if isinstance(source, Mapping | Series):
            rows = [(item, x) for item, own in source.items() for x in (own if is_list(own) else [own])]
            source = self._frame(rows, "item", "score")
        table = self._open(source, "scores", "item", "score")
        values = self._numbers(table, "score")
        reviews: dict[str, list[float]] = {}
        for item, value in zip(table.text(self.names["item"]).tolist(), values, strict=True):
            reviews.setdefault(item, []).extend([] if math.isnan(value) else [value])
        refuse([f"{table.name}: has no scores"] * (not any(reviews.values())))
        self._note("rows with an empty score, skipped", table, np.flatnonzero(np.isnan(values)).tolist())
        if several := sum(len(own) > 1 for own in reviews.values()):
            self.notes.append(f"papers with several scores, averaged: {several:,}")
        return {item: math.fsum(own) / len(own) if own else math.nan for item, own in reviews.items()}

    def rankings(self, source: Any, known: Collection[str]) -> Rankings:
        if isinstance(source, Mapping):
            rows = [
                (owner, item, rank)
                for owner, ranking in source.items()
                for rank, tier in enumerate(tiers_of(ranking, f"rankings.{owner}"), 1)
                for item in tier
            ]
            source = self._frame(rows, "owner", "item", "rank")
        table, as_pairs = self._open_rankings(source)
        ballots = self._pairs(table) if as_pairs else self._ranks(table)
        unknown = sorted(
            (row, item) for b in ballots.values() for item, row in b.rows.items() if item not in known
        )
        refuse(
            [
                f"{table.place(row)}: the paper {item!r} is not in the blocks or the scores"
                for row, item in unknown
            ]
        )
        return Rankings(table, ballots)

    def weights(self, source: Any, rankings: Rankings) -> dict[str, float]:
        """From `source`, or else from the rankings' own weight column. An owner with none weighs 1."""
        if isinstance(source, Mapping | Series):
            source = self._frame(list(source.items()), "owner", "weight")
        if source is None and not rankings.table.has(self.names["weight"]):
            return {}
        table = rankings.table if source is None else self._open(source, "weights", "owner", "weight")
        owners = table.text(self.names["owner"], allow_missing=source is None).tolist()
        weights: dict[str, float] = {}
        problems = []
        for row, weight in enumerate(self._numbers(table, "weight")):
            if weight < 0:
                problems.append(f"{table.place(row)}: the weight {weight:g} is negative")
            elif not math.isnan(weight) and weights.setdefault(owners[row], weight) != weight:
                problems.append(
                    f"{table.place(row)}: {owners[row]!r} already has the weight {weights[owners[row]]:g}"
                )
        refuse(problems)
        self.notes += note("owners with no weight, given 1", sorted(rankings.ballots.keys() - weights.keys()))
        return weights

    def _open_rankings(self, source: Any) -> tuple[Table, bool]:
        try:
            return self._open(source, "rankings", "owner", "item", "rank"), False
        except InputError as error:
            try:
                return self._open(source, "rankings", "owner", "better", "worse"), True
            except InputError:
                raise error from None

    def _ranks(self, table: Table) -> dict[str, Ballot]:
        """A row with no rank is a question that was not answered."""
        owners, items = (
            table.text(self.names[role], allow_missing=True).tolist() for role in ("owner", "item")
        )
        ballots: dict[str, Ballot] = defaultdict(Ballot)
        unanswered, repeats, problems = [], [], []
        for row, rank in enumerate(self._numbers(table, "rank")):
            owner, item = owners[row], items[row]
            if math.isnan(rank):
                unanswered.append(row)
            elif not (owner and item):
                problems.append(
                    f"{table.place(row)}: has a rank, but no {self.names['item' if owner else 'owner']}"
                )
            elif (earlier := ballots[owner].ranks.setdefault(item, rank)) != rank:
                problems.append(f"{table.place(row)}: {owner!r} already gave {item!r} the rank {earlier:g}")
            elif ballots[owner].rows.setdefault(item, row) != row:
                repeats.append(row)
        refuse(problems)
        self._note("repeated rows, counted once", table, repeats)
        self._note("rows with no rank, taken as unanswered", table, unanswered)
        return dict(ballots)

    def _pairs(self, table: Table) -> dict[str, Ballot]:
        columns = (table.text(self.names[role]).tolist() for role in ("owner", "better", "worse"))
        ballots: dict[str, Ballot] = defaultdict(Ballot)
        first: dict[tuple[str, str, str], int] = {}
        repeats, problems = [], []
        for row, (owner, better, worse) in enumerate(zip(*columns, strict=True)):
            repeats += [row] * (first.setdefault((owner, better, worse), row) != row)
            ballots[owner].pairs.add((better, worse))
            for item in (better, worse):
                ballots[owner].rows.setdefault(item, row)
        for owner, ballot in ballots.items():
            if cycle := find_cycle(sorted(ballot.pairs)):
                row = max(first[owner, better, worse] for better, worse in pairwise(cycle))
                problems.append(
                    f"{table.place(row)}: the pairs of {owner!r} form a circle: {' > '.join(cycle)}"
                )
        refuse(problems)
        self._note("repeated rows, counted once", table, repeats)
        return dict(ballots)

    def _frame(self, rows: Sequence[tuple[Any, ...]], *roles: str) -> DataFrame:
        return DataFrame(rows, columns=[self.names[role] for role in roles], dtype=object)

    def _open(self, source: Any, key: str, *roles: str) -> Table:
        return open_table(source, [self.names[role] for role in roles], key)

    def _numbers(self, table: Table, role: str) -> list[float]:
        values = table.numbers(self.names[role], allow_missing=True)
        huge = np.flatnonzero(np.abs(values) > MAX_VALUE).tolist()
        refuse([f"{table.place(row)}: {self.names[role]} is above {MAX_VALUE:g} in size" for row in huge])
        return values.tolist()

    def _note(self, what: str, table: Table, rows: Sequence[int]) -> None:
        self.notes += note(what, [table.place(row) for row in rows])
