"""A table's columns as lines to regress on."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyvander
from scipy.stats import rankdata

from mixtura.data.schema import Schema
from mixtura.families.formula import Part

FEW_VALUES = 4  # a number with no more does not bend
SKEWED = 2.0  # how much further one tail of a column reaches than the other
# How far a logarithm's origin lies beyond the short end, as a share of the way to the middle.
REACH = 1.0, 0.3, 0.1, 0.03, 0.01


class Logarithm(NamedTuple):
    """Of the distance from an origin that lies beyond one end of a column. A new value that comes
    nearer to it than half way from that end counts as being there."""

    origin: float
    end: float
    unit: float = 1.0  # of the distance

    def __call__(self, x: np.ndarray) -> np.ndarray:
        distance = np.maximum((x - self.origin) * np.sign(self.end - self.origin), self._least)
        return np.log(distance / self.unit)

    @property
    def _least(self) -> float:
        return abs(self.end - self.origin) / 2

    def part(self, column: int, name: str) -> Part:
        sides: tuple[Part | float, ...] = Part.column(column), self.origin
        text = f"{name} {'-' if self.origin > 0 else '+'} {abs(self.origin):.5g}"
        if self.end < self.origin:
            sides, text = sides[::-1], f"{self.origin:.5g} - {name}"
        distance = Part("pmax", (Part("-", sides), self._least))
        if self.unit != 1:
            distance, text = Part("/", (distance, self.unit)), f"({text}) / {self.unit:.5g}"
        return Part("log", (distance,), text=f"log({text})")


def logarithms(x: np.ndarray) -> tuple[list[Logarithm], bool]:
    """Those that a column may enter by, and whether it is skewed."""
    x = x[~np.isnan(x)]
    below, above = np.diff(np.quantile(x, [0.02, 0.5, 0.98]))
    end = x.max() if below > SKEWED * above else x.min()
    way = np.median(x[x != end]) - end
    logs = [Logarithm(float(end - share * way), float(end)) for share in REACH]
    return logs, max(below, above) > SKEWED * min(below, above)


class Regressors:
    """Of rows (d, n). A gap is at its column's mean."""

    def __init__(
        self,
        schema: Schema,
        x: np.ndarray,
        columns: Iterable[int],
        logs: Mapping[int, Logarithm] | None = None,
    ) -> None:
        self.schema, self.x, self.n, logs = schema, x, x.shape[1], logs or {}
        self.lines = {
            j: own
            for j in columns
            if len(own := encoded(logs[j](x[j]) if j in logs else x[j], schema.levels[j]))
        }
        self.numeric = [
            j
            for j, own in self.lines.items()
            if not schema.levels[j] and len(np.unique(own)) > FEW_VALUES
        ]

    def of(self, columns: Iterable[int]) -> np.ndarray:
        """With an intercept."""
        return np.vstack([np.ones(self.n), *(self.lines[j] for j in columns if j in self.lines)])

    def ranks(self, j: int) -> np.ndarray:
        return rankdata(self.lines[j][0]) / self.n - 0.5

    def spreads(self) -> dict[int, np.ndarray]:
        """For each column, what the size of the residuals may follow."""
        degree = 2 + (self.n > 300)
        return self.lines | {j: polyvander(self.ranks(j), degree).T[1:] for j in self.numeric}


def encoded(x: np.ndarray, levels: tuple | None = None) -> np.ndarray:
    seen = ~np.isnan(x)
    if len(values := np.unique(x[seen])) < 2:
        return np.empty((0, len(x)))
    lines = (x == values[1:, None]).astype(float) if levels else x[None]
    own = lines[:, seen]
    return np.where(seen, lines - own.mean(axis=1)[:, None], 0) / own.std(axis=1)[:, None]


def splines(x: np.ndarray, df: int) -> np.ndarray:
    """What natural splines with knots at even quantiles add to a straight line."""
    knots = np.unique(np.quantile(x, np.linspace(0, 1, df + 1)))
    cubes = np.maximum(x - knots[:, None], 0) ** 3
    ramps = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
    bends, x = ramps[:-1] - ramps[-1], x - x.mean()
    bends = bends - np.outer(bends @ x / (x @ x), x) - bends.mean(axis=1, keepdims=True)
    return np.linalg.qr(bends.T)[0].T * np.sqrt(len(x))
