"""A positive parameter with no closed form: Student's df, or a negative binomial's size."""

from dataclasses import dataclass

import numpy as np

from mixtura._kernels.tails import set_log_rising
from mixtura.data.checks import check_choice, check_number
from mixtura.families.base import Role
from mixtura.families.linalg import TINY

LONGEST_STEP = 1.5  # in a logarithm
MOST_DF = 1e12  # that a setting may fix


def newton_step(slope: np.ndarray, bend: np.ndarray) -> np.ndarray:
    """Towards a limit the likelihood levels off, and its curvature may have either sign."""
    return slope / (np.maximum(np.abs(bend), np.abs(slope) / LONGEST_STEP) + TINY)


def check_df(df: str | float, fewest: float) -> None:
    if isinstance(df, str):
        check_choice("df", df, ("shared", "separate"))
    else:
        check_number("df", df, fewest, MOST_DF)


@dataclass(frozen=True)
class Positive:
    """It is held as a logarithm. Where it is `shared`, the components are its last axis."""

    name: str
    start: float
    low: float
    high: float

    def stepped(
        self, logarithm: np.ndarray, slope: np.ndarray, bend: np.ndarray, *, shared: bool = False
    ) -> np.ndarray:
        """After Newton's step, from the log-likelihood's derivatives in the value itself."""
        if shared:
            slope, bend = slope.sum(axis=-1, keepdims=True), bend.sum(axis=-1, keepdims=True)
            logarithm = logarithm[..., :1] + np.zeros(logarithm.shape)
        value = np.exp(logarithm)
        return self.clipped(logarithm + newton_step(value * slope, value * (slope + value * bend)))

    def clipped(self, logarithm: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(logarithm, np.log(self.low)), np.log(self.high))

    def starting(self, values: np.ndarray) -> np.ndarray:
        if (values <= 0).any():
            raise ValueError(f"The starting {self.name} must be positive.")
        return self.clipped(np.log(values))

    def roles(self, logarithm: np.ndarray, *, shared: bool = False) -> np.ndarray:
        inside = (logarithm > np.log(self.low) + 1e-6) & (logarithm < np.log(self.high) - 1e-6)
        return shared_roles(inside) if shared else np.where(inside, Role.OWN, Role.EDGE)


def shared_roles(inside: np.ndarray) -> np.ndarray:
    """Of one parameter that stands in every component (K,), and may be at the edge of its range."""
    at_edge = np.where(np.arange(len(inside)), Role.FIXED, Role.EDGE)
    return np.where(inside.all(), Role.SHARED, at_edge)


def log_rising(a: np.ndarray, n: np.ndarray) -> np.ndarray:
    """log Γ(a + n) - log Γ(a) and its two derivatives in a, along a new first axis."""
    a, n = a + 0.0 * n, n + 0.0 * a
    out = np.empty((3, *a.shape))
    set_log_rising(a.ravel(), n.ravel(), out.reshape(3, -1))
    return out
