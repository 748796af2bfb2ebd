"""Acceleration: guesses at where EM is heading.

SQUAREM (Varadhan and Roland, 2008) follows one bending path, and gets off plateaus. Anderson's
method (1965) solves for the fixed point from several earlier updates, and so near a maximum it
deals with many slow directions at once; but it is drawn to saddles too.

Parameters are lines of one array, `lines`, and are passed by their number.
"""

import math

import numpy as np

from mixtura._kernels.compile import piece

MEMORY = 8  # updates, each a line from before it and a line from after it
DEPENDENT = 1e-13  # the share of its square that earlier updates leave of one that adds nothing


@piece
def _unit(value: float) -> float:
    """Changes count relatively in large entries, lest those alone set the course."""
    return 1 + abs(value)


@piece
def along_path(
    lines: np.ndarray, first: int, second: int, third: int, limit: float, far: int
) -> float:
    """Extend the path of two updates to `far`, by a length up to `limit` that is returned."""
    speed = turn = 0.0
    for j in range(lines.shape[1]):
        velocity, unit = lines[second, j] - lines[first, j], _unit(lines[second, j])
        bend = lines[third, j] - lines[second, j] - velocity
        speed += velocity / unit * (velocity / unit)
        turn += bend / unit * (bend / unit)
    length = math.sqrt(speed / turn)
    length = limit if length > limit else length if length > 1 else 1.0
    for j in range(lines.shape[1]):
        velocity = lines[second, j] - lines[first, j]
        bend = lines[third, j] - lines[second, j] - velocity
        lines[far, j] = lines[first, j] + length * (2 * velocity + length * bend)
    return length


@piece
def to_fixed_point(lines: np.ndarray, memory: int, count: int, work: np.ndarray, far: int) -> None:
    """Write to `far` the blend of the latest updates that, if EM were linear, it would move least.

    The ring at `memory` has been given `count` updates. In `work` (2 · MEMORY, parameters), each
    one's move and end are contrasted with the newest's, and made orthogonal by Gram and Schmidt.
    """
    kept, newest = count if count < MEMORY else MEMORY, memory + 2 * ((count - 1) % MEMORY)
    for age in range(kept):
        before = memory + 2 * ((count - 1 - age) % MEMORY)
        for j in range(lines.shape[1]):
            move = (lines[before + 1, j] - lines[before, j]) / _unit(lines[newest, j])
            work[2 * age, j] = move - work[0, j] if age else move
            work[2 * age + 1, j] = lines[before + 1, j] - (work[1, j] if age else 0.0)
    for own in range(2, 2 * kept, 2):
        whole = _dot(work, own, own)
        for earlier in range(2, own, 2):
            _project_out(work, own, earlier)
        left = _dot(work, own, own)
        scale = 1 / math.sqrt(left) if left > DEPENDENT * whole else 0.0
        for j in range(lines.shape[1]):
            work[own, j] *= scale
            work[own + 1, j] *= scale
    for own in range(2, 2 * kept, 2):
        _project_out(work, 0, own)
    for j in range(lines.shape[1]):
        lines[far, j] = work[1, j]


@piece
def _dot(work: np.ndarray, first: int, second: int) -> float:
    product = 0.0
    for j in range(work.shape[1]):
        product += work[first, j] * work[second, j]
    return product


@piece
def _project_out(work: np.ndarray, own: int, direction: int) -> None:
    """Take a unit `direction` out of one move, and as much of its end out of that move's."""
    share = _dot(work, own, direction)
    for j in range(work.shape[1]):
        work[own, j] -= share * work[direction, j]
        work[own + 1, j] -= share * work[direction + 1, j]
