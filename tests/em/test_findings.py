"""Suspect fits say what is wrong with them, and sound ones say nothing."""

import numpy as np
import pandas as pd
import pytest
from reference import table
from scipy import stats

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")


def found(model, kind):
    return [finding for finding in model.diagnostics_ if finding.kind == kind]


def answers(rng, n, shares):
    """Yes/no items from equally likely classes, with a row of `shares` for each."""
    shares = np.array(shares)
    return (rng.random((n, shares.shape[1])) < shares[rng.integers(len(shares), size=n)]) * 1.0


def test_empty_rows_are_no_evidence(rng):
    X = rng.normal(size=(120, 2)) + 4 * rng.integers(2, size=(120, 1))
    padded = np.r_[np.full((200, 2), np.nan), X]
    plain, model = (mx.GaussianMixture(2, random_state=0).fit(rows) for rows in (X, padded))
    assert model.bic() == pytest.approx(-2 * plain.log_likelihood_ + 11 * np.log(120))
    assert model.bic(padded) == pytest.approx(plain.bic())
    assert model.icl(padded) == pytest.approx(plain.icl())
    assert "leaves out 200 rows with nothing but gaps" in str(model.summary())


@pytest.mark.parametrize("value", [999, 200])
@pytest.mark.parametrize("sizes", [2, range(1, 5)])
def test_a_mistyped_value_is_named(value, sizes):
    X = table("faithful.csv").astype(float)
    X.loc[17, "waiting"] = value
    [finding] = found(mx.GaussianMixture(sizes, random_state=0).fit(X), "outlier")
    assert (finding.column, finding.rows) == ("waiting", (17,))
    assert f"has {value} in row 17" in finding


def test_a_slip_is_named_in_a_target_and_in_an_input(rng):
    X = pd.DataFrame({"dose": rng.uniform(0, 10, 150)})
    y = 5 * X["dose"] + rng.normal(size=150)
    slipped = y.mask(y.index == y.idxmin(), 40)  # within the range of y, but far from the line
    [finding] = found(mx.MixtureRegressor().fit(X, slipped), "outlier")
    assert finding.rows == (y.idxmin(),)
    X.loc[3, "dose"] = 9999
    assert found(mx.MixtureRegressor().fit(X, y), "outlier")[0].column == "dose"


def test_a_slip_is_named_among_counts(rng):
    X = rng.poisson(4, (200, 3))
    X[50, 2] = 44
    [finding] = found(mx.PoissonMixture().fit(X), "outlier")
    assert finding.rows == (50,)
    assert "has 44" in finding


def test_the_top_of_the_range_is_a_finding():
    X = table("faithful.csv")
    with pytest.warns(mx.FitWarning, match="the largest number tried"):
        mx.GaussianMixture([1, 2], random_state=0).fit(X)
    assert mx.GaussianMixture([1, 2, 3], random_state=0).fit(X).diagnostics_ == []


def test_columns_never_seen_together_have_no_correlation(rng):
    X = pd.DataFrame(rng.normal(size=(400, 3)) + rng.normal(size=(400, 1)), columns=[*"abc"])
    X.loc[:199, "a"] = X.loc[200:, "b"] = np.nan
    model = mx.GaussianMixture().fit(X)
    [finding] = model.diagnostics_
    assert "'a' and column 'b' are never seen together" in finding
    errors = model.summary().parameters.set_index("term")["std_error"]
    assert errors["mean(c)"] == pytest.approx(X["c"].std(ddof=0) / 20, rel=1e-3)
    assert mx.GaussianMixture(1, "diag").fit(X).diagnostics_ == []


@pytest.mark.parametrize("n", [300, 5000])
def test_three_classes_of_four_items_cannot_be_identified(rng, n):
    X = answers(rng, n, [[0.9, 0.9, 0.8, 0.8], [0.1, 0.2, 0.1, 0.2], [0.9, 0.1, 0.9, 0.1]])
    [finding] = found(mx.BinomialMixture(3, random_state=0).fit(X), "unidentified")
    assert "14 parameters, and such rows can determine at most 13" in finding
    kinds = [each.kind for each in mx.BinomialMixture(2, random_state=0).fit(X).diagnostics_]
    assert kinds == ["local_dependence"]  # since a class is missing


