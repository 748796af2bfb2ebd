"""From the components of a search with a target to groups, and how far those hold."""

from dataclasses import replace

import numpy as np

from mixtura.groups import settling
from mixtura.groups.grouping import Request
from mixtura.groups.growth import Growth, Trial
from mixtura.groups.joining import Group, join, log_shares
from mixtura.groups.laws.attempt import LawAttempt
from mixtura.groups.laws.borders import LawBorders
from mixtura.groups.laws.search import first_rows
from mixtura.groups.stability import KEPT_SHARE, REPLICATES, RESTARTS, Replicates, consensus


def grouped(
    attempt: LawAttempt, attempts: list[LawAttempt], growth: Growth
) -> tuple[LawBorders, list[Group]]:
    border = LawBorders(attempt, attempts, growth.resumed(growth.best()))
    return border, _joined(border.trial, border)


def agreed(
    border: LawBorders, groups: list[Group], replicates: Replicates, request: Request
) -> tuple[LawBorders, list[Group], np.ndarray]:
    """Where resamples disagree, search again. The answer that the others bear out best is kept,
    and comes with how far they do."""
    attempt, answers = border.attempt, [(border, groups)]
    seeds = np.random.SeedSequence(request.seed).generate_state(RESTARTS).tolist()
    for seed in () if replicates.are_settled() else seeds:
        growth = attempt.on(attempt.searched, seed)
        growth.grow(max(each.size for each in attempt.growth.trials), advance=request.advance)
        answers.append(grouped(attempt, border.attempts, growth))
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


def resampled(attempt: LawAttempt, trial: Trial, rows: np.ndarray, request: Request) -> Replicates:
    rng, pool, labels = np.random.default_rng(request.seed), attempt.pool, []
    unit = np.arange(len(rows))
    if pool.group is not None:
        unit = np.unique(pool.group[rows], return_inverse=True)[1]
    for _ in range(REPLICATES):
        places = rng.permutation(unit.max() + 1)[unit]
        kept = np.argsort(places, kind="stable")[: (places < KEPT_SHARE * (unit.max() + 1)).sum()]
        growth = attempt.on(
            first_rows(pool, rows[kept], len(attempt.searched)), int(rng.integers(2**62))
        )
        again = growth.afresh(trial.model, trial.size)
        labels.append(Trial(trial.rows, again.run).log_joint.argmax(axis=0))
        request.advance()
    return Replicates(trial.log_joint, labels)
