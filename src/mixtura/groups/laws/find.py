"""The groups in a table that follow different laws for a target. See docs/group-laws.md."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.quirks import Quirks, is_rating
from mixtura.em.climb import Limits
from mixtura.em.fit import Fit
from mixtura.groups import settling
from mixtura.groups.grouping import Grouping, Request
from mixtura.groups.growth import Growth, Trial
from mixtura.groups.laws import wording
from mixtura.groups.laws.answer import agreed, grouped, resampled, with_heaps
from mixtura.groups.laws.attempt import Law, LawAttempt
from mixtura.groups.laws.cuts import cut
from mixtura.groups.laws.exact import giveaway
from mixtura.groups.laws.outcomes import TargetScale
from mixtura.groups.laws.search import searched
from mixtura.groups.pool import pooled

FINISHING_TOL, FINISHING_UPDATES = 1e-5, 40  # the first for each row
CONTESTED = 4  # components: how so many are joined may depend on the search


class FoundLaws(NamedTuple):
    fit: Fit
    grouping: Grouping
    law: Law
    scale: TargetScale


def find_laws(data: Dataset, request: Request, classes: tuple[str, ...] = ()) -> FoundLaws:
    """`classes` are given where y holds their codes."""
    pool, order = pooled(data)
    pool = pool.take(np.flatnonzero(_is_tame(pool, data, bool(classes))))
    attempts = searched(pool, order, data, classes, request)
    attempt = max(attempts, key=lambda each: each.merit)
    border, groups = grouped(attempt, attempt.growth)
    replicates, borne_out = None, np.ones(1)
    if len(groups) > 1 or (border.trial.size >= CONTESTED and len(border.cores()) > 1):
        border, groups, replicates, borne_out = agreed(border, groups, request)
    trial = border.trial
    verdict, n_found = settling.verdict(trial, groups, border), len(groups)
    groups = with_heaps(trial, groups)

    count, is_maximum = settling.nearest_allowed(n_found, request.n_groups), True
    if count == 1 and trial.model.family.by_subject:
        # Components that are no classes fit their few subjects too closely to forecast well.
        attempt = max(attempts, key=lambda each: each.growth.best(1).merit + each.to_units)
        trial, groups, replicates = attempt.growth.best(1), [(0,)], None
    elif count > n_found:
        trial, is_maximum = cut(attempt, count, bool(classes))
        groups = [(k,) for k in range(count)]
        replicates = resampled(attempt, trial, request)[0]
    groups = settling.reduced(trial, groups, count)
    stability = np.ones(1) if replicates is None else replicates.stability(groups)
    stability = np.minimum(stability, borne_out) if count == n_found else stability

    fit, by_share = _finished(attempt, trial, is_maximum, data)
    group_of, by_size = settling.ranked(groups, fit.shares[np.argsort(by_share)])
    reason = "it tells nothing more of the target"
    unused = sorted({*attempt.data.schema.unused} - {*data.schema.unused})
    grouping = Grouping(
        group_of[by_share],
        verdict,
        stability[by_size],
        n_found,
        {data.schema.names[j]: reason for j in unused},
        list(wording.choices(attempt, trial, group_of)),
        list(giveaway(attempt, trial)),
        _candidates(attempts, trial.size),
    )
    return FoundLaws(fit, grouping, attempt.law(trial), attempt.outcome.scale)


def _is_tame(pool: Block, data: Dataset, has_classes: bool) -> np.ndarray:
    """Which rows have no wild cell. The others are left to be strays."""
    assert pool.y is not None
    if np.ptp(pool.y) == 0:
        raise ValueError("The target is constant, so there is no law to find.")
    lines = [x for x, levels in zip(pool.x, data.schema.levels, strict=True) if not levels]
    if not has_classes and pool.trials is None:
        lines.append(pool.y if pool.offset is None else pool.y / np.exp(pool.offset))
    is_wild = np.zeros(len(pool), bool)
    for x in (x for x in lines if not is_rating(x)):
        is_wild |= Quirks.of(x).is_wild(x)
    is_few = is_wild.mean() < 0.1 and np.ptp(pool.y[~is_wild]) > 0
    return ~is_wild if is_few else np.ones(len(pool), bool)


def _finished(
    attempt: LawAttempt, trial: Trial, climbs: bool, data: Dataset
) -> tuple[Fit, np.ndarray]:
    """Climb on the whole pool, with its weights and gaps, and then record all the rows."""
    pool = attempt.pool
    limits = Limits(FINISHING_TOL * pool.weights.sum(), FINISHING_UPDATES * climbs, True)
    finished = Growth(attempt.kinds, pool, attempt.data.totals, 0).resumed(trial, limits)
    run = finished.run if finished.sound or not trial.sound else trial.run
    scaled = replace(data, blocks=data.blocks.view(attempt.outcome.scale.applied))
    fit, order = settling.recorded(trial.model, run, scaled)
    resp = finished.rows.responsibilities(fit.params)[1]
    review = fit.model.family.review(fit.params.components, lambda total: total(pool, resp))
    return replace(fit, uncertainty=review.uncertainty), order


def _candidates(attempts: list[LawAttempt], size: int) -> pd.DataFrame:
    """The best of each size. `criterion` is BIC with the surcharge for components."""
    table = pd.DataFrame(
        {
            "n_components": trial.size,
            "kind": wording.kind_of(attempt, trial),
            "criterion": -2 * (trial.merit + attempt.to_units),
        }
        for attempt in attempts
        for trial in attempt.growth.trials
    )
    best = table.sort_values(["n_components", "criterion"]).drop_duplicates("n_components")
    best = best[np.isfinite(best["criterion"])].reset_index(drop=True)
    return best.assign(chosen=best["n_components"] == size)
