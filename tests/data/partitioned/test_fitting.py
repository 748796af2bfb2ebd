"""A fit on partitions against the same fit in memory."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import mixtura as mx
from mixtura.em import selection

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

PLAIN_EM = {"max_iter": 4, "tol": 0, "accelerate": False}
LINES = {"intercept": [0.0, 1.0]}

# An estimator, the columns of X, and the columns of the other arguments.
MIXTURES = {
    "gaussian": (
        mx.GaussianMixture(2, init={"means": [[0, 1000], [2, 1002]]}),
        ["a", "b"],
        {"sample_weight": "weight"},
    ),
    "binomial": (
        mx.BinomialMixture(2, init={"probabilities": [[0.2], [0.6]]}),
        ["hits"],
        {"trials": "trials", "groups": "shop"},
    ),
    "poisson": (mx.PoissonMixture(2, init={"rates": [[1], [5]]}), ["visits"], {}),
    "mixed": (mx.Mixture(None, 2, init={"means": [[0], [2]]}), ["a", "town", "visits"], {}),
    "experts": (
        mx.MixtureRegressor(2, columns=["a", "town"], gate=["b"], init=LINES),
        ["a", "b", "town", "shop"],
        {"y": "y", "sample_weight": "weight"},
    ),
    "counts": (
        mx.MixtureRegressor(2, "poisson", init=LINES),
        ["a", "town"],
        {"y": "visits", "offset": "offset", "groups": "shop", "sample_weight": "weight"},
    ),
    "logistic": (mx.MixtureClassifier(2, init=LINES), ["a"], {"y": "bought", "groups": "shop"}),
}


def fit(estimator, frame, columns, vectors):
    return clone(estimator).fit(frame[columns], **{k: frame[v] for k, v in vectors.items()})


def assert_same_attributes(ours, theirs, tolerance=1e-9):
    assert ours.schema_ == theirs.schema_
    assert vars(ours).keys() == vars(theirs).keys()
    assert ours.diagnostics_ == theirs.diagnostics_
    for name, value in vars(theirs).items():
        if isinstance(value, float | np.ndarray) and np.asarray(value).dtype.kind == "f":
            assert_allclose(getattr(ours, name), value, tolerance, tolerance, err_msg=name)
        elif isinstance(value, np.ndarray | str | int):
            assert_array_equal(getattr(ours, name), value, err_msg=name)


@pytest.mark.parametrize("case", MIXTURES)
def test_a_mixture_from_the_same_start_equals_the_one_in_memory(anywhere, table, split, case):
    estimator, *columns = MIXTURES[case]
    estimator = clone(estimator).set_params(**PLAIN_EM)
    ours = fit(estimator, split(table), *columns)
    assert_same_attributes(ours, fit(estimator, table, *columns))


@pytest.mark.parametrize(
    ("estimator", "columns", "target"),
    [
        (mx.LinearDiscriminantAnalysis(), ["a", "b"], "grade"),
        (mx.QuadraticDiscriminantAnalysis(), ["a", "b"], "grade"),
        (mx.GaussianNB(), ["a", "b"], "grade"),
        (mx.BernoulliNB(), ["a", "b"], "grade"),
        (mx.HistogramNB(), ["a", "b"], "grade"),
        (mx.NaiveBayes(), ["a", "town", "visits"], "grade"),
        (mx.BayesClassifier(), ["a", "b", "town"], "grade"),
        (mx.BayesianRidge(), ["a", "b", "town"], "y"),
        (mx.BayesianRidge("cv", penalties=[0.1, 10]), ["a", "b", "town"], "y"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_closed_forms_equal_those_in_memory(client, table, split, estimator, columns, target):
    vectors = {"y": target, "sample_weight": "weight"}
    ours, theirs = (fit(estimator, each, columns, vectors) for each in (split(table), table))
    assert_same_attributes(ours, theirs, 1e-7 if estimator.__class__ is mx.BayesianRidge else 1e-9)
    if target == "y":
        assert_allclose(ours.coef_, theirs.coef_, rtol=1e-9)
        pd.testing.assert_frame_equal(ours.curves_, theirs.curves_, rtol=1e-7)
    else:
        assert ours.classes_.tolist() == ["a", "b", "c"]
        X = table[columns]
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)


@pytest.fixture(scope="module")
def long_sorted():
    """More rows than the search's sample or a block holds, with one cluster after another."""
    rng = np.random.default_rng(1)
    means = np.array([[0.0, 0], [4, 0], [0, 9]])
    labels = np.repeat([0, 1, 2], [90_000, 58_000, 2_000])
    return rng.normal(size=(len(labels), 2)) + means[labels], means, labels


def test_long_partitions_give_the_same_updates_and_errors(anywhere, long_sorted):
    X, means, _ = long_sorted
    model = mx.GaussianMixture(3, init={"means": means})
    ours = clone(model).fit(da.from_array(X, chunks=((0, 140_000, 1, 9_999), 1)))
    assert_same_attributes(ours, model.fit(X))
    errors = [each.summary().parameters["std_error"] for each in (ours, model)]
    assert errors[0].notna().all()
    assert_allclose(*errors, rtol=1e-5)


