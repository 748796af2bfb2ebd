"""One lazy value for each partition, and the few things that are done with such values.

They are plain task graphs: a pass is built anew many times, and needs no optimiser.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

import dask.threaded
from dask.base import get_scheduler
from dask.core import flatten
from dask.delayed import Delayed
from dask.task_spec import Task, TaskRef


def cluster() -> Any:
    """The client that Dask would compute with, or None where it would use this machine alone."""
    return getattr(get_scheduler(), "__self__", None)


@dataclass(frozen=True)
class PerPartition:
    graph: dict[Any, Any]
    keys: list[Any]
    threads: int  # for where there is no cluster

    @classmethod
    def of(cls, collection: Any, threads: int) -> "PerPartition":
        """The partitions of a frame, or the chunks of an array, each with all the columns."""
        if hasattr(collection, "chunks"):  # under query planning, an array has no to_delayed
            whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
            keys = list(flatten(whole_rows.__dask_keys__()))
            graph = whole_rows.__dask_optimize__(whole_rows.__dask_graph__(), keys)
            return cls(dict(graph), keys, threads)
        partitions = collection.to_delayed()
        return cls(dict(partitions[0].dask), [each.key for each in partitions], threads)

    def __len__(self) -> int:
        return len(self.keys)

    def call(
        self, function: Callable[..., Any], arguments: Iterable[Sequence[Any]]
    ) -> "PerPartition":
        """A task for each list of arguments, in which a `TaskRef` stands for a value of ours."""
        title = getattr(function, "func", function).__name__.strip("_")
        name = f"mixtura-{title}-{uuid4().hex}"
        tasks = [Task((name, i), function, *own) for i, own in enumerate(arguments)]
        graph = self.graph | {task.key: task for task in tasks}
        return PerPartition(graph, [task.key for task in tasks], self.threads)

    def each(
        self, function: Callable[..., Any], *others: "PerPartition | Iterable[Any]"
    ) -> "PerPartition":
        """`function` of each value, and of the matching item of each of the `others`."""
        graph, columns = self.graph, [map(TaskRef, self.keys)]
        for other in others:
            graph = graph | other.graph if isinstance(other, PerPartition) else graph
            columns.append(map(TaskRef, other.keys) if isinstance(other, PerPartition) else other)  # type: ignore[arg-type]
        return replace(self, graph=graph).call(function, zip(*columns, strict=True))

    def merged(self, merge: Callable[..., Any], at_once: int = 16) -> Any:
        """Compute ``merge(*values)`` as a tree, whose shape and order no scheduler can change."""
        parts = self
        while len(parts) > 1:
            refs = [TaskRef(key) for key in parts.keys]
            parts = parts.call(merge, (refs[i : i + at_once] for i in range(0, len(refs), at_once)))
        return parts.compute()[0]

    def compute(self) -> list[Any]:
        get = get_scheduler() or dask.threaded.get
        return list(get(self.graph, self.keys, num_workers=self.threads))

    def persisted(self) -> "PerPartition":
        """Kept on the cluster's workers. The scheduler makes again what a lost worker held."""
        futures = cluster().get(self.graph, self.keys, sync=False)
        return replace(self, graph=dict(zip(self.keys, futures, strict=True)))

    def delayed(self) -> list[Delayed]:
        return [Delayed(key, self.graph) for key in self.keys]
