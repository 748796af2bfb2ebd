"""The EM driver: a stack of runs climbs in step, and no run's objective ever falls."""

from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from mixtura import _nested
from mixtura.em.model import Pair
from mixtura.em.objective import Objective, Point

ROUNDING = 1e-14  # of the objective, relative to its size
HALVINGS = 12
SLOWEST_RATE = 1 - 1e-4  # what is assumed while the gains do not shrink, as on a plateau
STACK_CELLS = 2**16  # parameters that climb together


class Limits(NamedTuple):
    tol: float
    max_iter: int
    accelerate: bool


@dataclass(frozen=True)
class Run:
    """Where one start has got to."""

    params: Pair
    history: np.ndarray = field(default_factory=lambda: np.empty(0))  # of the objective
    log_likelihood: float = -np.inf
    converged: bool = False
    stuck: bool = False  # an update lowered the objective by more than rounding can explain

    @property
    def value(self) -> float:
        return float(self.history[-1])

    @property
    def n_iter(self) -> int:
        return max(len(self.history) - 1, 0)


def climb(objective: Objective, runs: list[Run], limits: Limits) -> list[Run]:
    """Continue each run until it is within `tol` of its maximum, or has had `max_iter` updates."""
    todo = [run for run in runs if run.n_iter < limits.max_iter]
    size = max(2, STACK_CELLS // _nested.flatten(runs[0].params).size)
    with np.errstate(all="ignore"):
        stacks = [
            _climb(objective, todo[at : at + size], limits) for at in range(0, len(todo), size)
        ]
    climbed = chain.from_iterable(stacks)
    return [next(climbed) if run.n_iter < limits.max_iter else run for run in runs]


class _Pace(NamedTuple):
    """What each run remembers from one cycle to the next."""

    run: np.ndarray
    gain: np.ndarray
    was_near: np.ndarray
    longest: np.ndarray  # leap so far: about 1 / (1 - rate) in EM's slowest direction
    limit: np.ndarray  # on the next leap


def _climb(objective: Objective, runs: list[Run], limits: Limits) -> list[Run]:
    count = len(runs)
    point = objective.at(_nested.stack([run.params for run in runs]))
    pace = _Pace(
        np.arange(count),
        np.zeros(count),
        np.zeros(count, bool),
        np.ones(count),
        np.full(count, 4.0),
    )
    accelerate = limits.accelerate and objective.model.family.monotone
    trail, finished = [point.value], list(runs)
    earlier = np.array([run.n_iter for run in runs])

    def record(values: np.ndarray) -> None:
        trail.append(np.empty(count))
        trail[-1][pace.run] = values

    def spare(updates: int) -> np.ndarray:
        return earlier[pace.run] + len(trail) - 1 + updates <= limits.max_iter

    while len(pace.run):
        noise = ROUNDING * (np.abs(point.value) + objective.weight)
        stepped, shortened, fall = _step(objective, point, noise)
        record(stepped.value)
        step_gain = np.abs(stepped.value - point.value)
        reached = stepped
        if accelerate and spare(2).all() and (step_gain > noise).any():
            reached, pace = _leap(objective, point, stepped, pace)
            record(stepped.value)
            record(reached.value)

        # The gains still to come are a geometric series. One small gain proves nothing, so the
        # estimate must be small in two cycles running.
        gain = np.abs(reached.value - point.value)
        rate = np.fmin(gain / pace.gain, SLOWEST_RATE)
        near = (np.maximum(gain / (1 - rate), step_gain * pace.longest) < limits.tol) & ~shortened
        stuck = ~(fall <= np.maximum(1e6 * noise, limits.tol))
        converged = (
            ((near & pace.was_near) | ((gain <= noise) & ~shortened)) & ~stuck & (limits.tol > 0)
        )
        point, pace = reached, pace._replace(gain=gain, was_near=near)

        done = converged | stuck | ~spare(1)
        if done.any():
            history = np.array(trail)
            for at, run in zip(np.flatnonzero(done), pace.run[done], strict=True):
                finished[run] = Run(
                    _nested.each(np.copy, _nested.take(point.params, at)),
                    np.concatenate([runs[run].history[:-1], history[:, run]]),
                    float(point.log_likelihood[at]),
                    bool(converged[at]),
                    bool(stuck[at]),
                )
            point, pace = _nested.take((point, pace), ~done)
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


def _leap(objective: Objective, start: Point, stepped: Point, pace: _Pace) -> tuple[Point, _Pace]:
    """SQUAREM (Varadhan and Roland, 2008): extrapolate two updates, and settle with a third.

    The far point only supplies responsibilities. What is kept comes from an update, so it is
    always a valid model, and it is kept only if it is higher.
    """
    model = objective.model
    path = start.params, stepped.params, model.update(stepped.params, stepped.stats)
    first, second, third = map(_nested.flatten, path)
    velocity, bend = second - first, third - 2 * second + first
    unit = 1 + np.abs(second)  # relative change for large entries, lest they alone set the length
    ideal = np.linalg.norm(velocity / unit, axis=1) / np.linalg.norm(bend / unit, axis=1)
    length = np.fmin(np.fmax(ideal, 1), pace.limit)
    far = first + 2 * length[:, None] * velocity + length[:, None] ** 2 * bend
    try:
        passing = objective.at(model.repair(_nested.unflatten(far, _nested.take(start.params, 0))))
        landed = objective.at(model.update(passing.params, passing.stats))
    except ValueError:
        if model.family.stacks:
            raise
        return stepped, pace._replace(limit=np.maximum(length / 4, 1))  # a user's family refused it
    higher = (landed.value >= stepped.value) & (passing.value > -np.inf)
    limit = np.where(higher, np.maximum(pace.limit, 4 * length), np.maximum(length / 4, 1))
    longest = np.where(higher, np.maximum(pace.longest, length), pace.longest)
    return _nested.choose(higher, landed, stepped), pace._replace(limit=limit, longest=longest)
