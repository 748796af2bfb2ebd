"""The small tree that rules are read from.

The kernels of `trees` take longer to compile than all the rest of the finder, which is too much to
ask of a first run for a dozen splits of a few thousand rows.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

_TIE = 1e-10  # a share of the node's weight, by which a later split must be better


class Split(NamedTuple):
    gain: float
    column: int
    left: np.ndarray  # the distinct values that go left, without NaN
    right: np.ndarray
    gaps_left: bool  # with the heavier side, where the node has none


@dataclass(eq=False)
class Node:
    rows: np.ndarray
    depth: int
    split: Split | None  # the best one, which is made only if there are `sides`
    sides: list["Node"] = field(default_factory=list)


def small_tree(
    x: np.ndarray,
    coded: list[bool],
    labels: np.ndarray,
    weights: np.ndarray,
    deepest: int,
    most_leaves: int,
) -> Node:
    """The root of a tree that is grown by Gini's impurity, the largest gain first."""

    def node(rows: np.ndarray, depth: int) -> Node:
        is_open = depth < deepest and np.ptp(labels[rows]) > 0
        split = _best_split(x[rows], coded, labels[rows], weights[rows]) if is_open else None
        return Node(rows, depth, split)

    leaves = [root := node(np.arange(len(x)), 0)]
    while len(leaves) < most_leaves:
        best = max(leaves, key=lambda leaf: leaf.split.gain if leaf.split else 0.0)
        if (split := best.split) is None:
            break
        cells = x[best.rows, split.column]
        left = np.where(np.isnan(cells), split.gaps_left, np.isin(cells, split.left))
        best.sides = [node(best.rows[side], best.depth + 1) for side in (left, ~left)]
        leaves = [leaf for leaf in leaves if leaf is not best] + best.sides
    return root


def _best_split(
    x: np.ndarray, coded: list[bool], labels: np.ndarray, weights: np.ndarray
) -> Split | None:
    """Of equal ones, that of the last column."""
    totals, whole = np.bincount(labels, weights), weights.sum()
    best, bar = None, _TIE * whole
    for j in reversed(range(x.shape[1])):
        values, at = np.unique(x[:, j], return_inverse=True)  # NaN comes last
        if len(values) < 2:
            continue
        table = np.bincount(at * len(totals) + labels, weights, len(values) * len(totals))
        table = table.reshape(len(values), len(totals))
        has_gaps = bool(np.isnan(values[-1]))
        if coded[j]:  # by the share of each group in turn
            orders = np.argsort(table.T / table.sum(axis=1), axis=1, kind="stable")
        else:  # with the gaps last, and then first
            orders = np.array([np.roll(np.arange(len(values)), way) for way in range(1 + has_gaps)])
        for order in orders:
            left = table[order[:-1]].cumsum(axis=0)
            share = np.clip(left.sum(axis=1) / whole, _TIE, 1 - _TIE)
            gains = ((left - np.outer(share, totals)) ** 2).sum(axis=1) / (share * (1 - share))
            if (gain := gains.max() / whole) > bar:
                cut = int(gains.argmax())
                sides = np.split(values[order], [cut + 1])
                gaps_left = np.isnan(sides[0]).any() if has_gaps else share[cut] >= 0.5
                below, above = (side[~np.isnan(side)] for side in sides)
                best, bar = Split(gain, j, below, above, bool(gaps_left)), gain + _TIE * whole
    return best
