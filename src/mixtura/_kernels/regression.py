"""Linear experts and softmax gates: log densities, gradients and curvatures.

Coefficients are (K, 1 + p) with the intercept first, and `terms` (p,) picks their rows of a tile.
`y`, `trials` and `offset` are (n,); the last two may be empty, for ones and zeros.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from mixtura._kernels.compile import kernel, piece
from mixtura._kernels.tiles import TILE, add_gram, add_to, gram_scratch, predictor, rows_in, softmax
from mixtura._kernels.vector import (
    LANES,
    Vector,
    empty,
    fma,
    load,
    load_some,
    log,
    splat,
    store,
    store_some,
    total,
)

Dispersions = tuple[float, float]  # a response has at most two
RowTerms = Callable[[Vector, Vector, Vector, Dispersions], tuple[Vector, ...]]


@piece
def load_or(values: np.ndarray, row: int, default: float) -> Vector:
    return load_some(values, (row,), len(values) - row) if len(values) else splat(default)


@piece
def dispersions_of(dispersion: np.ndarray, k: int) -> Dispersions:
    """As numbers, so that whatever depends on them alone is hoisted out of the loop over rows."""
    count = dispersion.shape[1]
    return dispersion[k, 0] if count > 0 else 1.0, dispersion[k, 1] if count > 1 else 1.0


@piece
def gather(tiles: np.ndarray, t: int, rows: int, terms: np.ndarray, inputs: np.ndarray) -> None:
    """Copy [1, x[terms]] of tile t to `inputs`."""
    for i in range(0, rows, LANES):
        store(inputs, (0, i), splat(1.0))
        for j in range(len(terms)):
            store(inputs, (j + 1, i), load(tiles, (t, terms[j], i)))


@piece
def weigh(inputs: np.ndarray, size: int, i: int, weight: Vector, weighted: np.ndarray) -> None:
    for j in range(size):
        store(weighted, (j, i), load(inputs, (j, i)) * weight)


class ExpertKernels(NamedTuple):
    add_log_density: Callable[..., None]
    add_statistics: Callable[..., None]
    set_row_terms: Callable[..., None]


@cache
def expert_kernels(row_terms: RowTerms) -> ExpertKernels:
    """The kernels of one response. Each inlines its formula, and drops the parts that it ignores.

    ``row_terms(eta, y, trials, dispersions)`` gives the log density, its derivative in eta, minus
    its second, and then m more terms to sum. `dispersion` is (K, dispersions).
    """

    def add_log_density(
        tiles: np.ndarray,
        terms: np.ndarray,
        y: np.ndarray,
        trials: np.ndarray,
        offset: np.ndarray,
        coef: np.ndarray,
        dispersion: np.ndarray,
        constant: np.ndarray,
        shift: float,
        out: np.ndarray,
    ) -> None:
        """Add to out (K, n), with a `shift` and each row's `constant` (n,), which may be empty."""
        for t in range(len(tiles)):
            for k in range(len(coef)):
                dispersions = dispersions_of(dispersion, k)
                for i in range(0, rows_in(t, len(y)), LANES):
                    row = t * TILE + i
                    eta = predictor(tiles, t, i, terms, coef, k) + load_or(offset, row, 0.0)
                    outcome, size = load_or(y, row, 0.0), load_or(trials, row, 1.0)
                    value = row_terms(eta, outcome, size, dispersions)[0]
                    add_to(out, k, row, value + shift + load_or(constant, row, 0.0))

    def add_statistics(
        tiles: np.ndarray,
        terms: np.ndarray,
        y: np.ndarray,
        trials: np.ndarray,
        offset: np.ndarray,
        coef: np.ndarray,
        dispersion: np.ndarray,
        resp: np.ndarray,
        gram: np.ndarray,
        sums: np.ndarray,
    ) -> None:
        """Add to sums (K, m) and to the lower triangle of gram (K, 2 + p, 2 + p), weighting rows
        by resp (K, n).

        Its leading block gets the curvature in `coef`, and its last row the gradient. Residuals
        are taken row by row, so an exact line loses no digits.
        """
        width = coef.shape[1]
        inputs, weighted = gram_scratch(width + 1), gram_scratch(width + 1)
        zero = splat(0.0)
        for t in range(len(tiles)):
            rows = rows_in(t, len(y))
            gather(tiles, t, rows, terms, inputs)
            for k in range(len(coef)):
                dispersions = dispersions_of(dispersion, k)
                a = b = c = d = zero
                for i in range(0, rows, LANES):
                    row = t * TILE + i
                    eta = predictor(tiles, t, i, terms, coef, k) + load_or(offset, row, 0.0)
                    outcome, size = load_or(y, row, 0.0), load_or(trials, row, 1.0)
                    found = row_terms(eta, outcome, size, dispersions)
                    weight = load_some(resp, (k, row), rows - i)
                    weigh(inputs, width, i, weight * found[2], weighted)
                    store(weighted, (width, i), weight * found[1])
                    more = found[3:] + (zero, zero, zero, zero)  # noqa: RUF005
                    a, b = fma(weight, more[0], a), fma(weight, more[1], b)
                    c, d = fma(weight, more[2], c), fma(weight, more[3], d)
                add_gram(weighted, inputs, rows, gram, k)
                for j in range(len(row_terms(zero, zero, zero, dispersions)) - 3):
                    sums[k, j] += total((a, b, c, d)[j])

    def set_row_terms(
        eta: np.ndarray,
        y: np.ndarray,
        trials: np.ndarray,
        dispersion: np.ndarray,
        out: np.ndarray,
    ) -> None:
        """Write them all to out (3 + m, K, n), at the predictors eta (K, n)."""
        for k in range(len(eta)):
            dispersions = dispersions_of(dispersion, k)
            for row in range(0, len(y), LANES):
                outcome, size, left = (
                    load_or(y, row, 0.0),
                    load_or(trials, row, 1.0),
                    len(y) - row,
                )
                found = row_terms(load_some(eta, (k, row), left), outcome, size, dispersions)
                for j in range(len(found)):
                    store_some(out, (j, k, row), left, found[j])

    functions: list[Callable[..., None]] = [add_log_density, add_statistics, set_row_terms]
    for function in functions:
        function.__qualname__ = f"{row_terms.__qualname__}.{function.__name__}"
    return ExpertKernels(*map(kernel, functions))


@kernel
def set_gate_log_density(
    tiles: np.ndarray, terms: np.ndarray, coef: np.ndarray, size: int, out: np.ndarray
) -> None:
    """Write each component's log probability to out (S · K, n), for S gates of K = `size` rows."""
    logits = empty((2 * size, LANES))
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
    share, surplus, mass = empty((size, TILE)), empty((size, TILE)), empty((TILE,))
    for t in range(len(tiles)):
        rows = rows_in(t, resp.shape[1])
        gather(tiles, t, rows, terms, inputs)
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
                    weigh(inputs, width, i, load(mass, (i,)) * own * against, weighted)
                add_gram(weighted, inputs, rows, gram, run * len(pairs) + pair)
