"""Linear experts and softmax gates: log densities, gradients and curvatures.

Coefficients are (K, 1 + p) with the intercept first, and `terms` (p,) picks their rows of a tile.
`y`, `trials` and `offset` are (n,); the last two may be empty, for ones and zeros.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from mixtura._kernels.compile import compact, piece
from mixtura._kernels.tiles import (
    TILE,
    add_gram,
    add_to,
    gram_scratch,
    predictor,
    read_ahead,
    rows_in,
    softmax,
)
from mixtura._kernels.vector import (
    LANES,
    Vector,
    empty,
    entry,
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


@piece
def weigh_expert(
    inputs: np.ndarray, size: int, i: int, curvature: Vector, score: Vector, weighted: np.ndarray
) -> None:
    """The `size` inputs times each row's curvature, and after them its score."""
    weigh(inputs, size, i, curvature, weighted)
    store(weighted, (size, i), score)


class Levels(NamedTuple):
    """Columns of many levels. A row has one indicator of each, so a dense Gram would be zeros."""

    places: np.ndarray  # (columns, n) of each row's level among the coefficients; 0 for none
    sums: np.ndarray  # (K, places, lines) for each place, of each line that the dense Gram weighs
    gram: np.ndarray  # (K, places, places), for what indicators have with each other


@piece
def _add_by_level(weighted: np.ndarray, t: int, rows: int, levels: Levels, k: int) -> None:
    for column in range(len(levels.places)):
        for i in range(rows):
            place = entry(levels.places, (column, t * TILE + i))
            for j in range(levels.sums.shape[2]):
                levels.sums[k, place, j] += weighted[j, i]
            for earlier in range(column):
                other = entry(levels.places, (earlier, t * TILE + i))
                levels.gram[k, place, other] += weighted[0, i]


class ExpertKernels(NamedTuple):
    add_log_density: Callable[..., None]
    add_statistics: Callable[..., None]


@cache
def expert_kernels(row_terms: RowTerms) -> ExpertKernels:
    """The kernels of one response. Each inlines its formula, and drops the parts that it ignores.

    ``row_terms(eta, y, trials, dispersions)`` gives the log density, its derivative in eta, minus
    its second, and then m more terms to sum. `dispersion` is (K, dispersions).
    """

    @piece
    def terms_of(
        tiles: np.ndarray,
        t: int,
        i: int,
        terms: np.ndarray,
        y: np.ndarray,
        trials: np.ndarray,
        offset: np.ndarray,
        coef: np.ndarray,
        k: int,
        dispersions: Dispersions,
    ) -> tuple[Vector, ...]:
        row = t * TILE + i
        eta = predictor(tiles, t, i, terms, coef, k) + load_or(offset, row, 0.0)
        return row_terms(eta, load_or(y, row, 0.0), load_or(trials, row, 1.0), dispersions)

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
                    if k == 0:
                        read_ahead(tiles, t, i)
                    row = t * TILE + i
                    found = terms_of(tiles, t, i, terms, y, trials, offset, coef, k, dispersions)
                    add_to(out, k, row, found[0] + shift + load_or(constant, row, 0.0))

    def add_statistics(
        tiles: np.ndarray,
        terms: np.ndarray,
        y: np.ndarray,
        trials: np.ndarray,
        offset: np.ndarray,
        coef: np.ndarray,
        dispersion: np.ndarray,
        resp: np.ndarray,
        sums: np.ndarray,
        gram: np.ndarray,
        others: np.ndarray,
        levels: Levels | None,
    ) -> None:
        """Add to sums (K, m) and to the lower triangle of gram (K, 2 + q, 2 + q), weighting rows
        by resp (K, n). It is of the `others` (q,), the terms that are not among the `levels`.

        Its leading block gets the curvature in `coef`, and its last row the gradient. Residuals
        are taken row by row, so an exact line loses no digits.
        """
        width = 1 + len(others)
        inputs, weighted = gram_scratch(width + 1), gram_scratch(width + 1)
        zero = splat(0.0)
        for t in range(len(tiles)):
            rows = rows_in(t, len(y))
            gather(tiles, t, rows, others, inputs)
            for k in range(len(coef)):
                dispersions = dispersions_of(dispersion, k)
                a = b = c = d = zero
                for i in range(0, rows, LANES):
                    found = terms_of(tiles, t, i, terms, y, trials, offset, coef, k, dispersions)
                    if k == 0:
                        read_ahead(tiles, t, i)
                    weight = load_some(resp, (k, t * TILE + i), rows - i)
                    weigh_expert(inputs, width, i, weight * found[2], weight * found[1], weighted)
                    more = found[3:] + (zero, zero, zero, zero)  # noqa: RUF005
                    a, b = fma(weight, more[0], a), fma(weight, more[1], b)
                    c, d = fma(weight, more[2], c), fma(weight, more[3], d)
                add_gram(weighted, inputs, rows, gram, k)
                if levels is not None:
                    _add_by_level(weighted, t, rows, levels, k)
                for j in range(sums.shape[1]):
                    sums[k, j] += total((a, b, c, d)[j])

    functions: list[Callable[..., None]] = [add_log_density, add_statistics]
    for function in functions:
        function.__qualname__ = f"{row_terms.__qualname__}.{function.__name__}"
    return ExpertKernels(*map(compact, functions))


