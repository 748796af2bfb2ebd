"""Positive measurements whose spread grows with their mean, such as costs and durations."""

import math
from collections.abc import Mapping

import numpy as np
from scipy import stats
from scipy.special import digamma

from mixtura._kernels.compile import piece
from mixtura._kernels.regression import Dispersions
from mixtura._kernels.special import LOG_ROOT_2PI, stirling_error
from mixtura._kernels.vector import Vector, exp, fma, if_less, minimum, splat
from mixtura.data.block import Block
from mixtura.data.checks import refuse
from mixtura.families.covariances import SD_FLOOR
from mixtura.families.responses.base import Response
from mixtura.families.responses.dispersions import Width
from mixtura.families.responses.distributions import Distribution
from mixtura.families.responses.doubt import Doubt
from mixtura.families.responses.links import LARGEST_LOG_MEAN, LOG


@piece
def _deviance(r: Vector) -> Vector:
    """exp(r) - 1 - r, by its series where that would cancel."""
    series = splat(1.0)
    for n in range(11, 2, -1):
        series = fma(series, r * (1.0 / n), 1.0)
    return if_less(r * r, 0.01, series * r * r * 0.5, exp(r) - 1.0 - r)


class Gamma(Response):
    """The mean is exp(eta), and the standard deviation is that over the root of the shape."""

    name, title, link = "gamma", "gamma", LOG
    dispersions = (Width("shape", 1.0, 1e-4, SD_FLOOR**-2, "a shape of {}", power=-0.5),)
    true_curvature = True

    @staticmethod
    @piece
    def row_terms(
        eta: Vector, y: Vector, trials: Vector, dispersions: Dispersions
    ) -> tuple[Vector, ...]:
        shape, residual = dispersions[0], minimum(y - eta, LARGEST_LOG_MEAN)
        deviance = shape * _deviance(residual)
        error, error_slope = stirling_error(splat(shape))
        value = 0.5 * math.log(shape) - LOG_ROOT_2PI - error - deviance
        score, expected = fma(residual, shape, deviance), 1.0 - 2 * shape * error_slope
        return value, score, shape * exp(residual), 2.0 * deviance, expected

    def log_constant(self, y: np.ndarray, trials: np.ndarray | None) -> np.ndarray:
        return -np.log(y)

    def check(self, block: Block, labels: Mapping[str, str]) -> None:
        super().check(block, labels)
        assert block.y is not None
        need, remedy = "a gamma response must be above 0", "Correct that row, or model it apart."
        refuse(block.y <= 0, block.y, labels["y"], need, remedy)

    def distribution(
        self, eta: np.ndarray, trials: np.ndarray | int, dispersions: np.ndarray
    ) -> Distribution:
        [shape] = dispersions
        return Distribution(stats.gamma, (shape, 0, LOG.inverse(eta) / shape))

    def predictive(
        self, eta: np.ndarray, trials: np.ndarray | int, dispersions: np.ndarray, doubt: Doubt
    ) -> Distribution:
        """A ratio of two gamma variables, each of which takes half of what is added to log y."""
        [shape] = dispersions
        noise = 1 / shape + 1 / (2 * shape**2)  # about the variance of log y
        half = np.maximum(doubt.capped().beyond(noise), 1e-8 * noise) / 2
        top, bottom = ((1 + np.sqrt(1 + 2 * each)) / (2 * each) for each in (noise + half, half))
        mean_log = eta + digamma(shape) - np.log(shape)
        return Distribution(
            stats.betaprime,
            (top, bottom, 0, LOG.inverse(mean_log - digamma(top) + digamma(bottom))),
        )
