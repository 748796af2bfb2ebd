"""Encoded columns, of which a term is a product. They are data: nothing in them is run as code.

Each gives its values (n,) from the cells x (d, n), and NaN where a cell that it reads is a gap.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy.interpolate import BSpline

from mixtura import _rules as rules
from mixtura.data.schema import Schema

MOST_NESTED = 8

COMPARISONS: dict[str, np.ufunc] = {
    **{"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal},
    **{"==": np.equal, "!=": np.not_equal},
}
FUNCTIONS: dict[str, np.ufunc] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power},
    **{"log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p, "exp": np.exp},
    **{"sqrt": np.sqrt, "abs": np.abs, "sin": np.sin, "cos": np.cos, "asinh": np.arcsinh},
    **{"pmin": np.minimum, "pmax": np.maximum},
    **COMPARISONS,
}


class Factor:
    """What they share."""

    @property
    def inner(self) -> Iterator["Factor"]:
        return iter(())

    @property
    def columns(self) -> set[int]:
        return {column for each in self.inner for column in each.columns}

    def suits(self, schema: Schema) -> bool:
        """Whether the columns and levels that it reads are there."""
        return all(each.suits(schema) for each in self.inner)

    def values(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError


@dataclass(frozen=True)
class Number(Factor):
    """A numeric column as it is."""

    column: int

    def verify(self) -> None:
        rules.counts(self, "column")

    @property
    def columns(self) -> set[int]:
        return {self.column}

    def suits(self, schema: Schema) -> bool:
        return self.column < len(schema) and schema.levels[self.column] is None

    def values(self, x: np.ndarray) -> np.ndarray:
        return x[self.column]


@dataclass(frozen=True)
class Level(Factor):
    """1 where a category has the level at this position."""

    column: int
    level: int

    def verify(self) -> None:
        rules.counts(self, "column level")

    @property
    def columns(self) -> set[int]:
        return {self.column}

    def suits(self, schema: Schema) -> bool:
        return self.column < len(schema) and self.level < len(schema.levels[self.column] or ())

    def values(self, x: np.ndarray) -> np.ndarray:
        return indicator(x[self.column], self.level)


@dataclass(frozen=True)
class Call(Factor):
    """One of the `FUNCTIONS`. One of two arguments may be given more, from left to right."""

    function: str
    arguments: tuple[Factor | float, ...]

    def verify(self) -> None:
        rules.instance(self, "function", str)
        rules.require_of(self, "function", self.function in FUNCTIONS, "is not one of ours")
        sound = rules.is_list_of(self.arguments, Factor | float)
        sound = sound and min(len(self.arguments), 2) == FUNCTIONS[self.function].nin
        rules.require_of(self, "arguments", sound, "do not suit its function")

    @property
    def inner(self) -> Iterator[Factor]:
        return (each for each in self.arguments if isinstance(each, Factor))

    def values(self, x: np.ndarray) -> np.ndarray:
        function = FUNCTIONS[self.function]
        given: list[Any] = [
            each.values(x) if isinstance(each, Factor) else each for each in self.arguments
        ]
        if self.function in COMPARISONS:
            return np.where(np.isnan(given[0] + given[1]), np.nan, function(given[0], given[1]))
        return function(*given) if function.nin == 1 else reduce(function, given)


@dataclass(frozen=True)
class Polynomial(Factor):
    """The last of p[0] = 1 / norms[0], and
    p[k + 1] = ((argument - centers[k]) p[k] - norms[k] p[k - 1]) / norms[k + 1]."""

    argument: Factor
    centers: tuple[float, ...]
    norms: tuple[float, ...]

    def verify(self) -> None:
        sound = isinstance(self.argument, Factor) and _are_numbers(self.centers, self.norms)
        sound = sound and len(self.norms) == len(self.centers) + 1 <= 20 and min(self.norms) > 0
        rules.require(sound, "a polynomial is amiss")

    @property
    def inner(self) -> Iterator[Factor]:
        yield self.argument

    def values(self, x: np.ndarray) -> np.ndarray:
        at = self.argument.values(x)
        before, last = np.zeros_like(at), np.full_like(at, 1 / self.norms[0])
        for center, norm, next_norm in zip(self.centers, self.norms, self.norms[1:], strict=False):
            before, last = last, ((at - center) * last - norm * before) / next_norm
        return last


@dataclass(frozen=True)
class Spline(Factor):
    """A sum of B-splines. Beyond its knots it goes on as a straight line, where a cubic would
    soon be wild."""

    argument: Factor
    knots: tuple[float, ...]
    coefficients: tuple[float, ...]

    @property
    def degree(self) -> int:
        return len(self.knots) - len(self.coefficients) - 1

    def verify(self) -> None:
        sound = isinstance(self.argument, Factor) and _are_numbers(self.knots, self.coefficients)
        sound = sound and 0 < self.degree <= 5 and self.degree < len(self.coefficients)
        sound = sound and list(self.knots) == sorted(self.knots)
        sound = sound and self.knots[self.degree] < self.knots[-1 - self.degree]
        rules.require(sound, "a spline is amiss")

    @property
    def inner(self) -> Iterator[Factor]:
        yield self.argument

    def values(self, x: np.ndarray) -> np.ndarray:
        spline, at = BSpline(self.knots, self.coefficients, self.degree), self.argument.values(x)
        ends = self.knots[0], self.knots[-1]
        within, (first, last) = np.clip(at, *ends), spline(ends, nu=1)
        return spline(within) + (at - within) * np.where(at < within, first, last)


@dataclass(frozen=True)
class Compound(Factor):
    """A term that is more than one column's number or level: the product of its factors."""

    name: str
    factors: tuple[Factor, ...]

    def verify(self) -> None:
        rules.instance(self, "name", str)
        sound = rules.is_list_of(self.factors, Factor) and all(f.columns for f in self.factors)
        rules.require_of(self, "factors", sound and self.columns, "read no column")

    @property
    def inner(self) -> Iterator[Factor]:
        return iter(self.factors)

    def values(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return reduce(np.multiply, (factor.values(x) for factor in self.factors))


def indicator(cells: np.ndarray, value: float | np.ndarray) -> np.ndarray:
    return np.where(np.isnan(cells), np.nan, cells == value)


def _are_numbers(*lists: tuple[float, ...]) -> bool:
    return all(rules.is_list_of(each, float) and np.isfinite(each).all() for each in lists)
