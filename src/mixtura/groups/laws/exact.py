"""A target that other columns give away, as sales and costs do a profit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mixtura._text import listing
from mixtura.data.block import Block
from mixtura.data.schema import Schema
from mixtura.findings import Finding, Setting, Text
from mixtura.groups.laws.attempt import LawAttempt
from mixtura.groups.laws.terms import Regressors, fitted
from mixtura.groups.pool import SEARCHED_ROWS

EXACT = 1e-6  # of the target's spread


def is_exact(pool: Block, schema: Schema, columns: list[int]) -> bool:
    """Whether the target is a sum of other columns, as a profit is."""
    whole = pool.take(np.flatnonzero(~np.isnan(pool.x[columns]).any(axis=0))[:SEARCHED_ROWS])
    assert whole.y is not None
    lines = Regressors(schema, whole.x, columns).of(columns)
    if len(whole) < len(lines) + 5:
        return False
    centred = whole.y - whole.y.mean()
    return bool(np.abs(centred - fitted(lines, centred)).max() < EXACT * centred.std())


def giveaway(attempt: LawAttempt) -> Iterator[Finding]:
    pool, schema = replace(attempt.pool, y=attempt.given), attempt.data.schema
    needed = attempt.terms.columns
    if not is_exact(pool, schema, needed):
        return
    for j in attempt.terms.columns[::-1]:
        if is_exact(pool, schema, others := [each for each in needed if each != j]):
            needed = others
    names = [schema.names[j] for j in needed]
    statement = f"The target follows exactly from {listing(map(repr, names))}."
    remedy = Text("To learn what else moves it, add ", Setting("exclude", names), ".")
    yield Finding("giveaway", statement, remedy, column=names[0])
