"""Bagging: the mean of members that each see a resample of the rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from mixtura._progress import progress
from mixtura._random import Seed
from mixtura._text import counted
from mixtura._threads import Workers
from mixtura.data.checks import check_choice, check_number
from mixtura.data.schema import Schema
from mixtura.estimators.lazy import LazyRegressor, lazy
from mixtura.estimators.members import check_member, findings_of, takes_weights
from mixtura.estimators.protocols import holds_out
from mixtura.estimators.summary import Summary
from mixtura.estimators.trees.base import ShareClassifier
from mixtura.estimators.trees.committee import Committee, ask, is_own_tree
from mixtura.estimators.trees.inputs import learn_rows, map_rows
from mixtura.estimators.trees.single import DecisionTreeClassifier, DecisionTreeRegressor
from mixtura.exceptions import warn_of
from mixtura.findings import Finding, Setting, Text
from mixtura.trees.bag import Resampler, draw_columns, out_of_bag
from mixtura.trees.cart import draw_seeds
from mixtura.trees.sorted_rows import SortedRows, Training
from mixtura.trees.tree import leading


@dataclass(repr=False, eq=False)
class BaseBagging(Committee):
    """A member's output is its mean, or its probabilities."""

    estimator: BaseEstimator | None = None
    n_estimators: int = 10
    _: KW_ONLY
    max_samples: float | None = None
    max_features: float = 1.0
    bootstrap: bool = True
    oob_score: bool = False
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    @property
    def holds_out(self) -> bool:
        return bool(self.oob_score) or holds_out(self.estimator)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit each member to its own resample, drawn in proportion to `sample_weight`.

        Rows with the same label in `groups` are drawn together.
        """
        check_number("n_estimators", self.n_estimators, 1, whole=True)
        for name in ("bootstrap", "oob_score"):
            check_choice(name, getattr(self, name), [True, False])
        tree = DecisionTreeClassifier() if is_classifier(self) else DecisionTreeRegressor()
        template = tree if self.estimator is None else self.estimator
        check_member(self, template)
        training = learn_rows(self, X, y, sample_weight, groups)
        self.estimator_ = clone(template)
        counts, units = training.weight > 0, None
        unit = self._units(training, groups, 2) if self.holds_out or groups is not None else None
        if unit is not None:
            units = np.zeros(len(counts), np.intp)
            units[counts] = unit
        self.resampler_ = Resampler.of(
            training.weight,
            units,
            self.max_samples,
            replace=bool(self.bootstrap),
            leave_out=self.oob_score,
        )
        self.seeds_ = draw_seeds(self.random_state, self.n_estimators)
        self.estimators_features_ = draw_columns(len(self.schema_), self.max_features, self.seeds_)
        with (
            Workers(self.n_jobs) as workers,
            progress("Fitting members", self.n_estimators, show=self.verbose) as advance,
        ):
            rows = SortedRows.sort(training, workers) if is_own_tree(template) else None
            if rows:  # a member's folds must not part the copies that its resample made
                unit = np.arange(len(rows.target)) if unit is None else unit
                rows = replace(rows, unit=unit, echo=self.resampler_.echo)

            def fit_member(number: int) -> BaseEstimator:
                member = self._fit_member(number, training, rows)
                advance()
                return member

            self.estimators_ = workers.map(fit_member, range(self.n_estimators))
            self.diagnostics_ = self._member_findings()
            if self.oob_score:
                self._score_out_of_bag(training, workers)
        warn_of(self.diagnostics_)
        return self

    @property
    def n_rows_(self) -> int:
        return self.resampler_.n_rows

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each member drew, with repeats."""
        check_is_fitted(self)
        rows = np.arange(self.resampler_.n_rows)
        return [np.repeat(rows, self.resampler_.counts(seed)) for seed in self.seeds_]

    def member_predictions(self, X: Any) -> np.ndarray:
        """What each member predicts, ready for `mixtura.committee_errors`.

        The shape is (members, rows), or (members, rows, classes) for class probabilities.
        """
        by_row = map_rows(self, X, lambda x: np.stack(list(self._outputs(x)), axis=1))
        by_member = by_row.swapaxes(0, 1)
        return by_member if is_classifier(self) else by_member[:, :, 0]

    def summary(self) -> Summary:
        """The committee, its out-of-bag score and the columns that matter."""
        check_is_fitted(self)
        draws = self.resampler_
        size = counted(draws.size, "group" if draws.grouped else "row")
        sentences = [
            f"The mean of {counted(len(self.estimators_), 'member')} "
            f"({type(self.estimator_).__name__}), each fitted to {size} "
            f"drawn {'with' if draws.replace else 'without'} replacement."
        ]
        if np.isfinite(score := vars(self).get("oob_score_", np.nan)):
            measure = "accuracy" if is_classifier(self) else "R²"
            sentences.append(f"On rows that a member did not draw, the {measure} is {score:.4g}.")
        title = f"Bagged committee of {'classifiers' if is_classifier(self) else 'regressors'}"
        return self._summary(title, sentences, {})

    def _says(self) -> list[tuple[np.ndarray, float]]:
        return [(columns, 1.0) for columns in self.estimators_features_]

    def _member_schema(self, number: int) -> Schema:
        schema, columns = self.schema_, self.estimators_features_[number]
        return schema if len(columns) == len(schema) else schema.select(columns.tolist())

    def _fit_member(
        self, number: int, training: Training, rows: SortedRows | None
    ) -> BaseEstimator:
        seed, columns = self.seeds_[number], self.estimators_features_[number]
        counts, schema = self.resampler_.counts(seed), self._member_schema(number)
        weight = self.resampler_.weights(counts)
        if rows is not None:
            kept = training.weight > 0
            # A row that is drawn five times is no five rows, and may not fill a leaf alone.
            copies = np.minimum(counts[kept], rows.copies)
            rows = rows.select(weight[kept], copies, columns)
            return self._new_tree(seed, schema)._fit_sorted(rows, Workers(1))
        drawn, weighted = np.flatnonzero(counts), takes_weights(self.estimator_)
        if not weighted and not np.array_equal(weight, counts):
            raise ValueError(
                f"{type(self.estimator_).__name__} takes no sample_weight, so fractional weights "
                "can act only through the draw. Set bootstrap=True."
            )
        drawn = drawn if weighted else np.repeat(drawn, counts[drawn])
        x = np.asarray(training.values[drawn], dtype=np.float64)[:, columns]
        return self._fit_other(
            seed, schema, x, training.target[drawn], weight[drawn] if weighted else None
        )

    def _member_findings(self) -> list[Finding]:
        """What most members say of themselves. One odd resample is no cause for concern."""
        said = Counter(each for member in self.estimators_ for each in findings_of(member))
        everyone = counted(len(self.estimators_), "member")
        return [
            finding.but(statement=Text(f"In {count} of {everyone}: ", finding.statement), rows=())
            for finding, count in said.most_common()
            if 2 * count > len(self.estimators_)
        ]

    def _output(self, number: int, x: np.ndarray) -> np.ndarray:
        """One member's prediction, of shape (rows, classes) or (rows, 1)."""
        member, columns = self.estimators_[number], self.estimators_features_[number]
        if len(columns) < x.shape[1]:
            x = x.take(columns, axis=1)
        if is_own_tree(member):
            return member.tree_.predict(x)
        schema = self._member_schema(number)
        if not is_classifier(self):
            return np.asarray(ask(member.predict, x, schema), float).reshape(len(x), 1)
        output = np.zeros((len(x), len(self.classes_)))
        if hasattr(member, "predict_proba"):  # its resample may have lacked some classes
            seen = np.searchsorted(self.classes_, member.classes_)
            output[:, seen] = ask(member.predict_proba, x, schema)
        else:
            output[np.arange(len(x)), self._labels_of(member, x, schema)] = 1.0
        return output

    def _outputs(self, x: np.ndarray) -> Iterator[np.ndarray]:
        return (self._output(number, x) for number in range(len(self.estimators_)))

    def _mean(self, x: np.ndarray) -> np.ndarray:
        return reduce(np.add, self._outputs(x)) / len(self.estimators_)

    def _score_out_of_bag(self, training: Training, workers: Workers) -> None:
        _, values, n_classes, target, weight = training
        mean = out_of_bag(
            self._output, n_classes or 1, values, self.resampler_, self.seeds_, workers
        )
        if n_classes:
            self.oob_decision_function_, score, predicted = mean, accuracy_score, leading(mean)
        else:
            self.oob_prediction_, score, predicted = mean[:, 0], r2_score, mean[:, 0]
        always_drawn = np.isnan(mean[:, 0])
        scored, self.oob_score_ = ~always_drawn & (weight > 0), np.nan
        if scored.sum() > 1:
            self.oob_score_ = float(
                score(target[scored], predicted[scored], sample_weight=weight[scored])
            )
        if always_drawn.any():
            said = (
                f"Every member drew {counted(always_drawn.sum(), 'row')} of {len(mean):,}. Such "
                "rows have NaN as their out-of-bag prediction, and are left out of the score."
            )
            remedy = Text("Raise ", Setting("n_estimators"), ".")
            self.diagnostics_.append(Finding("unscored", said, remedy))


class BaggingRegressor(LazyRegressor, BaseBagging):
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
        NaN for a row that every member drew. A model file leaves it out.
    feature_importances_ : ndarray of shape (columns,)
    diagnostics_ : list of Finding
    """

    @lazy
    def predict(self, X: Any) -> np.ndarray:
        """The mean of the members' predictions."""
        return map_rows(self, X, self._mean)[:, 0]


class BaggingClassifier(ShareClassifier, BaseBagging):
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
        Probabilities; NaN for a row that every member drew. A model file leaves it out.
    """

    @lazy
    def predict(self, X: Any) -> np.ndarray:
        """The most probable class; of several, the first."""
        labels = leading(self.predict_proba(X))
        return self.classes_[labels]

    @lazy
    def predict_proba(self, X: Any) -> np.ndarray:
        """The mean of the members' probabilities, of shape (rows, classes)."""
        return map_rows(self, X, self._mean)
