"""The search over kinds of component and their number, in which all kinds share their starts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from mixtura import _nested
from mixtura._threads import Workers
from mixtura.data.block import Block
from mixtura.data.dataset import Totals
from mixtura.em.climb import Limits, Run, climb
from mixtura.em.model import Model
from mixtura.em.moves import moves
from mixtura.em.search_rows import Sample
from mixtura.em.spikes import judge
from mixtura.em.starts import Geometry, starts

# BIC is nearly flat in the number of components, since on real rows another one always mends some
# misfit. So each after the second must gain this much more, in log-likelihood, and so must each
# step away from the plainest kinds, such as to heavy tails.
SURCHARGE, SURCHARGE_PER_ROW = 12.0, 0.015
PATIENCE = 2  # further components that may bring nothing
BRIEF, LONG = Limits(0.3, 6, accelerate=True), Limits(0.3, 40, accelerate=True)
STARTS, MOVES = 12, 10
NEAR = 15.0  # a trial that is so little behind may yet lead
MOST_NOISE = 0.3

Kinds = Sequence[Sequence[Model]]


def price_for(n_rows: float) -> float:
    """What BIC charges for a parameter, in log-likelihood."""
    return float(np.log(n_rows) / 2)


@dataclass(frozen=True, eq=False)
class Trial:
    """One kind of mixture, with one number of components, as far as it has climbed."""

    rows: Sample
    run: Run
    sound: bool = True
    row: int = 0  # of its kind in the grid

    @property
    def model(self) -> Model:
        return self.rows.model

    @cached_property
    def size(self) -> int:
        return len(_nested.flatten(self.run.params))

    @cached_property
    def score(self) -> float:
        """The log-likelihood less BIC's price for the parameters."""
        price = price_for(self.rows.objective.weight)
        count = self.model.n_parameters(self.run.params)
        return self.run.log_likelihood - price * count if self.sound else -np.inf

    @property
    def surcharge(self) -> float:
        return SURCHARGE + SURCHARGE_PER_ROW * self.rows.objective.weight

    @property
    def merit(self) -> float:
        return self.score - self.surcharge * (max(self.size - 2, 0) + self.row)

    @cached_property
    def log_joint(self) -> np.ndarray:
        """(K, n)."""
        params = _nested.take(self.run.params, None)
        return np.hstack([self.model.log_joint(params, p.block)[0] for p in self.rows.parts.items])

    @cached_property
    def shares(self) -> np.ndarray:
        """Responsibilities (K, n), which fall short of 1 by the chance of noise."""
        return self.rows.responsibilities(self.run.params)[0] / self.rows.weights

    @cached_property
    def likeliest(self) -> np.ndarray:
        """Each unit's component, noise aside."""
        return self.log_joint.argmax(axis=0)

    @cached_property
    def labels(self) -> np.ndarray:
        """-1 for noise."""
        return np.where(self.shares.sum(axis=0) < 0.5, -1, self.likeliest)

    def price_of(self, size: int, n_rows: int) -> float:
        """What BIC charges for so many of its components, on so many rows."""
        return price_for(n_rows) * self.model.n_parameters(self.model.initial(size))


