"""What has no closed form for a mixture. `components` and `weights` are (K, n)."""

from typing import Any

import numpy as np
from scipy.special import xlogy
from scipy.stats import rv_discrete

BISECTIONS = 60  # enough for the last bit
NODES = 128


def quantiles(components: Any, weights: np.ndarray, level: float) -> np.ndarray:
    """For each row, the least y with P(Y <= y) >= level.

    It lies between the components' own quantiles, and is found there by bisection.
    """
    own = components.ppf(level)
    discrete = isinstance(components.dist, rv_discrete)
    low, high = own.min(axis=0) - discrete, own.max(axis=0)
    for _ in range(BISECTIONS):
        middle = np.ceil((low + high) / 2) if discrete else (low + high) / 2
        if ((middle == high) | (middle == low)).all():
            break
        reached = (weights * components.cdf(middle)).sum(axis=0) >= level
        low, high = (
            np.where(reached | (middle == high), low, middle),
            np.where(reached, middle, high),
        )
    return high


def expected_log_density(components: Any, weights: np.ndarray) -> np.ndarray:
    """For each row, the log density averaged over evenly spaced quantiles of each component."""
    density = components.pmf if isinstance(components.dist, rv_discrete) else components.pdf
    total = np.zeros(weights.shape[1])
    for level in (np.arange(NODES) + 0.5) / NODES:
        for y, weight in zip(components.ppf(level), weights, strict=True):
            total += xlogy(weight, (weights * density(y)).sum(axis=0))
    return total / NODES
