"""scikit-learn's metrics, on the labels that people end with. Its own scorers give `predict` no rewards."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest


class StrategicScorer:
    """The `scoring` of a StrategicClassifier whose rewards differ by sample, or are adversarial.

    `scoring` is a name such as "accuracy" or "roc_auc", or what `make_scorer` returns. A metric that is
    given by name takes the label that people want as the positive one.
    """

    def __init__(self, scoring: Any = "accuracy") -> None:
        self.scoring, self._scorer = scoring, get_scorer(scoring)

    def __call__(self, estimator: Any, X: Any, y: Any, reward: Any = None) -> float:
        classifier = estimator
        while isinstance(classifier, Pipeline) or hasattr(classifier, "best_estimator_"):
            if isinstance(classifier, Pipeline):
                X, classifier = classifier[:-1].transform(X) if len(classifier) > 1 else X, classifier[-1]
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

    def __init__(self, classifier: Any, rewards: np.ndarray, coded: bool) -> None:
        self.classifier, self.rewards, self.coded = classifier, rewards, coded
        self.classes_ = np.arange(2) if coded else classifier.classes_

    def predict(self, X: Any) -> np.ndarray:
        labels = self.classifier.predict(X, reward=self.rewards)
        return (labels == self.classifier.pos_label_).astype(int) if self.coded else labels

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self.classifier.decision_function(X, reward=self.rewards)
        return self.classifier.pos_sign_ * scores if self.coded else scores
