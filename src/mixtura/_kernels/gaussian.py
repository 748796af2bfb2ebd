"""Gaussian log densities and moments. A whitener A has ``A.T @ A`` equal to the precision."""

import math

import numpy as np

from mixtura._kernels.compile import allocating, compact, kernel, piece
from mixtura._kernels.conditional import expect_gaps, gap_scratch, integrate_gaps, list_gaps
from mixtura._kernels.special import LOG_ROOT_2PI
from mixtura._kernels.tiles import (
    TILE,
    add_gram,
    add_to,
    copy_rows,
    gram_scratch,
    normalise_tile,
    read_ahead,
    rows_in,
)
from mixtura._kernels.vector import (
    LANES,
    SHORT,
    Vector,
    empty,
    entry,
    fma,
    if_missing,
    least_of,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
    zeros,
)

HEIGHT = 8 * SHORT // LANES  # lines of a whitener whose sums take eight registers
NEGLIGIBLE = 40.0  # log odds that are lost in the rounding of a sum
HOPED = NEGLIGIBLE + 15  # enough below the highest peak, unless a row is far from every component


@compact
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
    constant = _log_peaks(whitener, log_scale)
    if precision is not None:
        _add_with_gaps(tiles, mean, whitener, log_scale, precision, constant, out)
        return
    centred = empty((mean.shape[1], LANES))
    for t in range(len(tiles)):
        for k in range(len(mean)):
            for i in range(0, rows_in(t, out.shape[1]), LANES):
                length = _distance(tiles, t, i, mean, whitener, k, centred)
                add_to(out, k, t * TILE + i, fma(length, -0.5, constant[k]))


@allocating
def _log_peaks(whitener: np.ndarray, log_scale: np.ndarray) -> np.ndarray:
    peaks: np.ndarray = zeros((len(whitener),))
    for k in range(len(whitener)):
        for j in range(len(log_scale)):
            peaks[k] += math.log(whitener[k, j, j]) - log_scale[j] - LOG_ROOT_2PI
    return peaks


@piece
def _distance(
    tiles: np.ndarray,
    t: int,
    i: int,
    mean: np.ndarray,
    whitener: np.ndarray,
    k: int,
    centred: np.ndarray,
) -> Vector:
    """Squared, of tile t's rows from i. `centred` (d, LANES) is room for them."""
    for j in range(len(centred)):
        store(centred, (j, 0), load(tiles, (t, j, i)) - entry(mean, (k, j)))
    return _squared_length(centred, 0, whitener, k)


@allocating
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


@compact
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
    centred, weighted = _moment_scratch(d)
    if precision is not None:
        gaps = gap_scratch(d)
    for t in range(len(tiles)):
        rows = rows_in(t, resp.shape[1])
        if precision is not None:
            n_patterns = list_gaps(tiles, t, rows, gaps)
        for k in range(len(mean)):
            if not copy_rows(resp, k, t * TILE, rows, weighted, d):
                continue
            _centre(tiles, t, rows, mean, k, precision is not None, centred, weighted)
            if precision is not None:
                expect_gaps(centred, weighted, precision, k, gaps, n_patterns, gram)
            add_gram(weighted, centred, rows, gram, k)


@allocating
def _moment_scratch(d: int) -> tuple[np.ndarray, np.ndarray]:
    centred = gram_scratch(d + 1)
    for i in range(0, TILE, LANES):
        store(centred, (d, i), splat(1.0))
    return centred, gram_scratch(d + 1)


@piece
def _centre(
    tiles: np.ndarray,
    t: int,
    rows: int,
    mean: np.ndarray,
    k: int,
    has_gaps: bool,
    centred: np.ndarray,
    weighted: np.ndarray,
) -> None:
    """Both sides of a tile's Gram, with 0 in gaps. Line d of `weighted` holds the weights."""
    d = mean.shape[1]
    for i in range(0, rows, LANES):
        weight = load(weighted, (d, i))
        for j in range(d):
            x = load(tiles, (t, j, i)) - entry(mean, (k, j))
            x = if_missing(x, 0.0, x) if has_gaps else x
            store(centred, (j, i), x)
            store(weighted, (j, i), x * weight)


