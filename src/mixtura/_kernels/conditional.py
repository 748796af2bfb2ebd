"""A Gaussian's NaN cells given the rest of their row. Rows with the same gaps share an inverse."""

import math

import numpy as np

from mixtura._kernels.compile import borrowing, kernel, piece
from mixtura._kernels.tiles import TILE
from mixtura._kernels.vector import empty, zeros

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
# A line of the table of patterns: where its rows end, how many gaps it has, and their columns.
END, COUNT, COLUMNS = 0, 1, 2
BITS = 40  # columns that a key tells apart


@piece
def gap_scratch(d: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Room for a tile's rows with gaps, for their patterns, and for one inverse."""
    return np.empty(TILE, np.uint32), np.empty((TILE, COLUMNS + d), np.uint32), empty((d, d + 1))


@kernel
def list_gaps(tiles: np.ndarray, t: int, n: int, rows: np.ndarray, patterns: np.ndarray) -> int:
    """List the rows with gaps among tile t's n, pattern by pattern, and count the patterns."""
    d, key = tiles.shape[1], zeros((n,))  # equal for equal gaps, and 0 for none
    for j in range(d):
        bit = float(1 << j % BITS)
        for i in range(n):
            key[i] += bit * math.isnan(tiles[t, j, i])
    n_rows = n_patterns = 0
    for first in range(n):
        own = key[first]
        if own == 0:
            continue
        for i in range(first, n):
            if key[i] == own and (d <= BITS or _same_gaps(tiles, t, first, i)):
                rows[n_rows], key[i] = i, 0.0
                n_rows += 1
        count = 0
        for j in range(d):
            if math.isnan(tiles[t, j, first]):
                patterns[n_patterns, COLUMNS + count] = j
                count += 1
        patterns[n_patterns, END], patterns[n_patterns, COUNT] = n_rows, count
        n_patterns += 1
    return n_patterns


@borrowing
@piece
def _same_gaps(tiles: np.ndarray, t: int, a: int, b: int) -> bool:
    differences = 0
    for j in range(tiles.shape[1]):
        differences += math.isnan(tiles[t, j, a]) != math.isnan(tiles[t, j, b])
    return differences == 0


@borrowing
@piece
def integrate_gaps(
    centred: np.ndarray,
    base: np.ndarray,
    precision: np.ndarray,
    k: int,
    rows: np.ndarray,
    patterns: np.ndarray,
    inverse: np.ndarray,
    log_scale: np.ndarray,
) -> None:
    """Fill a tile's gaps, and take log p(gaps | seen) there from each row's `base`.

    That leaves p(seen) = p(seen, gaps) / p(gaps | seen).
    """
    start = np.intp(0)
    for p in range(len(patterns)):
        log_peak = _invert(precision, k, patterns, p, inverse)
        for a in range(np.intp(patterns[p, COUNT])):
            log_peak -= log_scale[patterns[p, COLUMNS + a]]
        for at in range(np.uint64(start), np.uint64(patterns[p, END])):
            _fill(centred, rows[at], precision, k, patterns, p, inverse)
            base[rows[at]] -= log_peak
        start = np.intp(patterns[p, END])


@borrowing
@piece
def expect_gaps(
    centred: np.ndarray,
    weighted: np.ndarray,
    precision: np.ndarray,
    k: int,
    rows: np.ndarray,
    patterns: np.ndarray,
    inverse: np.ndarray,
    gram: np.ndarray,
) -> None:
    """Fill a tile's gaps, and add their conditional covariance to gram[k].

    The line of `weighted` after the d columns holds the rows' weights.
    """
    start, d = np.intp(0), np.uint64(precision.shape[1])
    for p in range(len(patterns)):
        _invert(precision, k, patterns, p, inverse)
        mass, count = 0.0, np.intp(patterns[p, COUNT])
        for at in range(np.uint64(start), np.uint64(patterns[p, END])):
            i = rows[at]
            _fill(centred, i, precision, k, patterns, p, inverse)
            mass += weighted[d, i]
            for a in range(count):
                gap = patterns[p, COLUMNS + a]
                weighted[gap, i] = weighted[d, i] * centred[gap, i]
        for a in range(count):
            for b in range(a + 1):
                gram[k, patterns[p, COLUMNS + a], patterns[p, COLUMNS + b]] += mass * inverse[a, b]
        start = np.intp(patterns[p, END])


@borrowing
@piece
def _invert(
    precision: np.ndarray, k: int, patterns: np.ndarray, p: int, inverse: np.ndarray
) -> float:
    """Leave the conditional covariance of pattern p's gaps in `inverse` (d, d + 1), and return
    their conditional log density at its peak."""
    count = np.intp(patterns[p, COUNT])
    for a in range(count):
        for b in range(count):
            inverse[a, b] = precision[k, patterns[p, COLUMNS + a], patterns[p, COLUMNS + b]]
    log_peak = 0.0
    for a in range(count):  # Gauss-Jordan, in place
        scale = 1.0 / inverse[a, a]
        log_peak += 0.5 * math.log(inverse[a, a]) - LOG_ROOT_2PI
        inverse[a, a] = 1.0
        for c in range(count):
            inverse[a, c] *= scale
        for b in range(count):
            if b != a:
                factor, inverse[b, a] = inverse[b, a], 0.0
                for c in range(count):
                    inverse[b, c] -= factor * inverse[a, c]
    return log_peak


@borrowing
@piece
def _fill(
    centred: np.ndarray,
    i: int,
    precision: np.ndarray,
    k: int,
    patterns: np.ndarray,
    p: int,
    inverse: np.ndarray,
) -> None:
    """Replace the gaps of row i, which hold 0, by their mean given its other cells."""
    count, d = np.intp(patterns[p, COUNT]), precision.shape[1]
    if count == 1:  # most often, and quicker without the loops
        gap, pull = patterns[p, COLUMNS], 0.0
        for j in range(d):
            pull -= precision[k, gap, j] * centred[j, i]
        centred[gap, i] = inverse[0, 0] * pull
        return
    for _ in range(2):  # again for what rounding left, which an exact fit would magnify
        for a in range(count):
            gap, pull = patterns[p, COLUMNS + a], 0.0
            for j in range(d):
                pull -= precision[k, gap, j] * centred[j, i]
            inverse[a, d] = pull
        for a in range(count):
            mean = 0.0
            for b in range(count):
                mean += inverse[a, b] * inverse[b, d]
            centred[patterns[p, COLUMNS + a], i] += mean
