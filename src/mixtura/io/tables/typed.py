"""Files whose columns have their types already: Parquet, SPSS, Stata and SAS."""

import io
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from mixtura.findings import Finding
from mixtura.io.tables.cells import EXACT
from mixtura.io.tables.grid import Grid, TableError, advice, check_size, side_by_side

# How each kind of file starts, under pyreadstat's name for it.
STATISTICAL = re.compile(
    rb"(?P<sav>\$FL[23]@)|(?P<dta><stata_dta>|[h-s][\1\2]\1)|(?P<xport>HEADER RECORD\*{7}LIB)"
    rb"|(?P<sas7bdat>\0{12}\xc2\xea\x81\x60)"
)


def needed(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        library = module.partition(".")[0]
        raise TableError(f"This format needs {library}: pip install 'mixtura[{extra}]'.") from None


@contextmanager
def arrow_errors(*names: str) -> Iterator[None]:
    arrow = needed("pyarrow", "parquet")
    try:
        yield
    except (arrow.ArrowException, OSError, UnicodeError) as error:
        raise TableError(
            *names, f"It cannot be read as Parquet ({error}). Is it damaged?"
        ) from None


def read_parquet(data: bytes) -> Grid:
    with arrow_errors():
        stream = needed("pyarrow", "parquet").BufferReader(data)
        file = needed("pyarrow.parquet", "parquet").ParquetFile(stream)
        check_size(
            file.metadata.num_rows * file.metadata.num_columns * 8, file.metadata.num_columns
        )
        return arrow_grid(file.read())


def arrow_grid(
    table: Any, n_before: int = 0, place: Callable[[int], str] = "row {}".format
) -> Grid:
    """An index that pandas stored is a column like any other."""
    table.validate(full=True)
    names = ["" if name.startswith("__index_level_") else name for name in table.column_names]

    def texts(positions: list[int]) -> list[pd.Series]:
        return [_spelled(table.column(j).to_pylist()) for j in positions]

    rows = np.arange(1, table.num_rows + 1) + n_before
    cells = side_by_side(enumerate(map(_series, table.columns)))
    return Grid(names, cells, rows, place, texts, is_typed=True)


def read_statistical(data: bytes, kind: str, path: Path | None, coded: Collection[str]) -> Grid:
    """Missing codes are missing, and labels stand for their codes except in the `coded` columns."""
    readstat = needed("pyreadstat", "spss")
    try:
        read = getattr(readstat, f"read_{kind}")
        frame, about = read(io.BytesIO(data), dates_as_pandas_datetime=True)
        labels = about.variable_value_labels
        if kind == "sas7bdat" and path:  # SAS keeps its labels in a file of their own
            beside = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
            for catalog in [*filter(Path.is_file, beside)][:1]:
                formats = readstat.read_sas7bcat(catalog)[1].value_labels
                labels = {name: formats.get(x, {}) for name, x in about.variable_to_label.items()}
    except (readstat.ReadstatError, readstat.PyreadstatError, UnicodeError) as error:
        raise TableError(f"It is a damaged file ({error}). Save it again.") from None
    notes = []
    for name, column in frame.infer_objects().items():
        frame[name] = column = column.mask(column == "") if column.dtype.kind == "O" else column
        if name in coded or not labels.get(name):
            continue
        if column.dropna().isin(list(labels[name])).all():
            is_ordered = about.variable_measure.get(name) == "ordinal"
            used = set(column.dropna())
            levels = dict.fromkeys(labels[name][code] for code in sorted(used))
            frame[name] = pd.Categorical(column.map(labels[name]), list(levels), is_ordered)
        else:
            fact = f"Column {name!r} keeps its codes, as only some have a label."
            remedy = advice("If one means 'missing', name it, as in", "missing", ["99"])
            notes.append(Finding("labels", fact, remedy, column=name))
    columns = [column for _, column in frame.items()]

    def texts(positions: list[int]) -> list[pd.Series]:
        return [_spelled(columns[j].convert_dtypes().tolist()) for j in positions]

    rows = np.arange(1, len(frame) + 1)
    cells = side_by_side(enumerate(columns))
    return Grid(list(frame), cells, rows, "row {}".format, texts, is_typed=True, notes=notes)


def _spelled(cells: list[Any]) -> pd.Series:
    column = pd.Series(cells, dtype=object)
    return column.map(str).mask(column.isna(), "")


def _series(column: Any) -> pd.Series:
    series = column.to_pandas(date_as_object=False)
    if str(column.type).startswith("decimal"):
        series = series.astype(float)
    is_whole = str(column.type).startswith(("int", "uint", "decimal"))
    if is_whole and series.dtype.kind == "f" and series.abs().max() >= EXACT:
        return pd.Series([np.nan if x is None else str(x) for x in column.to_pylist()])
    return series
