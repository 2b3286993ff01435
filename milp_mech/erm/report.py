"""A result in words and tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.scored import AnyScored
from milp_mech.core.shortening import EFFORT, Shortener
from milp_mech.core.text import Block, Table, exact
from milp_mech.erm import game, scoring
from milp_mech.erm.instance import ErmInstance

if TYPE_CHECKING:
    from pandas import DataFrame

HEADLINE = ("error_rate", "false_positives", "false_negatives")
# This many cells of the data take as long to score as a small game does.
_CELLS = 30_000


def unpack(result: AnyScored) -> tuple[ErmInstance, game.Classifier, game.Responses]:
    if result.objective is None:
        raise InputError(f"the result is {result.status}, and has no classifier to show")
    instance = cast(ErmInstance, result.instance)
    classifier = game.Classifier(
        np.array(result.details["classifier"]["weights"]), result.details["classifier"]["intercept"]
    )
    return instance, classifier, game.respond(instance.cost, classifier, instance.features, instance.rewards)


def stated(result: AnyScored, cautious: bool) -> AnyScored:
    if result.objective is None:
        return result
    instance = cast(ErmInstance, result.instance)
    return Shortener(_counts, cautious).shorten(
        result,
        result.details["classifier"],
        lambda classifier: scoring.evaluate(instance, classifier),
        EFFORT / (1 + instance.points.features.size / _CELLS),
    )


def _counts(result: AnyScored) -> tuple[int, ...]:
    return tuple(figure for figure in result.details["outcome"].values() if isinstance(figure, int))


def describe(result: AnyScored) -> list[Block]:
    if result.objective is None:
        return ["No classifier was found."]
    instance, classifier, responses = unpack(result)
    outcome = result.details["outcome"]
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
    weights = Table(
        ["feature", "weight"], list(zip(instance.names, map(exact, classifier.weights), strict=True))
    )
    return [
        summary,
        f"It accepts when the weighted sum is at least {exact(-classifier.intercept)}.",
        weights,
        Table(["outcome", "rows"], list(figures.items())),
        _assumptions(instance, classifier, responses),
    ]


def _assumptions(instance: ErmInstance, classifier: game.Classifier, responses: game.Responses) -> str:
    text = "The model takes moves as divisible and unlimited, and a move as never changing the true label."
    if np.isinf(instance.cost.reach(classifier.weights)):
        text += " A free feature has weight, so everyone with a reward gets the label that they want."
    moved = responses.gains != 0
    ends = instance.features[moved] + np.outer(responses.gains[moved], responses.direction)
    low, high = instance.features.min(axis=0), instance.features.max(axis=0)
    if outside := int(((ends < low) | (ends > high)).any(axis=1).sum()):
        text += f" Moves that leave the range of the data: {outside:,}."
    return text


def headline(result: AnyScored) -> dict[str, float | None]:
    return {
        figure: None if result.objective is None else result.details["outcome"][figure] for figure in HEADLINE
    }


def tabulate(result: AnyScored) -> DataFrame:
    """One row a person, in the order of the data."""
    from pandas import DataFrame

    instance, classifier, responses = unpack(result)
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
    return DataFrame(columns | moves).rename_axis("row")
