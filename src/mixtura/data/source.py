"""Where blocks live. Everything that reads rows goes through `map` and `reduce`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Protocol

from mixtura import _nested
from mixtura._threads import Workers

Task = Callable[[Any], Any]

LANES = 16  # runs of blocks that are merged side by side; fixed, so threads cannot change a sum


class Source(Protocol):
    """A sequence of blocks, or of what was made from them."""

    def view(self, function: Task) -> "Source":
        """Each item through `function`, computed whenever it is read."""

    def map(self, function: Task) -> "Source":
        """Each item through `function`, computed once and kept."""

    def reduce(self, tasks: Sequence[Task]) -> list[Any]:
        """For each task, its results on all the items, added up in their order."""

    def head(self) -> "Source":
        """A small part that is not empty."""


@dataclass(frozen=True)
class MemorySource:
    """Items in this process, worked on by threads."""

    items: Sequence[Any]
    workers: Workers
    views: tuple[Task, ...] = ()

    def view(self, function: Task) -> "MemorySource":
        return replace(self, views=(*self.views, function))

    def map(self, function: Task) -> "MemorySource":
        return MemorySource(
            self.workers.map(partial(self._run, function), self.items), self.workers
        )

    def reduce(self, tasks: Sequence[Task]) -> list[Any]:
        lanes = min(LANES, len(self.items))
        cuts = [len(self.items) * lane // lanes for lane in range(lanes + 1)]

        def merged(job: tuple[Task, int]) -> Any:
            task, lane = job
            return reduce(
                _nested.add,
                (self._run(task, item) for item in self.items[cuts[lane] : cuts[lane + 1]]),
            )

        parts = self.workers.map(merged, [(task, lane) for task in tasks for lane in range(lanes)])
        return [reduce(_nested.add, parts[at : at + lanes]) for at in range(0, len(parts), lanes)]

    def head(self) -> "MemorySource":
        return replace(self, items=self.items[:1])

    def _run(self, task: Task, item: Any) -> Any:
        for view in self.views:
            item = view(item)
        return task(item)
