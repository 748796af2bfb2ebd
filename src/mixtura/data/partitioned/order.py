"""Whether collections that are computed apart give their rows in the same order.

Dask has no public way to tell. Each private fact that stands in for one has a test.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.dask_expr._expr import are_co_aligned

from mixtura.data.cells import index_of

# In the names of the tasks of shuffles. Some take rows as they arrive. The order of the others
# depends on the partitions, which Dask chooses anew for each selection of columns.
UNORDERED = ("zpartd", "shuffle-transfer", "join-transfer", "split-taskshuffle", "inter-broadcast")


def of_one_frame(X: Any, vector: Any) -> bool:
    """Whether each partition of both comes from the same partition of one frame."""
    return (
        isinstance(X, dd.DataFrame)
        and isinstance(vector, dd.Series | dd.DataFrame)
        and vector.npartitions == X.npartitions
        and are_co_aligned(X.expr, vector.expr)
    )


def check_fixed_order(collection: Any, graph: Mapping[Any, Any], role: str, remedy: str) -> None:
    """Refuse a collection that may give its rows in another order each time it is computed."""
    names = {str(key[0] if isinstance(key, tuple) else key) for key in graph}
    if not any(mark in name for name in names for mark in UNORDERED):
        return
    is_sorted = isinstance(collection, dd.DataFrame | dd.Series) and collection.known_divisions
    if is_sorted and collection.map_partitions(_rises, meta=(None, bool)).all().compute():
        return
    raise ValueError(
        f"The rows of {role} have no fixed order: after a shuffle, merge, sort or set_index, Dask "
        f"may give them in another order each time. {remedy}"
    )


def _rises(partition: Any) -> pd.Series:
    return pd.Series([partition.index.is_monotonic_increasing and partition.index.is_unique])


class Stamp(NamedTuple):
    """Of the index of some rows: enough to tell that another has its labels in another order."""

    n_rows: int
    labels: int | None  # a sum of hashes; None without an index
    order: int  # the same, with each hash times its position

    @classmethod
    def of(cls, values: Any) -> "Stamp":
        if (index := index_of(values)) is None:
            return cls(len(values), None, 0)
        hashes = pd.util.hash_pandas_object(index).to_numpy()
        order = hashes @ np.arange(len(index), dtype=np.uint64)
        return cls(len(index), int(hashes.sum()), int(order))

    def followed_by(self, later: "Stamp") -> "Stamp":
        if self.labels is None or later.labels is None:
            return Stamp(self.n_rows + later.n_rows, None, 0)
        order = self.order + later.order + self.n_rows * later.labels
        return Stamp(
            self.n_rows + later.n_rows, (self.labels + later.labels) % 2**64, order % 2**64
        )


def check_indexes(stamps: Mapping[str, Sequence[Stamp]]) -> None:
    """`check_order`, from a stamp of each partition."""
    wholes = {role: reduce(Stamp.followed_by, own) for role, own in stamps.items()}
    for (role, one), (other_role, other) in combinations(wholes.items(), 2):
        if one.labels == other.labels and one.order != other.order:
            raise ValueError(
                f"{role} and {other_role} have the same index in different orders, and rows are "
                "paired by their order. Take both from one Dask frame. Note that from_pandas "
                "sorts by the index, unless sort=False."
            )
