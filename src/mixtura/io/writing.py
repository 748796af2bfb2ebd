"""Writing a table in which the user's text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd

from mixtura._text import printable
from mixtura.io.atomic import Destination, atomic_write
from mixtura.io.tables.grid import TableError
from mixtura.io.tables.typed import needed

Frames: TypeAlias = pd.DataFrame | Iterable[pd.DataFrame]

_CELLS_AT_ONCE = 2**18
_OTHER_FORMATS = {".xls", ".ods", ".json", ".html", ".feather", ".gz", ".zip", ".sav", ".dta"}
_OPERATOR = "[-+=@＝＋－＠]"
_FORMULA = re.compile(rf"\s*{_OPERATOR}\s*\S")
_SUSPECT = re.compile(rf"\n(?!-[0-9.]+\n) *{_OPERATOR}")  # among printable cells, one to a line
# A mere number.
_SIGNED = re.compile(r"[-+][$€£¥]? ?(?:[\d.,\s'’]+(?:[eE][-+]?\d+)?|inf) ?[%$€£¥]?")
_BETWEEN_BREAKS = re.compile(r"(?:[^\t\r\n]|\r(?!\n))+")


def write_table(
    frames: Frames, destination: Destination = "-", *, separator: str = ",", decimal: str = "."
) -> None:
    """Write a frame, or frames with the same columns one below another, without the index.

    The suffix chooses Parquet (``.parquet``), a workbook (``.xlsx``), tabs (``.tsv``) or else
    `separator`. ``"-"`` is standard output. In text, a cell that a spreadsheet would run as a
    formula gets an apostrophe in front, and control characters are spelled out.
    """
    suffix = Path(destination).suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise TableError(f"Tables are written as .csv, .tsv, .xlsx or .parquet, not as {suffix}.")
    if suffix == ".xlsx":
        return write_sheets({"Table": frames}, destination)
    with atomic_write(destination) as file:
        if is_typed(destination):
            return _write_parquet(_alike(frames), file)
        separator = "\t" if suffix in (".tsv", ".tab") else separator
        for count, part in enumerate(_alike(frames)):
            step = max(1, _CELLS_AT_ONCE // max(1, part.shape[1]))
            for start in range(0, len(part) or 1, step):
                writer = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n")
                if count == start == 0:
                    writer.writerow(_defuse(str(name)) for name in part.columns)
                columns = (
                    _cells(own, decimal) for _, own in part.iloc[start : start + step].items()
                )
                writer.writerows(zip(*columns, strict=True))
                file.write(text.getvalue().encode("utf-8", "backslashreplace"))


def write_sheets(sheets: Mapping[str, Frames], destination: Destination) -> None:
    """Write an xlsx workbook with a sheet for each name. No text becomes a formula or a link."""
    from xlsxwriter import Workbook

    with atomic_write(destination) as file, TemporaryDirectory(prefix="mixtura-") as folder:
        settings = {"constant_memory": True, "tmpdir": folder, "remove_timezone": True}
        with Workbook(file, settings | {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
            for name, frames in sheets.items():
                sheet, parts = book.add_worksheet(name), _alike(frames)
                first = next(parts)
                sheet.freeze_panes(1, 0)
                sheet.set_column(0, first.shape[1] - 1, 18)
                rows = (row for x in chain([first], parts) for row in x.itertuples(False, None))
                for i, row in enumerate(chain([map(str, first.columns)], rows)):
                    if any(_write_cell(sheet, i, j, cell) for j, cell in enumerate(row)):
                        raise TableError(
                            f"Row {i + 1:,} does not fit a sheet, which takes 1,048,576 rows, "
                            "16,384 columns and 32,767 characters a cell. Write .csv or .parquet."
                        )


def is_workbook(destination: Destination) -> bool:
    return Path(destination).suffix.lower() == ".xlsx"


def is_typed(destination: Destination) -> bool:
    """Whether such a file tells numbers from text."""
    return Path(destination).suffix.lower() in (".parquet", ".pq", ".xlsx")


def _alike(frames: Frames) -> Iterator[pd.DataFrame]:
    rest = iter([frames] if isinstance(frames, pd.DataFrame) else frames)
    if (first := next(rest, None)) is None:
        raise ValueError("There is no frame to write.")
    for frame in chain([first], rest):
        if not frame.columns.equals(first.columns):
            raise ValueError("Every frame must have the same columns as the first.")
        yield frame


def _write_parquet(frames: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    """A column's first values fix its type. Until all have one, the frames wait on disk."""
    arrow, parquet = needed("pyarrow", "parquet"), needed("pyarrow.parquet", "parquet")
    tables = (arrow.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    with TemporaryDirectory(prefix="mixtura-") as folder:
        typed: dict[int, Any] = {}
        waiting, last = list[Path](), next(tables)
        while True:
            filled = (j for j, own in enumerate(last.columns) if own.null_count < len(own))
            typed = {j: last.field(j) for j in filled} | typed
            if len(typed) == last.num_columns or (following := next(tables, None)) is None:
                break
            waiting.append(Path(folder, str(len(waiting))))
            parquet.write_table(last, waiting[-1])
            last = following
        fields = (typed.get(j, field) for j, field in enumerate(last.schema))
        schema = arrow.schema(
            [x.with_type(arrow.string()) if x.type == "null" else x for x in fields]
        )
        with parquet.ParquetWriter(file, schema) as writer:
            for table in chain(map(parquet.read_table, waiting), [last], tables):
                writer.write_table(table.cast(schema))


def _write_cell(sheet: Any, i: int, j: int, cell: Any) -> int:
    """Returns 0 if it fits."""
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if pd.isna(cell) is True:
        return 0
    # A sheet has no infinity, 15 digits, and no day before 1900.
    is_number = isinstance(cell, int | float) and abs(cell) < (
        1e15 if type(cell) is int else np.inf
    )
    if is_number or (isinstance(cell, pd.Timestamp) and cell.year >= 1900):
        return sheet.write(i, j, cell)
    if (text := str(cell)).startswith("<r>") and text.endswith("</r>"):  # XlsxWriter's own markup
        return sheet.write_rich_string(i, j, text[0], text[1], text[2:])
    return sheet.write_string(i, j, text)


def _cells(column: pd.Series, decimal: str) -> list[Any]:
    needs_spelling = column.dtype.kind in "fM" and column.dtype != np.float64
    cells = (column.astype(str) if needs_spelling else column).tolist()
    if column.dtype.kind not in "biufM":
        cells = list(map(str, cells))
        if not "".join(cells).isprintable() or _SUSPECT.search("\n".join(["", *cells, ""])):
            cells = list(map(_defuse, cells))
    elif column.dtype.kind == "f" and decimal != ".":
        cells = [str(cell).replace(".", decimal) for cell in cells]
    for row in np.flatnonzero(column.isna()):
        cells[row] = ""
    return cells


def _defuse(cell: str) -> str:
    if not cell.isprintable():
        cell = _BETWEEN_BREAKS.sub(lambda found: printable(found.group()), cell)
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED.fullmatch(cell.strip()) else cell
