"""Columns: their names and levels, fixed at fit, and their encoding as numbers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, count
from numbers import Real
from typing import Any, SupportsIndex

import numpy as np
import pandas as pd

from mixtura import _rules as rules
from mixtura._text import counted, suggestion
from mixtura.data.cells import MAX_COLUMNS, Cells, Column, index_of, numbers, open_table, width_of
from mixtura.data.levels import (
    MAX_LEVELS,
    UNSEEN,
    Levels,
    Pool,
    Unseen,
    categorical,
    codes,
    levels_of,
)

Known = Mapping[int, np.ndarray]  # for columns of numbers that a model takes for levels, those
ColumnList = str | int | Iterable[str | int]
ColumnChoice = Callable[["Schema"], Iterable[int]]


class Columns:
    """A frame's columns, left where they lie. Indexing by rows gives a matrix of those rows."""

    def __init__(self, arrays: Sequence[np.ndarray], index: pd.Index | None = None) -> None:
        self.arrays, self.index = arrays, index
        self.shape = (len(arrays[0]), len(arrays))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        return np.array([array[rows] for array in self.arrays], dtype=np.float64).T


Values = np.ndarray | Columns


@dataclass(frozen=True)
class Schema:
    """What the columns are. A categorical column is encoded by position in its levels."""

    names: tuple[str, ...]
    levels: tuple[Levels | None, ...]  # None for a column of numbers
    named: bool  # False where the names are our own: x0, x1, ...
    unused: tuple[int, ...] = ()  # columns that are never read, and are encoded as zeros
    by_name: bool = False  # whether new rows may have other columns too, in any order

    @classmethod
    def numeric(cls, width: int, names: tuple[str, ...] | None = None) -> "Schema":
        return cls(names or tuple(f"x{j}" for j in range(width)), (None,) * width, bool(names))

    @classmethod
    def learn(cls, X: Any, used: ColumnChoice | None = None) -> tuple["Schema", Values]:
        """The schema of `X` and its (n, d) values. Missing cells are NaN.

        `used` picks columns from their names; the others may hold anything.
        """
        names, cells = open_table(X)
        schema = cls.numeric(width_of(cells), names)
        if used is not None:
            schema = replace(schema, unused=tuple(sorted({*range(len(schema))} - {*used(schema)})))
        if not isinstance(cells, np.ndarray):
            unused = set(schema.unused)
            levels = tuple(
                None
                if isinstance(column, np.ndarray) or j in unused
                else levels_of(column, schema.label(j))
                for j, column in enumerate(cells)
            )
            schema = replace(schema, levels=levels)
        return schema, schema.encode(cells, index_of(X))

    def verify(self) -> None:
        """Check what a model file gave."""
        rules.instance(self, "names levels unused", tuple)
        rules.instance(self, "named by_name", bool)
        rules.texts(self, "names")
        sound = 0 < len(set(self.names)) == len(self.levels) == len(self) <= MAX_COLUMNS
        rules.require(sound, "the names of the columns repeat, or do not match their levels")
        for levels in (levels for levels in self.levels if levels is not None):
            pooled = [each for level in levels if isinstance(level, Pool) for each in level.members]
            sound = all(isinstance(level, str | Real) for level in levels + tuple(pooled))
            sound = sound and 0 < len(set(levels)) == len(levels) <= MAX_LEVELS
            rules.require(sound, "the levels of a column are not distinct labels")
        rules.require_of(
            self, "unused", rules.positions(self.unused, len(self)), "points at nothing"
        )

    def select(self, columns: Sequence[int]) -> "Schema":
        return Schema(
            tuple(self.names[j] for j in columns),
            tuple(self.levels[j] for j in columns),
            self.named,
        )

    def __len__(self) -> int:
        return len(self.names)

    def label(self, column: SupportsIndex) -> str:
        """How a message names a column."""
        name = self.names[column]
        return f"column {name!r}" if self.named else f"column {name.removeprefix('x')}"

    def positions(self, columns: ColumnList | None, setting: str = "columns") -> tuple[int, ...]:
        """Resolve names or positions from 0. None and "all" mean every column."""
        if columns is None or (isinstance(columns, str) and columns == "all"):
            return tuple(range(len(self)))
        chosen = (
            columns if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]
        )
        return tuple(dict.fromkeys(self._position(column, setting) for column in chosen))

    def _position(self, column: object, setting: str) -> int:
        if isinstance(column, str):
            if column not in self.names:
                advice = suggestion(column, self.names)
                raise ValueError(
                    f"{setting} names {column!r}, but there is no such column. {advice}"
                )
            return self.names.index(column)
        width = len(self)
        if (
            isinstance(column, int | np.integer)
            and not isinstance(column, bool)
            and -width <= column < width
        ):
            return int(column) % width
        if str(column) in self.names:  # such as 2019
            return self.names.index(str(column))
        raise ValueError(
            f"{setting} takes column names, or positions from 0 to {len(self) - 1}, not {column!r}."
        )

    @property
    def notes(self) -> list[str]:
        """Sentences on the levels that were pooled."""
        return [
            f"Pooled {counted(len(level.members), 'rare level')} of {self.label(j)} as {level!r}."
            for j, levels in enumerate(self.levels)
            for level in levels or ()
            if isinstance(level, Pool)
        ]

    def encode(self, cells: Cells, index: pd.Index | None = None) -> Values:
        """Cells as numbers, with NaN for a missing cell or a level that the fit never saw."""
        return self.read(cells, index)[0]

    def read(
        self, cells: Cells, index: pd.Index | None = None, known: Known | None = None
    ) -> tuple[Values, Unseen]:
        """The same, and what those levels were. `index` is that of a pandas frame.

        A number that is not `known` counts as such a level too, but is left for its family.
        """
        if isinstance(cells, np.ndarray) and (any(self.levels) or self.unused):
            cells = list(cells.T)
        values: Values
        arrays: Any
        if isinstance(cells, np.ndarray):
            values, arrays, cells = cells, cells.T, cells.T
        else:
            blank = dict.fromkeys(self.unused, np.broadcast_to(0.0, len(cells[0])))
            arrays = [blank[j] if j in blank else self._encode(j, x) for j, x in enumerate(cells)]
            values = Columns(arrays, index)
        new = {
            j: _not_among(arrays[j], own) for j, own in (known or {}).items() if not self.levels[j]
        }
        for j in compress(count(), self.levels):
            new[j] = arrays[j] == UNSEEN
            arrays[j][new[j]] = np.nan
        columns = [(self.names[j], cells[j], new[j]) for j in sorted(new)]
        return values, Unseen.among(len(values), columns)

    def decode(self, values: np.ndarray) -> np.ndarray | pd.DataFrame:
        """Values (n, d) as the user gave them: a frame if there were names or categories."""
        if not self.named and not any(self.levels):
            return values
        columns = [
            x if levels is None else categorical(x, levels)
            for x, levels in zip(values.T, self.levels, strict=True)
        ]
        return pd.DataFrame(
            dict(zip(self.names if self.named else range(len(self)), columns, strict=True))
        )

    def _encode(self, j: int, column: Column) -> np.ndarray:
        if (levels := self.levels[j]) is not None:
            return codes(column, levels)
        return column if isinstance(column, np.ndarray) else numbers(column, self.label(j))


def _not_among(column: np.ndarray, known: np.ndarray) -> np.ndarray:
    column = np.ascontiguousarray(column)  # it is read once for each known value
    return ~(np.isin(column, known) | np.isnan(column))
