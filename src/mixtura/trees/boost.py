"""The rounds of discrete AdaBoost, for two classes or more (SAMME), whatever the member."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from mixtura._kernels import stump

CHANCE = 1e-10  # an error this close to that of guessing is no better


class Reweighting(NamedTuple):
    """What a round did to the weights: each was multiplied by one of two factors."""

    wrong: np.ndarray
    right_factor: float
    wrong_factor: float


class Round(NamedTuple):
    member: Any
    predicted: np.ndarray  # for the training rows
    error: float
    alpha: float
    stop: str | None  # "perfect", "useless" or "collapsed" for a round that ends the fit


# Fits a member to weights that sum to 1, given how they last changed. Returns it and its labels.
Learner = Callable[[np.ndarray, Reweighting | None], tuple[Any, np.ndarray]]


def boost(
    learner: Learner, labels: np.ndarray, weight: np.ndarray, n_classes: int, learning_rate: float
) -> Iterator[Round]:
    """Rounds without end, unless one must be the last. A last round with α = 0 casts no vote."""
    weight, change, total_alpha = weight / weight.sum(), None, 0.0
    while True:
        member, predicted = learner(weight, change)
        wrong = predicted != labels
        error = float(weight @ wrong)
        if not wrong.any():
            # α is infinite by the formula. This much outvotes all the others together.
            yield Round(member, predicted, 0.0, total_alpha + 1, "perfect")
            return
        if not 1e-300 < error < 1 - 1 / n_classes - CHANCE:
            yield Round(member, predicted, error, 0.0, "useless" if error > 0.25 else "collapsed")
            return
        alpha = learning_rate * np.log((1 - error) / error * (n_classes - 1))
        yield Round(member, predicted, error, alpha, None)
        change = reweight(weight, wrong, error, alpha)
        total_alpha += alpha


def reweight(weight: np.ndarray, wrong: np.ndarray, error: float, alpha: float) -> Reweighting:
    """Make the wrong rows exp(α) times heavier beside the others, in place. The sum stays 1."""
    shrink = np.exp(-alpha)  # exp(α) itself could overflow
    new_sum = error + shrink * (1 - error)
    change = Reweighting(wrong, shrink / new_sum, 1 / new_sum)
    stump.reweight(weight, *change)
    return change
