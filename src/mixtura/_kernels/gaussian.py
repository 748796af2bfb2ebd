"""Gaussian log densities and moments. A whitener A has ``A.T @ A`` equal to the precision."""

import math

import numpy as np

from mixtura._kernels.compile import kernel, piece
from mixtura._kernels.conditional import (
    LOG_ROOT_2PI,
    expect_gaps,
    gap_scratch,
    integrate_gaps,
    list_gaps,
)
from mixtura._kernels.tiles import TILE, add_gram, add_to, copy_tile, gram_scratch, rows_in
from mixtura._kernels.vector import (
    LANES,
    SHORT,
    Vector,
    empty,
    entry,
    fma,
    if_missing,
    load,
    splat,
    store,
    total,
    zeros,
)

HEIGHT = 8 * SHORT // LANES  # lines of a whitener whose sums take eight registers


@kernel
def add_full_log_density(
    tiles: np.ndarray,
    mean: np.ndarray,
    whitener: np.ndarray,
    log_scale: np.ndarray,
    precision: np.ndarray | None,
    out: np.ndarray,
) -> None:
    """Add log N(x | k) to `out`, in the units from which x was scaled by exp(log_scale).

    Shapes: mean (K, d), whitener (K, d, d) lower triangular, log_scale (d,), out (K, n).
    With `precision` (K, d, d), NaN cells are integrated out.
    """
    d = mean.shape[1]
    constant = zeros((len(mean),))
    for k in range(len(mean)):
        for j in range(d):
            constant[k] += math.log(whitener[k, j, j]) - log_scale[j] - LOG_ROOT_2PI
    if precision is not None:
        _add_with_gaps(tiles, mean, whitener, log_scale, precision, constant, out)
        return
    centred = empty((d, LANES))
    for t in range(len(tiles)):
        for k in range(len(mean)):
            for i in range(0, rows_in(t, out.shape[1]), LANES):
                for j in range(d):
                    store(centred, (j, 0), load(tiles, (t, j, i)) - entry(mean, (k, j)))
                length = _squared_length(centred, 0, whitener, k)
                add_to(out, k, t * TILE + i, fma(length, -0.5, constant[k]))


@piece
def _add_with_gaps(
    tiles: np.ndarray,
    mean: np.ndarray,
    whitener: np.ndarray,
    log_scale: np.ndarray,
    precision: np.ndarray,
    constant: np.ndarray,
    out: np.ndarray,
) -> None:
    d = mean.shape[1]
    centred, base = empty((d, TILE)), empty((TILE,))
    gaps = gap_scratch(d)
    for t in range(len(tiles)):
        rows = rows_in(t, out.shape[1])
        n_patterns = list_gaps(tiles, t, rows, gaps)
        for k in range(len(mean)):
            for i in range(0, rows, LANES):
                store(base, (i,), splat(constant[k]))
                for j in range(d):
                    x = load(tiles, (t, j, i)) - entry(mean, (k, j))
                    store(centred, (j, i), if_missing(x, 0.0, x))
            integrate_gaps(centred, base, precision, k, gaps, n_patterns, log_scale)
            for i in range(0, rows, LANES):
                length = _squared_length(centred, i, whitener, k)
                add_to(out, k, t * TILE + i, fma(length, -0.5, load(base, (i,))))


@piece
def _squared_length(centred: np.ndarray, i: int, whitener: np.ndarray, k: int) -> Vector:
    """|whitener[k] @ centred|² from row i.

    Several lines go at a time, so that each load serves them all and eight sums fill the pipeline:
    four lines where a vector takes two registers, and two where it takes four.
    """
    d, length = len(centred), splat(0.0)
    for j in range(d & (HEIGHT - 1)):
        z = splat(0.0)
        for c in range(j + 1):
            z = fma(load(centred, (c, i)), entry(whitener, (k, j, c)), z)
        length = fma(z, z, length)
    for j in range(d & (HEIGHT - 1), d, HEIGHT):
        z0 = z1 = z2 = z3 = splat(0.0)
        for c in range(j + 1):
            x = load(centred, (c, i))
            z0 = fma(x, entry(whitener, (k, j, c)), z0)
            z1 = fma(x, entry(whitener, (k, j + 1, c)), z1)
            if HEIGHT > 2:
                z2 = fma(x, entry(whitener, (k, j + 2, c)), z2)
                z3 = fma(x, entry(whitener, (k, j + 3, c)), z3)
        x = load(centred, (j + 1, i))
        z1 = fma(x, entry(whitener, (k, j + 1, j + 1)), z1)
        length = fma(z0, z0, fma(z1, z1, length))
        if HEIGHT > 2:
            z2 = fma(x, entry(whitener, (k, j + 2, j + 1)), z2)
            z3 = fma(x, entry(whitener, (k, j + 3, j + 1)), z3)
            x = load(centred, (j + 2, i))
            z2 = fma(x, entry(whitener, (k, j + 2, j + 2)), z2)
            z3 = fma(x, entry(whitener, (k, j + 3, j + 2)), z3)
            z3 = fma(load(centred, (j + 3, i)), entry(whitener, (k, j + 3, j + 3)), z3)
            length += fma(z2, z2, z3 * z3)
    return length


