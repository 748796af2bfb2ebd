"""Structural zeros beside counts.

For S runs of K components: y is (n,), `counts` (S · K, n) holds the log densities of the counts,
and `shares` (S · 2, n) the log probabilities of a count and of a structural zero.
"""

import numpy as np

from mixtura._kernels.compile import kernel, piece
from mixtura._kernels.tiles import add_to
from mixtura._kernels.vector import (
    LANES,
    Vector,
    exp,
    if_less,
    load_some,
    log,
    maximum,
    minimum,
    store_some,
)


@piece
def _ways(
    y: np.ndarray, counts: np.ndarray, shares: np.ndarray, k: int, run: int, i: int
) -> tuple[Vector, Vector, Vector]:
    """The log probabilities of y as a count and as a structural zero, and the lesser one's odds."""
    left = len(y) - i
    count = load_some(counts, (k, i), left) + load_some(shares, (2 * run, i), left)
    zero = if_less(load_some(y, (i,), left), 0.5, load_some(shares, (2 * run + 1, i), left), -1e300)
    return count, zero, exp(minimum(count - zero, zero - count))


@kernel
def add_inflated(y: np.ndarray, counts: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    """Add each row's log density to out (S · K, n)."""
    size = 2 * len(counts) // len(shares)
    for k in range(len(counts)):
        for i in range(0, len(y), LANES):
            count, zero, odds = _ways(y, counts, shares, k, k // size, i)
            add_to(out, k, i, maximum(count, zero) + log(1.0 + odds))


@kernel
def split_zeros(
    y: np.ndarray, counts: np.ndarray, shares: np.ndarray, resp: np.ndarray, sides: np.ndarray
) -> None:
    """Divide resp (S · K, n) between the two ways. The counts' part overwrites `counts`, and both
    are added to sides (S · 2, n)."""
    size = 2 * len(counts) // len(shares)
    for k in range(len(counts)):
        for i in range(0, len(y), LANES):
            count, zero, odds = _ways(y, counts, shares, k, k // size, i)
            greater = load_some(resp, (k, i), len(y) - i) / (1.0 + odds)
            counted = if_less(count, zero, greater * odds, greater)
            store_some(counts, (k, i), len(y) - i, counted)
            add_to(sides, 2 * (k // size), i, counted)
            add_to(sides, 2 * (k // size) + 1, i, if_less(count, zero, greater, greater * odds))
