"""Classifiers that take the columns as independent within a class, so that evidence adds up."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from mixtura._text import listing
from mixtura.bayes.bins import best_edges, textbook_edges
from mixtura.bayes.products import ByKind, beside_text, counted_apart
from mixtura.bayes.tally import Tally
from mixtura.data.block import Block
from mixtura.data.checks import check_choice, check_number
from mixtura.data.dataset import Dataset
from mixtura.data.schema import Schema
from mixtura.estimators.bayes.base import (
    DOCS,
    BaseBayes,
    GaussianBayes,
    Priors,
    SeparateGaussians,
    as_priors,
)
from mixtura.estimators.docs import with_shared_doc
from mixtura.estimators.lazy import lazy
from mixtura.families import Bernoulli, Family, Gaussian, Histogram
from mixtura.families.histogram import Binarized
from mixtura.families.probabilities import safe_log

PRIOR = "(prior)"


class BaseNaiveBayes(BaseBayes):
    @lazy
    def predict_joint_log_proba(self, X: Any) -> np.ndarray:
        """log p(row, class), of shape (n, C). Missing cells and constant columns are left out."""
        return self._by_row(X, lambda block: self._log_joint(block).T)

    def explain(self, X: Any, target: Any = None, against: Any = None) -> pd.DataFrame:
        """Each column's share of the log-odds of one class against another.

        Parameters
        ----------
        X : array, frame or Arrow table of shape (n, d)
        target : label, optional
            With two classes the second, as in `decision_function`. With more, each row's
            likeliest class.
        against : label, optional
            By default each row's likeliest other class.

        Returns
        -------
        DataFrame of shape (n, 1 + d)
            The prior's share and each column's, which add up to the log-odds. A missing cell's is
            0. The index holds each row's position and its two classes.
        """
        check_is_fitted(self)
        first, second = self._code(target, "target"), self._code(against, "against")
        if first is None and second is None and len(self.classes_) == 2:
            first = 1
        shares, ours, theirs = self._by_row(X, partial(self._shares, first, second))
        index = pd.MultiIndex.from_arrays(
            [np.arange(len(shares)), self.classes_[ours], self.classes_[theirs]],
            names=["row", "class", "against"],
        )
        return pd.DataFrame(shares, index, [PRIOR, *self.schema_.names], copy=False)

    def _code(self, label: Any, argument: str) -> int | None:
        labels = self.classes_.tolist()
        if label is not None and label not in labels:
            raise ValueError(
                f"{argument} is {label!r}, but the classes are {listing(map(repr, labels))}."
            )
        return None if label is None else labels.index(label)

    def _shares(
        self, target: int | None, against: int | None, block: Block
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ranked = np.argsort(-self._log_joint(block), axis=0, kind="stable")

        def chosen(code: int | None, other: Any) -> np.ndarray:
            if code is not None:
                return np.full(len(block), code)
            return np.where(ranked[0] == other, ranked[1], ranked[0])

        ours = chosen(target, against)
        theirs, rows = chosen(against, ours), np.arange(len(block))
        shares = np.zeros((len(block), 1 + len(self.schema_)))
        shares[:, 0] = self.class_log_prior_[ours] - self.class_log_prior_[theirs]
        for family, params, columns in self.fit_.family.pieces(self.fit_.params):
            for j, scores in family.by_column(params, block.select(columns.tolist())):
                shares[:, 1 + columns[j]] = scores[ours, rows] - scores[theirs, rows]
        return shares, ours, theirs


@with_shared_doc(**DOCS)
@dataclass(kw_only=True, repr=False, eq=False)
class GaussianNB(SeparateGaussians, BaseNaiveBayes):
    """Naive Bayes with a Gaussian for each column in each class. The levels of text are counted.

    Parameters
    ----------
    {priors}
    {spread}
    {shared}
    theta_, var_ : ndarray of shape (C, d)
        The means and the variances of the columns of numbers.
    """

    _title = "Gaussian naive Bayes"

    def _family(self) -> Family:
        return Gaussian("diag", self.reg_covar)

    def _publish(self) -> None:
        super()._publish()
        self.theta_, self.var_ = self.means_, self.covariances_


@with_shared_doc(**DOCS)
@dataclass(kw_only=True, repr=False, eq=False)
class BernoulliNB(BaseNaiveBayes):
    """Naive Bayes on whether each cell is above a threshold.

    Text of two levels is on or off. More levels are counted, outside the attributes below.

    Parameters
    ----------
    alpha : float, default=1
        Additive smoothing: this many rows that are on, and as many that are off, join each count.
    binarize : "mean", float or None, default="mean"
        The threshold: each column's mean in training, or one number. With None the cells must
        be 0 or 1 already. There is no `partial_fit` with "mean".
    {priors}
    class_prior, fit_prior
        scikit-learn's names: the same as `priors`, and False for "uniform".
    {shared}
    thresholds_ : ndarray of shape (d,)
    probabilities_, feature_log_prob_ : ndarray of shape (C, d)
        The chance that a column is on in a class, and its logarithm.
    """

    _title = "Bernoulli naive Bayes"

    alpha: float = 1.0
    binarize: str | float | None = "mean"
    class_prior: Priors = None
    fit_prior: bool = True

    def _family(self) -> Family:
        if self.binarize is None:
            return Bernoulli(self.alpha)
        return Binarized(self.binarize, self.alpha)

    def _family_of(self, schema: Schema) -> Family:
        if counted_apart(schema, 2) != counted_apart(self.schema_, 2):
            raise ValueError(
                "A column that was on or off has gained a third level. Put three in the first "
                "batch, or use fit."
            )
        return beside_text(self._family(), schema, 2, self.alpha)

    def _given_priors(self, classes: np.ndarray) -> np.ndarray | None:
        if self.class_prior is None:
            default = None if self.fit_prior else "uniform"
            return as_priors(default if self.priors is None else self.priors, classes)
        if self.priors is not None:
            raise ValueError("priors and class_prior mean the same. Give one of them.")
        return as_priors(self.class_prior, classes, "class_prior")

    def _publish(self) -> None:
        self.probabilities_ = np.zeros((len(self.classes_), 0))  # with counted levels alone
        super()._publish()
        self.thresholds_ = np.zeros(self.probabilities_.shape[1])
        if self.binarize is not None and self.probabilities_.size:
            self.thresholds_ = next(self.fit_.family.pieces(self.fit_.params)).family.thresholds_
        self.feature_log_prob_ = safe_log(self.probabilities_)


@with_shared_doc(**DOCS)
@dataclass(repr=False, eq=False)
class HistogramNB(BaseNaiveBayes):
    """Naive Bayes with a histogram for each column in each class. It assumes no shape.

    A value on an inner edge belongs to the bin above it, and one beyond the outer edges to the
    nearest bin. A categorical column has a bin for each level.

    Parameters
    ----------
    bins : "auto", "class_means", int or arrays, default="auto"
        "auto" tries bins of equal weight at three sizes, and cuts at the class means, and keeps
        what best predicts each row when it is left out. "class_means" is the textbook rule: edges
        at the range and the class means, and priors smoothed like the bins. A number gives so many
        bins of about equal weight; a column with no more values than that has a bin for each. Or
        the edges, outer ones included, as one array for all columns or one for each. Only with
        those is there a `partial_fit`.
    alpha : float, default=1
        Additive smoothing: this much is added to the count of every bin.
    {priors}
    {shared}
    bin_edges_ : list of d arrays
    bin_probabilities_ : list of d arrays of shape (C, bins)
    """

    _title = "Histogram naive Bayes"

    bins: Any = "auto"
    _: KW_ONLY
    alpha: float = 1.0

    @property
    def _is_textbook(self) -> bool:
        return isinstance(self.bins, str) and self.bins == "class_means"

    def _family(self) -> Family:
        return Histogram(self.bins, self.alpha)

    def _family_given(self, data: Dataset, tally: Tally) -> Family:
        if not isinstance(self.bins, str):
            return self._family()
        check_choice("bins", self.bins, ["auto", "class_means"])
        check_number("alpha", self.alpha, 0)
        if self._is_textbook:
            return Histogram(textbook_edges(tally.profile), self.alpha)
        return Histogram(best_edges(data, tally.profile, self.alpha), self.alpha)

    def _priors(self) -> np.ndarray:
        return super()._priors() + self.alpha * (self._is_textbook and self.priors is None)

    def _publish(self) -> None:
        super()._publish()
        family = self.fit_.family
        self.bin_edges_ = family.edges_
        ends = np.cumsum(family.sizes_)[:-1]
        self.bin_probabilities_ = np.split(self.level_probabilities_, ends, axis=1)


@with_shared_doc(**DOCS)
@dataclass(repr=False, eq=False)
class NaiveBayes(GaussianBayes, BaseNaiveBayes):
    """Naive Bayes for mixed columns: each has a family by its type and its values.

    Text, categories and numbers with few values are levels, small counts are Poisson, and other
    numbers are Gaussian. A level that the fit never saw counts as missing.

    Parameters
    ----------
    families : mapping, optional
        Columns (a name, a position, or several) and the family for them, such as
        ``{"income": Histogram(alpha=1)}``, in place of the one that they would get.
    alpha : float, default=1
        Additive smoothing: this much is added to the count of every level.
    {priors}
    {spread}
    {shared}
    column_families_ : dict
        The name of each column's family.
    """

    _title = "Naive Bayes"
    families: Mapping[Any, Family] | None = None
    _: KW_ONLY
    alpha: float = 1.0

    def _family(self) -> Family:
        check_number("alpha", self.alpha, 0)
        check_number("reg_covar", self.reg_covar, 0)
        if not isinstance(self.families, Mapping | None):
            raise ValueError("families takes columns and families, as in {'visits': Poisson()}.")
        for columns, family in (self.families or {}).items():
            if not isinstance(family, Family) or family.correlated:
                raise ValueError(
                    f"Naive Bayes needs a family of independent columns for {columns!r}, such as "
                    f"Gaussian('diag'), not {family!r}. BayesClassifier takes any family."
                )
        return ByKind(self.families, self.alpha, "diag", self.reg_covar)

    def _publish(self) -> None:
        super()._publish()
        kinds = {
            j: family.title
            for family, _, columns in self.fit_.family.pieces(self.fit_.params)
            for j in columns
        }
        self.column_families_ = {name: kinds[j] for j, name in enumerate(self.schema_.names)}
