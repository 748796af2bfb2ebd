"""A few rules that sort rows into the groups, from a small tree."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mixtura import _rules as checks
from mixtura._text import listing
from mixtura.data.levels import Levels
from mixtura.data.schema import Columns, Schema
from mixtura.estimators.finder.figures import exactly, unit_of
from mixtura.estimators.finder.splits import Node, Split, small_tree

GROWN_ROWS = 5_000
DEEPEST = 5
MOST_LEVELS = 12
WORTH = 0.015  # the share of the rows that a further rule must put right
USEFUL = 0.4  # the share of errors that rules must spare, against naming the largest group
MOVED = 0.005  # the share of a node's rows that rounding its threshold may send the other way


class Rule(NamedTuple):
    group: int
    conditions: list[str]
    n_rows: int  # that meet them, strays aside
    right: float  # the share of those that are in the group

    def verify(self) -> None:
        checks.counts(self, "group n_rows")
        checks.texts(self, "conditions")
        checks.numbers(self, "right", low=0)


def rules_for(
    schema: Schema, values: Columns, labels: np.ndarray, weights: np.ndarray, units: dict[str, str]
) -> list[Rule]:
    """Their thresholds are rounded first, so that they are scored as they are worded."""
    rows = np.flatnonzero((labels >= 0) & (weights > 0))
    # A list of twenty towns is no rule of thumb.
    plain = [j for j, levels in enumerate(schema.levels) if len(levels or ()) <= MOST_LEVELS]
    plain = plain or list(range(len(schema)))
    schema, x = schema.select(plain), Columns([values.arrays[j] for j in plain])[rows]
    labels, weights = labels[rows], weights[rows]
    if (n_groups := len(np.unique(labels))) < 2:
        return []
    grown = np.random.default_rng(0).permutation(len(rows))[:GROWN_ROWS]
    # Halfway to equal groups, so that a small one gets its rule.
    evened = weights / np.sqrt(np.bincount(labels, weights)[labels])
    coded = [levels is not None for levels in schema.levels]
    tree = small_tree(x[grown], coded, labels[grown], evened[grown], DEEPEST, 2 * n_groups + 1)
    walk = _Walk(schema, x, labels, weights)
    leaves = walk.leaves(tree, root := _Leaf(np.arange(len(x)), {}))
    wrong, wrong_without = walk.n_wrong(leaves), walk.n_wrong([root])
    rules = [walk.rule(leaf, units) for leaf in leaves if wrong <= (1 - USEFUL) * wrong_without]
    return sorted(rules, key=lambda rule: (rule.group, -rule.n_rows))


@dataclass(frozen=True)
class _Condition:
    """On one column."""

    low: float = -np.inf
    high: float = np.inf
    levels: np.ndarray | None = None  # the codes that are allowed, in a column of categories
    gaps: bool = True

    def holds(self, column: np.ndarray) -> np.ndarray:
        within = (column > self.low) & (column <= self.high)
        within = within if self.levels is None else np.isin(column, self.levels)
        return within | (np.isnan(column) & self.gaps)


class _Leaf(NamedTuple):
    rows: np.ndarray
    conditions: dict[int, _Condition]


@dataclass(frozen=True)
class _Walk:
    schema: Schema
    x: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    def leaves(self, node: Node, here: _Leaf) -> list[_Leaf]:
        """Those beneath a node, or the node itself where they gain too little."""
        if node.split is None or not node.sides:
            return [here]
        left, right = self._sides(node.split, here)
        if not len(left.rows) or not len(right.rows):
            return [here]
        below = self.leaves(node.sides[0], left) + self.leaves(node.sides[1], right)
        counts = np.array([self._counts(leaf.rows) for leaf in below])
        sizes, own = self._counts(slice(None)), self._counts(here.rows)
        caught = np.bincount(counts.argmax(axis=1), counts.max(axis=1), len(sizes))
        is_worth = caught.sum() - own.max() >= WORTH * sizes.sum() * (len(below) - 1)
        finds_a_group = np.delete(2 * caught > sizes, own.argmax()).any()
        return below if is_worth or finds_a_group else [here]

    def n_wrong(self, leaves: list[_Leaf]) -> float:
        return float(self.weights.sum() - sum(self._counts(leaf.rows).max() for leaf in leaves))

    def rule(self, leaf: _Leaf, units: dict[str, str]) -> Rule:
        """Without the conditions that the others imply."""
        own = {
            j: _narrowed(each, self.x[leaf.rows, j], self.schema.levels[j])
            for j, each in leaf.conditions.items()
        }
        met = {j: each.holds(self.x[:, j]) for j, each in own.items()}
        for j in sorted(met, key=lambda j: own[j].levels is not None):  # a level reads better
            others = [holds for other, holds in met.items() if other != j]
            if others and np.all(others, axis=0).sum() == len(leaf.rows):
                del met[j]
        conditions = [self._worded(j, own[j], leaf.rows, units) for j in met]
        counts = self._counts(leaf.rows)
        return Rule(
            int(counts.argmax()), conditions, len(leaf.rows), float(counts.max() / counts.sum())
        )

    def _counts(self, rows: np.ndarray | slice) -> np.ndarray:
        return np.bincount(self.labels[rows], self.weights[rows], self.labels.max() + 1)

    def _sides(self, split: Split, here: _Leaf) -> Iterator[_Leaf]:
        j, gaps_left = split.column, split.gaps_left
        column, before = self.x[here.rows, j], here.conditions.get(j, _Condition())
        if (levels := self.schema.levels[j]) is None:
            low, high = split.left.max(initial=-np.inf), split.right.min(initial=np.inf)
            cut = _rounded(float(low / 2 + high / 2), column)
            sides = (
                replace(before, high=min(cut, before.high)),
                replace(before, low=max(cut, before.low)),
            )
        else:
            codes = np.arange(len(levels)) if before.levels is None else before.levels
            # A level that the tree did not meet here goes with the gaps.
            left = ~np.isin(codes, split.right) if gaps_left else np.isin(codes, split.left)
            sides = replace(before, levels=codes[left]), replace(before, levels=codes[~left])
        for side, takes_gaps in zip(sides, (gaps_left, not gaps_left), strict=True):
            condition = replace(side, gaps=before.gaps and takes_gaps)
            yield _Leaf(here.rows[condition.holds(column)], here.conditions | {j: condition})

    def _worded(
        self, j: int, condition: _Condition, rows: np.ndarray, units: dict[str, str]
    ) -> str:
        name = self.schema.names[j]
        if np.isnan(self.x[rows, j]).all():
            return f"{name} is missing"
        if condition.levels is not None:
            words = _among(condition.levels, self.schema.levels[j] or ())
        else:
            values = np.unique(self.x[condition.holds(self.x[:, j]), j])
            words = _between(condition, values[~np.isnan(values)], unit_of(name, units))
        return f"{name} is {words}{' or missing' * condition.gaps}"


def _rounded(threshold: float, column: np.ndarray) -> float:
    """The roundest number that parts the rows almost as `threshold` does."""
    if not np.isfinite(threshold):
        return threshold
    seen, n_left = column[~np.isnan(column)], (column <= threshold).sum()
    if (seen == np.round(seen)).all():
        threshold = float(np.floor(threshold))
    last = seen[seen <= threshold].max(initial=threshold if not n_left else -np.inf)
    tried = [float(f"{each:.{digits}g}") for digits in range(1, 18) for each in (last, threshold)]
    moved = {cut: abs((seen <= cut).sum() - n_left) for cut in dict.fromkeys([0.0, *tried])}
    # A small group at one end is not to be rounded away.
    allowed = min(MOVED * len(seen), min(n_left, len(seen) - n_left) / 20)
    return next(cut for cut, count in moved.items() if count <= allowed)


def _narrowed(condition: _Condition, cells: np.ndarray, levels: Levels | None) -> _Condition:
    """Without the gaps, and any levels, that none of the rule's rows has."""
    seen = cells[~np.isnan(cells)]
    condition = replace(condition, gaps=len(seen) < len(cells))
    if levels is None or not _is_named(met := np.unique(seen).astype(int), levels):
        return condition
    return replace(condition, levels=met)


def _is_named(allowed: np.ndarray, levels: Levels) -> bool:
    """Whether to list these levels, and not the others."""
    return len(allowed) <= max(len(levels) / 2, 2) or len(allowed) == len(levels)


def _among(allowed: np.ndarray, levels: Levels) -> str:
    is_named = _is_named(allowed, levels)
    words = [str(level) for code, level in enumerate(levels) if (code in allowed) == is_named]
    either = " or ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
    return either if is_named else f"not {either}"


def _between(condition: _Condition, values: np.ndarray, unit: str) -> str:
    if len(values) == 1:
        return exactly(values[0], unit)
    ends = {"over": condition.low, "at most": condition.high}
    words = [f"{word} {exactly(end, unit)}" for word, end in ends.items() if np.isfinite(end)]
    return listing(words) or "known"
