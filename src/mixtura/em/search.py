"""The search for the best sound maximum with a given number of components.

Many varied starts climb briefly, and the leaders climb on. Then the best maxima are disturbed, one
component at a time, for as long as that finds a better one.
"""

from dataclasses import dataclass

import numpy as np

from mixtura.em.climb import Limits, Run, climb
from mixtura.em.model import Pair
from mixtura.em.moves import moves
from mixtura.em.sample import Sample
from mixtura.em.spikes import Verdict, judge, rank
from mixtura.em.starts import Geometry, starts

WORK = 4e7  # for one pass of all the starts; see Objective.work
FEWEST_STARTS, MOST_STARTS = 12, 160
BRIEF, LONG = 12, 240  # updates
ROUGH_TOL = 3e-3  # this and the next are in rows' worth of log-likelihood: see Sample.unit
SAME = 0.02  # maxima that are closer than this are taken for one
MOST_ROUNDS = 12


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

    def run_starts(self, count: int) -> None:
        """So many starts, each to its maximum."""
        self._try(starts(self.geometry, self.n_components, count, self.rng), keep=count)

    def run_thoroughly(self, smaller: Pair | None) -> None:
        """As many starts as are cheap. `smaller` is the best fit with a component fewer."""
        work = self.sample.objective.work(self.sample.model.initial(self.n_components))
        count = int(np.clip(WORK / work, FEWEST_STARTS, MOST_STARTS))
        labellings = starts(self.geometry, self.n_components, count, self.rng)
        if smaller is not None:
            labellings += self._moves(smaller, count // 3)
        self._try(labellings, keep=max(4, count // 4))

        failures = 0
        for _ in range(MOST_ROUNDS):
            spiked, loss = self.maxima[0].rank
            bases = [
                maximum.run.params for maximum in self.maxima[:3] if maximum.run.value > -np.inf
            ]
            shares = zip(bases, (max(7, count // 3), count // 8, count // 8), strict=False)
            labellings = [labels for base, share in shares for labels in self._moves(base, share)]
            if not labellings:
                return
            self._try(labellings, keep=max(3, count // 8))
            improved = self.maxima[0].rank < (spiked, loss - SAME * self.sample.unit)
            failures = 0 if improved else failures + 1
            # Where most of the leaders agree, one fruitless round is enough.
            if failures >= (1 if self.maxima[0].starts >= max(4, count // 8) else 3):
                return

    def _moves(self, params: Pair, count: int) -> list[np.ndarray]:
        return moves(self.sample, self.geometry, params, self.n_components, count, self.rng)

    def _try(self, labellings: list[np.ndarray], keep: int) -> None:
        self.n_starts += len(labellings)
        runs = self.sample.runs_from(labellings, self.n_components, self.rng)
        if keep < len(runs):
            runs = [maximum.run for maximum in self._climb(runs, BRIEF)[:keep]]
        for found in self._climb(runs, LONG):
            self._note(found)
        self.maxima.sort(key=lambda maximum: maximum.rank)

    def _climb(self, runs: list[Run], updates: int) -> list[Maximum]:
        limits = self.limits._replace(
            tol=ROUGH_TOL * self.sample.unit, max_iter=min(updates, self.limits.max_iter)
        )
        runs = climb(self.sample.objective, runs, limits)
        return sorted(
            map(Maximum, runs, judge(self.sample, runs)), key=lambda maximum: maximum.rank
        )

    def _note(self, found: Maximum) -> None:
        for known in self.maxima:
            if (
                known.verdict.sound == found.verdict.sound
                and abs(known.run.value - found.run.value) < SAME * self.sample.unit
            ):
                known.starts += 1
                if found.rank < known.rank:
                    known.run, known.verdict = found.run, found.verdict
                return
        self.maxima.append(found)
