"""Rows that are paired wrongly give a wrong model in silence, so they never are."""

import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixtura as mx
from mixtura.data.partitioned.order import of_one_frame

rng = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": rng.normal(size=200), "key": rng.integers(9, size=200)})
ROWS["y"], ROWS["id"] = 2 * ROWS["x"] + rng.normal(size=200) / 100, rng.permutation(200)
KEYS = pd.DataFrame({"key": range(9), "other": range(9)})
MIXED = {
    "shuffle": lambda frame: frame.shuffle("key"),
    "merge": lambda frame: frame.merge(dd.from_pandas(KEYS, 3), on="key", broadcast=False),
    "broadcast": lambda frame: frame.merge(dd.from_pandas(KEYS, 3), on="key", broadcast=True),
    "set_index": lambda frame: frame.set_index("key"),
    "sort": lambda frame: frame.sort_values("key"),
}
TAKEN = {
    "arrays": lambda X, y: (X.to_dask_array(), y.to_dask_array()),
    "y computed": lambda X, y: (X, y.compute()),
    "X computed": lambda X, y: (X.compute(), y),
}


def slope(X, y):
    return mx.BayesianRidge(0).fit(X, y).coef_[0]


@pytest.mark.parametrize(
    ("mix", "take"),
    [*((mix, "arrays") for mix in MIXED), ("merge", "y computed"), ("shuffle", "X computed")],
)
def test_rows_in_no_fixed_order_are_refused_until_they_are_persisted(mix, take):
    frame = MIXED[mix](dd.from_pandas(ROWS, 4))
    with pytest.raises(ValueError, match=r"no fixed order.*persist"):
        slope(*TAKEN[take](frame[["x"]], frame["y"]))
    frame = frame.persist()
    assert slope(*TAKEN[take](frame[["x"]], frame["y"])) == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("method", ["p2p", "tasks"])
@pytest.mark.parametrize("mix", ["shuffle", "merge"])
def test_the_shuffles_of_a_cluster_keep_no_order_either(mix, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        frame = MIXED[mix](dd.from_pandas(ROWS, 4))
        with pytest.raises(ValueError, match="no fixed order"):
            slope(frame[["x"]].to_dask_array(), frame["y"].to_dask_array())


def test_predictions_need_an_order_which_a_unique_index_gives():
    frame, model = dd.from_pandas(ROWS, 4), mx.BayesianRidge(0).fit(ROWS[["x"]], ROWS["y"])
    with pytest.raises(ValueError, match=r"no fixed order.*persist"):
        model.predict(frame.shuffle("key")[["x"]])
    frame = frame.set_index("id")
    assert_allclose(model.predict(frame[["x"]]), frame["y"].compute(), atol=0.05)


@pytest.mark.parametrize("lazily", [False, True])
def test_an_index_in_another_order_is_refused_across_partitions(lazily):
    rows = ROWS.sample(frac=1, random_state=0)
    y = dd.from_pandas(rows["y"], 3, sort=False) if lazily else rows["y"]
    with pytest.raises(ValueError, match="same index in different orders"):
        slope(dd.from_pandas(rows[["x"]], 4), y)
    assert slope(dd.from_pandas(rows[["x"]], 4, sort=False), y) == pytest.approx(2, abs=0.01)


def test_dask_still_tells_the_columns_of_one_frame():
    frame = dd.from_pandas(ROWS, 4)
    assert of_one_frame(frame[["x"]], frame["y"] * 2)
    assert not of_one_frame(frame[["x"]], frame.shuffle("key")["y"])


def test_a_mask_survives_the_joining_of_chunks():
    y = da.from_array(np.ma.masked_equal(np.arange(200.0), 150), chunks=30, asarray=False)
    with pytest.raises(mx.RowError, match="y has NaN in row 150"):
        slope(dd.from_pandas(ROWS[["x"]], 2), y)


def test_categories_that_are_whole_in_one_partition_and_floats_in_another():
    parts = [pd.DataFrame({"k": pd.Categorical(own * 9)}) for own in ([1, 2], [2.0, np.nan, 3.0])]
    X = dd.from_map(lambda i: parts[i], [0, 1], enforce_metadata=False)
    assert mx.Mixture(None, 1).fit(X).schema_.levels == ((1, 2, 3),)


@pytest.mark.parametrize("as_array", [False, True])
def test_a_transform_to_pandas_stays_lazy(as_array):
    X, y = ROWS[["x", "id"]].set_axis(ROWS.index + 5), (ROWS["key"] % 3).to_numpy()
    lazy = da.from_array(X.to_numpy(), 50) if as_array else dd.from_pandas(X, 4)
    model = mx.LinearDiscriminantAnalysis().set_output(transform="pandas")
    found = model.fit_transform(lazy, y)
    assert isinstance(found, dd.DataFrame)
    expected = model.fit_transform(X.to_numpy() if as_array else X, y)
    pd.testing.assert_frame_equal(found.compute(), expected, check_column_type=False)


def test_arrays_under_query_planning():
    program = """
import dask
dask.config.set({"array.query-planning": True})
import dask.array as da, dask.dataframe as dd, numpy as np, pandas as pd, mixtura as mx
X = np.random.default_rng(0).normal(size=(100, 2))
y, lazy = X[:, 0] + X[:, 1] ** 2, da.from_array(X, chunks=(30, 1))
model = mx.BayesianRidge().fit(lazy, da.from_array(y, chunks=40))
expected = mx.BayesianRidge().fit(X, y).predict_interval(X)
assert np.allclose(model.predict_interval(lazy).compute(), expected)
frame = dd.from_pandas(pd.DataFrame(X), 3)
assert np.allclose(model.predict(frame).compute(), expected.mean(axis=1))
"""
    subprocess.run([sys.executable, "-c", program], check=True)
