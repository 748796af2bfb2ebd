"""Encoded columns, of which a term is a product. They are data: nothing in them is run as code.

Each gives its values (n,) from the cells x (d, n), and NaN where a cell that it reads is a gap.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Number:
    """A numeric column as it is."""

    column: int

    @property
    def columns(self) -> set[int]:
        return {self.column}

    def values(self, x: np.ndarray) -> np.ndarray:
        return x[self.column]


@dataclass(frozen=True)
class Level:
    """1 where a column has this value, which for a category is a position among its levels."""

    column: int
    value: float

    @property
    def columns(self) -> set[int]:
        return {self.column}

    def values(self, x: np.ndarray) -> np.ndarray:
        return indicator(x[self.column], self.value)


Factor = Number | Level


@dataclass(frozen=True)
class Compound:
    """A term that is more than one column's number or level: the product of its factors."""

    name: str
    factors: tuple[Factor, ...]

    @property
    def columns(self) -> set[int]:
        return {column for factor in self.factors for column in factor.columns}

    def values(self, x: np.ndarray) -> np.ndarray:
        return np.prod([factor.values(x) for factor in self.factors], axis=0)


def indicator(cells: np.ndarray, value: float | np.ndarray) -> np.ndarray:
    return np.where(np.isnan(cells), np.nan, cells == value)
