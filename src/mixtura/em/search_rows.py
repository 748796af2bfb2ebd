"""The rows on which a search runs: a small table's distinct ones, or a draw from a large one."""

from functools import cache
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import numpy as np

from mixtura import _nested
from mixtura._threads import Workers
from mixtura.data.block import Block, naming_rows
from mixtura.data.dataset import Totals
from mixtura.data.rows import spans
from mixtura.data.source import MemorySource
from mixtura.em.climb import Run
from mixtura.em.model import Model, Pair, Prepared, unit_labels
from mixtura.em.objective import Objective, in_stacks

EXACT_STEPS = 2  # the second takes its squares about the right means
NEWTON_STEPS = 4  # that bring neutral coefficients near to the fit of a labelling
FEW_COMPONENTS = 10  # more are narrow beside the table, so a share of its units blurs them more


class SampleBlock(NamedTuple):
    block: Prepared
    rows: slice  # its place in the sample
    units: slice


class Sample:
    """Unlike a whole table, it is in this process, and can be read unit by unit."""

    def __init__(
        self,
        model: Model,
        block: Block,
        totals: Totals,
        complete: bool,
        workers: Workers,
        n_components: int,
    ) -> None:
        self.model, self.block, self.complete = model, block, complete
        self.weights = block.units.weights
        pieces = spans(len(block), len(block.x) + n_components, block.group)
        prepared = [naming_rows(model.prepare)(block.take(rows)) for rows in pieces]
        ends = accumulate((piece.n_units for piece in prepared), initial=0)
        self.parts = MemorySource(
            list(map(SampleBlock, prepared, pieces, starmap(slice, pairwise(ends)))),
            workers,
        )
        self.objective = Objective(
            model, MemorySource(prepared, workers), len(block), totals.weight
        )
        # The log-likelihood that counts as one row's worth of evidence.
        mean_weight = totals.weight / len(block)
        self.unit = min(1.0, mean_weight) if complete else mean_weight
        self.measures = model.family.measures(block)
        self.neutral = cache(model.initial)

    def responsibilities(self, params: Pair) -> tuple[np.ndarray, np.ndarray]:
        """Weighted, by unit and by row."""
        parts = [self.model.posterior(params, part.block)[1] for part in self.parts.items]
        resp, block = np.hstack(parts) * self.weights, self.block
        return resp, resp if block.groups is None else block.groups.spread(resp) * block.weight

    def runs_from(
        self, labels: list[np.ndarray], n_components: int, rng: np.random.Generator
    ) -> list[Run]:
        """A run for each labelling of the units: each component is fitted to those with its label.

        Units labelled -1 have none. Every component also gets a faint share of all units, of a
        size that varies from run to run, so that none starts out singular or certain.
        """
        neutral = self.neutral(n_components)
        if (known := unit_labels(self.block)) is not None and self.model.owner is None:
            # The labelled units alone are a start too, and the best where there are enough.
            labels = [_renumbered(each, known, n_components) for each in labels]
            labels[-1:] = [known] if len(labels) > 1 else labels[-1:]
        return [
            run for some in in_stacks(labels, neutral) for run in self._fitted(some, neutral, rng)
        ]

    def _fitted(
        self, labels: list[np.ndarray], neutral: Pair, rng: np.random.Generator
    ) -> list[Run]:
        params = _nested.each(lambda array: array[None].repeat(len(labels), axis=0), neutral)
        labelled, count, n_components = np.array(labels), len(labels), len(neutral.gate[0])
        cells = labelled + 1 + (n_components + 1) * np.arange(count)[:, None]
        sizes = np.bincount(cells.ravel(), np.tile(self.weights, count), count * (n_components + 1))
        sizes = sizes.reshape(count, -1)[:, 1:]
        exponent = rng.uniform(-5, -0.7, (count, 1))
        blur = 10 ** np.where(exponent < -4, -40, exponent)  # or none: a wild row would swamp all
        blur *= min(1, FEW_COMPONENTS / n_components) ** 3
        haze = blur * np.maximum(sizes, self.weights.min()) / self.weights.sum()
        with np.errstate(all="ignore"):
            for _ in range(NEWTON_STEPS if self.model.newton else EXACT_STEPS):
                stats = self.objective.sweep(self._statistics, (params, labelled, haze), self.parts)
                params = self.model.update(params, stats)
        return list(map(Run, _nested.unstack(params)))

    def _statistics(self, runs: tuple[Pair, np.ndarray, np.ndarray], part: SampleBlock) -> Pair:
        params, labels, haze = runs
        own, n_components = labels[:, part.units], haze.shape[1]
        resp = np.repeat(haze[..., None], own.shape[1], axis=-1)
        resp[np.arange(len(own))[:, None], own, np.arange(own.shape[1])] += own >= 0
        if part.block.label is not None:
            allowed = self.model.allowed(part.block.label, n_components)
            resp = np.where(allowed.sum(axis=0) == 1, allowed, resp * allowed) + 1e-40
        resp *= self.weights[part.units]
        return self.model.statistics(params, part.block, resp)


def _renumbered(labels: np.ndarray, known: np.ndarray, n_components: int) -> np.ndarray:
    """A labelling with its components numbered so as to agree most with the `known` labels."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    both = (labels >= 0) & (known >= 0)
    agreement = np.zeros((n_components, n_components))
    np.add.at(agreement, (labels[both], known[both]), 1)
    return np.append(linear_sum_assignment(agreement, maximize=True)[1], -1)[labels]
