"""Who takes an offer, and what they do."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np

from milp_mech.core.arrays import Floats, Indices
from milp_mech.core.errors import InputError
from milp_mech.core.text import Table, show
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.analysis.describe.words import listed, percent
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Band, Offer
from milp_mech.subsidy.game.classification import responses, scoring
from milp_mech.subsidy.game.classification.game import Game, Stretches
from milp_mech.subsidy.game.classification.responses import Response, Terms, Way
from milp_mech.subsidy.game.regression import scoring as regression

# With more rows than this, each kind of response gets one row.
_MOST_ROWS = 6
# Fewer agents than this are slivers that rounding leaves between two cutoffs.
_SLIVER = 1e-7
# Terms that are rounded for print leave wider ones, which are not worth a row or a colour.
_LEAST_ROW = 1e-5


class Conduct(NamedTuple):
    sentences: list[str]
    tables: list[Table]
    qualities: tuple[float, float] = (np.inf, -np.inf)  # the lowest and highest at which a response ends

    def leaves(self, group: Group) -> bool:
        """Whether a response ends outside the group's range of quality."""
        low, high = group.population.quality_range
        slack = 1e-6 * max(high - low, abs(low), abs(high))
        return bool(self.qualities[0] < low - slack or self.qualities[1] > high + slack)


class _Deed(NamedTuple):
    """Pieces of the population whose agents do the same."""

    words: str
    paid: bool
    piece: Indices
    share: Floats  # of each piece
    gain: Floats
    level: Floats | float = np.nan  # the quality or the subsidy that advice aims at


class Doing(NamedTuple):
    """A response, with the two ends in score and the mass of each piece that takes it."""

    words: str
    paid: bool
    score: Floats
    mass: Floats


def who_does_what(game: Game, offer: Offer) -> list[Doing]:
    """Advice is left out wherever it is not obeyed."""
    bands = cast(Sequence[Band], offer.recommendation or ()) if game.instance.takes_advice else ()
    stretches, deeds = _played(game, offer, bands)
    doings = []
    for deed in [own for own in deeds if _mass(stretches, own).sum() > _LEAST_ROW]:
        level = np.asarray(deed.level)
        words = deed.words if np.isnan(level).all() else f"{deed.words} {_span(level)}"
        doings.append(Doing(words, deed.paid, stretches.pieces.score[deed.piece], _mass(stretches, deed)))
    return doings


def _played(game: Game, offer: Offer, bands: Sequence[Band]) -> tuple[Stretches, list[_Deed]]:
    edges = scoring.band_edges(game, bands) if bands else None
    stretches = game.stretches(Terms.of(game.instance, offer), edges)
    return stretches, [own for own in _deeds(game, stretches, bands) if _mass(stretches, own).sum() > _SLIVER]


def conduct(instance: SubsidyInstance, group: Group, offer: Offer) -> Conduct:
    if not offer.discount and not offer.advises:
        return Conduct([], [])
    if not instance.classifies:
        return _in_regression(instance, group, offer)
    game = Game(instance, group, cast(float, instance.threshold))
    bands = cast(Sequence[Band], offer.recommendation or ())
    remarks = []
    if bands and not instance.takes_advice:
        bands, remarks = (), ["Agents ignore the recommendation: ties go to the most improvement."]
    elif bands and instance.source.overridden and not _obeyed(game, offer):
        return Conduct(["Some agents no longer follow the recommendation."], [])
    stretches, deeds = _played(game, offer, bands)
    if not deeds:
        return Conduct(["Nobody acts on it.", *remarks], [])
    final = np.concatenate([stretches.pieces.quality[deed.piece].mean(axis=1) + deed.gain for deed in deeds])
    return Conduct(remarks, [_table(stretches, deeds)], (final.min(), final.max()))


def _in_regression(instance: SubsidyInstance, group: Group, offer: Offer) -> Conduct:
    def bought(units: Floats) -> str:
        amounts = zip(instance.action_names, units, strict=True)
        return listed(
            [f"{show(own)} of {name}" for name, own in amounts if own > 1e-9 * units.max()] or ["nothing"]
        )

    before, after = (regression.response(instance, group, own, forgive=True) for own in (Offer(), offer))
    advice = cast(Mapping[str, float], offer.recommendation or {})
    obeys = offer.advises and after.units.tolist() == [
        advice.get(name, 0.0) for name in instance.action_names
    ]
    deed = "does so" if obeys else f"buys {bought(after.units)}"
    sentence = (
        f"Every agent then {deed} and is paid {show(after.paid)}; "
        f"with no offer it buys {bought(before.units)}."
    )
    mean = float(instance.quality @ group.mean) + after.quality
    return Conduct([sentence], [], (mean, mean))


def _obeyed(game: Game, offer: Offer) -> bool:
    try:
        scoring.play(game, offer)
    except InputError:
        return False
    return True


def _mass(stretches: Stretches, deed: _Deed) -> Floats:
    return stretches.pieces.mass[deed.piece] * deed.share


