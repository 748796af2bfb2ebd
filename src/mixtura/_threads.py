"""Threads for kernels that release the GIL.

A pool lives for one call and is never global, so fits are safe side by side and after a fork.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from numbers import Integral
from typing import Any, Self, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from mixtura._environment import THREAD_SHARE

Item = TypeVar("Item")
Result = TypeVar("Result")

_cores = cache(joblib.cpu_count)
_controller = cache(ThreadpoolController)


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean all cores, or the share that joblib or Dask gave this process."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a positive number, or -1 for all cores, not {n_jobs!r}.")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cores = min(int(THREAD_SHARE), _cores()) if THREAD_SHARE.isdigit() else _cores()
    return max(1, cores + 1 + (n_jobs or -1))


class _BlasLimit:
    """Holds BLAS to one thread, whose idle workers would otherwise spin on our cores.

    The limit is process-wide, so overlapping calls share it and the last one out lifts it.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.limiter: Any = None

    @contextmanager
    def held(self) -> Iterator[None]:
        with self.lock:
            if self.holders == 0:
                self.limiter = _controller().limit(limits=1, user_api="blas")
            self.holders += 1
        try:
            yield
        finally:
            with self.lock:
                self.holders -= 1
                if self.holders == 0:
                    self.limiter.restore_original_limits()


_blas = _BlasLimit()


class Workers:
    """``with Workers(n_jobs) as workers: workers.map(function, items)``.

    Outside a ``with`` block, and for a single item, ``map`` runs on the calling thread.
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        self.count = thread_count(n_jobs)
        self._pool: ThreadPoolExecutor | None = None
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        self._exits.enter_context(_blas.held())
        if self.count > 1:
            self._pool = self._exits.enter_context(ThreadPoolExecutor(self.count - 1))
        return self

    def __exit__(self, *_: object) -> None:
        self._pool = None
        self._exits.close()

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Results in the order of `items`. Of several errors, the earliest item's is raised."""
        todo = list(items)
        if self._pool is None or len(todo) < 2:
            return [function(item) for item in todo]
        results: list[Any] = [None] * len(todo)
        errors: dict[int, Exception] = {}
        queue = iter(enumerate(todo))

        def drain() -> None:
            try:
                for position, item in queue:
                    results[position] = function(item)
            except Exception as error:
                errors[position] = error
            finally:
                for _ in queue:  # after an error or Ctrl-C, leave the other threads nothing
                    pass

        # The caller works too: waking a thread costs as much as a small task.
        helpers = [self._pool.submit(drain) for _ in range(min(self.count, len(todo)) - 1)]
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        if errors:
            raise errors[min(errors)]
        return results
