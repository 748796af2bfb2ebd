"""How much a committee gains over its members."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mixtura.data.cells import plain
from mixtura.data.checks import as_weights, check_finite


class CommitteeErrors(NamedTuple):
    """Mean squared errors, with ``average_member_error = committee_error + spread``.

    Attributes
    ----------
    average_member_error : float
    committee_error : float
        The error of the members' mean prediction.
    spread : float
        The variance between members, averaged over the rows.
    """

    average_member_error: float
    committee_error: float
    spread: float


def committee_errors(
    member_predictions: ArrayLike, truth: ArrayLike, sample_weight: Any = None
) -> CommitteeErrors:
    """Split the members' average squared error into the committee's error and their spread.

    Parameters
    ----------
    member_predictions : array-like of shape (members, rows) or (members, rows, classes)
        As ``member_predictions(X)`` of a bagging model returns them.
    truth : array-like of shape (rows,) or (rows, classes)
        For class probabilities, 1 in the column of each row's class and 0 elsewhere. The errors
        are then Brier scores.
    sample_weight : array-like of shape (rows,), optional

    Returns
    -------
    CommitteeErrors
    """
    members, target = np.asarray(plain(member_predictions), float), np.asarray(plain(truth), float)
    if members.ndim not in (2, 3) or members.size == 0 or members.shape[1:] != target.shape:
        raise ValueError(
            "member_predictions needs a row for each member, shaped like truth, but their shapes "
            f"are {members.shape} and {target.shape}."
        )
    check_finite(target, "truth")
    weights = as_weights(sample_weight, len(target))

    def mean_square(differences: np.ndarray) -> float:
        by_row = np.square(differences).reshape(len(target), -1).sum(axis=1)
        return float(np.average(by_row, weights=weights))

    for number, member in enumerate(members):
        check_finite(member, f"member {number}")
    bias = np.asarray(sum(member - target for member in members)) / len(members)
    return CommitteeErrors(
        average_member_error=float(np.mean([mean_square(member - target) for member in members])),
        committee_error=mean_square(bias),
        spread=float(np.mean([mean_square(member - target - bias) for member in members])),
    )
