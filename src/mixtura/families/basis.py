"""Which of a design's terms add nothing to the others."""

from functools import partial
from typing import NamedTuple, SupportsIndex

import numpy as np

from mixtura._kernels.gaussian import add_full_moments
from mixtura._text import listing, sentence
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.packing import lines
from mixtura.data.schema import Schema
from mixtura.families.design import MAX_TERMS, Design
from mixtura.families.linalg import RESOLVABLE, diagonal, outer, whiten
from mixtura.findings import Finding, Setting, Text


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
