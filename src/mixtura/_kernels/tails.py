"""What turns a component's log density into one that allows for stray rows: Student's, or a blend
with noise. Arrays by row are (K, n). A table is (K, n) too, or (K, 1) if it is the same for all.
"""

import numpy as np

from mixtura._kernels.compile import borrowing, compact, piece
from mixtura._kernels.special import log1p, log_rising
from mixtura._kernels.tiles import add_to
from mixtura._kernels.vector import (
    LANES,
    Vector,
    exp,
    fma,
    load_some,
    log,
    maximum,
    minimum,
    splat,
    store_some,
    total,
)


@piece
def _entries(table: np.ndarray, k: int, i: int) -> Vector:
    width = table.shape[1]
    return load_some(table, (k, i), width - i) if width > 1 else splat(table[k, 0])


@borrowing
@compact
def add_student_log_density(
    gaussian: np.ndarray,
    peak: np.ndarray,
    seen: np.ndarray,
    df: np.ndarray,
    top: np.ndarray,
    logs: np.ndarray,
    out: np.ndarray,
) -> None:
    """Tables: the Gaussian's `peak`, the Student's `top`, and the cells `seen` (1, n or 1).

    The `gaussian` log densities become the squared distances over df, and `logs` their log1p.
    """
    n = out.shape[1]
    for k in range(len(out)):
        per_fall = 2.0 / df[k]
        for i in range(0, n, LANES):
            fall = _entries(peak, k, i) - load_some(gaussian, (k, i), n - i)
            ratio = maximum(fall * per_fall, 0.0)
            logarithm, power = log1p(ratio), (_entries(seen, 0, i) + df[k]) * -0.5
            store_some(gaussian, (k, i), n - i, ratio)
            store_some(logs, (k, i), n - i, logarithm)
            add_to(out, k, i, fma(power, logarithm, _entries(top, k, i)))


@borrowing
@compact
def weigh_student_rows(
    ratios: np.ndarray,
    logs: np.ndarray,
    seen: np.ndarray,
    df: np.ndarray,
    resp: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Overwrite the `ratios` of distance to df with resp · u: u = (df + seen) / (df + distance).

    To sums (4, K) go Σ resp, Σ resp · (u - 1), and the rows' part in twice the first and second
    derivatives of the log-likelihood in df.
    """
    n = resp.shape[1]
    for k in range(len(resp)):
        per_df = 1.0 / df[k]
        rows = excess = fall = bend = splat(0.0)
        for i in range(0, n, LANES):
            weight, ratio = load_some(resp, (k, i), n - i), load_some(ratios, (k, i), n - i)
            cells, shrunk = _entries(seen, 0, i) * per_df, 1.0 / (ratio + 1.0)
            above, near = (cells - ratio) * shrunk, ratio * shrunk
            store_some(ratios, (k, i), n - i, weight * shrunk * (cells + 1.0))
            rows, excess = rows + weight, fma(weight, above, excess)
            fall = fma(weight, load_some(logs, (k, i), n - i) + above, fall)
            bend = fma(weight, fma(near, near, cells * shrunk * shrunk), bend)
        sums[0, k], sums[1, k] = total(rows), total(excess)
        sums[2, k], sums[3, k] = -total(fall), total(bend) * per_df


@borrowing
@compact
def set_log_rising(a: np.ndarray, n: np.ndarray, out: np.ndarray) -> None:
    """log Γ(a + n) - log Γ(a), and two derivatives in a. Shapes: a and n (m,), out (3, m)."""
    for i in range(0, len(a), LANES):
        left = len(a) - i
        terms = log_rising(load_some(a, (i,), left), load_some(n, (i,), left))
        for order in range(3):
            store_some(out, (order, i), left, terms[order])


@borrowing
@compact
def add_blend(own: np.ndarray, noise: np.ndarray, share: np.ndarray, out: np.ndarray) -> None:
    """Add log((1 - share) · exp(own) + share · exp(noise)). Shapes: noise (n,), share (K,)."""
    n = len(noise)
    for k in range(len(out)):
        kept, lost = np.log1p(-share[k]), np.log(share[k])
        for i in range(0, n, LANES):
            a, b = load_some(own, (k, i), n - i) + kept, load_some(noise, (i,), n - i) + lost
            top = maximum(a, b)
            add_to(out, k, i, top + log(exp(minimum(a, b) - top) + 1.0))


@borrowing
@compact
def weigh_blended_rows(
    own: np.ndarray, noise: np.ndarray, share: np.ndarray, resp: np.ndarray, sums: np.ndarray
) -> None:
    """Overwrite `own` with the part of `resp` that is not noise. Its sum, and the rest's, go to
    sums (2, K)."""
    n = len(noise)
    for k in range(len(resp)):
        prior = np.log(share[k]) - np.log1p(-share[k])
        kept = lost = splat(0.0)
        for i in range(0, n, LANES):
            log_odds = load_some(noise, (i,), n - i) - load_some(own, (k, i), n - i) + prior
            odds = exp(minimum(log_odds, 400.0))
            weight = load_some(resp, (k, i), n - i) / (odds + 1.0)
            store_some(own, (k, i), n - i, weight)
            kept, lost = kept + weight, fma(weight, odds, lost)
        sums[0, k], sums[1, k] = total(kept), total(lost)
