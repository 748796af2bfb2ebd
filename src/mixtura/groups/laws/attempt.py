"""The search for laws under one way of modelling the target."""

from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from mixtura._threads import Workers
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.rows import spans
from mixtura.data.source import MemorySource
from mixtura.em.model import Model
from mixtura.families.base import Family
from mixtura.families.formula import Formula
from mixtura.families.gates import Softmax, Weights
from mixtura.families.multinomial import Multinomial
from mixtura.families.regression import Regression
from mixtura.families.responses import RESPONSES
from mixtura.groups.growth import Growth, Trial
from mixtura.groups.laws.outcomes import Outcome
from mixtura.groups.laws.terms import Terms

DF = 4.0  # of a Student response
PENALTY = 1e-2  # keeps a gate that is a step, and a class that a level rules out, finite
MOST_GATED = 4  # terms


class Law(NamedTuple):
    """A kind of component, in the settings of a `MixtureRegressor`."""

    response: str
    formula: Formula
    is_bent: bool
    shared: list[int]
    gate: list[int]

    @property
    def df(self) -> float | str:
        has_df = any(each.setting == "df" for each in RESPONSES[self.response].dispersions)
        return DF if has_df else "shared"

    def model(self, classes: tuple[str, ...]) -> Model:
        experts: Family
        if len(classes) > 2:
            experts = Multinomial(classes, self.formula, self.shared, PENALTY)
        else:
            settings = self.formula, self.shared, "separate", PENALTY, self.df
            experts = Regression(self.response, *settings)
        return Model(Softmax(self.gate, PENALTY) if self.gate else Weights(), experts)


class LawAttempt:
    """Its kinds are bound to the whole `pool`, and it searches among the `searched` rows."""

    def __init__(
        self,
        outcome: Outcome,
        terms: Terms,
        pool: Block,
        searched: np.ndarray,
        table: Dataset,
        classes: tuple[str, ...],
        seed: int,
    ) -> None:
        self.outcome, self.terms, self.searched = outcome, terms, searched
        self.pool, self.given = replace(pool, y=outcome.y), np.asarray(pool.y)
        unused = tuple(j for j in range(len(table.schema)) if j not in terms.columns)
        blocks = [self.pool.take(rows) for rows in spans(len(pool), len(pool.x), pool.group)]
        levels = tuple(
            own if j in terms.columns else None for j, own in enumerate(table.schema.levels)
        )
        schema = replace(table.schema, levels=levels, unused=unused)
        source = MemorySource(blocks, Workers(1))
        self.data = Dataset.scan(schema, source, table.labels, allow_nan=True)
        gate = self._gate()
        shapes = [
            (terms.formula(bent=bent), bent, terms.shared, own)
            for bent in (False, True)[: 1 + bool(terms.extras)]
            for own in ([], gate)[: 1 + bool(gate)]
        ]
        laws = [[Law(response, *shape) for shape in shapes] for response in outcome.responses]
        if not outcome.is_measured:  # overdispersion is usual, and bears no surcharge
            laws = [[law for pair in zip(*laws, strict=True) for law in pair]]
        self.kinds = [[law.model(classes).bind(self.data) for law in row] for row in laws]
        self._laws = dict(zip(map(id, chain(*self.kinds)), chain(*laws), strict=True))
        self.growth = self.on(searched, seed)
        self.growth.grow(1)

    def on(self, rows: np.ndarray, seed: int = 0) -> Growth:
        """Each row is one piece of evidence, whatever its weight."""
        block = replace(self.pool.take(rows), weight=np.ones(len(rows)))
        return Growth(self.kinds, block, self.data.totals, seed)

    def law(self, trial: Trial) -> Law:
        return self._laws[id(trial.model)]

    @property
    def to_units(self) -> float:
        log_slope = self.outcome.log_slope
        return 0.0 if log_slope is None else float(log_slope[self.searched].sum())

    @property
    def merit(self) -> float:
        return self.growth.best().merit + self.to_units

    def _gate(self) -> list[int]:
        """The few columns most likely to tell the components apart."""
        pool, levels, gate, size = self.pool, self.data.schema.levels, list[int](), 0
        for j in self.terms.own:
            usual = pool.x[j] if pool.groups is None else pool.groups.spread(pool.units.x[j])
            if (np.abs(pool.x[j] - usual) > 0).any():  # it changes within a subject
                continue
            if (grown := size + len(levels[j] or "ab") - 1) <= MOST_GATED:
                gate, size = [*gate, j], grown
        return gate
