"""Sheets of Excel and OpenDocument workbooks, read by calamine."""

import datetime
import io
import zipfile
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from mixtura._text import listing, suggestion
from mixtura.io.grid import Grid, Options, TableError, check_size, name_row, option
from mixtura.io.layout import HEAD_ROWS, find_start


def read_workbook(data: bytes, options: Options) -> Grid:
    try:
        if data.startswith(b"PK"):
            check_size(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        sheet, doubts = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(data)), options)
        cells = sheet.to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError, OSError) as error:
        raise TableError(
            f"It cannot be read as a workbook ({error}). Save the table alone in a new workbook "
            "with no password, or as CSV. If this is an archive, unpack it first."
        ) from None
    _fill_merged(cells, getattr(sheet, "merged_cell_ranges", None) or [])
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


def _choose_sheet(book: CalamineWorkbook, options: Options) -> tuple[Any, list[str]]:
    """The sheet asked for, or the first visible one that is not empty."""
    names, wanted = book.sheet_names, options.sheet
    if wanted is not None:
        if wanted not in names and str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
            wanted = names[int(wanted) - 1]
        if not isinstance(wanted, str) or wanted not in names:
            raise TableError(f"It has no sheet {wanted!r}. {suggestion(str(wanted), names)}")
        return book.get_sheet_by_name(wanted), []
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    in_use = (sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.start is not None)
    first, second = next(in_use, None), next(in_use, None)
    if first is None:
        raise TableError("It is empty.")
    if second is None:
        return first, []
    return first, [
        f"Only the sheet {first.name!r} was read, of {listing(map(repr, visible))}. "
        f"For another, pass {option('sheet', second.name)}."
    ]


def _fill_merged(cells: list[list[Any]], merged: Any) -> None:
    """A label merged down over several rows belongs to each of them."""
    for (top, left), (bottom, right) in merged:
        if left == right:
            for row in cells[top + 1 : bottom + 1]:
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
