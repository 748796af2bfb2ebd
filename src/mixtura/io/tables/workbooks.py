"""Sheets of Excel and OpenDocument workbooks, read by calamine."""

import datetime
import io
import re
import zipfile
import zlib
from contextlib import suppress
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
from mixtura.findings import Finding
from mixtura.io.tables.grid import Grid, Options, TableError, advice, check_size, side_by_side
from mixtura.io.tables.layout import HEAD_ROWS, find_start

_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError)
_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"([^>]*)><f[^>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*))?')


def read_workbook(data: bytes, options: Options) -> Grid:
    try:
        data = _unpacked(data) if data.startswith(b"PK") else data
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheet, notes = _choose_sheet(book, options.sheet)
        cells = sheet.to_python(skip_empty_area=False)
        _fill_merged(cells, sheet)
    except (*_DAMAGE, OSError) as error:
        raise TableError(
            f"It cannot be read as a workbook ({error}). Save the table alone in a new workbook "
            "with no password, or as CSV. If this is an archive, unpack it first."
        ) from None
    mark = options.decimal or "."

    def place(number: int) -> str:
        return f"row {number} of sheet {sheet.name!r}"

    filled = [i for i in range(options.skip or 0, len(cells)) if any(map(_is_filled, cells[i]))]
    filled = filled[: max(len(filled) - (options.footer or 0), 0)]
    span = range(filled[0], filled[:HEAD_ROWS][-1] + 1) if filled else range(0)
    head = [[_text(cell, mark).strip() for cell in cells[i]] for i in span]
    start = find_start(head, lambda i: place(span[i] + 1), options)
    kept = [i for i in filled if i >= span.start + start.body]
    if not kept:
        raise TableError(f"Sheet {sheet.name!r} has a header but no rows of data.")
    for cell in _uncomputed(data, book.sheet_names.index(sheet.name), kept[0], kept[-1]):
        raise TableError(
            f"Cell {cell} of sheet {sheet.name!r} has a formula whose value was never stored. "
            "Open the workbook in a spreadsheet program, recalculate it and save it."
        )
    columns = list(zip(*(cells[i] for i in kept), strict=True))

    def texts(positions: list[int]) -> list[pd.Series]:
        return [pd.Series([_text(x, mark) for x in columns[j]], dtype=object) for j in positions]

    series = [
        pd.Series([np.nan if cell == "" else cell for cell in column], dtype=float)
        if all(type(cell) in (float, int) or cell == "" for cell in column)
        else texts([j])[0]
        for j, column in enumerate(columns)
    ]
    names, notes = start.names or [""] * len(columns), notes + start.notes
    rows, frame = np.array(kept) + 1, side_by_side(enumerate(series))
    return Grid(names, frame, rows, place, texts, units=start.units, notes=notes)


def _unpacked(data: bytes) -> bytes:
    """The archive without compression. Calamine refuses headers that differ only in their time."""
    with (
        zipfile.ZipFile(io.BytesIO(data)) as old,
        zipfile.ZipFile(plain := io.BytesIO(), "w") as new,
    ):
        check_size(sum(part.file_size for part in old.infolist()))
        for name in set(old.namelist()):
            new.writestr(name, old.read(name))
    return plain.getvalue()


def _uncomputed(data: bytes, index: int, first: int, last: int) -> list[str]:
    """The cells in these rows whose formula a program wrote with no value, or with 0 for all."""
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(io.BytesIO(data)) as archive:
        xml = archive.read(f"xl/worksheets/sheet{index + 1}.xml")
        found = _FORMULA.findall(xml) if b"</f>" in xml else []
        is_stale = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        is_stale = is_stale and all(value == b"0" for *_, value in found)
        return [
            (column + row).decode()
            for column, row, kind, value in found
            if first < int(row) <= last + 1 and (is_stale or not (value or b't="str"' in kind))
        ]
    return []


def _choose_sheet(
    book: CalamineWorkbook, wanted: str | int | None
) -> tuple[CalamineSheet, list[Finding]]:
    """By default, the first visible one with ten rows of numbers, or else the largest."""
    names = book.sheet_names
    if wanted is not None:
        if wanted not in names and str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
            wanted = names[int(wanted) - 1]
        if not isinstance(wanted, str) or wanted not in names:
            raise TableError(f"It has no sheet {wanted!r}. {suggestion(str(wanted), names)}")
        return _load(book, wanted), []
    sheets: list[CalamineSheet] = []
    for each in book.sheets_metadata:
        if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet:
            sheets += filter(lambda sheet: sheet.start, [_load(book, each.name)])
        if len(sheets) > 1 and any(map(_holds_numbers, sheets)):
            break
    if not sheets:
        raise TableError("It is empty.")
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    chosen = next(filter(_holds_numbers, sheets), largest)
    fact = f"Only the sheet {chosen.name!r} was read, of {listing(map(repr, names))}."
    others = [advice("For another, pass", "sheet", x.name) for x in sheets if x is not chosen]
    return chosen, [Finding("sheet", fact, remedy) for remedy in others[:1]]


def _holds_numbers(sheet: CalamineSheet) -> bool:
    rows = sheet.to_python(nrows=HEAD_ROWS)
    count = sum(any(type(cell) in (float, int) for cell in row) for row in rows)
    return count >= max(10, len(rows) / 2)


def _load(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _fill_merged(cells: list[list[Any]], sheet: CalamineSheet) -> None:
    """A merged label belongs to each of its cells. A title, alone in its row, stays one cell."""
    with suppress(MergedCellsNotSupported):
        for (top, left), (bottom, right) in sheet.merged_cell_ranges:
            for label in cells[top][left : left + 1] if top < len(cells) else []:
                is_across = isinstance(label, str) and sum(map(_is_filled, cells[top])) > 1
                for row in cells[top : bottom + 1]:
                    end = min(right + 1, len(row)) if is_across else left + 1
                    row[left:end] = [label] * (end - left)


def _is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _text(cell: Any, mark: str) -> str:
    """A cell as the sheet would be saved to text, with no digit lost."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(abs(round(cell.total_seconds())), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell)
