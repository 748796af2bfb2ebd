"""What a mixture of regressions expects of rows. `components` and `weights` are (K, n)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any, TypeVar, cast

import numpy as np
from scipy.special import logsumexp, xlogy

from mixtura.data.block import Block
from mixtura.em.fit import Fit
from mixtura.families.gaps.completions import Completions
from mixtura.families.regression import Regression
from mixtura.families.responses.distributions import Distribution

MOST_STEPS = 100
WIDE = 1e4  # a ratio of a bracket's ends
NODES = 128

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Outlook:
    """Of each row of a block. A row with gaps is a mixture over its completions too."""

    fit: Fit
    block: Block

    @cached_property
    def _completed(self) -> tuple[Block, Completions, np.ndarray]:
        """The completions, and the logs of the components' probabilities in each."""
        return self.fit.model.completed(self.fit.params, self.block)

    @property
    def _family(self) -> Regression:
        return cast(Regression, self.fit.model.family)

    def _of_completions(self, method: Callable[..., Answer], *more: Any) -> Answer:
        completed, completions, _ = self._completed
        with completions.naming_rows():
            return method(self.fit.params.components, completed, *more)

    def laws(self, *, doubting: bool = False) -> Distribution:
        """Each component's distribution of each completion, perhaps with the fit's own errors."""
        uncertainty = self.fit.uncertainty if doubting else None
        return self._of_completions(self._distribution, uncertainty)

    @property
    def _distribution(self) -> Callable[..., Distribution]:
        return self._family.distribution

    def _means(self) -> np.ndarray:
        return self._of_completions(self._family.mean)

    def components(self, means: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Their means of y, or of anything whose `means` are given like the `laws`, and their
        probabilities: each (K, n)."""
        _, completions, log_weights = self._completed
        means = completions.mean(self._means() if means is None else means, log_weights)
        return means, np.exp(completions.total(log_weights)[0])

    def expected(self, means: np.ndarray | None = None) -> np.ndarray:
        """The mean (n,) over the `components`."""
        return np.einsum("ki,ki->i", *self.components(means))

    def quantiles(self, levels: Sequence[float]) -> np.ndarray:
        """(n, levels)."""

        def solve(components: Distribution, weights: np.ndarray) -> np.ndarray:
            return np.column_stack([_quantiles(components, weights, level) for level in levels])

        return self._by_row(solve, self.laws(doubting=True))

    def interval(self, level: float) -> np.ndarray:
        return self.quantiles([(1 - level) / 2, (1 + level) / 2])

    def amounts(self, level: float) -> np.ndarray:
        """The mean and the interval, (n, 3)."""
        return np.column_stack([self.expected(), self.interval(level)])

    def expected_log_density(self) -> np.ndarray:
        return self._by_row(_expected_log_density, self.laws())

    def log_probabilities(self) -> np.ndarray:
        """Of each class, (n, C)."""
        _, completions, log_weights = self._completed
        each = self._of_completions(self._family.log_probabilities)
        return completions.total(logsumexp(log_weights[:, None] + each, axis=0))[0].T

    def probabilities(self) -> np.ndarray:
        return np.exp(self.log_probabilities())

    def _by_row(
        self, function: Callable[[Distribution, np.ndarray], np.ndarray], components: Distribution
    ) -> np.ndarray:
        """A function of each row's mixture, in which every completion has K components."""
        _, completions, log_weights = self._completed
        if not completions.splits:
            return function(components, np.exp(log_weights))
        found = []
        for split in completions.splits:
            parts = [split.of(each) for each in np.broadcast_arrays(log_weights, *components.args)]
            parts[0] = np.exp(parts[0] + split.log_chance)
            weights, *args = (each.reshape(-1, len(split.rows)) for each in parts)
            found.append(function(components._replace(args=tuple(args)), weights))
        order = np.argsort(np.concatenate([split.rows for split in completions.splits]))
        return np.concatenate(found)[order]


def _quantiles(components: Distribution, weights: np.ndarray, level: float) -> np.ndarray:
    """For each row, the least y with P(Y <= y) >= level.

    It lies between the components' own quantiles. Counts are found there by bisection, and
    measurements by Newton's steps wherever those stay within the bracket.
    """
    discrete, own = components.discrete, components.ppf(level)
    if len(own) == 1:
        return own[0]
    low, high = own.min(axis=0) - discrete, own.max(axis=0)
    found, close = high.copy(), 1e-13 * np.minimum(high - low, np.where(low > 0, low, np.inf))
    rows = np.flatnonzero(high - low > discrete)
    low, high = low[rows], high[rows]
    y = np.floor((low + high) / 2) if discrete else (weights * own).sum(axis=0)[rows]
    for _ in range(MOST_STEPS):
        if not len(rows):
            break
        take = itemgetter(np.s_[:, rows])
        shares, left = take(weights), components.map(take, weights.shape)
        excess = (shares * left.cdf(y)).sum(axis=0) - level
        low, high = np.where(excess < 0, y, low), np.where(excess < 0, high, y)
        # Far from the fitted rows, components lie orders of magnitude apart: halve those first.
        base = np.maximum(low + 2 * discrete, 0)
        is_wide = (base > 0) & (high > WIDE * base)
        middle = np.where(is_wide, np.sqrt(base) * np.sqrt(np.abs(high)), (low + high) / 2)
        if discrete:
            y, found[rows], unsettled = np.floor(middle), high, high - low > 1 + np.spacing(high)
        else:
            with np.errstate(all="ignore"):
                newton = y - excess / (shares * left.density(y)).sum(axis=0)
            before, y = y, np.where((low <= newton) & (newton <= high) & ~is_wide, newton, middle)
            found[rows] = y
            unsettled = np.abs(y - before) > close[rows] + 2 * np.spacing(np.abs(y))
        rows, low, high, y = rows[unsettled], low[unsettled], high[unsettled], y[unsettled]
    return found


def _expected_log_density(components: Distribution, weights: np.ndarray) -> np.ndarray:
    """For each row, the log density averaged over evenly spaced quantiles of each component."""
    total = np.zeros(weights.shape[1])
    for level in (np.arange(NODES) + 0.5) / NODES:
        for y, weight in zip(components.ppf(level), weights, strict=True):
            total += xlogy(weight, (weights * components.density(y)).sum(axis=0))
    return total / NODES
