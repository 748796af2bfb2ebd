"""Fits against likelihoods that are written out with SciPy and maximised directly."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from sklearn.mixture import GaussianMixture

import mixtura as mx
from mixtura import families


def hessian(function, at, step=1e-4):
    moves = step * np.eye(len(at))

    def corners(a, b):
        return sum(s * t * function(at + s * a + t * b) for s in (1, -1) for t in (1, -1))

    return np.array([[corners(a, b) for a in moves] for b in moves]) / (4 * step**2)


def assert_maximum(model, log_likelihood, at):
    assert log_likelihood(at) == pytest.approx(model.log_likelihood_, abs=1e-7)
    better = optimize.minimize(lambda theta: -log_likelihood(theta), at + 0.02, method="BFGS")
    assert -better.fun == pytest.approx(model.log_likelihood_, abs=1e-4)


def errors_of(model, term):
    table = model.summary().parameters
    return table[table["term"] == term]["std_error"].to_numpy()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("reg_covar", [0, 0.1])
@pytest.mark.parametrize("shape", ["full", "tied", "diag", "spherical"])
def test_plain_updates_agree_with_scikit_learn(blobs, shape, reg_covar):
    X = blobs[0] * [1, 3]
    start = mx.GaussianMixture(3, shape, n_init=1, max_iter=1, random_state=0).fit(X)
    init = {"weights": start.weights_, "means": start.means_, "covariances": start.covariances_}
    settings = {"covariance_type": shape, "max_iter": 4, "tol": 0, "reg_covar": reg_covar}
    ours = mx.GaussianMixture(3, init=init, accelerate=False, **settings).fit(X)
    theirs = GaussianMixture(
        3,
        weights_init=start.weights_,
        means_init=start.means_,
        precisions_init=start.precisions_,
        **settings,
    ).fit(X)
    for name in ("weights_", "means_", "covariances_", "precisions_"):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name))
    for name in ("score_samples", "predict_proba", "predict", "score", "bic", "aic"):
        assert getattr(ours, name)(X) == pytest.approx(getattr(theirs, name)(X))


@pytest.mark.parametrize("shape", ["full", "tied", "diag", "spherical"])
def test_missing_values_are_integrated_out(blobs, rng, shape):
    X = blobs[0] @ [[1, 0.6], [0, 2]]
    X[rng.random(X.shape) < 0.2] = np.nan
    model = mx.GaussianMixture(2, shape, random_state=0).fit(X)
    seen = ~np.isnan(X)

    def matrices(free):
        if shape in ("diag", "spherical"):
            return free.reshape(2, -1, 1) * np.eye(2)
        return np.broadcast_to(free.reshape(-1, 3)[:, [[0, 1], [1, 2]]], (2, 2, 2))

    def log_likelihood(theta):
        joint = np.log([[special.expit(theta[0])], [special.expit(-theta[0])]]) * np.ones(len(X))
        for k, (mean, cov) in enumerate(
            zip(theta[1:5].reshape(2, 2), matrices(theta[5:]), strict=True)
        ):
            for pattern in np.array([[1, 0], [0, 1], [1, 1]], dtype=bool):
                rows = (seen == pattern).all(axis=1)
                joint[k, rows] += stats.multivariate_normal.logpdf(
                    X[rows][:, pattern], mean[pattern], cov[pattern][:, pattern]
                )
        return special.logsumexp(joint, axis=0).sum()

    free = (
        model.covariances_
        if shape in ("diag", "spherical")
        else model.covariances_[..., [0, 0, 1], [0, 1, 1]]
    )
    at = np.r_[special.logit(model.weights_[0]), model.means_.ravel(), free.ravel()]
    assert model.n_parameters_ == len(at)
    assert_maximum(model, log_likelihood, at)
    known = np.sqrt(np.diag(np.linalg.inv(-hessian(log_likelihood, at))))
    assert errors_of(model, "mean(x1)") == pytest.approx(known[[2, 4]], rel=0.005)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_groups_gate_shared_offset_levels_and_weights_together(rng, family):
    group = rng.permutation(np.repeat(np.arange(80), 4))
    age, n = rng.normal(size=80), len(group)
    hidden = (rng.random(80) < special.expit(age))[group]
    X = pd.DataFrame(
        {
            "dose": rng.normal(size=n),
            "arm": rng.choice(["a", "b"], n),
            "age": age[group],
            "id": pd.Timestamp(0),
        }
    )
    offset, trials, weight = rng.normal(0, 0.3, n), rng.integers(3, 9, n), rng.integers(1, 3, n)
    treated, dose = (X.arm == "b").to_numpy(), X.dose.to_numpy()

    def outcome(eta, sigma=1.0):
        if family == "gaussian":
            return stats.norm(eta, sigma)
        return (
            stats.poisson(np.exp(eta))
            if family == "poisson"
            else stats.binom(trials, special.expit(eta))
        )

    y = outcome(np.where(hidden, 1 + dose, -dose / 2) + 0.5 * treated + offset).rvs(random_state=1)
    vectors = {"offset": offset, "groups": group.astype(str)} | (
        {"trials": trials} if family == "binomial" else {}
    )
    model = mx.MixtureRegressor(
        2, family, ["dose"], ["age"], shared=["arm"], penalty=0, random_state=0
    )
    model.fit(X, y, weight, **vectors)

    def log_likelihood(theta):
        eta = theta[:2, None] + theta[2:4, None] * dose + theta[4] * treated + offset
        rows = (
            outcome(eta, theta[7:, None]).logpdf(y)
            if family == "gaussian"
            else outcome(eta).logpmf(y)
        )
        gate = special.log_expit(np.outer([-1, 1], theta[5] + theta[6] * age))
        return special.logsumexp(
            gate + [np.bincount(group, weight * line) for line in rows], axis=0
        ).sum()

    assert model.terms_ == ["dose", "arm=b"]
    assert model.coef_[0, 1] == model.coef_[1, 1]
    at = np.r_[
        model.intercept_,
        model.coef_[:, 0],
        model.coef_[0, 1],
        model.gate_intercept_[1],
        model.gate_coef_[1],
        getattr(model, "sigma_", []),
    ]
    assert model.n_parameters_ == len(at)
    assert_maximum(model, log_likelihood, at)
    assert model.bic(X, y, sample_weight=weight, **vectors) == pytest.approx(model.bic())
    known = np.sqrt(np.diag(np.linalg.inv(-hessian(log_likelihood, at))))
    found = np.concatenate([errors_of(model, term) for term in ("dose", "arm=b", "gate:age")])
    assert found == pytest.approx(known[[2, 3, 4, 4, 6]], rel=0.005)
    for by_row in (model.responsibilities(X, y, **vectors)[:, 0], model.sample(X, **vectors)[1]):
        assert (pd.Series(by_row).groupby(group).nunique() == 1).all()


def test_mixed_columns_with_gaps(rng):
    hidden = rng.random(400) < 0.35
    X = (
        pd.DataFrame(
            {
                "height": rng.normal(3 * hidden),
                "visits": rng.poisson(1 + 4 * hidden),
                "smokes": rng.random(400) < 0.2 + 0.5 * hidden,
                "city": np.where(
                    rng.random(400) < 0.6,
                    np.where(hidden, "Oslo", "Rome"),
                    rng.choice(["Bern", "Oslo", "Rome"], 400),
                ),
            }
        )
        .astype({"visits": float, "smokes": float})
        .mask(rng.random((400, 4)) < 0.1)
    )
    model = mx.Mixture(n_components=range(1, 4), random_state=0).fit(X)
    assert [type(part) for part in model.family_.families_] == [
        families.Gaussian,
        families.Poisson,
        families.Bernoulli,
        families.Categorical,
    ]
    city = pd.Categorical(X.city).codes

    def log_likelihood(theta):
        mean, variance, rate, chance, bern, oslo = theta[1:].reshape(6, 2, 1)
        levels = np.log(np.hstack([bern, oslo, 1 - bern - oslo, np.ones((2, 1))]).clip(1e-9))
        parts = [
            stats.norm.logpdf(X.height, mean, variance**0.5),
            stats.poisson.logpmf(X.visits, rate),
            stats.bernoulli.logpmf(X.smokes, chance.clip(1e-9, 1 - 1e-9)),
            levels[:, city],
        ]
        return special.logsumexp(
            np.nansum(parts, axis=0) + special.log_expit([[theta[0]], [-theta[0]]]), axis=0
        ).sum()

    estimates = (
        model.means_,
        model.covariances_,
        model.rates_,
        model.probabilities_,
        model.level_probabilities_[:, :2].T,
    )
    at = np.concatenate([[special.logit(model.weights_[0])], *map(np.ravel, estimates)])
    assert model.n_parameters_ == len(at)
    assert_maximum(model, log_likelihood, at)
    known = np.sqrt(np.diag(np.linalg.inv(-hessian(log_likelihood, at))))
    found = np.concatenate(
        [
            errors_of(model, term)
            for term in ("rate(visits)", "p(smokes)", "p(city=Bern)", "p(city=Oslo)")
        ]
    )
    assert found == pytest.approx(known[5:], rel=0.005)
    drawn, _ = model.sample(4000)
    assert (drawn.city == "Rome").mean() == pytest.approx(
        (X.city.dropna() == "Rome").mean(), abs=0.03
    )
    assert drawn.visits.mean() == pytest.approx(X.visits.mean(), abs=0.2)


def test_a_gate_over_many_components_still_climbs_to_the_maximum(rng):
    x, hidden = rng.normal(size=(3000, 1)), rng.integers(14, size=3000)
    y = rng.normal(20 * hidden)
    model = mx.MixtureRegressor(
        14, gate="all", penalty=0, init={"intercept": 20 * np.arange(14), "sigma": 1}
    ).fit(x, y)
    score = (np.eye(14)[hidden] - model.gate_proba(x)).T @ np.c_[np.ones(3000), x]
    assert score == pytest.approx(0, abs=0.01)


def test_a_large_table_is_finished_on_all_its_rows():
    X, _, _, truth = mx.datasets.gaussian_mixture(60_000, random_state=0)
    model, known = (
        mx.GaussianMixture(range(2, 5), random_state=0).fit(X),
        mx.GaussianMixture(3, init=truth).fit(X),
    )
    assert model.log_likelihood_ == pytest.approx(known.log_likelihood_, abs=1e-4)
    assert model.score(X) * len(X) == pytest.approx(model.log_likelihood_)


@pytest.mark.parametrize("relative", [False, True])
def test_the_errors_of_a_familys_own_terms_follow_the_delta_method(rng, relative):
    class Compared(mx.families.Poisson):
        def terms(self, params):
            [rate] = super().terms(params)
            return [rate, mx.families.Term("own", 2 * rate.values - relative * rate.values[0])]

    counts = rng.poisson(np.repeat([2, 60], [300, 100]))[:, None]
    fit = mx.Mixture(Compared(), 2, random_state=0).fit(counts).fit_
    (low, high), own = fit.errors[1:]
    assert own == pytest.approx([(2 - relative) * low, np.hypot(2 * high, relative * low)], 1e-3)
