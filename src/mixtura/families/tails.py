"""Tail probabilities for families that have no formula for them.

A row's surprise is minus its log density. Its first three cumulants are taken from simulated rows
with the same gaps, and a shifted gamma distribution with those cumulants gives the tail. That is
the exact form for a Gaussian, and it reaches further than the simulation itself could.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import gammaincc

from mixtura import _nested
from mixtura.data.block import Block
from mixtura.families.gaps.normal import distinct_patterns

if TYPE_CHECKING:
    from mixtura.families.base import Family

DRAWS = 4096
LEAST_SKEW, LEAST_VARIANCE = 0.05, 1e-12


def simulated(family: "Family", params: Any, block: Block) -> np.ndarray:
    """(K, n), or NaN for a row of which nothing is seen."""
    seen = ~np.isnan(block.x)
    settings = np.zeros(len(block)) if block.trials is None else block.trials
    tails = np.empty((len(next(_nested.arrays(params))), len(block)))
    for setting in np.unique(settings):
        rows = np.flatnonzero(settings == setting)
        for k in range(len(tails)):
            tails[k, rows] = _of_component(family, _nested.take(params, [k]), block.take(rows))
    return np.where(seen[family.columns_].any(axis=0), tails, np.nan)


def combined(parts: list[np.ndarray]) -> np.ndarray:
    """Fisher's combination of the tails of independent parts, leaving out those that are NaN."""
    surprise = -np.log(np.maximum(parts, np.finfo(float).tiny))
    count = (~np.isnan(surprise)).sum(axis=0)
    return gammaincc(np.where(count, count, np.nan), np.nansum(surprise, axis=0))


def _of_component(family: "Family", params: Any, block: Block) -> np.ndarray:
    def surprise(rows: Block) -> np.ndarray:
        out = np.zeros((1, len(rows)))
        family.log_density(params, family.prepare(rows), out)
        return -out[0]

    def cumulants(seen: np.ndarray) -> list[float]:
        values = surprise(replace(drawn, x=np.where(seen[:, None], drawn.x, np.nan)))
        centred = values - values.mean()
        return [values.mean(), np.mean(centred**2), np.mean(centred**2 * centred)]

    first = np.zeros(DRAWS, dtype=np.intp)
    drawn = family.simulate(params, block.take(first), first, np.random.default_rng(0))
    gaps, which = distinct_patterns(np.isnan(block.x))
    patterns = ~gaps.T
    if family.correlated or len(patterns) <= len(block.x):
        by_pattern = np.array(list(map(cumulants, patterns)))
    else:  # those of independent columns add up
        by_pattern = patterns @ np.array(list(map(cumulants, np.eye(len(block.x), dtype=bool))))
    mean, variance, third = by_pattern[which].T
    return by_cumulants(surprise(block) - mean, variance, third)


def by_cumulants(excess: np.ndarray, variance: np.ndarray, third: np.ndarray) -> np.ndarray:
    """The tail of a surprise that is so far above its mean."""
    sd = np.sqrt(np.maximum(variance, LEAST_VARIANCE))
    shape = 4 / np.maximum(third / (sd**2 * sd), LEAST_SKEW) ** 2
    x = np.maximum(shape + np.sqrt(shape) * excess / sd, 0)
    # Levels and counts repeat, and finding the distinct pairs costs far less than their tails.
    pairs = np.stack([shape, x], axis=-1).view(complex).ravel()
    which, pairs = pd.factorize(pairs, use_na_sentinel=False)
    return gammaincc(pairs.real, pairs.imag)[which].reshape(x.shape)
