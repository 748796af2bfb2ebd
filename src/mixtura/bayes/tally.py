"""What one pass keeps of the classes, and the Gaussians that follow from that alone."""

from functools import partial
from typing import NamedTuple

import numpy as np

from mixtura.bayes.indicators import Indicators
from mixtura.data.block import Block, naming_rows
from mixtura.data.dataset import Dataset
from mixtura.data.profile import Profile
from mixtura.data.schema import Schema
from mixtura.data.source import Source
from mixtura.families import Family, Gaussian
from mixtura.families.base import Params, Stats
from mixtura.families.basis import rounding_of, storage_of, varying_terms, without_redundant
from mixtura.families.covariances import Scatter
from mixtura.families.design import Design
from mixtura.families.linalg import diagonal, outer, whiten

# Only the summary needs the scatter of each class beside a pooled one. Past this it goes without.
MOST_SEPARATE_CELLS = 2**21
MAX_CELLS = 50_000_000


class Tally(NamedTuple):
    """All that a closed-form fit keeps of its rows."""

    profile: Profile
    storage: np.ndarray  # tells which columns were once float32
    counts: Stats | None = None  # of a family that is additive, but not fitted from moments
    n_missing: int = 0  # cells

    @classmethod
    def of(
        cls, family: Family, schema: Schema, blocks: Source, n_classes: int, *, solo: bool
    ) -> "Tally":
        """Check and summarise the rows, with scatter matrices if they give a `solo` component."""
        d, matrices = len(schema), n_classes * (solo and family.from_moments and family.correlated)
        if family.pooled and matrices * d**2 > MOST_SEPARATE_CELLS:
            matrices = 1
        check_size(n_classes * d + matrices * d**2)
        task = partial(
            Profile.of, schema, n_classes, allow_nan=family.allows_missing, matrices=matrices
        )
        [profile] = blocks.reduce([naming_rows(task)])
        return cls(profile, blocks.head().reduce([_storage])[0] if matrices else np.zeros(0))

    def after(self, earlier: "Tally") -> "Tally":
        profile, storage = earlier.profile + self.profile, earlier.storage + self.storage
        return Tally(profile, storage, earlier.counts, earlier.n_missing + self.n_missing)

    def take(self, columns: np.ndarray) -> "Tally":
        """As in `Profile.take`."""
        storage = self.storage[:, columns] * (columns >= 0) if self.storage.size else self.storage
        return self._replace(profile=self.profile.take(columns), storage=storage)


def survey(
    family: Family,
    schema: Schema,
    rows: Source,
    n_classes: int,
    encoding: Indicators | None,
    *,
    solo: bool,
    batch: bool,
) -> tuple[Dataset, Tally]:
    """The rows in the family's own columns, and their tally."""
    blocks = rows
    if encoding:
        schema = encoding.schema
        blocks = rows.view(encoding if batch else encoding.learnt_from(rows))
    tally = Tally.of(family, schema, blocks, n_classes, solo=solo)
    profile = tally.profile
    if encoding or (profile.weight * (1 - 1e-12) > profile.moments.weight.T).any():
        tally = tally._replace(n_missing=rows.reduce([_count_gaps])[0])
    return Dataset.of(schema, blocks, profile.totals(), {}), tally


def _count_gaps(block: Block) -> int:
    return int(np.isnan(block.x).sum())


def check_additive(tally: Tally, schema: Schema) -> None:
    numbers = np.flatnonzero([levels is None for levels in schema.levels])
    if tally.n_missing and tally.profile.take(numbers).has_gaps:
        raise ValueError(
            "With missing cells, a covariance matrix cannot be built up exactly batch by batch. "
            "Use fit, which integrates them out, or fill them in."
        )


def from_moments(family: Gaussian, data: Dataset, tally: Tally) -> Params:
    """The parameters of a bound family, with no further pass over the rows."""
    profile = tally.profile
    if profile.products is not None:
        _leave_out_redundant(family, data, tally)
    kept, scale = family.columns_, family.design_.scale
    if profile.products is None:
        weight = profile.moments.weight[:, kept]
        scatter = profile.moments.scatter[:, kept] / scale**2
    else:
        weight = profile.weight[:, None]
        scatter = profile.products[:, kept[:, None], kept] / outer(scale, scale)
        if family.pooled:
            weight, scatter = weight.sum(keepdims=True), scatter.sum(axis=0, keepdims=True)
    start = family.initial(len(weight))
    params = family.update(start, Scatter(weight, np.zeros_like(start.mean), scatter))
    return family.centred(params, profile.offsets(family.moments_.mean))


def _leave_out_redundant(family: Gaussian, data: Dataset, tally: Tally) -> None:
    """Judge the columns by the profile, which may hold earlier batches than `data` does."""
    profile, design = tally.profile, Design.of(data, range(len(data.schema)))
    assert profile.products is not None
    varying = varying_terms(design, data)
    kept, share = varying.kept, profile.weight / profile.weight.sum()
    means = (profile.offsets(design.center) / design.scale)[:, kept]
    pooled = profile.products.sum(axis=0) / outer(design.scale, design.scale) / data.totals.weight
    mean = share @ means
    covariance = pooled[kept[:, None], kept] + (means - mean).T * share @ (means - mean)
    rounding = rounding_of(design, tally.storage)[kept]
    basis = without_redundant(design, varying_terms(design, data), mean, covariance, rounding)

    # With too few rows the first columns determine all the rest, which are not redundant for that.
    spread = basis.kept[diagonal(pooled)[basis.kept] > 0]
    within = pooled[spread[:, None], spread]
    too_few = whiten(within, 1e-11 * diagonal(within))[1].any()
    too_few |= len(basis.kept) >= data.totals.n_rows - 1
    family.keep(design, varying if too_few else basis)


def _storage(block: Block) -> np.ndarray:
    return storage_of(block.x[:, :256])


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise ValueError(
            f"These classes would hold {cells:,} numbers, and the limit is {MAX_CELLS:,}. Use "
            "fewer columns or classes, or naive Bayes."
        )
