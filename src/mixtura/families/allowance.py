"""What a small sample does to Wald's intervals."""

from typing import NamedTuple

import numpy as np


class Allowance(NamedTuple):
    """Each part broadcasts to (terms, K). For one normal regression the intervals are then t's."""

    df: np.ndarray | float = np.inf
    stretch: np.ndarray | float = 1.0  # of a standard error; NaN withholds it
    shift: np.ndarray | float = 1.0  # the factor that takes the bias out of a positive estimate

    def padded(self, n_terms: int, n_components: int, further: int) -> "Allowance":
        """With whole arrays, and lines for `further` terms that need no allowance."""
        parts = [np.full((n_terms + further, n_components), plain) for plain in Allowance()]
        for part, own in zip(parts, self, strict=True):
            part[:n_terms] = own
        return Allowance(*parts)


def left_over(rows: np.ndarray, spent: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The degrees of freedom once `spent` coefficients are fitted to `rows`, and by how much their
    residuals understate a variance."""
    df = np.maximum(rows - spent, 1)
    return df, 1 + spent / df