@kernel
def add_full_moments(
    tiles: np.ndarray,
    mean: np.ndarray,
    precision: np.ndarray | None,
    resp: np.ndarray,
    gram: np.ndarray,
) -> None:
    """Add the lower triangle of Σ resp[k] · z zᵀ to gram[k], where z = [x - mean[k], 1].

    Shapes: mean (K, d), resp (K, n), gram (K, d + 1, d + 1).
    With `precision` (K, d, d), the expectation is taken over NaN cells.
    """
    d = mean.shape[1]
    centred, weighted = gram_scratch(d + 1), gram_scratch(d + 1)
    for i in range(TILE):
        centred[d, i] = 1.0
    if precision is not None:
        gaps = gap_scratch(d)
    for t in range(len(tiles)):
        rows = rows_in(t, resp.shape[1])
        if precision is not None:
            n_patterns = list_gaps(tiles, t, rows, gaps)
        for k in range(len(mean)):
            if not copy_tile(resp, k, t, weighted, d):
                continue
            for i in range(0, rows, LANES):
                weight = load(weighted, (d, i))
                for j in range(d):
                    x = load(tiles, (t, j, i)) - entry(mean, (k, j))
                    if precision is not None:
                        x = if_missing(x, 0.0, x)
                    store(centred, (j, i), x)
                    store(weighted, (j, i), x * weight)
            if precision is not None:
                expect_gaps(centred, weighted, precision, k, gaps, n_patterns, gram)
            add_gram(weighted, centred, rows, gram, k)


@kernel
def add_diagonal_log_density(
    tiles: np.ndarray, mean: np.ndarray, whitener: np.ndarray, constant: np.ndarray, out: np.ndarray
) -> None:
    """Add Σ constant - z² / 2 over the cells that are not NaN, where z = (x - mean) · whitener.

    Shapes: mean, whitener and constant (K, d), out (K, n).
    """
    for t in range(len(tiles)):
        for k in range(len(mean)):
            for i in range(0, rows_in(t, out.shape[1]), LANES):
                twice = splat(0.0)
                for j in range(mean.shape[1]):
                    z = (load(tiles, (t, j, i)) - entry(mean, (k, j))) * whitener[k, j]
                    twice += if_missing(z, 0.0, fma(z, z, -2.0 * constant[k, j]))
                add_to(out, k, t * TILE + i, twice * -0.5)


@kernel
def add_diagonal_moments(
    tiles: np.ndarray, mean: np.ndarray, resp: np.ndarray, moments: np.ndarray
) -> None:
    """Add Σ resp[k] · (x - mean[k])^m to moments[m, k] for m = 0, 1, 2, skipping NaN cells.

    Shapes: mean (K, d), resp (K, n), moments (3, K, d).
    """
    weights = empty((1, TILE))
    for t in range(len(tiles)):
        rows = rows_in(t, resp.shape[1])
        for k in range(len(mean)):
            if not copy_tile(resp, k, t, weights, 0):
                continue
            for j in range(mean.shape[1]):
                count = first = second = splat(0.0)
                for i in range(0, rows, LANES):
                    x = load(tiles, (t, j, i)) - entry(mean, (k, j))
                    weight, x = if_missing(x, 0.0, load(weights, (0, i))), if_missing(x, 0.0, x)
                    count += weight
                    first += weight * x
                    second = fma(weight * x, x, second)
                moments[0, k, j] += total(count)
                moments[1, k, j] += total(first)
                moments[2, k, j] += total(second)
