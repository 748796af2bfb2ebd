"""How each subject's outcomes depart from one regression for all.

Starts take subjects as these points. The means of their rows would not show a class that rises
from one that falls.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from mixtura.data.block import Groups
from mixtura.data.dataset import ratio
from mixtura.families.linalg import TINY, solve

MOST_TRENDS, MOST_LINES = 3, 60
NOTABLE = 1.3  # the variance of the subjects' slopes, over what noise alone would give
SHRINKAGE = 0.2  # of a typical subject's evidence, so that a short record is no outlier


class Trend(NamedTuple):
    line: int  # of x
    power: int  # of that line; 0 for the subjects' levels
    slopes: np.ndarray  # (subjects,)
    chance: float  # that noise alone would make them differ so


def trends(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, groups: Groups, most: int = MOST_TRENDS
) -> list[Trend]:
    """The subjects' levels, and then their slopes along those lines of x (d, n), or their squares,
    in which they differ most."""

    def sums(values: np.ndarray) -> np.ndarray:
        return groups.sum(values * weights)

    def less_fit(values: np.ndarray, line: np.ndarray) -> np.ndarray:
        return values - groups.spread(ratio(sums(values * line), sums(line**2))) * line

    x = x[:MOST_LINES] - np.average(x[:MOST_LINES], 1, weights, keepdims=True)
    x = ratio(x, np.sqrt(np.average(x**2, 1, weights, keepdims=True)))
    residual = y - np.average(y, weights=weights)
    if len(x):
        residual -= solve((x * weights) @ x.T, x @ (weights * residual)) @ x
    lines, spare, found = np.vstack([np.ones(len(y)), x, x**2]), len(y), list[Trend]()
    powers, sources = np.repeat([0, 1, 2], [1, len(x), len(x)]), np.r_[0, : len(x), : len(x)]
    is_offered = powers == 0
    while len(found) <= most:
        lines[np.abs(lines) < 1e-7] = 0  # rounding, where a line does not change within a subject
        pull, size = sums(lines * residual), sums(lines**2)
        counts, whole = (size > 0).sum(axis=1), ratio(pull**2, size).sum(axis=1)
        pull -= size * ratio(pull.sum(axis=1), size.sum(axis=1))[:, None]  # a slope that all have
        explained = ratio(pull**2, size).sum(axis=1)
        left = np.maximum(spare - counts, 1)
        by_chance = counts * np.maximum(weights @ residual**2 - whole, TINY) / left
        excess = np.where(is_offered & (spare > counts), explained - NOTABLE * by_chance, -np.inf)
        if excess[best := excess.argmax()] <= 0 and found:
            break
        slopes = pull[best] / (size[best] + SHRINKAGE * size[best].mean())
        chance = fdtrc(counts[best], left[best], min(explained[best] / by_chance[best], 1e300))
        found.append(Trend(int(sources[best]), int(powers[best]), slopes, float(chance)))
        is_offered |= (powers == powers[best] + 1) & ((sources == sources[best]) | (powers == 1))
        residual, lines = less_fit(residual, lines[best]), less_fit(lines, lines[best])
        spare -= counts[best]
    return found
