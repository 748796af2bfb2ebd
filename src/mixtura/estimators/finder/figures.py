"""Numbers as a person would write them."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np

from mixtura.estimators.finder.profile import SHARES, Measure

DIGITS = 3  # that a figure keeps, unless it takes more to tell it from its neighbours
YEAR = "\0year"  # in place of a unit: 1975 is neither rounded nor written 1,975
_OF_YEARS = re.compile(r"year(?!ly|s)|(?<![a-z])yr|birth|born|built", re.IGNORECASE)


def unit_of(column: str, units: Mapping[str, str]) -> str:
    return units.get(column, YEAR if _OF_YEARS.search(column) else "")


def is_money(unit: str) -> bool:
    return bool(unit) and unicodedata.category(unit[-1]) == "Sc"


def percent(share: float) -> str:
    """0% and 100% are kept for none and all."""
    if np.isnan(share):
        return ""
    if 1e-12 < share < 0.005 or 0.995 <= share < 1 - 1e-12:
        return "<1%" if share < 0.5 else ">99%"
    return f"{share:.0%}"


def figures(measure: Measure, unit: str) -> list[str]:
    """Each group's, and then the whole table's."""
    if measure.kind in SHARES:
        return list(map(percent, measure.values))
    return amounts(measure.values, unit)


def amounts(values: Sequence[float] | np.ndarray, unit: str = "") -> list[str]:
    """Values that are read side by side. They keep the digits in which they differ."""
    seen = [float(value) for value in values if np.isfinite(value)]
    low, high = min(seen, default=0.0), max(seen, default=0.0)
    if unit == YEAR and _is_year(low) and _is_year(high):
        return [f"{value:.0f}" if np.isfinite(value) else "" for value in values]

    def places(value: float) -> int:
        own = DIGITS - 1 - _magnitude(value) - (abs(value) < 1)
        if high - low > 1e-7 * abs(value):
            own = max(own, -_magnitude(high - low))
        # Near zero between two signs, further digits are noise.
        return min(own, max(DIGITS - 1 - _magnitude(high - low), 0)) if low < 0 < high else own

    def decimals(value: float) -> int:
        return len(np.format_float_positional(round(value, places(value))).partition(".")[2])

    most = max(map(decimals, seen), default=0)
    return [
        exactly(round(value, places(value)), unit, min(most, places(value)) * bool(value))
        if np.isfinite(value)
        else ""
        for value in map(float, values)
    ]


def exactly(value: float, unit: str = "", decimals: int = 0) -> str:
    """With at least so many decimals, a currency's sign before it, and any other unit after."""
    if unit == YEAR:
        return f"{value:.15g}" if _is_year(value) else exactly(value, "", decimals)
    digits, sign = f"{abs(value):,.15g}", "-" if value < 0 else ""
    if "e" not in digits and (decimals := max(decimals, len(digits.partition(".")[2]))) > 0:
        digits = f"{abs(value):,.{max(decimals, 2 * is_money(unit))}f}"
    if is_money(unit):
        return f"{sign}{unit}{digits}"
    return f"{sign}{digits}{' ' * (unit not in ('', '%'))}{unit}"


def _is_year(value: float) -> bool:
    return 1700 <= value <= 2200


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value))) if value else 0
