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
    weigh_expert,
)
from mixtura._kernels.tiles import TILE, add_gram, gram_scratch, predictor, rows_in, softmax
from mixtura._kernels.vector import (
    LANES,
    Vector,
    empty,
    exp,
    fma,
    load,
    load_some,
    log,
    splat,
    store,
    total,
    zeros,
)

# The lines of what an integral finds.
SHIFT = 0  # the mean of t, weighted by the curvature
TILT = 1  # the derivative in sd
SPREAD, ALONG = 2, 3  # the curvature's multiples of the covariance, and of the loadings' square
TERMS = 4  # and from here, the response's own: log density, score, curvature and so on
MOST_TERMS = 7


class Layout(NamedTuple):
    """Which terms are hidden in each of m rows, and how those vary."""

    pattern: np.ndarray  # (m,)
    starts: np.ndarray  # (patterns + 1,) in `places`
    places: np.ndarray  # of each pattern's terms among the coefficients
    covariance: np.ndarray  # each pattern's matrix, end to end


class Outcomes(NamedTuple):
    """Each is (m,). Trials and offset may be empty."""

    y: np.ndarray
    trials: np.ndarray
    offset: np.ndarray
    start: np.ndarray  # the predictor that would fit y


# A vector of rows: their predictors' mean and sd, all outcomes, their place, and the dispersions.
Rows = tuple[Vector, Vector, Outcomes, int, Dispersions]


class Rule(NamedTuple):
    """Gauss-Hermite nodes, which so many Newton steps move to where y puts the mass."""

    nodes: np.ndarray
    log_weights: np.ndarray  # over the normal density at the nodes
    steps: int


@kernel
def set_loadings(gaps: Layout, coef: np.ndarray, sd: np.ndarray, loadings: np.ndarray) -> None:
    """Write sd (K, patterns) = √(βᵀCβ) and loadings (K, places) = Cβ / sd, for each pattern's C."""
    _, starts, places, covariance = gaps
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


def _widened(row_terms: RowTerms) -> Callable[..., None]:
    """For noise that adds to the predictor, and whose scale is the first dispersion.

    The hidden part adds to that scale's square. This is exact for normal noise. For noise that is
    normal with a random scale, it takes the hidden part to share a row's scale.
    """

    @piece
    def integrate(rows: Rows, rule: Rule, at_nodes: np.ndarray, out: np.ndarray) -> None:
        mean, sd, outcomes, row, dispersions = rows
        noise, residual = dispersions[0] ** 2, load_or(outcomes.y, row, 0.0) - mean
        precision = 1.0 / fma(sd, sd, noise)
        own, hidden = precision * noise, precision * sd * sd  # their shares of the variance
        log_root = log(own) * 0.5
        root = exp(log_root)
        found = row_terms(splat(0.0), residual * root, splat(1.0), dispersions)
        for j in range(len(found)):
            store(out, (TERMS + j, row), found[j])
        square, expected = found[3], found[4]
        store(out, (TERMS, row), found[0] + log_root)
        store(out, (TERMS + 1, row), found[1] * root)
        store(out, (TERMS + 3, row), fma(own, square, hidden * expected))
        store(out, (SHIFT, row), sd * residual * precision)
        store(out, (TILT, row), sd * precision * (square - expected))
        store(out, (SPREAD, row), splat(1.0 / noise))
        store(out, (ALONG, row), hidden * (-1.0 / noise))

    return integrate


def _by_quadrature(row_terms: RowTerms) -> Callable[..., None]:
    @piece
    def integrate(rows: Rows, rule: Rule, at_nodes: np.ndarray, out: np.ndarray) -> None:
        mean, sd, outcomes, row, dispersions = rows
        y, trials = load_or(outcomes.y, row, 0.0), load_or(outcomes.trials, row, 1.0)
        eta, centre, narrowing = load_or(outcomes.start, row, 0.0), splat(0.0), splat(1.0)
        for _ in range(rule.steps):
            found = row_terms(eta, y, trials, dispersions)
            narrowing = 1.0 / fma(sd * sd, found[2], 1.0)
            centre = sd * fma(found[2], eta - mean, found[1]) * narrowing
            eta = fma(sd, centre, mean)
        log_width = log(narrowing) * 0.5
        width, size, count = exp(log_width), 0, len(rule.nodes)
        for q in range(count):
            t = fma(width, rule.nodes[q], centre)
            found = row_terms(fma(sd, t, mean), y, trials, dispersions)
            store(at_nodes, (q, 0), fma(t * t, -0.5, found[0] + rule.log_weights[q]))
            size = len(found)
            for j in range(1, size):
                store(at_nodes, (j * count + q, 0), found[j])
        top, mass = softmax(at_nodes, 0, count, 0, LANES, splat(1.0))
        store(out, (TERMS, row), top + log(mass) + log_width)
        for j in range(1, size):
            expected = splat(0.0)
            for q in range(count):
                expected = fma(load(at_nodes, (q, 0)), load(at_nodes, (j * count + q, 0)), expected)
            store(out, (TERMS + j, row), expected)
        tilt = first = second = splat(0.0)
        for q in range(count):
            t = fma(width, rule.nodes[q], centre)
            share = load(at_nodes, (q, 0)) * t
            tilt = fma(share, load(at_nodes, (count + q, 0)), tilt)
            share *= load(at_nodes, (2 * count + q, 0))
            first, second = first + share, fma(share, t, second)
        curvature = load(out, (TERMS + 2, row))
        shift = first / (curvature + 1e-290)
        store(out, (SHIFT, row), shift)
        store(out, (TILT, row), tilt)
        store(out, (SPREAD, row), curvature)
        store(out, (ALONG, row), second - shift * first - curvature)

    return integrate


