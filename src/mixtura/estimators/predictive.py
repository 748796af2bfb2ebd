"""Quantiles of a mixture, which have no closed form."""

from typing import Any

import numpy as np
from scipy.stats import rv_discrete

BISECTIONS = 60  # enough for the last bit


def quantiles(components: Any, weights: np.ndarray, level: float) -> np.ndarray:
    """For each row, the least y with P(Y <= y) >= level. `components` and `weights` are (K, n).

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
