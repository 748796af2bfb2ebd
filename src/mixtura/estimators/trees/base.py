"""What the classification tree and the regression tree share."""

import copy
import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import Bunch, Tags
from sklearn.utils.validation import check_is_fitted

from mixtura._kernels.tree_grow import Limits
from mixtura._text import counted
from mixtura._threads import Workers
from mixtura.data.checks import check_choice, check_number
from mixtura.data.collection import refuse_dask
from mixtura.data.schema import Schema
from mixtura.estimators.lazy import lazy
from mixtura.estimators.summary import Summary
from mixtura.estimators.trees.inputs import draw_seeds, learn_rows, map_rows
from mixtura.exceptions import warn_of
from mixtura.trees import prune, rules
from mixtura.trees.grow import CRITERIA, grow
from mixtura.trees.sorted_rows import SortedRows
from mixtura.trees.tree import Tree, level_counts

SUMMARY_DEPTH = 4


class BaseTree(BaseEstimator):
    """Settings, growth and pruning. Subclasses say what a leaf predicts and what an error costs."""

    _criteria: ClassVar[tuple[str, ...]]
    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float | str
    cv: int
    random_state: Any
    n_jobs: int | None
    schema_: Schema
    tree_: Tree

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree, then prune it.

        Parameters
        ----------
        X : array-like or frame of shape (rows, columns)
            May hold missing values, text and categories.
        y : array-like of shape (rows,)
        sample_weight : array-like of shape (rows,), optional

        Returns
        -------
        self
        """
        training = learn_rows(self, X, y, sample_weight)
        with Workers(self.n_jobs) as workers:
            sample = training.sorted(workers)
            self._fit_sorted(sample, workers)
        if self.cv_results_ is not None and sample.copies.max() > 1:
            self.diagnostics_.append(
                "Whole-number weights count as repeated rows, which the folds share, so the tree "
                "may be pruned too little. If they are not repetitions, scale them to sum to 1."
            )
        warn_of(self.diagnostics_)
        return self

    @lazy
    def apply(self, X: Any) -> np.ndarray:
        """The node of ``tree_`` at which each row of `X` ends."""
        return map_rows(self, X, lambda x: self.tree_.apply(x))

    def decision_path(self, X: Any) -> csr_matrix:
        """A sparse (rows, nodes) matrix with 1 where a row passes through a node."""
        refuse_dask(X, "The paths make one sparse matrix")
        leaves = self.apply(X)
        rows, nodes = map(np.concatenate, zip(*self.tree_.climb(leaves), strict=True))
        shape = len(leaves), self.tree_.node_count
        return csr_matrix((np.ones(len(rows), np.int64), (rows, nodes)), shape)

    def get_depth(self) -> int:
        """The most splits that any row passes."""
        check_is_fitted(self)
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        check_is_fitted(self)
        return self.tree_.n_leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in impurity."""
        check_is_fitted(self)
        return self.tree_.importances(len(self.schema_))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `pruning_path` of the unpruned tree on these rows. This estimator is not changed."""
        return clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).pruning_path()

    def pruning_path(self) -> Bunch:
        """The best subtrees of the fitted tree, from all of it down to its root.

        Returns
        -------
        Bunch
            ``ccp_alphas``, rising strictly from 0, are the least penalties at which each subtree
            is the best. ``impurities`` and ``n_leaves`` describe those subtrees.
        """
        check_is_fitted(self)
        return Bunch(**prune.path(self.tree_)._asdict())

    def pruned(self, ccp_alpha: float) -> Self:
        """A copy of this fitted model, pruned further without growing it again."""
        check_is_fitted(self)
        check_number("ccp_alpha", ccp_alpha, 0)
        smaller = copy.copy(self)
        smaller.ccp_alpha = smaller.ccp_alpha_ = max(ccp_alpha, self.ccp_alpha_)
        smaller.tree_ = prune.prune(self.tree_, ccp_alpha)
        return smaller

    def conditions(self, node: int, digits: int | None = None) -> tuple[str, str]:
        """What sends a row left at an inner node, and what sends it right, as in `rules`."""
        check_is_fitted(self)
        check_number("node", node, 0, self.tree_.node_count - 1, whole=True)
        if self.tree_.children_right[node] < 0:
            raise ValueError(f"Node {node} is a leaf, so it has no conditions.")
        return rules.conditions(self.tree_, node, self.schema_, self.has_missing_, digits)

    def rules(self, max_depth: int | None = None, digits: int | None = None) -> str:
        """The tree as indented text.

        Parameters
        ----------
        max_depth : int, optional
            Show no split below this depth.
        digits : int, optional
            Significant digits of the thresholds. By default they are exactly those applied.
        """
        check_is_fitted(self)
        deepest = np.inf if max_depth is None else max_depth
        lines = []
        for node, trail, ends in rules.walk(
            self.tree_, lambda i: self.conditions(i, digits), deepest
        ):
            line = "|   " * (len(trail) - 1) + trail[-1] if trail else "all rows"
            if ends:
                more = ", split further" * bool(self.tree_.children_right[node] >= 0)
                size = counted(self.tree_.n_node_samples[node], "row")
                line += f": {self._verdict(node)} ({size}{more})"
            if trail or ends:
                lines.append(line)
        return "\n".join(lines)

    def summary(self) -> Summary:
        """The tree's size, its first rules and the columns that matter."""
        depth, tree = self.get_depth(), self.tree_
        leaves = "1 leaf" if tree.n_leaves == 1 else f"{tree.n_leaves:,} leaves"
        sentences = [
            f"Fitted to {counted(tree.n_node_samples[0], 'row')}: {leaves}, depth {depth}."
        ]
        if self.cv_results_ is not None:
            sentences.append(
                f"Cross-validation chose ccp_alpha = {self.ccp_alpha_:.4g}, with a held-out error "
                f"of {self.cv_results_['cv_error'].min():.4g}."
            )
        elif self.ccp_alpha_ == 0 and self.max_depth is None and self.max_leaf_nodes is None:
            sentences.append('It is not pruned, so it may fit noise. ccp_alpha="cv" prunes it.')
        ends = [
            (" and ".join(trail) or "all rows", tree.n_node_samples[node], self._verdict(node))
            for node, trail, last in rules.walk(
                tree, lambda i: self.conditions(i, 6), SUMMARY_DEPTH
            )
            if last
        ]
        heading = "Rules" if depth <= SUMMARY_DEPTH else f"Rules, to depth {SUMMARY_DEPTH}"
        importances = importance_table(self.schema_, self.feature_importances_)
        tables = {
            heading: pd.DataFrame(ends, columns=["rule", "rows", "prediction"]),
            **importance_section(importances),
        }
        title = "Classification tree" if is_classifier(self) else "Regression tree"
        return Summary(title, sentences, self.diagnostics_, tables, importances)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "tree_")

    def _fit_sorted(self, sample: SortedRows, workers: Workers) -> None:
        """Fit to a sample, and use it up. The columns and classes are already set."""
        sample = sample.reweighted(self._weights(sample))
        has_missing, cv_results = sample.has_missing, None
        if isinstance(self.ccp_alpha, str):
            check_choice("ccp_alpha", self.ccp_alpha, ["cv"])
            tree = self._grow(sample.copy(), workers)
            cv_results = self._cross_validate(tree, sample, workers)
            errors = cv_results["cv_error"]
            alpha = cv_results["ccp_alpha"][errors <= errors.min() + 1e-10 * errors.max()].max()
        else:
            check_number("ccp_alpha", self.ccp_alpha, 0)
            tree, alpha = self._grow(sample, workers), self.ccp_alpha
        self._keep(prune.prune(tree, alpha), has_missing, float(alpha), cv_results)
        self.diagnostics_ = self._findings(sample)

    def _keep(
        self,
        tree: Tree,
        has_missing: np.ndarray,
        alpha: float = 0.0,
        cv_results: pd.DataFrame | None = None,
    ) -> None:
        self.tree_, self.has_missing_, self.ccp_alpha_ = tree, has_missing, alpha
        self.cv_results_, self.diagnostics_ = cv_results, []

    def _grow(self, sample: SortedRows, workers: Workers) -> Tree:
        limits = self._limits(sample)
        random = limits.max_features < len(sample.entries)
        seed = draw_seeds(self.random_state, 1)[0] if random else 0
        tree = grow(sample, getattr(self, "n_classes_", 1), limits, seed, workers)
        if self.min_impurity_decrease:
            tree = tree.keeping(tree.gain >= self.min_impurity_decrease * (1 - prune.SAME))
        return prune.best_first(tree, self.max_leaf_nodes or tree.n_leaves)

    def _limits(self, sample: SortedRows) -> Limits:
        check_choice("criterion", self.criterion, self._criteria)
        check_number("min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0, 0.5)
        check_number("min_impurity_decrease", self.min_impurity_decrease, 0)
        d, max_depth = sample.entries.shape
        if self.max_depth is not None:
            check_number("max_depth", self.max_depth, 1, whole=True)
            max_depth = min(max_depth, self.max_depth)
        if self.max_leaf_nodes is not None:
            check_number("max_leaf_nodes", self.max_leaf_nodes, 2, whole=True)
            max_depth = min(max_depth, self.max_leaf_nodes - 1)
        if isinstance(self.max_features, str):
            check_choice("max_features", self.max_features, ["sqrt", "log2"])
            max_features = max(1, int(getattr(math, self.max_features)(d)))
        else:
            max_features = amount("max_features", self.max_features, d, math.floor)
        n = sample.copies.sum()
        min_leaf = amount("min_samples_leaf", self.min_samples_leaf, n, math.ceil)
        min_split = amount("min_samples_split", self.min_samples_split, n, math.ceil, least=2)
        return Limits(
            criterion=CRITERIA[self.criterion],
            max_depth=int(max_depth),
            max_features=max_features,
            min_split_copies=float(max(min_split, 2 * min_leaf)),
            min_leaf_copies=float(min_leaf),
            min_leaf_weight=float(self.min_weight_fraction_leaf * sample.weight.sum()),
        )

    def _cross_validate(self, tree: Tree, sample: SortedRows, workers: Workers) -> pd.DataFrame:
        """The held-out error of each subtree on the path, by trees grown on folds."""
        check_number("cv", self.cv, 2, whole=True)
        path = prune.path(tree)
        # Each subtree is the best over a range of penalties. Try its geometric middle.
        roots = np.sqrt(path.ccp_alphas)
        middles = np.append(roots[:-1] * roots[1:], np.inf)
        x, n_folds = sample.matrix(), int(min(self.cv, sample.copies.sum()))

        def losses(fold: tuple[np.ndarray, int]) -> np.ndarray:
            held, seed = fold
            rows = np.flatnonzero(held)
            weight, target = (sample.weight * held / sample.copies)[rows], sample.target[rows]
            grower = copy.copy(self).set_params(random_state=seed)
            grown = grower._grow(sample.without(held), Workers(1))
            loss = self._loss(grown)
            return prune.losses_along(
                grown, middles, grown.apply(x[rows]), lambda i, at: weight[i] * loss(target[i], at)
            )

        error = np.zeros(len(middles))
        if n_folds > 1:
            folds = zip(sample.folds(n_folds), draw_seeds(self.random_state, n_folds), strict=True)
            error = np.maximum(sum(workers.map(losses, folds)), 0.0) / sample.weight.sum()
        return pd.DataFrame(
            {"ccp_alpha": path.ccp_alphas, "n_leaves": path.n_leaves, "cv_error": error}
        )

    def _findings(self, sample: SortedRows) -> list[str]:
        if self.tree_.n_leaves > 1:
            return identifier_findings(self, sample.copies.sum())
        if (sample.target == sample.target[0]).all():
            return ["y has only one value, so the tree is a single leaf."]
        if self.cv_results_ is not None:
            return [
                "No split predicts held-out rows better than none, so the tree is a single leaf."
            ]
        if self.ccp_alpha_ == 0:
            return ["No split within the limits lowers the impurity, so the tree is a single leaf."]
        return []

    def _weights(self, sample: SortedRows) -> np.ndarray:
        return sample.weight

    def _loss(self, tree: Tree) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """The loss of each target when it is predicted by each of some nodes."""
        raise NotImplementedError

    def _verdict(self, node: int) -> str:
        """What a node predicts, in words."""
        raise NotImplementedError


def amount(
    name: str, setting: Any, total: float, rounding: Callable[[float], int], least: int = 1
) -> int:
    """A setting that is a whole number, or a float that is a share of `total`, or None for all."""
    if isinstance(setting, int | np.integer):
        check_number(name, setting, least, whole=True)
        return int(setting)
    share = 1.0 if setting is None else setting
    if not (isinstance(share, float | np.floating) and 0 < share <= 1):
        raise ValueError(
            f"{name} must be a whole number, or a share above 0 and up to 1.0, not {setting!r}."
        )
    return max(least, rounding(round(float(share) * total, 6)))


def identifier_findings(model: Any, n_rows: float) -> list[str]:
    """Name the columns in use that have so many levels that a subset of them can fit any target."""
    counts = level_counts(model.schema_)
    suspect = counts > max(10, n_rows / 3)
    if suspect.any():
        suspect &= model.feature_importances_ > 0
    return [
        f"The fit splits on {model.schema_.label(j)}, which has {counts[j]:,} levels in "
        f"{counted(n_rows, 'row')}, and so can fit noise. Leave it out if it is an identifier."
        for j in np.flatnonzero(suspect)
    ]


def importance_table(schema: Schema, importances: np.ndarray) -> pd.DataFrame:
    """Every column with its importance, the largest first."""
    table = pd.DataFrame({"column": schema.names, "importance": importances})
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def importance_section(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The part of an importance table that a summary shows."""
    used = table[table["importance"] > 0]
    return {"Most important columns": used.head(10)} if len(used) else {}
