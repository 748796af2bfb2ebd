"""A Gaussian's NaN cells given the rest of their row.

Rows with the same gaps share an inverse, and those of them that lie in one register are filled at
once. A search's rows are sorted so that most do.
"""

import math
from typing import NamedTuple

import numpy as np

from mixtura._kernels.compile import allocating, piece
from mixtura._kernels.special import LOG_ROOT_2PI
from mixtura._kernels.tiles import TILE
from mixtura._kernels.vector import (
    SHORT,
    Vector,
    empty,
    entry,
    fma,
    if_less,
    load_short,
    splat_short,
    store,
    total,
    zeros,
)

# A line of the table of patterns: where its registers end, how many gaps it has, and their columns.
END, COUNT, COLUMNS = 0, 1, 2
ILL = 1e3  # times that other gaps inflate the variance of one
BITS = 40  # columns that a key tells apart


class Gaps(NamedTuple):
    """Room for those of one tile."""

    owner: np.ndarray  # (TILE,) each row's pattern, or -1
    starts: np.ndarray  # (TILE,) of the registers that hold each pattern's rows
    patterns: np.ndarray  # (TILE, COLUMNS + d)
    inverse: np.ndarray  # (d, d) of one pattern
    pulls: np.ndarray  # (d, SHORT)


@allocating
def gap_scratch(d: int) -> Gaps:
    starts, patterns = np.empty(TILE, np.uint32), np.empty((TILE, COLUMNS + d), np.uint32)
    return Gaps(empty((TILE,)), starts, patterns, empty((d, d)), empty((d, SHORT)))


@allocating
def list_gaps(tiles: np.ndarray, t: int, n: int, gaps: Gaps) -> int:
    """List the patterns among tile t's n rows, and count them."""
    owner, starts, patterns = gaps.owner, gaps.starts, gaps.patterns
    for i in range(TILE):
        owner[i] = -1.0
    d, key = tiles.shape[1], zeros((n,))  # equal for equal gaps, and 0 for none
    for j in range(d):
        bit = float(1 << j % BITS)
        for i in range(n):
            key[i] += bit * math.isnan(tiles[t, j, i])
    n_starts = n_patterns = 0
    for first in range(n):
        own = key[first]
        if own == 0:
            continue
        latest = -1
        for i in range(first, n):
            if key[i] == own and (d <= BITS or _same_gaps(tiles, t, first, i)):
                owner[i], key[i] = n_patterns, 0.0
                if i - i % SHORT != latest:
                    starts[n_starts] = latest = i - i % SHORT
                    n_starts += 1
        count = 0
        for j in range(d):
            if math.isnan(tiles[t, j, first]):
                patterns[n_patterns, COLUMNS + count] = j
                count += 1
        patterns[n_patterns, END], patterns[n_patterns, COUNT] = n_starts, count
        n_patterns += 1
    return n_patterns


@piece
def _same_gaps(tiles: np.ndarray, t: int, a: int, b: int) -> bool:
    differences = 0
    for j in range(tiles.shape[1]):
        differences += math.isnan(tiles[t, j, a]) != math.isnan(tiles[t, j, b])
    return differences == 0


@piece
def integrate_gaps(
    centred: np.ndarray,
    base: np.ndarray,
    precision: np.ndarray,
    k: int,
    gaps: Gaps,
    n_patterns: int,
    log_scale: np.ndarray,
) -> None:
    """Fill a tile's gaps, and take log p(gaps | seen) there from each row's `base`.

    That leaves p(seen) = p(seen, gaps) / p(gaps | seen).
    """
    start = np.intp(0)
    for p in range(n_patterns):
        log_peak, rounds = _invert(precision, k, gaps, p)
        end = np.intp(entry(gaps.patterns, (p, END)))
        for a in range(_count(gaps, p)):
            log_peak -= entry(log_scale, (_column(gaps, p, a),))
        for at in range(start, end):
            i = entry(gaps.starts, (at,))
            _fill(centred, i, precision, k, gaps, p, rounds)
            store(base, (i,), load_short(base, (i,)) - _own(gaps, p, i, splat_short(log_peak)))
        start = end


