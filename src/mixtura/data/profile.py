"""What one pass tells of each class of a labelled table. ``Block.y`` holds the class codes."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from mixtura._kernels.profile import add_shape, describe_classes
from mixtura.data.block import Block
from mixtura.data.dataset import Moments, Totals, check_values, ratio
from mixtura.data.packing import NOTHING, dense, flat
from mixtura.data.schema import Schema


@dataclass(frozen=True, eq=False)
class Profile:
    """The moments of d columns in each of C classes. Profiles merge with ``+``.

    A mean is kept as an anchor and a small step from it, so that a large offset costs no
    precision however many profiles are merged.
    """

    n_rows: np.ndarray  # (C,)
    weight: np.ndarray  # (C,)
    anchor: np.ndarray  # (C, d)
    moments: Moments  # (C, d), the means less the anchors
    skew: np.ndarray  # (C, d)
    kurtosis: np.ndarray  # (C, d); 3 for a Gaussian
    products: np.ndarray | None  # (C or 1, d, d) scatter matrices, lower triangles; NaN at a gap

    @classmethod
    def of(
        cls, schema: Schema, n_classes: int, block: Block, *, allow_nan: bool, matrices: int
    ) -> "Profile":
        """Check and summarise a block, with no scatter `matrices`, one pooled, or one a class."""
        assert block.y is not None
        check_values(block.x, schema.label, allow_nan=allow_nan)
        d, (cells, across, step) = len(block.x), flat(block.x)
        sizes, values = np.zeros((2, n_classes)), np.zeros((8, n_classes, d))
        gram = np.zeros((matrices, d + 1, d + 1))
        describe_classes(
            cells,
            (across, step),
            np.array(block.y, dtype=np.intp),
            NOTHING if block.weight is None else dense(block.weight),
            sizes,
            values,
            gram,
        )
        anchor, moments, (skew, kurtosis) = values[0], Moments(*values[1:6]), values[6:]
        scatter = gram[:, :d, :d] - _squares(moments.mean, sizes[1], matrices) if matrices else None
        return cls(sizes[0], sizes[1], anchor, moments, skew, kurtosis, scatter)

    def __add__(self, other: "Profile") -> "Profile":
        anchor = np.where(self.moments.weight > 0, self.anchor, other.anchor)
        ours = self.moments
        theirs = replace(other.moments, mean=other.moments.mean + (other.anchor - anchor))
        moments, weight = ours + theirs, self.weight + other.weight

        shape = np.zeros((2, *anchor.shape))
        whole = np.array([moments.weight, moments.mean, moments.scatter])
        for side, own in ((self, ours), (other, theirs)):
            part = np.array([own.weight, own.mean, own.scatter, side.skew, side.kurtosis])
            add_shape(part, whole, shape)

        products = None
        if self.products is not None and other.products is not None:
            between = self.weight * ratio(other.weight, weight)
            products = _squares(theirs.mean - ours.mean, between, len(self.products))
            products += self.products
            products += other.products
        n_rows = self.n_rows + other.n_rows
        return Profile(n_rows, weight, anchor, moments, shape[0], shape[1], products)

    def take(self, columns: np.ndarray) -> "Profile":
        """Some columns, in rising order. Among them, -1 stands for a new one of zeros."""
        old = columns >= 0
        anchor, skew, kurtosis, weight, mean, scatter, low, high = (
            np.where(old, values[:, columns], 0)
            for values in (self.anchor, self.skew, self.kurtosis, *vars(self.moments).values())
        )
        moments = Moments(np.where(old, weight, self.weight[:, None]), mean, scatter, low, high)
        products = self.products
        if products is not None:
            products = np.where(old & old[:, None], products[:, columns[:, None], columns], 0)
        return Profile(self.n_rows, self.weight, anchor, moments, skew, kurtosis, products)

    @property
    def by_class(self) -> Moments:
        """The moments (C, d), with the means in the columns' own terms."""
        return replace(self.moments, mean=self.anchor + self.moments.mean)

    @property
    def has_gaps(self) -> bool:
        """Whether the scatter matrices met a missing cell."""
        return self.products is not None and bool(np.isnan(self.products).any())

    def offsets(self, center: np.ndarray) -> np.ndarray:
        """The class means less `center`, to full precision; 0 where a class has no values."""
        return np.where(self.moments.weight > 0, (self.anchor - center) + self.moments.mean, 0)

    def totals(self, classes: np.ndarray | None = None) -> Totals:
        """Of the rows of all the classes, or of those given."""
        classes = np.arange(len(self.weight)) if classes is None else classes
        n_rows, by_class = int(self.n_rows[classes].sum()), self.by_class
        moments = reduce(add, (by_class[k] for k in classes))
        return Totals(n_rows, n_rows, float(self.weight[classes].sum()), moments, None)


def _squares(vectors: np.ndarray, weight: np.ndarray, matrices: int) -> np.ndarray:
    """The vectors' weighted outer products with themselves, summed into so many matrices."""
    shape = (matrices, -1, vectors.shape[1])
    return (weight[:, None] * vectors).reshape(shape).mT @ vectors.reshape(shape)
