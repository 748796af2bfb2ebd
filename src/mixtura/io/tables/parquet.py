"""Parquet files, whose columns have their types already."""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType
from typing import IO, Any

import numpy as np
import pandas as pd

from mixtura.io.tables.cells import EXACT
from mixtura.io.tables.grid import Grid, TableError, check_size, check_width


def read_parquet(data: bytes) -> Grid:
    arrow, parquet = _pyarrow()
    try:
        file = parquet.ParquetFile(arrow.BufferReader(data))
        check_width(file.metadata.num_columns)
        check_size(file.metadata.num_rows * file.metadata.num_columns * 8)
        table = file.read()
        table.validate(full=True)
        # An index that pandas stored is a column like any other.
        columns = [_series(column) for column in table.columns]
        names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    except (arrow.ArrowException, OSError, UnicodeError) as error:
        raise TableError(f"It is a damaged Parquet file ({error}). Write it again.") from None
    if not table.num_rows or not columns:
        raise TableError("It has no rows of data.")

    def texts(positions: list[int]) -> list[pd.Series]:
        cells = (table.column(j).to_pylist() for j in positions)
        return [pd.Series(["" if x is None else str(x) for x in xs], dtype=object) for xs in cells]

    return Grid(names, columns, np.arange(1, table.num_rows + 1), texts)


def write_parquet(frames: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    """The first frame fixes the type of each column."""
    arrow, parquet = _pyarrow()
    tables = (arrow.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    # A column of text that starts with nothing but missing cells has no type yet.
    schema = arrow.schema(
        [part.with_type(arrow.string()) if part.type == "null" else part for part in first.schema]
    )
    with parquet.ParquetWriter(file, schema) as writer:
        writer.write_table(first.cast(schema))
        for table in tables:
            writer.write_table(table.cast(schema))


def _series(column: Any) -> pd.Series:
    series = column.to_pandas(date_as_object=False)
    if str(column.type).startswith("decimal"):
        series = series.astype(float)
    is_whole = str(column.type).startswith(("int", "uint", "decimal"))
    if is_whole and series.dtype.kind == "f" and series.abs().max() >= EXACT:
        return pd.Series([np.nan if x is None else str(x) for x in column.to_pylist()])
    return series


def _pyarrow() -> tuple[ModuleType, ModuleType]:
    try:
        return import_module("pyarrow"), import_module("pyarrow.parquet")
    except ImportError:
        raise TableError("Parquet needs pyarrow: pip install 'mixtura[parquet]'.") from None
