"""Measurements with heavy tails, so that outliers pull a line less."""

import math

import numpy as np
from scipy import stats

from mixtura._kernels.compile import piece
from mixtura._kernels.regression import Dispersions
from mixtura._kernels.special import log1p, log_rising
from mixtura._kernels.vector import Vector, splat
from mixtura.families.covariances import SD_FLOOR
from mixtura.families.responses.base import Response
from mixtura.families.responses.dispersions import Dispersion, Support, Width
from mixtura.families.responses.distributions import Distribution
from mixtura.families.responses.doubt import Doubt
from mixtura.families.responses.links import IDENTITY


class Tails(Dispersion):
    """With fewer degrees of freedom than the `crowding`, the likelihood has no bound: a line goes
    through as many rows as it has coefficients, and calls the rest outliers."""

    def log_bounds(self, support: Support) -> tuple[float, float]:
        return math.log(min(max(self.low, 4 * support.crowding), 30)), math.log(self.high)


class Student(Response):
    """y = eta + sigma · t, where t has df degrees of freedom."""

    name, title, link = "student", "Student", IDENTITY
    dispersions = (
        Width("sigma", 1.0, SD_FLOOR, 1e100, "noise of scale {}"),
        Tails("df", 4.0, 0.5, 1e6, "{} degrees of freedom", setting="df"),
    )

    @staticmethod
    @piece
    def row_terms(
        eta: Vector, y: Vector, trials: Vector, dispersions: Dispersions
    ) -> tuple[Vector, ...]:
        sigma, df = dispersions
        precision = 1.0 / (sigma * sigma)
        square = (y - eta) * (y - eta) * precision
        inverse, excess = 1.0 / (df + square), log1p(square * (1.0 / df))
        # EM's weight for the row. As a curvature it bounds the true one, which may be negative.
        weight, share = (df + 1.0) * inverse, square * inverse
        rising, rising_slope, rising_bend = log_rising(splat(df / 2), splat(0.5))
        peak = rising - math.log(sigma * math.sqrt(math.pi * df))
        slope = 0.5 * (df * (rising_slope - excess) + weight * square - 1.0)
        bend = slope + 0.5 * (df * df / 2 * rising_bend + 1.0 + share * (df * (1.0 - weight) - 1.0))
        value, curvature = peak - (df + 1.0) / 2 * excess, weight * precision
        return (
            value,
            curvature * (y - eta),
            curvature,
            weight * square,
            splat(1.0),
            slope,
            0.0 - bend,
        )

    def distribution(
        self, eta: np.ndarray, trials: np.ndarray | int, dispersions: np.ndarray
    ) -> Distribution:
        sigma, df = dispersions
        return Distribution(stats.t, (df, eta, sigma))

    def predictive(
        self, eta: np.ndarray, trials: np.ndarray | int, dispersions: np.ndarray, doubt: Doubt
    ) -> Distribution:
        sigma, df = dispersions
        # What is added to the noise is normal, and so thins the tails.
        thinned = df * (1 + doubt.variance / sigma**2)
        return Distribution(
            stats.t, (1 / (1 / thinned + 1 / doubt.df), eta, np.sqrt(doubt.total(sigma**2)))
        )

    def overfitting(self, dispersions: np.ndarray) -> np.ndarray:
        """A smaller sigma discounts more rows, which makes it smaller again."""
        return 1 + 3 / dispersions[1, :, 0]
