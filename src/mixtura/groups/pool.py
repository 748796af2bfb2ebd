"""The rows from which groups are found: a large table's sample, in an order of their own."""

from functools import partial

import numpy as np

from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.quirks import MOST_LEVELS
from mixtura.data.sample import distinct
from mixtura.data.schema import Schema

SORTED_ROWS = 50_000  # up to so many, the order of the rows changes nothing at all
POOLED_ROWS = 20_000  # on which the mixture is finished
SEARCHED_ROWS = 2_000
FEWEST_SUBJECTS = 10  # for each to be stood for by one of its rows


def pooled(data: Dataset) -> tuple[Block, list[int]]:
    """Distinct rows with weights, shuffled in a way that depends on their values alone, and an
    order of the columns that does too. The rows of a subject stay together."""
    chance = SORTED_ROWS / data.totals.n_rows
    block = Block.join(
        data.reduce(partial(_thinned, chance if chance >= 1 else POOLED_ROWS / data.totals.n_rows))
    )
    order = _column_order(block, data.schema)
    block = distinct(block.select(order)).select(np.argsort(order).tolist())
    units = (
        np.arange(len(block))
        if block.group is None
        else np.unique(block.group, return_inverse=True)[1]
    )
    places = np.random.default_rng(0).permutation(units.max() + 1)[units]
    rows = np.argsort(places, kind="stable")
    return block.take(rows[places[rows] <= places[rows[:POOLED_ROWS][-1]]]), order


def _thinned(chance: float, block: Block) -> list[Block]:
    if chance >= 1 or not len(block):
        return [block]
    kept = np.random.default_rng(block.position[0]).random(len(block.units)) < chance
    return [block.take(np.flatnonzero(kept if block.groups is None else block.groups.spread(kept)))]


def _column_order(block: Block, schema: Schema) -> list[int]:
    def key(j: int) -> tuple[int, float, str]:
        seen = ~np.isnan(block.x[j])
        values, place = np.unique(block.x[j][seen], return_inverse=True)
        z = (values - values.mean()) / values.std() if len(values) > 1 else values * 0
        shape = float(np.abs(z) ** 3 @ np.bincount(place, block.weights[seen]) ** 2)
        return -len(values), float(f"{shape:.7g}"), schema.names[j]

    return sorted(range(len(schema)), key=key)


def witnesses(pool: Block) -> np.ndarray:
    """The rows that count as independent evidence, in random order, some perhaps several times.

    Where rows could not be equal by chance, a weight or a copy brings no new evidence of groups.
    """
    rng = np.random.default_rng(1)  # with the pool's own seed, this would undo its shuffle
    if pool.groups is not None and len(pool.groups.starts) >= FEWEST_SUBJECTS:
        return pool.groups.starts + rng.integers(pool.groups.sizes)
    lines = [*pool.x, *([] if pool.y is None else [pool.y])]
    n_values = np.array([len(np.unique(line)) for line in lines])
    is_sparse = n_values.max() > MOST_LEVELS and np.log(n_values).sum() > np.log(50 * len(pool))
    if is_sparse:
        return rng.permutation(len(pool))
    ends = np.cumsum(pool.weights)
    count = int(np.clip(round(ends[-1]), len(pool), POOLED_ROWS))
    return rng.permutation(np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count))
