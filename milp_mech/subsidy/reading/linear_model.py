"""A fitted linear model from scikit-learn, as the weights and the intercept of a rule."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from milp_mech.core.errors import InputError, prefixed
from milp_mech.core.schema import plain
from milp_mech.core.source import Source
from milp_mech.core.types import Floats
from milp_mech.subsidy.reading.values import part

_AS_A_COLUMN = 'put its scores in a column, and give rule.score = { column = "NAME" }'
_SINGLE_PRECISION = 1e-5  # a model that was fitted to float32 computes in it


def model_key(source: Source) -> str | None:
    """The key under `rule` that holds a model."""
    rule = source.spec.get("rule")
    if part(rule, "model") is not None:
        return "model"
    return "weights" if callable(getattr(part(rule, "weights"), "fit", None)) else None


def with_model_as_numbers(source: Source) -> Source:
    """What is kept of the instance then holds no object, so reports and studies can save it."""
    if (key := model_key(source)) is None:
        return source
    rule = {name: value for name, value in source.spec["rule"].items() if value is not None}
    model, positive = rule.pop(key), rule.pop("positive", None)
    with prefixed(f"rule.{key}"):
        if source.spec.get("problem") == "regression":
            raise InputError("a model can be given in classification only; give its coefficients")
        # Where it is set on a loaded instance, the numbers of an earlier model give way.
        replaces = f"rule.{key}" in source.overridden and "rule.intercept" not in source.overridden
        if clash := [name for name in ("score", *["weights", "intercept"] * (not replaces)) if name in rule]:
            raise InputError(f"is the whole score; remove rule.{clash[0]}")
        scalers, last = _steps(model)
        weights, intercept = _coefficients(last)
        if isinstance(rule.get("threshold"), Mapping) and not _gives_log_odds(last, weights, intercept):
            raise InputError(
                f"the score of {type(last).__name__} is no log-odds, so no probability can be its threshold; "
                "give rule.threshold as a number"
            )
        for scaler in reversed(scalers):
            factor, shift = _as_affine(scaler)
            weights, intercept = weights * factor, intercept + float((weights * shift).sum())
        sign = _direction(last, positive, part(source.spec.get("quality"), "positive"))
        stated = _named((sign * weights).tolist(), [*scalers, last][0], source.spec)
    rule |= {"weights": stated, "intercept": sign * intercept}
    return replace(source, spec={**source.spec, "rule": rule})


def _steps(model: Any) -> tuple[list[Any], Any]:
    """The steps before the last one, and the last."""
    model = getattr(model, "best_estimator_", model)
    if not callable(getattr(model, "fit", None)):
        raise InputError(
            f"should be a fitted scikit-learn model, not {model!r:.60}. A file cannot hold one: give "
            "rule.weights and rule.intercept"
        )
    if not hasattr(model, "steps"):
        return [], model
    *first, last = [step for _, step in model.steps if step not in (None, "passthrough")]
    inner, last = _steps(last)
    return [*first, *inner], last


def _coefficients(model: Any) -> tuple[Floats, float]:
    name = type(model).__name__
    if not any(key.endswith("_") and not key.startswith("_") for key in vars(model)):
        raise InputError(f"this {name} is not fitted")
    if len(getattr(model, "classes_", ())) > 2:
        raise InputError(f"has {len(model.classes_)} classes, but a decision has two; {_AS_A_COLUMN}")
    if hasattr(model, "coef_") and np.size(getattr(model, "intercept_", ())) == 1:
        stored = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
        weights, intercept = np.asarray(stored, float).ravel(), float(np.ravel(model.intercept_)[0])
        method = "decision_function" if hasattr(model, "decision_function") else "predict"
        scores, expected = _probe(getattr(model, method), weights, intercept)
        if np.allclose(scores.ravel(), expected, _SINGLE_PRECISION, _SINGLE_PRECISION):
            return weights, intercept
    raise InputError(f"{name} is not linear; {_AS_A_COLUMN}")


def _gives_log_odds(model: Any, weights: Floats, intercept: float) -> bool:
    if not hasattr(model, "predict_proba"):
        return False
    chances, scores = _probe(model.predict_proba, weights, intercept)
    return np.allclose(chances[:, 1], (1 + np.tanh(scores / 2)) / 2, 0, _SINGLE_PRECISION)


def _probe(method: Any, weights: Floats, intercept: float) -> tuple[Floats, Floats]:
    """What the model gives at some points, and the linear scores there, which are near 0."""
    points = np.outer(np.array([-1.0, 0.5, 2.0]) - intercept, weights / (float(weights @ weights) or 1.0))
    with warnings.catch_warnings(action="ignore"):  # that the points have no names
        return np.asarray(method(points), float), points @ weights + intercept


def _as_affine(scaler: Any) -> tuple[Floats | float, Floats | float]:
    """It maps x to factor * x + shift."""
    name = type(scaler).__name__
    if name not in ("StandardScaler", "RobustScaler", "MaxAbsScaler", "MinMaxScaler"):
        raise InputError(f"only scalers may come before the linear model, not {name}; {_AS_A_COLUMN}")
    if getattr(scaler, "clip", False):
        raise InputError(f"a {name} that clips is not linear; {_AS_A_COLUMN}")
    if not hasattr(scaler, "scale_"):
        raise InputError(f"this {name} is not fitted")
    if name == "MinMaxScaler":
        return scaler.scale_, scaler.min_
    factor = 1.0 if scaler.scale_ is None else 1 / np.asarray(scaler.scale_, float)
    centre = scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
    return factor, 0.0 if centre is None else -factor * centre


def _direction(model: Any, positive: object, of_quality: object) -> int:
    """1 if the model's score rises with the good outcome, and otherwise -1."""
    if not hasattr(model, "classes_"):
        if positive is not None:
            raise InputError(f"{type(model).__name__} has no classes; remove rule.positive")
        return 1
    classes, good, of_quality = plain(model.classes_), plain(positive), plain(of_quality)
    if good is None and isinstance(of_quality, str) and of_quality in classes:
        good = of_quality
    # Where quality counts 0 as good, the model may have been fitted to that column or to its opposite.
    if good is None and classes in ([0, 1], [-1, 1]) and of_quality in (None, 1):
        good = 1
    if good not in classes:
        wrong = "" if good is None else f", not {good!r:.60}"
        raise InputError(f"name its good class with rule.positive: {classes[0]!r} or {classes[1]!r}{wrong}")
    return 1 if good == classes[1] else -1


def _named(weights: list[float], first: Any, spec: Mapping[str, Any]) -> list[float] | dict[str, float]:
    if hasattr(first, "feature_names_in_"):
        return dict(zip(map(str, first.feature_names_in_), weights, strict=True))
    if len(weights) > 1 and spec.get("attributes") is None:
        raise InputError("was fitted without the names of its columns; state `attributes`, in their order")
    return weights
