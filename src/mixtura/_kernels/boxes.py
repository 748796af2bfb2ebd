"""The likelihood of rows of a normal copula that have levels or gaps."""

import math

import numpy as np

from mixtura._kernels.compile import kernel
from mixtura._kernels.vector import empty

ROOT_2PI = math.sqrt(2 * math.pi)


@kernel
def add_box_log_likelihood(
    low: np.ndarray, high: np.ndarray, correlation: np.ndarray, out: np.ndarray
) -> None:
    """Add the log-likelihood of each row of a standard normal that lies between two bounds.

    Equal bounds are a value, and NaN a gap. After each column the others are taken to be normal
    again (Mendell and Elston, 1974), which is exact for values and gaps, and always gives
    probabilities that sum to 1. Shapes: low and high (n, d), correlation (d, d), out (n,).
    """
    d = len(correlation)
    mean, covariance = empty((d,)), empty((d, d))
    for i in range(len(low)):
        for j in range(d):
            mean[j] = 0.0
            for c in range(j, d):
                covariance[j, c] = correlation[j, c]
        for j in range(d):
            if math.isnan(low[i, j]):
                continue
            sd = math.sqrt(max(covariance[j, j], 1e-12))
            a, b = (low[i, j] - mean[j]) / sd, (high[i, j] - mean[j]) / sd
            if a == b:
                shift, learnt = a, 1.0
                out[i] -= a * a / 2 + math.log(sd * ROOT_2PI)
            else:
                side = -1.0 if a > 0 else 1.0  # the far tail is taken from its own end
                mass = side * (math.erfc(-side * b / 2**0.5) - math.erfc(-side * a / 2**0.5)) / 2
                mass = max(mass, 1e-12)
                at_a, at_b = math.exp(-a * a / 2) / ROOT_2PI, math.exp(-b * b / 2) / ROOT_2PI
                shift = (at_a - at_b) / mass
                learnt = min(max(shift * shift - (a * at_a - b * at_b) / mass, 0.0), 1.0)
                out[i] += math.log(mass)
            for r in range(j + 1, d):
                pull = covariance[j, r] / sd
                mean[r] += pull * shift
                pull *= learnt / sd
                own, given = covariance[r, r:], covariance[j, r:]
                for c in range(len(own)):
                    own[c] -= pull * given[c]
