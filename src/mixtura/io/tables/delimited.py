"""Text tables. pandas parses the cells; this module checks what pandas would let pass."""

import csv
import io
import re
import warnings
from array import array
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import numpy as np
import pandas as pd

from mixtura._text import counted
from mixtura.io.tables.cells import EXACT, MISSING_NUMBER, fitting_marks, is_number, proven_marks
from mixtura.io.tables.grid import Grid, Options, TableError, option, quoted
from mixtura.io.tables.layout import HEAD_CELLS, HEAD_ROWS, Row, find_start
from mixtura.io.tables.separators import NONE, choose_separator, regularise

# A table has too few letters to rank encodings by: left to choose, the detector reads Genève as
# Genčve, and a UTF-8 minus sign as three letters. So the first of these that fits is taken.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252"]
_GIBBERISH = 0.2  # the detector's own default limit
_SEP_LINE = re.compile(rb'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_PLAIN_LINES = re.compile(rb'(?:"[^",;|\t\r\n]*"|[^"\r]|\r\n)*+')
_BLANK = b" \t,;|"
_CHUNK = 2**18  # bytes scanned at a time, so that they stay in the cache


def read_delimited(original: bytes, path: Path | None, options: Options) -> Grid:
    """The table in these bytes. `path` is a plain file that holds them, if there is one."""
    data, doubts = _to_utf8(original, options.encoding)
    data = _without_footer(data, options.footer or 0)
    skip, given = options.skip or 0, options.separator
    if told := _SEP_LINE.fullmatch(next(_lines(data), b"")):
        skip, given = max(skip, 1), given or told[1].decode()
    lines = list(_first(islice(_lines(data), skip, None)))
    chosen = choose_separator(lines, given, options.decimal)
    data, separator = regularise(data, chosen)

    head = list(islice(_records(data, separator, skip), len(lines)))
    rows, numbers = [[*map(str.strip, row)] for _, row in head], [line for line, _ in head]
    start = find_start(rows, lambda i: f"line {numbers[i]}", options)
    first = next((i for i in range(start.body, len(rows)) if any(rows[i])), None)
    if first is None:
        raise TableError("It has a header but no rows of data.")
    sample = [row for row in rows[first:] if any(row)]
    names = _names(start.names, sample)
    if start.names is None and options.skip is None:
        _check_not_header(rows[first - 1] if first else [], numbers[first] - 1, len(names))

    body = _Body(
        data, path if data is original else None, separator, numbers[first] - 1, len(names)
    )
    texts = list(zip_longest(*sample, fillvalue=""))[: len(names)]
    decimals = proven_marks(texts)
    columns, row_numbers = body.read(texts, options.decimal, decimals, sample)
    notes = start.notes
    if separator == NONE and (blank := row_numbers[-1] - row_numbers[0] + 1 - len(row_numbers)):
        notes.append(f"Passed over {counted(blank, 'empty line')}.")
    return Grid(
        names,
        columns,
        row_numbers,
        body.texts,
        separator=separator,
        decimals=decimals,
        notes=notes,
        doubts=doubts,
    )


def _to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    remedy = f"Save it as CSV UTF-8, or name its encoding, as in {option('encoding', 'cp1250')}."
    doubts = []
    if encoding is not None:
        try:
            data = data.decode(encoding).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            raise TableError(f"It cannot be read as {encoding!r}: {error}. {remedy}") from None
    elif not data.isascii():  # ASCII is UTF-8 already
        matches = charset_normalizer.from_bytes(
            data, threshold=np.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
        )
        match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
        if match is None or (match.encoding == "cp1252" and match.chaos > _GIBBERISH):
            raise TableError(f"It is not text in Unicode or a Western encoding. {remedy}")
        data = str(match).removeprefix("\ufeff").encode()
        if match.encoding == "cp1252":
            doubts.append(f"It was read as Western European text. Do letters look wrong? {remedy}")
    return data.replace(b"\0", b"") if b"\0" in data else data, doubts  # padding, in old exports


def _without_footer(data: bytes, n_lines: int) -> bytes:
    """The text without its last lines. Blank ones go too, and do not count."""
    end = len(data)
    while end:
        stop = end - 2 if data.endswith(b"\r\n", 0, end) else end - 1
        begin = data.rfind(b"\n", 0, stop) + 1
        begin = max(begin, data.rfind(b"\r", begin, stop) + 1)
        if data[begin:end].strip(_BLANK + b"\r\n"):
            if not n_lines:
                break
            n_lines -= 1
        end = begin
    return data[:end]


