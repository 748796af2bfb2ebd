"""A row with gaps as a few weighted rows, each with some of those gaps filled.

A gap in a category is split into its levels, and one in a number into slices of the column's
distribution. Each gets its chance given the rest of the row by Bayes' rule, with the likelihood
that the joint normal model gives to that rest. For a category, that is a linear discriminant.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from mixtura._kernels.tiles import normalise
from mixtura._nested import along
from mixtura.data.block import Block
from mixtura.data.packing import NOTHING, lines
from mixtura.exceptions import rows_at
from mixtura.families.design import NUMERIC
from mixtura.families.gaps.inputs import Covariates, Inputs
from mixtura.families.gaps.normal import LEAST_VARIANCE, fill, patterns, precision_of

MOST_COMPLETIONS = 40  # of one row; its further gaps stay normal
MOST_HIDDEN = 16  # variables, for slices to be worth a covariance matrix each
HUMILITY = 1e-3  # the share of a gap's chances that ignores the rest of the row


class Split(NamedTuple):
    """Rows that have Q completions each."""

    rows: np.ndarray  # (m,)
    span: slice  # where their completions are, as (Q, m)
    log_chance: np.ndarray  # (Q, m)

    def of(self, by_completion: np.ndarray) -> np.ndarray:
        """Their part of an array (..., completions), as (..., Q, m)."""
        return by_completion[..., self.span].reshape(*by_completion.shape[:-1], -1, len(self.rows))


class Completions(NamedTuple):
    """Which of a block's rows each completion stands for, and with what chance.

    Without `splits`, each row is its own only completion.
    """

    n_rows: int
    source: np.ndarray = np.empty(0, np.intp)  # (completions,)
    splits: tuple[Split, ...] = ()

    @property
    def size(self) -> int:
        return len(self.source) or self.n_rows

    def total(self, log_density: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Each row's log density (..., n) from its completions', and their shares in it."""
        if not self.splits:
            return log_density, None
        lead = log_density.shape[:-1]
        by_row, shares = np.empty((*lead, self.n_rows)), np.ones(log_density.shape)
        for split in self.splits:
            if len(split.log_chance) == 1:
                by_row[..., split.rows] = log_density[..., split.span]
                continue
            # A component that rules the row out must not turn the others' sums into NaN.
            joint = np.maximum(split.of(log_density) + split.log_chance, -1e300, order="C")
            evidence = lines(np.empty((*lead, len(split.rows))))
            normalise(lines(joint), NOTHING, np.empty(len(evidence)), evidence)
            by_row[..., split.rows] = evidence.reshape(*lead, -1)
            shares[..., split.span] = joint.reshape(*lead, -1)
        return by_row, shares

    def spread(self, by_row: np.ndarray, shares: np.ndarray | None = None) -> np.ndarray:
        """An array (..., n) for each completion, or divided among them by their `shares`."""
        copies = by_row.take(self.source, axis=-1) if self.splits else by_row
        return copies if shares is None else copies * shares

    def mean(self, values: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        """Each row's mean of values (K, completions, ...), by chance times weight."""
        if (shares := self.total(log_weights)[1]) is None:
            return values
        weighted = np.moveaxis(values * along(shares, values), 1, -1)
        means = np.empty((*weighted.shape[:-1], self.n_rows))
        for split in self.splits:
            means[..., split.rows] = split.of(weighted).sum(axis=-2)
        return np.moveaxis(means, -1, 1)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """One completion for each row, by their chances."""
        drawn = np.arange(self.n_rows)
        for rows, span, log_chance in self.splits:
            which = (log_chance + rng.gumbel(size=log_chance.shape)).argmax(axis=0)
            drawn[rows] = span.start + which * len(rows) + np.arange(len(rows))
        return drawn

    def naming_rows(self) -> AbstractContextManager[None]:
        """Make an error name a row, not a completion."""
        return rows_at(self.source if self.splits else range(self.size))


def complete(block: Block, covariates: Covariates | None) -> tuple[Block, Completions]:
    """Split the gaps in irregular columns, and in those on which the model is bent."""
    if covariates is None or (gaps := covariates.inputs.gaps(block)) is None:
        return block, Completions(len(block))
    inputs, bent = covariates
    counts, plan = np.ones(len(block), np.intp), []
    for j, size, rows in _splittable(inputs, gaps, bent):
        rows = rows & (counts * size <= MOST_COMPLETIONS)
        if rows.any():
            plan.append((j, size, np.where(rows, counts, 0)))
            counts = np.where(rows, counts * size, counts)
    if not plan:
        return block, Completions(len(block))

    alike = [(count, np.flatnonzero(counts == count)) for count in np.unique(counts)]
    source = np.concatenate([np.tile(rows, count) for count, rows in alike])
    number = np.concatenate([np.repeat(np.arange(count), len(rows)) for count, rows in alike])
    copies = block.take(source)
    x, doubt, log_chance = copies.x, np.zeros(copies.x.shape), np.zeros(len(source))
    for j, size, stride in plan:
        at = np.flatnonzero(stride[source])
        choice = number[at] // stride[source[at]] % size  # one digit of the completion's number
        values = inputs.encode(Block(x[:, at], at))
        chances, x[j, at], left = _choose(inputs, j, values, choice)
        doubt[j, at] = np.where(left > LEAST_VARIANCE, left, -1)
        log_chance[at] += np.log(chances)

    splits, start = [], 0
    for count, rows in alike:
        span = slice(start, start := start + count * len(rows))
        splits.append(Split(rows, span, log_chance[span].reshape(count, -1)))
    completed = replace(copies, group=None, doubt=doubt)
    return completed, Completions(len(block), source, tuple(splits))


def _splittable(
    inputs: Inputs, gaps: np.ndarray, bent: np.ndarray
) -> Iterator[tuple[int, int, np.ndarray]]:
    """Columns in order of need, with their numbers of choices and the rows that could have them."""
    design, irregular = inputs.design, inputs.irregular
    widths = np.bincount(design.column, minlength=len(gaps))
    few = widths @ gaps <= MOST_HIDDEN
    for j in dict.fromkeys([*irregular[np.isin(irregular, bent)], *bent, *irregular]):
        if not gaps[j].any():
            continue
        if design.schema.levels[j] is not None:
            yield j, widths[j] + 1, gaps[j]
        else:
            slices = inputs.slices_of(int((design.column == j).argmax()))
            yield j, len(slices.share), gaps[j] & (few | ~slices.variance.any())


def _choose(
    inputs: Inputs, j: int, values: np.ndarray, choice: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For rows that lack column j: the chance of each one's `choice`, its cell and its doubt."""
    design, own = inputs.design, np.flatnonzero(inputs.design.column == j)
    if design.level[own[0]] == NUMERIC:
        prior, points, variance = inputs.slices_of(own[0])
        points = points[:, None]
    else:
        prior = np.maximum(np.r_[1 - inputs.mean[own].sum(), inputs.mean[own]], 1e-6)
        points, variance = np.eye(len(prior))[:, 1:], np.zeros(len(prior))
    points = points - inputs.mean[own]

    # The rest of a row has the likelihood exp(pull · z - z · stiffness · z / 2), for centred z.
    pull, at_points = np.empty((len(choice), len(own))), np.empty((len(choice), len(prior)))
    stiffness = np.empty(len(choice))  # of a number
    marginal = precision_of(inputs.covariance[np.ix_(own, own)])
    batches = patterns(np.isnan(values))
    found = fill(values, inputs.mean, inputs.precision, batches)
    for batch, covariance in zip(batches, found, strict=True):
        place = (batch.hidden < own[0]).sum(axis=1)[:, None] + np.arange(len(own))
        every = np.arange(len(place))[:, None, None]
        conditional = np.linalg.inv(covariance[every, place[:, :, None], place[:, None, :]])
        pull[batch.rows] = batch.times(conditional, values[own][:, batch.rows].T - inputs.mean[own])
        extra = conditional - marginal
        at_points[batch.rows] = ((points @ extra) * points).sum(axis=-1)[batch.pattern]
        stiffness[batch.rows] = np.maximum(extra[batch.pattern, 0, 0], 0)

    log_likelihood = pull @ points.T - at_points / 2
    narrowing = 1 + stiffness[:, None] * variance
    slope = pull[:, :1] - stiffness[:, None] * points[:, 0]
    log_likelihood += (slope**2 * variance / narrowing - np.log(narrowing)) / 2
    chances = (1 - HUMILITY) * softmax(np.log(prior) + log_likelihood, axis=1)
    chosen = np.arange(len(choice)), choice
    chance = chances[chosen] + HUMILITY * prior[choice] / prior.sum()
    if design.level[own[0]] != NUMERIC:
        return chance, choice, np.zeros(len(choice))
    doubt = variance[choice] / narrowing[chosen]
    z = inputs.mean[own] + points[choice, 0] + slope[chosen] * doubt
    return chance, design.center[own] + design.scale[own] * z, doubt
