"""Bagging: the mean of members that each see a resample of the rows."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mixtura._progress import progress
from mixtura._text import counted
from mixtura._threads import Workers
from mixtura.data.checks import check_choice, check_number
from mixtura.data.schema import Schema
from mixtura.estimators.lazy import Classifier, Regressor, lazy
from mixtura.estimators.summary import Summary
from mixtura.estimators.trees import members
from mixtura.estimators.trees.base import amount, importance_section, importance_table
from mixtura.estimators.trees.inputs import Training, draw_seeds, learn_rows, map_rows
from mixtura.estimators.trees.single import DecisionTreeClassifier, DecisionTreeRegressor, leading
from mixtura.exceptions import warn_of
from mixtura.trees.sorted_rows import SortedRows, copies_of

LISTED_DRAWS = 10_000_000  # beyond this, draws are counted without being listed
MOST_COPIES = 10**9  # NumPy's limit for drawing without replacement


class Resampler(NamedTuple):
    """Draws a member's rows from its seed, so that no resample needs to be stored."""

    n_rows: int
    weight: np.ndarray | None  # None where every weight is 1
    size: int
    replace: bool

    def counts(self, seed: int) -> np.ndarray:
        """How often each row is drawn. Whole weights draw as the repeated rows would."""
        rng = np.random.default_rng(seed)
        weight = np.ones(self.n_rows) if self.weight is None else self.weight
        if not self.replace:
            copies = copies_of(weight).astype(np.int64)
            return rng.multivariate_hypergeometric(copies, self.size)
        if self.size > LISTED_DRAWS:
            return rng.multinomial(self.size, weight / weight.sum())
        if self.weight is None:
            rows = (rng.random(self.size) * self.n_rows).astype(np.int64)
        else:
            ends = np.cumsum(weight)
            rows = np.searchsorted(ends, np.sort(rng.random(self.size)) * ends[-1], side="right")
        return np.bincount(rows, minlength=self.n_rows)

    def weights(self, counts: np.ndarray) -> np.ndarray:
        """The weights of a resample. Without replacement, fractional ones do not steer the draw."""
        if self.replace or self.weight is None:
            return counts.astype(np.float64)
        return counts * self.weight / np.maximum(copies_of(self.weight), 1)


