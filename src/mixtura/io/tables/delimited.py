"""Text tables. pandas parses the cells; this module checks what pandas would let pass."""

import csv
import io
import re
import warnings
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixtura._text import counted
from mixtura.findings import Finding
from mixtura.io.tables.cells import (
    EXACT,
    MISSING_NUMBER,
    REMARK,
    fitting_marks,
    is_number,
    is_whole,
)
from mixtura.io.tables.grid import (
    Grid,
    Options,
    TableError,
    advice,
    fractional,
    left_out,
    quoted,
    with_columns,
)
from mixtura.io.tables.layout import HEAD_CELLS, HEAD_ROWS, Row, find_start
from mixtura.io.tables.separators import NONE, choose_separator, regularise
from mixtura.io.tables.text import count, has_leading_zero, is_padded

# Before 3.1, the ordinary converter counts leading zeros among its 17 digits.
_PRECISE = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}
_SEP_LINE = re.compile(rb'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_PLAIN_LINES = re.compile(rb'(?:"[^",;|\t\r\n]*"|[^"\r]|\r\n)*+')
_BLANK = b" \t,;|\r\n"
_WIDE = 100  # columns, from which handling each costs more than reading a few thousand rows


def without_footer(data: bytes, n_lines: int | None) -> bytes:
    """The text without its last lines. Blank ones go too, and do not count."""
    end, n_lines = len(data), n_lines or 0
    while end:
        begin = data.rfind(b"\n", 0, end - 1) + 1
        begin = max(begin, data.rfind(b"\r", begin, end - 1 - data.endswith(b"\r\n", 0, end)) + 1)
        if data[begin:end].strip(_BLANK) and (n_lines := n_lines - 1) < 0:
            break
        end = begin
    return data[:end]


class Dialect:
    """How a text file is laid out, as its first lines show."""

    def __init__(self, data: bytes, options: Options) -> None:
        skip, given = options.skip or 0, options.separator
        if told := _SEP_LINE.fullmatch(next(_lines(data), b"")):
            skip, given = max(skip, 1), given or told[1].decode()
        lines = list(_first(islice(_lines(data), skip, None)))
        self.chosen = choose_separator(b"".join(lines), given, options.decimal)
        text, self.separator = regularise(b"".join(lines), self.chosen)
        head = list(_records(text, self.separator, skip + 1))
        rows, numbers = [[*map(str.strip, row)] for _, row in head], [line for line, _ in head]
        self.start = start = find_start(rows, lambda i: f"line {numbers[i]}", options)
        first = next((i for i in range(start.body, len(rows)) if any(rows[i])), None)
        if first is None:
            raise TableError("It has a header but no rows of data.")
        sample = [row for row in rows[first:] if any(row)]
        self.skip, self.names = numbers[first] - 1, _names(start.names, sample)
        above = rows[first - 1] if first and not start.names and options.skip is None else []
        if sum(map(bool, above)) > 1 and not above[0].startswith(("#", "%")):
            raise TableError(
                f"Line {self.skip} has {counted(len(above), 'cell')} and the rows below it have "
                f"{len(self.names)}: {quoted(', '.join(above))}.",
                advice("Name every column there, or if it is a title, pass", "skip", self.skip),
            )
        self.is_even = all(len(row) == len(self.names) for row in sample)
        fitting = _fitting_marks(sample, len(self.names))
        self.decimals = {mark for marks in fitting if len(marks) == 1 for mark in marks}
        self.mark = options.decimal or ("," if self.decimals == {","} else ".")
        self.is_sure = bool(options.decimal) or self.decimals == {self.mark} or self.chosen == ","
        self.numeric = [j for j, marks in enumerate(fitting) if self.mark in marks]

    def read(self, data: bytes, path: Path | None = None, n_before: int = 0) -> Grid:
        """The rows in `data`, which follows `n_before` lines. `path` is a file that holds it."""
        text, skip = regularise(data, self.chosen)[0], 0 if n_before else self.skip
        body = _Body(text, path if text is data else None, self, skip, n_before + skip + 1)
        cells, rows = body.read()
        notes = [*self.start.notes, *body.notes]
        if self.separator == NONE and (blank := rows[-1] - rows[0] + 1 - len(rows)):
            notes.append(Finding("empty_lines", f"Passed over {counted(blank, 'empty line')}."))
        return Grid(
            self.names,
            cells,
            rows,
            "line {}".format,
            body.texts,
            separator=self.separator,
            decimals=self.decimals,
            units=self.start.units,
            notes=notes,
        )


def _lines(data: bytes) -> Iterator[bytes]:
    return map(str.encode, io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline=""))


def _first(lines: Iterator[bytes]) -> Iterator[bytes]:
    """Enough lines to guess from."""
    n_filled = size = 0
    for line in lines:
        yield line
        n_filled, size = n_filled + bool(line.strip(_BLANK)), size + len(line)
        if n_filled >= HEAD_ROWS or (n_filled >= 8 and size > 10 * HEAD_CELLS):
            return


