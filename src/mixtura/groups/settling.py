"""From the components that a search found to the groups that are reported."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.em.candidate import criteria
from mixtura.em.climb import Run
from mixtura.em.fit import Fit
from mixtura.em.model import Model, Pair, doubts
from mixtura.groups.grouping import STRAY
from mixtura.groups.growth import Trial
from mixtura.groups.joining import Border, Group, merged, neighbours

FEWEST_ROWS = 5  # in a group
NO_ERRORS = "They would ignore all that was chosen from these rows."


def lone_components(trial: Trial) -> list[Group]:
    """Each component as a group of its own, except those of a few odd rows."""
    sizes = np.bincount(trial.labels + 1, minlength=trial.size + 1)[1:]
    return [(k,) for k in np.flatnonzero(sizes >= min(FEWEST_ROWS, sizes.max())).tolist()]


def verdict(trial: Trial, groups: list[Group], border: Callable[[Group, Group], Border]) -> str:
    if len(groups) == 1:
        return "one"
    weakest = min(border(*pair) for pair in neighbours(trial.log_joint, groups))
    return "distinct" if weakest >= Border.VALLEY else "overlapping"


def nearest_allowed(count: int, allowed: Sequence[int] | None) -> int:
    return count if allowed is None else min(allowed, key=lambda size: abs(size - count))


def reduced(trial: Trial, groups: list[Group], count: int) -> list[Group]:
    """Join those that overlap most, until `count` are left."""
    while len(groups) > count:
        groups = merged(groups, neighbours(trial.log_joint, groups)[0])
    return groups


def ranked(groups: list[Group], shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each component's group, numbered from the largest, and the `groups` in that order."""
    order = np.argsort([-shares[list(group)].sum() for group in groups], kind="stable")
    group_of = np.full(len(shares), STRAY)
    for number, place in enumerate(order):
        group_of[list(groups[place])] = number
    return group_of, order


def recorded(model: Model, run: Run, data: Dataset) -> tuple[Fit, np.ndarray]:
    """The record of a run's parameters on all the rows, largest component first, and that order."""
    sizes, log_likelihood, doubt = data.reduce(partial(_totals, model, run.params))
    order = np.argsort(-sizes, kind="stable")
    count, weight = model.n_parameters(run.params), data.totals.weight
    state = {"log_likelihood": log_likelihood, "converged": run.converged, "collapsed": False}
    scores = criteria(log_likelihood, count, weight, doubt)
    selection = {"n_components": len(sizes), "log_likelihood": 0, "n_parameters": count, **scores}
    fit = Fit(
        model,
        model.reordered(run.params, order),
        sizes[order] / sizes.sum() * (1 - model.family.noise_weight(run.params.components)),
        run.history - run.value + log_likelihood,
        run.converged,
        data.totals.n_rows,
        weight,
        tuple(data.labels),
        0,
        pd.DataFrame([selection | state | {"dropped": False, "chosen": True}]),
        pd.DataFrame([state | {"starts": 1, "estimated": False}]),
        [],
        None,
        [NO_ERRORS],
        n_subjects=data.totals.n_units * (data.totals.n_units < data.totals.n_rows),
    )
    return fit, order


def _totals(model: Model, params: Pair, block: Block) -> tuple[np.ndarray, float, float]:
    log_likelihood, resp = model.posterior(params, model.prepare(block))
    weights = block.units.weights
    return resp @ weights, float(log_likelihood @ weights), float(doubts(resp) @ weights)
