"""Linear experts on rows whose terms are partly hidden, and normal.

Such a row's predictor is ``mean + sd · t`` for a standard normal t, and its hidden terms move with
t by their `loadings`. The likelihood is integrated over t, and the statistics are those of
`regression` in expectation, given y. Tiles hold the hidden terms' means.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from mixtura._kernels.compile import kernel, piece
from mixtura._kernels.regression import (
    Dispersions,
    RowTerms,
    dispersions_of,
    gather,
    load_or,
    weigh,
)
from mixtura._kernels.tiles import TILE, add_gram, add_to, gram_scratch, predictor, rows_in, softmax
from mixtura._kernels.vector import LANES, exp, fma, load, load_some, log, splat, store, total

# The lines of a tile's scratch, which has a column for each of its rows with gaps. First what is
# given, and then what an integral finds:
MEAN, SD, Y, TRIALS, START = range(5)
SHIFT = 5  # the mean of t, weighted by the curvature
TILT = 6  # the derivative in sd
SPREAD, ALONG = 7, 8  # the curvature's multiples of the covariance, and of the loadings' square
TERMS = 9  # and from here, the response's terms: log density, score, curvature and so on
MOST_TERMS = 7

Experts = tuple[np.ndarray, ...]  # tiles, terms, y, trials, offset, coef and dispersion


@kernel
def set_loadings(
    starts: np.ndarray,
    places: np.ndarray,
    covariance: np.ndarray,
    coef: np.ndarray,
    sd: np.ndarray,
    loadings: np.ndarray,
) -> None:
    """Write sd (K, patterns) = √(βᵀCβ) and loadings (K, places) = Cβ / sd, for each pattern's C."""
    for k in range(len(coef)):
        cell = 0
        for pattern in range(len(starts) - 1):
            first, last, variance = starts[pattern], starts[pattern + 1], 0.0
            for a in range(first, last):
                pull = 0.0
                for b in range(first, last):
                    pull += covariance[cell] * coef[k, places[b]]
                    cell += 1
                loadings[k, a] = pull
                variance += pull * coef[k, places[a]]
            sd[k, pattern] = root = math.sqrt(max(variance, 0.0))
            factor = 1.0 / root if root > 0 else 0.0
            for a in range(first, last):
                loadings[k, a] *= factor


@kernel
def _add_hidden_moments(
    starts: np.ndarray,
    places: np.ndarray,
    covariance: np.ndarray,
    loadings: np.ndarray,
    multiples: np.ndarray,
    gram: np.ndarray,
) -> None:
    """Add each pattern's `multiples` (K, patterns, 3): of the loadings to the gradient, and of
    the covariance and the loadings' square to the curvature."""
    for k in range(len(gram)):
        cell = 0
        for pattern in range(len(starts) - 1):
            tilt, spread, along = multiples[k, pattern]
            for a in range(starts[pattern], starts[pattern + 1]):
                gram[k, -1, places[a]] += tilt * loadings[k, a]
                for b in range(starts[pattern], starts[pattern + 1]):
                    if places[b] <= places[a]:
                        square = loadings[k, a] * loadings[k, b]
                        gram[k, places[a], places[b]] += spread * covariance[cell] + along * square
                    cell += 1


def _widened(row_terms: RowTerms) -> Callable[..., None]:
    """For noise that adds to the predictor, and whose scale is the first dispersion.

    The hidden part adds to that scale's square. This is exact for normal noise. For noise that is
    normal with a random scale, it takes the hidden part to share a row's scale.
    """

    @piece
    def integrate(
        work: np.ndarray, i: int, dispersions: Dispersions, nodes: np.ndarray, steps: int
    ) -> None:
        sd, y, noise = load(work, (SD, i)), load(work, (Y, i)), dispersions[0] ** 2
        precision = 1.0 / fma(sd, sd, noise)
        own = precision * noise  # the noise's share of the variance
        log_root = log(own) * 0.5
        root, residual = exp(log_root), y - load(work, (MEAN, i))
        found = row_terms(splat(0.0), residual * root, splat(1.0), dispersions)
        for j in range(len(found)):
            store(work, (TERMS + j, i), found[j])
        hidden, square, expected = sd * sd * precision, found[3], found[4]
        store(work, (TERMS, i), found[0] + log_root)
        store(work, (TERMS + 1, i), found[1] * root)
        store(work, (TERMS + 3, i), fma(own, square, hidden * expected))
        store(work, (SHIFT, i), sd * residual * precision)
        store(work, (TILT, i), sd * precision * (square - expected))
        store(work, (SPREAD, i), splat(1.0 / noise))
        store(work, (ALONG, i), hidden * (-1.0 / noise))

    return integrate


