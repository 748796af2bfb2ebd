"""The predictive distribution: densities, quantiles, intervals and draws agree with each other."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mixtura as mx
from mixtura.data.block import Block


@pytest.fixture(scope="module")
def lines():
    X, y, *_ = mx.datasets.crossing_lines(noise=[0.1, 0.3], random_state=0)
    return mx.MixtureRegressor(2, gate="all", random_state=0).fit(X, y)


def test_density_mean_and_quantiles_agree(lines):
    y = np.linspace(-5, 5, 20_001)
    density = np.exp(lines.score_samples(np.full((len(y), 1), 0.8), y))
    cdf, levels = integrate.cumulative_trapezoid(density, y, initial=0), [0.01, 0.3, 0.9]
    assert cdf[-1] == pytest.approx(1)
    entropy = integrate.trapezoid(special.entr(density), y)
    assert lines.score_samples([[0.8]]) == pytest.approx(-entropy, abs=0.02)
    assert integrate.trapezoid(density * y, y) == pytest.approx(lines.predict([[0.8]])[0])
    # Quantiles also allow for the doubt about the parameters, which is slight here.
    found = np.interp(lines.predict_quantiles([[0.8]], levels)[0], y, cdf)
    assert found == pytest.approx(levels, abs=5e-3)
    assert found[0] < levels[0]
    assert np.interp(lines.predict([[0.8]])[0], y, density) < 1e-3  # no data lie at the mean


def test_intervals_cover_draws(lines, rng):
    X = rng.uniform(-1, 1, (20_000, 1))
    y, components = lines.sample(X)
    low, high = lines.predict_interval(X, 0.9).T
    assert ((low <= y) & (y <= high)).mean() == pytest.approx(0.9, abs=0.01)
    assert components.mean() == pytest.approx(lines.gate_proba(X)[:, 1].mean(), abs=0.01)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_quantiles_of_counts_by_brute_force(rng, family):
    X, hidden, counts = rng.normal(size=(200, 1)), np.arange(200) % 2, np.arange(300)
    vectors = {"trials": 40} if family == "binomial" else {"offset": 0.5}
    y = rng.binomial(40, 0.1 + 0.6 * hidden)
    model = mx.MixtureRegressor(2, family, random_state=0).fit(X, y, **vectors)
    fit, block = (
        model.fit_,
        Block(X.T, range(200), **{k: np.full(200, v * 1.0) for k, v in vectors.items()}),
    )
    args = fit.model.family.distribution(fit.params.components, block, fit.uncertainty).args
    widened = stats.betabinom if family == "binomial" else stats.nbinom
    each = widened.pmf(counts, *(arg[..., None] for arg in args)).cumsum(axis=-1).swapaxes(0, 1)
    for level in (0.001, 0.25, 0.6, 0.99):
        assert (
            model.predict_quantiles(X, level, **vectors).tolist()
            == (model.weights_ @ each >= level).argmax(axis=1).tolist()
        )


@pytest.mark.parametrize("shape", ["full", "tied", "diag", "spherical"])
def test_gaussian_densities_integrate_to_one_and_draws_follow_them(blobs, shape):
    model = mx.GaussianMixture(2, shape, random_state=0).fit(blobs[0] @ [[1, 0.5], [0, 1]])
    axis = np.linspace(-8, 15, 231)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    mass = np.exp(model.score_samples(grid)) * 0.01
    assert mass.sum() == pytest.approx(1)
    assert np.cov(model.sample(50_000)[0].T) == pytest.approx(
        np.cov(grid.T, aweights=mass, bias=True), rel=0.02
    )


def test_the_scorer_chooses_the_crossing_lines_in_cross_validation():
    X, y, *_ = mx.datasets.crossing_lines(random_state=0)
    pipeline = make_pipeline(StandardScaler(), mx.MixtureRegressor(n_init=4, random_state=0))
    search = GridSearchCV(
        pipeline, {"mixtureregressor__n_components": [1, 2]}, scoring=mx.log_likelihood_scorer, cv=3
    ).fit(X, y)
    one, two = search.cv_results_["mean_test_score"]
    assert one == pytest.approx(stats.norm.entropy(scale=y.std()) * -1, abs=0.05)
    assert two > one + 1


def test_a_classifier_keeps_its_labels(rng):
    X = rng.normal(size=(200, 1))
    y = np.where(rng.logistic(2 * X[:, 0]) > 0, "yes", "no")
    model = mx.MixtureClassifier().fit(X, y)
    assert model.predict([[-3], [3]]).tolist() == ["no", "yes"]
    assert set(model.sample(X)[0]) == {"no", "yes"}
    assert mx.log_likelihood_scorer(model, X, y) * 200 == pytest.approx(model.log_likelihood_)
    assert model.score_samples(X, y).sum() == pytest.approx(model.log_likelihood_)
