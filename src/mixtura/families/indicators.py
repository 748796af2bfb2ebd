"""Gram matrices of a predictor's terms, in a time that does not grow with the square of a column's
levels: a row has only one of its indicators."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixtura._kernels.regression import Levels, add_gate_statistics
from mixtura._kernels.tiles import TILE
from mixtura.data.block import Block
from mixtura.data.packing import lines, pack
from mixtura.families.design import NUMERIC
from mixtura.families.linear import Linear

FEWEST_LEVELS = 12  # below which the dense Gram is quicker
_NO_PLACES, _NO_SUMS = np.empty((0, 0), np.uint32), np.empty((0, 0, 0))


class Terms(NamedTuple):
    """A block's, with those that are kept parted into the indicators of long columns and others."""

    tiles: np.ndarray
    kept: np.ndarray
    others: np.ndarray
    dense: np.ndarray = np.empty(0, np.intp)  # their lines in a Gram, between its first and last
    places: np.ndarray = _NO_PLACES  # (columns, n) the line of each row's level, or 0 for none
    loose: np.ndarray = np.empty(0, np.intp)  # rows that have a gap there, and so parts of levels
    loose_tiles: np.ndarray = _NO_SUMS

    @classmethod
    def of(cls, linear: Linear, block: Block) -> "Terms":
        design, kept, tiles = linear.design, linear.kept, linear.pack(block)
        column, level = design.column[kept], design.level[kept]
        is_plain = (level != NUMERIC) & (design.center[kept] == 0) & (design.scale[kept] == 1)
        if not len(long := np.flatnonzero(np.bincount(column[is_plain]) >= FEWEST_LEVELS)):
            return cls(tiles, kept, kept)
        is_dense, codes = np.ones(len(kept) + 2, dtype=bool), block.x[long]
        places = np.empty(codes.shape, np.uint32)
        for j, by_row, own_codes in zip(long, places, np.nan_to_num(codes), strict=True):
            own = np.flatnonzero(is_plain & (column == j))
            by_level = np.zeros(len(design.schema.levels[j] or ()), np.uint32)
            by_level[level[own]], is_dense[1 + own] = 1 + own, False
            by_row[:] = by_level[own_codes.astype(np.intp)]
        loose = np.flatnonzero(np.isnan(codes).any(axis=0))
        loose_tiles = pack(tiles[loose // TILE, :, loose % TILE].T)
        others, dense = kept[is_dense[1:-1]], np.flatnonzero(is_dense)
        return cls(tiles, kept, others, dense, places, loose, loose_tiles)

    def add_grams(self, kernel: Callable[..., None], gram: np.ndarray) -> None:
        """Call ``kernel(gram, others, levels)`` to add to `gram`. `loose` rows must weigh 0."""
        if not len(self.places):
            kernel(gram, self.others, None)
            return
        count, size, _ = gram.shape
        dense = self.dense[self.dense < size]
        small, strip = (np.zeros((count, height, len(dense))) for height in (len(dense), size))
        pairs = np.zeros(gram.shape) if len(self.places) > 1 else _NO_SUMS
        kernel(small, self.others, Levels(self.places, strip, pairs))
        strip[:, 0] = 0  # of the rows that have no indicator
        if len(pairs):
            gram[:, 1:, 1:] += pairs[:, 1:, 1:] + pairs[:, 1:, 1:].mT
        gram.reshape(count, size * size)[:, :: size + 1] += strip[..., 0]
        gram[:, dense] += strip.mT
        strip[:, dense] = small
        gram[:, :, dense] += strip

    def softmax_sums(
        self, coef: np.ndarray, pairs: np.ndarray, resp: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The gradient in coef (..., K, 1 + p) for targets resp (..., K, n), and a Gram matrix for
        each of the `pairs` of components. See `add_gate_statistics`."""
        gradient = np.zeros(coef.shape)
        grams = np.zeros((*coef.shape[:-2], len(pairs), coef.shape[-1], coef.shape[-1]))
        if len(self.loose):
            loose = Terms(self.loose_tiles, self.kept, self.kept)
            gradient, grams = loose.softmax_sums(coef, pairs, resp.take(self.loose, axis=-1))
            resp = resp.copy()
            resp[..., self.loose] = 0
        given = self.tiles, self.kept, lines(coef), pairs, lines(resp), lines(gradient, 2)
        self.add_grams(lambda *sums: add_gate_statistics(*given, *sums), lines(grams, 2))
        return gradient, grams
