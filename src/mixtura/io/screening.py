"""Which columns should not go into a model unless the user asks for them."""

import re
from typing import Any

import numpy as np
import pandas as pd

from mixtura.io.tables.cells import DATE

MOST_LEVELS = 1_000  # what a model accepts in a column of categories

# Words in a column's name. Values alone cannot tell an id from a sorted measurement.
_IDENTIFIER = re.compile(r"id|uuid|guid|zip|zipcode|postcode|phone|isbn|ssn|mrn|rownames?|unnamed")
_COUNTER = re.compile(
    r"no|nr|num|number|code|key|index|idx|row|obs|case|record|serial|subject|patient|participant"
)
_MOMENT = re.compile(r"day|date|datetime|timestamp|dob")
_MEASURE = re.compile(
    r"[xytnk]|(?:time|year|month|week|day|hour|minute|second|period|step|age|dose|level|rank|score"
    r"|count|size|length|depth|height|weight|distance|temperature|price|trial|epoch|cycle)s?"
)
_CALENDAR = {"year": range(1800, 2101), "month": range(1, 13), "day": range(1, 32)}
_ROUNDING = 0.05  # in standard deviations: how far a rounded copy may lie from its original
_DATES = "it holds dates or times"
_IDENTIFIES = "it looks like an identifier"


def unfit_columns(frame: pd.DataFrame) -> dict[str, str]:
    """The columns to leave out unasked, each with a reason that can follow "because"."""
    reasons = {name: _reason(_words(name), column) for name, column in frame.items()}
    reasons |= dict.fromkeys(_parts_of_date(frame), "it is part of a date")
    return {name: reason for name, reason in reasons.items() if reason}


def telltale_columns(frame: pd.DataFrame, successes: pd.Series, trials: Any) -> dict[str, str]:
    """The failures and the rate of success, which a table of counts often has beside them."""
    hits, total = (pd.to_numeric(each, errors="coerce") for each in (successes, trials))
    rate, why = hits / total, "which would give the target away"
    forms = [
        (total - hits, f"it is the trials less the target, {why}"),
        (rate, f"it is the target's share of the trials, {why}"),
        (100 * rate, f"it is the target's percentage of the trials, {why}"),
    ]
    return {
        name: reason
        for name, column in frame.select_dtypes("number").items()
        for form, reason in forms
        if (column - form).astype(float).abs().max() < _ROUNDING * form.astype(float).std()
    }


def _parts_of_date(frame: pd.DataFrame) -> list[str]:
    """A day alone may be a duration. Beside a month, it is a date in several columns."""
    found = {
        part: name
        for name, column in frame.select_dtypes("number").items()
        if (part := str(name).lower()) in _CALENDAR and column.dropna().isin(_CALENDAR[part]).all()
    }
    return list(found.values()) if {"month", "day"} <= found.keys() else []


def _words(name: object) -> list[str]:
    """``PassengerId`` as passenger, id."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name))
    return re.findall(r"[^\W_]+", spaced.lower()) or [""]


def _reason(words: list[str], column: pd.Series) -> str | None:
    values = column.dropna()
    if values.empty:
        return "it is empty"
    kind = pd.api.types.infer_dtype(values)
    if kind.startswith(("date", "time", "period")):
        return _DATES
    if kind in ("categorical", "boolean"):
        return None
    if kind == "string":
        return _text_reason(words, values)
    if kind not in ("integer", "floating", "mixed-integer-float", "decimal"):
        return "it holds neither numbers nor text"
    numbers = values.to_numpy(float)
    if "per" not in words and _MOMENT.fullmatch(words[-1]) and numbers.min() > 10_000:
        return _DATES  # counted in days or seconds, as spreadsheets and Unix do
    is_whole = np.isfinite(numbers).all() and (numbers == np.floor(numbers)).all()
    return _integer_reason(words, numbers) if is_whole else None


def _names_identifier(words: list[str]) -> bool:
    return any(_IDENTIFIER.fullmatch(word) for word in (words[0], words[-1]))


def _text_reason(words: list[str], values: pd.Series) -> str | None:
    levels = values.unique()
    sample = list(levels[:200])
    if 2 * sum(bool(DATE.fullmatch(level)) for level in sample) > len(sample):
        return _DATES
    if _names_identifier(words):
        return _IDENTIFIES
    hardly_repeats = len(levels) == len(values) > 2 or len(levels) > max(20, len(values) / 2)
    if not hardly_repeats and len(levels) <= MOST_LEVELS:
        return None
    if np.mean([len(level.split()) for level in sample]) > 3:
        return "it is free text"
    if hardly_repeats:
        return "its values hardly repeat, like names or identifiers"
    return f"it has {len(levels):,} different values, too many for categories"


def _integer_reason(words: list[str], numbers: np.ndarray) -> str | None:
    if _names_identifier(words):
        return _IDENTIFIES
    low, high, n = numbers.min(), numbers.max(), len(numbers)
    if _are_dates(numbers):
        return _DATES
    if n < 5 or any(map(_MEASURE.fullmatch, words)) or len(pd.unique(numbers)) < n:
        return None
    is_counter = bool(_COUNTER.fullmatch(words[-1]))
    is_rising = bool((np.diff(numbers) > 0).all())
    starts_a_count = low in (0, 1) or (n >= 20 and re.fullmatch("10{2,}[01]", f"{low:.0f}"))
    if high - low == n - 1 and (starts_a_count or is_counter) and (is_rising or n >= 20):
        return "it only numbers the rows"
    # Amounts this large vary in length; account and telephone numbers do not.
    digits = len(f"{low:.0f}") if low > 0 and len(f"{low:.0f}") == len(f"{high:.0f}") else 0
    if (is_counter and (digits >= 5 or high - low < 2 * n)) or (digits >= 12 and n >= 20):
        return _IDENTIFIES
    return None


def _are_dates(numbers: np.ndarray) -> bool:
    """Whether all are written like 20240131."""
    if numbers.min() < 1900_01_01 or numbers.max() > 2100_12_31:
        return False
    month, day = numbers // 100 % 100, numbers % 100
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())
