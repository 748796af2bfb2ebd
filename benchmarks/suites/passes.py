"""One EM pass: the difference between two counts of plain updates from one start."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import mixtura as mx
from benchmarks.harness import Row, timed
from benchmarks.plain_em import log_likelihood_after
from benchmarks.workloads import CLUSTERS, clusters, regressions

PLAIN = {"accelerate": False, "tol": 0, "standard_errors": False}
FEW = 2

GIGAFLOPS = {"G1": 0.36, "G2": 3.5}  # of one pass

Fit = Callable[[int], object]  # makes so many updates


def pass_time(fit: Fit, more: int, repeats: int) -> float:
    """Compile beforehand."""
    return (timed(lambda: fit(FEW + more), repeats)[0] - timed(lambda: fit(FEW), repeats)[0]) / more


def peer_time(fit: Fit, more: int, repeats: int = 2) -> float:
    """With whichever number of BLAS threads is faster."""
    times = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            times.append(pass_time(fit, more, repeats))
    return min(times)


def gaussian(
    work: str, shape: tuple[int, int, int, float], goal: float, more: int = 40, repeats: int = 3
) -> Row:
    X, truth = clusters(*shape)
    k, d = truth["means"].shape
    start = {
        "weights": truth["weights"],
        "means": 0.8 * truth["means"],
        "covariances": [np.eye(d)] * k,
    }

    def ours(updates: int) -> mx.GaussianMixture:
        return mx.GaussianMixture(k, init=start, max_iter=updates, **PLAIN).fit(X)

    def theirs(updates: int) -> GaussianMixture:
        given = {
            "weights_init": start["weights"],
            "means_init": start["means"],
            "precisions_init": start["covariances"],
        }
        return GaussianMixture(
            k, tol=0, reg_covar=0, max_iter=updates, init_params="random_from_data", **given
        ).fit(X)

    gap = np.abs(ours(3).means_ - theirs(3).means_).max()
    times = pass_time(ours, more, repeats), peer_time(theirs, 3, min(repeats, 2))
    return Row(
        f"EM pass, {work}", "scikit-learn", *times, goal, gap < 1e-8, f"means within {gap:.0e}"
    )


def regression(work: str, *, gated: bool = False, binary: bool = False) -> Row:
    X, y, coef = regressions(gated=gated, binary=binary)
    start = {"intercept": 0, "coef": 0.8 * coef} | ({} if binary else {"sigma": 1})
    family, gate = "binomial" if binary else "gaussian", "all" if gated else None

    def ours(updates: int) -> float:
        model = mx.MixtureRegressor(
            3, family, gate=gate, penalty=0, init=start, max_iter=updates, **PLAIN
        )
        return model.fit(X, y).log_likelihood_

    def theirs(updates: int) -> float:
        return log_likelihood_after(updates, X, y, 0.8 * coef, gated=gated, binary=binary)

    gap = abs(ours(3) / theirs(3) - 1)
    times = pass_time(ours, 40, repeats=5), peer_time(theirs, 6)
    return Row(
        f"EM pass, {work}",
        "plain NumPy",
        *times,
        4,
        gap < 1e-10,
        f"log-likelihood within {gap:.0e}",
    )


def over_the_floor(row: Row, gigaflops: float) -> Row:
    """The floor is a pass's arithmetic at the rate of a large matrix product, on all cores."""
    matrix = np.random.default_rng(0).normal(size=(2, 2000, 2000))
    rate = 2 * 2000**3 / 1e9 / timed(lambda: matrix[0] @ matrix[1])[0]
    note = f"{row.ours * rate / gigaflops:.2f} times the floor, at {rate:.0f} GFLOP/s"
    return Row(row.work, "1.5 times the floor", row.ours, 1.5 * gigaflops / rate, 1, True, note)


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")  # neither side is left to converge
    for work, goal in {"G1": 20, "G2": 5, "G3": 40}.items():
        yield (row := gaussian(work, CLUSTERS[work], goal))
        if work in GIGAFLOPS:
            yield over_the_floor(row, GIGAFLOPS[work])
    yield regression("R1")
    yield regression("R2", gated=True)
    yield regression("R3", binary=True)
