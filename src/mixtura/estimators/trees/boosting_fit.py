"""Fitting AdaBoost: a learner for each kind of member, the record of rounds, and calibration."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixtura._kernels import stump
from mixtura._threads import Workers
from mixtura.estimators.trees import members
from mixtura.trees.boost import Learner, Reweighting, Round, boost
from mixtura.trees.calibrate import calibrate
from mixtura.trees.sorted_rows import SortedRows
from mixtura.trees.stumps import THREADED_CELLS, Stumps

N_FOLDS = 3
ENOUGH_HELD_OUT = 1000  # rows; no further fold is fitted once this many have been scored
ROWS_PER_LEAF = 50  # with this many, votes on training rows are as good as votes on new ones


class Run(NamedTuple):
    """The rounds that voted."""

    members: list[Any]
    errors: np.ndarray
    alphas: np.ndarray
    training_errors: np.ndarray
    votes: np.ndarray  # (K, n) on the training rows
    stop: str | None


def run(model: Any, sample: SortedRows, workers: Workers, advance: Callable[[], None]) -> Run:
    """Boost on `sample`, with the settings, columns and classes of `model`."""
    labels, share = sample.target.astype(np.int32), sample.weight / sample.weight.sum()
    votes = np.zeros((model.n_classes_, len(labels)))
    fitted, record, stop = [], [], None
    for member, predicted, error, alpha, stop in _rounds(model, sample, workers):  # noqa: B007
        if alpha:
            fitted.append(member)
            record.append((error, alpha, stump.count_votes(predicted, alpha, votes, labels, share)))
        advance()
    errors, alphas, training_errors = np.reshape(record, (-1, 3)).T.copy()
    return Run(fitted, errors, alphas, training_errors, votes, stop)


def history(fitted: Run, n_classes: int, learning_rate: float) -> pd.DataFrame:
    """A row for each round. The bounds are those for two classes and full steps."""
    error, alpha = fitted.errors, fitted.alphas
    # Each round multiplies the mean exponential loss by the factor that it gave the weights.
    with np.errstate(over="ignore", divide="ignore"):
        factors = np.logaddexp(np.log(error) + alpha / 2, np.log1p(-error) - alpha / 2)
        loss = np.exp(np.cumsum(factors))
    columns = {
        "round": np.arange(1, len(error) + 1),
        "error": error,
        "alpha": alpha,
        "training_error": fitted.training_errors,
        "exponential_loss": loss,
    }
    if n_classes == 2 and learning_rate == 1:
        # A perfect member has a finite α here, so its factor is not quite 0.
        shrinks = np.where(error > 0, 2 * np.sqrt(error * (1 - error)), np.exp(-alpha / 2))
        columns["product_bound"] = np.cumprod(shrinks)
        columns["exponential_bound"] = np.exp(-2 * np.cumsum((0.5 - error) ** 2))
    return pd.DataFrame(columns)


def calibration(
    model: Any, sample: SortedRows, fitted: Run, workers: Workers
) -> tuple[float, float]:
    """The scale and the bonus that turn votes into log-probabilities.

    Boosting drives the training margins far beyond those of new rows. So unless the rows far
    outnumber the leaves, they are fitted to the votes of committees on rows held out from them.
    """
    total = fitted.alphas.sum()
    n_leaves = sum(m.tree_.n_leaves if members.is_own_tree(m) else np.inf for m in fitted.members)
    class_sizes = np.bincount(sample.target, sample.copies)
    parts = []
    if ROWS_PER_LEAF * n_leaves > class_sizes.sum() - class_sizes.max():
        common = (class_sizes >= N_FOLDS)[sample.target]  # a rarer class cannot spare a row
        folds = [held * common for held in sample.folds(N_FOLDS) if common.any()]
        folds = folds[: int(np.ceil(N_FOLDS * ENOUGH_HELD_OUT / class_sizes.sum()))]
        x = sample.matrix()
        threads = workers if x.size >= THREADED_CELLS else Workers(1)
        parts = threads.map(lambda held: _held_out(model, sample, x, held), folds)
    parts = parts or [(fitted.votes / total, sample.target, sample.copies, sample.weight)]
    scale, bonus = calibrate(*(np.hstack(part) for part in zip(*parts, strict=True)))
    return scale / total, bonus


def _held_out(
    model: Any, sample: SortedRows, x: np.ndarray, held: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Boost without the `held` copies. Their shares of the vote, labels, copies and weights."""
    rows = np.flatnonzero(held)
    x, votes, total = x[rows], np.zeros((len(rows), model.n_classes_)), 0.0
    for step in _rounds(model, sample.without(held), Workers(1)):
        labels = members.labels_of(step.member, x, model.schema_, model.classes_)
        stump.add_votes(labels, step.alpha, votes)
        total += step.alpha
    weight = sample.weight * held / sample.copies
    return votes.T.copy() / (total or 1), sample.target[rows], held[rows], weight[rows]


def _rounds(model: Any, sample: SortedRows, workers: Workers) -> Iterator[Round]:
    learner, labels = _learner(model, sample, workers), sample.target.astype(np.int32)
    rounds = boost(learner, labels, sample.weight, model.n_classes_, model.learning_rate)
    return islice(rounds, model.n_estimators)


def _learner(model: Any, sample: SortedRows, workers: Workers) -> Learner:
    template, schema, seeds = model.estimator_, model.schema_, iter(model.seeds_)
    if model.estimator is None:
        stumps, has_missing = Stumps(sample, model.n_classes_, workers), sample.has_missing

        def fit_stump(weight: np.ndarray, change: Reweighting | None) -> tuple[Any, np.ndarray]:
            tree, predicted = stumps(weight, change)
            member = members.new_tree(template, None, model, schema)
            member._keep(tree, has_missing)
            return member, predicted

        return fit_stump

    x, n_rows = sample.matrix(), sample.copies.sum()

    def fit_member(weight: np.ndarray, _: Reweighting | None) -> tuple[Any, np.ndarray]:
        # Weights mean rows, so a sum of 1 would leave a member with a prior or a penalty no data.
        weight = weight * n_rows
        if members.is_own_tree(template):
            member = members.new_tree(template, next(seeds), model, schema)
            member._fit_sorted(sample.copy().reweighted(weight), workers)
        else:
            member = members.new_member(template, next(seeds))
            arguments: dict[Any, np.ndarray] = {members.weight_argument(member): weight}
            member.fit(members.as_table(x, schema), model.classes_[sample.target], **arguments)
        return member, members.labels_of(member, x, schema, model.classes_)

    return fit_member
