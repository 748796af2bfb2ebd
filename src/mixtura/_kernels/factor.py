"""The one factorisation: covariances, Newton systems and redundant columns all use it."""

import math

import numpy as np

from mixtura._kernels.compile import kernel


@kernel
def invert_cholesky(
    matrices: np.ndarray, floor: np.ndarray, whitener: np.ndarray, floored: np.ndarray
) -> None:
    """Write the inverse Cholesky factors of symmetric matrices, given their lower triangles.

    A pivot, the variance of a term given those before it, is raised to at least `floor` and marked
    in `floored`; such a term explains nothing of later ones. So a singular matrix is no error.
    Shapes: matrices and whitener (m, d, d), the latter zeros; floor and floored (m, d).
    """
    d = matrices.shape[1]
    factor = np.empty((d, d))  # upper triangular, so that each inner loop runs along a row
    for m in range(len(matrices)):
        for j in range(d):
            for c in range(j, d):
                factor[j, c] = matrices[m, c, j]
            whitener[m, j, j] = 1.0
            for i in range(j):
                weight = factor[i, j]
                for c in range(np.uint64(j), np.uint64(d)):
                    factor[j, c] -= weight * factor[i, c]
                for c in range(i + 1):
                    whitener[m, j, c] -= weight * whitener[m, i, c]
            floored[m, j] = factor[j, j] <= floor[m, j]
            scale = 1.0 / math.sqrt(floor[m, j] if floored[m, j] else factor[j, j])
            for c in range(j + 1):
                whitener[m, j, c] *= scale
            for c in range(j, d):
                factor[j, c] *= 0.0 if floored[m, j] else scale
