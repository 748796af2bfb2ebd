"""Columns as standardised terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import SupportsIndex

import numpy as np

from mixtura import _rules as rules
from mixtura._text import listing
from mixtura.data.block import Block
from mixtura.data.dataset import LARGEST, Dataset
from mixtura.data.packing import pack
from mixtura.data.schema import Schema
from mixtura.exceptions import RowError
from mixtura.families.factors import Compound, Factor, Level, Number, indicator

MAX_TERMS = 2_000  # for anything that holds a terms × terms matrix
NUMERIC = -1


@dataclass(frozen=True, eq=False)
class Design:
    """Terms, each a product of encoded columns, with the centres and scales that standardise them.

    Most are a single column's number or level, and are held in arrays, since there may be 100,000.
    A term is NaN in a row where a column that it reads has a gap, or a level that is not known.
    """

    schema: Schema
    column: np.ndarray  # for a compound term, the first that it reads
    level: np.ndarray  # NUMERIC, or the level that the term indicates
    center: np.ndarray
    scale: np.ndarray
    compounds: tuple[Compound | None, ...] = ()  # one for each term, unless all are plain

    @classmethod
    def of(cls, data: Dataset, columns: Sequence[int]) -> "Design":
        """A term for each numeric column, and an indicator for each level after the first."""
        column, level = cls.plain_terms(data.schema, columns, first_level=1)
        moments, numeric = data.totals.x[column], level == NUMERIC
        center, scale = np.where(numeric, moments.mean, 0), np.where(numeric, moments.scale, 1)
        return cls(data.schema, column, level, center, scale)

    @classmethod
    def every_level(cls, schema: Schema) -> "Design":
        """Unscaled terms with an indicator for each level: a prior should favour no reference."""
        column, level = cls.plain_terms(schema, range(len(schema)), first_level=0)
        return cls(schema, column, level, np.zeros(len(column)), np.ones(len(column)))

    @staticmethod
    def plain_terms(schema: Schema, columns: Sequence[int], first_level: int) -> np.ndarray:
        """Each term's column and level, of shape (2, p)."""
        levels = (schema.levels[j] for j in columns)
        choices = ([NUMERIC] if own is None else range(first_level, len(own)) for own in levels)
        terms = [(j, level) for j, own in zip(columns, choices, strict=True) for level in own]
        return np.array(terms, dtype=np.intp).reshape(-1, 2).T

    def verify(self) -> None:
        rules.instance(self, "schema", Schema)
        rules.indices(self, "column", rules.ANY, below=len(self.schema))
        rules.array(self, "level", np.int64, len(self))
        sizes = np.array([len(levels or ()) for levels in self.schema.levels])[self.column]
        sizes[np.flatnonzero([each is not None for each in self.compounds][: len(self)])] = 0
        known = np.where(sizes > 0, (self.level >= 0) & (self.level < sizes), self.level == NUMERIC)
        rules.require_of(self, "level", known, "points at nothing")
        rules.floats(self, "center", len(self))
        rules.floats(self, "scale", len(self), low=rules.POSITIVE)
        rules.instance(self, "compounds", tuple)
        compounds = [each for each in self.compounds if each is not None]
        sound = len(self.compounds) in (0, len(self)) and rules.is_list_of(compounds, Compound)
        sound = sound and all(each.suits(self.schema) for each in compounds)
        rules.require_of(self, "compounds", sound, "point at nothing")

    def __len__(self) -> int:
        return len(self.column)

    def __getitem__(self, terms: np.ndarray) -> "Design":
        column, level = self.column[terms], self.level[terms]
        compounds = tuple(self.compounds[term] for term in terms) if self.compounds else ()
        return Design(self.schema, column, level, self.center[terms], self.scale[terms], compounds)

    def compound(self, term: SupportsIndex) -> Compound | None:
        return self.compounds[term] if self.compounds else None

    @classmethod
    def of_compound(cls, schema: Schema, compound: Compound) -> "Design":
        column, level = np.array([[min(compound.columns)], [NUMERIC]])
        return cls(schema, column, level, np.zeros(1), np.ones(1), (compound,))

    def factors(self, term: SupportsIndex) -> tuple[Factor, ...]:
        if compound := self.compound(term):
            return compound.factors
        column, level = int(self.column[term]), int(self.level[term])
        return (Number(column) if level == NUMERIC else Level(column, level),)

    @cached_property
    def key(self) -> tuple[object, ...]:
        """Equal for designs that give the same standardised terms."""
        arrays = self.column, self.level, self.center, self.scale
        return (*(array.tobytes() for array in arrays), self.compounds)

    @property
    def columns(self) -> np.ndarray:
        """All that the terms read."""
        return np.union1d(self.column, self.bent)

    @property
    def bent(self) -> np.ndarray:
        """Those that compound terms read."""
        return np.array(
            sorted({j for each in self.compounds if each for j in each.columns}), np.intp
        )

    def reading(self, columns: Sequence[int] | np.ndarray) -> np.ndarray:
        """Which terms read any of these columns."""
        reads = np.isin(self.column, columns)
        for term, each in enumerate(self.compounds):
            reads[term] |= each is not None and not each.columns.isdisjoint(columns)
        return reads

    def name(self, term: SupportsIndex) -> str:
        """How a table names a term."""
        if compound := self.compound(term):
            return compound.name
        name, levels = self.schema.names[self.column[term]], self.schema.levels[self.column[term]]
        return name if levels is None else f"{name}={levels[self.level[term]]}"

    def label(self, term: SupportsIndex) -> str:
        """How a message names a term."""
        if compound := self.compound(term):
            return f"the term {compound.name}"
        label, levels = self.schema.label(self.column[term]), self.schema.levels[self.column[term]]
        return label if levels is None else f"level {levels[self.level[term]]!r} of {label}"

    def raw(self, block: Block) -> np.ndarray:
        """The terms (p, n) in the user's units."""
        terms, indicates = block.x[self.column], self.level != NUMERIC
        terms[indicates] = indicator(terms[indicates], self.level[indicates, None])
        for term, compound in enumerate(self.compounds):
            if compound:
                terms[term] = compound.values(block.x)
                if not (np.abs(terms[term]) <= LARGEST).all():
                    self._check_domain(compound, block)
        return terms

    def _check_domain(self, compound: Compound, block: Block) -> None:
        """Only cells that the user gave can be at fault, not a gap or what fills it."""
        for factor in (*compound.factors, compound):
            columns = sorted(factor.columns)
            given = ~np.isnan(block.x[columns])
            given &= block.doubt is None or block.doubt[columns] == 0
            with np.errstate(all="ignore"):
                outside = given.all(axis=0) & ~(np.abs(factor.values(block.x)) <= LARGEST)
            if outside.any():
                row = int(outside.argmax())
                cells = [
                    f"{self.schema.label(j)} has {block.x[j, row]:.15g}"
                    for j in columns
                    if self.schema.levels[j] is None
                ]
                raise RowError(
                    f"The term {compound.name} has no finite value where {listing(cells)}",
                    row,
                    "Correct that row, make the cell missing, or change the formula.",
                )

    def standardised(self, block: Block) -> np.ndarray:
        return (self.raw(block) - self.center[:, None]) / self.scale[:, None]

    def pack(self, block: Block) -> np.ndarray:
        """The standardised terms as tiles. Experts and a gate on one block share them."""
        if (key := self.key) not in block.packed:
            as_they_are = (self.level == NUMERIC).all() and not any(self.compounds)
            x, columns = (block.x, self.column) if as_they_are else (self.raw(block), None)
            block.packed[key] = pack(x, columns, self.center, self.scale)
        return block.packed[key]
