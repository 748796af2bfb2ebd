"""A model file holds no array with an entry for each training row."""

import dataclasses
import io

import numpy as np
import pandas as pd
import pytest
import saved_models
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import KFold, LeaveOneOut, PredefinedSplit

import mixtura as mx
from mixtura.estimators.catalog import KINDS
from mixtura.estimators.choice import new_model

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

N = 211
TABLE = saved_models.rows(N)


def sizes(value):
    """The length of every axis and list within a value."""
    if isinstance(value, np.ndarray | pd.DataFrame):
        yield from value.shape
    elif isinstance(value, list | tuple | dict):
        yield len(value)
        for part in value.values() if isinstance(value, dict) else value:
            yield from sizes(part)
    elif dataclasses.is_dataclass(value) or isinstance(value, BaseEstimator | PredefinedSplit):
        yield from sizes(vars(value))


def saved(model):
    file = io.BytesIO()
    mx.save(model, file)
    return mx.load(file)


@pytest.mark.parametrize("name", saved_models.CASES)
def test_any_model_with_weights(name):
    X, y, vectors = saved_models.arguments(name, TABLE)
    model, weights = clone(saved_models.CASES[name][0]), np.linspace(1, 2, N)
    if name == "thresholded":
        model = mx.choose_threshold(model, X, y, max_fpr=0.2, cv=3, sample_weight=weights)
    elif isinstance(model, mx.GroupFinder):
        model.set_params(weights="w").fit(X.assign(w=weights))
    else:
        model.fit(X, y, sample_weight=weights, **vectors)
    assert not {*sizes(saved(model))} & {*range(N - 12, N + 2)}


@pytest.mark.parametrize("width", [3, 300])
@pytest.mark.parametrize(
    "cv", [3, LeaveOneOut(), PredefinedSplit(np.arange(41) % 3), [*KFold(2).split(range(41))]]
)
def test_the_folds_of_a_ridge(cv, width):
    X = np.random.default_rng(0).normal(size=(41, width))
    model = mx.BayesianRidge("cv", cv=cv).fit(X, X[:, 0] + X[::-1, 1])
    loaded = saved(model)
    assert 41 not in sizes(loaded)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_draws_that_a_file_cannot_repeat_are_refused():
    model = mx.BaggingRegressor(random_state=0).fit(TABLE[["a"]], TABLE["y"], TABLE["trials"])
    with pytest.raises(ValueError, match="holds no weights"):
        _ = saved(model).estimators_samples_


def test_no_leaf_of_the_commands_bagging_rests_on_fewer_than_five_rows():
    X, y = TABLE[["a", "b"]], TABLE["y"]
    model = new_model(KINDS["bagging"], y).set_params(random_state=0).fit(X, y)
    for member, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        leaves = member.apply(X.iloc[np.unique(rows)])
        assert np.unique(leaves, return_counts=True)[1].min() >= 5
