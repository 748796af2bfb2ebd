"""Single rows: those that are typical of each group, and the cell that makes a stray odd."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixtura.estimators.finder.profile import GroupProfile, encoded

COMPARED_ROWS = 2_000  # of each group
STRAY_COLUMNS = ["column", "value", "usual", "nearest"]


def typical(
    frame: pd.DataFrame, used: list[str], labels: np.ndarray, profile: GroupProfile, count: int
) -> pd.DataFrame:
    """Each group's rows that lie nearest its middle ranks and its commonest levels."""
    members = [np.flatnonzero(labels == group) for group in np.unique(labels[labels >= 0])]
    members = [rows[:: -(-len(rows) // COMPARED_ROWS)] for rows in members]
    chosen = [rows[_by_cost(frame[used].iloc[rows])[:count]] for rows in members]
    rows = np.concatenate([np.empty(0, int), *chosen])
    index = pd.MultiIndex.from_arrays([labels[rows], frame.index[rows]], names=["group", "row"])
    return frame[[name for name in profile.by_column if name in frame]].iloc[rows].set_axis(index)


def _by_cost(frame: pd.DataFrame) -> np.ndarray:
    schema, values = encoded(frame)
    cost = np.zeros(len(frame))
    for levels, column in zip(schema.levels, values.arrays, strict=True):
        _, place, counts = np.unique(column, return_inverse=True, return_counts=True)
        shares = counts / len(frame)
        off_middle = np.maximum(np.abs(2 * np.cumsum(shares) - shares - 1) - shares, 0)
        own = off_middle if levels is None else shares.max() - shares
        cost += np.where(np.isnan(column), 1, own[place] ** 2)
    return np.argsort(cost, kind="stable")


def odd_cells(
    strays: pd.DataFrame, columns: Sequence[str], nearest: Sequence[int], profile: GroupProfile
) -> pd.DataFrame:
    """For each of the `strays`, its cell in the column that is blamed."""
    usual = {each: profile.usual(*each) for each in {*zip(columns, nearest, strict=True)}}
    cells = []
    for i, (name, group) in enumerate(zip(columns, nearest, strict=True)):
        value = _plain(strays[name].iloc[i]) if name in strays else np.nan
        cells.append((name, value, usual[name, group], group))
    return pd.DataFrame(cells, strays.index.rename("row"), STRAY_COLUMNS)


def _plain(cell: object) -> float | str:
    is_number = isinstance(cell, int | float | np.number) and not isinstance(cell, bool)
    return float(cell) if is_number else str(cell)  # type: ignore[arg-type]
