"""Text columns as numbers for LDA: a 0 or 1 for each level after a column's first."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mixtura.data.block import Block
from mixtura.data.dataset import ratio
from mixtura.data.schema import Schema
from mixtura.data.source import Source
from mixtura.families.design import NUMERIC
from mixtura.families.probabilities import draw_from

# Integrating a gap out costs the cube of its levels. Past this it takes their shares instead.
MOST_INTEGRATED = 12


@dataclass(frozen=True, eq=False)
class Indicators:
    given: Schema
    means: np.ndarray | None = None  # of the terms, where gaps are to be filled

    @cached_property
    def terms(self) -> list[tuple[int, int]]:
        """Each term's column and level. A column of one level has a term too, which is constant."""
        return [
            (j, level)
            for j, levels in enumerate(self.given.levels)
            for level in ([NUMERIC] if levels is None else range(1, max(len(levels), 2)))
        ]

    @cached_property
    def schema(self) -> Schema:
        names, levels = self.given.names, [own or () for own in self.given.levels]
        named = [f"{names[j]}={levels[j][k]}" if levels[j][1:] else names[j] for j, k in self.terms]
        return Schema(tuple(named), (None,) * len(named), self.given.named)

    @property
    def _too_many(self) -> np.ndarray:
        return np.array([len(self.given.levels[j] or ()) > MOST_INTEGRATED for j, _ in self.terms])

    def __call__(self, block: Block) -> Block:
        column, level = np.transpose(self.terms)
        x, level = block.x[column], level[:, None]
        x = np.where((level == NUMERIC) | np.isnan(x), x, x == level)
        if self.means is not None:
            np.copyto(x, self.means[:, None], where=np.isnan(x) & self._too_many[:, None])
        return replace(block, x=x)

    def learnt_from(self, blocks: Source) -> "Indicators":
        if not self._too_many.any():
            return self
        return replace(self, means=ratio(*blocks.view(self).reduce([_sums])[0]))

    def places_among(self, earlier: "Indicators") -> np.ndarray:
        """Where each term stood before its column gained levels, and -1 for a new one."""
        place = {term: at for at, term in enumerate(earlier.terms)}
        return np.array([place.get(term, -1) for term in self.terms])

    def columns(self, drawn: np.ndarray, means: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Rows (d, n) from `drawn` terms (p, n). Levels are drawn from the classes' `means`."""
        column = np.transpose(self.terms)[0]
        x = drawn[np.unique(column, return_index=True)[1]]
        for j in (j for j, levels in enumerate(self.given.levels) if levels):
            shares = np.nan_to_num(means[column == j])
            x[j] = draw_from(np.vstack([1 - shares.sum(axis=0), shares]).clip(0).T, rng)
        return x


def _sums(block: Block) -> tuple[np.ndarray, np.ndarray]:
    return np.nan_to_num(block.x) @ block.weights, ~np.isnan(block.x) @ block.weights
