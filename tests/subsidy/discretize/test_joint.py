"""Continuous populations, against closed forms and integrals."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import milp_mech as mm
from milp_mech.subsidy import discretize as d
from tests.builders.overrides import LIKELIHOOD, POPULATION, REGRESSION, TWO, group, load, overridden


def interval_error(population, cdf):
    """The worst interval among many, against the true CDF, for pieces that do not overlap."""
    x, mass = population.score.ravel(), np.r_[0, population.mass.cumsum()]
    probes = (x[:-1, None] + np.diff(x)[:, None] * np.random.default_rng(0).random((len(x) - 1, 5))).ravel()
    miss = cdf(probes) - np.interp(probes, x, np.repeat(mass, 2)[1:-1])
    return np.ptp(np.r_[0, miss, cdf(x[0]), cdf(x[-1]) - 1])


def positives(population, curve, cut):
    """P(score >= cut and label 1), by the midpoint rule on every piece."""
    along = (np.arange(200) + 0.5) / 200
    score, quality = (ends[:, :1] + np.diff(ends) * along for ends in (population.score, population.quality))
    return population.mass @ ((score >= cut) * curve(quality)).mean(axis=1)


@pytest.mark.parametrize(
    "law",
    [stats.beta(2, 5), stats.expon(3, 2), stats.lognorm(1), stats.t(2), stats.triang(0.3), stats.gamma(0.5)],
    ids=lambda law: law.dist.name,
)
@pytest.mark.parametrize(("weight", "tolerance"), [(1, 1e-8), (-2.5, 1e-4)])
def test_a_family_is_within_its_error(law, weight, tolerance):
    population = d.from_independent([law], [weight], [3], tolerance)
    side = law.cdf if weight > 0 else law.sf
    assert interval_error(population, lambda s: side(s / weight)) <= population.error <= tolerance
    np.testing.assert_allclose(population.quality, population.score * 3 / weight)


@pytest.mark.parametrize(
    ("laws", "weights", "cdf"),
    [
        ([stats.uniform(), stats.uniform()], [1, 0.7], stats.trapezoid(0.7 / 1.7, 1 / 1.7, 0, 1.7).cdf),
        ([stats.expon(), stats.expon()], [1, -1], stats.laplace().cdf),
        ([stats.gamma(2), stats.expon(), stats.gamma(1.5)], [2, 2, 2], stats.gamma(4.5, scale=2).cdf),
        ([stats.norm(), stats.expon()], [1, 2], stats.exponnorm(2).cdf),
        ([stats.randint(0, 4), stats.uniform()], [1, 1], stats.uniform(0, 4).cdf),
        (
            [stats.norm(), stats.bernoulli(0.3)],
            [1, 50],
            lambda s: 0.7 * special.ndtr(s) + 0.3 * special.ndtr(s - 50),
        ),
    ],
)
def test_a_sum_is_within_its_error_of_the_closed_form(laws, weights, cdf):
    population = d.from_independent(laws, weights, 2 * np.array(weights))
    assert interval_error(population, cdf) <= population.error <= 1e-8


def test_a_missed_tolerance_is_reported_truly():
    entry = {"distribution": "cauchy"}
    instance = load(TWO, {POPULATION: {"distribution": [entry, entry]}, "tolerance": 1e-6})
    population = instance.groups[0].population
    assert 1e-6 < interval_error(population, stats.cauchy(0, 1.5).cdf) <= population.error
    assert "short of the tolerance" in instance.notes[0]


def test_a_normal_score_has_its_closed_form():
    population = d.from_normal([1, 2], [[2, 0.5], [0.5, 1]], [0.3, -0.1], [0.9, -0.3])
    assert interval_error(population, stats.norm(0.1, 0.4).cdf) <= population.error <= 1e-8


def test_normal_strands_match_the_bivariate_normal():
    cov, weights, quality = np.array([[1, 0.3], [0.3, 2]]), np.array([1, 1]), np.array([1, -0.2])
    population = d.from_normal([0, 0], cov, weights, quality)
    # A probit label is 1 where quality exceeds a standard normal.
    joint = np.array([weights, quality]) @ cov @ np.array([weights, quality]).T + np.diag([0, 1])
    exact = stats.multivariate_normal(cov=joint).cdf([-0.4, 0])
    assert positives(population, special.ndtr, 0.4) == pytest.approx(exact, abs=2e-5)
    assert population.error is None and len(population.mass) <= 20_000


def test_independent_strands_match_an_integral_and_say_so():
    entries = [{"distribution": "beta", "a": 2, "b": 3}, "uniform"]
    curve = {"curve": "logistic", "midpoint": 0.2, "slope": 6}
    instance = load(TWO, {POPULATION: {"distribution": entries}, LIKELIHOOD: curve, "rule.weights": [1, -1]})
    exact = integrate.dblquad(
        lambda debt, x: 12 * x * (1 - x) ** 2 * special.expit(6 * (x - debt / 2 - 0.2)), 0, 1, 0, lambda x: x
    )[0]
    (found,) = instance.groups
    assert positives(found.population, found.likelihood, 0) == pytest.approx(exact, abs=1e-4)
    assert found.population.error is None and "no bound is claimed" in instance.notes[0]
    np.testing.assert_allclose([found.mean, np.diag(found.covariance)], [[0.4, 0.5], [0.04, 1 / 12]])


def test_discrepancy_measures_a_known_difference():
    first, second = d.from_cdf([0, 1], [0, 1]), d.from_cdf([0.1, 1.1], [0, 1])
    assert d.discrepancy(first, second, d.step(-1)) == pytest.approx(0.1)


@pytest.mark.parametrize("shift", [0, 0.1])
def test_discrete_families_become_atoms(shift):
    population = d.from_independent([stats.poisson(2, loc=shift), stats.poisson(3)], [1, 1], [1, 1])
    counts = np.round(population.score[:, 0] - shift).astype(int)
    mass = np.bincount(counts, population.mass)
    assert population.is_atom.all() and 0 < population.error <= 1e-8
    assert np.abs(mass - stats.poisson(5).pmf(np.arange(len(mass)))).sum() <= 2 * population.error


def test_regression_keeps_exact_moments_and_few_pieces():
    found = group(REGRESSION, {POPULATION: {"distribution": "gamma", "a": 3, "scale": 2}})
    assert (found.mean[0], found.covariance[0, 0]) == (6, 12) and len(found.population.mass) < 100


def test_discretize_reports_each_group():
    smooth = overridden({POPULATION: {"distribution": "norm"}, LIKELIHOOD: {"curve": "probit"}})
    coarse = mm.discretize(smooth, tolerance=1e-3)
    row = coarse.to_frame().loc["all"]
    assert (
        row["pieces"] == len(coarse["all"].population.mass) < 50 < mm.discretize(smooth).to_frame().iloc[0, 0]
    )
    assert 1e-4 < row["population_error"] <= 1e-3 and "likelihood error" in repr(coarse)
