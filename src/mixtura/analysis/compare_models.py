"""The models that `compare` tries: ours, or the user's, beside a baseline."""

from collections.abc import Callable, Mapping
from itertools import chain, count
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier

from mixtura._threads import thread_count
from mixtura.analysis.compare_folds import Folds
from mixtura.analysis.compare_scores import CrossValidated, cross_validate
from mixtura.data.cells import as_frame
from mixtura.data.levels import all_levels
from mixtura.estimators.bayes.discriminant import (
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
)
from mixtura.estimators.bayes.general import BayesClassifier
from mixtura.estimators.bayes.naive import BernoulliNB, GaussianNB, HistogramNB, NaiveBayes
from mixtura.estimators.choice import DISTINCT_ROWS, LEAST_LEAF
from mixtura.estimators.members import last_step
from mixtura.estimators.mixtures.classification import MixtureClassifier
from mixtura.estimators.mixtures.regression import MixtureRegressor
from mixtura.estimators.protocols import HiddenClasses, Searches, supports
from mixtura.estimators.ridge import BayesianRidge
from mixtura.estimators.trees.bagging import BaggingClassifier, BaggingRegressor
from mixtura.estimators.trees.boosting import AdaBoostClassifier
from mixtura.estimators.trees.single import DecisionTreeClassifier, DecisionTreeRegressor

BASELINE = "baseline"
MOST_LOGISTIC_CLASSES = 10  # a Newton step costs the square of the classes for each row

# Every fold repeats a mixture's search, so it is a short one, and stops well within the noise.
SEARCH: dict[str, Any] = {"n_init": 4, "tol": 0.1, "max_iter": 100}
# Rows × terms × updates, in a fold. Its scores hang on the starts, and hardly on late updates.
FOLD_WORK, FEWEST_UPDATES = 4e6, 30  # with fewer, a slow start that would have won may lose
MOST_TRAINED = 1_000  # rows behind a training score, which only shows overfitting
MOST_CELLS_SIDE_BY_SIDE = 5e6  # a larger table keeps the threads busy within one fit
LEAVES: dict[str, Any] = {"min_samples_leaf": LEAST_LEAF}


class NormalBaseline(RegressorMixin, BaseEstimator):
    """The target's mean and standard deviation, whatever the inputs."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.mean_ = np.average(y, weights=sample_weight)
        self.std_ = np.sqrt(np.average((y - self.mean_) ** 2, weights=sample_weight))
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        mean = np.full(len(X), self.mean_)
        return (mean, np.full(len(X), self.std_)) if return_std else mean


def baseline(classes: np.ndarray | None) -> Any:
    return NormalBaseline() if classes is None else DummyClassifier(strategy="prior")


def ours(classes: np.ndarray | None, n_jobs: int | None) -> dict[str, Any]:
    """Every model of ours that suits the target."""
    models: dict[str, Any]
    if classes is None:
        models = {
            "BayesianRidge": BayesianRidge(),
            "MixtureRegressor": MixtureRegressor((1, 2, 3), **SEARCH),
            "MixtureRegressor (gated)": MixtureRegressor((2, 3), gate="all", **SEARCH),
            "DecisionTreeRegressor": DecisionTreeRegressor(ccp_alpha="cv", cv=5, **LEAVES),
            "BaggingRegressor": BaggingRegressor(
                DecisionTreeRegressor(**LEAVES), 50, **DISTINCT_ROWS
            ),
        }
    else:
        # A stump names two classes, and boosting stalls unless a member has a leaf for each.
        depth = (len(classes) - 1).bit_length()
        member = DecisionTreeClassifier(max_depth=depth) if depth > 1 else None
        models = named(
            [
                LinearDiscriminantAnalysis(),
                QuadraticDiscriminantAnalysis(),
                GaussianNB(),
                BernoulliNB(),
                HistogramNB(),
                NaiveBayes(),
                BayesClassifier(n_components=(1, 2), **SEARCH),
                DecisionTreeClassifier(ccp_alpha="cv", cv=5, **LEAVES),
                BaggingClassifier(DecisionTreeClassifier(**LEAVES), 50, **DISTINCT_ROWS),
                AdaBoostClassifier(member, n_estimators=200),
            ]
        )
        # One expert is logistic regression. A unit prior keeps the experts from separating.
        if len(classes) <= MOST_LOGISTIC_CLASSES:
            sizes = (1, 2) if len(classes) == 2 else 1
            models["MixtureClassifier"] = MixtureClassifier(
                sizes, gate="all", penalty=1.0, **SEARCH
            )
    return {name: model.set_params(n_jobs=n_jobs) for name, model in models.items()}


class Haste(NamedTuple):
    """How our own models save time in the folds. The winner's last fit saves none."""

    n_updates: int  # of each start of a mixture
    n_threads: int  # each with a fold of its own
    n_jobs: int  # within a fit

    @classmethod
    def of(cls, folds: Folds, n_jobs: int | None) -> "Haste":
        n_terms = sum(len(all_levels(column) or "-") for _, column in as_frame(folds.X).items())
        n_cells, cores = len(folds.y) * n_terms, thread_count(n_jobs)
        n_updates = int(np.clip(FOLD_WORK / n_cells, FEWEST_UPDATES, SEARCH["max_iter"]))
        n_threads = min(cores, len(folds.splits)) if n_cells <= MOST_CELLS_SIDE_BY_SIDE else 1
        return cls(n_updates, n_threads, cores // n_threads)

    def cuts_short(self, model: Any) -> bool:
        return supports(model, Searches) and self.n_updates < SEARCH["max_iter"]

    def cross_validate(
        self, model: Any, folds: Folds, level: float, advance: Callable[[], None]
    ) -> CrossValidated:
        settings: dict[str, Any] = {"n_jobs": self.n_jobs}
        if self.cuts_short(model):
            settings["max_iter"] = self.n_updates
        if supports(model, HiddenClasses):
            settings["standard_errors"] = False  # no score rests on them
        hurried = clone(model).set_params(**settings)
        outcome = cross_validate(
            hurried, folds, level, advance, most_trained=MOST_TRAINED, n_threads=self.n_threads
        )
        if self.cuts_short(model):  # which the summary tells of
            outcome.warned.pop(("not_converged", None), None)
        return outcome


def named(models: Any) -> dict[str, Any]:
    """A mapping, (name, model) pairs, models or one model, as a mapping."""
    if isinstance(models, Mapping):
        models = list(models.items())
    elif hasattr(models, "fit") or isinstance(models, str):
        models = [models]
    found: dict[str, Any] = {}
    for entry in models:
        name, model = entry if isinstance(entry, tuple) else (None, entry)
        is_instance = not isinstance(model, type) and hasattr(model, "__sklearn_tags__")
        if not (is_instance and (is_classifier(model) or is_regressor(model))):
            raise TypeError(
                "Each model must be a classifier or a regressor, such as mixtura.GaussianNB(), "
                f"not {model!r}."
            )
        stem = type(last_step(model)[1]).__name__ if name is None else str(name)
        names = chain([stem], (f"{stem} {k}" for k in count(2)))
        found[next(name for name in names if name not in found and name != BASELINE)] = model
    if not found:
        raise ValueError("models is empty. Leave it out to compare all of mixtura's.")
    return found
