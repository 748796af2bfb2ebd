"""Where blocks live. Everything that reads rows goes through `map` and `reduce`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from threading import Lock
from typing import Any, Protocol

from mixtura import _nested
from mixtura._threads import Workers

Task = Callable[[Any], Any]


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
        if len(self.items) == 1:
            return self.workers.map(lambda task: self._run(task, self.items[0]), tasks)
        sums = [_OrderedSum() for _ in tasks]

        def work(job: tuple[int, int]) -> None:
            task, item = job
            sums[task].add(item, self._run(tasks[task], self.items[item]))

        self.workers.map(work, product(range(len(tasks)), range(len(self.items))))
        return [each.total for each in sums]

    def head(self) -> "MemorySource":
        return replace(self, items=self.items[:1])

    def _run(self, task: Task, item: Any) -> Any:
        for view in self.views:
            item = view(item)
        return task(item)


class _OrderedSum:
    """Adds results in their order, whenever they arrive, so that threads cannot change a bit."""

    def __init__(self) -> None:
        self.total: Any = None
        self._count = 0
        self._early: dict[int, Any] = {}
        self._lock = Lock()

    def add(self, position: int, result: Any) -> None:
        with self._lock:
            self._early[position] = result
            while self._count in self._early:
                result = self._early.pop(self._count)
                self.total = _nested.add(self.total, result) if self._count else result
                self._count += 1
