"""Covariances that share a shape but not an orientation, or the reverse.

Their axes must be at right angles, and what is a right angle depends on the columns' units.
"""

from dataclasses import dataclass

import numpy as np

from mixtura._kernels.constraints import fit_rotated
from mixtura.data.packing import dense
from mixtura.families.constraints import Constraint, ShapeCoordinates
from mixtura.families.covariances import AT_FLOOR, FULL
from mixtura.families.linalg import diagonal, principal, symmetric


@dataclass(frozen=True)
class Rotated(Constraint):
    """Axes are (..., K or 1, d, d), one to a line. The floor is the rounding's along each."""

    @property
    def one_unit(self) -> bool:
        return True

    def _best(
        self, scatter: np.ndarray, weight: np.ndarray, before: np.ndarray, floor: np.ndarray
    ) -> np.ndarray:
        if self.code[2] == "V":
            squares, axes = principal(scatter)
            turned = squares[..., None, :]
        else:
            axes = _common_axes(before, scatter)
            turned = axes @ symmetric(scatter) @ axes.mT
        axes, volumes, variances = dense(axes), self._volumes(before), np.empty(before.shape[:3])
        self._run(fit_rotated, dense(turned), weight, volumes, axes, floor, variances)
        return FULL.widened(FULL.whiten(axes.mT * variances[..., None, :] @ axes), floor)

    def at_floor(self, whitener: np.ndarray, floor: np.ndarray) -> np.ndarray:
        """An axis at its floor counts for the column that it is nearest to."""
        found = super().at_floor(whitener, floor)
        if not (AT_FLOOR * (whitener**2 @ floor).sum(axis=-1) > 1).any():  # a bound for every axis
            return found
        precisions, axes = principal(whitener.mT @ whitener)
        nearest = axes**2 == (axes**2).max(axis=-1, keepdims=True, initial=0)
        floored = AT_FLOOR * precisions * (axes**2 @ floor) > 1
        return found | (floored[..., None] & nearest).any(axis=-2)

    def moved(self, whitener: np.ndarray, free: ShapeCoordinates) -> np.ndarray:
        factor = np.linalg.inv(self._frame(whitener, free))
        return FULL.whiten(factor @ factor.mT)

    def _axes(self, whitener: np.ndarray) -> np.ndarray:
        precisions = whitener.mT @ whitener
        axes = (
            principal(precisions)[1] if self.code[2] == "V" else _common_axes(whitener, precisions)
        )
        return np.sqrt(diagonal(axes @ precisions @ axes.mT))[..., None] * axes

    def _mixing(self, whitener: np.ndarray) -> np.ndarray:
        scales = np.linalg.norm(self._axes(whitener), axis=-1)
        later, earlier = np.tril_indices(scales.shape[-1], -1)
        ratio = scales[:, later] / scales[:, earlier]
        return np.array([ratio, -1 / ratio])


def _common_axes(whitener: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    """Those of any uneven blend of the precisions. Neutral ones have none, and take the rows'."""
    precisions = whitener.mT @ whitener
    uneven = np.sqrt(np.arange(2.0, 2 + whitener.shape[-3])) / diagonal(precisions).sum(axis=-1)
    neutral = (whitener == np.eye(whitener.shape[-1])).all(axis=(-3, -2, -1), keepdims=True)
    blended = np.where(neutral, scatter, uneven[..., None, None] * precisions)
    return principal(blended.sum(axis=-3, keepdims=True))[1]