class BaseBagging(BaseEstimator):
    """Resampling, fitting and averaging. A member's output is its mean, or its probabilities."""

    schema_: Schema

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_samples: float | None = None,
        max_features: float = 1.0,
        bootstrap: bool = True,
        oob_score: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit each member to its own resample.

        Parameters
        ----------
        X : array-like or frame of shape (rows, columns)
        y : array-like of shape (rows,)
        sample_weight : array-like of shape (rows,), optional
            Rows are drawn in proportion to their weights.

        Returns
        -------
        self
        """
        check_number("n_estimators", self.n_estimators, 1, whole=True)
        for name in ("bootstrap", "oob_score"):
            check_choice(name, getattr(self, name), [True, False, np.True_, np.False_])
        template = self._default_member() if self.estimator is None else self.estimator
        members.check_member(self, template)
        training = learn_rows(self, X, y, sample_weight)
        self.estimator_ = clone(template)
        self.resampler_ = self._resampler(training.weight)
        self.seeds_ = draw_seeds(self.random_state, self.n_estimators)
        self.estimators_features_ = self._draw_columns()
        with (
            Workers(self.n_jobs) as workers,
            progress("Fitting members", self.n_estimators, show=self.verbose) as advance,
        ):
            sample = training.sorted(workers) if members.is_own_tree(template) else None

            def fit_member(number: int) -> Any:
                member = self._fit_member(number, training, sample)
                advance()
                return member

            self.estimators_ = workers.map(fit_member, range(self.n_estimators))
            self.diagnostics_ = self._member_findings()
            if self.oob_score:
                self._score_out_of_bag(training, workers)
        warn_of(self.diagnostics_)
        return self

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each member drew, with repeats."""
        check_is_fitted(self)
        rows = np.arange(self.resampler_.n_rows)
        return [np.repeat(rows, self.resampler_.counts(seed)) for seed in self.seeds_]

    @property
    def feature_importances_(self) -> np.ndarray:
        """The mean of the members' importances, where they have them."""
        check_is_fitted(self)
        total = np.zeros(len(self.schema_))
        for member, columns in zip(self.estimators_, self.estimators_features_, strict=True):
            total[columns] += member.feature_importances_
        return total / (total.sum() or 1)

    def member_predictions(self, X: Any) -> np.ndarray:
        """What each member predicts, ready for `mixtura.committee_errors`.

        Returns
        -------
        ndarray of shape (members, rows), or (members, rows, classes) of class probabilities
        """
        by_row = map_rows(self, X, lambda x: np.stack(list(self._outputs(x)), axis=1))
        by_member = by_row.swapaxes(0, 1)
        return by_member if is_classifier(self) else by_member[:, :, 0]

    def summary(self) -> Summary:
        """The committee, its out-of-bag score and the columns that matter."""
        check_is_fitted(self)
        draws = self.resampler_
        sentences = [
            f"The mean of {counted(len(self.estimators_), 'member')} "
            f"({type(self.estimator_).__name__}), each fitted to {counted(draws.size, 'row')} "
            f"drawn {'with' if draws.replace else 'without'} replacement."
        ]
        if np.isfinite(score := getattr(self, "oob_score_", np.nan)):
            measure = "accuracy" if is_classifier(self) else "R²"
            sentences.append(f"On rows that a member did not draw, the {measure} is {score:.4g}.")
        table, tables = pd.DataFrame(), {}
        if hasattr(self.estimators_[0], "feature_importances_"):
            table = importance_table(self.schema_, self.feature_importances_)
            tables = importance_section(table)
        title = f"Bagged committee of {'classifiers' if is_classifier(self) else 'regressors'}"
        return Summary(title, sentences, self.diagnostics_, tables, table)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = members.allows_nan(self.estimator)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimators_")

    def _resampler(self, weight: np.ndarray) -> Resampler:
        n_copies = int(copies_of(weight).sum())
        size = amount("max_samples", self.max_samples, n_copies, math.floor)
        if not self.bootstrap:
            if size > max(n_copies, len(weight)):
                raise ValueError(
                    f"max_samples={size} is more than the {counted(n_copies, 'row')} that can be "
                    "drawn without replacement. Lower it, or set bootstrap=True."
                )
            if n_copies >= MOST_COPIES:
                raise ValueError(
                    f"The weights stand for {n_copies:,} rows, and the limit for drawing without "
                    f"replacement is {MOST_COPIES:,}. Scale them down, or set bootstrap=True."
                )
            size = min(size, n_copies)
            if self.oob_score and size == n_copies:
                raise ValueError(
                    "oob_score needs rows that are left out. Set bootstrap=True or max_samples."
                )
        unit = (weight == 1).all()
        return Resampler(len(weight), None if unit else weight, size, bool(self.bootstrap))

    def _draw_columns(self) -> list[np.ndarray]:
        d = len(self.schema_)
        size = min(d, amount("max_features", self.max_features, d, math.floor))
        if size == d:
            return [np.arange(d)] * len(self.seeds_)
        generators = (np.random.default_rng([seed, 1]) for seed in self.seeds_)
        return [np.sort(rng.choice(d, size, replace=False)) for rng in generators]

    def _member_schema(self, number: int) -> Schema:
        schema, columns = self.schema_, self.estimators_features_[number]
        return schema if len(columns) == len(schema) else schema.select(columns.tolist())

    def _fit_member(self, number: int, training: Training, sample: SortedRows | None) -> Any:
        seed, columns = self.seeds_[number], self.estimators_features_[number]
        counts, schema = self.resampler_.counts(seed), self._member_schema(number)
        weight = self.resampler_.weights(counts)
        if sample is not None:
            tree, kept = members.new_tree(self.estimator_, seed, self, schema), training.weight > 0
            drawn = sample.select(weight[kept], counts[kept].astype(np.float64), columns)
            tree._fit_sorted(drawn, Workers(1))
            return tree
        member, rows = members.new_member(self.estimator_, seed), np.flatnonzero(counts)
        if argument := members.weight_argument(member):
            arguments = {argument: weight[rows]}
        elif np.array_equal(weight, counts):
            arguments, rows = {}, np.repeat(rows, counts[rows])
        else:
            raise ValueError(
                f"{type(member).__name__} takes no sample_weight, so fractional weights can act "
                "only through the draw. Set bootstrap=True."
            )
        x = np.asarray(training.values[rows], dtype=np.float64)[:, columns]
        target = training.target[rows]
        target = self.classes_[target] if is_classifier(self) else target
        member.fit(members.as_table(x, schema), target, **arguments)
        return member

    def _member_findings(self) -> list[str]:
        """What most members say of themselves. One odd resample is no cause for concern."""
        said = pd.Series([f for m in self.estimators_ for f in getattr(m, "diagnostics_", ())])
        return [
            f"In {count} of {counted(len(self.estimators_), 'member')}: {finding}"
            for finding, count in said.value_counts().items()
            if 2 * count > len(self.estimators_)
        ]

    def _output(self, number: int, x: np.ndarray) -> np.ndarray:
        """One member's prediction, of shape (rows, classes) or (rows, 1)."""
        member, columns = self.estimators_[number], self.estimators_features_[number]
        if len(columns) < x.shape[1]:
            x = x.take(columns, axis=1)
        if members.is_own_tree(member):
            return member.tree_.value.take(member.tree_.apply(x), axis=0)
        return self._foreign_output(member, x, self._member_schema(number))

    def _outputs(self, x: np.ndarray) -> Iterator[np.ndarray]:
        return (self._output(number, x) for number in range(len(self.estimators_)))

    def _mean(self, x: np.ndarray) -> np.ndarray:
        return reduce(np.add, self._outputs(x)) / len(self.estimators_)

    def _score_out_of_bag(self, training: Training, workers: Workers) -> None:
        n_rows = len(training.weight)
        total, n_votes = np.zeros((n_rows, getattr(self, "n_classes_", 1))), np.zeros(n_rows)

        def left_out(number: int) -> tuple[np.ndarray, np.ndarray]:
            rows = np.flatnonzero(self.resampler_.counts(self.seeds_[number]) == 0)
            x = np.ascontiguousarray(training.values[rows], dtype=np.float64)
            return rows, self._output(number, x) if len(rows) else total[:0]

        numbers = range(len(self.estimators_))
        for start in numbers[:: workers.count]:  # a few at a time, to bound the memory
            for rows, output in workers.map(left_out, numbers[start : start + workers.count]):
                total[rows] += output
                n_votes[rows] += 1
        mean = total / np.where(n_votes > 0, n_votes, np.nan)[:, None]
        scored = (n_votes > 0) & (training.weight > 0)
        self._keep_out_of_bag(mean)
        self.oob_score_ = np.nan
        if scored.sum() > 1:
            target, weight = training.target[scored], training.weight[scored]
            self.oob_score_ = float(self._score(target, mean[scored], weight))
        if n_unscored := int(np.sum(n_votes == 0)):
            self.diagnostics_.append(
                f"Every member drew {counted(n_unscored, 'row')} of {n_rows:,}. Such rows have NaN "
                "as their out-of-bag prediction, and are left out of the score. Raise n_estimators."
            )

    def _default_member(self) -> Any:
        raise NotImplementedError

    def _foreign_output(self, member: Any, x: np.ndarray, schema: Schema) -> np.ndarray:
        raise NotImplementedError

    def _keep_out_of_bag(self, mean: np.ndarray) -> None:
        raise NotImplementedError

    def _score(self, target: np.ndarray, output: np.ndarray, weight: np.ndarray) -> float:
        raise NotImplementedError


