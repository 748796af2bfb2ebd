"""One decomposition of a scatter, which gives the posterior and the evidence for every penalty.

With z the scaled terms, the model is y = b + z·w + N(0, σ²), with w ~ N(0, σ²/λ) and b flat.
Along each principal axis of z it is a regression on one input, so every formula is a sum over axes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg.lapack import dgejsv
from scipy.optimize import brentq

from mixtura._kernels.gaussian import add_full_log_density
from mixtura._kernels.special import LOG_ROOT_2PI
from mixtura._threads import Workers
from mixtura.data.dataset import SMALLEST_RANGE
from mixtura.data.packing import dense, pack
from mixtura.families.design import NUMERIC, Design
from mixtura.families.linalg import RESOLVABLE, TINY
from mixtura.ridge.scatter import RootScatter

ROUNDING = 4 * np.finfo(float).eps
GRADED = 1e4  # sizes of terms further apart than this need Jacobi's SVD
FLATTENING = 1e8  # this many times the largest eigenvalue leaves nothing of the coefficients
STEPS_IN_A_DECADE = 8
MANY_ROWS, ROWS_PER_TERM = 10_000, 20  # from which a triangular root repays its cost

Leverage = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A regression on principal axes. `penalty` is one λ, or an array that leads the result."""

    center: np.ndarray  # (p + 1,), with y's last
    gain: np.ndarray  # (p,): z = gain · (term - center); 0 for a term that is left out
    axes: np.ndarray  # (rank, p), orthonormal
    singular: np.ndarray  # (rank,), falling
    projection: np.ndarray  # (rank,): y along each axis
    residual: float  # the least sum of squares, or its rounding error if that is more
    total: float  # y's own sum of squares
    weight: float
    centred: bool

    @classmethod
    def of(
        cls, scatter: RootScatter, design: Design, *, standardize: bool, centred: bool
    ) -> "Spectrum":
        center = scatter.mean if centred else np.zeros_like(scatter.mean)
        root = scatter.root if centred else scatter.about(center)
        size, root_weight = np.linalg.norm(root, axis=0), np.sqrt(scatter.weight)
        rounding = np.maximum(ROUNDING * np.abs(center), SMALLEST_RANGE) * root_weight
        varies = size > rounding
        unit = root * np.divide(1, size, out=np.zeros_like(size), where=varies)
        y, used = unit[:, -1] * size[-1], np.flatnonzero(varies[:-1])

        # The rank is judged on terms of equal length, whatever scale the prior gives them.
        left, singular, right = np.linalg.svd(unit[:, used], full_matrices=False)
        rank = int((singular**2 > RESOLVABLE).sum())
        left, singular, right = left[:, :rank], singular[:rank], right[:rank]
        projection = y @ left
        total, residual = float(y @ y), np.sum((y - left @ projection) ** 2)
        residual = float(max(residual, RESOLVABLE * total, rounding[-1] ** 2))

        # A level without rows keeps its prior, provided that its column varies.
        gain = np.isin(design.column, design.column[used]).astype(float)
        scaled = used[standardize & (design.level[used] == NUMERIC)]
        gain[scaled] = root_weight / size[scaled]
        if len(scaled) == len(used):
            singular = singular * root_weight
        else:
            turn, singular, right = _svd(singular[:, None] * right, (gain * size[:-1])[used])
            projection = projection @ turn
        axes = np.zeros((rank, len(design)))
        axes[:, used] = right
        return cls(
            center, gain, axes, singular, projection, residual, total, scatter.weight, centred
        )

    @property
    def rank(self) -> int:
        return len(self.singular)

    @property
    def n_terms(self) -> int:
        return int(np.count_nonzero(self.gain))

    @property
    def deficient(self) -> bool:
        """Whether the rows say nothing of some combination of the coefficients."""
        return self.rank < self.n_terms

    @property
    def dimensions(self) -> float:
        """Of the space in which the evidence is a density.

        By convention it has one for each row, though centring empties one of them. Where the terms
        can fit all the others exactly, that one alone would make zero noise infinitely likely.
        """
        saturated = self.centred and self.rank >= self.weight - 1 > 0
        return self.weight - saturated

    def coef(self, penalty: Any) -> np.ndarray:
        """The posterior mean, in the user's units."""
        return (self.projection * self.singular / self._precision(penalty)) @ self.axes * self.gain

    def intercept(self, coef: np.ndarray) -> np.ndarray:
        return self.center[-1] - coef @ self.center[:-1]

    def effective_terms(self, penalty: Any) -> np.ndarray:
        """How many coefficients the rows determine, rather than the prior."""
        return (self.singular**2 / self._precision(penalty)).sum(axis=-1)

    def noise(self, penalty: Any, given: float | None) -> np.ndarray:
        """σ²: that which was given, or else the one of most evidence."""
        misfit = self._misfit(penalty)
        return misfit / self.dimensions if given is None else np.full_like(misfit, given)

    def residual_noise(self, penalty: float, given: float | None) -> tuple[float, float]:
        """σ² without the bias of the rows that the fit used up, and its degrees of freedom.

        An axis keeps the share λ/(s² + λ) of a residual, so the sum of squares is σ² times a
        weighted sum of χ², whose degrees of freedom are Satterthwaite's.
        """
        kept = penalty / self._precision(penalty)
        free = max(self.weight - self.centred - self.rank, 0)
        if given is not None or not (spare := free + kept.sum()):
            return float(self.noise(penalty, given)), 1.0 if given is None else np.inf
        squares = self.residual * (free > 0) + np.sum((kept * self.projection) ** 2)
        return float(max(squares / spare, TINY)), float(max(spare**2 / (free + kept @ kept), 1))

    def log_evidence(self, penalty: Any, given_noise: float | None) -> np.ndarray:
        noise = self.noise(penalty, given_noise)
        with np.errstate(divide="ignore"):  # a flat prior has no evidence
            occam = np.log1p(self.singular**2 / np.expand_dims(penalty, -1)).sum(axis=-1)
        fit = self.dimensions * np.log(2 * np.pi * noise) + self._misfit(penalty) / noise
        return -(fit + occam) / 2

    def best_penalty(self, given_noise: float | None) -> float:
        """The λ of most evidence. There may be several maxima, so a scan comes first."""

        def slope(log_penalty: float) -> float:
            penalty = np.exp(log_penalty)
            shrunk = self.projection * self.singular / self._precision(penalty)
            pull = penalty * shrunk @ shrunk / self.noise(penalty, given_noise)
            return float(self.effective_terms(penalty) - pull)

        least, most = self._eigenvalue_range()
        scan = _geometric(least * RESOLVABLE / max(self.weight, 1), most * FLATTENING)
        at = int(self.log_evidence(scan, given_noise).argmax()) if self.rank else len(scan) - 1
        low, high = np.log(scan[[max(at - 1, 0), min(at + 1, len(scan) - 1)]])
        if slope(low) > 0 > slope(high):
            return float(np.exp(brentq(slope, low, high)))
        return float(scan[at])

    def grid(self, penalty: float) -> np.ndarray:
        """Penalties from next to no shrinkage to nearly all, and on both sides of `penalty`."""
        least, most = self._eigenvalue_range()
        penalty = penalty or least
        return _geometric(min(least / 1e3, penalty / 10), max(most * 100, penalty * 10))

    def leverage(self, terms: np.ndarray, penalty: float) -> np.ndarray:
        """The posterior variance of the line, over σ², at each row of `terms` (n, p)."""
        z = (terms - self.center[:-1]) * self.gain
        along = z @ self.axes.T
        leverage = along**2 @ (1 / self._precision(penalty)) + self.centred / self.weight
        if self.deficient:
            leverage += ((z - along @ self.axes) ** 2).sum(axis=1) / penalty
        return leverage

    def leverage_for(self, n_rows: int, penalty: float) -> Leverage:
        """`leverage` as a function of the terms, in the form that is quickest for so many rows.

        A triangular root of the covariance halves the work on a row, but costs p³ to find.
        """
        used = np.flatnonzero(self.gain)
        if n_rows < max(MANY_ROWS, ROWS_PER_TERM * len(used)) or 2 * self.rank <= len(used):
            return partial(self.leverage, penalty=penalty)
        with Workers(1):
            whitener = dense(self._triangular_root(used, penalty))[None]
        # In these units a normal density peaks at 1, so its log is minus half the squared length.
        log_scale, origin = np.log(np.diag(whitener[0])) - LOG_ROOT_2PI, np.zeros((1, len(used)))

        def leverage(terms: np.ndarray) -> np.ndarray:
            out = np.zeros((1, len(terms)))
            tiles = pack(terms.T, used, self.center[used], 1 / self.gain[used])
            add_full_log_density(tiles, origin, whitener, log_scale, None, out)
            return self.centred / self.weight - 2 * out[0]

        return leverage

    def covariance(self, penalty: float) -> np.ndarray:
        """Of the coefficients, over σ², in the user's units."""
        covariance = self.axes.T / self._precision(penalty) @ self.axes
        if self.deficient:
            covariance += (np.eye(len(self.gain)) - self.axes.T @ self.axes) / penalty
        return covariance * self.gain * self.gain[:, None]

    def deviations(self, penalty: float) -> np.ndarray:
        """The root of the diagonal of `covariance`, without the matrix."""
        variances = 1 / self._precision(penalty) @ self.axes**2
        if self.deficient:
            variances += np.maximum(1 - (self.axes**2).sum(axis=0), 0) / penalty
        return np.sqrt(variances) * self.gain

    def correlate(self, normal: np.ndarray, penalty: float) -> np.ndarray:
        """Turn standard normal draws (m, p) into ones with that `covariance`."""
        along = normal @ self.axes.T
        draws = along / np.sqrt(self._precision(penalty)) @ self.axes
        if self.deficient:
            draws += (normal - along @ self.axes) / np.sqrt(penalty)
        return draws * self.gain

    def _triangular_root(self, used: np.ndarray, penalty: float) -> np.ndarray:
        """Lower triangular A, positive on its diagonal, with AᵀA the covariance of w over σ²."""
        axes = self.axes[:, used]
        root = axes / np.sqrt(self._precision(penalty))[:, None]
        if self.deficient:
            unknown = np.linalg.qr(axes.T, mode="complete")[0][:, self.rank :]
            root = np.r_[unknown.T / np.sqrt(penalty), root]
        lower = np.flip(np.linalg.qr(root[:, ::-1], mode="r"))
        return lower * np.sign(np.diag(lower))[:, None]

    def _precision(self, penalty: Any) -> np.ndarray:
        """Of the posterior along each axis, times σ²."""
        return self.singular**2 + np.asarray(penalty)[..., None]

    def _misfit(self, penalty: Any) -> np.ndarray:
        """|y - z·w|² + λ|w|² at the posterior mean, as a sum in which nothing cancels."""
        return self.residual + penalty * (1 / self._precision(penalty) @ self.projection**2)

    def _eigenvalue_range(self) -> tuple[float, float]:
        return (self.singular[-1] ** 2, self.singular[0] ** 2) if self.rank else (1.0, 1.0)


def _geometric(low: float, high: float) -> np.ndarray:
    """Steps that fall on the powers of ten, so that rounding in the bounds does not move them."""
    first, last = np.round(np.log10(np.clip([low, high], 1e-300, 1e300)) * STEPS_IN_A_DECADE)
    return 10 ** (np.arange(first, last + 1) / STEPS_IN_A_DECADE)


def _svd(matrix: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The thin SVD of ``matrix * sizes``, accurate in the small columns too."""
    if sizes.max() < GRADED * sizes.min():
        return np.linalg.svd(matrix * sizes, full_matrices=False)
    # joba=2 allows for scaled rows and columns; the zeros forbid dropping small values.
    singular, right, left, work, _, _ = dgejsv((matrix * sizes).T, joba=2, jobr=0, jobp=0)
    return left, singular * (work[0] / work[1]), right.T
