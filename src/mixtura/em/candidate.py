"""One model with one number of components, from its search to its maximum on all the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixtura.em.climb import Limits, Run, climb
from mixtura.em.objective import Objective
from mixtura.em.search import KEPT_MAXIMA, SAME, Maximum
from mixtura.em.search_rows import Sample
from mixtura.em.spikes import Judged, judge

FINALISTS = 3
CRITERIA = ("bic", "abic", "aic", "icl")


def criteria(
    log_likelihood: float, n_parameters: int, weight: float, doubt: float
) -> dict[str, float]:
    """Lower is better. ICL is BIC for the rows together with their likeliest labels, and the
    adjusted BIC is Sclove's."""
    deviance = -2 * log_likelihood
    bic = deviance + n_parameters * float(np.log(weight))
    return {
        "bic": bic,
        "abic": deviance + n_parameters * float(np.log((weight + 2) / 24)),
        "aic": deviance + 2 * n_parameters,
        "icl": bic + 2 * doubt,
    }


class Stage(NamedTuple):
    objective: Objective
    limits: Limits


@dataclass
class Finalist(Judged):
    origin: Maximum
    shares: np.ndarray  # of the units, in each component
    doubt: float
    entropy: float  # of a unit's responsibilities, on average


@dataclass(eq=False)
class Candidate:
    sample: Sample
    maxima: list[Maximum]  # as the search left them, best first
    n_starts: int  # 0 where the start was given
    n_parameters: int
    dropped: bool = False  # so far behind that it is only measured, where it stands
    wildcards: Sequence[Maximum] = ()  # that race however they rank

    def __post_init__(self) -> None:
        self.n_components = len(self.maxima[0].verdict.kinds)
        self.finalists: list[Finalist] = []
        self._raced = 0

    @property
    def best(self) -> Finalist:
        return min(self.finalists, key=lambda finalist: finalist.rank)

    @property
    def scores(self) -> dict[str, float]:
        best = self.best
        return criteria(
            best.run.log_likelihood, self.n_parameters, self.sample.objective.weight, best.doubt
        )

    def finish(self, stages: list[Stage]) -> None:
        """Race the leaders through `stages`, the last of which has all the rows."""
        if self.dropped:
            origin, objective = self.maxima[0], stages[-1].objective
            if objective is self.sample.objective:
                assignment = objective.assignment(origin.run.params)
                self.finalists = [Finalist(origin.run, origin.verdict, origin, *assignment)]
                return
            stages = [Stage(objective, Limits(0, 0, accelerate=False))]
        while self._has_hope():
            origins = self._next_leaders()
            runs = [origin.run for origin in origins]
            for stage in stages:
                if stage.objective is not self.sample.objective:
                    runs = [Run(run.params) for run in runs]  # other rows, so another history
                pairs = zip(origins, climb(stage.objective, runs, stage.limits), strict=True)
                raced = sorted(
                    (self._judged(*pair, stage.objective) for pair in pairs),
                    key=lambda finalist: finalist.rank,
                )
                origins, runs = [raced[0].origin], [raced[0].run]
            self._admit(raced)

    def _admit(self, raced: list[Finalist]) -> None:
        """Maxima that the search kept apart may turn out to be one."""
        for finalist in raced:
            for known in self.finalists:
                if known.is_near(finalist, SAME * min(self.sample.unit, 1)):
                    known.origin.starts += finalist.origin.starts
                    finalist.origin.starts = 0
                    break
            else:
                self.finalists.append(finalist)

    def polish(self, stage: Stage) -> None:
        """Take the best further, on the rows of the last stage."""
        best = self.best
        [run] = climb(stage.objective, [best.run], stage.limits)
        self.finalists = [
            self._judged(best.origin, run, stage.objective) if each is best else each
            for each in self.finalists
        ]

    def _has_hope(self) -> bool:
        """A leader may turn into a spike on the way. Then the next sound ones get their turn."""
        if not self.finalists:
            return True
        waiting = self.maxima[self._raced : KEPT_MAXIMA]
        return bool(waiting) and waiting[0].verdict.sound and not self.best.verdict.sound

    def _next_leaders(self) -> list[Maximum]:
        """The best that has not raced, and those that could still overtake it."""
        first, *others = self.maxima[self._raced : KEPT_MAXIMA][:FINALISTS]
        margin = self.sample.unit * (1 if self.sample.complete else 5 + 2 * self.n_parameters**0.5)
        near = [each for each in others if (each.rank[0], each.rank[1] - margin) <= first.rank]
        leaders = [first] if self.dropped else [first, *near]
        new = [each for each in self.wildcards if all(each.run is not one.run for one in leaders)]
        self._raced, self.wildcards = self._raced + len(leaders), ()
        self.maxima += new
        return leaders + new

    def _judged(self, origin: Maximum, run: Run, objective: Objective) -> Finalist:
        if not run.value > -np.inf:
            raise ValueError(
                "The likelihood is not a finite number from any start. Check the starting "
                "values, or in a family of your own, that every component gives each row a "
                "finite log density."
            )
        shares, doubt, entropy = objective.assignment(run.params)
        [verdict] = judge(
            self.sample, [run], None if self.sample.complete else shares * objective.n_rows
        )
        return Finalist(run, verdict, origin, shares, doubt, entropy)