def test_the_choice_of_k_sees_a_cluster_that_only_the_last_partition_holds(client, long_sorted):
    X, means, _ = long_sorted
    model = mx.GaussianMixture(range(2, 5), n_init=4, random_state=0)
    ours = clone(model).fit(da.from_array(X, chunks=(37_000, 2)))
    assert ours.n_components_ == 3
    assert_allclose(ours.means_, means, atol=0.08)
    assert ours.log_likelihood_ == pytest.approx(model.fit(X).log_likelihood_, abs=0.01)


def test_each_class_can_be_a_mixture(anywhere, long_sorted):
    X, means, labels = (each[::10] if len(each) > 3 else each for each in long_sorted)
    model = mx.BayesClassifier(mx.families.Gaussian(), [1, 2], n_init=3, random_state=0)
    model.fit(da.from_array(X, chunks=(4000, 2)), labels == 2)
    assert model.n_components_.tolist() == [2, 1]
    assert_allclose(model.means_, means, atol=0.2)


def test_errors_past_a_hundred_parameters():
    rng = np.random.default_rng(2)
    means = rng.normal(0, 3, (3, 8))
    X = rng.normal(size=(9000, 8)) + means[rng.integers(3, size=9000)]
    model = mx.GaussianMixture(3, init={"means": means}, standard_errors=True)
    fits = clone(model).fit(da.from_array(X, chunks=(2000, 8))), model.fit(X)
    ours, theirs = (each.summary().parameters["std_error"] for each in fits)
    assert model.n_parameters_ > 100
    assert ours.notna().all()
    assert_allclose(ours, theirs, rtol=1e-4)


@pytest.mark.parametrize("kind", ["other cuts", "as many cuts", "array", "series", "list"])
def test_vectors_are_matched_by_order_whatever_their_partitions(table, split, kind):
    convert = {
        "other cuts": lambda v: split(v, (10, 10, 1499)),
        "as many cuts": lambda v: split(v, (1, 2, 3, 4, 800, 1500)),
        "array": lambda v: da.from_array(v.to_numpy(), chunks=111),
        "series": lambda v: v.set_axis(v.index + 7),
        "list": list,
    }[kind]
    X, y, weight = table[["a", "town"]], table["y"], table["weight"]
    ours = mx.BayesianRidge(1.0).fit(split(X), convert(y), convert(weight))
    assert_allclose(ours.coef_, mx.BayesianRidge(1.0).fit(X, y, weight).coef_, rtol=1e-9)
    assert ours.target_name_ == "y"


def test_columns_of_a_shuffled_frame_stay_side_by_side(table, split):
    frame = split(table).shuffle("shop")
    ours = mx.BayesianRidge(1.0).fit(frame[["a", "b"]], frame["y"])
    assert_allclose(ours.coef_, mx.BayesianRidge(1.0).fit(table[["a", "b"]], table["y"]).coef_)


def test_parquet_files_with_categories_of_their_own(table, tmp_path):
    for number, start in enumerate(range(0, 1500, 500)):
        part = table.iloc[start : start + 500].astype({"town": "category"})
        part.to_parquet(tmp_path / f"{number}.parquet")
    frame, columns = dd.read_parquet(tmp_path), ["a", "town"]
    ours = mx.NaiveBayes().fit(frame[columns], frame["grade"])
    assert_same_attributes(ours, mx.NaiveBayes().fit(table[columns], table["grade"]))


def test_the_bits_do_not_depend_on_the_threads_or_the_cluster(request, long_sorted):
    X = da.from_array(long_sorted[0][::10], chunks=(850, 2))
    model = mx.GaussianMixture(3, init={"means": long_sorted[1]}, **PLAIN_EM)
    with dask.config.set({"mixtura.keep": 0}):
        fits = [clone(model).set_params(n_jobs=n_jobs).fit(X) for n_jobs in (1, 3)]
    request.getfixturevalue("client")
    model.fit(X)
    for other in fits:
        assert_array_equal(other.covariances_, model.covariances_)


def test_on_a_huge_table_hopeless_candidates_stop_early(long_sorted, monkeypatch):
    def choose():
        passes = []
        with dask.config.set({"mixtura.keep": 0}), Callback(start=passes.append):
            model = mx.GaussianMixture(range(2, 6), n_init=4, random_state=0).fit(X)
        return model, len(passes)

    X = da.from_array(long_sorted[0], chunks=(75_000, 2))
    monkeypatch.setattr(selection, "MIDDLE_FACTOR", 2)
    ours, few = choose()
    monkeypatch.setattr(selection, "_needed_to_win", lambda *_: -np.inf)
    full, many = choose()
    assert ours.n_components_ == full.n_components_ == 3
    assert_array_equal(ours.means_, full.means_)
    assert few < many
