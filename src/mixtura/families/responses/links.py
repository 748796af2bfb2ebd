"""How an outcome's mean follows from the linear predictor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

LARGEST_LOG_MEAN = 330.0  # beyond any outcome, and its square and its inverse's are still finite


@dataclass(frozen=True)
class Link:
    name: str
    wording: str  # of the predictor, around the outcome's name
    of_mean: Callable[[np.ndarray], np.ndarray]
    inverse: Callable[[np.ndarray], np.ndarray]

    def __call__(self, mean: np.ndarray) -> np.ndarray:
        return self.of_mean(mean)


def _finite_exp(eta: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(eta, -LARGEST_LOG_MEAN, LARGEST_LOG_MEAN))


IDENTITY = Link("identity", "{}", np.asarray, np.asarray)
LOG = Link("log", "log mean of {}", np.log, _finite_exp)
LOGIT = Link("logit", "log-odds of {}", logit, expit)
