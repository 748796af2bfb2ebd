"""More groups than the rows hold, for a user who has asked for so many."""

import numpy as np

from mixtura.groups.growth import NEAR, Growth, Trial
from mixtura.groups.joining import Group, log_overlaps, members
from mixtura.groups.settling import SMALLEST_SEGMENT

MOST_OVERLAP = 0.35  # of a component's rows, for it to serve as a segment
TRIES = 5


def cut(
    growth: Growth, found: Trial, groups: list[Group], lines: np.ndarray, count: int
) -> tuple[Trial, bool]:
    """`count` components that serve as segments, and whether they are a mixture's maximum.

    Of the maxima that are about as good as the best, it is the one with the most even sizes. Where
    their components lie on top of each other, the groups are cut by k-means on `lines`.
    """
    labels = _sliced(members(found.log_joint, groups), lines, count, growth.rng)
    growth.grow(count, count)
    growth.refit(labels, count, growth.kinds[0][-1])
    needed = growth.improve(growth.best(count)).merit - NEAR
    near = [each for each in growth.trials if each.size == count and each.merit > needed]
    if fitting := [each for each in near if _serves(each)]:
        return max(fitting, key=lambda each: np.log(each.shares.mean(axis=1)).sum()), True
    # With heavy tails where there are any, or the rows at a segment's rim would seem remote.
    held = [growth.held(kind, labels, count, growth.rng) for kind in growth.kinds[:2][-1]]
    return max(held, key=lambda each: (each.labels == labels).sum()), False


def _serves(trial: Trial) -> bool:
    overlap = np.exp(log_overlaps(trial.log_joint, [(k,) for k in range(trial.size)]).max())
    smallest = trial.shares.mean(axis=1).min()
    return overlap < MOST_OVERLAP and smallest > SMALLEST_SEGMENT / trial.size


def _sliced(own: np.ndarray, lines: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Labels that cut each row's `own` group into pieces, the larger groups into more."""
    sizes = np.bincount(own)
    pieces, labels = np.ones(len(sizes), int), np.empty(len(own), int)
    while pieces.sum() < count:
        pieces[np.argmax(sizes / (pieces + 1))] += 1
    for group in np.flatnonzero(sizes):
        rows = own == group
        labels[rows] = pieces[:group].sum() + _k_means(lines[:, rows].T, pieces[group], rng)
    return labels


def _k_means(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    from sklearn.cluster import KMeans  # slow to import, and seldom needed

    return KMeans(count, n_init=TRIES, random_state=int(rng.integers(2**31))).fit_predict(rows)
