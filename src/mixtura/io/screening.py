"""Which columns should not go into a model unless the user asks for them.

Values decide first. A name counts only where the values could be what it says.
"""

import re
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mixtura.data.cells import NUMERIC, TIMES
from mixtura.data.identifiers import FEWEST_AMOUNTS, IDENTIFIER, spaced, written_as
from mixtura.data.levels import MAX_LEVELS
from mixtura.io.tables.cells import DATE, MISSING_NUMBER

# These match a `spaced` name.
_COUNTER = re.compile(
    r"(\b(no|num|number|code|key|index|idx|row|obs|case|record|serial|subject|patient|participant)"
    r"|id|nr|nummer)$"
)
_TELEPHONE = re.compile(r"\b(\w*phone|tel|tel[eé]fono?|mobile|fax)\b")
_MOMENT = re.compile(
    r"(date|datum|time ?stamp|\b(day|dob|dt|ts|at|on|since|created|updated|modified|joined))$"
    r"|^(date|dt|fecha|datum)\b"
)
_MEASURE = re.compile(
    r"\b([xytnk]|per|(time|year|month|week|day|hour|minute|second|period|step|age|dose|level|rank"
    r"|score|count|size|length|depth|height|weight|distance|temperature|price|trial|epoch|cycle"
    r"|income|salary|wage|cost|amount|value|revenue|sale|total|population)s?)\b"
)
_CALENDAR = {"year": range(1800, 2101), "month": range(1, 13), "day": range(1, 32)}
_ROUNDING = 0.05  # in standard deviations: how far a rounded copy may lie from its original
_DATES = "it holds dates or times"
_IDENTIFIES = "it looks like an identifier"


def unfit_columns(frame: pd.DataFrame) -> dict[str, str]:
    """The columns to leave out unasked, each with a reason that can follow "because"."""
    reasons = {name: _reason(spaced(name), column) for name, column in frame.items()}
    reasons |= dict.fromkeys(_parts_of_date(frame), "it is part of a date")
    return {name: reason for name, reason in reasons.items() if reason}


def unfit_in_sample(head: pd.DataFrame, sample: pd.DataFrame) -> dict[str, str]:
    """`unfit_columns` for a table of which only the first rows and a sample are at hand.

    Row numbers show only in adjacent rows, and a column may be empty only at the start.
    """
    return unfit_columns(head[sample.columns].dropna(axis=1, how="all")) | unfit_columns(sample)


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


def numbers_in_text(frame: pd.DataFrame) -> list[str]:
    """The columns of measurements that another reader left as text, over a dash or a slip."""

    def holds_numbers(name: str, column: pd.Series) -> bool:
        if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
            return False
        cells = column.dropna()
        if not all(isinstance(cell, str | Real) for cell in cells.iloc[:FEWEST_AMOUNTS]):
            return False
        texts = cells.astype(str).drop_duplicates().str.strip()
        return written_as(texts[~texts.isin(MISSING_NUMBER)].array, name) == "amounts"

    return [name for name, column in frame.items() if holds_numbers(name, column)]


def text_as_numbers(column: pd.Series) -> pd.Series:
    """A cell that is neither a number nor a mark for a gap stays as it is, to be refused."""
    cells = column.astype(object).map(lambda cell: cell.strip() if isinstance(cell, str) else cell)
    values = pd.to_numeric(cells, errors="coerce").astype(float)
    unread = values.isna() & cells.notna() & ~cells.isin(MISSING_NUMBER)
    return values.astype(object).mask(unread, cells) if unread.any() else values


def _parts_of_date(frame: pd.DataFrame) -> list[str]:
    """A day alone may be a duration. Beside a month, it is a date in several columns."""
    found = {
        part: name
        for name, column in frame.select_dtypes("number").items()
        if (part := str(name).lower()) in _CALENDAR and column.dropna().isin(_CALENDAR[part]).all()
    }
    return list(found.values()) if {"month", "day"} <= found.keys() else []


