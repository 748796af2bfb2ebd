"""One model on every fold: its predictions, and the scores made of them."""

import inspect
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from threading import get_ident
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import norm
from sklearn.base import clone
from sklearn.metrics import auc, roc_curve

from mixtura._text import counted
from mixtura._threads import Workers
from mixtura.analysis.compare_folds import Folds, Split
from mixtura.analysis.scoring import innermost
from mixtura.data.levels import hushed
from mixtura.estimators.protocols import Decisions, Predictive, Probabilities, supports
from mixtura.estimators.thresholded import CERTAIN, gives_scores, log_odds, log_probabilities
from mixtura.exceptions import rows_at
from mixtura.findings import Finding, Setting, Text, row

# Each score, and 1 if more is better or -1 if less is. Coverage is best at its level.
CLASS_SCORES = {"accuracy": 1, "auc": 1, "log_loss": -1}
NUMBER_SCORES = {"rmse": -1, "log_likelihood": 1, "coverage": 0}
LEAST_PROBABILITY = np.finfo(float).eps  # as in scikit-learn's log loss

Predictions = dict[str, np.ndarray]  # rows first


@dataclass(eq=False)
class CrossValidated:
    """What came of cross-validating a model."""

    scores: list[dict[str, float]] = field(default_factory=list)  # by fold
    held_out: list[Predictions] = field(default_factory=list)  # by fold
    warned: dict[object, list[str]] = field(default_factory=dict)  # of one kind, a fold each
    seconds: float = 0.0

    @property
    def commonest_warning(self) -> Text:
        said = max(self.warned.values(), key=len, default=[])
        if not said:
            return Text()
        return Text(f"In {len(said)} of {counted(len(self.scores), 'fold')}: ", said[0])


def cross_validate(
    model: Any,
    folds: Folds,
    level: float,
    advance: Callable[[], None],
    *,
    most_trained: float = np.inf,
    n_threads: int = 1,
) -> CrossValidated:
    """Each fold gets a fresh copy of the model, which sees nothing of the rows held out.

    The training scores are of at most `most_trained` rows.
    """
    outcome, start = CrossValidated(), time.perf_counter()
    caller = get_ident()  # it also hears any threads of the model's own
    heard: dict[int, list[Warning | str]] = {caller: []}  # by the thread that runs a fold

    @hushed()  # a level that only the held-out rows have is part of cross-validation, and no news
    def one_fold(split: Split) -> tuple[Predictions, dict[str, float], list[str]]:
        train, test = split
        caught = heard[get_ident()] = []
        with rows_at(train):
            fitted = folds.fit(clone(model), train)
        trained = _thinned(train, folds.truth, most_trained)
        both = _predict(fitted, folds, np.r_[test, trained], level)  # each call has its overhead
        held_out = {name: values[: len(test)].copy() for name, values in both.items()}
        scores = _score(held_out, folds, test)
        if most_trained:
            rest = {name: values[len(test) :] for name, values in both.items()}
            scores |= {f"train_{name}": own for name, own in _score(rest, folds, trained).items()}
        advance()
        return held_out, scores, [_in_the_table(warning, train) for warning in caught]

    def hear(message: Warning | str, *_: object, **__: object) -> None:
        heard.get(get_ident(), heard[caller]).append(message)

    # Even one worker would hold the BLAS of another library's model to one thread.
    threads = Workers(n_threads) if n_threads > 1 else nullcontext(Workers(1))
    with warnings.catch_warnings(action="always"), threads as workers:
        warnings.showwarning = hear
        results = workers.map(one_fold, folds.splits)
    for held_out, scores, said in results:
        by_kind = {(s.kind, s.column) if isinstance(s, Finding) else s: s for s in said}
        for kind, message in by_kind.items():
            outcome.warned.setdefault(kind, []).append(message)
        outcome.scores.append(scores)
        outcome.held_out.append(held_out)
    outcome.seconds = time.perf_counter() - start
    return outcome


def _thinned(rows: np.ndarray, truth: np.ndarray, most: float) -> np.ndarray:
    """Evenly along the target, so that each class keeps its share."""
    if len(rows) <= most:
        return rows
    middles = (np.arange(most) + 0.5) * len(rows) / most
    return np.sort(rows[np.argsort(truth[rows], kind="stable")[middles.astype(np.intp)]])


def gathered(outcome: CrossValidated, folds: Folds) -> Predictions:
    """The held-out predictions in the table's order, with each one's ``row`` and ``fold``.

    Of a row that was held out several times, the first; but every copy where weights were dealt.
    """
    parts = [
        {"row": test, "fold": np.full(len(test), k), **predictions}
        for k, ((_, test), predictions) in enumerate(
            zip(folds.splits, outcome.held_out, strict=True)
        )
    ]
    rows = np.concatenate([part["row"] for part in parts])
    kept = rows.argsort(kind="stable") if folds.dealt else np.unique(rows, return_index=True)[1]
    return {key: np.concatenate([part[key] for part in parts])[kept] for key in parts[0]}


