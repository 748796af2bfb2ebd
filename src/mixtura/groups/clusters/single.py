"""One population's fair chance: the best that any single cloud can make of some rows."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mixtura.groups.clusters.clouds import bent_score, round_score, slanted_score
from mixtura.groups.clusters.copula import copula_score
from mixtura.groups.clusters.points import Points, varies

MOST_GAPS = 0.35  # in a column that takes part in a slanted, round or bent cloud
EXOTIC = 3.0  # the price of trying such a cloud at all
WIDEST = 30  # columns in such a cloud


def single_scores(points: Points, trait: np.ndarray, thorough: bool) -> Iterator[float]:
    """The log-likelihood less BIC's price, in the user's units, of one kind of cloud after another.

    Levels that have no order take that of their mean `trait` (n,). If `thorough`, every kind is
    tried on the columns as they came too.
    """
    m, price = points.n_measured, points.price
    ranked = points.x[m:].copy()
    for x, levels in zip(ranked, points.schema.levels[m:], strict=True):
        if levels is not None:
            codes = x[seen := ~np.isnan(x)].astype(int)
            means = np.bincount(codes, trait[seen]) / np.maximum(np.bincount(codes), 1)
            x[seen] = means.argsort().argsort()[codes]
    ranked = ranked[varies(ranked)]
    views = [(points.z[:m], points.to_units), (points.x[:m], 0.0)][: 1 + bool(points.n_scaled)]
    for view, (measured, to_units) in enumerate(views):
        measured = measured[varies(measured)]
        whole = copula_score(measured, ranked, price)
        yield whole + to_units
        # The other clouds take complete measurements. What they gain there is added.
        cloud = measured[np.isnan(measured).mean(axis=1) < MOST_GAPS]
        cloud = cloud[:, complete := ~np.isnan(cloud).any(axis=0)]
        if (thorough or not view) and 1 < len(cloud) <= WIDEST and cloud.shape[1] > len(cloud) + 10:
            is_all = cloud.shape == measured.shape and not len(ranked)
            rest = 0 if is_all else whole - copula_score(cloud, cloud[:0], price)
            for score in (round_score, partial(bent_score, sides=trait[complete]), slanted_score):
                yield score(cloud, price) + rest + to_units - EXOTIC
