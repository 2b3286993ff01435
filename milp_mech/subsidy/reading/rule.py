"""The decision maker's rule: how it scores, and whom it accepts."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar, get_args

import numpy as np

from milp_mech.core.errors import InputError, suggestion
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import ThresholdRule, WeightRule
from milp_mech.subsidy.reading.context import Context, parse_shallow
from milp_mech.subsidy.reading.outcomes import Quality
from milp_mech.subsidy.reading.populations import Finite, Members
from milp_mech.subsidy.reading.schemas import ChanceSpec, RuleSpec
from milp_mech.subsidy.reading.values import number, vector

Word = TypeVar("Word", bound=str)


class Score(NamedTuple):
    weights: Floats
    intercept: float


def check_keys(rule: RuleSpec, context: Context) -> None:
    """Refuse those that do not go together."""
    if rule.positive is not None:
        context.problems.add("rule.positive", "names the good class of rule.model; remove it")
    for name in [name for name in ("intercept", "score") if getattr(rule, name)]:
        if not context.classifies:
            context.problems.add(f"rule.{name}", "applies to classification only; remove it")
        elif name == "score" and rule.weights is not None:
            context.problems.add("rule.score", "is the whole score; remove rule.weights")
        elif isinstance(rule.weights, str):
            context.problems.add("rule.intercept", "means nothing where the weights are chosen; remove it")


def read_weight_rule(value: object) -> WeightRule | None:
    if not isinstance(value, str):  # the weights are stated
        return None
    return _keyword(value, "rule.weights", "a vector", get_args(WeightRule))


def read_threshold(
    rule: RuleSpec, weight_rule: WeightRule | None, classifies: bool
) -> float | ThresholdRule | None:
    key, value, words = "rule.threshold", rule.threshold, get_args(ThresholdRule)
    if not classifies:
        if value is not None:
            raise InputError(f"{key}: applies to classification only; remove it")
        return None
    if weight_rule is not None:
        allowed = dict.fromkeys(["optimal", weight_rule])
        if value is None:
            return weight_rule
        if not isinstance(value, str) or value not in allowed:
            choices = " or ".join(map(repr, allowed))
            raise InputError(f"{key}: should be {choices}, or left out, when rule.weights is {weight_rule!r}")
    if value is None:
        raise InputError(f"{key}: is required in classification; give {_choices('a number', words)}")
    if isinstance(value, Mapping):
        chance = parse_shallow(ChanceSpec, value, key).probability
        return math.log(chance / (1 - chance))
    return _keyword(value, key, "a number", words) if isinstance(value, str) else number(value, key)


def _keyword(value: str, key: str, otherwise: str, words: Sequence[Word]) -> Word:
    if value not in words:
        hint = suggestion(value, list(words))
        raise InputError(f"{key}: should be {_choices(otherwise, words)}, not {value!r:.60}{hint}")
    return words[words.index(value)]


def _choices(first: str, words: Sequence[str]) -> str:
    return f"{', '.join([first, *map(repr, words[:-1])])} or {words[-1]!r}"


def read_score(
    rule: RuleSpec, quality: Quality | None, attributes: Sequence[str], context: Context
) -> Score | None:
    """The stated weights, or else theta. A column of scores is the last attribute, and has all the weight."""
    if context.score_column is not None:
        return Score(np.eye(len(attributes))[-1], rule.intercept or 0.0)
    key, weights, intercept = "quality", None if quality is None else quality.theta, rule.intercept
    if not isinstance(rule.weights, str | None):
        key = "rule.weights"
        weights = vector(rule.weights, key, attributes, "attribute", 0)
    if weights is None:
        return None
    if context.classifies and not weights.any():
        raise InputError(f"{key}: is 0 for every attribute, so the rule gives everyone the same score")
    if isinstance(rule.threshold, Mapping) and intercept is None:
        if rule.weights is None and quality is not None and quality.fit is not None:
            return Score(weights, float(quality.intercept))
        context.doubt(
            "rule.threshold: a probability takes the score for log-odds, yet the rule has no intercept. "
            "State rule.intercept, even if it is 0, or give the threshold as a score."
        )
    return Score(weights, intercept or 0.0)


def check_log_odds(rule: RuleSpec, people: Sequence[Members | None], context: Context) -> None:
    """A column of chances is no log-odds."""
    if context.score_column is None or not isinstance(rule.threshold, Mapping):
        return
    scores = [group.points[:, -1] for group in people if isinstance(group, Finite)]
    if scores and all(np.abs(each).max() <= 1 for each in scores) and not _has_both_signs(scores):
        raise InputError(
            f"rule.threshold: a probability takes the score for log-odds, but {context.score_column.column} "
            "looks like a probability itself; give the threshold as a number"
        )


def _has_both_signs(scores: Sequence[Floats]) -> bool:
    return bool(min(map(np.min, scores)) < 0 < max(map(np.max, scores)))
