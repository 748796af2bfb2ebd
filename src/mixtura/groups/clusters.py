"""The groups in a table that has no target. docs/group-method.md explains each step."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixtura._text import counted
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.em.climb import Limits
from mixtura.em.fit import Fit
from mixtura.families.rescaled import Rescaled
from mixtura.findings import Setting, Text
from mixtura.groups import choices, settling
from mixtura.groups.answer import answered
from mixtura.groups.attempt import MOST_COMPONENTS, Attempt, resampled, searched
from mixtura.groups.columns import ColumnPlan
from mixtura.groups.cuts import cut
from mixtura.groups.grouping import Grouping, Request
from mixtura.groups.growth import Trial
from mixtura.groups.pool import pooled, witnesses

FINISHING_TOL, FINISHING_UPDATES = 1e-4, 60  # the first for each row


def find_clusters(data: Dataset, request: Request) -> tuple[Fit, Grouping]:
    pool, order = pooled(data)
    x = pool.x[:, witnesses(pool)]
    columns = ColumnPlan(data.schema, x, order)
    attempts = searched(columns.points(x[:, columns.usable(x)]), request, pool.group is None)
    attempt, border, groups, n_votes = answered(attempts, request)
    points, trial, replicates = attempt.points, border.trial, None
    if len(groups) > 1:
        replicates = resampled(attempt, trial, request, n_votes > 0)
        groups = replicates.steadied(groups, border, fewest=2)
    verdict, n_found = settling.verdict(trial, groups, border), len(groups)

    count, is_maximum = settling.nearest_allowed(n_found, request.n_groups), True
    if count > n_found:
        _check_count(count, len(points))
        lines = points.coordinates(np.random.default_rng(0))
        trial, is_maximum = cut(attempt.growth, trial, groups, lines, count)
        groups, replicates = [(k,) for k in range(count)], resampled(attempt, trial, request, False)
    groups = settling.reduced(trial, groups, count)
    stability = np.ones(1) if replicates is None else replicates.stability(groups)

    fit, by_share = _finished(attempt, trial, is_maximum, columns, pool, data)
    group_of, by_size = settling.ranked(groups, fit.shares[np.argsort(by_share)])
    kind = attempt.catalogue.described(trial.model)
    return fit, Grouping(
        group_of[by_share],
        verdict,
        stability[by_size],
        n_found,
        {data.schema.names[j]: why for j, why in sorted(columns.left_out.items())},
        [
            *choices.on_columns(columns, points),
            *choices.on_components(
                kind, group_of, n_votes * (count <= n_found), len(points), data.totals.n_rows
            ),
        ],
        [],
        _candidates(attempts, attempt, trial),
    )


def _finished(
    attempt: Attempt, trial: Trial, climbs: bool, columns: ColumnPlan, pool: Block, data: Dataset
) -> tuple[Fit, np.ndarray]:
    """Climb on the whole pool, and then take the mixture to the table's own columns."""
    pool = pool.take(np.flatnonzero(columns.usable(pool.x)))
    scales = attempt.points.scales
    working = replace(pool, x=replace(columns.points(pool.x), scales=scales).z)
    limits = Limits(FINISHING_TOL * pool.weights.sum(), FINISHING_UPDATES * climbs, True)
    finished = attempt.on(working).resumed(trial, limits)
    run = finished.run if finished.sound or not trial.sound else trial.run
    readings = columns.readings(scales)
    family = Rescaled(attempt.catalogue.unbound(trial.model), readings)
    model = replace(
        trial.model,
        gate=trial.model.gate.bind(data),
        family=family.around(trial.model.family, data),
    )
    params = run.params._replace(components=(run.params.components,))
    return settling.recorded(model, replace(run, params=params), data)


def _candidates(attempts: list[Attempt], chosen: Attempt, kept: Trial) -> pd.DataFrame:
    """The one that was kept, and the best of each other size. `criterion` has the surcharge."""
    tried = [(each, t) for each in attempts for t in each.growth.trials if t.size != kept.size]
    table = pd.DataFrame(
        {
            "n_components": trial.size,
            "kind": attempt.catalogue.named(trial.model),
            "bic": -2 * (trial.score + attempt.points.to_units),
            "criterion": -2 * (trial.merit + attempt.points.to_units),
            "chosen": trial is kept,
        }
        for attempt, trial in [(chosen, kept), *tried]
    )
    best = table.sort_values(["n_components", "criterion"]).drop_duplicates("n_components")
    return best[np.isfinite(best["criterion"]) | best["chosen"]].reset_index(drop=True)


def _check_count(count: int, n_rows: int) -> None:
    if count > (most := min(MOST_COMPONENTS, n_rows // 2)):
        problem = (
            f"{counted(n_rows, 'distinct row')} can be cut into at most {counted(most, 'group')}. "
        )
        raise ValueError(Text(problem, "Lower ", Setting("n_groups"), "."))
