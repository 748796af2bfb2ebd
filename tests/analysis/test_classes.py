"""Outcomes by class and local dependence."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")
ITEMS = list("abcdef")


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    kind = (rng.random(3000) < 0.35) * 1
    table = pd.DataFrame(rng.binomial(1, 0.3 + 0.4 * kind, (6, 3000)).T, columns=ITEMS)
    table = table.mask(rng.random(table.shape) < 0.05)
    return table.assign(
        kind=kind,
        income=rng.normal(10 + kind),
        vote=np.array([*"xyz"])[kind + rng.integers(2, size=3000)],
        w=rng.integers(1, 4, 3000),
    )


@pytest.fixture(scope="module")
def model(survey):
    return mx.BinomialMixture(2, columns=ITEMS, random_state=0).fit(survey)


@pytest.fixture(scope="module")
def apart():
    rng = np.random.default_rng(0)
    kind = (np.arange(120) >= 70) * 1
    X = pd.DataFrame(rng.normal(20 * kind, 1, (2, 120)).T, columns=["a", "b"])
    return X, kind, mx.GaussianMixture(2, random_state=0).fit(X)


def test_an_outcome_is_that_of_the_bch_weights(survey, model):
    resp, found = model.predict_proba(survey), mx.outcome_by_class(model, survey, "income")
    weights = resp @ np.linalg.inv(resp.T @ resp / resp.sum(axis=0)[:, None])
    assert_allclose(found["estimate"], survey["income"] @ weights / weights.sum(axis=0))
    assert (found["low"] < [10, 11]).all()
    assert (found["high"] > [10, 11]).all()
    assert survey["income"].groupby(resp.argmax(axis=1)).mean().diff()[1] < 0.75
    assert found.attrs["df"] == 1
    assert found["p_value"].max() < 1e-10


def test_certain_classes_have_students_and_wilsons_intervals(apart):
    X, kind, model = apart
    y = np.random.default_rng(1).normal(size=120)
    found = mx.outcome_by_class(model, X, y)
    for k, row in found.iterrows():
        expected = stats.ttest_1samp(y[kind == k], 0).confidence_interval()
        assert_allclose(row[["low", "high"]], expected, rtol=1e-6)
    welch = stats.ttest_ind(y[:70], y[70:], equal_var=False)
    assert found.attrs["statistic"] == pytest.approx(welch.statistic**2)
    shares = mx.outcome_by_class(model, X, np.where(y > 1, "yes", "no"))
    assert shares["level"].tolist() == ["yes", "yes"]
    wilson = stats.binomtest(int((y[:70] > 1).sum()), 70).proportion_ci(method="wilson")
    assert_allclose(shares.loc[0, ["low", "high"]].to_numpy(float), wilson, atol=0.005)


def test_categories_have_a_share_for_each_level(survey, model):
    found = mx.outcome_by_class(model, survey, survey["vote"].mask(survey["w"] == 1))
    assert found["level"].tolist() == [*"xyzxyz"]
    assert_allclose(found["estimate"], [0.5, 0.5, 0, 0, 0.5, 0.5], atol=0.07)
    assert found.attrs["df"] == 2
    assert found.attrs["n_units"] == (survey["w"] > 1).sum()


def test_a_covariate_may_act_on_the_outcome_too(survey):
    rng = np.random.default_rng(1)
    table = survey.assign(z=rng.normal(survey["kind"]))
    gated = mx.BinomialMixture(2, columns=ITEMS, gate=["z"], random_state=0).fit(table)
    y = table["z"] - table["kind"]  # which is the same in both classes
    assert mx.outcome_by_class(gated, table, y).attrs["p_value"] > 0.05


def test_a_subject_counts_once(apart):
    X, _, model = apart
    y, rows = (
        np.random.default_rng(1).normal(size=120),
        np.arange(120).repeat(1 + np.arange(120) % 3),
    )
    by_subject = mx.outcome_by_class(model, X.iloc[rows], y[rows], groups=rows)
    assert_allclose(by_subject, mx.outcome_by_class(model, X, y))


@pytest.mark.parametrize(
    "analyse",
    [mx.local_dependence, lambda *given, **more: mx.outcome_by_class(*given, "income", **more)],
    ids=["dependence", "outcome"],
)
def test_weights_partitions_and_polars_give_the_same(survey, model, analyse):
    def numbers(X, **vectors):
        found = analyse(model, X, **vectors)
        return found.sort_values(list(found)[:2]).select_dtypes(float).drop(columns="p_value")

    expected = numbers(survey.loc[survey.index.repeat(survey["w"])])
    assert_allclose(numbers(survey, sample_weight=survey["w"]), expected, rtol=1e-6)
    parts, plain = dd.from_pandas(survey, npartitions=2), numbers(survey)
    assert_allclose(numbers(parts, sample_weight=parts["w"]), expected, rtol=0.1, atol=0.05)
    assert_allclose(numbers(pl.from_pandas(survey)), plain)
    assert_allclose(numbers(survey, survey_weight=np.full(3000, 50.0)), plain, rtol=1e-5)


def test_a_finders_groups_have_outcomes(apart):
    X, kind, _ = apart
    table = X.assign(y=kind + np.arange(120) % 3)
    found = mx.outcome_by_class(mx.find_groups(table, describe="y", n_jobs=1), table, "y")
    assert found["group"].tolist() == [0, 1]
    assert_allclose(found["estimate"], table["y"].groupby(kind).mean())


def test_an_outcome_that_cannot_be_compared_is_refused(survey, model, apart):
    for outcome, said in [
        ("a", "helps to define"),
        ("incme", "Did you mean 'income'"),
        (np.ones(3000), "same value"),
        (np.full(3000, np.nan), "no values"),
    ]:
        with pytest.raises(ValueError, match=said):
            mx.outcome_by_class(model, survey, outcome)
    X, kind, two = apart
    with pytest.raises(ValueError, match="Next to no rows of component 1"):
        mx.outcome_by_class(two, X, np.where(kind, np.nan, np.arange(120)))
    with pytest.raises(ValueError, match="only one component"):
        mx.outcome_by_class(mx.GaussianMixture().fit(X), X, kind)
    paired = mx.GaussianMixture(2, n_init=1).fit(X, groups=np.arange(120) // 2)
    with pytest.raises(ValueError, match="pass groups="):
        mx.outcome_by_class(paired, X, kind)
    with pytest.raises(TypeError, match="no hidden classes"):
        mx.outcome_by_class(mx.GaussianNB().fit(X, kind), X, kind)


def test_one_class_gives_pearsons_test():
    rng = np.random.default_rng(0)
    a = rng.integers(3, size=1500)
    X = pd.DataFrame({"a": a, "b": np.where(rng.random(1500) < 0.1, a, rng.integers(4, size=1500))})
    [found] = mx.local_dependence(mx.Mixture().fit(X), X).itertuples()
    expected = stats.chi2_contingency(pd.crosstab(X["a"], X["b"]))
    assert found.statistic == pytest.approx(expected.statistic, rel=0.05)
    assert found.df == expected.dof
    assert found.strength == pytest.approx(np.sqrt(expected.statistic / 1500))


def test_a_planted_tie_comes_first_and_is_a_finding(survey, model):
    assert not model.diagnostics_
    assert mx.local_dependence(model, survey)["p_adjusted"].min() > 0.05
    rng = np.random.default_rng(1)
    height = rng.normal(size=(2, 3000)) + 3 * survey["kind"].to_numpy()
    table = survey[ITEMS].assign(g=height[0], h=height[1] + survey["b"].fillna(0.5))
    tied = mx.Mixture(None, 2, random_state=0).fit(table)
    pairs = mx.local_dependence(tied, table)
    assert len(pairs) == 27  # g and h have a covariance
    assert pairs.loc[0, ["first", "second"]].tolist() == ["b", "h"]
    [finding] = tied.diagnostics_
    assert finding.kind == "local_dependence"
    assert "'b' with 'h'" in finding


def test_dependence_is_refused_where_there_is_nothing_to_test(survey, apart):
    X, kind, full = apart
    with pytest.raises(ValueError, match="no two columns for independent"):
        mx.local_dependence(full, X)
    with pytest.raises(ValueError, match="one outcome"):
        mx.local_dependence(mx.MixtureRegressor().fit(X, kind), X)
    three = survey[ITEMS[:3]]
    with pytest.raises(ValueError, match="parameters enough"):
        mx.local_dependence(mx.BinomialMixture(2, random_state=0).fit(three), three)
