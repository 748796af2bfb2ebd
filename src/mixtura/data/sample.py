"""A small weighted stand-in for a table, on which a search can afford many starts."""

from dataclasses import replace
from functools import partial

import numpy as np

from mixtura.data.block import Block, Groups
from mixtura.data.dataset import Dataset, Totals

LEADING_KEYS = 16  # that most often settle the order of a wide table's rows


def draw(data: Dataset, size: int, seed: int, columns: np.ndarray) -> Block:
    """About `size` distinct rows whose weighted likelihood estimates that of the whole table.

    A row's chance grows with its distance from the mean of `columns` and y, so that a small,
    remote group is not missed. With `size` at least the number of rows, nothing is left out.
    """
    if size >= data.totals.n_rows:
        return distinct(Block.join(data.reduce(_listed)))
    return distinct(Block.join(data.reduce(partial(_thin, data.totals, size, seed, columns))))


def distinct(block: Block) -> Block:
    """Equal rows merged into one weight, in an order that depends on their values alone.

    So the search does the same for weights as for repeated rows, and for rows in any order.
    """
    vectors = (block.y, block.trials, block.offset, block.label, block.group)
    # Rows with the same gaps come together, where a Gaussian's kernels serve them at once.
    gaps = 2.0 ** (np.arange(len(block.x)) % 50) @ np.isnan(block.x)
    keys = np.vstack([block.x[::-1], gaps, *(vector for vector in vectors if vector is not None)])
    for leading in (keys[-LEADING_KEYS:], keys):
        order = np.lexsort(leading)
        differs = _differ(leading[:, order[1:]], leading[:, order[:-1]])
        tied = np.flatnonzero(~differs)
        if (
            len(leading) == len(keys)
            or not _differ(*(keys[:, order[tied + i]] for i in (0, 1))).any()
        ):
            break
    copies = Groups.of(np.cumsum(np.r_[True, differs]))
    weight = copies.sizes.astype(float) if block.weight is None else copies.sum(block.weight[order])
    return replace(block.take(order[copies.starts]), weight=weight)


def _differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return ((first != second) & ~(np.isnan(first) & np.isnan(second))).any(axis=0)


def _listed(block: Block) -> list[Block]:
    return [block]


def _thin(totals: Totals, size: int, seed: int, columns: np.ndarray, block: Block) -> list[Block]:
    if not len(block):
        return []
    cells, distance = totals.lines(block, columns), np.zeros(len(block))
    for values, moments in cells:
        distance += np.fmax(((values - moments.mean) / moments.scale) ** 2, 0)  # NaN counts as 0
    # The mean of this factor over the table is 1, so about `size` rows are drawn.
    chance = (1 + distance / max(len(cells), 1)) / 2 * block.weights * (size / totals.weight)
    if block.label is not None:  # the few rows of a label say which component is which
        counts = np.bincount(block.label + 1)[block.label + 1]
        wanted = max(size / 64 * len(block) / totals.n_rows, 4)
        chance = np.maximum(chance, (block.label >= 0) * wanted / counts)
    rng = np.random.default_rng([seed, block.position[0]])
    if (groups := block.groups) is None:
        chance = np.minimum(chance, 1)
        kept = np.flatnonzero(rng.random(len(chance)) < chance)
        return [replace(block.take(kept), weight=block.weights[kept] / chance[kept])]
    # Groups are drawn whole, and enough of them however large they are.
    chance = groups.sum(chance) / groups.sizes
    chance = np.clip(chance, min(1, size / 16 / totals.n_units), 1)
    kept = np.flatnonzero(groups.spread(rng.random(len(chance)) < chance))
    stands_for = groups.spread(block.units.weights / chance)
    return [replace(block.take(kept), group_weight=stands_for[kept])]
