"""Small matrices, many at a time. They may be singular, and only their lower triangles are read."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.linalg import lapack

from mixtura._kernels import factor
from mixtura._kernels.axes import set_principal_axes
from mixtura.data.packing import lines

RESOLVABLE, TINY = factor.RESOLVABLE, factor.TINY
FAINT = 1e-100  # a floor on curvature, under which the squares of a root stay far from overflow
WIDE = 40  # terms, from which LAPACK is quicker than the kernels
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
    if matrices.shape[-1] < WIDE:
        return _whiten(matrices, floor)
    whitener, floored = np.empty(matrices.shape), np.zeros(matrices.shape[:-1], dtype=bool)
    floors = np.broadcast_to(floor, floored.shape)
    for at, upper in _factors(matrices, floor):
        if upper is None:
            whitener[at], floored[at] = _whiten(matrices[at], floors[at])
        else:
            whitener[at] = lapack.dtrtri(upper, overwrite_c=True)[0].T
    return whitener, floored


def inverse_root(matrices: np.ndarray, floor: float | np.ndarray = TINY) -> np.ndarray:
    """A whitener that leaves out what has no more curvature than the floor."""
    whitener, floored = whiten(matrices, floor)
    whitener[floored] = 0
    return whitener


def solve(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Solve semidefinite systems. What a system does not determine is left at 0."""
    if matrices.shape[-1] < WIDE or vectors.shape != matrices.shape[:-1]:
        return _solve(matrices, vectors)
    solutions = np.empty(vectors.shape)
    for at, upper in _factors(matrices, TINY):
        if upper is None:
            solutions[at] = _solve(matrices[at], vectors[at])
        else:
            solutions[at] = lapack.dpotrs(upper, vectors[at])[0]
    return solutions


def principal(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rising eigenvalues, and their axes, one to a line. A matrix with NaN stops no other."""
    if matrices.shape[-1] < WIDE:
        values, axes = np.zeros(matrices.shape[:-1]), np.zeros(matrices.shape)
        set_principal_axes(lines(matrices, 2), lines(values), lines(axes, 2))
        return values, axes
    # LAPACK's small eigenvalues keep their digits only if the large columns come first.
    matrices = symmetric(np.where(np.isfinite(matrices), matrices, 0))
    order = np.argsort(-lines(diagonal(matrices)).sum(axis=0))
    values, vectors = np.linalg.eigh(matrices[..., order[:, None], order])
    return values, vectors.mT[..., np.argsort(order)]


def _solve(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    root = inverse_root(matrices)
    return apply(root.mT, apply(root, vectors))


def _whiten(matrices: np.ndarray, floor: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shape, flat, floor = matrices.shape, lines(matrices, 2), np.asarray(floor)
    if floor.size != 1 and floor.shape != shape[:-1]:
        floor = np.broadcast_to(floor, shape[:-1])
    whitener, floored = np.zeros(flat.shape), np.empty(flat.shape[:2], dtype=bool)
    floors = lines(floor[None] if floor.ndim == 0 else floor)
    factor.invert_cholesky(flat, floors, np.empty(shape[-2:]), whitener, floored)
    return whitener.reshape(shape), floored.reshape(shape[:-1])


def _factors(
    matrices: np.ndarray, floor: float | np.ndarray
) -> Iterator[tuple[tuple[int, ...], np.ndarray | None]]:
    """Each matrix's place and upper factor, or None where a floor binds: LAPACK knows of none."""
    least = np.sqrt(np.maximum(floor, RESOLVABLE * np.abs(diagonal(matrices))))
    for at in np.ndindex(matrices.shape[:-2]):
        upper, failed = lapack.dpotrf(matrices[at].T)
        yield at, None if failed or not (upper.diagonal() > least[at]).all() else upper
