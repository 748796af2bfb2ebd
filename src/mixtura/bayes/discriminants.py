"""The straight boundaries and the discriminant coordinates of Gaussians with one covariance."""

from dataclasses import dataclass

import numpy as np

from mixtura._kernels.tiles import add_linear
from mixtura.bayes.fit import ClassFit
from mixtura.data.block import Block

# With classes more standard deviations apart than this, linear scores cancel for the nearer ones.
FARTHEST = 1e3


@dataclass(init=False, eq=False)
class Discriminants:
    """In standardised columns, about the centre of the classes.

    Attributes
    ----------
    slopes, heights : ndarray of shape (C, m) and (C,)
        A class's log density is linear, apart from a term that all of them share.
    axes, shares : ndarray of shape (size, m) and (size,)
        The directions that best separate the classes, and how much of that each does.
    """

    def __init__(self, fit: ClassFit, priors: np.ndarray, size: int) -> None:
        self.fit, self.priors, whitener = fit, priors, fit.params.whitener[0]
        self.centre = priors @ fit.params.mean
        means = (fit.params.mean - self.centre) @ whitener.T  # where the covariance is the identity
        self.slopes, self.heights = means @ whitener, -0.5 * (means**2).sum(axis=1)
        linear = np.c_[self.heights - self.slopes @ self.centre, self.slopes]
        self.linear = np.ascontiguousarray(linear) if (np.abs(means) < FARTHEST).all() else None

        _, spread, axes = np.linalg.svd(np.sqrt(priors)[:, None] * means, full_matrices=False)
        axes = axes[:size] * np.where(axes[:size] @ means[-1] < 0, -1, 1)[:, None]
        self.axes, self.shares = np.zeros((size, len(whitener))), np.zeros(size)
        self.axes[: len(axes)] = axes @ whitener
        self.shares[: len(axes)] = spread[:size] ** 2 / (spread @ spread or 1)

    def in_units(self, directions: np.ndarray) -> np.ndarray:
        """Slopes or axes for all the columns, in their own units."""
        family = self.fit.family
        wide = np.zeros((len(directions), len(family.schema_)))
        wide[:, family.columns_] = directions / family.design_.scale
        return wide

    def log_densities(self, block: Block) -> np.ndarray:
        """(C, n), give or take a constant in each row."""
        if self.linear is not None:
            tiles = self.fit.family.design_.pack(block)
            out = np.zeros((len(self.linear), len(block)))
            add_linear(tiles, np.arange(tiles.shape[1]), self.linear, out)
            if not np.isnan(out[0]).any():
                return out
        return self.fit.log_densities(block)

    def coordinates(self, block: Block) -> np.ndarray:
        """(n, size). A missing cell is replaced by its regression on the rest of its row."""
        family, params = self.fit.family, self.fit.params
        z = family.design_.standardised(block).T - self.centre
        if (missing := np.isnan(z)).any():
            means = params.mean - self.centre
            root = np.linalg.inv(params.whitener[0])
            precision = np.linalg.inv(root @ root.T + means.T * self.priors @ means)
            z[missing] = 0
            pull = z @ precision
            for row in np.flatnonzero(missing.any(axis=1)):
                gaps = np.flatnonzero(missing[row])
                z[row, gaps] = -np.linalg.solve(precision[gaps[:, None], gaps], pull[row, gaps])
        return z @ self.axes.T
