"""What a column of cells is: numbers, dates or text. A mixture of these is refused."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import filterfalse

import numpy as np
import pandas as pd

from mixtura._text import listing
from mixtura.data.identifiers import names_things, written_as
from mixtura.data.levels import MAX_LEVELS, folded
from mixtura.findings import Finding
from mixtura.io.tables.cells import (
    CURRENCY,
    DATE,
    EXACT,
    MISSING_NUMBER,
    MISSING_TEXT,
    NUMBER,
    OTHER_MARK,
    UNIT,
    amount_of,
    fitting_marks,
    is_number,
    is_whole,
    to_float,
)
from mixtura.io.tables.grid import Grid, Like, Options, TableError, advice, quoted

_SAMPLE = 2000  # distinct cells that show what a column is. With more, it holds no levels
_CODE = re.compile(r"(?=.*\d)\w[\w+/-]*")
_REGION = re.compile("(?!NO|OK|NA)[A-Z]{2}|APAC|EMEA")
_FULL_DATE = re.compile(r"^\d{4}[-/.]|[A-Za-z]{3}[-., \d]*\d{4}")
_SLASHED_DATE = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)[-/.] ?\d{4}")
_GENOTYPE = re.compile(r"(?:([A-Z])(?=[a-z])(?i:\1))+")  # Aa is neither AA nor aa


class Cells:
    """A column's text. Each distinct cell is looked at once."""

    def __init__(self, name: str, column: pd.Series) -> None:
        self.name, self.column = name, column
        self.codes, distinct = pd.factorize(column)
        self.spelled = distinct.tolist()
        self.distinct = list(map(str.strip, self.spelled))
        if not "".join(self.distinct).isascii():
            self.distinct = [unicodedata.normalize("NFC", cell) for cell in self.distinct]

    def filled(self, missing: Set[str]) -> list[str]:
        """The distinct cells that are not missing, in order of appearance."""
        return list(filterfalse(missing.__contains__, self.distinct))

    def spread(self, values: Sequence[object]) -> pd.Series:
        """The column, from a value for each distinct cell."""
        if values == self.spelled and self.column.dtype != object:
            return self.column
        return pd.Series(pd.Series(values).array.take(self.codes))

    def text(self, missing: Set[str]) -> pd.Series:
        if missing.isdisjoint(self.distinct):
            return self.spread(self.distinct)
        return self.spread([np.nan if cell in missing else cell for cell in self.distinct])

    def counts(self) -> Counter[str]:
        counts = Counter[str]()
        for cell, count in zip(self.distinct, np.bincount(self.codes).tolist(), strict=True):
            counts[cell] += count
        return counts


