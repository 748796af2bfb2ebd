"""Bagging: each member's rows and columns, and the answers of the members that left a row out."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixtura._text import counted
from mixtura._threads import Workers
from mixtura.data.schema import Values
from mixtura.trees.cart import amount
from mixtura.trees.sorted_rows import copies_of

LISTED_DRAWS = 10_000_000  # beyond this, draws are counted without being listed
MOST_COPIES = 10**9  # NumPy's limit for drawing without replacement


class Resampler(NamedTuple):
    """Draws a member's rows from its seed, so that no resample needs to be stored."""

    n_rows: int
    weight: np.ndarray | None  # None where every weight is 1
    size: int
    replace: bool
    unit: np.ndarray | None = None  # rows with the same code are drawn together
    grouped: bool = False
    repeatable: bool = True  # False where a model file has dropped the weights or the units

    @classmethod
    def of(
        cls,
        weight: np.ndarray,
        unit: np.ndarray | None,
        max_samples: float | None,
        *,
        replace: bool,
        leave_out: bool,
    ) -> "Resampler":
        n_copies = int(copies_of(weight).sum() if unit is None else unit.max() + 1)
        size = amount("max_samples", max_samples, n_copies, math.floor)
        if not replace:
            if size > max(n_copies, len(weight)):
                raise ValueError(
                    f"max_samples={size} is more than the {counted(n_copies, 'row')} that can be "
                    "drawn without replacement. Lower it, or set bootstrap=True."
                )
            if n_copies >= MOST_COPIES:
                raise ValueError(
                    f"The weights stand for {n_copies:,} rows, and the limit for drawing without "
                    f"replacement is {MOST_COPIES:,}. Scale them down, or set bootstrap=True."
                )
            size = min(size, n_copies)
            if leave_out and size == n_copies:
                raise ValueError(
                    "oob_score needs rows that are left out. Set bootstrap=True or max_samples."
                )
        uneven = None if (weight == 1).all() else weight
        return cls(len(weight), uneven, size, replace, unit, unit is not None)

    @property
    def echo(self) -> float:
        """How many copies in a resample count as one independent row."""
        if self.unit is not None:
            drawn_from = self.unit.max() + 1
        else:
            drawn_from = self.n_rows if self.weight is None else copies_of(self.weight).sum()
        return 1 + self.replace * self.size / drawn_from

    def without_rows(self) -> "Resampler":
        repeatable = self.repeatable and self.weight is None and self.unit is None
        return self._replace(weight=None, unit=None, repeatable=repeatable)

    def counts(self, seed: int) -> np.ndarray:
        """How often each row is drawn. Whole weights draw as the repeated rows would."""
        if not self.repeatable:
            raise ValueError("A model file holds no weights or groups, so these draws are lost.")
        rng = np.random.default_rng(seed)
        weight = np.ones(self.n_rows) if self.weight is None else self.weight
        if self.unit is not None:
            units = Resampler(self.unit.max() + 1, None, self.size, self.replace)
            return units.counts(seed)[self.unit] * copies_of(weight).astype(np.int64)
        if not self.replace:
            return rng.multivariate_hypergeometric(copies_of(weight).astype(np.int64), self.size)
        if self.size > LISTED_DRAWS:
            return rng.multinomial(self.size, weight / weight.sum())
        if self.weight is None:
            rows = (rng.random(self.size) * self.n_rows).astype(np.int64)
        else:
            ends = np.cumsum(weight)
            rows = np.searchsorted(ends, np.sort(rng.random(self.size)) * ends[-1], side="right")
        return np.bincount(rows, minlength=self.n_rows)

    def weights(self, counts: np.ndarray) -> np.ndarray:
        """The weights of a resample. Fractional ones steer only a draw of rows with replacement."""
        if self.weight is None or (self.replace and self.unit is None):
            return counts.astype(np.float64)
        return counts * self.weight / np.maximum(copies_of(self.weight), 1)


def draw_columns(width: int, max_features: float, seeds: list[int]) -> list[np.ndarray]:
    size = min(width, amount("max_features", max_features, width, math.floor))
    if size == width:
        return [np.arange(width)] * len(seeds)
    generators = (np.random.default_rng([seed, 1]) for seed in seeds)
    return [np.sort(rng.choice(width, size, replace=False)) for rng in generators]


def out_of_bag(
    output: Callable[[int, np.ndarray], np.ndarray],
    width: int,
    values: Values,
    resampler: Resampler,
    seeds: list[int],
    workers: Workers,
) -> np.ndarray:
    """Each row's mean ``output(member, x)`` over the members that did not draw it, or else NaN."""
    total, n_votes = np.zeros((len(values), width)), np.zeros(len(values))

    def left_out(member: int) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(resampler.counts(seeds[member]) == 0)
        x = np.ascontiguousarray(values[rows], dtype=np.float64)
        return rows, output(member, x) if len(rows) else total[:0]

    members = range(len(seeds))
    for start in members[:: workers.count]:  # a few at a time, to bound the memory
        for rows, answers in workers.map(left_out, members[start : start + workers.count]):
            total[rows] += answers
            n_votes[rows] += 1
    return total / np.where(n_votes > 0, n_votes, np.nan)[:, None]
