"""Where a table starts among the first rows of a file, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, islice, zip_longest

import numpy as np

from mixtura._text import counted, sentence
from mixtura.findings import Finding
from mixtura.io.tables.cells import MISSING_NUMBER, UNIT, Form, is_number, kind_of, to_float
from mixtura.io.tables.grid import Options, TableError, advice, check_size, left_out, quoted

HEAD_ROWS = 200  # how many rows the guesses see
HEAD_CELLS = 20_000  # and about how many cells, in a wide table
_TELLING = 100  # columns at either end of a wide table, which show which row is its header

Row = list[str]

_YEAR = re.compile(r"(?:19|20)\d\d")
_BRACKETED = re.compile(r"\(\D*\d?\)|\[.*]|:?[-–]+:?")


@dataclass(frozen=True)
class Start:
    names: Row | None  # None where there is no header
    body: int  # the position of the first row after the header
    units: dict[int, str]
    notes: list[Finding]


def find_start(rows: list[Row], place: Callable[[int], str], options: Options) -> Start:
    """Pass over titles and find the header. `place` names a row for a message."""
    if not any(map(any, rows)):
        raise TableError("It is empty." if not options.skip else "Nothing is left after the skip.")
    check_size(width=max(map(len, rows)))
    head = _Head(rows)
    top = head.filled[0] if options.skip is not None else head.top()
    header = head.is_header(top) if options.header is None else options.header
    is_told = options.skip is not None and options.header
    block = [top] if header is False or is_told else head.header_rows(top)
    if header is None and block == [top]:
        fact = f"could be column names or data: {quoted(', '.join(rows[top]))}."
        raise TableError(
            sentence(place(top)), fact, advice("Say which with", "header", True, False)
        )
    notes, units, body = [], dict[int, str](), block[-1] + 1
    if above := head.filled.index(block[0]):
        fact = f"Passed over {counted(above, 'row')} above {place(block[0])}."
        notes.append(Finding("titles", fact))
    if header is False:
        fact = "There is no header, so the columns are named x1, x2 and so on."
        return Start(None, top, units, [*notes, Finding("no_header", fact)])
    if len(block) > 1:
        notes.append(Finding("header", f"The header runs down to {place(block[-1])}."))
    if body < len(rows) - 1 and not is_told and head.is_units(body):
        units = {j: x for j, cell in enumerate(rows[body]) if (x := cell.strip("()[]-–: "))}
        notes.append(left_out("units", "units", [place(body)]))
        body += 1
    return Start(head.names(block), body, units, notes)


def lower_half(rows: list[Row]) -> list[Row]:
    """Some rows that are neither titles nor footnotes."""
    rows = [row for row in rows if any(row)]
    end = len(rows)
    while end and _count(rows[end - 1]) == 1 and kind_of(max(rows[end - 1])) == Form.TEXT:
        end -= 1
    end = end if end > max(1, len(rows) / 3) else len(rows)
    return rows[end // 2 : end][-40:]


class _Head:
    """The first rows, and what their lower half says about each column."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows, self._kinds = rows, cache(self._kinds_in)
        self.filled = [i for i, row in enumerate(rows) if any(row)]
        self.columns = list(zip_longest(*lower_half(rows), fillvalue=""))
        self.used = [j for j, cells in enumerate(self.columns) if any(cells)]
        self.valued: dict[int, Form] = {}  # the columns that do not hold words
        self.unseen = set(self.used[_TELLING:-_TELLING])
        for j in (j for j in self.used if j not in self.unseen):
            kinds = [kind_of(cell) for cell in self.columns[j] if cell not in MISSING_NUMBER]
            if 2 * kinds.count(Form.TEXT) < len(kinds):
                self.valued[j] = max((Form.NUMBER, Form.DATE, Form.AMOUNT), key=kinds.count)

    def top(self) -> int:
        """The first row of the table, be it the header or data."""
        rows, filled = self.rows, self.filled
        n_comments = next((n for n, i in enumerate(filled) if not _is_comment(rows[i])), 0)
        if n_comments:
            last, first = filled[n_comments - 1], filled[n_comments]
            fits = len(self.without_comment_mark(rows[last])) == len(rows[first])
            if fits and not self._misfits(first) and (self.valued or rows[last][0][1:2] != " "):
                return last
            filled = filled[n_comments:]

        # Titles and "Exported by: ..." rows fill one cell or two, and stand above a fuller row
        # of names or above a gap.
        for i in filled[:30]:
            apart = i > filled[0] and not any(rows[i - 1])
            is_names = self._misfits(i) and not self._values(i) and self._is_wide(i)
            if is_names and (_count(rows[i]) > 2 or (apart and rows[i] != rows[filled[0]])):
                return i
            if _count(rows[i]) > 2 or kind_of(next(filter(None, rows[i]))) == Form.NUMBER:
                break
        return next((i for i in filled if not self._is_title(i)), filled[0])

    def header_rows(self, top: int) -> list[int]:
        """The header may run over several rows, or `top` may be a title that is just as full."""
        rows, block = self.rows, [top]
        for i in [k for k in self.filled[:-1] if k > top][:6]:
            row, last, misfits = rows[i], rows[block[-1]], self._misfits(i)
            is_next, values = i == block[-1] + 1, self._values(i)
            if values and not all(_YEAR.fullmatch(row[j]) for j in values):
                break
            below = zip_longest(*(other for other in rows[i:] if other != row))
            has_levels = any(x and x in y for x, y in zip(row, below, strict=False))
            # It names columns that the last row did not tell apart, or is more than ND, NQ.
            is_new = len({row[j] for j in misfits if len(row[j]) > 3 or not is_next}) > 1
            is_new |= _n_names(last, misfits) < len(misfits)
            is_names = misfits and (row == last or (is_new and not values and not has_levels))
            # Years may be the names within groups such as Sales and Cost.
            n_groups = _n_names(last, values)
            is_years = _count(row) - len(self.unseen) == len(values) > n_groups > 0
            if self.is_units(i) and all(last[j : j + 1] != [""] for j in misfits):
                break
            if is_next and (is_names or is_years):
                block.append(i)
            elif is_names and _count(row) >= _count(last):
                block = [i]
            elif _count(row) > 1 or values:
                break
        return block

    def names(self, block: list[int]) -> Row:
        """Those of its fullest row. Names that repeat or are absent take the others' as well."""
        rows = self.rows
        main = max(block, key=lambda i: (_count(rows[i]), len(set(rows[i]))))
        names, first = self.without_comment_mark(rows[main]), block[0]
        counts = Counter(names)
        while first and len(counts) < len(names) and any(rows[first - 1][2:]):
            first -= 1  # a row of group names reaches further right than a title
        # A group's name stands for the blanks that follow it.
        if not (upper := [list(accumulate(row, _either)) for row in rows[first : block[-1]]]):
            return names
        stacks = zip_longest(*upper, rows[block[-1]], fillvalue="")
        is_above = main < block[-1] and (len(counts) < len(names) or "" in counts)
        return [
            " ".join(filter(None, dict.fromkeys(stack)))
            if is_above or not name or counts[name] > 1
            else name
            for name, stack in zip_longest(names, islice(stacks, len(names)), fillvalue="")
        ]

    def is_units(self, i: int) -> bool:
        """Whether the row has units or dashes above numbers, and no words above words."""
        cells = {j: cell for j, cell in enumerate(self.rows[i]) if cell and j not in self.unseen}
        marked = [j for j, x in cells.items() if UNIT.fullmatch(x) or _BRACKETED.fullmatch(x)]
        is_apt = all(j in self.valued or _BRACKETED.fullmatch(x) for j, x in cells.items())
        return is_apt and not self.valued.keys().isdisjoint(marked) and not self._values(i)

    def is_header(self, i: int) -> bool | None:
        """Whether row `i` names the columns. None where it could as well be data."""
        misfits, values = self._misfits(i), self._values(i)
        cells = [self.rows[i][j] for j in values if self.valued[j] == Form.NUMBER]
        numbers = _floats(cells)
        if misfits:
            # Words beside numbers are names such as "id, 2023, 2024", or a slip in a row of data.
            is_rising = len(numbers) > 1 and (np.diff(numbers) > 0).all()
            is_whole = len(numbers) == len(values) and (numbers == np.round(numbers)).all()
            return True if is_whole and (is_rising or len(misfits) >= len(values)) else None
        if not values:
            return not self._recurs(i)
        if len(numbers) < len(cells) or not _is_scale(numbers):
            return False
        below = [
            _floats([self.rows[k][j] for j in values if j < len(self.rows[k])])
            for k in self.filled
            if k > i
        ]
        if not below or any(_is_scale(row) for row in below[:5] if numbers[0] > 1):
            return False
        # Numbered columns (0, 1, 2, as pandas writes them), years or wavelengths.
        fractions = np.concatenate(below) % 1 > 0
        if len(numbers) > 2 and fractions.size and fractions.mean() > 0.5:
            return True
        if numbers[0] >= 1900 and np.mean(np.abs(np.concatenate(below) - numbers[0]) < 100) < 0.3:
            return True
        return None if numbers[0] > 1 or fractions.any() else False

    def without_comment_mark(self, row: Row) -> Row:
        """The names in a header written as a comment, the way NumPy does."""
        if row[0] == "#" and len(row) > len(self.columns):
            return row[1:]
        if row[0].startswith("# ") and not row[0].startswith("# of "):
            return [row[0][2:], *row[1:]]
        return row

    def _kinds_in(self, i: int) -> dict[int, Form]:
        row = self.rows[i]
        kinds = {j: kind_of(row[j]) for j in self.valued if j < len(row)}
        spelled = [j for j, kind in kinds.items() if kind == Form.NUMBER and row[j].isalpha()]
        # Where the rest of the row is names, so is "inf".
        if spelled and self._has_name(i, kinds):
            kinds |= dict.fromkeys(spelled, Form.TEXT)
        return kinds

    def _has_name(self, i: int, kinds: dict[int, Form]) -> bool:
        """Whether a word stands above numbers, or above levels that repeat and do not hold it."""
        if Form.TEXT in kinds.values():
            return True
        if any(char.isdigit() for j in kinds for char in self.rows[i][j]):
            return False
        below = zip_longest(*(self.rows[k] for k in self.filled if k > i))
        return any(
            j not in kinds and cell and cell not in cells and 2 * len(set(cells)) <= len(cells)
            for j, (cell, cells) in enumerate(zip(self.rows[i], below, strict=False))
        )

    def _values(self, i: int) -> list[int]:
        """The columns of numbers or dates where this row has one too."""
        return [j for j, kind in self._kinds(i).items() if kind in (self.valued[j], Form.NUMBER)]

    def _misfits(self, i: int) -> list[int]:
        """The columns of numbers or dates where this row has something else."""
        kinds = self._kinds(i).items()
        return [j for j, kind in kinds if kind not in (self.valued[j], Form.NUMBER, Form.MISSING)]

    def _is_wide(self, i: int) -> bool:
        return 2 * _count(self.rows[i]) > len(self.used)

    def _is_title(self, i: int) -> bool:
        row = self.rows[i]
        if self._is_wide(i) or (self._values(i) and len(row) >= len(self.used)):
            return False
        following = next((k for k in self.filled if k > i), i)
        names_some = _count(row) > 1 or (len(row) > self.used[0] and not row[self.used[0]])
        return not (names_some and following == i + 1 and self._values(following))

    def _recurs(self, i: int) -> bool:
        """Whether most cells of the row turn up again below, as levels do and names do not."""
        below = [self.rows[k] for k in self.filled if k > i]
        again = [
            cell in cells
            for cell, cells in zip(self.rows[i], zip_longest(*below), strict=False)
            if cell
        ]
        return 2 * sum(again) > len(again) and not (self.valued and self.rows[i] in below)


