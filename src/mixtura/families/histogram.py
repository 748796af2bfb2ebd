"""Measurements that are cut into bins, and then counted."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mixtura import _rules as rules
from mixtura._kernels.bins import count_cuts
from mixtura._text import sentence
from mixtura.data.block import Block
from mixtura.data.checks import check_choice, check_number
from mixtura.data.dataset import Dataset
from mixtura.data.levels import MAX_LEVELS
from mixtura.data.packing import dense
from mixtura.data.sample import draw
from mixtura.families.categorical import Categorical, CategoricalParams
from mixtura.families.counts import Bernoulli, BinomialParams, CountRows
from mixtura.findings import Finding, Setting, Text

QUANTILE_ROWS = 20_000  # a larger table's quantiles come from a sample of about this size
FEWEST_BINS, MOST_BINS = 4, 64
NEARLY_HALF = 0.4999  # a value half-way between two seen ones has the same bin in any units


class Histogram(Categorical):
    """Column j falls in each of its bins with a probability of its own in component k.

    A value on an inner edge belongs to the bin above it, and one beyond the outer edges to the
    nearest bin. A categorical column has a bin for each level. NaN is skipped.

    Parameters
    ----------
    bins : "auto", int or arrays, default="auto"
        A number of bins of about equal weight; a column with no more values than that has a bin
        for each. "auto" is the cube root of the number of rows, from 4 to 64. Or the rising edges,
        outer ones included: one array for all columns, or one for each.
    alpha : float, default=0
        Additive smoothing: this much is added to the count of every bin.
    """

    stored = "edges_"

    def __init__(self, bins: Any = "auto", alpha: float = 0.0) -> None:
        super().__init__(alpha)
        self.bins = bins

    @property
    def additive(self) -> bool:  # type: ignore[override]
        return are_edges(self.bins)

    def inspect(self, data: Dataset) -> None:
        check_number("alpha", self.alpha, 0)
        given = are_edges(self.bins)
        edges = _given_edges(self.bins, len(data.schema)) if given else self._quantiles(data)
        self.edges_ = [
            own if levels is None else np.arange(len(levels) + 1) - 0.5
            for own, levels in zip(edges, data.schema.levels, strict=True)
        ]
        self.derive()
        self.notes_ = [
            Finding(
                "single_bin",
                f"{sentence(data.schema.label(j))} has a single bin, so it tells nothing.",
                Text("Use ", Setting("bins", "auto"), "."),
                column=data.schema.names[j],
            )
            for j in self.columns_[self.sizes_[self.columns_] == 1]
        ]

    def derive(self) -> None:
        self.cuts_ = cuts_of(self.edges_)
        self.codes_ = [np.arange(len(edges) - 1) for edges in self.edges_]
        super().derive()

    def _quantiles(self, data: Dataset) -> list[np.ndarray]:
        count = self.bins
        if isinstance(count, str):
            check_choice("bins", count, ["auto"])
            count = usual_bins(data.totals.weight)
        check_number("bins", count, 2, MAX_LEVELS, whole=True)
        sample = draw(data, QUANTILE_ROWS, 0, self.columns_[:0])
        ranges = np.array([self.moments_.low, self.moments_.high]).T
        return [
            even_edges(x, sample.weights, ends, count)
            for x, ends in zip(sample.x, ranges, strict=True)
        ]

    def known_values(self) -> dict[int, np.ndarray]:
        return {}

    def levels(self, column: int) -> list[object]:
        if self.schema_.levels[column] is not None:
            return super().levels(column)
        edges = self.edges_[column]
        return [f"{edges[at]:.6g} to {edges[at + 1]:.6g}" for at in self.codes_[column]]

    def prepare(self, block: Block) -> np.ndarray:
        cells = bins_of(block.x, self.cuts_)
        cells += self._starts.astype(np.uint32)[:, None]
        cells[np.isnan(block.x)] = self.sizes_.sum()
        return cells

    def sample(
        self, params: CategoricalParams, components: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Uniform within a bin."""
        bins = super().sample(params, components, rng)
        return np.array(
            [
                rng.uniform(edges[at], edges[at + 1]) if levels is None else at
                for at, edges, levels in zip(bins, self.edges_, self.schema_.levels, strict=True)
            ],
            dtype=float,
        )

    def fill(
        self,
        params: CategoricalParams,
        block: Block,
        resp: np.ndarray,
        rng: np.random.Generator | None,
    ) -> np.ndarray:
        x = super().fill(params, block, resp, rng)
        if rng is None:
            numeric = [levels is None for levels in self.schema_.levels]
            x[numeric] = self.means(params).T[numeric] @ resp
        return x


