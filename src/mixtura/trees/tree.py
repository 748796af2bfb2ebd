"""A fitted tree as flat arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import numpy as np

from mixtura._kernels import tree_nodes
from mixtura._kernels.tree_sort import TIE
from mixtura.data.schema import Schema

LEAF = -1

# The type and the number of dimensions of each array, as the kernels expect them.
_LAYOUT = {
    "children_right": (np.int32, 1),
    "feature": (np.int32, 1),
    "threshold": (np.float64, 1),
    "missing_go_to_left": (np.bool_, 1),
    "subset": (np.int32, 1),
    "left_levels": (np.uint8, 2),
    "value": (np.float64, 2),
    "impurity": (np.float64, 1),
    "n_node_samples": (np.int64, 1),
    "weighted_n_node_samples": (np.float64, 1),
}


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """Nodes in depth-first order: the root is 0, and a left child follows its parent.

    Attributes
    ----------
    children_right, children_left : ndarray of shape (nodes,)
        -1 at a leaf.
    feature : ndarray of shape (nodes,)
        The column that a node tests; -1 at a leaf.
    threshold : ndarray of shape (nodes,)
        ``x <= threshold`` goes left. NaN at a leaf and at a split by levels. Infinite where a
        node only asks whether the value is missing.
    missing_go_to_left : ndarray of shape (nodes,)
    subset : ndarray of shape (nodes,)
        At a split by levels, its row of `left_levels`; elsewhere -1.
    left_levels : ndarray of shape (subsets, bytes)
        A bit for each level. `goes_left` unpacks them.
    value : ndarray of shape (nodes, classes) or (nodes, 1)
        The shares of the classes, or the mean.
    impurity : ndarray of shape (nodes,)
        Per unit of weight. Entropy is in bits.
    n_node_samples, weighted_n_node_samples : ndarray of shape (nodes,)
        The training rows that reached a node, and their weight.
    """

    children_right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_go_to_left: np.ndarray
    subset: np.ndarray
    left_levels: np.ndarray
    value: np.ndarray
    impurity: np.ndarray
    n_node_samples: np.ndarray
    weighted_n_node_samples: np.ndarray

    def __repr__(self) -> str:
        return f"Tree(node_count={self.node_count})"

    @property
    def node_count(self) -> int:
        return len(self.children_right)

    @property
    def n_leaves(self) -> int:
        return (self.node_count + 1) // 2

    @property
    def is_leaf(self) -> np.ndarray:
        return self.children_right == LEAF

    @property
    def children_left(self) -> np.ndarray:
        return np.where(self.is_leaf, LEAF, np.arange(1, self.node_count + 1))

    @property
    def parent(self) -> np.ndarray:
        """Each node's parent; -1 for the root."""
        parent, inner = np.full(self.node_count, -1), np.flatnonzero(~self.is_leaf)
        parent[inner + 1] = parent[self.children_right[inner]] = inner
        return parent

    @property
    def depth(self) -> np.ndarray:
        """Each node's depth; 0 for the root."""
        depth = np.empty(self.node_count, np.int64)
        tree_nodes.depths(self.children_right, depth)
        return depth

    @property
    def max_depth(self) -> int:
        return int(self.depth.max())

    @property
    def cost(self) -> np.ndarray:
        """Each node's impurity times its share of the weight."""
        return self.weighted_n_node_samples / self.weighted_n_node_samples[0] * self.impurity

    @property
    def gain(self) -> np.ndarray:
        """How much each node's split lowers the cost."""
        gain = np.empty(self.node_count)
        tree_nodes.split_gains(self.children_right, self.cost, gain)
        return gain

    def goes_left(self, node: int, n_levels: int) -> np.ndarray:
        """At a split by levels, whether each of the column's levels goes left."""
        bits = self.left_levels[self.subset[node]]
        return np.unpackbits(bits, count=n_levels, bitorder="little").astype(bool)

    def apply(self, x: np.ndarray) -> np.ndarray:
        """The leaf of each row of `x`, a float64 matrix as the schema encodes it. Unchecked."""
        leaves = np.empty(len(x), np.int64)
        rules = self.feature, self.threshold, self.missing_go_to_left, self.subset, self.left_levels
        tree_nodes.descend(x, self.children_right, *rules, leaves)
        return leaves

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The `value` of each row's leaf."""
        return self.value.take(self.apply(x), axis=0)

    def labels(self, x: np.ndarray) -> np.ndarray:
        """The position of the commonest class in each row's leaf."""
        if len(x) < self.node_count:
            return leading(self.predict(x))
        return leading(self.value).take(self.apply(x))

    def climb(self, nodes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Step from `nodes` up to the root: which are still climbing, and where they are."""
        parent, climbers = self.parent, np.arange(len(nodes))
        while len(nodes):
            yield climbers, nodes
            climbers, nodes = climbers[nodes > 0], parent[nodes[nodes > 0]]

    def importances(self, n_features: int) -> np.ndarray:
        """Each column's share of the fall in impurity; or of the splits, if none lowers it."""
        inner = ~self.is_leaf
        gain = self.gain[inner]
        totals = np.bincount(self.feature[inner], gain if gain.any() else None, n_features)
        return totals / (totals.sum() or 1)

    def keeping(self, splits: np.ndarray) -> "Tree":
        """The subtree in which every node not marked in `splits` has become a leaf."""
        inner = ~self.is_leaf
        if splits[inner].all():
            return self
        standing = (splits & inner).astype(np.float64)
        tree_nodes.least_on_path(self.children_right, standing)
        inner = standing > 0
        kept = inner[self.parent]
        kept[0] = True
        number = np.cumsum(kept, dtype=np.int32) - 1
        by_levels = inner & (self.subset >= 0)
        cut = replace(
            self,
            children_right=np.where(inner, number[self.children_right], LEAF),
            feature=np.where(inner, self.feature, LEAF),
            threshold=np.where(inner, self.threshold, np.nan),
            missing_go_to_left=inner & self.missing_go_to_left,
            subset=subset_numbers(by_levels),
        )
        by_node = {name: getattr(cut, name)[kept] for name in _LAYOUT if name != "left_levels"}
        return Tree(left_levels=self.left_levels[self.subset[by_levels]], **by_node)

    def verify(self, schema: Schema, n_outputs: int) -> None:
        """Raise ValueError unless this is a sound tree over these columns.

        Kernels do not check bounds, so call this first on a tree that came from a file.
        `n_outputs` is its number of classes, or 1 for regression.
        """

        def require(holds: object, fault: str) -> None:
            if not np.all(holds):  # type: ignore[call-overload]
                raise ValueError(f"The tree is damaged: {fault}.")

        for field in fields(self):
            array, (dtype, ndim) = getattr(self, field.name), _LAYOUT[field.name]
            sound = isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == ndim
            require(sound, f"{field.name} is not a {ndim}-dimensional array of {np.dtype(dtype)}")
            if field.name != "left_levels":
                require(len(array) == self.node_count > 0, f"{field.name} has the wrong length")
        require(self.value.shape[1] == n_outputs > 0, "value has the wrong width")

        # Children that come after their parents, each with one parent, leave no room for a cycle.
        inner = np.flatnonzero(~self.is_leaf)
        right, feature, subset = self.children_right[inner], self.feature[inner], self.subset[inner]
        require((inner + 1 < right) & (right < self.node_count), "a child is out of place")
        parents = np.bincount(np.concatenate([inner + 1, right]), minlength=self.node_count)
        require(parents[1:] == 1, "a node does not have exactly one parent")

        require((feature >= 0) & (feature < len(schema)), "a split names no column")
        n_levels = level_counts(schema)[feature]
        coded = n_levels > 0
        require(np.isnan(self.threshold[inner]) == coded, "a split does not suit its column")
        require((subset >= 0) == coded, "a split does not suit its column")
        require(subset < len(self.left_levels), "a split names no subset of levels")
        require(n_levels <= 8 * self.left_levels.shape[1], "a subset lacks some levels")
        leaves = self.is_leaf
        require((self.feature[leaves] == LEAF) & (self.subset[leaves] == -1), "a leaf has a split")
        for name in ("value", "impurity", "weighted_n_node_samples"):
            require(np.isfinite(getattr(self, name)), f"{name} is not finite")
        require(self.weighted_n_node_samples[0] > 0, "the root has no weight")


def leading(shares: np.ndarray) -> np.ndarray:
    """The first largest share in each row, with a tilt so that rounding cannot settle a tie."""
    return (shares - TIE * np.arange(shares.shape[1])).argmax(axis=1).astype(np.int32)


def level_counts(schema: Schema) -> np.ndarray:
    """The number of levels of each column; 0 for numbers."""
    return np.array([len(levels or ()) for levels in schema.levels], np.int64)


def subset_numbers(by_levels: np.ndarray) -> np.ndarray:
    """Number the marked nodes from 0, and give the others -1."""
    subset = np.full(len(by_levels), -1, np.int32)
    subset[by_levels] = np.arange(np.count_nonzero(by_levels))
    return subset
