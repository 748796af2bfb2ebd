"""The search for components where there is no target, and for the scales that suit them."""

from dataclasses import replace

import numpy as np

from mixtura.data.block import Block
from mixtura.data.scales import Scale
from mixtura.groups.clusters.kinds import Catalogue
from mixtura.groups.clusters.points import Points
from mixtura.groups.grouping import Request
from mixtura.groups.growth import BaseAttempt, Growth, Trial, place_of
from mixtura.groups.pool import SEARCHED_ROWS
from mixtura.groups.stability import KEPT_SHARE, REPLICATES, Replicates

MOST_COMPONENTS = 40
ROWS_PER_COMPONENT = 6


class Attempt(BaseAttempt):
    """A search on one choice of scales, over the first rows of the `evidence`."""

    def __init__(self, evidence: Points, filled: Points, seed: int, noise: bool) -> None:
        self.evidence, self._filled, self._noise = evidence, filled, noise
        self.points = evidence.take(np.arange(len(filled)))
        self.catalogue = Catalogue(evidence, noise)
        self.growth = self.on(replace(filled, scales=evidence.scales).block, seed)
        self.most = int(np.clip(len(filled) // ROWS_PER_COMPONENT, 1, MOST_COMPONENTS))

    def on(self, block: Block, seed: int = 0) -> Growth:
        return Growth(self.catalogue.kinds, block, self.evidence.data.totals, seed)

    def drawn(self, rng: np.random.Generator) -> Points:
        """Other rows to search: most of a small table's."""
        rows = rng.permutation(len(self.evidence))
        return self.evidence.take(rows[: min(round(KEPT_SHARE * len(rows)), SEARCHED_ROWS)])

    def rescaled(self, scales: tuple[Scale, ...], seed: int) -> "Attempt":
        """A new one, which has not searched yet."""
        return Attempt(replace(self.evidence, scales=scales), self._filled, seed, self._noise)

    @property
    def to_units(self) -> float:
        return self.points.to_units

    def kind_of(self, trial: Trial) -> str:
        return self.catalogue.named(trial.model)


def searched(evidence: Points, request: Request, noise: bool) -> list[Attempt]:
    """The scales and the components are each chosen in the light of the other."""
    n_rows = min(len(evidence), SEARCHED_ROWS)
    evidence = evidence.rescaled(np.ones((1, n_rows)))
    filled = evidence.take(np.arange(n_rows)).filled(np.random.default_rng(0))
    first = Attempt(evidence, filled, 0, noise)  # so that the scales are the same for every seed
    first.growth.grow(first.most, advance=request.advance)
    leader = first.growth.best()
    scales = evidence.rescaled(leader.shares).scales
    if scales == evidence.scales:
        return [first]
    second = first.rescaled(scales, request.seed + 1)
    for size in range(max(leader.size - 2, 1), leader.size + 1):
        earlier = first.growth.best(size)
        row, place = place_of(earlier.model, first.catalogue.kinds)
        second.growth.refit(earlier.labels, size, second.catalogue.kinds[row][place])
    second.growth.improve(second.growth.best())
    second.growth.grow(first.most, advance=request.advance)
    return [first, second]


def resampled(attempt: Attempt, trial: Trial, request: Request, is_voted: bool) -> Replicates:
    """Like the searched rows, these draws depend on the table alone, and not on the seed.

    A voted trial was not kept for its likelihood, so a small lead in that does not unseat it.
    """
    rng, labels = np.random.default_rng(2), []
    for _ in range(REPLICATES):
        growth = attempt.on(attempt.drawn(rng).filled(rng).block, int(rng.integers(2**62)))
        again = growth.challenged(trial, clearly=is_voted)
        labels.append(Trial(trial.rows, again.run).likeliest)
        request.advance()
    return Replicates(trial.log_joint, labels)
