"""Whether two groups of components are two populations, or pieces of one."""

from dataclasses import dataclass
from functools import cache
from itertools import islice

import numpy as np
from scipy.special import expit

from mixtura.groups.bumps import lead_of_two
from mixtura.groups.clusters.kinds import Catalogue
from mixtura.groups.clusters.points import Points, varies
from mixtura.groups.clusters.single import single_scores
from mixtura.groups.growth import Growth, Trial
from mixtura.groups.joining import VALLEY, Border, Bordering, Group, confusion, valley_depth

# The rows that would be put in the wrong one of two groups, as a share of the smaller.
BLURRED, TOUCHING, APART, FAR_APART = 0.35, 0.1, 0.04, 0.015
CHASM = 4.0  # the depth of a valley, in standard errors
# By how much a mixture must beat every single cloud, in log-likelihood, for a table to have groups.
EVIDENCE, EVIDENCE_PER_ROW = 2.0, 0.002
PEAKS = 4.0  # the same for two peaks on a line, with a half more for each way that it could turn
# Two of several latent classes answer about this share of the columns alike. A copula does not pay
# for those, so neither do they.
ALIKE = 0.6
PEAK_SHARE, HALO_SHARE = 0.15, 0.25
SAME_SIDES = 0.85  # of the rows, for a refit to be of the same two groups


@dataclass(frozen=True, eq=False)
class Borders(Bordering):
    """Of the components of a trial on some points."""

    points: Points
    trial: Trial
    in_doubt: bool = True  # whether the table has groups at all; if not, only the copula competes

    def _border(self, first: Group, second: Group) -> Border:
        rows, log_odds = self._units(first, second)
        p = expit(log_odds)
        if (confused := confusion(p)) > BLURRED:
            return Border.NONE
        points = self.points.take(rows)
        lines = _without_telltale(points, p).coordinates(np.random.default_rng(0))
        along = np.linalg.lstsq(lines.T, p - p.mean())[0] @ lines
        if points.n_measured and _is_halo(along, p):
            return Border.NONE
        # With few rows for the columns, some line through them has a valley.
        depth = valley_depth(along) if len(rows) > 5 * len(lines) else 0
        # A trait behind levels can take any shape, two peaks too, so there the valley decides.
        if depth > CHASM and confused < (FAR_APART if points.n_measured else APART):
            return Border.CHASM
        has_two_peaks = depth > 0 and confused < TOUCHING and _has_two_peaks(points, along, p)
        if not has_two_peaks and not self.beats_one(first, second):
            return Border.NONE
        has_valley = confused < (TOUCHING if depth > VALLEY else FAR_APART)
        return Border.VALLEY if has_valley else Border.SLOPE

    def beats_one(self, first: Group, second: Group) -> bool:
        """Whether their components explain their rows better than any single cloud, by BIC."""
        trial, both = self.trial, sorted(first + second)
        rows, log_odds = self._units(first, second)
        p = expit(log_odds)
        points, share = self.points.take(rows), trial.shares[both].sum(axis=0)
        score = (np.log(share[rows]) + np.logaddexp.reduce(trial.log_joint[:, rows])).sum()
        score -= len(rows) * np.log(share.mean())
        score -= trial.price_of(len(both), len(rows))
        margin = EVIDENCE + EVIDENCE_PER_ROW * len(rows)
        if len(both) < trial.size:
            margin = 0 if points.n_measured else -ALIKE * len(points.x) * points.price
        if self._wins(points, p, score, margin):
            return True
        # A single cloud lets levels depend on measurements, and a component does not. That
        # advantage must not hide groups that the measurements show by themselves.
        if not (points.n_measured and points.has_levels):
            return False
        return self._wins(points.select(np.arange(points.n_measured)), p, -np.inf, margin)

    def _wins(self, points: Points, p: np.ndarray, score: float, margin: float) -> bool:
        """Whether that `score`, or else two components fitted to these rows alone, beats all."""
        refitted = cache(lambda: _refitted(points, p))
        ones = islice(single_scores(points, p, margin > 0), None if self.in_doubt else 1)
        needed = (one + margin - points.to_units for one in ones)
        return all(score >= each or refitted() >= each for each in needed)


def _has_two_peaks(points: Points, along: np.ndarray, p: np.ndarray) -> bool:
    """Such groups need only beat one component: a cloud could win by a bend that is no part of
    the question."""
    if points.has_levels or not PEAK_SHARE < p.mean() < 1 - PEAK_SHARE:
        return False
    is_clear = lead_of_two(along, p, points.price) > PEAKS + (points.n_measured - 1) / 2
    return is_clear and _refitted(points, p) > _refitted(points)


def _refitted(points: Points, p: np.ndarray | None = None) -> float:
    """The best score of two components that keep to the sides of `p`, or else of one."""
    if not len(columns := np.flatnonzero(varies(points.x))):
        return -np.inf
    points = points.select(columns)
    sides = np.zeros(len(points), int) if p is None else (p > 0.5).astype(int)
    kinds = Catalogue(points, noise=False).kinds
    growth = Growth(kinds, points.block, points.data.totals, 0)
    trial = growth.refit(sides, sides.max() + 1, kinds[0][0])
    return trial.score if (trial.labels == sides).mean() > SAME_SIDES else -np.inf


def _without_telltale(points: Points, p: np.ndarray) -> Points:
    """Without the column of levels that best tells the sides: it has a valley between any two."""
    m, d = points.n_measured, len(points.x)
    if d in (m, 1):
        return points
    codes = [np.unique(x, return_inverse=True)[1] for x in points.x[m:]]
    told = [(np.bincount(own, p) ** 2 / np.bincount(own)).sum() for own in codes]
    return points.select(np.delete(np.arange(d), m + np.argmax(told)))


def _is_halo(along: np.ndarray, p: np.ndarray) -> bool:
    """Whether the smaller group is a wide scatter around the other: its tails, or strays."""
    small = p if p.mean() < 0.5 else 1 - p
    own, other = (along @ weights / weights.sum() for weights in (small, 1 - small))
    variance = (along - own) ** 2 @ small / small.sum()
    return bool(small.mean() < HALO_SHARE and (own - other) ** 2 < variance)
