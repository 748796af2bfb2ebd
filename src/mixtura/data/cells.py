"""Opening whatever table a caller passes, as one matrix of numbers or column by column."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, TypeAlias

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
NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal")  # and its names for numbers
MANY_COLUMNS, FEW_ROWS = 16, 4096  # where copying columns at once beats taking them one by one

Column: TypeAlias = np.ndarray | pd.Series  # plain numbers are bare, as a Series is slow to make
Cells = np.ndarray | list[Column]


def numbers(column: pd.Series, label: str) -> np.ndarray:
    """A column that must hold numbers, with NaN where one is missing."""
    if _is_plain(column.dtype):
        return column.to_numpy()
    held = pd.api.types.infer_dtype(column.dropna())
    if column.dtype.kind in "mM" or held.startswith(TIMES):
        raise ValueError(
            f"Dates, times and durations cannot be modelled as they are, and {label} holds them. "
            "Leave it out, or turn it into a number such as days since a start."
        )
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {label} holds complex numbers.")
    if held not in NUMERIC and held != "boolean":
        cells = column.astype(object)
        if (is_text := cells.map(lambda cell: isinstance(cell, str)).to_numpy(bool)).any():
            # Point at a cell that is no number even as text, if there is one.
            unreadable = is_text & pd.to_numeric(cells, errors="coerce").isna().to_numpy()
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
    if isinstance(X, pd.DataFrame):
        shape, labels, columns = X.shape, X.columns.tolist(), _of_pandas(X)
    elif nw.dependencies.is_pyarrow_table(X):
        shape, labels, columns = X.shape, X.column_names, map(_of_arrow, X.columns)
    else:
        frame = nw.from_native(X, eager_only=True)
        shape, labels, columns = frame.shape, frame.columns, _of_other_frame(frame)
    _check_shape(*shape)
    if len({*(names := tuple(map(str, labels)))}) < len(names):
        repeated = listing(repr(name) for name, count in Counter(names).items() if count > 1)
        raise ValueError(f"Several columns are named {repeated}. Give each its own name.")
    is_numbered = labels == list(range(len(labels)))  # as pandas does where it has no names
    return None if is_numbered else names, list(columns)


def _is_plain(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _bare(column: Column) -> Column:
    if not _is_plain(column.dtype):
        return column if isinstance(column, pd.Series) else pd.Series(column, copy=False)
    return column.to_numpy() if isinstance(column, pd.Series) else column


def _of_pandas(X: pd.DataFrame) -> Iterator[Column]:
    if X.shape[1] < MANY_COLUMNS or len(X) > FEW_ROWS:
        yield from (_bare(plain(column)) for _, column in X.items())
        return
    by_type = defaultdict(list)
    for j, dtype in enumerate(X.dtypes.tolist()):
        by_type[dtype if _is_plain(dtype) else None].append(j)
    columns: dict[int, Column] = {}
    for dtype, own in by_type.items():
        part = X.take(own, axis=1) if len(by_type) > 1 else X
        cells = (plain(x) for _, x in part.items()) if dtype is None else part.to_numpy().T
        columns.update(zip(own, cells, strict=True))
    yield from map(columns.__getitem__, range(len(columns)))


def _of_arrow(array: Any) -> Column:
    import pyarrow as pa

    if pa.types.is_floating(kind := array.type) or pa.types.is_integer(kind):
        return array.to_numpy()
    if not pa.types.is_dictionary(kind):
        return (array.cast(pa.large_string()) if kind == pa.string_view() else array).to_pandas()
    chunks = [_from_dictionary(chunk) for chunk in array.chunks if len(chunk)]
    column = union_categoricals(chunks or [pd.Categorical([])], not kind.ordered)
    return pd.Series(column.as_ordered() if kind.ordered else column)


def _from_dictionary(chunk: Any) -> pd.Categorical:
    """Arrow, unlike pandas, lets a dictionary repeat a value or hold a missing one."""
    places, levels = pd.factorize(pd.Series(chunk.dictionary.to_pylist()))
    found = chunk.indices.cast("int64").fill_null(-1).to_numpy()
    return pd.Categorical.from_codes(np.append(places, -1)[found], levels)


def _of_other_frame(frame: nw.DataFrame[Any]) -> Iterator[Column]:
    """Such as one of polars."""
    columns: dict[str, Column] = {}
    if len(names := frame.columns) >= MANY_COLUMNS and len(frame) <= FEW_ROWS:
        usual = frame[names[len(names) // 2]].dtype
        part = frame.select(nw.selectors.by_dtype(usual))
        # A gap among whole numbers would turn all their columns into floats.
        if usual.is_float() or (usual.is_integer() and not part.null_count().to_numpy().any()):
            columns.update(zip(part.columns, map(_bare, part.to_numpy().T), strict=True))
    yield from (columns[x] if x in columns else _of_other_column(frame[x]) for x in names)


def _of_other_column(column: nw.Series) -> Column:
    if not isinstance(dtype := column.dtype, nw.String | nw.Categorical | nw.Enum):
        return _bare(column.to_numpy())
    if pa := nw.dependencies.get_pyarrow():  # which spares making a string for each row
        return _of_arrow(pa.chunked_array([column.to_arrow()]))
    levels = dtype.categories if isinstance(dtype, nw.Enum) else None
    cells = column.to_list()
    return pd.Series(cells if dtype == nw.String else pd.Categorical(cells, levels, bool(levels)))


def width_of(cells: Cells) -> int:
    return cells.shape[1] if isinstance(cells, np.ndarray) else len(cells)


def as_frame(X: Any) -> pd.DataFrame:
    """Any table in memory. A pandas frame is returned as it is."""
    if isinstance(X, pd.DataFrame):
        return X
    names, cells = open_table(X)
    frame = pd.DataFrame(cells if isinstance(cells, np.ndarray) else dict(enumerate(cells)))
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
    column = _of_arrow(values.array.__arrow_array__())
    return pd.Series(column, name=values.name, copy=False).set_axis(values.index)


def _check_shape(n_rows: int, width: int) -> None:
    if n_rows == 0 or width == 0:
        raise ValueError(f"The table is empty: it has {n_rows} rows and {width} columns.")
    if width > MAX_COLUMNS:
        raise ValueError(
            f"The table has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that it is not transposed, or choose fewer columns."
        )