def _n_names(row: Row, columns: list[int]) -> int:
    return len({row[j] for j in columns if j < len(row)} - {""})


def _either(left: str, cell: str) -> str:
    return cell or left


def _count(row: Row) -> int:
    return sum(map(bool, row))


def _is_comment(row: Row) -> bool:
    return row[0].startswith(("#", "%", "```")) and kind_of(row[0]) != Form.MISSING


def _floats(cells: list[str]) -> np.ndarray:
    """Those of the cells that are finite numbers."""
    numbers = np.array([to_float(cell) for cell in cells if is_number(cell)])
    return numbers[np.abs(numbers) < 1e300]


def _is_scale(numbers: np.ndarray) -> bool:
    """Whether these count up from 0 or 1, or rise evenly like years and wavelengths."""
    steps = np.diff(numbers[: _TELLING // 2])
    if steps.size >= 4 and steps.min() >= 1 and 1900 <= numbers[0] < numbers[-1] <= 2100:
        return True  # years, though some are lacking
    if not steps.size or steps[0] <= 0 or (steps != steps[0]).any() or numbers[0] % 1:
        return False
    if steps[0] == 1 and (numbers[0] in (0, 1) or 1900 <= numbers[0] <= 2100):
        return True
    return bool(numbers[0] > 1 and steps.size >= 4)