def _records(data: bytes, separator: str, first: int) -> Iterator[tuple[int, Row]]:
    """Each row, with the line on which it starts."""
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    reader, line = csv.reader(text, delimiter=separator, skipinitialspace=True), first
    try:
        for row in reader:
            if first + reader.line_num > line + 1 and _has_swallowed_rows(row, separator):
                raise _open_quote(line)
            yield line, row
            line = first + reader.line_num
    except csv.Error:
        raise TableError(
            f"A cell in line {line} is longer than {csv.field_size_limit():,} characters, the "
            'limit. Look for a quotation mark (") that is never closed, or shorten the cell.'
        ) from None


def _has_swallowed_rows(row: Row, separator: str) -> bool:
    if not any("\n" in cell and cell.count(separator) >= len(row) - 1 for cell in row):
        return False
    parts = [part.split(separator) for part in separator.join(row).splitlines()]
    are_rows = len(parts) > 1 and {len(part) for part in parts} == {len(row)}
    return are_rows and any(all(map(is_number, cells)) for cells in zip(*parts, strict=True))


def _open_quote(line: int) -> TableError:
    fact = f'A quotation mark (") opens a cell in line {line} and is not closed there.'
    return TableError(fact, "Close it or remove it.")


def _fitting_marks(sample: list[Row], width: int) -> list[set[str]]:
    """For each column. Between a wide table's ends that are mostly numbers, pandas will tell."""
    columns = list(islice(zip_longest(*sample, fillvalue=""), width))
    if (n_between := len(columns) - 2 * _WIDE) > 0:
        ends = list(map(fitting_marks, columns[:_WIDE] + columns[-_WIDE:]))
        if sum(map(bool, ends)) > _WIDE:
            return ends[:_WIDE] + [set(".,")] * n_between + ends[_WIDE:]
    return list(map(fitting_marks, columns))


def _names(header: Row | None, sample: list[Row]) -> Row:
    """A name or a blank for each column."""
    widths = Counter(len(row) for row in sample if len(row) > 1 or not header)
    width = max(widths, key=widths.__getitem__, default=1)
    if header is None:
        return [""] * width
    counts = ([str(i) for i in range(k, k + len(sample))] for k in (0, 1))
    if width == len(header) + 1 and sample[0][-1] and [row[0] for row in sample] in counts:
        return ["", *header]  # R writes no name above its row numbers
    while len(header) > width and not header[-1]:
        header = header[:-1]
    return header


