"""Linear experts on rows whose terms are partly hidden, and normal.

Such a row's predictor is ``mean + sd · t`` for a standard normal t, and its hidden terms move with
t by their `loadings`. The likelihood is integrated over t, and the statistics are those of
`regression` in expectation, given y. Tiles hold the hidden terms' means.
"""

import math

import numpy as np

from mixtura._kernels.compile import kernel


@kernel
def set_loadings(
    starts: np.ndarray,
    places: np.ndarray,
    covariance: np.ndarray,
    coef: np.ndarray,
    sd: np.ndarray,
    loadings: np.ndarray,
) -> None:
    """Write sd (K, patterns) = √(βᵀCβ) and loadings (K, places) = Cβ / sd, for each pattern's C."""
    for k in range(len(coef)):
        cell = 0
        for pattern in range(len(starts) - 1):
            first, last, variance = starts[pattern], starts[pattern + 1], 0.0
            for a in range(first, last):
                pull = 0.0
                for b in range(first, last):
                    pull += covariance[cell] * coef[k, places[b]]
                    cell += 1
                loadings[k, a] = pull
                variance += pull * coef[k, places[a]]
            sd[k, pattern] = root = math.sqrt(max(variance, 0.0))
            factor = 1.0 / root if root > 0 else 0.0
            for a in range(first, last):
                loadings[k, a] *= factor
