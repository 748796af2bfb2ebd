"""AdaBoost."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mixtura._kernels import stump
from mixtura._progress import progress
from mixtura._text import counted, listing
from mixtura._threads import Workers
from mixtura.data.checks import as_labels, as_weights, check_choice, check_number
from mixtura.data.schema import Schema
from mixtura.estimators.lazy import Classifier, lazy
from mixtura.estimators.summary import Summary
from mixtura.estimators.trees import boosting_fit, members
from mixtura.estimators.trees.base import identifier_findings, importance_section, importance_table
from mixtura.estimators.trees.inputs import draw_seeds, learn_rows, map_rows, read_matrix
from mixtura.estimators.trees.single import DecisionTreeClassifier
from mixtura.exceptions import warn_of
from mixtura.trees.boost import reweight
from mixtura.trees.calibrate import leads

STOPS = {
    "perfect": "its learner classifies every training row rightly, and decides alone.",
    "useless": "its learner is no better than chance. A stronger member, such as a deeper tree, "
    "may find more.",
    "collapsed": "the weights have collapsed onto a few rows. Lower learning_rate.",
}


class AdaBoostClassifier(Classifier, BaseEstimator):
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
    diagnostics_ : list of str
    """

    schema_: Schema
    classes_: np.ndarray
    n_classes_: int

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        calibrate: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.calibrate = calibrate
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Boost.

        Parameters
        ----------
        X : array-like or frame of shape (rows, columns)
        y : array-like of shape (rows,)
            Labels of any kind.
        sample_weight : array-like of shape (rows,), optional
            The weights of the first round.

        Returns
        -------
        self
        """
        check_number("n_estimators", self.n_estimators, 1, whole=True)
        check_number("learning_rate", self.learning_rate, 1e-9, 1e3)
        check_choice("calibrate", self.calibrate, [True, False, np.True_, np.False_])
        training = learn_rows(self, X, y, sample_weight)
        self.estimator_ = self._template()
        if self.n_classes_ < 2:
            raise ValueError(
                f"Boosting needs two classes, but y has only one class, {self.classes_.item()!r}."
            )
        n_seeds = 0 if self.estimator is None else self.n_estimators
        self.seeds_ = draw_seeds(self.random_state, n_seeds)
        with (
            Workers(self.n_jobs) as workers,
            progress("Boosting", self.n_estimators, show=self.verbose) as advance,
        ):
            sample = training.sorted(workers)
            run = boosting_fit.run(self, sample, workers, advance)
            self.vote_scale_, self.leader_bonus_ = (
                boosting_fit.calibration(self, sample, run, workers)
                if self.calibrate and run.members
                else (1.0, 0.0)
            )
        self.estimators_ = run.members
        self.estimator_errors_, self.estimator_weights_ = run.errors, run.alphas
        self.history_ = boosting_fit.history(run, self.n_classes_, self.learning_rate)
        self.diagnostics_ = self._findings(run, sample.copies.sum())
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
        for labels, alpha in zip(self._member_labels(x), self.estimator_weights_, strict=True):
            yield weight.copy()
            wrong = labels != truth
            if error := weight @ wrong:
                reweight(weight, wrong, error, alpha)

    @property
    def feature_importances_(self) -> np.ndarray:
        """The members' importances, where they have them, averaged by α."""
        check_is_fitted(self)
        total = np.zeros(len(self.schema_))
        for member, alpha in zip(self.estimators_, self.estimator_weights_, strict=True):
            total += alpha * member.feature_importances_
        return total / (total.sum() or 1)

    def summary(self) -> Summary:
        """The rounds, the fall of the training error and the columns that matter."""
        check_is_fitted(self)
        n_rounds = len(self.estimators_)
        kind = "stumps" if self.estimator is None else type(self.estimator_).__name__
        sentences = [f"Boosted {kind} for {counted(n_rounds, 'round')}."]
        table, tables = pd.DataFrame(), {}
        if n_rounds:
            first, last = self.history_["training_error"].iloc[[0, -1]]
            sentences.append(f"The training error went from {first:.4g} to {last:.4g}.")
            shown = np.unique(np.geomspace(1, n_rounds, 8).round().astype(int))
            tables["Rounds"] = self.history_.iloc[shown - 1]
            if hasattr(self.estimators_[0], "feature_importances_"):
                table = importance_table(self.schema_, self.feature_importances_)
                tables |= importance_section(table)
        return Summary("AdaBoost", sentences, self.diagnostics_, tables, table)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = members.allows_nan(self.estimator)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimators_")

    def _template(self) -> Any:
        if self.estimator is None:
            return DecisionTreeClassifier(criterion="error", max_depth=1)
        members.check_member(self, self.estimator)
        if members.weight_argument(self.estimator) is None:
            raise ValueError(
                f"Boosting works by weighting rows, but the fit of {type(self.estimator).__name__} "
                "takes no sample_weight. Choose a member that does, or bag this one instead."
            )
        return clone(self.estimator)

    def _findings(self, run: boosting_fit.Run, n_rows: float) -> list[str]:
        findings = []
        if not run.members:
            findings.append(
                "The first learner is no better than chance, so boosting has learned nothing. "
                "Try a stronger member, such as a deeper tree."
            )
        elif run.stop:
            last = len(run.members) + (run.stop != "perfect")
            findings.append(
                f"Boosting stopped at round {last} of {self.n_estimators}: {STOPS[run.stop]}"
            )
        if self.learning_rate > 1 and run.members and np.diff(run.training_errors[[0, -1]]) > 0:
            findings.append("The training error rose as boosting went on. Lower learning_rate.")
        predicted = np.bincount(run.votes.argmax(axis=0), minlength=self.n_classes_)
        never = self.classes_[predicted == 0].tolist()
        if run.members and never:
            findings.append(
                f"No training row is given the label {listing(map(repr, never))}. "
                "More rounds or a stronger member, such as a deeper tree, may help."
            )
        if members.is_own_tree(self.estimator_):
            findings += identifier_findings(self, n_rows)
        return findings

    def _member_labels(self, x: np.ndarray) -> Iterator[np.ndarray]:
        return (members.labels_of(m, x, self.schema_, self.classes_) for m in self.estimators_)

    def _stages(self, x: np.ndarray) -> Iterator[np.ndarray]:
        """One array of votes, yielded again after each round adds to it."""
        votes = np.zeros((len(x), self.n_classes_))
        for labels, alpha in zip(self._member_labels(x), self.estimator_weights_, strict=True):
            stump.add_votes(labels, alpha, votes)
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
