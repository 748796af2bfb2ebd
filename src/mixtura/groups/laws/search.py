"""The search for components, on each scale that the target may have."""

from dataclasses import replace

import numpy as np

from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.groups.grouping import Request
from mixtura.groups.growth import NEAR, Growth, best_of
from mixtura.groups.laws import subjects
from mixtura.groups.laws.attempt import LawAttempt, Problem
from mixtura.groups.laws.bends import Bends
from mixtura.groups.laws.borders import LawBorders
from mixtura.groups.laws.exact import is_exact
from mixtura.groups.laws.outcomes import Outcome, exact, outcomes
from mixtura.groups.laws.regressors import Regressors
from mixtura.groups.laws.terms import (
    SELECTING_ROWS,
    Terms,
    choose_terms,
    reconsidered,
    united,
    with_parallels,
    with_shared_levels,
    with_zeros,
)
from mixtura.groups.laws.units import in_unit, unit_of
from mixtura.groups.pool import SEARCHED_ROWS, witnesses

MOST_COMPONENTS, ROWS_PER_COMPONENT = 8, 12
MOST_SPARE = 2  # components that only mend the shape of others
SEARCHED_CELLS = 30_000  # rows by terms, unless that leaves fewer than half the usual rows
FEWEST_SUBJECTS = 60  # in the search, unless that takes too many rows
EFFECT_SUBJECTS, EFFECT_ROWS = 400, 8_000  # in a search with random effects, at most
LARGE_COUNT = 10  # a median from which random effects matter more than the shape of counts
HOPELESS, BEHIND = 0.3, 0.05  # for each row: a scale so far behind with one law, or two, is dropped


