"""Columns: their names and levels, fixed at fit, and their encoding as numbers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, SupportsIndex

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_array

from mixtura._text import listing, suggestion
from mixtura.data.collection import refuse_dask
from mixtura.exceptions import RowError

MAX_COLUMNS = 100_000
MAX_LEVELS = 1_000

Levels = tuple[Any, ...]
Cells = np.ndarray | list[pd.Series]
ColumnList = str | int | Iterable[str | int]
ColumnChoice = Callable[["Schema"], Iterable[int]]


class Columns:
    """A frame's columns, left where they lie. Indexing by rows gives a matrix of those rows."""

    def __init__(self, arrays: Sequence[np.ndarray]) -> None:
        self.arrays = arrays
        self.shape = (len(arrays[0]), len(arrays))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        return np.array([array[rows] for array in self.arrays], dtype=np.float64).T


Values = np.ndarray | Columns


@dataclass(frozen=True)
class Schema:
    """What the columns are. A categorical column is encoded by position in its levels."""

    names: tuple[str, ...]
    levels: tuple[Levels | None, ...]  # None for a column of numbers
    named: bool  # False where the names are our own: x0, x1, ...
    unused: tuple[int, ...] = ()  # columns that are never read, and are encoded as zeros

    @classmethod
    def numeric(cls, width: int) -> "Schema":
        return cls(tuple(f"x{j}" for j in range(width)), (None,) * width, named=False)

    @classmethod
    def learn(cls, X: Any, used: ColumnChoice | None = None) -> tuple["Schema", Values]:
        """The schema of `X` and its (n, d) values. Missing cells are NaN.

        `used` picks columns from their names; the others may hold anything.
        """
        names, cells = open_table(X)
        schema = cls.numeric(cells.shape[1] if isinstance(cells, np.ndarray) else len(cells))
        if names is not None:
            schema = replace(schema, names=names, named=True)
        if used is not None:
            schema = replace(schema, unused=tuple(sorted({*range(len(schema))} - {*used(schema)})))
        if not isinstance(cells, np.ndarray):
            levels = tuple(
                None if j in schema.unused else levels_of(column, schema.label(j))
                for j, column in enumerate(cells)
            )
            schema = replace(schema, levels=levels)
        return schema, schema.encode(cells)

    def select(self, columns: Sequence[int]) -> "Schema":
        return Schema(
            tuple(self.names[j] for j in columns),
            tuple(self.levels[j] for j in columns),
            self.named,
        )

    def __len__(self) -> int:
        return len(self.names)

    def label(self, column: SupportsIndex) -> str:
        """How a message names a column."""
        name = self.names[column]
        return f"column {name!r}" if self.named else f"column {name.removeprefix('x')}"

    def positions(self, columns: ColumnList | None, setting: str = "columns") -> tuple[int, ...]:
        """Resolve names or positions from 0. None and "all" mean every column."""
        if columns is None or (isinstance(columns, str) and columns == "all"):
            return tuple(range(len(self)))
        chosen = (
            columns if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]
        )
        return tuple(dict.fromkeys(self._position(column, setting) for column in chosen))

    def _position(self, column: object, setting: str) -> int:
        if isinstance(column, str):
            if column not in self.names:
                advice = suggestion(column, self.names)
                raise ValueError(
                    f"{setting} names {column!r}, but there is no such column. {advice}"
                )
            return self.names.index(column)
        width = len(self)
        if (
            isinstance(column, int | np.integer)
            and not isinstance(column, bool)
            and -width <= column < width
        ):
            return int(column) % width
        raise ValueError(
            f"{setting} takes column names, or positions from 0 to {len(self) - 1}, not {column!r}."
        )

    def encode(self, cells: Cells, unseen: float | None = None) -> Values:
        """Cells as numbers. A new level is an error, unless `unseen` gives its code."""
        if isinstance(cells, np.ndarray):
            if not any(self.levels) and not self.unused:
                return cells
            cells = [pd.Series(column, copy=False) for column in cells.T]
        return Columns([self._encode(j, column, unseen) for j, column in enumerate(cells)])

    def decode(self, values: np.ndarray) -> np.ndarray | pd.DataFrame:
        """Values (n, d) as the user gave them: a frame if there were names or categories."""
        if not self.named and not any(self.levels):
            return values
        columns = [
            x
            if levels is None
            else pd.Categorical.from_codes(
                np.nan_to_num(x, nan=-1).astype(int), categories=pd.Index(levels)
            )
            for x, levels in zip(values.T, self.levels, strict=True)
        ]
        return pd.DataFrame(
            dict(zip(self.names if self.named else range(len(self)), columns, strict=True))
        )

    def _encode(self, j: int, column: pd.Series, unseen: float | None) -> np.ndarray:
        if j in self.unused:
            return np.broadcast_to(0.0, len(column))
        if (levels := self.levels[j]) is None:
            return numbers(column, self.label(j))
        return _codes(column, levels, self.label(j), unseen)


