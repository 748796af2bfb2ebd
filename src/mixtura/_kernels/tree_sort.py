"""Sorted columns, the form in which trees and stumps see a table.

A column is a run of 64-bit *entries* in rising order of value: the value's rank in the high half,
its row in the low half. A category's rank is its code. Missing values come last.
"""

from typing import Any

import numpy as np
from numba import uint64

from mixtura._kernels.compile import borrowing, kernel, piece

MISSING = 2**31 - 1  # the rank of a missing value
ROW_BITS = np.uint64(32)
ROW_MASK = np.uint64(2**32 - 1)
FEW_LEVELS = 8  # a subset of so many fits noise no better than a threshold does
PRIOR_ROWS = 10  # that vouch for the noise within levels being all the variance
TIE = 1e-12  # scores this close, beside their scale, are equal


@piece
def row_of(entry: Any) -> Any:
    return entry & ROW_MASK


@piece
def rank_of(entry: Any) -> Any:
    return np.int64(entry >> ROW_BITS)


@piece
def moved(entry: Any, row: Any) -> Any:
    """The entry under another row number."""
    return (entry & ~ROW_MASK) | uint64(row)


@kernel
def sort_keys(bits: np.ndarray, row_mask: np.uint64, keys: np.ndarray) -> None:
    """Integers that sort as the floats with these `bits` do, but with the row in the last digits.

    Sorting them is several times faster than an argsort, and is wrong only among close values.
    """
    sign, infinity = uint64(1 << 63), uint64(0x7FF << 52)
    for row in range(len(bits)):
        size = bits[row] & ~sign
        key = sign - size if bits[row] & sign else sign + size
        key = ~uint64(0) if size > infinity else key
        keys[row] = (key & ~row_mask) | uint64(row)


@kernel
def gather(x: np.ndarray, row_mask: np.uint64, keys: np.ndarray, ordered: np.ndarray) -> bool:
    """Cut sorted `keys` down to their rows and fetch the values. Are those truly in order?"""
    for i in range(len(keys)):
        keys[i] &= row_mask
        ordered[i] = x[keys[i]]
    falls = 0
    for i in range(len(keys) - 1):
        falls += ordered[i + 1] < ordered[i]
    return falls == 0


@kernel
def add_ranks(ordered: np.ndarray, coded: bool, entries: np.ndarray, values: np.ndarray) -> None:
    """Turn rows into entries, and note the value of each rank."""
    rank, previous = 0, ordered[0]
    for i in range(len(entries)):
        value = ordered[i]
        if np.isnan(value):
            rank = MISSING
        elif coded:
            rank = int(value)
        else:
            rank += value != previous
            values[uint64(rank)] = previous = value
        entries[i] |= uint64(rank) << ROW_BITS


@kernel
def restore(entries: np.ndarray, values: np.ndarray, n_levels: np.ndarray, x: np.ndarray) -> None:
    """Write the value of each entry into `x` (n, d)."""
    for j in range(len(entries)):
        for entry in entries[j]:
            rank = rank_of(entry)
            value = np.nan if rank == MISSING else rank if n_levels[j] else values[j, rank]
            x[row_of(entry), j] = value


@kernel
def select(entries: np.ndarray, columns: np.ndarray, new_row: np.ndarray, out: np.ndarray) -> None:
    """Copy the entries of the rows whose `new_row` is not -1, renumbered and still in order."""
    for j in range(len(columns)):
        column, kept = entries[columns[j]], out[j]
        i = n_kept = uint64(0)
        while n_kept < uint64(len(kept)):
            row = new_row[row_of(column[i])]
            kept[n_kept] = moved(column[i], row)
            n_kept += uint64(row >= 0)
            i += uint64(1)


@kernel
def fingerprints(entries: np.ndarray, out: np.ndarray) -> None:
    """Hash each row's ranks into `out`, so that equal rows get equal numbers."""
    for j in range(len(entries)):
        for entry in entries[j]:
            out[row_of(entry)] = scramble(out[row_of(entry)] + (entry >> ROW_BITS))


@piece
def scramble(state: Any) -> Any:
    """One step of the SplitMix64 generator."""
    z = uint64(state) + uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return z ^ (z >> uint64(31))


@borrowing
@kernel
def threshold_between(values: np.ndarray, below: int, above: int) -> float:
    """A threshold with the rank `below` at or under it, and the rank `above` over it."""
    if above == MISSING:
        return np.inf
    low, high = values[below], values[above]
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low  # adjacent floats have no middle


@kernel
def trust_in(n_levels: int, explained: float, row_share: float) -> float:
    """The part of its gain that the best subset of many levels can be expected to keep on new rows.

    The levels' means explain this share of the variance, and an independent row has `row_share` of
    the weight. Of F times what chance explains, 1 / F is noise: it is lost, and as much again is
    added to the error. Few levels are trusted wholly, and the doubt grows from there.
    """
    if n_levels <= FEW_LEVELS:
        return 1.0
    by_chance, prior = min((n_levels - 1) * row_share, 1.0), PRIOR_ROWS * row_share
    noise = by_chance * (1 - explained + prior) / (1 - by_chance + prior)
    return 1 - 2 * noise / max(explained, TIE) * (1 - FEW_LEVELS / n_levels)
