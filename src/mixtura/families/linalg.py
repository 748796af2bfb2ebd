"""Small matrices, many at a time. They may be singular, and only their lower triangles are read."""

from functools import lru_cache

import numpy as np
from scipy.linalg import lapack

from mixtura._kernels import factor
from mixtura.data.packing import lines

RESOLVABLE, TINY = factor.RESOLVABLE, factor.TINY
WIDE = 40  # terms, from which LAPACK is quicker than the kernel
_lower_triangle = lru_cache(4)(lambda size: np.tri(size, dtype=bool))


def diagonal(matrices: np.ndarray) -> np.ndarray:
    return matrices.diagonal(0, -2, -1)


def symmetric(lower: np.ndarray) -> np.ndarray:
    return np.where(_lower_triangle(lower.shape[-1]), lower, lower.mT)


def outer(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[..., :, None] * b[..., None, :]


def apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,...j->...i", matrices, vectors)


def whiten(matrices: np.ndarray, floor: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lower triangular A with ``A.T @ A`` the inverse, and which pivots are at the floor."""
    shape, flat, floor = matrices.shape, lines(matrices, 2), np.asarray(floor)
    if floor.size != 1 and floor.shape != shape[:-1]:
        floor = np.broadcast_to(floor, shape[:-1])
    whitener, floored = np.zeros(flat.shape), np.empty(flat.shape[:2], dtype=bool)
    floors = lines(floor[None] if floor.ndim == 0 else floor)
    if shape[-1] < WIDE:
        factor.invert_cholesky(flat, floors, np.empty(shape[-2:]), whitener, floored)
    else:
        least = np.maximum(floors, RESOLVABLE * diagonal(flat))
        for own in zip(flat, least, whitener, floored, strict=True):
            _whiten_wide(*own)
    return whitener.reshape(shape), floored.reshape(shape[:-1])


def _whiten_wide(
    matrix: np.ndarray, floor: np.ndarray, whitener: np.ndarray, floored: np.ndarray
) -> None:
    """LAPACK knows no floors, so it serves only where none binds."""
    upper, failed = lapack.dpotrf(matrix.T)
    if failed or not (upper.diagonal() ** 2 > floor).all():
        room = np.empty(matrix.shape)
        factor.invert_cholesky(matrix[None], floor[None], room, whitener[None], floored[None])
    else:
        whitener[:], floored[:] = lapack.dtrtri(upper, overwrite_c=True)[0].T, False


def solve(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Solve semidefinite systems. What a system does not determine is left at 0."""
    whitener, floored = whiten(matrices, TINY)
    whitener[floored] = 0
    return apply(whitener.mT, apply(whitener, vectors))
