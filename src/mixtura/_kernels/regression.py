"""Linear experts and softmax gates: log densities, gradients and curvatures.

Coefficients are (K, 1 + p) with the intercept first, and `terms` (p,) picks their rows of a tile.
`y`, `trials` and `offset` are (n,); the last two may be empty, for ones and zeros.
"""

import numpy as np

from mixtura._kernels.compile import kernel, piece
from mixtura._kernels.tiles import TILE, add_gram, add_to, gram_scratch, predictor, rows_in, softmax
from mixtura._kernels.vector import (
    LANES,
    Vector,
    exp,
    fma,
    if_less,
    load,
    load_some,
    log,
    minimum,
    splat,
    store,
    store_some,
    total,
)

GAUSSIAN, BINOMIAL, POISSON = range(3)
LARGEST_LOG_RATE = 300.0  # beyond any count, and its square is still finite


@piece
def _load_or(values: np.ndarray, row: int, default: float) -> Vector:
    return load_some(values, (row,), len(values) - row) if len(values) else splat(default)


@piece
def _row_terms(
    response: int, eta: Vector, y: Vector, trials: Vector
) -> tuple[Vector, Vector, Vector]:
    """The log density without its constant, its derivative in eta, and minus its second."""
    if response == GAUSSIAN:
        residual = y - eta
        return residual * residual * -0.5, residual, splat(1.0)
    if response == POISSON:
        eta = minimum(eta, LARGEST_LOG_RATE)
        rate = exp(eta)
        return y * eta - rate, y - rate, rate
    # In terms of the rarer outcome, so that nothing cancels when the other is nearly certain.
    minus_size = minimum(eta, 0.0 - eta)
    odds = exp(minus_size)
    common = 1.0 / (1.0 + odds)
    rare = if_less(eta, 0.0, y, trials - y)
    surplus = rare - trials * odds * common
    log_density = fma(rare, minus_size, trials * log(common))
    return log_density, if_less(eta, 0.0, surplus, 0.0 - surplus), trials * odds * common * common


