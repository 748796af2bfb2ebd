"""Merging the rare levels of a column into one."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mixtura._threads import thread_count
from mixtura.data.cells import as_frame, open_table, plain
from mixtura.data.checks import as_weights, check_number, check_order
from mixtura.data.collection import is_dask
from mixtura.data.levels import MAX_LEVELS, Levels, Pool, all_levels, as_level, categorical, codes

NAME = "(other)"
SMALL_SHARE = 0.05  # of the rows: no level that has so many is rare, however small the table
LARGE_SHARE = 0.01  # a level that has so many need not be among the commonest

Counts = dict[int, pd.Series]  # for each column of categories, the weight of each value


def pool_rare_levels(
    X: Any, sample_weight: Any = None, *, min_rows: float = 10, commonest: int = 20
) -> Any:
    """The table with the rare levels of each column merged into one, named "(other)".

    A model that is fitted to the result remembers the merged levels, so it takes new rows as they
    come. Its summary says what was pooled.

    Parameters
    ----------
    X : array, frame, Arrow table or Dask frame
    sample_weight : array of shape (n,), optional
        How many times each row counts.
    min_rows : float, default=10
        A level with fewer rows is rare, unless it has a twentieth of the table.
    commonest : int, default=20
        So is a level that is not among this many commonest, unless it has a hundredth.

    Returns
    -------
    frame
        Of pandas or Dask, or `X` itself if no column has two rare levels. An ordered column with
        no more than `commonest` levels is a scale, and is left alone.
    """
    check_number("min_rows", min_rows, 0)
    check_number("commonest", commonest, 1, MAX_LEVELS - 1, whole=True)
    if not is_dask(X):
        counts = _counts(X, sample_weight)
    elif hasattr(X, "columns") and any(dtype.kind in "OSU" for dtype in X.dtypes):
        from mixtura.data.partitioned.apply import gathered

        parts = gathered(_counts_of_piece, X, {"sample_weight": sample_weight}, thread_count(None))
        counts = {j: _added([own[j] for own in parts if j in own]) for j in set().union(*parts)}
    else:
        return X
    kept = {j: _pooled(own, min_rows, commonest) for j, own in counts.items()}
    merge = partial(_merged, {j: levels for j, levels in kept.items() if levels})
    if not any(kept.values()):
        return X
    return X.map_partitions(merge, enforce_metadata=False) if is_dask(X) else merge(X)


def _counts(X: Any, sample_weight: Any) -> Counts:
    check_order(X, sample_weight=sample_weight)
    cells = open_table(X)[1]
    if isinstance(cells, np.ndarray):
        return {}
    weights = as_weights(1 if sample_weight is None else sample_weight, len(cells[0]))
    return {
        j: pd.Series(weights).groupby(pd.Index(column.array), observed=True, sort=False).sum()
        for j, column in enumerate(cells)
        if isinstance(column, pd.Series)
        and pd.api.types.infer_dtype(column) in ("string", "categorical")
    }


def _counts_of_piece(piece: Any) -> Counts:
    return _counts(piece.X, piece.vectors["sample_weight"])


def _added(counts: list[pd.Series]) -> pd.Series:
    return pd.concat(counts).groupby(level=0, observed=True).sum()


def _pooled(counts: pd.Series, min_rows: float, commonest: int) -> Levels | None:
    """The common levels and then the pool, or None where there is nothing to pool."""
    values = counts.index.to_series()
    levels = all_levels(values) or ()
    is_scale = getattr(values.dtype, "ordered", False) and len(levels) <= commonest
    if not levels or is_scale or any(isinstance(level, Pool) for level in levels):
        return None
    total = counts.sum()
    # Levels that tie for the last place all lose it, so that their order decides nothing.
    runner_up = counts.nlargest(commonest + 1).iloc[-1] if len(counts) > commonest else 0
    is_common = (counts >= min(min_rows, SMALL_SHARE * total)) & (
        (counts > runner_up) | (counts >= LARGE_SHARE * total)
    )
    common = set(map(as_level, counts.index[is_common].tolist()))
    if len(rare := [level for level in levels if level not in common]) < 2:
        return None
    name = NAME
    while name in levels:
        name = f"({name})"
    return *(level for level in levels if level in common), Pool(name, rare)


def _merged(levels_by_column: Mapping[int, Levels], X: Any) -> pd.DataFrame:
    frame = as_frame(X).copy(deep=False)
    for j, levels in levels_by_column.items():
        frame.isetitem(j, categorical(codes(plain(frame.iloc[:, j]), levels), levels))
    return frame
