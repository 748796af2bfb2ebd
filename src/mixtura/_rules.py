"""The words in which checks on a model file are written. Most take an object and its attributes."""

from collections.abc import Callable, Mapping
from types import UnionType
from typing import Any

import numpy as np
import pandas as pd

ANY = -1  # in a shape: any length
POSITIVE = np.finfo(float).smallest_subnormal


class ModelFileError(ValueError):
    """A model that cannot be saved, or a file that cannot be loaded."""


def require(holds: Any, fault: str) -> None:
    if not (holds.all() if isinstance(holds, np.ndarray) else holds):
        raise ModelFileError(f"{fault}.")


def require_of(owner: Any, name: str, holds: Any, fault: str) -> None:
    require(holds, f"{name} of a {type(owner).__name__} {fault}")


def _each(owner: Any, names: str, holds: Callable[[Any], Any], fault: str) -> None:
    for name in names.split():
        require_of(owner, name, holds(getattr(owner, name)), fault)


def instance(owner: Any, names: str, *classes: type | None) -> None:
    """Exactly one of these classes; None allows None."""
    for name in names.split():
        value = getattr(owner, name)
        found = None if value is None else type(value)
        require_of(owner, name, found in classes, f"cannot be a {type(value).__name__}")


def is_array(value: Any, dtype: Any, *shape: int) -> bool:
    return (
        type(value) is np.ndarray
        and value.dtype == dtype
        and value.ndim == len(shape)
        and all(size in (ANY, found) for size, found in zip(shape, value.shape, strict=True))
    )


def array(owner: Any, names: str, dtype: Any, *shape: int) -> None:
    for name in names.split():
        if not is_array(getattr(owner, name), dtype, *shape):
            sizes = ", ".join("any" if size == ANY else str(size) for size in shape)
            require_of(
                owner, name, False, f"is not an array of {np.dtype(dtype)} and shape ({sizes})"
            )


def floats(owner: Any, names: str, *shape: int, low: float = -np.inf, high: float = np.inf) -> None:
    """Finite, and from `low` to `high`."""
    array(owner, names, np.float64, *shape)
    fault = "has a value out of range"
    _each(owner, names, lambda x: np.isfinite(x) & (x >= low) & (x <= high), fault)


def indices(owner: Any, names: str, *shape: int, below: int) -> None:
    array(owner, names, np.int64, *shape)
    _each(owner, names, lambda x: (x >= 0) & (x < below), "points at nothing")


def positions(columns: Any, width: int) -> bool:
    return all(isinstance(j, int | np.integer) and 0 <= j < width for j in columns)


def moments(value: Any, *shape: int) -> None:
    floats(value, "mean scatter weight", *shape)
    array(value, "low high", np.float64, *shape)  # infinite where a column had no values


def numbers(owner: Any, names: str, *, low: float = -np.inf) -> None:
    for name in names.split():
        value = getattr(owner, name)
        is_number = np.isscalar(value) and np.asarray(value).dtype.kind in "iuf"
        sound = is_number and np.isfinite(value) and value >= low
        require_of(owner, name, sound, "is not a number in range")


def counts(owner: Any, names: str) -> None:
    fault = "is not a count"
    _each(owner, names, lambda n: isinstance(n, int | np.integer) and 0 <= n < 2**63, fault)


def is_list_of(value: Any, kind: type | UnionType) -> bool:
    return type(value) in (list, tuple) and all(isinstance(item, kind) for item in value)


def texts(owner: Any, names: str) -> None:
    _each(owner, names, lambda value: is_list_of(value, str), "is not a list of texts")


def named_texts(owner: Any, names: str) -> None:
    for name in names.split():
        value = getattr(owner, name)
        sound = type(value) is dict and is_list_of([*value, *value.values()], str)
        require_of(owner, name, sound, "does not map names to texts")


def frame(owner: Any, name: str, columns: Mapping[str, str], *, least_rows: int = 1) -> None:
    """`columns` has, for each kind of dtype, the names of columns that must be of that kind."""
    instance(owner, name, pd.DataFrame)
    table = getattr(owner, name)
    for kinds, needed in columns.items():
        for column in needed.split():
            sound = column in table and table[column].dtype.kind in kinds
            require_of(owner, name, sound, f"lacks its column {column!r}")
    require_of(owner, name, len(table) >= least_rows, "is empty")