@kernel
def full_pass(
    tiles: np.ndarray,
    n: int,
    weight: np.ndarray,
    log_weights: np.ndarray,
    mean: np.ndarray,
    whitener: np.ndarray,
    log_scale: np.ndarray,
    totals: np.ndarray,
    gram: np.ndarray,
) -> None:
    """The log densities, `normalise` and the moments of n complete rows, a tile at a time.

    The responsibilities never leave the cache. A search's rows are sorted by their first column, so
    among many components most have a negligible share in a tile, and those are not scored there.
    Shapes are as in the three steps, and log_weights (S · K,).
    """
    size, d = len(mean) // len(totals), mean.shape[1]
    peaks, (centred, weighted) = _log_peaks(whitener, log_scale), _moment_scratch(d)
    scores, room, nothing = empty((size, TILE)), empty((d, LANES)), empty((0, 0))
    bounds, owners = empty((size,)), empty((size,))
    for run in range(len(totals)):
        sums, first = splat(0.0), run * size
        for t in range(len(tiles)):
            rows, lines = rows_in(t, n), 0
            bar = _set_bounds(tiles, t, mean, whitener, peaks, first, bounds) - HOPED
            for _ in range(2):  # the second time, for the rows that lie far from all those scored
                for k in range(first, first + size):
                    if bounds[k - first] < bar or bounds[k - first] == -math.inf:
                        continue
                    for i in range(0, rows, LANES):
                        if lines == 0:
                            read_ahead(tiles, t, i)
                        length = _distance(tiles, t, i, mean, whitener, k, room)
                        store(scores, (lines, i), fma(length, -0.5, peaks[k] + log_weights[k]))
                    bounds[k - first], owners[lines], lines = -math.inf, k, lines + 1
                if lines == size:
                    break
                bar = _least_best(scores, lines, rows) - NEGLIGIBLE
            sums += normalise_tile(scores, (0, 0), lines, rows, weight, t * TILE, nothing)
            for line in range(lines):
                if copy_rows(scores, line, 0, rows, weighted, d):
                    _centre(tiles, t, rows, mean, int(owners[line]), False, centred, weighted)
                    add_gram(weighted, centred, rows, gram, int(owners[line]))
        totals[run] = total(sums)


@piece
def _set_bounds(
    tiles: np.ndarray,
    t: int,
    mean: np.ndarray,
    whitener: np.ndarray,
    peaks: np.ndarray,
    first: int,
    bounds: np.ndarray,
) -> float:
    """The most that each component's log density can be in a tile, by its first column alone.

    Returns the highest, which is never -inf.
    """
    lows = highs = load(tiles, (t, 0, 0))
    for i in range(LANES, TILE, LANES):
        lows, highs = minimum(lows, load(tiles, (t, 0, i))), maximum(highs, load(tiles, (t, 0, i)))
    low, high, highest = least_of(lows), -least_of(0.0 - highs), -1e300
    for k in range(first, first + len(bounds)):
        center = mean[k, 0]
        gap = low - center if center < low else center - high if center > high else 0.0
        bound = peaks[k] - (gap * whitener[k, 0, 0]) ** 2 / 2
        bounds[k - first] = bound = -1e300 if bound < -1e300 else bound
        highest = bound if bound > highest else highest
    return highest


@piece
def _least_best(scores: np.ndarray, lines: int, rows: int) -> float:
    """The least, over the rows, of a row's best score in the first so many lines."""
    least = splat(math.inf)
    for i in range(0, rows, LANES):
        best = splat(-math.inf)
        for line in range(lines):
            best = maximum(best, load(scores, (line, i)))
        least = minimum(least, best)
    return least_of(least)


@compact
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


@compact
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
            if not copy_rows(resp, k, t * TILE, rows, weights, 0):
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
