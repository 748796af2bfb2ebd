"""Matching, the bootstrap, the likelihood ratio test, and the generators that they are tried on."""

import joblib
import numpy as np
import pytest
from published import CASES, arguments, estimator

import mixtura as mx
from mixtura.em.ratio_test import ratio_test


def test_matching_is_optimal_not_greedy():
    match = mx.match_components([0.6, 1.1], [0, 1])
    assert match.order.tolist() == [0, 1]
    assert match.table["error"].abs().sum() == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("generate", "model"),
    [
        (mx.datasets.gaussian_mixture, mx.GaussianMixture(3, "diag")),
        (mx.datasets.coin_flips, mx.BinomialMixture(2, 10)),
        (mx.datasets.crossing_lines, mx.MixtureRegressor(2)),
    ],
)
def test_generated_parameters_are_recovered(generate, model):
    X, y, components, truth = generate(4000, random_state=0)
    order, table = mx.match_components(model.set_params(random_state=0).fit(X, y), truth)
    assert table["error"].abs().max() < 0.12
    assert (model.responsibilities(X, y).argmax(axis=1) == order[components]).mean() > 0.9


def test_the_other_generators():
    X, y, *_ = mx.datasets.four_clusters(random_state=0)
    assert ((np.abs(X[:, 1]) > np.abs(X[:, 0])) == y).mean() > 0.93
    X, y, _, truth = mx.datasets.noisy_sine(2000, random_state=0)
    assert (y - truth["function"](X)).std() == pytest.approx(truth["sigma"], rel=0.05)


@pytest.mark.parametrize("search", [False, True])
def test_bootstrap_errors_agree_with_the_information(search):
    X, y, *_ = mx.datasets.crossing_lines(400, random_state=0)  # equal weights: the order flips
    model = mx.MixtureRegressor(2, gate="all", n_init=4, random_state=0).fit(X, y)
    found = mx.bootstrap(
        model, X, y, n_resamples=100, search=search, random_state=0, n_jobs=1
    ).parameters
    known = model.summary().parameters
    assert found["estimate"].tolist() == known["estimate"].tolist()
    assert (found["std_error"] / known["std_error"]).dropna().between(0.7, 1.35).all()
    assert found["estimate"].between(found["low"], found["high"]).all()


def test_bootstrap_resamples_whole_groups(rng):
    group = np.repeat(np.arange(50), 20)
    X = rng.normal(size=50)[group, None] + rng.normal(0, 0.01, (1000, 1))
    found = mx.bootstrap(mx.GaussianMixture(), X, groups=group, random_state=0, n_jobs=1).parameters
    assert found["std_error"][0] == pytest.approx(X.std() / np.sqrt(50), rel=0.15)


def test_processes_change_no_replicate(monkeypatch):
    monkeypatch.setattr("mixtura.em.replicates.LONG_RUN", 0)
    case = CASES["betablocker_k3_grouped"]
    model = estimator(case, random_state=0).fit(**arguments(case))
    one, two = (
        mx.bootstrap(model, **arguments(case), n_resamples=6, random_state=0, n_jobs=jobs)
        for jobs in (1, 2)
    )
    assert (one.replicates == two.replicates).all()


def lines_test(k, seed):
    X, y, *_ = mx.datasets.crossing_lines(120, random_state=seed)
    model = mx.MixtureRegressor(k, n_init=4)
    return mx.likelihood_ratio_test(model, X, y, n_resamples=9, random_state=0, n_jobs=1)


def test_likelihood_ratio_test_finds_a_second_line():
    X, y, *_ = mx.datasets.crossing_lines(120, random_state=0)
    one, two = mx.MixtureRegressor([1, 2], random_state=0).fit(X, y).selection_["log_likelihood"]
    test = lines_test(1, seed=0)
    assert test.statistic == pytest.approx(2 * (two - one))
    assert test.p_value == 1 / 10


def test_p_values_are_spread_evenly_where_there_is_no_third_line():
    assert np.mean([lines_test(2, seed).p_value for seed in range(8)]) == pytest.approx(
        0.55, abs=0.25
    )


def test_likelihood_ratio_test_keeps_trials_and_weights(rng):
    trials = rng.integers(5, 30, 60)
    heads = rng.binomial(trials, 0.4)[:, None]
    model, settings = (
        mx.BinomialMixture(n_init=4),
        {"n_resamples": 19, "random_state": 0, "n_jobs": 1, "trials": trials},
    )
    assert (
        mx.likelihood_ratio_test(model, heads, sample_weight=np.ones(60), **settings).p_value > 0.1
    )
    with pytest.raises(mx.RowError, match="whole weights"):
        mx.likelihood_ratio_test(model, heads, sample_weight=np.full(60, 1.5), **settings)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_bootstrap_runs_under_the_multiprocessing_backend(monkeypatch):
    X = np.random.default_rng(0).normal(size=(50, 1))
    want = mx.bootstrap(mx.GaussianMixture(1), X, n_resamples=12, random_state=0).replicates
    monkeypatch.setattr("mixtura.em.replicates.LONG_RUN", 0)
    with joblib.parallel_config("multiprocessing"):
        found = mx.bootstrap(mx.GaussianMixture(1), X, n_resamples=12, random_state=0, n_jobs=2)
    np.testing.assert_array_equal(found.replicates, want)


@pytest.mark.parametrize("shape", ["tied", "diag", "EEI", "VEI", "EII"])
def test_covariances_are_matched_in_any_shape(shape):
    X = np.random.default_rng(0).normal(size=(2000, 2)) + np.repeat([[0], [9]], 1000, axis=0)
    truth = {"means": [[0, 0], [9, 9]], "covariances": [np.eye(2)] * 2}
    model = mx.GaussianMixture(2, shape, n_init=1, random_state=0).fit(X)
    assert mx.match_components(truth, model).table["error"].abs().max() < 0.15


def test_each_size_gets_its_test_and_a_plain_one_stops_early(monkeypatch):
    X = np.random.default_rng(0).normal(np.arange(150) % 2 * 12)[:, None]
    seen = []
    monkeypatch.setattr("mixtura.em.ratio_test.ENOUGH", 2)
    monkeypatch.setattr(
        "mixtura.estimators.mixtures.testing.ratio_test",
        lambda *given, **more: seen.append(ratio_test(*given, **more)) or seen[-1],
    )
    model = mx.GaussianMixture([1, 2, 3], "tied", n_init=3, bootstrap_test=19, random_state=0)
    one, two, three = model.set_params(n_jobs=1).fit(X).selection_["bootstrap_p"]
    assert np.isnan(one)
    assert two == 1 / 20
    assert three == 3 / (len(seen[1].null_statistics) + 1) > 3 / 20
