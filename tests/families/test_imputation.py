"""Filling gaps, against conditional distributions that are written out."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mixtura as mx
from mixtura.families import Gaussian, Histogram, NegativeBinomial, Poisson, ZeroInflated

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")
QUICK = {"n_init": 2, "random_state": 0}


def clusters(n=400):
    rng = np.random.default_rng(0)
    kind = rng.integers(2, size=(n, 1))
    X = rng.normal(size=(n, 3)) + rng.normal(size=(n, 1)) * (2 * kind - 1) + 4 * kind
    return np.where(rng.random(X.shape) < 0.1, np.nan, X * [1, 100, 0.01])


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    kind = rng.integers(2, size=300)
    table = pd.DataFrame(
        {
            "height": rng.normal(160 + 20 * kind, 4).astype(np.float32),
            "visits": pd.array(rng.poisson(2 + 9 * kind), "Int16"),
            "smokes": pd.array(rng.random(300) < 0.1 + 0.8 * kind, "boolean"),
            "town": np.array(["Ayr", "Bath"])[kind ^ (rng.random(300) < 0.1)],
            "mood": pd.Categorical.from_codes(kind + rng.integers(2, size=300), [*"zyxw"], True),
            "note": "n",
        },
        index=np.arange(300) * 2,
    )
    table = table.mask(rng.random(table.shape) < 0.1)
    return table, mx.Mixture(None, 2, columns=list(table)[:5], **QUICK).fit(table)


def test_gaussian_gaps_get_their_conditional_means():
    X = clusters()
    model = mx.GaussianMixture(2, **QUICK).fit(X)
    resp, expected = model.predict_proba(X), np.nan_to_num(X)
    for i, gaps in enumerate(np.isnan(X)):
        for share, mean, own in zip(resp[i], model.means_, model.covariances_, strict=True):
            slope = own[gaps][:, ~gaps] @ np.linalg.inv(own[~gaps][:, ~gaps])
            expected[i, gaps] += share * (mean[gaps] + slope @ (X[i] - mean)[~gaps])
    assert_allclose(model.impute(X), expected, rtol=1e-6)
    assert_allclose(model.impute(da.from_array(X, (150, 2))).compute(), expected, rtol=1e-6)
    assert np.isnan(X).any()


@pytest.mark.parametrize(
    "model",
    [
        mx.StudentMixture(2, df=4, **QUICK),
        mx.GaussianMixture(2, "diag", noise=True, **QUICK),
        mx.Mixture(ZeroInflated(Gaussian()), 2, **QUICK),
    ],
    ids=["student", "noise", "zeros"],
)
def test_draws_follow_the_density_along_the_gap(model):
    X = clusters(3000)[:, :2]
    X[:60] = np.random.default_rng(1).uniform([-9, -900], [13, 1300], (60, 2))
    model.fit(X)
    ends = (np.nanmin(X[:, 1]), np.nanmax(X[:, 1])) if "noise=True" in repr(model) else (-3e3, 4e3)
    grid = np.linspace(*ends, 3200)
    density = np.exp(model.score_samples(np.c_[np.full(3200, 7.5), grid]))
    rows = np.tile([7.5, np.nan], (150, 1))
    drawn = np.concatenate([each[:, 1] for each in model.impute(rows, 10)])
    below = np.cumsum(density) / density.sum()
    assert stats.kstest(drawn, lambda x: np.interp(x, grid, below)).statistic < 0.06
    assert model.impute(rows)[0, 1] == pytest.approx(grid @ density / density.sum(), abs=5)


@pytest.mark.parametrize(
    "family", [Poisson(), NegativeBinomial(), ZeroInflated(Poisson()), Histogram(4)], ids=repr
)
def test_an_empty_row_gets_the_mean_of_the_models_sample(family):
    rng = np.random.default_rng(0)
    X = rng.poisson(6, (300, 2)) * (rng.random((300, 2)) < 0.7)
    model = mx.Mixture(family, 2, **QUICK).fit(X)
    expected = model.sample(20_000)[0].mean(axis=0)
    assert_allclose(model.impute(np.full((1, 2), np.nan))[0], expected, rtol=0.03)


def test_a_level_is_the_likeliest(people):
    table, model = people
    gaps, levels = table[table["mood"].isna()], [*"zyx"]
    scores = [model.score_samples(gaps.assign(mood=level)) for level in levels]
    assert model.impute(gaps)["mood"].tolist() == [levels[at] for at in np.argmax(scores, axis=0)]


@pytest.mark.parametrize("n_draws", [None, 1])
def test_a_frame_keeps_its_types_index_and_cells(people, n_draws):
    table, model = people
    [filled] = model.impute(table, n_draws) if n_draws else [model.impute(table)]
    pd.testing.assert_frame_equal(filled.mask(table.isna()), table)
    assert filled.isna().sum().tolist() == [0] * 5 + [table["note"].isna().sum()]


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas], ids=["polars", "arrow"])
def test_other_frames_come_back_as_they_were_given(people, convert):
    table, model = people
    table = table.reset_index(drop=True)
    given = convert(table)
    filled = model.impute(given)
    assert filled.schema == given.schema
    assert filled.to_pandas().to_dict() == convert(model.impute(table)).to_pandas().to_dict()


def test_partitions_are_filled_lazily_and_drawn_apart(people):
    table, model = people
    parts = dd.from_pandas(table, npartitions=3)
    pd.testing.assert_frame_equal(
        model.impute(parts).compute(), model.impute(table), check_dtype=False
    )
    first, second = (each.compute()["height"] for each in model.impute(parts, 2))
    assert (first != second).tolist() == table["height"].isna().tolist()


def test_a_subject_tells_what_its_empty_row_hides():
    subject = np.arange(200) // 4
    X = np.random.default_rng(0).normal(10 * (subject % 2))[:, None]
    X[::4] = np.nan
    model = mx.GaussianMixture(2, **QUICK).fit(X, groups=subject)
    assert_allclose(model.impute(X, groups=subject)[::4, 0], 10 * (subject[::4] % 2), atol=0.4)


def test_a_covariate_is_filled_by_the_class_that_it_predicts():
    rng = np.random.default_rng(0)
    kind = rng.integers(2, size=400)
    X = pd.DataFrame({"y": rng.normal(8 * kind), "age": rng.normal(40 + 10 * kind, 8)})
    X["side"] = np.array([*"ab"])[kind ^ (rng.random(400) < 0.2)]
    X.loc[:39, ["age", "side"]] = np.nan
    model = mx.GaussianMixture(2, gate=["age", "side"], **QUICK).fit(X)
    filled, [drawn] = model.impute(X)[:40], model.impute(X, 1)
    assert filled["side"].tolist() == [["a", "b"][k] for k in kind[:40]]
    assert_allclose(filled["age"], 40 + 10 * kind[:40], atol=2.5)
    assert 5 < np.std(drawn["age"][:40] - filled["age"]) < 11


@pytest.mark.parametrize("kept", [True, False])
def test_draws_carry_the_uncertainty_of_the_parameters(kept, tmp_path):
    seen = np.random.default_rng(0).normal(size=(100, 1))
    mx.save(mx.GaussianMixture(standard_errors=kept).fit(seen), tmp_path / "model")
    model, X = mx.load(tmp_path / "model"), np.r_[seen, np.full((2000, 1), np.nan)]
    means = [each[100:].mean() for each in model.impute(X, 60, random_state=0)]
    assert np.std(means) == pytest.approx(seen.std() / 10, rel=0.2)


def test_what_cannot_be_imputed_is_refused():
    X = clusters()
    with pytest.raises(TypeError, match="cannot impute"):
        mx.MixtureRegressor().fit(X, np.arange(400)).impute(X)
    with pytest.raises(ValueError, match="has not converged"):
        mx.GaussianMixture(2, max_iter=1, **QUICK).fit(X).impute(X, 5)
    with pytest.raises(ValueError, match="too few to tell"):
        mx.GaussianMixture(standard_errors=False).fit(X).impute(X[:5], 5)


def test_pooling_follows_rubin_barnard_and_their_limits():
    estimates = [pd.Series({"a": a, "b": 5.0}) for a in (1.0, 2.0, 3.0)]
    errors = [pd.Series({"b": 1.0, "a": 2.0})] * 3
    pooled = mx.pool_estimates(estimates, errors)
    assert_allclose(pooled.loc["a", ["estimate", "std_error", "df"]], [2, (16 / 3) ** 0.5, 32])
    assert_allclose(pooled.loc["b", ["low", "high"]], stats.norm(5).interval(0.95))
    assert mx.pool_estimates(estimates, errors, df=9)["df"]["a"] == pytest.approx(
        1 / (1 / 32 + 1 / 5.625)
    )
    with pytest.raises(ValueError, match="at least 2"):
        mx.pool_estimates([1.0], [1.0])
