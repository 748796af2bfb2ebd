"""Writing a table in which the user's text stays text."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from mixtura._text import printable
from mixtura.io.atomic import Destination, atomic_write
from mixtura.io.tables.cells import is_number
from mixtura.io.tables.grid import TableError
from mixtura.io.tables.parquet import write_parquet

_CELLS_AT_ONCE = 2**18
_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".json", ".html", ".feather", ".gz", ".zip"}
_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]\s*\S")
_BETWEEN_BREAKS = re.compile(r"(?:[^\t\r\n]|\r(?!\n))+")


def write_table(
    frames: pd.DataFrame | Iterable[pd.DataFrame],
    destination: Destination = "-",
    *,
    separator: str = ",",
    decimal: str = ".",
) -> None:
    """Write a frame, or frames with the same columns one below another, without the index.

    The suffix chooses Parquet (``.parquet``), tabs (``.tsv``) or else `separator`. ``"-"`` is
    standard output. In text, a cell that a spreadsheet would run as a formula gets an apostrophe
    in front, and control characters are spelled out.
    """
    suffix = Path(destination).suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise TableError(f"Tables are written as .csv, .tsv or .parquet, not as {suffix}.")
    with atomic_write(destination) as file:
        parts = _alike([frames] if isinstance(frames, pd.DataFrame) else frames)
        if is_parquet(destination):
            write_parquet(parts, file)
            return
        separator = "\t" if suffix in (".tsv", ".tab") else separator
        for count, part in enumerate(parts):
            if count == 0:
                file.write(_lines([[_defuse(str(name))] for name in part.columns], separator))
            step = max(1, _CELLS_AT_ONCE // part.shape[1])
            for start in range(0, len(part), step):
                rows = part.iloc[start : start + step]
                file.write(_lines([_cells(own, decimal) for _, own in rows.items()], separator))


def is_parquet(destination: Destination) -> bool:
    return Path(destination).suffix.lower() in (".parquet", ".pq")


def _alike(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    rest = iter(frames)
    first = next(rest, None)
    if first is None:
        raise ValueError("There is no frame to write.")
    for frame in chain([first], rest):
        if not frame.columns.equals(first.columns):
            raise ValueError("Every frame must have the same columns as the first.")
        yield frame


def _cells(column: pd.Series, decimal: str) -> list[str]:
    if column.dtype == np.float64:
        cells = list(map(repr, column.tolist()))
    elif column.dtype.kind in "fM":
        cells = list(map(str, column.astype(str).tolist()))
    else:
        cells = list(map(str, column.tolist()))
    if column.dtype.kind not in "biufM":
        cells = list(map(_defuse, cells))
    elif column.dtype.kind == "f" and decimal != ".":
        cells = [cell.replace(".", decimal) for cell in cells]
    for row in np.flatnonzero(column.isna()):
        cells[row] = ""
    return cells


def _lines(columns: list[list[str]], separator: str) -> bytes:
    """Twice as fast as ``to_csv``, which looks at every character of every number for quotes."""
    rows = zip(*(_quoted(cells, separator) for cells in columns), strict=True)
    lines = [separator.join(row) or '""' for row in rows]  # readers skip an empty line
    return "\n".join([*lines, ""]).encode("utf-8", "backslashreplace")


def _quoted(cells: list[str], separator: str) -> list[str]:
    def needs_quotes(text: str) -> bool:
        return separator in text or '"' in text or "\n" in text

    if not needs_quotes("".join(cells)):
        return cells
    return ['"' + cell.replace('"', '""') + '"' if needs_quotes(cell) else cell for cell in cells]


def _defuse(cell: str) -> str:
    if not cell.isprintable():
        cell = _BETWEEN_BREAKS.sub(lambda found: printable(found.group()), cell)
    return f"'{cell}" if _FORMULA.match(cell) and not is_number(cell.strip()) else cell
