"""Bayesian ridge against published figures, scikit-learn and the formulas written out in full."""

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose
from scipy.stats import linregress, multivariate_normal, norm, t
from sklearn import linear_model
from sklearn.datasets import load_diabetes
from sklearn.model_selection import KFold, PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

# Inputs are standardised with divisor n, and the noise is fixed at the least-squares mean square.
# The evidence is the density of the centred target. The reference treats the intercept as known.
HOUSING = reference.expected("bayesian_ridge_housing")
GRID = np.logspace(-2, 3, 40)


@pytest.fixture(scope="module")
def housing():
    train, test = (np.loadtxt(reference.outside(f"housing_{s}.txt")) for s in ("train", "test"))
    return train[:, :-1], train[:, -1], test[:, :-1], test[:, -1]


def test_housing_posterior_and_intervals(housing):
    X, y, X_test, y_test = housing
    wanted, noise = HOUSING["at_lambda_5"], HOUSING["sigma2"]
    model = mx.BayesianRidge(5, noise).fit(X, y)
    assert_allclose(model.coef_ * X.std(axis=0), wanted["posterior_mean"], rtol=1e-8)
    sd = np.sqrt(model.coef_covariance_.diagonal())
    assert_allclose(sd * X.std(axis=0), wanted["posterior_sd"], rtol=1e-8)
    assert model.log_evidence_ == pytest.approx(wanted["log_evidence"], abs=1e-5)
    mean, std = model.predict(X_test[:5], return_std=True)
    assert_allclose(mean, wanted["first_5_test_means"], rtol=1e-8)
    assert_allclose(std**2, np.square(wanted["first_5_test_sds"]) + noise / 433, rtol=1e-8)
    low, high = model.predict_interval(X_test).T
    assert ((low <= y_test) & (y_test <= high)).sum() == 70


def test_housing_curves(housing):
    X, y, X_test, y_test = housing
    folds = PredefinedSplit(pd.read_csv(reference.outside("housing_train_folds.csv"))["fold"])
    model = mx.BayesianRidge("cv", HOUSING["sigma2"], cv=folds, penalties=GRID).fit(X, y)
    curves = HOUSING["curves"]
    assert_allclose(model.curves_["log_evidence"], curves["log_evidence"], rtol=1e-8)
    assert_allclose(model.curves_["cv_mse"], curves["cv_mse_per_fold_scaling"], rtol=1e-8)
    errors = (model.predict_path(X_test) - y_test[:, None]) ** 2
    assert_allclose(errors.mean(axis=0), curves["test_mse"], rtol=1e-8)
    assert model.penalty_ == GRID[20]
    assert model.set_params(penalty="evidence").fit(X, y).penalty_ == pytest.approx(4.92, abs=0.005)


@pytest.mark.parametrize("noise", ["fixed", "free"])
def test_housing_evidence_maximum(housing, noise):
    wanted = HOUSING[f"continuous_evidence_maximum_sigma2_{noise}"]
    model = mx.BayesianRidge(noise_variance=HOUSING["sigma2"] if noise == "fixed" else None)
    model.fit(*housing[:2])
    assert model.penalty_ == pytest.approx(wanted["lambda"], rel=1e-5)
    assert model.log_evidence_ == pytest.approx(wanted["log_evidence"], abs=1e-5)
    assert model.diagnostics_ == []


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_agrees_with_scikit_learn(fit_intercept):
    X, y = load_diabetes(return_X_y=True)
    flat = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    peer = linear_model.BayesianRidge(tol=1e-12, fit_intercept=fit_intercept, **flat).fit(X, y)
    model = mx.BayesianRidge(standardize=False, fit_intercept=fit_intercept).fit(X, y)
    assert_allclose(model.coef_, peer.coef_, rtol=1e-7)
    assert_allclose(model.coef_covariance_, peer.sigma_, rtol=1e-7)
    assert model.penalty_ == pytest.approx(peer.lambda_ / peer.alpha_)
    assert model.noise_variance_ == pytest.approx(1 / peer.alpha_)


@pytest.mark.parametrize("shape", [(50, 4), (8, 15), (16, 15), (17, 15)])
def test_joint_posterior_with_a_flat_intercept(shape):
    rng = np.random.default_rng(0)
    X, y, new = rng.normal(3, 2, shape), rng.normal(size=shape[0]), rng.normal(size=(6, shape[1]))
    model = mx.BayesianRidge(2.5, 0.3).fit(X, y)
    A, B = (np.column_stack([np.ones(len(x)), x]) for x in (X, new))
    covariance = 0.3 * np.linalg.inv(A.T @ A + 2.5 * np.diag([0, *X.var(axis=0)]))
    mean = covariance @ A.T @ y / 0.3
    std = np.sqrt(0.3 + np.einsum("ij,jk,ik->i", B, covariance, B))
    assert_allclose([model.intercept_, *model.coef_], mean)
    assert_allclose(model.coef_covariance_, covariance[1:, 1:])
    assert_allclose(model.summary().parameters["std_error"], np.sqrt(covariance.diagonal()))
    assert_allclose(model.predict(new, return_std=True), [B @ mean, std])
    assert_allclose(model.score_samples(new, y[:6]), norm.logpdf(y[:6], B @ mean, std))
    assert_allclose(model.predict_interval(new, 0.8).T, norm.interval(0.8, B @ mean, std))
    draws = np.column_stack(model.sample_posterior(20_000, random_state=0))
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), (draws - mean).T)
    assert_allclose(whitened @ whitened.T / len(draws), np.eye(len(mean)), atol=0.05)


