"""Structural zeros: in each column, a share of a component's rows is 0 whatever its family says."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mixtura import _nested
from mixtura import _rules as rules
from mixtura._text import sentence
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.families.base import Family, Params, Stats
from mixtura.families.counts import Bernoulli, BinomialParams, CountRows, Counts, add_count_terms
from mixtura.families.design import MAX_TERMS
from mixtura.families.wrappers import Wrapper


class Zeros(Bernoulli):
    """Which cells are 0."""

    attribute, quantity = "zero_weights", "zero"

    def inspect(self, data: Dataset) -> None:
        for j in np.flatnonzero([levels is not None for levels in data.schema.levels]):
            raise ValueError(
                f"{sentence(data.schema.label(j))} holds categories, so it has no zeros to "
                "inflate. Give it a Categorical in a Product."
            )

    def for_mixtures(self, data: Dataset) -> None:
        """The family beside it speaks of constant columns."""

    def prepare(self, block: Block) -> CountRows:
        return self.pack(np.where(np.isnan(block.x), np.nan, block.x == 0), None, None)

    def initial(self, n_components: int) -> BinomialParams:
        return BinomialParams(np.full((n_components, len(self.schema_)), 0.2))


class SplitRows(NamedTuple):
    others: Any  # the family's rows, with gaps for the zeros
    zeros: CountRows
    lone_zeros: Any  # for counts, the family's d rows that each have a 0 and nothing else


class ZeroInflated(Wrapper):
    """In component k, column j is 0 with probability zero_weights[k, j], or else from `family`.

    Counts can be 0 for either reason. For measurements every 0 is structural, and the family
    describes the other cells: a hurdle model, for amounts that are often nothing.

    Parameters
    ----------
    family : Family
        Such as ``Poisson()``, ``NegativeBinomial()`` or ``Gaussian()``.
    """

    # Its parts share their columns and mean nothing apart, so it answers as a simple family does.
    composite = False
    pieces, from_pieces, core = Family.pieces, Family.from_pieces, Family.core
    tails, as_read, ellipsoids = Family.tails, Family.as_read, Family.ellipsoids

    def __init__(self, family: Family) -> None:
        self.family = family

    @property
    def title(self) -> str:
        return f"zero-inflated {super().title}"

    def inspect(self, data: Dataset) -> None:
        family, every = self.members()[0], tuple(range(len(data.schema)))
        unfit = family.discrete and (family.correlated or len(every) > MAX_TERMS)
        if unfit or family.composite or not family.allows_missing:
            raise ValueError(
                "ZeroInflated takes a single family that allows gaps. Counts must be independent, "
                f"in at most {MAX_TERMS:,} columns. In a Product, inflate each part."
            )
        zeros = Zeros().bind(data)
        if not family.discrete:
            data = Dataset.scan(data.schema, data.blocks.view(_others), data.labels, allow_nan=True)
        self.adopt([every, every], [family.bind(data), zeros])

    def _split(self, block: Block) -> list[Block]:
        return [_others(block), block]

    def prepare(self, block: Block) -> SplitRows:
        d, lone_zeros = len(block.x), None
        if self.discrete:
            cells = np.where(np.eye(d, dtype=bool), 0.0, np.nan)
            lone_zeros = self.families_[0].prepare(Block(cells, range(d)))
        others, zeros = super().prepare(block)
        return SplitRows(others, zeros, lone_zeros)

    def without_noise(self, rows: SplitRows) -> SplitRows | None:
        inner = self.families_[0].without_noise(rows.others)
        return None if inner is None else rows._replace(others=inner)

    def _of_zero(self, params: Params, rows: SplitRows) -> np.ndarray:
        """The probability of a 0, for either reason: (K, d)."""
        share = params[1].probabilities
        if rows.lone_zeros is None:
            return share
        by_chance = np.zeros(share.shape)
        self.families_[0].log_density(params[0], rows.lone_zeros, by_chance)
        return share + (1 - share) * np.exp(by_chance)

    def log_density(self, params: Params, rows: SplitRows, out: np.ndarray) -> None:
        self.families_[0].log_density(params[0], rows.others, out)
        other = np.log1p(-params[1].probabilities)
        add_count_terms(np.log(self._of_zero(params, rows)) - other, other, rows.zeros, out)

    def statistics(self, params: Params, rows: SplitRows, resp: np.ndarray) -> Stats:
        own, zeros = super().statistics(params, rows[:2], resp)
        structural = zeros.events * (params[1].probabilities / self._of_zero(params, rows))
        if rows.lone_zeros is not None:
            by_chance = np.maximum(zeros.events - structural, 0)
            own = _nested.add(
                own, self.families_[0].statistics(params[0], rows.lone_zeros, by_chance)
            )
        return own, Counts(structural, zeros.exposure)

    def sample(
        self, params: Params, components: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        x, is_zero = self._each("sample", params, [components] * 2, [rng] * 2)
        return np.where(is_zero + self._only_zeros[:, None], 0.0, x)

    @property
    def _only_zeros(self) -> np.ndarray:
        return (self.moments_.low == 0) & (self.moments_.high == 0)

    def fill(
        self, params: Params, block: Block, resp: np.ndarray, rng: np.random.Generator | None
    ) -> np.ndarray:
        fill, zeros = partial(self.families_[0].fill, params[0], _others(block)), params[1][0]
        if rng is not None:
            x = fill(resp, rng) * (rng.random(block.x.shape) > zeros.T @ resp)
        else:
            each = [
                fill(np.broadcast_to(one[:, None], resp.shape), None) for one in np.eye(len(resp))
            ]
            x = np.einsum("kji,kj,ki->ji", each, 1 - zeros, resp)
        x[self._only_zeros] = 0
        return x

    def capacity(self, block: Block) -> float:
        return self.families_[0].capacity(block) if self.discrete else np.inf

    def for_classes(self, params: Params, weight: np.ndarray) -> Params:
        return self._each("for_classes", params, [weight] * 2)

    def verify(self) -> None:
        super().verify()
        every = tuple(range(len(self.schema_)))
        sound = [type(family) for family in self.families_[1:]] == [Zeros]
        sound = sound and self.positions_ == [every, every]
        sound = sound and (len(every) <= MAX_TERMS or not self.discrete)
        rules.require_of(self, "families_", sound, "has no zeros for its columns")


def _others(block: Block) -> Block:
    return replace(block, x=np.where(block.x == 0, np.nan, block.x))
