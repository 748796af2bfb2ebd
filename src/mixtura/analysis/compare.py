"""Cross-validating several models on the same folds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from mixtura._progress import progress
from mixtura._random import Seed
from mixtura._text import counted, listing, suggestion
from mixtura._threads import thread_count
from mixtura.analysis import compare_models
from mixtura.analysis.compare_folds import Folds
from mixtura.analysis.compare_models import BASELINE, Haste
from mixtura.analysis.compare_scores import (
    CLASS_SCORES,
    NUMBER_SCORES,
    CrossValidated,
    Predictions,
    cross_validate,
    gathered,
)
from mixtura.analysis.threshold import Aim, Roc, ranked, thresholded, two_classes
from mixtura.data.checks import check_choice, check_level
from mixtura.data.pooling import pool_rare_levels
from mixtura.estimators.members import seeded
from mixtura.estimators.summary import Summary, number
from mixtura.estimators.thresholded import ThresholdedClassifier, position_of
from mixtura.exceptions import warn_of
from mixtura.findings import Finding, Setting, Text, message_of, worded

SIGNS = CLASS_SCORES | NUMBER_SCORES
WORDS = {"auc": "AUC", "rmse": "RMSE", "log_loss": "log loss", "log_likelihood": "log-likelihood"}


def compare(
    X: Any,
    y: Any,
    models: Any = None,
    *,
    cv: Any = 10,
    groups: Any = None,
    sample_weight: Any = None,
    task: str = "auto",
    rank_by: str | None = None,
    level: float = 0.95,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> "Comparison":
    """Cross-validate models on the same folds, beside a baseline that ignores the inputs.

    Parameters
    ----------
    X : array, frame or Arrow table of shape (n, d)
    y : array of shape (n,)
    models : list or dict of estimators, optional
        Any of scikit-learn's kind, pipelines included. By default all of ours that suit `y`,
        with rare levels pooled.
    cv : int, splitter or list of (train, test), default=10
        A number makes shuffled folds, stratified for classes, that keep together the rows of a
        repeating identifier, and copies of a row.
    groups : array of shape (n,), optional
        Rows with the same label are held out together.
    sample_weight : array of shape (n,), optional
        How many times each row counts, in the fits and in the scores.
    task : {"auto", "classification", "regression"}, default="auto"
        "auto" follows `models`. Without them, text, categories and whole numbers with at most ten
        values are classes.
    rank_by : str, optional
        A held-out score. By default "auc" for two classes, "accuracy" for more, or else "rmse".
    level : float, default=0.95
        Of the predictive intervals, and of those on error rates.
    random_state : int, default=0
        Seeds the folds, and each model that has no seed of its own.
    n_jobs : int, optional
        Threads for our default models; all cores by default.
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    Comparison
        A frame with a row for each model, the best first.
    """
    check_choice("task", task, ("auto", "classification", "regression"))
    check_level(level)
    thread_count(n_jobs)
    given = None if models is None else compare_models.named(models)
    kinds = {is_classifier(model) for model in (given or {}).values()}
    if task != "auto":
        kinds.add(task == "classification")
    if len(kinds) > 1:
        raise ValueError("The models and the task must be all classification or all regression.")
    folds = Folds.of(
        X,
        y,
        classify=kinds.pop() if kinds else None,
        cv=cv,
        groups=groups,
        sample_weight=sample_weight,
        random_state=random_state,
    )
    models = given or compare_models.ours(folds.classes, n_jobs)
    return contest(
        folds, models, rank_by, n_jobs, are_ours=given is None, verbose=verbose, level=level
    )


def contest(
    folds: Folds,
    models: dict[str, Any],
    rank_by: str | None,
    n_jobs: int | None,
    *,
    are_ours: bool,
    verbose: bool,
    level: float = 0.95,
) -> "Comparison":
    """`compare`, once the folds are made. Any but our default models are fitted as they came."""
    scores = NUMBER_SCORES if folds.classes is None else CLASS_SCORES
    if rank_by is not None:
        check_choice("rank_by", rank_by, [name for name, sign in scores.items() if sign])
    if are_ours:  # this looks at no target, so it leaks nothing
        folds = replace(folds, X=pool_rare_levels(folds.X, folds.weights))
    haste = Haste.of(folds, n_jobs) if are_ours else None
    # The baseline comes first, so that it wins a tie.
    entrants = {BASELINE: compare_models.baseline(folds.classes), **models}
    entrants = {name: seeded(model, folds.seed, keep=True) for name, model in entrants.items()}
    runs, errors = {}, {}
    for position, (name, model) in enumerate(entrants.items(), 1):
        title = f"{name} ({position} of {len(entrants)})"
        with progress(title, len(folds.splits), show=verbose) as advance:
            try:
                if haste and name != BASELINE:
                    runs[name] = haste.cross_validate(model, folds, level, advance)
                else:
                    runs[name] = cross_validate(model, folds, level, advance)
            except Exception as error:  # of any kind: one model must not cost the others' results
                errors[name] = error.with_traceback(None)
    n_updates = haste.n_updates if haste and any(map(haste.cuts_short, models.values())) else 0
    record = Record(folds, entrants, runs, errors, level, n_updates)
    result = _tabulate(record, list(scores), rank_by)
    warn_of(result.diagnostics)
    return result


@dataclass(frozen=True, eq=False)
class Record:
    """What lies behind the table."""

    folds: Folds
    models: dict[str, Any]
    runs: dict[str, CrossValidated]
    errors: dict[str, Exception]
    level: float
    n_updates: int  # after which the folds stopped the mixtures, to save time; or else 0


class Comparison(pd.DataFrame):
    """The frame that `compare` returns: a row for each model by name, the best first.

    Each score has four columns, such as ``auc``, ``auc_sd``, ``train_auc`` and ``train_auc_sd``:
    its mean and standard deviation over the folds, held out and in training (for the default
    models, on at most 1,000 rows). ``seconds`` is the time taken, ``warning`` the commonest that
    the fits gave, and ``reason`` why a model has no scores. It prints as its `summary`. A frame
    made from it, by selecting or sorting, is plain.

    Attributes
    ----------
    best : str or None
        The name of the first model other than the baseline. None if none could be scored.
    rank_by : str
    diagnostics : list of Finding
        Anything suspect in the comparison.
    """

    _metadata: ClassVar[list[str]] = ["_record", "best", "rank_by", "diagnostics"]
    _record: Record
    best: str | None
    rank_by: str
    diagnostics: list[Finding]

    @property
    def classes(self) -> np.ndarray | None:
        """The sorted classes, or None for a regression."""
        return self._record.folds.classes

    @property
    def models(self) -> dict[str, Any]:
        """The unfitted estimators, by name."""
        return self._record.models

    @property
    def errors(self) -> dict[str, Exception]:
        """What each model that could not be scored raised."""
        return self._record.errors

    @property
    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The (train, test) positions of each fold, fit to pass as ``cv``."""
        return self._record.folds.splits

    @property
    def fold_scores(self) -> pd.DataFrame:
        """The scores by model and fold."""
        frames = {name: pd.DataFrame(run.scores) for name, run in self._record.runs.items()}
        return pd.concat(frames, names=["model", "fold"])

    def out_of_fold(self, name: str | None = None) -> pd.DataFrame:
        """A model's predictions for the rows that it had not seen, by their position.

        Beside ``fold``, ``actual`` and ``predicted``, two classes have the ``log_odds`` of the
        second, and more have a ``log_odds_LABEL`` each. A regression with a predictive
        distribution has ``log_density``, ``low`` and ``high``. By default the model is the best.
        """
        held_out, folds = self._held_out(name), self._record.folds
        rows, fold = held_out.pop("row"), held_out.pop("fold")
        columns = {"fold": fold, "actual": folds.y.to_numpy()[rows], **held_out}
        if (classes := folds.classes) is not None:
            columns["predicted"] = classes[held_out["predicted"]]
            columns.pop("log_probability", None)
            if (score := columns.pop("score", None)) is not None:
                each = {f"log_odds_{label}": score[:, k] for k, label in enumerate(classes)}
                columns |= {"log_odds": score[:, 1]} if len(classes) == 2 else each
        return pd.DataFrame(columns, index=pd.Index(rows, name="row"))

    def roc(self, name: str | None = None, positive: Any = None) -> pd.DataFrame:
        """A model's out-of-fold ROC curve for one class against the rest, by default the last.

        The columns are those of ``ThresholdedClassifier.roc_``.
        """
        flagged = position_of(positive, classes_of(self))
        rows = ranked(self._record.folds, self._held_out(name), flagged)
        return Roc.of(*rows).table(self._record.level)

    def refit(self, name: str | None = None) -> Any:
        """A model fitted to all the rows, by default the best."""
        return self._record.folds.fit(clone(self.models[self._name(name)]))

    def choose_threshold(
        self,
        name: str | None = None,
        *,
        max_fpr: float | None = None,
        costs: tuple[float, float] | None = None,
        positive: Any = None,
        strict: bool = False,
    ) -> ThresholdedClassifier:
        """`mixtura.choose_threshold` for a model, by default the best, from the scores in hand."""
        folds, rule = self._record.folds, Aim(max_fpr, costs, strict, self._record.level)
        flagged = position_of(positive, two_classes(folds.classes))
        model = clone(self.models[self._name(name)])
        result, findings = thresholded(model, folds, self._held_out(name), flagged, rule)
        warn_of(findings)
        return result

    def summary(self) -> Summary:
        """Which model won and by how much, the scores, and anything suspect."""
        table = pd.DataFrame(self).reset_index()
        scored = table[table["reason"] == ""].drop(columns=["reason", "seconds"])
        shown = [c for c in scored if c != "warning" and not c.startswith("train_")]
        tables = {
            "Held-out scores": scored[[*shown, f"train_{self.rank_by}"]],
            "Not scored": table.loc[table["reason"] != "", ["model", "reason"]],
            "Warnings from the fits": scored.loc[scored["warning"] != "", ["model", "warning"]],
        }
        title = f"Models for {self._record.folds.y.name or 'y'}, compared"
        filled = {heading: part for heading, part in tables.items() if len(part)}
        return Summary(title, _sentences(self), self.diagnostics, filled, table)

    def reword(self, word: Callable[[Setting], str]) -> None:
        """Put the settings and rows in ``reason`` and ``warning`` as `word` puts them."""
        for name, error in self.errors.items():
            self.at[name, "reason"] = worded(message_of(error), word) or repr(error)
        for name, run in self._record.runs.items():
            self.at[name, "warning"] = worded(run.commonest_warning, word)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _name(self, name: str | None) -> str:
        if (name := self.best if name is None else name) is None:
            raise ValueError(self.diagnostics[-1])
        if name not in self.models:
            raise ValueError(f"No model is named {name!r}. {suggestion(str(name), self.models)}")
        if name in self.errors:
            raise ValueError(f"{name} could not be scored: {self.errors[name]}")
        return name

    def _held_out(self, name: str | None) -> Predictions:
        return gathered(self._record.runs[self._name(name)], self._record.folds)


