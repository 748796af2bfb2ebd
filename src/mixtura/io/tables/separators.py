"""Which character parts the cells of a text table."""

import csv
import re
from collections import Counter

from mixtura.io.tables.cells import MISSING_NUMBER, is_number
from mixtura.io.tables.grid import TableError, option

SPACES = " "  # any run of spaces and tabs
GAPS = "  "  # two spaces or more, so that a cell may hold one
NONE = "\x1f"  # a table of one column

_NAMED = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";"}
_GAP = re.compile(rb"[ \t]{2,}|\t")


def choose_separator(lines: list[bytes], given: str | None, decimal: str | None) -> str:
    """The user's separator, or the one that makes the most sense of the first lines."""
    lines = [line for line in lines if line.strip()]
    if given is not None:
        given = _NAMED.get(given, given)
        if len(given) != 1 or not given.isascii() or given in '"\r\n\0':
            raise TableError(
                f"The separator must be one ASCII character, 'tab' or 'space', not {given!r}. "
                f"An example is {option('separator', ';')}."
            )
        return _spacing(lines) if given == SPACES else given

    # Titles would mislead, so the lower half decides. The earlier of two equals wins.
    lower = lines[len(lines) // 2 :][-40:]
    splits = {mark: _split(lower, mark) for mark in "\t;|,"}
    scores = {
        mark: (_digits(rows), _agreement(_split(lines, mark)))
        for mark, rows in splits.items()
        if 2 * sum(len(row) > 1 for row in rows) >= max(len(rows), 1)
    }
    best = max(scores, key=scores.__getitem__, default=None)
    if best == "," and _commas_are_decimal(lines, decimal):
        best = None
    spacing = _spacing(lines)
    spaced = _split(lower, spacing)
    if best == "\t" and _agreement(splits["\t"]) < _agreement(spaced) == len(spaced):
        return spacing  # tabs that only line the columns up
    if best is not None:
        return best
    if 2 * sum(len(row) > 1 for row in spaced) <= len(spaced):
        return NONE
    if spacing == GAPS:
        return GAPS
    # "New York" and "5 kg" are single cells, and stand under a single name.
    top = _split(lines[:2], SPACES)
    under_one_name = len(top[0]) == 1 and not all(map(is_number, top[-1]))
    return SPACES if _digits(spaced) and not under_one_name else NONE


def regularise(data: bytes, separator: str) -> tuple[bytes, str]:
    """Aligned text, rewritten so that a CSV parser can take it, and the separator for that."""
    if separator not in (SPACES, GAPS):
        return data, separator
    data = b"\n".join(line.strip() for line in data.splitlines())
    return (
        (data.replace(b"\t", b" "), " ") if separator == SPACES else (_GAP.sub(b"\t", data), "\t")
    )


def _split(lines: list[bytes], separator: str) -> list[list[str]]:
    data, delimiter = regularise(b"".join(lines), separator)
    text = (line.decode() for line in data.splitlines())
    try:
        return list(csv.reader(text, delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # a wide table is one overlong cell under the wrong separator
        return []


def _spacing(lines: list[bytes]) -> str:
    """GAPS where single spaces would cut words apart, else SPACES."""
    gapped, spaced = _split(lines, GAPS), _split(lines, SPACES)
    cells = [cell for row in gapped[len(gapped) // 2 :] for cell in row if " " in cell]
    joins_numbers = any(all(map(is_number, cell.split())) for cell in cells)
    is_better = gapped != spaced and _agreement(gapped) >= max(_agreement(spaced), 1)
    return GAPS if is_better and not joins_numbers else SPACES


def _agreement(rows: list[list[str]]) -> int:
    """How many rows have the commonest number of cells, above one."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _digits(rows: list[list[str]]) -> int:
    """How much of the text falls into cells that are numbers."""
    return sum(len(cell) for row in rows for cell in map(str.strip, row) if is_number(cell))


def _commas_are_decimal(lines: list[bytes], decimal: str | None) -> bool:
    """Whether 5,1 is one number: alone under a name, or among numbers parted by spaces."""
    first, *rest = (line.decode().split() for line in lines)
    words = [word for row in rest for word in row if word not in MISSING_NUMBER]
    if not all(is_number(word) for word in words if "," in word):
        return False
    if not any("," in word for word in first):
        return all(len(row) == len(first) for row in rest) or all(
            is_number(word) and word.count(",") < 2 for word in words
        )
    return all(map(is_number, first)) and (decimal == "," or len(first) > 1)
