"""Whether two groups of components follow two laws, or are pieces of one."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import expit, log_expit, softmax

from mixtura.groups import settling
from mixtura.groups.bumps import lead_of_two
from mixtura.groups.growth import Trial, price_for
from mixtura.groups.joining import VALLEY, Border, Bordering, Group, confusion, merged, valley_depth
from mixtura.groups.laws.attempt import LawAttempt
from mixtura.groups.laws.single import single_scores
from mixtura.groups.laws.subjects import places

# The rows that would be put in the wrong one of two groups, as a share of the smaller.
BLURRED, APART, FAR_APART = 0.5, 0.12, 0.02
EVIDENCE, EVIDENCE_PER_ROW = 4.0, 0.01  # by which two laws must beat one, in log-likelihood
HALO = 1.2  # nearer than so many of its own deviations, a group is the other's tails
HEAP, HEAP_OF_COUNTS = 0.5, 0.8  # of a group's rows, on one value
CLEAR = 0.25  # of a well-observed subject's evidence between two laws
FITTED_DIRECTION = 50.0  # over their number, what few subjects gain from a line fitted to them
FEWEST_SUBJECTS = 4  # in a group
ONE_VALUE = 0.9  # Jaccard's index between a group and the rows with one value of a column


@dataclass(frozen=True, eq=False)
class LawBorders(Bordering):
    """Of the components of a trial, on the rows that its attempt searched."""

    attempt: LawAttempt
    trial: Trial

    def _border(self, first: Group, second: Group) -> Border:
        units, log_odds = self._units(first, second)
        if (confused := confusion(expit(log_odds[self._is_lawful[units]]))) > BLURRED:
            return Border.NONE
        if self.trial.rows.block.groups is not None:
            return self._between_subjects(first, second, confused)
        if self._is_heap(first) or self._is_heap(second) or self._distance(first, second) < HALO:
            return Border.NONE
        if not self.beats_one(first, second):
            return Border.NONE
        if confused < FAR_APART:
            return Border.CHASM
        y, (own, other) = self.trial.rows.block.y, map(self._mean, (first, second))
        across = ((y - (own + other) / 2) / (own - other + 1e-300))[units].clip(-2, 2)
        is_clear = self.attempt.outcome.is_measured and valley_depth(across) > VALLEY
        return Border.VALLEY if is_clear or confused < APART else Border.SLOPE

    def beats_one(self, first: Group, second: Group) -> bool:
        """Whether their components explain their rows better than any single law, by BIC."""
        trial, both, rows = self.trial, sorted(first + second), self._units(first, second)[0]
        joint, prior = (np.logaddexp.reduce(each[both]) for each in (trial.log_joint, self._prior))
        score = (joint - prior)[rows].sum() - EVIDENCE - EVIDENCE_PER_ROW * len(rows)
        score -= trial.price_of(len(both), len(rows))
        rivals = single_scores(self.attempt, self.attempt.searched[rows])
        return all(score > each for each in rivals)

    @cached_property
    def _prior(self) -> np.ndarray:
        return self.trial.model.log_weights(self.trial.run.params, self.trial.rows.block)

    @cached_property
    def _means(self) -> np.ndarray:
        family, params = self.trial.model.family, self.trial.run.params.components
        if self.attempt.outcome.is_inflated:
            family, params = family.counts_, params.counts
        return family.mean(params, self.trial.rows.block)

    @cached_property
    def _is_lawful(self) -> np.ndarray:
        """Which units are on no heap."""
        if (subjects := self.trial.rows.block.groups) is not None:
            return np.ones(len(subjects.starts), bool)
        return self.attempt.outcome.lawful(self.attempt.searched)

    def _mean(self, group: Group) -> np.ndarray:
        shares = np.exp(self._prior[list(group)] - np.logaddexp.reduce(self._prior[list(group)]))
        return (shares * self._means[list(group)]).sum(axis=0)

    @property
    def _heap(self) -> float:
        return HEAP if self.attempt.outcome.is_measured else HEAP_OF_COUNTS

    def _is_heap(self, group: Group) -> bool:
        rows = self.attempt.searched[np.isin(self.trial.labels, group)]
        y = np.asarray(self.attempt.problem.pool.y)[rows]
        return bool(np.unique(y, return_counts=True)[1].max(initial=0) >= self._heap * len(y))

    def cores(self) -> list[Group]:
        """The components, without those on a heap. Each that is a scatter around another, or a
        further piece of its curve, is joined to the one whose law is nearest."""
        if self.trial.rows.block.groups is not None:  # an odd subject's rows are no strays
            return [(k,) for k in np.unique(self.trial.labels).tolist()]
        groups = settling.lone_components(self.trial)
        is_lawful, labels = self._is_lawful, self.trial.labels
        groups = [
            own for own in groups if is_lawful[labels == own[0]].mean() > 1 - self._heap
        ] or groups
        while len(groups) > 1:
            pair = min(combinations(groups, 2), key=lambda pair: self._distance(*pair))
            if self._distance(*pair) >= HALO:
                break
            groups = merged(groups, pair)
        return groups

    def _distance(self, first: Group, second: Group) -> float:
        """Between their laws, in the deviations of the wider one and among its rows. Rows count
        as far as their inputs leave the other law open, since pieces of one curve meet there."""
        y, means, reach = self.trial.rows.block.y, (self._mean(first), self._mean(second)), []
        odds = np.subtract(*(np.logaddexp.reduce(self._prior[list(g)]) for g in (second, first)))
        for group, own, way in zip((first, second), means, (1, -1), strict=True):
            shares = self.trial.shares[list(group)].sum(axis=0) * self._is_lawful + 1e-300
            near = softmax(np.log(shares) + log_expit(way * odds))
            deviation = 1.25 * (near + shares / shares.sum()) / 2 @ np.abs(y - own)
            reach.append(near @ np.abs(means[0] - means[1]) / (deviation + 1e-300))
        return float(min(reach))

    def is_one_value(self, group: Group) -> bool:
        """Whether its rows are just those with one value of a column, and so hardly hidden."""
        is_in, block = np.isin(self.trial.labels, group), self.trial.rows.block
        for x in block.x[self.attempt.terms.used] if block.groups is None and is_in.any() else ():
            values, counts = np.unique(x[is_in], return_counts=True)
            if counts.max() > ONE_VALUE * (is_in | (x == values[counts.argmax()])).sum():
                return True
        return False

    def _between_subjects(self, first: Group, second: Group, confused: float) -> Border:
        """Subjects that differ by degrees buy components too, so they must be in two bumps along
        the line from one law to the other."""
        block, (units, log_odds) = self.trial.rows.block, self._units(first, second)
        assert block.groups is not None
        if self.attempt.outcome.is_measured:
            means = self._mean(first), self._mean(second)
            along, clarity = (each[units] for each in places(self.trial, [*first, *second], *means))
            # Those who left before the laws parted would blur the bumps.
            is_clear = clarity > CLEAR * np.quantile(clarity, 0.75)
            along, log_odds = along[is_clear], log_odds[is_clear]
        else:  # counts take few values, which are no bumps
            along = log_odds / block.groups.sizes[units]
            step = np.median(np.diff(np.unique(along.round(9))))
            along = along + step * (np.random.default_rng(0).random(len(along)) - 0.5)
        if min((log_odds > 0).sum(), (log_odds < 0).sum()) < FEWEST_SUBJECTS:
            return Border.NONE
        needed = FITTED_DIRECTION / len(along) + EVIDENCE_PER_ROW * len(along)
        lead = lead_of_two(along, expit(log_odds), price_for(len(along)), steps=10, narrowest=0.1)
        if not lead > needed:
            return Border.NONE
        return Border.VALLEY if confused < APART else Border.SLOPE
