"""Text tables. pandas parses the cells; this module checks what pandas would let pass."""

import csv
import io
import re
import warnings
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import chardet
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

# A table has too few letters to name its code page by, but enough to show that it is not Western.
# Central European is the exception: the detector takes a fifth of Western tables for it (Genčve).
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"]
_WESTERN = ["cp1252", "cp1250"]
_OTHERS = (
    "cp1251 koi8-r cp866 cp932 gb18030 big5hkscs cp949 cp874 cp1253 cp1254 cp1255 cp1256 cp1257"
)
_ENCODINGS = [*_UNICODE, *_WESTERN, *_OTHERS.split()]
_detect = partial(chardet.detect, max_bytes=2**22, include_encodings=_ENCODINGS, compat_names=False)
name_the_encoding = partial(advice, "Save it as CSV UTF-8, or name its encoding, as in", "encoding")
# Before 3.1, the ordinary converter counts leading zeros among its 17 digits.
_PRECISE = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}
_SEP_LINE = re.compile(rb'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_PLAIN_LINES = re.compile(rb'(?:"[^",;|\t\r\n]*"|[^"\r]|\r\n)*+')
_BLANK = b" \t,;|\r\n"
_WIDE = 100  # columns, from which handling each costs more than reading a few thousand rows
_CHUNK = 2**18  # bytes scanned at a time, so that they stay in the cache


def as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, list[Finding]]:
    """The text, and a note where its encoding is a guess."""
    found, notes = encoding or _detect(data)["encoding"], []
    is_guess = not (encoding or found in (None, *_UNICODE) or data.isascii())
    if is_guess and found in _WESTERN:
        fact = "It was read as Western European text. Do letters look wrong?"
        found, notes = "cp1252", [Finding("encoding", fact, name_the_encoding("cp1250"))]
    elif is_guess:
        fact = "It is neither Unicode nor Western European text, so its letters would be misread."
        raise TableError(fact, name_the_encoding(found))
    if found not in (None, "ascii", "utf-8"):  # those stay as they are, to be read from their file
        data = data.decode(found).encode()
    return data.removeprefix(b"\xef\xbb\xbf").replace(b"\0", b""), notes  # NUL pads old exports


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
        columns = list(zip_longest(*sample, fillvalue=""))[: len(self.names)]
        fitting = list(map(fitting_marks, columns))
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
    count = size = 0
    for line in lines:
        yield line
        count, size = count + bool(line.strip(_BLANK)), size + len(line)
        if count >= HEAD_ROWS or (count >= 8 and size > 10 * HEAD_CELLS):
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
        self.census = _take_census(data, self.offset, self.separator)
        self.is_wide = self.width >= _WIDE and self.census.n_lines < 20 * _WIDE
        self.kept: np.ndarray | None = None  # which records are rows, once they have been surveyed
        self.notes: list[Finding] = []

    def read(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The columns and each row's line. pandas converts the numbers that cannot be misread."""
        dialect, numeric = self.dialect, set(self.dialect.numeric)
        # pandas is slow with a dict, above all a long one. Without it, text may be read again.
        is_shared = len(numeric) >= min(self.width, _WIDE)
        missing = MISSING_NUMBER if is_shared else dict.fromkeys(numeric, MISSING_NUMBER)
        settings = {"decimal": dialect.mark, "na_values": missing, **_PRECISE}
        frame = None
        with suppress(pd.errors.ParserError):
            frame = self._parse(None, **settings) if dialect.is_even else None
        n_lines, n_separators, has_leading_zero, _ = self.census
        if frame is not None and len(frame) == n_lines and self._is_full(frame, n_separators):
            lines = np.arange(self.first, self.first + n_lines)
        else:
            lines = self._survey()
            frame = self._parse(list(range(self.width)), **settings)

        frame = _joined(frame) if self.is_wide else frame
        ready, again, whole = fractional(frame) & numeric if dialect.is_sure else (), [], []
        for j in (j for j in range(self.width) if j not in ready):
            kind = (column := frame[j]).dtype.kind
            if j not in numeric:
                again += (
                    [j] if column.hasnans or pd.api.types.infer_dtype(column) != "string" else []
                )
            elif kind not in "if" or (kind == "f" and not dialect.is_sure):
                again.append(j)
            elif is_whole(column.to_numpy()):
                again += [j] if column.max() >= EXACT or column.min() <= -EXACT else []
                whole += [j] if has_leading_zero else []
        texts = dict(zip(again + whole, self.texts(again + whole), strict=True))
        for j in set(whole).difference(again):
            if not (texts[j].str.lstrip().str.startswith("0") & (frame[j] > 0)).any():
                del texts[j]
        return with_columns(frame, texts), lines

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
                skipinitialspace=self.census.is_padded,  # it slows pandas down
                skip_blank_lines=False,
                low_memory=not self.is_wide or len(self.data) > 2**24,  # or it joins many scraps
                **settings,
            )
        return frame if self.kept is None else frame[self.kept].reset_index(drop=True)

    def _is_full(self, frame: pd.DataFrame, n_separators: int) -> bool:
        """Whether it is sure that each line is one full row. pandas pads short ones."""
        excess = n_separators - len(frame) * (self.width - 1)
        for _, column in frame.select_dtypes(exclude="number").items() if excess > 0 else ():
            text = column.astype(str)  # separators within quotes
            text = text[text.str.contains(self.separator, regex=False, na=False)]
            excess -= "".join(text.tolist()).count(self.separator)
        lacking = _is_blank(frame[self.width - 1])
        return not excess and not (
            lacking.any() and frame[lacking].apply(_is_blank).all(axis=1).any()
        )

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
            elif unmarked and not REMARK.match(
                row[0]
            ):  # words with no mark are a remark only below the table
                raise unmarked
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
    others = [j for j, dtype in enumerate(frame.dtypes) if dtype != np.float64]
    if len(others) > _WIDE / 10:
        return frame.copy()
    aside = {j: frame[j] for j in others}
    frame[others] = np.nan
    return with_columns(pd.DataFrame(frame.to_numpy(float)), aside)


class _Census(NamedTuple):
    n_lines: int
    n_separators: int
    has_leading_zero: bool  # whether some cell may start like 007
    is_padded: bool  # or with a space


def _take_census(data: bytes, offset: int, separator: str) -> _Census:
    codes = np.frombuffer(data, np.uint8)
    n_lines, n_separators = int(not data.endswith(b"\n")), 0
    has_leading_zero = bool(re.match(b"0[0-9]", data[offset : offset + 2]))
    has_spaces, is_padded = data.find(b" ", offset) >= 0, data.startswith(b" ", offset)
    for begin in range(offset, len(codes), _CHUNK):
        chunk = codes[begin : begin + _CHUNK + 2]
        parts = chunk == ord(separator)
        n_lines += int(np.count_nonzero(chunk[:_CHUNK] == ord("\n")))
        n_separators += int(np.count_nonzero(parts[:_CHUNK]))
        parts |= chunk <= ord('"')  # or a line end, a space or a quotation mark
        if has_spaces and not is_padded:
            is_padded = bool((parts[:-1] & (chunk[1:] == ord(" "))).any())
        if not has_leading_zero:
            found = parts[:-2] & (chunk[1:-1] == ord("0"))
            found &= chunk[2:] - np.uint8(ord("0")) < 10
            has_leading_zero = bool(found.any())
    return _Census(n_lines, n_separators, has_leading_zero, is_padded)


def _is_blank(column: pd.Series) -> pd.Series:
    return column.isna() if column.dtype.kind in "if" else column.isna() | (column == "")
