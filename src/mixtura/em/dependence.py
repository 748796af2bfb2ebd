"""How columns that a family takes for independent go together within its components.

A column of numbers is one feature, and one of categories has an indicator for each level but its
commonest. The sums are those of products of the features' residuals within each component.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.special import chdtrc

from mixtura._text import counted, listing, sentence
from mixtura.data.block import Block
from mixtura.data.dataset import ratio
from mixtura.em.search_rows import Sample
from mixtura.families.base import Family, Total
from mixtura.findings import Finding, Setting, Text

MOST_INDICATORS = 10  # of a column; its rarer levels go with its commonest
FAR = 3.0  # standard deviations, to which a number is drawn in
# A finding takes a tie this strong between measurements, or between answers, whose few values
# blunt it. And chance must give it to any of the pairs this seldom.
STRONG_MEASURED, STRONG_ANSWERED, CHANCE = 0.5, 0.2, 1e-4
DAMPING = 10  # rows: a few coincidences of rare levels are no strong tie
MOST_SCREENED, SCREENING_WORK = 200, 3e7  # features; multiply-adds
MOST_NAMED = 3


@dataclass(frozen=True)
class Features:
    family: Family
    column: np.ndarray  # (F,) rising
    level: np.ndarray  # (F,) NaN for a number
    measured: np.ndarray  # (F,) whether it is a number with many values
    center: np.ndarray  # (K, F, 1)
    scale: np.ndarray
    shift: np.ndarray  # which centres the values once they are drawn in

    @classmethod
    def of(cls, family: Family, columns: np.ndarray, total: Total) -> Self:
        """For those of the `columns` that vary. It takes two passes."""
        known = family.known_values()
        (weight, first, second), fractions, counts = total(partial(_moments, family, columns))
        mean = ratio(first, weight)
        sd = np.sqrt(np.maximum(ratio(second, weight) - mean**2, 0))
        # Counts keep their units, so that a rare one adds about 1 to a sum, as a rare level does.
        sd = np.maximum(sd, np.where(fractions > 0, 1e-6 * sd.max(axis=0), 1))
        places: list[int] = []
        levels: list[float] = []
        for at, j in enumerate(columns):
            if j in known:
                ranked = np.argsort(-counts[at], kind="stable")[1 : 1 + MOST_INDICATORS]
                own = known[j][ranked[counts[at][ranked] > 0]].tolist()
            else:
                own = [np.nan] * int(weight[:, at].sum() > 0 and sd[:, at].all())
            places, levels = places + [at] * len(own), levels + own
        level = np.array(levels)
        measured = np.isnan(level) & ((fractions > 0) | (sd.max(axis=0) > FAR))[places]
        center = np.where(np.isnan(level), (mean + _origin(family, columns))[:, places], 0)
        scale = np.where(np.isnan(level), sd[:, places], 1)
        rough = cls(
            family,
            columns[places],
            level,
            measured,
            center[..., None],
            scale[..., None],
            np.zeros((len(mean), 1, 1)),
        )
        sums, weights = total(rough._sums)
        return replace(rough, shift=ratio(sums, weights)[..., None])

    def residuals(self, block: Block) -> Iterator[np.ndarray]:
        """(F, n) in each component, with 0 at a gap."""
        values, seen = self._values(block)
        for center, scale, shift in zip(self.center, self.scale, self.shift, strict=True):
            own = values - center
            own /= scale
            np.clip(own, -FAR, FAR, out=own)
            own -= shift
            own *= seen
            yield own

    def _values(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        x = _read(self.family, block)[self.column]
        seen, is_level = ~np.isnan(x), ~np.isnan(self.level)
        x[is_level] = x[is_level] == self.level[is_level, None]
        x[~seen] = 0
        return x, seen

    def _sums(self, block: Block, resp: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums = [own @ shares for own, shares in zip(self.residuals(block), resp, strict=True)]
        return np.array(sums), resp @ self._values(block)[1].T

    def products(self, block: Block, resp: np.ndarray) -> np.ndarray:
        """(K, F, F)."""
        pairs = zip(self.residuals(block), np.sqrt(resp), strict=True)
        return np.array([(rooted := own * root) @ rooted.T for own, root in pairs])

    @property
    def starts(self) -> np.ndarray:
        """Each column's first feature."""
        return np.flatnonzero(np.diff(self.column, prepend=-1))

    def by_pair(self, matrix: np.ndarray) -> np.ndarray:
        """Sums of (F, F) over each two columns' features."""
        return np.add.reduceat(np.add.reduceat(matrix, self.starts), self.starts, axis=1)

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns that are taken for independent, as positions in `starts`."""
        columns = self.column[self.starts]
        apart = np.triu(np.ones((len(columns), len(columns)), dtype=bool), 1)
        for joint in self.family.joint_columns():
            among = np.isin(columns, joint)
            apart &= ~(among[:, None] & among)
        first, second = np.nonzero(apart)
        return first, second

    def whitened(self, products: np.ndarray, damping: float) -> np.ndarray:
        """The `products`, as shares of each column's own over all the components."""
        pooled = products.sum(axis=0) * (self.column[:, None] == self.column)
        ridge = damping + 1e-9 * np.diag(pooled) + 1e-300
        inverse = np.linalg.inv(np.linalg.cholesky(pooled + np.diag(ridge)))
        return inverse @ products @ inverse.T