class BaggingRegressor(Regressor, BaseBagging):
    """The mean of regressors that are each fitted to a resample of the rows.

    Parameters
    ----------
    estimator : estimator, optional
        Any scikit-learn regressor or pipeline. By default a fully grown `DecisionTreeRegressor`.
    n_estimators : int, default 10
    max_samples : int or float, optional
        The size of a resample, or its share of the rows. By default as many as there are rows.
    max_features : int or float, default 1.0
        How many columns each member gets, or their share.
    bootstrap : bool, default True
        Whether rows are drawn with replacement.
    oob_score : bool, default False
        Whether to score each row by the members that did not draw it.
    random_state : int, optional
    n_jobs : int, optional
        Threads; all cores by default. The result does not depend on it.
    verbose : bool, default False

    Attributes
    ----------
    estimators_ : list
    estimators_samples_, estimators_features_ : list of ndarray
        Each member's rows and columns.
    oob_score_ : float
        R², over the rows that some member left out.
    oob_prediction_ : ndarray of shape (rows,)
        NaN for a row that every member drew.
    feature_importances_ : ndarray of shape (columns,)
    diagnostics_ : list of str
    """

    @lazy
    def predict(self, X: Any) -> np.ndarray:
        """The mean of the members' predictions."""
        return map_rows(self, X, self._mean)[:, 0]

    def _default_member(self) -> Any:
        return DecisionTreeRegressor()

    def _foreign_output(self, member: Any, x: np.ndarray, schema: Schema) -> np.ndarray:
        return np.asarray(member.predict(members.as_table(x, schema)), float).reshape(len(x), 1)

    def _keep_out_of_bag(self, mean: np.ndarray) -> None:
        self.oob_prediction_ = mean[:, 0]

    def _score(self, target: np.ndarray, output: np.ndarray, weight: np.ndarray) -> float:
        return r2_score(target, output[:, 0], sample_weight=weight)


