"""What a column of cells is: numbers, dates or text. A mixture of these is refused."""

import re
import unicodedata
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from mixtura._text import listing
from mixtura.io.tables.cells import (
    DATE,
    EXACT,
    MISSING_NUMBER,
    MISSING_TEXT,
    NUMBER,
    QUANTITY,
    fitting_marks,
    is_number,
    to_float,
)
from mixtura.io.tables.grid import Grid, TableError, option, quoted

_CODE = re.compile("0[0-9]+")
_DIGITS = re.compile("-?[0-9]+")
_FULL_DATE = re.compile(r"^\d{4}[-/.]|[A-Za-z]{3}[-., \d]*\d{4}")
_SLASHED_DATE = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)[-/.] ?\d{4}")


class Cells:
    """A column's text. Each distinct cell is looked at once."""

    def __init__(self, name: str, column: pd.Series) -> None:
        self.name = name
        self.codes, distinct = pd.factorize(column.to_numpy(object))
        self.distinct = [unicodedata.normalize("NFC", cell.strip()) for cell in distinct]

    def filled(self, missing: Collection[str]) -> list[str]:
        """The distinct cells that are not missing, in order of appearance."""
        return [cell for cell in dict.fromkeys(self.distinct) if cell not in missing]

    def spread(self, values: Sequence[object], dtype: type | None) -> pd.Series:
        """The column, from a value for each distinct cell."""
        return pd.Series(values, dtype=dtype).take(self.codes).reset_index(drop=True)

    def text(self, missing: Collection[str]) -> pd.Series:
        return self.spread([np.nan if cell in missing else cell for cell in self.distinct], None)

    def count(self, cells: Collection[str]) -> int:
        """How many rows hold one of these."""
        return int(np.bincount(self.codes)[[cell in cells for cell in self.distinct]].sum())

    def position(self, cell: str) -> int:
        return int(np.argmax(self.codes == self.distinct.index(cell)))


