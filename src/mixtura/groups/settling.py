"""From the components that a search found to the groups that are reported."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixtura._text import counted
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.em.candidate import criteria
from mixtura.em.climb import Limits, Run
from mixtura.em.fit import Fit
from mixtura.em.model import Model, Pair, doubts
from mixtura.findings import Setting, Text
from mixtura.groups.grouping import STRAY
from mixtura.groups.growth import BaseAttempt, Growth, Trial
from mixtura.groups.joining import Group, merged, neighbours
from mixtura.groups.stability import Replicates

FEWEST_ROWS = 5  # in a group
MOST_SEGMENTS = 40
SMALLEST_SEGMENT = 0.25  # of an even share of the rows
NO_ERRORS = "They would ignore all that was chosen from these rows."


def lone_components(trial: Trial) -> list[Group]:
    """Each component as a group of its own, except those of a few odd rows."""
    sizes = np.bincount(trial.labels + 1, minlength=trial.size + 1)[1:]
    return [(k,) for k in np.flatnonzero(sizes >= min(FEWEST_ROWS, sizes.max())).tolist()]


class Division(NamedTuple):
    """A mixture's components in groups."""

    trial: Trial
    groups: list[Group]
    replicates: Replicates | None = None
    borne_out: np.ndarray | float = 1.0  # how far other searches agree with each group
    is_maximum: bool = True  # unlike mere cuts

    @classmethod
    def of_cuts(cls, trial: Trial, is_maximum: bool, replicates: Replicates) -> "Division":
        return cls(trial, [(k,) for k in range(trial.size)], replicates, is_maximum=is_maximum)

    def as_asked(
        self, allowed: Sequence[int] | None, cut: Callable[[int], "Division"]
    ) -> "Division":
        """With the nearest number of groups that is allowed. Those that overlap most are joined."""
        groups = self.groups
        count = min(allowed or [len(groups)], key=lambda size: abs(size - len(groups)))
        if count >= len(groups):
            return self if count == len(groups) else cut(count)
        while len(groups) > count:
            groups = merged(groups, neighbours(self.trial.log_joint, groups)[0])
        return self._replace(groups=groups, borne_out=1.0)

    def finished(self, growth: Growth, tol: float, max_iter: int) -> Trial:
        """On the rows of `growth`, within `tol` for each, unless a spike comes of that."""
        limits = Limits(tol * growth.block.weights.sum(), max_iter * self.is_maximum, True)
        finished = growth.resumed(self.trial, limits)
        is_kept = finished.sound or not self.trial.sound
        return finished if is_kept else growth.resumed(self.trial, limits._replace(max_iter=0))

    def ranked(self, fit: Fit, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For a fit with its components in this `order`: each one's group, numbered from the
        largest, and the groups' stability."""
        shares, group_of = fit.shares[np.argsort(order)], np.full(len(order), STRAY)
        by_size = np.argsort([-shares[list(group)].sum() for group in self.groups], kind="stable")
        for number, place in enumerate(by_size):
            group_of[list(self.groups[place])] = number
        stability = (
            np.ones(1) if self.replicates is None else self.replicates.stability(self.groups)
        )
        return group_of[order], np.minimum(stability, self.borne_out)[by_size]


def check_count(count: int, most: int, n_rows: int) -> None:
    """Of the segments that were asked for."""
    if count > (most := min(most, MOST_SEGMENTS)):
        limit = f"can be cut into at most {most} groups" if most > 1 else "are too few to cut"
        problem = f"{counted(n_rows, 'distinct row')} {limit}. "
        raise ValueError(Text(problem, "Lower ", Setting("n_groups"), "."))


def candidates(attempts: Sequence[BaseAttempt], own: BaseAttempt, kept: Trial) -> pd.DataFrame:
    """The trial that was kept, of its `own` attempt, and the best of each other size.

    `criterion` has the surcharge.
    """
    others = [(each, t) for each in attempts for t in each.growth.trials if t.size != kept.size]
    table = pd.DataFrame(
        {
            "n_components": trial.size,
            "kind": attempt.kind_of(trial),
            "bic": -2 * (trial.score + attempt.to_units),
            "criterion": -2 * (trial.merit + attempt.to_units),
            "chosen": trial is kept,
        }
        for attempt, trial in [(own, kept), *others]
        if trial is kept or trial.sound
    )
    best = table.sort_values(["n_components", "criterion"]).drop_duplicates("n_components")
    return best.reset_index(drop=True)


def on_grouping(group_of: np.ndarray, why: str) -> Iterator[str]:
    """Sentences on the components that were joined, and on those of strays."""
    kept, n_groups = int((group_of != STRAY).sum()), group_of.max() + 1
    if kept > n_groups:
        yield f"These make {counted(n_groups, 'group')}, since {why}."
    if n_tiny := len(group_of) - kept:
        yield f"The rows of {counted(n_tiny, 'tiny component')} count as strays."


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
