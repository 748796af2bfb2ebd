"""Numbers as a person would write them."""

import math
import unicodedata
from collections.abc import Sequence

import numpy as np

from mixtura.estimators.finder.profile import SHARES, Measure

DIGITS = 3  # that a figure keeps, unless it takes more to tell it from its neighbours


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
    """Values that are read side by side. Years and the like keep the digits that differ."""
    seen = np.asarray(values)[np.isfinite(values)]
    span = float(np.ptp(seen)) if len(seen) else 0.0
    is_year = not unit and len(seen) and seen.min() >= 1800 and seen.max() <= 2100 and span < 100

    def rounded(value: float) -> str:
        if not np.isfinite(value) or is_year:
            return f"{value:.0f}" if np.isfinite(value) else ""
        places = DIGITS - 1 - _magnitude(value) - (abs(value) < 1)
        if span > 1e-9 * abs(value):
            places = max(places, min(-_magnitude(span), places + 5))
        return exactly(round(value, places), unit)

    return [rounded(float(value)) for value in values]


def exactly(value: float, unit: str = "") -> str:
    """With a currency's sign before it, and any other unit after."""
    digits, sign = f"{abs(value):,.12g}", "-" if value < 0 else ""
    if unit and unicodedata.category(unit[-1]) == "Sc":
        whole, _, cents = digits.partition(".")
        return f"{sign}{unit}{whole}.{cents}0" if len(cents) == 1 else f"{sign}{unit}{digits}"
    return f"{sign}{digits}{' ' * (unit not in ('', '%'))}{unit}"


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value))) if value else 0
