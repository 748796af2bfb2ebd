"""A block as the terms of its subjects, with what their gaps hide."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mixtura.data.block import Block, Groups
from mixtura.families.linear import Linear
from mixtura.families.random_effects.subjects import Gaps


class Layout(NamedTuple):
    """How a table's rows fall into subjects. It adds up over blocks."""

    changes: np.ndarray  # (d,) the subjects within which each column changes
    ample: np.ndarray  # for 1, 2, ... random effects, the subjects that have more rows than that
    heavy: np.ndarray  # and those that have more weight

    @classmethod
    def of(cls, most: int, block: Block) -> "Layout":
        groups, counts = groups_of(block), np.arange(1, most + 1)[:, None]
        high, low = (each.reduceat(block.x, groups.starts, axis=1) for each in (np.fmax, np.fmin))
        weight = groups.sum(weight_within(block))
        return cls(
            *(
                (a > b).sum(axis=1)
                for a, b in [(high, low), (groups.sizes, counts), (weight, counts)]
            )
        )


def groups_of(block: Block) -> Groups:
    """Without groups, each row is a subject."""
    return block.groups or Groups(np.arange(len(block)), np.ones(len(block), np.intp))


def weight_within(block: Block) -> np.ndarray:
    """How many times each row counts within its subject."""
    return np.ones(len(block)) if block.weight is None or block.group is None else block.weight


class SubjectTerms(NamedTuple):
    z: np.ndarray  # (q, n)
    x: np.ndarray  # (m, n)
    gaps: Gaps | None

    @classmethod
    def of(cls, fixed: Linear, random: Linear, steady: np.ndarray, block: Block) -> "SubjectTerms":
        """The `steady` columns never change within a subject. So any of its rows gives their value,
        and if none does, one value is hidden in all."""
        if fixed.inputs.is_known(block):
            return cls(random.standardised(block), fixed.standardised(block), None)
        groups = groups_of(block)
        if block.groups is not None and (cells := np.isnan(block.x) & steady[:, None]).any():
            block = replace(block, x=np.where(cells, groups.spread(block.units.x), block.x))
        x, n = fixed.standardised(block), len(block)
        is_steady = np.r_[False, ~fixed.reading(np.flatnonzero(~steady).tolist())]
        owner = groups.spread(np.arange(len(groups.sizes)))
        means = sparse.csr_array((groups.spread(1 / groups.sizes), (owner, np.arange(n))))
        lacks = np.flatnonzero(np.isnan(block.x[steady]).any(axis=0))
        x[np.ix_(is_steady, lacks)] = (means @ x[is_steady].T)[owner[lacks]].T

        # A product of a steady column and a changing one counts as changing.
        hidden = _covariances(fixed, block)
        by_row, by_subject = (_among(hidden, terms) for terms in (~is_steady, is_steady))
        gaps = Gaps(by_row, _covariances(random, block), means @ by_subject)
        return cls(random.standardised(block), x, gaps if any(each.nnz for each in gaps) else None)


def _covariances(linear: Linear, block: Block) -> sparse.csr_array:
    """Of the terms that each row's gaps hide, flattened: (n, size²)."""
    shape = len(block), linear.size**2
    if (hidden := linear.hidden(block)) is None:
        return sparse.csr_array(shape)
    pattern, starts, places, covariance = hidden.layout
    sizes = np.diff(starts)
    own = np.arange(len(sizes)).repeat(sizes**2)
    within = np.arange(len(own)) - (np.cumsum(sizes**2) - sizes**2)[own]
    first, second = (places[starts[own] + each] for each in np.divmod(within, sizes[own]))
    by_pattern = sparse.csr_array(
        (covariance, (own, first * linear.size + second)), (len(sizes), shape[1])
    )
    picks = sparse.csr_array(
        (np.ones(len(pattern)), (hidden.rows, pattern)), (shape[0], len(sizes))
    )
    return picks @ by_pattern


def _among(covariances: sparse.csr_array, terms: np.ndarray) -> sparse.csr_array:
    kept = covariances.copy()
    kept.data *= np.outer(terms, terms).ravel()[kept.indices]
    kept.eliminate_zeros()
    return kept