def test_two_columns_of_levels_cannot_identify_two_classes(rng):
    X = pd.DataFrame(rng.choice([*"abcde"], (500, 2)), columns=["first", "second"])
    [finding] = found(mx.Mixture(n_components=2, random_state=0).fit(X), "unidentified")
    assert "17 parameters, and such rows can determine at most 15" in finding


def test_repeated_tosses_of_one_subject_tell_two_coins(rng):
    subject = np.repeat(np.arange(100), 12)
    heads = rng.random(1200) < np.where(subject % 2, 0.2, 0.8)
    model = mx.BinomialMixture(2, random_state=0).fit(heads[:, None], groups=subject)
    assert model.diagnostics_ == []


def test_a_gaussian_tail_is_chi_squared_on_the_cells_seen(rng):
    X = rng.normal(size=(200, 3)) + rng.normal(size=(200, 1))
    model = mx.GaussianMixture().fit(X)
    rows = np.array([[3, -2, 1], [3, np.nan, 1], [np.nan] * 3])
    for cells, tail in zip(rows[:2], model.tail_probability(rows), strict=False):
        seen = ~np.isnan(cells)
        away = (cells - model.means_[0])[seen]
        distance = away @ np.linalg.solve(model.covariances_[0][np.ix_(seen, seen)], away)
        assert tail == pytest.approx(stats.chi2.sf(distance, seen.sum()))
    assert model.tail_probability(rows)[2] == 1


@pytest.mark.parametrize("kind", ["measured", "counts", "mixed"])
def test_rows_are_as_often_unusual_whatever_their_gaps(rng, kind):
    n, side = 9000, rng.integers(2, size=(9000, 1))
    measured, counts = rng.normal(6 * side, 1, (n, 4)), rng.poisson(3 + 15 * side, (n, 4))
    X = {"measured": measured, "counts": counts, "mixed": np.c_[measured, counts][:, 2:6]}[kind]
    gaps = np.arange(n) % 3
    X = np.where(rng.random((n, 4)).argsort(axis=1) < gaps[:, None], np.nan, X)
    tails = mx.Mixture(n_components=2, n_init=3, random_state=0).fit(X).tail_probability(X)
    assert [np.mean(tails[gaps == count] < 0.05) for count in range(3)] == pytest.approx(
        [0.05] * 3, abs=0.015
    )


def test_an_outcome_between_two_lines_is_unusual(rng):
    x = rng.uniform(0, 1, (2000, 1))
    y = 10 * rng.integers(2, size=2000) + x[:, 0] + rng.normal(size=2000)
    model = mx.MixtureRegressor(2, n_init=5, random_state=0).fit(x, y)
    assert stats.kstest(model.tail_probability(x, y), "uniform").pvalue > 0.05
    assert model.tail_probability([[0.5]], [5.5]) < 1e-5


@pytest.mark.parametrize("gaps", [0, 0.02])
def test_a_sum_that_holds_in_one_component_does_not_lower_the_likelihood(rng, gaps):
    X = rng.lognormal(size=(1000, 4))
    X[:600, 2] = X[:600, 0] + X[:600, 1] + 0.8
    X[rng.random(X.shape) < gaps] = np.nan
    model = mx.GaussianMixture(3, n_init=6, random_state=0).fit(X)
    assert model.converged_
    assert np.diff(model.history_).min() > -1e-6
    assert found(model, "exact")


def test_gaps_in_inputs_make_no_outcome_unusual(rng):
    X = pd.DataFrame({"dose": rng.normal(size=3000), "arm": rng.choice([*"ab"], 3000)})
    y = 3 * X["dose"] + 8 * (X["arm"] == "b") + rng.normal(size=3000)
    X.loc[:999, "dose"], X.loc[1000:1999, "arm"] = np.nan, None
    model = mx.MixtureRegressor().fit(X, y)
    unusual = model.tail_probability(X, y).reshape(3, -1) < 0.05
    assert unusual.mean(axis=1) == pytest.approx([0.05] * 3, abs=0.02)
    assert model.diagnostics_ == []
