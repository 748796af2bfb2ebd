"""Successes in independent trials."""

import numpy as np
from scipy import stats

from mixtura._kernels.compile import piece
from mixtura._kernels.regression import Dispersions
from mixtura._kernels.vector import Vector, exp, fma, if_less, log, minimum
from mixtura.families.responses.base import Response
from mixtura.families.responses.distributions import Distribution
from mixtura.families.responses.doubt import Doubt, beta_binomial, concentration_of
from mixtura.families.responses.links import LOGIT


class Binomial(Response):
    """y ~ Binomial(trials, 1 / (1 + exp(-eta)))."""

    name, title, link = "binomial", "binomial", LOGIT
    discrete = takes_trials = true_curvature = True

    @staticmethod
    @piece
    def row_terms(
        eta: Vector, y: Vector, trials: Vector, dispersions: Dispersions
    ) -> tuple[Vector, ...]:
        # In terms of the rarer outcome, so that nothing cancels when the other is nearly certain.
        minus_size = minimum(eta, 0.0 - eta)
        odds = exp(minus_size)
        common = 1.0 / (1.0 + odds)
        rare, expected = if_less(eta, 0.0, y, trials - y), trials * odds * common
        value = fma(rare, minus_size, trials * log(common))
        return value, if_less(eta, 0.0, rare - expected, expected - rare), expected * common

    def distribution(
        self, eta: np.ndarray, trials: np.ndarray | int, dispersions: np.ndarray
    ) -> Distribution:
        return Distribution(stats.binom, (trials, LOGIT.inverse(eta)))

    def predictive(
        self, eta: np.ndarray, trials: np.ndarray | int, dispersions: np.ndarray, doubt: Doubt
    ) -> Distribution:
        if np.max(trials) <= 1:  # one trial has no spread to widen
            return self.distribution(eta, trials, dispersions)
        return beta_binomial(trials, eta, concentration_of(eta, doubt.variance))
