"""Discrete AdaBoost, for two classes or more (SAMME), whatever the member."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from mixtura._kernels import stump
from mixtura._threads import Workers
from mixtura.trees.calibrate import calibrate
from mixtura.trees.sorted_rows import SortedRows

CHANCE = 1e-10  # an error this close to that of guessing is no better
N_FOLDS = 3
ENOUGH_HELD_OUT = 1000  # rows; no further fold is fitted once this many have been scored
ROWS_PER_LEAF = 50  # with this many, votes on training rows are as good as votes on new ones
THREADED_CELLS = 2**19  # below this, a round is over before a thread has woken

Member = TypeVar("Member")


class Reweighting(NamedTuple):
    """What a round did to the weights: each was multiplied by one of two factors."""

    wrong: np.ndarray
    right_factor: float
    wrong_factor: float


# Fits a member to weights that sum to 1, given how they last changed. Returns it and its labels.
Learner = Callable[[np.ndarray, Reweighting | None], tuple[Member, np.ndarray]]


class Round(NamedTuple, Generic[Member]):
    member: Member
    predicted: np.ndarray  # for the training rows
    error: float
    alpha: float
    stop: str | None  # "perfect", "useless" or "collapsed" for a round that ends the fit


class Rounds(NamedTuple, Generic[Member]):
    """The rounds that voted."""

    members: list[Member]
    history: pd.DataFrame
    votes: np.ndarray  # (K, n) on the training rows
    stop: str | None


@dataclass(frozen=True)
class Booster(Generic[Member]):
    learner_for: Callable[[SortedRows, Workers], Learner[Member]]
    labels_of: Callable[[Member, np.ndarray], np.ndarray]
    n_rounds: int
    learning_rate: float

    def fit(
        self, rows: SortedRows, workers: Workers, advance: Callable[[], None]
    ) -> Rounds[Member]:
        labels, share = rows.target.astype(np.int32), rows.weight / rows.weight.sum()
        votes = np.zeros((rows.n_classes, len(labels)))
        members, record = [], []
        for step in self._rounds(rows, workers):
            if step.alpha:
                members.append(step.member)
                missed = stump.count_votes(step.predicted, step.alpha, votes, labels, share)
                record.append((step.error, step.alpha, missed))
            advance()
        bounded = rows.n_classes == 2 and self.learning_rate == 1
        history = _history(*np.reshape(record, (-1, 3)).T, bounded=bounded)
        return Rounds(members, history, votes, step.stop)

    def calibration(
        self, rows: SortedRows, fitted: Rounds[Member], held_out: bool, workers: Workers
    ) -> tuple[float, float]:
        """The scale and the bonus that turn votes into log-probabilities."""
        total, sizes = fitted.history["alpha"].sum(), np.bincount(rows.target, rows.copies)
        parts = []
        if held_out and rows.most_folds >= N_FOLDS:
            common = (sizes >= N_FOLDS)[rows.target]  # a rarer class cannot spare a row
            folds = [held * common for held in rows.folds(N_FOLDS) if held[common].any()]
            folds = folds[: int(np.ceil(N_FOLDS * ENOUGH_HELD_OUT / sizes.sum()))]
            x = rows.matrix()
            threads = workers if x.size >= THREADED_CELLS else Workers(1)
            parts = threads.map(lambda held: self._held_out(rows, x, held), folds)
        parts = parts or [(fitted.votes / total, rows.target, rows.copies, rows.weight)]
        scale, bonus = calibrate(*(np.hstack(part) for part in zip(*parts, strict=True)))
        return scale / total, bonus

    def _held_out(
        self, rows: SortedRows, x: np.ndarray, held: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Boost without the `held` copies. Their shares of the vote, labels, copies and weights."""
        out = np.flatnonzero(held)
        x, votes, total = x[out], np.zeros((len(out), rows.n_classes)), 0.0
        for step in self._rounds(rows.without(held), Workers(1)):
            stump.add_votes(self.labels_of(step.member, x), step.alpha, votes)
            total += step.alpha
        return votes.T.copy() / (total or 1), rows.target[out], held[out], rows.weight_of(held)[out]

    def _rounds(self, rows: SortedRows, workers: Workers) -> Iterator[Round[Member]]:
        """A last round with α = 0 casts no vote."""
        learner, labels = self.learner_for(rows, workers), rows.target.astype(np.int32)
        weight, change, total_alpha = rows.weight / rows.weight.sum(), None, 0.0
        for _ in range(self.n_rounds):
            member, predicted = learner(weight, change)
            wrong = predicted != labels
            error = float(weight @ wrong)
            if not wrong.any():
                # α is infinite by the formula. This much outvotes all the others together.
                yield Round(member, predicted, 0.0, total_alpha + 1, "perfect")
                return
            if not 1e-300 < error < 1 - 1 / rows.n_classes - CHANCE:
                stop = "useless" if error > 0.25 else "collapsed"
                yield Round(member, predicted, error, 0.0, stop)
                return
            alpha = self.learning_rate * np.log((1 - error) / error * (rows.n_classes - 1))
            yield Round(member, predicted, error, alpha, None)
            change = reweight(weight, wrong, error, alpha)
            total_alpha += alpha


def overfits(rows: SortedRows, n_leaves: float) -> bool:
    """Whether boosting has driven the training margins beyond those of new rows."""
    sizes = np.bincount(rows.target, rows.copies)
    return bool(ROWS_PER_LEAF * n_leaves > sizes.sum() - sizes.max())


def reweight(weight: np.ndarray, wrong: np.ndarray, error: float, alpha: float) -> Reweighting:
    """Make the wrong rows exp(α) times heavier beside the others, in place. The sum stays 1."""
    shrink = np.exp(-alpha)  # exp(α) itself could overflow
    new_sum = error + shrink * (1 - error)
    change = Reweighting(wrong, shrink / new_sum, 1 / new_sum)
    stump.reweight(weight, *change)
    return change


@np.errstate(over="ignore", divide="ignore")
def _history(
    error: np.ndarray, alpha: np.ndarray, training_error: np.ndarray, *, bounded: bool
) -> pd.DataFrame:
    """A row for each round. The bounds hold for two classes and full steps."""
    # Each round multiplies the mean exponential loss by the factor that it gave the weights.
    factors = np.logaddexp(np.log(error) + alpha / 2, np.log1p(-error) - alpha / 2)
    columns = {
        "round": np.arange(1, len(error) + 1),
        "error": error,
        "alpha": alpha,
        "training_error": training_error,
        "exponential_loss": np.exp(np.cumsum(factors)),
    }
    if bounded:
        # A perfect member has a finite α here, so its factor is not quite 0.
        shrinks = np.where(error > 0, 2 * np.sqrt(error * (1 - error)), np.exp(-alpha / 2))
        columns["product_bound"] = np.cumprod(shrinks)
        columns["exponential_bound"] = np.exp(-2 * np.cumsum((0.5 - error) ** 2))
    return pd.DataFrame(columns)
