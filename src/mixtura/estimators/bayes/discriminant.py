"""Gaussian classes, with one covariance matrix for all or one for each."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from mixtura._kernels.tiles import add_linear
from mixtura.bayes.fit import Tally
from mixtura.data.block import Block
from mixtura.data.checks import check_number
from mixtura.data.dataset import Dataset
from mixtura.estimators.bayes.base import DOCS, BaseBayes, Priors
from mixtura.estimators.lazy import lazy
from mixtura.estimators.mixtures.base import with_shared_doc
from mixtura.families import Family, Gaussian

# With classes more standard deviations apart than this, linear scores cancel for the nearer ones.
FARTHEST = 1e3


@with_shared_doc(**DOCS)
class QuadraticDiscriminantAnalysis(BaseBayes):
    """Each class is a Gaussian with a covariance matrix of its own.

    Constant and redundant columns are left out, and missing cells are integrated out.

    Parameters
    ----------
    {priors}
    reg_covar : float, default=0
        Added to every variance, in the columns' units, to match other software. No fit needs it.
    {shared}
    means_ : ndarray of shape (C, d)
    covariance_ : ndarray of shape (C, d, d)
        Maximum likelihood estimates.
    """

    covariances_: np.ndarray

    def __init__(
        self, *, priors: Priors = None, reg_covar: float = 0.0, n_jobs: int | None = None
    ) -> None:
        self.priors = priors
        self.reg_covar = reg_covar
        self.n_jobs = n_jobs

    def _family(self) -> Family:
        return Gaussian("full", self.reg_covar)

    def _merges(self) -> bool:
        return True

    def _title(self) -> str:
        return "Quadratic discriminant analysis"

    def _publish(self) -> None:
        super()._publish()
        self.covariance_ = self.covariances_


@with_shared_doc(**DOCS)
class LinearDiscriminantAnalysis(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseBayes):
    """Gaussian classes that share one covariance matrix, so that the boundaries are straight.

    Constant and redundant columns are left out, and missing cells are integrated out.

    Parameters
    ----------
    {priors}
    n_components : int, optional
        How many discriminant coordinates `transform` gives. By default all: one fewer than the
        classes, or as many as the columns if that is less.
    reg_covar : float, default=0
        Added to every variance, in the columns' units, to match other software. No fit needs it.
    {shared}
    means_ : ndarray of shape (C, d)
    covariance_ : ndarray of shape (d, d)
        The scatter within the classes, divided by the number of rows.
    coef_ : ndarray of shape (C, d), or (1, d) for two classes
    intercept_ : ndarray of shape (C,), or (1,)
        For complete rows, `decision_function` is ``X @ coef_.T + intercept_``.
    xbar_ : ndarray of shape (d,)
    scalings_ : ndarray of shape (d, n_components)
        For complete rows, `transform` is ``(X - xbar_) @ scalings_``.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each coordinate's share of the variance between the classes.
    """

    means_: np.ndarray
    covariances_: np.ndarray

    def __init__(
        self,
        *,
        priors: Priors = None,
        n_components: int | None = None,
        reg_covar: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        self.priors = priors
        self.n_components = n_components
        self.reg_covar = reg_covar
        self.n_jobs = n_jobs

    def _family(self) -> Family:
        return Gaussian("tied", self.reg_covar)

    def _family_given(self, data: Dataset, tally: Tally) -> Family:
        if self.n_components is not None:
            n_classes, d = tally.profile.anchor.shape
            check_number("n_components", self.n_components, 1, min(n_classes - 1, d), whole=True)
        return self._family()

    def _merges(self) -> bool:
        return True

    def _title(self) -> str:
        return "Linear discriminant analysis"

    def _publish(self) -> None:
        super()._publish()
        family, params = self.fit_.family, self.fit_.params
        design, whitener = family.design_, params.whitener[0]
        self.covariance_, self.xbar_ = self.covariances_, np.nan_to_num(self.priors_ @ self.means_)

        # The class means about their centre, in coordinates where the covariance is the identity.
        self._centre = self.priors_ @ params.mean
        means = (params.mean - self._centre) @ whitener.T
        slopes, self._heights = means @ whitener, -0.5 * (means**2).sum(axis=1)
        linear = np.c_[self._heights - slopes @ self._centre, slopes]
        self._linear = np.ascontiguousarray(linear) if (np.abs(means) < FARTHEST).all() else None
        coef = np.zeros(self.means_.shape)
        coef[:, family.columns_] = slopes / design.scale
        intercept = self._heights - coef @ self.xbar_ + self.class_log_prior_
        if len(coef) == 2:
            coef, intercept = np.diff(coef, axis=0), np.diff(intercept)
        self.coef_, self.intercept_ = coef, intercept

        _, spread, axes = np.linalg.svd(np.sqrt(self.priors_)[:, None] * means, full_matrices=False)
        size = self.n_components or min(len(means) - 1, self.n_features_in_)
        axes = axes[:size] * np.where(axes[:size] @ means[-1] < 0, -1, 1)[:, None]
        self.scalings_ = np.zeros((self.n_features_in_, size))
        self.scalings_[family.columns_, : len(axes)] = (axes @ whitener / design.scale).T
        self.explained_variance_ratio_ = np.zeros(size)
        self.explained_variance_ratio_[: len(axes)] = spread[:size] ** 2 / (spread @ spread or 1)

    @property
    def _n_features_out(self) -> int:
        return self.scalings_.shape[1]

    def _log_densities(self, block: Block) -> np.ndarray:
        if self._linear is not None:
            tiles = self.fit_.family.design_.pack(block)
            out = np.zeros((len(self._linear), len(block)))
            add_linear(tiles, np.arange(tiles.shape[1]), self._linear, out)
            if not np.isnan(out[0]).any():
                return out
        return super()._log_densities(block)

    def _decision(self, block: Block) -> np.ndarray:
        if len(self.classes_) == 2:
            return super()._decision(block)
        # The slopes average to nothing, so this is the linear score whatever a row's constant was.
        scores = self._scores(block)
        scores += self.priors_ @ self._heights - self.priors_ @ scores
        return scores.T + self.class_log_prior_

    @lazy
    def transform(self, X: Any) -> np.ndarray:
        """The coordinates that best separate the classes, of shape (n, n_components).

        Within a class they have variance 1. The last class lies on their positive side. A missing
        cell is replaced by its best linear prediction from the rest of its row.
        """
        return self._by_row(X, self._coordinates)

    def _coordinates(self, block: Block) -> np.ndarray:
        self._check(block)
        family = self.fit_.family
        z = family.design_.standardised(block).T - self._centre
        if np.isnan(z).any():
            means = self.fit_.params.mean - self._centre
            within = family.shape.covariances(self.fit_.params.whitener[0])
            _fill_gaps(z, np.linalg.inv(within + means.T * self.priors_ @ means))
        return z @ (self.scalings_[family.columns_] * family.design_.scale[:, None])


def _fill_gaps(z: np.ndarray, precision: np.ndarray) -> None:
    """Replace the NaN cells of centred rows (n, d) by their regression on the other cells."""
    missing = np.isnan(z)
    z[missing] = 0
    pull = z @ precision
    for row in np.flatnonzero(missing.any(axis=1)):
        gaps = np.flatnonzero(missing[row])
        z[row, gaps] = -np.linalg.solve(precision[gaps[:, None], gaps], pull[row, gaps])
