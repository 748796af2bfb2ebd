"""A table with its columns named and typed, and its ties to the file."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pandas as pd

from mixtura._text import suggestion
from mixtura.findings import Finding
from mixtura.io.tables.columns import Cells, Interpreter
from mixtura.io.tables.grid import (
    Grid,
    Like,
    Options,
    TableError,
    advice,
    fractional,
    side_by_side,
    with_columns,
)
from mixtura.io.tables.remarks import find_remarks
from mixtura.io.tables.totals import Earlier, TotalRows

# The kinds of note that the user should look at.
_DOUBTS = {"encoding", "sheet", "same_names", "decimal_marks", "vague_dates", "percent"}
_LONG, _THREADS = 20_000, 4


class Table:
    """For callers that report on rows or write them out again.

    Attributes
    ----------
    name : str
        The file, for messages.
    frame : pandas.DataFrame
        Every column. One that `check` would refuse is there as text.
    rows : ndarray
        For each row, its line in the file or its number in the sheet, from 1.
    units : dict
        What stood beside or above the numbers of a column, such as "$" or "kg".
    notes, doubts : list of Finding
        What was decided, and what the user should look at.
    decimals : dict
        For `Like`.
    separator, decimal : str
        How to write a text file that resembles this one.
    """

    def __init__(
        self, name: str, grid: Grid, options: Options, like: Like, earlier: Earlier | None = None
    ) -> None:
        self.name, self._options, self._like = name, options, like
        if not len(grid.rows):
            raise TableError("It has no rows of data.")
        self._positions = _name_columns(grid, like)
        for setting in ("text", "numbers"):
            for column in (x for x in getattr(options, setting) if x not in self._positions):
                fact = f"{setting} names {column!r}, but there is no such column."
                raise TableError(fact, suggestion(column, self._positions))
        self._interpret(grid)
        if options.footer != 0 and not grid.is_typed:
            self._leave_out_asides(earlier)
        self.decimals = {grid.separator: min(grid.decimals)} if len(grid.decimals) == 1 else {}
        self.decimal = options.decimal or self.decimals.get(grid.separator, ".")
        self.separator = ";" if self.decimal == "," or grid.separator == ";" else ","

    def check(self, columns: Iterable[str] | None = None) -> None:
        """Raise for the first of these columns (by default, of all) that could not be read."""
        for name in self._positions if columns is None else columns:
            if name in self.refusals:
                raise self.refusals[name]

    def place(self, position: int) -> str:
        """``line 14`` or ``row 14 of sheet 'Data'``, for the row at this position from 0."""
        return self._grid.place(self.rows[position])

    def verbatim(self) -> pd.DataFrame:
        """The frame with each cell as the file spells it: ``007``, ``$5.10``, ``NA``."""
        columns = self._grid.verbatim(list(self._positions.values()))
        return side_by_side(zip(self._positions, columns, strict=True))

    def _leave_out_asides(self, earlier: Earlier | None) -> None:
        """Without their words, a column may turn out to hold numbers, so each round reads anew."""
        while found := find_remarks(self.frame, self.rows):
            self._interpret(self._grid.without(found, "remarks", "remarks"))
        lines: list[int] = []
        while found := TotalRows(self.frame, earlier).find(self._grid, were_found=bool(lines)):
            lines += self.rows[found].tolist()
            self._interpret(self._grid.without(found, "totals", "totals or means"))
        if earlier:
            earlier.add(self.frame, n_recent=int((self.rows > max(lines, default=0)).sum()))

    def _interpret(self, grid: Grid) -> None:
        options, positions, levels = self._options, self._positions, self._like.levels
        interpreter = Interpreter(grid, options, self._like)
        numeric = {*options.numbers, *(name for name in levels if levels[name] is None)}
        textual = {
            name: [level for level in known if isinstance(level, str)]
            for name, known in levels.items()
            if name in positions and known and all(isinstance(level, str) for level in known)
        }
        whole = {j for j, dtype in enumerate(grid.cells.dtypes) if dtype.kind == "i"}
        ready = set() if options.missing else whole | fractional(grid.cells)
        columns = {name: grid.cells[j] for name, j in positions.items() if j not in ready}
        as_read = dict(columns)
        wanted = [*textual, *options.text, *(options.numbers if grid.is_typed else ())]
        wanted = [
            x for x in wanted if grid.is_typed or x not in columns or columns[x].dtype.kind in "if"
        ]
        columns |= zip(wanted, grid.verbatim([positions[name] for name in wanted]), strict=True)

        texts = {}
        for name, column in columns.items():
            if column.dtype.kind in "if":
                columns[name] = interpreter.tidy(column)
            elif name in wanted or not grid.is_typed:
                texts[name] = column
            elif options.missing:
                columns[name] = column.mask(column.isin(options.missing))

        def typed(cells: Cells) -> pd.Series:
            if (name := cells.name) in options.text:
                return interpreter.as_told(cells, textual.get(name, ()))
            if name in textual:
                return interpreter.words(cells, textual[name])
            return interpreter.numbers(cells) if name in numeric else interpreter.guess(cells)

        self.refusals: dict[str, TableError] = {}
        refused = []
        for cells in _cells_of({x: texts[x] for x in sorted(texts, key=positions.__getitem__)}):
            try:
                columns[cells.name] = typed(cells)
            except TableError:
                refused.append(cells)
        for cells in refused:  # a later column may have settled a decimal mark
            try:
                columns[cells.name] = typed(cells)
            except TableError as error:
                self.refusals[cells.name] = TableError(f"{self.name}:", *error.args)
                columns[cells.name] = cells.text({""})
        changed = {positions[name]: x for name, x in columns.items() if x is not as_read.get(name)}
        frame = with_columns(grid.cells, changed)[list(positions.values())]
        self._grid, self.rows, self.frame = grid, grid.rows, frame.set_axis(list(positions), axis=1)
        above = {name: grid.units[j] for name, j in positions.items() if j in grid.units}
        self.units = above | interpreter.units
        notes = grid.notes + interpreter.notes + self._percent_notes()
        self.notes = [note for note in notes if note.kind not in _DOUBTS]
        self.doubts = [note for note in notes if note.kind in _DOUBTS]

    def _percent_notes(self) -> list[Finding]:
        """A sheet holds 60% as 0.6 and its CSV as 60%, so the fit and new rows may differ."""
        notes = []
        for name in self._like.levels.keys() & self._positions.keys():
            had_sign = self._like.units.get(name) == "%"
            if (self.units.get(name) == "%") == had_sign or name in self._options.numbers:
                continue
            fact = f"Column {name!r} has % either here or in the fit, but not in both."
            column = self.frame[name]
            if had_sign and column.dtype.kind == "f" and 0 < column.abs().max() <= 1:
                scale = "The fit took 60% for 60, so multiply shares such as 0.6 by 100."
                remedy = advice("If these are percentages already, pass", "numbers", [name])
                self.refusals[name] = TableError(f"{self.name}:", fact, scale, remedy)
            else:
                notes.append(Finding("percent", fact, "Check its scale: 60% is 60.", column=name))
        return notes


def _cells_of(texts: dict[str, pd.Series]) -> Iterator[Cells]:
    """Long columns are hashed a few at a time, on threads."""
    if len(texts) < 2 or len(next(iter(texts.values()))) < _LONG:
        yield from map(Cells, texts, texts.values())
        return
    names = iter(texts)
    with ThreadPoolExecutor(_THREADS) as pool:
        while some := list(islice(names, _THREADS)):
            yield from pool.map(Cells, some, map(texts.get, some))


def _name_columns(grid: Grid, like: Like) -> dict[str, int]:
    """A distinct name for each column's position. Those with no name and no cells are left out."""
    names = [" ".join(unicodedata.normalize("NFC", name).split()) for name in grid.names]
    if absent := {_bare(name): name for name in like.levels.keys() - set(names)}:
        names = [name if name in like.levels else absent.pop(_bare(name), name) for name in names]
    kept = [j for j, name in enumerate(names) if name or not _is_empty(grid.cells[j])]
    taken, repeats, positions = set(names), dict.fromkeys(names, 1), {}
    for count, j in enumerate(kept, start=1):
        name = stem = names[j] or f"x{count}"
        while name in positions or (name != names[j] and name in taken):
            repeats[stem] = repeats.get(stem, 1) + 1
            name = f"{stem}_{repeats[stem]}"
        if names[j] and name != stem:
            fact = f"Several columns are named {stem!r}. Column {count} is {name!r}."
            grid.notes.append(Finding("same_names", fact, column=name))
        positions[name] = j
    if not positions:
        raise TableError("It is empty.")
    return positions


def _bare(name: str) -> str:
    return re.sub("[ _]", "", name.casefold())


def _is_empty(column: pd.Series) -> bool:
    return bool((column.isna() | column.isin([""])).all())
