"""Fits to the outcomes in rows."""

import numpy as np
from scipy import special
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LinearRegression, LogisticRegression

from tests.builders.overrides import LIKELIHOOD, REGRESSION, TWO, group, load, row_groups
from tests.builders.people import borrowers

AGES = {"young": {"age": {"below": 40}}, "old": {"age": {"min": 40}}}


def test_fits_agree_with_scikit_learn():
    frame = borrowers()
    instance = load(
        TWO, row_groups(frame, **AGES), {"quality": {"fit": "repaid"}, "groups.old.likelihood": None}
    )
    exact = LogisticRegression(C=1e12, tol=1e-12)
    points = frame[["income", "debt"]].to_numpy()
    exact.fit(points, frame.repaid, frame["count"])
    np.testing.assert_allclose(instance.quality, exact.coef_[0], atol=1e-6)
    quality, young = points @ instance.quality, (frame.age < 40).to_numpy()
    np.testing.assert_allclose(
        instance.groups[1].likelihood(quality), exact.predict_proba(points)[:, 1], atol=1e-6
    )
    exact.fit(quality[young, None], frame.repaid[young], frame["count"][young])
    expected = special.expit(exact.decision_function(quality[:, None]))
    np.testing.assert_allclose(instance.groups[0].likelihood(quality), expected, atol=1e-6)


def test_isotonic_and_linear_fits_agree_with_scikit_learn():
    frame = borrowers().round(1)
    rows, quality = row_groups(frame, all={}), frame.income - frame.debt / 2
    curve = group(TWO, rows, {f"{LIKELIHOOD}.method": "isotonic"}).likelihood
    exact = IsotonicRegression().fit(quality.round(9), frame.repaid, frame["count"])
    np.testing.assert_allclose(curve(quality.to_numpy()), exact.predict(quality.round(9)), atol=1e-9)
    fitted = load(REGRESSION, TWO, rows, {"quality": {"fit": "repaid"}, LIKELIHOOD: None})
    line = LinearRegression().fit(frame[["income", "debt"]], frame.repaid, frame["count"])
    np.testing.assert_allclose(fitted.quality, line.coef_)
