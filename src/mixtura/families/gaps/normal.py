"""A joint normal distribution of values with gaps. Values are (p, n), one variable to a line."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mixtura.data.source import Source
from mixtura.families.linalg import apply, outer, whiten

SHARED_CELLS = 4096  # a pattern's rows are not each given a copy of a covariance beyond this
LEAST_VARIANCE = 1e-9  # of a standardised variable, given all the others
MOST_STEPS, FEWEST_STEPS = 200, 30
CHEAP_VARIABLES = 100  # beyond which a step of EM is dear
TOLERANCE = 0.02  # for a step of EM, in standard errors


class Patterns(NamedTuple):
    """Rows that each lack h variables, in g patterns."""

    rows: np.ndarray  # (m,)
    pattern: np.ndarray  # (m,)
    hidden: np.ndarray  # (g, h), rising

    @property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """An index of the gaps, which picks (m, h) values."""
        return self.hidden[self.pattern], self.rows[:, None]

    def times(self, matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Each row's vector (m, h) times the symmetric matrix (g, h, h) of its pattern."""
        if len(matrices) == 1:
            return vectors @ matrices[0]
        return apply(matrices[self.pattern], vectors)


def _by_pattern(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order that brings the equal columns of a mask together, and the first of each in it."""
    bits = np.packbits(gaps, axis=0)
    order = np.lexsort(bits)
    bits = bits[:, order]
    return order, np.r_[True, (bits[:, 1:] != bits[:, :-1]).any(axis=0)]


def distinct_patterns(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct columns (d, g) of a mask (d, n), and which of them each column (n,) is."""
    order, is_first = _by_pattern(gaps)
    which = np.empty(len(order), np.intp)
    which[order] = np.cumsum(is_first) - 1
    return gaps[:, order[is_first]], which


def patterns(gaps: np.ndarray, *, apart: bool = False) -> list[Patterns]:
    """The rows with `gaps` (p, n), in few batches, or else with each pattern `apart`."""
    rows = np.flatnonzero(gaps.any(axis=0))
    if not len(rows):
        return []
    order, is_first = _by_pattern(gaps[:, rows])
    rows = rows[order]
    pattern, masks = np.cumsum(is_first) - 1, gaps[:, rows[is_first]].T
    sizes = masks.sum(axis=1)
    alone = apart | (np.bincount(pattern) * sizes**2 > SHARED_CELLS)
    batch = np.where(alone, -1 - np.arange(len(sizes)), sizes)[pattern]
    order = np.argsort(batch, kind="stable")
    found = []
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(batch[order])) + 1, len(rows)]):
        own, within = np.unique(pattern[order[start:stop]], return_inverse=True)
        hidden = masks[own].nonzero()[1].reshape(len(own), -1)
        found.append(Patterns(rows[order[start:stop]], within, hidden))
    return found


def precision_of(covariance: np.ndarray) -> np.ndarray:
    whitener = whiten(covariance, LEAST_VARIANCE)[0]
    return whitener.T @ whitener


def covariances(precision: np.ndarray, batch: Patterns) -> np.ndarray:
    """Of the hidden variables given the others, (g, h, h)."""
    return np.linalg.inv(precision[batch.hidden[:, :, None], batch.hidden[:, None, :]])


def fill(
    values: np.ndarray, mean: np.ndarray, precision: np.ndarray, batches: list[Patterns]
) -> list[np.ndarray]:
    """Put conditional means in the gaps, in place, and return each batch's `covariances`."""
    centred = values - mean[:, None]
    for batch in batches:
        centred[batch.cells] = 0
    pull, found = precision @ centred, [covariances(precision, batch) for batch in batches]
    for batch, covariance in zip(batches, found, strict=True):
        cells = batch.cells
        values[cells] = mean[cells[0]] - batch.times(covariance, pull[cells])
    return found


@dataclass(frozen=True)
class Sums:
    """Σ w, Σ w z and Σ w z zᵀ. Values are standardised, so these do not cancel."""

    weight: float
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> "Sums":
        return cls(float(weights.sum()), values @ weights, (values * weights) @ values.T)

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.weight + other.weight, self.first + other.first, self.second + other.second
        )

    def moments(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance. `column` says of which column each variable is.

        Correlations between columns are shrunk, by as much as few rows for many variables need.
        """
        mean, trust = self.first / self.weight, self.weight / (self.weight + _prior_rows(self))
        covariance = self.second / self.weight - outer(mean, mean)
        return mean, covariance * np.where(column[:, None] == column, 1, trust)

    @property
    def optimism(self) -> float:
        """How much larger conditional variances are in new rows than in these."""
        rows, size = self.weight + _prior_rows(self), len(self.first)
        return (rows + size) / max(rows - size, rows / 2)


def _prior_rows(sums: Sums) -> float:
    return max(0.1, len(sums.first) ** 2 / max(sums.weight, 1))


class Incomplete(NamedTuple):
    """A block, as EM reads it."""

    complete: Sums
    values: np.ndarray  # of the rows with gaps
    weights: np.ndarray
    batches: list[Patterns]

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> "Incomplete":
        gaps = np.isnan(values)
        whole = ~gaps.any(axis=0)
        complete = Sums.of(values[:, whole], weights[whole])
        return cls(complete, values[:, ~whole], weights[~whole], patterns(gaps[:, ~whole]))

    def expected(self, mean: np.ndarray, precision: np.ndarray) -> Sums:
        values = self.values.copy()
        found = fill(values, mean, precision, self.batches)
        sums = Sums.of(values, self.weights)
        for batch, covariance in zip(self.batches, found, strict=True):
            weight = np.bincount(batch.pattern, self.weights[batch.rows])
            cells = batch.hidden[:, :, None], batch.hidden[:, None, :]
            np.add.at(sums.second, cells, weight[:, None, None] * covariance)
        return self.complete + sums


def most_steps(n_variables: int) -> int:
    """Where a column is mostly gaps, EM creeps for hundreds of steps that predict no better."""
    dearness = max(n_variables / CHEAP_VARIABLES, 1) ** 2
    return max(int(MOST_STEPS / dearness), FEWEST_STEPS)


def expected_sums(blocks: Source, column: np.ndarray) -> Sums:
    """The sums that the `Incomplete` blocks would have without gaps, by EM."""
    mean, covariance = np.zeros(len(column)), np.eye(len(column))
    for _ in range(most_steps(len(column))):
        step = partial(Incomplete.expected, mean=mean, precision=precision_of(covariance))
        [sums] = blocks.reduce([step])
        before, (mean, covariance) = np.vstack([mean, covariance]), sums.moments(column)
        change = np.abs(np.vstack([mean, covariance]) - before).max()
        if change < TOLERANCE / np.sqrt(max(sums.weight, 1e4)):
            break
    return sums
