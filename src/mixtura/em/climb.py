"""The EM driver: one pass serves a whole stack of runs, and a kernel steers each of them."""

import itertools
import sys
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mixtura import _nested
from mixtura._kernels.climb import (
    FAR,
    HERE,
    NOTHING,
    RING,
    SETTLING,
    START,
    STATE,
    Rules,
    advance,
    lines_for,
)
from mixtura.data.packing import dense
from mixtura.em.model import Pair
from mixtura.em.objective import Objective, in_stacks

HALVINGS = 12
MOST_REMEMBERED = 2**14  # parameters; larger models follow paths only, to spare memory
_FACTS = "updates", "log_likelihood", "converged", "stuck", "abandoned"


class Limits(NamedTuple):
    tol: float
    max_iter: int
    accelerate: bool
    needed: float = -np.inf  # a run gives up if its pace cannot take it this high in time
    patience: float = np.inf  # how many more gains like the last one it counts on, at most


@dataclass(frozen=True)
class Run:
    """Where one start has got to."""

    params: Pair
    history: np.ndarray = field(default_factory=lambda: np.empty(0))  # of the objective
    log_likelihood: float = -np.inf
    converged: bool = False
    stuck: bool = False  # an update lowered the objective by more than rounding can explain
    abandoned: bool = False  # it could not get as high as was needed

    @property
    def value(self) -> float:
        return float(self.history[-1])

    @property
    def pace(self) -> float:
        """The gain of its last two updates."""
        return self.value - float(self.history[-3:][0]) if self.value > -np.inf else 0.0

    @property
    def n_iter(self) -> int:
        return max(len(self.history) - 1, 0)


def climb(objective: Objective, runs: list[Run], limits: Limits) -> list[Run]:
    """Continue each run until it is within `tol` of its maximum, or has had `max_iter` updates."""

    def is_due(run: Run) -> bool:
        return run.n_iter < limits.max_iter or not len(run.history)

    if not (todo := list(filter(is_due, runs))):
        return runs
    with np.errstate(all="ignore"):
        stacks = [_climb(objective, stack, limits) for stack in in_stacks(todo, runs[0].params)]
    climbed = itertools.chain.from_iterable(stacks)
    return [next(climbed) if is_due(run) else run for run in runs]


def _climb(objective: Objective, runs: list[Run], limits: Limits) -> list[Run]:
    params = _nested.stack([run.params for run in runs])
    if limits.max_iter == 0:
        point = objective.at(params)
        found = zip(runs, point.value, point.log_likelihood.tolist(), strict=True)
        return [Run(run.params, np.array([value]), total) for run, value, total in found]
    model, rules = objective.model, _rules(objective, limits)
    asked = dense(_nested.flatten(params))
    (count, size), nested = asked.shape, _nested.unflattener(runs[0].params)
    remembers = rules.accelerate and limits.max_iter > SETTLING and size <= MOST_REMEMBERED
    states, phases = np.zeros(count, STATE), np.full(count, START)
    states["earlier"] = [run.n_iter for run in runs]
    lines = np.empty((count * lines_for(remembers), size))
    work, history = np.empty((lines_for(remembers) - RING, size)), np.empty((count, 16))
    unfinished = True
    for passes in itertools.count():
        if passes == history.shape[1]:
            history = np.hstack([history, history])
        try:
            answer = _answer(objective, params, updating=unfinished)
        except ValueError:
            if model.family.stacks or not (leaping := phases[:count] >= FAR).any():
                raise
            # A user's family refused a far point, so the leaps fail.
            here = lines[HERE :: lines_for(remembers)][states["asked"] != NOTHING]
            asked[leaping] = here[leaping]
            answer = _answer(objective, nested(asked), updating=True)
            answer[0][leaping] = -np.inf
        count, far, unfinished = advance(
            rules, states, lines, work, history, asked, phases, *answer
        )
        if not count:
            break
        asked = asked[:count]
        if far:
            own = slice(None) if far == count else phases[:count] == FAR
            params = model.repair(nested(asked[own]))
            asked[own] = _nested.flatten(params)
        if far < count:
            params = nested(asked)
    ended = _nested.unstack(nested(lines[HERE :: lines_for(remembers)]))
    facts = (states[name].tolist() for name in _FACTS)
    return [
        Run(params, np.concatenate([run.history[:-1], values[: updates + 1]]), *own)
        for run, params, values, updates, *own in zip(runs, ended, history, *facts, strict=True)
    ]


def _answer(
    objective: Objective, params: Pair, *, updating: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What runs are told: the objective, the log-likelihood, and the update if any needs it."""
    point = objective.at(params)
    updated = objective.model.update(params, point.stats) if updating else params
    return point.value, point.log_likelihood, dense(_nested.flatten(updated))


def _rules(objective: Objective, limits: Limits) -> Rules:
    model = objective.model
    return Rules(
        float(limits.tol),
        min(int(limits.max_iter), sys.maxsize),
        float(limits.needed),
        float(limits.patience),
        HALVINGS if model.newton else 0,
        bool(limits.accelerate and model.family.monotone),
        bool(model.family.monotone),
        float(objective.weight + model.family.cancelling_ / 10),
    )
