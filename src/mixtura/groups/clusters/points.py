"""The rows on which groups are sought: unrounded, and on their working scales."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mixtura._threads import Workers
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.scales import Scale
from mixtura.data.schema import Schema
from mixtura.data.source import MemorySource
from mixtura.groups.growth import price_for

DONORS = 8  # the nearest rows, of which one fills a gap


@dataclass(frozen=True, eq=False)
class Points:
    """Measurements come first, one for each of the `scales`. The other columns hold levels."""

    schema: Schema
    x: np.ndarray  # (d, n), in the user's units
    scales: tuple[Scale, ...]

    def __len__(self) -> int:
        return self.x.shape[1]

    @property
    def n_measured(self) -> int:
        return len(self.scales)

    @property
    def has_levels(self) -> bool:
        return self.n_measured < len(self.x)

    @property
    def n_scaled(self) -> int:
        return sum(map(bool, self.scales))

    @property
    def price(self) -> float:
        return price_for(len(self))

    @cached_property
    def _working(self) -> tuple[np.ndarray, float]:
        z, jacobian = self.x.copy(), 0.0
        for j, scale in enumerate(self.scales):
            z[j], log_slope = scale(self.x[j])
            jacobian += log_slope.sum()
        return z, jacobian

    @property
    def z(self) -> np.ndarray:
        """On the working scales."""
        return self._working[0]

    @property
    def to_units(self) -> float:
        """What turns a score on the working scales into one in the user's units."""
        return self._working[1] - self.price * self.n_scaled

    @cached_property
    def block(self) -> Block:
        return Block(self.z, range(len(self)))

    @cached_property
    def data(self) -> Dataset:
        blocks = MemorySource([self.block], Workers(1))
        return Dataset.scan(self.schema, blocks, {}, allow_nan=True)

    def take(self, rows: np.ndarray) -> "Points":
        return replace(self, x=self.x[:, rows])

    def select(self, columns: np.ndarray) -> "Points":
        """`columns` rise."""
        scales = tuple(self.scales[j] for j in columns if j < self.n_measured)
        return Points(self.schema.select(columns.tolist()), self.x[columns], scales)

    def rescaled(self, shares: np.ndarray) -> "Points":
        """On the scales that best suit components that share the first rows as (K, m)."""
        measured, price = self.x[: self.n_measured], price_for(shares.shape[1])
        return replace(self, scales=tuple(Scale.best(x, shares, price) for x in measured))

    def filled(self, rng: np.random.Generator) -> "Points":
        """Each gap in a measurement takes the value of a row that is near in the other columns.

        A search is many times faster without gaps, and such values keep to their row's group.
        """
        gaps, x = np.isnan(self.x[: self.n_measured]), self.x.copy()
        if not len(gapped := np.flatnonzero(gaps.any(axis=0))):
            return self
        lines = self.coordinates(rng).astype(np.float32)
        seen = (lines != 0).astype(np.float32)
        own, other = np.vstack([lines**2, seen, lines]), np.vstack([seen, lines**2, -2 * lines])
        distances = own[:, gapped].T @ other + 2  # rows start out as strangers
        distances /= seen[:, gapped].T @ seen + 1
        for j in np.flatnonzero(gaps.any(axis=1)):
            rows, donors = np.flatnonzero(gaps[j]), np.flatnonzero(~gaps[j])
            if len(donors) > DONORS:
                to_donors = distances[gaps[j, gapped]].take(donors, axis=1)
                near = np.argpartition(to_donors, DONORS)[:, :DONORS]
                first, second = x[j, donors[rng.permuted(near, axis=1)[:, :2].T]]
                # A little way towards a second donor, so that no value is tied.
                x[j, rows] = first + rng.uniform(-0.1, 0.1, len(rows)) * (second - first)
        return replace(self, x=x)

    def coordinates(self, rng: np.random.Generator) -> np.ndarray:
        """Standardised lines (m, n) with 0 for a gap. Levels are spread out, so that none tie."""
        lines = list(self.z[: self.n_measured])
        for x, levels in zip(
            self.x[self.n_measured :], self.schema.levels[self.n_measured :], strict=True
        ):
            codes = np.unique(x[~np.isnan(x)])
            steps = (
                [np.searchsorted(codes, x)] if levels is None else [x == code for code in codes[1:]]
            )
            lines += [np.where(np.isnan(x), x, step + rng.random(len(x))) for step in steps]
        lines = [line for line in lines if np.isfinite(line).sum() > 1]
        centred = np.array(lines) - np.nanmean(lines, axis=1, keepdims=True)
        return np.nan_to_num(centred / np.maximum(np.nanstd(lines, axis=1, keepdims=True), 1e-300))


def varies(x: np.ndarray) -> np.ndarray:
    """Which lines of x (d, n) have more than one value."""
    return np.fmax.reduce(x, axis=1) > np.fmin.reduce(x, axis=1)
