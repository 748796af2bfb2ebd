"""Where histogram naive Bayes cuts its columns, given the classes."""

import numpy as np

from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.levels import MAX_LEVELS
from mixtura.data.profile import Profile
from mixtura.data.sample import draw
from mixtura.em.model import bayes_rule
from mixtura.families.histogram import QUANTILE_ROWS, bins_of, cuts_of, even_edges, usual_bins
from mixtura.families.probabilities import safe_log

Edges = list[np.ndarray]


def textbook_edges(profile: Profile) -> Edges:
    """The distinct values among each column's minimum, class means and maximum."""
    moments, edges = profile.by_class, []
    # The anchor is the plain quotient of sum and count, so a mean of whole numbers is exact.
    exact = np.abs(profile.moments.mean) < 1e-12 * moments.scale
    means = np.where(exact, profile.anchor, moments.mean)
    for j, seen in enumerate(moments.weight.T > 0):
        ends = [moments.low[:, j].min(), moments.high[:, j].max()] if seen.any() else [0.0]
        distinct = np.unique(np.r_[ends, means[seen, j]])
        edges.append(distinct.repeat(2) if len(distinct) == 1 else distinct)
    return edges


def best_edges(data: Dataset, profile: Profile, alpha: float) -> Edges:
    """Of a few ways to cut all the columns, the one that best predicts rows that are left out."""
    totals, n_classes = data.totals, len(profile.weight)
    sample = draw(data, QUANTILE_ROWS, 0, np.arange(0))
    ranges = np.array([totals.x.low, totals.x.high]).T

    def even(j: int, count: int) -> np.ndarray:
        if (levels := data.schema.levels[j]) is not None:
            return np.arange(len(levels) + 1) - 0.5
        return even_edges(sample.x[j], sample.weights, ranges[j], count)

    def at_class_means(j: int) -> np.ndarray:
        if data.schema.levels[j] or not varies[j]:
            return even(j, 2)
        low, high = ranges[j]
        # A hair lower, so that a value on a mean goes above it however the mean was rounded.
        cuts = by_class.mean[by_class.weight[:, j] > 0, j] - hair[j]
        return np.r_[low, np.unique(cuts[cuts > low]), high]

    by_class, varies, hair = profile.by_class, totals.x.varies, 1e-9 * totals.x.scale
    usual, columns = usual_bins(totals.weight), range(len(data.schema))
    candidates = [[even(j, count) for j in columns] for count in (usual, usual // 2, 2 * usual)]
    if n_classes < MAX_LEVELS:
        candidates.append([at_class_means(j) for j in columns])
    # A row that was drawn from many is still one row's worth of evidence.
    weights = sample.weights * min(1, QUANTILE_ROWS / totals.n_rows)
    losses = np.array([_loss(each, sample, weights, n_classes, alpha) for each in candidates])
    return candidates[np.argmax(losses <= losses.min() + 1e-9)]


def _loss(edges: Edges, sample: Block, weights: np.ndarray, n_classes: int, alpha: float) -> float:
    """The Brier score when each row in turn is left out, which is just a subtraction of counts.

    The log loss would be ruled by the few rows on which naive Bayes is sure and wrong.
    """
    assert sample.y is not None
    y, rows, own = sample.y.astype(np.intp), np.arange(len(sample)), np.minimum(weights, 1)
    sizes = np.bincount(y, weights, n_classes)
    scores = np.repeat(safe_log(sizes)[:, None], len(y), axis=1)
    left_out = safe_log(sizes[y] - own)
    all_bins, all_seen = bins_of(sample.x, cuts_of(edges)), ~np.isnan(sample.x)
    for bins, seen, size in zip(all_bins, all_seen, [len(e) - 1 for e in edges], strict=True):
        counts = np.bincount(y * size + bins, weights * seen, n_classes * size) + alpha
        counts = counts.reshape(n_classes, size)
        total = counts.sum(axis=1)
        scores += (safe_log(counts) - safe_log(total)[:, None])[:, bins] * seen
        left_out += (safe_log(counts[y, bins] - own) - safe_log(total[y] - own)) * seen
    scores[y, rows] = left_out
    bayes_rule(scores[None])
    scores[y, rows] -= 1
    return float(np.average((scores**2).sum(axis=0), weights=weights))
