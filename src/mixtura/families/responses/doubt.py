"""Predictive distributions, for a predictor and a dispersion that are not known exactly.

Each response's is its conjugate form, so nothing is integrated numerically.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit

from mixtura._kernels.compile import kernel
from mixtura.data.packing import dense

Distribution = Any  # a frozen one of SciPy, whose class is private
# Of a log mean or of log-odds. Past this, a conjugate form would only pile up at its ends.
LARGEST_VARIANCE = 10.0


class Doubt(NamedTuple):
    """Each part is (K, n), (K, 1) or a number."""

    variance: np.ndarray | float  # of the predictor, from its coefficients and from gaps
    df: np.ndarray | float = np.inf  # the rows left over for the dispersion
    optimism: np.ndarray | float = 1.0  # by how much the fitted rows understate a variance

    def total(self, noise: np.ndarray | float) -> np.ndarray:
        """The variance of a new row on the link's scale, where `noise` is that of a known one."""
        return np.multiply(self.variance + noise, self.optimism)

    def beyond(self, noise: np.ndarray | float = 0.0) -> np.ndarray:
        """What a form with no degrees of freedom adds to the noise, to reach as far as t does."""
        return self.total(noise) * (1 + 2.4 / self.df) - noise


def negative_binomial(mean: np.ndarray, variance: np.ndarray) -> Distribution:
    """Counts whose rate has this `variance`, relative to the square of its mean."""
    size = 1 / np.maximum(variance, 1e-10 / np.maximum(mean, 1))
    return stats.nbinom(size, size / (size + mean))


def beta_binomial(trials: np.ndarray | int, eta: np.ndarray, concentration: Any) -> Distribution:
    """Successes whose probability has the mean ``expit(eta)``."""
    eta = eta.clip(-40, 40)
    family = _BetaBinomial(name="betabinom")
    return family(trials, concentration * expit(eta), concentration * expit(-eta))


def concentration_of(eta: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
    """Of the beta distribution whose log-odds have about this `variance`."""
    return 1 / np.maximum(np.minimum(variance, LARGEST_VARIANCE) * expit(eta) * expit(-eta), 1e-30)


def inflated(share: np.ndarray, counts: Distribution) -> Distribution:
    """0 with the probability `share`, and otherwise one of the `counts`."""
    kind: Any = type(counts.dist)
    name = counts.dist.name
    family = _inflating(kind, name)(name=name, shapes=f"share, {counts.dist.shapes}")
    return family(*np.broadcast_arrays(share, *counts.args))


@cache
def _inflating(kind: type, name: str) -> type:
    """A class for each kind of counts, since SciPy freezes a distribution by making it anew."""
    counts = kind(name=name)

    class Inflated(stats.rv_discrete):
        def _argcheck(self, share: np.ndarray, *args: np.ndarray) -> np.ndarray:
            return share >= 0

        def _pmf(self, k: np.ndarray, share: np.ndarray, *args: np.ndarray) -> np.ndarray:
            return share * (k == 0) + (1 - share) * counts.pmf(k, *args)

        def _cdf(self, k: np.ndarray, share: np.ndarray, *args: np.ndarray) -> np.ndarray:
            return share + (1 - share) * counts.cdf(k, *args)

        def _sf(self, k: np.ndarray, share: np.ndarray, *args: np.ndarray) -> np.ndarray:
            return (1 - share) * counts.sf(k, *args)

        def _ppf(self, q: np.ndarray, share: np.ndarray, *args: np.ndarray) -> np.ndarray:
            rest = np.maximum(q - share, 0) / np.maximum(1 - share, 1e-300)
            return np.maximum(counts.ppf(rest, *args), 0)

    return Inflated


class _BetaBinomial(type(stats.betabinom)):  # type: ignore[misc]
    """SciPy's own adds up each row's probabilities from 0, in Python."""

    def _cdf(self, k: np.ndarray, n: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        below, above = _masses(k, n, a, b)
        return below / (below + above)

    def _sf(self, k: np.ndarray, n: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        below, above = _masses(k, n, a, b)
        return above / (below + above)

    def _ppf(self, q: np.ndarray, n: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        mean = n * a / (a + b)
        sd = np.sqrt(mean * b / (a + b) * (a + b + n) / (a + b + 1))
        # Cantelli's inequality brackets any quantile.
        low = np.maximum(np.floor(mean - sd * np.sqrt(1 / q - 1)), 0) - 1
        high = np.minimum(np.ceil(mean + sd * np.sqrt(q / (1 - q))), n)
        while (high - low > 1).any():
            middle = np.ceil((low + high) / 2)
            short = (self._cdf(middle, n, a, b) < q) & (middle < high)
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return high


def _masses(k: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
    columns = np.broadcast_arrays(np.floor(k), *parameters)
    out = np.empty((2, columns[0].size))
    _set_masses(dense(np.reshape(columns, (4, -1))), out)
    return out.reshape(2, *columns[0].shape)


@kernel
def _set_masses(rows: np.ndarray, out: np.ndarray) -> None:
    """For each k, n, a and b, P(Y ≤ k) and P(Y > k) as multiples of P(Y = k)."""
    for i in range(rows.shape[1]):
        k, n, a, b = rows[0, i], rows[1, i], rows[2, i], rows[3, i]
        for side in range(2):
            mass, term = 1.0 - side, 1.0
            # Outwards, until the terms are negligible and cannot grow again, or dwarf the rest.
            j = k
            while j > 0 and (term > 1e-17 * mass or a < 1) and mass < 1e200:
                term *= j * (n - j + b) / ((n - j + 1) * (j - 1 + a))
                mass, j = mass + term, j - 1
            out[side, i] = mass
            k, a, b = n - k, b, a  # the failures, mirrored
