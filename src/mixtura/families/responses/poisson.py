"""Counts of independent events."""

import numpy as np

from mixtura._kernels.compile import piece
from mixtura._kernels.regression import Dispersions
from mixtura._kernels.vector import Vector, exp, minimum
from mixtura.families.responses.base import Response
from mixtura.families.responses.distributions import Distribution, poisson
from mixtura.families.responses.doubt import Doubt, negative_binomial
from mixtura.families.responses.links import LARGEST_LOG_MEAN, LOG


class Poisson(Response):
    """y ~ Poisson(exp(eta))."""

    name, title, link = "poisson", "Poisson", LOG
    discrete = true_curvature = True

    @staticmethod
    @piece
    def row_terms(
        eta: Vector, y: Vector, trials: Vector, dispersions: Dispersions
    ) -> tuple[Vector, ...]:
        eta = minimum(eta, LARGEST_LOG_MEAN)
        mean = exp(eta)
        return y * eta - mean, y - mean, mean

    def distribution(
        self, eta: np.ndarray, trials: np.ndarray | int, dispersions: np.ndarray
    ) -> Distribution:
        return Distribution(poisson(), (LOG.inverse(eta),))

    def predictive(
        self, eta: np.ndarray, trials: np.ndarray | int, dispersions: np.ndarray, doubt: Doubt
    ) -> Distribution:
        return negative_binomial(LOG.inverse(eta), doubt.capped().variance)