class BaggingClassifier(Classifier, BaseBagging):
    """The mean class probabilities of classifiers that are each fitted to a resample of the rows.

    A member without ``predict_proba`` gives all its probability to the class that it predicts.
    The parameters are those of `BaggingRegressor`, with a `DecisionTreeClassifier` by default.

    Attributes
    ----------
    classes_ : ndarray
    estimators_, estimators_samples_, estimators_features_, feature_importances_, diagnostics_
        As for `BaggingRegressor`.
    oob_score_ : float
        Accuracy, over the rows that some member left out.
    oob_decision_function_ : ndarray of shape (rows, classes)
        Probabilities; NaN for a row that every member drew.
    """

    classes_: np.ndarray

    @lazy
    def predict(self, X: Any) -> np.ndarray:
        """The most probable class; of several, the first."""
        labels = leading(self.predict_proba(X))
        return self.classes_[labels]

    @lazy
    def predict_proba(self, X: Any) -> np.ndarray:
        """The mean of the members' probabilities, of shape (rows, classes)."""
        return map_rows(self, X, self._mean)

    @lazy
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _default_member(self) -> Any:
        return DecisionTreeClassifier()

    def _foreign_output(self, member: Any, x: np.ndarray, schema: Schema) -> np.ndarray:
        output = np.zeros((len(x), len(self.classes_)))
        if hasattr(member, "predict_proba"):  # its resample may have lacked some classes
            seen = np.searchsorted(self.classes_, member.classes_)
            output[:, seen] = member.predict_proba(members.as_table(x, schema))
        else:
            output[np.arange(len(x)), members.labels_of(member, x, schema, self.classes_)] = 1.0
        return output

    def _keep_out_of_bag(self, mean: np.ndarray) -> None:
        self.oob_decision_function_ = mean

    def _score(self, target: np.ndarray, output: np.ndarray, weight: np.ndarray) -> float:
        return accuracy_score(target, leading(output), sample_weight=weight)
