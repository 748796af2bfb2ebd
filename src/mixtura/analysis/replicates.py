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
from mixtura.data.checks import check_number, check_order
from mixtura.data.collection import refuse_dask
from mixtura.data.dataset import Dataset
from mixtura.data.rows import Rows
from mixtura.data.schema import Schema
from mixtura.em.model import Model, Pair
from mixtura.em.plan import Plan
from mixtura.em.selection import Selection, select
from mixtura.estimators.members import seeded
from mixtura.estimators.mixtures.base import BaseMixture
from mixtura.estimators.mixtures.cases import Cases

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

    @classmethod
    def of(cls, mixture: Any, X: Any, y: Any, vectors: dict[str, Any], seed: int) -> "Refit":
        """If the mixture has not been fitted, a copy is."""
        refuse_dask(X, "Resampling refits the rows hundreds of times in memory")
        check_order(X, y=y, **vectors)
        if not isinstance(mixture, BaseMixture):
            raise ValueError(f"This needs one of mixtura's mixtures, not {type(mixture).__name__}.")
        if not mixture.__sklearn_is_fitted__():
            mixture = seeded(mixture, seed, keep=True).fit(X, y, **vectors)
        Cases(mixture, X, vectors).require_survey()
        block = Block.join(list(mixture._rows(X, y, **vectors).blocks(1)))
        plan = Plan.of(mixture, [mixture.n_components_], float(block.weights.sum()))
        fit, plan = mixture.fit_, replace(plan, verbose=False)
        return cls(mixture.schema_, fit.model, fit.params, mixture.weights_, plan, block)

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
) -> list[Result]:
    """Each replicate has its own generator, so how they are shared out changes nothing."""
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
    return results