@piece
def expect_gaps(
    centred: np.ndarray,
    weighted: np.ndarray,
    precision: np.ndarray,
    k: int,
    gaps: Gaps,
    n_patterns: int,
    gram: np.ndarray,
) -> None:
    """Fill a tile's gaps, and add their conditional covariance to gram[k].

    The line of `weighted` after the d columns holds the rows' weights.
    """
    start, d = np.intp(0), precision.shape[1]
    for p in range(n_patterns):
        rounds = _invert(precision, k, gaps, p)[1]
        mass, end = splat_short(0.0), np.intp(entry(gaps.patterns, (p, END)))
        for at in range(start, end):
            i = entry(gaps.starts, (at,))
            _fill(centred, i, precision, k, gaps, p, rounds)
            weight = load_short(weighted, (d, i))
            mass += _own(gaps, p, i, weight)
            for a in range(_count(gaps, p)):
                cells = _column(gaps, p, a), i
                store(weighted, cells, weight * load_short(centred, cells))
        rows = total(mass)
        for a in range(_count(gaps, p)):
            for b in range(a + 1):
                gram[k, _column(gaps, p, a), _column(gaps, p, b)] += rows * gaps.inverse[a, b]
        start = end


@piece
def _count(gaps: Gaps, p: int) -> int:
    return np.intp(entry(gaps.patterns, (p, COUNT)))  # type: ignore[return-value]


@piece
def _column(gaps: Gaps, p: int, a: int) -> int:
    return entry(gaps.patterns, (p, COLUMNS + a))


@piece
def _own(gaps: Gaps, p: int, i: int, values: Vector) -> Vector:
    """0 in those of the rows from i that have another pattern."""
    apart = load_short(gaps.owner, (i,)) - p
    return if_less(apart * apart, 0.5, values, 0.0)


@piece
def _invert(precision: np.ndarray, k: int, gaps: Gaps, p: int) -> tuple[float, int]:
    """Leave the conditional covariance of pattern p's gaps in `inverse`. Return their conditional
    log density at its peak, and the rounds that filling them takes: where they nearly determine
    each other, a second for what rounding left, which an exact fit would magnify."""
    count, inverse = _count(gaps, p), gaps.inverse
    for a in range(count):
        for b in range(count):
            inverse[a, b] = entry(precision, (k, _column(gaps, p, a), _column(gaps, p, b)))
    log_peak, product, rounds = -count * LOG_ROOT_2PI, 1.0, 1
    for a in range(count):  # Gauss-Jordan, in place
        scale, product = 1.0 / inverse[a, a], product * inverse[a, a]
        column = _column(gaps, p, a)
        rounds = 2 if entry(precision, (k, column, column)) * scale > ILL else rounds
        if a == count - 1 or not 1e-100 < product < 1e100:
            log_peak, product = log_peak + 0.5 * math.log(product), 1.0
        inverse[a, a] = 1.0
        for c in range(count):
            inverse[a, c] *= scale
        for b in range(count):
            if b != a:
                factor, inverse[b, a] = inverse[b, a], 0.0
                for c in range(count):
                    inverse[b, c] -= factor * inverse[a, c]
    return log_peak, rounds


@piece
def _fill(
    centred: np.ndarray, i: int, precision: np.ndarray, k: int, gaps: Gaps, p: int, rounds: int
) -> None:
    """Replace pattern p's gaps in the rows from i, which hold 0, by their mean given the rest."""
    count = _count(gaps, p)
    for _ in range(rounds):
        for a in range(count):
            pull = splat_short(0.0)
            for j in range(precision.shape[1]):
                weight = entry(precision, (k, _column(gaps, p, a), j))
                pull = fma(load_short(centred, (j, i)), weight, pull)
            store(gaps.pulls, (a, 0), pull)
        for a in range(count):
            excess = splat_short(0.0)
            for b in range(count):
                excess = fma(load_short(gaps.pulls, (b, 0)), entry(gaps.inverse, (a, b)), excess)
            cells = _column(gaps, p, a), i
            store(centred, cells, load_short(centred, cells) - _own(gaps, p, i, excess))
