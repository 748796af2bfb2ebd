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

SQUARED, GINI, ENTROPY, ERROR = range(4)  # criteria
TARGET, WEIGHT, COPIES = range(3)  # columns of the table of rows
START, STOP, DEPTH, PARENT, SEED = range(5)  # a waiting node; PARENT is 2 * position + side
EPSILON = np.finfo(np.float64).eps
RUN_BITS = 16  # holds the number of any level's run


class Growth(NamedTuple):
    criterion: int
    max_depth: int
    max_features: int
    min_split_copies: float
    min_leaf_copies: float
    min_leaf_weight: float
    echo: float  # how many copies count as one independent row


class Splits(NamedTuple):
    """The splits found so far, by position."""

    children: np.ndarray  # (2n,) where each side splits, or 0; children[0] is the root's position
    feature: np.ndarray  # (n,)
    threshold: np.ndarray  # (n,) NaN for a split by levels
    missing_left: np.ndarray  # (n,)
    left_levels: np.ndarray  # (n, bytes) a bit for each level


class Scratch(NamedTuple):
    """One thread's working space, for nodes of up to m rows."""

    score: np.ndarray  # (m,) a row's share times its residual, or its class's slot
    share: np.ndarray  # (m,) its share of the node's weight
    destination: np.ndarray  # (m,) 2 * new row number + side
    entries: np.ndarray  # (m,)
    values: np.ndarray  # (m,)
    features: np.ndarray  # (d,) the columns that vary in the node
    present: np.ndarray  # (K,) the node's classes
    slot: np.ndarray  # (K,) a class's place among those; -1 between nodes
    total: np.ndarray  # (K,) each slot's share of the node
    right: np.ndarray  # (K,) the part of that on the right of the cut
    scale: np.ndarray  # (K,) each slot's factor in the screening bound
    runs: np.ndarray  # (levels + 2,) where each level starts in a column
    keys: np.ndarray  # (levels + 1,)


class Node(NamedTuple):
    """What a scan needs to know. Weights and gains are per unit of the node's weight."""

    criterion: int
    n_classes: int
    impurity: float
    tolerance: float
    even_share: float  # every row's share, if they are all the same; else 0
    min_share: float
    min_copies: float
    max_copies: float


