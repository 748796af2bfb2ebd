"""A target that other columns give away, as sales and costs do a profit."""

from collections.abc import Iterator

import numpy as np

from mixtura._text import listing, sentence
from mixtura.data.block import Block
from mixtura.data.quirks import MOST_LEVELS
from mixtura.data.schema import Schema
from mixtura.findings import Finding, Setting, Text
from mixtura.groups.growth import Trial
from mixtura.groups.laws.attempt import LawAttempt
from mixtura.groups.laws.least_squares import fitted
from mixtura.groups.laws.regressors import Regressors
from mixtura.groups.pool import SEARCHED_ROWS

EXACT = 1e-6  # of the target's spread
COMMON = 0.15  # of the rows


def is_exact(pool: Block, schema: Schema, columns: list[int]) -> bool:
    """Whether the target is a sum of other columns, as a profit is."""
    whole = pool.take(np.flatnonzero(~np.isnan(pool.x[columns]).any(axis=0))[:SEARCHED_ROWS])
    assert whole.y is not None
    lines = Regressors(schema, whole.x, columns).of(columns)
    if len(whole) < len(lines) + 5 or np.ptp(whole.y) == 0:
        return False
    centred = whole.y - whole.y.mean()
    return bool(np.abs(centred - fitted(lines, centred)).max() < EXACT * centred.std())


def giveaway(attempt: LawAttempt, trial: Trial) -> Iterator[Finding]:
    """In all the rows, or in those of some components: a total may hold a fee that varies."""
    pool, schema, columns = attempt.problem.pool, attempt.data.schema, attempt.terms.columns
    where, exact = "", [pool] * is_exact(pool, schema, columns)
    if not exact and attempt.outcome.is_measured and pool.group is None:
        for k in np.flatnonzero(trial.shares.mean(axis=1) > COMMON):
            surest = np.argsort(-trial.shares[k], kind="stable")[: (trial.labels == k).sum() // 2]
            own = pool.take(attempt.searched[surest])
            # A component can pick rows in which a few values line up.
            is_varied = len(np.unique(np.asarray(own.y))) > MOST_LEVELS
            exact += [own] * (is_varied and is_exact(own, schema, columns))
        where = "In many rows, "
    if not exact:
        return
    for j in columns[::-1]:
        if is_exact(exact[0], schema, others := [each for each in columns if each != j]):
            columns = others
    names = [schema.names[j] for j in columns]
    statement = sentence(f"{where}the target follows exactly from {listing(map(repr, names))}.")
    whole = exact[0].take(np.flatnonzero(~np.isnan(exact[0].x[columns]).any(axis=0)))
    lines = Regressors(schema, whole.x, columns)
    parts = np.linalg.lstsq(lines.of(columns).T, np.asarray(whole.y))[0][1:]
    owners = [schema.names[j] for j, own in lines.lines.items() for _ in own]
    chief = owners[np.abs(parts).argmax()]
    remedy = Text("To learn what else moves it, add ", Setting("exclude", [chief]), ".")
    yield Finding("giveaway", statement, remedy, column=chief)
