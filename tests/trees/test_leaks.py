"""Columns of many levels, rows that belong together, and routed weights."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

MODELS = [
    mx.DecisionTreeClassifier(ccp_alpha="cv"),
    mx.DecisionTreeRegressor(ccp_alpha="cv"),
    mx.BaggingClassifier(mx.DecisionTreeClassifier(min_samples_leaf=5), 25, random_state=0),
    mx.BaggingRegressor(n_estimators=25, random_state=0),
    mx.AdaBoostClassifier(),
]


def gain_from_shop(model, rng, n, n_levels, effect):
    X = pd.DataFrame(rng.normal(size=(n + 3000, 2)), columns=["a", "b"])
    shop = rng.integers(n_levels, size=len(X))
    y = (X["a"] > 0) - 0.5 + rng.normal(0, effect, n_levels)[shop] + rng.normal(size=len(X))
    y = y > 0 if is_classifier(model) else y
    with_shop, without = (
        clone(model).fit(table[:n], y[:n]).score(table[n:], y[n:])
        for table in (X.assign(shop=pd.Categorical(shop)), X)
    )
    return with_shop - without


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_many_levels_cost_little_as_noise_and_help_as_signal(model, rng):
    assert gain_from_shop(model, rng, 450, 150, 0) > -0.03
    assert gain_from_shop(model, rng, 1500, 40, 1.5) > 0.1


def visits(rng, kind):
    """Five visits of each of 60 patients, whose outcome is the toss of a coin."""
    patient = rng.permutation(np.repeat(np.arange(60), 5))
    x = rng.normal(size=(60, 4))[patient] + rng.normal(0, 0.01, (300, 4)) * (kind != "copies")
    X = pd.DataFrame(x, columns=list("abcd"))
    X = X.assign(patient_id=patient) if kind == "identifier" else X
    return X, rng.integers(2, size=60)[patient], {"groups": patient} if kind == "groups" else {}


@pytest.mark.parametrize("kind", ["identifier", "copies", "groups"])
def test_inner_folds_keep_a_patients_rows_together(rng, kind):
    X, y, groups = visits(rng, kind)
    tree = mx.DecisionTreeClassifier(ccp_alpha="cv").fit(X, y, **groups)
    bagged = mx.BaggingClassifier(n_estimators=30, oob_score=True, random_state=0)
    boosted = mx.AdaBoostClassifier().fit(X, y, **groups)
    assert tree.cv_results_["cv_error"].min() > 0.3
    assert bagged.fit(X, y, **groups).oob_score_ < 0.7
    assert np.isfinite(bagged.oob_decision_function_).all()
    assert boosted.predict_proba(rng.normal(size=(200, X.shape[1]))).max(axis=1).mean() < 0.7
    assert ("in one fold" in " ".join(tree.summary().sentences)) == (kind != "groups")


@pytest.mark.parametrize("width", [1, 3])
def test_whole_weights_do_not_leak_into_the_pruning(rng, width):
    X = rng.normal(size=(300, width))
    y = (X[:, 0] > 0) + rng.normal(0, 0.5, 300)
    model = mx.DecisionTreeRegressor(ccp_alpha="cv").fit(X, y, rng.integers(3, 9, 300))
    assert (model.get_n_leaves(), model.diagnostics_) == (2, [])


def test_bagged_trees_are_not_pruned_on_the_copies_in_their_resamples(rng):
    model = mx.BaggingRegressor(mx.DecisionTreeRegressor(ccp_alpha="cv"), 5, random_state=0)
    model.fit(rng.normal(size=(300, 3)), rng.normal(size=300))
    assert np.median([member.get_n_leaves() for member in model.estimators_]) < 10


def test_groups_that_are_routed_to_a_splitter_reach_the_pruning_too(rng):
    X, y, groups = visits(rng, "groups")
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(MODELS[0], X, y, cv=GroupKFold(3), params=groups)
    assert scores.mean() < 0.7


@pytest.mark.parametrize("requests", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda member: mx.BaggingClassifier(member, 3, random_state=0, n_jobs=2),
        lambda member: mx.AdaBoostClassifier(member, n_estimators=3, random_state=0),
        mx.ThresholdedClassifier,
    ],
)
def test_a_pipeline_is_a_member_with_routing_on(rng, wrap, requests):
    X, weights = rng.normal(size=(80, 2)), rng.integers(1, 4, 80)
    y = X[:, 0] + rng.normal(size=80) > 0
    member = make_pipeline(StandardScaler(), LogisticRegression())
    want = wrap(member).fit(X, y, weights).predict_proba(X)
    with sklearn.config_context(enable_metadata_routing=True):
        if requests:
            member[0].set_fit_request(sample_weight=False)
            member[1].set_fit_request(sample_weight=True)
        np.testing.assert_allclose(wrap(member).fit(X, y, weights).predict_proba(X), want)


def test_a_step_that_asks_for_the_weights_gets_them(rng):
    X, weights = rng.normal(size=(80, 2)), rng.integers(1, 4, 80)
    with sklearn.config_context(enable_metadata_routing=True):
        steps = (StandardScaler(), LogisticRegression())
        member = make_pipeline(*(step.set_fit_request(sample_weight=True) for step in steps))
        model = mx.ThresholdedClassifier(member).fit(X, X[:, 0] > 0, weights)
    np.testing.assert_allclose(model.estimator_[0].mean_, np.average(X, axis=0, weights=weights))


@pytest.mark.parametrize("model", MODELS[::2], ids=repr)
def test_the_summary_counts_the_gaps(model, messy):
    X, y = messy(0)
    assert f"{X.isna().sum().sum()} cells had no value" in str(clone(model).fit(X, y > 1).summary())
