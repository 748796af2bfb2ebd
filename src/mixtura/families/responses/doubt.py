"""Predictive distributions, for a predictor and a dispersion that are not known exactly.

Each response's is its conjugate form, so nothing is integrated numerically.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mixtura.families.responses.distributions import Distribution, betabinom, nbinom

# Of a log mean or of log-odds. Past this, a conjugate form would only pile up at its ends.
LARGEST_VARIANCE = 10.0


class Doubt(NamedTuple):
    """Each part is (K, n), (K, 1) or a number."""

    variance: np.ndarray | float  # of the predictor, from its coefficients and from gaps
    df: np.ndarray | float = np.inf  # the rows left over for the dispersion
    optimism: np.ndarray | float = 1.0  # by how much the fitted rows understate a variance

    def capped(self) -> "Doubt":
        return self._replace(variance=np.minimum(self.variance, LARGEST_VARIANCE))

    def total(self, noise: np.ndarray | float) -> np.ndarray:
        """The variance of a new row on the link's scale, where `noise` is that of a known one."""
        return np.multiply(self.variance + noise, self.optimism)

    def beyond(self, noise: np.ndarray | float = 0.0) -> np.ndarray:
        """What a form with no degrees of freedom adds to the noise, to reach as far as t does."""
        return self.total(noise) * (1 + 2.4 / self.df) - noise


def negative_binomial(mean: np.ndarray, variance: np.ndarray | float) -> Distribution:
    """Counts whose rate has this `variance`, relative to the square of its mean."""
    size = 1 / np.maximum(variance, 1e-10 / np.maximum(mean, 1))
    return Distribution(nbinom(), (size, size / (size + mean)))


def beta_binomial(
    trials: np.ndarray | int, eta: np.ndarray, concentration: np.ndarray
) -> Distribution:
    """Successes whose probability has the mean ``expit(eta)``."""
    eta = eta.clip(-40, 40)
    shapes = concentration * expit(eta), concentration * expit(-eta)
    return Distribution(betabinom(), (trials, *shapes))


def concentration_of(eta: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
    """Of the beta distribution whose log-odds have about this `variance`."""
    return 1 / np.maximum(np.minimum(variance, LARGEST_VARIANCE) * expit(eta) * expit(-eta), 1e-30)
