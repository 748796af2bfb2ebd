"""Writing a table in which the user's text stays text."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pandas as pd

from mixtura._text import printable
from mixtura.io.atomic import Destination, atomic_write
from mixtura.io.cells import is_number
from mixtura.io.grid import TableError
from mixtura.io.parquet import write_parquet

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
        text = codecs.getwriter("utf-8")(file, "backslashreplace")
        for count, part in enumerate(parts):
            columns = {j: _defused(part.iloc[:, j]) for j in range(part.shape[1])}
            pd.DataFrame(columns, copy=False).to_csv(
                text,
                sep=separator,
                decimal=decimal,
                header=count == 0 and [_defuse(str(name)) for name in part.columns],
                index=False,
                lineterminator="\n",
            )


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


def _defused(column: pd.Series) -> pd.Series:
    column = column.reset_index(drop=True)
    if column.dtype.kind in "biufM":
        return column
    return column.astype(object).map(lambda cell: _defuse(str(cell)), na_action="ignore")


def _defuse(cell: str) -> str:
    if not cell.isprintable():
        cell = _BETWEEN_BREAKS.sub(lambda found: printable(found.group()), cell)
    return f"'{cell}" if _FORMULA.match(cell) and not is_number(cell.strip()) else cell
