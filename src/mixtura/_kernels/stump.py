"""The stump of least weighted error, and the passes over rows that a round of boosting makes.

The search is exact, yet reads few rows. Each sorted column is divided into bins whose class
weights are kept up. They give the score at every edge, and a bound on any score inside a bin, so
only the few bins whose bound reaches the best edge are opened.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from mixtura._kernels.compile import borrowing, kernel, piece
from mixtura._kernels.tree_sort import MISSING, TIE, rank_of, row_of

BLOCK = 1024  # rows whose votes are compared within the cache


class Bins(NamedTuple):
    """The bins of all columns in one series. A column's last bin holds its missing values."""

    first: np.ndarray  # (d + 1,) each column's first bin
    start: np.ndarray  # (bins,) where a bin starts in its column
    weight: np.ndarray  # (K, bins)


@kernel
def divide(column: np.ndarray, size: int, start: np.ndarray, of_row: np.ndarray) -> int:
    """Fill bins with up to `size` rows, or with one value however frequent, and count them."""
    n_bins = i = 0
    while i < len(column) and rank_of(column[i]) != MISSING:
        stop = i + 1
        while stop < len(column) and rank_of(column[stop]) == rank_of(column[i]):
            stop += 1
        if n_bins == 0 or stop - start[n_bins - 1] > size:
            start[n_bins] = i
            n_bins += 1
        while i < stop:
            of_row[row_of(column[i])] = n_bins - 1
            i += 1
    start[n_bins] = i
    for entry in column[i:]:
        of_row[row_of(entry)] = n_bins
    return n_bins + 1


