"""X and the vectors beside it, cut at the same rows however they were partitioned."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, count, pairwise
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.sizeof import sizeof
from dask.task_spec import TaskRef

from mixtura._threads import Workers
from mixtura.data.block import positions
from mixtura.data.cells import plain
from mixtura.data.checks import as_column, as_numbers, name_of
from mixtura.data.collection import is_dask
from mixtura.data.partitioned.order import Stamp, check_fixed_order, check_indexes, of_one_frame
from mixtura.data.partitioned.parts import PerPartition
from mixtura.exceptions import RowError, rows_at

APART = (
    "Pass X and the vectors beside it as columns of one Dask frame, or persist() that frame before "
    "taking them from it."
)


@dataclass(frozen=True)
class TablePiece:
    """Some rows, as a caller would pass them in memory."""

    X: Any
    vectors: dict[str, Any]  # by the name of the argument; None or one number may stand for all
    position: range | np.ndarray  # in the table; in the partition until the table is counted

    def __len__(self) -> int:
        return len(self.position)

    def __sizeof__(self) -> int:
        return sum(map(sizeof, [self.X, self.position, *self.vectors.values()]))

    @property
    def weights(self) -> np.ndarray:
        """How many times each row counts: never, where its sampling weight is 0."""
        return self._numbers("sample_weight") * (self._numbers("survey_weight") != 0)

    def _numbers(self, role: str) -> np.ndarray:
        if not is_per_row(given := self.vectors.get(role)):
            given = np.full(len(self), 1.0 if given is None else given)
        return as_numbers(given, len(self), role)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Keep to one thread, since Dask runs a task on every core, and name rows by position."""
        with rows_at(self.position), Workers(1):
            yield

    def take(self, rows: np.ndarray) -> "TablePiece":
        vectors = {role: _take(v, rows) if is_per_row(v) else v for role, v in self.vectors.items()}
        return TablePiece(_take(self.X, rows), vectors, positions(self.position)[rows])

    @staticmethod
    def join(pieces: Sequence["TablePiece"]) -> "TablePiece":
        if not pieces:
            return TablePiece(None, {}, range(0))
        vectors = {
            role: _join([piece.vectors[role] for piece in pieces]) if is_per_row(first) else first
            for role, first in pieces[0].vectors.items()
        }
        position = np.concatenate([piece.position for piece in pieces])
        return TablePiece(_join([piece.X for piece in pieces]), vectors, position)


@dataclass(frozen=True)
class TablePieces:
    """A whole table, as a lazy `TablePiece` for each partition."""

    parts: PerPartition
    lengths: Sequence[int] | None  # None until the rows have been counted

    @classmethod
    def of(cls, X: Any, vectors: Mapping[str, Any], threads: int) -> "TablePieces":
        """Rows are matched by their order. That takes a count, unless all come from one frame."""
        fixed = {role: v for role, v in vectors.items() if not is_per_row(v)}
        # Optimised apart, the columns of a frame would each repeat its history, and a shuffle in
        # that history would leave their rows in different orders.
        paired = {role: v for role, v in vectors.items() if of_one_frame(X, v)}
        loose = {role: v for role, v in vectors.items() if role not in fixed | paired}
        make = partial(_piece, fixed, list(paired))
        if paired:
            together = X.map_partitions(make, *paired.values(), meta=X, enforce_metadata=False)
            table = cls(PerPartition.of(together, threads), None)
        else:
            table = cls(PerPartition.of(X, threads).each(make), None)
        if not loose:
            lengths = _known_lengths(X)
            return table if lengths is None else table.numbered(lengths)
        check_fixed_order(X, table.parts.graph, "X", APART)
        parts = {role: _parts(vector, role, threads) for role, vector in loose.items()}
        stamps = {"X": _stamps(X, table.parts.each(_inputs))}
        stamps |= {role: _stamps(loose[role], own) for role, own in parts.items()}
        check_indexes(stamps)
        sizes = {role: [stamp.n_rows for stamp in own] for role, own in stamps.items()}
        columns = [
            _cut(loose[role], own, role, sizes[role], sizes["X"]) for role, own in parts.items()
        ]
        whole = table.parts.each(partial(_extended, list(loose)), *columns)
        return cls(whole, None).numbered(sizes["X"])

    def numbered(self, lengths: Sequence[int]) -> "TablePieces":
        """With each piece at its place in the whole."""
        if self.lengths is not None:
            return self
        return TablePieces(self.parts.each(_placed, _ranges(lengths)), lengths)

    def counted(self) -> "TablePieces":
        return self.numbered(self.parts.each(len).compute()) if self.lengths is None else self

    def survey(self, function: Callable[[TablePiece], Any]) -> tuple["TablePieces", list[Any]]:
        """One pass: the counted table, and `function` of each piece that has rows of any weight."""
        lengths, found = zip(
            *self.parts.each(_surveyed, [function] * len(self.parts)).compute(), strict=True
        )
        starts = accumulate(lengths, initial=0) if self.lengths is None else count(0, 0)
        errors = [
            result.at(start + result.row)
            for result, start in zip(found, starts, strict=False)
            if isinstance(result, RowError)
        ]
        if errors:
            raise earliest(errors)
        if not sum(lengths):
            raise ValueError("The table is empty: none of its partitions has a row.")
        if not (results := [result for result in found if result is not None]):
            longest = replace(self.parts, keys=[self.parts.keys[np.argmax(lengths)]])
            longest.each(function).compute()  # for the error that names the weights, as in memory
            raise ValueError("Every weight is zero. At least one row must count.")
        return self.numbered(lengths), results


