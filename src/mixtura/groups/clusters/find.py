"""The groups in a table that has no target. docs/group-method.md explains each step."""

from dataclasses import replace

import numpy as np

from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.em.fit import Fit
from mixtura.families.rescaled import Rescaled
from mixtura.groups import settling
from mixtura.groups.clusters import wording
from mixtura.groups.clusters.answer import answered, found_again
from mixtura.groups.clusters.attempt import Attempt, resampled, searched
from mixtura.groups.clusters.columns import ColumnPlan
from mixtura.groups.clusters.cuts import cut
from mixtura.groups.grouping import Grouping, Request
from mixtura.groups.pool import pooled, witnesses
from mixtura.groups.settling import Division

FINISHING_TOL, FINISHING_UPDATES = 1e-4, 60  # the first for each row


def find_clusters(data: Dataset, request: Request) -> tuple[Fit, Grouping]:
    pool, order = pooled(data)
    x = pool.x[:, witnesses(pool)]
    columns = ColumnPlan(data.schema, x, order)
    attempts = searched(columns.points(x[:, columns.usable(x)]), request, pool.group is None)
    attempt, border, groups, n_votes = answer = answered(attempts, request)
    points, trial, replicates, borne_out = attempt.points, border.trial, None, np.ones(1)
    if len(groups) > 1:
        replicates = resampled(attempt, trial, request, n_votes > 0)
        groups = replicates.steadied(groups, border)
        borne_out = found_again(answer._replace(groups=groups), request)
    verdict, n_found = border.verdict(groups), len(groups)

    def segments(count: int) -> Division:
        settling.check_count(count, len(points) // 2, len(points))
        lines = points.coordinates(np.random.default_rng(0))
        cuts, is_maximum = cut(attempt.growth, trial, groups, lines, count)
        return Division.of_cuts(cuts, is_maximum, resampled(attempt, cuts, request, False))

    division = Division(trial, groups, replicates, borne_out).as_asked(request.n_groups, segments)
    fit, by_share = _finished(attempt, division, columns, pool, data)
    (group_of, stability), kept = division.ranked(fit, by_share), division.trial
    kind = attempt.catalogue.described(kept.model)
    return fit, Grouping(
        group_of,
        verdict,
        stability,
        n_found,
        {data.schema.names[j]: why for j, why in sorted(columns.left_out.items())},
        [
            *wording.on_columns(columns, points),
            *wording.on_components(
                kind, group_of, n_votes * (kept is trial), len(points), data.totals.n_rows
            ),
        ],
        [],
        settling.candidates(attempts, attempt, kept),
    )


def _finished(
    attempt: Attempt, division: Division, columns: ColumnPlan, pool: Block, data: Dataset
) -> tuple[Fit, np.ndarray]:
    """Climb on the whole pool, and then take the mixture to the table's own columns."""
    pool = pool.take(np.flatnonzero(columns.usable(pool.x)))
    scales = attempt.points.scales
    working = replace(pool, x=replace(columns.points(pool.x), scales=scales).z)
    trial = division.finished(attempt.on(working), FINISHING_TOL, FINISHING_UPDATES)
    run = trial.run
    readings = columns.readings(scales)
    family = Rescaled(attempt.catalogue.unbound(trial.model), readings)
    model = replace(
        trial.model,
        gate=trial.model.gate.bind(data),
        family=family.around(trial.model.family, data),
    )
    params = run.params._replace(components=(run.params.components,))
    return settling.recorded(model, replace(run, params=params), data)
