"""The optimum and the heuristics as a scikit-learn classifier, and scorers that give it the rewards."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.errors import InputError
from milp_mech.core.result import Result
from milp_mech.core.settings import DEFAULT_TIME_LIMIT, UNPROVED, Clock, Settings
from milp_mech.core.types import Floats
from milp_mech.erm import game
from milp_mech.erm.family import FAMILY
from milp_mech.erm.heuristics import METHODS, Learners
from milp_mech.erm.optimum import solve_directions
from milp_mech.erm.reading import ADVERSARIAL, from_arrays

Rewards = ArrayLike | None  # one number, one for each sample, or "adversarial"

_USE_SCORER = 'For a metric by name, use scoring=milp_mech.StrategicScorer("accuracy")'


@dataclass(kw_only=True, eq=False, repr=False)
class StrategicClassifier(ClassifierMixin, BaseEstimator):
    """The linear classifier with the fewest training errors after people respond to it.

    `X` always holds the features before anyone moves, and predictions are the labels that people end with.

    Parameters
    ----------
    norm, weights, matrix : the cost of a move, as under `[cost]` in an instance.
    pos_label : the label that people want. With None it is `classes_[1]`, and labels other than 0 and 1, or
        -1 and 1, give a warning.
    reward : what that label is worth to each person: a number, or "adversarial". The methods also take one
        reward for each sample, which replaces this.
    method : "optimal", or the name of a heuristic.
    rounds : the effort after which a search without a proof stops, the same on every machine. With None,
        only the time limit stops it.
    gap, time_limit : as in `solve`.

    Attributes
    ----------
    coef_, intercept_ : the classifier, as in scikit-learn's linear models: they point to `classes_[1]`.
    pos_label_, pos_sign_ : the label that people want, and 1 if that is `classes_[1]` or else -1.
    result_ : the Result, with its status and bound.
    """

    # With metadata routing on, rewards reach every step that needs them without being requested.
    __metadata_request__fit = {"reward": True}  # noqa: RUF012
    __metadata_request__predict = {"reward": True}  # noqa: RUF012
    __metadata_request__decision_function = {"reward": True}  # noqa: RUF012
    __metadata_request__score = {"reward": True}  # noqa: RUF012

    norm: str = "l2"
    weights: object = None
    matrix: object = None
    pos_label: object = None
    reward: float | str = 1.0
    method: str = OPTIMAL
    rounds: int | None = 20
    gap: float | None = None
    time_limit: float = DEFAULT_TIME_LIMIT

    def fit(self, X: ArrayLike, y: ArrayLike, reward: Rewards = None) -> Self:
        if self.method not in (OPTIMAL, *METHODS):
            raise InputError(f"method: must be one of {', '.join([OPTIMAL, *METHODS])}, not {self.method!r}")
        if not (self.rounds is None or (isinstance(self.rounds, Integral) and self.rounds >= 0)):
            raise InputError(f"rounds: must be a whole number, 0 or more, or None, not {self.rounds!r}")
        features, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        if (kind := type_of_target(labels, input_name="y")) != "binary":
            raise InputError(f"Only binary classification is supported. The type of the target is {kind}.")
        self.classes_ = np.unique(labels)
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(features.shape[1])])
        cost = {"norm": self.norm, "weights": self.weights, "matrix": self.matrix}
        stated = self.reward if reward is None else reward
        self.pos_label_ = self._wanted_label(stated)
        self.pos_sign_ = 1 if self.pos_label_ == self.classes_[-1] else -1
        rewards = self._rewards(stated, len(labels), labels)
        instance = from_arrays(list(names), features, labels == self.pos_label_, rewards, cost)
        clock = Clock.lasting(self.time_limit)
        if self.method == OPTIMAL:
            result = solve_directions(instance, Settings(self.gap, clock=clock), self.rounds)
        else:
            result = game.score(instance, Learners(instance, clock)[self.method])
        self.result_ = Result.of(FAMILY, result)
        if result.status in UNPROVED:
            message = f"not proved optimal: {result.objective} errors, bound {result.bound:g}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.cost_ = instance.cost
        self.coef_ = self.pos_sign_ * np.array([self.result_.classifier.weights])
        self.intercept_ = self.pos_sign_ * np.array([self.result_.classifier.intercept])
        # Rewards for each sample say nothing about new samples.
        self.reward_ = None if reward is not None and np.ndim(reward) else stated
        return self

    def decision_function(self, X: ArrayLike, reward: Rewards = None) -> Floats:
        """The score after the moves: above 0 in `classes_[1]` and below in the other. At 0, people win."""
        X, rewards = self._people(X, reward)
        classifier = self._classifier
        scores = game.final_scores(classifier, X, rewards, self.cost_.reach(classifier.weights))[0]
        return self.pos_sign_ * scores

    def predict(self, X: ArrayLike, reward: Rewards = None) -> np.ndarray:
        """The label that each person ends with. For features seen after the moves, pass `reward=0`."""
        return self._labels(*self._people(X, reward))

    def respond(self, X: ArrayLike, reward: Rewards = None) -> Floats:
        """The features after each person's best response."""
        X, rewards = self._people(X, reward)
        return X + game.respond(self.cost_, self._classifier, X, rewards).moves

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        reward: Rewards = None,
    ) -> float:
        """The accuracy after the moves."""
        return accuracy_score(y, self._labels(*self._people(X, reward, y)), sample_weight=sample_weight)

    def rewards_of(self, rows: int, reward: Rewards = None, y: ArrayLike | None = None) -> Floats:
        """Each sample's reward: `reward`, or else the one that `fit` had. Adversarial ones need `y`."""
        check_is_fitted(self)
        reward = self.reward_ if reward is None else reward
        if reward is None:
            raise InputError(
                f"reward: is needed here, because fit had one for each sample. {_how_to_route()}"
            )
        return self._rewards(reward, rows, y)

    @property
    def _classifier(self) -> game.Classifier:
        """It accepts those who end with the label that people want."""
        return game.Classifier(self.pos_sign_ * self.coef_[0], self.pos_sign_ * self.intercept_[0])

    def _wanted_label(self, reward: ArrayLike) -> object:
        labels = self.classes_.tolist()
        if self.pos_label is not None:
            if self.pos_label not in labels and len(labels) > 1:
                raise InputError(f"pos_label: should be one of {labels}, not {self.pos_label!r}")
            return self.pos_label
        # Adversarial rewards, or none, treat both labels alike.
        matters = not isinstance(reward, str) and np.any(reward) and len(labels) > 1
        if matters and labels not in ([0, 1], [-1, 1]):
            message = (
                f"people are taken to want the label {labels[1]!r}, only because it sorts after "
                f"{labels[0]!r}; name the one that they want as pos_label"
            )
            warnings.warn(message, UserWarning, stacklevel=3)
        return labels[-1]

    def _labels(self, X: Floats, rewards: Floats) -> np.ndarray:
        accepted = game.accepted(self.cost_, self._classifier, X, rewards)
        return self.classes_[np.where(accepted == (self.pos_sign_ > 0), -1, 0)]

    def _people(self, X: ArrayLike, reward: Rewards, y: ArrayLike | None = None) -> tuple[Floats, Floats]:
        check_is_fitted(self)
        features = validate_data(self, X, dtype=np.float64, reset=False)
        return features, self.rewards_of(len(features), reward, y)

    def _rewards(self, reward: ArrayLike, rows: int, y: ArrayLike | None) -> Floats:
        if isinstance(reward, str):
            if reward != ADVERSARIAL:
                raise InputError(f'reward: should be a number, an array or "{ADVERSARIAL}", not {reward!r}')
            if y is None:
                raise InputError(
                    "reward: adversarial rewards depend on the labels; pass rewards, or 0 for no moves. "
                    + _USE_SCORER
                )
            reward = np.where(column_or_1d(y) == self.pos_label_, -1.0, 1.0)
        reward = np.full(rows, reward) if np.ndim(reward) == 0 else reward
        rewards = column_or_1d(check_array(reward, ensure_2d=False, dtype=np.float64, input_name="reward"))
        if len(rewards) != rows:
            raise InputError(f"reward: has {len(rewards)} values for {rows} samples")
        return rewards

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _how_to_route() -> str:
    if get_config()["enable_metadata_routing"]:
        return (
            "scikit-learn's scorers, searches and cross_val_predict never pass it to predict. "
            f"{_USE_SCORER}. To predict, call the fitted estimator, such as a search's best_estimator_"
        )
    return "In a Pipeline or in cross-validation, first call sklearn.set_config(enable_metadata_routing=True)"


