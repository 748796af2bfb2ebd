"""Counts that vary more than Poisson's do."""

import math

import numpy as np

from mixtura._kernels.compile import piece
from mixtura._kernels.regression import Dispersions
from mixtura._kernels.special import log1p, log_rising
from mixtura._kernels.vector import Vector, exp, minimum, splat
from mixtura.families.responses.base import Response
from mixtura.families.responses.dispersions import Dispersion
from mixtura.families.responses.distributions import Distribution
from mixtura.families.responses.doubt import LARGEST_VARIANCE, Doubt, negative_binomial
from mixtura.families.responses.links import LARGEST_LOG_MEAN, LOG
from mixtura.families.responses.poisson import Poisson


class NegativeBinomial(Response):
    """Counts with the mean mu = exp(eta), and the variance mu + mu² / size."""

    name, title, link = "negative_binomial", "negative binomial", LOG
    dispersions = (Dispersion("size", 2.0, 1e-4, 1e10, "a size of {}"),)
    discrete = true_curvature = True
    widens = Poisson

    @staticmethod
    @piece
    def row_terms(
        eta: Vector, y: Vector, trials: Vector, dispersions: Dispersions
    ) -> tuple[Vector, ...]:
        size, eta = dispersions[0], minimum(eta, LARGEST_LOG_MEAN)
        mean = exp(eta)
        damping, excess = size / (size + mean), log1p(mean * (1.0 / size))
        rising, rising_slope, rising_bend = log_rising(splat(size), y)
        value = rising + y * (eta - math.log(size)) - (y + size) * excess
        score, expected = damping * (y - mean), damping * mean
        slope = size * (rising_slope - excess) - score
        bend = slope + size * size * rising_bend + expected + damping * score
        return value, score, expected * damping * (y * (1.0 / size) + 1.0), slope, 0.0 - bend

    def distribution(
        self, eta: np.ndarray, trials: np.ndarray | int, dispersions: np.ndarray
    ) -> Distribution:
        return negative_binomial(LOG.inverse(eta), 1 / dispersions[0])

    def predictive(
        self, eta: np.ndarray, trials: np.ndarray | int, dispersions: np.ndarray, doubt: Doubt
    ) -> Distribution:
        mean, own = LOG.inverse(eta), 1 / dispersions[0]
        added = doubt.beyond(own + 1 / np.maximum(mean, 1e-9))
        return negative_binomial(mean, own + np.minimum(added, LARGEST_VARIANCE))
