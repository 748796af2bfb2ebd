"""Reading a table from a file as people save it."""

import gzip
import io
import os
import re
import sys
import unicodedata
import zlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pandas as pd

from mixtura._text import printable, sentence, suggestion
from mixtura.io.atomic import expanded
from mixtura.io.tables.cells import MISSING_TEXT
from mixtura.io.tables.columns import Cells, Interpreter
from mixtura.io.tables.delimited import read_delimited
from mixtura.io.tables.grid import Grid, Names, Options, TableError, check_size, option, quoted
from mixtura.io.tables.parquet import read_parquet
from mixtura.io.tables.workbooks import read_workbook

Source = str | os.PathLike[str] | IO[Any]
Like = Mapping[str, Collection[Any] | None] | None

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FOREIGN = re.compile(
    rb'%PDF-|\x89PNG|\x93NUMPY|ARROW1|\s*(?:<\?xml|<!doctype|<html|\[?\s*\{\s*")', re.I
)
_SUMMARY = re.compile(r"(?:grand )?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)


class Table:
    """A table and its ties to the file, for callers that report on rows or write them out again.

    `like` gives the columns of a fitted model with their levels
    (None for numbers), so that a new file is read the way the first one was.

    Attributes
    ----------
    name : str
        The file, for messages.
    frame : pandas.DataFrame
        Every column. One that `check` would refuse is there as text.
    rows : ndarray
        For each row, its line in the file or its number in the sheet, from 1.
    notes, doubts : list of str
        What was decided, and what the user should look at.
    separator, decimal : str
        How to write a text file that resembles this one.
    """

    def __init__(self, source: Source, options: Options | None = None, like: Like = None) -> None:
        options = options or Options()
        self.name = _name(source)
        self._refusals: dict[str, TableError] = {}
        try:
            self._grid = grid = _read_grid(source, options)
            self._positions = _name_columns(grid)
            marks = frozenset(mark.strip() for mark in _listed(options.missing))
            interpreter = Interpreter(grid, options.decimal, marks)
            text, numbers = _listed(options.text), _listed(options.numbers)
            self.frame = self._interpret(interpreter, text, numbers, like or {})
            if options.footer is None and not grid.is_typed:
                _check_last_row(self.frame, grid)
        except TableError as error:
            raise self._named(error) from None
        self.rows, self.notes, self.doubts = grid.rows, grid.notes, grid.doubts
        self.decimal = options.decimal or ("," if grid.decimals == {","} else ".")
        self.separator = ";" if self.decimal == "," or grid.separator == ";" else ","

    def check(self, columns: Iterable[str] | None = None) -> None:
        """Raise for the first of these columns (by default, of all) that could not be read."""
        for name in self.frame.columns if columns is None else columns:
            if name in self._refusals:
                raise self._named(self._refusals[name])

    def place(self, position: int) -> str:
        """``line 14`` or ``row 14 of sheet 'Data'``, for the row at this position from 0."""
        return self._grid.place(position)

    def verbatim(self) -> pd.DataFrame:
        """The frame with each cell as the file spells it: ``007``, ``5.10``, ``NA``."""
        columns = self._grid.verbatim(list(self._positions.values()))
        return pd.DataFrame(dict(zip(self._positions, columns, strict=True)), copy=False)

    def _named(self, error: TableError) -> TableError:
        return TableError(printable(f"{self.name}: {error}"))

    def _interpret(
        self,
        interpreter: Interpreter,
        text: list[str],
        numbers: list[str],
        like: Mapping[str, Collection[Any] | None],
    ) -> pd.DataFrame:
        grid, positions = self._grid, self._positions
        numeric = {*self._resolve(numbers, "numbers"), *(n for n in like if like[n] is None)}
        # For each column known to be text, the cells that mean "missing" in it.
        textual = {
            name: MISSING_TEXT.difference(levels)
            for name, levels in like.items()
            if name in positions and levels and all(isinstance(level, str) for level in levels)
        } | dict.fromkeys(self._resolve(text, "text"), frozenset([""]))
        spelled = dict(zip(textual, grid.verbatim([positions[n] for n in textual]), strict=True))

        columns = {}
        for name, position in positions.items():
            column = grid.columns[position]
            if name in textual:
                column = Cells(name, spelled[name]).text(textual[name] | interpreter.missing)
            elif column.dtype.kind in "if":
                column = interpreter.tidy(column)
            elif not grid.is_typed or name in numbers:
                cells = Cells(name, grid.verbatim([position])[0] if grid.is_typed else column)
                try:
                    column = (interpreter.numbers if name in numeric else interpreter.guess)(cells)
                except TableError as error:
                    self._refusals[name], column = error, cells.text([""])
            columns[name] = column
        return pd.DataFrame(columns, copy=False)

    def _resolve(self, names: list[str], setting: str) -> list[str]:
        for name in names:
            if name not in self._positions:
                advice = suggestion(name, self._positions)
                raise TableError(f"{setting} names {name!r}, but there is no such column. {advice}")
        return names


def _listed(names: Names) -> list[str]:
    is_several = isinstance(names, Iterable) and not isinstance(names, str)
    return [str(name) for name in names] if is_several else [str(names)]


def _name(source: Source) -> str:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", "The file")
    return "Standard input" if source == "-" else printable(name)


def _read_grid(source: Source, options: Options) -> Grid:
    path, file = None, sys.stdin.buffer if source == "-" else source
    if isinstance(file, str | os.PathLike):
        path = expanded(file).absolute()
        check_size(path.stat().st_size)
        with path.open("rb") as opened:
            data = opened.read() if path.is_file() else _read_stream(opened)
        if not path.is_file() or path.parts[1:2] in (("dev",), ("proc",)):
            path = None  # it may not be there to read a second time
    else:
        data = _read_stream(file)
        if isinstance(file.read(0), str):
            options = replace(options, encoding="utf-8")
    if data.startswith(b"\x1f\x8b"):
        try:
            path, data = None, _read_stream(gzip.GzipFile(fileobj=io.BytesIO(data)))
        except (OSError, EOFError, zlib.error) as error:
            raise TableError(f"It is a damaged gzip file ({error}). Copy it again.") from None

    if data.startswith(_WORKBOOK):
        return read_workbook(data, options)
    if options.sheet is not None:
        raise TableError("It is not a workbook, so it has no sheets to choose from.")
    if data.startswith(b"PAR1\x15") or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        return read_parquet(data)
    if _FOREIGN.match(data):
        raise TableError("It is not CSV, aligned text, a workbook or Parquet. Save it as CSV.")
    return read_delimited(data, path, options)


def _read_stream(file: Any) -> bytes:
    content = io.BytesIO()
    while part := file.read(2**24):
        content.write(part.encode(errors="replace") if isinstance(part, str) else part)
        check_size(content.tell())
    return content.getvalue()


def _name_columns(grid: Grid) -> dict[str, int]:
    """A distinct name for each column's position. Those with no name and no cells are left out."""
    names = [" ".join(unicodedata.normalize("NFC", name).split()) for name in grid.names]
    kept = [j for j, name in enumerate(names) if name or not _is_empty(grid.columns[j])]
    taken, repeats, positions = set(names), dict.fromkeys(names, 1), {}
    for count, j in enumerate(kept, start=1):
        name = stem = names[j] or f"x{count}"
        while name in positions or (name != names[j] and name in taken):
            repeats[stem] = repeats.get(stem, 1) + 1
            name = f"{stem}_{repeats[stem]}"
        if names[j] and name != stem:
            grid.doubts.append(f"Several columns are named {stem!r}. Column {count} is {name!r}.")
        positions[name] = j
    if not positions:
        raise TableError("It is empty.")
    return positions


def _is_empty(column: pd.Series) -> bool:
    return bool((column.isna() | column.isin([""])).all())


def _check_last_row(frame: pd.DataFrame, grid: Grid) -> None:
    """Refuse a row of totals or a footnote, which would pass for data."""
    if len(frame) < 4:
        return
    filled = frame.iloc[-1].dropna()
    words = {name: cell for name, cell in filled.items() if isinstance(cell, str)}
    is_labelled = any(
        _SUMMARY.fullmatch(cell) and (frame[name] == cell).sum() == 1
        for name, cell in words.items()
    )
    is_sum = not words and len(filled) > 1 and all(_ends_in_sum(frame[n]) for n in filled.index)
    stands_apart = grid.rows[-1] - grid.rows[-2] > 1 == grid.rows[-2] - grid.rows[-3]
    if (is_labelled and len(words) < len(filled)) or is_sum:
        looks = "a summary of the rows above"
    elif stands_apart and len(words) == len(filled) == 1 < frame.shape[1]:
        looks = "a note"
    else:
        return
    raise TableError(
        f"{sentence(grid.place(-1))} looks like {looks}: {quoted(', '.join(map(str, filled)))}. "
        f"Leave it out with {option('footer', 1)}, or keep it with {option('footer', 0)}."
    )


def _ends_in_sum(column: pd.Series) -> bool:
    if column.dtype.kind not in "if":
        return False
    values = column.to_numpy(float)
    with np.errstate(all="ignore"):
        total = values[:-1].sum()
        total = np.nansum(values[:-1]) if np.isnan(total) else total  # nansum copies the column
        is_sum = np.isclose(values[-1], total, rtol=1e-9, atol=0)
    return bool(is_sum and np.count_nonzero(values[:-1] > 0) > 2)