def classes_of(comparison: Comparison) -> np.ndarray:
    if comparison.classes is None:
        raise ValueError("An ROC curve needs classes, but the target was taken for a number.")
    return comparison.classes


def _tabulate(record: Record, scores: list[str], rank_by: str | None) -> Comparison:
    columns = [prefix + score for prefix in ("", "train_") for score in scores]
    lines = {name: _line(record, name, columns) for name in record.models}
    table = pd.DataFrame.from_dict(lines, orient="index").rename_axis("model")
    if rank_by is None:
        two = record.folds.classes is not None and len(record.folds.classes) == 2
        all_have_auc = two and table.loc[list(record.runs), "auc"].notna().all()
        rank_by = "auc" if all_have_auc else scores[0]
    result = Comparison(table.sort_values(rank_by, ascending=SIGNS[rank_by] < 0, kind="stable"))
    result._record, result.rank_by = record, rank_by
    result.best = next((name for name in result[rank_by].dropna().index if name != BASELINE), None)
    result.diagnostics = record.folds.findings + _findings(result)
    return result


def _line(record: Record, name: str, columns: list[str]) -> dict[str, Any]:
    run, error = record.runs.get(name, CrossValidated(seconds=np.nan)), record.errors.get(name)
    by_fold = pd.DataFrame(run.scores, columns=columns, dtype=float)
    line: dict[str, Any] = {}
    with np.errstate(invalid="ignore", over="ignore"):  # a density of 0 leaves no spread
        for column, values in by_fold.items():
            line |= {f"{column}": values.mean(), f"{column}_sd": (values - values.min()).std()}
    reason = "" if error is None else " ".join(str(error).split()) or type(error).__name__
    return line | {"seconds": run.seconds, "warning": str(run.commonest_warning), "reason": reason}


