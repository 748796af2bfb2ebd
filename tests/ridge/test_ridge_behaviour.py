"""Bayesian ridge on awkward tables, in batches, and as a scikit-learn estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

import mixtura as mx
from mixtura.families.gaps import normal
from mixtura.ridge import gaps
from mixtura.ridge import scatter as ridge_scatter
from mixtura.ridge.folds import dealt

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")
either_choice = pytest.mark.parametrize("penalty", ["evidence", "cv"])


@pytest.fixture
def line():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3))
    return X, X @ [1, -2, 0.5] + rng.normal(0, 0.3, 60)


@pytest.fixture
def towns():
    rng = np.random.default_rng(0)
    town = np.repeat(["Oslo", "Rome", "Bern"], 30)
    X = pd.DataFrame({"town": town, "age": rng.normal(40, 10, 90)})
    return X, 0.1 * X["age"] + 2 * (town == "Rome") + rng.normal(0, 0.3, 90)


def assert_same_fit(model, wanted, X):
    assert_allclose(model.coef_, wanted.coef_, rtol=1e-7)
    assert_allclose(
        model.predict(X, return_std=True), wanted.predict(X, return_std=True), rtol=1e-7
    )
    assert model.log_evidence_ == pytest.approx(wanted.log_evidence_, abs=1e-6)


@parametrize_with_checks(
    [mx.BayesianRidge(), mx.BayesianRidge("cv", cv=3), mx.BayesianRidge(1.0, standardize=False)]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@either_choice
@pytest.mark.parametrize("unit", [1e-100, 1e6, 1e100])
def test_units_do_not_matter(line, penalty, unit):
    X, y = line
    plain, sizes = mx.BayesianRidge(penalty).fit(X, y), np.array([1e-9, 1, 1e12])
    scaled = mx.BayesianRidge(penalty).fit(X * sizes, y * unit)
    assert_allclose(scaled.coef_ * sizes / unit, plain.coef_)
    assert scaled.score(X * sizes, y * unit) > 0.95
    assert scaled.diagnostics_ == []


@pytest.mark.parametrize(("offset", "tolerance"), [(1000, 1e-9), (1.7e9, 1e-5)])
def test_origins_do_not_matter(line, offset, tolerance):
    X, y = line
    mean, std = mx.BayesianRidge().fit(X + offset, y + offset).predict(X + offset, return_std=True)
    wanted = mx.BayesianRidge().fit(X, y).predict(X, return_std=True)
    assert_allclose([mean - offset, std], wanted, rtol=0, atol=tolerance)


def test_weights_are_repetitions(line):
    X, y = line
    weights = np.random.default_rng(1).integers(0, 4, 60)
    repeated = mx.BayesianRidge().fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_same_fit(mx.BayesianRidge().fit(X, y, weights), repeated, X)
    assert mx.BayesianRidge().fit(X, y, np.arange(60) < 25).diagnostics_ == []
    with pytest.raises(ValueError, match="scale them to a mean of 1"):
        mx.BayesianRidge().fit(X, y, np.full(60, 1 / 60))


@either_choice
@pytest.mark.parametrize("value", [3.5, 0.1, 0.0])
def test_constant_target(line, penalty, value):
    with pytest.warns(mx.FitWarning, match="target is constant"):
        model = mx.BayesianRidge(penalty).fit(line[0], np.full(60, value))
    mean, std = model.predict(line[0], return_std=True)
    assert_array_equal(mean, value)
    assert ((std > 0) & (std < 1e-9)).all()


def test_a_constant_column_is_named_and_changes_nothing(line):
    X, y = line
    with pytest.warns(mx.FitWarning, match="Column 3 is constant"):
        model = mx.BayesianRidge().fit(np.c_[X, np.full(60, 0.1)], y)
    wanted = mx.BayesianRidge().fit(X, y).predict(X, return_std=True)
    assert_allclose(model.predict(np.c_[X, np.full(60, 99)], return_std=True), wanted)
    assert_allclose(mx.BayesianRidge().fit(np.ones((60, 2)), y).predict([[0, 5]]), y.mean())


def test_equal_columns_share_their_effect(line):
    X, y = line
    model = mx.BayesianRidge().fit(np.c_[X, X[:, 0]], y)
    assert model.coef_[0] == pytest.approx(model.coef_[3])
    assert model.coef_[0] == pytest.approx(0.5, abs=0.05)
    assert model.diagnostics_ == []


def test_suspect_fits_are_reported(line):
    X, y = line
    with pytest.warns(mx.FitWarning, match="passes through every row"):
        assert_allclose(mx.BayesianRidge().fit(X, X @ [1, 2, 3]).coef_, [1, 2, 3])
    with pytest.warns(mx.FitWarning, match="degrees of freedom"):
        mx.BayesianRidge().fit(X[:8], y[:8])
    with pytest.warns(mx.FitWarning, match="No linear effect"):
        mx.BayesianRidge().fit(np.r_[X, -X], np.r_[y, y])
    with pytest.warns(mx.FitWarning, match="at an end"):
        mx.BayesianRidge(penalties=[10, 100]).fit(X, y)


def test_every_level_is_shrunk_alike(towns):
    X, y = towns
    model = mx.BayesianRidge(3).fit(X, y)
    assert model.terms_ == ["town=Bern", "town=Oslo", "town=Rome", "age"]
    terms = np.c_[pd.get_dummies(X["town"]), X["age"] / X["age"].std(ddof=0)].astype(float)
    assert_allclose(model.predict(X), Ridge(3).fit(terms, y).predict(terms))


def test_an_unseen_level_has_the_spread_of_the_others(towns):
    X, y = towns
    known = (X["town"] != "Bern").to_numpy()
    _, std = mx.BayesianRidge().fit(X[known], y[known]).predict(X, return_std=True)
    assert std[~known].min() > 2 * std[known].max()


@either_choice
@pytest.mark.parametrize("size", [1, 7, 40])
def test_batches_give_the_whole_fit(towns, penalty, size):
    X, y = towns
    weights, model = 1 + np.arange(90) % 3, mx.BayesianRidge(penalty, cv=4)
    for at in range(0, 90, size):
        model.partial_fit(X[at : at + size], y[at : at + size], weights[at : at + size])
    whole = mx.BayesianRidge(penalty, cv=4).fit(X, y, weights)
    assert_same_fit(model, whole, X)
    assert_allclose(model.curves_, whole.curves_, rtol=1e-7)


def test_a_refused_batch_loses_nothing(towns):
    X, y = towns
    model = mx.BayesianRidge().fit(X[:50], y[:50])
    with pytest.raises(mx.RowError, match="column 'age' has inf in row 0"):
        model.partial_fit(X[50:].assign(age=np.inf), y[50:])
    assert_same_fit(model.partial_fit(X[50:], y[50:]), mx.BayesianRidge().fit(X, y), X)


@either_choice
def test_threads_and_passes_change_no_bit(penalty, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 20))
    y = X[:, 0] + rng.normal(size=len(X))
    one = mx.BayesianRidge(penalty, n_jobs=1).fit(X, y)
    monkeypatch.setattr(ridge_scatter, "PASS_CELLS", 1500)
    three = pickle.loads(pickle.dumps(mx.BayesianRidge(penalty, n_jobs=3).fit(X, y)))
    assert_array_equal(one.predict(X, return_std=True), three.predict(X, return_std=True))
    assert_array_equal(one.curves_, three.curves_)
    X[31_234, 7] = np.inf
    with pytest.raises(mx.RowError, match="column 7 has inf in row 31234"):
        one.fit(X, y)


def test_dealt_folds_are_even_and_follow_no_period():
    rows = np.arange(10_000)
    table = pd.crosstab(dealt(10, 0, rows), rows % 10).to_numpy()
    assert (table.sum(axis=1) == 1000).all()
    assert table.min() > 70


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"penalty": "auto"}, "'evidence' or 'cv'"),
        ({"penalty": -1}, "penalty must be"),
        ({"noise_variance": 0}, "noise_variance must be"),
        ({"penalties": [1, 0]}, "penalties must be"),
        ({"penalty": "cv", "cv": 1}, "cv must be"),
        ({"penalty": "cv", "cv": ShuffleSplit(random_state=0)}, "each row once"),
    ],
)
def test_bad_settings(line, settings, message):
    with pytest.raises(ValueError, match=message):
        mx.BayesianRidge(**settings).fit(*line)


def test_limits(line):
    with pytest.raises(ValueError, match="2,001 terms"):
        mx.BayesianRidge().fit(np.zeros((2001, 2001), np.int8), np.zeros(2001))
    with pytest.raises(ValueError, match="a number as cv"):
        mx.BayesianRidge("cv", cv=KFold()).partial_fit(*line)


def test_summary_names_the_terms(towns):
    X, y = towns
    text = str(mx.BayesianRidge("cv").fit(X, y.rename("rent")).summary())
    assert all(words in text for words in ["for rent", "town=Rome", "cross-validated RMSE"])


@pytest.mark.parametrize("kind", ["groups", "identifier", "copies"])
def test_folds_keep_a_patients_rows_together(kind):
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    X = pd.DataFrame(rng.normal(size=(60, 80))[patient]).add_prefix("x")
    X += rng.normal(0, 0.01, X.shape) * (kind != "copies")
    X = X.assign(patient=patient) if kind == "identifier" else X
    y = rng.normal(size=60)[patient]
    model = mx.BayesianRidge("cv").fit(X, y, groups=patient if kind == "groups" else None)
    assert model.curves_["cv_mse"].min() > 0.7 * y.var()
    assert ("in one fold" in " ".join(model.summary().sentences)) == (kind != "groups")


@pytest.mark.parametrize(("n", "row"), [(30, 7), (300, 7), (20_000, 15_000)])
@pytest.mark.parametrize("column", ["b", None])
def test_a_wild_value_is_named(n, row, column):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "y"])
    table["y"] += table["a"]
    table.loc[row, column or "y"] = 9999
    finding = mx.BayesianRidge().fit(table[["a", "b"]], table["y"]).diagnostics_[0]
    assert (finding.kind, finding.column, finding.rows) == ("outlier", column, (row,))


def test_dear_steps_are_few_where_a_column_is_mostly_gaps(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = X @ [1, 2, 0.5] + rng.normal(size=400)
    X[12:, 2] = np.nan
    steps, given_y = [], gaps.NormalTerms.given_y
    monkeypatch.setattr(gaps.NormalTerms, "given_y", lambda *a: steps.append(1) or given_y(*a))
    patient = mx.BayesianRidge().fit(X, y)
    assert len(steps) > 2 * normal.FEWEST_STEPS
    steps.clear()
    monkeypatch.setattr(normal, "CHEAP_VARIABLES", 1)
    assert mx.BayesianRidge().fit(X, y).score(X, y) == pytest.approx(patient.score(X, y), abs=0.01)
    assert len(steps) == normal.FEWEST_STEPS + 1
