"""More laws than the rows hold, for a user who has asked for so many."""

import numpy as np

from mixtura.groups.growth import Trial
from mixtura.groups.laws.attempt import LawAttempt
from mixtura.groups.laws.least_squares import fitted
from mixtura.groups.laws.regressors import Regressors
from mixtura.groups.laws.search import MOST_COMPONENTS
from mixtura.groups.settling import SMALLEST_SEGMENT, check_count


def cut(attempt: LawAttempt, count: int) -> tuple[Trial, bool]:
    """`count` components that serve as segments, and whether they are a mixture's maximum.

    Failing that, rows are cut by how far they lie above the one law, or classes by their inputs.
    """
    growth, block = attempt.growth, attempt.growth.block
    n_units, has_classes = len(block.units), bool(attempt.problem.classes)
    check_count(count, n_units // 4, n_units)
    if not has_classes and count <= MOST_COMPONENTS:
        growth.grow(count, count)
        if any(each.size == count for each in growth.trials):
            trial = growth.improve(growth.best(count))
        else:  # an attempt that took over another's components has skipped the smaller sizes
            trial = growth.afresh(growth.best().model, count)
        sizes = np.bincount(trial.labels, minlength=count)
        if trial.sound and sizes.min() > SMALLEST_SEGMENT * n_units / count:
            return trial, True
    kind, z = growth.best(1).model, attempt.outcome.linked[attempt.searched]
    table = Regressors(attempt.data.schema, block.x, attempt.terms.columns)
    along = z - fitted(table.of(table.lines), z)
    if has_classes and (gated := [each for each in attempt.kinds[0] if len(each.gate.columns_)]):
        kind, along = gated[0], fitted(table.of(gated[0].gate.columns_), z)
    along = along if block.groups is None else block.groups.sum(along) / block.groups.sizes
    labels = np.argsort(np.argsort(along, kind="stable")) * count // n_units
    return growth.held(kind, labels, count, np.random.default_rng(4)), False
