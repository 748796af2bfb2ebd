"""Numbers that are the same to the last bit in any units. A long search amplifies that bit, through
starts that are nearly singular and ties between trials, until it finds other groups."""

import numpy as np

BITS = 26  # that are kept: about 8 digits, so that one cell in 10⁸ is rounded the other way


def unit_of(x: np.ndarray) -> float:
    """The size of a typical value."""
    sizes = np.abs(x[np.abs(x) > 0])
    return float(np.median(sizes)) if len(sizes) else 1.0


def in_unit(x: np.ndarray, unit: float) -> np.ndarray:
    """Values that lie close together far from 0, as times do, keep as many more bits."""
    values = np.unique(x[~np.isnan(x)])
    spread = unit_of(values - values[len(values) // 2]) if len(values) > 1 else unit
    bits = BITS + max(round(np.log2(unit / spread)), 0)
    fraction, exponent = np.frexp(x / unit)
    return np.ldexp(np.ldexp(fraction, bits).round(), exponent - bits)


def standardised(z: np.ndarray) -> tuple[np.ndarray, float]:
    """From its median, since units shift a logarithm, and with the unit that it is then in."""
    unit = unit_of(centred := z - np.median(z))
    return np.ldexp(np.ldexp(centred / unit, BITS).round(), -BITS), unit
