"""Structural zeros beside a mixture of count regressions."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit

import mixtura as mx

START = {"intercept": [2.5, 0.5], "coef": [0.3, -0.5]}
COUNTS = np.arange(400)


def simulated(n=900, seed=0):
    rng = np.random.default_rng(seed)
    X, hidden = pd.DataFrame(rng.normal(size=(n, 2)), columns=["x", "z"]), rng.random(n) < 0.35
    counts = rng.poisson(np.exp(np.where(hidden, 0.5 - 0.5 * X["x"], 2.5 + 0.3 * X["x"])))
    return X, counts * (rng.random(n) > expit(-1 + X["z"].to_numpy()))


def regressor(**settings):
    settings = {"columns": ["x"], "zero_inflation": ["z"], "init": START, **settings}
    return mx.MixtureRegressor(2, "poisson", n_jobs=1, **settings)


@pytest.fixture(scope="module")
def model():
    return regressor(init=None, n_init=6, random_state=0).fit(*simulated())


def probabilities(model, X):
    """Of each count, (n, counts)."""
    share = expit(model.zero_intercept_[0] + model.zero_coef_[0, 0] * X[["z"]].to_numpy())
    rates = np.exp(model.intercept_ + X[["x"]].to_numpy() @ model.coef_.T)
    counts = stats.poisson.pmf(COUNTS[:, None], rates[:, None]) @ model.weights_
    return share * (COUNTS == 0) + (1 - share) * counts


def test_the_truth_is_found_within_its_errors(model):
    table = model.summary().parameters.set_index("term")
    truth = {"intercept": [2.5, 0.5], "x": [0.3, -0.5], "zero:intercept": -1, "zero:z": 1}
    for term, values in truth.items():
        rows = table.loc[term]
        assert (np.abs(rows["estimate"] - values) < 3.5 * rows["std_error"]).all(), term
    assert (model.n_parameters_, model.zero_terms_, model.diagnostics_) == (7, ["z"], [])
    assert "log-odds of a structural zero" in str(model.summary())


def test_predictions_follow_from_the_probabilities(model):
    X, y = simulated()
    known = probabilities(model, X)
    assert_allclose(model.score_samples(X, y), np.log(known[np.arange(len(y)), y]))
    assert_allclose(model.predict(X), known @ COUNTS)
    for level in (0.1, 0.5, 0.95):
        plain = (known.cumsum(axis=1) >= level).argmax(axis=1)
        assert (np.abs(model.predict_quantiles(X, level) - plain) <= 1).all()
    drawn, _ = model.sample(pd.concat([X] * 10), 0)
    assert (drawn == 0).mean() == pytest.approx(known[:, 0].mean(), abs=0.015)
    assert (model.tail_probability(X, y) < 0.05).mean() < 0.06


def test_weights_blocks_and_a_file_change_nothing(model, tmp_path):
    (X, y), weights = simulated(), np.arange(900) % 3
    rows, by_position = np.repeat(np.arange(900), weights), {"columns": [0], "zero_inflation": [1]}
    chunked = da.from_array(X.to_numpy()[rows], (400, 2)), da.from_array(y[rows], 400)
    assert regressor(**by_position).fit(*chunked).log_likelihood_ == pytest.approx(
        regressor().fit(X, y, weights).log_likelihood_
    )
    mx.save(model, tmp_path / "zeros.mixtura")
    back = mx.load(tmp_path / "zeros.mixtura")
    assert str(back.summary()) == str(model.summary())
    assert_array_equal(back.predict_interval(X[:9]), model.predict_interval(X[:9]))


def test_gaps_in_either_part_leave_the_estimates_near(model):
    X, y = simulated()
    X = X.mask(np.random.default_rng(1).random(X.shape) < 0.15)
    gapped = regressor().fit(X, y)
    assert_allclose(gapped.coef_, model.coef_, atol=0.1)
    assert_allclose(gapped.zero_coef_, model.zero_coef_, atol=0.15)
    low, high = gapped.predict_interval(X).T
    assert 0.95 < ((low <= y) & (y <= high)).mean() < 0.995


def test_counts_with_no_excess_of_zeros_say_so():
    X, y = np.linspace(0, 1, 300)[:, None], np.random.default_rng(0).binomial(4, 0.4, 300)
    with pytest.warns(mx.FitWarning, match="explain all the zeros"):
        model = mx.MixtureRegressor(1, "poisson", zero_inflation=True).fit(X, y)
    plain = mx.MixtureRegressor(1, "poisson").fit(X, y)
    assert model.log_likelihood_ == pytest.approx(plain.log_likelihood_, abs=1e-3)
    errors = model.summary().parameters["std_error"]
    assert_allclose(errors[:3], [*plain.summary().parameters["std_error"][:2], np.nan], rtol=1e-3)


@pytest.mark.parametrize(("family", "need"), [("gamma", "is for counts"), ("binomial", "trials")])
def test_only_counts_have_structural_zeros(family, need):
    with pytest.raises(ValueError, match=need):
        mx.MixtureRegressor(1, family, zero_inflation=True).fit([[0], [1], [2]], [1, 1, 1])
