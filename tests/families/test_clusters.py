"""Shapes, Student tails, noise, gates and labels, against answers that were worked out apart."""

from itertools import product

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp, softmax

import mixtura as mx
from mixtura.families import Gaussian, NegativeBinomial, Poisson, ZeroInflated
from mixtura.families.shapes import CODES

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

QUICK = {"n_init": 3, "random_state": 0}
UNIT_FREE = {"EEI", "VEI", "EVI", "VVI", "EEE", "VEE", "EVV", "VVV"}


@pytest.fixture(scope="module")
def iris():
    table = reference.table("models/iris_partial.csv")
    return table.iloc[:, :4], table["label"]


@pytest.mark.parametrize("code", CODES)
def test_covariances_have_the_form_of_their_code(code, iris):
    covariances = mx.GaussianMixture(3, code, **QUICK).fit(iris[0]).covariances_
    volumes = np.linalg.det(covariances)[:, None] ** (1 / 4)
    shapes = np.linalg.eigvalsh(covariances) / volumes
    assert np.allclose(volumes, volumes[0]) == (code[0] == "E")
    assert np.allclose(shapes, 1) == (code[1] == "I")
    assert np.allclose(shapes, shapes[0]) == (code[1] != "V")
    assert np.allclose(covariances, covariances * np.eye(4)) == (code[2] == "I")
    commute = np.allclose(covariances @ covariances[0], covariances[0] @ covariances, 1e-7, 1e-12)
    assert commute == (code[2] != "V")


@pytest.mark.parametrize("code", CODES)
def test_eight_shapes_are_free_of_units_and_all_of_a_common_one(code, iris):
    units = np.array([1, 10, 1e7, 0.1])
    plain, common, uneven = (
        mx.GaussianMixture(2, code, **QUICK).fit(iris[0] * each) for each in (1, 1e-6, units)
    )
    assert common.log_likelihood_ + 600 * np.log(1e-6) == pytest.approx(plain.log_likelihood_)
    same = np.isclose(uneven.log_likelihood_ + 150 * np.log(units).sum(), plain.log_likelihood_)
    assert same == (code in UNIT_FREE)
    assert uneven.converged_


def test_all_stands_for_the_14_and_chooses_as_mclust_does(iris):
    model = mx.GaussianMixture([1, 2, 3], "all", **QUICK).fit(iris[0])
    assert list(model.selection_["covariance_type"].unique()) == CODES
    assert (model.covariance_type_, model.n_components_) == ("VEV", 2)
    assert model.bic() == pytest.approx(561.7285, abs=1e-3)


def test_a_redundant_column_follows_a_rotated_shape(iris):
    model = mx.GaussianMixture(2, "VEV", **QUICK).fit(iris[0].assign(total=iris[0].sum(axis=1)))
    assert_allclose(model.means_[:, 4], model.means_[:, :4].sum(axis=1))
    assert_allclose(model.covariances_[:, 4, 4], model.covariances_[:, :4, :4].sum(axis=(1, 2)))


def test_a_student_mixture_scores_as_scipy_does(iris):
    model = mx.StudentMixture(2, df="separate", **QUICK).fit(iris[0])
    rows = iris[0].assign(Sepal_Width=np.nan)
    seen = [0, 2, 3]
    parts = [
        stats.multivariate_t(mean[seen], scale[np.ix_(seen, seen)], df).logpdf(rows.iloc[:, seen])
        for mean, scale, df in zip(model.means_, model.scales_, model.df_, strict=True)
    ]
    assert_allclose(model.score_samples(rows), logsumexp(parts, 0, model.weights_[:, None]))
    assert_allclose(model.covariances_[0], model.scales_[0] * model.df_[0] / (model.df_[0] - 2))


def test_df_goes_down_to_a_half_and_up_to_gaussian(rng):
    x = 3 + 2 * rng.standard_t(0.7, 2000)
    model = mx.StudentMixture().fit(x[:, None])
    df, center, scale = stats.t.fit(x, 0.7, loc=3, scale=2)
    assert_allclose(
        [*model.df_, *model.means_[0], *model.scales_[0, 0]], [df, center, scale**2], 1e-3
    )
    assert np.isinf(model.covariances_).all()
    assert model.tail_probability([[50.0]]) == pytest.approx(
        2 * stats.t.sf(50, df, center, scale), 1e-3
    )
    light = mx.StudentMixture(2, **QUICK).fit(
        rng.random((300, 2)) + 3 * (np.arange(300) % 2)[:, None]
    )
    assert_allclose(light.df_, 1e4)
    assert (light.n_parameters_, light.diagnostics_) == (12, [])


