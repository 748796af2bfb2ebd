"""Tables indexed by level. ``cells[j, i]`` is row i's position in the table, for column j.

With enough components, as in a stack of runs, vectors run across those: a table is then read with
one load for a cell, where otherwise each component looks it up alone.
"""

import numpy as np

from mixtura._kernels.compile import kernel, piece
from mixtura._kernels.tiles import lesser
from mixtura._kernels.vector import LANES, empty, load, splat, store, zeros

FEWEST_COMPONENTS, FEWEST_COLUMNS = 4, 3  # that repay turning the arrays around


@piece
def _across(cells: np.ndarray, table: np.ndarray) -> int:
    """How many of the first components go in vectors."""
    if len(cells) < FEWEST_COLUMNS or table.shape[1] > cells.size:
        return 0
    rest = len(table) % LANES
    return len(table) - (rest if rest < FEWEST_COMPONENTS else 0)


@kernel
def add_lookups(cells: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """Add Σ_j table[k, cells[j, i]] to out[k, i]. Shapes: cells (d, n) unsigned, out (K, n)."""
    across, n = _across(cells, table), cells.shape[1]
    turned, sums = zeros((table.shape[1] if across else 0, LANES)), empty((LANES, LANES))
    for first in range(0, across, LANES):
        lanes = lesser(LANES, across - first)
        for lane in range(lanes):
            for level in range(len(turned)):
                turned[level, lane] = table[first + lane, level]
        for start in range(0, n, LANES):
            rows = lesser(LANES, n - start)
            for i in range(rows):
                value = splat(0.0)
                for j in range(len(cells)):
                    value += load(turned, (cells[j, np.uint64(start + i)], 0))
                store(sums, (i, 0), value)
            for lane in range(lanes):
                for i in range(rows):
                    out[np.uint64(first + lane), np.uint64(start + i)] += sums[i, lane]
    for k in range(np.uint64(across), np.uint64(len(table))):
        for j in range(len(cells)):
            for i in range(n):
                out[k, i] += table[k, cells[j, i]]


@kernel
def add_tallies(cells: np.ndarray, resp: np.ndarray, table: np.ndarray) -> None:
    """Add resp[k, i] to table[k, cells[j, i]]. Shapes: cells (d, n) unsigned, resp (K, n)."""
    across, n = _across(cells, table), cells.shape[1]
    shares = zeros((LANES, LANES))
    for first in range(0, across, LANES):
        lanes, turned = lesser(LANES, across - first), zeros((table.shape[1], LANES))
        for start in range(0, n, LANES):
            rows = lesser(LANES, n - start)
            for lane in range(lanes):
                for i in range(rows):
                    shares[i, lane] = resp[np.uint64(first + lane), np.uint64(start + i)]
            for i in range(rows):
                share = load(shares, (i, 0))
                for j in range(len(cells)):
                    at = cells[j, np.uint64(start + i)], 0
                    store(turned, at, load(turned, at) + share)
        for lane in range(lanes):
            for level in range(len(turned)):
                table[first + lane, level] += turned[level, lane]
    for k in range(np.uint64(across), np.uint64(len(table))):
        for i in range(n):  # columns innermost, so that successive cells differ
            for j in range(len(cells)):
                table[k, cells[j, i]] += resp[k, i]
