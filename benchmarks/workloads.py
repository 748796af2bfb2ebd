"""Synthetic mixtures, the same for every suite that uses them."""

import numpy as np
from scipy.special import expit, softmax

# Rows, columns, components, and the spread of the components' means.
CLUSTERS = {
    "G1": (200_000, 8, 8, 1.0),
    "G2": (50_000, 64, 8, 0.25),
    "G3": (1_000_000, 2, 3, 1.5),
}


def clusters(n: int, d: int, k: int, spread: float) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Rows from Gaussians of equal weight, and the true parameters."""
    rng = np.random.default_rng(0)
    means = rng.normal(0, spread, (k, d))
    factors = np.eye(d) + rng.normal(0, 0.5 / np.sqrt(d), (k, d, d))
    X, labels = rng.normal(size=(n, d)), rng.integers(k, size=n)
    for component in range(k):
        own = labels == component
        X[own] = X[own] @ factors[component].T + means[component]
    return X, {"weights": np.full(k, 1 / k), "means": means, "covariances": factors @ factors.mT}


def regressions(
    *, gated: bool = False, binary: bool = False, n: int = 200_000, d: int = 10, k: int = 3
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Inputs, outcomes and true coefficients, all standard normal, with unit noise."""
    rng = np.random.default_rng(0)
    X, coef, gate = rng.normal(size=(n, d)), rng.normal(size=(k, d)), rng.normal(size=(k, d))
    chances = softmax(X @ gate.T * gated, axis=1)
    labels = (chances.cumsum(axis=1)[:, :-1] < rng.random((n, 1))).sum(axis=1)
    eta = (X * coef[labels]).sum(axis=1)
    y = rng.random(n) < expit(eta) if binary else eta + rng.normal(size=n)
    return X, y.astype(float), coef
