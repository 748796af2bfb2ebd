"""Lazy predictions and scores against those in memory."""

from unittest.mock import Mock

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier, is_regressor

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

NUMBERS, MIXED = ["a", "b"], ["a", "town"]
QUICK = {"n_init": 2, "random_state": 0}
MODELS = [
    (mx.GaussianMixture(2, **QUICK), NUMBERS),
    (mx.PoissonMixture(2, **QUICK), ["visits"]),
    (mx.Mixture(None, 2, **QUICK), MIXED),
    (mx.MixtureRegressor(2, gate=["a"], **QUICK), MIXED),
    (mx.MixtureClassifier(2, **QUICK), MIXED),
    (mx.LinearDiscriminantAnalysis(), NUMBERS),
    (mx.NaiveBayes(), MIXED),
    (mx.BayesianRidge(), MIXED),
    (mx.DecisionTreeClassifier(max_depth=3), MIXED),
    (mx.DecisionTreeRegressor(max_depth=3), MIXED),
    (mx.BaggingClassifier(n_estimators=3), MIXED),
    (mx.BaggingRegressor(n_estimators=3), MIXED),
    (mx.AdaBoostClassifier(n_estimators=3), MIXED),
    (mx.ThresholdedClassifier(mx.GaussianNB(), 0.5), NUMBERS),
]
BY_ROW = [
    *("predict", "predict_proba", "predict_log_proba", "decision_function", "log_odds"),
    *("predict_interval", "predict_components", "predict_path", "gate_proba", "transform"),
    *("score_samples", "votes", "apply"),
]


def assert_same(lazy, expected):
    assert isinstance(lazy, da.Array)
    assert (lazy.dtype, lazy.shape[1:]) == (expected.dtype, expected.shape[1:])
    if expected.dtype.kind == "f":
        assert_allclose(lazy.compute(), expected, rtol=1e-9, atol=1e-12)
    else:
        assert_array_equal(lazy.compute(), expected)


@pytest.mark.parametrize(("model", "columns"), MODELS, ids=lambda value: type(value).__name__)
def test_every_estimator_predicts_lazily_and_scores(table, split, model, columns):
    target = "y" if is_regressor(model) else "bought"
    X, frame = table[columns], split(table)
    model.fit(X, table[target])
    for name in filter(lambda name: hasattr(model, name), BY_ROW):
        with dask.config.set(scheduler=(scheduler := Mock(spec=dask.get, wraps=dask.get))):
            lazy = getattr(model, name)(frame[columns])
        assert scheduler.call_count == ("town" in columns)  # the one look for unseen levels
        assert_same(lazy, getattr(model, name)(X))

    scorers = [type(model).score]
    if is_classifier(model) or hasattr(model, "score_samples"):
        scorers.append(mx.log_likelihood_scorer)
    for scorer in scorers:
        score = scorer(model, frame[columns], frame[target], frame["weight"])
        assert type(score) is float
        assert score == pytest.approx(scorer(model, X, table[target], table["weight"]), rel=1e-9)


def test_groups_across_partitions_come_back_in_the_order_of_the_table(anywhere, table, split):
    def call(method, frame):
        return method(frame[MIXED], frame["visits"], offset=frame["offset"], groups=frame["shop"])

    model = call(mx.MixtureRegressor(2, "poisson", **QUICK).fit, table)
    assert_same(call(model.responsibilities, split(table)), call(model.responsibilities, table))
    assert call(model.icl, split(table)) == pytest.approx(model.icl(), rel=1e-9)


def test_arrays_keep_their_chunks_and_frames_can_take_a_prediction(client, table, split):
    X = table[NUMBERS].to_numpy()
    model = mx.BayesianRidge().fit(X, table["y"])
    lazy = model.predict(da.from_array(X, chunks=((700, 0, 800), 1)), return_std=True)
    assert lazy[0].chunks == ((700, 0, 800),)
    for ours, theirs in zip(lazy, model.predict(X, return_std=True), strict=True):
        assert_same(ours, theirs)

    frame = split(table)
    model.fit(table[NUMBERS], table["y"])
    both = frame.assign(guess=model.predict(frame[NUMBERS])).compute()
    assert_allclose(both["guess"], model.predict(table[NUMBERS]))


def test_a_later_fit_does_not_change_a_pending_prediction(table, split):
    model = mx.BayesianRidge().fit(table[NUMBERS], table["y"])
    lazy, expected = model.predict(split(table)[NUMBERS]), model.predict(table[NUMBERS])
    model.fit(table[NUMBERS], -table["y"])
    assert_same(lazy, expected)


def test_each_partition_draws_its_own_numbers(table):
    model = mx.MixtureRegressor(2, **QUICK).fit(table[["a"]].to_numpy(), table["y"])
    X = da.ones((200, 1), chunks=100)
    drawn, components = dask.compute(*model.sample(X, random_state=3))
    assert len(np.unique(drawn)) == 200
    assert set(components) == {0, 1}
    assert_array_equal(model.sample(X, random_state=3)[0].compute(), drawn)


def test_other_columns_are_refused_at_once(table, split):
    model = mx.GaussianNB().fit(table[NUMBERS], table["grade"])
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(split(table)[["b", "a"]])


def test_a_bad_value_is_placed_in_the_table_or_else_in_its_partition(table, split):
    X = table[NUMBERS].copy()
    model = mx.GaussianNB().fit(X, table["grade"])
    X.loc[705, "a"] = np.inf
    with pytest.raises(mx.RowError, match="column 'a' has inf in partition 5, in row 5"):
        model.predict(split(X)).compute()
    with pytest.raises(mx.RowError, match="column 'a' has inf in row 705"):
        model.score(split(X), table["grade"])
    model.fit(table[NUMBERS].to_numpy(), table["grade"])
    with pytest.raises(mx.RowError, match="column 0 has inf in row 705"):
        model.predict(da.from_array(X.to_numpy(), chunks=(100, 2))).compute()
