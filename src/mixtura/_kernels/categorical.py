"""Tables indexed by level. ``cells[j, i]`` is row i's position in the table, for column j."""

import numpy as np

from mixtura._kernels.compile import kernel


@kernel
def add_lookups(cells: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """Add Σ_j table[k, cells[j, i]] to out[k, i]. Shapes: cells (d, n) unsigned, out (K, n)."""
    for k in range(len(table)):
        for j in range(len(cells)):
            for i in range(cells.shape[1]):
                out[k, i] += table[k, cells[j, i]]


@kernel
def add_tallies(cells: np.ndarray, resp: np.ndarray, table: np.ndarray) -> None:
    """Add resp[k, i] to table[k, cells[j, i]]. Shapes: cells (d, n) unsigned, resp (K, n)."""
    for k in range(len(table)):
        for i in range(cells.shape[1]):  # columns innermost, so that successive cells differ
            for j in range(len(cells)):
                table[k, cells[j, i]] += resp[k, i]
