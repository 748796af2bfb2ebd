"""A table in memory, and its division into blocks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixtura import _nested
from mixtura._kernels.tiles import TILE
from mixtura._threads import Workers
from mixtura.data.block import Block, Groups, naming_rows
from mixtura.data.checks import as_classes, as_numbers, check_order, label_of
from mixtura.data.schema import Values
from mixtura.data.source import MemorySource
from mixtura.data.vectors import UNKNOWN, VECTORS, present

# A block's values and responsibilities fit in the last cache, and still outweigh the Python
# that runs between its kernels.
BLOCK_CELLS = 2**18


def spans(n_rows: int, width: int, group: np.ndarray | None = None) -> list[slice]:
    """Cut rows into equal blocks for `width` values a row, and never within a group."""
    count = -(-n_rows // max(4 * TILE, BLOCK_CELLS // width))
    count += count % 2 * (count > 1)  # an odd block would leave a core idle
    cuts = np.arange(0, n_rows, -(-n_rows // (count * TILE)) * TILE)
    if group is not None:
        starts = Groups.of(group).starts
        cuts = np.unique(starts[np.searchsorted(starts, cuts, side="right") - 1])
    return [slice(start, stop) for start, stop in pairwise([*cuts.tolist(), n_rows])]


class Count(NamedTuple):
    n_rows: int
    n_counted: int  # those of positive weight
    weight: float


@dataclass(frozen=True)
class Rows:
    """The values of X and the vectors beside it, checked but not copied.

    For a Dask collection `of` and `labelled` give `DaskRows`, which have all that a fit needs:
    `labels`, `classes`, `count`, `source` and `close`.
    """

    values: Values
    vectors: dict[str, np.ndarray] = field(default_factory=dict)  # keyed like a Block
    labels: dict[str, str] = field(default_factory=dict)  # how messages name those of numbers
    classes: dict[str, np.ndarray] = field(default_factory=dict)  # for y or label, what codes mean

    @classmethod
    def of(
        cls, values: Values, sample_weight: Any = None, groups: Any = None, **others: Any
    ) -> "Rows":
        """`others` are y, which must then be numbers, and any more of the `VECTORS`."""
        given = {"sample_weight": sample_weight, "groups": groups, **others}
        if not isinstance(values, Values):
            return values.rows(**given)
        check_order(values, **given)
        rows, n_rows = cls(values), len(values)
        if "y" in given:
            y = given.pop("y")
            rows.vectors["y"], rows.labels["y"] = as_numbers(y, n_rows, "y"), label_of(y, "y")
        for role, vector in present(**given).items():
            name, _, read = VECTORS[role]
            rows.vectors[name], classes = read(vector, n_rows, role)
            if classes is not None:
                rows.classes[name] = classes
            if role in others:
                rows.labels[role] = label_of(vector, role)
        if (survey := rows.vectors.get("survey")) is not None and not survey.all():
            counted = rows.vectors.get("weight", 1.0) * (survey > 0)
            if not counted.any():
                raise ValueError("Every row has a zero in sample_weight or in survey_weight.")
            rows.vectors["weight"] = counted
        return rows

    @classmethod
    def labelled(cls, values: Values, y: Any, **others: Any) -> tuple["Rows", np.ndarray]:
        """Rows whose y is a position among the classes, and those classes."""
        if not isinstance(values, Values):
            rows = values.labelled(y=y, **others)
        else:
            check_order(values, y=y, **others)
            rows = cls.of(values, **others)
            weight = rows.vectors.get("weight")
            rows.classes["y"], rows.vectors["y"] = as_classes(y, len(values), weight)
            rows = replace(rows, labels={"y": "y"} | rows.labels)
        return rows, rows.classes["y"]

    def recoded(self, classes: Mapping[str, np.ndarray]) -> "Rows":
        """With y or label as positions among other classes, and -1 for one that those lack."""
        vectors = dict(self.vectors)
        for name, wanted in classes.items():
            places = pd.Index(wanted).get_indexer(self.classes[name])
            vectors[name] = np.append(places, UNKNOWN)[vectors[name]]
        return replace(self, vectors=vectors, classes={**self.classes, **classes})

    @property
    def count(self) -> Count:
        n_rows, weight = len(self.values), self.vectors.get("weight")
        if weight is None:
            return Count(n_rows, n_rows, n_rows)
        return Count(n_rows, int(np.count_nonzero(weight)), float(weight.sum()))

    def close(self) -> None:
        """Let go of what a fit has kept. In memory, that is nothing."""

    def blocks(self, n_components: int) -> Iterator[Block]:
        """The blocks of `source`, one after another."""
        return map(self._block, self.source(Workers(1), n_components).items)

    def source(self, workers: Workers, n_components: int) -> MemorySource:
        """Blocks, cut when they are read, with groups gathered and no rows of weight 0."""
        weight, group = self.vectors.get("weight"), self.vectors.get("group")
        order = None if weight is None or weight.all() else np.flatnonzero(weight)
        if group is not None:
            order = np.arange(len(group)) if order is None else order
            order = order[np.argsort(group[order], kind="stable")]
            group = group[order]
        n_rows, width = len(self.values if order is None else order), self.values.shape[1]
        parts = spans(n_rows, width + n_components, group)
        return MemorySource(
            parts if order is None else [order[part] for part in parts], workers
        ).view(self._block)

    def by_row(
        self, function: Callable[[Block], Any], n_jobs: int | None, n_components: int
    ) -> Any:
        """The arrays that `function` gives for each block, rows first, in the table's order.

        Rows of weight 0 get zeros.
        """
        task, n_rows = naming_rows(function), len(self.values)
        workers = Workers(n_jobs)
        parts: Sequence[Any] = self.source(workers, n_components).items
        first = task(self._block(parts[0]))
        results = _nested.each(lambda part: np.zeros((n_rows, *part.shape[1:]), part.dtype), first)

        def put(rows: slice | np.ndarray, result: Any) -> None:
            _nested.each(lambda whole, part: whole.__setitem__(rows, part), results, result)

        put(parts[0], first)
        if len(parts) > 1:
            with workers:
                workers.map(lambda rows: put(rows, task(self._block(rows))), parts[1:])
        return results

    def _block(self, rows: slice | np.ndarray) -> Block:
        x = np.asarray(self.values[rows], dtype=np.float64).T
        position = range(rows.start, rows.stop) if isinstance(rows, slice) else rows
        vectors = {role: vector[rows] for role, vector in self.vectors.items()}
        if "y" in vectors:
            vectors["y"] = vectors["y"].astype(np.float64, copy=False)
        return Block(x, position, **vectors)
