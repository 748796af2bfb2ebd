"""The search for laws under one way of modelling the target."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from mixtura import _nested
from mixtura._threads import Workers
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.rows import spans
from mixtura.data.source import MemorySource
from mixtura.em.climb import Run
from mixtura.em.model import Model
from mixtura.families.base import Family
from mixtura.families.formula import Formula
from mixtura.families.gates import Softmax, Weights
from mixtura.families.multinomial import Multinomial
from mixtura.families.random_effects.family import RandomEffects
from mixtura.families.regression import Regression
from mixtura.families.responses import RESPONSES
from mixtura.families.zero_inflated_regression import ZeroInflatedRegression
from mixtura.groups.growth import BaseAttempt, Growth, Trial
from mixtura.groups.laws.bends import Bends
from mixtura.groups.laws.growth import LawGrowth
from mixtura.groups.laws.outcomes import Outcome
from mixtura.groups.laws.subjects import changing
from mixtura.groups.laws.terms import Terms

DF = 4.0  # of a Student response
PENALTY = 1e-2  # keeps a gate that is a step, and a class that a level rules out, finite
CARRIED = 0.99  # of the rows, that keep their component in the user's units
NOISES = {
    "gaussian": "normal noise",
    "student": "heavy-tailed noise",
    "gamma": "a gamma response",
    "poisson": "Poisson counts",
    "negative_binomial": "overdispersed counts",
    "binomial": "log-odds",
    "beta_binomial": "overdispersed successes",
}


class Law(NamedTuple):
    """A kind of component, in the settings of a `MixtureRegressor`."""

    response: str
    formula: Formula
    is_bent: bool
    shared: list[int]
    gate: list[int]
    zeros: list[int] | None  # the columns of the extra zeros, if it has any
    slopes: Formula | None  # the terms with random slopes, if it has random effects
    variance: str

    @property
    def df(self) -> float | str:
        has_df = any(each.setting == "df" for each in RESPONSES[self.response].dispersions)
        return DF if has_df else "shared"

    def model(self, classes: tuple[str, ...]) -> Model:
        experts: Family
        if len(classes) > 2:
            experts = Multinomial(classes, self.formula, self.shared, PENALTY)
        elif self.slopes is not None:
            experts = RandomEffects(self.slopes, self.formula, self.shared, self.variance)
        else:
            settings = self.formula, self.shared, self.variance, PENALTY, self.df
            experts = Regression(self.response, *settings)
            if self.zeros is not None:
                experts = ZeroInflatedRegression(experts, tuple(self.zeros))
        return Model(Softmax(self.gate, PENALTY) if self.gate else Weights(), experts)


@dataclass(frozen=True, eq=False)
class Problem:
    """What all attempts share."""

    table: Dataset
    pool: Block  # in the user's units
    cells: np.ndarray  # its columns as the search sees them
    units: np.ndarray  # that those are in
    evidence: np.ndarray  # rows of the pool
    searched: np.ndarray  # the first of those
    classes: tuple[str, ...]  # where y holds their codes
    outcomes: list[Outcome]


class LawAttempt(BaseAttempt):
    """Its kinds are bound to the whole pool, and it searches among the searched rows."""

    growth: LawGrowth

    def __init__(self, problem: Problem, outcome: Outcome, terms: Terms, seed: int) -> None:
        self.problem, self.outcome, self.terms = problem, outcome, terms
        self.searched = problem.searched
        self.pool = replace(problem.pool, x=problem.cells, y=outcome.y)
        self.data = self._scanned(self.pool)
        schema = self.data.schema
        gate, zeros = self._gate(), terms.zeros if outcome.is_inflated else None
        shapes = [
            (bends.formula(terms.columns, schema.names), bool(bends), terms.shared, own, zeros)
            for bends in (Bends(), terms.bends)[: 1 + bool(terms.bends)]
            for own in ([], gate)[: 1 + bool(gate)]
        ]
        noises = [(response, "separate") for response in outcome.responses]
        if terms.slopes is not None:
            noises = [(outcome.responses[0], variance) for variance in ("shared", "separate")]
        laws = [
            [Law(response, *shape, terms.slopes, variance) for shape in shapes]
            for response, variance in noises
        ]
        if not outcome.is_measured:  # overdispersion is usual, and bears no surcharge
            laws = [[law for pair in zip(*laws, strict=True) for law in pair]]
        self.kinds = [self._bound(row) for row in laws]
        self._laws = dict(zip(map(id, chain(*self.kinds)), chain(*laws), strict=True))
        self.growth = self.on(self.searched, seed)
        self.growth.grow(1)

    def _scanned(self, pool: Block) -> Dataset:
        table = self.problem.table
        unused = tuple(j for j in range(len(table.schema)) if j not in self.terms.used)
        blocks = [pool.take(rows) for rows in spans(len(pool), len(pool.x), pool.group)]
        levels = tuple(None if j in unused else own for j, own in enumerate(table.schema.levels))
        schema = replace(table.schema, levels=levels, unused=unused)
        return Dataset.scan(schema, MemorySource(blocks, Workers(1)), table.labels, allow_nan=True)

    def _bound(self, laws: list[Law]) -> list[Model]:
        """Binding reads the whole pool, so laws that differ only in their gate share the rest."""
        models, ungated = [], dict[tuple[str, bool], Model]()
        for law in laws:
            model, key = law.model(self.problem.classes), (law.response, law.is_bent)
            if key not in ungated:
                ungated[key] = model.bind(self.data)
            models.append(replace(ungated[key], gate=model.gate.bind(self.data)))
        return models

    def on(self, rows: np.ndarray, seed: int = 0) -> LawGrowth:
        """Each row is one piece of evidence, whatever its weight."""
        block = replace(self.pool.take(rows), weight=np.ones(len(rows)))
        return LawGrowth(self.kinds, block, self.data.totals, seed)

    def uncrossed(self, trial: Trial, growth: LawGrowth | None = None) -> Trial:
        """Of a trial on the searched rows, or on those of another `growth`."""
        law = self.law(trial)._replace(gate=self._gate())
        gated = next(kind for kind in chain(*self.kinds) if self._laws[id(kind)] == law)
        return (growth or self.growth).uncrossed(trial, gated)

    def law(self, trial: Trial) -> Law:
        return self._laws[id(trial.model)]

    @property
    def given_bends(self) -> Bends:
        return self.terms.bends.times(self.problem.units)

    def restated(self, trial: Trial) -> tuple[Law, Trial, Growth]:
        """A trial on the searched rows in the user's units, with a growth on the whole pool.

        Parameters are on standardised terms, so they carry over, unless other terms now count as
        redundant. The components then start from their rows.
        """
        law, given = self.law(trial), self.outcome.given
        pool = replace(self.problem.pool, y=self.outcome.y if given is None else given)
        data = self._scanned(pool)
        if law.is_bent:
            formula = self.given_bends.formula(self.terms.columns, data.schema.names)
            law = law._replace(formula=formula)
        model = law.model(self.problem.classes).bind(data)
        block = replace(pool.take(self.searched), weight=np.ones(len(self.searched)))
        rows = Growth([[model]], block, data.totals, 0).rows(model)
        same = Trial(rows, Run(params := trial.run.params), trial.sound)
        is_alike = _nested.flatten(model.initial(same.size)).shape == _nested.flatten(params).shape
        if not (is_alike and (same.labels == trial.labels).mean() > CARRIED):
            [run] = rows.runs_from([trial.labels], trial.size, np.random.default_rng(4))
            same = replace(same, run=run)
        return law, same, Growth([[model]], pool, data.totals, 0)

    @property
    def to_units(self) -> float:
        log_slope = self.outcome.log_slope
        return 0.0 if log_slope is None else float(log_slope[self.searched].sum())

    def kind_of(self, trial: Trial) -> str:
        law, is_mixed = self.law(trial), trial.size > 1
        shape = ("bent" if law.is_bent else "straight") + ", gated" * bool(law.gate and is_mixed)
        scale = ", on a log scale" if self.outcome.scale.function else ""
        zeros = " and extra zeros" * (law.zeros is not None)
        effects = " and random effects" * (law.slopes is not None)
        effects += ", of the same size in all" * (law.variance == "shared" and is_mixed)
        return f"{shape}, with {NOISES[law.response]}{zeros}{effects}{scale}"

    def _gate(self) -> list[int]:
        """Without the columns that change within a subject."""
        moving = changing(self.pool, self.terms.gate)
        return [j for j in self.terms.gate if j not in moving]
