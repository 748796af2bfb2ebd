"""Choosing where to cut a classifier's log-odds, on rows that it was not fitted to."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv
from sklearn.metrics import auc, roc_curve

from mixtura._progress import progress
from mixtura._random import Seed
from mixtura._text import counted
from mixtura.analysis.compare_folds import Folds
from mixtura.analysis.compare_scores import Predictions, cross_validate, gathered
from mixtura.data.checks import check_level, check_number
from mixtura.estimators.members import check_member, seeded
from mixtura.estimators.thresholded import (
    ThresholdedClassifier,
    check_two_classes,
    position_of,
)
from mixtura.exceptions import warn_of
from mixtura.findings import Finding, Setting, Text

MOST_POINTS = 5_000  # in a table; the choice is made among all
FEW_ERRORS = 3  # a cap that allows fewer false positives cannot be checked


@dataclass(frozen=True, eq=False)
class Roc:
    """The rates when rows are flagged from each observed score up. Thresholds fall from inf."""

    threshold: np.ndarray
    fpr: np.ndarray
    tpr: np.ndarray
    negatives: float
    positives: float

    @classmethod
    def of(cls, is_positive: np.ndarray, score: np.ndarray, weights: np.ndarray) -> "Roc":
        if is_positive.all() or not is_positive.any():
            raise ValueError("Error rates need held-out rows of both classes. Use other folds.")
        fpr, tpr, threshold = roc_curve(
            is_positive, score, sample_weight=weights, drop_intermediate=False
        )
        return cls(threshold, fpr, tpr, weights[~is_positive].sum(), weights[is_positive].sum())

    def table(self, level: float, chosen: int | None = None) -> pd.DataFrame:
        points = np.arange(len(self.fpr))
        if len(points) > MOST_POINTS:  # evenly along the curve
            points = np.searchsorted(self.fpr + self.tpr, np.linspace(0, 2, MOST_POINTS))
        points = np.union1d(points, [chosen or 0])
        columns = {"threshold": self.threshold[points]}
        for name, rate, size in (
            ("fpr", self.fpr[points], self.negatives),
            ("tpr", self.tpr[points], self.positives),
        ):
            low, high = 1 - _upper(1 - rate, size, level), _upper(rate, size, level)
            columns |= {name: rate, f"{name}_low": low, f"{name}_high": high}
        columns["false_positives"] = (columns["fpr"] * self.negatives).round(6)
        columns["true_positives"] = (columns["tpr"] * self.positives).round(6)
        return pd.DataFrame(columns if chosen is None else columns | {"chosen": points == chosen})


def _upper(rate: Any, size: float, level: float) -> Any:
    """The top of Clopper and Pearson's interval, which holds even where no error was seen."""
    return np.where(rate < 1, betaincinv(rate * size + 1, (1 - rate) * size, (1 + level) / 2), 1)


@dataclass(frozen=True)
class Aim:
    """What the threshold is to achieve."""

    max_fpr: float | None
    costs: tuple[float, float] | None
    strict: bool
    level: float

    def __post_init__(self) -> None:
        check_level(self.level)
        if (self.max_fpr is None) == (self.costs is None):
            cap = Text("Give either ", Setting("max_fpr"), ", such as 0.01, or the ")
            errors = " of a false positive and a false negative, and not both."
            raise ValueError(Text(cap, Setting("costs"), errors))
        if self.max_fpr is not None:
            check_number("max_fpr", self.max_fpr, 0, 1)
        elif self.strict:
            raise ValueError(Text(Setting("strict"), " applies only to ", Setting("max_fpr"), "."))
        elif np.asarray(self.costs).shape != (2,):
            raise ValueError(
                f"costs must be two numbers, (false positive, false negative), not {self.costs!r}."
            )
        for cost in () if self.costs is None else self.costs:
            check_number("Each of costs", cost, 1e-100, 1e100)

    def __str__(self) -> str:
        if self.costs is not None:
            false_alarm, miss = self.costs
            return f"the least cost, at {false_alarm:g} a false positive and {miss:g} a miss"
        sure = ", interval and all," if self.strict else ""
        return (
            f"the most true positives with a false-positive rate{sure} of at most {self.max_fpr:g}"
        )

    def choose(self, roc: Roc) -> int:
        """The best point of the curve. Of several, that with the highest threshold."""
        if self.costs is not None:
            errors = np.array([roc.fpr * roc.negatives, (1 - roc.tpr) * roc.positives])
            cost = np.dot(self.costs, errors)
            return int(np.argmax(cost <= cost.min() * (1 + 1e-12)))

        def judged(rate: float) -> Any:
            return _upper(rate, roc.negatives, self.level) if self.strict else rate

        allowed = bisect_right(roc.fpr, self.max_fpr or 0.0, key=judged)
        return int(roc.tpr[: max(allowed, 1)].argmax())


