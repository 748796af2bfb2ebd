"""Blocks that live in Dask partitions. Tasks go out to them, and only their sums come back."""

import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
import dask
from dask.utils import parse_bytes
from distributed.system import MEMORY_LIMIT

from mixtura import _nested
from mixtura._threads import Workers
from mixtura.data.block import Block
from mixtura.data.partitioned.parts import PerPartition, cluster
from mixtura.data.partitioned.pieces import attempt, earliest
from mixtura.data.source import MemorySource, Source, Task
from mixtura.exceptions import RowError

KEPT_BYTES = min(2**29, MEMORY_LIMIT // 8)  # without a cluster, unless "mixtura.keep" is set
MANY_TASKS = 16  # their results are large, and are merged as soon as there are two


class Store(ExitStack):
    """Keeps partitions for the length of a fit, and lets them go however it ends."""

    def persist(self, parts: PerPartition) -> PerPartition:
        kept = parts.persisted()
        # Weakly, so that a candidate which has lost frees its blocks at once.
        self.callback(_release, [weakref.ref(future) for future in kept.graph.values()])
        return kept

    def keep(self, make: Callable[[], PerPartition]) -> PerPartition:
        """Computed once whatever their size: on the cluster, or else into temporary files."""
        if cluster() is not None:
            return self.persist(make())
        place = dask.config.get("temporary-directory", None)
        folder = Path(self.enter_context(TemporaryDirectory(prefix="mixtura-", dir=place)))
        with dask.config.set({"temporary-directory": str(folder)}):  # for what a shuffle leaves
            parts = make()
        files = [folder / str(number) for number in range(len(parts))]
        parts.each(_write, files).compute()
        return replace(parts, graph={}).call(_read, zip(files))


@dataclass(frozen=True)
class DaskSource:
    parts: PerPartition
    items_of: Callable[[Any], Iterable[Any]]  # a partition's blocks
    first_block: Callable[[], Block]
    n_rows: int
    workers: Workers
    store: Store
    views: tuple[Task, ...] = ()  # from the blocks to the items
    applied: int = 0  # how many of those the partitions have been through already

    def view(self, function: Task) -> "DaskSource":
        return replace(self, views=(*self.views, function))

    def map(self, function: Task) -> Source:
        """Kept on a cluster, or here if it is small. Otherwise it is made anew in every pass."""
        mapped = self.view(function)
        made = self.parts.each(partial(_make, mapped._reader))
        if cluster() is not None:
            kept = self.store.persist(made)
            return replace(mapped, parts=kept, items_of=_kept_items, applied=len(mapped.views))
        if mapped._size() > parse_bytes(dask.config.get("mixtura.keep", KEPT_BYTES)):
            return mapped
        return MemorySource(
            [item for own in made.compute() for item in _kept_items(own)], self.workers
        )

    def reduce(self, tasks: Sequence[Task]) -> list[Any]:
        sums = self.parts.each(partial(_pass, self._reader, tasks))
        total = sums.merged(_add, 2 if len(tasks) > MANY_TASKS else 16)
        if isinstance(total, RowError):
            raise total
        return list(total)

    def head(self) -> MemorySource:
        return MemorySource([self.first_block()], self.workers, self.views)

    @property
    def _reader(self) -> Callable[[Any], Iterator[Any]]:
        return partial(_items, self.items_of, self.views[self.applied :])

    def _size(self) -> float:
        """Of all the items, in bytes, going by the first block. A view may drop all its rows."""
        block = self.first_block()
        raw = _bytes_in(block)
        return max(raw, *self.head().reduce([_bytes_in])) / len(block) * self.n_rows


class _Kept(list[Any]):
    """A partition's items. A worker decides by their size when to spill them."""

    def __sizeof__(self) -> int:
        return _bytes_in(self)


def _bytes_in(value: Any) -> int:
    arrays: list[pickle.PickleBuffer] = []
    rest = cloudpickle.dumps(value, protocol=5, buffer_callback=arrays.append)
    return len(rest) + sum(array.raw().nbytes for array in arrays)


def _items(
    items_of: Callable[[Any], Iterable[Any]], views: Sequence[Task], partition: Any
) -> Iterator[Any]:
    for item in items_of(partition):
        for view in views:
            item = view(item)
        yield item


def _make(read: Callable[[Any], Iterator[Any]], partition: Any) -> _Kept | RowError:
    with Workers(1):
        return attempt(_Kept, read(partition))


def _kept_items(kept: _Kept | RowError) -> _Kept:
    if isinstance(kept, RowError):
        raise kept.at(kept.row)
    return kept


def _pass(read: Callable[[Any], Iterator[Any]], tasks: Sequence[Task], partition: Any) -> Any:
    """Each block is made once for all the tasks, and only one is held at a time."""
    results = (tuple(task(item) for task in tasks) for item in read(partition))
    with Workers(1):
        return attempt(reduce, _add, results, None)


def _add(*results: Any) -> Any:
    """None stands for no rows."""
    if errors := [result for result in results if isinstance(result, RowError)]:
        return earliest(errors)
    sums = [result for result in results if result is not None]
    return reduce(_nested.add, sums) if sums else None


def _release(futures: list[weakref.ref[Any]]) -> None:
    for reference in futures:
        if (future := reference()) is not None:
            future.release()


def _write(value: Any, path: Path) -> None:
    with path.open("wb") as file:
        pickle.dump(value, file, protocol=5)


def _read(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)
