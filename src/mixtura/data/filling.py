"""Putting values into the gaps of a user's table, which keeps its kind, types and levels."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from mixtura.data.cells import open_table, plain
from mixtura.data.collection import is_dask
from mixtura.data.levels import Levels, Pool, codes
from mixtura.data.schema import Schema


def with_gaps_filled(X: Any, schema: Schema, values: Any) -> Any:
    """A copy of `X` with the encoded `values` (n, d) in its empty cells."""
    if is_dask(X):
        return _lazily(X, schema, values)
    if isinstance(X, pd.DataFrame):
        table, columns = X.copy(), [column for _, column in X.items()]
        for place, j in _places(X, schema):
            if (filled := _filled(columns[place], values[:, j], schema.levels[j])) is not None:
                table.isetitem(place, filled)
        return table
    if nw.dependencies.is_pyarrow_table(X):
        return _in_arrow(X, schema, values)
    if nw.dependencies.is_into_dataframe(X):
        return _in_other_frame(X, schema, values)
    array = np.array(plain(X), dtype=None if isinstance(X, np.ndarray) else object)
    if array.dtype.kind == "f":
        return _in_array(schema, array, values)
    filled = with_gaps_filled(pd.DataFrame(array), schema, values).to_numpy(array.dtype)
    return filled if isinstance(X, np.ndarray) or any(schema.levels) else filled.astype(float)


def _in_array(schema: Schema, array: np.ndarray, values: np.ndarray) -> np.ndarray:
    values = values.astype(array.dtype)
    values[:, list(schema.unused)] = np.nan
    for j, levels in enumerate(schema.levels):  # numbers that the fit had as categories
        if levels is not None:
            places = np.nan_to_num(values[:, j], nan=-1).astype(int)
            values[:, j] = np.array([*levels, np.nan])[places]
    return np.where(np.isnan(array), values, array)


def _places(X: Any, schema: Schema) -> Iterator[tuple[int, int]]:
    """Where each column that the model reads stands in `X`, and in the schema."""
    names = list(map(str, X.columns))
    by_name = schema.named and {*names} >= {*np.delete(schema.names, list(schema.unused))}
    for j, name in enumerate(schema.names):
        if j not in schema.unused:
            yield names.index(name) if by_name else j, j


def _filled(column: pd.Series, values: np.ndarray, levels: Levels | None) -> Any:
    """None where there is nothing to fill. A column of integers gets the nearest ones."""
    gaps = pd.isna(column.array) & ~np.isnan(values)
    if not gaps.any():
        return None
    dtype, new = column.dtype, values[gaps]
    if levels is None and isinstance(dtype, np.dtype) and dtype.kind == "f":
        return np.where(gaps, values, column.to_numpy()).astype(dtype)
    if levels is not None:
        new = _spelled(column, levels)[new.astype(np.intp)]
    elif dtype.kind == "b" or pd.api.types.infer_dtype(column, skipna=True) == "boolean":
        new = new > 0.5
    elif dtype.kind in "iu":
        new = _whole(new, dtype.name.removesuffix("[pyarrow]")).astype(np.int64)
    if isinstance(dtype, pd.CategoricalDtype):
        absent = pd.Index(pd.unique(new)).difference(dtype.categories, sort=False)
        column = column.cat.add_categories(absent)
    elif column.isna().all() and (new.dtype == object or dtype.kind not in "biuf"):
        column = column.astype(new.dtype)  # an empty column has no type of its own
    cells = column.array.copy()
    cells[gaps] = pd.array(new, dtype=cells.dtype)
    return pd.Series(cells, column.index, column.dtype)


def _whole(values: np.ndarray, type_name: str) -> np.ndarray:
    """The nearest that an integer type can hold."""
    limits = np.iinfo(type_name.lower().replace("128", "64"))
    return np.rint(values).clip(limits.min, limits.max)


def _spelled(column: pd.Series, levels: Levels) -> np.ndarray:
    """Each level as the column has it, where it has. A pool stands for the first of its members."""
    spelled = np.empty(len(levels), dtype=object)
    spelled[:] = [level.members[0] if isinstance(level, Pool) else level for level in levels]
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    own = column.cat.categories if is_categorical else column.dropna().unique()
    own = pd.Series(own, dtype=object)[::-1]
    for value, code in zip(own, codes(own, levels), strict=True):
        if code >= 0 and (value == levels[int(code)] or spelled[int(code)] not in own.array):
            spelled[int(code)] = value
    return spelled


def _in_arrow(X: Any, schema: Schema, values: np.ndarray) -> Any:
    import pyarrow as pa

    cells = open_table(X)[1]
    for place, j in _places(nw.from_native(X), schema):
        field, own = X.field(place), values[:, j]
        own = _whole(own, str(field.type)) if pa.types.is_integer(field.type) else own
        if (filled := _filled(pd.Series(cells[place]), own, schema.levels[j])) is not None:
            column = pa.array(filled, from_pandas=True)
            field = field.with_type(column.type) if pa.types.is_null(field.type) else field
            X = X.set_column(place, field, column.cast(field.type))
    return X


def _in_other_frame(X: Any, schema: Schema, values: np.ndarray) -> Any:
    """Such as one of polars."""
    frame, cells = nw.from_native(X, eager_only=True), open_table(X)[1]
    for place, j in _places(frame, schema):
        old, gaps = frame[frame.columns[place]], np.asarray(pd.isna(cells[place]))
        if not (gaps := gaps & ~np.isnan(values[:, j])).any():
            continue
        levels, new = schema.levels[j], values[gaps, j]
        if levels is not None:
            every = np.asarray(
                _filled(pd.Series(cells[place]).astype(object), values[:, j], levels)
            )
            dtype = None if old.null_count() == len(old) and old.dtype != nw.Enum else old.dtype
            column = nw.new_series(old.name, every.tolist(), dtype, backend=frame.implementation)
        else:
            old = old if old.dtype.is_numeric() or old.dtype == nw.Boolean else old.cast(nw.Float64)
            if not old.dtype.is_float():
                new = _whole(new, str(old.dtype)) if old.dtype.is_integer() else np.rint(new)
            new = nw.new_series("", new, backend=frame.implementation).cast(old.dtype)
            column = old.scatter(np.flatnonzero(gaps).tolist(), new)
        frame = frame.with_columns(column)
    return frame.to_native()


def _lazily(X: Any, schema: Schema, values: Any) -> Any:
    """`values` has a chunk for each partition."""
    import dask
    import dask.array as da
    import dask.dataframe as dd

    if not isinstance(X, dd.DataFrame):
        return da.map_blocks(partial(_in_array, schema), X.rechunk({1: -1}), values, dtype=X.dtype)
    pairs = zip(X.to_delayed(), values.to_delayed().ravel(), strict=True)
    fill = dask.delayed(with_gaps_filled)
    parts = [fill(part, dask.delayed(schema, traverse=False), own) for part, own in pairs]
    return dd.from_delayed(parts, meta=X._meta, divisions=X.divisions, verify_meta=False)
