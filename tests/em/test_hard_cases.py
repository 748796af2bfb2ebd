"""Inputs that break plain implementations: units, offsets, ties, outliers, collapse, separation."""

import numpy as np
import pandas as pd
import pytest
from reference import table
from sklearn.metrics import adjusted_rand_score

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")


def says(model, words):
    return any(words in finding for finding in model.diagnostics_)


def clusters(X, k=2, shape="full", seed=0, **arguments):
    return mx.GaussianMixture(k, shape, random_state=seed).fit(X, **arguments)


@pytest.mark.parametrize("shape", ["full", "tied", "diag"])
@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-4, 0), ([1, 1000], 0), ([-1e-9, 1e12], 0), (20, 1.7e9)]
)
def test_units_and_origin_change_nothing(blobs, shape, scale, shift):
    Z, scale = blobs[0], np.broadcast_to(scale, 2)
    plain, moved = clusters(Z, shape=shape), clusters(Z * scale + shift, shape=shape)
    assert moved.predict_proba(Z * scale + shift) == pytest.approx(plain.predict_proba(Z), abs=1e-5)
    factor = scale**2 if shape == "diag" else np.outer(scale, scale)
    assert moved.covariances_ / factor == pytest.approx(plain.covariances_, rel=1e-3)
    assert moved.log_likelihood_ == pytest.approx(
        plain.log_likelihood_ - 200 * np.log(np.abs(scale)).sum()
    )


def test_overlapping_components_are_followed_to_the_maximum(rng):
    model = clusters(np.r_[rng.normal(0, 1, 1700), rng.normal(2.5, 1, 300)][:, None])
    assert model.log_likelihood_ == pytest.approx(-3331.957, abs=0.001)


def test_rounded_values_do_not_become_components(rng):
    assert clusters(np.round(rng.normal(10, 2, (300, 1))), range(1, 11)).n_components_ == 1


@pytest.mark.parametrize("shape", ["full", "tied"])
def test_an_outlier_takes_no_component_unsaid(rng, shape):
    X = np.r_[rng.normal(0, 1, 100), rng.normal(6, 1, 100), 500][:, None]
    model = clusters(X, shape=shape)
    assert model.weights_.min() * len(X) >= 2 or says(model, "collapsed")
    assert np.isfinite(model.score_samples(X)).all()


def test_an_outlier_that_hides_the_groups_is_named(blobs):
    model = clusters(np.r_[blobs[0], [[1e4, -1e4]]], range(1, 4))
    assert says(model, "x0 = 10000 and x1 = -10000")


def test_a_variance_that_rests_on_one_cell_is_no_exact_fit(blobs):
    X = blobs[0]
    X[1:100, 0] = np.nan
    init = {"means": [[X[0, 0], 0], [4, 4]], "covariances": [[0.01, 1], [1, 1]]}
    assert says(mx.GaussianMixture(2, "diag", init=init).fit(X), "Component 0 has collapsed")


def test_a_constant_count_is_named_and_changes_no_membership(rng):
    X = rng.poisson(np.repeat([[2], [9]], 100, axis=0))
    wide = np.c_[X, np.full(200, 3)]
    plain, padded = (mx.PoissonMixture(2, random_state=0).fit(each) for each in (X, wide))
    assert padded.predict_proba(wide) == pytest.approx(plain.predict_proba(X), abs=1e-6)
    assert says(padded, "Column 1 is constant")


def test_a_wild_value_does_not_set_the_floor_for_the_rest(rng):
    X = np.r_[rng.normal(0, 1, 100), rng.normal(8, 1, 100), rng.normal(1e8, 1, 20)][:, None]
    model = clusters(X, 3)
    assert model.covariances_.ravel() == pytest.approx(1, abs=0.5)
    assert model.diagnostics_ == []


def test_copies_of_one_row_do_not_break_the_fit(blobs):
    X = np.r_[blobs[0], [[20, 20]] * 10]
    model = mx.GaussianMixture(3, init={"means": [[0, 0], [4, 4], [20, 20]]}).fit(X)
    assert says(model, "Component 2 has collapsed onto 1 distinct row")
    assert np.isfinite(model.log_likelihood_)


@pytest.mark.parametrize("seed", range(5))
def test_a_two_row_cluster(rng, seed):
    X = np.r_[rng.normal(size=(14, 2)), rng.normal(4, 1, (2, 2))]
    model = clusters(X, seed=seed)
    assert model.weights_.min() * 16 > 5 or says(model, "collapsed")


def test_tiny_tables_get_the_grouping_that_the_eye_sees(rng):
    X = [[1, 2], [1, 4], [1, 0], [10, 2], [10, 4], [10, 0]]
    assert sorted(clusters(X).means_.round(6).tolist()) == [[1, 2], [10, 2]]
    labels = np.repeat([0, 1, 2], 5)
    X = rng.normal(size=(15, 2)) + 20 * np.array([[0, 0], [1, 0], [0, 1]])[labels]
    assert adjusted_rand_score(labels, clusters(X, 3).predict(X)) == 1


