"""Thresholds against reference figures, brute force and new rows."""

import pickle

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn import naive_bayes
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")


def mail(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    spam = rng.random(n_rows) < 0.3
    return rng.normal(size=(n_rows, 2)) + 1.2 * spam[:, None], np.where(spam, "spam", "good")


@parametrize_with_checks([mx.ThresholdedClassifier(LogisticRegression())])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("cap", ["0", "0.01", "0.05"])
def test_spambase_reference_points(cap):
    """Of the hold-out's scores within the cap, the highest that catches the most spam."""
    table, held = (
        reference.table("spambase.csv"),
        reference.table("spambase_splits.csv")["holdout_a"],
    )
    wanted = reference.expected("naive_bayes_spambase")["bernoulli"]["holdout_a"]
    split = [(np.flatnonzero(held == 0), np.flatnonzero(held == 1))]
    X, y = table.drop(columns="type"), table["type"]
    choice = mx.choose_threshold(mx.BernoulliNB(), X, y, max_fpr=float(cap), cv=split).choice_
    for name, value in wanted["best_under_fpr_cap"][cap].items():
        assert choice[name] == pytest.approx(value)
    assert choice["auc"] == pytest.approx(wanted["auc"], abs=1e-5)


@pytest.mark.parametrize("model", [mx.GaussianNB(), naive_bayes.GaussianNB()])
def test_probabilities_that_round_to_one_are_still_ranked(model):
    table = reference.table("spambase.csv")
    X, y = table.drop(columns="type").to_numpy(), table["type"]
    result = mx.choose_threshold(model, X, y, max_fpr=0.01, cv=3)
    assert (result.predict_proba(X)[y != "spam", 1] == 1).mean() > 0.02
    assert result.choice_["fpr"] <= 0.01
    assert result.choice_["tpr"] > 0.15


@pytest.mark.parametrize("positive", ["spam", "good"])
def test_costs_against_brute_force(positive):
    X, y = mail(300)
    model, folds = LogisticRegression(), StratifiedKFold(4, shuffle=True, random_state=0)
    score = cross_val_predict(model, X, y, cv=folds, method="decision_function")
    score, wanted = score if positive == "spam" else -score, y == positive
    cost = {t: 5 * (score[~wanted] >= t).sum() + 2 * (score[wanted] < t).sum() for t in score}
    result = mx.choose_threshold(model, X, y, costs=(5, 2), positive=positive, cv=4)
    assert result.threshold_ == max(t for t in cost if cost[t] == min(cost.values()))
    assert_array_equal(result.predict(X) == positive, result.log_odds(X) >= result.threshold_)
    assert result.score(X, y) > 0.7


def test_intervals_are_exact_binomial_ones():
    X, y = mail(100)
    table = mx.choose_threshold(mx.GaussianNB(), X, y, max_fpr=0.1, level=0.9, cv=3).roc_
    for rate, count, label in (
        ("fpr", "false_positives", "good"),
        ("tpr", "true_positives", "spam"),
    ):
        wanted = [binomtest(int(k), (y == label).sum()).proportion_ci(0.9) for k in table[count]]
        assert_allclose(table[[f"{rate}_low", f"{rate}_high"]], wanted, atol=1e-9)


def test_the_cap_holds_on_new_rows_though_the_model_overfits():
    (X, y), (X_new, y_new) = mail(6000), mail(50_000, seed=1)
    model = mx.BaggingClassifier(mx.DecisionTreeClassifier(min_samples_leaf=3), 20)
    result = mx.choose_threshold(model, X, y, max_fpr=0.05, cv=4)
    strict = mx.choose_threshold(model, X, y, max_fpr=0.05, cv=4, strict=True)
    fresh = (result.predict(X_new[y_new == "good"]) == "spam").mean()
    assert result.choice_["fpr_low"] < fresh < result.choice_["fpr_high"]
    assert result.choice_["held_out_fpr"] == pytest.approx(0.05, abs=0.005)
    assert 0.048 < strict.choice_["fpr_high"] <= 0.05
    assert result.roc_["chosen"].sum() == 1


def test_a_comparison_gives_the_same_classifier():
    X, y = mail(300)
    alone = mx.choose_threshold(mx.GaussianNB(), X, y, max_fpr=0.1, cv=3)
    result = mx.compare(X, y, mx.GaussianNB(), cv=3).choose_threshold(max_fpr=0.1)
    assert result.choice_ == alone.choice_
    for other in (pickle.loads(pickle.dumps(result)), clone(result).fit(X, y)):
        assert_array_equal(other.predict(X), alone.predict(X))
    assert "called 'spam'" in str(result.summary())


def test_a_cap_that_cannot_be_met_or_checked_is_reported():
    X, y = mail(300)
    with pytest.warns(mx.FitWarning, match="nothing is ever flagged"):
        result = mx.choose_threshold(mx.DecisionTreeClassifier(), X, y, max_fpr=0.02, cv=3)
    assert (result.predict(X) == "good").all()
    with pytest.warns(mx.FitWarning, match="cannot be assured"):
        mx.choose_threshold(mx.GaussianNB(), X, y, max_fpr=0.001, cv=3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "either max_fpr"),
        ({"max_fpr": 0.1, "costs": (1, 1)}, "either max_fpr"),
        ({"max_fpr": 5}, "from 0 to 1"),
        ({"costs": 3}, "two numbers"),
        ({"costs": (1, -1)}, "costs must be"),
        ({"max_fpr": 0.1, "positive": "Spam"}, "'good' and 'spam'"),
        ({"max_fpr": 0.1, "y": np.arange(60) % 3}, "3 classes"),
    ],
)
def test_bad_calls(settings, message):
    X, y = mail(60)
    with pytest.raises(ValueError, match=message):
        mx.choose_threshold(mx.GaussianNB(), **{"X": X, "y": y, **settings})
