"""Checks on values and settings, with errors that name the place and the remedy."""

from collections.abc import Callable, Collection
from itertools import combinations
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from mixtura._text import listing, sentence
from mixtura.data.cells import numbers, plain
from mixtura.data.collection import is_dask
from mixtura.exceptions import RowError

MAX_CLASSES = 10_000


def refuse(
    bad: np.ndarray, values: np.ndarray, label: str | Callable[[int], str], need: str, remedy: str
) -> None:
    """Raise for the first row where `bad` holds. Shapes: (n,), or (n, d) with a label by column."""
    if not bad.any():
        return
    place = np.unravel_index(np.argmax(bad), bad.shape)
    name = label if isinstance(label, str) else label(int(place[1]))
    value = "NaN" if np.isnan(values[place]) else f"{values[place]:.15g}"
    raise RowError(f"{sentence(need)}, but {name} has {value}", int(place[0]), remedy)


def check_finite(
    values: np.ndarray, label: str | Callable[[int], str], *, allow_nan: bool = False
) -> None:
    """Refuse infinities, and missing values unless they are allowed."""
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(values.sum()):
            return
    refuse(np.isinf(values), values, label, "values must be finite", "Correct or drop that row.")
    if not allow_nan:
        need = "this value cannot be missing"
        refuse(np.isnan(values), values, label, need, "Fill it in, or drop that row.")


def check_counts(
    counts: np.ndarray,
    label: str | Callable[[int], str],
    trials: np.ndarray | int | None = None,
    trials_label: str = "trials",
) -> None:
    """Refuse what cannot be counts, (n,) or (n, d), out of `trials`. NaN passes."""
    remedy = "Negative values in data, or fractions, call for a Gaussian unless they are mistakes."
    refuse(
        (counts < 0) | (counts > np.floor(counts)),
        counts,
        label,
        "counts must be whole numbers of at least 0",
        remedy,
    )
    if isinstance(trials, np.ndarray):
        check_counts(trials, trials_label)
        need = f"successes cannot outnumber {trials_label}"
        refuse((trials < counts.T).T, counts, label, need, "Correct the count or its trials.")
    elif trials is not None:
        need = (
            "with one trial a row, values must be 0 or 1"
            if trials == 1
            else f"successes cannot outnumber the {trials} trials"
        )
        refuse(counts > trials, counts, label, need, "Recode it, or give the number of trials.")


def name_of(values: Any) -> str:
    """A vector's own name, if it has one. That of a Dask array is only a key to its tasks."""
    name = None if hasattr(values, "numblocks") else getattr(values, "name", None)
    return name if isinstance(name, str) else ""


def label_of(values: Any, role: str) -> str:
    """How a message names a vector: by its own name where it has one."""
    return f"{role} (column {name!r})" if (name := name_of(values)) else role


def check_order(X: Any, **vectors: Any) -> None:
    """Rows are paired by position, so refuse pandas indexes that would pair them otherwise.

    Indexes with different labels say nothing: one of them has been reset, or lagged on purpose.
    """
    indexes = [
        (role, index)
        for role, values in {"X": X, **vectors}.items()
        if isinstance(index := getattr(values, "index", None), pd.Index)
    ]
    for (role, index), (other_role, other) in combinations(indexes, 2):
        if len(index) != len(other) or index.equals(other) or not index.isin(other).all():
            continue
        found = pd.factorize(index.append(other), use_na_sentinel=False)[0].reshape(2, -1)
        if np.array_equal(*np.sort(found)) and (differs := found[0] != found[1]).any():
            row = int(differs.argmax())
            ours, theirs = (each[row : row + 1].tolist()[0] for each in (index, other))
            raise RowError(
                f"{role} and {other_role} have the same index in different orders: {ours!r} "
                f"against {theirs!r}",
                row,
                f"Pass {other_role}.loc[{role}.index] to pair the rows by their index, or "
                f"{other_role}.to_numpy() to pair them as they stand.",
            )


def as_column(values: Any, n_rows: int, role: str, *, warn: bool = True) -> np.ndarray:
    """One value for each row, of any type."""
    if values is None:
        raise ValueError(f"This call requires {role} to be passed, but the target {role} is None.")
    if is_dask(values):
        from mixtura.data.partitioned.pieces import computed

        values = computed(values, role)
    column = np.asarray(plain(values))
    if column.ndim == 2 and column.shape[1] == 1:
        column = column_or_1d(column, warn=warn and role == "y")
    if column.shape != (n_rows,):
        raise ValueError(
            f"{role} should be a 1d array with a value for each of the {n_rows} rows of X, "
            f"but its shape is {column.shape}."
        )
    return column


