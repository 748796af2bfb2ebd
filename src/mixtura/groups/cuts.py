"""More groups than the rows hold, for a user who has asked for so many."""

import numpy as np

from mixtura.groups.growth import Growth, Trial
from mixtura.groups.joining import Group, log_overlaps, log_shares

MOST_OVERLAP = 0.35  # of a component's rows, for it to serve as a segment
SMALLEST = 0.25  # of an even share of the rows
TRIES = 5


def cut(
    growth: Growth, found: Trial, groups: list[Group], lines: np.ndarray, count: int
) -> tuple[Trial, bool]:
    """`count` components that serve as segments, and whether they are a mixture's maximum.

    Where a maximum's would lie on top of each other, the groups are cut by k-means on `lines`.
    """
    growth.grow(count, count)
    trial = growth.improve(growth.best(count))
    overlap = np.exp(log_overlaps(trial.log_joint, [(k,) for k in range(count)]).max())
    if (
        trial.sound
        and overlap < MOST_OVERLAP
        and trial.shares.mean(axis=1).min() > SMALLEST / count
    ):
        return trial, True
    own = log_shares(found.log_joint, groups).argmax(axis=0)
    sizes, pieces = np.bincount(own, minlength=len(groups)), np.ones(len(groups), int)
    while pieces.sum() < count:
        pieces[np.argmax(sizes / (pieces + 1))] += 1
    labels = np.empty(len(own), int)
    for group, (first, n_pieces) in enumerate(zip(np.cumsum(pieces) - pieces, pieces, strict=True)):
        labels[own == group] = first + _k_means(lines[:, own == group].T, n_pieces, growth.rng)
    return growth.held(labels, count), False


def _k_means(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    from sklearn.cluster import KMeans  # slow to import, and seldom needed

    return KMeans(count, n_init=TRIES, random_state=int(rng.integers(2**31))).fit_predict(rows)