def errors_by_differences(log_likelihood, at):
    steps = 1e-4 * np.diag(at)
    bend = [
        [
            sum(s * t * log_likelihood(at + s * a + t * b) for s in (1, -1) for t in (1, -1))
            for a in steps
        ]
        for b in steps
    ]
    return np.sqrt(np.diag(np.linalg.inv(-np.array(bend) / (4e-8 * np.outer(at, at)))))


def test_standard_errors_of_student_and_noise(rng):
    x = np.r_[5 + rng.standard_t(5, 900), rng.uniform(-10, 20, 300)]
    found = mx.StudentMixture(noise=True).fit(x[:, None]).summary().parameters.head(4)

    def log_likelihood(point):
        center, scale, df, noise = point
        return np.log((1 - noise) * stats.t.pdf(x, df, center, scale) + noise / np.ptp(x)).sum()

    expected = errors_by_differences(log_likelihood, found["estimate"].to_numpy())
    assert_allclose(found["std_error"], expected, rtol=5e-3)


def test_standard_errors_of_inflated_overdispersed_counts(rng):
    x = rng.negative_binomial(3, 0.3, 1000) * (rng.random(1000) < 0.7)
    model = mx.Mixture(ZeroInflated(NegativeBinomial())).fit(x[:, None])
    found = model.summary().parameters.head(3)

    def log_likelihood(point):
        rate, size, zero = point
        return np.log(
            (1 - zero) * stats.nbinom.pmf(x, size, size / (size + rate)) + zero * (x == 0)
        ).sum()

    at = found["estimate"].to_numpy()
    assert model.log_likelihood_ == pytest.approx(log_likelihood(at))
    assert_allclose(found["std_error"], errors_by_differences(log_likelihood, at), rtol=5e-3)


def test_one_overdispersed_population_is_one_component(rng):
    X = rng.negative_binomial(1.5, 0.15, (600, 2))
    assert mx.Mixture(NegativeBinomial(), [1, 2], **QUICK).fit(X).n_components_ == 1


def test_measurements_that_are_often_zero(rng):
    x = rng.normal(50, 10, 400) * (np.arange(400) % 4 > 0)
    model = mx.Mixture(ZeroInflated(Gaussian())).fit(x[:, None])
    assert_allclose([model.zero_weights_, model.means_], [[[0.25]], [[x[x != 0].mean()]]])


@pytest.mark.parametrize("family", [NegativeBinomial(), ZeroInflated(Poisson())])
@pytest.mark.parametrize("value", [-1, 2.5])
def test_a_value_that_is_no_count_is_named(family, value):
    good, bad = (pd.DataFrame({"visits": [0, 3, each, 1]}) for each in (7, value))
    for call in (mx.Mixture(family).fit, mx.Mixture(family).fit(good).predict):
        with pytest.raises(mx.RowError, match=f"column 'visits' has {value} in row 2"):
            call(bad)


