"""The layout that the mixture kernels read, and the sums that they share.

``tiles[t, j, i]`` is term j of row ``t * TILE + i``, with zeros past the last row. One tile stays
in cache while every component visits it, and vectors run across its rows. Arrays that are not
tiles, such as (K, n) responsibilities, have no padding.
"""

import numpy as np

from mixtura._kernels.compile import allocating, borrowing, compact, kernel, piece
from mixtura._kernels.vector import (
    CACHE_LINE,
    LANES,
    SHORT,
    Vector,
    empty,
    entry,
    exp,
    fma,
    if_less,
    lane_numbers,
    load,
    load_short,
    load_some,
    log,
    maximum,
    minimum,
    prefetch,
    splat,
    splat_short,
    store,
    store_some,
    total,
    zeros,
)

TILE = 15 * LANES  # an odd multiple, so that a tile's terms spread over all the cache's sets
PANEL = 24 * SHORT  # terms of a wide Gram matrix that are kept in cache together


@piece
def lesser(a: int, b: int) -> int:
    """Numba compiles its own `min` anew for every constant."""
    return a if a < b else b


@piece
def rows_in(t: int, n: int) -> int:
    return lesser(TILE, n - t * TILE)


@compact
def pack(
    cells: np.ndarray,
    n: int,
    step: int,
    origin: np.ndarray,
    center: np.ndarray,
    factor: np.ndarray,
) -> np.ndarray:
    """Tiles of ``(cells[origin[j] + step * row] - center[j]) * factor[j]``, for n rows."""
    tiles = empty((-(-n // TILE), len(origin), TILE))
    for t in range(len(tiles)):
        rows = rows_in(t, n)
        strip = LANES if step > 1 else TILE  # so that the table is read in its own order
        for start in range(0, rows, strip):
            end = lesser(start + strip, rows)
            for j in range(len(origin)):
                first, shift, stretch = origin[j] + step * t * TILE, center[j], factor[j]
                for i in range(start, end if step == 1 else 0, LANES):
                    x = load_some(cells, (first + i,), rows - i)
                    store(tiles, (t, j, i), (x - shift) * stretch)
                for i in range(start, 0 if step == 1 else end):
                    tiles[t, j, np.uint64(i)] = (
                        entry(cells, (first + step * i,)) - shift
                    ) * stretch
        for j in range(len(origin) if rows < TILE else 0):
            for i in range(rows, TILE):
                tiles[t, j, i] = 0.0
    return tiles


@borrowing
@compact
def extremes(tiles: np.ndarray, n: int, low: np.ndarray, high: np.ndarray) -> None:
    """Lower `low` and raise `high`, both (p, LANES), to each term's values that are not NaN."""
    for t in range(len(tiles)):
        rows = rows_in(t, n)
        whole = rows - rows % LANES
        for j in range(tiles.shape[1]):
            least, most = load(low, (j, 0)), load(high, (j, 0))
            for i in range(0, whole, LANES):
                values = load(tiles, (t, j, i))
                least, most = minimum(least, values), maximum(most, values)
            for i in range(whole, rows):
                least, most = minimum(least, tiles[t, j, i]), maximum(most, tiles[t, j, i])
            store(low, (j, 0), least)
            store(high, (j, 0), most)


@piece
def read_ahead(tiles: np.ndarray, t: int, i: int) -> None:
    """While the rows from i are worked on, fetch as large a part of the next tile.

    The processor does not foresee that by itself, since a tile is not read in its order.
    """
    start = ((t + 1) * TILE + i) * tiles.shape[1]
    for cell in range(0, LANES * tiles.shape[1], CACHE_LINE // 8):
        prefetch(tiles, start + cell)


@piece
def predictor(
    tiles: np.ndarray, t: int, i: int, terms: np.ndarray, coef: np.ndarray, k: int
) -> Vector:
    """``coef[k, 0] + coef[k, 1:] · x[terms]`` for the rows from i of tile t."""
    value = splat(coef[k, 0])
    for j in range(len(terms)):
        value = fma(load(tiles, (t, entry(terms, (j,)), i)), entry(coef, (k, j + 1)), value)
    return value


@piece
def add_to(out: np.ndarray, k: int, row: int, values: Vector) -> None:
    left = out.shape[1] - row
    store_some(out, (k, row), left, load_some(out, (k, row), left) + values)


@borrowing
@compact
def add_linear(tiles: np.ndarray, terms: np.ndarray, coef: np.ndarray, out: np.ndarray) -> None:
    """Add each linear predictor to `out`. Shapes: terms (p,), coef (K, 1 + p), out (K, n)."""
    for t in range(len(tiles)):
        for k in range(len(coef)):
            for i in range(0, rows_in(t, out.shape[1]), LANES):
                add_to(out, k, t * TILE + i, predictor(tiles, t, i, terms, coef, k))


@piece
def copy_rows(
    source: np.ndarray, k: int, first: int, rows: int, target: np.ndarray, j: int
) -> bool:
    """Copy source[k] from `first` to target[j], padded with zeros to whole vectors.

    Returns whether any of it is not 0: among many components, most have no share in a tile.
    """
    size = splat(0.0)
    for i in range(0, rows, LANES):
        values = load_some(source, (k, first + i), rows - i)
        store(target, (j, i), values)
        size += maximum(values, 0.0 - values)
    return total(size) != 0


@kernel
def add_weighted_sums(tiles: np.ndarray, resp: np.ndarray, sums: np.ndarray) -> None:
    """Add Σ resp[k] · [1, x] to sums[k]. Shapes: resp (K, n), sums (K, 1 + p)."""
    weights = empty((1, TILE))
    for t in range(len(tiles)):
        rows = rows_in(t, resp.shape[1])
        for k in range(len(resp)):
            copy_rows(resp, k, t * TILE, rows, weights, 0)
            for j in range(sums.shape[1]):
                value = splat(0.0)
                for i in range(0, rows, LANES):
                    term = load(tiles, (t, j - 1, i)) if j else splat(1.0)
                    value = fma(load(weights, (0, i)), term, value)
                sums[k, j] += total(value)


@allocating
def gram_scratch(size: int) -> np.ndarray:
    """Zeros for one side of `add_gram`, with room for `size` terms."""
    return zeros((-(-size // 3) * 3, TILE))


@piece
def add_gram(left: np.ndarray, right: np.ndarray, rows: int, gram: np.ndarray, k: int) -> None:
    """Add the lower triangle of ``left @ right.T`` over the first `rows` rows to gram[k].

    It works on 3 × 3 blocks, whose nine sums stay in registers.
    """
    size = gram.shape[1]
    for panel in range(0, size, PANEL):
        for a in range(panel, size, 3):
            for b in range(panel, lesser(a + 1, panel + PANEL), 3):
                s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = splat_short(0.0)
                for i in range(0, rows, SHORT):
                    r0 = load_short(right, (b, i))
                    r1 = load_short(right, (b + 1, i))
                    r2 = load_short(right, (b + 2, i))
                    w = load_short(left, (a, i))
                    s00, s01, s02 = fma(w, r0, s00), fma(w, r1, s01), fma(w, r2, s02)
                    w = load_short(left, (a + 1, i))
                    s10, s11, s12 = fma(w, r0, s10), fma(w, r1, s11), fma(w, r2, s12)
                    w = load_short(left, (a + 2, i))
                    s20, s21, s22 = fma(w, r0, s20), fma(w, r1, s21), fma(w, r2, s22)
                _add_three(gram, k, a, b, s00, s01, s02)
                _add_three(gram, k, a + 1, b, s10, s11, s12)
                _add_three(gram, k, a + 2, b, s20, s21, s22)


@piece
def _add_three(
    gram: np.ndarray, k: int, a: int, b: int, first: Vector, second: Vector, third: Vector
) -> None:
    row, column = np.uint64(a), np.uint64(b)  # unsigned, to skip the test for a negative index
    if a < gram.shape[1]:
        gram[k, row, column] += total(first)
        if b + 1 <= a:
            gram[k, row, column + np.uint64(1)] += total(second)
        if b + 2 <= a:
            gram[k, row, column + np.uint64(2)] += total(third)


@piece
def softmax(
    scores: np.ndarray, first: int, size: int, i: int, count: int, weight: Vector
) -> tuple[Vector, Vector]:
    """Turn ``scores[first : first + size, i : i + count]`` into `weight` times its softmax.

    The log of the sum of the exponentials is ``top + log(mass)``, and those two are returned.
    """
    top = load_some(scores, (first, i), count)
    for k in range(first + 1, first + size):
        top = maximum(top, load_some(scores, (k, i), count))
    mass = splat(0.0)
    for k in range(first, first + size):
        share = exp(load_some(scores, (k, i), count) - top)
        store_some(scores, (k, i), count, share)
        mass += share
    factor = weight / mass
    for k in range(first, first + size):
        store_some(scores, (k, i), count, load_some(scores, (k, i), count) * factor)
    return top, mass


@piece
def normalise_tile(
    scores: np.ndarray,
    place: tuple[int, int],
    size: int,
    rows: int,
    weight: np.ndarray,
    first: int,
    by_row: np.ndarray,
) -> Vector:
    """Bayes' rule on the `size` × `rows` scores from a `place`, whose weights start at `first`.

    Returns the log-likelihood, spread over the lanes. See `normalise`.
    """
    line, column = place
    sums, product = splat(0.0), splat(1.0)  # of masses from 1 to K: one log serves them all
    for i in range(0, rows, LANES):
        left = rows - i
        w = (
            load_some(weight, (first + i,), left)
            if len(weight)
            else if_less(lane_numbers(), left, 1.0, 0.0)
        )
        top, mass = softmax(scores, line, size, column + i, left, w)
        if len(weight) or by_row.size or left < LANES:
            top += log(mass)
        else:
            product *= mass
        sums = fma(w, top, sums)
        if by_row.size:
            store_some(by_row, (line // size, first + i), left, top)
    return sums + log(product)


@borrowing
@compact
def normalise(
    scores: np.ndarray, weight: np.ndarray, totals: np.ndarray, by_row: np.ndarray
) -> None:
    """Bayes' rule, in place: log joint densities become weighted responsibilities.

    Shapes: scores (S · K, n) for S runs; weight (n,), or empty for ones. Each run's log-likelihood
    goes to totals (S,), and each row's to by_row (S, n) unless that is empty.
    """
    size, n = len(scores) // len(totals), scores.shape[1]
    for run in range(len(totals)):
        sums = splat(0.0)
        for first in range(0, n, TILE):
            rows = lesser(TILE, n - first)
            sums += normalise_tile(scores, (run * size, first), size, rows, weight, first, by_row)
        totals[run] = total(sums)
