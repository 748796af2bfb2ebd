"""Bayesian ridge beside scikit-learn's: a fit to a tall table, and predictions."""

from collections.abc import Iterator

import numpy as np
from sklearn import linear_model

import mixtura as mx
from benchmarks.harness import Row, timed

N_ROWS, N_COLUMNS = 200_000, 100
CALLS = 2_000
PEER = "scikit-learn"


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, N_COLUMNS))
    y = X @ rng.normal(size=N_COLUMNS) + rng.normal(size=N_ROWS)
    mx.BayesianRidge().fit(X[:5_000], y[:5_000])

    ours, model = timed(lambda: mx.BayesianRidge().fit(X, y), repeats=5)
    theirs, peer = timed(lambda: linear_model.BayesianRidge().fit(X, y))
    agrees = np.allclose(model.coef_, peer.coef_, rtol=0, atol=1e-6) and np.isclose(
        model.noise_variance_, 1 / peer.alpha_, rtol=1e-6
    )
    work = "B1 Bayesian ridge, 200k rows × 100"
    yield Row(work, PEER, ours, theirs, 10, bool(agrees), "same coefficients and noise")

    def beside(
        work: str, table: np.ndarray, calls: int, goal: float | None, **options: bool
    ) -> Row:
        ours, got = timed(lambda: [model.predict(table, **options) for _ in range(calls)], 5)
        theirs, wanted = timed(lambda: [peer.predict(table, **options) for _ in range(calls)], 5)
        agrees = np.allclose(got[0], wanted[0], rtol=0, atol=1e-4)
        return Row(work, PEER, ours, theirs, goal, agrees, "same predictions")

    yield beside("Bayesian ridge, 200k predictions with their sd", X, 1, None, return_std=True)
    yield beside(f"Bayesian ridge, {CALLS:,} predictions of one row", X[:1], CALLS, 1)
