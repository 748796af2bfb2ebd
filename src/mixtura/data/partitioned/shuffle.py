"""Bringing each group's rows into one partition, and taking results back to where they stood."""

import pickle
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.delayed import delayed

from mixtura import _nested
from mixtura.data.checks import as_labels
from mixtura.data.partitioned.parts import PerPartition
from mixtura.data.partitioned.pieces import TablePiece, TablePieces


def by_group(table: TablePieces) -> TablePieces:
    """The rows of a counted table in pieces that hold whole groups, each in the table's order."""
    assert table.lengths is not None
    sent = _exchange(table.parts, partial(_split_groups, len(table.parts)))
    return TablePieces(sent.each(TablePiece.join), table.lengths)


def restored(results: PerPartition, lengths: Sequence[int]) -> PerPartition:
    """Undo `by_group` for pairs of positions and results. A partition without rows gets None."""
    return _exchange(results, partial(_split_results, np.cumsum(lengths))).each(_in_order)


def _exchange(parts: PerPartition, split: Callable[[Any], dict[int, Any]]) -> PerPartition:
    """For each partition, a list of what `split` addressed to it, in the order of the senders.

    Dask's shuffle does the carrying, through disk where it must. Its rows are pickled parcels, so
    that it neither sees nor converts the types of the user's columns.
    """
    numbers = range(len(parts))
    # Not `parts.each`: Dask 2025.1 renames the tasks that it is given, and then cannot fuse ours.
    send = delayed(partial(_send, split), pure=False)
    parcels = list(map(send, parts.delayed(), numbers))
    frame = dd.from_delayed(parcels, meta=_parcels(0, {}))
    arrived = frame.set_index("to", divisions=[*numbers, len(parts)])
    return PerPartition.of(arrived, parts.threads).each(_receive)


def _send(split: Callable[[Any], dict[int, Any]], value: Any, sender: int) -> pd.DataFrame:
    return _parcels(sender, split(value))


def _parcels(sender: int, contents: dict[int, Any]) -> pd.DataFrame:
    sealed = pd.array(list(map(pickle.dumps, contents.values())), pd.ArrowDtype(pa.large_binary()))
    return pd.DataFrame({"to": np.array(list(contents), np.int64), "from": sender, "bytes": sealed})


def _receive(parcels: pd.DataFrame) -> list[Any]:
    return [pickle.loads(each) for each in parcels.sort_values("from")["bytes"]]


def _split_groups(n_partitions: int, piece: TablePiece) -> dict[int, TablePiece]:
    if not len(piece):
        return {}
    with piece.working():
        codes, labels = pd.factorize(as_labels(piece.vectors["groups"], len(piece), "groups"))
    # Equal labels must hash alike, even where partitions hold them as different types.
    alike = labels + 0.0 if labels.dtype.kind in "biuf" else labels.astype(str).astype(object)
    homes = pd.util.hash_array(alike.astype(np.result_type(alike, float))) % n_partitions
    return {home: piece.take(rows) for home, rows in _rows_by(homes[codes]).items()}


def _split_results(ends: np.ndarray, placed: tuple[np.ndarray, Any]) -> dict[int, Any]:
    homes = np.searchsorted(ends, placed[0], side="right")
    return {home: _nested.take(placed, rows) for home, rows in _rows_by(homes).items()}


def _rows_by(homes: np.ndarray) -> dict[int, np.ndarray]:
    return pd.Series(homes).groupby(homes).indices


def _in_order(parcels: list[tuple[np.ndarray, Any]]) -> Any:
    if not parcels:
        return None
    position, results = _nested.join(parcels)
    return _nested.take(results, np.argsort(position))
