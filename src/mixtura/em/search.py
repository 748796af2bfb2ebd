"""The search for the best sound maximum with a given number of components.

Many varied starts climb briefly, and the leaders climb on. Then the best maxima are disturbed, one
component at a time, for as long as that finds a better one.
"""

from dataclasses import dataclass, replace

import numpy as np

from mixtura.em.climb import Limits, Run, climb
from mixtura.em.model import Pair
from mixtura.em.moves import moves
from mixtura.em.objective import in_stacks
from mixtura.em.search_rows import Sample
from mixtura.em.spikes import Verdict, judge, rank
from mixtura.em.starts import Geometry, starts

# For one pass of all the starts; see Objective.work. Many rows make for a smoother likelihood.
WORK, WORK_ON_A_DRAW = 4e7, 1.5e7
FEWEST_STARTS, MOST_STARTS = 12, 160
BRIEF, SHORTEST_LONG, LONG = 8, 30, 160  # updates
KEPT_MAXIMA = 6  # the others are only counted
ROUNDS = 10  # of moves at most, and one more for each component


@dataclass
class Maximum:
    run: Run
    verdict: Verdict
    starts: int = 1

    @property
    def rank(self) -> tuple[bool, float]:
        return rank(self.run, self.verdict)


class Search:
    """Holds the distinct maxima met so far, best first."""

    def __init__(
        self,
        sample: Sample,
        geometry: Geometry,
        n_components: int,
        limits: Limits,
        rng: np.random.Generator,
    ) -> None:
        self.sample, self.geometry, self.n_components = sample, geometry, n_components
        self.limits, self.rng = limits, rng
        self.maxima: list[Maximum] = []
        self.n_starts = 0
        budget = WORK if sample.complete else WORK_ON_A_DRAW
        self.affordable = budget / sample.objective.work(
            sample.model.initial(n_components)
        )  # starts
        # Maxima closer than this are taken for one. On a draw from the rows, chance blurs them.
        self.same = sample.unit * (0.02 if sample.complete else 0.5)

    def run_starts(self, count: int) -> None:
        """So many starts, each to its maximum."""
        self._try(starts(self.geometry, self.n_components, count, self.rng), keep=count)

    def run_thoroughly(self, smaller: Pair | None) -> None:
        """As many starts as are cheap. `smaller` is the best fit with a component fewer."""
        count = int(np.clip(self.affordable, FEWEST_STARTS, MOST_STARTS))
        labellings = starts(self.geometry, self.n_components, count, self.rng)
        if smaller is not None:
            labellings += self._moves(smaller, count // 3)
        self._try(labellings, keep=max(4, count // 4))

        failures, first_share = 0, max(7, count // 3, min(2 * self.n_components, 28))
        for _ in range(ROUNDS + self.n_components):
            spiked, loss = self.maxima[0].rank
            bases = [
                maximum.run.params for maximum in self.maxima[:3] if maximum.run.value > -np.inf
            ]
            shares = zip(bases, (first_share, count // 8, count // 8), strict=False)
            labellings = [labels for base, share in shares for labels in self._moves(base, share)]
            if not labellings:
                return
            self._try(labellings, keep=max(3, count // 8))
            improved = self.maxima[0].rank < (spiked, loss - self.same)
            failures = 0 if improved else failures + 1
            agreed = self.maxima[0].starts >= max(4, count // 8)
            if failures >= (1 if agreed else 3 if self.sample.complete else 2):
                return

    def _moves(self, params: Pair, count: int) -> list[np.ndarray]:
        return moves(self.sample, self.geometry, params, self.n_components, count, self.rng)

    def _try(self, labellings: list[np.ndarray], keep: int) -> None:
        self.n_starts += len(labellings)
        runs = self.sample.runs_from(labellings, self.n_components, self.rng)
        if keep < len(runs):
            runs = [maximum.run for maximum in self._climb(runs, BRIEF)[:keep]]
        for found in self._climb(runs, int(np.clip(27 * self.affordable, SHORTEST_LONG, LONG))):
            self._note(found)
        self.maxima.sort(key=lambda maximum: maximum.rank)
        for maximum in self.maxima[KEPT_MAXIMA:]:
            maximum.run = replace(maximum.run, params=Pair(None, None))

    def _climb(self, runs: list[Run], updates: int) -> list[Maximum]:
        limits = self.limits._replace(
            tol=self.same / 6, max_iter=min(updates, self.limits.max_iter)
        )
        runs = climb(self.sample.objective, runs, limits)
        verdicts = [
            each for some in in_stacks(runs, runs[0].params) for each in judge(self.sample, some)
        ]
        return sorted(map(Maximum, runs, verdicts), key=lambda maximum: maximum.rank)

    def _note(self, found: Maximum) -> None:
        for known in self.maxima:
            if (
                abs(known.run.value - found.run.value) < self.same
                and known.rank[0] == found.rank[0]
            ):
                known.starts += 1
                if found.rank < known.rank:
                    known.run, known.verdict = found.run, found.verdict
                return
        self.maxima.append(found)
