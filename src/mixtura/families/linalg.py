"""Small matrices, many at a time. They may be singular, and only their lower triangles are read."""

import numpy as np

from mixtura._kernels.factor import invert_cholesky
from mixtura.data.packing import lines

# Below this share of a term's own variance, what the earlier terms leave of it is rounding error.
RESOLVABLE = 1e-13
TINY = 1e-290


def diagonal(matrices: np.ndarray) -> np.ndarray:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def symmetric(lower: np.ndarray) -> np.ndarray:
    return np.tril(lower) + np.tril(lower, -1).mT


def outer(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[..., :, None] * b[..., None, :]


def apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,...j->...i", matrices, vectors)


def whiten(matrices: np.ndarray, floor: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lower triangular A with ``A.T @ A`` the inverse, and which pivots are at the floor."""
    floors = np.maximum(floor, RESOLVABLE * diagonal(matrices))
    flat = lines(matrices, 2)
    whitener, floored = np.zeros(flat.shape), np.empty(flat.shape[:2], dtype=bool)
    invert_cholesky(flat, lines(floors), whitener, floored)
    return whitener.reshape(matrices.shape), floored.reshape(floors.shape)


def solve(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Solve semidefinite systems. What a system does not determine is left at 0."""
    whitener, floored = whiten(matrices, TINY)
    whitener[floored] = 0
    return apply(whitener.mT, apply(whitener, vectors))
