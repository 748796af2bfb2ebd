"""Whether two groups of components are two populations, or pieces of one."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from mixtura.groups.growth import Growth, Kinds, Trial
from mixtura.groups.joining import Border, Group, valley_depth
from mixtura.groups.points import Points
from mixtura.groups.single import single_scores

# Of the smaller group's rows, the share that would be put in the other, and the other way round.
BLURRED, APART, FAR_APART = 0.3, 0.04, 0.015
VALLEY, CHASM = 3.0, 4.0  # standard errors
# By how much a mixture must beat every single cloud, in log-likelihood, for a table to have groups.
EVIDENCE, EVIDENCE_PER_ROW = 2.0, 0.005
HALO_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Borders:
    """Of the components of a trial on some points."""

    points: Points
    trial: Trial
    kinds: Kinds
    known: dict[frozenset[Group], Border] = field(default_factory=dict)

    def __call__(self, first: Group, second: Group) -> Border:
        pair = frozenset([first, second])
        if pair not in self.known:
            self.known[pair] = self._border(*sorted(pair))
        return self.known[pair]

    def _border(self, first: Group, second: Group) -> Border:
        rows, p = self._rows(first, second)
        points, smaller = self.points.take(rows), min(p.sum(), (1 - p).sum())
        confused = np.minimum(p, 1 - p).sum() / max(smaller, 1e-9)
        lines = points.coordinates(np.random.default_rng(0))
        along = np.linalg.lstsq(lines.T, p - p.mean())[0] @ lines
        # With few rows for the columns, some line through them has a valley.
        depth = valley_depth(along) if len(rows) > 5 * len(lines) else 0
        if confused > BLURRED or (points.n_measured and _is_halo(along, p)):
            return Border.NONE
        # A trait behind levels can take any shape, two peaks too, so there the valley decides.
        if depth > CHASM and confused < (FAR_APART if points.n_measured else APART):
            return Border.CHASM
        if not self.beats_one(first, second):
            return Border.NONE
        return Border.VALLEY if depth > VALLEY or confused < FAR_APART else Border.SLOPE

    def _rows(self, first: Group, second: Group) -> tuple[np.ndarray, np.ndarray]:
        """Those of both groups, and each one's chance of being in the first."""
        rows = np.flatnonzero(np.isin(self.trial.labels, first + second))
        log_joint = self.trial.log_joint[:, rows]
        own, other = (np.logaddexp.reduce(log_joint[list(group)]) for group in (first, second))
        return rows, expit(own - other)

    def beats_one(self, first: Group, second: Group) -> bool:
        """Whether their components explain their rows better than any single cloud, by BIC."""
        trial, both = self.trial, sorted(first + second)
        rows, p = self._rows(first, second)
        points, shares = self.points.take(rows), trial.shares[both]
        several = np.log(shares[:, rows].sum(axis=0) / shares.sum(axis=0).mean()).sum()
        several += np.logaddexp.reduce(trial.log_joint[:, rows]).sum()
        several -= points.price * trial.model.n_parameters(trial.model.initial(len(both)))
        is_whole = len(both) == trial.size
        needed = is_whole * (EVIDENCE + EVIDENCE_PER_ROW * len(rows)) - points.to_units
        refitted = is_whole
        for one in single_scores(points, p):
            if several < one + needed and not refitted:
                # On their own, these rows may have a mixture that suits them better.
                growth = Growth(self.kinds, points.block, self.points.data.totals, 0)
                labels, refitted = shares[:, rows].argmax(axis=0), True
                several = max(several, growth.refit(labels, len(both), self.kinds[0][0]).score)
            if several < one + needed:
                return False
        return True


def _is_halo(along: np.ndarray, p: np.ndarray) -> bool:
    """Whether the smaller group is a wide scatter around the other: its tails, or strays."""
    small = p if p.mean() < 0.5 else 1 - p
    own, other = (along @ weights / (weights.sum() + 1e-9) for weights in (small, 1 - small))
    variance = (along - own) ** 2 @ small / (small.sum() + 1e-9)
    return bool(small.mean() < HALO_SHARE and (own - other) ** 2 < variance)
