"""Covariances from few rows for their columns, drawn towards simpler ones.

Variances move towards those of all the classes, and correlations towards 0 or those of all the
classes. How far follows from the matrices alone, so units, batches and threads play no part.
Where the rows are many, nothing moves.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.special import expit, polygamma

from mixtura.families import Family
from mixtura.families.base import Params
from mixtura.families.covariances import SD_FLOOR
from mixtura.families.linalg import TINY, diagonal, outer

NO_VARIANCE = (10 * SD_FLOOR) ** 2
FEWEST_COLUMNS = 3  # as with James and Stein, fewer gain nothing
FEW_ROWS = 5  # for each column: below this, the smallest eigenvalues are far too small
# The variance that shrinking must take out of the log-odds. Less costs under 0.02 of accuracy.
WORTHWHILE = 0.6
SEPARATION = 10  # a typical squared distance between classes, to which a pooled matrix's noise adds
INTENSITIES = np.append(expit(np.arange(-14, 5, 0.25)), 1.0)


def shrink(family: Family, params: Params, size: np.ndarray) -> tuple[Params, np.ndarray]:
    """For components of so many rows (K,): the parameters, and how far each moved, from 0 to 1."""
    d, n_components, dof = len(family.columns_), len(size), np.maximum(size - 1, 0)
    if family.pooled:
        size, dof = size.sum(keepdims=True), dof.sum(keepdims=True)
    # What the estimates' errors would add to the variance of the log-odds, were all of it noise.
    stake = d * (SEPARATION if family.pooled else d + 1 if family.correlated else 2)
    at_risk = (dof >= 1) & ((stake > WORTHWHILE * dof) | (family.correlated & (dof < FEW_ROWS * d)))
    if d < FEWEST_COLUMNS or not at_risk.any() or (given := family.scatter(params)) is None:
        return params, np.zeros(n_components)

    scatter, matrices = given[: len(dof)].copy(), given.ndim == 3
    variances = diagonal(scatter) if matrices else scatter
    varies = variances > NO_VARIANCE  # what does not is left to the guard
    unbiased = variances * (size / np.maximum(dof, 1))[:, None]
    wanted, moved = _variances(unbiased, varies, dof)
    chosen = at_risk & (moved * 2 * d > WORTHWHILE * dof)
    if matrices:
        unit = varies / np.sqrt(np.maximum(variances, TINY))
        correlations = scatter * outer(unit, unit) + np.eye(d) * ~varies[:, None]
        correlations, to_zero, turned = _correlations(correlations, dof, at_risk)
        chosen |= at_risk & ((to_zero * stake > WORTHWHILE * dof) | (dof < FEW_ROWS * d))
        wanted, moved = correlations * outer(np.sqrt(wanted), np.sqrt(wanted)), turned
    if not chosen.any():
        return params, np.zeros(n_components)
    scatter[chosen] = wanted[chosen]
    params = family.with_scatter(params, np.broadcast_to(scatter, given.shape).copy())
    return params, np.broadcast_to(moved * chosen, n_components)


def _variances(
    variances: np.ndarray, varies: np.ndarray, dof: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The logarithms keep the spread that noise does not explain, and a class its overall scale.

    No variance moves by more than two standard errors, so one that really differs still does.
    """
    share, result, moved = dof / dof.sum(), variances.copy(), np.zeros(len(dof))
    pooled = share @ variances
    for k in np.flatnonzero((dof >= 1) & (share < 1) & (varies.sum(axis=1) >= FEWEST_COLUMNS)):
        ratios, noise = variances[k, varies[k]] / pooled[varies[k]], polygamma(1, dof[k] / 2)
        deviations = np.log(ratios) - np.log(ratios).mean()
        moved[k] = 1 - np.sqrt(max(0, 1 - noise * (1 - share[k]) / max(deviations.var(), TINY)))
        factors = np.exp(-np.clip(moved[k] * deviations, -2 * noise**0.5, 2 * noise**0.5))
        result[k, varies[k]] *= factors * ratios.sum() / (ratios @ factors)
    return result, moved


def _correlations(
    own: np.ndarray, dof: np.ndarray, at_risk: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The matrices, how far each would move towards 0, and how far it did towards its target."""
    identity, result = np.eye(own.shape[1]), own.copy()
    to_zero, moved = np.zeros((2, len(dof)))
    if several := np.count_nonzero(dof) > 1:
        pooled = np.tensordot(dof / dof.sum(), own, 1)
        blur = _intensity(np.linalg.eigvalsh(pooled), dof.sum())[1]
        pooled += blur * (identity - pooled)
        volume = np.linalg.slogdet(pooled)[1]
    for k in np.flatnonzero(at_risk):
        loss, to_zero[k] = _intensity(np.linalg.eigvalsh(own[k]), dof[k])
        target, moved[k] = identity, to_zero[k]
        if several:
            values = eigh(own[k], pooled, eigvals_only=True)
            rival, intensity = _intensity(values, dof[k], (1 - blur) / dof.sum())
            if rival + volume < loss:
                target, moved[k] = pooled, intensity
        result[k] += moved[k] * (target - own[k])
    return result, to_zero, moved


def _intensity(values: np.ndarray, dof: float, in_target: float = 0) -> tuple[float, float]:
    """The least deviance of a row that is left out, and the intensity that gives it.

    `values` are the matrix's eigenvalues relative to its target, in which a row has the share
    `in_target`. Every row is given the mean leverage, as in generalised cross-validation.
    """
    values = np.maximum(values, 0)
    if (rank := np.count_nonzero(values > 1e-10)) < 0.9 * len(values):
        dof = min(dof, int(rank) or 1)  # repeated rows would make an empty direction look certain
    blended = values + INTENSITIES[:, None] * (1 - values)
    distance = (values / blended).sum(axis=1)
    leverage = distance * ((1 - INTENSITIES) / dof + INTENSITIES * in_target)
    losses = np.log(blended).sum(axis=1) + distance / np.maximum(1 - leverage, 1e-12)
    return losses.min(), INTENSITIES[losses.argmin()]
