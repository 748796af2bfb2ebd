"""A response's parameters beside its mean. Each is fitted as a logarithm.

Each comes with two terms of the response's formula, and learns from their sums over the rows.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixtura.families.linalg import TINY

LONGEST_STEP = 1.5


def newton_step(slope: np.ndarray, bend: np.ndarray) -> np.ndarray:
    """Towards a limit the likelihood levels off, and its curvature may have either sign."""
    return slope / (np.maximum(np.abs(bend), np.abs(slope) / LONGEST_STEP) + TINY)


LEVEL = 1e-3  # curvature that would leave a dispersion uncertain by a factor of e to the 30


class Support(NamedTuple):
    """What the rows can support."""

    spread: float = 0.0  # the least, on the kernels' scale
    crowding: float = 0.0  # coefficients for each row that is left over


@dataclass(frozen=True)
class Dispersion:
    """Takes Newton's steps. Its terms are the log density's derivative in the logarithm, and minus
    the second."""

    name: str
    start: float
    low: float
    high: float
    wording: str  # in a component's sentence, around the value
    setting: str = "variance"  # which says whether the components share it

    def log_bounds(self, support: Support) -> tuple[float, float]:
        return math.log(self.low), math.log(self.high)

    def slope(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return first

    def step(self, first: np.ndarray, second: np.ndarray, explained: np.ndarray) -> np.ndarray:
        return newton_step(first, second)

    def at_limit(self, log_value: np.ndarray, second: np.ndarray, support: Support) -> np.ndarray:
        """Whether it lies at a bound, or where the likelihood has levelled off on the way."""
        low, high = self.log_bounds(support)
        return (log_value < low + 1e-6) | (log_value > high - 1e-6) | (np.abs(second) < LEVEL)


@dataclass(frozen=True)
class Width(Dispersion):
    """Sets the spread of a continuous outcome, on the link's scale, to ``value ** power``.

    Its terms are a squared residual in units of that spread, and what is expected of one. So it
    reaches its maximum in a step, less the squares that the coefficients' own step `explained`.
    """

    power: float = 1.0

    def log_bounds(self, support: Support) -> tuple[float, float]:
        low, high = super().log_bounds(support)
        bound = math.log(support.spread + TINY) / self.power
        return (max(low, bound), high) if self.power > 0 else (low, min(high, bound))

    def slope(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.power * (first - second)

    def step(self, first: np.ndarray, second: np.ndarray, explained: np.ndarray) -> np.ndarray:
        ratio = np.maximum((first - explained) / (second + TINY), TINY)
        return np.log(ratio) / (2 * self.power)

    def at_limit(self, log_value: np.ndarray, second: np.ndarray, support: Support) -> np.ndarray:
        return np.zeros(log_value.shape, dtype=bool)  # that is a collapse, which the search judges
