"""Classification and regression trees."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mixtura._text import listing, printable
from mixtura.data.checks import check_choice, check_number
from mixtura.estimators.lazy import LazyRegressor, lazy
from mixtura.estimators.trees.base import BaseTree, ShareClassifier
from mixtura.estimators.trees.inputs import map_rows
from mixtura.trees.sorted_rows import SortedRows
from mixtura.trees.tree import leading


@dataclass(kw_only=True, repr=False, eq=False)
class DecisionTreeClassifier(ShareClassifier, BaseTree):
    """An exact classification tree (CART).

    Of equally good splits, it takes the one on the last column, and there the highest threshold.

    Parameters
    ----------
    criterion : {"gini", "entropy", "error"}, default "gini"
        The impurity that splits lower and that pruning weighs. "log_loss" is "entropy". "error"
        is misclassification; a node where no split lowers it is split by Gini.
    max_depth : int, optional
    min_samples_split : int or float, default 2
        The fewest rows that a node needs to be split. A float is a share of all rows.
    min_samples_leaf : int or float, default 1
        The fewest rows in a leaf. If all weights are whole numbers, they count as rows here.
    min_weight_fraction_leaf : float, default 0.0
    max_features : int, float, "sqrt" or "log2", optional
        How many columns each node draws at random, from those that vary in it.
    max_leaf_nodes : int, optional
        The most gainful splits are made first.
    min_impurity_decrease : float, default 0.0
        The least gain of a split, per unit of the total weight.
    class_weight : dict or "balanced", optional
        A factor for the weight of each class.
    ccp_alpha : float or "cv", default 0.0
        The penalty for each leaf, per unit of the total weight. "cv" takes the penalty with the
        fewest held-out errors.
    cv : int, default 10
        The number of folds for ``ccp_alpha="cv"``.
    random_state : int, optional
        Matters only with `max_features`.
    n_jobs : int, optional
        Threads; all cores by default. The tree does not depend on it.

    Attributes
    ----------
    tree_ : mixtura.trees.tree.Tree
    classes_ : ndarray
    feature_importances_ : ndarray of shape (columns,)
    has_missing_ : ndarray of shape (columns,)
        Which columns had missing values.
    ccp_alpha_ : float
        The penalty used.
    cv_results_ : DataFrame or None
        With ``ccp_alpha="cv"``: ``ccp_alpha``, ``n_leaves`` and ``cv_error`` along the path.
    diagnostics_ : list of Finding
    """

    _criteria = ("gini", "entropy", "log_loss", "error")
    criterion: str = "gini"
    class_weight: Mapping[Any, float] | str | None = None

    @lazy
    def predict(self, X: Any) -> np.ndarray:
        """The commonest class in each row's leaf; of several, the first."""
        labels = map_rows(self, X, lambda x: self.tree_.labels(x))
        return self.classes_[labels]

    @lazy
    def predict_proba(self, X: Any) -> np.ndarray:
        """The share of each class in each row's leaf, of shape (rows, classes)."""
        return map_rows(self, X, lambda x: self.tree_.predict(x))

    def _weights(self, rows: SortedRows) -> np.ndarray:
        if self.class_weight is None:
            return rows.weight
        if not isinstance(self.class_weight, Mapping):
            check_choice("class_weight", self.class_weight, [None, "balanced"])
            totals = np.bincount(rows.target, rows.weight)
            return rows.weight / totals[rows.target] * totals[totals > 0].mean()
        classes = self.classes_.tolist()
        unknown = [label for label in self.class_weight if label not in classes]
        if unknown and any(label not in self.class_weight for label in classes):
            raise ValueError(
                f"class_weight names {listing(map(repr, unknown))}, but the classes are "
                f"{listing(map(repr, classes))}."
            )
        factors = [self.class_weight.get(label, 1.0) for label in classes]
        for factor in factors:
            check_number("Each class_weight", factor, 0)
        weight = rows.weight * np.array(factors)[rows.target]
        if not weight.any():
            raise ValueError("class_weight is zero for every class. At least one must count.")
        return weight

    def _verdict(self, node: int) -> str:
        shares = self.tree_.value[node]
        label = leading(shares[None])[0]
        # A boosted stump gives all its probability to one class, but its impurity is still true.
        share = 1 - self.tree_.impurity[node] if self.criterion == "error" else shares[label]
        return f"{printable(self.classes_[label])}, {share:.0%}"


@dataclass(kw_only=True, repr=False, eq=False)
class DecisionTreeRegressor(LazyRegressor, BaseTree):
    """An exact regression tree (CART), whose leaves predict their means.

    Its parameters and attributes are those of `DecisionTreeClassifier`, except that the criterion
    is "squared_error" and there are no classes. ``ccp_alpha="cv"`` takes the penalty with the least
    held-out squared error.
    """

    _criteria = ("squared_error",)
    criterion: str = "squared_error"

    @lazy
    def predict(self, X: Any) -> np.ndarray:
        """The mean of each row's leaf."""
        return map_rows(self, X, lambda x: self.tree_.predict(x)[:, 0])

    def _verdict(self, node: int) -> str:
        # Enough digits to tell leaves apart, however large the offset of the target.
        value, spread = self.tree_.value[node, 0], np.sqrt(self.tree_.impurity[0])
        extra = int(np.log10(max(1, abs(value) / spread))) if spread else 11
        return f"{value:.{min(4 + extra, 17)}g}"
