"""Training rows with their columns sorted: made once, then shared by members and folds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mixtura._kernels import tree_sort
from mixtura._threads import Workers
from mixtura.data.schema import Schema, Values
from mixtura.trees.tree import level_counts

BLOCK_CELLS = 2**16  # a block that is transposed within the cache


class Training(NamedTuple):
    """Checked training rows. Those of weight 0 are still among them."""

    schema: Schema
    values: Values
    n_classes: int
    target: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True, eq=False)
class SortedRows:
    """n rows of positive weight, and d columns."""

    entries: np.ndarray  # (d, n), see tree_sort
    values: np.ndarray  # (d, ranks) the value of each rank
    n_levels: np.ndarray  # (d,) 0 for a column of numbers
    n_classes: int  # 0 for a target of numbers
    target: np.ndarray  # (n,) numbers, or positions among the classes
    weight: np.ndarray  # (n,)
    copies: np.ndarray  # (n,) how many rows each one stands for
    unit: np.ndarray | None = None  # (n,) rows with the same code stay in one fold
    echo: float = 1.0  # in a resample, how many copies count as one independent row

    @classmethod
    def sort(cls, training: Training, workers: Workers) -> "SortedRows":
        schema, x, n_classes, target, weight = training
        if not weight.all():
            rows = np.flatnonzero(weight)
            x, target, weight = x[rows], target[rows], weight[rows]
        n_levels = level_counts(schema)
        n, d = x.shape
        entries, values = np.empty((d, n), np.uint64), np.empty((d, n))
        row_mask = np.uint64(2 ** n.bit_length() - 1)
        step = max(256, BLOCK_CELLS // d)

        def transpose(start: int) -> None:
            values[:, start : start + step] = x[start : start + step].T

        def sort_columns(columns: np.ndarray) -> None:
            ordered = np.empty(n)
            for j in columns:
                keys = entries[j]
                tree_sort.sort_keys(values[j].view(np.uint64), row_mask, keys)
                keys.sort()
                if not tree_sort.gather(values[j], row_mask, keys, ordered):
                    order = np.argsort(ordered, kind="stable")  # linear on nearly sorted values
                    keys[:], ordered[:] = keys[order], ordered[order]
                tree_sort.add_ranks(ordered, bool(n_levels[j]), keys, values[j])

        workers.map(transpose, range(0, n, step))
        n_parts = min(workers.count, d) if n >= 2**13 else 1  # short sorts would fight for the GIL
        workers.map(sort_columns, np.array_split(np.arange(d), n_parts))
        return cls(entries, values, n_levels, n_classes, target, weight, copies_of(weight))

    def select(
        self, weight: np.ndarray, copies: np.ndarray, columns: np.ndarray | None = None
    ) -> "SortedRows":
        """The rows of positive `weight`, in entries of their own, without sorting again."""
        kept = np.flatnonzero(weight > 0)
        new_row = np.full(len(weight), -1, np.int32)
        new_row[kept] = np.arange(len(kept))
        chosen = np.arange(len(self.entries)) if columns is None else columns
        entries = np.empty((len(chosen), len(kept)), np.uint64)
        tree_sort.select(self.entries, chosen, new_row, entries)
        values = self.values if len(chosen) == len(self.values) else self.values[chosen]
        unit = None if self.unit is None else self.unit[kept]
        rows = self.target[kept], weight[kept], copies[kept], unit, self.echo
        return SortedRows(entries, values, self.n_levels[chosen], self.n_classes, *rows)

    def copy(self) -> "SortedRows":
        """The same rows in entries of their own, for growing a tree uses them up."""
        return replace(self, entries=self.entries.copy())

    def reweighted(self, weight: np.ndarray) -> "SortedRows":
        """The same rows under other weights, less those whose weight is now 0."""
        return replace(self, weight=weight) if weight.all() else self.select(weight, self.copies)

    def weight_of(self, held: np.ndarray) -> np.ndarray:
        """What `held` copies of each row weigh."""
        return self.weight * held / self.copies

    def without(self, held: np.ndarray) -> "SortedRows":
        """What is left when `held` copies of each row are taken out."""
        return self.select(self.weight * (1 - held / self.copies), self.copies - held)

    def matrix(self) -> np.ndarray:
        """The (n, d) values that were sorted."""
        x = np.empty(self.entries.shape[::-1])
        tree_sort.restore(self.entries, self.values, self.n_levels, x)
        return x

    @property
    def has_missing(self) -> np.ndarray:
        """Whether each column has a missing value."""
        return self.entries[:, -1] >> tree_sort.ROW_BITS == tree_sort.MISSING

    @property
    def most_folds(self) -> int:
        return int(self.copies.sum()) if self.unit is None else len(np.unique(self.unit))

    def folds(self, n_folds: int) -> Iterator[np.ndarray]:
        """For each fold, the copies of each row that it holds out.

        Rows are lined up by target, then by a hash of their ranks, and dealt like cards: copy by
        copy, or else a whole `unit` at a time. So the folds are stratified, and owe nothing to a
        seed, row order, scales or constant columns.
        """
        hashes = np.zeros(len(self.target), np.uint64)
        lowest, highest = self.entries[:, [0, -1]].T >> tree_sort.ROW_BITS
        varies = lowest != highest
        tree_sort.fingerprints(self.entries if varies.all() else self.entries[varies], hashes)
        if self.unit is not None:
            unit = np.unique(self.unit, return_inverse=True)[1]
            lowest, keys = np.full(unit.max() + 1, np.inf), np.zeros(unit.max() + 1, np.uint64)
            np.minimum.at(lowest, unit, self.target)
            np.maximum.at(keys, unit, hashes)
            turn = np.lexsort((keys, lowest)).argsort()[unit] % n_folds
            yield from (self.copies * (turn == fold) for fold in range(n_folds))
            return
        order = np.lexsort((self.weight / self.copies, hashes, self.target))
        stop = np.empty(len(order))
        stop[order] = np.cumsum(self.copies[order])
        start = stop - self.copies
        for fold in range(n_folds):
            yield (stop + fold) // n_folds - (start + fold) // n_folds


def copies_of(weight: np.ndarray) -> np.ndarray:
    """How many rows each row counts as: its weight if all weights are whole numbers, else one."""
    whole = weight.sum() < 2**53 and np.array_equal(weight, np.rint(weight))
    return weight if whole else (weight > 0).astype(np.float64)
