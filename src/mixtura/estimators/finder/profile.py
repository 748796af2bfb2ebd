"""How the groups differ from the whole table, column by column."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixtura import _rules as rules
from mixtura.data.dataset import ratio
from mixtura.data.pooling import pool_rare_levels
from mixtura.data.quirks import MOST_LEVELS
from mixtura.data.schema import Columns, Schema

FEW_VALUES = 3  # whole numbers with no more values than this may be codes, and are levels here
SKEWED = 0.08  # interquartile ranges from the median to the mean
COMMON_ZEROS = 0.1  # of the table's rows, or five times that of a group's
TELLING_GAPS = 0.2  # by which a group's share of gaps differs from the table's
TELLING_SPREAD = 0.25

CENTRES = "mean", "median"
SHARES = "level", "zero", "negative", "missing"
QUARTILES = {"lower quartile": 0.25, "upper quartile": 0.75}  # of a table without groups
KINDS = *CENTRES, *SHARES, *QUARTILES, "spread"


def encoded(frame: pd.DataFrame, weights: np.ndarray | None = None) -> tuple[Schema, Columns]:
    """With flags as the words that the user sees."""
    flags = [name for name, dtype in frame.dtypes.items() if dtype.kind == "b"]
    frame = frame.astype(dict.fromkeys(flags, "string"))
    schema, values = Schema.learn(pool_rare_levels(frame, weights))
    assert isinstance(values, Columns)
    return schema, values


class Measure(NamedTuple):
    """One figure about one column, for each group and then for the whole table."""

    column: str
    kind: str
    level: str  # empty unless that is its kind
    values: np.ndarray  # (groups + 1,)
    # (groups,) from -1 to 1: how much likelier a row of the group is to lie above a row of the
    # table than below it (Cliff's delta). For a share, that is the difference of the shares.
    distances: np.ndarray

    @property
    def label(self) -> str:
        words = {"negative": "below zero", "spread": "interquartile range"}
        return self.level if self.kind == "level" else words.get(self.kind, self.kind)

    def verify(self) -> None:
        rules.instance(self, "column kind level", str)
        rules.require_of(self, "kind", self.kind in KINDS, "is unknown")
        rules.floats(self, "distances", rules.ANY, low=-1.001, high=1.001)
        rules.array(self, "values", np.float64, len(self.distances) + 1)


@dataclass(frozen=True, eq=False)
class GroupProfile:
    """It holds no rows."""

    measures: list[Measure]  # those of the most telling column first
    sizes: np.ndarray  # (groups + 1,) rows in each group, and then the strays
    shares: np.ndarray  # (groups,) of the table's weight
    totals: dict[str, np.ndarray]  # (groups,) the sums of each column that has negative values
    n_sampled: int

    @classmethod
    def of(
        cls,
        schema: Schema,
        values: Columns,
        labels: np.ndarray,
        weights: np.ndarray,
        sizes: np.ndarray,
    ) -> "GroupProfile":
        """From some of the rows, or all. Strays count in the whole table, and in no group."""
        n_groups = len(sizes) - 1
        found, totals = [], {}
        for name, levels, column in zip(schema.names, schema.levels, values.arrays, strict=True):
            cells = _Cells(name, column.astype(float), labels, weights, n_groups)
            found.append((cells.separation(levels), list(cells.measures(levels))))
            if (cells.values < 0).any():
                totals[name] = (
                    np.nan_to_num(cells.means * cells.seen)[:-1] * sizes.sum() / len(labels)
                )
        found.sort(key=lambda each: -round(each[0], 9))
        own = np.bincount(labels % len(sizes), weights, len(sizes))
        own = sizes if (weights == 1).all() else own
        measures = [measure for _, column in found for measure in column]
        return cls(measures, sizes, own[:-1] / own.sum(), totals, len(labels))

    def frame(self) -> pd.DataFrame:
        index = pd.MultiIndex.from_tuples(
            [(each.column, each.label) for each in self.measures], names=["column", "measure"]
        )
        columns = [*range(len(self.shares)), "all"]
        return pd.DataFrame([each.values for each in self.measures], index, columns)

    @cached_property
    def by_column(self) -> dict[str, list[Measure]]:
        columns: dict[str, list[Measure]] = {}
        for measure in self.measures:
            columns.setdefault(measure.column, []).append(measure)
        return columns

    def usual(self, column: str, group: int) -> float | str:
        """A column's centre in a group, or its commonest level there."""
        measures = self.by_column[column]
        if levels := [each for each in measures if each.kind == "level"]:
            return max(levels, key=lambda each: each.values[group]).level
        return float(measures[0].values[group]) if measures[0].kind in CENTRES else np.nan

    def verify(self) -> None:
        rules.floats(self, "shares", rules.ANY, low=0, high=1 + 1e-9)
        n_groups = len(self.shares)
        rules.indices(self, "sizes", n_groups + 1, below=2**62)
        rules.counts(self, "n_sampled")
        sound = rules.is_list_of(self.measures, Measure)
        sound = sound and all(len(each.distances) == n_groups for each in self.measures)
        rules.require_of(self, "measures", sound, "are not those of its groups")
        rules.instance(self, "totals", dict)
        sound = all(rules.is_array(own, np.float64, n_groups) for own in self.totals.values())
        sound = sound and self.totals.keys() <= self.by_column.keys()
        rules.require_of(self, "totals", sound, "are not those of its columns")


