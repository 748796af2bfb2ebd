"""What the text of one cell looks like: a number, an amount, a date, a missing value or a word."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

# fmt: off
MISSING_TEXT = frozenset({
    "", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "?", "\\N", "#N/A",
    "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!", "#NV", "#WERT!", "#N/D", "#N/B",
})
# Among words these could be meant: "None" is a level of side effects, and "Na" is sodium.
MISSING_NUMBER = MISSING_TEXT | {
    "None", "none", "na", "Na", "NAN", "-nan", "Null", "n.a.", "N.A.", "k.A.", "unknown", "Unknown",
    "missing", "Missing", ".", "..", "...", "…", ":", "-", "--", "---", "–", "—", "−",
}
# fmt: on

EXACT = 2**53  # the whole numbers below this survive as floats
OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " \u00a0\u202f\u2009'’"


def _number(mark: str) -> re.Pattern[str]:
    group = f"[{OTHER_MARK[mark]}{_SPACERS}]"
    lakhs = "[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}|" * (mark == ".")
    whole = f"(?:[0-9]+|{lakhs}[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
    digits = f"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    return re.compile(f"[-+−]?(?:{digits}(?:[eE][-+]?[0-9]+)?|[Ii]nf(?:inity)?|INF)")


NUMBER = {mark: _number(mark) for mark in OTHER_MARK}
_NUMBERS = {  # parted by NUL. The plainest form comes first, for speed
    mark: re.compile(f"(?:-?[0-9]++(?:[{mark}][0-9]++)?+(?:\0|\\Z)|{number.pattern}(?:\0|\\Z))*+")
    for mark, number in NUMBER.items()
}
_TO_PYTHON = {
    mark: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(other + _SPACERS))
    for mark, other in OTHER_MARK.items()
}
_NARROWED = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # full-width forms

CURRENCY = re.compile(
    r"[A-Z]{0,3}[$¢£¥฿\u20a0-\u20c0￥円元원]|USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|SEK|NOK|DKK|ISK"
    r"|PLN|CZK|HUF|RON|BGN|RUB|UAH|TRY|INR|PKR|BDT|LKR|IDR|MYR|SGD|HKD|TWD|KRW|THB|PHP|VND|BRL|MXN"
    r"|ARS|CLP|COP|PEN|ZAR|NGN|KES|GHS|EGP|MAD|AED|SAR|QAR|ILS|zł|Kč|Ft|RM|lei|S/|R(?= |\d+[.,]\d)"
    r"|XOF|XAF|KZT|TZS|UGX|RSD|KWD|OMR|DZD|TND|NPR|UYU|(?:[Kk]r|S?Fr|R[sp]|KSh|руб|грн)\.?"
)
UNIT = re.compile(
    rf"{CURRENCY.pattern}|[%‰°℃].?|[gtmlshkKMLVW]|(?:[kMGT]?B|[kM]?Wh?|[kMG]?Hz|[hkM]?Pa|mmHg)"
    r"|(?i:[kmµμun]g|lbs?|oz|[kcmµμn]?m[23²³]?|mi|ft|in|yd|ha|[mcd]l|gal|ms|sec|min|hrs?|mph|kcal"
    r"|[mµμu]?mol|ppm|psi|bar|bn)(?:/\S+)?"
)
_AMOUNT = re.compile(
    rf"(?P<sign>[-+−–(\s]{{0,3}}(?:(?P<currency>{CURRENCY.pattern}|%)[-+−–(\s]{{0,20}})?)"
    rf"(?P<number>[.,]?[0-9](?:[0-9.,{_SPACERS}]{{0,30}}[0-9])?(?:[eE][-+]?[0-9]+)?)(?:[.,][-–])?"
    r"(?P<end>\)|-(?!\w))?(?P<gap>\s?)"
    r"(?P<unit>(?:sq|fl|cu)\.? \w+|[^\s\d().,:;_#+-][^\s\d()]{0,15}"
    r"(?:[23]|100 ?\w+| per \w+| [€$£])?)?(?P<last>\))?"
)
_MULTIPLES = {"k": "e3", "K": "e3", "m": "e6", "M": "e6", "mn": "e6", "B": "e9", "bn": "e9"}

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_CLOCK = r"-?\d{1,4}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[-+]\d\d:?\d\d))?"
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/]\d\d?[-/](?:\d\d){1,2}|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d",
    r"(?:19|20)\d\d(?:[-/](?:0[1-9]|1[0-2])|-?Q[1-4]|-W\d\d)|\d\d?/(?:19|20)\d\d",
    rf"(?:\d\d?[-. ]{{0,2}})?{_MONTH}[- ]?(?:\d\d?,? )?(?:\d\d){{1,2}}|\d\d?[- ]{_MONTH}",
)
DATE = re.compile(
    rf"(?:[a-z]{{3,9}}, )?(?:{'|'.join(_DAYS)})(?:(?:T|,? ){_CLOCK})?|{_CLOCK}", re.IGNORECASE
)
# How a comment or a footnote starts.
REMARK = re.compile(
    r"[#%]+\s|#\D+$|//|```|[*†‡©¹²³]|[(\[]?\w[)\]]\s|[^\d:：]{1,30}(?::\s|:$|：)"
    r"|(?i:sources?|notes?|quelle|f[uo]e?nte|bron|confidential|printed|exported|generated)\b"
)


class Form(Enum):
    MISSING = auto()
    NUMBER = auto()
    DATE = auto()
    AMOUNT = auto()
    TEXT = auto()


class Amount(NamedTuple):
    number: str  # with its sign, and with the marks that it had
    unit: str


def kind_of(cell: str) -> Form:
    if cell in MISSING_NUMBER:
        return Form.MISSING
    if is_number(cell):
        return Form.NUMBER
    if DATE.fullmatch(cell):
        return Form.DATE
    return Form.AMOUNT if amount_of(cell) else Form.TEXT


def is_number(cell: str) -> bool:
    """Whether either decimal mark makes a number of it."""
    return bool(NUMBER["."].fullmatch(cell) or NUMBER[","].fullmatch(cell))


def amount_of(cell: str) -> Amount | None:
    """``$(2,613.16)`` as -2,613.16 and $. None for 2nd, 12B, <0.5 or 5 Main Street."""
    if is_number(cell):
        return Amount(cell, "")
    if not (found := _AMOUNT.fullmatch(cell.translate(_NARROWED))):
        symbol = cell.strip("-– ")  # the accountant's zero is a currency and a dash
        return Amount("0", symbol) if symbol != cell and CURRENCY.fullmatch(symbol) else None
    sign, currency, number, end, gap, unit, last = found.groups("")
    is_code = unit in ("st", "nd", "rd", "th") or (unit.isascii() and unit.isupper() and not gap)
    if currency and unit in _MULTIPLES:
        number, unit = number + _MULTIPLES[unit], ""
    elif is_code and not UNIT.fullmatch(unit):
        return None
    if not is_number(number) or sign.count("(") != (end + last).count(")"):
        return None
    is_negative = end == "-" or not set(sign).isdisjoint("-−–(")
    return Amount("-" * is_negative + number, f"{currency} {unit}".strip())


def fitting_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks under which every cell is a number or missing."""
    filled = "\0".join(filterfalse(MISSING_NUMBER.__contains__, cells))
    return {mark for mark, numbers in _NUMBERS.items() if numbers.fullmatch(filled)}


def to_float(cell: str, mark: str | None = None) -> float:
    """A cell that is a number. Without a mark, the point is decimal where it can be."""
    mark = mark or ("." if NUMBER["."].fullmatch(cell) else ",")
    return float(cell.translate(_TO_PYTHON[mark]))


def is_whole(values: np.ndarray) -> bool:
    """Whether none has a fraction. The first few mostly tell."""
    parts = (values[:100], values) if values.dtype.kind == "f" else ()
    return not any((np.floor(part) < part).any() for part in parts)
