"""The principal axes of many small matrices at once, by Jacobi's rotations with a matrix in each
lane. Unlike LAPACK's reflections, they keep the digits of small eigenvalues beside large ones."""

import numpy as np

from mixtura._kernels.compile import compact, piece
from mixtura._kernels.tiles import lesser
from mixtura._kernels.vector import (
    SHORT,
    Vector,
    empty,
    fma,
    if_less,
    load_short,
    maximum,
    splat_short,
    sqrt,
    store,
    total,
)

MOST_SWEEPS = 30
SETTLED = 1e-16  # a squared correlation between two axes. The sweep that meets it squares it again.


@compact
def set_principal_axes(matrices: np.ndarray, values: np.ndarray, axes: np.ndarray) -> None:
    """Write the rising eigenvalues (m, d) of symmetric matrices (m, d, d), given their lower
    triangles, and their axes (m, d, d), one to a line."""
    count, d = values.shape
    work = empty((2 * d, d, SHORT))  # the matrices as they turn, and below them their axes
    for first in range(0, count, SHORT):
        for lane in range(SHORT):
            m = lesser(first + lane, count - 1)
            for i in range(d):
                for j in range(i + 1):
                    work[i, j, lane] = work[j, i, lane] = matrices[m, i, j]
                    work[d + i, j, lane] = work[d + j, i, lane] = i == j
        for _ in range(MOST_SWEEPS):
            if not _sweep(work):
                break
        for lane in range(lesser(SHORT, count - first)):
            for i in range(d):
                value, place = work[i, i, lane], 0
                for j in range(d):
                    place += work[j, j, lane] <= value if j < i else work[j, j, lane] < value
                values[first + lane, place] = value
                for j in range(d):
                    axes[first + lane, place, j] = work[d + i, j, lane]


@piece
def _sweep(work: np.ndarray) -> bool:
    """Make each pair of axes uncorrelated in turn. Returns whether any was far from that."""
    d, unsettled = work.shape[1], splat_short(0.0)
    for i in range(d):
        for j in range(i):
            a, b = load_short(work, (i, i, 0)), load_short(work, (j, j, 0))
            cross, half = load_short(work, (i, j, 0)), (a - b) * 0.5
            unsettled += if_less(maximum(a * b, 0.0) * SETTLED, cross * cross, 1.0, 0.0)
            root = sqrt(fma(half, half, cross * cross)) + 1e-150
            tan = cross / if_less(half, 0.0, half - root, half + root)
            cos = 1.0 / sqrt(fma(tan, tan, 1.0))
            for c in range(d):
                _turn(work, d + i, d + j, c, cos, tan)
                one, other = _turn(work, i, j, c, cos, tan)
                store(work, (c, i, 0), one)
                store(work, (c, j, 0), other)
            store(work, (i, i, 0), fma(tan, cross, a))
            store(work, (j, j, 0), b - tan * cross)
            store(work, (i, j, 0), splat_short(0.0))
            store(work, (j, i, 0), splat_short(0.0))
    return total(unsettled) > 0


@piece
def _turn(
    work: np.ndarray, i: int, j: int, c: int, cos: Vector, tan: Vector
) -> tuple[Vector, Vector]:
    a, b = load_short(work, (i, c, 0)), load_short(work, (j, c, 0))
    a, b = fma(tan, b, a) * cos, (b - tan * a) * cos
    store(work, (i, c, 0), a)
    store(work, (j, c, 0), b)
    return a, b
