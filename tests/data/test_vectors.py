"""What travels beside the rows."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mixtura as mx
from mixtura._threads import Workers
from mixtura.data.block import Block
from mixtura.data.partitioned.rows import DaskValues
from mixtura.data.rows import Rows

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 1))
OFFSET, TRIALS, WEIGHT = rng.normal(size=90), rng.integers(5, 30, 90), rng.integers(1, 9, 90)
COUNTS, HITS = rng.poisson(np.exp(X[:, 0] + OFFSET)), rng.binomial(TRIALS, 0.3)
ROUTED = [
    (mx.MixtureRegressor(1, "poisson"), X, COUNTS, "offset", OFFSET),
    (mx.MixtureRegressor(1, "binomial"), X, HITS, "trials", TRIALS),
    (mx.MixtureClassifier(1), X, COUNTS > 1, "offset", OFFSET),
    (mx.BinomialMixture(1), HITS[:, None], HITS, "trials", TRIALS),
    (mx.MixtureRegressor(1), X, OFFSET, "sample_weight", WEIGHT),
]


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize("scorer", [None, mx.log_likelihood_scorer])
@pytest.mark.parametrize(("model", "X", "y", "name", "vector"), ROUTED)
def test_cross_validation_routes_each_vector(routing, model, X, y, name, vector, scorer):
    model = clone(model).set_fit_request(**{name: True}).set_score_request(**{name: True})
    score = scorer or type(model).score
    by_hand = [
        score(model.fit(X[a], y[a], **{name: vector[a]}), X[b], y[b], **{name: vector[b]})
        for a, b in KFold(3).split(X)
    ]
    found = cross_val_score(model, X, y, cv=KFold(3), scoring=scorer, params={name: vector})
    np.testing.assert_allclose(found, by_hand)


def test_a_search_routes_an_offset_through_a_pipeline(routing):
    model = mx.MixtureRegressor(1, "poisson").set_fit_request(offset=True)
    pipeline = make_pipeline(StandardScaler(), model.set_predict_request(offset=True))
    search = GridSearchCV(pipeline, {}, scoring=mx.log_likelihood_scorer, cv=2, error_score="raise")
    best = search.fit(X, COUNTS, offset=OFFSET).best_estimator_
    np.testing.assert_allclose(
        best.predict(X, offset=OFFSET + 1), np.e * best.predict(X, offset=OFFSET)
    )


def test_groups_meant_for_the_splitter_do_not_reach_the_score(routing):
    groups, ridge = np.arange(90) // 3, mx.BayesianRidge()
    folds = list(GroupKFold(3).split(X, groups=groups))
    scoring = mx.log_likelihood_scorer
    np.testing.assert_allclose(
        cross_val_score(
            ridge, X, OFFSET, cv=GroupKFold(3), scoring=scoring, params={"groups": groups}
        ),
        cross_val_score(ridge, X, OFFSET, cv=folds, scoring=scoring),
    )


def test_a_vector_that_a_model_has_no_use_for_is_refused():
    with pytest.raises(TypeError, match="GaussianMixture takes no trials"):
        mx.GaussianMixture(1).fit(X).predict(X, trials=TRIALS)


@pytest.mark.parametrize("partitions", [0, 3])
def test_a_missing_label_is_unknown(partitions):
    frame = pd.DataFrame({"x": np.arange(6.0), "kind": ["b", None, None, None, "a", "b"]})
    values = frame[["x"]].to_numpy()
    if partitions:
        frame = dd.from_pandas(frame, partitions)
        values = DaskValues.learn(frame[["x"]], None, 1)
    rows = Rows.of(values, labels=frame["kind"])
    [blocks] = rows.source(Workers(1), 1).reduce([lambda block: [block]])
    assert rows.classes["label"].tolist() == ["a", "b"]
    assert Block.join(blocks).label.tolist() == [1, -1, -1, -1, 0, 1]