@dataclass
class Interpreter:
    """Gives the columns of one table their types, and keeps their units and its notes."""

    grid: Grid
    options: Options
    like: Like
    units: dict[str, str] = field(default_factory=dict)
    notes: list[Finding] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.missing = frozenset(self.options.missing)
        self.no_number = MISSING_NUMBER | self.missing

    def guess(self, cells: Cells) -> pd.Series:
        filled = cells.filled(self.no_number)
        if all(map(is_number, filled)) and (code := _lossy_number(filled)):
            remedy = advice("If it holds amounts, pass", "numbers", [cells.name])
            fact = f"is text, as numbers would not keep the digits of {quoted(code)}"
            self._note("digits", cells, fact, remedy)
            return cells.text(self.no_number)
        if filled and all(map(DATE.fullmatch, filled[:_SAMPLE])):
            return self._dates(cells, filled)
        if _holds_amounts(cells, filled):
            return self.numbers(cells)
        words = [cell for cell in filled[:16] if not is_number(cell)]
        if len(words) == 1 and 2 < len(filled) < 16:
            remedy = advice("If that means 'missing', pass", "missing", words)
            self._note("levels", cells, f"holds categories, as it has {quoted(words[0])}", remedy)
        return self.words(cells)

    def as_told(self, cells: Cells, known: Collection[str]) -> pd.Series:
        """Text, whatever it holds. Levels that a model would take for amounts are categorical."""
        column, levels = cells.text({"", *self.missing}), [*{*known, *cells.distinct}]
        repeats = len(levels) <= min(MAX_LEVELS, len(column) / 2)
        are_levels = repeats and not names_things(cells.name) and written_as(levels) == "amounts"
        return column.astype("category") if are_levels else column

    def numbers(self, cells: Cells) -> pd.Series:
        numbers, units = {}, dict[str, list[str]]()
        for cell in cells.filled(self.no_number):
            if not (amount := amount_of(cell)):
                remedy = advice("Correct it, or if it means 'missing', pass", "missing", [cell])
                raise self._error(cells, cell, "which is not a number.", remedy)
            numbers[cell] = amount.number
            if amount.number.strip("0.,"):  # zero is zero in any unit
                units.setdefault(_singular(amount.unit), []).append(cell)
        unit = self._unit(cells, units)
        mark = self._decimal_mark(cells, numbers, unit)
        if unit:
            self.units[cells.name] = unit
        values = [to_float(numbers[x], mark) if x in numbers else np.nan for x in cells.distinct]
        return self.tidy(cells.spread(values))

    def tidy(self, column: pd.Series) -> pd.Series:
        """Numbers with the user's missing marks taken out, as integers if all are whole."""
        if marks := [to_float(x) for x in self.missing if is_number(x)]:
            column = column.mask(column.isin(marks))
        values = column.to_numpy()
        fits = values.dtype.kind == "f" and is_whole(values) and (np.abs(values) < EXACT).all()
        return column.astype(np.int64) if fits else column

    def words(self, cells: Cells, known: Collection[str] = ()) -> pd.Series:
        """Text, in which each level has one spelling: the `known` one, or else the commonest."""
        # Beside EU or ZA, NA is North America or Namibia.
        meant = known or ["NA"] * any(map(_REGION.fullmatch, cells.distinct[:300]))
        missing = MISSING_TEXT.difference(meant) | self.missing
        if not known and (marks := missing.intersection(cells.distinct) - self.missing - {""}):
            fact = f"has {listing(map(repr, sorted(marks)))}, which was read as missing"
            self._note("missing", cells, fact, advice("To keep it, pass", "text", [cells.name]))
        elif not known and "NA" in cells.distinct and "NA" not in missing:
            remedy = advice("If it means 'missing', pass", "missing", ["NA"])
            self._note("missing", cells, "has 'NA', which was read as a code like the rest", remedy)
        if len(cells.distinct) > _SAMPLE or any(map(_GENOTYPE.fullmatch, cells.distinct)):
            return cells.text(missing)
        usual = cells.filled(missing)
        if len({*map(folded, usual)}) < len(usual):
            usual = [cell for cell, _ in cells.counts().most_common() if cell not in missing]
        spelling = {folded(level): level for level in reversed([*known, *usual])}
        changed = {x: spelling[folded(x)] for x in set(usual) - {*spelling.values(), *known}}
        if changed:
            pairs = listing((f"{quoted(x)} as {quoted(changed[x])}" for x in sorted(changed)), 4)
            remedy = advice("To keep them apart, pass", "text", [cells.name])
            self._note("spellings", cells, f"spells a level in several ways. Read {pairs}", remedy)
        return cells.spread([np.nan if x in missing else changed.get(x, x) for x in cells.distinct])

    def _unit(self, cells: Cells, found: dict[str, list[str]]) -> str:
        """The one unit of these cells. It may be left off some, or off all in a later file."""
        bare, earlier = found.pop("", []), self.like.units.get(cells.name, "")
        first, *others = sorted(found.values(), key=len, reverse=True) or [[]]
        unit = amount.unit if first and (amount := amount_of(first[-1])) else ""
        remedy = "Write every value in one unit."
        if others:
            raise self._error(cells, others[0][0], f"beside {quoted(first[0])}.", remedy)
        if unit and earlier and _singular(unit) != _singular(earlier):
            raise self._error(cells, first[0], f"but earlier rows were in {earlier!r}.", remedy)
        if unit and bare and not CURRENCY.match(unit) and (unit == "%" or len(bare) > len(first)):
            raise self._error(cells, first[0], f"beside the plain {quoted(bare[0])}.", remedy)
        return unit

    def _decimal_mark(self, cells: Cells, numbers: dict[str, str], unit: str) -> str:
        grid, given = self.grid, self.options.decimal
        marks = fitting_marks(numbers.values()) & set(given or ".,")
        if not marks:
            misfits = {
                mark: [cell for cell in numbers if not NUMBER[mark].fullmatch(numbers[cell])]
                for mark in given or ".,"
            }
            best = min(misfits, key=lambda mark: len(misfits[mark]))
            problem = f"which is no number where the decimal mark is {best!r}. Use one throughout."
            raise self._error(cells, misfits[best][0], problem)
        cell = next((cell for cell, x in numbers.items() if "." in x or "," in x), None)
        if cell is None:
            return "."
        mark = marks.pop() if len(marks) == 1 else self._likely_mark([*numbers.values()], unit)
        if mark is None:
            readings = " or ".join(sorted(f"{to_float(numbers[cell], x):.15g}" for x in ".,"))
            remedy = advice("Say which with", "decimal", ".", ",")
            raise self._error(cells, cell, f"which could be {readings}.", remedy)
        if grid.decimals - {mark} and not given:
            fact = f"was read with the decimal mark {mark!r}, as in {quoted(cell)}, unlike others"
            self._note("decimal_marks", cells, fact)
        grid.decimals.add(mark)
        return mark

    def _likely_mark(self, numbers: list[str], unit: str) -> str | None:
        """For a column in which every mark stands before three digits, as in 1,234."""
        known, separator = self.grid.decimals, self.grid.separator
        marked = [x for x in numbers if "." in x or "," in x]
        plain = {len(x) for x in numbers if x.isdecimal()}
        seen = "." if "." in marked[0] else ","
        # A sheet's true numbers have a point, whatever its text has.
        if len(known) == 1 and (separator or seen == ","):
            return min(known)
        may_group = separator == ";" or (separator != "," and 3 in plain) if separator else known
        if CURRENCY.match(unit) and all(x.endswith("00") for x in marked):
            return OTHER_MARK[seen]
        if seen == "." and (not may_group or known == {"."}):
            return "."
        # Decimals are either all written or cut short: 956 and 25,760 cannot both be decimal.
        is_grouped = plain and any(x.endswith("0") for x in marked)
        is_grouped = is_grouped or (3 in plain and (len(marked) > 2 or separator == ","))
        if (is_grouped or CURRENCY.match(unit)) and (separator, seen) != (";", ","):
            return OTHER_MARK[seen]
        return self.like.decimals.get(separator)

    def _dates(self, cells: Cells, filled: list[str]) -> pd.Series:
        if (dates := _parse_dates(filled)) is not None:
            is_filled = ~np.fromiter(map(self.no_number.__contains__, cells.distinct), bool)
            positions = np.where(is_filled, is_filled.cumsum() - 1, -1)[cells.codes]
            return pd.Series(dates.take(positions, allow_fill=True, fill_value=pd.NaT))
        fact = f"holds dates or times such as {quoted(filled[0])}, kept as text"
        self._note("vague_dates", cells, f"{fact} because they do not each name one certain day")
        return cells.text(self.no_number)

    def _note(self, kind: str, cells: Cells, fact: str, remedy: str = "") -> None:
        self.notes.append(Finding(kind, f"Column {cells.name!r} {fact}.", remedy, None, cells.name))

    def _error(self, cells: Cells, cell: str, *rest: str) -> TableError:
        position = np.argmax(cells.codes == cells.distinct.index(cell))
        place = self.grid.place(self.grid.rows[position])
        as_text = advice("If the column holds categories, pass", "text", [cells.name])
        is_free = cells.name not in self.like.levels
        start = f"Column {cells.name!r} has {quoted(cell)} in {place},"
        return TableError(start, *rest, as_text if is_free else "")


