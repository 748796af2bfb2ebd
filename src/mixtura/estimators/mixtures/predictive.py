"""What has no closed form for a mixture. `components` and `weights` are (K, n)."""

from collections.abc import Callable
from operator import itemgetter

import numpy as np
from scipy.special import xlogy

from mixtura.families.gaps.completions import Completions
from mixtura.families.responses.distributions import Distribution

MOST_STEPS = 100
NODES = 128


def over_completions(
    function: Callable[[Distribution, np.ndarray], np.ndarray],
    components: Distribution,
    completions: Completions,
    log_weights: np.ndarray,
) -> np.ndarray:
    """A function of each row's mixture, in which every completion of its gaps has K components."""
    if not completions.splits:
        return function(components, np.exp(log_weights))
    found = []
    for split in completions.splits:
        parts = [split.of(each) for each in np.broadcast_arrays(log_weights, *components.args)]
        parts[0] = np.exp(parts[0] + split.log_chance)
        weights, *args = (each.reshape(-1, len(split.rows)) for each in parts)
        found.append(function(components._replace(args=tuple(args)), weights))
    order = np.argsort(np.concatenate([split.rows for split in completions.splits]))
    return np.concatenate(found)[order]


def quantiles(components: Distribution, weights: np.ndarray, level: float) -> np.ndarray:
    """For each row, the least y with P(Y <= y) >= level.

    It lies between the components' own quantiles. Counts are found there by bisection, and
    measurements by Newton's steps wherever those stay within the bracket.
    """
    discrete, own = components.discrete, components.ppf(level)
    low, high = own.min(axis=0) - discrete, own.max(axis=0)
    found, close = high.copy(), 1e-13 * (high - low)
    rows = np.flatnonzero(high - low > discrete)
    low, high = low[rows], high[rows]
    y = np.floor((low + high) / 2) if discrete else (weights * own).sum(axis=0)[rows]
    for _ in range(MOST_STEPS):
        if not len(rows):
            break
        take = itemgetter(np.s_[:, rows])
        shares, left = take(weights), components.map(take, weights.shape)
        excess = (shares * left.cdf(y)).sum(axis=0) - level
        low, high = np.where(excess < 0, y, low), np.where(excess < 0, high, y)
        middle = (low + high) / 2
        if discrete:
            y, found[rows], unsettled = np.floor(middle), high, high - low > 1
        else:
            with np.errstate(all="ignore"):
                newton = y - excess / (shares * left.density(y)).sum(axis=0)
            step = np.where((low <= newton) & (newton <= high), newton, middle) - y
            y = found[rows] = y + step
            unsettled = np.abs(step) > close[rows] + 2 * np.spacing(np.abs(y))
        rows, low, high, y = rows[unsettled], low[unsettled], high[unsettled], y[unsettled]
    return found


def expected_log_density(components: Distribution, weights: np.ndarray) -> np.ndarray:
    """For each row, the log density averaged over evenly spaced quantiles of each component."""
    total = np.zeros(weights.shape[1])
    for level in (np.arange(NODES) + 0.5) / NODES:
        for y, weight in zip(components.ppf(level), weights, strict=True):
            total += xlogy(weight, (weights * components.density(y)).sum(axis=0))
    return total / NODES
