"""Single rows: those that are typical of each group, and the cell that makes a stray odd."""

import numpy as np

from mixtura.data.schema import Columns, Schema
from mixtura.estimators.finder.profile import CENTRES, GroupProfile

COMPARED_ROWS = 5_000


def typical(schema: Schema, values: Columns, labels: np.ndarray, count: int) -> np.ndarray:
    """For each group in turn, the rows nearest its middle ranks and its commonest levels."""
    cost, members = (
        np.zeros(len(labels)),
        [np.flatnonzero(labels == g) for g in range(labels.max() + 1)],
    )
    members = [rows[:: -(-len(rows) // COMPARED_ROWS)] for rows in members if len(rows)]
    for levels, column in zip(schema.levels, values.arrays, strict=True):
        for rows in members:
            _, place, counts = np.unique(column[rows], return_inverse=True, return_counts=True)
            shares = counts / len(rows)
            middle = np.maximum(np.abs(2 * np.cumsum(shares) - shares - 1) - shares, 0)
            own = (middle if levels is None else shares.max() - shares)[place]
            cost[rows] += np.where(np.isnan(column[rows]), 1, own**2)
    chosen = [rows[np.argsort(cost[rows], kind="stable")[:count]] for rows in members]
    return np.concatenate([np.empty(0, int), *chosen])


def blamed(
    tails_without: np.ndarray, x: np.ndarray, scale: np.ndarray, centre: np.ndarray
) -> np.ndarray:
    """For rows (n, d), the cell without which each is least odd; of equals, the farthest out."""
    distance = np.nan_to_num(np.abs(x - centre) / scale)
    return np.lexsort((distance, tails_without))[:, -1]


def usual(profile: GroupProfile, column: str) -> float | str:
    """A column's centre in the whole table, or its commonest level."""
    measures = [each for each in profile.measures if each.column == column]
    if measures[0].kind in CENTRES:
        return float(measures[0].values[-1])
    return max(measures, key=lambda each: each.values[-1] * (each.kind == "level")).level
