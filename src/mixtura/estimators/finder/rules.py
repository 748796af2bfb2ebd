"""A few rules that sort rows into the groups, from a small tree."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixtura import _rules as checks
from mixtura._text import listing
from mixtura.data.schema import Columns, Schema
from mixtura.estimators.finder.figures import exactly
from mixtura.estimators.trees.single import DecisionTreeClassifier
from mixtura.trees.tree import Tree

GROWN_ROWS = 5_000
DEEPEST = 5
WORTH = 0.015  # the share of the rows that a further rule must put right
MOVED = 0.005  # the share of a node's rows that rounding its threshold may send the other way


class Rule(NamedTuple):
    group: int
    conditions: list[str]
    n_rows: int  # that meet them, of the rows on which the rules were tried
    right: float  # the share of those that are in the group

    def verify(self) -> None:
        checks.counts(self, "group n_rows")
        checks.texts(self, "conditions")
        checks.numbers(self, "right", low=0)


class _Leaf(NamedTuple):
    rows: np.ndarray
    bounds: dict[int, tuple[float, float] | np.ndarray]  # by column: a range, or which levels


def rules_for(
    schema: Schema, values: Columns, labels: np.ndarray, units: dict[str, str]
) -> list[Rule]:
    """Their thresholds are rounded first, so that they are scored as they are worded."""
    rows = np.flatnonzero(labels >= 0)
    x, labels = values[rows], labels[rows]
    if (n_groups := len(np.unique(labels))) < 2:
        return []
    grown = slice(None, None, -(-len(rows) // GROWN_ROWS))
    # Weighted halfway to equal groups, so that a small one gets its rule.
    weights = {g: size**-0.5 for g, size in enumerate(np.bincount(labels[grown])) if size}
    model = DecisionTreeClassifier(
        max_depth=DEEPEST, max_leaf_nodes=2 * n_groups + 1, class_weight=weights, n_jobs=1
    )
    model.fit(schema.decode(x[grown]), labels[grown])
    walk = _Walk(model.tree_, model.schema_, schema, x, labels, units)
    leaves = walk.leaves(0, _Leaf(np.arange(len(x)), {}))
    rules = [walk.rule(leaf) for leaf in leaves if len(leaves) > 1]
    return sorted(rules, key=lambda rule: (rule.group, -rule.n_rows))


@dataclass(frozen=True)
class _Walk:
    tree: Tree
    grown: Schema  # it may lack some rare levels
    schema: Schema
    x: np.ndarray
    labels: np.ndarray
    units: dict[str, str]

    def leaves(self, node: int, here: _Leaf) -> list[_Leaf]:
        """Those beneath a node, or the node itself where they gain too little."""
        if self.tree.is_leaf[node]:
            return [here]
        left, right = self._sides(node, here)
        if not len(left.rows) or not len(right.rows):
            return [here]
        below = self.leaves(node + 1, left) + self.leaves(self.tree.children_right[node], right)
        counts = np.array([self._counts(leaf) for leaf in below])
        sizes, named = np.bincount(self.labels), counts.argmax(axis=1)
        caught = np.bincount(named, counts.max(axis=1), len(sizes))
        gain = caught.sum() - self._counts(here).max()
        caught[self._counts(here).argmax()] = 0
        finds_a_group = (2 * caught > sizes).any()
        return below if finds_a_group or gain >= WORTH * len(self.x) * (len(below) - 1) else [here]

    def rule(self, leaf: _Leaf) -> Rule:
        counts, n_rows = self._counts(leaf), len(leaf.rows)
        return Rule(
            int(counts.argmax()), list(self._worded(leaf)), n_rows, float(counts.max() / n_rows)
        )

    def _counts(self, leaf: _Leaf) -> np.ndarray:
        return np.bincount(self.labels[leaf.rows], minlength=self.labels.max() + 1)

    def _sides(self, node: int, here: _Leaf) -> Iterator[_Leaf]:
        j = int(self.tree.feature[node])
        column, gaps_left = self.x[here.rows, j], self.tree.missing_go_to_left[node]
        sides: list[tuple[float, float] | np.ndarray]
        if (levels := self.schema.levels[j]) is None:
            cut = _rounded(float(self.tree.threshold[node]), column)
            low, high = here.bounds.get(j, (-np.inf, np.inf))
            sides, goes_left = [(low, min(cut, high)), (max(cut, low), high)], column <= cut
        else:
            met = self.grown.levels[j] or ()
            lefts = dict(zip(met, self.tree.goes_left(node, len(met)), strict=True))
            left = np.array([lefts.get(level, gaps_left) for level in levels], bool)
            allowed = np.asarray(here.bounds.get(j, True))
            sides, goes_left = (
                [allowed & left, allowed & ~left],
                left[np.nan_to_num(column).astype(int)],
            )
        goes_left = np.where(np.isnan(column), gaps_left, goes_left)
        for is_left, bound in zip((True, False), sides, strict=True):
            yield _Leaf(here.rows[goes_left == is_left], here.bounds | {j: bound})

    def _worded(self, leaf: _Leaf) -> Iterator[str]:
        for j, bound in leaf.bounds.items():
            name, column = self.schema.names[j], self.x[leaf.rows, j]
            if np.isnan(column).all():
                yield f"{name} is missing"
                continue
            if isinstance(bound, np.ndarray):
                words = _among(bound, self.schema.levels[j] or ())
            else:
                words = _between(*bound, np.unique(self.x[:, j]), self.units.get(name, ""))
            yield f"{name} is {words}{' or missing' * bool(np.isnan(column).any())}"


def _rounded(threshold: float, column: np.ndarray) -> float:
    """The roundest number that parts the rows almost as `threshold` does."""
    if not np.isfinite(threshold):
        return threshold
    seen, n_left = column[~np.isnan(column)], (column <= threshold).sum()
    if (seen == np.round(seen)).all():
        threshold = float(np.floor(threshold))
    last = seen[seen <= threshold].max(initial=-np.inf)
    tried = (float(f"{each:.{digits}g}") for digits in range(1, 18) for each in (last, threshold))
    return next(cut for cut in tried if abs((seen <= cut).sum() - n_left) <= MOVED * len(seen))


def _among(allowed: np.ndarray, levels: tuple[object, ...]) -> str:
    """By the shorter list."""
    is_named = allowed.sum() <= max(len(levels) / 2, 2)
    words = [str(level) for level, own in zip(levels, allowed, strict=True) if own == is_named]
    either = " or ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
    return either if is_named else f"not {either}"


def _between(low: float, high: float, values: np.ndarray, unit: str) -> str:
    inside = values[(values > low) & (values <= high)]
    if len(inside) == 1:
        return exactly(inside[0], unit)
    words = [f"over {exactly(low, unit)}"] * (low > -np.inf)
    return listing(words + [f"at most {exactly(high, unit)}"] * (high < np.inf)) or "known"
