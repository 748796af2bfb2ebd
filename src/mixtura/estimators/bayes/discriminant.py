"""Gaussian classes, with one covariance matrix for all or one for each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin

from mixtura.bayes.discriminants import Discriminants
from mixtura.bayes.indicators import Indicators
from mixtura.bayes.tally import Tally
from mixtura.data.block import Block
from mixtura.data.checks import check_number
from mixtura.data.dataset import Dataset
from mixtura.data.schema import Schema
from mixtura.em.plan import SearchOptions
from mixtura.estimators.bayes.base import DOCS, GaussianBayes, SeparateGaussians
from mixtura.estimators.docs import with_shared_doc
from mixtura.estimators.lazy import LazyTransformer, lazy
from mixtura.families import Family, Gaussian

MANY_LEVELS, ROUGH_UPDATES = 100, 4


@with_shared_doc(**DOCS)
@dataclass(kw_only=True, repr=False, eq=False)
class QuadraticDiscriminantAnalysis(SeparateGaussians):
    """Each class is a Gaussian with a covariance matrix of its own.

    Constant and redundant columns are left out, and missing cells are integrated out. The levels of
    text are counted in each class, and the attributes below cover the columns of numbers.

    Parameters
    ----------
    {priors}
    {spread}
    {shared}
    means_ : ndarray of shape (C, d)
    covariance_ : ndarray of shape (C, d, d)
    """

    _title = "Quadratic discriminant analysis"

    def _family(self) -> Family:
        return Gaussian("full", self.reg_covar)

    def _publish(self) -> None:
        super()._publish()
        self.covariance_ = self.covariances_


@with_shared_doc(**DOCS)
@dataclass(kw_only=True, repr=False, eq=False)
class LinearDiscriminantAnalysis(ClassNamePrefixFeaturesOutMixin, LazyTransformer, GaussianBayes):
    """Gaussian classes that share one covariance matrix, so that the boundaries are straight.

    Constant and redundant columns are left out, and missing cells are integrated out. Text gets a
    0 or 1 for each level after its first, and d below counts those terms.

    Parameters
    ----------
    {priors}
    n_components : int, optional
        How many discriminant coordinates `transform` gives. By default all: one fewer than the
        classes, or as many as the columns if that is less.
    {spread}
    {shared}
    terms_ : list of str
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

    _title = "Linear discriminant analysis"

    n_components: int | None = None

    def _family(self) -> Family:
        return Gaussian("tied", self.reg_covar)

    def _encoding(self, schema: Schema) -> Indicators | None:
        return Indicators(schema) if any(schema.levels) else None

    def _options(self) -> SearchOptions:
        if sum(len(levels or ()) for levels in self.schema_.levels) <= MANY_LEVELS:
            return super()._options()
        # Gaps let the variance of a rare level's term creep towards 0 for ever, to no purpose.
        return SearchOptions(random_state=0, max_iter=ROUGH_UPDATES, tol=0.0, accelerate=False)

    def _family_given(self, data: Dataset, tally: Tally) -> Family:
        if self.n_components is not None:
            n_classes, d = tally.profile.anchor.shape
            check_number("n_components", self.n_components, 1, min(n_classes - 1, d), whole=True)
        return self._family()

    def _publish(self) -> None:
        super()._publish()
        size = self.n_components or min(len(self.classes_) - 1, self.means_.shape[1])
        self._lines = lines = Discriminants(self.fit_, self.priors_, size)
        self.covariance_, self.xbar_ = self.covariances_, np.nan_to_num(self.priors_ @ self.means_)
        coef = lines.in_units(lines.slopes)
        intercept = lines.heights - coef @ self.xbar_ + self.class_log_prior_
        if len(coef) == 2:
            coef, intercept = np.diff(coef, axis=0), np.diff(intercept)
        self.terms_ = list(self.fit_.family.schema_.names)
        self.coef_, self.intercept_ = coef, intercept
        self.scalings_, self.explained_variance_ratio_ = lines.in_units(lines.axes).T, lines.shares

    @property
    def _n_features_out(self) -> int:
        return self.scalings_.shape[1]

    def _log_densities(self, block: Block) -> np.ndarray:
        return self._lines.log_densities(block)

    def _decision(self, block: Block) -> np.ndarray:
        if len(self.classes_) == 2:
            return super()._decision(block)
        # The slopes average to nothing, so this is the linear score whatever a row's constant was.
        scores = self._scores(block)
        scores += self.priors_ @ self._lines.heights - self.priors_ @ scores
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
        return self._lines.coordinates(block)