def _in_the_table(warning: Warning | str, rows: np.ndarray) -> str:
    """What a warning says, with a fold's rows numbered as in the user's table."""
    finding = warning.args[0] if isinstance(warning, Warning) and warning.args else None
    if not isinstance(finding, Finding):
        return str(warning)
    parts = (
        row(rows[part.value]) if isinstance(part, Setting) and part.name == "row" else part
        for part in finding.statement.parts
    )
    return finding.but(statement=Text(*parts), rows=rows[list(finding.rows)])


def _predict(model: Any, folds: Folds, rows: np.ndarray, level: float) -> Predictions:
    with rows_at(rows):
        if folds.classes is None:
            predictions = _numbers(model, folds.inputs(rows), folds.truth[rows], level)
        else:
            predictions = _classes(model, folds.inputs(rows), folds.classes)
    if any(np.isnan(values).any() for values in predictions.values()):
        raise ValueError("It predicted NaN for some rows.")
    return predictions


def _classes(model: Any, X: Any, classes: np.ndarray) -> Predictions:
    """``score`` (n, C) is each class's log-odds against the rest. The fit may lack a class."""
    index = pd.Index(classes)
    predicted = index.get_indexer(np.ravel(model.predict(X)))
    predictions, known = {"predicted": predicted}, index.get_indexer(model.classes_)

    def for_all_classes(values: np.ndarray) -> np.ndarray:
        whole = np.full((len(predicted), len(classes)), -np.inf)
        whole[:, known] = values
        return whole

    if supports(model, Probabilities):
        logs = predictions["log_probability"] = for_all_classes(log_probabilities(model, X))
    if len(known) == 2 and gives_scores(model):
        score = for_all_classes(log_odds(model, X)[:, None] * [-1, 1])
    elif supports(model, Probabilities):
        score = logs - _log_sum_of_others(logs)
    elif supports(model, Decisions):
        score = for_all_classes(model.decision_function(X))
    else:
        return predictions
    return predictions | {"score": np.clip(score, -CERTAIN, CERTAIN)}


def _log_sum_of_others(logs: np.ndarray) -> np.ndarray:
    """For each cell, over the rest of its row. ``log(1 - p)`` would lose it where p rounds to 1."""
    nothing = np.full((len(logs), 1), -np.inf)
    before = np.logaddexp.accumulate(np.hstack([nothing, logs[:, :-1]]), axis=1)
    after = np.logaddexp.accumulate(np.hstack([nothing, logs[:, :0:-1]]), axis=1)
    return np.logaddexp(before, after[:, ::-1])


def _numbers(model: Any, X: Any, y: np.ndarray, level: float) -> Predictions:
    """The mean, and the density and interval where the model has a predictive distribution."""
    predictions = {"predicted": np.ravel(model.predict(X))}
    model, X = innermost(model, X)
    if supports(model, Predictive):
        log_density, (low, high) = model.score_samples(X, y), model.predict_interval(X, level).T
    elif "return_std" in inspect.signature(model.predict).parameters:
        mean, std = model.predict(X, return_std=True)
        if not (std > 0).all():
            return predictions
        reach = ndtri((1 + level) / 2) * std
        log_density, low, high = norm.logpdf(y, mean, std), mean - reach, mean + reach
    else:
        return predictions
    return predictions | {"log_density": log_density, "low": low, "high": high}


def _score(predictions: Predictions, folds: Folds, rows: np.ndarray) -> dict[str, float]:
    truth, weights = folds.truth[rows], folds.weights_of(rows)

    def mean(values: np.ndarray) -> float:
        return float(np.average(values, weights=weights))

    if folds.classes is None:
        scores = {"rmse": mean((predictions["predicted"] - truth) ** 2) ** 0.5}
        if "log_density" in predictions:
            scores["log_likelihood"] = mean(predictions["log_density"])
            scores["coverage"] = mean(
                (predictions["low"] <= truth) & (truth <= predictions["high"])
            )
        return scores
    scores = {"accuracy": mean(predictions["predicted"] == truth)}
    if "score" in predictions and len(present := np.unique(truth)) > 1:
        areas = [  # roc_auc_score would spend longer on its checks than on the curve
            auc(*roc_curve(truth == k, predictions["score"][:, k], sample_weight=weights)[:2])
            for k in (present if len(folds.classes) > 2 else [1])
        ]
        scores["auc"] = float(np.mean(areas))
    if "log_probability" in predictions:
        own = predictions["log_probability"][np.arange(len(truth)), truth]
        scores["log_loss"] = -mean(np.maximum(own, np.log(LEAST_PROBABILITY)))
    return scores
