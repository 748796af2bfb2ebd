"""Columns that repeat what others say, and columns that say nothing.

A mixture takes every dependence between columns for a sign of groups. One fact that stands in
several columns would so become a group of its own, and a column of noise only raises the price of
each component.
"""

from collections.abc import Iterator
from itertools import permutations

import numpy as np
from scipy.special import chdtrc

from mixtura.groups.clusters.points import Points
from mixtura.groups.stability import crossed

FOLLOWS, NEARLY_FOLLOWS = 0.98, 0.8  # of the errors in guessing a level, the share that is saved
SUM, PRODUCT = 1e-3, 5e-3  # the share of a column's variance that such a formula may leave
FEWEST_ROWS = 20  # for a relation to be believed
BINS = 4
BATCH = 64  # columns


def repeated_levels(x: np.ndarray) -> Iterator[tuple[int, int, float | None]]:
    """For columns of levels (d, n): a column, another that says the same, and the one level that
    it repeats, or None for all."""
    values, codes = zip(*map(_coded, x), strict=True) if len(x) else ((), ())
    gone: set[int] = set()
    muted: set[tuple[int, int]] = set()
    for first, second in sorted(
        permutations(range(len(x)), 2), key=lambda p: (-len(values[p[0]]), -p[0])
    ):
        if {first, second} & gone:
            continue
        table = _crossed(codes[first], codes[second])
        if (
            table.sum() >= FEWEST_ROWS
            and len(values[first]) >= len(values[second])
            and _determines(table)
        ):
            gone.add(first)
            yield first, second, None
    for first, second in permutations(sorted({*range(len(x))} - gone, reverse=True), 2):
        table = _crossed(codes[first], codes[second])
        only_one = table.sum(axis=1, keepdims=True) + table.sum(axis=0) - 2 * table
        least = np.minimum(table, table.sum() - table - only_one)
        for own, other in np.argwhere((only_one <= (1 - FOLLOWS) * least) & (least >= FEWEST_ROWS)):
            if not {(first, own), (second, other)} & muted:
                muted.add((first, own))
                yield first, second, float(values[first][own])