def _text(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _lines(data: bytes) -> Iterator[bytes]:
    return map(str.encode, _text(data))


def _first(lines: Iterator[bytes]) -> Iterator[bytes]:
    """Enough lines to guess from."""
    count = size = 0
    for line in lines:
        yield line
        count, size = count + bool(line.strip(_BLANK + b"\r\n")), size + len(line)
        if count >= HEAD_ROWS or (count >= 8 and size > 10 * HEAD_CELLS):
            return


def _records(data: bytes, separator: str, skip: int) -> Iterator[tuple[int, Row]]:
    """Each row after `skip` lines, with the line on which it starts."""
    reader = csv.reader(islice(_text(data), skip, None), delimiter=separator, skipinitialspace=True)
    line = skip + 1
    try:
        for row in reader:
            following = skip + reader.line_num + 1
            if following > line + 1:
                _check_quotes(row, line, separator)
            yield line, row
            line = following
    except csv.Error:
        raise TableError(
            f"A cell in line {line} is longer than {csv.field_size_limit():,} characters, the "
            'limit. Look for a quotation mark (") that is never closed, or shorten the cell.'
        ) from None


def _check_quotes(row: Row, line: int, separator: str) -> None:
    """Refuse a cell of several lines that has swallowed rows, as a stray quotation mark does."""
    if not any("\n" in cell and cell.count(separator) >= len(row) - 1 for cell in row):
        return
    parts = [part.split(separator) for part in separator.join(row).splitlines()]
    are_rows = len(parts) > 1 and {len(part) for part in parts} == {len(row)}
    if are_rows and any(all(map(is_number, cells)) for cells in zip(*parts, strict=True)):
        raise _open_quote(line)


def _open_quote(line: int) -> TableError:
    return TableError(
        f'A quotation mark (") opens a cell in line {line} and is not closed there. '
        "Close it or remove it."
    )


def _names(header: Row | None, sample: list[Row]) -> Row:
    """A name or a blank for each column."""
    width = Counter(map(len, sample)).most_common(1)[0][0]
    if header is None:
        return [""] * width
    if width == len(header) + 1 and all(row[-1] for row in sample[:5]):
        labels = [row[0] for row in sample]
        if labels in ([str(i) for i in range(k, k + len(labels))] for k in (0, 1)):
            return ["", *header]  # R writes no name above its row numbers
    while len(header) > width and not header[-1]:
        header = header[:-1]
    return header


def _check_not_header(above: Row, line: int, width: int) -> None:
    """Refuse to take for a title what may be a header that lacks some names."""
    if sum(map(bool, above)) > 1 and not above[0].startswith(("#", "%")):
        raise TableError(
            f"Line {line} has {counted(len(above), 'cell')} and the rows below it have {width}: "
            f"{quoted(', '.join(above))}. Name every column there, or if it is a title, "
            f"pass {option('skip', line)}."
        )


@dataclass
class _Body:
    """The rows below the header."""

    data: bytes
    path: Path | None
    separator: str
    skip: int  # the lines above it
    width: int
    kept: np.ndarray | None = None  # which records are not blank, once they have been surveyed

    def __post_init__(self) -> None:
        self.offset = sum(map(len, islice(_lines(self.data), self.skip)))
        self.has_spaces = self.data.find(b" ", self.offset) >= 0

    def read(
        self, texts: list[Any], decimal: str | None, decimals: set[str], sample: list[Row]
    ) -> tuple[list[pd.Series], np.ndarray]:
        """The columns and each row's line. pandas converts the numbers that cannot be misread."""
        mark = decimal or ("," if decimals == {","} else ".")
        numeric = [j for j, cells in enumerate(texts) if mark in fitting_marks(cells)]
        settings: dict[str, Any] = {
            "decimal": mark,
            "dtype": dict.fromkeys(set(range(self.width)) - set(numeric), object),
            "na_values": dict.fromkeys(numeric, MISSING_NUMBER),
        }
        if len(numeric) == self.width:
            # Any dict, even an empty one, makes pandas join its chunks on a single thread.
            settings |= {"dtype": None, "na_values": MISSING_NUMBER}
        frame = None
        with ThreadPoolExecutor(1) as pool, suppress(pd.errors.ParserError):
            counting = pool.submit(_take_census, self.data, self.offset, self.separator)
            if all(len(row) == self.width for row in sample):
                frame = self._parse(None, **settings)
        census = counting.result()
        if frame is not None and self._is_regular(frame, census):
            lines = np.arange(self.skip + 1, self.skip + 1 + len(frame))
        else:
            lines = self._survey()
            frame = self._parse(list(range(self.width)), **settings)

        columns = [column for _, column in frame.items()]
        mark_is_sure = bool(decimal) or decimals == {mark} or self.separator == ","
        again = [
            j
            for j in numeric
            if columns[j].dtype.kind not in "if"
            or (_is_whole(columns[j]) and (census.has_leading_zero or _is_huge(columns[j])))
            or not (mark_is_sure or columns[j].dtype.kind == "i")
        ]
        for j, column in zip(again, self.texts(again), strict=True):
            columns[j] = column
        return columns, lines

    def texts(self, positions: list[int]) -> list[pd.Series]:
        if not positions:
            return []
        frame = self._parse(positions, dtype=object, na_filter=False)
        return [frame[j] for j in positions]

    def _parse(self, positions: list[int] | None, **settings: Any) -> pd.DataFrame:
        stream = io.BytesIO(self.data)
        stream.seek(self.offset)
        # pandas reads a named file on several threads, but miscounts odd lines when it skips them.
        can_skip = _PLAIN_LINES.fullmatch(self.data, 0, self.offset)
        by_name = self.path is not None and positions is None and can_skip
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such columns are read again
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
                skipinitialspace=self.has_spaces,  # it costs pandas its quickest way to parse
                skip_blank_lines=False,
                **settings,
            )
        return frame if self.kept is None else frame[self.kept].reset_index(drop=True)

    def _is_regular(self, frame: pd.DataFrame, census: "_Census") -> bool:
        """Whether it is sure that each line is one full row. pandas pads short ones."""
        if (census.n_lines, census.n_separators) != (len(frame), len(frame) * (self.width - 1)):
            return False
        lacking = frame[_is_blank(frame[self.width - 1])]
        return lacking.empty or not (
            b'"' in self.data or lacking.apply(_is_blank).all(axis=1).any()
        )

    def _survey(self) -> np.ndarray:
        """Refuse ragged rows and mark blank ones. Returns the line of each row that is kept."""
        lines, width = array("q"), self.width
        for line, row in _records(self.data, self.separator, self.skip):
            if not (row and row[0].strip()) and not "".join(row).strip():
                line = 0
            elif len(row) < width or "".join(row[width:]).strip():
                raise self._ragged(line, row)
            lines.append(line)
        try:
            n_records = len(self._parse([0], dtype=object, na_filter=False))
        except pd.errors.ParserError:
            n_records = -1
        if n_records != len(lines):
            raise _open_quote(max(lines))
        numbers = np.array(lines)
        self.kept = numbers > 0
        return numbers[self.kept]

    def _ragged(self, line: int, row: Row) -> TableError:
        text = self.separator.join(row)
        if len(row) < self.width and "\n" in text:
            return _open_quote(line)
        if len(row) > self.width:
            remedy = "Put quotation marks around a cell that holds the separator, or name the right"
            remedy += f" one, as in {option('separator', ';')}."
        else:
            remedy = "Write NA for each missing cell. If it is a note below the table, pass"
            remedy += f" the number of such lines, as in {option('footer', 1)}."
        return TableError(
            f"Line {line} has {counted(len(row), 'cell')}, but the table has "
            f"{counted(self.width, 'column')}: {quoted(text)}. {remedy}"
        )


