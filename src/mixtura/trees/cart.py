"""The fit of one tree: its settings checked, then growth and pruning."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixtura._kernels.tree_scan import Growth
from mixtura._random import Seed, generator
from mixtura._threads import Workers
from mixtura.data.checks import check_choice, check_number
from mixtura.trees import prune
from mixtura.trees.grow import CRITERIA, grow
from mixtura.trees.sorted_rows import SortedRows
from mixtura.trees.tree import Tree, leading


class TreeFit(NamedTuple):
    tree: Tree
    has_missing: np.ndarray
    alpha: float = 0.0
    cv_results: pd.DataFrame | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class Cart:
    """The settings that `DecisionTreeClassifier` documents, and the tree that they ask for."""

    criterion: str
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float | str = 0.0
    cv: int = 10
    random_state: Seed = None
    n_jobs: int | None = None

    def _grow_and_prune(self, rows: SortedRows, workers: Workers) -> TreeFit:
        """This uses up the entries of `rows`."""
        has_missing, results = rows.has_missing, None
        if isinstance(self.ccp_alpha, str):
            check_choice("ccp_alpha", self.ccp_alpha, ["cv"])
            tree = self._grow(rows.copy(), self.random_state, workers)
            results = self._cross_validate(tree, rows, workers)
            errors = results["cv_error"]
            alpha = results["ccp_alpha"][errors <= errors.min() + 1e-10 * errors.max()].max()
        else:
            check_number("ccp_alpha", self.ccp_alpha, 0)
            tree, alpha = self._grow(rows, self.random_state, workers), self.ccp_alpha
        return TreeFit(prune.prune(tree, alpha), has_missing, float(alpha), results)

    def _grow(self, rows: SortedRows, random_state: Seed, workers: Workers) -> Tree:
        limits = self._limits(rows)
        seed = draw_seeds(random_state, 1)[0] if limits.max_features < len(rows.entries) else 0
        tree = grow(rows, limits, seed, workers)
        if self.min_impurity_decrease:
            tree = tree.keeping(tree.gain >= self.min_impurity_decrease * (1 - prune.SAME))
        return prune.best_first(tree, self.max_leaf_nodes or tree.n_leaves)

    def _limits(self, rows: SortedRows) -> Growth:
        check_number("min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0, 0.5)
        check_number("min_impurity_decrease", self.min_impurity_decrease, 0)
        d, max_depth = rows.entries.shape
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
        n = rows.copies.sum()
        min_leaf = amount("min_samples_leaf", self.min_samples_leaf, n, math.ceil)
        min_split = amount("min_samples_split", self.min_samples_split, n, math.ceil, least=2)
        return Growth(
            criterion=CRITERIA[self.criterion],
            max_depth=int(max_depth),
            max_features=max_features,
            min_split_copies=float(max(min_split, 2 * min_leaf)),
            min_leaf_copies=float(min_leaf),
            min_leaf_weight=float(self.min_weight_fraction_leaf * rows.weight.sum()),
            echo=rows.echo,
        )

    def _cross_validate(self, tree: Tree, rows: SortedRows, workers: Workers) -> pd.DataFrame:
        """The held-out error of each subtree on the path, by trees grown on folds."""
        check_number("cv", self.cv, 2, whole=True)
        path = prune.path(tree)
        # Each subtree is the best over a range of penalties. Try its geometric middle.
        roots = np.sqrt(path.ccp_alphas)
        middles = np.append(roots[:-1] * roots[1:], np.inf)
        x, n_folds = rows.matrix(), int(min(self.cv, rows.most_folds))

        def losses(fold: tuple[np.ndarray, int]) -> np.ndarray:
            held, seed = fold
            out = np.flatnonzero(held)
            weight, target = rows.weight_of(held)[out], rows.target[out]
            grown = self._grow(rows.without(held), seed, Workers(1))
            said = leading(grown.value) if rows.n_classes else grown.value[:, 0]

            def loss(i: np.ndarray, nodes: np.ndarray) -> np.ndarray:
                miss = target[i] - said[nodes]
                return weight[i] * (miss != 0 if rows.n_classes else miss**2)

            return prune.losses_along(grown, middles, grown.apply(x[out]), loss)

        error = np.zeros(len(middles))
        if n_folds > 1:
            folds = zip(rows.folds(n_folds), draw_seeds(self.random_state, n_folds), strict=True)
            error = np.maximum(sum(workers.map(losses, folds)), 0.0) / rows.weight.sum()
        return pd.DataFrame(
            {"ccp_alpha": path.ccp_alphas, "n_leaves": path.n_leaves, "cv_error": error}
        )


def amount(
    name: str, setting: object, total: float, rounding: Callable[[float], int], least: int = 1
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


def draw_seeds(random_state: Seed, count: int) -> list[int]:
    return generator(random_state).integers(2**31 - 1, size=count).tolist()
