"""What the text of one cell looks like: a number, a date, a missing value or a word."""

import re
from collections.abc import Iterable
from enum import Enum, auto

# fmt: off
MISSING_TEXT = frozenset({
    "", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "?", "\\N",
    "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!",
})
# fmt: on
# Among words these could be meant: "None" is a level of side effects, and "Na" is sodium.
MISSING_NUMBER = MISSING_TEXT | {"None", "none", "na", "Na", "NAN", "-nan", "Null", "."}

EXACT = 2**53  # the whole numbers below this survive as floats
OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " \u00a0\u202f\u2009'’"


def _number(mark: str) -> re.Pattern[str]:
    group = f"[{OTHER_MARK[mark]}{_SPACERS}]"
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
    digits = f"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    return re.compile(f"[-+−]?(?:{digits}(?:[eE][-+]?[0-9]+)?|[Ii]nf(?:inity)?|INF)")


NUMBER = {mark: _number(mark) for mark in OTHER_MARK}
_TO_PYTHON = {
    mark: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(other + _SPACERS))
    for mark, other in OTHER_MARK.items()
}

# A number with something attached: 5 kg, $5, 12%, <0.5, (3.2), 7-. Not 2nd, 12B or 5 Main Street.
_UNIT = r"(?:[%‰°€£$¥*-]|(?!(?:st|nd|rd|th)$)[a-zµμ]|\s[^\s\d])[^\s\d]{0,9}[23]?"
_AMOUNT = rf"[-+−]?[.,]?\d(?:[\d.,{_SPACERS}]{{0,30}}\d)?"
QUANTITY = re.compile(rf"\(?-?(?:[<>≤≥~]=?|[A-Z]{{0,2}}[$€£¥₹])?\s?{_AMOUNT}(?:\)|{_UNIT})?")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_CLOCK = r"\d{1,4}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[-+]\d\d:?\d\d))?"
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/]\d\d?[-/](?:\d\d){1,2}|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d",
    r"(?:19|20)\d\d(?:[-/](?:0[1-9]|1[0-2])|-?Q[1-4]|-W\d\d)|\d\d?/(?:19|20)\d\d",
    rf"(?:\d\d?[-. ]{{0,2}})?{_MONTH}[- ]?(?:\d\d?,? )?(?:\d\d){{1,2}}|\d\d?[- ]{_MONTH}",
)
DATE = re.compile(
    rf"(?:[a-z]{{3,9}}, )?(?:{'|'.join(_DAYS)})(?:(?:T|,? ){_CLOCK})?|{_CLOCK}", re.IGNORECASE
)


class Kind(Enum):
    MISSING = auto()
    NUMBER = auto()
    DATE = auto()
    QUANTITY = auto()
    TEXT = auto()


def kind_of(cell: str) -> Kind:
    if cell in MISSING_NUMBER:
        return Kind.MISSING
    if is_number(cell):
        return Kind.NUMBER
    if DATE.fullmatch(cell):
        return Kind.DATE
    return Kind.QUANTITY if QUANTITY.fullmatch(cell) else Kind.TEXT


def is_number(cell: str) -> bool:
    """Whether either decimal mark makes a number of it."""
    return bool(NUMBER["."].fullmatch(cell) or NUMBER[","].fullmatch(cell))


def fitting_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks under which every cell is a number or missing."""
    filled = [cell for cell in cells if cell not in MISSING_NUMBER]
    return {mark for mark, number in NUMBER.items() if all(map(number.fullmatch, filled))}


def proven_marks(columns: Iterable[Iterable[str]]) -> set[str]:
    """The decimal marks that some column needs."""
    return {mark for marks in map(fitting_marks, columns) if len(marks) == 1 for mark in marks}


def to_float(cell: str, mark: str | None = None) -> float:
    """A cell that is a number. Without a mark, the point is decimal where it can be."""
    mark = mark or ("." if NUMBER["."].fullmatch(cell) else ",")
    return float(cell.translate(_TO_PYTHON[mark]))
