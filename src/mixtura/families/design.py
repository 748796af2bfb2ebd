"""Columns as standardised terms, and which of those add nothing to the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, SupportsIndex

import numpy as np

from mixtura import _rules as rules
from mixtura._kernels.gaussian import add_full_moments
from mixtura._text import listing, sentence
from mixtura.data.block import Block
from mixtura.data.dataset import LARGEST, Dataset
from mixtura.data.packing import lines, pack
from mixtura.data.schema import Schema
from mixtura.exceptions import RowError
from mixtura.families.factors import Compound, Factor, Level, Number, indicator
from mixtura.families.linalg import RESOLVABLE, diagonal, outer, whiten
from mixtura.findings import Finding, Setting, Text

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


class Basis(NamedTuple):
    """The terms that a model keeps. Standardised, all are ``intercept + loadings @ kept``."""

    kept: np.ndarray
    intercept: np.ndarray
    loadings: np.ndarray | None  # None where the others are constant
    notes: list[Finding]


def varying_terms(design: Design, data: Dataset) -> Basis:
    """Leave out the constant columns."""
    moments = data.totals.x[design.column]
    varies = moments.varies
    varies[[term for term, compound in enumerate(design.compounds) if compound]] = True
    notes = [
        _left_out(design, term, "is constant" if moments.weight[term] else "has no values")
        for term in np.flatnonzero(~varies)
    ]
    return Basis(np.flatnonzero(varies), np.zeros(len(design)), None, notes)


def left_out(schema: Schema, column: SupportsIndex, reason: str, label: str = "") -> Finding:
    statement = f"{sentence(label or schema.label(column))} {reason}, so it is left out."
    return Finding("left_out", statement, column=schema.names[column])


def _left_out(design: Design, term: SupportsIndex, reason: str) -> Finding:
    return left_out(design.schema, design.column[term], reason, design.label(term))


def independent_terms(design: Design, data: Dataset) -> Basis:
    """Leave out the constant columns, and each term that the earlier ones determine."""
    if len(design) > MAX_TERMS:
        raise ValueError(
            Text(
                f"This model has {len(design):,} terms (columns and levels), and the limit is "
                f"{MAX_TERMS:,}. Choose fewer columns, merge rare levels, or for clusters use ",
                Setting("covariance_type", "diag"),
                ".",
            )
        )
    basis = varying_terms(design, data)
    varying = design[basis.kept]
    if _are_plainly_independent(varying, data.head()):  # then they are so on all rows
        return basis
    return without_redundant(design, basis, *_covariance(varying, data))


def _are_plainly_independent(design: Design, data: Dataset) -> bool:
    """On the complete rows. Most tables end here, and so compile no kernel for it."""
    count, sums, products = data.reduce(partial(_products, design))
    return count > 1 and not whiten(products / count - outer(sums, sums) / count**2, 1e-6)[1].any()


def _products(design: Design, block: Block) -> tuple[int, np.ndarray, np.ndarray]:
    block = _complete_rows(design, block)
    tiles = design.pack(block)
    terms = tiles.swapaxes(0, 1).reshape(len(design), len(tiles) * tiles.shape[2])
    return len(block), terms.sum(axis=1), terms @ terms.T


def _complete_rows(design: Design, block: Block) -> Block:
    complete = ~np.isnan(block.x).take(design.columns, axis=0).any(axis=0)
    return block.take(slice(None) if complete.all() else np.flatnonzero(complete))


def without_redundant(
    design: Design, basis: Basis, mean: np.ndarray, covariance: np.ndarray, rounding: np.ndarray
) -> Basis:
    """Narrow a basis of varying terms, given their standardised moments and their rounding."""
    varying = design[basis.kept]
    floor, redundant = np.full(len(varying), RESOLVABLE**2), np.empty(0)
    for _ in range(len(varying) + 1):
        whitener, floored = whiten(covariance, floor)
        residual = whitener / diagonal(whitener)[:, None]  # each term less its fit on earlier ones
        if np.array_equal(floored, redundant):
            break
        # What the rounding of the terms in that fit could leave behind.
        noise = RESOLVABLE * diagonal(covariance) + rounding**2
        redundant, floor = floored, np.maximum(floor, residual**2 @ noise)
    loadings, intercept = np.zeros((len(design), (~floored).sum())), basis.intercept
    loadings[basis.kept] = np.where(floored[:, None], -residual, np.eye(len(varying)))[:, ~floored]
    intercept[basis.kept] = np.where(floored, residual @ mean, 0)
    for term in basis.kept[floored]:
        parents = [design.label(j) for j in basis.kept[~floored][np.abs(loadings[term]) > 1e-5]]
        reason = f"follows from {listing(parents, most=4)}" if parents else "is constant"
        basis.notes.append(_left_out(design, term, reason))
    return Basis(basis.kept[~floored], intercept, loadings, basis.notes)


def upheld(design: Design, basis: Basis, data: Dataset) -> Basis:
    """A basis that was judged on the complete rows, with the terms that other rows show to add
    something: a level may occur only beside gaps."""
    if basis.loadings is None:
        return basis
    varying = varying_terms(design, data)
    dropped = np.setdiff1d(varying.kept, basis.kept)
    misfit = data.reduce(partial(_misfit, design, basis, dropped))
    notes = zip(basis.notes[len(varying.notes) :], misfit, strict=True)
    kept = np.union1d(basis.kept, dropped[misfit > 0])
    return Basis(kept, varying.intercept, None, varying.notes + [n for n, off in notes if not off])


def _misfit(design: Design, basis: Basis, dropped: np.ndarray, block: Block) -> np.ndarray:
    """For each dropped term, how many rows contradict what it was said to follow from."""
    assert basis.loadings is not None
    terms, loadings = design.standardised(block), basis.loadings[dropped]
    kept = terms[basis.kept]
    residual = terms[dropped] - basis.intercept[dropped, None] - loadings @ np.nan_to_num(kept)
    known = (np.abs(loadings) > 1e-5) @ np.isnan(kept).astype(float) == 0
    return (known & (np.abs(residual) > 1e-3)).sum(axis=1)


def _covariance(design: Design, data: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The terms' mean and covariance on the complete rows, and how coarsely each was stored."""
    gram, incomplete, storage = data.reduce(partial(_block_gram, design))
    size = len(design)
    if (incomplete and data.totals.n_rows - incomplete <= 2 * size + 10) or not gram[-1, -1]:
        return np.zeros(size), np.eye(size), np.zeros(size)  # too few rows to call any redundant
    mean = gram[-1, :-1] / gram[-1, -1]
    return mean, gram[:-1, :-1] / gram[-1, -1] - outer(mean, mean), rounding_of(design, storage)


def storage_of(cells: np.ndarray) -> np.ndarray:
    """For each line of `cells`, how many need float64 and how many are not whole: shape (2, p)."""
    with np.errstate(over="ignore"):
        doubles = (cells != cells.astype(np.float32)).sum(axis=1)
    return np.array([doubles, (cells % 1 != 0).sum(axis=1)])


def rounding_of(design: Design, storage: np.ndarray) -> np.ndarray:
    """The rounding error of each standardised term, which is larger if it was once float32."""
    doubles, fractions = storage
    epsilon = np.where(
        (doubles == 0) & (fractions > 0), np.finfo(np.float32).eps, np.finfo(float).eps
    )
    return 2 * epsilon * (1 + np.abs(design.center) / design.scale)


def _block_gram(design: Design, block: Block) -> tuple[np.ndarray, int, np.ndarray]:
    n_rows, block = len(block), _complete_rows(design, block)
    gram = np.zeros((1, len(design) + 1, len(design) + 1))
    add_full_moments(
        design.pack(block), np.zeros((1, len(design))), None, lines(block.weights), gram
    )
    cells = design.raw(block.take(slice(256)))  # enough to tell whether they were once float32
    return gram[0], n_rows - len(block), storage_of(cells)
