"""Fitting a mixture again and again to altered rows, on all cores."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed

from mixtura._progress import progress
from mixtura._threads import Workers, thread_count
from mixtura.data.block import Block
from mixtura.data.checks import check_number
from mixtura.data.dataset import Dataset
from mixtura.data.rows import Rows
from mixtura.data.schema import Schema
from mixtura.em.model import Model, Pair
from mixtura.em.plan import Plan
from mixtura.em.selection import Selection, select

Result = TypeVar("Result")

MAX_RESAMPLES = 1_000_000
LONG_RUN = 4.0  # seconds: worth starting processes for, and showing progress


@dataclass(frozen=True)
class Refit:
    """A fitted mixture with its rows. The columns stay bound, so terms keep their meaning."""

    schema: Schema
    model: Model
    params: Pair
    weights: np.ndarray
    plan: Plan
    block: Block

    def on(self, block: Block, **changes: Any) -> Selection:
        """Fit other rows, with `changes` to the plan."""
        plan = replace(self.plan, **changes)
        with Workers(1) as workers:
            blocks = Rows(block.x.T, block.vectors).source(workers, max(plan.sizes))
            data = Dataset.scan(self.schema, blocks, {}, allow_nan=self.model.family.allows_missing)
            return select([self.model], data, plan, workers)


def repeat(
    replicate: Callable[[np.random.Generator], Result],
    count: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: bool | None,
    title: str,
    needed: Callable[[list[Result]], int | None] = lambda _: None,
) -> list[Result]:
    """Each replicate has its own generator, so how they are shared out changes nothing.

    `needed` may say that the first so many of the results so far are enough.
    """
    check_number("n_resamples", count, 2, MAX_RESAMPLES, whole=True)
    first, *others = rng.spawn(count)
    start = time.perf_counter()
    results = [replicate(first)]
    long = (time.perf_counter() - start) * count > LONG_RUN
    # Processes, because small fits are mostly Python and would hold the GIL.
    n_workers = thread_count(n_jobs) if long else 1
    step = max(4 * n_workers, count // 20)  # in batches, since not every backend can stream
    with (
        Parallel(n_workers) as parallel,
        progress(title, count - 1, show=long if verbose is None else verbose) as advance,
    ):
        for batch in (others[at : at + step] for at in range(0, len(others), step)):
            results += parallel(delayed(replicate)(each) for each in batch)
            advance(len(batch))
            if (enough := needed(results)) is not None:
                return results[:enough]
    return results
