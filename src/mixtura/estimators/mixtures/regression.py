"""Mixtures of regressions and of experts."""

from contextlib import closing
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logsumexp
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from mixtura._random import Seed
from mixtura._text import listing
from mixtura._threads import Workers
from mixtura.data.block import Block, positions
from mixtura.data.checks import (
    as_labels,
    check_level,
    label_of,
)
from mixtura.data.rows import Rows
from mixtura.data.schema import ColumnList
from mixtura.em.plan import Sizes
from mixtura.estimators.lazy import accuracy, lazy, r_squared
from mixtura.estimators.mixtures.base import with_shared_doc
from mixtura.estimators.mixtures.conditional import EXPERT_DOC, ConditionalMixture
from mixtura.estimators.mixtures.predictive import quantiles
from mixtura.exceptions import RowError, warn_of
from mixtura.families.formula import Formula
from mixtura.families.regression import Regression
from mixtura.families.responses import RESPONSES
from mixtura.families.responses.binomial import Binomial
from mixtura.families.responses.doubt import Distribution
from mixtura.families.responses.gaussian import Gaussian

_RESPONSE_DOC = ", ".join(f'"{name}" ({each.link.name} link)' for name, each in RESPONSES.items())


@with_shared_doc(experts=EXPERT_DOC, responses=_RESPONSE_DOC)
@dataclass(repr=False, eq=False)
class MixtureRegressor(RegressorMixin, ConditionalMixture):
    """Hidden groups that each have their own regression.

    Besides the attributes below it has ``intercept_`` (K,), ``coef_`` (K, terms) and their names
    ``terms_``; the ``response_`` and its dispersions (K,), such as ``sigma_``; and with a gate
    ``gate_intercept_``,
    ``gate_coef_`` and ``gate_terms_``, where the first component is the reference.

    Parameters
    ----------
    n_components : int or sequence of int, default=1
        A sequence is searched.
    family : str, default="gaussian"
        The response: {responses}.
    variance : {"separate", "shared"}, default="separate"
        Whether each component has its own dispersion, where the response has one.
    df : "shared", "separate" or float, default="shared"
        A Student response's degrees of freedom: one estimate, one for each component, or fixed.
    {experts}
    {shared}
    """

    n_components: Sizes = 1
    family: str = Gaussian.name
    columns: ColumnList | None = None
    gate: ColumnList | None = None
    variance: str = "separate"
    shared: ColumnList | None = None
    _: KW_ONLY
    formula: str | Formula | None = None
    df: float | str = "shared"
    penalty: float = 1e-6

    def _experts(self) -> Regression:
        settings = self._terms, self.shared, self.variance, self.penalty, self.df
        experts = Regression(self.family, *settings)
        experts.check_settings()
        return experts

    def _title(self) -> str:
        return self._titled(self._family.title)

    def _response(self) -> str:
        return self.response_.link.wording.format(self.target_name_)

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        trials: Any = None,
        offset: Any = None,
        groups: Any = None,
    ) -> Self:
        """Search for the best mixture.

        Parameters
        ----------
        X : array, frame, Arrow table or Dask collection of shape (n, d)
        y : array of shape (n,)
            Measurements, successes or counts.
        sample_weight : array of shape (n,), optional
            How many times each row counts.
        trials : int or array of shape (n,), optional
            For a binomial response. One by default.
        offset : array of shape (n,), optional
            Added to every component's linear predictor: for counts, the log of the exposure.
        groups : array of shape (n,), optional
            Rows with the same label share a component.
        """
        values, y = self._learn_columns(X, y)
        self._check_trials(trials)
        self._fit(Rows.of(values, sample_weight, groups, y=y, trials=trials, offset=offset))
        warn_of(self.diagnostics_)
        return self

    @lazy
    def predict(
        self, X: Any, *, trials: Any = None, offset: Any = None, groups: Any = None
    ) -> np.ndarray:
        """The expected outcome, of shape (n,). It may lie between the components.

        For a binomial response it is the expected successes in `trials`, and without those the
        probability.
        """

        def mean(block: Block) -> np.ndarray:
            return np.einsum("ki,ki->i", *self._means(block))

        return self._by_row(self._inputs(X, trials, offset, groups), mean)

    @lazy
    def predict_quantiles(
        self, X: Any, q: Any, *, trials: Any = None, offset: Any = None, groups: Any = None
    ) -> np.ndarray:
        """Quantiles of the whole predictive distribution: (n,) for one `q`, or (n, len(q)).

        They allow for what the fitted rows leave unknown of the coefficients and the spread.
        """
        levels = np.asarray(q, dtype=float)
        if levels.ndim > 1 or not levels.size or not ((levels > 0) & (levels < 1)).all():
            raise ValueError(f"q must be a number between 0 and 1, or a list of them, not {q!r}.")

        def solve(components: Distribution, weights: np.ndarray) -> np.ndarray:
            return np.column_stack(
                [quantiles(components, weights, level) for level in levels.ravel()]
            )

        rows = self._inputs(X, trials, offset, groups)
        found = self._by_row(rows, partial(self._predictive, function=solve, doubting=True))
        return found if levels.ndim else found[:, 0]

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        *,
        trials: Any = None,
        offset: Any = None,
        groups: Any = None,
    ) -> np.ndarray:
        """The central interval of the predictive distribution, of shape (n, 2)."""
        check_level(level)
        return self.predict_quantiles(
            X, [(1 - level) / 2, (1 + level) / 2], trials=trials, offset=offset, groups=groups
        )

    @lazy
    def sample(
        self,
        X: Any,
        random_state: Seed = None,
        *,
        trials: Any = None,
        offset: Any = None,
        groups: Any = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw an outcome for each row, and return them with their components."""
        return self._draw(self._inputs(X, trials, offset, groups), random_state)

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        trials: Any = None,
        offset: Any = None,
        groups: Any = None,
    ) -> float:
        """R², which judges the mean alone. `log_likelihood_scorer` judges the rest too."""
        self._require(trials=trials)
        y = self.as_modelled(y)
        return r_squared(self, X, y, sample_weight, trials=trials, offset=offset, groups=groups)


@with_shared_doc(experts=EXPERT_DOC)
@dataclass(repr=False, eq=False)
class MixtureClassifier(ClassifierMixin, ConditionalMixture):
    """Two classes, told apart by a mixture of logistic regressions or of logistic experts.

    Besides the attributes below it has ``classes_``, and the coefficients of `MixtureRegressor`
    for the log-odds of ``classes_[1]``.

    Parameters
    ----------
    n_components : int or sequence of int, default=1
        A sequence is searched.
    {experts}
    {shared}
    """

    n_components: Sizes = 1
    columns: ColumnList | None = None
    gate: ColumnList | None = None
    shared: ColumnList | None = None
    _: KW_ONLY
    formula: str | Formula | None = None
    penalty: float = 1e-6

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _experts(self) -> Regression:
        return Regression(Binomial.name, self._terms, self.shared, penalty=self.penalty)

    def _title(self) -> str:
        return self._titled("logistic")

    def _response(self) -> str:
        return f"log-odds of {self.classes_.tolist()[1]!r}"

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        groups: Any = None,
    ) -> Self:
        """Search for the best mixture. `y` has two labels of any kind.

        The other arguments are those of `MixtureRegressor.fit`.
        """
        values, y = self._learn_columns(X, y)
        if (formula := self._formula) and formula.outcome and not formula.outcome.is_column:
            raise ValueError(f"Classes are taken as they are, so not as {formula.outcome.text}.")
        rows, classes = Rows.labelled(
            values, y, sample_weight=sample_weight, groups=groups, offset=offset
        )
        labels = classes.tolist()
        if len(labels) == 1:
            raise ValueError(
                f"Two classes are needed, but {label_of(y, 'y')} has one class, {labels[0]!r}."
            )
        if len(labels) > 2:
            rarest, row = _rarest(rows, len(labels))
            raise RowError(
                f"Only binary classification is supported, but {label_of(y, 'y')} has "
                f"{len(labels)} classes, such as {labels[rarest]!r}",
                row,
                "Correct or merge them, or use a Bayes classifier.",
            )
        self.classes_ = classes
        self._fit(rows)
        warn_of(self.diagnostics_)
        return self

    def _outcomes(self, y: Any, n_rows: int) -> np.ndarray:
        labels = as_labels(y, n_rows, "y")
        first, second = (pd.Series(labels).eq(label).to_numpy() for label in self.classes_)
        if not (known := first | second).all():
            row = int(known.argmin())
            raise RowError(
                f"The fit never saw the class {labels[row : row + 1].tolist()[0]!r} that "
                f"{label_of(y, 'y')} has",
                row,
                f"Its classes are {listing(map(repr, self.classes_.tolist()))}.",
            )
        return second

    @lazy
    def decision_function(self, X: Any, *, offset: Any = None, groups: Any = None) -> np.ndarray:
        """The log-odds of ``classes_[1]``, of shape (n,)."""

        def log_odds(block: Block) -> np.ndarray:
            completed, completions, prior = self.fit_.model.completed(self.fit_.params, block)
            eta, log_weights = self._family.predictors(self.fit_.params.components, completed)
            yes, no = (
                completions.total(logsumexp(prior + log_weights + log_expit(each), axis=(0, 1)))[0]
                for each in (eta, -eta)
            )
            return yes - no

        return self._by_row(self._inputs(X, offset=offset, groups=groups), log_odds)

    @lazy
    def predict_proba(self, X: Any, *, offset: Any = None, groups: Any = None) -> np.ndarray:
        """The probability of each class, of shape (n, 2)."""
        return expit(self.decision_function(X, offset=offset, groups=groups)[:, None] * [-1, 1])

    @lazy
    def predict(self, X: Any, *, offset: Any = None, groups: Any = None) -> np.ndarray:
        """The likelier class of each row."""
        positive = self.decision_function(X, offset=offset, groups=groups) > 0
        return self.classes_[positive.astype(np.intp)]

    @lazy
    def sample(
        self, X: Any, random_state: Seed = None, *, offset: Any = None, groups: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw a class for each row, and return them with their components."""
        outcomes, components = self._draw(
            self._inputs(X, offset=offset, groups=groups), random_state
        )
        return self.classes_[outcomes], components

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, groups: Any = None
    ) -> float:
        """The accuracy."""
        return accuracy(self, X, y, sample_weight, offset=offset, groups=groups)


def _rarest(rows: Rows, n_classes: int) -> tuple[int, int]:
    """The class with the fewest rows, and the first of those rows."""
    with closing(rows):
        blocks = rows.source(Workers(1), 1)
        rarest = int(blocks.reduce([partial(_class_sizes, n_classes)])[0].argmin())
        return rarest, min(blocks.reduce([partial(_first_of_class, rarest)])[0])


def _class_sizes(n_classes: int, block: Block) -> np.ndarray:
    return np.bincount(np.asarray(block.y, dtype=np.intp), minlength=n_classes)


def _first_of_class(code: int, block: Block) -> list[int]:
    return np.sort(positions(block.position)[block.y == code])[:1].tolist()
