"""`partial_fit` gives the fit of all the rows, or does not exist."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import mixtura as mx
from mixtura.families import Gaussian, Poisson

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

GAUSSIAN = [mx.LinearDiscriminantAnalysis(), mx.QuadraticDiscriminantAnalysis(), mx.GaussianNB()]
COUNTING = [
    mx.BernoulliNB(binarize=2),
    mx.HistogramNB([0, 1, 3, 5, 20]),
    mx.BayesClassifier(Poisson()),
]
LABELS = np.array(["a", "b", "c"])


def table():
    """Sorted by class, with columns that are constant or redundant at first, and for good."""
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], 100)
    X = rng.poisson(2 + y[:, None], (300, 6)).astype(float)
    X[:60, 1], X[:60, 2], X[:, 4], X[:, 5] = 3, X[:60, 0], 1, X[:, 0] + X[:, 3]
    return X, LABELS[y], rng.integers(0, 3, 300) + (np.arange(300) == 0)


@pytest.mark.parametrize("model", GAUSSIAN + COUNTING, ids=str)
def test_batches_add_up_to_the_whole(model):
    X, y, w = table()
    whole, batched = clone(model).fit(X, y, w), clone(model)
    for rows in np.split(np.arange(300), [1, 40, 170, 260]):
        batched.partial_fit(X[rows], y[rows], LABELS, w[rows])
        assert_allclose(batched.predict_proba(X).sum(axis=1), 1)
        batched = pickle.loads(pickle.dumps(batched))
    assert_allclose(batched.predict_log_proba(X), whole.predict_log_proba(X), atol=1e-10)
    assert batched.diagnostics_ == whole.diagnostics_
    assert str(batched.summary()) == str(whole.summary())


@pytest.mark.parametrize("model", GAUSSIAN, ids=str)
def test_a_large_offset_costs_no_precision(model):
    X, y, _ = table()
    X = X[:, :4]
    batched = clone(model).fit(X[::3] + 1e12, y[::3])
    for rows in np.split(np.flatnonzero(np.arange(300) % 3), 100):
        batched.partial_fit(X[rows] + 1e12, y[rows])
    whole = clone(model).fit(X, y)
    assert_allclose(batched.covariances_, whole.covariances_, atol=1e-12)
    assert_allclose(batched.predict_proba(X + 1e12), whole.predict_proba(X), atol=1e-11)


def test_a_class_that_has_not_come_has_no_probability():
    X, y, _ = table()
    model = mx.GaussianNB(priors="uniform").partial_fit(X[:200], y[:200], LABELS)
    assert not model.predict_proba(X)[:, 2].any()


def test_missing_cells_merge_where_columns_are_independent():
    X, y, _ = table()
    X[:150, 0] = X[::4, 3] = np.nan
    model = mx.GaussianNB().partial_fit(X[:130], y[:130], LABELS).partial_fit(X[130:], y[130:])
    assert_allclose(model.predict_proba(X), mx.GaussianNB().fit(X, y).predict_proba(X))


def test_a_refused_batch_loses_nothing():
    X, y, _ = table()
    model = mx.QuadraticDiscriminantAnalysis().fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="missing cells"):
        model.partial_fit(X * [np.nan, 1, 1, 1, 1, 1], y)
    with pytest.raises(mx.RowError, match="y has 'd' in row 1"):
        model.partial_fit(X[:2], ["a", "d"])
    assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize(
    "model",
    [
        mx.BernoulliNB(),
        mx.HistogramNB(),
        mx.HistogramNB("class_means"),
        mx.NaiveBayes(),
        mx.BayesClassifier(),
        mx.BayesClassifier(Gaussian(), 2),
        mx.BayesClassifier(Gaussian(), [1, 2]),
    ],
    ids=str,
)
def test_absent_where_it_cannot_be_exact(model):
    assert not hasattr(model, "partial_fit")