def is_per_row(values: Any) -> bool:
    if is_dask(values):
        return True
    return not np.isscalar(values) and values is not None and getattr(values, "ndim", 1) > 0


def zeros_like(X: Any) -> Any:
    """One row of numbers under the columns of a collection."""
    if isinstance(X, dd.DataFrame):
        return pd.DataFrame(np.zeros((1, len(X.columns))), columns=X.columns)
    if isinstance(X, da.Array) and X.ndim == 2 and not np.isnan(X.shape[1]):
        return np.zeros((1, X.shape[1]))
    raise ValueError(
        "X must be a Dask frame, or a 2D Dask array with a known number of columns. For a single "
        "column, pass X.to_frame() or X[:, None]."
    )


def computed(vector: Any, role: str) -> Any:
    """A vector that goes with an X in memory."""
    _parts(vector, role, 1)
    return vector.compute()


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """The result, or else the error about a row: which of several is raised must not be chance."""
    try:
        return function(*arguments)
    except RowError as error:
        return copy.copy(error)  # without the traceback, which would keep the partition alive


def earliest(errors: Sequence[RowError]) -> RowError:
    return min(errors, key=lambda error: error.row)


def _surveyed(piece: TablePiece, function: Callable[[TablePiece], Any]) -> tuple[int, Any]:
    def look() -> Any:
        with piece.working():
            return function(piece) if piece.weights.any() else None

    return len(piece), attempt(look)


def _known_lengths(collection: Any) -> Sequence[int] | None:
    known = isinstance(collection, da.Array) and not np.isnan(collection.shape[0])
    return collection.chunks[0] if known else None


def _ranges(lengths: Sequence[int]) -> list[range]:
    return [range(*ends) for ends in pairwise(accumulate(lengths, initial=0))]


def _piece(fixed: dict[str, Any], roles: list[str], X: Any, *columns: Any) -> TablePiece:
    for role, column in zip(roles, columns, strict=True):
        if len(column) != len(X):
            raise ValueError(
                f"{role} should have a value for each row of X, but a partition has {len(column)} "
                f"for {len(X)} rows. Filter the frame first, and then take both from it."
            )
    return _extended(roles, TablePiece(X, fixed, range(len(X))), *columns)


def _extended(roles: list[str], piece: TablePiece, *columns: Any) -> TablePiece:
    return replace(piece, vectors=piece.vectors | dict(zip(roles, columns, strict=True)))


def _placed(piece: TablePiece, position: range) -> TablePiece:
    if len(piece) != len(position):
        raise ValueError(
            f"A partition has {len(piece):,} rows where {len(position):,} were counted. The table "
            "must be the same each time it is read: persist it, or write it to files first."
        )
    return replace(piece, position=position)


def _inputs(piece: TablePiece) -> Any:
    return piece.X


def _parts(vector: Any, role: str, threads: int) -> PerPartition | None:
    if not is_dask(vector):
        return None
    parts = PerPartition.of(vector, threads)
    check_fixed_order(vector, parts.graph, role, APART)
    return parts


def _stamps(values: Any, parts: PerPartition | None) -> list[Stamp]:
    if parts is None:
        return [Stamp.of(values)]
    if (lengths := _known_lengths(values)) is not None:
        return [Stamp(length, None, 0) for length in lengths]
    return parts.each(Stamp.of).compute()


def _cut(
    vector: Any, parts: PerPartition | None, role: str, own: Sequence[int], lengths: Sequence[int]
) -> PerPartition | list[Any]:
    """A vector whose partitions have their `own` lengths, in stretches of these `lengths`."""
    wanted = _ranges(lengths)
    if parts is None:
        column: Any = as_column(vector, sum(lengths), role)
        column = pd.Series(column, name=name, copy=False) if (name := name_of(vector)) else column
        return [_stretch(slice(rows.start, rows.stop), column) for rows in wanted]
    as_column(np.broadcast_to(0, sum(own)), sum(lengths), role)
    ends = np.cumsum(own)

    def arguments(rows: range) -> list[Any]:
        first = min(int(np.searchsorted(ends, rows.start, side="right")), len(own) - 1)
        last = max(int(np.searchsorted(ends, rows.stop)), first)
        skip = rows.start - int(ends[first] - own[first])
        return [slice(skip, skip + len(rows)), *map(TaskRef, parts.keys[first : last + 1])]

    return parts.call(_stretch, map(arguments, wanted))


def _stretch(rows: slice, *partitions: Any) -> Any:
    stretch = _take(_join([each for each in partitions if len(each)] or partitions), rows)
    if isinstance(stretch, pd.DataFrame | pd.Series):  # its index was checked whole
        return stretch.set_axis(np.zeros(len(stretch), bool))
    return stretch


def _take(values: Any, rows: slice | np.ndarray) -> Any:
    return getattr(values, "iloc", values)[rows]


def _join(parts: Sequence[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], pd.DataFrame | pd.Series):
        return pd.concat(parts, ignore_index=True)
    return np.concatenate([plain(part) for part in parts])
