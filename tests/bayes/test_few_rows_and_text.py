"""Few rows for the columns, text beside numbers, and wild values."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import discriminant_analysis

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

LDA, QDA = mx.LinearDiscriminantAnalysis, mx.QuadraticDiscriminantAnalysis
TAKING_TEXT = [LDA, QDA, mx.GaussianNB]


def apart(n, d, spread, correlation=0.0):
    """n rows to fit and 1,000 to test, of two classes with one covariance."""
    rng, y = np.random.default_rng(0), np.arange(n + 1000) % 2
    root = np.linalg.cholesky(correlation ** np.abs(np.subtract.outer(range(d), range(d))))
    X = (rng.normal(size=(len(y), d)) + rng.normal(0, spread, (2, d))[y]) @ root.T
    X *= rng.lognormal(0, 3, d)
    return X[:n], y[:n], X[n:], y[n:]


@pytest.mark.parametrize("model", [LDA, QDA, mx.BayesClassifier])
@pytest.mark.parametrize("table", [(66, 60, 0.45), (40, 100, 0.3), (120, 40, 0.3, 0.8)], ids=str)
def test_few_rows_classify_as_well_as_shrunk_lda(model, table):
    X, y, *test = apart(*table)
    peer = discriminant_analysis.LinearDiscriminantAnalysis("eigen", "auto")
    best = peer.fit(X / X.std(axis=0), y).score(test[0] / X.std(axis=0), test[1])
    assert model().fit(X, y).score(*test) > best - 0.03
    assert "shrunk" in str(model().fit(X, y).summary())


def test_naive_variances_from_few_rows_are_shrunk():
    X, y, *test = apart(12, 200, 0.3)
    plain = mx.GaussianNB(shrink=False).fit(X, y)
    assert_allclose(plain.var_[0], X[y == 0].var(axis=0))
    assert mx.GaussianNB().fit(X, y).score(*test) > plain.score(*test) + 0.1


@pytest.mark.parametrize("model", [LDA, QDA])
def test_few_rows_with_gaps_do_not_collapse(model):
    X, y, *test = apart(200, 40, 0.3)
    holed = np.where(np.random.default_rng(1).random(X.shape) < 0.1, np.nan, X)
    assert model().fit(holed, y).score(*test) > model().fit(X, y).score(*test) - 0.03


@pytest.mark.parametrize("model", TAKING_TEXT)
def test_shrunk_fits_are_the_same_in_batches_and_with_weights(model):
    X, y, new, _ = apart(30, 20, 0.3)
    batched = model().partial_fit(X, y, [0, 1]).partial_fit(X[:9], y[:9])
    weighted = model().fit(X, y, 1 + (np.arange(30) < 9))
    assert_allclose(batched.decision_function(new), weighted.decision_function(new), atol=1e-7)


def people(n=600):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=n)
    cities = np.array(["Lima", "Oslo", "Rome", "Suva"])
    X = {
        "height": rng.normal(170 + 3 * y, 7),
        "city": cities[np.where(rng.random(n) < 0.5, y, rng.integers(4, size=n))],
        "age": rng.normal(40, 10 + y),
        "shop": rng.choice(list("abcdefghijklmno"), n),
    }
    return pd.DataFrame(X), y


def test_lda_takes_text_as_indicators():
    X, y = people()
    terms = pd.get_dummies(X, drop_first=True, prefix_sep="=", dtype=float)
    model = LDA().fit(X, y)
    terms = terms[model.terms_]
    peer = discriminant_analysis.LinearDiscriminantAnalysis("lsqr").fit(terms, y)
    assert_allclose(model.predict_proba(X), peer.predict_proba(terms), atol=1e-9)
    assert_allclose(model.transform(X), (terms - model.xbar_) @ model.scalings_, atol=1e-9)
    without = LDA().fit(X.drop(columns="city"), y).predict_proba(X.drop(columns="city"))
    assert_allclose(model.predict_proba(X.assign(city=None)), without, atol=1e-9)


@pytest.mark.parametrize("model", [QDA, mx.GaussianNB])
def test_levels_are_counted_beside_the_gaussians(model):
    X, y = people()
    X = X.drop(columns="shop")
    counts = pd.crosstab(X["city"], y) + 3 * np.bincount(y) / len(y)
    want = model().fit(X[["height", "age"]], y).predict_proba(X[["height", "age"]])
    want *= (counts / counts.sum()).loc[X["city"]].to_numpy()
    assert_allclose(model().fit(X, y).predict_proba(X), want / want.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("model", [*TAKING_TEXT, mx.BernoulliNB])
@pytest.mark.parametrize("columns", [["city", "shop"], ["height", "city", "age", "shop"]])
def test_text_with_gaps_and_unseen_levels(model, columns):
    X, y = people()
    X = X[columns].mask(np.random.default_rng(1).random((len(X), len(columns))) < 0.1)
    fitted, file = model().fit(X, y), io.BytesIO()
    assert (fitted.score(X, y) > 0.55, fitted.diagnostics_) == (True, [])
    assert f"{X.isna().sum().sum()} cells had no value" in str(fitted.summary())
    with pytest.warns(mx.FitWarning, match="600 rows have a level"):
        unseen = fitted.predict_proba(X.assign(city="Bern", shop="z"))
    assert_array_equal(unseen, fitted.predict_proba(X.assign(city=None, shop=None)))
    mx.save(fitted, file)
    assert_array_equal(mx.load(file).predict_proba(X), fitted.predict_proba(X))
    rows, labels = fitted.sample(3000, random_state=0)
    assert (rows["city"][labels == 1] == "Oslo").mean() == pytest.approx(0.625, abs=0.08)


@pytest.mark.parametrize("model", TAKING_TEXT)
def test_a_rare_level_neither_rules_a_small_class_out_nor_speaks_for_it(model):
    rng, y = np.random.default_rng(0), np.arange(1000) < 50
    X = pd.DataFrame({"x": rng.normal(2 * y), "kind": ["u", "v"] * 499 + ["u", "rare"]})
    odds = model().fit(X, y).decision_function(pd.DataFrame({"x": 2.0, "kind": ["u", "rare"]}))
    assert abs(odds[1] - odds[0]) < 2


@pytest.mark.parametrize("model", [*TAKING_TEXT, lambda: mx.HistogramNB([0, 40, 170, 300])])
def test_a_batch_may_bring_new_levels(model):
    X, y = people()
    order, batched = X.sort_values("city", ascending=False).index, model()
    for rows in np.split(order.to_numpy(), [5, 200, 400]):
        batched.partial_fit(X.loc[rows], y[rows], [0, 1, 2])
    assert_allclose(batched.predict_proba(X), model().fit(X, y).predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("model", TAKING_TEXT)
def test_text_on_dask(model):
    frames = pytest.importorskip("dask.dataframe")
    X, y = people()
    X.loc[::9, ["city", "shop"]] = None
    table = frames.from_pandas(X.assign(y=y), npartitions=3)
    fitted = model().fit(table[list(X)], table["y"])
    want = model().fit(X, y).predict_proba(X)
    assert_allclose(fitted.predict_proba(table[list(X)]).compute(), want, atol=1e-6)


@pytest.mark.parametrize("model", [*TAKING_TEXT, mx.NaiveBayes, mx.BayesClassifier])
def test_a_wild_value_is_named(model):
    X, y = people()
    X.loc[17, "age"] = 9999
    [finding] = model().fit(X, y).diagnostics_
    assert (finding.kind, finding.column, finding.rows) == ("outlier", "age", (17,))
    assert "9999" in finding
    assert mx.HistogramNB().fit(X, y).diagnostics_ == []


def test_a_fit_that_many_levels_cut_short_does_not_blame_the_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["a", "b"])
    X["town"], y = pd.Categorical(rng.integers(101, size=3000)), X["a"] + X["b"] > 0
    X.loc[::10, "a"] = np.nan
    with pytest.warns(mx.FitWarning, match="To save time, the fit stopped after 4 updates"):
        mx.LinearDiscriminantAnalysis().fit(X, y)