@kernel
def add_to_bins(
    rows: np.ndarray,
    chosen: np.ndarray,
    weight: np.ndarray,
    factor: float,
    of_row: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add the weights of the `chosen` among the `rows` of one class to that class's `sums`."""
    picked, n_picked = np.empty(len(rows) + 1, np.uint64), 0
    for row in rows:  # a branch on `chosen` could not be predicted
        picked[uint64(n_picked)] = row
        n_picked += chosen[np.uint64(row)]
    picked[n_picked] = 0  # partners an odd row out, with no weight
    for i in range(0, n_picked, 2):  # two rows at a time halve the loop's own cost
        a, b = picked[i], picked[i + 1]
        weight_a, weight_b = factor * weight[a], factor * weight[b] * (i + 1 < n_picked)
        for j in range(of_row.shape[1]):
            sums[of_row[a, j]] += weight_a
            sums[of_row[b, j]] += weight_b


@piece
def _score(total: np.ndarray, not_left: np.ndarray, right: np.ndarray) -> float:
    """The most weight that is classified rightly when the sides name different classes."""
    score = most_left = most_right = -np.inf
    for k in range(len(total)):
        left = total[k] - not_left[k]
        score = max(score, left + most_right, right[k] + most_left)
        most_left, most_right = max(most_left, left), max(most_right, right[k])
    return score


@piece
def _score_levels(
    sums: np.ndarray, first: int, stop: int, base: float, trust: float, bar: float
) -> tuple[float, int]:
    """Give each level to the heavier of two classes. The best pair that beats `bar`, as a·K + b.

    Only the part `trust` of its lead over a constant, which scores `base`, is counted.
    """
    pair = 0
    for high in range(len(sums) - 1, 0, -1):
        for low in range(high - 1, -1, -1):
            score = 0.0
            for b in range(first, stop):
                score += max(sums[low, b], sums[high, b])
            score -= (1 - trust) * max(score - base, 0.0)
            if score > bar:
                bar, pair = score + TIE, low * len(sums) + high
    return bar, pair


@piece
def _open(
    entries: np.ndarray,
    labels: np.ndarray,
    weight: np.ndarray,
    total: np.ndarray,
    work: np.ndarray,
    bar: float,
) -> tuple[float, int]:
    """The best cut inside a bin that beats `bar`, or 0, and the new bar."""
    best, right = work[0], work[1]
    found, shortfall = 0, 0.0
    for cut in range(len(entries) - 1, 0, -1):
        row = row_of(entries[uint64(cut)])
        right[uint64(labels[row])] += weight[row]
        shortfall -= weight[row]  # a score rises by no more than the weight that crosses
        if shortfall < TIE and rank_of(entries[cut]) != rank_of(entries[cut - 1]):
            score = _score(total, right, right)
            shortfall = bar - score
            if score > bar:
                bar, found = score + TIE, cut
                for k in range(len(total)):
                    best[k] = right[k]
    return bar, found


@borrowing
@kernel
def search(
    entries: np.ndarray,
    n_levels: np.ndarray,
    trust: np.ndarray,
    labels: np.ndarray,
    weight: np.ndarray,
    bins: Bins,
    total: np.ndarray,
    work: np.ndarray,
) -> tuple[int, int, int]:
    """The best stump as (column, cut, stop), with the column -1 if there is none.

    Entries from `cut` to `stop` go right, and work[0] gets their weight in each class. For a
    column of levels, `cut` is the pair of classes. Ties are settled as in tree_grow.
    """
    n, n_classes = len(labels), len(total)
    best, right, after = work[0], work[1], work[2]
    bar, found, base = -1.0, (-1, 0, 0), 0.0
    for k in range(n_classes):
        base = max(base, total[k])
    for opening in range(2):  # the edges alone set a bar, which keeps most bins shut
        bar -= 3 * TIE
        for j in range(len(entries) - 1, -1, -1):
            column, first, last = entries[j], bins.first[j], bins.first[j + 1] - 1
            if rank_of(column[0]) == rank_of(column[-1]) or trust[j] <= 0:
                continue
            if n_levels[j]:
                bar, pair = _score_levels(bins.weight, first, last + 1, base, trust[j], bar)
                found = (j, pair, 0) if pair else found
                continue
            n_present = bins.start[last]
            for way in range(1 + (n_present < n)):  # missing values on the right, then the left
                stop = high = n_present if way else n
                for k in range(n_classes):
                    right[k] = 0.0
                for b in range(last - (stop == n_present), first - 1, -1):
                    low = bins.start[b]
                    for k in range(n_classes):
                        after[k] = right[k] + bins.weight[k, b]
                    mixed = opening and rank_of(column[low]) != rank_of(column[high - 1])
                    if mixed and _score(total, right, after) > bar:
                        bar, cut = _open(column[low:high], labels, weight, total, work, bar)
                        found = (j, low + cut, stop) if cut else found
                    for k in range(n_classes):
                        right[k] = after[k]
                    score = _score(total, right, right)
                    if low and score > bar:
                        bar, found = score + TIE, (j, low, stop)
                        for k in range(n_classes):
                            best[k] = right[k]
                    high = low
    return found


@kernel
def mark(entries: np.ndarray, label: int, predicted: np.ndarray) -> None:
    for entry in entries:
        predicted[row_of(entry)] = label


@kernel
def reweight(
    weight: np.ndarray, wrong: np.ndarray, right_factor: float, wrong_factor: float
) -> None:
    for i in range(len(weight)):
        weight[i] *= wrong_factor if wrong[i] else right_factor


@kernel
def add_votes(predicted: np.ndarray, alpha: float, votes: np.ndarray) -> None:
    for i in range(len(predicted)):
        votes[i, uint64(predicted[i])] += alpha


@kernel
def count_votes(
    predicted: np.ndarray, alpha: float, votes: np.ndarray, labels: np.ndarray, weight: np.ndarray
) -> float:
    """Add votes to `votes` (K, n). Returns the weight of the rows whose class does not lead."""
    leader, most = np.empty(BLOCK, np.int32), np.empty(BLOCK)
    error = 0.0
    for start in range(0, len(labels), BLOCK):
        named, truth = predicted[start : start + BLOCK], labels[start : start + BLOCK]
        for i in range(len(named)):
            most[i] = -1.0
        for k in range(len(votes)):
            own = votes[k][start : start + BLOCK]
            for i in range(len(named)):
                own[i] += alpha * (named[i] == k)
                leader[i] = k if own[i] > most[i] else leader[i]
                most[i] = max(most[i], own[i])
        for i in range(len(named)):
            error += weight[uint64(start + i)] * (leader[i] != truth[i])
    return error
