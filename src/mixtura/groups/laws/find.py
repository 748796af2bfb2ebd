"""The groups in a table that follow different laws for a target. See docs/group-method.md."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.quirks import Quirks, is_rating
from mixtura.em.fit import Fit
from mixtura.findings import Finding, Setting, Text
from mixtura.groups import settling
from mixtura.groups.grouping import Grouping, Request
from mixtura.groups.growth import SURCHARGE, best_of
from mixtura.groups.laws import wording
from mixtura.groups.laws.answer import agreed, grouped, resampled, with_heaps
from mixtura.groups.laws.attempt import Law, LawAttempt
from mixtura.groups.laws.cuts import cut
from mixtura.groups.laws.exact import giveaway
from mixtura.groups.laws.outcomes import TargetScale
from mixtura.groups.laws.search import searched
from mixtura.groups.pool import pooled
from mixtura.groups.settling import Division

FINISHING_TOL, FINISHING_UPDATES = 1e-5, 40  # the first for each row
CONTESTED = 3  # components: how so many are joined may depend on the search
_CONTESTED = Finding(
    "contested",
    "This verdict is unstable: one search of three found groups, which the others did not.",
    Text("Another ", Setting("random_state"), " may show them, but do not rely on them."),
)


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
    attempt = best_of(attempts)
    border, groups = grouped(attempt, attempt.growth)
    replicates, borne_out = None, np.ones(1)
    if len(groups) > 1 or (border.trial.size >= CONTESTED and len(border.cores()) > 1):
        border, groups, replicates, borne_out = agreed(border, groups, request)
    verdict, n_found = border.verdict(groups), len(groups)

    def segments(count: int) -> Division:
        cuts, is_maximum = cut(attempt, count)
        return Division.of_cuts(cuts, is_maximum, resampled(attempt, cuts, request)[0])

    findings = [_CONTESTED] * bool(n_found == 1 and borne_out[0] < 1)
    borne_out = np.ones(1) if n_found == 1 else borne_out
    division = Division(border.trial, with_heaps(border.trial, groups), replicates, borne_out)
    division = division.as_asked(request.n_groups, segments)
    if len(division.groups) == 1 and (plain := _plainer(attempt, attempts)):
        attempt, division = plain, Division(plain.growth.best(1), [(0,)])
    law, fit, by_share = _finished(attempt, division, data)
    (group_of, stability), trial = division.ranked(fit, by_share), division.trial
    reason = "it tells nothing more of the target"
    unused = sorted({*attempt.data.schema.unused} - {*data.schema.unused})
    grouping = Grouping(
        group_of,
        verdict,
        stability,
        n_found,
        {data.schema.names[j]: reason for j in unused},
        list(wording.choices(attempt, trial, group_of)),
        [*giveaway(attempt, trial), *findings],
        settling.candidates(attempts, attempt, trial),
    )
    return FoundLaws(fit, grouping, law, attempt.outcome.scale)


def _is_tame(pool: Block, data: Dataset, has_classes: bool) -> np.ndarray:
    """Which rows have no wild cell. The others are left to be strays."""
    assert pool.y is not None
    if np.ptp(pool.y) == 0:
        raise ValueError("The target is constant, so there is no law to find. Name another.")
    lines = [x for x, levels in zip(pool.x, data.schema.levels, strict=True) if not levels]
    if not has_classes and pool.trials is None:
        lines.append(pool.y if pool.offset is None else pool.y / np.exp(pool.offset))
    is_wild = np.zeros(len(pool), bool)
    for x in (x for x in lines if not is_rating(x)):
        is_wild |= Quirks.of(x).is_wild(x)
    is_few = is_wild.mean() < 0.1 and np.ptp(pool.y[~is_wild]) > 0
    return ~is_wild if is_few else np.ones(len(pool), bool)


def _plainer(leader: LawAttempt, attempts: list[LawAttempt]) -> LawAttempt | None:
    """The one with the best single law, unless further components have a clear lead. Where they are
    no groups, a slight one does not hold for new rows, nor does any for new subjects."""
    plain = max(attempts, key=lambda each: each.growth.best(1).merit + each.to_units)
    one, several = plain.growth.best(1), leader.growth.best()
    more = several.model.n_parameters(several.run.params) - one.model.n_parameters(one.run.params)
    is_slight = leader.merit - one.merit - plain.to_units < SURCHARGE + more
    return plain if is_slight or several.model.family.by_subject else None


def _finished(
    attempt: LawAttempt, division: Division, data: Dataset
) -> tuple[Law, Fit, np.ndarray]:
    """Climb on the whole pool, with its weights and gaps, and then record all the rows."""
    law, trial, growth = attempt.restated(division.trial)
    pool = growth.block
    finished = division._replace(trial=trial).finished(growth, FINISHING_TOL, FINISHING_UPDATES)
    scaled = replace(data, blocks=data.blocks.view(attempt.outcome.scale.applied))
    fit, order = settling.recorded(finished.model, finished.run, scaled)
    resp = finished.rows.responsibilities(fit.params)[1]
    review = fit.model.family.review(fit.params.components, lambda total: total(pool, resp))
    return law, replace(fit, uncertainty=review.uncertainty), order
