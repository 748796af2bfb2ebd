"""One policy for the levels of categories, in every model."""

import io
import pickle
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_classifier

import mixtura as mx


def table(n=300):
    rng = np.random.default_rng(0)
    city, size = rng.choice(["Oslo", "New York", "Århus"], n), rng.choice(["big", "small"], n)
    X = pd.DataFrame({"x": rng.normal(size=n), "city": city, "size": size})
    return X, X["x"] + 2 * (city == "Oslo") + rng.normal(size=n)


def fitted(model, X, y):
    with warnings.catch_warnings(action="ignore"):
        return clone(model).fit(X, y > 0.5 if is_classifier(model) else y)


def answer(model, X):
    return np.asarray(getattr(model, "predict_proba", model.predict)(X))


MODELS = [
    mx.Mixture(None, 2, n_init=1, random_state=0),
    mx.NaiveBayes(),
    mx.BayesianRidge(),
    mx.MixtureRegressor(2, gate="all", n_init=1, random_state=0),
    mx.MixtureClassifier(1),
    mx.DecisionTreeRegressor(max_depth=3),
    mx.AdaBoostClassifier(n_estimators=3),
    mx.BaggingClassifier(mx.NaiveBayes(), 3, random_state=0),
    mx.ThresholdedClassifier(mx.NaiveBayes()),
]


@pytest.mark.parametrize("partitions", [0, 3])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_an_unseen_level_is_a_gap_with_one_warning(model, partitions):
    X, y = table()
    model, new, gaps = fitted(model, X, y), X.head(9).copy(), X.head(9).copy()
    new.loc[[1, 8], "city"], new.loc[[4, 8], "size"] = ["Rome", "Lima"], "huge"
    gaps.loc[[1, 8], "city"], gaps.loc[[4, 8], "size"] = None, None
    with pytest.warns(mx.FitWarning) as caught:
        found = answer(model, dd.from_pandas(new, partitions) if partitions else new)
    [warning] = caught
    assert str(warning.message).startswith(
        "3 rows have a level that the fit never saw, in column 'city' ('Rome', 'Lima') and "
        "column 'size' ('huge')."
    )
    assert warning.filename == __file__
    np.testing.assert_allclose(found, answer(model, gaps))


@pytest.mark.filterwarnings("error")
def test_letter_case_and_stray_spaces_do_not_make_a_level():
    X, y = table()
    model = fitted(mx.NaiveBayes(), X, y)
    typed = X["city"].map({"Oslo": " OSLO", "New York": "new\xa0 york ", "Århus": "a\u030arhus"})
    np.testing.assert_array_equal(answer(model, X.assign(city=typed)), answer(model, X))


def test_letter_case_counts_where_it_told_the_fitted_levels_apart():
    X = pd.DataFrame({"gene": ["AA", "Aa"] * 10})
    tree = mx.DecisionTreeRegressor().fit(X, [0.0, 1.0] * 10)
    assert tree.predict(X.head(2)).tolist() == [0, 1]
    with pytest.warns(mx.FitWarning, match="1 row has a level .* 'gene' .'aa'"):
        tree.predict(pd.DataFrame({"gene": ["aa"]}))


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray, lambda X: dd.from_pandas(X, 2)])
def test_numbers_that_a_model_takes_for_levels_are_counted_too(form):
    X = pd.DataFrame({"a": [1, 2, 3] * 9, "b": [0, 1, 1] * 9})
    model = mx.BayesClassifier(mx.families.Categorical(1)).fit(form(X), X["b"].to_numpy())
    with pytest.warns(mx.FitWarning, match=r"9 rows have .* '(a|x0)' \(7\)\.") as caught:
        found = answer(model, form(X.replace({3: 7})))
    assert len(caught) == 1
    np.testing.assert_allclose(found, answer(model, form(X.replace({3: np.nan}))))


def cities():
    """Three large ones, and 1,500 with two rows each."""
    names = [*["A", "B", "C"] * 300, *[f"town {i}" for i in range(1500)] * 2]
    X = pd.DataFrame({"city": names, "x": np.random.default_rng(0).normal(size=len(names))})
    return X, X["x"] + 5 * X["city"].str.startswith("town")


@pytest.mark.filterwarnings("error:.*never saw")
@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame,
        pl.from_pandas,
        lambda X: dd.from_pandas(X, 4),
        lambda X: X.astype({"city": "category"}),
    ],
)
def test_rare_levels_are_pooled_saved_and_applied_to_new_rows(form):
    X, y = cities()
    noisy = y + np.random.default_rng(1).normal(size=len(y)) / 10
    model = mx.MixtureRegressor(1).fit(mx.pool_rare_levels(form(X)), noisy.to_numpy())
    assert model.coef_.shape == (1, 4)
    assert model.schema_.notes == ["Pooled 1,500 rare levels of column 'city' as '(other)'."]
    mx.save(model, file := io.BytesIO())
    for each in (model, mx.load(file), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(each.predict(X), y, atol=0.05)


def test_a_level_that_was_not_even_rare_is_unknown():
    X, y = cities()
    model = fitted(mx.BaggingRegressor(mx.BayesianRidge(), 2), mx.pool_rare_levels(X), y)
    with pytest.warns(mx.FitWarning, match=r"1 row has .* 'city' \('Atlantis'\)"):
        found = model.predict(pd.DataFrame({"city": ["TOWN 7", "Atlantis"], "x": 0.0}))
    assert found[0] == pytest.approx(5, abs=0.01)


@pytest.mark.parametrize("model", [*MODELS, mx.MixtureRegressor(1)], ids=lambda m: type(m).__name__)
def test_every_summary_says_what_was_pooled(model):
    X, y = table()
    X.loc[:3, "city"] = list("wxyz")
    said = fitted(model, mx.pool_rare_levels(X), y).summary().sentences
    assert "Pooled 4 rare levels of column 'city' as '(other)'." in said


@pytest.mark.filterwarnings("error:.*never saw")
def test_a_later_batch_brings_new_levels_and_leaves_pooled_ones_pooled():
    X, y = table()
    X.loc[:3, "city"] = list("wxyz")
    ridge = mx.BayesianRidge().partial_fit(mx.pool_rare_levels(X), y)
    ridge.partial_fit(X.replace("Oslo", "Rome"), y)
    assert {*ridge.schema_.levels[1]} == {"New York", "Oslo", "Århus", "(other)", "Rome"}


def test_weights_count_rows_in_pooling():
    X = pd.DataFrame({"kind": list("abcde")})
    pooled = mx.pool_rare_levels(X, [500, 3, 200, 2, 10])
    assert pooled["kind"].tolist() == ["a", "(other)", "c", "(other)", "e"]


@pytest.mark.parametrize(
    "column",
    [
        list("abc") * 4,  # a small table
        [*"ab" * 200, "c"],  # one rare level
        [f"state {i}" for i in range(50)] * 20,  # many, and none rare
        pd.Categorical([1, *[2, 3, 4] * 100, 5], ordered=True),  # the two ends of a scale
    ],
)
def test_what_pooling_leaves_alone(column):
    X = pd.DataFrame({"kind": column})
    assert mx.pool_rare_levels(X) is X
