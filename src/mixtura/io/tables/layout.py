"""Where a table starts among the first rows of a file, and whether it has a header."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from mixtura._text import counted, sentence
from mixtura.io.tables.cells import Kind, is_number, kind_of, to_float
from mixtura.io.tables.grid import Options, TableError, check_width, option, quoted

HEAD_ROWS = 200  # how many rows the guesses see
HEAD_CELLS = 20_000  # and about how many cells, in a wide table

Row = list[str]


@dataclass(frozen=True)
class Start:
    names: Row | None  # None where there is no header
    body: int  # the position of the first row after the header
    notes: list[str]


def find_start(rows: list[Row], place: Callable[[int], str], options: Options) -> Start:
    """Pass over titles and find the header. `place` names a row for a message."""
    if not any(map(any, rows)):
        raise TableError("It is empty." if not options.skip else "Nothing is left after the skip.")
    check_width(max(map(len, rows)))
    head = _Head(rows)
    top = head.filled[0] if options.skip is not None else head.top()
    names = head.without_comment_mark(rows[top])
    header = head.is_header(top) if options.header is None else options.header
    if header is None:
        raise TableError(
            f"{sentence(place(top))} could be column names or data: "
            f"{quoted(', '.join(rows[top]))}. "
            f"Say which with {option('header', True)} or {option('header', False)}."
        )
    notes = []
    if above := head.filled.index(top):
        notes.append(f"Passed over {counted(above, 'row')} above {place(top)}.")
    if not header:
        notes.append("There is no header, so the columns are named x1, x2 and so on.")
    return Start(names if header else None, top + header, notes)


class _Head:
    """The first rows, and what their lower half says about each column."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.filled = [i for i, row in enumerate(rows) if any(row)]
        lower = [rows[i] for i in self.filled[len(self.filled) // 2 :]][-40:]
        self.columns = list(zip_longest(*lower, fillvalue=""))
        self.used = [j for j, cells in enumerate(self.columns) if any(cells)]
        self.valued: dict[int, Kind] = {}  # the columns that do not hold words
        for j in self.used:
            kinds = Counter(kind for kind in map(kind_of, self.columns[j]) if kind != Kind.MISSING)
            if 2 * kinds[Kind.TEXT] < kinds.total():
                del kinds[Kind.TEXT]
                self.valued[j] = kinds.most_common(1)[0][0]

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
            if _count(rows[i]) > 2 or kind_of(next(filter(None, rows[i]))) == Kind.NUMBER:
                break
        return next((i for i in filled if not self._is_title(i)), filled[0])

    def is_header(self, i: int) -> bool | None:
        """Whether row `i` names the columns. None where it could as well be data."""
        misfits, values = self._misfits(i), self._values(i)
        cells = [self.rows[i][j] for j in values if self.valued[j] == Kind.NUMBER]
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
        return None if numbers[0] > 1 or fractions.any() else False

    def without_comment_mark(self, row: Row) -> Row:
        """The names in a header written as a comment, the way NumPy does."""
        if row[0] == "#" and len(row) > len(self.columns):
            return row[1:]
        if row[0].startswith("# ") and not row[0].startswith("# of "):
            return [row[0][2:], *row[1:]]
        return row

    def _kinds(self, i: int) -> dict[int, Kind]:
        row = self.rows[i]
        kinds = {j: kind_of(row[j]) for j in self.valued if j < len(row)}
        spelled = [j for j, kind in kinds.items() if kind == Kind.NUMBER and row[j].isalpha()]
        # Where the rest of the row is names, so is "inf".
        if spelled and self._has_name(i, kinds):
            kinds |= dict.fromkeys(spelled, Kind.TEXT)
        return kinds

    def _has_name(self, i: int, kinds: dict[int, Kind]) -> bool:
        """Whether a word stands above numbers, or above levels that repeat and do not hold it."""
        if Kind.TEXT in kinds.values():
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
        return [j for j, kind in self._kinds(i).items() if kind in (self.valued[j], Kind.NUMBER)]

    def _misfits(self, i: int) -> list[int]:
        """The columns of numbers or dates where this row has something else."""
        kinds = self._kinds(i).items()
        return [j for j, kind in kinds if kind not in (self.valued[j], Kind.NUMBER, Kind.MISSING)]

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


def _count(row: Row) -> int:
    return sum(map(bool, row))


def _is_comment(row: Row) -> bool:
    return row[0].startswith(("#", "%", "```")) and kind_of(row[0]) != Kind.MISSING


def _floats(cells: list[str]) -> np.ndarray:
    """Those of the cells that are finite numbers."""
    numbers = np.array([to_float(cell) for cell in cells if is_number(cell)])
    return numbers[np.abs(numbers) < 1e300]


def _is_scale(numbers: np.ndarray) -> bool:
    """Whether these count up from 0 or 1, or rise evenly like years and wavelengths."""
    steps = np.diff(numbers)
    if not steps.size or steps[0] <= 0 or (steps != steps[0]).any() or numbers[0] % 1:
        return False
    if steps[0] == 1 and (numbers[0] in (0, 1) or 1900 <= numbers[0] <= 2100):
        return True
    return bool(numbers[0] > 1 and steps.size >= 4)
