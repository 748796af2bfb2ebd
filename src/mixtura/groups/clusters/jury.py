"""The partition on which the kinds of mixture agree.

No kind is true of a real table. The one that fits best often owes its lead to a few odd rows, and
its borders then follow those rows. So all kinds vote, and one that fits a little worse counts
almost as much.
"""

from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from mixtura.data.scales import Scale
from mixtura.groups.clusters.attempt import Attempt
from mixtura.groups.grouping import Request
from mixtura.groups.growth import Trial

TEMPER = 0.4  # the loss in log-likelihood for each row that divides a vote by e
HEARD = 2.5  # in the same unit: a size that is further behind gets no vote
TIE = 0.005  # in support


class Juror(NamedTuple):
    attempt: Attempt
    trial: Trial

    @property
    def merit(self) -> float:
        """For each row, in the user's units."""
        return (self.trial.merit + self.attempt.to_units) / len(self.attempt.points)


@dataclass(frozen=True)
class Jury:
    jurors: list[Juror]

    @classmethod
    def called(cls, attempts: list[Attempt], most: int, request: Request) -> "Jury":
        """Unlike shapes, on each choice of scales and on none, in each size near the best."""
        known = [Juror(each, trial) for each in attempts for trial in each.growth.trials]
        known.sort(key=lambda juror: juror.merit)
        leader, jurors = known[-1], []
        if all(each.points.n_scaled for each in attempts):
            plain = (Scale(),) * leader.attempt.points.n_measured
            attempts = [*attempts, leader.attempt.rescaled(plain, request.seed + 2)]
        best = {j.trial.size: j.trial for j in known if j.merit > leader.merit - HEARD * TEMPER}
        for size in sorted(best.keys() & range(2, most + 1)):
            for attempt in attempts:
                kinds = attempt.catalogue.jurors(leader.trial.row)
                trials = attempt.growth.polled(kinds, best[size].labels, size)
                jurors += [Juror(attempt, trial) for trial in trials if trial.sound]
            request.advance()
        return cls(jurors)

    def proposals(self, labels: np.ndarray) -> list[Juror]:
        """The foreman of each size that has more support than these labels, the most first."""
        if not self.jurors:
            return []
        foremen = [
            Jury([juror for juror in self.jurors if juror.trial.size == size])._foreman()
            for size in sorted({juror.trial.size for juror in self.jurors})
        ]
        needed, *support = self._support([labels, *(each.trial.likeliest for each in foremen)])
        return [foremen[at] for at in np.argsort(support)[::-1] if support[at] > needed + TIE]

    def _foreman(self) -> Juror:
        """The one that agrees most with the others, and of equals the best fit."""
        support = self._support([juror.trial.likeliest for juror in self.jurors])
        equals = compress(self.jurors, support > support.max() - TIE)
        return max(equals, key=lambda juror: juror.merit)

    def _support(self, labellings: list[np.ndarray]) -> np.ndarray:
        """For each labelling, its mean Rand index with the jurors', weighted by their votes."""
        merits = np.array([juror.merit for juror in self.jurors])
        indices = rand_indices(labellings, [juror.trial.likeliest for juror in self.jurors])
        return indices @ softmax(merits / TEMPER)


def rand_indices(first: list[np.ndarray], second: list[np.ndarray]) -> np.ndarray:
    """Hubert and Arabie's adjusted index, for every pair of labellings at once."""

    def pairs(counts: np.ndarray) -> np.ndarray:
        return counts * (counts - 1) / 2

    def cells(labellings: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        each = [labels == np.arange(labels.max() + 1)[:, None] for labels in labellings]
        starts = np.cumsum([0, *map(len, each[:-1])])
        members = np.vstack(each).astype(np.float32)
        return members, starts, np.add.reduceat(pairs(members.sum(axis=1, dtype=float)), starts)

    (down, rows, own), (across, columns, other) = cells(first), cells(second)
    both = pairs((down @ across.T).astype(float))
    both = np.add.reduceat(np.add.reduceat(both, rows), columns, axis=1)
    chance = np.outer(own, other) / pairs(np.array(len(first[0])))
    return (both - chance) / np.maximum((own[:, None] + other) / 2 - chance, 1e-9)
