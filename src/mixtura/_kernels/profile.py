"""Each class's moments, from one reading of a block."""

import numpy as np

from mixtura._kernels.compile import kernel, piece
from mixtura._kernels.gaussian import add_full_moments
from mixtura._kernels.tiles import TILE, rows_in
from mixtura._kernels.vector import (
    LANES,
    fma,
    if_missing,
    least_of,
    load,
    load_some,
    maximum,
    minimum,
    splat,
    total,
)

ANCHOR, WEIGHT, MEAN, SCATTER, LOW, HIGH, SKEW, KURTOSIS = range(8)


@kernel
def describe_classes(
    cells: np.ndarray,
    steps: tuple[int, int],
    codes: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    moments: np.ndarray,
    gram: np.ndarray,
) -> None:
    """Write each class's rows and weight to sizes (2, C) and its moments (8, C, d).

    Column j of row i is ``cells[j * steps[0] + i * steps[1]]``; `weights` is empty for ones.
    The mean is given from an anchor, and unless `gram` is empty it gets the lower triangles
    (C, d + 1, d + 1) of the products about the anchors, or their sum if it has room for only one.
    All three arrive as zeros.
    """
    n_classes, d = moments.shape[1:]
    ends = np.zeros(n_classes + 1, np.intp)
    for code in codes:
        ends[code + 1] += 1
    largest = 0
    for k in range(n_classes):
        largest = max(largest, ends[k + 1])
        ends[k + 1] += ends[k]
    order = np.empty(len(codes), np.intp)
    for i in range(len(codes)):
        order[ends[codes[i]]] = i
        ends[codes[i]] += 1

    room = np.empty((-(-largest // TILE), d, TILE))
    for k in range(n_classes):
        rows = order[ends[k - 1] if k else 0 : ends[k]]
        tiles, resp = room[: -(-len(rows) // TILE)], np.empty((1, len(rows)))
        weight = 0.0
        for i in range(len(rows)):
            resp[0, i] = weights[rows[i]] if len(weights) else 1.0
            weight += resp[0, i]
        sizes[0, k], sizes[1, k] = len(rows), weight
        _gather(cells, steps, rows, tiles)
        for j in range(d):
            _locate(tiles, j, resp, moments, k)
            _describe(tiles, j, resp, moments, k)
        if len(gram) and len(rows):
            own = min(k, len(gram) - 1)
            add_full_moments(tiles, moments[ANCHOR, k : k + 1], None, resp, gram[own : own + 1])


@piece
def _gather(cells: np.ndarray, steps: tuple[int, int], rows: np.ndarray, tiles: np.ndarray) -> None:
    """Tiles of the `rows`. The last is repeated to fill a vector, which sets no new extreme."""
    across, last = np.uint64(steps[0]), len(rows) - 1
    for t in range(len(tiles)):
        for pair in range(0, -(-rows_in(t, len(rows)) // LANES) * LANES, 2):
            i, next_i = np.uint64(pair), np.uint64(pair + 1)
            first = np.uint64(rows[min(t * TILE + pair, last)] * steps[1])
            second = np.uint64(rows[min(t * TILE + pair + 1, last)] * steps[1])
            for j in range(tiles.shape[1]):
                step = np.uint64(j) * across
                tiles[t, j, i], tiles[t, j, next_i] = cells[first + step], cells[second + step]


@piece
def _locate(tiles: np.ndarray, j: int, resp: np.ndarray, moments: np.ndarray, k: int) -> None:
    """Column j's weight and extremes, and an anchor near its mean: exactly on it, if constant."""
    count = first = splat(0.0)
    least, most = splat(np.inf), splat(-np.inf)
    for t in range(len(tiles)):
        rows = rows_in(t, resp.shape[1])
        for i in range(0, rows, LANES):
            x = load(tiles, (t, j, i))
            least, most = minimum(least, x), maximum(most, x)
            weight = if_missing(x, 0.0, load_some(resp, (0, t * TILE + i), rows - i))
            count += weight
            first = fma(weight, if_missing(x, 0.0, x), first)
    low, high = least_of(least), -least_of(0.0 - most)
    moments[WEIGHT, k, j], moments[LOW, k, j], moments[HIGH, k, j] = total(count), low, high
    if low <= high:
        moments[ANCHOR, k, j] = min(max(total(first) / total(count), low), high)


@piece
def _describe(tiles: np.ndarray, j: int, resp: np.ndarray, moments: np.ndarray, k: int) -> None:
    """Column j's moments about its anchor, taken in units of its range so that none overflows."""
    span, anchor = moments[HIGH, k, j] - moments[LOW, k, j], moments[ANCHOR, k, j]
    if not span > 1e-300:
        return
    unit = 1.0 / span
    first = second = third = fourth = splat(0.0)
    for t in range(len(tiles)):
        rows = rows_in(t, resp.shape[1])
        for i in range(0, rows, LANES):
            z = (load(tiles, (t, j, i)) - anchor) * unit
            z = if_missing(z, 0.0, z)
            term = load_some(resp, (0, t * TILE + i), rows - i) * z
            first += term
            term *= z
            second += term
            term *= z
            third += term
            fourth = fma(term, z, fourth)
    weight = moments[WEIGHT, k, j]
    shift, square = total(first) / weight, total(second) / weight
    moments[MEAN, k, j] = shift * span
    moments[SCATTER, k, j] = max(square - shift * shift, 0.0) * weight * span * span
    if square > 1e-150:
        moments[SKEW, k, j] = total(third) / weight / (square * np.sqrt(square))
        moments[KURTOSIS, k, j] = total(fourth) / weight / (square * square)


@kernel
def add_shape(part: np.ndarray, whole: np.ndarray, shape: np.ndarray) -> None:
    """Add what a part of some rows gives to their skew and kurtosis, in shape (2, C, d).

    `part` (5, C, d) is its weight, mean, scatter, skew and kurtosis, and `whole` their first three.
    """
    for k in range(part.shape[1]):
        for j in range(part.shape[2]):
            if part[0, k, j] > 0 and whole[2, k, j] > 0:
                share, variance = part[0, k, j] / whole[0, k, j], whole[2, k, j] / whole[0, k, j]
                gap = (part[1, k, j] - whole[1, k, j]) / np.sqrt(variance)
                second = part[2, k, j] / part[0, k, j] / variance
                third = part[3, k, j] * second * np.sqrt(second)
                fourth = part[4, k, j] * second * second
                shape[0, k, j] += share * (third + gap * (3 * second + gap * gap))
                shape[1, k, j] += share * (
                    fourth + gap * (4 * third + gap * (6 * second + gap * gap))
                )
