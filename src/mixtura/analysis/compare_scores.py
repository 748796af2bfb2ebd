"""One model on every fold: its predictions, and the scores made of them."""

import inspect
import re
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import norm
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from mixtura.analysis.compare_folds import Trial
from mixtura.analysis.scoring import last_step
from mixtura.estimators.thresholded import CERTAIN, gives_scores, log_odds, log_probabilities
from mixtura.exceptions import RowError

# Each score, and 1 if more is better or -1 if less is. Coverage is best at its level.
CLASS_SCORES = {"accuracy": 1, "auc": 1, "log_loss": -1}
NUMBER_SCORES = {"rmse": -1, "log_likelihood": 1, "coverage": 0}
LEAST_PROBABILITY = np.finfo(float).eps  # as in scikit-learn's log loss

Predictions = dict[str, np.ndarray]  # rows first


@dataclass(eq=False)
class Run:
    """What came of cross-validating a model."""

    scores: list[dict[str, float]] = field(default_factory=list)  # by fold
    held_out: list[Predictions] = field(default_factory=list)  # by fold
    warned: Counter[str] = field(default_factory=Counter)  # in how many folds
    seconds: float = 0.0


def cross_validate(
    model: Any,
    trial: Trial,
    level: float,
    advance: Callable[[], None],
    *,
    training_scores: bool = True,
) -> Run:
    """Each fold gets a fresh copy of the model, which sees nothing of the rows held out."""
    run, start = Run(), time.perf_counter()
    for train, test in trial.splits:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            with _counting_in(train):
                fitted = trial.fit(clone(model), train)
            held_out = _predict(fitted, trial, test, level)
            scores = _score(held_out, trial, test)
            if training_scores:
                trained = _score(_predict(fitted, trial, train, level), trial, train)
                scores |= {f"train_{name}": value for name, value in trained.items()}
        # A row's number in a warning counts within the fold, and would mislead.
        messages = (re.sub(r" in row \d+", "", str(warning.message)) for warning in caught)
        run.warned.update(dict.fromkeys(messages, 1))
        run.scores.append(scores)
        run.held_out.append(held_out)
        advance()
    run.seconds = time.perf_counter() - start
    return run


def gathered(run: Run, trial: Trial) -> Predictions:
    """The held-out predictions in the table's order, with each one's ``row`` and ``fold``.

    Of a row that was held out several times, the first; but every copy where weights were dealt.
    """
    parts = [
        {"row": test, "fold": np.full(len(test), k), **predictions}
        for k, ((_, test), predictions) in enumerate(zip(trial.splits, run.held_out, strict=True))
    ]
    rows = np.concatenate([part["row"] for part in parts])
    kept = rows.argsort(kind="stable") if trial.dealt else np.unique(rows, return_index=True)[1]
    return {key: np.concatenate([part[key] for part in parts])[kept] for key in parts[0]}


@contextmanager
def _counting_in(rows: np.ndarray) -> Iterator[None]:
    """Make an error name the row of the user's table, not that of a fold."""
    try:
        yield
    except RowError as error:
        raise error.at(rows[error.row]) from None


def _predict(model: Any, trial: Trial, rows: np.ndarray, level: float) -> Predictions:
    with _counting_in(rows):
        if trial.classes is None:
            predictions = _numbers(model, trial.inputs(rows), trial.truth[rows], level)
        else:
            predictions = _classes(model, trial.inputs(rows), trial.classes)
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

    if hasattr(model, "predict_proba"):
        logs = predictions["log_probability"] = for_all_classes(log_probabilities(model, X))
    if len(known) == 2 and gives_scores(model):
        score = for_all_classes(log_odds(model, X)[:, None] * [-1, 1])
    elif hasattr(model, "predict_proba"):
        score = logs - _log_sum_of_others(logs)
    elif hasattr(model, "decision_function"):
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
    model, X = last_step(model, X)
    if hasattr(model, "predict_interval") and hasattr(model, "score_samples"):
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


def _score(predictions: Predictions, trial: Trial, rows: np.ndarray) -> dict[str, float]:
    truth, weights = trial.truth[rows], trial.weights_of(rows)

    def mean(values: np.ndarray) -> float:
        return float(np.average(values, weights=weights))

    if trial.classes is None:
        scores = {"rmse": mean((predictions["predicted"] - truth) ** 2) ** 0.5}
        if "log_density" in predictions:
            scores["log_likelihood"] = mean(predictions["log_density"])
            scores["coverage"] = mean(
                (predictions["low"] <= truth) & (truth <= predictions["high"])
            )
        return scores
    scores = {"accuracy": mean(predictions["predicted"] == truth)}
    if "score" in predictions and len(present := np.unique(truth)) > 1:
        areas = [
            roc_auc_score(truth == k, predictions["score"][:, k], sample_weight=weights)
            for k in (present if len(trial.classes) > 2 else [1])
        ]
        scores["auc"] = float(np.mean(areas))
    if "log_probability" in predictions:
        own = predictions["log_probability"][np.arange(len(truth)), truth]
        scores["log_loss"] = -mean(np.maximum(own, np.log(LEAST_PROBABILITY)))
    return scores