def choose_threshold(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    max_fpr: float | None = None,
    costs: tuple[float, float] | None = None,
    positive: Any = None,
    strict: bool = False,
    level: float = 0.95,
    cv: Any = 10,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: Seed = 0,
    verbose: bool = False,
) -> ThresholdedClassifier:
    """Choose a threshold on out-of-fold log-odds, and fit a classifier that applies it.

    Parameters
    ----------
    estimator : classifier
        Any with ``decision_function`` or ``predict_proba``. Only copies of it are fitted.
    X : array, frame or Arrow table of shape (n, d)
    y : array of shape (n,)
        Two labels of any kind.
    max_fpr : float, optional
        Catch the most positives while flagging at most this share of the other rows.
    costs : (float, float), optional
        In place of a cap: the cost of a false positive, and that of a false negative.
    positive : label, optional
        The class to flag. By default the second in sorted order.
    strict : bool, default=False
        Keep the whole interval of the false-positive rate under the cap, not only its estimate.
    level : float, default=0.95
        Of the intervals on the rates.
    cv, groups, sample_weight, random_state, verbose
        As in `compare`.

    Returns
    -------
    ThresholdedClassifier
        Fitted to all the rows. ``roc_`` is the table of thresholds, and ``choice_`` the one taken.
    """
    rule = Aim(max_fpr, costs, strict, level)
    check_member(ThresholdedClassifier(estimator), estimator)
    folds = Folds.of(
        X,
        y,
        classify=True,
        cv=cv,
        groups=groups,
        sample_weight=sample_weight,
        random_state=random_state,
    )
    flagged = position_of(positive, two_classes(folds.classes))
    model = seeded(estimator, folds.seed, keep=True)
    with progress("Cross-validating", len(folds.splits), show=verbose) as advance:
        run = cross_validate(model, folds, level, advance, most_trained=0)
    result, findings = thresholded(model, folds, gathered(run, folds), flagged, rule)
    warn_of(folds.findings + findings)
    return result


def two_classes(classes: np.ndarray | None) -> np.ndarray:
    if classes is None:
        raise ValueError("A threshold needs two classes, but the target was taken for a number.")
    check_two_classes(classes)
    return classes


def ranked(folds: Folds, held_out: Predictions, flagged: int) -> tuple[np.ndarray, ...]:
    """For each held-out row: whether it is of that class, its score for it, and its weight."""
    if "score" not in held_out:
        raise ValueError("A threshold needs a classifier with decision_function or predict_proba.")
    rows = held_out["row"]
    weights = np.ones(len(rows)) if (own := folds.weights_of(rows)) is None else own
    return folds.truth[rows] == flagged, held_out["score"][:, flagged], weights


def thresholded(
    model: Any, folds: Folds, held_out: Predictions, flagged: int, rule: Aim
) -> tuple[ThresholdedClassifier, list[Finding]]:
    """The classifier, fitted to all the rows, and what is suspect in its threshold."""
    rows = ranked(folds, held_out, flagged)
    roc = Roc.of(*rows)
    point = rule.choose(roc)
    threshold, positive = float(roc.threshold[point]), two_classes(folds.classes).tolist()[flagged]
    result = folds.fit(ThresholdedClassifier(model, threshold, positive))
    result.roc_ = table = roc.table(rule.level, point)
    result.choice_ = {
        **table[table["chosen"]].drop(columns="chosen").iloc[0].to_dict(),
        **_held_out_rates(rule, held_out["fold"], *rows),
        "rule": str(rule),
        "level": rule.level,
        "auc": float(auc(roc.fpr, roc.tpr)),
    }
    findings = _findings(rule, roc, point)
    result.diagnostics_ += folds.findings + findings
    return result, findings


def _held_out_rates(
    rule: Aim, fold: np.ndarray, is_positive: np.ndarray, score: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    """A threshold flatters the rows that chose it, so here each fold meets that of the others."""
    called = np.full(len(fold), np.nan)
    for k in np.unique(fold):
        rest = fold != k
        if len(np.unique(is_positive[rest])) == 2:
            roc = Roc.of(is_positive[rest], score[rest], weights[rest])
            called[~rest] = score[~rest] >= roc.threshold[rule.choose(roc)]
    return {
        name: float(np.average(called[rows], weights=weights[rows]))
        for name, rows in (("held_out_fpr", ~is_positive), ("held_out_tpr", is_positive))
    }


def _findings(rule: Aim, roc: Roc, point: int) -> list[Finding]:
    findings = []
    if not roc.tpr[point]:
        said = "No threshold that catches a positive row meets the aim, so nothing is ever flagged."
        remedy = (
            "Loosen it, add rows, or use a model whose scores tell the classes apart more finely."
        )
        findings.append(Finding("flags_nothing", said, remedy))
    elif roc.fpr[point] == 1:
        said = "The aim is best met by flagging every row, so the model adds nothing."
        findings.append(Finding("flags_everything", said))
    if rule.max_fpr is not None and rule.max_fpr * roc.negatives < FEW_ERRORS:
        top = _upper(roc.fpr[point], roc.negatives, rule.level)
        said = (
            f"With {counted(roc.negatives, 'negative row')}, a false-positive rate of "
            f"{rule.max_fpr:g} cannot be assured: it may be as high as {top:.2g}."
        )
        findings.append(Finding("few_rows", said))
    return findings
