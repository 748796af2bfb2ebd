"""The rows and the folds on which every model is tried."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)

from mixtura._random import Seed, generator
from mixtura._text import counted, listing
from mixtura.data.checks import (
    as_classes,
    as_column,
    as_labels,
    as_numbers,
    as_weights,
    check_number,
    check_order,
    label_of,
)
from mixtura.data.collection import refuse_dask
from mixtura.data.schema import open_table
from mixtura.data.together import Together, Twins, subjects, with_copies
from mixtura.estimators.choice import holds_classes
from mixtura.estimators.members import fit_member
from mixtura.findings import Finding, Setting, Text

MOST_WEIGHED_GROUPS = 1_000  # StratifiedGroupKFold takes a millisecond for each
MOST_COPIES = 5_000_000  # into which a table of counts is unfolded
MAX_FOLDS = 1_000

Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Folds:
    """A table and its folds. Splits hold positions in the user's table, and no row of weight 0."""

    X: Any
    y: pd.Series
    weights: np.ndarray | None
    classes: np.ndarray | None  # None for a regression
    truth: np.ndarray  # y as numbers, or as positions among the classes
    splits: list[Split]
    seed: int
    findings: list[Finding]
    groups: np.ndarray | None  # given, or marked by an identifier
    dealt: bool = False  # whether the splits repeat a row in place of its weight

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        *,
        classify: bool | None,
        cv: Any,
        groups: Any,
        sample_weight: Any,
        random_state: Seed,
    ) -> "Folds":
        refuse_dask(X, "Cross-validation deals the rows into folds in memory")
        check_order(X, y=y, sample_weight=sample_weight, groups=groups)
        names, cells = open_table(X)
        columns = list(cells.T if isinstance(cells, np.ndarray) else map(np.asarray, cells))
        n_rows = len(columns[0])
        weights, column = as_weights(sample_weight, n_rows), as_column(y, n_rows, "y", warn=False)
        rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
        name = getattr(y, "name", None)
        target = pd.Series(column, name=name if isinstance(name, str) else None)
        if classify is None:
            is_categorical = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
            classify = is_categorical or holds_classes(target.iloc[rows])
        classes = None
        if classify:
            classes, truth = as_classes(target, n_rows, weights)
            if len(classes) < 2:
                raise ValueError(
                    f"There is nothing to tell apart: {label_of(y, 'y')} has one class, "
                    f"{classes.item()!r}."
                )
            target = pd.Series(classes[truth], name=target.name)
        else:
            truth = as_numbers(target, n_rows, "y")
        seed = _seed(random_state)
        own_folds = isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv))
        if groups is None:
            group, findings = subjects(dict(zip(names or (), columns, strict=False)))
        else:
            group, findings = pd.factorize(as_labels(groups, n_rows, "groups"))[0], []
        copies = _copies(columns, rows, weights) if own_folds and group is None else None
        rows = rows if copies is None else copies
        once = np.ones(len(rows))
        twins = Twins.of((each[rows] for each in columns), once)
        if own_folds:
            check_number("cv", cv, 2, MAX_FOLDS, whole=True)
            unit = None if group is None else pd.factorize(group[rows])[0]
            if groups is None:
                unit, findings = with_copies(Together(unit, findings), twins, once, cv)
            fold = _shuffled(truth[rows] if classify else np.zeros_like(rows), unit, int(cv), seed)
            splits = [(rows[fold != k], rows[fold == k]) for k in np.unique(fold)]
        else:
            splits = _given(cv, X, target, groups, rows)
            if findings and group is not None and _spanning(group, splits).any():
                findings = list(map(_parted, findings))
        findings += _twin_findings(twins, rows, splits, n_rows)
        if classes is not None:
            findings += _rare_findings(classes, truth[rows], len(splits))
        if not hasattr(X, "shape") or isinstance(X, np.matrix):
            X = cells if isinstance(cells, np.ndarray) else np.array(X, dtype=object)
        return cls(
            X, target, weights, classes, truth, splits, seed, findings, group, copies is not None
        )

    def inputs(self, rows: np.ndarray) -> Any:
        """Some rows of X, in the form in which it came."""
        if isinstance(self.X, pd.DataFrame):
            return self.X.iloc[rows]
        if nw.dependencies.is_into_dataframe(self.X):
            return nw.from_native(self.X, eager_only=True)[rows].to_native()
        return self.X[rows]

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None or self.dealt else self.weights[rows]

    def fit(self, model: Any, rows: np.ndarray | None = None) -> Any:
        """Fit `model` to some rows, or to all."""
        if rows is None:
            return fit_member(model, self.X, self.y, self.weights, self.groups)
        groups = None if self.groups is None else self.groups[rows]
        return fit_member(
            model, self.inputs(rows), self.y.iloc[rows], self.weights_of(rows), groups
        )


def _seed(random_state: Seed) -> int:
    """A number is kept, so that the folds are those that scikit-learn makes of it."""
    if isinstance(random_state, int | np.integer):
        check_number("random_state", random_state, 0, 2**32 - 1, whole=True)
        return int(random_state)
    return int(generator(random_state).integers(2**32))