@dataclass
class Interpreter:
    """Gives the columns of one table their types, and keeps notes of its choices in the grid."""

    grid: Grid
    decimal: str | None
    missing: frozenset[str]  # the user's own marks

    def guess(self, cells: Cells) -> pd.Series:
        filled = cells.filled(MISSING_NUMBER | self.missing)
        if all(map(is_number, filled)):
            return self._identifiers(cells, filled) if _has_codes(filled) else self.numbers(cells)
        if all(map(DATE.fullmatch, filled)):
            return self._dates(cells, filled)
        if _mostly_numbers(cells, filled):
            return self.numbers(cells)
        return self._words(cells)

    def numbers(self, cells: Cells) -> pd.Series:
        missing = MISSING_NUMBER | self.missing
        mark = self._decimal_mark(cells, cells.filled(missing))
        values = [np.nan if cell in missing else to_float(cell, mark) for cell in cells.distinct]
        return self.tidy(cells.spread(values, float))

    def tidy(self, column: pd.Series) -> pd.Series:
        """Numbers with the user's missing marks taken out, as integers if all are whole."""
        marks = [to_float(x) for x in self.missing if is_number(x)]
        if marks:
            column = column.mask(column.isin(marks))
        values = column.to_numpy()
        is_whole = values.dtype.kind == "f" and all(
            ((np.floor(part) == part) & (np.abs(part) < EXACT)).all()
            for part in (values[:100], values)
        )
        return column.astype(np.int64) if is_whole else column

    def _decimal_mark(self, cells: Cells, filled: list[str]) -> str:
        marks = fitting_marks(filled) & set(self.decimal or ".,")
        if not marks:
            raise self._not_numbers(cells, filled)
        marked = next((cell for cell in filled if "." in cell or "," in cell), None)
        if marked is None:
            return max(marks)
        if len(marks) == 1:
            mark = marks.pop()
        elif len(self.grid.decimals) == 1 and not (self.grid.sheet and "." in marked):
            mark = min(self.grid.decimals)
        elif "." in marked and not self._may_group_by_points(filled):
            mark = "."
        else:
            readings = [f"{to_float(marked, mark):.15g}" for mark in ".,"]
            raise self._error(
                cells,
                marked,
                f"which could be {' or '.join(sorted(readings))}. Name the decimal mark: "
                f"{option('decimal', '.')} or {option('decimal', ',')}.",
            )
        if self.grid.decimals - {mark} and not self.decimal:
            self.grid.doubts.append(
                f"Column {cells.name!r} was read with the decimal mark {mark!r}, as in "
                f"{quoted(marked)}, though other columns use the other one."
            )
        self.grid.decimals.add(mark)
        return mark

    def _may_group_by_points(self, filled: list[str]) -> bool:
        """Whether 1.234 could be a whole number here: beside 987, or where commas are decimal."""
        if self.grid.separator in (",", None):
            return self.grid.decimals == {","}
        beside_hundreds = any(len(cell) == 3 and cell.isdecimal() for cell in filled)
        return self.grid.separator == ";" or beside_hundreds

    def _not_numbers(self, cells: Cells, filled: list[str]) -> TableError:
        as_text = f"If the column holds categories, pass {option('text', [cells.name])}."
        stray = next((cell for cell in filled if not is_number(cell)), None)
        if stray is None:
            mark = self.decimal or max(
                ".,", key=lambda x: len([*filter(NUMBER[x].fullmatch, filled)])
            )
            stray = next(cell for cell in filled if not NUMBER[mark].fullmatch(cell))
            problem = f"which is no number where the decimal mark is {mark!r}. Use one mark"
            return self._error(cells, stray, f"{problem} throughout. {as_text}")
        if QUANTITY.fullmatch(stray):
            remedy = "Write the plain number, and put any unit in the column's name."
        else:
            remedy = (
                f"Correct it, or if it means 'missing', pass {option('missing', [stray[:60]])}."
            )
        if cells.position(stray) == 0 and not any(map(str.isdigit, stray)):
            skip = option("skip", int(self.grid.rows[0]) - 1)
            remedy += f" If this is a row of units, delete it; if it is the header, pass {skip}."
        elif cells.position(stray) == len(cells.codes) - 1:
            remedy += f" If this row is a note below the table, pass {option('footer', 1)}."
        return self._error(cells, stray, f"which is not a number. {remedy} {as_text}")

    def _error(self, cells: Cells, cell: str, rest: str) -> TableError:
        place = self.grid.place(cells.position(cell))
        return TableError(f"Column {cells.name!r} has {quoted(cell)} in {place}, {rest}")

    def _identifiers(self, cells: Cells, filled: list[str]) -> pd.Series:
        self.grid.notes.append(
            f"Column {cells.name!r} is text, as numbers would not keep the digits of "
            f"{quoted(next(cell for cell in filled if _has_codes([cell])))}. "
            f"If it holds amounts, pass {option('numbers', [cells.name])}."
        )
        return cells.text(MISSING_NUMBER | self.missing)

    def _words(self, cells: Cells) -> pd.Series:
        levels = cells.filled(MISSING_TEXT | self.missing)
        # Beside EU or ZA, NA is North America or Namibia.
        among_codes = any(re.fullmatch("(?!NO|OK)[A-Z]{2}|APAC|EMEA", cell) for cell in levels)
        missing = (MISSING_TEXT - {"NA"} if among_codes else MISSING_TEXT) | self.missing
        if marks := sorted(missing.intersection(cells.distinct) - self.missing - {""}):
            self.grid.notes.append(
                f"In column {cells.name!r}, {listing(map(repr, marks))} was read as missing. "
                f"To keep it, pass {option('text', [cells.name])}."
            )
        elif "NA" in cells.distinct and "NA" not in missing:
            self.grid.notes.append(
                f"In column {cells.name!r}, 'NA' was read as a code like the others. "
                f"If it means 'missing', pass {option('missing', ['NA'])}."
            )
        if len(levels) <= 100:
            self._note_lookalikes(cells.name, levels)
        return cells.text(missing)

    def _note_lookalikes(self, name: str, levels: list[str]) -> None:
        seen: dict[str, str] = {}
        for level in levels:
            folded = unicodedata.normalize("NFKC", level).casefold().rstrip(".")
            if seen.setdefault(folded, level) != level and len(folded) > 2:
                self.grid.doubts.append(
                    f"Column {name!r} has both {quoted(seen[folded])} and {quoted(level)}, which "
                    "count as different values. If they are the same, spell them alike."
                )
                return

    def _dates(self, cells: Cells, filled: list[str]) -> pd.Series:
        if (dates := _parse_dates(filled)) is not None:
            positions = pd.Index(filled).get_indexer(cells.distinct)[cells.codes]
            return pd.Series(dates.take(positions, allow_fill=True, fill_value=pd.NaT))
        self.grid.doubts.append(
            f"Column {cells.name!r} holds dates or times such as {quoted(filled[0])}, kept as text "
            "because they do not each name one certain day. Convert it or leave it out of a model."
        )
        return cells.text(MISSING_NUMBER | self.missing)


def _has_codes(numbers: list[str]) -> bool:
    """Whether these are digits of which a number would lose some: 007, or a 19-digit id."""
    return all(map(_DIGITS.fullmatch, numbers)) and any(
        _CODE.fullmatch(cell) or abs(float(cell)) >= EXACT for cell in numbers
    )


def _mostly_numbers(cells: Cells, filled: list[str]) -> bool:
    """Whether this is a column of measurements with something else in it."""
    filled = filled[:2000]
    amounts = {cell for cell in filled if is_number(cell) or QUANTITY.fullmatch(cell)}
    if len(filled) - len(amounts) > max(20, len(amounts) / 10):
        return False  # codes, of which some happen to be all digits
    return 2 * len(amounts) > len(filled) or 2 * cells.count(amounts) >= cells.count(set(filled))


def _parse_dates(cells: list[str]) -> pd.DatetimeIndex | None:
    """The moments that the cells name, or None where they are times of day or ambiguous."""
    has_zone = bool(re.search(r":\d\d.*(?:Z|UTC|[-+]\d\d:?\d\d)$", cells[0]))
    day_first = False
    if parts := list(filter(None, map(_SLASHED_DATE.match, cells))):
        day_first = any(part[2] == "." or int(part[1]) > 12 for part in parts)
        if len(parts) < len(cells) or day_first == any(int(part[3]) > 12 for part in parts):
            return None
    elif not all(map(_FULL_DATE.search, cells)):
        return None
    with warnings.catch_warnings(action="ignore"):
        # One layout for all the cells is far quicker than a guess for each.
        for layout in (guess_datetime_format(cells[0], dayfirst=day_first), "mixed"):
            with suppress(ValueError, OverflowError):
                return pd.to_datetime(cells, format=layout, dayfirst=day_first, utc=has_zone)
    return None
