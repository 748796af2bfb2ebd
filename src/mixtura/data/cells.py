"""Opening whatever table a caller passes, as one matrix of numbers or as plain pandas columns."""

from collections import Counter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals
from scipy.sparse import issparse
from sklearn.utils import check_array

from mixtura._text import listing
from mixtura.data.collection import refuse_dask
from mixtura.exceptions import RowError

MAX_COLUMNS = 100_000
TIMES = ("date", "time", "period")  # how pandas' names for the types of dates and durations begin

Cells = np.ndarray | list[pd.Series]


def numbers(column: pd.Series, label: str) -> np.ndarray:
    """A column that must hold numbers, with NaN where one is missing."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    if column.dtype.kind in "mM" or pd.api.types.infer_dtype(column.dropna()).startswith(TIMES):
        raise ValueError(
            f"Dates, times and durations cannot be modelled as they are, and {label} holds them. "
            "Leave it out, or turn it into a number such as days since a start."
        )
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {label} holds complex numbers.")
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
    try:
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"Only numbers and categories can be modelled, and {label} holds something else "
            f"({error}). Leave it out, or convert it."
        ) from None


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
    X = plain(X)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, dtype=object)  # keep the numbers beside the text as numbers
    array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    _check_shape(*array.shape)
    if array.dtype.kind in "biuf":
        return None, array
    return None, [pd.Series(column) for column in array.T]


def _open_frame(X: Any) -> tuple[tuple[str, ...] | None, Cells]:
    if nw.dependencies.is_pyarrow_table(X):
        X = X.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    elif not isinstance(X, pd.DataFrame):
        frame = nw.from_native(X, eager_only=True)
        X = pd.DataFrame({name: _to_pandas(frame[name]) for name in frame.columns}, copy=False)
    _check_shape(*X.shape)
    labels = X.columns.tolist()
    if len({*(names := tuple(map(str, labels)))}) < len(names):
        repeated = listing(repr(name) for name, count in Counter(names).items() if count > 1)
        raise ValueError(f"Several columns are named {repeated}. Give each its own name.")
    is_numbered = labels == list(range(len(labels)))  # as pandas does where it has no names
    return None if is_numbered else names, [plain(column) for _, column in X.items()]


def width_of(cells: Cells) -> int:
    return cells.shape[1] if isinstance(cells, np.ndarray) else len(cells)


def as_frame(X: Any) -> pd.DataFrame:
    """Any table in memory. A pandas frame is returned as it is."""
    if isinstance(X, pd.DataFrame):
        return X
    names, cells = open_table(X)
    frame = pd.DataFrame(cells) if isinstance(cells, np.ndarray) else pd.concat(cells, axis=1)
    return frame.set_axis(names or range(frame.shape[1]), axis=1)


def index_of(values: Any) -> pd.Index | None:
    return values.index if isinstance(values, pd.DataFrame | pd.Series) else None


def plain(values: Any) -> Any:
    """Masked cells as missing ones, and Arrow's own types as those of pandas."""
    if isinstance(values, np.ma.MaskedArray):
        if not np.ma.is_masked(values):
            return values.data
        return np.ma.filled(values.astype(float if values.dtype.kind in "biuf" else object), np.nan)
    if not (isinstance(values, pd.Series) and isinstance(values.dtype, pd.ArrowDtype)):
        return values
    import pyarrow as pa

    array = values.array.__arrow_array__()
    if pa.types.is_string_view(array.type):
        array = array.cast(pa.large_string())
    if pa.types.is_dictionary(array.type):
        chunks = [_from_dictionary(chunk) for chunk in array.chunks if len(chunk)]
        column = union_categoricals(chunks or [pd.Categorical([])], not array.type.ordered)
        column = column.as_ordered() if array.type.ordered else column
    else:
        column = array.to_pandas().array
    return pd.Series(column, values.index, name=values.name, copy=False)


def _from_dictionary(chunk: Any) -> pd.Categorical:
    """Arrow, unlike pandas, lets a dictionary repeat a value or hold a missing one."""
    places, levels = pd.factorize(pd.Series(chunk.dictionary.to_pylist()))
    found = chunk.indices.cast("int64").fill_null(-1).to_numpy()
    return pd.Categorical.from_codes(np.append(places, -1)[found], levels)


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
