"""The two ways to store a covariance, a matrix and a diagonal, in standardised columns."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.linalg import solve_triangular

from mixtura._kernels import gaussian as kernels
from mixtura._kernels.special import LOG_ROOT_2PI
from mixtura.data.packing import lines
from mixtura.families.linalg import RESOLVABLE, apply, diagonal, outer, whiten

# Far below any real component, even beside a wild outlier, and far above rounding error.
SD_FLOOR = 1e-10
AT_FLOOR = 1 + 1e-6  # times a floor


class Located(Protocol):
    """Parameters with a mean and a whitener, and perhaps more."""

    @property
    def mean(self) -> np.ndarray: ...

    @property
    def whitener(self) -> np.ndarray: ...

    def _replace(self, *, mean: np.ndarray = ..., whitener: np.ndarray = ...) -> Self: ...


class GaussianParams(NamedTuple):
    mean: np.ndarray  # (K, d)
    whitener: np.ndarray  # (K, d, d), the inverse Cholesky factor; or (K, d), 1 / sd


class GaussianRows(NamedTuple):
    tiles: np.ndarray
    log_scale: np.ndarray
    has_gaps: bool


class Scatter(NamedTuple):
    """Sums of (x - mean)^0, ^1 and ^2 about the current means, so that nothing cancels."""

    weight: np.ndarray  # (K, 1), or (K, d) where columns are counted apart
    first: np.ndarray  # (K, d)
    second: np.ndarray  # (K, d, d), lower triangle; or (K, d)

    @classmethod
    def of(cls, gram: np.ndarray) -> "Scatter":
        """From the Gram matrices of [x - mean, 1]."""
        return cls(gram[..., -1, -1:], gram[..., -1, :-1], gram[..., :-1, :-1])


def _resolvable(variance: np.ndarray) -> np.ndarray:
    """The least that earlier columns may leave of a column's variance in a component.

    Less would be rounding error. It is constant over all ordinary variances, since a floor that
    rose with them would lower the likelihood of an exact fit from one update to the next.
    """
    return np.where(variance > 1e-6, 1e-11, SD_FLOOR**2)


class Floored:
    """Floors (d,) are on each column's variance given the earlier ones. The likelihood is a product
    over those, so raising the ones that fall short gives the best matrix that is allowed."""

    scales: Callable[..., np.ndarray]
    rescaled: Callable[..., np.ndarray]

    def widened(self, whitener: np.ndarray, floor: np.ndarray) -> np.ndarray:
        return self.rescaled(whitener, 1 / np.maximum(self.scales(whitener) * np.sqrt(floor), 1))

    def at_floor(self, whitener: np.ndarray, floor: np.ndarray) -> np.ndarray:
        return self.scales(whitener) ** -2 < np.maximum(AT_FLOOR * floor, (10 * SD_FLOOR) ** 2)


class Full(Floored):
    correlated = True

    def log_density(self, params: Located, rows: GaussianRows, out: np.ndarray) -> None:
        mean, whitener = lines(params.mean), lines(params.whitener, 2)
        kernels.add_full_log_density(
            rows.tiles, mean, whitener, rows.log_scale, _precision(whitener, rows), lines(out)
        )

    def statistics(self, params: Located, rows: GaussianRows, resp: np.ndarray) -> Scatter:
        size = params.mean.shape[-1] + 1
        gram = np.zeros((*resp.shape[:-1], size, size))
        precision = _precision(lines(params.whitener, 2), rows)
        kernels.add_full_moments(
            rows.tiles, lines(params.mean), precision, lines(resp), lines(gram, 2)
        )
        return Scatter.of(gram)

    def squares(self, shift: np.ndarray, first: np.ndarray) -> np.ndarray:
        return outer(shift, first)

    def per(self, scatter: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return scatter / weight[..., None]

    def of_variances(self, variances: np.ndarray) -> np.ndarray:
        return variances[..., None] * np.eye(variances.shape[-1])

    def whiten(self, covariance: np.ndarray) -> np.ndarray:
        return whiten(covariance, _resolvable(diagonal(covariance)))[0]

    def scales(self, whitener: np.ndarray) -> np.ndarray:
        """1 over each column's standard deviation given the earlier ones."""
        return diagonal(whitener)

    def rescaled(self, whitener: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """With those scales multiplied, and each column's regression on the earlier ones kept."""
        return whitener * factors[..., None]

    def precision_times(self, whitener: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        return apply(whitener.mT, apply(whitener, vectors))

    def at_floor(self, whitener: np.ndarray, floor: np.ndarray) -> np.ndarray:
        found, sd = super().at_floor(whitener, floor), 1 / diagonal(whitener)
        # The floor that is relative to a column's own spread needs an inverse, and seldom binds.
        narrow = (sd < 1e-4).any(axis=-1)
        if narrow.any():
            own = diagonal(self.covariances(whitener[narrow]))
            found[narrow] |= sd[narrow] ** 2 < 4 * np.maximum(_resolvable(own), RESOLVABLE * own)
        return found

    def rows_needed(self, d: int) -> tuple[int, int]:
        """As many as the parameters; with many columns, twice as many as span them."""
        return min(d * (d + 3) // 2, 2 * (d + 1)), d + 1

    def covariances(self, whitener: np.ndarray) -> np.ndarray:
        factor = np.linalg.inv(whitener.mT).mT  # transposed, LU needs no pivoting
        return factor @ factor.mT

    def colour(self, whitener: np.ndarray, z: np.ndarray) -> np.ndarray:
        return solve_triangular(whitener, z.T, lower=True).T

    def matrices(self, covariances: np.ndarray) -> np.ndarray:
        return covariances


class Diagonal(Floored):
    correlated = False

    def log_density(self, params: Located, rows: GaussianRows, out: np.ndarray) -> None:
        mean, whitener = lines(params.mean), lines(params.whitener)
        constant = np.log(whitener) - rows.log_scale - LOG_ROOT_2PI
        kernels.add_diagonal_log_density(rows.tiles, mean, whitener, constant, lines(out))

    def statistics(self, params: Located, rows: GaussianRows, resp: np.ndarray) -> Scatter:
        mean = lines(params.mean)
        moments = np.zeros((3, *mean.shape))
        kernels.add_diagonal_moments(rows.tiles, mean, lines(resp), moments)
        return Scatter(*moments.reshape(3, *params.mean.shape))

    def squares(self, shift: np.ndarray, first: np.ndarray) -> np.ndarray:
        return shift * first

    def per(self, scatter: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return scatter / weight

    def of_variances(self, variances: np.ndarray) -> np.ndarray:
        return variances

    def whiten(self, variance: np.ndarray) -> np.ndarray:
        return 1 / np.sqrt(np.maximum(variance, SD_FLOOR**2))

    def scales(self, whitener: np.ndarray) -> np.ndarray:
        return whitener

    def rescaled(self, whitener: np.ndarray, factors: np.ndarray) -> np.ndarray:
        return whitener * factors

    def precision_times(self, whitener: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        return whitener**2 * vectors

    def rows_needed(self, d: int) -> tuple[int, int]:
        return min(2 * d, 4), 2

    def covariances(self, whitener: np.ndarray) -> np.ndarray:
        return 1 / whitener**2

    def colour(self, whitener: np.ndarray, z: np.ndarray) -> np.ndarray:
        return z / whitener

    def matrices(self, variances: np.ndarray) -> np.ndarray:
        return FULL.of_variances(variances)


Storage = Full | Diagonal
FULL, DIAGONAL = Full(), Diagonal()


def _precision(whitener: np.ndarray, rows: GaussianRows) -> np.ndarray | None:
    return whitener.mT @ whitener if rows.has_gaps else None