def _coded(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = np.unique(x[~np.isnan(x)])
    return values, np.where(np.isnan(x), -1, np.searchsorted(values, x))


def _crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shape = first.max() + 2, second.max() + 2
    return crossed(first + 1, second + 1, shape)[1:, 1:]


def _determines(table: np.ndarray) -> bool:
    """Whether the level down tells the level across (Goodman and Kruskal's lambda)."""
    sizes, total = table.sum(axis=1), table.sum()
    blind, errors = total - table.sum(axis=0).max(), sizes - table.max(axis=1)
    # Two good signs of one group agree too, but never without exception.
    exact = ((errors == 0) & (sizes >= max(5 * FEWEST_ROWS, total / 5))).any()
    return blind >= FEWEST_ROWS / 2 and 1 - errors.sum() / blind >= (
        NEARLY_FOLLOWS if exact else FOLLOWS
    )


def is_banding(levels: np.ndarray, x: np.ndarray) -> bool:
    """Whether the levels are ranges of the measurement, as age bands are."""
    seen = ~np.isnan(levels) & ~np.isnan(x)
    order = np.argsort(x[seen])
    levels, x = levels[seen][order], x[seen][order]
    changes, counts = np.diff(levels) != 0, np.unique(levels, return_counts=True)[1]
    if len(x) < FEWEST_ROWS or len(counts) < 2 or counts.min() < 3:
        return False
    return changes.sum() == len(counts) - 1 and np.diff(x)[changes].all()


def derived(x: np.ndarray) -> Iterator[tuple[int, list[int]]]:
    """For measurements (d, n): each that follows from others by sums and products, and those.

    Of columns that follow from each other the first goes, so put those with most values first.
    """
    kept = np.flatnonzero(np.isnan(x).mean(axis=1) < 0.1)
    x = x[:, ~np.isnan(x[kept]).any(axis=0)]
    while len(kept) > 1 and x.shape[1] > 6 * len(kept):
        left, slopes = _unexplained(x[kept], np.arange(len(kept)))
        misfit, positive = left / SUM, np.flatnonzero((x[kept] > 0).all(axis=1))
        if misfit.min() > 1 and len(positive) > 1:
            lines = np.vstack([x[kept], np.log(x[kept[positive]])])
            bent, slopes = _unexplained(lines, np.r_[: len(kept), positive])
            # Columns that are merely close, such as two lengths, may differ by group.
            misfit = np.where(bent < left / 4, bent / PRODUCT, np.inf)
        if misfit.min() > 1:
            return
        worst = np.argmax(misfit <= 1)
        yield int(kept[worst]), kept[slopes[worst] > slopes[worst].max() / 20].tolist()
        kept = np.delete(kept, worst)


def _unexplained(lines: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the least share of any of its lines' variance that the other columns'
    lines leave, and how much each of those columns adds to that fit."""
    z = lines - lines.mean(axis=1, keepdims=True)
    z /= np.maximum(np.linalg.norm(z, axis=1, keepdims=True), 1e-300)
    gram = z @ z.T + np.diag(np.where(z.any(axis=1), 1e-9, 1))
    precision, owns = np.linalg.inv(gram), column == np.arange(column.max() + 1)[:, None]
    left, slopes = np.empty(len(owns)), np.empty((len(owns), len(owns)))
    for j, own in enumerate(owns):
        residual = np.linalg.inv(precision[np.ix_(own, own)])
        best = np.diag(residual).argmin()
        parts = owns * (residual[best] @ precision[own]) * ~own
        left[j], slopes[j] = (
            residual[best, best],
            np.sqrt(np.abs((parts @ gram * parts).sum(axis=1))),
        )
    return left, slopes


def plainness(points: Points) -> np.ndarray:
    """For each column (d,), the p-value of its being normal and unrelated to every other."""
    m, d = points.n_measured, len(points.x)
    codes = [_coded(x)[1] for x in points.x[m:]]
    binned = [
        np.where(np.isnan(z), -1, np.digitize(z, np.nanquantile(z, np.arange(1, BINS) / BINS)))
        for z in points.z[:m]
    ]
    chance = _independence(binned + codes)
    z = np.nan_to_num(points.z[:m] - np.nanmean(points.z[:m], axis=1, keepdims=True))
    z /= np.maximum(z.std(axis=1, keepdims=True), 1e-300)
    for own in _batches(m):
        products = np.abs(z[own] @ z.T)
        products[np.arange(len(own)), own] = 0
        chance[own] = np.minimum(chance[own], chdtrc(1, products.max(axis=1) ** 2 / len(points)))
    chance *= 2 * (d - 1)
    chance[:m] = np.minimum(chance[:m], [_normality(line) for line in points.z[:m]])
    return chance


def _batches(count: int) -> list[np.ndarray]:
    """Of columns, so that a wide table's pairs are never all held at once."""
    return [np.arange(at, min(at + BATCH, count)) for at in range(0, count, BATCH)]


def _independence(codes: list[np.ndarray]) -> np.ndarray:
    """For each column (d,), the least p-value of Pearson's test against another."""
    sizes = np.array([column.max() + 1 for column in codes])
    cells = np.vstack(
        [c == np.arange(size)[:, None] for c, size in zip(codes, sizes, strict=True)],
        dtype=np.float32,
    )
    ends, freedom, chance = np.cumsum(sizes), np.maximum(sizes - 1, 1), np.ones(len(codes))
    starts = ends - sizes
    for own in _batches(len(codes)):
        first, later = own[0], slice(starts[own[0]], None)  # earlier columns have met these
        counts = cells[starts[first] : ends[own[-1]]] @ cells[later].T
        across, widths = starts[first:] - starts[first], sizes[first:]
        for j, table in zip(own, np.split(counts, across[1 : len(own)]), strict=True):
            margins = np.add.reduceat(table, across, axis=1)
            shares = (margins / np.maximum(margins.sum(axis=0), 1)).repeat(widths, axis=1)
            expected = shares * table.sum(axis=0)
            terms = ((table - expected) ** 2 / np.maximum(expected, 1)).sum(axis=0, dtype=float)
            found = chdtrc(freedom[j] * freedom[first:], np.add.reduceat(terms, across))
            found[j - first] = 1
            chance[first:] = np.minimum(chance[first:], found)
            chance[j] = min(chance[j], found.min())
    return chance


def _normality(x: np.ndarray) -> float:
    """The p-value of the departure of the fourth and third moments from a normal's."""
    x = x[~np.isnan(x)]
    z = (x - x.mean()) / max(x.std(), 1e-300)
    skew, kurtosis = (z**2 * z).mean(), (z**2 * z**2).mean()
    return float(chdtrc(2, len(z) * (skew**2 / 6 + 9 * np.log(max(kurtosis, 1) / 3) ** 2 / 24)))