def matrix(values: Values) -> np.ndarray:
    """All the values as float64, without a copy where they already are."""
    return np.asarray(values[:], dtype=np.float64)


def numbers(column: pd.Series, label: str) -> np.ndarray:
    """A column that must hold numbers, with NaN where one is missing."""
    if column.dtype.kind in "mM":
        raise ValueError(
            f"Dates and durations cannot be modelled as they are, and {label} holds them. "
            "Leave it out, or turn it into a number such as days since a start."
        )
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {label} holds complex numbers.")
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    if column.dtype.kind not in "biuf":
        is_text = column.astype(object).map(lambda cell: isinstance(cell, str)).to_numpy(bool)
        if is_text.any():
            # Point at a cell that is no number even as text, if there is one.
            unreadable = (
                is_text & pd.to_numeric(column.astype(object), errors="coerce").isna().to_numpy()
            )
            row = int(np.argmax(unreadable if unreadable.any() else is_text))
            raise RowError(
                f"Numbers are needed, but {label} has the text {column.iloc[row]!r}",
                row,
                "Correct it or make it NaN. If the column holds categories, give it that type.",
            )
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def open_table(X: Any) -> tuple[tuple[str, ...] | None, Cells]:
    """Column names, if any, and either one numeric matrix or the columns one by one."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        _check_shape(*X.shape)
        return None, X  # the tests below would cost more than predicting a row
    refuse_dask(X, "This call needs all its rows at once")
    if issparse(X):
        raise TypeError("Sparse input is not supported. Pass X.toarray() if it fits in memory.")
    if nw.dependencies.is_into_dataframe(X) or isinstance(X, pd.DataFrame):
        return _open_frame(X)
    if hasattr(X, "collect_schema"):
        raise TypeError("A lazy frame has no rows yet. Pass X.collect().")
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, dtype=object)  # keep the numbers beside the text as numbers
    array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    _check_shape(*array.shape)
    if array.dtype.kind in "biuf":
        return None, array
    return None, [pd.Series(column) for column in array.T]


def _open_frame(X: Any) -> tuple[tuple[str, ...] | None, Cells]:
    if not isinstance(X, pd.DataFrame):
        frame = nw.from_native(X, eager_only=True)
        X = pd.DataFrame({name: _to_pandas(frame[name]) for name in frame.columns}, copy=False)
    _check_shape(*X.shape)
    if X.columns.has_duplicates:
        repeated = listing(map(repr, X.columns[X.columns.duplicated()].unique()))
        raise ValueError(f"Several columns are named {repeated}. Give each its own name.")
    names = tuple(X.columns) if all(isinstance(name, str) for name in X.columns) else None
    return names, [column for _, column in X.items()]


def _to_pandas(column: nw.Series) -> Any:
    if column.dtype == nw.Enum:
        return pd.Categorical(column.to_list(), categories=column.dtype.categories)  # type: ignore[attr-defined]
    if column.dtype == nw.Categorical:
        return pd.Categorical(column.to_list())
    return column.to_numpy()


def _check_shape(n_rows: int, width: int) -> None:
    if n_rows == 0 or width == 0:
        raise ValueError(f"The table is empty: it has {n_rows} rows and {width} columns.")
    if width > MAX_COLUMNS:
        raise ValueError(
            f"The table has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that it is not transposed, or choose fewer columns."
        )


def levels_of(column: pd.Series, label: str, *, all_seen: bool = True) -> Levels | None:
    """The levels that occur in a text or categorical column; None for any other."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.cat.remove_unused_categories().cat.categories.tolist()
    elif pd.api.types.infer_dtype(column, skipna=True) == "string":
        levels = sorted(map(str, column.dropna().unique()))
        readable = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce").notna()
        if len(levels) > 20 and readable.mean() > 0.8:
            return None  # measurements with a stray word: `numbers` will point at it
    else:
        return None
    if len(levels) > MAX_LEVELS:
        raise ValueError(
            f"There are {'' if all_seen else 'at least '}{len(levels):,} different values in "
            f"{label}, and the limit for categories is {MAX_LEVELS:,}. Leave it out if it is an "
            "identifier, or merge its rare levels."
        )
    return tuple(level if isinstance(level, str | Real) else str(level) for level in levels) or None


def _codes(column: pd.Series, levels: Levels, label: str, unseen: float | None) -> np.ndarray:
    found, distinct = pd.factorize(column)
    code_of = {level: code for code, level in enumerate(levels)}
    known = [
        code_of.get(value if isinstance(value, str | Real) else str(value), -1)
        for value in distinct.tolist()
    ]
    codes = np.array([*known, np.nan], dtype=np.float32)[found]  # a missing cell is found at -1
    new = codes == -1
    if new.any() and unseen is None:
        row = int(np.argmax(new))
        raise RowError(
            f"The fit never saw the level {distinct.tolist()[found[row]]!r} that {label} has",
            row,
            f"Use one of {listing(map(repr, levels))}, or fit again with such rows.",
        )
    codes[new] = unseen
    return codes
