"""AdaBoost."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from mixtura._kernels import stump
from mixtura._progress import progress
from mixtura._random import Seed
from mixtura._text import counted, listing
from mixtura._threads import Workers
from mixtura.data.checks import as_labels, as_weights, check_choice, check_number
from mixtura.estimators.lazy import LazyClassifier, lazy
from mixtura.estimators.members import check_member, takes_weights
from mixtura.estimators.summary import Summary
from mixtura.estimators.trees.committee import Committee, is_own_tree
from mixtura.estimators.trees.inputs import learn_rows, map_rows, read_matrix
from mixtura.estimators.trees.single import DecisionTreeClassifier
from mixtura.exceptions import warn_of
from mixtura.findings import Finding, Setting, Text
from mixtura.trees.boost import N_FOLDS, Booster, Learner, Reweighting, Rounds, overfits, reweight
from mixtura.trees.calibrate import leads
from mixtura.trees.cart import TreeFit, draw_seeds
from mixtura.trees.sorted_rows import SortedRows
from mixtura.trees.stumps import Stumps

STRONGER = "A stronger member, such as a deeper tree, may find more."
SLOWER = Text("Lower ", Setting("learning_rate"), ".")
STOPS = {
    "perfect": ("its learner classifies every training row rightly, and decides alone.", ""),
    "useless": ("its learner is no better than chance.", STRONGER),
    "collapsed": ("the weights have collapsed onto a few rows.", SLOWER),
}


@dataclass(repr=False, eq=False)
class AdaBoostClassifier(LazyClassifier, Committee):
    """Discrete AdaBoost; SAMME for more than two classes.

    Each round fits a member to weighted rows and finds its weighted error ε. The member gets the
    vote α = learning_rate · (ln((1 - ε) / ε) + ln(K - 1)), and the rows that it got wrong become
    exp(α) times heavier. A perfect member, or one no better than chance, ends the fit.

    Parameters
    ----------
    estimator : classifier, optional
        Any that takes ``sample_weight``. By default, the stump of least weighted error.
    n_estimators : int, default 50
        The most rounds.
    learning_rate : float, default 1.0
    calibrate : bool, default True
        Make probabilities match frequencies. On small tables this boosts up to three more times.
        If False they are the softmax of the votes, which is overconfident. The predicted classes
        are the same either way.
    random_state : int, optional
        Seeds members that are random. Stumps are not.
    n_jobs : int, optional
        Threads; all cores by default. The result does not depend on it.
    verbose : bool, default False

    Attributes
    ----------
    classes_ : ndarray
    estimators_ : list
        The members. A stump is a `DecisionTreeClassifier` whose leaves each name one class.
    estimator_errors_, estimator_weights_ : ndarray of shape (members,)
        Each round's ε and α.
    history_ : DataFrame
        By ``round``, from 1: ``error``, ``alpha``, ``training_error`` and ``exponential_loss``.
        With two classes and a learning rate of 1, also ``product_bound``, ∏ 2√(ε(1 - ε)), and
        ``exponential_bound``, exp(-2 Σ (½ - ε)²).
    vote_scale_, leader_bonus_ : float
        Probabilities are the softmax of `votes` times the scale, with the bonus added for the
        leading class. Two classes have no bonus.
    feature_importances_ : ndarray of shape (columns,)
    diagnostics_ : list of Finding
    """

    estimator: BaseEstimator | None = None
    _: KW_ONLY
    n_estimators: int = 50
    learning_rate: float = 1.0
    calibrate: bool = True
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    @property
    def holds_out(self) -> bool:
        return bool(self.calibrate)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Boost. `sample_weight` gives the weights of the first round.

        Rows with the same label in `groups` are held out together, to calibrate.
        """
        check_number("n_estimators", self.n_estimators, 1, whole=True)
        check_number("learning_rate", self.learning_rate, 1e-9, 1e3)
        check_choice("calibrate", self.calibrate, [True, False])
        training = learn_rows(self, X, y, sample_weight, groups)
        self.estimator_ = self._template()
        if self.n_classes_ < 2:
            raise ValueError(
                f"Boosting needs two classes, but y has only one class, {self.classes_.item()!r}."
            )
        n_seeds = 0 if self.estimator is None else self.n_estimators
        self.seeds_ = draw_seeds(self.random_state, n_seeds)
        booster = Booster(self._learner, self._labels_of, self.n_estimators, self.learning_rate)
        with (
            Workers(self.n_jobs) as workers,
            progress("Boosting", self.n_estimators, show=self.verbose) as advance,
        ):
            rows = SortedRows.sort(training, workers)
            fit = booster.fit(rows, workers, advance)
            self.vote_scale_, self.leader_bonus_ = 1.0, 0.0
            if self.calibrate and fit.members:
                leaves = sum(m.tree_.n_leaves if is_own_tree(m) else np.inf for m in fit.members)
                if held_out := groups is not None or overfits(rows, leaves):
                    rows = replace(rows, unit=self._units(training, groups, N_FOLDS))
                self.vote_scale_, self.leader_bonus_ = booster.calibration(
                    rows, fit, held_out, workers
                )
        self.estimators_, self.history_ = fit.members, fit.history
        self.estimator_errors_ = fit.history["error"].to_numpy(copy=True)
        self.estimator_weights_ = fit.history["alpha"].to_numpy(copy=True)
        self.n_rows_ = int(rows.copies.sum())
        self.diagnostics_ = self._findings(fit)
        warn_of(self.diagnostics_)
        return self

    @lazy
    def votes(self, X: Any) -> np.ndarray:
        """The sum of α over the members that name each class, of shape (rows, classes).

        For two classes, the textbook's score f(x) = ½ Σ α·y(x) is half the second column less half
        the first.
        """
        return map_rows(self, X, self._votes)

    @lazy
    def predict(self, X: Any) -> np.ndarray:
        """The class with the most votes; of several, the first."""
        return self._classes(self.votes(X))

    @lazy
    def decision_function(self, X: Any) -> np.ndarray:
        """The log-odds of the second of two classes; for more, centred log-probabilities."""
        return self._decision(self.votes(X))

    @lazy
    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities, of shape (rows, classes)."""
        return np.exp(self.predict_log_proba(X))

    @lazy
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return self._log_proba(self.votes(X))

    def staged_votes(self, X: Any) -> Iterator[np.ndarray]:
        """`votes` after each round."""
        return (votes.copy() for votes in self._stages(read_matrix(self, X)))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """`predict` after each round."""
        return map(self._classes, self.staged_votes(X))

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """`decision_function` after each round, on the scale fitted to the last."""
        return map(self._decision, self.staged_votes(X))

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """`predict_proba` after each round, on the scale fitted to the last."""
        return map(np.exp, map(self._log_proba, self.staged_votes(X)))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """The accuracy after each round."""
        stages = self.staged_predict(X)
        return (accuracy_score(y, labels, sample_weight=sample_weight) for labels in stages)

    def staged_row_weights(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[np.ndarray]:
        """The weights, summing to 1, to which each round's member was fitted.

        The model does not store them. Pass the arguments of `fit`, and they are worked out again,
        one round at a time.
        """
        x = read_matrix(self, X)
        truth = pd.Index(self.classes_).get_indexer(as_labels(y, len(x), "y"))
        given = as_weights(sample_weight, len(x))
        weight = np.full(len(x), 1 / len(x)) if given is None else given / given.sum()
        for member, alpha in zip(self.estimators_, self.estimator_weights_, strict=True):
            yield weight.copy()
            wrong = self._labels_of(member, x) != truth
            if error := weight @ wrong:
                reweight(weight, wrong, error, alpha)

    def summary(self) -> Summary:
        """The rounds, the fall of the training error and the columns that matter."""
        check_is_fitted(self)
        n_rounds = len(self.estimators_)
        kind = "stumps" if self.estimator is None else type(self.estimator_).__name__
        sentences = [f"Boosted {kind} for {counted(n_rounds, 'round')}."]
        tables = {}
        if n_rounds:
            first, last = self.history_["training_error"].iloc[[0, -1]]
            sentences.append(f"The training error went from {first:.4g} to {last:.4g}.")
            shown = np.unique(np.geomspace(1, n_rounds, 8).round().astype(int))
            tables["Rounds"] = self.history_.iloc[shown - 1]
        return self._summary("AdaBoost", sentences, tables)

    def _says(self) -> list[tuple[slice, float]]:
        return [(slice(None), alpha) for alpha in self.estimator_weights_]

    def _template(self) -> BaseEstimator:
        if self.estimator is None:
            return DecisionTreeClassifier(criterion="error", max_depth=1)
        check_member(self, self.estimator)
        if not takes_weights(self.estimator):
            raise ValueError(
                f"Boosting works by weighting rows, but the fit of {type(self.estimator).__name__} "
                "takes no sample_weight. Choose a member that does, or bag this one instead."
            )
        return clone(self.estimator)

    def _learner(self, rows: SortedRows, workers: Workers) -> Learner[BaseEstimator]:
        schema, seeds = self.schema_, iter(self.seeds_)
        if self.estimator is None:
            stumps, has_missing = Stumps(rows, workers), rows.has_missing

            def fit_stump(weight: np.ndarray, change: Reweighting | None) -> tuple[Any, np.ndarray]:
                tree, predicted = stumps(weight, change)
                return self._new_tree(None, schema)._keep(TreeFit(tree, has_missing)), predicted

            return fit_stump
        x, n_rows = rows.matrix(), rows.copies.sum()

        def fit_member(weight: np.ndarray, _: Reweighting | None) -> tuple[Any, np.ndarray]:
            # Weights mean rows: a sum of 1 would leave a member with a prior or a penalty no data.
            weight, seed = weight * n_rows, next(seeds)
            member = (
                self._new_tree(seed, schema)._fit_sorted(rows.copy().reweighted(weight), workers)
                if is_own_tree(self.estimator_)
                else self._fit_other(seed, schema, x, rows.target, weight)
            )
            return member, self._labels_of(member, x)

        return fit_member

    def _findings(self, fit: Rounds[BaseEstimator]) -> list[Finding]:
        if not fit.members:
            said = "The first learner is no better than chance, so boosting has learned nothing."
            return [Finding("no_effect", said, STRONGER)]
        findings, errors = [], fit.history["training_error"].to_numpy()
        if fit.stop:
            last, (cause, remedy) = len(errors) + (fit.stop != "perfect"), STOPS[fit.stop]
            said = f"Boosting stopped at round {last} of {self.n_estimators}: {cause}"
            findings.append(Finding("stopped", said, remedy))
        if self.learning_rate > 1 and errors[-1] > errors[0]:
            findings.append(
                Finding("diverged", "The training error rose as boosting went on.", SLOWER)
            )
        predicted = np.bincount(fit.votes.argmax(axis=0), minlength=self.n_classes_)
        if never := self.classes_[predicted == 0].tolist():
            said = f"No training row is given the label {listing(map(repr, never))}."
            remedy = "More rounds or a stronger member, such as a deeper tree, may help."
            findings.append(Finding("never_predicted", said, remedy))
        return findings + (self._identifiers() if is_own_tree(self.estimator_) else [])

    def _stages(self, x: np.ndarray) -> Iterator[np.ndarray]:
        """One array of votes, yielded again after each round adds to it."""
        votes = np.zeros((len(x), self.n_classes_))
        for member, alpha in zip(self.estimators_, self.estimator_weights_, strict=True):
            stump.add_votes(self._labels_of(member, x), alpha, votes)
            yield votes

    def _votes(self, x: np.ndarray) -> np.ndarray:
        *_, votes = np.zeros((len(x), self.n_classes_)), *self._stages(x)
        return votes

    def _classes(self, votes: np.ndarray) -> np.ndarray:
        return self.classes_[votes.argmax(axis=1)]

    def _decision(self, votes: np.ndarray) -> np.ndarray:
        if self.n_classes_ == 2:
            return self.vote_scale_ * (votes[:, 1] - votes[:, 0])
        logits = self._log_proba(votes)
        return logits - logits.mean(axis=1, keepdims=True)

    def _log_proba(self, votes: np.ndarray) -> np.ndarray:
        return log_softmax(self.vote_scale_ * votes + self.leader_bonus_ * leads(votes, 1), axis=1)