def _close_behind(result: Comparison) -> list[str]:
    """The models that trail the best by less than two standard errors, fold by fold.

    Folds share training rows, which Nadeau and Bengio's correction allows for.
    """
    by_fold = result.fold_scores[result.rank_by].unstack("model")
    leads = by_fold.rsub(by_fold[result.best], axis=0) * SIGNS[result.rank_by]
    overlap = np.mean([len(test) / len(train) for train, test in result.splits])
    with np.errstate(invalid="ignore", over="ignore"):
        close = leads.mean() <= 2 * leads.std().fillna(0) * np.sqrt(1 / leads.count() + overlap)
    return [name for name in result.index if name != result.best and close.get(name, False)]


def _findings(result: Comparison) -> list[Finding]:
    if result.best is None:
        none = f"No model could be scored by {WORDS.get(result.rank_by, result.rank_by)}."
        reasons = [Text(f"{name}: ", message_of(error)) for name, error in result.errors.items()]
        return [Finding("not_scored", none, Text(*reasons[:1]))]
    if BASELINE in _close_behind(result):
        said = (
            f"By {WORDS.get(result.rank_by, result.rank_by)}, no model clearly beats the baseline, "
            "which ignores the inputs."
        )
        return [Finding("no_effect", said)]
    return []


def _sentences(result: Comparison) -> list[str]:
    folds, best, score = result._record.folds, result.best, result.rank_by
    target = "a number" if folds.classes is None else f"{len(folds.classes)} classes"
    sentences = [
        f"Tried {counted(len(result) - 1, 'model')} and a baseline on the same "
        f"{counted(len(folds.splits), 'fold')} of {counted(len(folds.y), 'row')}, taking the "
        f"target for {target}."
    ]
    if n_updates := result._record.n_updates:
        sentences[0] += (
            f" To save time, the folds gave mixtures {n_updates} updates from each start."
        )
    if best is None:
        return sentences
    sentences.append(
        f"{best} has the best held-out {WORDS.get(score, score)}, {number(result.at[best, score])} "
        f"against the baseline's {number(result.at[BASELINE, score]) or 'none'}."
    )
    miss = 1 - result["accuracy"] if folds.classes is not None else result["rmse"]
    if miss[best] <= 1e-6 * miss[BASELINE]:
        sentences.append("It makes no error at all: check that no column gives the target away.")
    if close := _close_behind(result):
        sentences.append(f"The folds cannot tell it from {listing(close)}.")
    if score == "rmse" and result["log_likelihood"].notna().any():
        likeliest = result["log_likelihood"].idxmax()
        if likeliest not in (best, BASELINE):
            sentences.append(
                "RMSE judges the mean alone. Of the models with a whole predictive distribution, "
                f"{likeliest} has the best log-likelihood."
            )
    return sentences
