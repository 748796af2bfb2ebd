"""Bad values, lost workers, and what is left behind."""

import os
import tempfile
import time

import cloudpickle
import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import mixtura as mx
from mixtura.data.partitioned import shuffle
from mixtura.families import Gaussian

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")


def regression(frame):
    return mx.MixtureRegressor(2, "poisson", n_init=1).fit(
        frame[["a", "town"]], frame["visits"], frame["weight"], groups=frame["shop"]
    )


def clusters(frame):
    return mx.PoissonMixture(2, n_init=1).fit(frame[["hits", "visits"]])


def classifier(frame):
    return mx.MixtureClassifier(n_init=1).fit(frame[["a"]], frame["bought"])


def message(call, *arguments):
    with pytest.raises(ValueError, match=r"\.") as caught:
        call(*arguments)
    return type(caught.value), str(caught.value)


@pytest.mark.parametrize(
    ("fit", "column", "value"),
    [
        (regression, "a", np.inf),
        (regression, "visits", 0.5),
        (regression, "visits", np.nan),
        (regression, "weight", -1.0),
        (regression, "shop", None),
        (clusters, "hits", -2.0),
        (classifier, "bought", None),
    ],
)
def test_a_bad_value_gives_the_error_it_gives_in_memory(client, table, split, fit, column, value):
    frame = table.astype({"visits": float, "hits": float})
    frame.loc[905, "weight"] = 1.0
    frame.loc[905, column] = value
    expected = message(fit, frame)
    assert "in row 905" in expected[1]
    assert message(fit, split(frame)) == expected


def test_of_several_bad_values_the_first_is_named(anywhere, table, split):
    frame = table.copy()
    frame.loc[[650, 701, 1450], "hits"] = -1
    assert message(clusters, split(frame)) == message(clusters, frame)


def test_faults_of_the_whole_table(table, split):
    X, y, ridge = table[["a"]], table["y"], mx.BayesianRidge()
    for arguments in [(None,), (y[:-1],), (y, np.zeros(len(y)))]:
        assert message(ridge.fit, split(X), *arguments) == message(ridge.fit, X, *arguments)
    assert message(ridge.fit, split(X), split(y[:-1])) == message(ridge.fit, X, y[:-1])
    frame = split(table)
    assert "Filter the frame first" in message(ridge.fit, frame[["a"]], frame[frame.a > 0].y)[1]
    assert "table is empty" in message(mx.GaussianMixture().fit, frame[frame.a > 99][["a"]])[1]
    assert "X.to_frame()" in message(mx.GaussianMixture().fit, frame["a"])[1]
    named = X.assign(name=[f"n{row}" for row in range(len(X))])
    assert message(ridge.fit, split(named), y) == message(ridge.fit, named, y)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (mx.DecisionTreeClassifier().fit, "Trees and committees sort"),
        (mx.BaggingClassifier().fit, "Trees and committees sort"),
        (mx.AdaBoostClassifier().fit, "Trees and committees sort"),
        (mx.compare, "Cross-validation"),
        (lambda X, y: mx.choose_threshold(mx.GaussianNB(), X, y, max_fpr=0.1), "Cross-validation"),
        (lambda X, y: mx.bootstrap(mx.GaussianMixture(2), X), "Resampling"),
        (lambda X, y: mx.likelihood_ratio_test(mx.GaussianMixture(2), X), "Resampling"),
        (mx.BayesianRidge().partial_fit, "Pass it to fit"),
        (mx.GaussianNB().partial_fit, "Pass it to fit"),
        (mx.BayesianRidge("cv", cv=[([0], [1])]).fit, "number of folds"),
    ],
)
def test_what_needs_all_rows_in_memory_says_why(table, split, call, reason):
    frame = split(table)
    with pytest.raises(TypeError, match=reason):
        call(frame[["a", "b"]], frame["hits"] // 6)


def wait_until(condition):
    deadline = time.monotonic() + 15
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def held(client):
    return [key for keys in client.has_what().values() for key in keys]


class Watched(Gaussian):
    """Calls `between_passes` at each update, which happens in the client's process."""

    between_passes = None

    def update(self, params, stats):
        Watched.between_passes()
        return super().update(params, stats)

    def __reduce__(self):  # the workers cannot import this file, and need only the Gaussian
        return Gaussian, (), vars(self)

    def __copy__(self):
        twin = Watched()
        vars(twin).update(vars(self))
        return twin


@pytest.fixture
def watched_fit():
    X = da.random.default_rng(0).normal(size=(20_000, 2), chunks=(2500, 2)) ** 3
    model = mx.Mixture(Watched(), 2, init={"means": [[0, 0], [1, 1]]}, max_iter=6, accelerate=False)

    def fit(between_passes):
        Watched.between_passes = between_passes
        return clone(model).fit(X)

    return fit


@pytest.mark.parametrize("interrupted", [False, True])
def test_blocks_stay_on_the_workers_for_the_fit_and_no_longer(client, watched_fit, interrupted):
    wait_until(lambda: not held(client))
    kept = []

    def look():
        kept.append({key for key in held(client) if "make" in key[0]})
        if interrupted and len(kept) == 2:
            raise KeyboardInterrupt

    try:
        outcome = watched_fit(look)
    except KeyboardInterrupt as error:
        outcome = error  # whose traceback holds every frame of the fit
    assert isinstance(outcome, KeyboardInterrupt) == interrupted
    assert len(kept[0]) == 8
    assert kept[-1] == kept[0]
    wait_until(lambda: not held(client))


def test_a_worker_killed_in_mid_fit_changes_nothing(client, watched_fit):
    undisturbed, updates = watched_fit(lambda: None), []

    def kill_at_the_third():
        updates.append(None)
        if len(updates) == 3:
            holdings = client.has_what()
            busiest = max(holdings, key=lambda worker: len(holdings[worker]))
            assert holdings[busiest]
            os.kill(client.run(os.getpid, workers=[busiest])[busiest], 9)

    before = set(client.run(os.getpid).values())
    disturbed = watched_fit(kill_at_the_third)
    wait_until(lambda: len(client.nthreads()) == 2)
    assert set(client.run(os.getpid).values()) != before
    assert_array_equal(disturbed.history_, undisturbed.history_)
    assert_array_equal(disturbed.covariances_, undisturbed.covariances_)


def test_groups_are_shuffled_once_into_files_that_are_removed(table, split, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    sent, send = [], shuffle._send

    def counted_send(split, value, sender):
        sent.append(sender)
        return send(split, value, sender)

    monkeypatch.setattr(shuffle, "_send", counted_send)
    frame = split(table)
    with dask.config.set({"scheduler": "sync", "mixtura.keep": 0}):
        regression(frame)
    assert sorted(sent) == list(range(frame.npartitions))
    assert not list(tmp_path.iterdir())


def test_tasks_hold_no_compiled_functions(table, split):
    def get(graph, keys, **settings):
        assert b"numba" not in cloudpickle.dumps(graph)
        return dask.get(graph, keys, **settings)

    frame = split(table)
    with dask.config.set({"scheduler": get, "mixtura.keep": 0}):
        model = mx.Mixture(None, 2, n_init=1).fit(frame[["a", "town", "visits"]])
        model.predict(frame[["a", "town", "visits"]]).compute()
        regression(frame)
