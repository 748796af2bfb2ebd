"""The steps in which columns were recorded: whole numbers, cents, thirds of a rating.

Rounding to a step adds a variance of step² / 12. A component that is narrower than that has found
the grid, and not a group.
"""

from typing import NamedTuple

import numpy as np

from mixtura.data.dataset import Dataset, Moments
from mixtura.data.sample import draw

ROWS = 4096  # that are looked at
USUAL = 0.9  # the share of rows whose values set the step; the rest may be imputed or mistyped
FEWEST_USUAL = 4  # fewer values than this are heaps, and say nothing of the others
TIED = 2.0  # rows for each distinct value, from which a column is discrete even without a grid
SMALLEST_GAPS = 6  # of a column, that a fine step must divide
MOST_PARTS = 16  # into which it may cut the smallest


class Steps(NamedTuple):
    """0 for a column that shows no rounding."""

    x: np.ndarray
    y: float


def steps(data: Dataset) -> Steps:
    if Steps not in data.learnt:
        rows = draw(data, ROWS, 0, np.arange(0))
        # A drawn row stands for many, which is no sign of a tie.
        weights = rows.weights * min(1, ROWS / data.totals.n_rows)
        gaps = np.sort(np.diff(np.sort(rows.x, axis=1)), axis=1)
        x, tied = _fine_steps(gaps), (gaps == 0).any(axis=1) | (weights.max() >= TIED)
        x[tied] = np.maximum(x[tied], [step_of(values, weights) for values in rows.x[tied]])
        data.learnt[Steps] = Steps(x, 0.0 if rows.y is None else step_of(rows.y, weights))
    return data.learnt[Steps]


def least_variance(step: np.ndarray | float, moments: Moments) -> np.ndarray:
    """That of the rounding. A rare flag varies less than that, and gets half its own."""
    return np.minimum(np.square(step) / 12, moments.scale**2 / 2)


def _fine_steps(gaps: np.ndarray) -> np.ndarray:
    """A common divisor of each column's smallest gaps, which are sorted: cents that seldom tie."""
    gaps = np.pad(gaps, [(0, 0), (0, SMALLEST_GAPS)], constant_values=np.nan)
    places = (gaps == 0).sum(axis=1, keepdims=True) + np.arange(SMALLEST_GAPS)
    smallest = np.take_along_axis(gaps, places, axis=1)
    multiples = (smallest / smallest[:, :1])[..., None] * np.arange(1, MOST_PARTS + 1)
    divides = ((np.abs(multiples - np.rint(multiples)) < 1e-5) & (multiples < 1e6)).all(axis=1)
    return np.where(divides.any(axis=1), smallest[:, 0] / (divides.argmax(axis=1) + 1), 0)


def step_of(values: np.ndarray, weights: np.ndarray) -> float:
    """The smallest gap between the usual values, if they lie on its grid or are mostly ties."""
    order = np.argsort(values)[: len(values) - np.isnan(values).sum()]
    if len(order) < 2:
        return 0.0
    values = values[order]
    size = np.abs(values[1:]) + np.abs(values[len(values) // 2])
    firsts = np.flatnonzero(np.r_[True, np.diff(values) > 1e-14 * size])  # 0.1 + 0.2 is 0.3
    values, weights = values[firsts], np.add.reduceat(weights[order], firsts)
    heaviest = np.sort(weights)[::-1]
    enough = np.searchsorted(np.cumsum(heaviest), USUAL * weights.sum())
    usual = weights >= heaviest[min(max(enough, FEWEST_USUAL - 1), len(values) - 1)]
    gaps = np.diff(values[usual])
    if len(gaps) < 2:  # any two values lie on some grid
        return 0.0
    step = gaps[gaps < 1.2 * gaps.min()].mean()  # thirds may be written 0.33 and 0.67
    on_grid = len(gaps) >= FEWEST_USUAL and np.abs(gaps / step - np.rint(gaps / step)).max() < 0.02
    return float(step) if on_grid or weights.sum() >= TIED * len(values) else 0.0
