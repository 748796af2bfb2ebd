"""The peak memory of a job."""

import multiprocessing
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

import psutil

Result = TypeVar("Result")

MEMORY_GOAL = 1.5e9  # for a table of any length that is read from files


def with_peak(job: Callable[..., Result], *arguments: Any) -> tuple[Result, int]:
    """Run it in a process of its own. Returns its result, and the most bytes that were resident."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_watched, job, *arguments).result()


def _watched(job: Callable[..., Result], *arguments: Any) -> tuple[Result, int]:
    process, peak, done = psutil.Process(), [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.005):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    result = job(*arguments)
    done.set()
    return result, peak[0]
