"""What the components' covariances have in common. All of this is in standardised columns.

A covariance is a volume, a shape (the ratios of its axes' variances) and an orientation. In a code
such as "VEI", each of those in turn is Equal across components, Varies, or is the Identity
(Celeux and Govaert, 1995).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixtura._kernels import constraints as kernels
from mixtura.data.packing import lines
from mixtura.families.base import Role
from mixtura.families.covariances import DIAGONAL, FULL, Scatter, Storage
from mixtura.families.linalg import diagonal, symmetric

_NO_VOLUMES = np.empty((0, 0, 1))


class ShapeCoordinates(NamedTuple):
    """The free parameters of covariances near some given ones, for which they are all 1."""

    volume: np.ndarray  # (K, 1), added to the log variance along every axis
    shape: np.ndarray  # (K, d - 1), added to that along one axis and taken from the last
    orientation: np.ndarray  # (K, pairs of axes)


@dataclass(frozen=True)
class Constraint:
    """Here the axes are the columns, or if those are correlated, each given the earlier ones."""

    code: str
    compact: bool = False  # fitted attributes leave out what repeats, as scikit-learn's do

    @cached_property
    def storage(self) -> Storage:
        return DIAGONAL if self.code[2] == "I" else FULL

    @property
    def pooled(self) -> bool:
        return "V" not in self.code

    @property
    def closed_form(self) -> bool:
        """EVI has one only without gaps."""
        return "VE" not in self.code and self.code != "EVI"

    @property
    def publishes_matrices(self) -> bool:
        return self.storage.correlated or not self.compact

    @property
    def one_unit(self) -> bool:
        """Whether it compares lengths across columns, which must then keep their relative scale."""
        return self.code[1] == "I"

    def rows_needed(self, d: int) -> tuple[int, int]:
        """The rows for what a component has of its own, and the fewest that give it a volume."""
        if self.code[1] == "V":
            return self.storage.rows_needed(d)
        own_volume = 2 * (self.code[0] == "V")
        return (d + 1 if self.code[2] == "V" else own_volume), own_volume

    def fit(
        self, scatter: np.ndarray, weight: np.ndarray, before: np.ndarray, floor: np.ndarray
    ) -> np.ndarray:
        """The best whiteners with no variance under `floor` (d,), from sums of squares about the
        means. Without a closed form, whiteners that are better than those `before`."""
        if not self.storage.correlated:
            whitener, before = np.empty(before.shape), lines(before, 2)
            given = lines(scatter, 2), lines(weight, 2), self._volumes(before), before
            self._run(kernels.fit_diagonal, *given, floor, lines(whitener, 2))
            return whitener
        whitener = self._best(lines(scatter, 3), lines(weight, 2), lines(before, 3), floor)
        return whitener.reshape(before.shape)

    def _best(
        self, scatter: np.ndarray, weight: np.ndarray, before: np.ndarray, floor: np.ndarray
    ) -> np.ndarray:
        """For a stack of runs, with correlated columns."""
        volumes, whitener = self._volumes(before), np.empty(before.shape)
        if self.code[2] == "V":
            covariance = FULL.per(scatter, weight)
        else:
            alike = FULL.per(scatter, volumes) if volumes.size else scatter
            covariance = FULL.per(alike.sum(1, keepdims=True), weight.sum(1, keepdims=True))
        axes = FULL.whiten(covariance)
        self._run(kernels.fit_triangular, scatter, weight, volumes, axes, floor, whitener)
        return whitener

    def _run(self, kernel: Callable[..., None], *arrays: np.ndarray) -> None:
        """One of the kernels that fit variances. The last of the `arrays` is for its result."""
        *given, out = arrays
        kernel(
            kernels.RULES[self.code[:2]], *given, np.empty((kernels.PLANES, *out.shape[1:3])), out
        )

    def _volumes(self, whitener: np.ndarray) -> np.ndarray:
        """The geometric mean of each component's variances (S, K, 1), where a fit starts there."""
        if self.code[:2] != "VE":
            return _NO_VOLUMES
        logs = np.log(self.storage.scales(whitener))
        return np.exp(logs.sum(axis=-1, keepdims=True) * (-2 / max(logs.shape[-1], 1)))

    def at_floor(self, whitener: np.ndarray, floor: np.ndarray) -> np.ndarray:
        """The columns (K, d) in which the floor has held a component's variance up."""
        return self.storage.at_floor(whitener, floor)

    def origin(self, whitener: np.ndarray) -> tuple[ShapeCoordinates, ShapeCoordinates]:
        """The coordinates of one run's whiteners, and their roles."""
        n_components, d = whitener.shape[:2]
        sizes = min(d, 1), max(d - 1, 0), d * (d - 1) // 2
        roles = ShapeCoordinates._make(
            np.full((n_components, size * (each != "I")), Role.OWN if each == "V" else Role.SHARED)
            for each, size in zip(self.code, sizes, strict=True)
        )
        return ShapeCoordinates._make(np.ones(role.shape) for role in roles), roles

    def moved(self, whitener: np.ndarray, free: ShapeCoordinates) -> np.ndarray:
        """The whiteners at a stack of coordinates around one run's `whitener`."""
        return self._frame(whitener, free)

    def gradient(
        self, whitener: np.ndarray, free: ShapeCoordinates, stats: Scatter
    ) -> ShapeCoordinates:
        """The log-likelihood's derivatives there, along the axes as they have moved."""
        frame = self._frame(whitener, free)
        if self.storage.correlated:
            sphered = frame @ symmetric(stats.second) @ frame.mT
            rows, columns = np.tril_indices(frame.shape[-1], -1)
            squares = diagonal(sphered)
            turn = -sphered[..., rows, columns] * (self._mixing(whitener).sum(axis=0))
        else:
            squares, turn = frame**2 * stats.second, np.zeros(free.orientation.shape)
        stretch = (squares - stats.weight) / 2
        shape = (stretch[..., :-1] - stretch[..., -1:])[..., : free.shape.shape[-1]]
        volume = stretch.sum(axis=-1, keepdims=True)[..., : free.volume.shape[-1]]
        return ShapeCoordinates(volume, shape, turn)

    def _frame(self, whitener: np.ndarray, free: ShapeCoordinates) -> np.ndarray:
        """What maps a row to its standard scores along the axes."""
        d = whitener.shape[1]
        stretch = np.zeros((*free.volume.shape[:-1], d)) + (free.volume - 1)
        stretch[..., : free.shape.shape[-1]] += free.shape - 1
        stretch[..., -1:] -= (free.shape - 1).sum(axis=-1, keepdims=True)
        if not self.storage.correlated:
            return np.exp(-stretch / 2) * whitener
        mixing = np.tile(np.eye(d), (*stretch.shape[:-1], 1, 1))
        rows, columns = np.tril_indices(d, -1)
        below, above = self._mixing(whitener)
        mixing[..., rows, columns] = (free.orientation - 1) * below
        mixing[..., columns, rows] = (free.orientation - 1) * above
        return np.exp(-stretch / 2)[..., None] * (mixing @ self._axes(whitener))

    def _axes(self, whitener: np.ndarray) -> np.ndarray:
        return whitener

    def _mixing(self, whitener: np.ndarray) -> np.ndarray:
        """How much of the earlier axis of a pair a turn adds to the later, and the reverse."""
        return np.array([1.0, 0.0])

    def published(self, covariances: np.ndarray) -> np.ndarray:
        """Stored covariances as the fitted attributes have them."""
        if not self.compact:
            return self.storage.matrices(covariances)
        covariances = covariances.max(axis=1) if self.code[1] == "I" else covariances
        return covariances[0] if self.pooled else covariances

    def stored(self, published: np.ndarray, n_components: int, d: int) -> np.ndarray:
        """The inverse of `published`."""
        if self.storage.correlated:
            return np.broadcast_to(published, (n_components, d, d))
        variances = published.reshape(n_components, -1) if self.compact else diagonal(published)
        return np.broadcast_to(variances, (n_components, d))
