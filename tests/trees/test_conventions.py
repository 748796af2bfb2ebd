"""What holds for every tree and committee."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

ORDER_FREE = [
    mx.DecisionTreeClassifier(),
    mx.DecisionTreeClassifier(criterion="entropy", min_samples_leaf=3),
    mx.DecisionTreeClassifier(criterion="error", max_leaf_nodes=9),
    mx.DecisionTreeClassifier(ccp_alpha="cv", class_weight="balanced"),
    mx.DecisionTreeRegressor(),
    mx.DecisionTreeRegressor(max_features=2, random_state=0),
    mx.DecisionTreeRegressor(ccp_alpha="cv", cv=3),
    mx.AdaBoostClassifier(n_estimators=20),
    mx.AdaBoostClassifier(mx.DecisionTreeClassifier(max_depth=2), n_estimators=8),
]
BAGGED = [mx.BaggingClassifier(random_state=0), mx.BaggingRegressor(random_state=0)]
DEFAULTS = [
    mx.DecisionTreeClassifier(),
    mx.DecisionTreeRegressor(),
    mx.AdaBoostClassifier(n_estimators=10),
    *BAGGED,
]


def exemptions(model):
    reason = "A bootstrap is random: it draws other rows when they come in another order."
    bagged = isinstance(model, mx.BaggingClassifier | mx.BaggingRegressor)
    return {"check_sample_weight_equivalence_on_dense_data": reason} if bagged else {}


@parametrize_with_checks(DEFAULTS, expected_failed_checks=exemptions)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def output(model, X, y, new, weight=None):
    model = clone(model).fit(X, y, weight)
    return model.predict_proba(new) if is_classifier(model) else model.predict(new)


@pytest.fixture(params=range(4))
def problem(request, messy):
    """Rows, targets of two to five values, and new rows."""
    X, y = messy(request.param)
    return X, y.clip(0, 1 + request.param), messy(99)[0]


@pytest.mark.parametrize("model", ORDER_FREE + BAGGED, ids=repr)
def test_units_and_offsets(problem, model):
    X, y, new = problem

    def convert(frame):
        return frame.assign(size=frame["size"] * 1e-9, count=frame["count"] * 3600 + 1.7e9)

    scale, offset = (1, 0) if is_classifier(model) else (2.0**-10, 1e6)
    converted = output(model, convert(X), y * scale + offset, convert(new))
    np.testing.assert_allclose((converted - offset) / scale, output(model, X, y, new), atol=1e-5)


@pytest.mark.parametrize("model", ORDER_FREE + BAGGED, ids=repr)
def test_weights_are_repetitions(problem, model, rng):
    X, y, new = problem
    counts = rng.integers(0, 4, len(y))
    rows = np.repeat(np.arange(len(y)), counts)
    repeated = output(model, X.iloc[rows], y[rows], new)
    np.testing.assert_allclose(output(model, X, y, new, counts), repeated, atol=1e-8)


@pytest.mark.parametrize("model", ORDER_FREE, ids=repr)
def test_row_order(problem, model, rng):
    X, y, new = problem
    order, weight = rng.permutation(len(y)), rng.choice([0.1, 0.3, 0.7], len(y))
    shuffled = output(model, X.iloc[order], y[order], new, weight[order])
    np.testing.assert_allclose(shuffled, output(model, X, y, new, weight), atol=1e-8)


@pytest.mark.parametrize("model", [*DEFAULTS, *ORDER_FREE[5:7]], ids=repr)
def test_thread_count(messy, model):
    X, y = messy(0, 140_000 if isinstance(model, mx.AdaBoostClassifier) else 20_000)
    one, five = (output(clone(model).set_params(n_jobs=n), X, y.clip(0, 2), X) for n in (1, 5))
    np.testing.assert_array_equal(one, five)


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_kinds_of_table(messy, model):
    X, y = messy(0)
    expected, polars = output(model, X, y, X), pl.from_pandas(X)
    np.testing.assert_array_equal(output(model, polars, y, polars), expected)
    numbers = X.drop(columns="colour").astype(np.float32)
    array = np.asfortranarray(numbers)
    array.flags.writeable = False
    np.testing.assert_array_equal(
        output(model, array, y, array), output(model, numbers, y, numbers)
    )


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_bad_input_is_named(rng, model):
    X, y = pd.DataFrame(rng.normal(size=(20_000, 2)), columns=["a", "b"]), np.arange(20_000) % 2
    with pytest.raises(NotFittedError):
        clone(model).predict(X)
    fitted, infinite = clone(model).fit(X[:50], y[:50]), X.copy()
    infinite.loc[19_000, "b"] = -np.inf
    for call in (lambda: clone(model).fit(infinite, y), lambda: fitted.predict(infinite)):
        with pytest.raises(mx.RowError, match="column 'b' has -inf in row 19000"):
            call()
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(X[["b", "a"]][:1])
    with pytest.raises(mx.RowError, match=r"negative.*row 1"):
        clone(model).fit(X, y, 0.5 - y)
    with pytest.raises(ValueError, match="Every weight"):
        clone(model).fit(X, y, 0 * y)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (mx.DecisionTreeClassifier(criterion="squared_error"), "criterion"),
        (mx.DecisionTreeClassifier(class_weight={7: 2}), "class_weight"),
        (mx.DecisionTreeRegressor(max_depth=0), "max_depth"),
        (mx.DecisionTreeRegressor(min_samples_leaf=1.5), "min_samples_leaf"),
        (mx.DecisionTreeRegressor(max_features="auto"), "max_features"),
        (mx.DecisionTreeRegressor(ccp_alpha=-1), "ccp_alpha"),
        (mx.BaggingRegressor(max_samples=0), "max_samples"),
        (mx.BaggingRegressor(bootstrap=False, oob_score=True), "oob_score"),
        (mx.BaggingRegressor(mx.DecisionTreeClassifier()), "regressor"),
        (mx.AdaBoostClassifier(learning_rate=0), "learning_rate"),
    ],
)
def test_bad_settings_are_named(model, name):
    with pytest.raises((ValueError, TypeError), match=name):
        model.fit([[0], [1], [2]], [0, 1, 1])


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_a_failed_fit_leaves_no_stale_model(rng, model):
    X, y = rng.normal(size=(30, 5)), np.arange(30) % 2
    model = clone(model).fit(X, y)
    with pytest.raises(ValueError, match="30 rows"):
        model.fit(X[:, :1], y[:5])
    with pytest.raises(NotFittedError):
        model.predict(X[:, :1])


def test_targets_beyond_the_limits():
    X = np.arange(10_001.0)[:, None]
    with pytest.raises(ValueError, match="10,001 classes"):
        mx.DecisionTreeClassifier().fit(X, np.arange(10_001))
    with pytest.raises(ValueError, match="units of y"):
        mx.DecisionTreeRegressor().fit(X, X[:, 0] * 1e-200)
