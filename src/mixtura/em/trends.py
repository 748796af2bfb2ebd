"""Subjects as points, for starts: how each one's outcomes depart from one regression for all.

The means of a subject's rows would not show a class that rises from one that falls.
"""

import numpy as np

from mixtura.data.block import Groups
from mixtura.data.dataset import ratio
from mixtura.families.linalg import solve

MOST_TRENDS, MOST_LINES = 3, 60
NOTABLE = 1.3  # the variance of the subjects' slopes, over what noise alone would give
SHRINKAGE = 0.2  # of a typical subject's evidence, so that a short record is no outlier


def trends(x: np.ndarray, y: np.ndarray, weights: np.ndarray, groups: Groups) -> np.ndarray:
    """(m, subjects): slopes along those lines of x (d, n), or their squares, in which the subjects
    differ most, and last their mean residuals."""

    def sums(values: np.ndarray) -> np.ndarray:
        return groups.sum(values * weights)

    def less_fit(values: np.ndarray, line: np.ndarray) -> np.ndarray:
        return values - groups.spread(ratio(sums(values * line), sums(line**2))) * line

    x = x[:MOST_LINES] - np.average(x[:MOST_LINES], 1, weights, keepdims=True)
    x = ratio(x, np.sqrt(np.average(x**2, 1, weights, keepdims=True)))
    y = y - np.average(y, weights=weights)
    residual, ones = y - solve((x * weights) @ x.T, x @ (weights * y)) @ x, np.ones(len(y))
    found, spare = [sums(residual) / sums(ones)], len(y) - len(groups.sizes)
    residual, lines = less_fit(residual, ones), less_fit(np.vstack([x, x**2]), ones)
    is_offered = np.arange(len(lines)) < len(x)
    while len(x) and len(found) <= MOST_TRENDS:
        lines[np.abs(lines) < 1e-7] = 0  # rounding, where a line does not change within a subject
        pull, size = sums(lines * residual), sums(lines**2)
        counts, explained = (size > 0).sum(axis=1), ratio(pull**2, size).sum(axis=1)
        noise = (weights @ residual**2 - explained) / np.maximum(spare - counts, 1)
        excess = (explained - NOTABLE * counts * noise) * is_offered
        if excess[best := excess.argmax()] <= 0:
            break
        found.append(pull[best] / (size[best] + SHRINKAGE * size[best].mean()))
        is_offered[best % len(x) + len(x)], spare = True, spare - counts[best]
        residual, lines = less_fit(residual, lines[best]), less_fit(lines, lines[best])
    return np.array(found[::-1])
