"""A mixture of classifiers for more than two classes."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import entr, softmax
from sklearn.linear_model import LogisticRegression

import mixtura as mx

LABELS = np.array(["bus", "car", "train"])
COEF = np.array([[[2.0, 0.5], [-1.0, 0.0]], [[-2.0, 0.5], [1.5, 0.0]]])


def simulated(subjects=150):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(subjects), 6)
    X, hidden = rng.normal(size=(len(groups), 2)), (rng.random(subjects) < 0.35).astype(int)[groups]
    logits = np.c_[np.zeros(len(X)), np.einsum("icj,ij->ic", COEF[hidden], X)]
    return X, LABELS[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)], groups


def classifier(**settings):
    return mx.MixtureClassifier(2, n_jobs=1, **{"init": {"coef": COEF}, **settings})


@pytest.fixture(scope="module")
def model():
    X, y, groups = simulated()
    return classifier(init=None, n_init=6, random_state=0, shared=[1]).fit(X, y, groups=groups)


def test_one_component_is_a_multinomial_regression():
    X, y, _ = simulated()
    known = LogisticRegression(C=np.inf, tol=1e-10).fit(X, y).predict_proba(X)
    assert_allclose(mx.MixtureClassifier().fit(X, y).predict_proba(X), known, atol=1e-5)


def test_the_penalty_favours_no_class():
    X, y, _ = simulated(20)
    first = mx.MixtureClassifier(penalty=20).fit(X, y).predict_proba(X)
    second = mx.MixtureClassifier(penalty=20).fit(X, np.where(y == "bus", "van", y))
    assert_allclose(second.predict_proba(X)[:, [2, 0, 1]], first, atol=1e-5)


def test_the_truth_is_found_within_its_errors(model):
    table = model.summary().parameters.set_index("term")
    for c, j in np.ndindex(2, 2):
        rows = table.loc[f"{LABELS[c + 1]}:x{j}"]
        assert (np.abs(rows["estimate"] - COEF[:, c, j]) < 3.5 * rows["std_error"]).all()
    assert (model.n_parameters_, model.diagnostics_) == (11, [])
    assert "log-odds of 'car' against 'bus'" in str(model.summary())


def test_predictions_follow_from_the_coefficients(model):
    X, y, _ = simulated()
    logits = model.intercept_ + np.einsum("kcj,ij->ikc", model.coef_, X)
    each = softmax(np.pad(logits, ((0, 0), (0, 0), (1, 0))), axis=2)
    known, seen = model.weights_ @ each, np.searchsorted(LABELS, y)
    assert_allclose(model.predict_components(X), each)
    assert_allclose(model.predict_proba(X), known)
    assert_array_equal(model.predict(X), LABELS[known.argmax(axis=1)])
    assert_allclose(model.score_samples(X, y), np.log(known[np.arange(len(y)), seen]))
    assert_allclose(model.score_samples(X), -entr(known).sum(axis=1))
    drawn, _ = model.sample(np.tile(X[:1], (8000, 1)), 0)
    assert_allclose((drawn[:, None] == LABELS).mean(axis=0), known[0], atol=0.02)
    assert (model.tail_probability(X, y) < 0.1).mean() < 0.1


def test_weights_blocks_and_a_file_change_nothing(model, tmp_path):
    (X, y, _), weights = simulated(), np.arange(900) % 3
    rows = np.repeat(np.arange(900), weights)
    chunked = da.from_array(X[rows], (400, 2)), da.from_array(y[rows], 400)
    on_dask, weighted = classifier().fit(*chunked), classifier().fit(X, y, weights)
    assert on_dask.log_likelihood_ == pytest.approx(weighted.log_likelihood_)
    assert_allclose(on_dask.predict_components(chunked[0]), on_dask.predict_components(X[rows]))
    mx.save(model, tmp_path / "choice.mixtura")
    back = mx.load(tmp_path / "choice.mixtura")
    assert str(back.summary()) == str(model.summary())
    assert_array_equal(back.predict_proba(X), model.predict_proba(X))


def test_gaps_leave_the_estimates_near(model):
    X, y, groups = simulated()
    X = pd.DataFrame(X).mask(np.random.default_rng(1).random(X.shape) < 0.15).to_numpy()
    gapped = classifier(shared=[1]).fit(X, y, groups=groups)
    assert_allclose(gapped.coef_, model.coef_, atol=0.3)
    assert_allclose(gapped.predict_components(X).sum(axis=2), 1)


def test_a_mistyped_class_is_named():
    X, y, _ = simulated(20)
    y[7] = "Bus"
    with pytest.warns(mx.FitWarning, match="The class 'Bus' has fewer than"):
        mx.MixtureClassifier().fit(X, y)


def test_an_offset_needs_two_classes():
    X, y, _ = simulated(5)
    with pytest.raises(ValueError, match="needs two classes"):
        mx.MixtureClassifier().fit(X, y, offset=1)
