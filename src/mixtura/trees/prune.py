"""Cost-complexity pruning: the smallest subtree that minimises cost + alpha · leaves."""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixtura._kernels import tree_nodes
from mixtura.trees.tree import Tree

SAME = 1e-9  # penalties this close, beside their size, are one


class Path(NamedTuple):
    """The best subtrees, from the whole tree down to its root."""

    ccp_alphas: np.ndarray  # the least penalty at which each is the best
    impurities: np.ndarray  # its cost
    n_leaves: np.ndarray


def strengths(tree: Tree) -> np.ndarray:
    """The least penalty at which each split is pruned away; 0 for a leaf."""
    strength = np.empty(tree.node_count)
    tree_nodes.link_strengths(tree.children_right, tree.gain, strength)
    tree_nodes.least_on_path(tree.children_right, strength)
    return strength


def prune(tree: Tree, alpha: float) -> Tree:
    """The best subtree. At 0, only branches that gain nothing at all are removed."""
    if alpha == 0 and np.count_nonzero(tree.gain) == tree.n_leaves - 1:
        return tree
    return tree.keeping(strengths(tree) > alpha * (1 + SAME))


def path(tree: Tree) -> Path:
    """Every subtree that is the best for some penalty. Links of one strength go in one step."""
    inner = np.flatnonzero(~tree.is_leaf)
    strength = strengths(tree)[inner]
    order = np.argsort(strength)
    rising = np.concatenate([[0.0], strength[order]])
    cost = tree.cost[tree.is_leaf].sum() + np.cumsum(np.append(0.0, tree.gain[inner[order]]))
    ends = np.flatnonzero(np.append(rising[1:] > rising[:-1] * (1 + SAME), True))
    return Path(rising[ends], cost[ends], tree.n_leaves - ends)


def best_first(tree: Tree, n_leaves: int) -> Tree:
    """The subtree that growth reaches at `n_leaves` if it always makes the most gainful split."""
    if tree.n_leaves <= n_leaves:
        return tree
    gain = tree.gain
    priority = -(gain / (gain.max() or 1)).astype(np.float32)  # rounding must not settle a tie
    splits, frontier = np.zeros(tree.node_count, bool), [(0.0, 0)]
    for _ in range(n_leaves - 1):
        _, node = heapq.heappop(frontier)
        splits[node] = True
        for child in (node + 1, int(tree.children_right[node])):
            if tree.children_right[child] >= 0:
                heapq.heappush(frontier, (float(priority[child]), child))
    return tree.keeping(splits)


def losses_along(
    tree: Tree,
    alphas: np.ndarray,
    leaves: np.ndarray,
    loss: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """The summed loss of some rows under the best subtree for each of the rising `alphas`.

    The rows fall into `leaves`, and ``loss(rows, nodes)`` is what each loses if it stops there.
    """
    at_node = np.zeros(tree.node_count)
    for rows, nodes in tree.climb(leaves):
        np.add.at(at_node, nodes, loss(rows, nodes))
    # A node is a leaf from the penalty that prunes its split to the one that prunes its parent's.
    first = np.searchsorted(alphas * (1 + SAME), strengths(tree))
    steps = np.bincount(first, at_node, len(alphas) + 1)
    steps -= np.bincount(first[tree.parent[1:]], at_node[1:], len(alphas) + 1)
    return np.cumsum(steps)[:-1]