class Binarized(Bernoulli):
    """Answers made from measurements: a cell is on where it is above its column's threshold.

    Parameters
    ----------
    binarize : "mean" or float, default="mean"
        The threshold: each column's own mean, or one number. Of two levels, the second is on.
    alpha : float, default=0
        Additive smoothing.
    """

    stored = "thresholds_"

    def __init__(self, binarize: str | float = "mean", alpha: float = 0.0) -> None:
        super().__init__(alpha)
        self.binarize = binarize

    @property
    def additive(self) -> bool:  # type: ignore[override]
        return not isinstance(self.binarize, str)

    def inspect(self, data: Dataset) -> None:
        check_number("alpha", self.alpha, 0)
        if isinstance(self.binarize, str):
            check_choice("binarize", self.binarize, ["mean"])
            # A value that equals the mean stays off, however the mean was rounded.
            self.thresholds_ = self.moments_.mean + 1e-12 * self.moments_.scale
        else:
            check_number("binarize", self.binarize, -np.finfo(float).max)
            self.thresholds_ = np.full(len(data.schema), float(self.binarize))
        for j, levels in enumerate(data.schema.levels):
            if levels is not None and len(levels) > 2:
                raise ValueError(
                    f"{sentence(data.schema.label(j))} has {len(levels)} levels, and an answer "
                    "can only be on or off. Use NaiveBayes for such columns."
                )
            if levels is not None:
                self.thresholds_[j] = 0.5

    def verify(self) -> None:
        super().verify()
        rules.floats(self, "thresholds_", len(self.schema_))

    def prepare(self, block: Block) -> CountRows:
        return self.pack(self.cut(block).x, None, None)

    def by_column(self, params: BinomialParams, block: Block) -> Iterator[tuple[int, np.ndarray]]:
        return super().by_column(params, self.cut(block))

    def cut(self, block: Block) -> Block:
        """The block as 0, 1 and NaN."""
        on = (block.x > self.thresholds_[:, None]).astype(float)
        on[np.isnan(block.x)] = np.nan
        return replace(block, x=on)

    def sample(  # type: ignore[override]
        self, params: BinomialParams, components: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A column's largest value stands for on, and its smallest for off."""
        on = super().sample(params, components, rng).T > 0
        seen = self.moments_.weight > 0
        return np.where(seen, np.where(on, self.moments_.high, self.moments_.low), np.nan).T


def usual_bins(n_rows: float) -> int:
    """The cube root, which balances a histogram's bias and noise."""
    return int(np.clip(np.round(np.cbrt(n_rows)), FEWEST_BINS, MOST_BINS))


def cuts_of(edges: list[np.ndarray]) -> np.ndarray:
    """The columns' inner edges, as the table that `bins_of` searches."""
    most = max(map(len, edges)) - 2
    cuts = np.full((len(edges), 2 ** most.bit_length() - 1), np.inf)
    for line, own in zip(cuts, edges, strict=True):
        line[: len(own) - 2] = own[1:-1]
    return cuts


def bins_of(x: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Each cell's bin (d, n), and 0 for NaN. Counting and scoring both ask here, so they agree."""
    bins = np.zeros(x.shape, dtype=np.uint32)
    count_cuts(dense(x), dense(cuts), bins)
    return bins


def are_edges(bins: Any) -> bool:
    """Whether `bins` gives the edges, rather than a rule that finds them."""
    return isinstance(bins, Iterable) and not isinstance(bins, str)


def _given_edges(bins: Any, width: int) -> list[np.ndarray]:
    edges = [np.array(own, dtype=float) for own in bins]
    if all(own.ndim == 0 for own in edges):
        edges = [np.array(edges)] * width
    if len(edges) != width or not all(map(_are_rising, edges)):
        raise ValueError(
            f"bins must be from 2 to {MAX_LEVELS + 1:,} finite, rising edges: one array for all "
            f"columns, or one for each of the {width}."
        )
    return edges


def _are_rising(edges: np.ndarray) -> bool:
    if edges.ndim != 1 or not 2 <= len(edges) <= MAX_LEVELS + 1 or not np.isfinite(edges).all():
        return False
    return bool((np.diff(edges) >= 0).all())


def even_edges(x: np.ndarray, weights: np.ndarray, ends: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` bins of even weight. Edges lie between values, so ties stay together."""
    seen = ~np.isnan(x)
    if not seen.any():
        return np.zeros(2)
    values, at = np.unique(np.r_[x[seen], ends], return_inverse=True)
    mass = np.bincount(at, np.r_[weights[seen], 0, 0])
    # A value is placed by the middle of its weight, which gives a very common one its own bin.
    middles = (np.cumsum(mass) - mass / 2) * count / mass.sum()
    bins = np.arange(len(values)) if len(values) <= count else np.minimum(middles // 1, count - 1)
    last = np.flatnonzero(np.diff(bins))
    below, above = values[last], values[last + 1]
    cuts = np.maximum(below + NEARLY_HALF * (above - below), np.nextafter(below, np.inf))
    return np.r_[ends[0], cuts, ends[1]]
