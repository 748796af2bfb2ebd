"""What every suite shares: a row of the table, and how a time is taken."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Row:
    """One measurement of ours beside one of a peer, taken in the same run."""

    work: str
    peer: str
    ours: float
    theirs: float
    goal: float | None  # the least acceptable theirs / ours
    agrees: bool  # whether the answers passed the suite's check
    note: str = ""  # what was checked, or accuracy beside the times
    unit: str = "s"


@dataclass(frozen=True)
class Fact:
    """A measurement that has no peer."""

    work: str
    found: str
    goal: str = ""
    agrees: bool = True


def timed(call: Callable[[], Result], repeats: int = 3) -> tuple[float, Result]:
    """The least wall time of `repeats` calls, and the last result. Compile beforehand."""
    times = []
    for _ in range(repeats):
        time.sleep(0.15)  # lets the idle BLAS threads of an earlier call stop spinning
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result