@cache
def integrator(row_terms: RowTerms, additive: bool) -> Callable[..., None]:
    """The one kernel that a response needs for rows with gaps."""
    integrate = (_widened if additive else _by_quadrature)(row_terms)

    def set_integrals(
        tiles: np.ndarray,
        terms: np.ndarray,
        outcomes: Outcomes,
        coef: np.ndarray,
        dispersion: np.ndarray,
        sd: np.ndarray,
        rule: Rule,
        out: np.ndarray,
    ) -> None:
        """Shapes: sd (K, m), and out (K, lines, m rounded up to whole vectors)."""
        at_nodes, m = empty((MOST_TERMS * len(rule.nodes), LANES)), sd.shape[1]
        for t in range(len(tiles)):
            for k in range(len(coef)):
                dispersions, own = dispersions_of(dispersion, k), out[k]
                for i in range(0, rows_in(t, m), LANES):
                    row = t * TILE + i
                    offset = load_or(outcomes.offset, row, 0.0)
                    mean = predictor(tiles, t, i, terms, coef, k) + offset
                    spread = load_some(sd, (k, row), m - row)
                    integrate((mean, spread, outcomes, row, dispersions), rule, at_nodes, own)

    set_integrals.__qualname__ = f"{row_terms.__qualname__}.set_integrals"
    return kernel(set_integrals)


@kernel
def add_expected_statistics(
    tiles: np.ndarray,
    terms: np.ndarray,
    gaps: Layout,
    loadings: np.ndarray,
    found: np.ndarray,
    resp: np.ndarray,
    gram: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to the `gram` and `sums` of `regression`, from what the integrals have `found`.

    Each row's hidden terms are moved to where y puts them. What they still vary by is summed for
    each pattern, and added at the end.
    """
    patterns, starts, places, _ = gaps
    width = len(terms) + 1
    inputs, weighted = gram_scratch(width + 1), gram_scratch(width + 1)
    multiples = zeros((len(resp), len(starts) - 1, 3))
    for t in range(len(tiles)):
        rows, first = rows_in(t, len(patterns)), t * TILE
        for k in range(len(resp)):
            gather(tiles, t, rows, terms, inputs)
            for at in range(np.uint64(rows)):
                row = np.uint64(first) + at
                pattern = np.uint64(patterns[row])
                weight, shift = resp[k, row], found[k, SHIFT, row]
                tilt = found[k, TILT, row] - shift * found[k, TERMS + 1, row]
                multiples[k, pattern, 0] += weight * tilt
                multiples[k, pattern, 1] += weight * found[k, SPREAD, row]
                multiples[k, pattern, 2] += weight * found[k, ALONG, row]
                for a in range(
                    np.uint64(starts[pattern]), np.uint64(starts[pattern + np.uint64(1)])
                ):
                    inputs[np.uint64(places[a]), at] += shift * loadings[k, a]
            for i in range(0, rows, LANES):
                weights = load_some(resp, (k, first + i), rows - i)
                score = weights * load(found, (k, TERMS + 1, first + i))
                curvature = weights * load(found, (k, TERMS + 2, first + i))
                weigh_expert(inputs, width, i, curvature, score, weighted)
            add_gram(weighted, inputs, rows, gram, k)
            for j in range(sums.shape[1]):
                lanes = splat(0.0)
                for i in range(0, rows, LANES):
                    weights = load_some(resp, (k, first + i), rows - i)
                    lanes = fma(weights, load(found, (k, TERMS + 3 + j, first + i)), lanes)
                sums[k, j] += total(lanes)
    _add_variation(gaps, loadings, multiples, gram)


@piece
def _add_variation(
    gaps: Layout, loadings: np.ndarray, multiples: np.ndarray, gram: np.ndarray
) -> None:
    """Add each pattern's `multiples` (K, patterns, 3): of the loadings to the gradient, and of
    the covariance and the loadings' square to the curvature."""
    _, starts, places, covariance = gaps
    for k in range(len(gram)):
        cell = 0
        for pattern in range(len(starts) - 1):
            spread, along = multiples[k, pattern, 1], multiples[k, pattern, 2]
            for a in range(starts[pattern], starts[pattern + 1]):
                gram[k, -1, places[a]] += multiples[k, pattern, 0] * loadings[k, a]
                for b in range(starts[pattern], starts[pattern + 1]):
                    if places[b] <= places[a]:
                        square = loadings[k, a] * loadings[k, b]
                        gram[k, places[a], places[b]] += spread * covariance[cell] + along * square
                    cell += 1
