"""Simulated tables that come with the truth behind them.

Each generator returns a `Simulated`, whose ``truth`` is keyed like a fit's attributes without
their underscore. So it can be passed to `match_components`, or as ``init``.
"""

from typing import Any, NamedTuple

import numpy as np

from mixtura._random import Seed, generator
from mixtura.data.checks import check_number


class Simulated(NamedTuple):
    """Rows, their outcomes, the component that each came from, and the true parameters."""

    X: np.ndarray
    y: np.ndarray | None
    components: np.ndarray | None
    truth: dict[str, Any]


def gaussian_mixture(
    n_samples: int = 1000,
    means: Any = ((3, 3), (7, 4), (5, 7)),
    covariances: Any = None,
    weights: Any = None,
    random_state: Seed = None,
) -> Simulated:
    """Gaussian clusters with `means` (K, d); by default, unit covariances and equal weights."""
    means = np.array(means, dtype=float).reshape(len(means), -1)
    n_components, d = means.shape
    covariances = np.broadcast_to(
        np.eye(d) if covariances is None else covariances, (n_components, d, d)
    ).astype(float)
    rng, weights, components = _components(n_samples, n_components, weights, random_state)
    X = rng.standard_normal((n_samples, d))
    for k, factor in enumerate(np.linalg.cholesky(covariances)):
        X[components == k] = means[k] + X[components == k] @ factor.T
    return Simulated(
        X, None, components, {"weights": weights, "means": means, "covariances": covariances}
    )


def coin_flips(
    n_samples: int = 300,
    probabilities: Any = (0.3, 0.75),
    n_trials: int = 10,
    weights: Any = None,
    random_state: Seed = None,
) -> Simulated:
    """The heads in `n_trials` tosses of a coin that is picked anew for each row."""
    probabilities = np.array(probabilities, dtype=float).reshape(len(probabilities), -1)
    rng, weights, components = _components(n_samples, len(probabilities), weights, random_state)
    heads = rng.binomial(n_trials, probabilities[components])
    return Simulated(heads, None, components, {"weights": weights, "probabilities": probabilities})


def crossing_lines(
    n_samples: int = 300,
    slopes: Any = (2.0, -2.0),
    intercepts: Any = 0.0,
    noise: Any = 0.2,
    weights: Any = None,
    random_state: Seed = None,
) -> Simulated:
    """Points near straight lines, with x uniform from -1 to 1."""
    slopes, intercepts, noise = (
        np.array(each, dtype=float) for each in np.broadcast_arrays(slopes, intercepts, noise)
    )
    rng, weights, components = _components(n_samples, len(slopes), weights, random_state)
    x = rng.uniform(-1, 1, n_samples)
    y = rng.normal(intercepts[components] + slopes[components] * x, noise[components])
    truth = {"weights": weights, "intercept": intercepts, "coef": slopes[:, None], "sigma": noise}
    return Simulated(x[:, None], y, components, truth)


def four_clusters(n_samples: int = 400, noise: float = 0.5, random_state: Seed = None) -> Simulated:
    """Two classes that no line separates: 0 to the left and right, and 1 above and below."""
    means = 1.5 * np.array([[-1, 0], [1, 0], [0, 1], [0, -1]])
    clusters = gaussian_mixture(n_samples, means, noise**2 * np.eye(2), random_state=random_state)
    assert clusters.components is not None
    return clusters._replace(y=clusters.components // 2)


def noisy_sine(n_samples: int = 30, noise: float = 0.3, random_state: Seed = None) -> Simulated:
    """sin(2πx) plus noise, with x uniform from 0 to 1. ``truth["function"]`` is the curve."""
    check_number("n_samples", n_samples, 1, whole=True)
    rng = generator(random_state)
    x = rng.random(n_samples)
    return Simulated(
        x[:, None], rng.normal(_sine(x), noise), None, {"function": _sine, "sigma": noise}
    )


def _sine(x: Any) -> np.ndarray:
    return np.sin(2 * np.pi * np.ravel(x))


def _components(
    n_samples: int, n_components: int, weights: Any, seed: Seed
) -> tuple[np.random.Generator, np.ndarray, np.ndarray]:
    check_number("n_samples", n_samples, 1, whole=True)
    weights = np.ones(n_components) if weights is None else np.array(weights, dtype=float)
    if weights.shape != (n_components,) or not (weights > 0).all():
        raise ValueError(
            f"weights must be {n_components} positive numbers, one for each component."
        )
    rng, weights = generator(seed), weights / weights.sum()
    return rng, weights, rng.choice(n_components, n_samples, p=weights)
