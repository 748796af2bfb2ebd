"""The shapes that one population can take along a line, and whether two would do better.

They are a normal curve, stretched: Johnson's curves (1949) and their like, skewed either way,
heavy-tailed, or bounded. None has a second peak. Scores are log-likelihoods, less a `price` for
each parameter.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.special import ndtri

from mixtura._kernels.special import LOG_ROOT_2PI
from mixtura.data.scales import REACH, stretched

QUANTILES = 100  # on which the shapes are compared

_BOUNDS = np.array(list(product([3, 0.5, 0.1, 0.02, 0.003], repeat=2))).T
_TAILS = np.array(list(product([-1, -0.4, 0, 0.4, 1], [0.3, 0.7, 1.5]))).T


def _power(x: np.ndarray, pole: np.ndarray, power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    log = np.log(np.abs(x - pole))
    return np.sign(x - pole) * np.expm1(power * log) / power, (power - 1) * log


def _bounded(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    z = ndtri((x - low) / (high - low))
    return z, z * z / 2 + LOG_ROOT_2PI - np.log(high - low)


def normal_scores(x: np.ndarray, price: float) -> tuple[np.ndarray, float]:
    """Values (n,) as a standard normal under their best shape, with NaN kept.

    Also the log of that map's Jacobian, less `price` for each of its parameters.
    """
    seen = ~np.isnan(x)
    values = np.sort(x[seen])
    count = len(values)
    n_few = min(count, QUANTILES)
    few = values[((np.arange(n_few) + 0.5) * count / n_few).astype(int)]
    best, winner, widest, cost = -np.log(values.std()) * count, x[seen], np.inf, 2
    jacobian = 0.0
    for curve, settings, most, extra in _menu(values):
        z, slope = curve(few, *(setting[:, None] for setting in settings))
        at = np.argmax(_fit(z, slope, most))
        z, slope = curve(x[seen], *(setting[at] for setting in settings))
        if (fit := count * _fit(z, slope, most) - extra * price) > best:
            best, winner, widest, cost, jacobian = fit, z, most, 2 + extra, slope.sum()
    sd = min(winner.std(), widest)
    scores = np.full(len(x), np.nan)
    scores[seen] = (winner - winner.mean()) / sd
    return scores, jacobian - count * np.log(sd) - cost * price


def bump_score(x: np.ndarray, price: float) -> float:
    """Of values (n,) under their best shape."""
    z, jacobian = normal_scores(x, price)
    return jacobian - z @ z / 2 - len(z) * LOG_ROOT_2PI


def lead_of_two(
    x: np.ndarray, sides: np.ndarray, price: float, steps: int = 1, narrowest: float = 0.0
) -> float:
    """By how much two normals beat every shape with one peak.

    Each value starts in the first with the chance `sides` (n,), and they take so many `steps` of
    EM. One's variance is at least the share `narrowest` of the other's.
    """
    shares = np.array([sides, 1 - sides])
    for _ in range(steps):
        shares += 1e-9
        sizes = shares.sum(axis=1, keepdims=True)
        squares = (x - shares @ x[:, None] / sizes) ** 2
        variances = (shares * squares).sum(axis=1, keepdims=True) / sizes
        variances = np.maximum(variances, narrowest * variances.max()) + 1e-300
        joint = np.log(sizes / len(x) / np.sqrt(variances)) - squares / variances / 2 - LOG_ROOT_2PI
        shares = np.exp(joint - (density := np.logaddexp(*joint)))
    return float(density.sum() - 5 * price - bump_score(x, price))


def _fit(z: np.ndarray, log_slope: np.ndarray, widest: float) -> np.ndarray:
    """The mean log density, up to a constant, of a normal no wider than `widest`."""
    own = z.std(axis=-1)
    sd = np.minimum(own, widest)
    return log_slope.mean(axis=-1) - np.log(sd) - ((own / sd) ** 2 - 1) / 2


def _menu(values: np.ndarray) -> Iterator[tuple]:
    """Each curve, its settings, the widest normal that leaves it one peak, and its parameters."""
    count = len(values)
    low, high, middle = values[0], values[-1], values[count // 2]
    spread = max(values[3 * count // 4] - values[count // 4], 0.01 * values.std())
    below, above = max(middle - low, spread / 4), max(high - middle, spread / 4)
    # A bound that is nearer than the next value would make a spike of the last.
    reach = np.maximum([*REACH, 0.002], 1 / count)
    poles = np.r_[low - reach * below, high + reach * above]
    yield _power, (np.tile(poles, 2), np.repeat([1e-9, 0.3], len(poles))), np.inf, 1
    yield stretched, (middle + _TAILS[0] * spread, _TAILS[1] * spread), np.inf, 2
    ends = np.maximum(_BOUNDS, 1 / count)
    yield _bounded, (low - ends[0] * below, high + ends[1] * above), 1.0, 2
