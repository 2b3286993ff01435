"""Who takes an offer, and what they do."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from milp_mech.core.text import TextTable, show
from milp_mech.core.tolerances import CLEAR_OF_TIES, LEAST_SHOWN, TIE
from milp_mech.core.types import Floats, Indices
from milp_mech.subsidy.analysis.describe.words import amounts, percent
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Band, Offer
from milp_mech.subsidy.game import regression
from milp_mech.subsidy.game.classification import responses, scoring
from milp_mech.subsidy.game.classification.game import Game, Stretches
from milp_mech.subsidy.game.classification.responses import Response, Terms, Way

# With more rows than this, each kind of response gets one row.
_MOST_ROWS = 6


class Conduct(NamedTuple):
    """What a group does under its offer, for people."""

    sentences: Sequence[str] = ()
    table: TextTable | None = None
    qualities: tuple[float, float] = (np.inf, -np.inf)  # the lowest and highest at which a response ends


class Takers(NamedTuple):
    """The agents who take one response. Each array has one row for each piece of the population."""

    words: str
    paid: bool
    score: Floats  # the two ends, before acting
    mass: Floats
    quality: Floats  # after acting
    level: Floats  # the quality or the subsidy that advice aims at, or NaN


def who_does_what(game: Game, offer: Offer) -> list[Takers]:
    """Advice is left out wherever it is not obeyed."""
    shown = [takers for takers in _play(game, offer) if takers.mass.sum() > LEAST_SHOWN]
    return [takers._replace(words=_with_level(takers.words, takers.level)) for takers in shown]


def conduct(instance: SubsidyInstance, group: Group, offer: Offer) -> Conduct:
    if not offer.discount and not offer.advises:
        return Conduct()
    if not instance.classifies:
        return _in_regression(instance, group, offer)
    game, remarks = Game(instance, group, instance.fixed_threshold), []
    if offer.advises and not instance.takes_advice:
        remarks.append("Agents ignore the recommendation: ties go to the most improvement.")
    elif offer.advises and instance.source.overridden and scoring.obeyed(game, offer)[0] != offer:
        return Conduct(["Some agents no longer follow the recommendation."])
    everyone = _play(game, offer)
    if not everyone:
        return Conduct(["Nobody acts on it.", *remarks])
    final = np.concatenate([takers.quality for takers in everyone])
    return Conduct(remarks, _table(everyone), (final.min(), final.max()))


def _in_regression(instance: SubsidyInstance, group: Group, offer: Offer) -> Conduct:
    names, advice = instance.action_names, offer.recommendation

    def bought(units: Floats) -> str:
        return amounts({names[j]: units[j] for j in np.flatnonzero(units > TIE * units.max())})

    before = regression.response(instance, group, Offer())
    after = regression.response(instance, group, offer, forgive=True)
    obeys = isinstance(advice, Mapping) and after.units.tolist() == [advice.get(name, 0.0) for name in names]
    deed = "does so" if obeys else f"buys {bought(after.units)}"
    sentence = (
        f"Every agent then {deed} and is paid {show(after.paid)}; "
        f"with no offer it buys {bought(before.units)}."
    )
    mean = float(instance.quality @ group.mean) + after.quality
    return Conduct([sentence], qualities=(mean, mean))


def _play(game: Game, offer: Offer) -> list[Takers]:
    """First those who obey advice, and then the rest of each piece."""
    advice = offer.recommendation
    bands = advice if isinstance(advice, Sequence) and game.instance.takes_advice else ()
    edges = scoring.band_edges(game, bands) if bands else None
    stretches = game.stretches(Terms.of(game.instance, offer), edges)
    pieces, found = stretches.pieces, []
    free = np.ones(len(pieces.mass))  # the share of each piece that follows no advice

    def add(words: str, paid: bool, piece: Indices, share: Floats, gain: Floats, level: Floats) -> None:
        quality = pieces.quality[piece].mean(axis=1) + gain
        found.append(Takers(words, paid, pieces.score[piece], pieces.mass[piece] * share, quality, level))

    for way, piece, share, level, response in _advised(game, stretches, bands) if bands else ():
        for paid in (False, True):
            alike = (response.paid > 0) == paid
            words = _advice_words(game, stretches.terms, way, paid)
            add(words, paid, piece[alike], share[alike], response.gain[alike], level[alike])
            free -= np.bincount(piece[alike], share[alike], len(free))
    choice = responses.most_improving(game.market, stretches.responses)
    for number in np.unique(choice[choice >= 0]):
        response = Response(*(rows[number] for rows in stretches.responses))
        takes = (choice == number) & (free > CLEAR_OF_TIES)
        for paid in (False, True):
            piece = np.flatnonzero(takes & ((response.paid > 0) == paid))
            words = _words(game, stretches.terms, stretches.ways[number], paid)
            add(words, paid, piece, free[piece], response.gain[piece], np.full(len(piece), np.nan))
    return [takers for takers in found if takers.mass.sum() > CLEAR_OF_TIES]


def _advised(
    game: Game, stretches: Stretches, bands: Sequence[Band]
) -> Iterator[tuple[Way, Indices, Floats, Floats, Response]]:
    """For each kind of advice: its way, the pieces that obey it, and their shares, levels and response."""
    number, pieces = scoring.band_members(stretches.pieces, bands)
    shares = np.array([band.share for band in bands])[number]
    for ways, told, aims in scoring.advice_by_kind(game, bands, number):
        costs = (game.follow(stretches, pieces[told], way, aims)[1] for way in ways)
        obeys = np.any([scoring.is_best_response(game, stretches, pieces[told], c) for c in costs], axis=0)
        told, aims = told[obeys], aims[obeys]
        piece = pieces[told]
        distance = game.threshold - stretches.pieces.score[piece].mean(axis=1)
        to_go = aims - (ways[0].aim == "quality") * stretches.pieces.quality[piece].mean(axis=1)
        tried = np.array([way.respond(game.market, stretches.terms, distance, to_go) for way in ways])
        cheapest = Response(*tried[tried[:, 0].argmin(axis=0), :, np.arange(len(piece))].T)
        level = aims if ways[0].aim else np.full(len(told), np.nan)
        yield ways[0], piece, shares[told], level, cheapest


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


def _table(everyone: list[Takers]) -> TextTable:
    """One row for each run of scores with one response, or else one row for each response."""
    kinds = list(dict.fromkeys(takers.words for takers in everyone))
    kind = np.concatenate([np.full(len(takers.mass), kinds.index(takers.words)) for takers in everyone])
    score = np.concatenate([takers.score for takers in everyone])
    mass = np.concatenate([takers.mass for takers in everyone])
    level = np.concatenate([takers.level for takers in everyone])

    def row(run: Indices) -> list[str]:
        return [_span(score[run]), percent(mass[run].sum()), _with_level(kinds[kind[run[0]]], level[run])]

    def runs(order: Indices) -> list[Indices]:
        return np.split(order, np.flatnonzero(np.diff(kind[order])) + 1)

    order = np.lexsort((kind, score.mean(axis=1)))
    if np.count_nonzero(np.diff(kind[order])) < 10 * _MOST_ROWS:
        order = np.concatenate([run for run in runs(order) if mass[run].sum() > LEAST_SHOWN] or [order])
    if np.count_nonzero(np.diff(kind[order])) >= _MOST_ROWS:
        order = np.argsort(kind, kind="stable")
    rows = [row(run) for run in sorted(runs(order), key=lambda run: score[run].min())]
    return TextTable(["scores", "agents", "what they do"], rows)


def _with_level(words: str, level: Floats) -> str:
    return words if np.isnan(level).all() else f"{words} {_span(level)}"


def _span(values: Floats) -> str:
    low, high = (show(round(end, 12)) for end in (values.min(), values.max()))
    return low if low == high else f"{low} to {high}"