def _reason(name: str, column: pd.Series) -> str | None:
    values = column.dropna()
    if values.empty:
        return "it is empty"
    kind = pd.api.types.infer_dtype(values)
    if kind.startswith(TIMES):
        return _DATES
    if kind in ("categorical", "boolean"):
        return None
    if kind == "string":
        return _text_reason(name, values)
    if kind not in NUMERIC:
        is_slip = written_as(values.astype(str).unique(), name) == "amounts"  # the fit names it
        return None if is_slip else "it holds neither numbers nor text"
    numbers = values.to_numpy(float)
    is_whole = bool(np.isfinite(numbers).all() and (numbers == np.floor(numbers)).all())
    if _are_dates(name, numbers, is_whole):
        return _DATES
    return _integer_reason(name, numbers) if is_whole else None


def _text_reason(name: str, values: pd.Series) -> str | None:
    levels = values.unique()
    sample = list(levels[:200])
    if 2 * sum(bool(DATE.fullmatch(level)) for level in sample) > len(sample):
        return _DATES
    n_digits = np.median([sum(map(str.isdigit, level)) for level in sample])
    are_codes = len(levels) > 20 or (len(levels) > 2 and n_digits > 0)
    if (are_codes and IDENTIFIER.search(name)) or (n_digits > 6 and _TELEPHONE.search(name)):
        return _IDENTIFIES
    if n_digits > 3 and len(levels) > 20 and _COUNTER.search(name):
        return _IDENTIFIES
    if written_as(levels, name) == "codes":
        return _IDENTIFIES
    hardly_repeats = len(levels) == len(values) > 2 or len(levels) > max(20, len(values) / 2)
    if not hardly_repeats and len(levels) <= MAX_LEVELS:
        return None
    if np.mean([len(level.split()) for level in sample]) > 3:
        return "it is free text"
    if hardly_repeats:
        return "its values hardly repeat, like names or identifiers"
    return f"it has {len(levels):,} different values, too many for categories"


def _integer_reason(name: str, numbers: np.ndarray) -> str | None:
    low, high, n, n_levels = numbers.min(), numbers.max(), len(numbers), len(pd.unique(numbers))
    if low < 0 or (high < 3 and n > 3):
        return None
    if IDENTIFIER.search(name) or (low > 1e6 and _TELEPHONE.search(name)):
        return _IDENTIFIES
    if n < 5 or _MEASURE.search(name):
        return None
    is_counter, is_rising = bool(_COUNTER.search(name)), bool((np.diff(numbers) > 0).all())
    starts_a_count = low in (0, 1) or (n >= 20 and re.fullmatch("10{2,}[01]", f"{low:.0f}"))
    if high - low == n - 1 == n_levels - 1 and (starts_a_count or is_counter):
        return "it only numbers the rows" if is_rising or n >= 20 else None
    # Amounts this large vary in length; account and telephone numbers do not.
    digits = len(f"{low:.0f}") if len(f"{low:.0f}") == len(f"{high:.0f}") else 0
    is_dense = n_levels == n and high - low < 2 * n
    is_code = (is_counter and (digits >= 5 or is_dense)) or (digits >= 12 and n_levels >= 20)
    return _IDENTIFIES if is_code else None


def _are_dates(name: str, numbers: np.ndarray, is_whole: bool) -> bool:
    """Whether all are like 20240131 or 202401, or count days or seconds as machines do."""
    low, high = numbers.min(), numbers.max()
    if is_whole and (190001 <= low <= high <= 210012 or 19000101 <= low <= high <= 21001231):
        month, day = (numbers // 100 % 100, numbers % 100) if low > 1e7 else (numbers % 100, 1)
        in_a_year = 53 if "week" in name else 12
        if np.all((month >= 1) & (month <= in_a_year) & (day >= 1) & (day < 32)):
            return True
    if _MOMENT.search(name) and "per" not in name.split():
        return bool(low > 10_000 and (high < 80_000 or low > 1e8))
    # Under another name, only a recent span counts: from 2010 to 2030.
    spans = [(1.26e9 * scale, 1.9e9 * scale) for scale in (1, 1e3, 1e6, 1e9)]
    spans += [(40_179, 47_483)] * (is_whole and len(numbers) >= 20)
    is_apt = len(numbers) >= 10 and (not _MEASURE.search(name) or name.endswith("time"))
    return is_apt and low < high and any(first <= low and high <= last for first, last in spans)
