"""Growing a tree on sorted columns.

A node owns one range of every column and of the table of rows, and numbers its rows from 0. A
split partitions that range stably and renumbers it. So columns stay sorted, a node's data is
contiguous, and threads that work on different nodes share nothing. No two splits fall at the same
position, so a split is filed under its position, whichever thread finds it.

Candidates are tried from the last column and the highest threshold down, and a later one must be
better by more than rounding. That is the tie rule.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from mixtura._kernels.compile import borrowing, kernel, piece
from mixtura._kernels.tree_scan import (
    COPIES,
    ERROR,
    GINI,
    SQUARED,
    TARGET,
    WEIGHT,
    Growth,
    Scratch,
    describe,
    line_up,
    row_share,
    scan_classes,
    scan_squared,
)
from mixtura._kernels.tree_sort import (
    FEW_LEVELS,
    MISSING,
    TIE,
    moved,
    rank_of,
    row_of,
    scramble,
    threshold_between,
    trust_in,
)

START, STOP, DEPTH, PARENT, SEED = range(5)  # a waiting node; PARENT is 2 * position + side


class Splits(NamedTuple):
    """The splits found so far, by position."""

    children: np.ndarray  # (2n,) where each side splits, or 0; children[0] is the root's position
    feature: np.ndarray  # (n,)
    threshold: np.ndarray  # (n,) NaN for a split by levels
    missing_left: np.ndarray  # (n,)
    left_levels: np.ndarray  # (n, bytes) a bit for each level


@piece
def _splittable(rows: np.ndarray, depth: int, limits: Growth) -> bool:
    if depth >= limits.max_depth:
        return False
    copies, mixed = 0.0, False
    for i in range(len(rows)):
        copies += rows[i, COPIES]
        mixed |= rows[i, TARGET] != rows[0, TARGET]
        if mixed and copies >= limits.min_split_copies:
            return True
    return False


@piece
def _move_rows(column: np.ndarray, cut: int, rows: np.ndarray, work: Scratch) -> tuple[int, bool]:
    """Send column[cut:] right and renumber rows. Returns the left size, and if it is heavier."""
    destination, values = work.destination, work.values
    n_left = len(rows) - (len(column) - cut)
    for i in range(len(rows)):
        destination[i] = 0
    for i in range(cut, len(column)):
        destination[row_of(column[uint64(i)])] = 1
    n_right, weight, lead = 0, 0.0, 0.0
    for i in range(len(rows)):
        side: Any = np.int64(destination[i])
        destination[i] = 2 * (side * n_right + (1 - side) * (i - n_right)) + side
        n_right += side
        weight += rows[i, WEIGHT]
        lead += rows[i, WEIGHT] * (1 - 2 * side)
    for field in range(rows.shape[1]):
        for i in range(len(rows)):
            values[uint64((destination[i] >> 1) + (destination[i] & 1) * n_left)] = rows[i, field]
        for i in range(len(rows)):
            rows[i, field] = values[i]
    return n_left, lead >= -TIE * weight


@piece
def _partition(column: np.ndarray, destination: np.ndarray, spare: np.ndarray) -> None:
    """Each entry is written to both sides and kept on one: a branch here could not be predicted."""
    n_right = uint64(0)
    for i in range(len(column)):
        goal = uint64(destination[row_of(column[i])])
        entry = moved(column[i], goal >> uint64(1))
        column[uint64(i) - n_right] = entry
        spare[n_right] = entry
        n_right += goal & uint64(1)
    n_left = uint64(len(column)) - n_right
    for j in range(n_right):
        column[n_left + j] = spare[j]


@piece
def _note_levels(
    column: np.ndarray, destination: np.ndarray, missing_left: bool, bits: np.ndarray
) -> None:
    """Levels that the node does not hold go the way of missing values."""
    for i in range(len(bits)):
        bits[i] = 255 * missing_left
    previous = -1
    for entry in column:
        level = rank_of(entry)
        if level not in (previous, MISSING) and destination[row_of(entry)] & 1 == missing_left:
            bits[level >> 3] ^= 1 << (level & 7)
        previous = level


@borrowing
@kernel
def grow(
    entries: np.ndarray,
    values: np.ndarray,
    n_levels: np.ndarray,
    table: np.ndarray,
    limits: Growth,
    splits: Splits,
    work: Scratch,
    stack: np.ndarray,
    once: bool,
) -> int:
    """Grow the node stack[0] to its leaves, or split it only `once`. Returns the stack's height.

    Shapes: entries and values (d, n), n_levels (d,), table (n, 3), stack (64, 5). The smaller
    child is taken first, so the stack stays under log2(n) however deep the tree is.
    """
    height = int(_splittable(table[stack[0, START] : stack[0, STOP]], stack[0, DEPTH], limits))
    while height:
        height -= 1
        start, stop, depth = stack[height, START], stack[height, STOP], stack[height, DEPTH]
        parent, seed = stack[height, PARENT], stack[height, SEED]
        rows = table[start:stop]

        # A constant column is not partitioned: its ranks stay right, and its rows are never read.
        n_varying = 0
        for j in range(len(entries) - 1, -1, -1):
            work.features[n_varying] = j
            n_varying += rank_of(entries[j, start]) != rank_of(entries[j, stop - 1])

        criterion = limits.criterion
        while True:
            node = describe(rows, criterion, limits, work)
            bar, feature, best_way, best_cut = -1.0, -1, 0, 0
            wanted, draw = limits.max_features, uint64(seed)
            for place in range(n_varying):
                if wanted < n_varying - place:  # Knuth's selection sampling
                    draw = scramble(draw)
                    if np.int64(draw % uint64(n_varying - place)) >= wanted:
                        continue
                wanted -= 1
                j = work.features[place]
                column, coded = entries[j][start:stop], n_levels[j] > 0
                n_ways = 1 + (rank_of(column[-1]) == MISSING)
                if coded:
                    n_ways = node.n_classes if node.n_classes > 2 else 1
                for way in range(n_ways):
                    length, n_present, explained = line_up(column, coded, way, node, work)
                    line, trust = (work.entries if coded else column)[:length], 1.0
                    if n_present > FEW_LEVELS:
                        trust = trust_in(n_present, explained, limits.echo * row_share(rows, work))
                    if trust <= 0:
                        continue
                    if criterion == SQUARED:
                        gain, cut = scan_squared(line, rows, node, work, bar / trust)
                    else:
                        gain, cut = scan_classes(line, rows, node, work, bar / trust)
                    if cut:
                        bar, feature, best_way, best_cut = gain * trust, j, way, cut
                if bar >= node.impurity:  # a perfect split
                    break
            if criterion != ERROR or bar > 2 * node.tolerance:
                break
            criterion = GINI  # every split ties, and the tie rule would peel off row after row

        if feature >= 0:
            column, coded = entries[feature][start:stop], n_levels[feature] > 0
            length = line_up(column, coded, best_way, node, work)[0]
            line = (work.entries if coded else column)[:length]
            n_left, missing_left = _move_rows(line, best_cut, rows, work)
            if rank_of(column[-1]) == MISSING:
                missing_left = work.destination[row_of(column[-1])] & 1 == 0
            middle = start + n_left
            splits.children[parent] = middle
            splits.feature[middle], splits.missing_left[middle] = feature, missing_left
            if coded:
                splits.threshold[middle] = np.nan
                _note_levels(column, work.destination, missing_left, splits.left_levels[middle])
            else:
                below, above = rank_of(line[best_cut - 1]), rank_of(line[best_cut])
                splits.threshold[middle] = threshold_between(values[feature], below, above)

            before = height
            for turn in range(2):
                side = turn ^ (2 * n_left < len(rows))
                low, high = (middle, stop) if side else (start, middle)
                if _splittable(table[low:high], depth + 1, limits):
                    waiting = stack[height]
                    waiting[START], waiting[STOP], waiting[DEPTH] = low, high, depth + 1
                    waiting[PARENT], waiting[SEED] = 2 * middle + side, scramble(seed + 1 + side)
                    height += 1
            if height > before:
                for j in work.features[:n_varying]:
                    _partition(entries[j][start:stop], work.destination, work.entries)
        if once:
            break
    return height
