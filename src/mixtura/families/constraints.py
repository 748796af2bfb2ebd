"""What the components' covariances have in common. All of this is in standardised columns.

A covariance is a volume, a shape (the ratios of its axes' variances) and an orientation. In a code
such as "VEI", each of those in turn is Equal across components, Varies, or is the Identity
(Celeux and Govaert, 1995).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixtura.families.base import Role
from mixtura.families.covariances import DIAGONAL, FULL, Scatter, Storage
from mixtura.families.linalg import RESOLVABLE, TINY, diagonal, symmetric
from mixtura.families.variances import RULES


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
        storage = self.storage
        if not storage.correlated:
            # Gaps stand in at the present variance: just enough that a column with nothing else
            # keeps it, or for equal volumes, until all columns weigh the same.
            gaps = TINY + (weight.max(axis=-1, keepdims=True) - weight if self.code == "EVI" else 0)
            scatter, weight = scatter + gaps / before**2, weight + gaps
        if self.pooled:
            scatter = scatter.sum(axis=-3 if storage.correlated else -2, keepdims=True)
            weight = weight.sum(axis=-2, keepdims=True)
        whitener = storage.widened(self._best(scatter, weight, before, floor), floor)
        same = whitener.shape == before.shape
        return whitener if same else np.broadcast_to(whitener, before.shape).copy()

    def _best(
        self, scatter: np.ndarray, weight: np.ndarray, before: np.ndarray, floor: np.ndarray
    ) -> np.ndarray:
        storage = self.storage
        if self.code in ("VVV", "VVI", "EEE", "EEI"):
            return storage.whiten(storage.per(scatter, weight))
        if not storage.correlated:
            return storage.whiten(self._variances(scatter, weight, floor, before))
        if self.code[2] == "V":
            axes, squares = storage.whiten(storage.per(scatter, weight)), weight
        else:
            pooled = storage.per(scatter, self._volumes(before)).sum(axis=-3, keepdims=True)
            axes = storage.whiten(storage.per(pooled, weight.sum(axis=-2, keepdims=True)))
            squares = (axes @ symmetric(scatter) * axes).sum(axis=-1)
            squares = np.maximum(
                squares, RESOLVABLE * diagonal(scatter) * storage.scales(axes) ** 2
            )
        units = storage.scales(axes) ** -2
        variances = self._variances(squares * units, weight, floor, before)
        return storage.rescaled(axes, np.sqrt(units / variances))

    def _variances(
        self, squares: np.ndarray, weight: np.ndarray, floor: np.ndarray, before: np.ndarray
    ) -> np.ndarray:
        return RULES[self.code[:2]](squares, weight, floor, self._volumes(before))

    def _volumes(self, whitener: np.ndarray) -> np.ndarray:
        """The geometric mean of each component's variances, (K, 1)."""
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
