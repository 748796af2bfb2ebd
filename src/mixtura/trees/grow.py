"""From sorted rows to a flat tree."""

import numpy as np
from scipy.special import entr

from mixtura._kernels import tree_grow, tree_nodes, tree_scan
from mixtura._kernels.tree_grow import START, STOP, Splits
from mixtura._kernels.tree_scan import COPIES, WEIGHT, Growth, Scratch
from mixtura._threads import Workers
from mixtura.trees.sorted_rows import SortedRows
from mixtura.trees.tree import LEAF, Tree, subset_numbers

CRITERIA = {
    "squared_error": tree_scan.SQUARED,
    "gini": tree_scan.GINI,
    "entropy": tree_scan.ENTROPY,
    "log_loss": tree_scan.ENTROPY,
    "error": tree_scan.ERROR,
}
TASK_CELLS = 2**15, 2**22  # a thread's task: worth handing over, and soon done after Ctrl-C


def grow(rows: SortedRows, limits: Growth, seed: int, workers: Workers) -> Tree:
    """Split until `limits` say stop. This uses up the entries of `rows`."""
    d, n = rows.entries.shape
    most_levels, n_classes = int(rows.n_levels.max()), rows.n_classes or 1
    table = np.empty((n, 3))
    table.T[:] = rows.target, rows.weight, rows.copies
    splits = Splits(
        children=np.zeros(2 * n, np.int32),
        feature=np.empty(n, np.int32),
        threshold=np.empty(n),
        missing_left=np.empty(n, np.bool_),
        left_levels=np.empty((n, (most_levels + 7) // 8), np.uint8),
    )
    splits.feature[0], splits.threshold[0], splits.missing_left[0] = LEAF, np.nan, False
    search = limits
    if limits.criterion == tree_scan.GINI and n_classes == 2:  # twice the variance of the labels
        search = limits._replace(criterion=tree_scan.SQUARED)
    share = n * d // (4 * workers.count) if workers.count > 1 else n * d
    task_rows = min(max(share, TASK_CELLS[0]), TASK_CELLS[1]) // d

    def size(node: np.ndarray) -> int:
        return node[STOP] - node[START]

    def advance(node: np.ndarray) -> np.ndarray:
        stack = np.empty((64, len(node)), np.int64)
        stack[0] = node
        work = _scratch(size(node), d, n_classes, most_levels)
        columns = rows.entries, rows.values, rows.n_levels
        once = bool(size(node) > task_rows)
        return stack[: tree_grow.grow(*columns, table, search, splits, work, stack, once)]

    # Large nodes are split a level at a time. Then each thread takes whole subtrees.
    waiting = [np.array([0, n, 0, 0, seed], np.int64)]
    while waiting:
        waiting.sort(key=size, reverse=True)
        n_now = sum(size(node) > task_rows for node in waiting) or len(waiting)
        children = workers.map(advance, waiting[:n_now])
        waiting = waiting[n_now:] + [node for stack in children for node in stack]
    return _flatten(splits, table, n_classes, limits.criterion)


def _scratch(n_rows: int, n_columns: int, n_classes: int, n_levels: int) -> Scratch:
    return Scratch(
        score=np.empty(n_rows),
        share=np.empty(n_rows),
        destination=np.empty(n_rows, np.uint32),
        entries=np.empty(n_rows, np.uint64),
        values=np.empty(n_rows),
        features=np.empty(n_columns, np.int64),
        present=np.empty(n_classes, np.int64),
        slot=np.full(n_classes, -1, np.int64),
        total=np.empty(n_classes),
        right=np.empty(n_classes),
        scale=np.empty(n_classes),
        runs=np.empty(n_levels + 2, np.int64),
        keys=np.empty(n_levels + 1, np.int64),
    )


def _flatten(splits: Splits, table: np.ndarray, n_classes: int, criterion: int) -> Tree:
    n_nodes = 2 * np.count_nonzero(splits.children) + 1
    position = np.empty(n_nodes, np.int64)
    right, stop = np.empty(n_nodes, np.int32), np.empty(n_nodes, np.int32)
    tree_nodes.lay_out(splits.children, position, right, stop)
    weight, copies = np.empty(n_nodes), np.empty(n_nodes)
    tree_nodes.node_sums(right, stop, table, WEIGHT, weight)
    tree_nodes.node_sums(right, stop, table, COPIES, copies)
    value = np.zeros((n_nodes, n_classes))
    if criterion == tree_scan.SQUARED:
        impurity = np.empty(n_nodes)
        tree_nodes.moments(right, stop, table, weight, value.ravel(), impurity)
    else:
        tree_nodes.class_weights(right, stop, table, value)
        value /= weight[:, None]
        impurity = np.maximum(_impurity(value, criterion), 0.0)
    threshold = splits.threshold[position]
    by_levels = np.isnan(threshold) & (right != LEAF)
    return Tree(
        children_right=right,
        feature=splits.feature[position],
        threshold=threshold,
        missing_go_to_left=splits.missing_left[position],
        subset=subset_numbers(by_levels),
        left_levels=splits.left_levels[position[by_levels]],
        value=value,
        impurity=impurity,
        n_node_samples=copies.astype(np.int64),
        weighted_n_node_samples=weight,
    )


def _impurity(shares: np.ndarray, criterion: int) -> np.ndarray:
    if criterion == tree_scan.GINI:
        return np.einsum("nk,nk->n", shares, 1 - shares)
    if criterion == tree_scan.ENTROPY:
        return entr(shares).sum(axis=1) / np.log(2)
    return 1 - shares.max(axis=1)