def searched(
    pool: Block, order: list[int], data: Dataset, classes: tuple[str, ...], request: Request
) -> list[LawAttempt]:
    """An attempt for each scale, and then those with terms chosen in the light of components."""
    attempts, is_searched = _begun(pool, order, data, classes, request)
    if not is_searched:
        return attempts
    n_rows, n_units = len(attempts[0].searched), len(attempts[0].growth.block.units)
    most = max(min(MOST_COMPONENTS, n_rows // ROWS_PER_COMPONENT, n_units // 4), 1)
    racing = _within(attempts, HOPELESS * n_rows)
    for place, each in enumerate(racing):
        each.growth.grow(min(2, most), advance=request.advance)
        attempts += (again := _reconsidered(each, order, request.seed))
        racing[place] = best_of([each, *again])
    for each in _within(racing, BEHIND * n_rows):
        each.growth.grow(min(3, most), advance=request.advance)
    grow(leader := best_of(racing), leader.growth, most, request)
    has_laws = len(LawBorders(leader, leader.growth.best()).cores()) > 1
    if has_laws or leader.growth.best().size > 2:
        attempts += _reconsidered(leader, order, request.seed, is_last=has_laws)
        if (better := best_of(attempts)).merit > leader.merit + NEAR:
            grow(better, better.growth, most, request)
    return attempts


def grow(attempt: LawAttempt, growth: Growth, most: int, request: Request) -> None:
    """On real rows components go on paying long after they have ceased to be new laws."""
    growth.grow(1)
    for size in range(max(each.size for each in growth.trials) + 1, most + 1):
        n_spare = (best := growth.best()).size - len(LawBorders(attempt, best).cores())
        if n_spare > MOST_SPARE or (n_spare and size > best.size + 1):
            break
        growth.grow(size, advance=request.advance)


def _within(attempts: list[LawAttempt], distance: float) -> list[LawAttempt]:
    """Of the leader."""
    return [each for each in attempts if each.merit >= best_of(attempts).merit - distance - NEAR]


def _begun(
    pool: Block, order: list[int], data: Dataset, classes: tuple[str, ...], request: Request
) -> tuple[list[LawAttempt], bool]:
    """One law for each way of modelling the target, and whether there may be more."""
    assert pool.y is not None
    ways, schema = outcomes(pool, data, len(classes)), data.schema
    order = [j for j in order if j not in schema.unused]
    units = np.array([1.0 if schema.levels[j] else unit_of(x) for j, x in enumerate(pool.x)])
    cells = np.array(list(map(in_unit, pool.x, units)))
    rows = np.arange(len(pool)) if pool.group is not None else witnesses(pool)
    # One yes or no for each row cannot tell a mixture of laws from one bent law.
    is_searched = not classes or pool.group is not None

    def choose(way: Outcome) -> Terms:
        own = rows[way.lawful(rows)]
        x, lines = cells[:, own], (way.linked, *way.further)
        terms = united(
            [choose_terms(schema, x, z[own], order, is_searched=is_searched) for z in lines]
        )
        if is_searched and pool.group is None:
            terms = with_shared_levels(terms, Regressors(schema, x[:, :SELECTING_ROWS], terms.own))
        if not way.is_inflated:
            return terms
        own = rows[:SELECTING_ROWS]
        return with_zeros(terms, Regressors(schema, cells[:, own], order), way.y[own])

    terms = list(map(choose, ways))
    for way, plain in zip(ways, terms, strict=True):
        if way.is_measured and not way.scale.function and is_exact(pool, schema, plain.columns):
            ways, terms, is_searched = [exact(pool)], [replace(plain, bends=Bends())], False
    # Rows with gaps cost several times as much, and are few. They have their say at the finish.
    is_whole = ~np.isnan(pool.x[[j for each in terms for j in each.used]]).any(axis=0)[rows]
    rows = rows[is_whole] if is_whole.mean() > 0.6 else rows
    width = max(sum(len(schema.levels[j] or "ab") - 1 for j in each.columns) for each in terms)
    count = int(np.clip(SEARCHED_CELLS / (width + 10), SEARCHED_ROWS / 2, SEARCHED_ROWS))
    sought = first_rows(pool, rows, count if is_searched or request.n_groups else SELECTING_ROWS)
    problem = Problem(data, pool, cells, units, rows, sought, classes, ways)
    attempts = [LawAttempt(problem, *each, request.seed) for each in zip(ways, terms, strict=True)]
    # One regression decides between counts and measurements.
    is_measured = best_of(attempts).outcome.is_measured
    if is_searched and pool.group is not None and (is_measured or np.median(pool.y) >= LARGE_COUNT):
        measured = [each for each in attempts if each.outcome.is_measured]
        if mixed := _with_effects(measured, order, request.seed):
            return mixed, True
    return [each for each in attempts if each.outcome.is_measured == is_measured], is_searched


def _with_effects(attempts: list[LawAttempt], order: list[int], seed: int) -> list[LawAttempt]:
    """Those on whose scale the subjects differ, with random effects and more subjects."""
    mixed = []
    for attempt in attempts:
        problem, outcome = attempt.problem, attempt.outcome
        count = min(EFFECT_SUBJECTS * len(problem.pool) // len(problem.pool.units), EFFECT_ROWS)
        rows = first_rows(problem.pool, problem.evidence, max(count, len(problem.searched)))
        problem, block = replace(problem, searched=rows), attempt.pool.take(rows)
        table = _offered(problem, attempt.terms, block, order)
        if terms := subjects.with_effects(attempt.terms, table, block):
            first = LawAttempt(problem, outcome, terms, seed)
            terms = subjects.reconsidered(terms, table, first.growth.best())
            mixed.append(
                first if terms == first.terms else LawAttempt(problem, outcome, terms, seed)
            )
    return mixed


def _offered(problem: Problem, terms: Terms, block: Block, order: list[int]) -> Regressors:
    """The columns in use, and the others that have few gaps."""
    schema = problem.table.schema
    whole = [j for j in order if j not in schema.unused and np.isnan(block.x[j]).mean() < 0.1]
    return Regressors(schema, block.x, dict.fromkeys(terms.used + whole))


def _reconsidered(
    attempt: LawAttempt, order: list[int], seed: int, *, is_last: bool = False
) -> list[LawAttempt]:
    """With the terms that its components call for, if those are others."""
    trial, problem, rows = attempt.growth.best(), attempt.problem, attempt.searched
    if trial.size == 1 or problem.classes:
        return []
    trial, block, terms = attempt.uncrossed(trial), trial.rows.block, attempt.terms
    table = _offered(problem, terms, block, order)
    if terms.slopes is not None:
        better = subjects.reconsidered(terms, table, trial)
    else:
        labels = trial.labels if block.groups is None else block.groups.spread(trial.labels)
        labels = np.where(attempt.outcome.lawful(rows), labels, -1)
        better = reconsidered(terms, table, z := attempt.outcome.linked[rows], labels)
        # Until the last, laws that are yet to be parted must not be held parallel.
        better = with_parallels(better, table, z, labels, [] if is_last else better.own)
    if better.is_like(terms):
        return []
    again = LawAttempt(problem, attempt.outcome, better, seed)
    again.growth.refit(trial.labels, trial.size, again.kinds[0][-1])
    return [again]


def first_rows(pool: Block, rows: np.ndarray, count: int) -> np.ndarray:
    """About so many of these rows, in whole subjects."""
    if pool.group is None:
        return rows[:count]
    subject = np.cumsum(np.diff(pool.group[rows], prepend=pool.group[rows[:1]]) != 0)
    enough = max(subject[:count][-1], min(FEWEST_SUBJECTS, subject[: 4 * count][-1]))
    return rows[subject <= enough]
