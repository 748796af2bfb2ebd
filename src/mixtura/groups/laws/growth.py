"""The search over laws, with starts of its own."""

from functools import cached_property

import numpy as np

from mixtura.em.starts import Geometry
from mixtura.groups.growth import Growth, Trial

MOST_SPLIT = 3  # components
TELLING_ROWS = 200


class LawGrowth(Growth):
    """Laws that lie one above another are seldom parted by a cut across the columns."""

    @cached_property
    def geometry(self) -> Geometry:
        """With the columns in an order that depends on their values alone."""
        model, first = self.kinds[0][0], self.block.x[:, :TELLING_ROWS]
        columns = sorted(model.columns, key=lambda j: first[j].argsort(kind="stable").tolist())
        return Geometry(self.block, model.family.schema_, np.array(columns, np.intp))

    def _near(self, trial: Trial, size: int) -> list[np.ndarray]:
        usual, block = super()._near(trial, size), self.block
        if block.groups is not None or not trial.run.value > -np.inf:
            return usual
        means = trial.model.family.mean(trial.run.params.components, block)
        if means.ndim > 2:  # of several classes
            return usual
        own = [_layers(block.y - trial.shares.mean(axis=1) @ means, size)]
        if size > trial.size:
            labels = trial.labels
            residuals = block.y - means[labels, np.arange(len(labels))]
            widest = np.argsort(-np.bincount(labels, np.abs(residuals)))[:MOST_SPLIT]
            own += [np.where((labels == k) & (residuals > 0), trial.size, labels) for k in widest]
        return own + usual[: -len(own)]


def _layers(heights: np.ndarray, count: int) -> np.ndarray:
    """Labels by k-means along a line, from evenly spaced centres."""
    centres = np.linspace(np.quantile(heights, 0.03), np.quantile(heights, 0.97), count)
    for _ in range(5):
        labels = np.abs(heights - centres[:, None]).argmin(axis=0)
        sizes = np.bincount(labels, minlength=count)
        centres = (np.bincount(labels, heights, count) + centres) / (sizes + 1)
    return labels
