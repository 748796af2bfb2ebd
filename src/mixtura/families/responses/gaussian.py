"""Measurements with normal noise."""

import math

import numpy as np
from scipy import stats

from mixtura._kernels.compile import piece
from mixtura._kernels.regression import Dispersions
from mixtura._kernels.special import LOG_ROOT_2PI
from mixtura._kernels.vector import Vector, fma, splat
from mixtura.families.covariances import SD_FLOOR
from mixtura.families.responses.base import Response
from mixtura.families.responses.dispersions import Width
from mixtura.families.responses.distributions import Distribution
from mixtura.families.responses.doubt import Doubt
from mixtura.families.responses.links import IDENTITY

# Degrees of freedom from which a widened normal stands in for t, whose mixtures are slow to solve.
AS_GOOD_AS_NORMAL = 100


class Gaussian(Response):
    """y ~ N(eta, sigma²)."""

    name, title, link = "gaussian", "linear", IDENTITY
    dispersions = (Width("sigma", 1.0, SD_FLOOR, 1e100, "noise of sd {}"),)
    exact = true_curvature = True

    @staticmethod
    @piece
    def row_terms(
        eta: Vector, y: Vector, trials: Vector, dispersions: Dispersions
    ) -> tuple[Vector, ...]:
        sigma = dispersions[0]
        precision = 1.0 / (sigma * sigma)
        score = (y - eta) * precision
        square = score * (y - eta)
        value = fma(square, -0.5, -math.log(sigma) - LOG_ROOT_2PI)
        return value, score, splat(precision), square, splat(1.0)

    def distribution(
        self, eta: np.ndarray, trials: np.ndarray | int, dispersions: np.ndarray
    ) -> Distribution:
        return Distribution(stats.norm, (eta, dispersions[0]))

    def predictive(
        self, eta: np.ndarray, trials: np.ndarray | int, dispersions: np.ndarray, doubt: Doubt
    ) -> Distribution:
        noise = dispersions[0] ** 2
        if np.min(doubt.df) > (AS_GOOD_AS_NORMAL if len(eta) > 1 else 1e5):
            return Distribution(stats.norm, (eta, np.sqrt(noise + doubt.beyond(noise))))
        return Distribution(stats.t, (doubt.df, eta, np.sqrt(doubt.total(noise))))