@compact
def set_gate_log_density(
    tiles: np.ndarray, terms: np.ndarray, coef: np.ndarray, size: int, out: np.ndarray
) -> None:
    """Write each component's log probability to out (S · K, n), for S gates of K = `size` rows."""
    logits, n = empty((2 * size, LANES)), out.shape[1]
    for t in range(len(tiles)):
        for first in range(0, len(coef), size):
            for i in range(0, rows_in(t, n), LANES):
                if first == 0:
                    read_ahead(tiles, t, i)
                for k in range(size):
                    logit = predictor(tiles, t, i, terms, coef, first + k)
                    store(logits, (k, 0), logit)
                    store(logits, (size + k, 0), logit)
                top, mass = softmax(logits, size, size, 0, LANES, splat(1.0))
                log_mass = top + log(mass)
                for k in range(size):
                    row = t * TILE + i
                    store_some(out, (first + k, row), n - row, load(logits, (k, 0)) - log_mass)


@compact
def add_gate_statistics(
    tiles: np.ndarray,
    terms: np.ndarray,
    coef: np.ndarray,
    pairs: np.ndarray,
    resp: np.ndarray,
    gradient: np.ndarray,
    gram: np.ndarray,
    others: np.ndarray,
    levels: Levels | None,
) -> None:
    """Add the gradient (S, K, 1 + p) of S gates, and the Gram matrices behind their curvature.

    For each of the `pairs` (m, 2) of components, gram (S · m, 1 + q, 1 + q) gets the lower triangle
    weighted by p[k] · p[l]. A pair (k, k) stands for k against all the others. Those matrices
    are of the `others` (q,), the terms that are not among the `levels`.
    """
    size, width = gradient.shape[1], 1 + len(others)
    inputs, weighted = gram_scratch(width), gram_scratch(width)
    share, surplus, mass = empty((size, TILE)), empty((size, TILE)), empty((TILE,))
    for t in range(len(tiles)):
        rows = rows_in(t, resp.shape[1])
        gather(tiles, t, rows, others, inputs)
        for run in range(len(gradient)):
            for i in range(0, rows, LANES):
                if run == 0:
                    read_ahead(tiles, t, i)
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
                for j in range(gradient.shape[2]):
                    sums = splat(0.0)
                    for i in range(0, rows, LANES):
                        term = load(tiles, (t, terms[j - 1], i)) if j else splat(1.0)
                        sums = fma(load(surplus, (k, i)), term, sums)
                    gradient[run, k, j] += total(sums)
            for pair in range(len(pairs)):
                k, other = pairs[pair, 0], pairs[pair, 1]
                for i in range(0, rows, LANES):
                    own = load(share, (k, i))
                    against = 1.0 - own if other == k else load(share, (other, i))
                    weigh(inputs, width, i, load(mass, (i,)) * own * against, weighted)
                add_gram(weighted, inputs, rows, gram, run * len(pairs) + pair)
                if levels is not None:
                    _add_by_level(weighted, t, rows, levels, run * len(pairs) + pair)