@borrowing
@piece
def _sort(keys: np.ndarray) -> None:
    """Shell's sort. NumPy's allocates, and is slow to compile."""
    gap = len(keys)
    while gap > 1:
        gap = max(1, gap * 3 // 7)
        for i in range(gap, len(keys)):
            key, j = keys[i], i
            while j >= gap and keys[j - gap] > key:
                keys[j] = keys[j - gap]
                j -= gap
            keys[j] = key


@borrowing
@piece
def _score_residuals(rows: np.ndarray, weight: float, work: Scratch) -> float:
    """Score the rows and return the variance. Differences from one row survive any offset."""
    pivot, mean, variance = rows[0, TARGET], 0.0, 0.0
    for i in range(len(rows)):
        work.share[i] = rows[i, WEIGHT] / weight
        mean += work.share[i] * (rows[i, TARGET] - pivot)
    for i in range(len(rows)):
        residual = (rows[i, TARGET] - pivot) - mean
        work.score[i] = work.share[i] * residual
        variance += work.score[i] * residual
    return variance


@borrowing
@piece
def _score_classes(rows: np.ndarray, weight: float, criterion: int, work: Scratch) -> Any:
    """Score the rows and fill `total`. Returns the number of classes present, and the impurity."""
    n_classes = 0
    for i in range(len(rows)):
        label = int(rows[i, TARGET])
        if work.slot[label] < 0:
            work.slot[label], work.present[n_classes] = 0, label
            n_classes += 1
    _sort(work.present[:n_classes])
    for k in range(n_classes):
        work.slot[work.present[k]], work.total[k] = k, 0.0
    for i in range(len(rows)):
        k, share = work.slot[int(rows[i, TARGET])], rows[i, WEIGHT] / weight
        work.score[i], work.share[i] = k, share
        work.total[k] += share
    impurity = largest = 0.0
    for k in range(n_classes):
        work.slot[work.present[k]] = -1
        share = max(work.total[k], 1e-300)
        work.scale[k] = 1 / share if criterion == ENTROPY else 1.0
        impurity += share * (-np.log(share) if criterion == ENTROPY else 1 - share)
        largest = max(largest, share)
    return n_classes, 1 - largest if criterion == ERROR else impurity


@borrowing
@piece
def _class_gain(node: Node, total: np.ndarray, right: np.ndarray, share: float) -> float:
    """The fall in impurity when `right`, with this share of the weight, is cut from `total`."""
    rest = max(1 - share, EPSILON)
    gain = most = most_left = most_right = 0.0
    for k in range(node.n_classes):
        left = total[k] - right[k]
        if node.criterion == GINI:
            gain += (right[k] - share * total[k]) ** 2
        elif node.criterion == ENTROPY:
            if right[k] > 0:
                gain += right[k] * np.log(right[k] / total[k] / share)
            if left > 0:
                gain += left * np.log(left / total[k] / rest)
        else:
            most, most_left = max(most, total[k]), max(most_left, left)
            most_right = max(most_right, right[k])
    if node.criterion == ERROR:
        return most_left + most_right - most
    return gain / (share * rest) if node.criterion == GINI else gain


@borrowing
@piece
def _share_of(entry: Any, node: Node, work: Scratch) -> float:
    """Equal weights are not fetched, which halves the memory that a scan jumps about in."""
    return node.even_share if node.even_share else work.share[row_of(entry)]


@borrowing
@piece
def _copies(column: np.ndarray, start: int, stop: int, rows: np.ndarray) -> float:
    copies = 0.0
    for i in range(start, stop):
        copies += rows[row_of(column[i]), COPIES]
    return copies


@borrowing
@piece
def _allowed(node: Node, share: float, copies: float) -> bool:
    """Whether both sides are large enough, given the right one."""
    heavy = node.min_share <= 0 or node.min_share <= min(share, 1 - share)
    return heavy and (node.min_copies <= 1 or node.min_copies <= copies <= node.max_copies)


@borrowing
@piece
def _scan_squared(
    column: np.ndarray, rows: np.ndarray, node: Node, work: Scratch, bar: float
) -> tuple[float, int]:
    """The best `cut` that sends column[cut:] right and gains more than `bar`, and the new bar.

    The cut is 0 if there is none. Rows of the node that `column` leaves out go left.
    """
    cut, counted = 0, len(column)
    residual = share = copies = 0.0
    for i in range(len(column) - 1, 0, -1):
        entry = column[uint64(i)]
        residual += work.score[row_of(entry)]
        share += _share_of(entry, node, work)
        if residual * residual <= bar * share * (1 - share):
            continue
        if rank_of(entry) != rank_of(column[uint64(i - 1)]):
            if node.min_copies > 1:
                copies, counted = copies + _copies(column, i, counted, rows), i
            gain = residual * residual / (share * max(1 - share, EPSILON))
            if gain > bar and _allowed(node, share, copies):
                bar, cut = gain + node.tolerance, i
    return bar, cut


@borrowing
@piece
def _scan_classes(
    column: np.ndarray, rows: np.ndarray, node: Node, work: Scratch, bar: float
) -> tuple[float, int]:
    """As `_scan_squared`, for class impurities.

    Σ scale·(right - share·total)² / (share·(1 - share)) is the Gini gain with scales of 1, and
    χ², which bounds the entropy gain, with scales of 1 / total. Its three terms are kept up in
    constant time, so that few cuts need the sum over classes, or any logarithm.
    """
    total, right, scale = work.total, work.right, work.scale
    cut, counted = 0, len(column)
    share = copies = squares = cross = base = 0.0
    for k in range(node.n_classes):
        right[k] = 0.0
        base += scale[k] * total[k] ** 2
    slack = np.inf if node.criterion == ERROR else 8 * EPSILON * len(column) * base
    for i in range(len(column) - 1, 0, -1):
        entry = column[uint64(i)]
        slot, step = uint64(np.int64(work.score[row_of(entry)])), _share_of(entry, node, work)
        squares += scale[slot] * step * (2 * right[slot] + step)
        cross += scale[slot] * step * total[slot]
        right[slot] += step
        share += step
        if squares - share * (2 * cross - share * base) + slack <= bar * share * (1 - share):
            continue
        if rank_of(entry) != rank_of(column[uint64(i - 1)]):
            if node.min_copies > 1:
                copies, counted = copies + _copies(column, i, counted, rows), i
            if _allowed(node, share, copies):
                gain = _class_gain(node, total, right, share)
                if gain > bar:
                    bar, cut = gain + node.tolerance, i
    return bar, cut


@borrowing
@piece
def _order_levels(column: np.ndarray, node: Node, slot: int, work: Scratch) -> tuple[int, float]:
    """Copy `column` to `work.entries`, its levels ordered by mean target or by share of a class.

    For regression and two classes, the best subset of levels is a cut in this order. Returns the
    number of levels, and the share of the variance that their means explain.
    """
    n_runs = i = 0
    centre = 0.0 if node.criterion == SQUARED else work.total[slot]
    variance, between = node.impurity if node.criterion == SQUARED else centre * (1 - centre), 0.0
    while i < len(column):
        work.runs[n_runs], level = i, rank_of(column[i])
        amount = share = 0.0
        while i < len(column) and rank_of(column[i]) == level:
            score, step = work.score[row_of(column[i])], work.share[row_of(column[i])]
            amount += score if node.criterion == SQUARED else step * (score == slot)
            share += step
            i += 1
        between += (amount - share * centre) ** 2 / share if share > 0 else 0.0
        unit = np.sqrt(node.impurity) if node.criterion == SQUARED else 1.0
        mean = amount / (share * unit) if share * unit > 0 else 0.0
        # Means that differ only by rounding get one key, and keep the order of their levels.
        key = np.int64(np.rint(np.arcsinh(mean) * 2.0**32))
        work.keys[n_runs] = (key << RUN_BITS) | n_runs
        n_runs += 1
    work.runs[n_runs] = len(column)
    _sort(work.keys[:n_runs])
    filled = 0
    for key in work.keys[:n_runs]:
        run = key & ((1 << RUN_BITS) - 1)
        for i in range(work.runs[run], work.runs[run + 1]):
            work.entries[filled] = column[i]
            filled += 1
    return n_runs, between / variance if variance > 0 else 0.0


@borrowing
@piece
def _line_up(
    column: np.ndarray, coded: bool, way: int, node: Node, work: Scratch
) -> tuple[int, int, float]:
    """Line a column up for cutting in one of its ways.

    Levels are ordered in `work.entries`, by each class in turn. Numbers stay in place, with their
    missing values last, and so on the right; or left out, and so on the left. Returns the length
    of the line, and what `_order_levels` does.
    """
    stop, n_levels, explained = len(column), 0, 0.0
    if coded:
        n_levels, explained = _order_levels(column, node, node.n_classes - 1 - way, work)
    while way and not coded and rank_of(column[stop - 1]) == MISSING:
        stop -= 1
    return stop, n_levels, explained


@borrowing
@piece
def _row_share(rows: np.ndarray, work: Scratch) -> float:
    """One over Kish's effective number of rows."""
    total = 0.0
    for i in range(len(rows)):
        total += work.share[i] ** 2 / rows[i, COPIES]
    return total


@borrowing
@piece
def _describe(rows: np.ndarray, criterion: int, limits: Growth, work: Scratch) -> Node:
    weight, copies, even = 0.0, 0.0, True
    for i in range(len(rows)):
        even &= rows[i, WEIGHT] == rows[0, WEIGHT]
        weight += rows[i, WEIGHT]
        copies += rows[i, COPIES]
    if criterion == SQUARED:
        n_classes, impurity = 1, _score_residuals(rows, weight, work)
    else:
        n_classes, impurity = _score_classes(rows, weight, criterion, work)
    rounding = TIE + 4 * EPSILON * len(rows)
    tolerance = rounding * (1.0 if criterion == ERROR else impurity)
    min_share, least = limits.min_leaf_weight / weight * (1 - rounding), limits.min_leaf_copies
    shares = even * work.share[0], min_share
    return Node(criterion, n_classes, impurity, tolerance, *shares, least, copies - least)


@borrowing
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


@borrowing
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


@borrowing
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


@borrowing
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
            node = _describe(rows, criterion, limits, work)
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
                    length, n_present, explained = _line_up(column, coded, way, node, work)
                    line, trust = (work.entries if coded else column)[:length], 1.0
                    if n_present > FEW_LEVELS:
                        trust = trust_in(n_present, explained, limits.echo * _row_share(rows, work))
                    if trust <= 0:
                        continue
                    if criterion == SQUARED:
                        gain, cut = _scan_squared(line, rows, node, work, bar / trust)
                    else:
                        gain, cut = _scan_classes(line, rows, node, work, bar / trust)
                    if cut:
                        bar, feature, best_way, best_cut = gain * trust, j, way, cut
                if bar >= node.impurity:  # a perfect split
                    break
            if criterion != ERROR or bar > 2 * node.tolerance:
                break
            criterion = GINI  # every split ties, and the tie rule would peel off row after row

        if feature >= 0:
            column, coded = entries[feature][start:stop], n_levels[feature] > 0
            length = _line_up(column, coded, best_way, node, work)[0]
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
