"""A single cloud's score must be a real log-likelihood, or it would win or lose unfairly."""

import numpy as np
import pytest
from scipy import stats

from mixtura._kernels.boxes import add_box_log_likelihood
from mixtura.groups.bumps import normal_scores
from mixtura.groups.clusters.clouds import bent_score, round_score, slanted_score
from mixtura.groups.clusters.copula import copula_score

N = 3000
CORRELATION = np.array([[1, 0.6, 0.3], [0.6, 1, -0.2], [0.3, -0.2, 1]])


def box_log_likelihood(low, high, correlation):
    add_box_log_likelihood(low, high, correlation, out := np.zeros(len(low)))
    return out.sum()


@pytest.mark.kernels
def test_values_and_gaps_have_the_normal_density(rng):
    rows = rng.normal(size=(5, 3))
    rows[0, 1] = np.nan
    expected = stats.multivariate_normal(cov=CORRELATION).logpdf(rows[1:]).sum()
    expected += stats.multivariate_normal(cov=CORRELATION[::2, ::2]).logpdf(rows[0, ::2])
    assert box_log_likelihood(rows, rows, CORRELATION) == pytest.approx(expected)


def test_a_box_has_about_its_probability():
    low, high = np.array([[-0.5, 0.0, -12]]), np.array([[1.0, 12, 0.4]])
    exact = stats.multivariate_normal(cov=CORRELATION).cdf(high[0], lower_limit=low[0])
    assert np.exp(box_log_likelihood(low, high, CORRELATION)) == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize(
    "shape",
    [stats.norm(), stats.uniform(), stats.expon(), stats.t(3), stats.gumbel_l(), stats.beta(5, 2)],
    ids=lambda shape: shape.dist.name,
)
def test_a_bump_comes_near_the_true_density(shape, rng):
    x = shape.rvs(N, random_state=rng)
    z, jacobian = normal_scores(x, 0)
    assert -0.02 < (stats.norm.logpdf(z).sum() + jacobian - shape.logpdf(x).sum()) / N < 0.005


def test_no_bump_has_two_peaks(rng):
    x = rng.normal(size=N) + rng.choice([-3, 3], N)
    z, jacobian = normal_scores(x, 0)
    truth = np.log((stats.norm.pdf(x, -3) + stats.norm.pdf(x, 3)) / 2).sum()
    assert (truth - stats.norm.logpdf(z).sum() - jacobian) / N > 0.25


def test_each_cloud_comes_near_the_true_density_of_its_kind(rng):
    turn, heavy = (
        stats.ortho_group.rvs(3, random_state=rng),
        stats.multivariate_t(shape=CORRELATION, df=3),
    )
    tails, sources, z = heavy.rvs(N, rng), rng.gamma(3, size=(3, N)), rng.normal(size=(3, N))
    banana = turn @ (z + [[0], [1], [0]] * z[0] ** 2)
    cases = [
        (round_score(tails.T, 0), heavy.logpdf(tails).sum()),
        (slanted_score(turn @ sources, 0), stats.gamma(3).logpdf(sources).sum()),
        (bent_score(banana, 0.1, np.full(N, 0.5)), stats.norm.logpdf(z).sum()),
    ]
    for score, truth in cases:
        assert -0.03 < (score - truth) / N < 0.01


def test_the_copula_of_two_ratings_comes_near_their_table(rng):
    traits = rng.multivariate_normal([0, 0], CORRELATION[:2, :2], N).T
    ratings = np.digitize(traits, [-0.5, 0.8]).astype(float)
    counts = np.unique(ratings, axis=1, return_counts=True)[1]
    assert -0.004 < (copula_score(traits[:0], ratings, 0) - counts @ np.log(counts / N)) / N <= 0
