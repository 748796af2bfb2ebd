"""The groups in a table that follow different laws for a target. See docs/group-method.md."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixtura._text import counted, listing
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.quirks import Quirks, is_rating
from mixtura.data.schema import Schema
from mixtura.em.climb import Limits
from mixtura.em.fit import Fit
from mixtura.findings import Finding, Setting, Text
from mixtura.groups import settling
from mixtura.groups.grouping import Grouping, Request
from mixtura.groups.growth import BRIEF, Growth, Trial
from mixtura.groups.joining import Group, join, log_shares
from mixtura.groups.laws import wording
from mixtura.groups.laws.attempt import Law, LawAttempt
from mixtura.groups.laws.borders import LawBorders
from mixtura.groups.laws.outcomes import TargetScale, exact, outcomes
from mixtura.groups.laws.terms import SELECTING_ROWS, Regressors, choose_terms, fitted
from mixtura.groups.pool import SEARCHED_ROWS, pooled, witnesses
from mixtura.groups.stability import KEPT_SHARE, REPLICATES, RESTARTS, Replicates, consensus

MOST_COMPONENTS, ROWS_PER_COMPONENT = 8, 12
SEARCHED_CELLS = 50_000  # rows by terms, unless that leaves fewer than half the usual rows
MOST_SEGMENTS = 40
FINISHING_TOL, FINISHING_UPDATES = 1e-6, 60  # the first for each row
FEWEST_SUBJECTS = 60  # in the search, unless that takes too many rows
HOPELESS = 0.3  # for each row: a scale that is so far behind with one law is not searched
EXACT = 1e-6  # of the target's spread
SMALLEST_SEGMENT = 0.25  # of an even share


class FoundLaws(NamedTuple):
    fit: Fit
    grouping: Grouping
    law: Law
    scale: TargetScale


def find_laws(data: Dataset, request: Request, classes: tuple[str, ...] = ()) -> FoundLaws:
    """`classes` are given where y holds their codes."""
    pool, order = pooled(data)
    pool = pool.take(np.flatnonzero(_is_tame(pool, data, bool(classes))))
    attempts, evidence = _searched(pool, order, data, classes, request)
    attempt = max(attempts, key=lambda each: each.merit)
    border, groups = _grouped(attempt, attempts, attempt.growth)
    replicates, borne_out = None, np.ones(1)
    if len(groups) > 1:
        replicates = _replicates(attempt, border.trial, evidence, request)
        border, groups, borne_out = _agreed(border, groups, replicates, request)
        replicates = replace(replicates, log_joint=border.trial.log_joint)
    trial = border.trial
    verdict, n_found = settling.verdict(trial, groups, border), len(groups)

    count, is_maximum = settling.nearest_allowed(n_found, request.n_groups), True
    if count > n_found:
        trial, is_maximum = _cut(attempt, count, bool(classes))
        groups = [(k,) for k in range(count)]
        replicates = _replicates(attempt, trial, evidence, request)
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
        list(_giveaway(attempt)),
        _candidates(attempts),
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


def _searched(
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
    if ways[-1].is_measured and _is_exact(
        pool, data.schema, (plain := choose(pool.y[rows])).columns
    ):
        ways, terms, is_searched = [exact(pool)], [replace(plain, extras=[])], False
    # Rows with gaps cost several times as much, and are few. They have their say at the finish.
    is_whole = ~np.isnan(pool.x[[j for each in terms for j in each.columns]]).any(axis=0)[rows]
    rows = rows[is_whole] if is_whole.mean() > 0.6 else rows
    width = max(sum(len(data.schema.levels[j] or "ab") - 1 for j in each.columns) for each in terms)
    count = int(np.clip(SEARCHED_CELLS / (width + 10), SEARCHED_ROWS / 2, SEARCHED_ROWS))
    searched = _first(pool, rows, count if is_searched or request.n_groups else SELECTING_ROWS)
    attempts = [
        LawAttempt(way, own, pool, searched, data, classes, request.seed)
        for way, own in zip(ways, terms, strict=True)
    ]
    leader = max(attempts, key=lambda each: each.merit)
    attempts = [
        each
        for each in attempts
        if each.outcome.is_measured == leader.outcome.is_measured
        and (each is leader or each.merit > leader.merit - HOPELESS * len(searched))
    ]
    if is_searched:
        n_units = len(leader.growth.block.units)
        most = min(
            MOST_COMPONENTS, max(len(searched) // ROWS_PER_COMPONENT, 1), max(n_units // 4, 1)
        )
        for each in attempts:
            each.growth.grow(most, advance=request.advance)
    return attempts, rows


def _is_exact(pool: Block, schema: Schema, columns: list[int]) -> bool:
    """Whether the target is a sum of other columns, as a profit is."""
    whole = pool.take(np.flatnonzero(~np.isnan(pool.x[columns]).any(axis=0))[:SEARCHED_ROWS])
    assert whole.y is not None
    lines = Regressors(schema, whole.x, columns).of(columns)
    if len(whole) < len(lines) + 5:
        return False
    centred = whole.y - whole.y.mean()
    return bool(np.abs(centred - fitted(lines, centred)).max() < EXACT * centred.std())


def _giveaway(attempt: LawAttempt) -> Iterator[Finding]:
    pool, schema = replace(attempt.pool, y=attempt.given), attempt.data.schema
    needed = attempt.terms.columns
    if not _is_exact(pool, schema, needed):
        return
    for j in attempt.terms.columns[::-1]:
        if _is_exact(pool, schema, others := [each for each in needed if each != j]):
            needed = others
    names = [schema.names[j] for j in needed]
    statement = f"The target follows exactly from {listing(map(repr, names))}."
    remedy = Text("To learn what else moves it, add ", Setting("exclude", names), ".")
    yield Finding("giveaway", statement, remedy, column=names[0])


def _first(pool: Block, rows: np.ndarray, count: int) -> np.ndarray:
    """About so many of these rows, in whole subjects."""
    if pool.group is None:
        return rows[:count]
    subject = np.cumsum(np.diff(pool.group[rows], prepend=pool.group[rows[:1]]) != 0)
    enough = max(subject[:count][-1], min(FEWEST_SUBJECTS, subject[: 4 * count][-1]))
    return rows[subject <= enough]


def _grouped(
    attempt: LawAttempt, attempts: list[LawAttempt], growth: Growth
) -> tuple[LawBorders, list[Group]]:
    border = LawBorders(attempt, attempts, growth.resumed(growth.best()))
    return border, _joined(border.trial, border)


def _agreed(
    border: LawBorders, groups: list[Group], replicates: Replicates, request: Request
) -> tuple[LawBorders, list[Group], np.ndarray]:
    """Where resamples disagree, search again. The answer that the others bear out best is kept,
    and comes with how far they do."""
    attempt, answers = border.attempt, [(border, groups)]
    seeds = np.random.SeedSequence(request.seed).generate_state(RESTARTS).tolist()
    for seed in () if replicates.are_settled() else seeds:
        growth = attempt.on(attempt.searched, seed)
        growth.grow(max(each.size for each in attempt.growth.trials), advance=request.advance)
        answers.append(_grouped(attempt, border.attempts, growth))
    labels = []
    for own, parts in answers:
        parts[:] = replace(replicates, log_joint=own.trial.log_joint).steadied(parts, own, fewest=2)
        labels.append(log_shares(own.trial.log_joint, parts).argmax(axis=0))
    best, borne_out = consensus(labels) if len(labels) > 1 else (0, np.ones(1))
    return *answers[best], borne_out if len(answers[best][1]) > 1 else np.ones(1)


def _joined(trial: Trial, border: LawBorders) -> list[Group]:
    groups = join(trial.log_joint, border.without_halos(settling.lone_components(trial)), border)
    # Each pair may pass by chance, where all are tiles of one population.
    is_in_doubt = len(groups) > 2 and trial.rows.block.groups is None
    if is_in_doubt and not border.beats_one(groups[0], sum(groups[1:], ())):
        return [sum(groups, ())]
    return groups


def _replicates(
    attempt: LawAttempt, trial: Trial, rows: np.ndarray, request: Request
) -> Replicates:
    rng, pool, labels = np.random.default_rng(request.seed), attempt.pool, []
    unit = np.arange(len(rows))
    if pool.group is not None:
        unit = np.unique(pool.group[rows], return_inverse=True)[1]
    for _ in range(REPLICATES):
        places = rng.permutation(unit.max() + 1)[unit]
        kept = np.argsort(places, kind="stable")[: (places < KEPT_SHARE * (unit.max() + 1)).sum()]
        growth = attempt.on(
            _first(pool, rows[kept], len(attempt.searched)), int(rng.integers(2**62))
        )
        again = growth.afresh(trial.model, trial.size)
        labels.append(Trial(trial.rows, again.run).log_joint.argmax(axis=0))
        request.advance()
    return Replicates(trial.log_joint, labels)


def _cut(attempt: LawAttempt, count: int, has_classes: bool) -> tuple[Trial, bool]:
    """`count` components that serve as segments, and whether they are a mixture's maximum.

    Failing that, rows are cut by how far they lie above the one law, or classes by their inputs.
    """
    growth, block = attempt.growth, attempt.growth.block
    n_units = len(block.units)
    if count > (most := min(MOST_SEGMENTS, n_units // 4)):
        problem = (
            f"{counted(n_units, 'distinct row')} can be cut into at most {counted(most, 'group')}. "
        )
        raise ValueError(Text(problem, "Lower ", Setting("n_groups"), "."))
    if not has_classes and count <= MOST_COMPONENTS:
        growth.grow(count, count)
        trial = growth.improve(growth.best(count))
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
    rows = growth.rows(kind)
    start = Trial(rows, rows.runs_from([labels], count, np.random.default_rng(4))[0])
    return growth.resumed(start, BRIEF._replace(max_iter=0)), False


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


def _candidates(attempts: list[LawAttempt]) -> pd.DataFrame:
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
    return best.assign(chosen=best["criterion"] == best["criterion"].min())
