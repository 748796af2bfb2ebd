"""What a family tells of its variances, by which spikes are told from real components."""

from typing import NamedTuple

import numpy as np


class Spread(NamedTuple):
    """How narrow each component is along m measured coordinates, in their standard deviations."""

    sd: np.ndarray  # (K, m)
    at_floor: np.ndarray  # (K, m)


class Measures(NamedTuple):
    """Those m coordinates."""

    resolution: np.ndarray  # (m,) the smallest step between two values, in standard deviations
    seen: np.ndarray  # (m, n) the rows that bear on each
    labels: list[str]
    least_rows: int  # a component with no more distinct rows than this is too thinly carried
    exact_rows: int  # and one with fewer than this has no variance at all
    rounded: np.ndarray | bool = False  # (m,) whose variance has the floor of its rounding


def resolution(values: np.ndarray) -> np.ndarray:
    """For `Measures`, from standardised values (m, n)."""
    steps = np.diff(np.sort(values, axis=1), axis=1)
    return steps.min(axis=1, where=steps > 1e-12, initial=np.inf)
