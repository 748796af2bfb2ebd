"""Inputs of the kinds that break classifiers, and scikit-learn's conventions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import poisson
from sklearn import naive_bayes
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import mixtura as mx
from mixtura.families import Categorical, Gaussian, Poisson

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

LDA, QDA = mx.LinearDiscriminantAnalysis, mx.QuadraticDiscriminantAnalysis
GAUSSIAN = [LDA, QDA, mx.GaussianNB, mx.NaiveBayes, mx.BayesClassifier]
ALL = [*GAUSSIAN, mx.BernoulliNB, mx.HistogramNB]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def blobs(rng):
    y = np.repeat([0, 1], [80, 120])
    return rng.normal(size=(200, 2)) + 2 * y[:, None], y


@parametrize_with_checks([model() for model in ALL])
def test_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", ALL)
def test_units_and_origin_do_not_matter(model, blobs):
    Z, y = blobs
    want = model().fit(Z, y).predict_proba(Z)
    for X in (Z * [0.01, 3e7], Z * [1e-120, 1e120], 100 * Z + 1.7e9):
        assert_allclose(model().fit(X, y).predict_proba(X), want, atol=1e-6)


@pytest.mark.parametrize("model", ALL)
def test_weights_are_repetition(model, blobs, rng):
    (X, y), w = blobs, rng.integers(0, 4, 200)
    X[::9, 1] = np.nan
    want = model().fit(X.repeat(w, axis=0), y.repeat(w)).predict_proba(X)
    assert_allclose(model().fit(X, y, sample_weight=w).predict_proba(X), want, atol=1e-6)


@pytest.mark.parametrize("model", ALL)
def test_threads_and_layout_change_no_bit(model, rng):
    y = rng.integers(3, size=40_000)
    X = rng.normal(size=(len(y), 12)) + y[:, None]
    X.flags.writeable = False
    want = model(n_jobs=1).fit(X, y).predict_proba(X)
    assert_array_equal(model(n_jobs=3).fit(pd.DataFrame(X), y).predict_proba(X), want)


@pytest.mark.parametrize("model", ALL)
def test_a_constant_column_is_named_and_changes_nothing(model, blobs):
    Z, y = blobs
    with pytest.warns(mx.FitWarning, match="Column 0 is constant"):
        fitted = model().fit(np.c_[np.full(200, 0.1), Z], y)
    assert len(fitted.diagnostics_) == 1
    want = model().fit(Z, y).predict_proba(Z)
    assert_allclose(fitted.predict_proba(np.c_[np.arange(200), Z]), want, atol=1e-12)


@pytest.mark.parametrize("model", ALL)
def test_only_constant_columns_give_the_priors(model):
    X, y = np.ones((10, 2)), np.repeat([0, 1], [3, 7])
    fitted = model().fit(X, y)
    assert_allclose(fitted.predict_proba(X), [[0.3, 0.7]] * 10)
    assert "is constant" in str(fitted.summary())


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("model", [LDA, QDA])
def test_a_redundant_column_is_named_and_changes_nothing(model, offset, dtype, blobs):
    Z, y = (blobs[0] + offset).astype(dtype), blobs[1]
    X = np.c_[Z, Z.sum(axis=1)]
    fitted = model().fit(X, y)
    assert fitted.diagnostics_ == [
        "Column 2 follows from column 0 and column 1, so it is left out."
    ]
    assert_allclose(fitted.predict_proba(X), model().fit(Z, y).predict_proba(Z), atol=1e-9)


def test_naive_bayes_keeps_a_copy_of_a_column(blobs):
    X, y = blobs[0][:, [0, 0]], blobs[1]
    shares = mx.GaussianNB().fit(X, y).explain(X)
    assert shares["x1"].all()
    assert_allclose(shares["x0"], shares["x1"])


@pytest.mark.parametrize("model", [QDA, mx.GaussianNB, mx.NaiveBayes, mx.BayesClassifier])
def test_a_class_of_one_row(model, blobs):
    X, y = np.r_[blobs[0], [[9, -9]]], np.r_[blobs[1], 2]
    with pytest.warns(mx.FitWarning, match="Class 2 has only 1 row"):
        fitted = model().fit(X, y)
    assert fitted.predict([[8.5, -8], [0, 0]]).tolist() == [2, 0]


@pytest.mark.parametrize("model", [LDA, QDA, mx.GaussianNB])
@pytest.mark.parametrize("gaps", [False, True])
def test_a_column_that_is_constant_within_classes(model, gaps, rng):
    y = np.repeat([0, 1], 50)
    X = np.c_[rng.normal(size=100), y]
    holed = np.where(gaps & (rng.random(X.shape) < 0.1), np.nan, X)
    with pytest.warns(mx.FitWarning, match="no variance within .* column 1"):
        assert model().fit(holed, y).score(X, y) == 1


@pytest.mark.parametrize("model", ALL)
def test_no_variance_within_any_class(model):
    X, y = np.repeat([[2.0], [5.0]], 4, axis=0), np.repeat([0, 1], 4)
    assert_array_equal(model().fit(X, y).predict(X), y)


@pytest.mark.parametrize("model", [QDA, mx.GaussianNB, mx.BayesClassifier])
def test_a_very_narrow_class_keeps_its_variance(model, rng):
    y = np.repeat([0, 1], 100)
    X = np.where(y, rng.normal(1e3, 1e-4, 200), rng.normal(0, 1, 200))[:, None]
    assert_allclose(model().fit(X, y).covariances_.ravel(), X.reshape(2, 100).var(axis=1), 1e-6)


def test_a_remote_class_does_not_blur_the_near_ones(rng):
    y = np.repeat([0, 1, 2], 50)
    X = rng.normal(size=(150, 1)) + np.array([0, 1, 1e7])[y, None]
    means, pooled = X.reshape(3, 50).mean(axis=1), X.reshape(3, 50).var(axis=1).mean()
    want = ((X[:100, 0] - means[0]) ** 2 - (X[:100, 0] - means[1]) ** 2) / (2 * pooled)
    scores = LDA().fit(X, y).predict_log_proba(X[:100])
    assert_allclose(scores[:, 1] - scores[:, 0], want, atol=1e-6)


@pytest.mark.parametrize("model", [LDA, QDA])
def test_more_columns_than_rows_loses_no_column(model, rng):
    y = np.tile([0, 1], 115)
    X = rng.normal(size=(230, 100))
    X[:, -10:] += 3 * y[:, None]
    fitted = model().fit(X[:30], y[:30])
    assert fitted.score(X[30:], y[30:]) > 0.9
    assert "borrowed" in fitted.diagnostics_[0]


def test_no_smoothing_gives_exact_zeros(rng):
    y = np.repeat([0, 1], 10)
    X = np.c_[y, rng.integers(0, 2, 20)]
    for binarize in ("mean", None):
        model = mx.BernoulliNB(alpha=0, binarize=binarize).fit(X, y)
        assert_array_equal(model.predict_proba(X), np.eye(2)[y])


@pytest.mark.parametrize("model", [mx.HistogramNB(), mx.NaiveBayes({(0, 1): Categorical(1)})])
def test_a_value_unseen_in_training(model, rng):
    X = rng.integers(0, 3, (60, 2))
    assert model.fit(X, X[:, 0] > 0).predict_proba([[2, 7]])[0, 1] > 0.9


@pytest.mark.parametrize("model", [mx.NaiveBayes, mx.HistogramNB, mx.BernoulliNB])
def test_an_unseen_level_counts_as_missing(model, blobs):
    X = pd.DataFrame({"x": blobs[0][:, 0], "side": np.where(blobs[0][:, 1] > 1, "up", "down")})
    fitted = model().fit(X, blobs[1])
    assert fitted.explain(X)["side"].abs().min() > 1
    assert not fitted.explain(X.assign(side="left"))["side"].any()


def test_a_count_that_a_class_never_had_does_not_rule_it_out(rng):
    y = np.repeat([0, 1], 30)
    X = np.c_[rng.poisson(2, 60) * y, rng.normal(10 * y)]
    assert mx.NaiveBayes({0: Poisson()}).fit(X, y).predict([[2, 0]]) == 0


def test_values_on_an_edge_are_counted_and_scored_alike():
    X = np.repeat([0, 1, 2, 2, 3, 4], [5, 40, 5, 5, 40, 5])[:, None]
    y = np.repeat([0, 1], 50)
    model = mx.HistogramNB("class_means").fit(X, y)
    assert_array_equal(model.bin_edges_[0], [0, 1, 3, 4])
    assert model.score(X, y) == 0.95


def test_default_bins_survive_a_column_of_zeros_and_ones():
    y = np.repeat([0, 1], [197, 3])
    assert mx.HistogramNB().fit(y[:, None], y).score(y[:, None], y) == 1
    with pytest.warns(mx.FitWarning, match="Column 0 has a single bin"):
        mx.HistogramNB("class_means").fit(y[:, None], y)


@pytest.mark.parametrize("model", ALL)
def test_bad_input_is_named(model, blobs):
    X, y = blobs
    with pytest.raises(ValueError, match="only one class, 'a'"):
        model().fit(X, ["a"] * 200)
    fitted, bad = model().fit(X, y), X.copy()
    bad[150, 1] = np.inf
    for call in (lambda: model().fit(bad, y), lambda: fitted.predict(bad)):
        with pytest.raises(mx.RowError, match="column 1 has inf in row 150"):
            call()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LDA(priors=[0.5, 0.6]), "priors must be"),
        (QDA(priors={"a": 0.5, "b": 0.5}), "classes 0 and 1"),
        (LDA(n_components=2), "n_components must be a whole number from 1 to 1"),
        (mx.GaussianNB(reg_covar=-1), "reg_covar"),
        (mx.BernoulliNB(binarize="median"), "binarize"),
        (mx.BernoulliNB(binarize=None), "column 0"),
        (mx.HistogramNB("fine"), "'auto' or 'class_means'"),
        (mx.HistogramNB([3, 2, 1]), "rising edges"),
        (mx.NaiveBayes({0: Gaussian()}), "independent columns"),
        (mx.BayesClassifier("gaussian"), "family must be"),
        (mx.BayesClassifier(Gaussian(), 100), "Class 0 has 80 rows, too few"),
    ],
    ids=str,
)
def test_bad_settings_are_named(model, message, blobs):
    with pytest.raises(ValueError, match=message):
        clone(model).fit(*blobs)


def test_a_collapsed_component_is_reported_once():
    X = np.random.default_rng(0).normal(size=(120, 2))
    X[0] = 500
    model = mx.BayesClassifier(n_components=2, random_state=0).fit(X, np.arange(120) >= 60)
    [finding] = [each for each in model.diagnostics_ if "variance" in each]
    assert "a component of class False" in finding
    assert "fewer components" in finding


def test_joint_log_probabilities_keep_every_constant():
    rng, y = np.random.default_rng(0), np.arange(600) % 3
    X = rng.normal(size=(600, 2)) * [1, 50] + y[:, None]
    for ours, theirs in [
        (mx.GaussianNB(), naive_bayes.GaussianNB(var_smoothing=0)),
        (mx.BernoulliNB(binarize=0), naive_bayes.BernoulliNB()),
    ]:
        expected = theirs.fit(X, y).predict_joint_log_proba(X)
        assert_allclose(ours.fit(X, y).predict_joint_log_proba(X), expected)
    counts = rng.poisson(6 + y)[:, None]
    model = mx.NaiveBayes().fit(counts, y)
    expected = poisson.logpmf(counts, [counts[y == k].mean() for k in range(3)]) - np.log(3)
    assert_allclose(model.predict_joint_log_proba(counts), expected)
