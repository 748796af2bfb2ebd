"""The search for components, on each scale that the target may have."""

from dataclasses import replace
from functools import partial

import numpy as np

from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.groups.grouping import Request
from mixtura.groups.laws.attempt import LawAttempt
from mixtura.groups.laws.exact import is_exact
from mixtura.groups.laws.outcomes import exact, outcomes
from mixtura.groups.laws.terms import SELECTING_ROWS, choose_terms
from mixtura.groups.pool import SEARCHED_ROWS, witnesses

MOST_COMPONENTS, ROWS_PER_COMPONENT = 8, 12
SEARCHED_CELLS = 50_000  # rows by terms, unless that leaves fewer than half the usual rows
FEWEST_SUBJECTS = 60  # in the search, unless that takes too many rows
HOPELESS = 0.3  # for each row: a scale that is so far behind with one law is not searched


def searched(
    pool: Block, order: list[int], data: Dataset, classes: tuple[str, ...], request: Request
) -> tuple[list[LawAttempt], np.ndarray]:
    """An attempt for each scale, and the rows of the pool that count as evidence."""
    assert pool.y is not None
    ways = outcomes(pool, data, len(classes))
    order = [j for j in order if j not in data.schema.unused]
    rows = np.arange(len(pool)) if pool.group is not None else witnesses(pool)
    # One yes or no for each row cannot tell a mixture of laws from one bent law.
    is_searched = not classes or pool.group is not None
    choose = partial(
        choose_terms, data.schema, pool.x[:, rows], order=order, is_searched=is_searched
    )
    terms = [choose(way.linked[rows]) for way in ways]
    if ways[-1].is_measured and is_exact(
        pool, data.schema, (plain := choose(pool.y[rows])).columns
    ):
        ways, terms, is_searched = [exact(pool)], [replace(plain, extras=[])], False
    # Rows with gaps cost several times as much, and are few. They have their say at the finish.
    is_whole = ~np.isnan(pool.x[[j for each in terms for j in each.columns]]).any(axis=0)[rows]
    rows = rows[is_whole] if is_whole.mean() > 0.6 else rows
    width = max(sum(len(data.schema.levels[j] or "ab") - 1 for j in each.columns) for each in terms)
    count = int(np.clip(SEARCHED_CELLS / (width + 10), SEARCHED_ROWS / 2, SEARCHED_ROWS))
    sought = first_rows(pool, rows, count if is_searched or request.n_groups else SELECTING_ROWS)
    attempts = [
        LawAttempt(way, own, pool, sought, data, classes, request.seed)
        for way, own in zip(ways, terms, strict=True)
    ]
    leader = max(attempts, key=lambda each: each.merit)
    attempts = [
        each
        for each in attempts
        if each.outcome.is_measured == leader.outcome.is_measured
        and (each is leader or each.merit > leader.merit - HOPELESS * len(sought))
    ]
    if is_searched:
        n_units = len(leader.growth.block.units)
        most = min(MOST_COMPONENTS, max(len(sought) // ROWS_PER_COMPONENT, 1), max(n_units // 4, 1))
        for each in attempts:
            each.growth.grow(most, advance=request.advance)
    return attempts, rows


def first_rows(pool: Block, rows: np.ndarray, count: int) -> np.ndarray:
    """About so many of these rows, in whole subjects."""
    if pool.group is None:
        return rows[:count]
    subject = np.cumsum(np.diff(pool.group[rows], prepend=pool.group[rows[:1]]) != 0)
    enough = max(subject[:count][-1], min(FEWEST_SUBJECTS, subject[: 4 * count][-1]))
    return rows[subject <= enough]