def _by_quadrature(row_terms: RowTerms) -> Callable[..., None]:
    """Gauss-Hermite `nodes` (2, Q), moved by so many Newton `steps` to where y puts the mass."""

    @piece
    def integrate(
        work: np.ndarray, i: int, dispersions: Dispersions, nodes: np.ndarray, steps: int
    ) -> None:
        mean, sd, eta = load(work, (MEAN, i)), load(work, (SD, i)), load(work, (START, i))
        y, trials = load(work, (Y, i)), load(work, (TRIALS, i))
        centre, narrowing, count = splat(0.0), splat(1.0), nodes.shape[1]
        at_nodes = work[TERMS + MOST_TERMS :]
        for _ in range(steps):
            found = row_terms(eta, y, trials, dispersions)
            narrowing = 1.0 / fma(sd * sd, found[2], 1.0)
            centre = sd * fma(found[2], eta - mean, found[1]) * narrowing
            eta = fma(sd, centre, mean)
        log_width = log(narrowing) * 0.5
        width, size = exp(log_width), 0
        for q in range(count):
            t = fma(width, nodes[0, q], centre)
            found = row_terms(fma(sd, t, mean), y, trials, dispersions)
            store(at_nodes, (q, 0), fma(t * t, -0.5, found[0] + nodes[1, q]))
            size = len(found)
            for j in range(1, size):
                store(at_nodes, (j * count + q, 0), found[j])
        top, mass = softmax(at_nodes, 0, count, 0, LANES, splat(1.0))
        store(work, (TERMS, i), top + log(mass) + log_width)
        for j in range(1, size):
            expected = splat(0.0)
            for q in range(count):
                expected = fma(load(at_nodes, (q, 0)), load(at_nodes, (j * count + q, 0)), expected)
            store(work, (TERMS + j, i), expected)
        tilt = first = second = splat(0.0)
        for q in range(count):
            t = fma(width, nodes[0, q], centre)
            share = load(at_nodes, (q, 0)) * t
            tilt = fma(share, load(at_nodes, (count + q, 0)), tilt)
            share *= load(at_nodes, (2 * count + q, 0))
            first, second = first + share, fma(share, t, second)
        curvature = load(work, (TERMS + 2, i))
        shift = first / (curvature + 1e-290)
        store(work, (SHIFT, i), shift)
        store(work, (TILT, i), tilt)
        store(work, (SPREAD, i), curvature)
        store(work, (ALONG, i), second - shift * first - curvature)

    return integrate


class Gaps(NamedTuple):
    """What the kernels need beside those arguments that they share with `regression`."""

    rows: np.ndarray  # (m,) rising
    pattern: np.ndarray  # (m,)
    start: np.ndarray  # (m,) the predictor that would fit y
    starts: np.ndarray
    places: np.ndarray
    covariance: np.ndarray
    sd: np.ndarray
    loadings: np.ndarray
    nodes: np.ndarray
    steps: int


class GapKernels(NamedTuple):
    add_log_density: Callable[..., None]
    add_statistics: Callable[..., None]


