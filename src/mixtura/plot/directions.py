"""Which columns and directions are worth showing. Gaps are NaN."""

import numpy as np
from scipy.linalg import eigh


def group_means(x: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means (K, m) of x (n, m) under weights (n, K), and the weight seen by each."""
    seen = weights.T @ ~np.isnan(x)
    totals = weights.T @ np.nan_to_num(x)
    return np.divide(totals, seen, out=np.full(seen.shape, np.nan), where=seen > 0), seen


def standardised(x: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """x (n, m) in standard deviations from its mean, then that mean and that deviation."""
    center = group_means(x, counts[:, None])[0][0]
    scale = np.sqrt(group_means((x - center) ** 2, counts[:, None])[0][0])
    scale[~(scale > 0)] = 1
    return (x - center) / scale, center, scale


def explained(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The share of the variance of each column of x (n, m) that lies between the groups."""
    means, seen = group_means(standardised(x, weights.sum(axis=1))[0], weights)
    return np.nansum(seen * means**2, axis=0) / np.maximum(seen.sum(axis=0), 1e-300)


def discriminants(
    z: np.ndarray, means: np.ndarray, weights: np.ndarray, ridge: float | np.ndarray = 0.02
) -> np.ndarray:
    """Two directions (m, 2). Where the means leave a choice, that of most variance."""
    weights = weights / weights.sum()
    total = z.T * weights.sum(axis=1) @ z
    between = means.T * weights.sum(axis=0) @ means
    # Shrunk, or many columns and few rows would part any groups at all.
    within = total - between + (ridge + z.shape[1] / len(z)) * np.eye(z.shape[1])
    directions = eigh(between + 1e-6 * total @ total, within)[1][:, :-3:-1]
    return directions * np.sign(directions[np.abs(directions).argmax(axis=0), [0, 1]])


def own_spread(x: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The share of each column's standard deviation that the other columns leave it."""
    z = np.nan_to_num(standardised(x, counts)[0])
    return np.diag(np.linalg.inv(z.T @ z / len(z) + 1e-6 * np.eye(z.shape[1]))) ** -0.5
