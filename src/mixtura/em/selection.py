"""From a table to one fit: search each candidate on a sample, finish it on all rows, and choose."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mixtura._progress import progress
from mixtura._text import suggestion
from mixtura._threads import Workers
from mixtura.data.dataset import Dataset
from mixtura.data.sample import draw
from mixtura.em.candidate import Candidate, Stage, criteria
from mixtura.em.climb import Limits, Run
from mixtura.em.model import Model, Pair
from mixtura.em.objective import Objective
from mixtura.em.plan import Plan
from mixtura.em.search import Maximum, Search
from mixtura.em.search_rows import Sample
from mixtura.em.spikes import Verdict
from mixtura.em.starts import Geometry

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
    with progress("Searching", 2 * len(models) * len(plan.sizes), show=plan.verbose) as advance:
        candidates, best = [], None
        for model in models:
            own = _select_size(model, data, plan, workers, advance)
            candidates += own.candidates
            if best is None or _merit(own.chosen, plan) < _merit(best.chosen, plan):
                best = own
    assert best is not None
    return Selection(candidates, best.chosen, best.objective)


def _merit(candidate: Candidate, plan: Plan) -> tuple[bool, float]:
    verdict = candidate.best.verdict
    return not verdict.sound, candidate.scores[plan.criterion] + 2 * verdict.excess


def _needed_to_win(candidate: Candidate, finished: list[Candidate], plan: Plan) -> float:
    """The log-likelihood below which it loses to a sound candidate that is finished."""
    scores = [each.scores[plan.criterion] for each in finished if each.best.verdict.sound]
    weight = candidate.sample.objective.weight
    penalty = criteria(0, candidate.n_parameters, weight, 0)[plan.criterion]
    return (penalty - min(scores, default=np.inf)) / 2


def _select_size(
    model: Model, data: Dataset, plan: Plan, workers: Workers, advance: Callable[[], None]
) -> Selection:
    """Search on a sample. Finish there if that is all the rows, or else race on all of them."""

    def sample_of(size: int, seed: int) -> Sample:
        complete = data.totals.n_rows <= 2 * size
        block = draw(data, data.totals.n_rows if complete else size, seed, model.columns)
        return Sample(model, block, data.totals, complete, workers, max(plan.sizes))

    size = max(SAMPLE_ROWS, ROWS_PER_COEFFICIENT * max(plan.sizes) * (len(model.columns) + 1))
    sample = sample_of(size, plan.seed)
    candidates = _search(sample, data, plan, advance)

    searched_a_draw = not sample.complete and plan.init is None and max(plan.sizes) > 1
    huge = searched_a_draw and data.totals.n_rows > 16 * MIDDLE_FACTOR * size
    earlier = []
    if huge:
        middle = sample_of(MIDDLE_FACTOR * size, plan.seed + 1)
        earlier = [Stage(middle.objective, _rough(plan.limits, middle.unit, 4 * RACE_UPDATES))]
    objective = sample.objective if sample.complete else Objective.on(model, data)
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
    while races and (chosen := leader()) not in polished:
        chosen.polish(Stage(objective, plan.limits))
        polished.append(chosen)
    return Selection(candidates, leader(), objective)


def _rough(limits: Limits, unit: float, updates: int) -> Limits:
    """For a race, on rows that each count as `unit`."""
    return limits._replace(
        tol=max(RACE_TOL * unit, limits.tol), max_iter=min(updates, limits.max_iter)
    )


def _search(
    sample: Sample, data: Dataset, plan: Plan, advance: Callable[[], None]
) -> list[Candidate]:
    if plan.init is not None:
        [size] = plan.sizes
        start = (
            plan.init
            if isinstance(plan.init, Pair)
            else _given_start(sample.model, size, plan.init)
        )
        return [
            Candidate(
                sample, [Maximum(Run(start), Verdict(np.zeros(size, int), np.zeros(size)))], 0
            )
        ]
    geometry = Geometry(sample.block, data.schema, sample.model.columns)
    candidates: list[Candidate] = []
    for size in plan.sizes:
        search = Search(
            sample, geometry, size, plan.limits, np.random.default_rng([plan.seed, size])
        )
        if size == 1 or plan.n_init is not None:
            search.run_starts(1 if size == 1 or plan.n_init is None else plan.n_init)
        else:
            follows = candidates and candidates[-1].n_components == size - 1
            search.run_thoroughly(candidates[-1].maxima[0].run.params if follows else None)
        candidates.append(Candidate(sample, search.maxima, search.n_starts))
        advance()
    return candidates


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
        if (array.ndim and array.squeeze().shape != known[name].squeeze().shape) or not np.isfinite(
            array
        ).all():
            raise ValueError(
                f"init[{name!r}] must be finite numbers of shape {shape}, and its shape is "
                f"{array.shape}."
            )
        given[name] = array.reshape(shape) if array.ndim else np.full(shape, array)
    return Pair(
        model.gate.restore(neutral.gate, given), model.family.restore(neutral.components, given)
    )