def _read(family: Family, block: Block) -> np.ndarray:
    x = family.as_read(block)
    return x if block.trials is None else x / np.where(block.trials > 0, block.trials, np.nan)


def _origin(family: Family, columns: np.ndarray) -> np.ndarray:
    """Near the values as they are read, so that their squares do not cancel."""
    return np.nan_to_num(family.as_read(Block(family.moments_.mean[:, None], range(1)))[columns, 0])


def _moments(
    family: Family, columns: np.ndarray, block: Block, resp: np.ndarray
) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, ...]]:
    x, known, weights = _read(family, block)[columns], family.known_values(), resp.sum(axis=0)
    seen, counts = ~np.isnan(x), []
    for own, j in zip(x, columns, strict=True):
        codes = known.get(j, np.empty(0))
        places = np.searchsorted(codes, own) if len(codes) else np.zeros(0, np.intp)
        counts.append(np.bincount(places, weights[: len(places)], len(codes) + 1)[:-1])
    centred = np.where(seen, x - _origin(family, columns)[:, None], 0)
    sums = np.array([resp @ each.T for each in (seen, centred, centred**2)])
    return sums, (x > np.floor(x)).sum(axis=1), tuple(counts)


def has_independent_columns(family: Family) -> bool:
    columns = family.columns_
    is_whole = any(np.isin(columns, joint).all() for joint in family.joint_columns())
    return family.place != "regression" and len(columns) > 1 and not is_whole


def strong_dependence(sample: Sample, resp: np.ndarray) -> Iterator[Finding]:
    """A rough and cheap screen of the search's rows. `resp` is by row, and includes weights."""
    family, block = sample.model.family, sample.block
    if len(resp) < 2 or sample.model.owner is not None or not has_independent_columns(family):
        return
    widths = {j: min(len(own) - 1, MOST_INDICATORS) for j, own in family.known_values().items()}
    ends = np.cumsum([widths.get(j, 1) for j in family.columns_])
    columns = family.columns_[ends <= MOST_SCREENED]
    step = int(len(resp) * len(block) * min(ends[-1], MOST_SCREENED) ** 2 / SCREENING_WORK) + 1
    if (step := min(step, len(block) // 1000 + 1)) > 1 or not sample.complete:
        block, resp = block.take(slice(None, None, step)), resp[:, ::step]
        resp = resp * (block.weights.sum() / (block.weights @ block.weights))  # as evidence
    features = Features.of(family, columns, lambda function: function(block, resp))
    if not len(features.column) or not len((pairs := features.pairs())[0]):
        return
    shares = features.whitened(features.products(block, resp), DAMPING)
    found = features.by_pair(shares.sum(axis=0) ** 2)[pairs]
    traces = np.add.reduceat(np.diagonal(shares, axis1=1, axis2=2), features.starts, axis=1)
    expected = (traces.T / np.maximum(resp.sum(axis=1), 1) @ traces)[pairs] + 1e-300
    sizes = np.diff(features.starts, append=len(features.column))
    df = np.outer(sizes, sizes)[pairs]
    bar = np.where(features.measured[features.starts], STRONG_MEASURED, STRONG_ANSWERED)
    strong = (found - expected > np.outer(bar, bar)[pairs]) & (
        chdtrc(df, df * found / expected) < CHANCE / len(df)
    )
    if strong.any():
        worst = np.flatnonzero(strong)[np.argsort(-found[strong], kind="stable")]
        yield _finding(family, features.column[features.starts][np.array(pairs)[:, worst]])


def _finding(family: Family, pairs: np.ndarray) -> Finding:
    """`pairs` is (2, any), the strongest first."""
    names = family.schema_.names
    told = [f"{names[a]!r} with {names[b]!r}" for a, b in pairs.T[:MOST_NAMED]]
    which = f"{counted(pairs.shape[1], 'pair')} of columns"
    statement = (
        f"{sentence(which)} {'goes' if len(told) == 1 else 'go'} together strongly within the "
        f"components, which the model rules out{', most of all' * (pairs.shape[1] > MOST_NAMED)}"
        f": {listing(told)}. Such local dependence can add classes that are not there."
    )
    remedy = Text("Merge or drop one column of each pair, or try more components")
    if not family.discrete and not family.known_values():
        remedy = Text(remedy, ", or ", Setting("covariance_type", "full"))
    return Finding("local_dependence", statement, Text(remedy, "."), column=names[pairs[0, 0]])
