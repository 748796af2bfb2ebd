"""The model of a table's inputs, which says what a gap may hide."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mixtura import _rules as rules
from mixtura._text import counted, listing
from mixtura.data.block import Block, positions
from mixtura.data.dataset import Dataset, Moments
from mixtura.data.schema import Schema
from mixtura.families.design import NUMERIC, Design
from mixtura.families.gaps.normal import Incomplete, Sums, expected_sums, precision_of
from mixtura.families.linalg import outer

ENOUGH_ROWS = 20_000  # to learn from where there are no gaps, and to learn a column's shape from
FEW_VALUES = 8  # a number with no more, or an outcome with no more classes, is taken one by one
KNOTS = np.array([0, 0.08, 0.35, 0.65, 0.92, 1])  # the quantiles at which a column is sliced
NORMAL_KURTOSIS = 1.6, 5.0  # outside this range, a column has two modes or a long tail


class Slices(NamedTuple):
    """A numeric column's distribution as a mixture of narrow normal ones, standardised."""

    share: np.ndarray
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> "Slices":
        """Each value is shared between the knots on either side, so that slices overlap."""
        knots = np.unique(values)
        if len(knots) <= FEW_VALUES:
            share = np.bincount(np.searchsorted(knots, values), weights)
            return cls(share / share.sum(), knots, np.zeros(len(knots)))
        knots = np.unique(np.quantile(values, KNOTS, weights=weights, method="inverted_cdf"))
        shares = weights * np.array([np.interp(values, knots, hat) for hat in np.eye(len(knots))])
        share = shares.sum(axis=1)
        mean = shares @ values / share
        variance = (shares * (values - mean[:, None]) ** 2).sum(axis=1) / share
        return cls(share / share.sum(), mean, variance)

    def verify(self) -> None:
        rules.floats(self, "share", rules.ANY, low=rules.POSITIVE)
        rules.floats(self, "mean", len(self.share))
        rules.floats(self, "variance", len(self.share), low=0)
        rules.require_of(self, "mean", len(set(self.mean)) > 1, "does not vary")

    def moved(self, mean: float, variance: float) -> "Slices":
        """With these moments, which rows with gaps have had their part in."""
        centred = self.mean - self.share @ self.mean
        ratio = variance / (self.share @ (centred**2 + self.variance))
        return Slices(self.share, mean + centred * np.sqrt(ratio), self.variance * ratio)


NORMAL = Slices(
    np.array([0.035, 0.24, 0.45, 0.24, 0.035]), np.arange(-2.0, 3) * 1.04, np.full(5, 0.18)
)


