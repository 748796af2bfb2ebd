"""The contract of a response, which every entry of the registry is held to."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from row_terms import row_terms

import mixtura as mx
from mixtura.families.responses import RESPONSES
from mixtura.families.responses.dispersions import Width

pytestmark = pytest.mark.parametrize("response", RESPONSES.values(), ids=RESPONSES)

TRIALS = 30
INTERCEPT, SLOPE = np.array([2.6, 0.2]), np.array([0.3, -0.4])


def typical(response):
    """Dispersions (d, 1, 1) that keep two components apart."""
    values = [0.3 ** (1 / d.power) if isinstance(d, Width) else 6.0 for d in response.dispersions]
    return np.reshape(values, (-1, 1, 1))


def vectors(response):
    return {"trials": TRIALS} if response.takes_trials else {}


def distribution(response, eta, dispersions):
    return response.distribution(eta, TRIALS if response.takes_trials else 1, dispersions)


def log_density(response, eta, y, dispersions):
    known = distribution(response, eta, dispersions)
    return (known.family.logpmf if response.discrete else known.family.logpdf)(y, *known.args)


def simulated(response, n=400, seed=0):
    rng = np.random.default_rng(seed)
    x, hidden = rng.normal(size=n), (rng.random(n) < 0.35).astype(int)
    eta = (INTERCEPT[hidden] + SLOPE[hidden] * x)[None]
    [y] = distribution(response, eta, typical(response)).rvs((1, n), rng)
    return pd.DataFrame({"x": x}), pd.Series(y, name="outcome")


def regressor(response, **settings):
    start = {"intercept": INTERCEPT, "coef": SLOPE}
    return mx.MixtureRegressor(2, response.name, **{"init": start, "n_jobs": 1, **settings})


@pytest.mark.parametrize("factor", [0.2, 1, 30])
def test_the_formula_and_its_derivatives_are_those_of_its_distribution(response, factor):
    rng, dispersions = np.random.default_rng(0), typical(response) * factor
    eta = rng.normal(0, 2, (1, 100))
    y = distribution(response, eta, typical(response)).rvs(eta.shape, rng)[0] * 1.0
    trials = np.full(100, float(TRIALS))
    read = y if response.discrete else response.link(y)
    line = dispersions.reshape(1, -1)
    terms = row_terms(response, eta, read, trials, line)

    def known(shift=0.0, logs=0.0):
        return log_density(response, eta + shift, y, dispersions * np.exp(logs))

    constant = response.log_constant(y, trials)
    assert_allclose(terms[0] + (0 if constant is None else constant), known(), atol=1e-9)
    assert_allclose(terms[1], (known(1e-5) - known(-1e-5)) / 2e-5, rtol=1e-5, atol=1e-6)
    assert (terms[2] >= 0).all()
    if response.true_curvature:
        assert_allclose(terms[2], (2 * known() - known(1e-3) - known(-1e-3)) / 1e-6, 1e-4, 1e-5)
    for j, each in enumerate(response.dispersions):
        nudge = 1e-5 * np.eye(len(dispersions))[j, :, None, None]
        slope = (known(logs=nudge) - known(logs=-nudge)) / 2e-5
        assert_allclose(each.slope(*terms[3 + 2 * j :][:2]), slope, rtol=1e-5, atol=1e-6)


def test_the_search_finds_the_truth_within_its_errors(response):
    X, y = simulated(response, 1500)
    model = regressor(response, init=None, n_init=6, random_state=0).fit(X, y, **vectors(response))
    table = model.summary().parameters.set_index("term")
    truth = {"intercept": INTERCEPT, "x": SLOPE}
    truth |= dict(zip([d.name for d in response.dispersions], typical(response).flat, strict=True))
    for term, values in truth.items():
        rows = table.loc[term]
        assert (np.abs(rows["estimate"] - values) < 4 * rows["std_error"]).all(), term
    assert (np.diff(model.history_) > -1e-9).all()
    assert model.converged_


def test_the_likelihood_has_all_its_constants(response):
    (X, y), offset = simulated(response), np.linspace(-0.05, 0.05, 400)
    model = regressor(response).fit(X, y, offset=offset, **vectors(response))
    eta = model.intercept_[:, None] + model.coef_ @ X.to_numpy().T + offset
    dispersions = np.array([getattr(model, f"{d.name}_") for d in response.dispersions])[..., None]
    densities = np.exp(log_density(response, eta, y.to_numpy(), dispersions))
    assert model.log_likelihood_ == pytest.approx(np.log(model.weights_ @ densities).sum())
    means = model.predict_components(X, offset=offset, **vectors(response))
    known = distribution(response, eta, dispersions)
    assert_allclose(means.T, known.family.mean(*known.args))


def test_weights_repeat_rows_and_blocks_add_up(response):
    (X, y), weights = simulated(response), np.arange(400) % 3
    X, y, rows = X.to_numpy(), y.to_numpy(), np.repeat(np.arange(400), weights)
    weighted = regressor(response).fit(X, y, weights, **vectors(response))
    chunked = da.from_array(X[rows], (150, 1)), da.from_array(y[rows], 150)
    for table in [(X[rows], y[rows]), chunked]:
        repeated = regressor(response).fit(*table, **vectors(response))
        assert repeated.log_likelihood_ == pytest.approx(weighted.log_likelihood_, abs=1e-5)
        assert_allclose(repeated.coef_, weighted.coef_, atol=1e-3)


def test_a_saved_model_comes_back(response, tmp_path):
    (X, y), given = simulated(response), vectors(response)
    model = regressor(response, gate="all").fit(X, y, **given)
    mx.save(model, tmp_path / "model.mixtura")
    back = mx.load(tmp_path / "model.mixtura")
    assert str(back.summary()) == str(model.summary())
    assert_array_equal(
        back.predict_interval(X[:9], **given), model.predict_interval(X[:9], **given)
    )


def test_its_intervals_hold_its_own_draws(response):
    (X, y), given = simulated(response, 1500), vectors(response)
    model = regressor(response).fit(X, y, **given)
    drawn, _ = model.sample(X, 0, **given)
    low, high = model.predict_interval(X, 0.8, **given).T
    assert ((low <= drawn) & (drawn <= high)).mean() > 0.77
    assert ((low < drawn) & (drawn < high)).mean() < 0.83


def test_rows_far_beyond_the_fitted_ones_get_finite_answers(response):
    (X, y), given = simulated(response), vectors(response)
    model = regressor(response).fit(X, y, **given)
    far = pd.DataFrame({"x": np.outer([70, 200, 1e4, 1e100], [1, -1]).ravel()})
    means = model.predict_components(far, **given)
    low, high = model.predict_interval(far, **given).T
    assert np.isfinite([*means.T, low, high, model.sample(far, 0, **given)[0]]).all()
    assert np.isfinite(model.score_samples(far[:3], **given)).all()
    # Each end belongs to the component on its side, however far apart they are.
    assert (low <= means.min(axis=1) + 1).all()
    assert (high >= means.max(axis=1) - 1).all()


def test_a_value_outside_its_support_is_named(response):
    X, y = simulated(response)
    outside = log_density(response, np.zeros((1, 1)), -0.5, typical(response)) == -np.inf
    y = y.astype(float).mask(y.index == 7, -0.5 if outside else np.inf)
    with pytest.raises(ValueError, match=r"'outcome'.*row 7"):
        regressor(response).fit(X, y, **vectors(response))
