"""The search over laws, with starts of its own."""

from functools import cached_property

import numpy as np

from mixtura.data.block import Block
from mixtura.data.dataset import Totals
from mixtura.em.climb import Limits, Run
from mixtura.em.model import Model
from mixtura.em.search_rows import Sample
from mixtura.em.starts import Geometry
from mixtura.em.trends import trends
from mixtura.groups.growth import SURCHARGE, Growth, Kinds, Trial
from mixtura.groups.laws.regressors import Regressors

MOST_SPLIT = MOST_UNCROSSED = 3  # components
TELLING_ROWS = 200
ORDERED = 0.93  # of the rows
TIED = 4.0  # in log-likelihood
SUBJECT_SHARE = 0.25  # of the usual surcharge for a component


class SubjectTrial(Trial):
    """Random effects take up most of the misfit that a further component would mend."""

    @property
    def merit(self) -> float:
        return self.score - SURCHARGE * (SUBJECT_SHARE * max(self.size - 2, 0) + self.row)


class LawGrowth(Growth):
    """Laws that lie one above another are seldom parted by a cut across the columns."""

    def __init__(self, kinds: Kinds, block: Block, totals: Totals, seed: int) -> None:
        super().__init__(kinds, block, totals, seed)
        if kinds[0][0].family.by_subject:  # BIC counts subjects: only they are evidence of classes
            self.totals = totals._replace(weight=float(len(block.units)))

    @cached_property
    def geometry(self) -> Geometry:
        """With the columns in an order that depends on their values alone."""
        model, first = self.kinds[0][0], self.block.x[:, :TELLING_ROWS]
        columns = sorted(model.columns, key=lambda j: first[j].argsort(kind="stable").tolist())
        return Geometry(self.block, model.family.schema_, np.array(columns, np.intp))

    def _climbed(self, rows: Sample, runs: list[Run], limits: Limits) -> Trial:
        trial = super()._climbed(rows, runs, limits)
        if rows.model.family.by_subject:
            return SubjectTrial(rows, trial.run, trial.sound, trial.row)
        return trial

    def uncrossed(self, trial: Trial, gated: Model) -> Trial:
        """Where flexible laws can trade their rows in some region, the likelihood hardly says which
        is which. Laws that keep their order are then preferred, if need be of the `gated` kind."""
        is_apt = trial.size <= MOST_UNCROSSED and self.block.groups is None
        if not is_apt or (means := self._means(trial)) is None:
            return trial
        ranks = means.argsort(axis=0).argsort(axis=0)
        places = ranks[trial.labels, np.arange(ranks.shape[1])]
        if _keeps(places, trial.labels):
            return trial
        other = self._onward(self._from(gated, [places], trial.size))
        is_as_good = other.sound and other.run.log_likelihood > trial.run.log_likelihood - TIED
        return other if is_as_good and _keeps(places, other.labels) else trial

    def _means(self, trial: Trial) -> np.ndarray | None:
        """(K, n), unless the run has failed or the target has several classes."""
        if not trial.run.value > -np.inf:
            return None
        means = trial.model.family.mean(trial.run.params.components, self.block)
        return means if means.ndim == 2 else None

    def _near(self, trial: Trial, size: int) -> list[np.ndarray]:
        usual, block = super()._near(trial, size), self.block
        if (means := self._means(trial)) is None:
            return usual
        heights = block.y - trial.shares.mean(axis=1) @ means
        if block.groups is not None:
            x = Regressors(trial.model.family.schema_, block.x, trial.model.family.columns_)
            found = trends(x.of(x.lines)[1:], heights, block.weights, block.groups)
            return [_layers(each.slopes, size) for each in found] + usual
        own = [_layers(heights, size)]
        if size > trial.size:
            labels = trial.labels
            residuals = block.y - means[labels, np.arange(len(labels))]
            widest = np.argsort(-np.bincount(labels, np.abs(residuals)))[:MOST_SPLIT]
            own += [np.where((labels == k) & (residuals > 0), trial.size, labels) for k in widest]
        return own + usual[: -len(own)]


def _keeps(places: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the rows of each label nearly all have one place."""
    kept = sum(np.bincount(places[labels == k]).max() for k in np.unique(labels))
    return bool(kept > ORDERED * len(labels))


def _layers(heights: np.ndarray, count: int) -> np.ndarray:
    """Labels by k-means along a line, from evenly spaced centres."""
    centres = np.linspace(np.quantile(heights, 0.03), np.quantile(heights, 0.97), count)
    for _ in range(5):
        labels = np.abs(heights - centres[:, None]).argmin(axis=0)
        sizes = np.bincount(labels, minlength=count)
        centres = (np.bincount(labels, heights, count) + centres) / (sizes + 1)
    return labels