class _Body:
    """The rows below the header, of which the first is line `first` of the file."""

    def __init__(
        self, data: bytes, path: Path | None, dialect: Dialect, skip: int, first: int
    ) -> None:
        self.data, self.dialect, self.skip, self.first = data, dialect, skip, first
        self.separator, self.width = dialect.separator, len(dialect.names)
        self.offset = sum(map(len, islice(_lines(data), skip)))
        # pandas reads a named file on several threads, but miscounts odd lines when it skips them.
        self.path = path if _PLAIN_LINES.fullmatch(data, 0, self.offset) else None
        self.rows = memoryview(data)[self.offset :]
        has_spaces = data.find(b" ", self.offset) >= 0
        self.is_padded = has_spaces and is_padded(self.rows, self.separator)
        self.n_lines = count(self.rows, "\n") + (not data.endswith(b"\n"))
        self.is_wide = self.width >= _WIDE and self.n_lines < 20 * _WIDE
        # Where pandas looks for missing numbers. It is slow with a long dict of such columns.
        self.filtered = set(range(self.width) if len(dialect.numeric) >= _WIDE else dialect.numeric)
        self.kept: np.ndarray | None = None  # which records are rows, once they have been surveyed
        self.notes: list[Finding] = []

    def read(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The columns and each row's line. pandas converts the numbers that cannot be misread."""
        dialect, is_shared = self.dialect, len(self.filtered) == self.width
        missing = MISSING_NUMBER if is_shared else dict.fromkeys(self.filtered, MISSING_NUMBER)
        settings = {"decimal": dialect.mark, "na_values": missing, **_PRECISE}
        frame = None
        with suppress(pd.errors.ParserError):
            frame = self._parse(None, **settings) if dialect.is_even else None
        if frame is not None and self._is_line_for_line(frame):
            lines = np.arange(self.first, self.first + len(frame))
        else:
            lines = self._survey()
            frame = self._parse(list(range(self.width)), **settings)

        frame = _joined(frame) if self.is_wide else frame
        return with_columns(frame, self._misread(frame)), lines

    def _misread(self, frame: pd.DataFrame) -> dict[int, pd.Series]:
        """The text of the columns that pandas should not have converted, or only in part."""
        dialect, kinds = self.dialect, [dtype.kind for dtype in frame.dtypes]
        numbers = {j for j in dialect.numeric if kinds[j] in ("if" if dialect.is_sure else "i")}
        again = [j for j in range(self.width) if j not in numbers and not self._is_text(frame, j)]
        zeros = []
        if unsure := sorted(numbers - fractional(frame)):
            part = frame[unsure]
            large = part.columns[(part.max() >= EXACT) | (part.min() <= -EXACT)]
            again += [j for j in large if is_whole(frame[j].to_numpy())]
            if has_leading_zero(self.rows, self.separator):
                zeros = [j for j in unsure if j not in large and is_whole(frame[j].to_numpy())]
        texts = dict(zip(again + zeros, self.texts(again + zeros), strict=True))
        for j in zeros:
            if not (texts[j].str.lstrip().str.startswith("0") & (frame[j] > 0)).any():
                del texts[j]
        return texts

    def _is_text(self, frame: pd.DataFrame, j: int) -> bool:
        is_text = pd.api.types.infer_dtype(column := frame[j]) == "string"
        return is_text and not (j in self.filtered and column.hasnans)

    def texts(self, positions: list[int]) -> list[pd.Series]:
        frame = self._parse([*set(positions)], dtype=str, na_filter=False) if positions else {}
        return [frame[j] for j in positions]

    def _parse(self, positions: list[int] | None, **settings: Any) -> pd.DataFrame:
        stream = io.BytesIO(self.data)
        stream.seek(self.offset)
        by_name = self.path is not None and positions is None
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                self.path if by_name else stream,
                skiprows=self.skip if by_name else 0,
                sep=self.separator,
                header=None,
                names=range(self.width),
                usecols=positions,
                index_col=False,
                compression=None,
                keep_default_na=False,
                skipinitialspace=self.is_padded,  # it slows pandas down
                skip_blank_lines=False,
                low_memory=not self.is_wide or len(self.data) > 2**24,  # or it joins many scraps
                **settings,
            )
        return frame if self.kept is None else frame[self.kept].reset_index(drop=True)

    def _is_line_for_line(self, frame: pd.DataFrame) -> bool:
        """Whether it is sure that each line is one full row. pandas pads short ones."""
        if len(frame) != self.n_lines:
            return False
        excess = count(self.rows, self.separator) - len(frame) * (self.width - 1)
        for _, column in frame.select_dtypes(exclude="number").items() if excess > 0 else ():
            text = column.astype(str)  # separators within quotes
            text = text[text.str.contains(self.separator, regex=False, na=False)]
            excess -= "".join(text.tolist()).count(self.separator)
        blank = np.flatnonzero(_is_blank(frame[self.width - 1]))
        for j in range(self.width - 1):
            if not len(blank):
                break
            blank = blank[_is_blank(frame[j].iloc[blank])]
        return not excess and not len(blank)

    def _survey(self) -> np.ndarray:
        """Refuse ragged rows, and mark blank ones and remarks. Returns the lines of the rest."""
        lines, width, remarks, unmarked = array("q"), self.width, [], None
        for line, row in _records(self.data[self.offset :], self.separator, self.first):
            if not (row and row[0].strip()) and not "".join(row).strip():
                line = 0
            elif len(row) < width or "".join(row[width:]).strip():
                if not REMARK.match(row[0]) or "\n" in "".join(row):
                    unmarked = unmarked or self._ragged(line, row)
                    is_slight = len(row) <= max(1, width / 2) or (lines and not lines[-1])
                    if any(map(is_number, row)) or "\n" in row[-1] or not is_slight:
                        raise unmarked
                remarks.append(f"line {line}")
                line = 0
            elif unmarked and not REMARK.match(row[0]):
                raise unmarked  # words with no mark are a remark only below the table
            lines.append(line)
        numbers = np.array(lines)
        if not numbers.any():
            raise unmarked or TableError("It has a header but no rows of data.")
        try:
            n_records = len(self._parse([0], dtype=str, na_filter=False))
        except pd.errors.ParserError:
            n_records = -1
        if n_records != len(lines):
            raise _open_quote(max(lines))
        self.notes += [left_out("remarks", "remarks", remarks)] if remarks else []
        self.kept = numbers > 0
        return numbers[self.kept]

    def _ragged(self, line: int, row: Row) -> TableError:
        text = self.separator.join(row)
        if len(row) < self.width and "\n" in text:
            return _open_quote(line)
        if len(row) > self.width:
            remedy = "Put quotation marks around a cell that holds the separator."
        else:
            words = "Write NA for each missing cell, or count the lines below the table, as in"
            remedy = advice(words, "footer", 1)
        fact = f"Line {line} has {counted(len(row), 'cell')}, but the table has"
        return TableError(fact, f"{counted(self.width, 'column')}: {quoted(text)}.", remedy)


def _joined(frame: pd.DataFrame) -> pd.DataFrame:
    """With the columns of each type in one block, where they cost as one. It spoils `frame`."""
    types = frame.dtypes.tolist()
    [(usual, _)] = Counter(types).most_common(1)
    others = [j for j, dtype in enumerate(types) if dtype != usual]
    if usual.kind not in "if" or len(others) > _WIDE / 10:
        return frame.copy()  # which does the same in three times as long
    aside = {j: frame[j] for j in others}
    frame[others] = 0
    return with_columns(pd.DataFrame(frame.to_numpy(usual)), aside)


def _is_blank(column: pd.Series) -> np.ndarray:
    blank = column.isna() if column.dtype.kind in "if" else column.isna() | (column == "")
    return blank.to_numpy()
