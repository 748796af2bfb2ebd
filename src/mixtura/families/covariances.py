"""The shapes of a Gaussian's covariance.

There are two ways to store one, a matrix and a diagonal. Every other shape is one of those with
its scatter pooled. All of this is in standardised columns.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from mixtura._kernels import gaussian as kernels
from mixtura.data.packing import lines
from mixtura.families.base import Role, Spread
from mixtura.families.linalg import RESOLVABLE, TINY, apply, diagonal, outer, symmetric, whiten

# Far below any real component, even beside a wild outlier, and far above rounding error.
SD_FLOOR = 1e-10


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


class Full:
    correlated = True
    one_unit = False

    def log_density(self, params: GaussianParams, rows: GaussianRows, out: np.ndarray) -> None:
        mean, whitener = lines(params.mean), lines(params.whitener, 2)
        kernels.add_full_log_density(
            rows.tiles, mean, whitener, rows.log_scale, _precision(whitener, rows), lines(out)
        )

    def statistics(self, params: GaussianParams, rows: GaussianRows, resp: np.ndarray) -> Scatter:
        size = params.mean.shape[-1] + 1
        gram = np.zeros((*resp.shape[:-1], size, size))
        precision = _precision(lines(params.whitener, 2), rows)
        kernels.add_full_moments(
            rows.tiles, lines(params.mean), precision, lines(resp), lines(gram, 2)
        )
        return Scatter(gram[..., -1, -1:], gram[..., -1, :-1], gram[..., :-1, :-1])

    def update(self, params: GaussianParams, stats: Scatter, extra: np.ndarray) -> GaussianParams:
        weight = np.maximum(stats.weight, TINY)
        shift = stats.first / weight
        covariance = self.pool(stats.second - outer(shift, stats.first), weight[..., None])
        whitener = self.whiten(covariance + np.diag(extra) if extra.any() else covariance)
        return GaussianParams(params.mean + shift, _filled(whitener, params.whitener))

    def pool(self, scatter: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return scatter / weight

    def whiten(self, covariance: np.ndarray) -> np.ndarray:
        return whiten(covariance, SD_FLOOR**2)[0]

    def repair(self, whitener: np.ndarray) -> np.ndarray:
        return whitener * np.sign(diagonal(whitener))[..., None]

    def gradient(self, params: GaussianParams, stats: Scatter) -> GaussianParams:
        whitener = params.whitener
        volume = np.eye(whitener.shape[-1]) * (stats.weight / diagonal(whitener))[..., None]
        return GaussianParams(
            apply(whitener.mT, apply(whitener, stats.first)),
            volume - whitener @ symmetric(stats.second),
        )

    def roles(self, whitener: np.ndarray) -> np.ndarray:
        return np.tril(np.full(whitener.shape, Role.OWN))

    def spread(self, whitener: np.ndarray) -> Spread:
        """Each column's standard deviation given the earlier ones."""
        sd = 1 / diagonal(whitener)
        floor = np.full(sd.shape, SD_FLOOR)
        # The floor that is relative to a column's own spread needs an inverse, and seldom binds.
        narrow = (sd < 1e-4).any(axis=-1)
        own = np.sqrt(RESOLVABLE * diagonal(self.covariances(whitener[narrow])))
        floor[narrow] = np.maximum(SD_FLOOR, own)
        return Spread(sd, sd < 10 * floor)

    def rows_needed(self, d: int) -> tuple[int, int]:
        """As many as the parameters; with many columns, twice as many as span them."""
        return min(d * (d + 3) // 2, 2 * (d + 1)), d + 1

    def covariances(self, whitener: np.ndarray) -> np.ndarray:
        factor = np.linalg.inv(whitener.mT).mT  # transposed, LU needs no pivoting
        return factor @ factor.mT

    def colour(self, whitener: np.ndarray, z: np.ndarray) -> np.ndarray:
        return solve_triangular(whitener, z.T, lower=True).T

    def compact(self, covariances: np.ndarray) -> np.ndarray:
        """In scikit-learn's shape."""
        return covariances

    def expand(self, compact: np.ndarray, n_components: int, d: int) -> np.ndarray:
        return np.broadcast_to(compact, (n_components, d, d))


class Tied(Full):
    def pool(self, scatter: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return scatter.sum(axis=-3, keepdims=True) / weight.sum(axis=-3, keepdims=True)

    def roles(self, whitener: np.ndarray) -> np.ndarray:
        return np.tril(np.full(whitener.shape, Role.SHARED))

    def rows_needed(self, d: int) -> tuple[int, int]:
        return 0, 0

    def compact(self, covariances: np.ndarray) -> np.ndarray:
        return covariances[0]


class Diagonal:
    correlated = False
    one_unit = False

    def log_density(self, params: GaussianParams, rows: GaussianRows, out: np.ndarray) -> None:
        mean, whitener = lines(params.mean), lines(params.whitener)
        constant = np.log(whitener) - rows.log_scale - kernels.LOG_ROOT_2PI
        kernels.add_diagonal_log_density(rows.tiles, mean, whitener, constant, lines(out))

    def statistics(self, params: GaussianParams, rows: GaussianRows, resp: np.ndarray) -> Scatter:
        mean = lines(params.mean)
        moments = np.zeros((3, *mean.shape))
        kernels.add_diagonal_moments(rows.tiles, mean, lines(resp), moments)
        return Scatter(*moments.reshape(3, *params.mean.shape))

    def update(self, params: GaussianParams, stats: Scatter, extra: np.ndarray) -> GaussianParams:
        weight = np.maximum(stats.weight, TINY)
        shift = stats.first / weight
        whitener = _filled(
            self.whiten(self.pool(stats.second - shift * stats.first, weight) + extra),
            params.whitener,
        )
        # A component that saw nothing of a column keeps what it had there.
        unseen = self.pool(stats.weight, np.ones_like(weight)) <= TINY
        return GaussianParams(params.mean + shift, np.where(unseen, params.whitener, whitener))

    def pool(self, scatter: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return scatter / weight

    def whiten(self, variance: np.ndarray) -> np.ndarray:
        return 1 / np.sqrt(np.maximum(variance, SD_FLOOR**2))

    def repair(self, whitener: np.ndarray) -> np.ndarray:
        return np.abs(whitener)

    def gradient(self, params: GaussianParams, stats: Scatter) -> GaussianParams:
        whitener = params.whitener
        return GaussianParams(
            whitener**2 * stats.first, stats.weight / whitener - whitener * stats.second
        )

    def roles(self, whitener: np.ndarray) -> np.ndarray:
        return np.full(whitener.shape, Role.OWN)

    def spread(self, whitener: np.ndarray) -> Spread:
        return Spread(1 / whitener, 1 / whitener < 10 * SD_FLOOR)

    def rows_needed(self, d: int) -> tuple[int, int]:
        return min(2 * d, 4), 2

    def covariances(self, whitener: np.ndarray) -> np.ndarray:
        return 1 / whitener**2

    def colour(self, whitener: np.ndarray, z: np.ndarray) -> np.ndarray:
        return z / whitener

    def compact(self, variances: np.ndarray) -> np.ndarray:
        return variances

    def expand(self, compact: np.ndarray, n_components: int, d: int) -> np.ndarray:
        return compact


class Spherical(Diagonal):
    one_unit = True

    def pool(self, scatter: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return scatter.sum(axis=-1, keepdims=True) / np.maximum(
            weight.sum(axis=-1, keepdims=True), TINY
        )

    def roles(self, whitener: np.ndarray) -> np.ndarray:
        roles = np.full(whitener.shape, Role.AS_FIRST)
        roles[:, :1] = Role.OWN
        return roles

    def rows_needed(self, d: int) -> tuple[int, int]:
        return 2, 2

    def compact(self, variances: np.ndarray) -> np.ndarray:
        return variances.max(axis=1)

    def expand(self, compact: np.ndarray, n_components: int, d: int) -> np.ndarray:
        return np.broadcast_to(compact[:, None], (n_components, d))


Shape = Full | Diagonal
SHAPES: dict[str, Shape] = {
    "full": Full(),
    "tied": Tied(),
    "diag": Diagonal(),
    "spherical": Spherical(),
}


def _precision(whitener: np.ndarray, rows: GaussianRows) -> np.ndarray | None:
    return whitener.mT @ whitener if rows.has_gaps else None


def _filled(pooled: np.ndarray, like: np.ndarray) -> np.ndarray:
    return pooled if pooled.shape == like.shape else np.broadcast_to(pooled, like.shape).copy()