def test_a_cluster_in_which_a_column_is_constant_is_real(blobs):
    X, labels = blobs
    X[labels == 0, 1] = 0
    model = clusters(X, range(1, 4))
    assert adjusted_rand_score(labels, model.predict(X)) == 1
    assert says(model, "at the floor")


def test_bic_does_not_depend_on_tiny_units(rng):
    y = np.r_[rng.normal(0, 1, 300), rng.normal(5, 1, 700)][:, None]
    model = clusters(y * 1e-9, range(1, 4))
    assert model.n_components_ == 2
    assert model.log_likelihood_ - 1000 * np.log(1e9) == pytest.approx(-1976.8, abs=0.05)


@pytest.mark.parametrize(
    ("shape", "count"), [("full", 44), ("tied", 24), ("diag", 26), ("spherical", 17)]
)
def test_parameter_count(rng, shape, count):
    assert (
        mx.GaussianMixture(3, shape, n_init=1).fit(rng.normal(size=(100, 4))).n_parameters_ == count
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", ["full", "tied", "diag", "spherical"])
def test_constant_and_redundant_columns_are_named_and_change_nothing(blobs, shape, dtype):
    Z = pd.DataFrame(blobs[0] + 100, columns=["a", "b"]).astype(dtype)
    X = Z.assign(one=0.1, **({"total": Z.a + Z.b} if shape in ("full", "tied") else {}))
    plain, padded = clusters(Z, shape=shape), clusters(X, shape=shape)
    assert padded.predict_proba(X) == pytest.approx(plain.predict_proba(Z), abs=1e-9)
    assert padded.bic() == pytest.approx(plain.bic())
    assert says(padded, "'one' is constant")
    assert padded.means_[:, 2] == pytest.approx(0.1)
    if "total" in X:
        assert says(padded, "'total' follows from column 'a' and column 'b'")
        drawn, _ = padded.sample(5)
        assert drawn.total.to_numpy() == pytest.approx(drawn.a + drawn.b)


def test_a_small_real_difference_is_not_called_redundant(rng):
    start = 1.7e9 + rng.uniform(0, 3e7, 200)
    labels = np.arange(200) % 2
    X = np.c_[start, start + rng.normal(100 + 300 * labels, 30)]
    assert adjusted_rand_score(labels, clusters(X).predict(X)) == 1


def test_redundant_regressors_change_no_prediction():
    X, y, *_ = mx.datasets.crossing_lines(random_state=0)
    wide = np.c_[X, 3 * X + 1, np.ones(len(X))]
    plain, padded = (
        mx.MixtureRegressor(2, gate="all", random_state=0).fit(each, y) for each in (X, wide)
    )
    assert padded.predict_components(wide) == pytest.approx(plain.predict_components(X), abs=1e-8)
    assert says(padded, "Column 1 follows from column 0")
    assert says(padded, "Column 2 is constant")


@pytest.mark.parametrize("seed", range(3))
def test_crossing_lines(rng, seed):
    x = rng.uniform(-1, 1, 300)
    y = np.where(np.arange(300) % 2, 2, -2) * x + rng.normal(0, 0.2, 300)
    model = mx.MixtureRegressor(2, random_state=seed).fit(x[:, None], y)
    assert model.log_likelihood_ == pytest.approx(-118.12, abs=0.01)


def test_a_line_without_noise(rng):
    x = rng.uniform(0, 10, 200)
    y = np.where(np.arange(200) % 2, 1 + 2 * x, 20 - x + rng.normal(0, 1, 200))
    model = mx.MixtureRegressor(2, random_state=0).fit(x[:, None], y)
    exact = model.sigma_.argmin()
    assert [model.intercept_[exact], *model.coef_[exact]] == pytest.approx([1, 2], abs=1e-9)
    assert np.isfinite(model.log_likelihood_)
    assert says(model, "variance is at the floor")
    errors = model.summary().parameters.query("term == 'x0'")["std_error"]
    assert errors.isna().tolist() == [exact == 0, exact == 1]


def test_lines_that_rounding_makes_exact_are_not_components(rng):
    x = rng.integers(0, 100, 600)
    model = mx.MixtureRegressor(range(1, 4), random_state=0).fit(
        x[:, None], np.round(x + rng.normal(0, 2, 600))
    )
    assert model.n_components_ == 1


def test_a_three_percent_component(rng):
    x = rng.uniform(0, 10, 500)
    y = np.where(np.arange(500) < 15, 40 - x, 2 * x) + rng.normal(0, 0.5, 500)
    model = mx.MixtureRegressor(2, random_state=0).fit(x[:, None], y)
    assert model.weights_ == pytest.approx([0.97, 0.03], abs=0.001)
    assert model.log_likelihood_ == pytest.approx(-397.08, abs=0.01)


def test_a_rare_remote_group_in_a_large_table_is_found(rng):
    X = rng.normal(size=(100_000, 2))
    X[:12] += 30
    assert clusters(X, [1, 2]).weights_[1] * len(X) == pytest.approx(12)


def test_a_line_that_starts_far_away_is_reported():
    rows = table("two_lines.csv")
    model = mx.MixtureRegressor(2, variance="shared", init={"intercept": [0, 100]}).fit(
        rows[["x"]], rows.t
    )
    assert np.isfinite(model.coef_).all()
    assert says(model, "Component 1 is empty")


def test_a_constant_target(rng):
    model = mx.MixtureRegressor([1, 2], random_state=0).fit(
        rng.normal(size=(20, 2)), np.full(20, 3.5)
    )
    assert model.predict([[5, 5]]) == pytest.approx(3.5)
    assert says(model, "constant")


@pytest.mark.parametrize("penalty", [0, 1e-6])
def test_separation(rng, penalty):
    X = rng.normal(size=(50, 1))
    model = mx.MixtureClassifier(penalty=penalty).fit(X, X[:, 0] > 0)
    assert says(model, "separated")
    assert np.isfinite(model.decision_function(X)).all()
    assert model.summary().parameters["std_error"].isna().all()


def test_separation_by_one_level(rng):
    X = pd.DataFrame({"x": rng.normal(size=200), "arm": rng.choice(["a", "b", "c"], 200)})
    assert says(
        mx.MixtureClassifier().fit(X, (rng.random(200) < 0.4) & (X.arm != "c")), "separated"
    )


def test_one_separable_component(rng):
    x = rng.normal(size=400)
    y = np.where(np.arange(400) % 2, x > 0, rng.uniform(size=400) < 0.3)
    model = mx.MixtureClassifier(2, penalty=0, random_state=0).fit(x[:, None], y)
    assert np.isfinite([*model.coef_.ravel(), model.log_likelihood_]).all()
    assert says(model, f"Component {np.abs(model.coef_).argmax()} is separated")


def test_logistic_regression_on_timestamps(rng):
    Z = rng.normal(size=(300, 1))
    y, X = rng.uniform(size=300) < 1 / (1 + np.exp(-3 * Z[:, 0])), 1.7e9 + 86400 * Z
    plain, moved = (mx.MixtureClassifier(penalty=0).fit(each, y) for each in (Z, X))
    assert moved.predict_proba(X) == pytest.approx(plain.predict_proba(Z), abs=1e-8)
    assert moved.diagnostics_ == []


def test_many_trials(rng):
    heads = np.r_[rng.binomial(2000, 0.2, 100), rng.binomial(2000, 0.6, 100)][:, None]
    assert mx.BinomialMixture(2, 2000, random_state=0).fit(heads).log_likelihood_ == pytest.approx(
        -1031.7, abs=0.05
    )


def test_certain_coins():
    model = mx.BinomialMixture(2, 10, random_state=0).fit(np.repeat([[0], [10]], 50, axis=0))
    assert model.log_likelihood_ == pytest.approx(100 * np.log(0.5))
    assert "edge of their range" in " ".join(model.summary().sentences)


def test_one_toss_cannot_tell_two_coins(rng):
    with pytest.warns(mx.FitWarning, match="cannot be identified"):
        mx.BinomialMixture(2, random_state=0).fit(rng.integers(0, 2, (200, 1)))


def test_huge_counts(rng):
    x = rng.normal(size=300)
    y = rng.poisson(np.exp(np.where(np.arange(300) % 2, 15 + x, 3 - x)))
    model = mx.MixtureRegressor(2, "poisson", random_state=0).fit(x[:, None], y)
    assert sorted(model.intercept_) == pytest.approx([3, 15], abs=0.05)
    assert model.diagnostics_ == []


def test_running_out_of_updates_is_reported(rng):
    with pytest.warns(mx.FitWarning, match="not converged after 3 updates"):
        model = mx.GaussianMixture(2, max_iter=3, random_state=0).fit(rng.normal(size=(500, 1)))
    assert not model.converged_


@pytest.mark.parametrize("n", [32, 100])
def test_many_coefficients_on_few_rows_make_no_groups(rng, n):
    X = rng.normal(size=(n, 10))
    model = mx.MixtureRegressor(range(1, 4), random_state=0).fit(X, X[:, 0] + rng.normal(size=n))
    assert model.n_components_ == 1
    assert model.diagnostics_ == []


def test_a_level_that_a_component_never_has_gets_no_error(blobs, rng):
    X, labels = blobs
    city = np.where(labels, rng.choice(["a", "b"], 200), rng.choice(["a", "b", "c"], 200))
    frame = pd.DataFrame({"x": X[:, 0] + 10 * labels, "city": city})
    rows = mx.Mixture(None, 2, random_state=0).fit(frame).summary().parameters
    assert rows["std_error"].isna().tolist() == (rows["estimate"].abs() < 1e-6).tolist()