def test_more_columns_than_rows_without_an_intercept():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8, 15))
    y = X[:, 0] + rng.normal(0, 0.1, 8)
    model = mx.BayesianRidge(standardize=False, fit_intercept=False).fit(X, y)
    noise, prior = 1 / model.noise_variance_, model.penalty_ / model.noise_variance_
    wanted = np.linalg.inv(prior * np.eye(15) + noise * X.T @ X)
    assert_allclose(model.coef_covariance_, wanted, atol=1e-7)
    marginal = multivariate_normal(cov=np.eye(8) / noise + X @ X.T / prior)
    assert model.log_evidence_ == pytest.approx(marginal.logpdf(y), abs=1e-4)


def test_intervals_hold_on_a_wide_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1100, 5)) @ rng.normal(size=(5, 3000)) + rng.normal(0, 0.1, (1100, 3000))
    y = X[:, :50].mean(axis=1) + rng.normal(0, 0.2, 1100)
    model = mx.BayesianRidge().fit(X[:100], y[:100])
    low, high = model.predict_interval(X[100:]).T
    assert np.sqrt(model.noise_variance_) == pytest.approx(0.2, rel=0.25)
    assert np.mean((low < y[100:]) & (y[100:] < high)) == pytest.approx(0.95, abs=0.04)


@pytest.mark.parametrize("shape", [(3000, 100), (20, 30)])
def test_cross_validation_scales_inside_each_fold(shape):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=shape)
    X[1:, 0] = 1  # constant whenever the first row is held out
    y = X[:, 1] + rng.normal(size=len(X))
    folds, penalties = KFold(4, shuffle=True, random_state=0), [0.1, 300]
    curve = mx.BayesianRidge("cv", cv=folds, penalties=penalties).fit(X, y).curves_["cv_mse"]
    for penalty, error in zip(penalties, curve, strict=True):
        peer = make_pipeline(StandardScaler(), linear_model.Ridge(penalty))
        scores = cross_val_score(peer, X, y, cv=folds, scoring="neg_mean_squared_error")
        assert error == pytest.approx(-scores.mean())


def test_unscaled_columns_of_very_different_sizes():
    rng = np.random.default_rng(0)
    Z, sizes = rng.normal(size=(200, 40)), rng.permutation(np.logspace(-3, 14, 40))
    y = Z.sum(axis=1) + rng.normal(size=200)
    model = mx.BayesianRidge(1e-4, standardize=False).fit(Z * sizes, y)
    Z -= Z.mean(axis=0)
    wanted = np.linalg.solve(Z.T @ Z + np.diag(1e-4 / sizes**2), Z.T @ y)
    assert_allclose(model.coef_ * sizes, wanted, rtol=1e-8)


def test_no_penalty_is_least_squares():
    X, y = load_diabetes(return_X_y=True)
    assert_allclose(
        mx.BayesianRidge(0).fit(X, y).coef_, linear_model.LinearRegression().fit(X, y).coef_
    )
    with pytest.raises(ValueError, match="positive penalty"):
        mx.BayesianRidge(0).fit(np.c_[X, X[:, 0]], y)


@pytest.mark.parametrize(
    "settings", [{}, {"standardize": False}, {"fit_intercept": False}, {"penalty": 1e-9}]
)
@pytest.mark.parametrize("columns", ["a", "abc", "abck", "abcs", "abckst"])
def test_many_rows_get_the_deviations_that_few_do(columns, settings):
    rng = np.random.default_rng(0)
    a, b, c, noise = rng.normal(size=(4, 12_000))
    table = {"a": a, "b": 1e6 * b, "c": 1e-3 * c + 5, "k": 2.0, "s": a + c}
    X = pd.DataFrame(table | {"t": rng.choice(list("uvw"), len(a))})[list(columns)]
    model = mx.BayesianRidge(**settings).fit(X[:40], (a + b + noise)[:40])
    X = X.replace({"w": "unseen"}).assign(a=3 * a)
    many, few = model.predict(X, return_std=True), model.predict(X[-500:], return_std=True)
    assert_allclose(np.array(many)[:, -500:], few, rtol=1e-8)


def test_intervals_without_a_penalty_are_those_of_least_squares():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 9))
    model, line = mx.BayesianRidge(0).fit(x[:, None], y), linregress(x, y)
    slope = model.summary().parameters.iloc[1]
    assert_allclose([slope["low"], slope["high"]], t.interval(0.95, 7, line.slope, line.stderr))
    scale = np.hypot(line.intercept_stderr, line.stderr * np.sqrt(9 * x.var()))
    assert_allclose(model.predict_interval([[0]])[0], t.interval(0.95, 7, line.intercept, scale))
    draws = model.sample_posterior(40_000, random_state=0)[1]
    assert np.mean((slope["low"] < draws) & (draws < slope["high"])) == pytest.approx(
        0.95, abs=5e-3
    )


@pytest.mark.parametrize("penalty", ["evidence", "cv", 0.01])
@pytest.mark.parametrize(("n", "d"), [(12, 4), (60, 20), (50, 40)])
def test_intervals_cover_with_few_rows_for_the_columns(n, d, penalty):
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        X = rng.normal(size=(n + 200, d))
        y = X @ rng.normal(size=d) + rng.normal(size=len(X))
        low, high = mx.BayesianRidge(penalty, cv=5).fit(X[:n], y[:n]).predict_interval(X[n:]).T
        covered.append(np.mean((low < y[n:]) & (y[n:] < high)))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)
