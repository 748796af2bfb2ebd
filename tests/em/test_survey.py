"""Sampling weights, against sandwiches that are written out, and the tests in a summary."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    subject = np.arange(600) // 3
    kind, x = rng.integers(2, size=200)[subject], rng.normal(size=600)
    weight = rng.lognormal(size=200)[subject] * (1 + kind)
    y = 4 * kind + x * (1 + kind) + rng.normal(size=200)[subject] / 2 + rng.normal(size=600)
    return pd.DataFrame({"x": x, "y": y, "w": weight, "subject": subject, "kind": kind})


def estimates(model):
    return model.summary().parameters[["estimate", "std_error"]]


@pytest.mark.parametrize("by_subject", [False, True])
def test_one_regression_has_the_sandwich_of_weighted_least_squares(table, by_subject):
    groups = table["subject"] if by_subject else None
    model = mx.MixtureRegressor().fit(
        table[["x"]], table["y"], survey_weight=table["w"], groups=groups
    )
    design, y, w = np.c_[np.ones(600), table["x"]], table["y"].to_numpy(), table["w"].to_numpy()
    bread = np.linalg.inv(design.T * w @ design)
    coef = bread @ design.T @ (w * y)
    scores = design * (w * (y - design @ coef))[:, None]
    scores = scores.reshape(200, 3, 2).sum(axis=1) if by_subject else scores
    errors = np.sqrt(np.diag(bread @ scores.T @ scores @ bread))
    assert_allclose(estimates(model)[:2], np.c_[coef, errors], rtol=2e-3)


def test_the_scale_of_sampling_weights_changes_nothing(table):
    X, w = table[["x", "y"]], table["w"]
    one, other = (
        mx.GaussianMixture([1, 2], gate=["x"], random_state=0).fit(X, survey_weight=w * scale)
        for scale in (1e-3, 1e200)
    )
    assert_allclose(estimates(one), estimates(other), rtol=1e-3)
    assert one.bic() == pytest.approx(other.bic())
    assert one.bic(X, survey_weight=w) == pytest.approx(one.bic())
    repeated = mx.GaussianMixture(2, gate=["x"], random_state=0).fit(X, sample_weight=w)
    assert_allclose(one.means_, repeated.means_, rtol=1e-3)
    assert one.log_likelihood_ == pytest.approx(repeated.log_likelihood_ * w.sum() / (w @ w))


def test_a_repeated_row_is_as_many_sampled_rows(table):
    counts, X = 1 + table["subject"] % 3, table[["y"]]
    copies = table.loc[table.index.repeat(counts)]
    model = mx.GaussianMixture(2, random_state=0)
    weighted = estimates(model.fit(X, sample_weight=counts, survey_weight=table["w"]))
    assert_allclose(weighted, estimates(model.fit(copies[["y"]], survey_weight=copies["w"])), 1e-3)


def test_partitions_and_zero_weights_change_nothing(table):
    model, kept = mx.GaussianMixture(2, random_state=0), table[200:]
    expected = estimates(model.fit(kept[["y"]], survey_weight=kept["w"], groups=kept["subject"]))
    parts = dd.from_pandas(table.assign(w=table["w"] * (table.index >= 200)), npartitions=4)
    model.fit(parts[["y"]], survey_weight=parts["w"], groups=parts["subject"])
    assert_allclose(estimates(model), expected, rtol=1e-3)


def test_a_subject_has_one_sampling_weight(table):
    with pytest.raises(mx.RowError, match=r"one sampling weight.* row 1"):
        mx.GaussianMixture().fit(
            table[["y"]], survey_weight=1 + table.index, groups=table["subject"]
        )


def test_the_bootstrap_agrees_with_the_sandwich(table):
    X, w = table[["y"]], table["w"]
    model = mx.GaussianMixture().fit(X, survey_weight=w)
    drawn = mx.bootstrap(model, X, survey_weight=w, n_resamples=100, random_state=0, n_jobs=1)
    assert_allclose(drawn.parameters["std_error"][:2], estimates(model)["std_error"][:2], rtol=0.2)
    with pytest.raises(ValueError, match="pass survey_weight="):
        mx.bootstrap(model, X)


def test_p_values_of_one_regression_are_students(table):
    few = table[:30]
    line = stats.linregress(few["x"], few["y"])
    found = mx.MixtureRegressor().fit(few[["x"]], few["y"]).summary().parameters
    p_values = found.set_index("term")["p_value"]
    assert p_values["x"] == pytest.approx(line.pvalue, rel=1e-3)
    assert p_values.isna().tolist() == [False, False, True, True]


def test_known_classes_differ_as_in_an_analysis_of_variance():
    rng = np.random.default_rng(1)
    labels = np.arange(300) % 3
    X = pd.DataFrame(rng.normal(size=(300, 2)) + np.outer(labels, [0.15, 0]), columns=["a", "b"])
    model = mx.GaussianMixture(3, "tied").fit(X, labels=labels)
    found = model.summary().differences.set_index("term")
    expected = stats.f_oneway(*(X[labels == k] for k in range(3)))
    assert found.index.tolist() == ["mean(a)", "mean(b)"]  # the spreads are shared
    assert found["df"].tolist() == [2, 2]
    assert_allclose(found["p_value"], expected.pvalue, rtol=1e-2)


def test_item_probabilities_keep_the_order_of_the_levels():
    answers = pd.Categorical(["low"] * 10 + ["high"] * 30, ["low", "high"])
    model = mx.Mixture().fit(pd.DataFrame({"mood": answers, "agrees": [0, 1] * 20}))
    items = model.item_probabilities()
    assert items.index.tolist() == [("mood", "low", 0), ("mood", "high", 0), ("agrees", 1, 0)]
    assert_allclose(items["estimate"].unstack()[0], [0.25, 0.75, 0.5])
    assert_allclose(items["std_error"], np.sqrt([3 / 640, 3 / 640, 1 / 160]), rtol=1e-3)
    with pytest.raises(ValueError, match="Only categories and yes/no answers"):
        mx.GaussianMixture().fit(np.arange(9.0)[:, None]).item_probabilities()
