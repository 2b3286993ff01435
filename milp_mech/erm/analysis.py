"""A result in words, tables and a picture, and the held-out error of each method."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, Final

import numpy as np

from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.family import Appendix
from milp_mech.core.plotting import COLOURS, GREY, literal, plain_axes
from milp_mech.core.scored import AnyScored
from milp_mech.core.settings import Settings
from milp_mech.core.shortening import EFFORT, Shortener
from milp_mech.core.text import Block, TextTable, exact
from milp_mech.core.types import Axes, DataFrame, Figure, data_frame
from milp_mech.erm.data import Counts, ErmInstance
from milp_mech.erm.game import Classifier, ErmResult, Responses, count_errors, respond, unpack
from milp_mech.erm.heuristics import METHODS, Learners
from milp_mech.erm.optimum import search
from milp_mech.erm.reading import evaluate

HEADLINE: Final = ("error_rate", "false_positives", "false_negatives")
# This many cells of the data take as long to score as a small game does.
_CELLS = 30_000
MAX_POINTS = 800  # in a picture
CLASSES = ((True, "positive", COLOURS[0]), (False, "negative", COLOURS[1]))
FOLDS = 5
# The effort for each fold's optimum, where no proof ends it sooner.
ROUNDS = 20
# The share of a comparison's time that is kept for the heuristics and the folds.
RESERVED = 0.3


def stated(result: ErmResult, cautious: bool) -> AnyScored:
    if result.objective is None:
        return result
    trials = EFFORT / (1 + result.instance.points.features.size / _CELLS)
    score = partial(evaluate, result.instance)
    return Shortener(_counts, cautious).shorten(result, result.details["classifier"], score, trials)


def _counts(result: AnyScored) -> tuple[int, ...]:
    return tuple(figure for figure in result.details["outcome"].values() if isinstance(figure, int))


def describe(result: ErmResult) -> list[Block]:
    if result.objective is None:
        return ["No classifier was found."]
    classifier, outcome = unpack(result)
    summary = (
        f"After people respond, the classifier is wrong on {outcome['errors']:,} of {outcome['rows']:,} rows "
        f"({outcome['error_rate']:.1%}). "
        f"The commoner label for all is wrong on {result.details['baseline']['errors']:,}."
    )
    if not classifier.weights.any():
        return [summary, f"It {'accepts' if outcome['accepted'] else 'rejects'} everyone, so nobody moves."]
    figures = {
        "false positives": outcome["false_positives"],
        "false negatives": outcome["false_negatives"],
        "move to be accepted": outcome["moved_up"],
        "move to be rejected": outcome["moved_down"],
        "errors if nobody moved": outcome["errors_without_moves"],
    }
    weights = zip(result.instance.names, map(exact, classifier.weights), strict=True)
    return [
        summary,
        f"It accepts when the weighted sum is at least {exact(-classifier.intercept)}.",
        TextTable(["feature", "weight"], list(weights)),
        TextTable(["outcome", "rows"], list(figures.items())),
        _assumptions(result.instance, classifier),
    ]


def _assumptions(instance: ErmInstance, classifier: Classifier) -> str:
    text = "The model takes moves as divisible and unlimited, and a move as never changing the true label."
    if np.isinf(instance.cost.reach(classifier.weights)):
        text += " A free feature has weight, so everyone with a reward gets the label that they want."
    responses = respond(instance.cost, classifier, instance.features, instance.rewards)
    moved = responses.gains != 0
    ends = instance.features[moved] + np.outer(responses.gains[moved], responses.direction)
    low, high = instance.features.min(axis=0), instance.features.max(axis=0)
    if outside := int(((ends < low) | (ends > high)).any(axis=1).sum()):
        text += f" Moves that leave the range of the data: {outside:,}."
    return text


def headline(result: ErmResult) -> dict[str, float | None]:
    outcome = result.details["outcome"]
    return {figure: outcome[figure] if outcome else None for figure in HEADLINE}


def tabulate(result: ErmResult) -> DataFrame:
    """One row a person, in the order of the data."""
    instance, classifier = result.instance, unpack(result)[0]
    responses = respond(instance.cost, classifier, instance.features, instance.rewards)
    columns = {
        "label": instance.labels.astype(int),
        "reward": instance.rewards,
        "score": instance.features @ classifier.weights + classifier.intercept,
        "accepted_before": responses.before,
        "accepted": responses.after,
        "correct": responses.after == instance.labels,
        "cost": responses.costs,
    }
    moves = {f"move_{name}": move for name, move in zip(instance.names, responses.moves.T, strict=True)}
    return data_frame(columns | moves).rename_axis("row")


def draw(result: ErmResult, figure: Figure) -> None:
    """The boundary and the moves for two features, and the scores for any other number."""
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


@dataclass
class CrossValidation:
    folds_planned: int
    folds: int = 0
    folds_proved: int = 0
    rows: int = 0
    error_rate: dict[str, float] = field(default_factory=dict)  # by method


def appendix_share(instance: ErmInstance) -> float:
    return RESERVED


def appendix(instance: ErmInstance, results: Mapping[str, ErmResult], settings: Settings) -> Appendix:
    held_out = cross_validate(instance, settings)
    rows = [
        [name, _percent(unpack(result)[1]["error_rate"]), _percent(held_out.error_rate.get(name))]
        for name, result in results.items()
    ]
    dimension = len(instance.names) + 1
    capacity = (
        f"The strategic VC dimension of these classifiers is at most d + 1 = {dimension}, as without "
        "moves. The rows needed to learn one grow linearly with it; the theorem gives no constant."
    )
    blocks = (TextTable(["method", "training error", "held-out error"], rows), _account(held_out), capacity)
    return Appendix({"held_out": asdict(held_out), "strategic_vc_dimension_bound": dimension}, blocks)


def cross_validate(instance: ErmInstance, settings: Settings) -> CrossValidation:
    """Fit every method again without a fold, and score it there, for as many folds as the time allows."""
    clock, fold_of = settings.clock, assign_folds(instance)
    done = CrossValidation(min(FOLDS, len(fold_of)) if len(fold_of) > 1 else 0)
    errors: Counter[str] = Counter()
    for fold in range(done.folds_planned):
        train, test = instance.subset(fold_of != fold), instance.subset(fold_of == fold)
        start = time.monotonic()
        learners = Learners(train, clock)
        fitted = {method: learners[method] for method in METHODS if not clock.expired}
        if clock.expired:
            break
        # The heuristics of the folds to come go first, and may take half as long again as these did.
        left = done.folds_planned - fold
        spare = clock.remaining - 1.5 * (time.monotonic() - start) * (left - 1)
        share = Settings(settings.gap, clock=clock.at_most(spare / left))
        best, bound = search(train, share, ROUNDS, learners)
        for name, classifier in {OPTIMAL: best.solution, **fitted}.items():
            errors[name] += count_errors(test, classifier)
        done.folds += 1
        done.folds_proved += best.errors - bound <= settings.tolerance(best.errors)
        done.rows += len(test.labels)
    return replace(done, error_rate={name: count / done.rows for name, count in errors.items()})


def assign_folds(instance: ErmInstance) -> Counts:
    """Folds with like shares of each label. Rows are sorted first, so their order does not matter."""
    order = np.lexsort((instance.labels, instance.points.of_row))
    order = np.random.default_rng(0).permutation(order)
    order = order[np.argsort(instance.labels[order], kind="stable")]
    return np.argsort(order) % FOLDS


def _account(done: CrossValidation) -> str:
    if not done.folds_planned:
        return "One row leaves none to hold out."
    if not done.folds:
        return "The time limit left no time to measure held-out error."
    text = f"Held-out error is from {done.folds_planned}-fold cross-validation"
    if done.folds < done.folds_planned:
        text += f", of which {done.folds} folds ({done.rows:,} rows) fitted in the time"
    text += "."
    if unproved := done.folds - done.folds_proved:
        text += f" In {unproved} of them, the best classifier found stands in for the optimum."
    return f"{text} The fewest training errors need not give the fewest on new rows."


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.1%}"
