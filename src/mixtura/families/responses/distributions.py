"""Distributions of outcomes: SciPy's, and those that it lacks, is slow at or fails at far out."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import gammaincinv, ndtri

from mixtura._kernels.compile import kernel
from mixtura.data.packing import dense

# Beyond this mean, counts are taken as continuous: SciPy's quantiles turn to NaN or never return.
VAST = 1e9
LARGEST_DRAWN = 1e15  # a mean whose draws an integer still holds


class Distribution(NamedTuple):
    """One of SciPy's with its arguments. To freeze one there takes as long as several passes."""

    family: Any
    args: tuple[Any, ...]

    @property
    def discrete(self) -> bool:
        return isinstance(self.family, stats.rv_discrete)

    def density(self, y: np.ndarray) -> np.ndarray:
        return (self.family.pmf if self.discrete else self.family.pdf)(y, *self.args)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self.family.cdf(y, *self.args)

    def sf(self, y: np.ndarray) -> np.ndarray:
        return self.family.sf(y, *self.args)

    def tails(self, y: np.ndarray | None) -> np.ndarray:
        """Twice the nearer one, with y itself in either."""
        assert y is not None
        return np.minimum(2 * np.minimum(self.cdf(y), self.sf(y - self.discrete)), 1)

    def ppf(self, level: float) -> np.ndarray:
        if self.discrete:
            return self.family.ppf(level, *self.args)
        *shapes, location, scale = self.args  # rows often share their shapes, and so one solution
        return location + scale * self.family.ppf(level, *shapes)

    def rvs(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        return self.family.rvs(*self.args, size=shape, random_state=rng)

    def map(
        self, change: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...]
    ) -> "Distribution":
        """With each argument broadcast to `shape`, and then changed."""
        return self._replace(args=tuple(change(np.broadcast_to(a, shape)) for a in self.args))


def inflated(share: np.ndarray, counts: Distribution) -> Distribution:
    """0 with the probability `share`, and otherwise one of the `counts`."""
    return Distribution(_inflating(counts.family), (share, *counts.args))


@cache
def _inflating(counts: Any) -> stats.rv_discrete:
    class Inflated(stats.rv_discrete):
        def _argcheck(self, share: np.ndarray, *args: np.ndarray) -> np.ndarray:
            return np.broadcast_arrays(share >= 0, *args)[0]

        def _pmf(self, k: np.ndarray, share: np.ndarray, *args: np.ndarray) -> np.ndarray:
            return share * (k == 0) + (1 - share) * counts.pmf(k, *args)

        def _cdf(self, k: np.ndarray, share: np.ndarray, *args: np.ndarray) -> np.ndarray:
            return share + (1 - share) * counts.cdf(k, *args)

        def _sf(self, k: np.ndarray, share: np.ndarray, *args: np.ndarray) -> np.ndarray:
            return (1 - share) * counts.sf(k, *args)

        def _ppf(self, q: np.ndarray, share: np.ndarray, *args: np.ndarray) -> np.ndarray:
            rest = np.maximum(q - share, 0) / np.maximum(1 - share, 1e-300)
            return np.maximum(counts.ppf(rest, *args), 0)

    return Inflated(shapes=f"share, {counts.shapes}")


@cache
def poisson() -> stats.rv_discrete:
    return _Poisson(name="poisson")


class _Poisson(type(stats.poisson)):  # type: ignore[misc]
    """Its limit is normal."""

    def _pmf(self, k: np.ndarray, mu: np.ndarray) -> np.ndarray:
        limit = stats.norm.pdf(k, mu, np.sqrt(np.maximum(mu, VAST)))
        return np.where(mu > VAST, limit, super()._pmf(k, np.minimum(mu, VAST)))

    def _ppf(self, q: np.ndarray, mu: np.ndarray) -> np.ndarray:
        limit = np.rint(mu + np.sqrt(mu) * ndtri(q))
        return np.where(mu > VAST, limit, super()._ppf(q, np.minimum(mu, VAST)))

    def _rvs(self, mu: np.ndarray, size: Any = None, random_state: Any = None) -> np.ndarray:
        return super()._rvs(np.minimum(mu, LARGEST_DRAWN), size, random_state)


@cache
def nbinom() -> stats.rv_discrete:
    return _NegativeBinomial(name="nbinom")


class _NegativeBinomial(type(stats.nbinom)):  # type: ignore[misc]
    """Its limit is the gamma distribution with its mean and variance."""

    def _ppf(self, q: np.ndarray, n: np.ndarray, p: np.ndarray) -> np.ndarray:
        q, n, p = np.broadcast_arrays(q, n, p)
        vast, found = n * (1 - p) > VAST * p, np.zeros(q.shape)
        found[vast] = np.rint(gammaincinv((n * (1 - p))[vast], q[vast]) / p[vast])
        usual = ~vast & (p**n < q)  # or else the answer is 0
        found[usual] = super()._ppf(q[usual], n[usual], p[usual])
        return found

    def _rvs(
        self, n: np.ndarray, p: np.ndarray, size: Any = None, random_state: Any = None
    ) -> np.ndarray:
        return super()._rvs(n, np.maximum(p, n / (n + LARGEST_DRAWN)), size, random_state)


@cache
def betabinom() -> stats.rv_discrete:
    return _BetaBinomial(name="betabinom")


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
