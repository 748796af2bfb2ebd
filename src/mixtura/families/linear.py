"""What experts and gates share: a linear predictor on standardised terms, and its ridge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mixtura import _rules as rules
from mixtura._kernels.tiles import add_linear
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.packing import lines
from mixtura.data.schema import Schema
from mixtura.families.base import Term
from mixtura.families.design import MAX_TERMS, Design, independent_terms, left_out
from mixtura.families.linalg import TINY, whiten
from mixtura.findings import Finding

# A larger penalty leaves the intercept alone. This much keeps it finite when all outcomes agree.
INTERCEPT_PENALTY = 1e-6
LONGEST_STEP = 3.0  # in the predictor, as a root mean square over the rows that carry curvature
FLAT = 1e-5  # curvature for a unit of weight, below which every outcome is as good as certain


@dataclass(frozen=True, eq=False)
class Linear:
    """Coefficients are (K, 1 + kept terms), with the intercept first."""

    design: Design  # of the whole table, so that experts and gate read the same tiles
    terms: np.ndarray  # those that the user asked for
    kept: np.ndarray  # those of them that add something
    notes: list[Finding]

    @classmethod
    def of(cls, data: Dataset, columns: Sequence[int]) -> "Linear":
        design = Design.of(
            data, [j for j in range(len(data.schema)) if j not in data.schema.unused]
        )
        terms = np.array(
            [term for j in columns for term in np.flatnonzero(design.column == j)], dtype=np.intp
        )
        basis = independent_terms(design[terms], data)
        notes = [left_out(data.schema, j, "is constant") for j in columns if j not in design.column]
        return cls(design, terms, terms[basis.kept], notes + basis.notes)

    def verify(self) -> None:
        rules.instance(self, "design", Design)
        rules.indices(self, "terms kept", rules.ANY, below=len(self.design))
        distinct = len(set(self.terms)) == len(self.terms) <= MAX_TERMS
        among = np.array_equal(self.kept, self.terms[np.isin(self.terms, self.kept)])
        rules.require_of(self, "kept", distinct and among, "is not among its terms")
        rules.texts(self, "notes")

    @property
    def size(self) -> int:
        return 1 + len(self.kept)

    @property
    def columns(self) -> np.ndarray:
        return self.design[self.kept].columns

    def reading(self, columns: Sequence[int]) -> np.ndarray:
        """Which of the kept terms read any of these columns."""
        return self.design.reading(columns)[self.kept]

    @property
    def names(self) -> list[str]:
        return [self.design.name(term) for term in self.terms]

    def evaluate(self, coef: np.ndarray, block: Block) -> np.ndarray:
        """The predictors (K, n)."""
        out = np.zeros((len(coef), len(block)))
        add_linear(self.design.pack(block), self.kept, lines(coef), out)
        return out

    def to_user(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Intercepts (K,) and slopes (K, terms) in the columns' units. Terms left out get 0."""
        slopes = np.zeros((len(coef), len(self.design)))
        slopes[:, self.kept] = coef[:, 1:] / self.design.scale[self.kept]
        return coef[:, 0] - slopes @ self.design.center, slopes[:, self.terms]

    def from_user(self, intercept: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(slopes), len(self.design)))
        whole[:, self.terms] = slopes
        return np.column_stack(
            [intercept + whole @ self.design.center, (whole * self.design.scale)[:, self.kept]]
        )

    def summary(self, intercept: np.ndarray, slopes: np.ndarray, prefix: str = "") -> list[Term]:
        """The summary's lines."""
        kept = np.isin(self.terms, self.kept)
        named = zip(
            ["intercept", *np.array(self.names, dtype=object)[kept]],
            [intercept, *slopes.T[kept]],
            strict=True,
        )
        return [Term(prefix + name, values) for name, values in named]

    def ridge(self, penalty: float) -> np.ndarray:
        """The prior's precision for each coefficient."""
        return np.array([min(penalty, INTERCEPT_PENALTY)] + [penalty] * len(self.kept), dtype=float)

    def gram(self, block: Block, weights: np.ndarray) -> np.ndarray:
        """Σ weights · z zᵀ for z = [1, kept terms], with weights (..., n)."""
        z = np.vstack([np.ones(len(block)), self.design[self.kept].standardised(block)])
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
