"""Gaps in the ridge's inputs. EM finds the scatter that the rows would have had without them.

The terms are taken as jointly normal, with the moments of that same scatter. So a fitted ridge
needs nothing more to score new rows with gaps.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from mixtura.data.block import Block, naming_rows
from mixtura.data.dataset import Moments
from mixtura.data.source import Source
from mixtura.families.design import MAX_TERMS, Design
from mixtura.families.gaps.normal import Patterns, Sums, fill, most_steps, patterns, precision_of
from mixtura.families.linalg import outer
from mixtura.ridge.folds import FoldOf
from mixtura.ridge.scatter import Filled, RootScatter, gather
from mixtura.ridge.spectrum import ROUNDING

TOLERANCE = 0.01  # for a step of EM, in standard errors


class Trend(NamedTuple):
    intercept: float
    coef: np.ndarray
    noise_variance: float


@dataclass(frozen=True, eq=False)
class NormalTerms:
    """What the scatter of some rows says of the terms (p, n) that gaps hide in others."""

    design: Design
    parts: list[RootScatter]

    @cached_property
    def scatter(self) -> RootScatter:
        return reduce(add, self.parts)

    def means(self, terms: np.ndarray) -> np.ndarray:
        """The terms with each gap at its mean, given the rest of its row."""
        return self._conditioned(terms)[0]

    def variance(self, terms: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """What gaps leave unknown of ``coef @ terms``, in new rows."""
        if len(self.design) > MAX_TERMS:
            firsts = np.flatnonzero(np.diff(self.design.column, prepend=-1))
            by_column = np.add.reduceat(self.scatter.root[:, :-1] * coef, firsts, axis=1)
            return (by_column**2).sum(axis=0) / self.scatter.weight @ np.isnan(terms[firsts])
        variance = np.zeros(terms.shape[1])
        for batch, covariance in self._conditioned(terms)[1]:
            own = coef[batch.hidden]
            variance[batch.rows] = np.einsum("ga,gab,gb->g", own, covariance, own)[batch.pattern]
        return variance * self._sums.optimism

    def given_inputs(self, terms: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Filled:
        return Filled(self.means(terms), weights)

    def as_known(
        self, line: Trend, terms: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> Filled:
        """Each row counts for what it tells of the line: less, the more that its gaps hide."""
        hidden = self.variance(terms, line.coef)
        return Filled(self.means(terms), weights / (1 + hidden / line.noise_variance))

    def given_y(self, line: Trend, terms: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Filled:
        """The E step."""
        terms, spreads = self._conditioned(terms)
        residual, unknown = y - line.intercept - line.coef @ terms, np.zeros((len(terms),) * 2)
        for batch, covariance in spreads:
            own = line.coef[batch.hidden]
            shared = np.einsum("gab,gb->ga", covariance, own)  # the hidden terms' covariance with y
            gain = shared / (line.noise_variance + (shared * own).sum(axis=1, keepdims=True))
            terms[batch.cells] += gain[batch.pattern] * residual[batch.rows, None]
            weight = np.bincount(batch.pattern, weights[batch.rows])[:, None, None]
            cells = batch.hidden[:, :, None], batch.hidden[:, None, :]
            np.add.at(unknown, cells, weight * (covariance - outer(gain, shared)))
        return Filled(terms, weights, unknown)

    def _conditioned(
        self, terms: np.ndarray
    ) -> tuple[np.ndarray, list[tuple[Patterns, np.ndarray]]]:
        gaps, mean, scale = np.isnan(terms), self.scatter.mean[:-1, None], self._sd
        if len(self.design) > MAX_TERMS:  # too many for a matrix, so columns count as unrelated
            return np.where(gaps, mean, terms), []
        z, batches = (terms - mean) / np.where(scale, scale, np.inf)[:, None], patterns(gaps)
        found = fill(z, np.zeros(len(z)), self._precision, batches)
        spreads = [
            (batch, covariance * outer(scale[batch.hidden], scale[batch.hidden]))
            for batch, covariance in zip(batches, found, strict=True)
        ]
        return np.where(gaps, mean + scale[:, None] * z, terms), spreads

    @cached_property
    def _sd(self) -> np.ndarray:
        """0 for a term that only rounding moves."""
        sd = np.linalg.norm(self.scatter.root[:, :-1], axis=0) / np.sqrt(self.scatter.weight)
        return sd * (sd > ROUNDING * np.abs(self.scatter.mean[:-1]))

    @cached_property
    def _sums(self) -> Sums:
        root = self.scatter.root[:, :-1] / np.where(self._sd, self._sd, np.inf)
        return Sums(self.scatter.weight, np.zeros(len(self.design)), root.T @ root)

    @cached_property
    def _precision(self) -> np.ndarray:
        return precision_of(self._sums.moments(self.design.column)[1])


class Gapped(NamedTuple):
    """What some rows with gaps add."""

    folds: list[RootScatter]  # as if they had none
    known: RootScatter  # weighted by what they tell of the line
    n_gaps: np.ndarray  # (d,)


def rows_with_gaps(
    blocks: Source,
    design: Design,
    others: RootScatter,
    n_rows: int,
    folding: tuple[int, FoldOf | None],
    line_of: Callable[[RootScatter], Trend],
) -> Gapped:
    """`others` is the scatter of all the rest, and `n_rows` counts both."""
    blocks = blocks.map(_with_gaps)
    n_gaps, seen = blocks.reduce([partial(_survey, design)])[0]
    scatter_of = partial(gather, blocks, design, n_rows)

    def total(filler: Callable[..., Filled]) -> RootScatter:
        return reduce(add, scatter_of(filler=filler)[0])

    weight = np.maximum(seen.weight + others.weight, 1e-300)
    mean = seen.mean + (others.mean[:-1] - seen.mean) * (others.weight / weight)
    normal = NormalTerms(design, [others, total(partial(_at_mean, mean))])
    if n_rows <= len(design) + 1:
        # With so many terms any y can be fitted, and says nothing of a gap.
        folds = scatter_of(*folding, normal.given_inputs)[0]
        return Gapped(folds, reduce(add, folds), n_gaps)
    line = line_of(normal.scatter)
    for _ in range(most_steps(len(design))):
        normal = NormalTerms(design, [others, total(partial(normal.given_y, line))])
        before, line = line, line_of(normal.scatter)
        moved = normal.scatter.root[:, :-1] @ (line.coef - before.coef)
        change = (before.noise_variance / line.noise_variance - 1) ** 2 * normal.scatter.weight / 2
        if moved @ moved / line.noise_variance + change < TOLERANCE**2:
            break
    folds = scatter_of(*folding, partial(normal.given_y, line))[0]
    return Gapped(folds, total(partial(normal.as_known, line)), n_gaps)


def placed(scatter: RootScatter, design: Design, empty: np.ndarray, blocks: Source) -> RootScatter:
    """The scatter of rows in which some columns were `empty`, at the means that `blocks` give."""
    if not empty.any():
        return scatter
    seen = blocks.reduce([naming_rows(partial(_survey, design))])[0][1]
    mean = np.where(empty[design.column], seen.mean, scatter.mean[:-1])
    return replace(scatter, mean=np.r_[mean, scatter.mean[-1]])


def _with_gaps(block: Block) -> Block:
    return block.take(np.flatnonzero(np.isnan(block.x).any(axis=0)))


def _survey(design: Design, block: Block) -> tuple[np.ndarray, Moments]:
    return np.isnan(block.x).sum(axis=1), Moments.of(design.raw(block), block.weights, design.label)


def _at_mean(mean: np.ndarray, terms: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Filled:
    return Filled(np.where(np.isnan(terms), mean[:, None], terms), weights)
