"""The boundary and the moves for two features, and the scores for any other number."""

from typing import Any

import numpy as np

from milp_mech.core.plotting import COLOURS, GREY, literal, plain_axes
from milp_mech.core.types import Axes, Figure
from milp_mech.erm.data import ErmInstance
from milp_mech.erm.game import Classifier, ErmResult, Responses, respond, unpack

MAX_POINTS = 800
CLASSES = ((True, "positive", COLOURS[0]), (False, "negative", COLOURS[1]))


def draw(result: ErmResult, figure: Figure) -> None:
    instance = result.instance
    classifier, outcome = unpack(result)
    responses = respond(instance.cost, classifier, instance.features, instance.rewards)
    axes = plain_axes(figure.subplots())
    movers = outcome["moved_up"] + outcome["moved_down"]
    title = f"Wrong on {outcome['errors']:,} of {outcome['rows']:,} rows, after {movers:,} move"
    if len(instance.names) == 2 and result.shows_people:
        shown = np.sort(np.random.default_rng(0).permutation(outcome["rows"])[:MAX_POINTS])
        _draw_people(axes, instance, responses, shown)
        _draw_boundary(axes, classifier)
        if len(shown) < outcome["rows"]:
            title += f" ({len(shown):,} rows shown)"
    else:
        _draw_scores(axes, instance, classifier, responses)
    axes.set_title(title, loc="left")
    figure.legend(loc="outside right upper", frameon=False)


def _draw_people(axes: Axes, instance: ErmInstance, responses: Responses, shown: np.ndarray) -> None:
    places, labels = instance.features[shown], instance.labels[shown]
    right, moved = responses.after[shown] == labels, responses.gains[shown] != 0
    for label, name, colour in CLASSES:
        x, y = places[(labels == label) & right].T
        axes.scatter(x, y, s=14, color=colour, linewidths=0, label=f"{name}, right")
        x, y = places[(labels == label) & ~right].T
        axes.scatter(x, y, s=22, color=colour, marker="x", linewidths=1.1, label=f"{name}, wrong")
    if moved.any():
        starts, moves = places[moved], responses.moves[shown][moved]
        to_scale: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1, "minlength": 0}
        axes.quiver(*starts.T, *moves.T, color=GREY, zorder=0.9, width=0.002, headwidth=5, **to_scale)
        axes.update_datalim(starts + moves)
        axes.plot([], [], color=GREY, linewidth=1, label="move")
    axes.set(xlabel=literal(instance.names[0]), ylabel=literal(instance.names[1]))


def _draw_boundary(axes: Axes, classifier: Classifier) -> None:
    axes.autoscale_view()
    axes.set_autoscale_on(False)
    across, up = np.meshgrid(axes.get_xlim(), axes.get_ylim())
    scores = classifier.weights[0] * across + classifier.weights[1] * up + classifier.intercept
    if scores.max() > 0:
        axes.contourf(across, up, scores, [0, 2 * scores.max()], colors=COLOURS[0], alpha=0.08, zorder=0)
        axes.fill([], [], color=COLOURS[0], alpha=0.08, label="accepted")
    if scores.min() < 0 < scores.max():
        axes.contour(across, up, scores, [0], colors="black", linewidths=1.2)
        axes.plot([], [], color="black", linewidth=1.2, label="boundary")


def _draw_scores(axes: Axes, instance: ErmInstance, classifier: Classifier, responses: Responses) -> None:
    scores = instance.features @ classifier.weights + classifier.intercept
    low, high = np.quantile(scores, [0.01, 0.99])
    width = (max(high, 0) - min(low, 0)) / 40 or 1.0
    # The boundary is an edge, so that no bar straddles it.
    edges = width * np.arange(np.floor(min(low, 0) / width), np.floor(max(high, 0) / width) + 2)
    clipped, moved = scores.clip(edges[0], edges[-1]), responses.before != responses.after
    for label, name, colour in CLASSES:
        members = instance.labels == label
        axes.stairs(np.histogram(clipped[members], edges)[0], edges, color=colour, linewidth=1.5, label=name)
        movers = np.histogram(clipped[members & moved], edges)[0]
        axes.stairs(movers, edges, color=colour, fill=True, alpha=0.35, label=f"{name}, crosses")
    axes.locator_params(axis="y", integer=True)
    axes.axvline(0, color="black", linewidth=1.2, label="boundary")
    axes.set(xlabel="score before moving (the end bars hold the tails)", ylabel="rows")
