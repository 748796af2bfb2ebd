"""Rows, in the blocks that families see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from mixtura.data.vectors import VECTORS
from mixtura.exceptions import RowError

PER_ROW = ("y", *(vector.field for vector in VECTORS.values()), "group_weight")


@dataclass(frozen=True, eq=False)
class Block:
    """Some rows of a table. The arrays may be the caller's own: never write to them.

    Attributes
    ----------
    x : ndarray of shape (d, n)
        One column to a line. Categories are positions in their levels; missing cells are NaN.
    position : range or ndarray of shape (n,)
        Where each row stands in the user's table.
    weight, y, trials, offset : ndarray of shape (n,) or None
    survey : ndarray of shape (n,) or None
        Sampling weights. In a fit they are scaled, and are a factor of the units' weights.
    group : ndarray of shape (n,) or None
        Rows with the same code share a component. They are adjacent, and all in this block.
    group_weight : ndarray of shape (n,) or None
        In a sample, the number of groups for which a row's group stands.
    label : ndarray of shape (n,) or None
        A row's known class, as a position among the labels; -1 where it is not known.
    doubt : ndarray of shape (d, n) or None
        Where gaps have been completed: the standardised variance that is left in a cell, -1 where
        one was filled exactly, and 0 where it was given.
    """

    x: np.ndarray
    position: range | np.ndarray
    weight: np.ndarray | None = None
    y: np.ndarray | None = None
    trials: np.ndarray | None = None
    offset: np.ndarray | None = None
    group: np.ndarray | None = None
    group_weight: np.ndarray | None = None
    label: np.ndarray | None = None
    doubt: np.ndarray | None = None
    survey: np.ndarray | None = None
    packed: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return self.x.shape[1]

    @property
    def vectors(self) -> dict[str, np.ndarray]:
        """What it has beside x, by field."""
        return {name: v for name in PER_ROW if (v := getattr(self, name)) is not None}

    @property
    def weights(self) -> np.ndarray:
        """How much each row counts in the likelihood."""
        weights = np.ones(len(self)) if self.weight is None else self.weight
        return weights if self.group_weight is None else weights * self.group_weight

    def take(self, rows: slice | np.ndarray) -> "Block":
        vectors = {name: vector[rows] for name, vector in self.vectors.items()}
        position = (
            self.position[rows] if isinstance(rows, slice) else positions(self.position)[rows]
        )
        return Block(self.x[:, rows], position, **vectors)

    def select(self, columns: Sequence[int]) -> "Block":
        return replace(self, x=self.x[list(columns)])

    @staticmethod
    def join(blocks: Sequence["Block"]) -> "Block":
        vectors = {
            name: np.concatenate([getattr(block, name) for block in blocks])
            for name in blocks[0].vectors
        }
        position = np.concatenate([positions(block.position) for block in blocks])
        return Block(np.hstack([block.x for block in blocks]), position, **vectors)

    @cached_property
    def groups(self) -> "Groups | None":
        return None if self.group is None else Groups.of(self.group)

    @property
    def units(self) -> "Block":
        """What is assigned to a component: each row, or else each group's first row.

        A gap in that row is filled from the group's others.
        """
        if self.groups is None:
            return self
        firsts = self.take(self.groups.starts)
        if (gaps := np.isnan(firsts.x)).any():
            firsts.x[gaps] = np.fmax.reduceat(self.x, self.groups.starts, axis=1)[gaps]
        return Block(firsts.x, firsts.position, weight=firsts.group_weight)


@dataclass(frozen=True)
class Groups:
    """Runs of adjacent rows."""

    starts: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray) -> "Groups":
        starts = np.flatnonzero(np.diff(codes, prepend=codes[:1] - 1))
        return cls(starts, np.diff(starts, append=len(codes)))

    def sum(self, by_row: np.ndarray) -> np.ndarray:
        return np.add.reduceat(by_row, self.starts, axis=-1)

    def spread(self, by_group: np.ndarray) -> np.ndarray:
        return np.repeat(by_group, self.sizes, axis=-1)


def positions(rows: range | np.ndarray) -> np.ndarray:
    return np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows


def naming_rows(function: Callable[[Block], Any]) -> Callable[[Block], Any]:
    """Make the errors of `function` name a row of the user's table, not of the block."""
    return partial(_naming_rows, function)


def _naming_rows(function: Callable[[Block], Any], block: Block) -> Any:
    try:
        return function(block)
    except RowError as error:
        raise error.at(block.position[error.row]) from None
