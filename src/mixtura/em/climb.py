"""The EM driver: a stack of runs climbs in step, and no run's objective ever falls."""

from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from mixtura import _nested
from mixtura.em.leap import Pace, leap
from mixtura.em.model import Pair
from mixtura.em.objective import Objective, Point, in_stacks

HALVINGS = 12
SETTLING = 6  # updates, before which earlier ones say little of the next
SLOWEST_RATE = 1 - 1e-4  # what is assumed while the gains do not shrink, as on a plateau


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
    def n_iter(self) -> int:
        return max(len(self.history) - 1, 0)


def climb(objective: Objective, runs: list[Run], limits: Limits) -> list[Run]:
    """Continue each run until it is within `tol` of its maximum, or has had `max_iter` updates."""

    def is_due(run: Run) -> bool:
        return run.n_iter < limits.max_iter or not len(run.history)

    todo = list(filter(is_due, runs))
    with np.errstate(all="ignore"):
        stacks = [_climb(objective, stack, limits) for stack in in_stacks(todo, runs[0].params)]
    climbed = chain.from_iterable(stacks)
    return [next(climbed) if is_due(run) else run for run in runs]


def _climb(objective: Objective, runs: list[Run], limits: Limits) -> list[Run]:
    count = len(runs)
    point = objective.at(_nested.stack([run.params for run in runs]))
    if limits.max_iter == 0:
        found = zip(runs, point.value, point.log_likelihood.tolist(), strict=True)
        return [Run(run.params, np.array([value]), total) for run, value, total in found]
    active, pace = np.arange(count), Pace.at_rest(count)
    last_gain, was_near = np.zeros(count), np.zeros(count, bool)
    accelerate = limits.accelerate and objective.model.family.monotone
    trail, finished = [point.value], list(runs)
    earlier = np.array([run.n_iter for run in runs])
    settled = earlier.min()

    def record(values: np.ndarray) -> None:
        trail.append(np.empty(count))
        trail[-1][active] = values

    def may_go_on() -> np.ndarray:
        return earlier[active] + len(trail) <= limits.max_iter

    while len(active):
        noise = objective.noise(point.value)
        stepped, shortened, fall = _step(objective, point, noise)
        record(stepped.value)
        step_gain = np.abs(stepped.value - point.value)
        reached = stepped
        if accelerate and may_go_on().all() and (step_gain > noise).any():
            reached, pace = leap(objective, point, stepped, pace, settled + len(trail) > SETTLING)
            record(reached.value)

        # The gains still to come are a geometric series. One small gain proves nothing, so the
        # estimate must be small in two cycles running.
        gain = np.abs(reached.value - point.value)
        rate = np.fmin(gain / last_gain, SLOWEST_RATE)
        near = (np.maximum(gain / (1 - rate), step_gain * pace.longest) < limits.tol) & ~shortened
        stuck = ~(fall <= np.maximum(1e6 * noise, limits.tol))
        level = (gain <= noise) & ~shortened
        converged = ((near & was_near) | level) & ~stuck & (limits.tol > 0)
        point, last_gain, was_near = reached, gain, near

        left = limits.max_iter - earlier[active] - (len(trail) - 1)
        hopeless = point.log_likelihood + gain * np.minimum(left, limits.patience) < limits.needed
        done = converged | stuck | hopeless | ~may_go_on()
        if done.any():
            history = np.array(trail)
            ended = _nested.unstack(_nested.take(point.params, done))
            facts = point.log_likelihood, converged, stuck, hopeless & ~converged
            for run, params, *own in zip(
                active[done].tolist(), ended, *(fact[done].tolist() for fact in facts), strict=True
            ):
                past = np.concatenate([runs[run].history[:-1], history[:, run]])
                finished[run] = Run(params, past, *own)
            if done.all():
                break
            state = active, point, pace, last_gain, was_near
            active, point, pace, last_gain, was_near = _nested.take(state, ~done)
    return finished


def _step(
    objective: Objective, point: Point, noise: np.ndarray
) -> tuple[Point, np.ndarray, np.ndarray]:
    """One update, halved until it does not fall.

    Also returns which runs were shortened, and the fall of those that had to stay where they were.
    """
    model = objective.model
    new = objective.at(model.update(point.params, point.stats))
    lowest = point.value - noise if model.family.monotone else -np.finfo(float).max
    fell = overshot = ~(new.value >= lowest)
    for _ in range(HALVINGS if model.newton else 0):
        if not fell.any():
            break
        ends = _nested.take((point.params, new.params), fell)
        halfway = _nested.each(lambda old, far: (old + far) / 2, *ends)
        new = _nested.put(new, fell, objective.at(halfway))
        fell = ~(new.value >= lowest)
    return (
        _nested.choose(~fell, new, point),
        overshot & ~fell,
        np.where(fell, point.value - new.value, 0),
    )
