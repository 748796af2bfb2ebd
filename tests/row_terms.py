"""A response's compiled formula, row by row."""

from functools import cache

import numpy as np

from mixtura._kernels.compile import kernel
from mixtura._kernels.regression import dispersions_of
from mixtura._kernels.vector import LANES, load_some, store_some


@cache
def _kernel_of(formula):
    def write(eta, y, trials, dispersions, out):
        for k in range(len(eta)):
            for row in range(0, len(y), LANES):
                left = len(y) - row
                given = load_some(y, (row,), left), load_some(trials, (row,), left)
                own = load_some(eta, (k, row), left)
                found = formula(own, given[0], given[1], dispersions_of(dispersions, k))
                for j in range(len(found)):
                    store_some(out, (j, k, row), left, found[j])

    write.__qualname__ = f"{formula.__qualname__}.write"
    return kernel(write)


def row_terms(response, eta, y, trials, dispersions):
    """All of them (3 + 2 m, K, n), at the predictors eta (K, n) and the dispersions (K, m)."""
    out = np.empty((3 + 2 * dispersions.shape[1], *eta.shape))
    _kernel_of(response.row_terms)(eta, y, trials, dispersions, out)
    return out
