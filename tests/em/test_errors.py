"""Bad input gets an error that names the column, the row and the value."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

import mixtura as mx


@pytest.fixture
def frame(rng):
    return pd.DataFrame(
        {
            "dose": rng.normal(size=30),
            "visits": rng.poisson(3, 30).astype(float),
            "arm": ["a", "b"] * 15,
        }
    )


def spoiled(frame, column, value):
    frame = frame.copy()
    frame.loc[17, column] = value
    return frame


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e200])
def test_infinite_and_overflowing_values(frame, value):
    X, bad = frame[["dose"]], spoiled(frame, "dose", value)[["dose"]]
    for call in (mx.GaussianMixture().fit, mx.GaussianMixture().fit(X).predict):
        with pytest.raises(mx.RowError, match=r"column 'dose' has .* in row 17"):
            call(bad)


def test_rows_are_named_as_the_user_counts_them(rng):
    X = rng.normal(size=(300_000, 2))
    X[[3, 250_001], 1] = np.inf
    weights, groups = np.arange(300_000) > 10, rng.integers(1000, size=300_000)
    with pytest.raises(mx.RowError, match="column 1 has inf in row 250001"):
        mx.GaussianMixture().fit(X, sample_weight=weights, groups=groups)


def test_a_missing_target(frame):
    bad = spoiled(frame, "visits", None)
    with pytest.raises(mx.RowError, match=r"column 'visits'\)? has NaN in row 17"):
        mx.MixtureRegressor().fit(bad[["dose", "arm"]], bad.visits)


@pytest.mark.parametrize("value", [-1, 2.5])
def test_counts_must_be_counts(frame, value):
    bad = spoiled(frame, "visits", value)
    for model, X in (
        (mx.PoissonMixture(), "visits"),
        (mx.BinomialMixture(1, 50), "visits"),
        (mx.MixtureRegressor(1, "poisson"), "dose"),
    ):
        with pytest.raises(mx.RowError, match=rf"'visits'\)? has {value} in row 17"):
            model.fit(bad[[X]], bad.visits)


def test_more_successes_than_trials(frame):
    bad = spoiled(frame.assign(total=20), "visits", 21)
    for model, X in (
        (mx.BinomialMixture(), "visits"),
        (mx.MixtureRegressor(1, "binomial"), "dose"),
    ):
        with pytest.raises(mx.RowError, match=r"'total'.*'visits'\)? has 21 in row 17"):
            model.fit(bad[[X]], bad.visits, trials=bad.total)
    with pytest.raises(mx.RowError, match="0 or 1, but column 0 has 2 in row 1"):
        mx.BinomialMixture().fit([[1], [2], [1]])


def test_a_gate_column_that_varies_within_a_group(frame):
    bad = spoiled(frame.assign(age=np.arange(30) // 3), "age", 99)
    with pytest.raises(mx.RowError, match="column 'age' has 99 in row 17"):
        mx.MixtureRegressor(2, columns="dose", gate="age").fit(
            bad, bad.visits, groups=bad.index // 3
        )


def test_numbers_with_a_stray_word_do_not_become_categories(frame):
    bad = spoiled(frame.astype({"dose": str}), "dose", "n/a")
    with pytest.raises(mx.RowError, match="column 'dose' has the text 'n/a' in row 17"):
        mx.Mixture().fit(bad)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 31}, "too few rows for 31 components"),
        ({"n_components": 0}, "n_components must be a whole number"),
        ({"n_components": range(1, 10**12)}, "n_components must be a whole number from 1 to 1,024"),
        ({"n_components": []}, "n_components must be"),
        ({"columns": ["dosee"]}, "Did you mean 'dose'"),
        ({"gate": [7]}, "positions from 0 to 2"),
        ({"family": "cauchy"}, "family must be"),
        ({"family": "poisson", "variance": "shared"}, "does not apply"),
        ({"criterion": "BIC"}, "criterion must be"),
        ({"tol": -1}, "tol must be"),
        ({"init": {"coefs": 1}}, "Did you mean 'coef'"),
        ({"init": {"coef": [1, 2]}}, r"shape \(1, 3\)"),
        ({"init": {"sigma": 0}}, "must be positive"),
    ],
)
def test_bad_settings(frame, settings, message):
    with pytest.raises(ValueError, match=message):
        mx.MixtureRegressor(**settings).fit(frame, frame.visits)


def test_tables_that_cannot_be_modelled(frame):
    for X, message in [
        (frame, "'arm' holds categories"),
        (np.ones((9, 2)), "Every column is constant"),
        (np.eye(3, 2001), "limit is 2,000"),
    ]:
        with pytest.raises(ValueError, match=message):
            mx.GaussianMixture().fit(X)
    with pytest.raises(TypeError, match="Sparse"):
        mx.GaussianMixture().fit(sparse.eye_array(5))


def test_forgetting_the_offset_is_an_error(frame):
    model = mx.MixtureRegressor(1, "poisson").fit(frame[["dose"]], frame.visits, offset=1.0)
    with pytest.raises(ValueError, match="fitted with offset"):
        model.predict(frame[["dose"]])


def test_a_failed_fit_leaves_nothing_of_the_one_before(frame):
    model = mx.GaussianMixture().fit(frame[["dose"]])
    with pytest.raises(ValueError, match="categories"):
        model.fit(frame)
    with pytest.raises(NotFittedError):
        model.predict(frame)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_in_another_order_are_refused(rng, kind):
    a, b = rng.normal(size=(2, 30))
    model = mx.GaussianMixture().fit(kind({"a": a, "b": b}))
    with pytest.raises(ValueError, match="order"):
        model.predict(kind({"b": b, "a": a}))


def test_a_lazy_frame_is_told_to_collect():
    with pytest.raises(TypeError, match="collect"):
        mx.GaussianMixture().fit(pl.LazyFrame({"a": [1.0, 2.0]}))