def _copies(
    columns: list[np.ndarray], rows: np.ndarray, weights: np.ndarray | None
) -> np.ndarray | None:
    """Each row as many times as its weight, if this is a table of counts.

    Holding out one of its rows whole would take every such case from the training rows.
    """
    if weights is None or (weights % 1).any() or not len(rows) < weights.sum() <= MOST_COPIES:
        return None
    if Twins.of((each[rows] for each in columns), weights[rows]).copied:
        return None
    return np.repeat(rows, weights[rows].astype(np.intp))


def _shuffled(strata: np.ndarray, unit: np.ndarray | None, n_folds: int, seed: int) -> np.ndarray:
    """Each row's fold. Each stratum is spread evenly, and the rows of a `unit` stay together."""
    n_units = len(strata) if unit is None else unit.max() + 1
    if n_units < 2:
        what = "rows" if unit is None else "groups"
        raise ValueError(f"Cross-validation needs at least 2 {what}, and there is only 1.")
    most = np.bincount(strata).max()
    if most < 2:
        raise ValueError("Every row has a class of its own, so there is nothing to learn from.")
    n_folds, shuffle = min(n_folds, n_units, most), {"shuffle": True, "random_state": seed}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # we name it instead
        if unit is None:
            splitter = StratifiedKFold if strata.any() else KFold
            return _fold_of(splitter(n_folds, **shuffle).split(strata, strata), len(strata))
        if strata.any() and n_units <= MOST_WEIGHED_GROUPS:
            splits = StratifiedGroupKFold(n_folds, **shuffle).split(strata, strata, unit)
            return _fold_of(splits, len(strata))
    # A unit takes the stratum of its first row. GroupKFold balances sizes only when it does not
    # shuffle, so the units are renamed at random instead.
    stratum = strata[np.unique(unit, return_index=True)[1]][unit]
    unit = np.random.default_rng(seed).permutation(n_units)[unit]
    fold = np.zeros(len(unit), np.intp)
    for k in np.unique(stratum):
        own = unit[stratum == k]
        if (parts := min(n_folds, len(np.unique(own)))) > 1:
            fold[stratum == k] = _fold_of(GroupKFold(parts).split(own, groups=own), len(own))
        fold[stratum == k] += k  # or each stratum's largest unit would be in the first fold
    return fold % n_folds


def _fold_of(splits: Iterable[Split], n_rows: int) -> np.ndarray:
    fold = np.zeros(n_rows, np.intp)
    for k, (_, test) in enumerate(splits):
        fold[test] = k
    return fold


def _given(cv: Any, X: Any, y: pd.Series, groups: Any, rows: np.ndarray) -> list[Split]:
    """The user's own splits, checked for leaks."""
    every, splits = np.arange(len(y)), []
    group = None if groups is None else as_labels(groups, len(y), "groups")
    unit = every if group is None else pd.factorize(group)[0]
    for split in check_cv(cv).split(X, y, group):
        train, test = (np.intersect1d(every[part], rows) for part in split)
        if np.isin(unit[test], unit[train]).any():
            what = "row" if group is None else "group"
            raise ValueError(
                f"cv puts a {what} on both sides of a split, so the scores would be too good. "
                f"Give a number of folds, or a splitter that holds out each {what} whole."
            )
        if len(train) and len(test):
            splits.append((train, test))
    if not splits:
        raise ValueError("cv gave no split with rows on both sides.")
    return splits


def _spanning(code: np.ndarray, splits: list[Split]) -> np.ndarray:
    """Which rows are held out while a row of the same code is in training."""
    spanning = np.zeros(len(code), bool)
    for train, test in splits:
        spanning[test] |= np.isin(code[test], code[train])
    return spanning


def _parted(finding: Finding) -> Finding:
    return Finding(
        "identifier_spans_folds",
        f"Column {finding.column!r} looks like an identifier, and your splits put rows of one of "
        "its values on both sides, so scores may be too good.",
        Text("Give a number of folds, or a splitter that takes it as ", Setting("groups"), "."),
        column=finding.column,
    )


def _twin_findings(
    twins: Twins, rows: np.ndarray, splits: list[Split], n_rows: int
) -> list[Finding]:
    if twins.code.max() + 1 == len(rows):
        return []
    code = np.zeros(n_rows, np.intp)
    code[rows] = twins.code
    if not (count := int(_spanning(code, splits).sum())):
        return []
    said = (
        f"Duplicate rows span folds: the inputs of {counted(count, 'held-out row')} also occur in "
        "training. "
    )
    if not twins.copied:
        said += "The columns have so few values that chance explains it, and then it does no harm."
        return [Finding("equal_by_chance", said)]
    said += "Models that memorise rows will look too good."
    return [Finding("duplicates_span_folds", said, "Drop the copies, or give them one group.")]


def _rare_findings(classes: np.ndarray, truth: np.ndarray, n_folds: int) -> list[Finding]:
    counts = np.bincount(truth)
    rare = [
        f"{label!r} ({counted(count, 'row')})"
        for label, count in zip(classes.tolist(), counts.tolist(), strict=True)
        if count < n_folds
    ]
    if not rare:
        return []
    said = f"There are fewer rows than folds of {listing(rare)}, so the scores are rough."
    return [Finding("rare_class", said)]