class _Census(NamedTuple):
    n_lines: int
    n_separators: int
    has_leading_zero: bool  # whether some cell may start like 007, which pandas would read as 7


def _take_census(data: bytes, offset: int, separator: str) -> _Census:
    """One quick pass over the bytes from `offset` on."""
    codes = np.frombuffer(data, np.uint8)
    n_lines, n_separators = int(not data.endswith(b"\n")), 0
    has_leading_zero = bool(re.match(b"0[0-9]", data[offset : offset + 2]))
    for begin in range(offset, len(codes), _CHUNK):
        chunk = codes[begin : begin + _CHUNK + 2]
        parts = chunk == ord(separator)
        n_lines += int(np.count_nonzero(chunk[:_CHUNK] == ord("\n")))
        n_separators += int(np.count_nonzero(parts[:_CHUNK]))
        if not has_leading_zero:
            found = chunk[:-2] <= ord('"')  # a line end, a space or a quotation mark
            found |= parts[:-2]
            found &= chunk[1:-1] == ord("0")
            found &= chunk[2:] - np.uint8(ord("0")) < 10
            has_leading_zero = bool(found.any())
    return _Census(n_lines, n_separators, has_leading_zero)


def _is_blank(column: pd.Series) -> pd.Series:
    return column.isna() if column.dtype.kind in "if" else column.isna() | (column == "")


def _is_whole(column: pd.Series) -> bool:
    values = column.to_numpy()
    if values.dtype.kind != "f":
        return values.dtype.kind == "i"
    return not any((np.floor(part) < part).any() for part in (values[:100], values))


def _is_huge(column: pd.Series) -> bool:
    return bool(column.max() >= EXACT or column.min() <= -EXACT)