def as_numbers(values: Any, n_rows: int, role: str) -> np.ndarray:
    """One finite float64 for each row. It may be the caller's own array: do not write to it."""
    label = label_of(values, role)
    column = as_column(values, n_rows, role)
    if column.dtype.kind not in "biuf":
        column = numbers(pd.Series(column), label)
    column = column.astype(np.float64, copy=False)
    check_finite(column, label)
    return column


def as_weights(sample_weight: Any, n_rows: int, role: str = "sample_weight") -> np.ndarray | None:
    """Repetition counts: none negative and not all zero. None stays None."""
    if sample_weight is None:
        return None
    if not is_dask(sample_weight) and np.asarray(sample_weight).ndim == 0:
        sample_weight = np.full(n_rows, sample_weight)
    weights = as_numbers(sample_weight, n_rows, role)
    label = label_of(sample_weight, role)
    refuse(weights < 0, weights, label, "weights cannot be negative", "Use 0 to leave a row out.")
    if not weights.any():
        raise ValueError(f"Every weight in {label} is zero. At least one row must count.")
    return weights


def as_labels(values: Any, n_rows: int, role: str) -> np.ndarray:
    """One label of any type for each row, none missing."""
    column = as_column(values, n_rows, role)
    if (missing := pd.isna(column)).any():
        problem = f"A label cannot be missing, but {label_of(values, role)} has NaN"
        raise RowError(problem, int(np.argmax(missing)), "Fill it in, or drop that row.")
    if column.dtype == object and not isinstance(column[0], str):
        return pd.Series(column).infer_objects().to_numpy()  # numbers or booleans, as objects
    return column


def as_classes(
    y: Any, n_rows: int, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's position among them.

    A class whose rows all have weight 0 is no class, and those rows get the position -1.
    """
    labels = as_labels(y, n_rows, "y")
    if labels.dtype.kind == "f":
        check_finite(labels, label_of(y, "y"))
    codes, classes = _factorize(labels)
    if classes.dtype == object and not isinstance(classes[0], str):
        classes = np.array(classes.tolist())  # numbers or booleans that came as objects
        if classes.dtype == object:
            raise ValueError(
                f"Unknown label type: {label_of(y, 'y')} holds values such as {classes[0]!r}. "
                "Classes are numbers or text, so convert them, as astype(str) does."
            )
    check_classification_targets(
        classes[:20] if classes.dtype.kind != "f" else np.repeat(classes, 2)
    )
    if weights is not None:
        present = np.bincount(codes, weights) > 0
        codes, classes = np.where(present, present.cumsum() - 1, -1)[codes], classes[present]
    return classes.astype(labels.dtype) if labels.dtype.kind == "U" else classes, codes


def check_class_count(classes: np.ndarray) -> None:
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. Check that it is "
            "not an identifier. If it holds measurements, use a regressor."
        )


def _factorize(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Codes, and the sorted labels. Small whole numbers, the usual labels, need no hashing."""
    if labels.dtype.kind not in "biu" or labels.min() < 0 or labels.max() > len(labels):
        return pd.factorize(labels, sort=True)
    codes = labels.astype(np.intp)
    present = np.bincount(codes) > 0
    classes = np.flatnonzero(present).astype(labels.dtype)
    return codes if present.all() else (present.cumsum() - 1)[codes], classes


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """A setting that must be one of a few."""
    value = bool(value) if isinstance(value, np.bool_) else value
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        options = listing(map(repr, choices), most=20).replace(" and ", " or ")
        raise ValueError(f"{name} must be {options}, not {value!r}.")


def check_number(
    name: str, value: Any, low: float, high: float = np.inf, *, whole: bool = False
) -> None:
    """A setting that must be a finite number from `low` to `high`."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and value != np.inf):
        span = f"of at least {low:g}" if high == np.inf else f"from {low:g} to {high:,.12g}"
        raise ValueError(f"{name} must be a {'whole ' * whole}number {span}, not {value!r}.")


def check_level(level: Any) -> None:
    """The coverage of an interval."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