def _deeds(game: Game, stretches: Stretches, bands: Sequence[Band]) -> Iterator[_Deed]:
    free = np.ones(len(stretches.pieces.mass))
    for deed in _advised(game, stretches, bands) if bands else ():
        free -= np.bincount(deed.piece, deed.share, len(free))
        yield deed
    choice = responses.most_improving(game.market, stretches.responses)
    for number in np.unique(choice[choice >= 0]):
        response = Response(*(rows[number] for rows in stretches.responses))
        for paid in (False, True):
            piece = np.flatnonzero((choice == number) & (free > _SLIVER) & ((response.paid > 0) == paid))
            words = _words(game, stretches.terms, stretches.ways[number], paid)
            yield _Deed(words, paid, piece, free[piece], response.gain[piece])


def _advised(game: Game, stretches: Stretches, bands: Sequence[Band]) -> Iterator[_Deed]:
    number, pieces = scoring.band_members(stretches.pieces, bands)
    kinds = [(band.use, band.until_quality is not None, band.until_subsidy is not None) for band in bands]
    aims = np.array([band.until_quality or band.until_subsidy or 0.0 for band in bands])[number]
    shares = np.array([band.share for band in bands])[number]
    for kind in dict.fromkeys(kinds):
        told = np.flatnonzero(np.array([other == kind for other in kinds])[number])
        ways = scoring.band_ways(game, *kind)
        costs = (game.follow(stretches, pieces[told], way, aims[told])[1] for way in ways)
        told = told[
            np.any([scoring.is_best_response(game, stretches, pieces[told], c) for c in costs], axis=0)
        ]
        piece = pieces[told]
        distance = game.threshold - stretches.pieces.score[piece].mean(axis=1)
        level = aims[told] - kind[1] * stretches.pieces.quality[piece].mean(axis=1)
        tried = np.array([way.respond(game.market, stretches.terms, distance, level) for way in ways])
        _, paid, gain = tried[tried[:, 0].argmin(axis=0), :, np.arange(len(piece))].T
        for is_paid in (False, True):
            own = (paid > 0) == is_paid
            words = _advice_words(game, stretches.terms, ways[0], is_paid)
            aim = aims[told][own] if ways[0].aim else np.nan
            yield _Deed(words, is_paid, piece[own], shares[told][own], gain[own], aim)


def _words(game: Game, terms: Terms, way: Way, paid: bool) -> str:
    names, improves = game.instance.action_names, game.instance.improves

    def by(action: int) -> str:
        return "" if names[action] in ("game", "improve") else f" with {names[action]}"

    if way.second is None:
        if way.aim:
            return f"overshoot the threshold{by(way.first)}, to reach the floor"
        if not improves[way.first]:
            return f"game{by(way.first)}"
        return f"improve in full{by(way.first)}{'' if paid else ', unpaid'}"
    aided, other = sorted((way.first, way.second), key=lambda i: -terms.discount[i, 0] / game.market.cost[i])
    aim = "cap" if terms.cap[0] <= terms.floor[0] * (1 + TIE) else way.aim
    if terms.discount[other, 0]:
        return f"mix {names[aided]} and {names[other]} to meet the {aim}"
    rest = f"pay in full for {names[other]}" if improves[other] else f"game the rest{by(other)}"
    return f"improve{by(aided)} up to the {aim}, and {rest}"


def _advice_words(game: Game, terms: Terms, way: Way, paid: bool) -> str:
    """Advice with an aim ends where its level is to follow."""
    names = game.instance.action_names
    if way.aim is None:
        return f"as advised, {_words(game, terms, way, paid)}"
    aim = "quality" if way.aim == "quality" else "a subsidy of"
    if way.second is None:
        return f"as advised, overshoot the threshold with {names[way.first]} to {aim}"
    first, rest = sorted((way.first, way.second), key=lambda i: not game.instance.improves[i])
    return f"as advised, mix {names[first]} and {names[rest]} to reach {aim}"


def _table(stretches: Stretches, deeds: list[_Deed]) -> Table:
    """One row for each run of scores with one response, or else one row for each response."""
    kinds = list(dict.fromkeys(deed.words for deed in deeds))
    kind = np.concatenate([np.full(len(deed.piece), kinds.index(deed.words)) for deed in deeds])
    score = stretches.pieces.score[np.concatenate([deed.piece for deed in deeds])]
    mass = np.concatenate([_mass(stretches, deed) for deed in deeds])
    level = np.concatenate([np.broadcast_to(deed.level, len(deed.piece)) for deed in deeds])

    def row(run: Indices) -> list[str]:
        aim = "" if np.isnan(level[run[0]]) else f" {_span(level[run])}"
        return [_span(score[run]), percent(mass[run].sum()), kinds[kind[run[0]]] + aim]

    def runs(order: Indices) -> list[Indices]:
        return np.split(order, np.flatnonzero(np.diff(kind[order])) + 1)

    order = np.lexsort((kind, score.mean(axis=1)))
    if np.count_nonzero(np.diff(kind[order])) < 10 * _MOST_ROWS:
        order = np.concatenate([run for run in runs(order) if mass[run].sum() > _LEAST_ROW] or [order])
    if np.count_nonzero(np.diff(kind[order])) >= _MOST_ROWS:
        order = np.argsort(kind, kind="stable")
    rows = [row(run) for run in sorted(runs(order), key=lambda run: score[run].min())]
    return Table(["scores", "agents", "what they do"], rows)


def _span(values: Floats) -> str:
    low, high = (show(round(end, 12)) for end in (values.min(), values.max()))
    return low if low == high else f"{low} to {high}"
