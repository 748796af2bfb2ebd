"""Discriminants and naive Bayes beside scikit-learn's defaults: a million rows, and just one."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import discriminant_analysis, naive_bayes

import mixtura as mx
from benchmarks.harness import Row, timed

N_ROWS, N_COLUMNS, N_CLASSES = 1_000_000, 20, 3
SINGLE_CALLS = 500

# Ours, theirs, and the goal for fitting and predicting.
PAIRS = {
    "QDA": (
        mx.QuadraticDiscriminantAnalysis,
        discriminant_analysis.QuadraticDiscriminantAnalysis,
        12,
    ),
    "LDA": (mx.LinearDiscriminantAnalysis, discriminant_analysis.LinearDiscriminantAnalysis, 10),
    "GaussianNB": (mx.GaussianNB, naive_bayes.GaussianNB, 10),
}


def classes() -> tuple[np.ndarray, np.ndarray]:
    """Overlapping Gaussian classes, each with its own covariance, in shuffled order."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(N_ROWS, N_COLUMNS)), rng.integers(N_CLASSES, size=N_ROWS)
    for k in range(N_CLASSES):
        noise = rng.normal(0, 0.5 / np.sqrt(N_COLUMNS), (N_COLUMNS, N_COLUMNS))
        X[y == k] = X[y == k] @ (np.eye(N_COLUMNS) + noise) + rng.normal(0, 0.25, N_COLUMNS)
    return X, y


def whole(model: Any, X: np.ndarray, y: np.ndarray, repeats: int) -> tuple[float, np.ndarray]:
    return timed(lambda: model.fit(X, y).predict_proba(X), repeats)


def single(model: Any, X: np.ndarray) -> tuple[float, np.ndarray]:
    time, results = timed(lambda: [model.predict_proba(row[None]) for row in X[:SINGLE_CALLS]])
    return time / SINGLE_CALLS, np.vstack(results)


def compared(
    work: str, ours: tuple[float, np.ndarray], theirs: tuple[float, np.ndarray], goal: float
) -> Row:
    gap = np.abs(ours[1] - theirs[1]).max()
    note = f"probabilities within {gap:.0e}"
    return Row(work, "scikit-learn", ours[0], theirs[0], goal, bool(gap < 1e-4), note)


def rows() -> Iterator[Row]:
    X, y = classes()
    for name, (our_class, their_class, goal) in PAIRS.items():
        ours, theirs = our_class(), their_class()
        ours.fit(X[:1000], y[:1000]).predict_proba(X[:1000])
        work = f"C1 {name}, fit and predict_proba, 1M × {N_COLUMNS}, {N_CLASSES} classes"
        yield compared(work, whole(ours, X, y, 5), whole(theirs, X, y, 2), goal)
        yield compared(f"{name}, predict_proba of one row", single(ours, X), single(theirs, X), 1)
