"""From the components of a search without a target to groups."""

from itertools import combinations, starmap
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from mixtura.groups import settling
from mixtura.groups.clusters.attempt import Attempt
from mixtura.groups.clusters.borders import Borders
from mixtura.groups.clusters.jury import Jury
from mixtura.groups.grouping import Request
from mixtura.groups.growth import PATIENCE, Growth, Trial, best_of
from mixtura.groups.joining import Border, Group, log_overlaps, members
from mixtura.groups.stability import RESTARTS, Replicates

MOST_OVERLAP = 0.22  # between any of three or more groups that a vote proposes
SMALL = 0.1  # a group's share of the rows


class Answer(NamedTuple):
    attempt: Attempt
    border: Borders
    groups: list[Group]
    n_votes: int = 0  # of the fits that preferred it to the best one

    @classmethod
    def of(
        cls, attempt: Attempt, trial: Trial, n_votes: int = 0, in_doubt: bool = True
    ) -> "Answer":
        """Each component as a group, on the rows with their gaps."""
        trial = attempt.on(attempt.points.block).resumed(trial)
        border = Borders(attempt.points, trial, in_doubt)
        return cls(attempt, border, settling.lone_components(trial), n_votes)

    @property
    def trial(self) -> Trial:
        return self.border.trial

    @property
    def labels(self) -> np.ndarray:
        return members(self.trial.log_joint, self.groups)


def answered(attempts: list[Attempt], request: Request) -> Answer:
    """The groups of the best fit, unless a vote of many fits prefers others that hold."""
    leader = best_of(attempts)
    answer, points = _joined(Answer.of(leader, leader.growth.best())), leader.points
    if len(answer.groups) == 1 and not points.has_levels:
        answer = _voted(answer, Jury.called(attempts, 2, request))
    if len(answer.groups) == 1 or not points.n_measured:
        return answer
    # All kinds take levels to be independent, so they agree on splits that only mend that.
    most = len(answer.groups) if points.has_levels else max(answer.trial.size, 2) + PATIENCE
    return _voted(answer, Jury.called(attempts, most, request))


def found_again(answer: Answer, request: Request) -> np.ndarray:
    """How much of each group comes back when components are counted and joined anew on other rows.

    Groups that chasms part need no such trial. A vote on measurements alone did not count by
    likelihood, so the trial would be unfair to it.
    """
    attempt, trial, groups = answer.attempt, answer.trial, answer.groups
    has_levels = attempt.points.has_levels
    if answer.border.weakest(groups) == Border.CHASM or (answer.n_votes and not has_levels):
        return np.ones(len(groups))
    kind = (attempt.growth.best() if attempt.growth.trials else trial).model
    rng, labels = np.random.default_rng([3, request.seed]), []
    for _ in range(RESTARTS):
        points = attempt.drawn(rng)
        growth = Growth([[kind]], points.filled(rng).block, attempt.growth.totals, request.seed)
        growth.grow(attempt.most, advance=request.advance)
        again = attempt.on(points.block).resumed(growth.best())
        joined = Borders(points, again, in_doubt=False).joined(settling.lone_components(again))
        log_joint = Trial(attempt.on(attempt.points.block).rows(kind), again.run).log_joint
        labels.append(members(log_joint, joined))
    return Replicates(trial.log_joint, labels).stability(groups)


def _voted(best: Answer, jury: Jury) -> Answer:
    for juror in jury.proposals(best.labels):
        proposed = Answer.of(*juror, len(jury.jurors), in_doubt=len(best.groups) == 1)
        if _keeps_clear_groups(proposed.labels, best) and _holds(proposed):
            return proposed
    return best


def _joined(answer: Answer) -> Answer:
    border = answer.border
    groups = border.joined(answer.groups)
    # Each pair may pass by chance where all are tiles of one population, whose ends are far apart.
    linked = DisjointSet(groups)
    for pair in border.pairs(groups):
        if border(*pair) < Border.CHASM:
            linked.merge(*pair)
    in_doubt = len(groups) > 2 and linked.n_subsets == 1
    if in_doubt and not border.beats_one(groups[0], sum(groups[1:], ())):
        groups = [sum(groups, ())]
    return answer._replace(groups=groups)


def _keeps_clear_groups(labels: np.ndarray, best: Answer) -> bool:
    """Those beyond a valley, and small ones: a vote counts rows, and so would not miss them."""
    own = best.labels
    parts = {group: labels[own == number] for number, group in enumerate(best.groups)}
    home = {group: np.bincount(rows, minlength=1).argmax() for group, rows in parts.items()}

    def is_clear(first: Group, second: Group) -> bool:
        is_small = min(len(parts[first]), len(parts[second])) < SMALL * len(own)
        return best.border(first, second) >= (Border.SLOPE if is_small else Border.VALLEY)

    return not any(home[a] == home[b] and is_clear(a, b) for a, b in combinations(best.groups, 2))


def _holds(answer: Answer) -> bool:
    log_joint, groups = answer.trial.log_joint, answer.groups
    if len(groups) > 2 and np.exp(log_overlaps(log_joint, groups).max()) > MOST_OVERLAP:
        return False
    return len(groups) > 1 and all(starmap(answer.border, answer.border.pairs(groups)))
