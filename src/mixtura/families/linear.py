"""What experts and gates share: a linear predictor on standardised terms, and its ridge."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mixtura import _rules as rules
from mixtura._kernels.tiles import add_linear
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.packing import NOTHING, lines, pack
from mixtura.data.schema import Schema
from mixtura.families.base import Term
from mixtura.families.basis import independent_terms, left_out, upheld
from mixtura.families.design import MAX_TERMS, Design
from mixtura.families.formula import Formula
from mixtura.families.formula.binding import design_of
from mixtura.families.gaps.hidden import Hidden, Variation, expected_terms
from mixtura.families.gaps.inputs import Inputs
from mixtura.families.linalg import TINY, whiten
from mixtura.findings import Finding

# A larger penalty leaves the intercept alone. This much keeps it finite when all outcomes agree.
INTERCEPT_PENALTY = 1e-6
LONGEST_STEP = 3.0  # in the predictor, as a root mean square over the rows that carry curvature
FLAT = 1e-5  # curvature for a unit of weight, below which every outcome is as good as certain


@dataclass(frozen=True, eq=False)
class Linear:
    """Coefficients are (K, 1 + kept terms), with the intercept first."""

    design: Design  # without a formula that of the whole table, for experts and gate to share
    terms: np.ndarray  # those that the user asked for
    kept: np.ndarray  # those of them that add something
    notes: list[Finding]
    inputs: Inputs

    @classmethod
    def of(cls, data: Dataset, asked: Sequence[int] | Formula) -> "Linear":
        """For some columns, or for a formula."""
        schema = data.schema
        columns = schema.positions(asked.columns) if isinstance(asked, Formula) else asked
        used = [j for j in range(len(schema)) if j not in schema.unused]
        # Without a target, the other columns are outcomes, and must not tell what a gap hides.
        used = sorted(columns) if data.totals.y is None else used
        if isinstance(asked, Formula):
            design = design_of(asked, data)
            terms = np.arange(len(design))
        else:
            design = Design.of(data, used)
            own = [term for j in columns for term in np.flatnonzero(design.column == j)]
            terms = np.array(own, dtype=np.intp)
        basis = independent_terms(design[terms], data)
        inputs = Inputs.of(data, used, design.bent.tolist())
        if inputs.n_gaps.any():
            basis = upheld(design[terms], basis, data)
        one_level = np.setdiff1d(np.array(columns, np.intp), design.columns)
        notes = [left_out(schema, j, "is constant") for j in one_level]
        return cls(design, terms, terms[basis.kept], notes + basis.notes, inputs)

    def verify(self) -> None:
        rules.instance(self, "design", Design)
        rules.indices(self, "terms kept", rules.ANY, below=len(self.design))
        distinct = len(set(self.terms)) == len(self.terms) <= MAX_TERMS
        among = np.array_equal(self.kept, self.terms[np.isin(self.terms, self.kept)])
        rules.require_of(self, "kept", distinct and among, "is not among its terms")
        rules.texts(self, "notes")
        rules.instance(self, "inputs", Inputs)
        same = self.inputs.design.schema == self.design.schema
        rules.require_of(self, "inputs", same, "are of other columns")

    @property
    def size(self) -> int:
        return 1 + len(self.kept)

    @cached_property
    def columns(self) -> np.ndarray:
        return self.design[self.kept].columns

    def reading(self, columns: Sequence[int]) -> np.ndarray:
        """Which of the kept terms read any of these columns."""
        return self.design.reading(columns)[self.kept]

    @property
    def names(self) -> list[str]:
        return [self.design.name(term) for term in self.terms]

    @cached_property
    def kept_names(self) -> list[str]:
        return [self.design.name(term) for term in self.kept]

    @cached_property
    def bent(self) -> np.ndarray:
        return self.design[self.kept].bent

    def pack(self, block: Block) -> np.ndarray:
        """The standardised terms as tiles, with what is expected of those that gaps hide."""
        return self._expected(block)[0]

    def hidden(self, block: Block) -> Hidden | None:
        """What the block's gaps leave unknown of the kept terms, if anything."""
        _, terms, spreads = self._expected(block)
        if not spreads:
            return None
        if (key := (Hidden, self.design.key, self.kept.tobytes())) not in block.packed:
            block.packed[key] = Hidden.of(spreads, terms, self.kept)
        return block.packed[key]

    def _expected(self, block: Block) -> tuple[np.ndarray, np.ndarray, list[Variation]]:
        if (key := (Linear, self.design.key)) not in block.packed:
            if self.inputs.is_known(block):
                block.packed[key] = self.design.pack(block), NOTHING, []
            else:
                terms, spreads = expected_terms(self.inputs, self.design, block)
                block.packed[key] = pack(terms), terms, spreads
        return block.packed[key]

    def standardised(self, block: Block) -> np.ndarray:
        """[1, kept terms], of shape (size, n)."""
        terms = self.pack(block)[:, self.kept].transpose(1, 0, 2)
        terms = terms.reshape(len(terms), terms.shape[1] * terms.shape[2])[:, : len(block)]
        return np.vstack([np.ones(len(block)), terms])

    def hidden_variance(self, coef: np.ndarray, block: Block) -> np.ndarray | float:
        """What gaps leave unknown of the predictors, (K, n)."""
        if (hidden := self.hidden(block)) is None:
            return 0.0
        variance = np.zeros((len(coef), len(block)))
        variance[:, hidden.rows] = hidden.loadings(coef)[0] ** 2
        return variance

    def evaluate(self, coef: np.ndarray, block: Block) -> np.ndarray:
        """The predictors (K, n)."""
        out = np.zeros((len(coef), len(block)))
        add_linear(self.pack(block), self.kept, lines(coef), out)
        return out

    def to_user(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Intercepts (K,) and slopes (K, terms) in the columns' units. Terms left out get 0."""
        slopes = np.zeros((len(coef), len(self.design)))
        slopes[:, self.kept] = coef[:, 1:] / self.design.scale[self.kept]
        return coef[:, 0] - slopes @ self.design.center, slopes[:, self.terms]

    @cached_property
    def in_units(self) -> np.ndarray:
        """The matrix that takes coefficients to those of the kept terms in the columns' units."""
        matrix = np.diag(1 / np.r_[1, self.design.scale[self.kept]])
        matrix[0, 1:] = -self.design.center[self.kept] / self.design.scale[self.kept]
        return matrix

    def from_user(self, intercept: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(slopes), len(self.design)))
        whole[:, self.terms] = slopes
        return np.column_stack(
            [intercept + whole @ self.design.center, (whole * self.design.scale)[:, self.kept]]
        )

    def summary(self, coef: np.ndarray, prefix: str = "", origin: float = 0.0) -> list[Term]:
        """The summary's lines, for a predictor that is measured from `origin`."""
        slopes = (coef[:, 1:] / self.design.scale[self.kept]).T
        intercept = coef[:, 0] - self.design.center[self.kept] @ slopes + origin
        named = zip(["intercept", *self.kept_names], [intercept, *slopes], strict=True)
        return [Term(prefix + name, values) for name, values in named]

    def ridge(self, penalty: float) -> np.ndarray:
        """The prior's precision for each coefficient."""
        return np.array([min(penalty, INTERCEPT_PENALTY)] + [penalty] * len(self.kept), dtype=float)

    def gram(self, block: Block, weights: np.ndarray) -> np.ndarray:
        """Σ weights · z zᵀ for z = [1, kept terms], with weights (..., n)."""
        z = self.standardised(block)
        return np.stack([(z * row) @ z.T for row in lines(weights)]).reshape(
            *weights.shape[:-1], self.size, self.size
        )


def verify_linear(owner: Any, columns: Schema) -> None:
    """The ``linear_`` of a family from a file."""
    rules.instance(owner, "linear_", Linear)
    same = owner.linear_.design.schema == columns
    rules.require_of(owner, "linear_", same, "is for other columns")


def restrained(step: np.ndarray, squared_length: np.ndarray) -> np.ndarray:
    """Shorten a Newton step that goes further than the quadratic model can hold."""
    return step / np.maximum(np.sqrt(np.maximum(squared_length, 0)) / LONGEST_STEP, 1)


def is_flat(curvature: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """Whether some direction that moves the rows' predictors has next to no curvature."""
    whitener, absent = whiten(gram, 1e-6 * gram[..., 0, :1] + TINY)
    whitener[absent] = 0
    relative = whitener @ curvature @ whitener.mT + absent[..., None] * np.eye(gram.shape[-1])
    return np.linalg.eigvalsh(relative)[..., 0] < FLAT
