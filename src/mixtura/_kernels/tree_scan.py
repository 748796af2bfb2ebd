"""The best cut of one column, in one node of a growing tree."""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from mixtura._kernels.compile import piece
from mixtura._kernels.tree_sort import MISSING, TIE, rank_of, row_of

SQUARED, GINI, ENTROPY, ERROR = range(4)  # criteria
TARGET, WEIGHT, COPIES = range(3)  # columns of the table of rows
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


@piece
def _share_of(entry: Any, node: Node, work: Scratch) -> float:
    """Equal weights are not fetched, which halves the memory that a scan jumps about in."""
    return node.even_share if node.even_share else work.share[row_of(entry)]


@piece
def _copies(column: np.ndarray, start: int, stop: int, rows: np.ndarray) -> float:
    copies = 0.0
    for i in range(start, stop):
        copies += rows[row_of(column[i]), COPIES]
    return copies


@piece
def _allowed(node: Node, share: float, copies: float) -> bool:
    """Whether both sides are large enough, given the right one."""
    heavy = node.min_share <= 0 or node.min_share <= min(share, 1 - share)
    return heavy and (node.min_copies <= 1 or node.min_copies <= copies <= node.max_copies)


@piece
def scan_squared(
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


@piece
def scan_classes(
    column: np.ndarray, rows: np.ndarray, node: Node, work: Scratch, bar: float
) -> tuple[float, int]:
    """As `scan_squared`, for class impurities.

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


@piece
def line_up(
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


@piece
def row_share(rows: np.ndarray, work: Scratch) -> float:
    """One over Kish's effective number of rows."""
    total = 0.0
    for i in range(len(rows)):
        total += work.share[i] ** 2 / rows[i, COPIES]
    return total


@piece
def describe(rows: np.ndarray, criterion: int, limits: Growth, work: Scratch) -> Node:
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
