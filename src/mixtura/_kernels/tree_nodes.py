"""Passes over a flat tree. Parents precede their children, and a left child follows at once."""

from typing import Any

import numpy as np
from numba import uint64

from mixtura._kernels.compile import kernel
from mixtura._kernels.tree_scan import TARGET, WEIGHT

NO_GAIN = 1e-10  # a fall in impurity this small, beside the impurity, is rounding
LANES = 256  # rows that descend a tree together


@kernel
def lay_out(
    children: np.ndarray, position: np.ndarray, right: np.ndarray, stop: np.ndarray
) -> None:
    """Number the nodes depth first. `position` is 0 for a leaf; `stop` ends a node's rows."""
    waiting = np.empty(len(right), np.int32)  # nodes whose right child is still to come
    height, link, end = 0, 0, len(children) // 2
    for node in range(len(right)):
        position[node], right[node], stop[node] = children[link], -1, end
        if position[node]:
            waiting[height] = node
            height += 1
            link, end = 2 * position[node], position[node]
        elif height:
            height -= 1
            parent = waiting[height]
            right[parent] = node + 1
            link, end = 2 * position[parent] + 1, stop[parent]


@kernel
def node_sums(
    right: np.ndarray, stop: np.ndarray, table: np.ndarray, field: int, out: np.ndarray
) -> None:
    """The sum of one field of the rows over each node."""
    start = 0
    for node in range(len(right)):
        if right[node] < 0:
            out[node] = 0
            for row in range(start, stop[node]):
                out[node] += table[row, field]
            start = stop[node]
    for node in range(len(right) - 1, -1, -1):
        if right[node] >= 0:
            out[node] = out[node + 1] + out[right[node]]


@kernel
def class_weights(right: np.ndarray, stop: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """Add each node's weight in each class to `out` (nodes, K)."""
    start = 0
    for node in range(len(right)):
        if right[node] < 0:
            for row in range(start, stop[node]):
                out[node, int(table[row, TARGET])] += table[row, WEIGHT]
            start = stop[node]
    for node in range(len(right) - 1, -1, -1):
        if right[node] >= 0:
            for k in range(out.shape[1]):
                out[node, k] = out[node + 1, k] + out[right[node], k]


@kernel
def moments(
    right: np.ndarray,
    stop: np.ndarray,
    table: np.ndarray,
    weight: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
) -> None:
    """Each node's mean and variance, from differences to its last row, so offsets do no harm."""
    start = 0
    for node in range(len(right)):
        if right[node] < 0:
            pivot, shift, squares = table[stop[node] - 1, TARGET], 0.0, 0.0
            for row in range(start, stop[node]):
                shift += table[row, WEIGHT] / weight[node] * (table[row, TARGET] - pivot)
            for row in range(start, stop[node]):
                residual = (table[row, TARGET] - pivot) - shift
                squares += table[row, WEIGHT] / weight[node] * residual**2
            mean[node], variance[node], start = shift, squares, stop[node]
    for node in range(len(right) - 1, -1, -1):
        if right[node] >= 0:
            low, high = node + 1, right[node]
            p, q = weight[low] / weight[node], weight[high] / weight[node]
            gap = table[stop[low] - 1, TARGET] - table[stop[high] - 1, TARGET]
            gap += mean[low] - mean[high]
            mean[node] = mean[high] + p * gap
            variance[node] = p * variance[low] + q * variance[high] + p * q * gap**2
    for node in range(len(right)):
        mean[node] += table[stop[node] - 1, TARGET]


@kernel
def split_gains(right: np.ndarray, cost: np.ndarray, out: np.ndarray) -> None:
    """How much each split lowers `cost`; 0 for a leaf."""
    for node in range(len(right)):
        gain = 0.0 if right[node] < 0 else cost[node] - cost[node + 1] - cost[right[node]]
        out[node] = gain if gain > NO_GAIN * cost[node] else 0.0


@kernel
def depths(right: np.ndarray, out: np.ndarray) -> None:
    out[0] = 0
    for node in range(len(right)):
        if right[node] >= 0:
            out[node + 1] = out[right[node]] = out[node] + 1


@kernel
def least_on_path(right: np.ndarray, values: np.ndarray) -> None:
    """Lower each node's value to the least of its ancestors'."""
    for node in range(len(right)):
        if right[node] >= 0:
            values[node + 1] = min(values[node + 1], values[node])
            values[right[node]] = min(values[right[node]], values[node])


@kernel
def _merge(a: int, b: int, key: np.ndarray, below: np.ndarray) -> int:
    """Merge two skew heaps with the largest key on top. -1 is the empty heap."""
    root = last = -1
    while a >= 0 or b >= 0:
        if a < 0 or (b >= 0 and key[b] > key[a]):
            a, b = b, a
        if last < 0:
            root = a
        else:
            below[last, 0] = a
        if b < 0:
            break
        last, a = a, below[a, 1]
        below[last, 1] = below[last, 0]
    return root


@kernel
def link_strengths(right: np.ndarray, gain: np.ndarray, strength: np.ndarray) -> None:
    """The penalty per leaf at which each node, taken as a root, is best made a leaf.

    A split stands or falls with the stronger groups of splits beneath it, so it absorbs them,
    strongest first, until the group's mean gain is the largest. Heaps make that O(n log n).
    """
    n = len(right)
    total, count = np.empty(n), np.empty(n)
    heap, below = np.empty(n, np.int64), np.empty((n, 2), np.int64)
    for node in range(n - 1, -1, -1):
        heap[node], below[node, 0], below[node, 1], strength[node] = -1, -1, -1, 0.0
        if right[node] < 0:
            continue
        total[node], count[node] = gain[node], 1.0
        top = _merge(heap[node + 1], heap[right[node]], strength, below)
        while top >= 0 and strength[top] * count[node] >= total[node]:
            total[node] += total[top]
            count[node] += count[top]
            top = _merge(below[top, 0], below[top, 1], strength, below)
        strength[node] = total[node] / count[node]
        heap[node], below[node, 0] = node, top


@kernel
def descend(
    x: np.ndarray,
    right: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_left: np.ndarray,
    subset: np.ndarray,
    left_levels: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """The leaf of each row of `x` (n, d).

    Many rows take a step each in turn, so that their waits for memory overlap. Choosing a side
    and moving there are separate loops, or the compiler would join them by a branch.
    """
    rows, nodes = np.empty(LANES, np.uint64), np.empty(LANES, np.uint64)
    to_right = np.empty(LANES, np.int64)  # all bits set, or none
    for start in range(0, len(x), LANES):
        n_active: Any = min(LANES, len(x) - start)
        for i in range(n_active):
            rows[i], nodes[i], leaves[start + i] = start + i, 0, 0
        while n_active and right[0] >= 0:
            for i in range(n_active):
                node = nodes[i]
                value, limit = x[rows[i], uint64(feature[node])], threshold[node]
                goes_right = value > limit
                if np.isnan(value - limit):
                    goes_right = not missing_left[node]
                    if not np.isnan(value):
                        level = int(value)
                        goes_right = (left_levels[subset[node], level >> 3] >> (level & 7)) & 1 == 0
                to_right[i] = -np.int64(goes_right)
            n_kept = uint64(0)
            for i in range(n_active):
                row, left = rows[i], np.int64(nodes[i]) + 1
                child = uint64(left + ((right[nodes[i]] - left) & to_right[i]))
                leaves[row], rows[n_kept], nodes[n_kept] = child, row, child
                n_kept += uint64(right[child] >= 0)
            n_active = np.int64(n_kept)
