"""Sheets of Excel and OpenDocument workbooks, read by calamine."""

import datetime
import io
import zipfile
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from mixtura._text import listing, suggestion
from mixtura.io.tables.grid import Grid, Options, TableError, check_size, name_row, option
from mixtura.io.tables.layout import HEAD_ROWS, find_start


def read_workbook(data: bytes, options: Options) -> Grid:
    try:
        if data.startswith(b"PK"):
            check_size(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheet, doubts = _choose_sheet(book, options.sheet)
        cells = sheet.to_python(skip_empty_area=False)
        _fill_merged(cells, sheet)
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError, OSError) as error:
        raise TableError(
            f"It cannot be read as a workbook ({error}). Save the table alone in a new workbook "
            "with no password, or as CSV. If this is an archive, unpack it first."
        ) from None
    mark = options.decimal or "."

    filled = [i for i in range(options.skip or 0, len(cells)) if any(map(_is_filled, cells[i]))]
    filled = filled[: max(len(filled) - (options.footer or 0), 0)]
    span = range(filled[0], filled[:HEAD_ROWS][-1] + 1) if filled else range(0)
    head = [[_text(cell, mark).strip() for cell in cells[i]] for i in span]
    start = find_start(head, lambda i: name_row(span[i] + 1, sheet.name), options)
    kept = [i for i in filled if i >= span.start + start.body]
    if not kept:
        raise TableError(f"Sheet {sheet.name!r} has a header but no rows of data.")
    columns = list(zip(*(cells[i] for i in kept), strict=True))

    def texts(positions: list[int]) -> list[pd.Series]:
        return [pd.Series([_text(x, mark) for x in columns[j]], dtype=object) for j in positions]

    return Grid(
        start.names or [""] * len(columns),
        [
            pd.Series([np.nan if cell == "" else cell for cell in column], dtype=float)
            if all(type(cell) in (float, int) or cell == "" for cell in column)
            else texts([j])[0]
            for j, column in enumerate(columns)
        ],
        np.array(kept) + 1,
        texts,
        sheet=sheet.name,
        notes=start.notes,
        doubts=doubts,
    )


def _choose_sheet(
    book: CalamineWorkbook, wanted: str | int | None
) -> tuple[CalamineSheet, list[str]]:
    """The sheet asked for, or else the first visible one that looks like data."""
    names = book.sheet_names
    if wanted is not None:
        if wanted not in names and str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
            wanted = names[int(wanted) - 1]
        if not isinstance(wanted, str) or wanted not in names:
            raise TableError(f"It has no sheet {wanted!r}. {suggestion(str(wanted), names)}")
        return _load(book, wanted), []
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    sheets = (sheet for sheet in map(partial(_load, book), visible) if sheet.start is not None)
    in_use = list(islice(sheets, 3))
    if not in_use:
        raise TableError("It is empty.")
    chosen = next(filter(_holds_numbers, in_use), in_use[0])
    doubts = [
        f"Only the sheet {chosen.name!r} was read, of {listing(map(repr, visible))}. "
        f"For another, pass {option('sheet', other.name)}."
        for other in in_use
        if other is not chosen
    ]
    return chosen, doubts[:1]


def _holds_numbers(sheet: CalamineSheet) -> bool:
    """Whether it has more rows with numbers than a cover or a page of notes would."""
    rows = sheet.to_python(nrows=HEAD_ROWS)
    return 2 * sum(any(type(cell) in (float, int) for cell in row) for row in rows) >= len(rows)


def _load(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _fill_merged(cells: list[list[Any]], sheet: CalamineSheet) -> None:
    """A label merged down over several rows belongs to each of them."""
    with suppress(MergedCellsNotSupported):
        for (top, left), (bottom, right) in sheet.merged_cell_ranges:
            for row in cells[top + 1 : bottom + 1] if left == right else []:
                row[left : left + 1] = cells[top][left : left + 1]


def _is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _text(cell: Any, mark: str) -> str:
    """A cell as the sheet would be saved to text, with no digit lost."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell)
