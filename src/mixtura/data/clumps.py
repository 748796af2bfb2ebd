"""Small, tight groups of rows, which a draw from a large table would all but miss.

Rows are counted in grids of several widths. A cell that holds far more than the cells of nearly
all other rows is a clump.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mixtura.data.block import Block, positions
from mixtura.data.dataset import Dataset, Totals
from mixtura.data.sample import distinct

MOST_ROWS = 2**19  # that are counted
MOST_COLUMNS = 8  # a byte for each makes one number of a row
FINEST = 1 / 32  # the width of a cell, in standard deviations
USUAL = 0.99  # the share of rows whose cells set the standard; a larger group gets drawn anyway
PEAK = 1.5  # times that standard, which the middle of a broad group may reach
MOST_CLUMPS, ROWS_KEPT = 3, 64

# Their origins differ, lest all cut through the same clump.
_GRIDS = (1, 0), (2, 1), (4, 0), (4, 2), (8, 1), (8, 5), (16, 3), (32, 11)
_EVERY_BYTE, _GOLDEN = 0x0101010101010101, np.uint64(0x9E3779B97F4A7C15)


class _Cell(NamedTuple):
    excess: float  # in standard deviations of a usual count
    grid: tuple[int, int]  # its width and origin, in cells of the finest
    key: np.uint64
    n_rows: int


def clumps(data: Dataset, seed: int, columns: np.ndarray) -> list[Block]:
    """Some rows of each clump in `columns` and y, weighted to stand for all of it."""
    totals = data.totals
    numeric = [j for j in columns.tolist() if data.schema.levels[j] is None]
    if not numeric or totals.n_units < totals.n_rows:
        return []
    place = partial(_places, totals, numeric[:: -(-len(numeric) // (MOST_COLUMNS - 1))])
    stride = -(-totals.n_rows // MOST_ROWS)
    places = np.concatenate(data.reduce(partial(_every, stride, place)))
    cells: list[_Cell] = []
    for cell in sorted((each for grid in _GRIDS for each in _crowded(places, grid)), reverse=True):
        inside = places[_keys(places, cell.grid) == cell.key]
        known = any((_keys(inside, other.grid) == other.key).any() for other in cells)
        if not known and len(cells) < MOST_CLUMPS:
            cells.append(cell)
    if not cells:
        return []
    found = data.reduce(partial(_within, cells, stride, seed, place))
    return [block for block in map(Block.join, found) if len(block)]


def with_clumps(drawn: Block, found: list[Block]) -> tuple[Block, list[np.ndarray]]:
    """A draw with the rows of some clumps added, and where each of those now stands in it."""
    if not found:
        return drawn, []
    added = np.concatenate([positions(clump.position) for clump in found])
    others = drawn.take(np.flatnonzero(~np.isin(drawn.position, added)))
    block = distinct(Block.join([*found, others]))
    return block, [np.flatnonzero(np.isin(block.position, clump.position)) for clump in found]


def _places(totals: Totals, columns: list[int], block: Block) -> np.ndarray:
    """Each row's cell in the finest grid, which wraps around."""
    places = np.zeros((len(block), MOST_COLUMNS), dtype=np.uint8)
    for byte, (values, moments) in enumerate(totals.lines(block, columns)):
        with np.errstate(invalid="ignore"):
            places[:, byte] = ((values - moments.low) / (FINEST * moments.scale)).astype(np.int32)
    return places.view(np.uint64)[:, 0]


def _every(stride: int, place: partial[np.ndarray], block: Block) -> list[np.ndarray]:
    return [place(block.take(slice(None, None, stride)))]


def _keys(places: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    width, origin = grid
    shifted = places.view(np.uint8) + np.uint8(origin)
    return shifted.view(np.uint64) & np.uint64(_EVERY_BYTE * (256 - width))


def _crowded(places: np.ndarray, grid: tuple[int, int]) -> list[_Cell]:
    keys = _keys(places, grid)
    buckets = (keys * _GOLDEN >> np.uint64(64 - len(places).bit_length())).view(np.intp)
    counts = np.bincount(buckets)
    by_count = np.bincount(counts)
    usual = np.searchsorted(np.cumsum(by_count * np.arange(len(by_count))), USUAL * len(places))
    crowded = np.flatnonzero(counts > PEAK * usual + 3 * np.sqrt(usual) + 5)
    cells = []
    for bucket in crowded[np.argsort(-counts[crowded])[: 2 * MOST_CLUMPS]]:
        inside, sizes = np.unique(keys[buckets == bucket], return_counts=True)
        excess = (counts[bucket] - usual) / np.sqrt(usual)
        cells.append(_Cell(excess, grid, inside[sizes.argmax()], sizes.max()))
    return cells


def _within(
    cells: list[_Cell], stride: int, seed: int, place: partial[np.ndarray], block: Block
) -> tuple[list[Block], ...]:
    if not len(block):
        return tuple([] for _ in cells)
    places, rng = place(block), np.random.default_rng([seed, block.position[0]])
    found = []
    for cell in cells:
        chance = min(1, ROWS_KEPT / (cell.n_rows * stride))
        rows = np.flatnonzero(_keys(places, cell.grid) == cell.key)
        rows = rows[rng.random(len(rows)) < chance]
        found.append([replace(block.take(rows), weight=block.weights[rows] / chance)])
    return tuple(found)