class Growth:
    """Adds a component at a time.

    The `kinds` are bound models in a grid, such as tails by shapes, with the plainest row first.
    At each size the leader's row is tried, and then the column of its winner, downwards for as long
    as that helps. Fresh starts go to the leader, and by turns to the first two of its row.
    """

    def __init__(self, kinds: Kinds, block: Block, totals: Totals, seed: int) -> None:
        self.kinds, self.block = kinds, block
        self.totals = totals._replace(weight=float(block.weights.sum()))
        self.rng = np.random.default_rng(seed)
        self.trials: list[Trial] = []
        self._samples: dict[int, Sample] = {}

    @cached_property
    def geometry(self) -> Geometry:
        model = self.kinds[0][0]
        return Geometry(self.block, model.family.schema_, model.columns)

    def rows(self, kind: Model) -> Sample:
        if id(kind) not in self._samples:
            self._samples[id(kind)] = Sample(kind, self.block, self.totals, True, Workers(1), 10)
        return self._samples[id(kind)]

    def best(self, size: int | None = None) -> Trial:
        return best_of(trial for trial in self.trials if size in (None, trial.size))

    def grow(self, most: int, least: int = 1, advance: Callable[[], None] = lambda: None) -> None:
        """From the largest size so far, until more components bring nothing."""
        if not self.trials:
            self.refit(np.zeros(len(self.block.units), int), 1, self.kinds[0][0])
        size = max(trial.size for trial in self.trials)
        while size < min(most, max(least, self.best().size + PATIENCE)):
            smaller, size = self.best(size), size + 1
            fresh = starts(self.geometry, size, STARTS, self.rng)
            row = self._row(smaller.model)
            scouts = [
                self._from(smaller.model, self._near(smaller, size) + fresh[:2], size),
                self._from(row[size % 2 % len(row)], fresh, size),
            ]
            leader = self._share([self._onward(trial) for trial in scouts])
            if leader.merit > self.best().merit - NEAR:
                self.improve(leader)
            advance()

    def refit(self, labels: np.ndarray, size: int, kind: Model) -> Trial:
        """The best kind for components that start with these labels, trying `kind` first."""
        return self._share([self._onward(self._from(kind, [labels], size))])

    def improve(self, trial: Trial) -> Trial:
        """Move one component at a time, for as long as that pays."""
        for _ in range(1 + trial.size // 3):
            moved = self._onward(self._from(trial.model, self._near(trial, trial.size), trial.size))
            self.trials.append(moved)
            if not moved.score > trial.score + 1:
                break
            trial = moved
        return trial

    def resumed(self, trial: Trial, limits: Limits = LONG) -> Trial:
        """A trial from other rows, on these."""
        return self._climbed(self.rows(trial.model), [Run(trial.run.params)], limits)

    def held(self, kind: Model, labels: np.ndarray, size: int, rng: np.random.Generator) -> Trial:
        """Components for just these labels, which do not climb."""
        rows = self.rows(kind)
        return self._climbed(rows, rows.runs_from([labels], size, rng), BRIEF._replace(max_iter=0))

    def afresh(self, kind: Model, size: int) -> Trial:
        """From new starts alone."""
        fresh = starts(self.geometry, size, STARTS + 2, self.rng)
        return self.improve(self._onward(self._from(kind, fresh, size)))

    def challenged(self, trial: Trial, clearly: bool) -> Trial:
        """A trial from other rows, unless a new start does better on these, or `clearly` better."""
        fresh = starts(self.geometry, trial.size, STARTS - 2, self.rng)
        own, rival = self.resumed(trial), self._onward(self._from(trial.model, fresh, trial.size))
        return rival if rival.score > own.score + clearly * own.surcharge else own

    def polled(self, kinds: Sequence[Model], labels: np.ndarray, size: int) -> list[Trial]:
        """What each kind makes of these labels, or of a start by k-means."""
        found = [labels, *starts(self.geometry, size, 3, self.rng)[:2]]
        return [self._onward(self._from(kind, found, size)) for kind in kinds]

    def _share(self, tried: list[Trial]) -> Trial:
        """Offer the partitions of these trials to the other kinds."""
        leader, found = best_of(tried), [trial.labels for trial in tried]
        row = [kind for kind in self._row(leader.model) if kind is not leader.model]
        if others := [self._from(kind, found, leader.size) for kind in row]:
            tried += [*others, self._if_near(best_of(others), leader)]
        leader, passed = best_of(tried), False
        for kind in self._column(leader.model):
            if kind is leader.model:
                passed = True
                continue
            tried.append(self._if_near(self._from(kind, [leader.labels], leader.size), leader))
            if passed and tried[-1].score < leader.score + 1:
                break
        self.trials += tried
        return best_of(tried)

    def _if_near(self, trial: Trial, leader: Trial) -> Trial:
        return self._onward(trial) if trial.merit > leader.merit - NEAR else trial

    def _row(self, kind: Model) -> Sequence[Model]:
        return self.kinds[place_of(kind, self.kinds)[0]]

    def _column(self, kind: Model) -> Sequence[Model]:
        return [row[place_of(kind, self.kinds)[1]] for row in self.kinds]

    def _near(self, trial: Trial, size: int) -> list[np.ndarray]:
        if not trial.run.value > -np.inf:
            return starts(self.geometry, size, MOVES, self.rng)
        return moves(trial.rows, self.geometry, trial.run.params, size, MOVES, self.rng)

    def _from(self, kind: Model, labellings: list[np.ndarray], size: int) -> Trial:
        rows = self.rows(kind)
        return self._climbed(rows, rows.runs_from(labellings, size, self.rng), BRIEF)

    def _onward(self, trial: Trial) -> Trial:
        return trial if trial.run.converged else self._climbed(trial.rows, [trial.run], LONG)

    def _climbed(self, rows: Sample, runs: list[Run], limits: Limits) -> Trial:
        """The best of the runs, once they have climbed."""
        runs = sorted(climb(rows.objective, runs, limits), key=lambda run: -run.value)
        row = place_of(rows.model, self.kinds)[0]
        for some in filter(None, (runs[:1], runs[1:])):  # the first is seldom a spike
            for run, verdict in zip(some, judge(rows, some), strict=True):
                noise = rows.model.family.noise_weight(run.params.components)
                if verdict.sound and noise < MOST_NOISE:
                    return Trial(rows, run, True, row)
        return Trial(rows, runs[0], False, row)


class BaseAttempt(ABC):
    """A search on one choice of scales. Attempts are compared in the user's units."""

    growth: Growth

    @property
    @abstractmethod
    def to_units(self) -> float:
        """What turns one of its scores into one in the user's units."""

    @abstractmethod
    def kind_of(self, trial: Trial) -> str: ...

    @property
    def merit(self) -> float:
        return self.growth.best().merit + self.to_units


Rival = TypeVar("Rival", bound=Trial | BaseAttempt)


def best_of(rivals: Iterable[Rival]) -> Rival:
    return max(rivals, key=lambda each: each.merit)


def place_of(kind: Model, kinds: Kinds) -> tuple[int, int]:
    rows = enumerate(kinds)
    return next((r, c) for r, row in rows for c, each in enumerate(row) if each is kind)
