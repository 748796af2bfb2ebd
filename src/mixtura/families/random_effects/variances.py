"""Fisher's scoring for the variances, among the matrices that are covariances.

The likelihood's quadratic model is taken in the variances themselves, not in their roots or
logarithms. So a step is exact for balanced subjects, and reaches a variance of zero, or leaves it,
at once. EM would creep there for thousands of steps.
"""

from functools import cache

import numpy as np

from mixtura.families.linalg import TINY, apply, outer, solve, whiten
from mixtura.families.random_effects.subjects import EffectParams, Scoring, matrix_root

SHARPEST_FALL = 1e-4  # of the noise's variance in a step
NONE = 1e-9  # a variance that counts as 0, as a share of that of the noise
DESCENTS = 3  # on the edge, in a step


def stepped(params: EffectParams, stats: Scoring, least: float, *, shared: bool) -> EffectParams:
    """With better variances, and noise of a variance of at `least` so much."""
    sums = stats.score, stats.information, stats.metric
    noise, covariance, axis = params.noise, params.covariance, params.noise.ndim - 2
    if shared:
        sums = tuple(each.sum(axis=axis, keepdims=True) for each in sums)
        noise, covariance = noise[..., :1, :], covariance[..., :1, :, :]
    score, information, metric = sums
    mixed, own = information[..., -1, :-1], information[..., -1, -1:] + TINY

    def solved(free: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        """The noise follows the covariance where it is `free`, and else takes the `fixed` step."""
        follows = free * mixed / own
        pull = score[..., :-1] - follows * score[..., -1:] - mixed * fixed
        return _within_cone(
            covariance, pull, information[..., :-1, :-1] - outer(follows, mixed), metric
        )

    moved = solved(np.ones(noise.shape), np.zeros(noise.shape))
    change = (moved - covariance).reshape(mixed.shape)
    wanted = noise + (score[..., -1:] - np.vecdot(mixed, change)[..., None]) / own
    lowest = np.maximum(SHARPEST_FALL * noise, least)
    if (is_low := wanted < lowest).any():
        moved = solved(~is_low, is_low * (lowest - noise))
    new = np.maximum(wanted, lowest) + 0 * params.noise, moved + 0 * params.covariance
    return EffectParams(params.coef, *new)


@cache
def symmetric_basis(size: int) -> np.ndarray:
    """Orthonormal symmetric matrices that span all the others, each flattened to a line."""
    eye = np.eye(size)
    pairs = [outer(eye[a], eye[b]) for a, b in zip(*np.tril_indices(size), strict=True)]
    basis = np.reshape([each + each.T for each in pairs], (len(pairs), -1))
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


def nearest_covariance(matrices: np.ndarray) -> np.ndarray:
    root = matrix_root(matrices)
    return root @ root.mT


def _within_cone(
    start: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, metric: np.ndarray
) -> np.ndarray:
    """The covariance (..., q, q) at which a quadratic around `start` peaks, or else is higher."""
    basis = symmetric_basis(start.shape[-1])
    step = solve(basis @ curvature @ basis.T, gradient @ basis.T) @ basis
    peak = start + np.where(np.isfinite(step), step, 0).reshape(start.shape)
    if start.shape[-1] == 1:
        return np.maximum(peak, 0)
    if (outside := np.linalg.eigvalsh(peak)[..., 0] < 0).any():
        peak[outside] = _on_edge(*(each[outside] for each in (start, peak, curvature, metric)))
    return peak


def _on_edge(
    start: np.ndarray, peak: np.ndarray, curvature: np.ndarray, metric: np.ndarray
) -> np.ndarray:
    """Projected gradient steps, in coordinates where the quadratic is nearly round. They stand
    still only at its maximum among covariances."""
    count, size, _ = start.shape
    metric = metric / (np.trace(metric, axis1=1, axis2=2)[:, None, None] + TINY)
    whitener = whiten(np.nan_to_num(metric), 1e-12)[0]
    back = np.einsum("sca,sdb->sabcd", whitener, whitener).reshape(curvature.shape)
    curvature = np.nan_to_num(back.mT @ curvature @ back)
    curvature /= np.linalg.eigvalsh(curvature)[:, -1:, None] + TINY
    root = np.linalg.inv(whitener)
    start, peak = root.mT @ start @ root, root.mT @ peak @ root

    def slope(point: np.ndarray) -> np.ndarray:
        return apply(curvature, (peak - point).reshape(count, -1)).reshape(-1, size, size)

    def loss(point: np.ndarray) -> np.ndarray:
        return (slope(point) * (peak - point)).sum(axis=(1, 2), keepdims=True)

    point = nearest_covariance(peak)
    point = np.where(loss(point) < loss(start), point, start)
    for _ in range(DESCENTS):
        point = nearest_covariance(point + slope(point))
    return whitener.mT @ point @ whitener
