"""A model on some rows: the function that EM climbs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mixtura import _nested
from mixtura.data.block import naming_rows
from mixtura.data.dataset import Dataset
from mixtura.data.source import Source
from mixtura.em.model import Model, Pair, Prepared, doubts
from mixtura.em.stacking import runs_and_components
from mixtura.families.probabilities import safe_log

TASK_CELLS = 2**16  # responsibilities in one task: runs share a task on small tables
STACK_CELLS = 2**15  # parameters in one stack of runs, each of which is copied many times over

# glibc gives freed memory back to the system once there is twice as much as the largest array ever
# freed. Without this one, each pass could spend a third of its time on fetching its pages again.
np.empty(2**21)


def in_stacks(items: list[Any], params: Pair) -> list[list[Any]]:
    """Batches of an item for each run, where one run has parameters like `params`."""
    size = max(1, STACK_CELLS // sum(array.size for array in _nested.arrays(params)))
    return [items[at : at + size] for at in range(0, len(items), size)]


def few_at_a_time(stack: Any, n_units: int) -> list[Any]:
    """A stack in parts whose responsibilities for so many units stay in the cache."""
    n_runs, n_components = runs_and_components(stack)
    size = max(1, TASK_CELLS // (n_components * max(n_units, 1)))
    if n_runs <= size:
        return [stack]
    return [_nested.take(stack, slice(at, at + size)) for at in range(0, n_runs, size)]


class Point(NamedTuple):
    """A stack of runs, each at some parameters, with what a pass found there."""

    params: Pair
    value: np.ndarray  # the log-likelihood plus the log prior; -inf where it is not a number
    log_likelihood: np.ndarray
    stats: Pair


@dataclass(frozen=True)
class Objective:
    model: Model
    blocks: Source  # of Prepared
    n_rows: int
    weight: float

    @classmethod
    def on(cls, model: Model, data: Dataset) -> "Objective":
        blocks = data.blocks.map(naming_rows(model.prepare))
        return cls(model, blocks, data.totals.n_rows, data.totals.weight)

    def sweep(
        self, function: Callable[[Any, Any], Any], stack: Any, blocks: Source | None = None
    ) -> Any:
        """One pass: the sum over blocks of ``function(runs, block)``, for a stack of runs."""
        tasks = [partial(function, part) for part in few_at_a_time(stack, self.n_rows)]
        return _nested.join((blocks or self.blocks).reduce(tasks))

    def at(self, params: Pair) -> Point:
        log_likelihood, stats = self.sweep(self.model.one_pass, params)
        value = log_likelihood + self.model.log_prior(params)
        return Point(params, np.where(np.isfinite(value), value, -np.inf), log_likelihood, stats)

    def assignment(self, params: Pair) -> tuple[np.ndarray, float, float]:
        """One run's share of the units in each component, the cost of calling each unit's
        likeliest component certain, in log-likelihood, and a unit's mean entropy."""
        [(sizes, doubt, entropy, units)] = self.blocks.reduce(
            [partial(_assignment, self.model, params)]
        )
        return sizes / sizes.sum(), float(doubt), float(entropy / units)

    def work(self, params: Pair) -> float:
        """The cost of one run's pass, in units of about a multiply-add."""
        by_component = _nested.flatten(params)
        return float(self.n_rows) * (
            by_component.size + (60 if self.model.newton else 25) * len(by_component)
        )


def _assignment(
    model: Model, params: Pair, block: Prepared
) -> tuple[np.ndarray, float, float, float]:
    resp, weight = model.posterior(params, block)[1], block.weights
    classes = [*resp, 1 - resp.sum(axis=0)] if model.family.noise_weight(params[1]) else resp
    entropy = -sum((own * safe_log(own)) @ weight for own in classes)
    return resp @ weight, doubts(resp) @ weight, entropy, weight.sum()