@dataclass(frozen=True, eq=False)
class Inputs:
    """The standardised numbers and indicators of `design`, as jointly normal variables."""

    design: Design
    mean: np.ndarray  # (p,)
    covariance: np.ndarray  # (p, p)
    optimism: float  # by which conditional variances are multiplied, since they are estimates
    low: np.ndarray  # (d,) the range of each of the schema's columns
    high: np.ndarray
    n_gaps: np.ndarray  # (d,) at the fit
    irregular: np.ndarray  # columns that are far from normal, those that tell most of y first
    slices: tuple[Slices | None, ...] = ()  # for each variable, where any has them

    @classmethod
    def of(cls, data: Dataset, columns: Sequence[int], bent: Sequence[int] = ()) -> "Inputs":
        """The shapes of `bent` columns are learnt even where they have no gaps."""
        key = cls, tuple(columns), tuple(bent)
        if key not in data.learnt:
            data.learnt[key] = _learn(data, columns, bent)
        return data.learnt[key]

    @classmethod
    def independent(cls, design: Design) -> "Inputs":
        """Where only the columns' means and scales are known. Levels are equally likely."""
        width, numeric = len(design.schema), design.level == NUMERIC
        mean = ~numeric / (np.bincount(design.column)[design.column] + 1)
        same = design.column[:, None] == design.column
        covariance = np.diag(mean + numeric) - same * outer(mean, mean)
        reach = np.where(np.isin(np.arange(width), design.column), np.inf, 0)
        none = np.zeros(width, np.intp)
        return cls(design, mean, covariance, 1.0, -reach, reach, none, none[:0])

    def verify(self) -> None:
        rules.instance(self, "design", Design)
        design, size, width = self.design, len(self.design), len(self.design.schema)
        plain = Design.plain_terms(design.schema, np.unique(design.column).tolist(), first_level=1)
        is_whole = np.array_equal(plain, [design.column, design.level]) and not design.compounds
        rules.require_of(self, "design", is_whole, "is not that of its columns")
        rules.floats(self, "mean", size)
        rules.floats(self, "covariance", size, size)
        rules.numbers(self, "optimism", low=1)
        rules.array(self, "low high", np.float64, width)
        is_read = np.isin(np.flatnonzero(self.varies), design.column)
        rules.require_of(self, "high", is_read, "is of a column that it does not have")
        rules.indices(self, "n_gaps", width, below=2**62)
        rules.indices(self, "irregular", rules.ANY, below=width)
        known = rules.is_list_of([each for each in self.slices if each is not None], Slices)
        rules.require_of(self, "slices", known and len(self.slices) in (0, size), "are amiss")

    @cached_property
    def precision(self) -> np.ndarray:
        return precision_of(self.covariance)

    def encode(self, block: Block) -> np.ndarray:
        """The variables (p, n), with NaN at the gaps."""
        return _encode(self.design, self.varies, block)

    @property
    def varies(self) -> np.ndarray:
        return self.high > self.low

    def gaps(self, block: Block) -> np.ndarray | None:
        """Which cells (d, n) are gaps that matter, or None if none is."""
        with np.errstate(over="ignore", invalid="ignore"):
            if not np.isnan(np.einsum("ji->", block.x)):
                return None
        gaps = np.isnan(block.x) & self.varies[:, None]
        return gaps if gaps.any() else None

    def is_known(self, block: Block) -> bool:
        """Whether it has neither gaps nor slices of them."""
        return block.doubt is None and self.gaps(block) is None

    def slices_of(self, variable: int) -> Slices:
        """Standardised. A column with few values keeps exactly those."""
        own = (self.slices[variable] if self.slices else None) or NORMAL
        mean, variance = self.mean[variable], self.covariance[variable, variable]
        if own.variance.any():
            return own.moved(mean, variance)
        centred = own.mean - own.share @ own.mean
        tilt = (mean - own.share @ own.mean) / (own.share @ centred**2)
        share = own.share * np.maximum(1 + tilt * centred, 0.01)
        return own._replace(share=share / share.sum())


class Covariates(NamedTuple):
    """What a family says of the inputs on which it depends."""

    inputs: Inputs
    bent: np.ndarray  # columns whose gaps it cannot itself integrate over


def gaps_sentence(schema: Schema, n_gaps: np.ndarray) -> list[str]:
    """For a summary: how many cells of each column were missing, and what was assumed."""
    if not (total := int(n_gaps.sum())):
        return []
    most_first = np.argsort(-n_gaps, kind="stable")[: np.count_nonzero(n_gaps)]
    where = listing((f"{n_gaps[j]:,} in {schema.names[j]}" for j in most_first), most=5)
    return [
        f"The inputs have {counted(total, 'missing cell')}: {where}. No row was dropped. Each gap "
        "counts as any value that the rest of its row makes likely, which assumes that why it is "
        "missing may depend on the other columns or the outcome, but not on the value itself."
    ]