def test_noise_takes_the_rows_that_belong_nowhere():
    table = reference.table("models/faithful_noise.csv")
    X = table[["eruptions", "waiting"]]
    model = mx.GaussianMixture([1, 2, 3], noise=True, **QUICK).fit(X)
    assert model.n_components_ == 2
    parts = [
        weight * stats.multivariate_normal(mean, covariance).pdf(X)
        for weight, mean, covariance in zip(
            model.weights_, model.means_, model.covariances_, strict=True
        )
    ]
    joint = np.array([*parts, np.full(len(X), model.noise_weight_ / np.ptp(X.values, 0).prod())])
    assert_allclose(model.predict_proba(X), (joint / joint.sum(axis=0))[:2].T, atol=1e-12)
    assert_array_equal(model.predict(X), np.array([0, 1, -1])[joint.argmax(axis=0)])
    assert model.icl() == pytest.approx(model.bic() - 2 * np.log(joint.max(0) / joint.sum(0)).sum())
    assert model.predict(X.head(1) * 100) == [-1]
    drawn, components = model.sample(5000)
    assert (components == -1).mean() == pytest.approx(model.noise_weight_, abs=0.02)
    assert drawn["waiting"][components == -1].std() == pytest.approx(
        np.ptp(X["waiting"]) / 12**0.5, 0.05
    )
    with pytest.raises(ValueError, match="cannot go with groups"):
        model.fit(X, groups=np.arange(len(X)) // 2)


def test_a_gate_on_clusters(rng):
    age = rng.normal(size=1500)
    second = rng.random(1500) < 1 / (1 + np.exp(1 - 2 * age))
    X = pd.DataFrame({"note": "ignored", "age": age, "score": rng.normal(4 * second)})
    model = mx.GaussianMixture(2, columns=["score"], gate=["age"], **QUICK).fit(X)
    assert_allclose([model.gate_intercept_[1], model.gate_coef_[1, 0]], [-1, 2], atol=0.25)
    prior = softmax(model.gate_intercept_ + age[:, None] * model.gate_coef_[:, 0], axis=1)
    density = stats.norm.pdf(X[["score"]], model.means_[:, 0], model.covariances_[:, 0, 0] ** 0.5)
    assert_allclose(model.gate_proba(X), prior)
    assert_allclose(model.score_samples(X), np.log((prior * density).sum(axis=1)))
    assert list(model.sample(3)[0]) == ["score"]
    with pytest.raises(ValueError, match="'age' cannot both predict"):
        model.set_params(columns=["score", "age"]).fit(X)


def test_components_follow_the_labels(iris):
    X, labels = iris
    model = mx.GaussianMixture(**QUICK).fit(X, labels=labels)
    known = labels.notna()
    assert_array_equal(model.label_names_[model.predict(X[known])], labels[known])
    coded = mx.GaussianMixture(3, **QUICK).fit(X, labels=pd.Categorical(labels).codes)
    assert_array_equal(coded.means_, model.means_)
    with pytest.raises(ValueError, match="3 labels"):
        mx.GaussianMixture(2).fit(X, labels=labels)
    with pytest.raises(mx.RowError, match="labels differ"):
        mx.GaussianMixture(3).fit(X, labels=labels, groups=np.arange(150) % 3)


def test_one_label_each_names_the_groups_of_a_large_table(rng):
    centers = np.array([0, 8, 16, 24, 32])
    x, labels = rng.normal(np.repeat(centers, 6000))[:, None], np.full(30_000, -1)
    labels[::6000] = [3, 0, 4, 1, 2]
    model = mx.GaussianMixture(5, **QUICK).fit(x, labels=labels)
    assert_allclose(model.means_[[3, 0, 4, 1, 2], 0], centers, atol=0.1)


def test_everything_at_once_is_the_same_on_dask_and_with_weights(iris, rng):
    X = iris[0].mask(rng.random((150, 4)) < [0, 0.1, 0.1, 0]).assign(label=iris[1])
    weight = rng.integers(1, 3, 150)
    repeated = X.loc[X.index.repeat(weight)].reset_index(drop=True)
    model = mx.StudentMixture(3, "VEE", 5, noise=True, gate=["Sepal_Length"], penalty=1, **QUICK)
    totals = [
        model.fit(rows[X.columns[:4]], sample_weight=own, labels=rows["label"]).log_likelihood_
        for rows, own in [(X, weight), (repeated, None), (dd.from_pandas(repeated, 3), None)]
    ]
    assert np.ptp(totals) < 1e-4


def test_the_tails_of_levels_are_those_of_all_possible_rows(rng):
    chances = np.linspace(0.05, 0.4, 12)
    answers = pd.DataFrame(np.where(rng.random((500, 12)) < chances, "yes", "no")).add_prefix("q")
    model = mx.Mixture(mx.families.Categorical(), 1).fit(answers)
    every = pd.DataFrame(product(["no", "yes"], repeat=12), columns=answers.columns)
    for rows in (every, every[:2048].assign(q0=None)):
        chance = np.exp(model.score_samples(rows))
        exact = (chance * (chance <= chance[:, None])).sum(axis=1)
        assert model.tail_probability(rows) == pytest.approx(exact, abs=0.04)