@cache
def gap_kernels(row_terms: RowTerms, additive: bool) -> GapKernels:
    """Those of `expert_kernels`, for a block with gaps."""
    integrate = (_widened if additive else _by_quadrature)(row_terms)

    def set_terms(
        experts: Experts, gaps: Gaps, t: int, k: int, first: int, out: np.ndarray, work: np.ndarray
    ) -> int:
        """Write the terms of tile t to `out`, and its predictors to the last line. Its rows with
        gaps begin at `first`, and their count is returned."""
        tiles, terms, y, trials, offset, coef, dispersion = experts
        dispersions, size, count = dispersions_of(dispersion, k), 0, 0
        for i in range(0, rows_in(t, len(y)), LANES):
            row = t * TILE + i
            eta = predictor(tiles, t, i, terms, coef, k) + load_or(offset, row, 0.0)
            found = row_terms(eta, load_or(y, row, 0.0), load_or(trials, row, 1.0), dispersions)
            store(out, (MOST_TERMS, i), eta)
            size = len(found)
            for j in range(size):
                store(out, (j, i), found[j])
        rows, pattern, sd, start = gaps.rows, gaps.pattern, gaps.sd, gaps.start
        while first + count < len(rows) and rows[first + count] < (t + 1) * TILE:
            at = np.uint64(first + count)
            own, to = np.uint64(rows[at]), np.uint64(count)
            work[MEAN, to], work[Y, to] = out[MOST_TERMS, own % np.uint64(TILE)], y[own]
            work[SD, to] = sd[k, np.uint64(pattern[at])]
            if not additive:
                work[TRIALS, to], work[START, to] = trials[own] if len(trials) else 1.0, start[at]
            count += 1
        for i in range(0, count, LANES):
            integrate(work, i, dispersions, gaps.nodes, gaps.steps)
        for g in range(count):
            to = np.uint64(rows[first + g] - t * TILE)
            for j in range(size):
                out[j, to] = work[TERMS + j, g]
        return count

    set_terms.__qualname__ = f"{row_terms.__qualname__}.set_terms_with_gaps"
    set_terms = kernel(set_terms)

    def add_log_density(
        experts: Experts, gaps: Gaps, constant: np.ndarray, shift: float, out: np.ndarray
    ) -> None:
        tiles, _, y, _, _, coef, _ = experts
        found, work = _scratch(gaps)
        first = count = 0
        for t in range(len(tiles)):
            for k in range(len(coef)):
                count = set_terms(experts, gaps, t, k, first, found, work)
                for i in range(0, rows_in(t, len(y)), LANES):
                    row = t * TILE + i
                    add_to(out, k, row, load(found, (0, i)) + shift + load_or(constant, row, 0.0))
            first += count

    def add_statistics(
        experts: Experts, gaps: Gaps, resp: np.ndarray, gram: np.ndarray, sums: np.ndarray
    ) -> None:
        tiles, terms, y, _, _, coef, _ = experts
        multiples = np.zeros((len(coef), len(gaps.starts) - 1, 3))
        found, work = _scratch(gaps)
        width, first, count = coef.shape[1], 0, 0
        inputs, weighted = gram_scratch(width + 1), gram_scratch(width + 1)
        starts, places, loadings = gaps.starts, gaps.places, gaps.loadings
        for t in range(len(tiles)):
            rows = rows_in(t, len(y))
            for k in range(len(coef)):
                count = set_terms(experts, gaps, t, k, first, found, work)
                gather(tiles, t, rows, terms, inputs)
                for g in range(count):
                    row, pattern = gaps.rows[first + g], np.uint64(gaps.pattern[first + g])
                    weight, shift, to = resp[k, row], work[SHIFT, g], np.uint64(row - t * TILE)
                    multiples[k, pattern, 0] += weight * (
                        work[TILT, g] - shift * work[TERMS + 1, g]
                    )
                    multiples[k, pattern, 1] += weight * work[SPREAD, g]
                    multiples[k, pattern, 2] += weight * work[ALONG, g]
                    for a in range(starts[pattern], starts[pattern + np.uint64(1)]):
                        inputs[np.uint64(places[a]), to] += shift * loadings[k, a]
                for i in range(0, rows, LANES):
                    weights = load_some(resp, (k, t * TILE + i), rows - i)
                    weigh(inputs, width, i, weights * load(found, (2, i)), weighted)
                    store(weighted, (width, i), weights * load(found, (1, i)))
                add_gram(weighted, inputs, rows, gram, k)
                for j in range(sums.shape[1]):
                    lanes = splat(0.0)
                    for i in range(0, rows, LANES):
                        weights = load_some(resp, (k, t * TILE + i), rows - i)
                        lanes = fma(weights, load(found, (3 + j, i)), lanes)
                    sums[k, j] += total(lanes)
            first += count
        _add_hidden_moments(starts, places, gaps.covariance, loadings, multiples, gram)

    functions: list[Callable[..., None]] = [add_log_density, add_statistics]
    for function in functions:
        function.__qualname__ = f"{row_terms.__qualname__}.{function.__name__}_with_gaps"
    return GapKernels(*map(kernel, functions))


@piece
def _scratch(gaps: Gaps) -> tuple[np.ndarray, np.ndarray]:
    lines = TERMS + MOST_TERMS * (1 + gaps.nodes.shape[1])
    return np.zeros((MOST_TERMS + 1, TILE)), np.zeros((lines, TILE))
