"""Spambase: ten fixed folds, or a fixed hold-out, with all estimated on the training rows."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

TABLE, SPLITS = reference.table("spambase.csv"), reference.table("spambase_splits.csv")
X, Y = TABLE.iloc[:, :-1].to_numpy(), (TABLE.iloc[:, -1] == "spam").to_numpy()
DISCRIMINANTS = reference.expected("discriminant_spambase")
NAIVE = reference.expected("naive_bayes_spambase")

# The reference adds 1e-6 to the discriminants' variances, and 1e-9 of the widest column's variance
# to those of naive Bayes. Its counts are smoothed by 1.
AS_STATED = {
    "lda": lambda X: mx.LinearDiscriminantAnalysis(reg_covar=1e-6),
    "qda": lambda X: mx.QuadraticDiscriminantAnalysis(reg_covar=1e-6),
    "gaussian": lambda X: mx.GaussianNB(reg_covar=1e-9 * X.var(axis=0).max()),
    "bernoulli": lambda X: mx.BernoulliNB(),
    "histogram": lambda X: mx.HistogramNB("class_means"),
}
DEFAULTS = {
    "lda": mx.LinearDiscriminantAnalysis,
    "qda": mx.QuadraticDiscriminantAnalysis,
    "gaussian": mx.GaussianNB,
    "bernoulli": mx.BernoulliNB,
    "histogram": mx.HistogramNB,
}


def folds_of(name):
    return NAIVE[name]["cross_validation"] if name in NAIVE else DISCRIMINANTS[f"{name}_own"]


def correct_by_fold(make, X):
    tests = [(SPLITS["fold"] == fold).to_numpy() for fold in range(10)]
    return [int((make(X[~t]).fit(X[~t], Y[~t]).predict(X[t]) == Y[t]).sum()) for t in tests]


@pytest.mark.parametrize("name", AS_STATED)
def test_every_fold_has_the_reference_count(name):
    assert correct_by_fold(AS_STATED[name], X) == folds_of(name)["test_correct_per_fold"]


@pytest.mark.parametrize("name", DEFAULTS)
def test_defaults_score_as_well_in_any_units(name):
    correct = correct_by_fold(lambda X: DEFAULTS[name](), X)
    assert sum(correct) / len(Y) > folds_of(name)["mean_test_accuracy"] - 0.005
    units = np.r_[np.full(56, 1e-3), 1e3]
    assert correct_by_fold(lambda X: DEFAULTS[name](), X * units + 5) == correct


@pytest.mark.parametrize("name", ["lda", "qda"])
def test_discriminant_log_odds(name):
    model, want = AS_STATED[name](X).fit(X, Y), DISCRIMINANTS[f"{name}_own_all_rows"]
    assert_allclose(model.decision_function(X[:5]), want["log_odds_first_5_rows"], rtol=1e-7)
    assert (model.predict(X) == Y).sum() == want["correct"]


@pytest.mark.parametrize("name", ["gaussian", "bernoulli", "histogram"])
def test_naive_log_odds_on_the_hold_out(name):
    test, want = SPLITS["holdout_a"].to_numpy(bool), NAIVE[name]["holdout_a"]
    scores = AS_STATED[name](X[~test]).fit(X[~test], Y[~test]).decision_function(X[test])
    assert_allclose(scores[:5], want["first_5_test_scores"], rtol=1e-8)
    assert roc_auc_score(Y[test], scores) == pytest.approx(want["auc"], abs=1e-8)


def test_summary_says_that_spambase_is_not_gaussian():
    summary = mx.LinearDiscriminantAnalysis().fit(TABLE.iloc[:, :-1], Y).summary()
    assert "57 of 57 columns" in summary.sentences[1]
    assert "favours separate covariance matrices" in summary.sentences[2]
