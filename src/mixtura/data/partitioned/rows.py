"""What `Schema.learn` and `Rows` are to a table in memory, for one in partitions.

Each partition goes through those same two, so the checks and their messages stand once.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from mixtura._threads import Workers
from mixtura.data.block import Block, positions
from mixtura.data.cells import open_table
from mixtura.data.checks import as_classes
from mixtura.data.levels import MAX_LEVELS, Unseen, as_level, categorical, codes, levels_of
from mixtura.data.partitioned.parts import PerPartition
from mixtura.data.partitioned.pieces import TablePiece, TablePieces, zeros_like
from mixtura.data.partitioned.shuffle import by_group
from mixtura.data.partitioned.source import DaskSource, Store
from mixtura.data.rows import Count, Rows
from mixtura.data.schema import ColumnChoice, Known, Schema

MOST_DISTINCT = 20 * MAX_LEVELS  # that are gathered of a column: it may be an identifier
HEAD_ROWS = 256  # enough to tell how the columns were stored


@dataclass(frozen=True)
class DaskValues:
    """X with its schema. Nothing is encoded until a partition is read."""

    X: Any
    schema: Schema
    threads: int

    @classmethod
    def learn(cls, X: Any, used: ColumnChoice | None, threads: int) -> "DaskValues":
        """It takes a pass over the columns that are not numbers, if there are any."""
        schema, _ = Schema.learn(zeros_like(X), used)
        is_frame = hasattr(X, "dtypes")
        dtypes = list(X.dtypes) if is_frame else [X.dtype] * len(schema)
        texts = [
            j for j, dtype in enumerate(dtypes) if dtype.kind in "OSU" and j not in schema.unused
        ]
        if not texts:
            return cls(X, schema, threads)
        found = _columns(X, texts, threads).each(_distinct).merged(_union)
        levels = list(schema.levels)
        for j, values in zip(texts, found, strict=False):
            levels[j] = levels_of(values, schema.label(j), all_seen=len(values) < MOST_DISTINCT)
        return cls(X, replace(schema, levels=tuple(levels)), threads)

    def rows(self, **vectors: Any) -> "DaskRows":
        """Like `Rows.of`. One pass counts the rows and checks the vectors."""
        return self._survey(vectors, labelled=False)

    def labelled(self, **vectors: Any) -> "DaskRows":
        """Like `Rows.labelled`. The same pass gathers the classes."""
        return self._survey(vectors, labelled=True)

    def _survey(self, vectors: dict[str, Any], *, labelled: bool) -> "DaskRows":
        table = TablePieces.of(self.X, vectors, self.threads)
        table, found = table.survey(partial(_census, self.schema, labelled))
        counts, labels, own_classes = zip(*found, strict=True)
        classes = {name: _merged([own[name] for own in own_classes]) for name in own_classes[0]}
        _, n_counted, weight = map(sum, zip(*counts, strict=True))
        count = Count(sum(table.lengths or ()), n_counted, weight)
        grouped = vectors.get("groups") is not None
        return DaskRows(table, self.schema, classes, grouped, labels[0], count)


@dataclass(frozen=True)
class DaskRows:
    table: TablePieces
    schema: Schema
    classes: dict[str, np.ndarray]
    grouped: bool
    labels: dict[str, str]
    count: Count
    store: Store = field(default_factory=Store)

    def source(self, workers: Workers, n_components: int) -> DaskSource:
        pieces = self.table.parts
        if self.grouped:
            pieces = self.store.keep(lambda: by_group(self.table).parts)
        blocks_of = partial(_blocks, self.schema, self.classes, n_components)
        first_block = cache(partial(_first_block, pieces, blocks_of))
        return DaskSource(pieces, blocks_of, first_block, self.count.n_counted, workers, self.store)

    def close(self) -> None:
        self.store.close()


def unseen_in(X: Any, schema: Schema, known: Known, threads: int) -> Unseen:
    """It takes a pass over the columns of categories, if there are any."""
    texts = [j for j, levels in enumerate(schema.levels) if levels or j in known]
    if not texts:
        return Unseen()
    names = open_table(row := zeros_like(X))[0]
    places = texts
    if schema.named and names and {schema.names[j] for j in texts} <= {*names}:
        places = [names.index(schema.names[j]) for j in texts]
    elif row.shape[1] != len(schema) or (schema.named and names):
        return Unseen()  # the call itself will refuse these columns
    known = {place: known[j] for place, j in enumerate(texts) if j in known}
    found = _columns(X, places, threads).each(partial(_unseen, schema.select(texts), known))
    return sum(found.compute(), Unseen())


def _columns(X: Any, positions: list[int], threads: int) -> PerPartition:
    is_frame = hasattr(X, "columns")
    return PerPartition.of(X[list(X.columns[positions])] if is_frame else X[:, positions], threads)


def _unseen(schema: Schema, known: Known, X: Any) -> Unseen:
    return schema.read(open_table(X)[1], None, known)[1] if len(X) else Unseen()


def _distinct(X: Any) -> list[pd.Series]:
    if not len(X):
        return []
    columns = map(pd.Series, open_table(X)[1])
    return [column.dropna().drop_duplicates().iloc[:MOST_DISTINCT] for column in columns]


def _union(*partitions: list[pd.Series]) -> list[pd.Series]:
    merged = []
    for columns in zip(*filter(None, partitions), strict=True):
        filled = [column for column in columns if len(column)] or columns[:1]
        values = pd.concat([column.astype(object) for column in filled]).infer_objects()
        if all(isinstance(column.dtype, pd.CategoricalDtype) for column in filled):
            # Not union_categoricals, which refuses whole numbers beside floats.
            listed = (level for column in filled for level in column.cat.categories.tolist())
            levels = tuple(dict.fromkeys(map(as_level, listed)))
            values = pd.Series(categorical(codes(values, levels), levels))
        merged.append(values.drop_duplicates().iloc[:MOST_DISTINCT])
    return merged


def _merged(classes: list[np.ndarray]) -> np.ndarray:
    met = np.concatenate([own for own in classes if len(own)] or classes)
    return as_classes(met, len(met))[0] if len(met) else met


def _rows(schema: Schema, labelled: bool, piece: TablePiece) -> Rows:
    values = schema.encode(open_table(piece.X)[1])
    if labelled:
        return Rows.labelled(values, **piece.vectors)[0]
    return Rows.of(values, **piece.vectors)


def _census(
    schema: Schema, labelled: bool, piece: TablePiece
) -> tuple[Count, dict[str, str], dict[str, np.ndarray]]:
    rows = _rows(schema, labelled, piece)
    return rows.count, rows.labels, rows.classes


def _blocks(
    schema: Schema, classes: dict[str, np.ndarray], n_components: int, piece: TablePiece
) -> Iterator[Block]:
    """In the terms of the whole table: its row numbers, its classes and its groups."""
    with piece.working():
        if not piece.weights.any():
            return
        rows = _rows(schema, "y" in classes, piece).recoded(classes)
    vectors = dict(rows.vectors)
    if (group := vectors.get("group")) is not None:
        firsts = np.unique(group, return_index=True)[1]
        vectors["group"] = positions(piece.position)[firsts][group]
    for block in replace(rows, vectors=vectors).blocks(n_components):
        local = block.position
        if isinstance(local, range):
            position = piece.position[local.start : local.stop]
        elif isinstance(piece.position, range):
            position = local + piece.position.start
        else:
            position = piece.position[local]
        # A view would keep the whole partition alive beside a packed block.
        copies = {name: vector.copy() for name, vector in block.vectors.items()}
        yield Block(block.x, position, **copies)


def _first_block(pieces: PerPartition, blocks_of: Callable[[TablePiece], Iterator[Block]]) -> Block:
    """That of the first partition with enough rows, or else the longest."""
    blocks: list[Block] = []
    tried = 0
    while tried < len(pieces) and all(len(block) < HEAD_ROWS for block in blocks):
        batch = replace(pieces, keys=pieces.keys[tried : 2 * tried + 1])
        blocks += [b for own in batch.each(partial(_head, blocks_of)).compute() for b in own]
        tried += len(batch)
    return max(blocks, key=lambda block: min(len(block), HEAD_ROWS))


def _head(blocks_of: Callable[[TablePiece], Iterator[Block]], piece: TablePiece) -> list[Block]:
    return [replace(block, x=block.x.copy(order="K")) for block in islice(blocks_of(piece), 1)]
