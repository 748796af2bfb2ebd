"""Where each run of EM goes next, and when it stops. No run's objective ever falls.

The model stays outside: a run asks for some parameters, and is told their objective and their
update. A cycle is one update, halved while it falls, and then a leap. The far point of a leap only
supplies responsibilities. What is kept comes from an update, and so is always a valid model.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mixtura._kernels.compile import borrowing, compact, piece
from mixtura._kernels.leap import MEMORY, along_path, to_fixed_point

SETTLING = 6  # updates, before which earlier ones say little of the next
SLOWEST_RATE = 1 - 1e-4  # what is assumed while the gains do not shrink, as on a plateau
ROUNDING = 1e-14  # of an objective's magnitude
LOWEST = -np.finfo(float).max

# What a run has asked for.
START, STEP, FAR, LANDING, NOTHING = range(5)
# Its lines of parameters: where it stands, the update of that, where the cycle began, the far
# point, what it asks for, and then the ring of updates that it remembers.
HERE, NEXT, BASE, GUESS, ASKED, RING = range(6)

State = Any  # a record of this type:
STATE = np.dtype(
    [
        ("asked", np.intp),
        ("earlier", np.intp),  # updates before this climb
        ("updates", np.intp),
        ("halvings", np.intp),  # of this cycle's update
        ("remembered", np.intp),
        ("value", float),
        ("log_likelihood", float),
        ("base", float),  # the value where the cycle began
        ("fall", float),  # of an update that had to be undone
        ("step_gain", float),
        ("last_gain", float),
        ("length", float),  # of this path
        ("longest", float),  # so far: about 1 / (1 - rate) in EM's slowest direction
        ("limit", float),  # on the next
        ("from_memory", bool),  # whether the next guess is Anderson's
        ("passed", bool),  # the far point had a likelihood
        ("was_near", bool),
        ("converged", bool),
        ("stuck", bool),
        ("abandoned", bool),
    ],
    align=True,
)


class Rules(NamedTuple):
    tol: float
    max_iter: int
    needed: float
    patience: float
    halvings: int
    accelerate: bool
    monotone: bool
    magnitude: float  # of what is summed in the objective, beside the sum itself


def lines_for(remembers: bool) -> int:
    return RING + 2 * MEMORY * remembers


@borrowing
@compact
def advance(
    rules: Rules,
    states: np.ndarray,
    lines: np.ndarray,
    work: np.ndarray,
    history: np.ndarray,
    asked: np.ndarray,
    phases: np.ndarray,
    value: np.ndarray,
    log_likelihood: np.ndarray,
    updated: np.ndarray,
) -> tuple[int, int, bool]:
    """Tell the runs that are climbing what a pass found, and list what they ask for next.

    Shapes: states (S,), lines (S · lines of a run, P), history (S, room). The others have a line
    for each run that is climbing, in order. Returns how many go on, how many of those ask for a far
    point, and whether any may need the update of what it asks for.
    """
    told = going = far = 0
    unfinished, size = False, len(lines) // len(states)
    for run in range(len(states)):
        state, at = states[run], run * size
        if state.asked == NOTHING:
            continue
        _copy(asked, told, lines, at + ASKED)
        if _keeps(rules, state, value[told]):
            _copy(asked, told, lines, at + HERE)
            _copy(updated, told, lines, at + NEXT)
            kept = value[told]
        else:
            kept = state.value
        if state.asked == FAR:
            _copy(asked, told, lines, at + GUESS)
            _copy(updated, told, lines, at + ASKED)
            state.asked, state.passed = LANDING, value[told] > -math.inf
        else:
            _move_on(rules, state, lines, at, size > RING, work, value[told], log_likelihood[told])
            history[run, state.updates] = kept
        told += 1
        if state.asked != NOTHING:
            _copy(lines, at + ASKED, asked, going)
            phases[going] = state.asked
            going, far = going + 1, far + (state.asked == FAR)
            unfinished |= state.asked == FAR or _left(rules, state) > 1
    return going, far, unfinished


@piece
def _copy(source: np.ndarray, line: int, target: np.ndarray, to: int) -> None:
    for j in range(source.shape[1]):
        target[np.uint64(to), j] = source[np.uint64(line), j]


@piece
def _left(rules: Rules, state: State) -> int:
    return rules.max_iter - state.earlier - state.updates


@piece
def _noise(rules: Rules, state: State) -> float:
    """The change in the objective that rounding alone could make."""
    return ROUNDING * (abs(state.base) + rules.magnitude)


@piece
def _keeps(rules: Rules, state: State, value: float) -> bool:
    if state.asked == STEP:
        return value >= (state.base - _noise(rules, state) if rules.monotone else LOWEST)
    return state.asked == START or (
        state.asked == LANDING and state.passed and value >= state.value
    )


@piece
def _move_on(
    rules: Rules,
    state: State,
    lines: np.ndarray,
    at: int,
    remembers: bool,
    work: np.ndarray,
    value: float,
    log_likelihood: float,
) -> None:
    kept, phase = _keeps(rules, state, value), state.asked
    if phase == STEP and not kept and state.halvings < rules.halvings:
        for j in range(lines.shape[1]):
            lines[at + ASKED, j] = (lines[at + HERE, j] + lines[at + ASKED, j]) / 2
        state.halvings += 1
        return
    if phase == LANDING:
        if state.remembered:
            _remember(state, lines, at, GUESS if kept else BASE, HERE)
        _adapt(state, kept, value)
    if kept:
        state.value, state.log_likelihood = value, log_likelihood
    if phase == START:
        state.longest, state.limit = 1.0, 4.0
    else:
        state.updates += 1
    if phase == STEP:
        state.fall, state.halvings = (0.0, state.halvings) if kept else (state.base - value, 0)
        state.step_gain = abs(state.value - state.base)
        if rules.accelerate and _left(rules, state) > 0 and state.step_gain > _noise(rules, state):
            _leap(state, lines, at, remembers, work)
            return
    if phase != START and _stops(rules, state):
        state.asked = NOTHING
        return
    _copy(lines, at + HERE, lines, at + BASE)
    _copy(lines, at + NEXT, lines, at + ASKED)
    state.asked, state.base, state.halvings = STEP, state.value, 0


@piece
def _leap(state: State, lines: np.ndarray, at: int, remembers: bool, work: np.ndarray) -> None:
    state.asked = FAR
    state.length = along_path(lines, at + BASE, at + HERE, at + NEXT, state.limit, at + ASKED)
    if remembers and state.earlier + state.updates >= SETTLING:
        for before, after in ((BASE, HERE), (HERE, NEXT)):
            _remember(state, lines, at, before, after)
    if state.from_memory:
        to_fixed_point(lines, at + RING, state.remembered, work, at + ASKED)


@piece
def _remember(state: State, lines: np.ndarray, at: int, before: int, after: int) -> None:
    slot = at + RING + 2 * (state.remembered % MEMORY)
    _copy(lines, at + before, lines, slot)
    _copy(lines, at + after, lines, slot + 1)
    state.remembered += 1


@piece
def _adapt(state: State, higher: bool, landed: float) -> None:
    """A path that earns little more than two plain updates hands over to the memory."""
    paid = landed - state.value > 3 * (state.value - state.base)
    if not state.from_memory and higher:
        state.longest = max(state.longest, state.length)
        state.limit = max(state.limit, 4 * state.length)
    elif not state.from_memory:
        state.limit = max(state.length / 4, 1.0)
    state.from_memory = higher and state.remembered > 0 and (state.from_memory or not paid)


@piece
def _stops(rules: Rules, state: State) -> bool:
    """The gains still to come are a geometric series. One small gain proves nothing, so the
    estimate must be small in two cycles running."""
    gain, noise = abs(state.value - state.base), _noise(rules, state)
    rate = gain / state.last_gain
    to_come = gain / (1 - (rate if rate < SLOWEST_RATE else SLOWEST_RATE))
    whole = state.halvings == 0
    near = whole and to_come < rules.tol and state.step_gain * state.longest < rules.tol
    level = whole and gain <= noise
    state.stuck = not state.fall <= max(1e6 * noise, rules.tol)
    state.converged = ((near and state.was_near) or level) and not state.stuck and rules.tol > 0
    state.last_gain, state.was_near = gain, near
    hoped = gain * min(float(_left(rules, state)), rules.patience)
    state.abandoned = state.log_likelihood + hoped < rules.needed and not state.converged
    return state.converged or state.stuck or state.abandoned or _left(rules, state) <= 0
