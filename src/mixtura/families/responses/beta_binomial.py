"""Successes that vary more than independent trials would."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from mixtura._kernels.compile import piece
from mixtura._kernels.regression import Dispersions
from mixtura._kernels.special import log_rising
from mixtura._kernels.vector import Vector, exp, maximum, minimum, splat
from mixtura.data.block import Block
from mixtura.families.responses.base import Response
from mixtura.families.responses.binomial import Binomial
from mixtura.families.responses.dispersions import Dispersion
from mixtura.families.responses.distributions import Distribution
from mixtura.families.responses.doubt import Doubt, beta_binomial, concentration_of
from mixtura.families.responses.links import LOGIT
from mixtura.findings import Setting, Text

LARGEST_LOG_ODDS = 100.0


class BetaBinomial(Response):
    """Each row's probability is beta, with the mean 1 / (1 + exp(-eta)) and a + b = concentration.

    Two trials of a row then have the correlation 1 / (1 + concentration).
    """

    name, title, link = "beta_binomial", "beta-binomial", LOGIT
    dispersions = (Dispersion("concentration", 10.0, 1e-4, 1e11, "a concentration of {}"),)
    discrete = takes_trials = True
    widens = Binomial

    @staticmethod
    @piece
    def row_terms(
        eta: Vector, y: Vector, trials: Vector, dispersions: Dispersions
    ) -> tuple[Vector, ...]:
        both, odds = dispersions[0], exp(maximum(minimum(eta, LARGEST_LOG_ODDS), -LARGEST_LOG_ODDS))
        q = 1.0 / (1.0 + odds)
        p = odds * q
        a, b, gain = both * p, both * q, both * p * q
        yes, no, every = (
            log_rising(a, y),
            log_rising(b, trials - y),
            log_rising(splat(both), trials),
        )
        score = gain * (yes[1] - no[1])
        curvature = score * (p - q) - gain * gain * (yes[2] + no[2])
        slope = a * yes[1] + b * no[1] - both * every[1]
        bend = slope + a * a * yes[2] + b * b * no[2] - both * both * every[2]
        return yes[0] + no[0] - every[0], score, maximum(curvature, 0.0), slope, 0.0 - bend

    def check(self, block: Block, labels: Mapping[str, str]) -> None:
        if block.trials is None:
            need = "A single trial cannot be overdispersed, so a beta-binomial response needs "
            raise ValueError(Text(need, Setting("trials"), "."))
        super().check(block, labels)

    def distribution(
        self, eta: np.ndarray, trials: np.ndarray | int, dispersions: np.ndarray
    ) -> Distribution:
        return beta_binomial(trials, eta, dispersions[0])

    def predictive(
        self, eta: np.ndarray, trials: np.ndarray | int, dispersions: np.ndarray, doubt: Doubt
    ) -> Distribution:
        [own], spread = dispersions, np.maximum(expit(eta) * expit(-eta), 1e-9)
        noise = (own + trials) / ((own + 1) * np.maximum(trials, 1) * spread)
        added = concentration_of(eta, doubt.beyond(noise))
        return beta_binomial(trials, eta, own * added / (own + added + 1))
