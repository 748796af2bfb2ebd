"""Intervals allow for what few rows leave unknown, and a regression says what it cannot explain."""

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose
from scipy import stats

import mixtura as mx
from mixtura.families.responses.doubt import beta_binomial

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")


def least_squares(X, y):
    """Coefficients, their covariance, the unbiased variance and its degrees of freedom."""
    df = len(y) - X.shape[1]
    coef, [squares], *_ = np.linalg.lstsq(X, y)
    return coef, squares / df * np.linalg.inv(X.T @ X), squares / df, df


def kinds(model):
    return [finding.kind for finding in model.diagnostics_]


@pytest.mark.parametrize("errors", [True, False])
def test_one_line_has_the_prediction_interval_of_least_squares(rng, errors):
    X, y, new = rng.normal(size=(60, 20)), rng.normal(5, 3, 60), rng.normal(size=(9, 20))
    coef, covariance, variance, df = least_squares(np.c_[np.ones(60), X], y)
    z = np.c_[np.ones(9), new]
    known = stats.t.interval(0.95, df, z @ coef, np.sqrt(variance + (z @ covariance * z).sum(1)))
    model = mx.MixtureRegressor(standard_errors=errors).fit(X, y)
    assert_allclose(model.predict_interval(new).T, known)


def test_one_line_has_the_confidence_intervals_of_least_squares(rng):
    X, y = rng.normal(size=(60, 20)), rng.normal(5, 3, 60)
    coef, covariance, variance, df = least_squares(np.c_[np.ones(60), X], y)
    found = mx.MixtureRegressor().fit(X, y).summary().parameters[["low", "high"]].to_numpy()
    known = stats.t.interval(0.95, df, coef, np.sqrt(np.diag(covariance)))
    assert_allclose(found[:21].T, known, atol=1e-4)
    assert_allclose(
        found[21], np.sqrt(variance * df / stats.chi2.isf([0.025, 0.975], df)), rtol=0.03
    )


def test_the_mean_of_a_few_rows_has_the_interval_of_t(rng):
    x = rng.normal(size=8)
    mean = mx.GaussianMixture().fit(x[:, None]).summary().parameters.iloc[0]
    known = stats.ttest_1samp(x, 0).confidence_interval()
    assert_allclose([mean["low"], mean["high"]], known, atol=1e-4)


def test_tips_are_not_taken_for_several_exact_lines():
    tips = pd.read_csv(reference.outside("office/tips.csv"))
    model = mx.MixtureRegressor([1, 2, 5], random_state=4).fit(
        tips.drop(columns="tip"), tips["tip"]
    )
    assert model.sigma_.min() > 0.3


def test_a_line_through_rounded_outcomes_cannot_close_in_on_one_value(rng):
    X = rng.normal(size=(300, 1))
    y = np.round(3 * rng.normal(2 + 0.1 * X[:, 0], 0.35)) / 3
    model = mx.MixtureRegressor(range(1, 4), random_state=0).fit(X, y)
    assert model.n_components_ == 1
    assert model.selection_["log_likelihood"].max() < 0


def test_shared_coefficients_pool_what_the_components_know(rng):
    X, hidden, new = rng.normal(size=(40, 6)), np.arange(40) < 25, rng.normal(size=(5, 6))
    y = 100 * hidden + rng.normal(size=40)
    start = {"intercept": [100, 0], "sigma": 1}
    model = mx.MixtureRegressor(2, variance="shared", shared=[1, 2, 3, 4, 5], init=start).fit(X, y)

    def terms(X, first):
        own = np.c_[np.ones(len(X)), X[:, 0]]
        return np.c_[own * first[:, None], own * ~first[:, None], X[:, 1:]]

    coef, covariance, variance, df = least_squares(terms(X, hidden), y)
    z = terms(new, np.ones(5, bool))
    known = stats.t.ppf(0.9, df, z @ coef, np.sqrt(variance + (z @ covariance * z).sum(1)))
    assert_allclose(model.predict_quantiles(new, 1 - 0.1 * 25 / 40), known)


@pytest.mark.parametrize("family", ["poisson", "binomial", "ridge"])
def test_intervals_cover_new_rows_where_columns_are_many(family):
    covered, given = [], {"trials": 500} if family == "binomial" else {}
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(260, 25)), rng.binomial(500, 0.3, 260)
        y = rng.poisson(300, 260) if family == "poisson" else y
        model = mx.BayesianRidge(0) if family == "ridge" else mx.MixtureRegressor(1, family)
        low, high = model.fit(X[:60], y[:60], **given).predict_interval(X[60:], **given).T
        covered.append((low <= y[60:]) & (y[60:] <= high))
    assert 0.925 < np.mean(covered) < 0.975


@pytest.mark.parametrize(("eta", "concentration"), [(0, 0.5), (-3, 4), (1, 1e4), (4, 30)])
def test_beta_binomial_probabilities_agree_with_scipy(eta, concentration):
    ours, counts = beta_binomial(400, np.array(eta), concentration), np.arange(0, 401, 16)
    known, levels = stats.betabinom(*ours.args), [0.001, 0.3, 0.975]
    assert_allclose(ours.cdf(counts), known.cdf(counts), rtol=1e-8, atol=1e-190)
    assert_allclose(ours.sf(counts), known.sf(counts), atol=1e-9)
    assert [ours.ppf(level) for level in levels] == known.ppf(levels).tolist()


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_overdispersion_is_named_and_sound_counts_pass(family):
    def found(spread, seed):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(150, 2))
        rate = np.exp(1 + 0.5 * X[:, 0] + rng.normal(0, spread, 150))
        if family == "poisson":
            return mx.MixtureRegressor(1, family).fit(X, rng.poisson(rate))
        return mx.MixtureRegressor(1, family).fit(X, rng.binomial(20, 1 / (1 + rate)), trials=20)

    [finding] = found(0.7, 0).diagnostics_
    wider = {"poisson": "negative_binomial", "binomial": "beta_binomial"}[family]
    assert (finding.kind, finding.remedy) == ("overdispersed", f"Use family={wider!r}.")
    assert sum(bool(kinds(found(0, seed))) for seed in range(40)) <= 1


@pytest.mark.parametrize(
    ("rare", "withheld"),
    [("c", ["site=c"]), ("a", ["intercept", "site=b", "site=c"])],
)
def test_a_level_that_a_component_never_sees_is_named_and_withheld(rng, rare, withheld):
    subject = np.repeat(np.arange(60), 5)
    first, x = subject < 40, rng.normal(size=300)
    common = [level for level in "abc" if level != rare]
    site = np.where(first, rng.choice(list("abc"), 300), rng.choice(common, 300))
    X, y = pd.DataFrame({"x": x, "site": site}), np.where(first, x, 6 - x) + rng.normal(size=300)
    model = mx.MixtureRegressor(2, random_state=0, n_init=4).fit(X, y, groups=subject)
    [finding] = model.diagnostics_
    assert (finding.kind, finding.component, finding.column) == ("undetermined", 1, "site")
    assert repr(rare) in finding
    table = model.summary().parameters
    assert table.loc[table["std_error"].isna(), "term"].tolist() == withheld
    assert table["std_error"].max() < 0.3
    assert np.abs(model.predict_interval(X)).max() < 50
