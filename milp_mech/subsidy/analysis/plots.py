"""Who does what: along the score axis in classification, and in each group in regression."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from milp_mech.core.plotting import COLOURS, GREY, literal, plain_axes, shared_legend, short
from milp_mech.core.settings import UNPROVED
from milp_mech.core.text import exact, show
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Axes, Figure, Floats
from milp_mech.subsidy.analysis.describe import by_person
from milp_mech.subsidy.analysis.describe.accounts import headline, mechanism_of, tidy_objective
from milp_mech.subsidy.analysis.describe.stating import stated
from milp_mech.subsidy.analysis.describe.takers import Takers, who_does_what
from milp_mech.subsidy.analysis.describe.units import Units
from milp_mech.subsidy.analysis.describe.words import listed, percent
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.data.piecewise import Population
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.outcome import SubsidyResult, play_of
from milp_mech.subsidy.game.regression import response

MOST_GROUPS = 8
_STEPS = 400  # along a density
_BARS = 50  # along a histogram of points
_TITLE = 60  # characters for the terms above a panel
_SHORT_LABEL = 28  # characters that leave room for another column in the legend
_TAIL = 0.002  # the share of agents that may lie off each end of the axis
# Blues and greens for those who are paid, and warm colours for the others.
_PALETTES = {True: [COLOURS[i] for i in (0, 2, 5)], False: [COLOURS[i] for i in (1, 3, 4, 7)]}
_HATCHES = ("", "//", "..", "xx")
_IDLE = {"rejected": "0.9", "accepted as they are": "0.74"}

Pair = tuple[Group, Offer]


def draw(result: SubsidyResult, figure: Figure) -> None:
    result = stated(result, result.extended)
    instance, units = result.instance, Units(result.instance)
    figures, objective = headline(result), instance.design.objective
    gain = units.effect(figures.get("gain_over_strategic", figures["surplus"]) or 0.0)
    if objective.third_party:
        gain = f"{objective.label} {show(tidy_objective(play_of(result)))}"
    title = f"{short(instance.name)}: {literal(gain)}"
    title += f", for a subsidy of {literal(units.money(figures['subsidy'] or 0.0))}{units.each}"
    draw_responses(result, figure, title + " (not proved optimal)" * (result.status in UNPROVED))


def draw_responses(result: SubsidyResult, figure: Figure, title: str = "") -> None:
    """Of a result whose terms are as they are printed."""
    instance = result.instance
    largest = sorted(instance.groups, key=lambda group: -group.share)[:MOST_GROUPS]
    pairs = [pair for pair in zip(instance.groups, mechanism_of(result), strict=True) if pair[0] in largest]
    drawing = _draw_classification if instance.classifies else _draw_regression
    drawing(instance, pairs, figure)
    if len(pairs) < len(instance.groups):
        title += f"\n(the {len(pairs)} largest of {len(instance.groups)} groups)"
    if title:
        figure.suptitle(title.strip(), wrap=True)


def _draw_classification(instance: SubsidyInstance, pairs: Sequence[Pair], figure: Figure) -> None:
    threshold = instance.fixed_threshold
    games = [Game(instance, group, threshold) for group, _ in pairs]
    by_group = [
        by_person.who_does_what(instance, group, offer) if instance.by_person else who_does_what(game, offer)
        for game, (group, offer) in zip(games, pairs, strict=True)
    ]
    low, high = _span([group.population for group, _ in pairs], threshold)
    styles = _styles([(takers.words, takers.paid) for everyone in by_group for takers in everyone])
    across, units = 1 + (len(pairs) > 4), Units(instance)
    down = math.ceil(len(pairs) / across)
    figure.set_size_inches(6 + 5 * (across - 1), 1.7 + 1.8 * down + 0.18 * len(styles))
    for number, (group, offer) in enumerate(pairs):
        axes = plain_axes(figure.add_subplot(down, across, number + 1))
        edges = _edges(group.population, by_group[number], low, high, threshold)
        _draw_agents(axes, games[number], by_group[number], edges, styles)
        _draw_likelihood(axes.twinx(), group, edges, units)
        axes.set_title(_terms(group, offer, units), loc="left", fontsize="medium", wrap=True)
        if number + across >= len(pairs):
            axes.set_xlabel(_score_label(instance))
    shared_legend(figure, across + (max(map(len, styles), default=0) <= _SHORT_LABEL))


def _score_label(instance: SubsidyInstance) -> str:
    names = [name for name, weight in zip(instance.attributes, instance.weights, strict=True) if weight]
    sources = "" if names in ([], ["score"]) else f", from {short(listed(names, most=4), 50)}"
    return f"score before acting{sources}"


def _terms(group: Group, offer: Offer, units: Units) -> str:
    """All of the terms or none, since a number that is cut short is another offer."""
    cuts = [f"{units.term(rate)} off {name}" for name, rate in offer.discount.items() if rate]
    parts = cuts.copy()
    if offer.floor > 0:
        parts.append(f"floor {units.term(offer.floor)}")
    if offer.cap is not None:
        parts.append(f"cap {units.term(offer.cap)}")
    if offer.advises:
        parts.append("with advice")
    terms = ", ".join(parts) if cuts else "no discount" if group.eligible else "not eligible"
    return f"{short(group.name, 25)}: {literal(terms) if len(terms) <= _TITLE else 'the offer in the text'}"


def _span(populations: Sequence[Population], threshold: float) -> tuple[float, float]:
    """The range of scores, without long thin tails, and with the threshold."""
    ends = []
    for people in populations:
        for side, sign in ((0, 1), (1, -1)):
            order = np.argsort(sign * people.score[:, side])
            ends.append(people.score[order[np.searchsorted(people.mass[order].cumsum(), _TAIL)], side])
    low, high = min(*ends, threshold), max(*ends, threshold)
    room = 0.02 * (high - low) or 0.5 * abs(high) or 0.5
    return low - room, high + room


def _styles(responses: Sequence[tuple[str, bool]]) -> dict[str, dict[str, Any]]:
    """One look for each response, the same in every group."""
    styles = {}
    for paid, palette in _PALETTES.items():
        alike = dict.fromkeys(words for words, is_paid in responses if is_paid == paid)
        for number, words in enumerate(alike):
            hatch = _HATCHES[number // len(palette) % len(_HATCHES)]
            styles[words] = {"facecolor": palette[number % len(palette)], "hatch": hatch}
    return styles


def _edges(
    population: Population, acting: Sequence[Takers], low: float, high: float, threshold: float
) -> Floats:
    """Steps that do not straddle the threshold, nor, under a density, the place where a response ends."""
    lumpy = population.mass[population.is_atom].sum() > 0.05
    width = (high - low) / (_BARS if lumpy else _STEPS)
    edges = threshold + width * np.arange((low - threshold) // width, (high - threshold) // width + 2)
    if lumpy:
        return edges
    for end in np.ravel([(takers.score.min(), takers.score.max()) for takers in acting]):
        nearest = np.abs(edges - end).argmin()
        if abs(edges[nearest] - end) < width / 2 and edges[nearest] != threshold:
            edges[nearest] = end
    return edges


def _binned(score: Floats, mass: Floats, edges: Floats) -> Floats:
    """The mass between each two edges, of pieces that spread theirs evenly between two scores."""
    order = np.argsort(score[:, 0], kind="stable")
    step, parts = Population(score[order], score[order], mass[order]).within(edges[:-1], edges[1:])
    return np.bincount(step, parts.mass, len(edges) - 1).astype(float)


def _draw_agents(
    axes: Axes, game: Game, acting: Sequence[Takers], edges: Floats, styles: dict[str, Any]
) -> None:
    population, applicants = game.group.population, game.instance.payoffs.applicants
    # Areas are numbers of people where those are known, and otherwise shares of the group.
    widths = np.diff(edges) / (applicants * game.group.share if applicants else 1.0)
    cuts = edges - game.score_tie  # an agent at the threshold is accepted
    everyone = _binned(population.score, population.mass, cuts) / widths
    above = edges[:-1] >= game.threshold
    for (words, colour), side in zip(_IDLE.items(), (~above, above), strict=True):
        axes.stairs(everyone * side, edges, fill=True, color=colour, linewidth=0, label=words)
    stacked = np.zeros(len(widths))
    for takers in acting:
        top = stacked + _binned(takers.score, takers.mass, cuts) / widths
        look = {"linewidth": 0, "edgecolor": "white", **styles[takers.words]}
        axes.stairs(top, edges, baseline=stacked, fill=True, label=literal(takers.words), **look)
        stacked = top
    axes.axvline(game.threshold, color="black", linewidth=1.2, label=f"threshold {exact(game.threshold)}")
    # A spike in a density would flatten the rest of it.
    ceiling = everyone.max()
    if len(edges) >= _STEPS:
        ceiling = min(ceiling, 1.5 * np.quantile(everyone, 0.97))
    axes.set(xlim=edges[[0, -1]], ylim=(0, 1.08 * (ceiling or everyone.max())))
    # The ticks count within a round step of about a hundredth of the axis, which is easier than a density.
    step = 10.0 ** round(math.log10(np.ptp(edges) / 100))
    axes.set_ylabel(f"{'applicants' if applicants else 'share of the group'}\nin each {show(step)} of score")
    axes.yaxis.set_major_formatter(lambda height, _: (show if applicants else percent)(height * step))


def _draw_likelihood(axes: Axes, group: Group, edges: Floats, units: Units) -> None:
    """The chance of a positive label at each score, before anyone acts."""
    assert group.likelihood is not None
    step, parts = group.population.within(edges[:-1], edges[1:])
    mass = np.bincount(step, parts.mass, len(edges) - 1)
    positives = np.bincount(step, parts.mass * group.likelihood.mean(*parts.quality.T), len(mass))
    scores, held = np.bincount(step, parts.mass * parts.score.mean(axis=1), len(mass)), mass > 0
    line = scores[held] / mass[held], positives[held] / mass[held]
    marker = "o" if held.sum() < 15 else ""
    chance = f"chance of {short(units.good_outcome, 25)}"
    axes.plot(*line, "k--", linewidth=1.2, marker=marker, markersize=3, label=f"{chance} (right axis)")
    axes.set(ylim=(0, 1.03), ylabel=chance.replace(" of ", " of\n", 1))
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.spines["top"].set_visible(False)


def _draw_regression(instance: SubsidyInstance, pairs: Sequence[Pair], figure: Figure) -> None:
    """Two bars a group: the rise in score by action, beside the rise in true quality."""
    figure.set_size_inches(6.5, 1.6 + 0.9 * len(pairs))
    axes = plain_axes(figure.subplots())
    rows = [
        (f"{short(group.name, 25)}: {words}", response(instance, group, terms, forgive=True))
        for group, offer in pairs
        for words, terms in (("no offer", Offer()), ("with the offer", offer))
    ]
    places = np.arange(len(rows)) + 0.5 * (np.arange(len(rows)) // 2)
    rises = np.array([answer.units * instance.score_effects for _, answer in rows])
    used = np.flatnonzero(rises.max(axis=0) > TIE * rises.max())
    actions = [instance.actions[index] for index in used]
    words = [f"{action.name} ({'improves' if action.improves else 'games'})" for action in actions]
    styles = _styles([(name, action.improves) for name, action in zip(words, actions, strict=True)])
    for index, name in zip(used, words, strict=True):
        left = rises[:, :index].sum(axis=1)
        axes.barh(places, rises[:, index], 0.7, left, edgecolor="white", label=short(name), **styles[name])
    qualities = [answer.quality for _, answer in rows]
    axes.plot(qualities, places, "kD", markeredgecolor="white", clip_on=False, label="rise in true quality")
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_yticks(places, [name for name, _ in rows])
    axes.set(xlabel="rise in each applicant's score, by action", ylim=(places[-1] + 0.6, -0.6))
    shared_legend(figure, 3)
