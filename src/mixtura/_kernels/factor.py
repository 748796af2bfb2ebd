"""The one factorisation: covariances, Newton systems and redundant columns all use it."""

import math

import numpy as np

from mixtura._kernels.compile import borrowing, kernel

# Below this share of a term's own variance, what the earlier terms leave of it is rounding error.
RESOLVABLE = 1e-13
TINY = 1e-290


@borrowing
@kernel
def invert_cholesky(
    matrices: np.ndarray,
    floor: np.ndarray,
    factor: np.ndarray,
    whitener: np.ndarray,
    floored: np.ndarray,
) -> None:
    """Write the inverse Cholesky factors of symmetric matrices, given their lower triangles.

    A pivot, the variance of a term given those before it, is raised to at least `floor` and to what
    is resolvable, and marked in `floored`; such a term explains nothing of later ones. So a
    singular matrix is no error. Shapes: matrices and whitener (m, d, d), the latter zeros; floored
    (m, d), and floor likewise or (1, 1). `factor` (d, d) is room for an upper triangle, so that
    each inner loop runs along a row.
    """
    d = matrices.shape[1]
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
            given = floor[m, j] if floor.size > 1 else floor[0, 0]
            least = RESOLVABLE * matrices[m, j, j]
            least = least if least > given else given
            floored[m, j] = factor[j, j] <= least
            scale = 1.0 / math.sqrt(least if floored[m, j] else factor[j, j])
            for c in range(j + 1):
                whitener[m, j, c] *= scale
            for c in range(j, d):
                factor[j, c] *= 0.0 if floored[m, j] else scale
