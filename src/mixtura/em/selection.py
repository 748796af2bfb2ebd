"""From a table to one fit: search each candidate on a sample, finish it on all rows, and choose."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from mixtura._progress import progress
from mixtura._text import suggestion
from mixtura._threads import Workers
from mixtura.data.block import Block
from mixtura.data.clumps import clumps, with_clumps
from mixtura.data.dataset import Dataset
from mixtura.data.sample import draw
from mixtura.em.candidate import Candidate, Stage, criteria
from mixtura.em.climb import Limits, Run
from mixtura.em.model import Model, Pair
from mixtura.em.objective import Objective
from mixtura.em.plan import Plan
from mixtura.em.search import Maximum
from mixtura.em.search_rows import Sample
from mixtura.em.spikes import Verdict
from mixtura.em.starts import Geometry
from mixtura.em.sweep import sweep

SAMPLE_ROWS = 4096
ROWS_PER_COEFFICIENT = 10
MIDDLE_FACTOR = 32  # a very large table has a second sample, this much larger, before all its rows
RACE_TOL, RACE_UPDATES = 0.1, 20  # enough to tell candidates apart


@dataclass(frozen=True)
class Selection:
    candidates: list[Candidate]  # by model, then by size
    chosen: Candidate
    objective: Objective  # the chosen model's, on all the rows


def select(models: Sequence[Model], data: Dataset, plan: Plan, workers: Workers) -> Selection:
    """The best sound fit by the criterion, among bound `models` with any of the planned sizes."""
    columns = reduce(np.union1d, (model.columns for model in models))

    size = max(SAMPLE_ROWS, ROWS_PER_COEFFICIENT * max(plan.sizes) * (len(columns) + 1))
    complete = data.totals.n_rows <= 2 * size
    searches_a_draw = not complete and plan.init is None and max(plan.sizes) > 1
    huge = searches_a_draw and data.totals.n_rows > 16 * MIDDLE_FACTOR * size
    found = clumps(data, plan.seed, columns) if searches_a_draw else []
    block = draw(data, data.totals.n_rows if complete else size, plan.seed, columns)
    block, clumped = with_clumps(block, found)
    middle = draw(data, MIDDLE_FACTOR * size, plan.seed + 1, columns) if huge else None

    def sample(model: Model, rows: Block) -> Sample:
        return Sample(model, rows, data.totals, complete, workers, max(plan.sizes))

    samples = [sample(model, block) for model in models]
    with progress("Searching", 2 * len(models) * len(plan.sizes), show=plan.verbose) as advance:
        if plan.init is None:
            grid = sweep(samples, Geometry(block, data.schema, columns, clumped), plan, advance)
        else:
            grid = [[_from_given_start(each, plan)] for each in samples]
        # One at a time, since each holds all the rows as its model reads them.
        finished = (
            _finish(
                row,
                None if middle is None else sample(model, middle),
                data,
                plan,
                searches_a_draw,
                advance,
            )
            for model, row in zip(models, grid, strict=True)
        )
        best = min(finished, key=lambda own: _merit(own.chosen, plan))
    return replace(best, candidates=[candidate for row in grid for candidate in row])


def _merit(candidate: Candidate, plan: Plan) -> tuple[bool, bool, float]:
    verdict = candidate.best.verdict
    return (
        not verdict.sound,
        candidate.dropped,
        candidate.scores[plan.criterion] + 2 * verdict.excess,
    )


def _needed_to_win(candidate: Candidate, finished: list[Candidate], plan: Plan) -> float:
    """The log-likelihood below which it loses to a sound candidate that is finished."""
    scores = [each.scores[plan.criterion] for each in finished if each.best.verdict.sound]
    weight = candidate.sample.objective.weight
    penalty = criteria(0, candidate.n_parameters, weight, 0)[plan.criterion]
    return (penalty - min(scores, default=np.inf)) / 2


def _finish(
    candidates: list[Candidate],
    middle: Sample | None,
    data: Dataset,
    plan: Plan,
    searched_a_draw: bool,
    advance: Callable[[], None],
) -> Selection:
    """Finish one model's sizes on the sample if that is all the rows, or else race on all."""
    sample, huge = candidates[0].sample, middle is not None
    earlier = []
    if middle is not None:
        earlier = [Stage(middle.objective, _rough(plan.limits, middle.unit, 4 * RACE_UPDATES))]
    objective = sample.objective if sample.complete else Objective.on(sample.model, data)
    # Only one run leaves the middle stage, so a lone candidate then has no rival.
    races = searched_a_draw and not (huge and len(candidates) == 1)
    unit = min(1.0, data.totals.weight / data.totals.n_rows)
    limits = _rough(plan.limits, unit, RACE_UPDATES) if races else plan.limits
    for done, candidate in enumerate(candidates):
        if huge:  # passes are dear, and a component too many would creep on for all of the race
            limits = limits._replace(needed=_needed_to_win(candidate, candidates[:done], plan))
        candidate.finish([*earlier, Stage(objective, limits)])
        advance()

    def leader() -> Candidate:
        return min(candidates, key=lambda each: _merit(each, plan))

    polished: list[Candidate] = []
    while (chosen := leader()) not in polished and races and not chosen.dropped:
        chosen.polish(Stage(objective, plan.limits))
        polished.append(chosen)
    return Selection(candidates, leader(), objective)


def _rough(limits: Limits, unit: float, updates: int) -> Limits:
    """For a race, on rows that each count as `unit`."""
    return limits._replace(
        tol=max(RACE_TOL * unit, limits.tol), max_iter=min(updates, limits.max_iter)
    )


def _from_given_start(sample: Sample, plan: Plan) -> Candidate:
    [size], model = plan.sizes, sample.model
    assert plan.init is not None
    start = plan.init if isinstance(plan.init, Pair) else _given_start(model, size, plan.init)
    given = Maximum(Run(start), Verdict(np.zeros(size, int), np.zeros(size)))
    return Candidate(sample, [given], 0, model.n_parameters(start))


def _given_start(model: Model, n_components: int, init: Mapping[str, Any]) -> Pair:
    neutral = model.initial(n_components)
    known = {
        "weights": np.empty(n_components),
        **model.gate.attributes(neutral.gate),
        **model.family.attributes(neutral.components),
    }
    given = {}
    for name, values in init.items():
        if name not in known:
            raise ValueError(
                f"init has the key {name!r}, which this model lacks. {suggestion(str(name), known)}"
            )
        shape, array = known[name].shape, np.array(values, dtype=float)
        fits = not array.ndim or array.squeeze().shape == known[name].squeeze().shape
        if not (fits and np.isfinite(array).all()):
            raise ValueError(
                f"init[{name!r}] must be finite numbers of shape {shape}, and its shape is "
                f"{array.shape}."
            )
        given[name] = array.reshape(shape) if array.ndim else np.full(shape, array)
    return Pair(
        model.gate.restore(neutral.gate, given), model.family.restore(neutral.components, given)
    )
