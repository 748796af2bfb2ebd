"""What the classification tree and the regression tree share."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.base import clone, is_classifier
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from mixtura._text import counted, printable, sentence
from mixtura._threads import Workers
from mixtura.data.checks import check_choice, check_number
from mixtura.data.collection import refuse_dask
from mixtura.data.schema import Schema
from mixtura.estimators.inputs import TableEstimator, kept_together
from mixtura.estimators.lazy import LazyClassifier, lazy
from mixtura.estimators.summary import Summary
from mixtura.estimators.trees.inputs import learn_rows, map_rows
from mixtura.exceptions import warn_of
from mixtura.findings import Finding, Setting, Text
from mixtura.trees import prune, rules
from mixtura.trees.cart import Cart, TreeFit
from mixtura.trees.sorted_rows import SortedRows, Training, copies_of
from mixtura.trees.tree import Tree, level_counts

SUMMARY_DEPTH = 4


class ShareClassifier(LazyClassifier):
    """Its probabilities are shares of rows or of members, so they can be exactly 0."""

    @lazy
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


class TreeModel(TableEstimator):
    """A tree or a committee."""

    n_jobs: int | None
    schema_: Schema
    classes_: np.ndarray
    n_classes_: int
    diagnostics_: list[Finding]
    n_missing_: int = 0
    notes_: Sequence[Finding] = ()
    __metadata_request__fit: ClassVar = {"groups": True}

    def _units(self, training: Training, groups: Any, n_folds: int) -> np.ndarray | None:
        """What stays in one fold, for the rows that count. The summary will say so."""
        copies = copies_of(training.weight)
        unit, self.notes_ = kept_together(self.schema_, training.values, groups, copies, n_folds)
        return unit

    def _summary(
        self, title: str, sentences: list[str], tables: dict[str, pd.DataFrame]
    ) -> Summary:
        """With the columns that matter."""
        table = pd.DataFrame(
            {"column": self.schema_.names, "importance": self.feature_importances_}
        ).sort_values("importance", ascending=False, kind="stable", ignore_index=True)
        if len(used := table[table["importance"] > 0]):
            tables["Most important columns"] = used.head(10)
        if self.n_missing_:
            sentences.append(
                f"{counted(self.n_missing_, 'cell')} had no value. Each split sends such rows to "
                "its better side, assuming that gaps mean the same in new rows."
            )
        sentences += [*self.schema_.notes, *self.notes_]
        return Summary(title, sentences, self.diagnostics_, tables, table)

    def _identifiers(self) -> list[Finding]:
        """The columns that have so many levels that a subset of them could fit any target."""
        counts, n_rows = level_counts(self.schema_), self.n_rows_
        return [
            Finding(
                "identifier",
                f"{sentence(self.schema_.label(j))} has {counts[j]:,} levels in "
                f"{counted(n_rows, 'row')}, too many to learn much from.",
                "Leave it out if it is an identifier.",
                column=self.schema_.names[j],
            )
            for j in np.flatnonzero(counts > max(10, n_rows / 2))
        ]


class BaseTree(Cart, TreeModel):
    """Subclasses say what a leaf predicts."""

    _fitted_once = "tree_"
    _criteria: ClassVar[tuple[str, ...]]
    tree_: Tree
    ccp_alpha_: float

    @property
    def holds_out(self) -> bool:
        return isinstance(self.ccp_alpha, str)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the tree, then prune it. `X` may hold missing values, text and categories.

        Rows with the same label in `groups` stay in one fold of ``ccp_alpha="cv"``.
        """
        training = learn_rows(self, X, y, sample_weight, groups)
        with Workers(self.n_jobs) as workers:
            rows = SortedRows.sort(training, workers)
            if self.holds_out:
                check_number("cv", self.cv, 2, whole=True)
                rows = replace(rows, unit=self._units(training, groups, self.cv))
            self._fit_sorted(rows, workers)
        if self.holds_out and rows.unit is None and rows.copies.max() > 1:
            said = (
                "Whole-number weights count as repeated rows. Chance explains rows as equal as "
                "these, so the folds share them, and the tree may be pruned too little."
            )
            remedy = "If they are not repetitions, scale them to sum to 1."
            self.diagnostics_.append(Finding("weights", said, remedy))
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
    def n_rows_(self) -> int:
        return int(self.tree_.n_node_samples[0])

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

        ``ccp_alphas``, rising strictly from 0, are the least penalties at which each subtree is
        the best. ``impurities`` and ``n_leaves`` describe those subtrees.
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
        name = printable(self.schema_.names[self.tree_.feature[node]])
        left, right = rules.branches(self.tree_, node, self.schema_, self.has_missing_, digits)
        return f"{name} {left}", f"{name} {right}"

    def rules(self, max_depth: int | None = None, digits: int | None = None) -> str:
        """The tree as indented text, with no split below `max_depth`.

        Thresholds have so many significant `digits`. By default they are exactly those applied.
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
            prunes = Setting("ccp_alpha", "cv")
            sentences.append(Text("It is not pruned, so it may fit noise. ", prunes, " prunes it."))
        ends = [
            (" and ".join(trail) or "all rows", tree.n_node_samples[node], self._verdict(node))
            for node, trail, last in rules.walk(
                tree, lambda i: self.conditions(i, 6), SUMMARY_DEPTH
            )
            if last
        ]
        heading = "Rules" if depth <= SUMMARY_DEPTH else f"Rules, to depth {SUMMARY_DEPTH}"
        title = "Classification tree" if is_classifier(self) else "Regression tree"
        table = pd.DataFrame(ends, columns=["rule", "rows", "prediction"])
        return self._summary(title, sentences, {heading: table})

    def _fit_sorted(self, rows: SortedRows, workers: Workers) -> Self:
        """Fit to `rows`, and use them up. The columns and classes are already set."""
        check_choice("criterion", self.criterion, self._criteria)
        rows = rows.reweighted(self._weights(rows))
        self._keep(self._grow_and_prune(rows, workers))
        self.diagnostics_ = self._identifiers()
        if self.tree_.n_leaves == 1 and (cause := self._why_no_split(rows)):
            self.diagnostics_.append(
                Finding("no_effect", f"{cause}, so the tree is a single leaf.")
            )
        return self

    def _keep(self, fit: TreeFit) -> Self:
        self.tree_, self.has_missing_, self.ccp_alpha_, self.cv_results_ = fit
        self.diagnostics_ = []
        return self

    def _why_no_split(self, rows: SortedRows) -> str:
        if (rows.target == rows.target[0]).all():
            return "y has only one value"
        if self.cv_results_ is not None:
            return "No split predicts held-out rows better than none"
        return "" if self.ccp_alpha_ else "No split within the limits lowers the impurity"

    def _weights(self, rows: SortedRows) -> np.ndarray:
        return rows.weight

    def _verdict(self, node: int) -> str:
        """What a node predicts, in words."""
        raise NotImplementedError