class _Cells:
    """One column, as the weight (groups + 1, values) of each distinct value. The whole is last."""

    def __init__(
        self, name: str, x: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_groups: int
    ) -> None:
        self.name, lines, seen = name, labels % (n_groups + 1), np.isfinite(x)
        self.values, places = np.unique(x[seen], return_inverse=True)
        shape = n_groups + 1, len(self.values)
        counts = np.bincount(lines[seen] * shape[1] + places, weights[seen], shape[0] * shape[1])
        counts = counts.reshape(shape).astype(float)
        gaps = np.bincount(lines[~seen], weights[~seen], shape[0]).astype(float)
        counts[-1], gaps[-1] = counts.sum(axis=0), gaps.sum()
        self.seen = counts.sum(axis=1)
        self.shares = counts / np.where(self.seen > 0, self.seen, np.nan)[:, None]
        self.gaps = ratio(gaps, gaps + self.seen)
        self.ranks = 2 * np.cumsum(self.shares[-1]) - self.shares[-1] - 1  # from -1 to 1
        means = self.shares @ self.values  # that of a centred column is rounding error
        self.means = np.where(np.abs(means) < 1e-12 * (self.shares @ np.abs(self.values)), 0, means)
        # A group is not known by a column that it leaves almost empty.
        self.known = 1 - self.gaps[:-1]

    def separation(self, levels: tuple[object, ...] | None) -> float:
        """The share of the column's variance that lies between groups: of its ranks, or levels."""
        whole = self.shares[-1]
        if levels is None:
            between, total = self._distances(self.ranks) ** 2, whole @ self.ranks**2
        else:
            between = np.nansum((self.shares[:-1] - whole) ** 2, axis=1) * self.known**2
            total = whole @ (1 - whole)
        return float(self.seen[:-1] @ between / total / self.seen[-1]) if total > 1e-12 else -1.0

    def measures(self, levels: tuple[object, ...] | None) -> Iterator[Measure]:
        values = self.values
        if not len(values):
            yield self._share("missing", self.gaps)
            return
        if levels is not None:
            yield from self._of_levels([str(levels[int(code)]) for code in values])
        elif len(values) <= FEW_VALUES and (values == np.round(values)).all():
            yield from self._of_levels([f"{value:.0f}" for value in values])
        else:
            yield from self._of_numbers()
        if np.abs(self.gaps - self.gaps[-1]).max() >= TELLING_GAPS or self.gaps[-1] >= TELLING_GAPS:
            yield self._share("missing", self.gaps)

    def _of_levels(self, names: list[str]) -> Iterator[Measure]:
        for name, shares in zip(names, self.shares.T, strict=True):
            yield self._share("level", shares, name)

    def _of_numbers(self) -> Iterator[Measure]:
        medians, places = self._quantiles(0.5), self._distances(self.ranks)
        spreads = self._quantiles(0.75) - self._quantiles(0.25)
        lean = np.nanmax(np.abs(self.means - medians))
        # Medians of a rating or a small count tie, and those of a rare amount are all zero.
        if len(self.values) <= MOST_LEVELS:
            is_skewed = lean > 2 * max(spreads[-1], np.diff(self.values).min(initial=np.inf))
        else:
            is_skewed = lean > SKEWED * spreads[-1] and np.nan_to_num(medians).any()
        kind, centres = ("median", medians) if is_skewed else ("mean", self.means)
        yield Measure(self.name, kind, "", centres, places)
        if len(places) == 1:
            for kind, share in QUARTILES.items():
                yield Measure(self.name, kind, "", self._quantiles(share), places)
        zeros, negatives = self.shares @ (self.values == 0), self.shares @ (self.values < 0)
        is_heap = zeros[-1] > 0 and zeros[-1] == self.shares[-1].max()
        if is_heap and (zeros[-1] >= COMMON_ZEROS or np.nanmax(zeros) >= 5 * COMMON_ZEROS):
            yield self._share("zero", zeros)
        if 0.01 <= negatives[-1] <= 1 / 3:  # with more, zero is just a point on the scale
            yield self._share("negative", negatives)
        widths = self._distances(2 * np.abs(self.ranks) - 1)
        if np.abs(widths).max() > max(TELLING_SPREAD, 2 * np.abs(places).max()):
            yield Measure(self.name, "spread", "", spreads, np.clip(widths, -1, 1))

    def _share(self, kind: str, shares: np.ndarray, level: str = "") -> Measure:
        distances = np.nan_to_num(shares[:-1] - shares[-1]) * (kind == "missing" or self.known)
        return Measure(self.name, kind, level, shares.copy(), distances)

    def _distances(self, scores: np.ndarray) -> np.ndarray:
        means = self.shares @ scores
        return np.nan_to_num(means[:-1] - means[-1]) * self.known

    def _quantiles(self, share: float) -> np.ndarray:
        """Halfway between two values, where the share falls just between them."""
        below = np.cumsum(self.shares, axis=1)
        low, high = ((below > share + slack).argmax(axis=1) for slack in (-1e-10, 1e-10))
        return np.where(self.seen > 0, self.values[low] / 2 + self.values[high] / 2, np.nan)
