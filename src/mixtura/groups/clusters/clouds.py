"""Single clouds of measurements that no stretching of the columns makes normal.

Each function scores complete rows (d, n): their log-likelihood, less `price` for each parameter.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaln

from mixtura._kernels.special import LOG_ROOT_2PI
from mixtura.groups.bumps import bump_score, lead_of_two
from mixtura.groups.clusters.copula import structures


def _sphered(x: np.ndarray, weights: np.ndarray, price: float) -> tuple[np.ndarray, float, float]:
    """The rows without their mean and covariance, the log Jacobian, and that covariance's price."""
    n = x.shape[1]
    x = x - (x @ weights / weights.sum())[:, None]
    sd = np.sqrt(x**2 @ weights / weights.sum())
    x = x / sd[:, None]
    correlation = (x * weights) @ x.T / weights.sum() + 1e-10 * np.eye(len(x))

    def loss(structure: tuple[np.ndarray, int]) -> float:
        fitted, count = structure
        misfit = np.linalg.slogdet(fitted)[1] + np.trace(np.linalg.solve(fitted, correlation))
        return n * misfit / 2 + price * count

    fitted, count = min(structures(correlation, n, price), key=loss)
    values, vectors = np.linalg.eigh(fitted)
    jacobian = -n * (np.log(sd).sum() + np.log(values).sum() / 2)
    return (vectors / np.sqrt(values)) @ vectors.T @ x, jacobian, price * count


def round_score(x: np.ndarray, price: float) -> float:
    """Alike in every direction, at any profile: heavy tails, a hard edge, or a halo of strays."""
    d, n = x.shape
    weights = np.ones(n)
    for _ in range(5):
        z, jacobian, cost = _sphered(x, weights, price)
        radius = np.maximum(np.linalg.norm(z, axis=0), 1e-6)
        weights = 1 / (3 + radius**2)
    log_surface = np.log(2) + d / 2 * np.log(np.pi) - gammaln(d / 2)
    profile = bump_score(radius, price) - (d - 1) * np.log(radius).sum() - n * log_surface
    return profile + jacobian - cost - price * (2 * d - 1)


def slanted_score(x: np.ndarray, price: float) -> float:
    """Independent lines that lie across the columns, found by their skew and kurtosis."""
    d, n = x.shape
    z, jacobian, cost = _sphered(x, np.ones(n), price)
    tame = z / np.sqrt(1 + (z**2).sum(axis=0) / (10 * d))  # lest a few far rows steer it
    turn = np.linalg.eigh((tame * (tame**2).sum(axis=0)) @ tame.T)[1].T
    values, vectors = np.linalg.eigh(tame @ tame.T / n)
    tame = (vectors / np.sqrt(np.maximum(values, 1e-9))) @ vectors.T @ tame
    for _ in range(30):
        y = turn @ tame
        square = y * y
        skew, kurtosis = (square * y).mean(axis=1)[:, None], (square**2).mean(axis=1)[:, None] - 3
        pull = (3 * skew * square + kurtosis * (square - 3) * y) @ tame.T / n
        left, _, right = np.linalg.svd(pull + 1e-3 * turn)
        turn = left @ right
    lines = turn @ z
    plain = -(lines**2).sum(axis=1) / 2 - n * LOG_ROOT_2PI - 2 * price
    gains = np.sort([bump_score(line, price) for line in lines] - plain)[::-1]
    # Normal lines need no direction of their own.
    return plain.sum() + np.cumsum(gains - price * np.arange(d)[::-1]).max() + jacobian - cost


def bent_score(x: np.ndarray, price: float, sides: np.ndarray) -> float:
    """A curved tube, which may widen: across it, the rows follow a polynomial of the way along.

    A curve can gain far more than a valley costs, so the tube does not count if two groups, in the
    first of which each row is with the chance `sides` (n,), explain the way along it better.
    """
    d, n = x.shape
    z, jacobian, cost = _sphered(x, np.ones(n), price)
    columns = np.linalg.lstsq(z.T, (x - x.mean(axis=1, keepdims=True)).T)[0].T
    third = np.einsum("in,jn,kn->ijk", z, z, z, optimize=True).reshape(d, -1)
    lines = np.vstack([columns, np.linalg.eigh(third @ third.T)[1].T[-3:]])
    lines /= np.linalg.norm(lines, axis=1, keepdims=True)
    losses = [_straightened(z, line, price)[1] for line in lines]
    best = int(np.argmin(losses))
    options = {"maxiter": 8, "gtol": 1e-2}
    turned = minimize(
        lambda line: _straightened(z, line, price)[1] / n, lines[best], options=options
    )
    scores = []
    for line, count in [(lines[np.argmin(losses[:d])], 1), (turned.x, d - 1)]:
        straight, _, change = _straightened(z, line, price)
        score = sum(bump_score(each, price) for each in straight) + change - price * count
        scores.append((score, straight[0]))
    score, along = max(scores, key=lambda each: each[0])
    return -np.inf if lead_of_two(along, sides, price) > price else score + jacobian - cost


def _straightened(
    z: np.ndarray, along: np.ndarray, price: float
) -> tuple[np.ndarray, float, float]:
    """The way along and what is left across, a quick measure of their misfit, and the log
    Jacobian less the price of the bend and the widening."""
    d, n = z.shape
    frame = np.linalg.qr(along[:, None], mode="complete")[0].T
    t, across = frame[0] @ z, frame[1:] @ z
    # Only the direction that bends most is straightened.
    powers = np.linalg.qr(np.vander(t, 5, increasing=True))[0]
    shape = across @ powers[:, 2:]
    turn = np.linalg.svd(shape)[0].T
    across, shape = turn @ across, (turn @ shape)[0]
    left = np.maximum(across[0] @ across[0] - np.r_[0, np.cumsum(shape**2)], 1e-9)
    spent = price * np.array([0, d - 1, d, d + 1])
    degree = int(np.argmin(n / 2 * np.log(left) + spent))
    across[0] -= powers[:, 2 : 2 + degree] @ shape[:degree]
    sd = across.std(axis=1, keepdims=True)
    size = np.log(((across / sd) ** 2).mean(axis=0) + 0.05)
    flare = np.clip(t, -3, 3) - np.clip(t, -3, 3).mean()
    narrowed = across * np.exp(-flare * (size @ flare) / (flare @ flare) / 2)
    loss, flared = (n * np.log(each.std(axis=1)).sum() for each in (across, narrowed))
    if flared + price < loss:
        return np.vstack([t, narrowed]), flared + price + spent[degree], -price - spent[degree]
    return np.vstack([t, across]), loss + spent[degree], -spent[degree]
