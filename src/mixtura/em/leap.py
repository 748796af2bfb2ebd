"""Acceleration: guess where EM is heading, go there, and keep the result only if it is higher.

Two guesses take turns. SQUAREM (Varadhan and Roland, 2008) follows one bending path, and gets off
plateaus. Anderson's (1965) solves for the fixed point from several earlier updates, and so near a
maximum it deals with many slow directions at once; but it is drawn to saddles too.
"""

from typing import NamedTuple

import numpy as np

from mixtura import _nested
from mixtura.em.model import Pair
from mixtura.em.objective import Objective, Point
from mixtura.families.linalg import apply, solve

MEMORY = 8  # updates
MOST_REMEMBERED = 2**14  # parameters; larger models follow paths only, to spare memory


class Pace(NamedTuple):
    """What each run remembers from one leap to the next."""

    longest: np.ndarray  # path so far: about 1 / (1 - rate) in EM's slowest direction
    limit: np.ndarray  # on the next one
    use_memory: np.ndarray
    updates: np.ndarray | None  # (S, 2, updates, parameters): before and after, newest first

    @classmethod
    def at_rest(cls, count: int) -> "Pace":
        return cls(np.ones(count), np.full(count, 4.0), np.zeros(count, bool), None)


def leap(
    objective: Objective, start: Point, stepped: Point, pace: Pace, remember: bool
) -> tuple[Point, Pace]:
    """Two passes on from `stepped`, which is one update on from `start`.

    The far point only supplies responsibilities. What is kept comes from an update, and so is
    always a valid model.
    """
    model = objective.model
    far, length, updates = _guess(objective, start, stepped, pace, remember)
    try:
        passing = objective.at(far)
        landed = objective.at(model.update(passing.params, passing.stats))
    except ValueError:
        if model.family.stacks:
            raise
        passing = landed = start  # a user's family refused the far point
    higher = (landed.value >= stepped.value) & (passing.value > -np.inf)
    # A path that earns little more than two plain updates hands over to the memory.
    paid = higher & (landed.value - stepped.value > 3 * (stepped.value - start.value))
    along_path = ~pace.use_memory
    limit = np.where(higher, np.maximum(pace.limit, 4 * length), np.maximum(length / 4, 1))
    if updates is not None:
        ends = _nested.choose(higher, (far, landed.params), (start.params, stepped.params))
        before, after = map(_nested.flatten, ends)
        updates = _remember(updates, [before], [after])
    return _nested.choose(higher, landed, stepped), Pace(
        np.where(higher & along_path, np.maximum(pace.longest, length), pace.longest),
        np.where(along_path, limit, pace.limit),
        higher & ~(along_path & paid) & (updates is not None),
        updates,
    )


def _guess(
    objective: Objective, start: Point, stepped: Point, pace: Pace, remember: bool
) -> tuple[Pair, np.ndarray, np.ndarray | None]:
    """The far point, the length of the path, and the updates that are now known."""
    model = objective.model
    path = start.params, stepped.params, model.update(stepped.params, stepped.stats)
    first, second, third = map(_nested.flatten, path)
    unit = 1 + np.abs(second)  # relative change for large entries, lest they alone set the course
    velocity = second - first
    bend = third - second - velocity
    length = np.fmin(np.fmax(_norm(velocity / unit) / _norm(bend / unit), 1), pace.limit)
    far, updates = first + length[:, None] * (2 * velocity + length[:, None] * bend), None
    if remember and far.shape[1] <= MOST_REMEMBERED:
        updates = _remember(pace.updates, [second, first], [third, second])
        if pace.use_memory.any():
            far[pace.use_memory] = _fixed_point(updates[pace.use_memory], unit[pace.use_memory])
    return model.repair(_nested.unflatten(far, _nested.take(start.params, 0))), length, updates


def _norm(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(vectors, vectors))


def _remember(
    updates: np.ndarray | None, before: list[np.ndarray], after: list[np.ndarray]
) -> np.ndarray:
    new = np.array([before, after]).transpose(2, 0, 1, 3)
    kept = MEMORY - len(before)
    return new if updates is None else np.concatenate([new, updates[:, :, :kept]], axis=2)


def _fixed_point(updates: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """The blend of the updates that, if EM were linear, it would move least."""
    before, after = updates[:, 0], updates[:, 1]
    moves = (after - before) / unit[:, None]
    contrasts = moves[:, 1:] - moves[:, :1]
    blend = solve(contrasts @ contrasts.mT, -apply(contrasts, moves[:, 0]))
    return after[:, 0] + apply((after[:, 1:] - after[:, :1]).mT, blend)
