"""Whole default fits, search included: their time, their memory, and how they grow."""

import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from published import CASES, arguments, estimator, reaches_best
from sklearn.mixture import GaussianMixture

import mixtura as mx
from benchmarks.harness import Row, timed
from benchmarks.workloads import CLUSTERS, clusters, regressions


def default_fit(work: str) -> Row:
    X, truth = clusters(*CLUSTERS[work])
    k = len(truth["weights"])
    maximum = mx.GaussianMixture(k, init=truth).fit(X).log_likelihood_
    ours, model = timed(lambda: mx.GaussianMixture(k, random_state=0).fit(X))
    theirs, peer = timed(lambda: GaussianMixture(k, random_state=0).fit(X), repeats=2)
    gaps = maximum - model.log_likelihood_, maximum - peer.score(X) * len(X)
    note = f"short of the maximum by {abs(gaps[0]):.3f} against {gaps[1]:,.0f}"
    return Row(f"Default fit, {work}", "scikit-learn", ours, theirs, 2, gaps[0] < 0.01, note)


def small_fits() -> Row:
    cases = [case for case in CASES.values() if case["model"] == "gaussian_mixture"]
    ours = theirs = 0.0
    our_hits = their_hits = 0
    for case in cases:
        X = arguments(case)["X"]
        peer = GaussianMixture(
            case["k"], covariance_type=case["covariance"], n_init=10, tol=1e-8, random_state=0
        )
        our_time, model = timed(partial(estimator(case, random_state=0).fit, X))
        their_time, peer = timed(partial(peer.fit, X))
        ours, theirs = ours + our_time, theirs + their_time
        our_hits += reaches_best(case, model.log_likelihood_)
        their_hits += reaches_best(case, peer.score(X) * len(X))
    note = f"best maximum in {our_hits} against {their_hits} of {len(cases)}"
    peer_name = "scikit-learn, `n_init=10, tol=1e-8`"
    return Row(
        "Default fits, four small tables", peer_name, ours, theirs, 1, our_hits == len(cases), note
    )


def memory(work: str, fit: Callable[[], object], data_bytes: int) -> Row:
    """The peak of what NumPy and numba allocate during a fit."""
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    note = f"adds {peak / data_bytes:.2f} times the data"
    return Row(
        f"Memory of a fit, {work}",
        "1.5 times the data",
        peak / 1e6,
        1.5 * data_bytes / 1e6,
        1,
        True,
        note,
        "MB",
    )


def growth() -> Row:
    _, *shape = CLUSTERS["G1"]
    times = [
        timed(partial(mx.GaussianMixture(8, random_state=0).fit, clusters(n, *shape)[0]), repeats=2)
        for n in (200_000, 2_000_000)
    ]
    (small, _), (large, model) = times
    note = f"{large / small:.1f} times the time"
    return Row(
        "Ten times the rows of G1",
        "12 times the time",
        large,
        12 * small,
        1,
        model.converged_,
        note,
    )


def predict(model: GaussianMixture, X: np.ndarray, calls: int) -> None:
    for _ in range(calls):
        model.predict_proba(X)


def predictions() -> Iterator[Row]:
    X, _ = clusters(*CLUSTERS["G1"])
    model = mx.GaussianMixture(8, random_state=0).fit(X)
    peer = GaussianMixture(
        8,
        max_iter=1,
        tol=0,
        reg_covar=0,
        weights_init=model.weights_,
        means_init=model.means_,
        precisions_init=model.precisions_,
    ).fit(X)
    gap = abs(model.predict_proba(X) - peer.predict_proba(X)).max()
    for work, rows, calls in (("G1", X, 1), ("one row", X[:1], 200)):
        times = [timed(partial(predict, each, rows, calls))[0] / calls for each in (model, peer)]
        yield Row(
            f"Memberships, {work}", "scikit-learn", *times, 1, gap < 1e-4, f"within {gap:.0e}"
        )


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    yield from map(default_fit, ("G1", "G3"))
    yield small_fits()
    yield growth()
    yield from predictions()
    for work, shape in (CLUSTERS | {"G1 with 32 components": (200_000, 8, 32, 3.0)}).items():
        X, _ = clusters(*shape)
        yield memory(work, partial(mx.GaussianMixture(shape[2], random_state=0).fit, X), X.nbytes)
    X, y, _ = regressions(gated=True)
    experts = mx.MixtureRegressor(3, gate="all", random_state=0)
    experts.fit(X[:500], y[:500])  # compiles
    yield memory("R2", partial(experts.fit, X, y), X.nbytes + y.nbytes)
