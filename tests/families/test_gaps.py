"""Small versions of benchmarks/suites/gaps.py, and the likelihood against direct integration."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import saved_models
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit, logsumexp
from sklearn.base import clone

import mixtura as mx
from mixtura import _nested
from mixtura.families.responses import RESPONSES
from mixtura.families.responses.links import IDENTITY

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")
SLOPES = np.array([1.0, 0.5])


def inputs(rng, n):
    a, own = rng.normal(size=(2, n))
    return pd.DataFrame({"a": a, "b": 0.7 * a + 0.714 * own})


def outcome(rng, eta, family):
    """With the vectors that go with it."""
    response = RESPONSES[family]
    settings = {"sigma": 0.5, "df": 5.0}
    dispersions = np.array([settings.get(each.name, 8.0) for each in response.dispersions])
    trials = 12 if response.takes_trials and response.dispersions else 1
    y = response.distribution(np.asarray(eta)[None], trials, dispersions[:, None, None])
    return y.rvs((1, len(eta)), rng)[0], {"trials": trials} if trials > 1 else {}


def hidden_by(rng, X, cause, column="a"):
    """A fifth of a column, and more of it where the cause is large."""
    chance = pd.Series(np.asarray(cause)).rank(pct=True).to_numpy() ** 2
    return X.assign(**{column: X[column].mask(rng.random(len(X)) < 0.2 * chance / chance.mean())})


def mixed_table(n=400, seed=0):
    rng = np.random.default_rng(seed)
    X = inputs(rng, n).assign(size=rng.lognormal(size=n))
    X["kind"] = np.array(["p", "q", "r"])[np.digitize(X["a"] + rng.normal(size=n), [-0.5, 0.5])]
    line = X["a"] + X["size"] / 4 + (X["kind"] == "q")
    y = np.where(rng.random(n) < expit(2 * X["b"]), line, 3 - line) + rng.normal(0, 0.3, n)
    gaps = rng.random(X.shape) < 0.1
    gaps[0] = True
    return X, X.mask(gaps), y


@pytest.mark.parametrize("family", RESPONSES)
def test_slopes_stay_where_gaps_depend_on_y(family):
    rng = np.random.default_rng(0)
    X = inputs(rng, 6000)
    y, vectors = outcome(rng, X @ SLOPES, family)
    whole = mx.MixtureRegressor(1, family).fit(X, y, **vectors)
    model = mx.MixtureRegressor(1, family).fit(hidden_by(rng, X, y), y, **vectors)
    assert model.converged_
    assert_allclose(model.coef_, whole.coef_, rtol=0.05)


@pytest.mark.parametrize("model", [mx.MixtureRegressor(), mx.BayesianRidge()], ids=repr)
@pytest.mark.parametrize("noise", [1, 0.02])
def test_intervals_cover(model, noise):
    rng, slopes, rows = np.random.default_rng(1), [], []
    for _ in range(40):
        X, new = inputs(rng, 300), inputs(rng, 100)
        y, later = (rng.normal(each @ SLOPES, noise) for each in (X, new))
        table = model.fit(hidden_by(rng, X, y), y).summary().parameters.set_index("term")
        slopes += [
            *(table.loc[["a", "b"], "estimate"] - SLOPES) / table.loc[["a", "b"], "std_error"]
        ]
        low, high = model.predict_interval(new.assign(a=np.nan)).T
        rows += [*(low < later) & (later < high)]
        assert (high - low > np.diff(model.predict_interval(new)).ravel() * 1.05).all()
    assert np.sqrt(np.mean(np.square(slopes))) == pytest.approx(1, abs=0.2)
    assert np.mean(rows) == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize("shape", ["normal", "skewed", "flag", "text"])
def test_rows_with_gaps_do_not_become_a_component(shape):
    rng = np.random.default_rng(2)
    X = inputs(rng, 500)
    X["a"] = {"normal": X["a"], "skewed": np.exp(X["a"])}.get(shape, 1.0 * (X["a"] > 0))
    y = rng.normal(X @ SLOPES, 0.02)
    if shape == "text":
        X["a"] = X["a"].map({0: "no", 1: "yes"})
    model = mx.MixtureRegressor([1, 2, 3], n_init=6, random_state=0)
    assert model.fit(hidden_by(rng, X, X["b"]), y).n_components_ == 1
    assert model.sigma_ == pytest.approx(0.02, rel=0.1)
    assert not model.diagnostics_


@pytest.mark.parametrize("family", [name for name in RESPONSES if name != "student"])
def test_the_likelihood_is_the_integral_over_the_gap(family):
    rng = np.random.default_rng(3)
    X = inputs(rng, 20_000)
    y, vectors = outcome(rng, 1 + X @ SLOPES, family)
    model = mx.MixtureRegressor(1, family, standard_errors=False).fit(X, y, **vectors)
    slope, intercept = np.polyfit(X["b"], X["a"], 1)
    sd, t = np.std(X["a"] - slope * X["b"]), np.linspace(-7, 7, 1401)
    for row in range(8):
        grid = pd.DataFrame({"a": intercept + slope * X["b"][row] + sd * t, "b": X["b"][row]})
        log_weight = stats.norm.logpdf(t) + np.log(t[1] - t[0])
        one = grid[:1].assign(a=np.nan)
        at = model._log_likelihoods(model._rows(grid, np.full(len(t), y[row]), **vectors))
        found = model._log_likelihoods(model._rows(one, y[[row]], **vectors))
        assert found == pytest.approx(logsumexp(at + log_weight), abs=3e-3)
        assert model.predict(one) == pytest.approx(
            np.exp(log_weight) @ model.predict(grid), rel=2e-3
        )


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("family", RESPONSES)
def test_the_gradient_is_exact(family, grouped):
    X, gapped, _ = mixed_table(150)
    y, vectors = outcome(np.random.default_rng(4), X["a"] / 2 + (X["kind"] == "q"), family)
    if grouped:
        vectors["groups"] = np.arange(150) // 3
        gapped["b"] = X["b"].to_numpy()[vectors["groups"] * 3] + 0 * gapped["b"]
    fitted = mx.MixtureRegressor(
        2, family, gate=["b"], n_init=1, max_iter=3, random_state=0, standard_errors=False
    )
    fitted.set_params(formula="a * kind + size").fit(gapped, y, **vectors)
    model, params = fitted.fit_.model, fitted.fit_.params
    block = model.prepare(next(fitted._rows(gapped, y, **vectors).blocks(2)))
    center = _nested.flatten(params, keep=0)
    steps = 1e-5 * np.eye(len(center))
    stack = _nested.unflatten(np.vstack([center, center + steps, center - steps]), params)
    log_likelihood, sums = model.one_pass(stack, block)
    above, below = np.split((log_likelihood + model.log_prior(stack))[1:], 2)
    parts = zip((model.gate, model.family), stack, sums, strict=True)
    gradient = _nested.flatten(tuple(part.gradient(*own) for part, *own in parts))[0]
    is_closed = RESPONSES[family].link is IDENTITY or (
        "trials" not in vectors and family == "binomial"
    )
    assert_allclose(gradient, (above - below) / 2e-5, rtol=1e-5, atol=1e-5 if is_closed else 5e-3)


def test_plain_em_never_falls():
    _, gapped, y = mixed_table()
    model = mx.MixtureRegressor(2, n_init=1, random_state=0, accelerate=False).fit(gapped, y)
    assert model.converged_
    assert np.diff(model.history_).min() > -1e-9


MODELS = [
    mx.MixtureRegressor(2, gate=["b", "kind"], n_init=2, random_state=0),
    mx.MixtureRegressor(formula="a * kind + log(size) + ns(b, 3)"),
    mx.MixtureClassifier(),
    mx.BayesianRidge(),
    mx.BayesianRidge("cv"),
]


def answers(model, X):
    method = (
        model.predict_proba if isinstance(model, mx.MixtureClassifier) else model.predict_interval
    )
    return np.asarray(method(X))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_every_way_to_the_same_rows_gives_the_same_fit(model, tmp_path):
    _, gapped, y = mixed_table()
    y = y > 1.5 if isinstance(model, mx.MixtureClassifier) else y
    expected = answers(model := clone(model).fit(gapped, y), gapped)
    assert np.isfinite(expected).all()
    assert f"{gapped.isna().sum().sum()} missing cells" in str(model.summary())
    assert_allclose(answers(model, gapped[5:40]), expected[5:40], rtol=1e-9)

    mx.save(model, tmp_path / "m.mixtura")
    assert_array_equal(answers(mx.load(tmp_path / "m.mixtura"), gapped), expected)
    frame = dd.from_pandas(gapped.assign(y=y), 3)
    on_dask = clone(model).fit(frame[list(gapped)], frame["y"])
    assert_allclose(answers(on_dask, frame[list(gapped)]), expected, atol=1e-3)
    if getattr(model, "penalty", None) != "cv":  # which keeps a weighted row in one fold
        twice = np.r_[:400, :100]
        repeated = clone(model).fit(gapped.iloc[twice], y[twice])
        weighted = clone(model).fit(gapped, y, np.bincount(twice))
        assert_allclose(answers(weighted, gapped), answers(repeated, gapped), atol=1e-3)


@pytest.mark.parametrize("model", MODELS[::3], ids=repr)
def test_a_fit_without_gaps_scores_rows_with_them(model):
    X, gapped, y = mixed_table(2000)
    model = clone(model).fit(X[1000:], y[1000:])
    rows = gapped[:1000].isna().any(axis=1)
    low, high = model.predict_interval(gapped[:1000]).T
    assert np.mean(((low < y[:1000]) & (y[:1000] < high))[rows]) == pytest.approx(0.95, abs=0.025)
    assert model.predict(gapped[:1]) == pytest.approx(y.mean(), abs=0.15)  # it is all gaps
    assert "missing" not in str(model.summary())


def test_a_slice_may_hold_a_single_value():
    rng = np.random.default_rng(10)
    X = pd.DataFrame({"year": rng.integers(70, 83, 400) + 0.1, "b": rng.normal(size=400)})
    model = mx.MixtureRegressor(formula="ns(year, 3) + b").fit(X, rng.normal(X["year"]))
    assert model.predict(X[:5].assign(year=np.nan)) == pytest.approx(76, abs=1.5)


def test_a_gate_on_an_input_with_gaps_keeps_its_place():
    rng = np.random.default_rng(5)
    X = inputs(rng, 3000)
    y = rng.normal(np.where(rng.random(3000) < expit(3 * X["a"]), 2 * X["a"], -X["a"]), 0.5)
    start = {"coef": [[-1, 0], [2, 0]]}
    whole = mx.MixtureRegressor(2, gate=["a"], init=start).fit(X, y)
    model = clone(whole).fit(hidden_by(rng, X, X["b"]), y)
    assert_allclose(model.coef_[:, 0], whole.coef_[:, 0], rtol=0.05)
    assert_allclose(model.gate_coef_, whole.gate_coef_, rtol=0.05)


def test_a_level_that_occurs_only_beside_gaps_keeps_its_coefficient():
    X, _, _ = mixed_table()
    y = np.random.default_rng(6).normal(5 * (X["kind"] == "r") + X["b"], 0.1)
    model = mx.MixtureRegressor().fit(
        X.assign(size=X["size"].mask(X["kind"] == "r"), copy=X["b"]), y
    )
    found = dict(zip(model.terms_, model.coef_[0], strict=True))
    assert found["kind=r"] == pytest.approx(5, abs=0.1)
    assert [note.column for note in model.diagnostics_ if note.kind == "left_out"] == ["copy"]


@pytest.mark.parametrize("model", [mx.MixtureRegressor(), mx.BayesianRidge()], ids=repr)
def test_no_row_need_be_complete(model):
    rng = np.random.default_rng(7)
    X = rng.normal(size=(1500, 6)) + rng.normal(size=(1500, 1))
    y = rng.normal(X.sum(axis=1))
    X[np.arange(1500), np.arange(1500) % 6] = np.nan
    X = np.column_stack([X, np.full(1500, np.nan)])
    assert_allclose(model.fit(X, y).coef_.ravel(), [*np.ones(6), 0], atol=0.15)


def test_batches_with_gaps_approach_the_whole_fit():
    rng = np.random.default_rng(8)
    X = inputs(rng, 2000) + 1000
    y = rng.normal(X @ SLOPES, 0.3)
    X, model = hidden_by(rng, X, y), mx.BayesianRidge()
    X.loc[:4, "a"] = np.nan
    for rows in np.split(np.arange(2000), [5, *range(200, 2000, 200)]):
        model.partial_fit(X.iloc[rows], y[rows])
    assert_allclose(model.coef_, mx.BayesianRidge().fit(X, y).coef_, rtol=0.03)


def test_a_wide_ridge_fills_a_gap_from_columns_like_it():
    rng = np.random.default_rng(9)
    hidden = rng.normal(size=(260, 3))
    X, y = hidden @ rng.normal(size=(3, 150)) + rng.normal(0, 0.1, (260, 150)), hidden.sum(axis=1)
    X[rng.random(X.shape) < 0.2] = np.nan
    assert mx.BayesianRidge().fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.99


@pytest.mark.parametrize("name", ["mixture_regressor", "poisson_regressor", "ridge"])
def test_a_model_of_format_1_scores_rows_with_gaps(name):
    saved = Path(saved_models.__file__).parent / "io/model_file/saved/format_1"
    model = mx.load(saved / f"{name}.mixtura")
    X = saved_models.rows()[list(model.feature_names_in_)]
    vectors = {"offset": 0} if "offset" in getattr(model, "vectors_", ()) else {}
    known = model.predict(X, **vectors)
    unknown = model.predict(X.mask(np.ones(X.shape, bool)), **vectors)
    assert_allclose(unknown, known.mean(), atol=known.std() / 2)
