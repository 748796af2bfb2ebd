"""From the components of a search with a target to groups, and how far those hold."""

from dataclasses import replace

import numpy as np

from mixtura.groups import settling
from mixtura.groups.grouping import Request
from mixtura.groups.growth import Growth, Trial
from mixtura.groups.joining import Group, members, merged
from mixtura.groups.laws.attempt import LawAttempt
from mixtura.groups.laws.borders import LawBorders
from mixtura.groups.laws.growth import LawGrowth
from mixtura.groups.laws.search import first_rows, grow
from mixtura.groups.stability import KEPT_SHARE, REPLICATES, RESTARTS, Replicates, crossed

AS_GOOD = 5.0  # in log-likelihood
SETTLED = 0.95  # unless every component is so stable, the whole search is repeated


def grouped(attempt: LawAttempt, growth: Growth) -> tuple[LawBorders, list[Group]]:
    """Components on a heap belong to no group yet."""
    border = LawBorders(attempt, attempt.uncrossed(attempt.growth.resumed(growth.best())))
    groups = border.joined(border.cores())
    while len(groups) > 1 and (told := next(filter(border.is_one_value, groups), None)):
        groups = merged(groups, next(p for p in border.pairs(groups) if told in p))
    # Each pair may pass by chance, where all are tiles of one population.
    is_in_doubt = len(groups) > 2 and border.trial.rows.block.groups is None
    if is_in_doubt and not border.beats_one(groups[0], sum(groups[1:], ())):
        return border, [sum(groups, ())]
    return border, groups


def with_heaps(trial: Trial, groups: list[Group]) -> list[Group]:
    """A row on a heap shows no law, so it goes with the largest group."""
    heaps = tuple(k for (k,) in settling.lone_components(trial) if k not in sum(groups, ()))
    largest = max(groups, key=lambda group: trial.shares[list(group)].sum())
    return [group + heaps * (group is largest) for group in groups]


def agreed(
    border: LawBorders, groups: list[Group], request: Request
) -> tuple[LawBorders, list[Group], Replicates, np.ndarray]:
    """Where resamples disagree, search again for the kind that won. The answer that the others
    bear out best is kept, and comes with how far they do."""
    attempt, answers, first = border.attempt, [(border, groups)], border.trial
    replicates, is_easy = resampled(attempt, first, request, may_be_easy=len(groups) > 1)
    seeds = np.random.SeedSequence(request.seed).generate_state(RESTARTS).tolist()
    components: list[Group] = [(k,) for k in range(first.size)]
    is_settled = is_easy and replicates.stability(components).min() >= SETTLED
    for seed in () if is_settled else seeds:
        growth = LawGrowth([[first.model]], attempt.growth.block, attempt.data.totals, seed)
        grow(attempt, growth, first.size, request)
        answers.append(grouped(attempt, growth))
    labels = []
    for own, parts in answers:
        parts[:] = replace(replicates, log_joint=own.trial.log_joint).steadied(parts, own)
        labels.append(members(own.trial.log_joint, with_heaps(own.trial, parts)))
    best, borne_out = _consensus(labels) if len(labels) > 1 else (0, np.ones(1))
    border, groups = answers[best]
    replicates = replace(replicates, log_joint=border.trial.log_joint)
    if len(groups) == 1:  # the share of the searches that say so
        borne_out = np.mean([len(parts) == 1 for _, parts in answers], keepdims=True)
    return border, groups, replicates, borne_out


def _consensus(answers: list[np.ndarray]) -> tuple[int, np.ndarray]:
    """Of several labellings of the same rows, the one that the others bear out best, and for each
    of its groups the mean of Jaccard's index with its best match in each of them."""

    def matches(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        table = crossed(own, other, (own.max() + 1, other.max() + 1))
        either = table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table
        return (table / np.maximum(either, 1)).max(axis=1)

    borne_out = [
        np.mean([matches(own, other) for other in answers if other is not own], axis=0)
        for own in answers
    ]
    best = max(range(len(answers)), key=lambda at: borne_out[at][answers[at]].mean())
    return best, borne_out[best]


def resampled(
    attempt: LawAttempt, trial: Trial, request: Request, *, may_be_easy: bool = True
) -> tuple[Replicates, bool]:
    """The best mixture of this kind on other draws of the rows, and whether fresh starts alone
    found it each time. Once they have failed, further searches must judge that."""
    rows, pool = attempt.problem.evidence, attempt.pool
    rng, labels, is_easy = np.random.default_rng(request.seed), [], may_be_easy
    unit = np.arange(len(rows))
    if pool.group is not None:
        unit = np.unique(pool.group[rows], return_inverse=True)[1]
    for _ in range(REPLICATES):
        places = rng.permutation(unit.max() + 1)[unit]
        kept = np.argsort(places, kind="stable")[: (places < KEPT_SHARE * (unit.max() + 1)).sum()]
        drawn = first_rows(pool, rows[kept], len(attempt.searched))
        growth = attempt.on(drawn, int(rng.integers(2**62)))
        again = growth.resumed(trial)
        if is_easy:
            fresh = growth.afresh(trial.model, trial.size)
            is_easy = fresh.score > again.score - AS_GOOD
            again = attempt.uncrossed(fresh, growth) if is_easy else again
        labels.append(Trial(attempt.growth.rows(again.model), again.run).likeliest)
        request.advance()
    return Replicates(trial.log_joint, labels), is_easy
