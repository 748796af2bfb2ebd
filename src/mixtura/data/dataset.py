"""A table to fit: its schema, its blocks, and what one pass tells of its columns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from mixtura._kernels.gaussian import add_diagonal_moments
from mixtura._kernels.tiles import extremes
from mixtura._kernels.vector import LANES
from mixtura.data.block import Block, naming_rows
from mixtura.data.checks import check_finite, refuse
from mixtura.data.packing import lines, pack
from mixtura.data.schema import Schema
from mixtura.data.source import Source
from mixtura.data.survey import SURVEY, surveyed

LARGEST = 1e140  # sums of squares must stay finite
SMALLEST_RANGE = 1e-140


@dataclass(frozen=True)
class Moments:
    """Weighted moments of each column's cells that are not missing. They merge with ``+``."""

    weight: np.ndarray
    mean: np.ndarray
    scatter: np.ndarray  # about the mean: raw squares would cancel
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, weights: np.ndarray, label: Callable[[int], str]) -> "Moments":
        tiles = pack(x)
        lanes_low, lanes_high = np.full((len(x), LANES), np.inf), np.full((len(x), LANES), -np.inf)
        extremes(tiles, x.shape[1], lanes_low, lanes_high)
        low, high = lanes_low.min(axis=1), lanes_high.max(axis=1)
        if low.min() < -LARGEST or high.max() > LARGEST:
            check_values(x, label, allow_nan=True)
        middle = np.clip(low, -LARGEST, LARGEST) / 2 + np.clip(high, -LARGEST, LARGEST) / 2
        sums = np.zeros((3, 1, len(x)))
        add_diagonal_moments(tiles, lines(middle), lines(weights), sums)
        weight, first, second = sums[:, 0]
        shift = ratio(first, weight)
        return cls(weight, middle + shift, np.maximum(second - shift * first, 0), low, high)

    def __add__(self, other: "Moments") -> "Moments":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = ratio(other.weight, weight)
        scatter = self.scatter + other.scatter + gap**2 * self.weight * share
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Moments(weight, self.mean + gap * share, scatter, low, high)

    def __getitem__(self, columns: Any) -> "Moments":
        return Moments(*(getattr(self, each.name)[columns] for each in fields(self)))

    @property
    def varies(self) -> np.ndarray:
        """Whether a column holds more than one value, rounding error aside."""
        size = np.maximum(np.abs(self.low), np.abs(self.high))
        return self.high - self.low > 4 * np.finfo(float).eps * size

    @property
    def scale(self) -> np.ndarray:
        """The standard deviation, or 1 for a constant column."""
        return np.where(
            self.varies & (self.scatter > 0), np.sqrt(ratio(self.scatter, self.weight)), 1.0
        )


class Totals(NamedTuple):
    n_rows: int
    n_units: int  # groups where there are any, and otherwise rows
    weight: float
    x: Moments
    y: Moments | None

    def lines(self, block: Block, columns: Iterable[int]) -> list[tuple[np.ndarray, Moments]]:
        """These columns of a block, and its y, each with its moments in the whole table."""
        target = [] if block.y is None or self.y is None else [(block.y, self.y[0])]
        return [(block.x[j], self.x[j]) for j in columns] + target


@dataclass(frozen=True)
class Dataset:
    """What a family is bound to."""

    schema: Schema
    blocks: Source
    totals: Totals
    labels: Mapping[str, str]  # how messages name y, trials and offset, where they were given
    # What several families would otherwise each take a pass to learn.
    learnt: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def scan(
        cls, schema: Schema, blocks: Source, labels: Mapping[str, str], *, allow_nan: bool
    ) -> "Dataset":
        """Check and summarise the blocks, in one pass, or two with sampling weights."""
        blocks = surveyed(blocks) if SURVEY in labels else blocks
        [totals] = blocks.reduce([naming_rows(partial(_totals, schema, allow_nan))])
        return cls.of(schema, blocks, totals, labels)

    @classmethod
    def of(
        cls, schema: Schema, blocks: Source, totals: Totals, labels: Mapping[str, str]
    ) -> "Dataset":
        """The blocks under totals that are already known."""
        for j in np.flatnonzero(totals.x.varies & (totals.x.high - totals.x.low < SMALLEST_RANGE)):
            raise ValueError(
                f"The values of {schema.label(j)} differ by less than {SMALLEST_RANGE:g}, "
                "so their variance cannot be held in a number. Rescale the column."
            )
        return cls(schema, blocks, totals, labels)

    @property
    def is_survey(self) -> bool:
        return SURVEY in self.labels

    def reduce(self, function: Callable[[Block], Any]) -> Any:
        """One pass: the sum of `function` over the blocks."""
        return self.blocks.reduce([naming_rows(function)])[0]

    def head(self) -> "Dataset":
        """The first block, under the totals of the whole."""
        return replace(self, blocks=self.blocks.head())

    def select(self, columns: Sequence[int]) -> "Dataset":
        """The same object each time, so that families on the same columns share what they learn."""
        if (key := (Dataset, *columns)) not in self.learnt:
            blocks = self.blocks.view(methodcaller("select", columns))
            totals = self.totals._replace(x=self.totals.x[list(columns)])
            self.learnt[key] = Dataset(self.schema.select(columns), blocks, totals, self.labels)
        return self.learnt[key]


def check_values(x: np.ndarray, label: Callable[[int], str], *, allow_nan: bool) -> bool:
    """Refuse what no kernel can use, and say whether there are gaps. Shape: x (d, n)."""
    cells = x.ravel(order="K")
    with np.errstate(over="ignore", invalid="ignore"):
        if (size := np.dot(cells, cells)) <= LARGEST**2:
            return False
    check_finite(x.T, label, allow_nan=allow_nan)
    need = f"values must be smaller than {LARGEST:g}"
    refuse(np.abs(x.T) > LARGEST, x.T, label, need, "Correct that row, or rescale the column.")
    return bool(np.isnan(size))


def _totals(schema: Schema, allow_nan: bool, block: Block) -> Totals:
    if not allow_nan:
        check_values(block.x, schema.label, allow_nan=False)
    weights = block.weights
    x = Moments.of(block.x, weights, schema.label)
    y = None if block.y is None else Moments.of(block.y[None], weights, lambda _: "y")
    return Totals(len(block), len(block.units), float(weights.sum()), x, y)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """0 where the bottom is."""
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)