@kernel
def add_expert_log_density(
    tiles: np.ndarray,
    terms: np.ndarray,
    y: np.ndarray,
    trials: np.ndarray,
    offset: np.ndarray,
    response: int,
    coef: np.ndarray,
    precision: np.ndarray,
    constant: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add ``precision[k] · log density + constant[k]`` to out (K, n)."""
    for t in range(len(tiles)):
        for k in range(len(coef)):
            for i in range(0, rows_in(t, len(y)), LANES):
                row = t * TILE + i
                eta = predictor(tiles, t, i, terms, coef, k) + _load_or(offset, row, 0.0)
                value, _, _ = _row_terms(
                    response, eta, _load_or(y, row, 0.0), _load_or(trials, row, 1.0)
                )
                add_to(out, k, row, fma(value, precision[k], constant[k]))


@piece
def _gather(tiles: np.ndarray, t: int, rows: int, terms: np.ndarray, inputs: np.ndarray) -> None:
    """Copy [1, x[terms]] of tile t to `inputs`."""
    for i in range(0, rows, LANES):
        store(inputs, (0, i), splat(1.0))
        for j in range(len(terms)):
            store(inputs, (j + 1, i), load(tiles, (t, terms[j], i)))


@piece
def _weigh(inputs: np.ndarray, size: int, i: int, weight: Vector, weighted: np.ndarray) -> None:
    for j in range(size):
        store(weighted, (j, i), load(inputs, (j, i)) * weight)


@kernel
def add_expert_statistics(
    tiles: np.ndarray,
    terms: np.ndarray,
    y: np.ndarray,
    trials: np.ndarray,
    offset: np.ndarray,
    response: int,
    coef: np.ndarray,
    resp: np.ndarray,
    gram: np.ndarray,
) -> None:
    """Add to the lower triangle of gram (K, 2 + p, 2 + p), weighting rows by resp (K, n).

    Its leading block gets the curvature in `coef`, and its last row the gradient and then the sum
    of squared scores. Residuals are taken row by row, so an exact line loses no digits.
    """
    size = coef.shape[1]
    inputs, weighted = gram_scratch(size + 1), gram_scratch(size + 1)
    for t in range(len(tiles)):
        rows = rows_in(t, len(y))
        _gather(tiles, t, rows, terms, inputs)
        for k in range(len(coef)):
            for i in range(0, rows, LANES):
                row = t * TILE + i
                eta = predictor(tiles, t, i, terms, coef, k) + _load_or(offset, row, 0.0)
                _, score, curvature = _row_terms(
                    response, eta, _load_or(y, row, 0.0), _load_or(trials, row, 1.0)
                )
                weight = load_some(resp, (k, row), rows - i)
                _weigh(inputs, size, i, weight * curvature, weighted)
                store(inputs, (size, i), score)
                store(weighted, (size, i), weight * score)
            add_gram(weighted, inputs, rows, gram, k)


@kernel
def set_gate_log_density(
    tiles: np.ndarray, terms: np.ndarray, coef: np.ndarray, size: int, out: np.ndarray
) -> None:
    """Write each component's log probability to out (S · K, n), for S gates of K = `size` rows."""
    logits = np.empty((2 * size, LANES))
    for t in range(len(tiles)):
        for first in range(0, len(coef), size):
            for i in range(0, rows_in(t, out.shape[1]), LANES):
                for k in range(size):
                    logit = predictor(tiles, t, i, terms, coef, first + k)
                    store(logits, (k, 0), logit)
                    store(logits, (size + k, 0), logit)
                top, mass = softmax(logits, size, size, 0, LANES, splat(1.0))
                log_mass = top + log(mass)
                for k in range(size):
                    row = t * TILE + i
                    store_some(
                        out, (first + k, row), out.shape[1] - row, load(logits, (k, 0)) - log_mass
                    )


@kernel
def add_gate_statistics(
    tiles: np.ndarray,
    terms: np.ndarray,
    coef: np.ndarray,
    pairs: np.ndarray,
    resp: np.ndarray,
    gradient: np.ndarray,
    gram: np.ndarray,
) -> None:
    """Add the gradient (S, K, 1 + p) of S gates, and the Gram matrices behind their curvature.

    For each of the `pairs` (m, 2) of components, gram (S · m, 1 + p, 1 + p) gets the lower triangle
    weighted by p[k] · p[l]. A pair (k, k) stands for k against all the others.
    """
    _, size, width = gradient.shape
    inputs, weighted = gram_scratch(width), gram_scratch(width)
    share, surplus, mass = np.empty((size, TILE)), np.empty((size, TILE)), np.empty(TILE)
    for t in range(len(tiles)):
        rows = rows_in(t, resp.shape[1])
        _gather(tiles, t, rows, terms, inputs)
        for run in range(len(gradient)):
            for i in range(0, rows, LANES):
                weight = splat(0.0)
                for k in range(size):
                    store(share, (k, i), predictor(tiles, t, i, terms, coef, run * size + k))
                    target = load_some(resp, (run * size + k, t * TILE + i), rows - i)
                    store(surplus, (k, i), target)
                    weight += target
                softmax(share, 0, size, i, LANES, splat(1.0))
                store(mass, (i,), weight)
                for k in range(size):
                    store(surplus, (k, i), load(surplus, (k, i)) - weight * load(share, (k, i)))
            for k in range(size):
                for j in range(width):
                    sums = splat(0.0)
                    for i in range(0, rows, LANES):
                        sums = fma(load(surplus, (k, i)), load(inputs, (j, i)), sums)
                    gradient[run, k, j] += total(sums)
            for pair in range(len(pairs)):
                k, other = pairs[pair, 0], pairs[pair, 1]
                for i in range(0, rows, LANES):
                    own = load(share, (k, i))
                    against = 1.0 - own if other == k else load(share, (other, i))
                    _weigh(inputs, width, i, load(mass, (i,)) * own * against, weighted)
                add_gram(weighted, inputs, rows, gram, run * len(pairs) + pair)
