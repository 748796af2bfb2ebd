"""What a row's gaps leave unknown of its terms: a mean and a covariance."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mixtura._kernels import gaps as kernels
from mixtura.data.block import Block
from mixtura.data.packing import lines, pack
from mixtura.families.design import NUMERIC, Design
from mixtura.families.factors import Factor, Level, Number
from mixtura.families.gaps.inputs import Inputs
from mixtura.families.gaps.normal import LEAST_VARIANCE, Patterns, covariances, fill, patterns
from mixtura.families.linalg import outer

Variation = tuple[Patterns, np.ndarray]  # rows, and the covariance (g, h, h) of their patterns


@dataclass(frozen=True, eq=False)
class Hidden:
    """The rows in which some of a predictor's terms are hidden."""

    rows: np.ndarray  # (m,)
    layout: kernels.Layout
    tiles: np.ndarray  # of these rows' terms

    @classmethod
    def of(cls, spreads: list[Variation], terms: np.ndarray, kept: np.ndarray) -> "Hidden | None":
        """Of all the `terms` (p, n), the predictor has those that are `kept`."""
        place, parts, count = np.zeros(len(terms), np.intp), [], 0
        place[kept] = 1 + np.arange(len(kept))  # among the coefficients; 0 is the intercept's
        for (rows, pattern, hidden), covariance in spreads:
            places = place[hidden]
            matters = places.any(axis=1)[pattern]
            sizes = np.full(len(places), places.shape[1])
            covariance = covariance * outer(places > 0, places > 0)
            parts.append((rows[matters], count + pattern[matters], sizes, places, covariance))
            count += len(places)
        if not sum(len(part[0]) for part in parts):
            return None
        rows, pattern, sizes, places, covariance = (
            np.concatenate(each, axis=None) for each in zip(*parts, strict=True)
        )
        order = np.argsort(rows)
        layout = kernels.Layout(pattern[order], np.r_[0, np.cumsum(sizes)], places, covariance)
        return cls(rows[order], layout, pack(terms.take(rows[order], axis=1), kept))

    def loadings(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each predictor's standard deviation (K, m), and how far the hidden terms of each pattern
        move with one such deviation."""
        sd = np.empty((len(coef), len(self.layout.starts) - 1))
        loadings = np.empty((len(coef), len(self.layout.places)))
        kernels.set_loadings(self.layout, lines(coef), sd, loadings)
        return sd.take(self.layout.pattern, axis=1), loadings


def expected_terms(
    inputs: Inputs, design: Design, block: Block
) -> tuple[np.ndarray, list[Variation]]:
    """The standardised terms (p, n), with their gaps at their means, and the spread of those."""
    values, is_plain = inputs.encode(block), design.key == inputs.design.key
    gaps = np.isnan(values)
    batches = patterns(gaps, apart=not is_plain)
    spreads = list(zip(batches, fill(values, inputs.mean, inputs.precision, batches), strict=True))
    if block.doubt is not None and (doubt := block.doubt[inputs.design.column].clip(0)).any():
        sliced = doubt.any(axis=0)
        whole = patterns(gaps & ~sliced, apart=not is_plain)
        narrowed = patterns((gaps & sliced) | (doubt > 0), apart=not is_plain)
        spreads = [(batch, covariances(inputs.precision, batch)) for batch in whole]
        spreads += [_narrowed(inputs, batch, doubt) for batch in narrowed]
    spreads = [(batch, covariance * inputs.optimism) for batch, covariance in spreads]
    return (values, spreads) if is_plain else _through(inputs, design, block, values, spreads)


def _narrowed(inputs: Inputs, batch: Patterns, doubt: np.ndarray) -> Variation:
    """Where a cell is known to lie in a slice, the gaps beside it narrow with it."""
    covariance = covariances(inputs.precision, batch)[batch.pattern]
    for slot, own in enumerate(doubt[batch.cells].T):
        variance, along = covariance[:, slot, slot], covariance[:, slot]
        lost = np.where(own > 0, variance - own, 0) / variance**2
        covariance = covariance - lost[:, None, None] * outer(along, along)
    return Patterns(batch.rows, np.arange(len(batch.rows)), batch.cells[0]), covariance


def _through(
    inputs: Inputs, design: Design, block: Block, values: np.ndarray, spreads: list[Variation]
) -> tuple[np.ndarray, list[Variation]]:
    """A formula's terms, to second order in the mean and to first order in the covariance."""
    with np.errstate(all="ignore"):
        terms, found = design.standardised(block), []
    for batch, covariance in spreads:
        rows, hidden = batch.rows, batch.hidden[0]
        moving = np.flatnonzero(design.reading(inputs.design.column[hidden]))
        if not len(moving):
            continue
        at = partial(_terms_at, inputs, design[moving], block.x[:, rows], hidden)
        centre, slopes = values[:, rows], []
        mean = middle = at(centre)
        variances = np.maximum(np.einsum("gjj->jg", covariance), LEAST_VARIANCE)
        for variable, sd in zip(hidden, np.sqrt(variances), strict=True):
            step = (np.arange(len(centre)) == variable)[:, None] * sd
            above, below = at(centre + step), at(centre - step)
            mean = mean + (above + below) / 2 - middle
            slopes.append((above - below) / (2 * sd))
        terms[np.ix_(moving, rows)] = mean
        jacobian = np.transpose(slopes)  # (m, terms, variables)
        if not any(design[moving].compounds):
            jacobian = jacobian[: len(covariance)]  # the same in every row
        covariance = jacobian @ covariance @ jacobian.mT
        pattern = np.arange(len(rows)) % len(covariance)
        found.append((Patterns(rows, pattern, np.tile(moving, (len(covariance), 1))), covariance))
    return np.where(np.isfinite(terms), terms, 0), found


@np.errstate(all="ignore")
def _terms_at(
    inputs: Inputs, design: Design, x: np.ndarray, hidden: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Standardised terms where the `hidden` variables have these values, even parts of a level."""
    plain, x = inputs.design, x.copy()
    raw = values * plain.scale[:, None] + plain.center[:, None]
    numbers = hidden[plain.level[hidden] == NUMERIC]
    columns = plain.column[numbers]
    x[columns] = raw[numbers]
    # A function is known to be defined only where the column has had values.
    within = x.copy()
    within[columns] = np.clip(x[columns], inputs.low[columns, None], inputs.high[columns, None])

    def factor_at(factor: Factor) -> np.ndarray:
        if isinstance(factor, Level):
            own = raw[plain.column == factor.column]
            return own[factor.level - 1] if factor.level else 1 - own.sum(axis=0)
        return factor.values(x if isinstance(factor, Number) else within)

    products = [
        np.prod([factor_at(f) for f in design.factors(t)], axis=0) for t in range(len(design))
    ]
    terms = (np.array(products) - design.center[:, None]) / design.scale[:, None]
    return np.where(np.isfinite(terms), terms, 0)