def _learn(data: Dataset, columns: Sequence[int], bent: Sequence[int]) -> Inputs:
    design, totals = Design.of(data, columns), data.totals
    varies = totals.x.varies & np.isin(np.arange(len(data.schema)), columns)
    low, high = np.where(varies, totals.x.low, 0), np.where(varies, totals.x.high, 0)
    gapped = varies & (totals.x.weight < totals.weight * (1 - 1e-12))
    share, size = ENOUGH_ROWS / totals.n_rows, len(design)
    if gapped.any():
        # A gap's chance may depend on y. The inputs' moments are right only if y has its say.
        n_gaps, width = data.reduce(_count_gaps), data.head().reduce(partial(_width, totals.y))[0]
        blocks = data.blocks.map(partial(_incomplete, design, varies, totals.y))
        column = np.r_[design.column, -1 - np.arange(width)]
        sums = expected_sums(blocks, column)
    else:
        n_gaps, column = np.zeros(len(varies), np.intp), design.column
        sums = data.reduce(partial(_complete_sums, design, varies, share))
    mean, covariance = sums.moments(column)

    irregular = gapped & np.array([levels is not None for levels in data.schema.levels])
    shaped = np.flatnonzero((design.level == NUMERIC) & varies[design.column])
    shaped = shaped[gapped[design.column[shaped]] | np.isin(design.column[shaped], bent)]
    slices: list[Slices | None] = [None] * (size if len(shaped) else 0)
    if len(shaped):
        rows = Block.join(data.reduce(partial(some_rows, share)))
        for variable, values in zip(shaped, design[shaped].standardised(rows), strict=True):
            seen = ~np.isnan(values)
            values, weights = values[seen], rows.weights[seen]
            if len(values) and np.ptp(values):
                slices[variable] = own = Slices.of(values, weights)
                centred = values - np.average(values, weights=weights)
                second, fourth = np.average([centred**2, centred**2 * centred**2], 1, weights)
                least, most = NORMAL_KURTOSIS
                is_normal = own.variance.any() and least < fourth / second**2 < most
                irregular[design.column[variable]] = not is_normal
    order = np.argsort(-_telling(covariance, design), kind="stable")
    return Inputs(
        design,
        mean[:size],
        covariance[:size, :size],
        sums.optimism,
        low,
        high,
        np.where(varies, n_gaps, 0),
        order[irregular[order]],
        tuple(slices),
    )


def _telling(covariance: np.ndarray, design: Design) -> np.ndarray:
    """About how much of the outcome each column alone accounts for, (d,)."""
    size = len(design)
    if size == len(covariance):
        return np.zeros(len(design.schema))
    precision = precision_of(covariance[: size + 1, : size + 1])
    return np.bincount(
        design.column, precision[size, :size] ** 2 / precision.diagonal()[:size], len(design.schema)
    )


def some_rows(share: float, block: Block) -> list[Block]:
    """About this share of the rows, chosen by position, so that blocks have no say in it."""
    if share >= 1:
        return [block]
    golden = positions(block.position) * (np.sqrt(5) - 1) / 2  # which fits no period of the table
    return [block.take(np.flatnonzero(golden - np.floor(golden) < share))]


def _encode(design: Design, varies: np.ndarray, block: Block) -> np.ndarray:
    values = design.standardised(block)
    values[~varies[design.column]] = 0
    return values


def _complete_sums(design: Design, varies: np.ndarray, share: float, block: Block) -> Sums:
    [block] = some_rows(share, block)
    # A gap in a row of next to no weight does not show in the totals.
    return Sums.of(np.nan_to_num(_encode(design, varies, block), copy=False), block.weights)


def _count_gaps(block: Block) -> np.ndarray:
    return np.isnan(block.x).sum(axis=1)


def _incomplete(design: Design, varies: np.ndarray, y: Moments | None, block: Block) -> Incomplete:
    values = np.vstack([_encode(design, varies, block), *_outcomes(y, block)])
    return Incomplete.of(values, block.weights)


def _width(y: Moments | None, block: Block) -> list[int]:
    return [len(_outcomes(y, block))]


def _outcomes(y: Moments | None, block: Block) -> list[np.ndarray]:
    """Functions of y, of about unit size, in which the inputs' means may be linear for any link."""
    if y is None or block.y is None:
        return []
    z, low, span = (block.y - y.mean) / y.scale, y.low[0], y.high[0] - y.low[0]
    lines = [z, np.abs(z), np.log((block.y - low) / y.scale + 0.1)]
    if low == 0 and span in range(FEW_VALUES):  # perhaps classes, which have no order
        lines += [block.y == value for value in range(1, int(span))]
    if block.trials is not None:
        rate = (block.y + 0.5) / (block.trials + 1)
        lines += [rate, np.log(rate / (1 - rate))]
    return lines if block.offset is None else [*lines, np.arcsinh(block.offset / 100) * 100]
