"""Probabilities and rates: their limits, logarithms, starts and draws."""

from collections.abc import Mapping

import numpy as np
from scipy.special import gammaln

from mixtura.data.dataset import Moments

FLOOR = 1e-12  # EM could never leave a probability or a rate of exactly 0
EDGE = 1e-5  # this near to 0 or 1, an estimate is on its way to the boundary


def log_binomial_coefficient(successes: np.ndarray, trials: np.ndarray | float) -> np.ndarray:
    return gammaln(trials + 1) - gammaln(successes + 1) - gammaln(trials - successes + 1)


def log_factorial_size(counts: Moments) -> float:
    """About the sum of log x! over all the counts."""
    return float((counts.weight * counts.mean) @ np.log1p(np.maximum(counts.high, 0)))


def safe_log(values: np.ndarray) -> np.ndarray:
    """Finite at 0, so that 0 · log 0 is 0, yet low enough for a responsibility of exactly 0."""
    return np.log(np.maximum(values, 1e-300))


def outcomes_less_one(levels: np.ndarray) -> float:
    """The free cells of a table with these numbers of levels."""
    return float(np.prod(levels, dtype=float) if np.log(levels).sum() < 100 else np.exp(100)) - 1


def starting(
    attributes: Mapping[str, np.ndarray], name: str, default: np.ndarray, high: float
) -> np.ndarray:
    """A starting value that must lie between 0 and `high`."""
    values = attributes.get(name, default)
    if (values < 0).any() or (values > high).any():
        raise ValueError(f"The starting {name} must lie between 0 and {high:g}.")
    return values


def share_or(events: np.ndarray, exposure: np.ndarray, before: np.ndarray) -> np.ndarray:
    """A component that saw nothing of a column keeps what it had there."""
    return np.divide(events, exposure, out=before.copy(), where=exposure > 0)


def draw_from(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One position along the last axis, with chances in proportion to `weights`."""
    running = np.cumsum(weights, axis=-1)
    level = rng.random(running.shape[:-1]) * running[..., -1]
    return (running[..., :-1] <= level[..., None]).sum(axis=-1)
