"""A result in words and tables."""

from functools import partial
from typing import Final

import numpy as np

from milp_mech.core.scored import AnyScored
from milp_mech.core.shortening import EFFORT, Shortener
from milp_mech.core.text import Block, TextTable, exact
from milp_mech.core.types import DataFrame, data_frame
from milp_mech.erm.data import ErmInstance
from milp_mech.erm.game import Classifier, ErmResult, respond, unpack
from milp_mech.erm.reading import evaluate

HEADLINE: Final = ("error_rate", "false_positives", "false_negatives")
# This many cells of the data take as long to score as a small game does.
_CELLS = 30_000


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
