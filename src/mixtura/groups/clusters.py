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
from mixtura.groups.borders import Borders
from mixtura.groups.columns import Columns
from mixtura.groups.cuts import cut
from mixtura.groups.grouping import Grouping, Request
from mixtura.groups.growth import Growth, Trial, place_of
from mixtura.groups.joining import Border, Group, join, log_shares, neighbours
from mixtura.groups.kinds import Catalogue
from mixtura.groups.points import Points
from mixtura.groups.pool import SEARCHED_ROWS, pooled, witnesses
from mixtura.groups.stability import KEPT_SHARE, REPLICATES, Replicates

MOST_COMPONENTS = 40
ROWS_PER_COMPONENT = 6
SAME, DECISIVE = 0.9, 5.0  # the rows that a finer mixture leaves in their groups, and its gain
FINISHING_TOL, FINISHING_UPDATES = 1e-4, 60  # the first for each row


class Attempt:
    """A search on one choice of scales, over the first rows of the `evidence`."""

    def __init__(self, evidence: Points, filled: Points, seed: int, noise: bool) -> None:
        self.evidence = evidence
        self.points = evidence.take(np.arange(len(filled)))
        self.catalogue = Catalogue(evidence, noise)
        self.growth = self.on(replace(filled, scales=evidence.scales).block, seed)

    def on(self, block: Block, seed: int = 0) -> Growth:
        return Growth(self.catalogue.kinds, block, self.evidence.data.totals, seed)

    @property
    def merit(self) -> float:
        return self.growth.best().merit + self.points.to_units


def find_clusters(data: Dataset, request: Request) -> tuple[Fit, Grouping]:
    pool, order = pooled(data)
    x = pool.x[:, witnesses(pool)]
    columns = Columns(data.schema, x, order)
    attempts = _searched(columns.points(x[:, columns.usable(x)]), request, pool.group is None)
    attempt = max(attempts, key=lambda attempt: attempt.merit)
    points = attempt.points
    border = Borders(points, attempt.on(points.block).resumed(attempt.growth.best()))
    border, groups = _refined(attempt, border, _joined(border))
    trial = border.trial
    replicates = _replicates(attempt, trial, request) if len(groups) > 1 else None
    if replicates is not None:
        groups = replicates.steadied(groups, border, fewest=2)
    verdict, n_found = settling.verdict(trial, groups, border), len(groups)

    count, is_maximum = settling.nearest_allowed(n_found, request.n_groups), True
    if count > n_found:
        _check_count(count, len(points))
        lines = points.coordinates(np.random.default_rng(0))
        trial, is_maximum = cut(attempt.growth, trial, groups, lines, count)
        groups, replicates = [(k,) for k in range(count)], _replicates(attempt, trial, request)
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
            *choices.on_components(kind, group_of, len(points), data.totals.n_rows),
        ],
        [],
        _candidates(attempts, trial.size),
    )


def _searched(evidence: Points, request: Request, noise: bool) -> list[Attempt]:
    """The scales and the components are each chosen in the light of the other."""
    n_rows = min(len(evidence), SEARCHED_ROWS)
    evidence = evidence.rescaled(np.ones((1, n_rows)))
    filled = evidence.take(np.arange(n_rows)).filled(np.random.default_rng(0))
    most = int(np.clip(n_rows // ROWS_PER_COMPONENT, 1, MOST_COMPONENTS))
    first = Attempt(evidence, filled, request.seed, noise)
    first.growth.grow(most, advance=request.advance)
    leader = first.growth.best()
    rescaled = evidence.rescaled(leader.shares)
    if rescaled.scales == evidence.scales:
        return [first]
    second = Attempt(rescaled, filled, request.seed + 1, noise)
    for size in range(max(leader.size - 2, 1), leader.size + 1):
        earlier = first.growth.best(size)
        row, place = place_of(earlier.model, first.catalogue.kinds)
        second.growth.refit(earlier.labels, size, second.catalogue.kinds[row][place])
    second.growth.improve(second.growth.best())
    second.growth.grow(most, advance=request.advance)
    return [first, second]


def _joined(border: Borders) -> list[Group]:
    trial = border.trial
    groups = join(trial.log_joint, settling.lone_components(trial), border)
    # Each pair may pass by chance, where all are tiles of one population.
    in_doubt = len(groups) > 2 and all(
        border(*pair) < Border.CHASM for pair in neighbours(trial.log_joint, groups)
    )
    if in_doubt and not border.beats_one(groups[0], sum(groups[1:], ())):
        return [sum(groups, ())]
    return groups


def _refined(attempt: Attempt, coarse: Borders, groups: list[Group]) -> tuple[Borders, list[Group]]:
    """Components that BIC wants, but that do not earn the surcharge, draw the borders better.

    They are groups of their own only beyond a valley.
    """
    trial, points = coarse.trial, coarse.points
    rivals = [each for each in attempt.growth.trials if each.row <= trial.row]
    finer = max(rivals, key=lambda each: each.score)
    if finer.size <= trial.size or len(groups) == 1:
        return coarse, groups
    finer = attempt.on(points.block).resumed(finer)
    labels = log_shares(trial.log_joint, groups).argmax(axis=0)
    owner = (finer.shares @ np.eye(len(groups))[labels]).argmax(axis=1)
    kept = settling.lone_components(finer)
    parts = [[part for part in kept if owner[part] == group] for group in range(len(groups))]
    is_same = all(parts) and (owner[finer.log_joint.argmax(axis=0)] == labels).mean() > SAME
    if not is_same or finer.score < trial.score + DECISIVE:
        return coarse, groups
    border = Borders(points, finer)
    return border, [g for own in parts for g in join(finer.log_joint, own, border, Border.VALLEY)]


def _replicates(attempt: Attempt, trial: Trial, request: Request) -> Replicates:
    rng, evidence, labels = np.random.default_rng(request.seed), attempt.evidence, []
    for _ in range(REPLICATES):
        rows = rng.permutation(len(evidence))[: round(KEPT_SHARE * len(evidence))][:SEARCHED_ROWS]
        growth = attempt.on(evidence.take(rows).filled(rng).block, int(rng.integers(2**62)))
        again = growth.afresh(trial.model, trial.size)
        labels.append(Trial(trial.rows, again.run).log_joint.argmax(axis=0))
        request.advance()
    return Replicates(trial.log_joint, labels)


def _finished(
    attempt: Attempt, trial: Trial, climbs: bool, columns: Columns, pool: Block, data: Dataset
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


def _candidates(attempts: list[Attempt], size: int) -> pd.DataFrame:
    """The best of each size. `criterion` is BIC with the surcharge for components."""
    table = pd.DataFrame(
        {
            "n_components": trial.size,
            "kind": attempt.catalogue.named(trial.model),
            "bic": -2 * (trial.score + attempt.points.to_units),
            "criterion": -2 * (trial.merit + attempt.points.to_units),
        }
        for attempt in attempts
        for trial in attempt.growth.trials
    )
    best = table.sort_values(["n_components", "criterion"]).drop_duplicates("n_components")
    best = best[np.isfinite(best["criterion"])].reset_index(drop=True)
    return best.assign(chosen=best["n_components"] == size)


def _check_count(count: int, n_rows: int) -> None:
    if count > (most := min(MOST_COMPONENTS, n_rows // 2)):
        problem = (
            f"{counted(n_rows, 'distinct row')} can be cut into at most {counted(most, 'group')}. "
        )
        raise ValueError(Text(problem, "Lower ", Setting("n_groups"), "."))
