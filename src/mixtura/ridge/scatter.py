"""The one pass of Bayesian ridge: the mean and scatter of [terms, y], whole or by fold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dpstrf

from mixtura._kernels.gaussian import add_full_moments
from mixtura.data.block import Block, naming_rows, positions
from mixtura.data.cells import MAX_COLUMNS
from mixtura.data.dataset import check_values
from mixtura.data.packing import lines, pack
from mixtura.data.source import Source
from mixtura.families.design import MAX_TERMS, NUMERIC, Design
from mixtura.families.linalg import RESOLVABLE, outer, symmetric
from mixtura.ridge.folds import FoldOf

PASS_CELLS = 2**21  # of the folds' matrices that one pass carries; larger ones take turns
MAX_FOLD_CELLS = 2 * 10**8


@dataclass(frozen=True, eq=False)
class RootScatter:
    """All that a regression needs of some rows. The last entry is y's. They merge with ``+``.

    ``root.T @ root`` is the scatter about the mean. The root is never taller than it is wide, and
    it is short where the rows are few, so a wide table needs no terms × terms matrix.
    """

    weight: float
    mean: np.ndarray
    root: np.ndarray

    @classmethod
    def empty(cls, width: int) -> "RootScatter":
        return cls(0.0, np.zeros(width), np.zeros((0, width)))

    def __add__(self, other: "RootScatter") -> "RootScatter":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight, mean, between = _pool(self, other)
        return RootScatter(weight, mean, _triangle(np.vstack([self.root, other.root, between])))

    def about(self, point: np.ndarray) -> np.ndarray:
        """A root of the scatter about `point`."""
        return np.vstack([self.root, np.sqrt(self.weight) * (self.mean - point)])

    def widened(self, old: Design, new: Design) -> "RootScatter":
        """Among the terms of a `new` design, whose further levels were 0 in every row."""
        place = {key: term for term, key in enumerate(_keys(new))}
        places = [*map(place.__getitem__, _keys(old)), len(new)]
        mean, root = np.zeros(len(new) + 1), np.zeros((len(self.root), len(new) + 1))
        mean[places], root[:, places] = self.mean, self.root
        return RootScatter(self.weight, mean, root)


@dataclass(frozen=True, eq=False)
class _Gram:
    """A scatter as the matrix itself, which is quicker to gather and merge for many rows."""

    weight: float
    mean: np.ndarray
    lower: np.ndarray

    def __add__(self, other: "_Gram") -> "_Gram":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight, mean, between = _pool(self, other)
        return _Gram(weight, mean, self.lower + other.lower + outer(between, between))

    def factored(self) -> RootScatter:
        """By pivoted Cholesky on correlations, so that units do not decide what is rounding."""
        size = np.sqrt(np.maximum(self.lower.diagonal(), 0))
        unit = np.where(size > 0, size, 1)
        factor, order, rank, _ = dpstrf(symmetric(self.lower) / outer(unit, unit), tol=RESOLVABLE)
        return RootScatter(
            self.weight, self.mean, np.triu(factor[:rank])[:, np.argsort(order)] * size
        )


def _keys(design: Design) -> list[tuple[int, object]]:
    levels: Any = design.schema.levels
    terms = zip(design.column.tolist(), design.level.tolist(), strict=True)
    return [(j, None if level == NUMERIC else levels[j][level]) for j, level in terms]


def _triangle(rows: np.ndarray) -> Any:
    """The R of QR: the same scatter as the rows, and no taller than wide."""
    return np.linalg.qr(rows, mode="r")


def _pool(a: RootScatter | _Gram, b: RootScatter | _Gram) -> tuple[float, np.ndarray, np.ndarray]:
    """The joint weight and mean, and the root of what the gap between the means adds."""
    weight, gap = a.weight + b.weight, b.mean - a.mean
    share = b.weight / weight
    return weight, a.mean + gap * share, gap * np.sqrt(a.weight * share)


class Filled(NamedTuple):
    """Rows whose gaps have been filled."""

    terms: np.ndarray  # (p, n)
    weights: np.ndarray
    unknown: np.ndarray | None = None  # (p, p) the scatter that is expected around the fillings


Filler = Callable[[np.ndarray, np.ndarray, np.ndarray], Filled]  # of terms, y and weights


def terms_of(design: Design, block: Block) -> tuple[np.ndarray, bool]:
    """The checked terms (p, n) of `every_level`, and whether they have gaps."""
    has_gaps = check_values(block.x, design.schema.label, allow_nan=True)
    return design.raw(block) if any(design.schema.levels) else block.x, has_gaps


def check_size(n_rows: int, n_terms: int, n_folds: int) -> None:
    if min(n_rows, n_terms) > MAX_TERMS or n_terms > MAX_COLUMNS:
        raise ValueError(
            f"This model has {n_terms:,} terms (columns and levels) for {n_rows:,} rows. The limit "
            f"is {MAX_TERMS:,} terms, or {MAX_COLUMNS:,} on at most {MAX_TERMS:,} rows. "
            "Choose fewer columns, or merge rare levels."
        )
    if n_folds > 1 and min(n_folds, n_rows) * min(n_rows, n_terms) * n_terms > MAX_FOLD_CELLS:
        raise ValueError(
            f"{n_folds:,} folds of {n_terms:,} terms would hold more than the limit of "
            f"{MAX_FOLD_CELLS:,} numbers. Use fewer folds, or penalty='evidence'."
        )


def gather(
    blocks: Source,
    design: Design,
    n_rows: int,
    n_folds: int = 1,
    fold_of: FoldOf | None = None,
    filler: Filler | None = None,
) -> tuple[list[RootScatter], bool]:
    """Check the rows, and return the scatter of each fold, and whether any row has gaps.

    Without a `filler` those rows are left out.
    """
    width = len(design) + 1
    wide = n_rows <= width
    step = n_folds if wide else max(1, PASS_CELLS // width**2)
    parts: list[Any] = []
    summarise = partial(_summarise, _root if wide else _gram, filler)
    for first in range(0, n_folds, step):
        folds = range(first, min(first + step, n_folds))
        task = partial(_by_fold, summarise, design, fold_of, folds)
        some, n_gapped = blocks.reduce([naming_rows(task)])[0]
        parts += some
    if not wide:
        parts = [part.factored() if part.weight else RootScatter.empty(width) for part in parts]
    return parts, n_gapped > 0


def _by_fold(
    summarise: Callable[..., Any],
    design: Design,
    fold_of: FoldOf | None,
    folds: range,
    block: Block,
) -> tuple[tuple[Any, ...], int]:
    assert block.y is not None
    (x, has_gaps), y, weights = terms_of(design, block), block.y, block.weights
    check_values(y[None], lambda _: "y", allow_nan=False)
    if fold_of is None:
        return (summarise(x, y, weights, has_gaps),), int(has_gaps)
    fold = fold_of(positions(block.position))
    members = (np.flatnonzero(fold == k) for k in folds)
    parts = (summarise(x.T[rows].T, y[rows], weights[rows], has_gaps) for rows in members)
    return tuple(parts), int(has_gaps)


def _summarise(
    scatter_of: Callable[..., Any],
    filler: Filler | None,
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    has_gaps: bool,
) -> RootScatter | _Gram:
    unknown = None
    if has_gaps and filler is None:
        whole = ~np.isnan(x).any(axis=0)
        x, y, weights = x[:, whole], y[whole], weights[whole]
    elif has_gaps and filler is not None:
        x, weights, unknown = filler(x, y, weights)
    if not weights.any():
        return RootScatter.empty(len(x) + 1)
    scatter = scatter_of(x, y, weights)
    if unknown is not None:
        scatter.lower[:-1, :-1] += unknown
    return scatter


def _anchor(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The heaviest row. Measured from it, offsets cancel and a constant column is exactly 0."""
    row = weights.argmax()
    return np.append(x[:, row], y[row])


def _gram(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> _Gram:
    anchor, width = _anchor(x, y, weights), len(x) + 1
    tiles = pack(x, np.arange(width) % len(x))  # the first term again, to hold a place for y
    tiles[:, -1:] = pack(y[None])
    gram = np.zeros((1, width + 1, width + 1))
    add_full_moments(tiles, anchor[None], None, lines(weights), gram)
    weight, sums = float(gram[0, -1, -1]), gram[0, -1, :-1]
    return _Gram(weight, anchor + sums / weight, gram[0, :-1, :-1] - outer(sums, sums / weight))


def _root(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> RootScatter:
    anchor = _anchor(x, y, weights)
    rows = np.column_stack([x.T, y]) - anchor
    shift = np.average(rows, axis=0, weights=weights)
    root = _triangle(np.sqrt(weights)[:, None] * (rows - shift))
    return RootScatter(float(weights.sum()), anchor + shift, root)
