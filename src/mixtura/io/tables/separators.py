"""Which character parts the cells of a text table."""

import csv
import re
from collections import Counter

from mixtura.io.tables.cells import MISSING_NUMBER, amount_of, is_number
from mixtura.io.tables.grid import TableError, advice
from mixtura.io.tables.layout import Row, lower_half

SPACES = " "  # any run of spaces and tabs
GAPS = "  "  # two spaces or more, so that a cell may hold one
NONE = "\x1f"  # a table of one column

_NAMED = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";"}
_GAP = re.compile(rb"[ \t]{2,}|\t")


def choose_separator(head: bytes, given: str | None, decimal: str | None) -> str:
    """The user's separator, or the one that makes the most sense of the first lines."""
    if given is not None:
        given = _NAMED.get(given, given)
        if len(given) != 1 or not given.isascii() or given in '"\r\n\0':
            problem = f"The separator must be one ASCII character, 'tab' or 'space', not {given!r}."
            raise TableError(problem, advice("An example is", "separator", ";"))
        return _spacing(head) if given == SPACES else given

    splits = {mark: _split(head, mark) for mark in "\t;|," if mark.encode() in head}
    lower = {mark: lower_half(rows) for mark, rows in splits.items()}
    marks = [x for x in splits if 2 * sum(len(row) > 1 for row in lower[x]) >= len(lower[x]) > 0]
    if len(marks) > 1:  # the earlier of two equals wins
        marks.sort(key=lambda x: (-_digits(lower[x]), -_agreement(splits[x])))
    if marks and marks[0] != "\t" and not (marks[0] == "," and _commas_are_decimal(head, decimal)):
        return marks[0]
    spacing = _spacing(head)
    spaced = lower_half(rows := _split(head, spacing))
    if marks[:1] == ["\t"]:  # tabs may only line the columns up
        return spacing if _agreement(lower["\t"]) < _agreement(spaced) == len(spaced) else "\t"
    if 2 * sum(len(row) > 1 for row in spaced) <= len(spaced):
        return NONE
    # "New York" and "5 kg" are single cells, and stand under a single name.
    under_one_name = len(rows[0]) == 1 and not all(map(is_number, rows[:2][-1]))
    return spacing if spacing == GAPS or (_digits(spaced) and not under_one_name) else NONE


def regularise(data: bytes, separator: str) -> tuple[bytes, str]:
    """Aligned text, rewritten so that a CSV parser can take it, and the separator for that."""
    if separator not in (SPACES, GAPS):
        return data, separator
    data = b"\n".join(line.strip() for line in data.splitlines())
    if separator == SPACES:
        return data.replace(b"\t", b" "), " "
    return _GAP.sub(b"\t", data), "\t"


def _split(head: bytes, separator: str) -> list[Row]:
    data, delimiter = regularise(head, separator)
    lines = map(bytes.decode, data.splitlines())
    try:
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        return [row for row in rows if any(map(str.strip, row))]
    except csv.Error:  # a wide table is one overlong cell under the wrong separator
        return []


def _spacing(head: bytes) -> str:
    """GAPS where single spaces would cut words apart, else SPACES."""
    gapped, spaced = _split(head, GAPS), _split(head, SPACES)
    cells = [cell for row in lower_half(gapped) for cell in row if " " in cell]
    joins_numbers = any(all(map(is_number, cell.split())) for cell in cells)
    is_better = gapped != spaced and _agreement(gapped) >= max(_agreement(spaced), 1)
    return GAPS if is_better and not joins_numbers else SPACES


def _agreement(rows: list[Row]) -> int:
    """How many rows have the commonest number of cells, above one."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _digits(rows: list[Row]) -> int:
    """How much of the text falls into cells that are amounts."""
    return sum(len(x.number) for row in rows for cell in row if (x := amount_of(cell.strip())))


def _commas_are_decimal(head: bytes, decimal: str | None) -> bool:
    """Whether 5,1 is one number: alone under a name, or among numbers parted by spaces."""
    first, *rest = filter(None, (line.decode().split() for line in head.splitlines()))
    words = [word for row in rest for word in row if word not in MISSING_NUMBER]
    if not all(amount_of(word) for word in words if "," in word):
        return False
    if not any("," in word for word in first):
        return all(len(row) == len(first) for row in rest) or all(x.count(",") < 2 for x in words)
    return all(map(is_number, first)) and (decimal == "," or len(first) > 1)
