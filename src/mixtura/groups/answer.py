"""From the components of a search without a target to groups, and how far those hold."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixtura.groups import settling
from mixtura.groups.attempt import Attempt, resampled
from mixtura.groups.borders import Borders
from mixtura.groups.grouping import Request
from mixtura.groups.growth import Growth
from mixtura.groups.joining import Border, Group, join, log_shares, neighbours
from mixtura.groups.stability import RESTARTS, Replicates, consensus

SAME, DECISIVE = 0.9, 5.0  # the rows that a finer mixture leaves in their groups, and its gain


class Answer(NamedTuple):
    border: Borders
    groups: list[Group]

    @property
    def labels(self) -> np.ndarray:
        return log_shares(self.border.trial.log_joint, self.groups).argmax(axis=0)


def answered(attempt: Attempt, request: Request) -> tuple[Answer, Replicates | None, np.ndarray]:
    """The groups, the resamples that they were held to, and how far other searches agree."""
    first = _grouped(attempt, attempt.growth)
    if len(first.groups) == 1:
        return first, None, np.ones(1)
    replicates = resampled(attempt, first.border.trial, request)

    def against(answer: Answer) -> Replicates:
        return replace(replicates, log_joint=answer.border.trial.log_joint)

    seeds = np.random.SeedSequence(request.seed).generate_state(RESTARTS).tolist()
    others = [] if replicates.are_settled() else [attempt.again(seed, request) for seed in seeds]
    answers = [
        each._replace(groups=against(each).steadied(each.groups, each.border, fewest=2))
        for each in [first, *(_grouped(attempt, growth) for growth in others)]
    ]
    if not others:
        return answers[0], replicates, np.ones(len(answers[0].groups))
    best, borne_out = consensus([answer.labels for answer in answers])
    return answers[best], against(answers[best]), borne_out


def _grouped(attempt: Attempt, growth: Growth) -> Answer:
    border = Borders(attempt.points, attempt.on(attempt.points.block).resumed(growth.best()))
    return _refined(attempt, growth, border, _joined(border))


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


def _refined(attempt: Attempt, growth: Growth, coarse: Borders, groups: list[Group]) -> Answer:
    """Components that BIC wants, but that do not earn the surcharge, draw the borders better.

    They are groups of their own only beyond a valley.
    """
    trial, points = coarse.trial, coarse.points
    rivals = [each for each in growth.trials if each.row <= growth.best().row]
    finer = max(rivals, key=lambda each: each.score)
    if finer.size <= trial.size or len(groups) == 1:
        return Answer(coarse, groups)
    finer = attempt.on(points.block).resumed(finer)
    labels = log_shares(trial.log_joint, groups).argmax(axis=0)
    owner = (finer.shares @ np.eye(len(groups))[labels]).argmax(axis=1)
    kept = settling.lone_components(finer)
    parts = [[part for part in kept if owner[part] == group] for group in range(len(groups))]
    is_same = all(parts) and (owner[finer.log_joint.argmax(axis=0)] == labels).mean() > SAME
    if not is_same or finer.score < trial.score + DECISIVE:
        return Answer(coarse, groups)
    border = Borders(points, finer)
    return Answer(
        border, [g for own in parts for g in join(finer.log_joint, own, border, Border.VALLEY)]
    )