def _singular(unit: str) -> str:
    return unit if len(unit) < 2 else re.sub(r"(?<=\w\w)(e?s|en?)$", "", folded(unit))


def _lossy_number(numbers: list[str]) -> str | None:
    """Among whole numbers, one whose digits a float would not keep: 007, or a 19-digit id."""
    if not all(cell.removeprefix("-").isdecimal() for cell in numbers):
        return None
    return next((x for x in numbers if x[0] == "0" != x or abs(float(x)) >= EXACT), None)


def _holds_amounts(cells: Cells, filled: list[str]) -> bool:
    """Whether these are measurements, if with a slip among them, and not labels or codes."""
    filled, words = list(dict.fromkeys(filled[:_SAMPLE])), filled[:100]
    if len(words) == 100 and not any(map(amount_of, words)):
        return False
    amounts = {cell: amount for cell in filled if (amount := amount_of(cell))}
    if len({_singular(amount.unit) for amount in amounts.values() if amount.number != "0"}) > 1:
        amounts = {cell: x for cell, x in amounts.items() if not x.unit or UNIT.fullmatch(x.unit)}
    strays = [cell for cell in filled if cell not in amounts]
    if not strays or not amounts or len(strays) > max(20, len(amounts) / 10):
        return not strays
    counts = cells.counts()
    n_amounts, n_strays = (sum(counts[cell] for cell in part) for part in (amounts, strays))
    if len(amounts) <= len(strays) and n_amounts <= n_strays:
        return False
    if not all(amount.number.isdecimal() for amount in amounts.values()):
        return True
    codes = list(filter(_CODE.fullmatch, strays))
    are_levels = len(filled) <= min(15, len(cells.codes) / 2)
    if len(codes) > 1 or (codes and (_lossy_number(list(amounts)) or names_things(cells.name))):
        return False
    return not (are_levels and all(counts[x] > 1 or x in codes for x in strays))


def _parse_dates(cells: list[str]) -> pd.DatetimeIndex | None:
    """The moments that the cells name, or None where they are times of day or ambiguous."""
    has_zone = bool(re.search(r":\d\d.*(?:Z|UTC|[-+]\d\d:?\d\d)$", cells[0]))
    day_first, layout = False, "mixed"
    if _SLASHED_DATE.match(cells[0]):
        parts = list(filter(None, map(_SLASHED_DATE.match, cells)))
        day_first = any(part[2] == "." or int(part[1]) > 12 for part in parts)
        if len(parts) < len(cells) or day_first == any(int(part[3]) > 12 for part in parts):
            return None
        # Where all are alike, pandas takes the first one's layout, which is far quicker.
        layout = layout if len({cell.count(":") for cell in cells}) > 1 else ""
    elif not all(map(_FULL_DATE.search, cells)):
        return None
    with warnings.catch_warnings(action="ignore"), suppress(ValueError, OverflowError):
        return pd.to_datetime(cells, format=layout or None, dayfirst=day_first, utc=has_zone)
    return None
