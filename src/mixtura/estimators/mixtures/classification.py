"""Classes, told apart by a mixture of logistic or multinomial regressions."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import entr, softmax
from sklearn.base import ClassifierMixin

from mixtura._random import Seed
from mixtura._text import listing
from mixtura.data.checks import as_labels, label_of
from mixtura.data.rows import Rows
from mixtura.data.schema import ColumnList
from mixtura.em.plan import Sizes
from mixtura.estimators.docs import with_shared_doc
from mixtura.estimators.lazy import accuracy, lazy
from mixtura.estimators.mixtures.conditional import EXPERT_DOC, ConditionalMixture, ExpertFamily
from mixtura.estimators.mixtures.forecast import classes_framed
from mixtura.estimators.mixtures.predictive import Outlook
from mixtura.exceptions import RowError, warn_of
from mixtura.families.formula import Formula
from mixtura.families.multinomial import Multinomial
from mixtura.families.regression import Regression
from mixtura.families.responses.binomial import Binomial


@with_shared_doc(experts=EXPERT_DOC)
@dataclass(repr=False, eq=False)
class MixtureClassifier(ClassifierMixin, ConditionalMixture):
    """Classes, told apart by a mixture of logistic or multinomial regressions, or of such experts.

    Besides the attributes below it has ``classes_``. For two classes, it has the coefficients of
    `MixtureRegressor` for the log-odds of ``classes_[1]``. For C classes, ``intercept_`` is
    (K, C - 1) and ``coef_`` (K, C - 1, terms): the log-odds of each later class against the first.

    Parameters
    ----------
    n_components : int or sequence of int, default=1
        A sequence is searched.
    {experts}
    """

    n_components: Sizes = 1
    columns: ColumnList | None = None
    gate: ColumnList | None = None
    shared: ColumnList | None = None
    _: KW_ONLY
    formula: str | Formula | None = None
    penalty: float = 1e-6

    @property
    def _is_binary(self) -> bool:
        return len(self.classes_) <= 2

    def _experts(self) -> ExpertFamily:
        if self._is_binary:
            return Regression(Binomial.name, self._terms, self.shared, penalty=self.penalty)
        return Multinomial(tuple(map(str, self.classes_)), self._terms, self.shared, self.penalty)

    def _title(self) -> str:
        return self._titled("logistic" if self._is_binary else self._family.title)

    def _equation(self, k: int) -> str:
        first, *others = self.classes_.tolist()
        against = "" if self._is_binary else f" against {first!r}"
        lines = map(self._line, np.atleast_1d(self.intercept_[k]), np.atleast_2d(self.coef_[k]))
        pairs = zip(others, lines, strict=True)
        return "; ".join(f"log-odds of {label!r}{against} = {line}" for label, line in pairs)

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        survey_weight: Any = None,
        offset: Any = None,
        groups: Any = None,
    ) -> Self:
        """Search for the best mixture. `y` has labels of any kind.

        The other arguments are those of `MixtureRegressor.fit`. An `offset` needs two classes.
        """
        values, y = self._learn_columns(X, y)
        if (formula := self._formula) and formula.outcome and not formula.outcome.is_column:
            raise ValueError(f"Classes are taken as they are, so not as {formula.outcome.text}.")
        weights = {"sample_weight": sample_weight, "survey_weight": survey_weight}
        rows, classes = Rows.labelled(values, y, **weights, groups=groups, offset=offset)
        labels = classes.tolist()
        if len(labels) == 1:
            raise ValueError(
                f"Two classes are needed, but {label_of(y, 'y')} has one class, {labels[0]!r}."
            )
        self.classes_ = classes
        self._fit(rows)
        warn_of(self.diagnostics_)
        return self

    def _outcomes(self, y: Any, n_rows: int) -> np.ndarray:
        labels = as_labels(y, n_rows, "y")
        matches = np.array([pd.Series(labels).eq(label) for label in self.classes_])
        if not (known := matches.any(axis=0)).all():
            row = int(known.argmin())
            raise RowError(
                f"The fit never saw the class {labels[row : row + 1].tolist()[0]!r} that "
                f"{label_of(y, 'y')} has",
                row,
                f"Its classes are {listing(map(repr, self.classes_.tolist()))}.",
            )
        return matches.argmax(axis=0)

    def _log_proba(self, X: Any, offset: Any, groups: Any) -> np.ndarray:
        return self._ask(Outlook.log_probabilities, X, None, offset, groups)

    @lazy
    def decision_function(self, X: Any, *, offset: Any = None, groups: Any = None) -> np.ndarray:
        """The log-odds of ``classes_[1]``, (n,). For more classes, log probabilities (n, C)."""
        logs = self._log_proba(X, offset, groups)
        return logs[:, 1] - logs[:, 0] if self._is_binary else logs

    @lazy
    def predict_proba(self, X: Any, *, offset: Any = None, groups: Any = None) -> np.ndarray:
        """The probability of each class, of shape (n, C)."""
        return softmax(self._log_proba(X, offset, groups), axis=1)

    @lazy
    def predict(self, X: Any, *, offset: Any = None, groups: Any = None) -> np.ndarray:
        """The likeliest class of each row."""
        likeliest = self._log_proba(X, offset, groups).argmax(axis=1)
        return self.classes_[likeliest]

    def forecast(
        self, X: Any, y: Any, groups: Any = None, *, sample_weight: Any = None, offset: Any = None
    ) -> pd.DataFrame:
        """Each row's likeliest class, ``prediction``, and the ``probability_`` of each, given those
        of its subject's rows whose `y` is not missing."""
        vectors = {"groups": groups, "sample_weight": sample_weight, "offset": offset}
        found = self._outlooks(X, y, Outlook.probabilities, **vectors)
        return classes_framed(found, self.classes_, X)

    def _expected_log_density(self, X: Any, trials: Any, offset: Any, groups: Any) -> np.ndarray:
        self._check_trials(trials)
        return -entr(np.exp(self._log_proba(X, offset, groups))).sum(axis=1)

    @lazy
    def sample(
        self, X: Any, random_state: Seed = None, *, offset: Any = None, groups: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw a class for each row, and return them with their components."""
        rows = self._inputs(X, offset=offset, groups=groups)
        outcomes, components = self._draw(rows, random_state)
        return self.classes_[outcomes], components

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, groups: Any = None
    ) -> float:
        """The accuracy."""
        return accuracy(self, X, y, sample_weight, offset=offset, groups=groups)
