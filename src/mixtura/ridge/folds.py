"""Each row's fold, for a penalty that is cross-validated."""

from collections.abc import Callable, Iterable

import numpy as np

FoldOf = Callable[[np.ndarray], np.ndarray]


def dealt(n_folds: int, first: int, rows: np.ndarray) -> np.ndarray:
    """Each row's fold, from its position alone, so that batches and blocks cannot change it.

    Every run of `n_folds` rows gives one to each fold. A hash of the run picks the fold to begin
    with, or else a table with a period would send one season to one fold.
    """
    run, place = np.divmod(rows + first, n_folds)
    mixed = run.astype(np.uint64)
    for _ in range(2):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return (place + (mixed % np.uint64(n_folds)).astype(np.intp)) % n_folds


def partition(splits: Iterable[tuple[np.ndarray, np.ndarray]], n_rows: int) -> np.ndarray:
    """Each row's fold. Folds are summed once and then combined, so they must not overlap."""
    fold, times_held_out, complete = np.zeros(n_rows, np.intp), np.zeros(n_rows), True
    for k, (train, test) in enumerate(splits):
        fold[test] = k
        times_held_out[test] += 1
        complete &= len(train) + len(test) == n_rows
    if not (complete and (times_held_out == 1).all() and fold.any()):
        raise ValueError(
            "cv must hold out each row once and train on all the others, as KFold and GroupKFold "
            "do. For other splits, search over penalty with GridSearchCV."
        )
    return fold
