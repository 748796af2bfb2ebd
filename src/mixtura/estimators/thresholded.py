"""A classifier that flags a row when its log-odds reach a threshold."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from mixtura._text import listing
from mixtura.data.checks import check_order
from mixtura.data.schema import Known
from mixtura.estimators.inputs import TableEstimator, known_values
from mixtura.estimators.lazy import LazyClassifier, lazy
from mixtura.estimators.members import check_member, findings_of, fit_member, last_step
from mixtura.estimators.protocols import (
    Decisions,
    LogProbabilities,
    Summarised,
    holds_out,
    supports,
)
from mixtura.estimators.summary import Summary, number
from mixtura.findings import Finding

CERTAIN = 1e300  # stands for infinite log-odds, which no ROC curve or file can hold


def log_probabilities(model: Any, X: Any) -> np.ndarray:
    """Of each class, of shape (n, C), before rounding where the model allows."""
    with np.errstate(divide="ignore"):
        if supports(model, LogProbabilities):
            return np.asarray(model.predict_log_proba(X))
        return np.log(model.predict_proba(X))


def log_odds(model: Any, X: Any) -> np.ndarray:
    """Of the second of two classes, finite. For a model without probabilities, its own score."""
    if supports(model, Decisions):
        score = np.asarray(model.decision_function(X), dtype=float)
    else:
        score = np.diff(log_probabilities(model, X))[:, 0]
    return np.clip(score, -CERTAIN, CERTAIN)


def gives_scores(model: Any) -> bool:
    return hasattr(model, "decision_function") or hasattr(model, "predict_proba")


def position_of(positive: Any, classes: np.ndarray) -> int:
    """Where the class to flag stands among `classes`. None means the last."""
    labels = classes.tolist()
    if positive is not None and positive not in labels:
        choices = listing(map(repr, labels))
        raise ValueError(f"positive is {positive!r}, but the classes are {choices}.")
    return len(labels) - 1 if positive is None else labels.index(positive)


def check_two_classes(classes: np.ndarray) -> None:
    if len(classes) != 2:
        found = "one class" if len(classes) == 1 else f"{len(classes)} classes"
        raise ValueError(
            f"Only binary classification is supported by a threshold, but y has {found}: "
            f"{listing(map(repr, classes.tolist()))}. Recode it as the class to flag and the rest."
        )


class ThresholdedClassifier(LazyClassifier, MetaEstimatorMixin, TableEstimator):
    """Predicts `positive` where its log-odds are at least `threshold`.

    `choose_threshold` returns one that is fitted. Fitting it again keeps the threshold.

    Parameters
    ----------
    estimator : classifier
        Any for two classes that has ``decision_function`` or ``predict_proba``.
    threshold : float, default=0
    positive : label, optional
        The class to flag. By default the second in sorted order.

    Attributes
    ----------
    estimator_ : classifier
    classes_ : ndarray of shape (2,)
    positive_ : label
    threshold_ : float
    roc_ : DataFrame or None
        From `choose_threshold`: by ``threshold``, the out-of-fold ``fpr`` and ``tpr``, each with
        the ``_low`` and ``_high`` of its interval, the counts behind them, and which is ``chosen``.
    choice_ : dict
        From `choose_threshold`: the chosen row of ``roc_``; the ``rule``, ``level`` and ``auc``;
        and ``held_out_fpr`` and ``held_out_tpr``, with each fold cut where the others chose.
    diagnostics_ : list of Finding
    """

    estimator_: Any
    classes_: np.ndarray
    positive_: Any
    threshold_: float
    roc_: pd.DataFrame | None
    choice_: dict[str, Any]
    diagnostics_: list[Finding]
    _fitted_once = "estimator_"
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(self, estimator: Any, threshold: float = 0.0, positive: Any = None) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.positive = positive

    @property
    def holds_out(self) -> bool:
        return holds_out(last_step(self.estimator)[1])

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit a copy of the estimator to all the rows. `groups` are for any folds of its own."""
        self.__dict__.pop("estimator_", None)
        check_order(X, y=y, sample_weight=sample_weight, groups=groups)
        check_member(self, self.estimator)
        if not isinstance(self.threshold, Real) or np.isnan(float(self.threshold)):
            raise ValueError(f"threshold must be a number, not {self.threshold!r}.")
        if not gives_scores(self.estimator):
            raise TypeError(
                "A threshold needs an estimator with decision_function or predict_proba."
            )
        fitted = fit_member(clone(self.estimator), X, y, sample_weight, groups)
        check_two_classes(fitted.classes_)
        self.positive_ = fitted.classes_.tolist()[position_of(self.positive, fitted.classes_)]
        self.estimator_, self.classes_ = fitted, fitted.classes_
        self.threshold_ = float(self.threshold)
        self.roc_, self.choice_ = None, {}
        self.diagnostics_ = findings_of(fitted)
        return self

    @lazy
    def log_odds(self, X: Any) -> np.ndarray:
        """Of the positive class, of shape (n,): what the threshold applies to."""
        score = self.decision_function(X)
        return score if self._flags_second else -score

    @lazy
    def decision_function(self, X: Any) -> np.ndarray:
        """The estimator's log-odds of ``classes_[1]``, which the threshold leaves as they are."""
        check_is_fitted(self)
        return log_odds(self.estimator_, X)

    @lazy
    def predict(self, X: Any) -> np.ndarray:
        """The positive class where the threshold is reached, and the other elsewhere."""
        flagged = self.log_odds(X) >= self.threshold_
        return self.classes_[(flagged == self._flags_second).astype(np.intp)]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    @lazy
    def predict_proba(self, X: Any) -> np.ndarray:
        """The estimator's probabilities, of shape (n, 2)."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    def summary(self) -> Summary:
        """The threshold and its error rates, above the estimator's own summary."""
        check_is_fitted(self)
        if supports(self.estimator_, Summarised):
            inner = self.estimator_.summary()
        else:
            inner = Summary(type(self.estimator_).__name__, [])
        sentences = [
            f"A row is called {self.positive_!r} when its log-odds are at least "
            f"{number(self.threshold_)}.",
            *_rate_sentences(self.choice_),
            *inner.sentences,
        ]
        title = f"{inner.title}, with a threshold"
        return Summary(title, sentences, self.diagnostics_, inner.tables, inner.parameters)

    @property
    def _flags_second(self) -> bool:
        return bool(self.classes_[1] == self.positive_)

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.estimator_.feature_names_in_

    @property
    def schema_(self) -> Any:
        return self.estimator_.schema_

    def _known_values(self) -> Known:
        return known_values(self.estimator_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        tags.classifier_tags.multi_class = False
        return tags


def _rate_sentences(choice: dict[str, Any]) -> list[str]:
    if not choice:
        return []

    def rate(name: str) -> str:
        return f"{choice[name]:.2%} ({choice[f'{name}_low']:.2%} to {choice[f'{name}_high']:.2%})"

    sentences = [
        f"That threshold gives {choice['rule']}.",
        f"Out of fold, with {100 * choice['level']:g}% intervals, it flags {rate('tpr')} of such "
        f"rows, and wrongly {rate('fpr')} of the others.",
    ]
    if not np.isnan(choice["held_out_fpr"] + choice["held_out_tpr"]):
        sentences.append(
            f"On folds that had no part in choosing it, such a threshold flags "
            f"{choice['held_out_tpr']:.2%} and {choice['held_out_fpr']:.2%}."
        )
    return sentences