class StrategicScorer:
    """The `scoring` of a StrategicClassifier whose rewards differ by sample, or are adversarial.

    scikit-learn's scorers give `predict` no rewards. `scoring` is a name such as "accuracy" or "roc_auc", or
    what `make_scorer` returns. A metric given by name takes the label that people want as the positive one.
    """

    def __init__(self, scoring: str | Callable[..., float] = "accuracy") -> None:
        self.scoring, self._scorer = scoring, get_scorer(scoring)

    def __call__(
        self, estimator: BaseEstimator, X: ArrayLike, y: np.ndarray, reward: Rewards = None
    ) -> float:
        classifier = estimator
        while isinstance(classifier, Pipeline) or hasattr(classifier, "best_estimator_"):
            if isinstance(classifier, Pipeline):
                X = classifier[:-1].transform(X) if len(classifier) > 1 else X
                classifier = classifier[-1]
            else:
                classifier = classifier.best_estimator_
        rewards, by_name = classifier.rewards_of(len(y), reward, y), isinstance(self.scoring, str)
        labels = (np.asarray(y) == classifier.pos_label_).astype(int) if by_name else y
        return self._scorer(_Rewarded(classifier, rewards, by_name), X, labels)

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="reward", alias=True)
        return request

    def __repr__(self) -> str:
        return f"StrategicScorer({self.scoring!r})"


class _Rewarded(ClassifierMixin, BaseEstimator):
    """A fitted classifier that knows the samples' rewards. If `coded`, 1 is the label that people want."""

    def __init__(self, classifier: BaseEstimator, rewards: np.ndarray, coded: bool) -> None:
        self.classifier, self.rewards, self.coded = classifier, rewards, coded
        self.classes_ = np.arange(2) if coded else classifier.classes_

    def predict(self, X: ArrayLike) -> np.ndarray:
        labels = self.classifier.predict(X, reward=self.rewards)
        return (labels == self.classifier.pos_label_).astype(int) if self.coded else labels

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        scores = self.classifier.decision_function(X, reward=self.rewards)
        return self.classifier.pos_sign_ * scores if self.coded else scores
