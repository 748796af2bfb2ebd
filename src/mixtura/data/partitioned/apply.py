"""A function of rows in memory, called on each partition: lazily for arrays, at once for sums."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import getitem
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.task_spec import Task, TaskRef

from mixtura import _nested
from mixtura.data.partitioned.parts import PerPartition
from mixtura.data.partitioned.pieces import TablePiece, TablePieces
from mixtura.data.partitioned.shuffle import by_group, restored
from mixtura.exceptions import RowError

OnPiece = Callable[[TablePiece], Any]


def gathered(function: OnPiece, X: Any, vectors: Mapping[str, Any], threads: int) -> list[Any]:
    """One pass: `function` of each piece that has rows of any weight. Groups are whole."""
    table = TablePieces.of(X, vectors, threads)
    if vectors.get("groups") is not None:
        table = by_group(table.counted())
    return table.survey(function)[1]


def first_row(table: TablePieces) -> TablePiece:
    return table.survey(_first_row)[1][0]


def by_row(function: OnPiece, table: TablePieces, like: Any, *, grouped: bool) -> Any:
    """Dask arrays with a chunk for each partition. `like` is the result for some other rows."""
    table = table.counted() if grouped or _plans_arrays() else table
    numbers = [None if table.lengths is not None else n for n in range(len(table.parts))]
    # The function holds a whole model, so it is one node of the graph and not a part of each.
    shared = PerPartition({}, [], table.parts.threads).call(_itself, [[function]])
    functions = PerPartition(shared.graph, shared.keys * len(numbers), shared.threads)
    if grouped:
        placed = by_group(table).parts.each(partial(_with_position, like), functions)
        results = restored(placed, table.lengths or ()).each(partial(_or_empty, like))
    else:
        results = table.parts.each(partial(_predict, like), functions, numbers)
    lengths: Sequence[float] = table.lengths or [np.nan] * len(numbers)
    if not isinstance(like, tuple):
        return _array(results, lengths, like)
    return tuple(
        _array(results.each(getitem, [i] * len(results)), lengths, part)
        for i, part in enumerate(like)
    )


def _predict(like: Any, piece: TablePiece, function: OnPiece, partition: int | None) -> Any:
    """`partition` is given where the rows before it were never counted."""
    try:
        with piece.working():
            if piece.weights.any():
                return _nested.each(np.asarray, function(piece))
    except RowError as error:
        if partition is None:
            raise
        problem = f"{error.problem} in partition {partition},"
        raise RowError(problem, error.row, error.remedy) from None
    return _zeros(like, len(piece))


def _with_position(like: Any, piece: TablePiece, function: OnPiece) -> tuple[np.ndarray, Any]:
    return np.asarray(piece.position, dtype=np.int64), _predict(like, piece, function, None)


def _or_empty(like: Any, result: Any) -> Any:
    return _zeros(like, 0) if result is None else result


def _zeros(like: Any, n_rows: int) -> Any:
    return _nested.each(lambda part: np.zeros((n_rows, *part.shape[1:]), part.dtype), like)


def _array(results: PerPartition, lengths: Sequence[float], like: np.ndarray) -> da.Array:
    name, widths = f"{results.keys[0][0]}-array", like.shape[1:]
    places: list[Any] = [(name, i, *[0] * len(widths)) for i in range(len(results))]
    pairs = zip(places, results.keys, strict=True)
    graph = results.graph | {place: Task(place, _itself, TaskRef(key)) for place, key in pairs}
    shape = (tuple(lengths), *((width,) for width in widths))
    if _plans_arrays():
        from dask.array._array_expr._collection import from_graph

        return from_graph(graph, like[:0], shape, places, name)
    return da.Array(graph, name, shape, meta=like[:0])


def _plans_arrays() -> bool:
    """Dask's newer arrays need the lengths of their chunks, and have no public way from a graph."""
    return bool(dask.config.get("array.query-planning", False))


def _first_row(piece: TablePiece) -> TablePiece:
    return piece.take(np.flatnonzero(piece.weights)[:1])


def _itself(value: Any) -> Any:
    return value
