"""The rows of a table with their groups."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from mixtura.data.levels import hushed
from mixtura.data.pooling import pool_rare_levels
from mixtura.estimators.finder.table import Opened
from mixtura.estimators.protocols import Finder, require
from mixtura.plot.rows import MOST_POINTS, Shown


class Grouped(Shown[Finder]):
    """`Shown` for a group finder, with any `others` of the table's columns beside its own.

    Attributes
    ----------
    frame : DataFrame
        These rows, with all the table's columns.
    shares : ndarray of shape (rows, groups)
    members : ndarray of shape (rows,)
        Each row's group; -1 for a stray one.
    """

    def __init__(
        self, found: Finder, table: Any, others: Iterable[str] = (), most: int = MOST_POINTS
    ) -> None:
        require(found, Finder)
        whole = as_frame(table, found)
        names = list(dict.fromkeys([*found.schema_.names, *others]))
        Opened.of(whole[:1]).schema.positions(names, "column")  # refuses a name that is not there
        roles = found.parts_.roles
        weights = whole[roles["weights"]] if "weights" in roles else None
        super().__init__(
            found, pool_rare_levels(whole[names]), None, {"sample_weight": weights}, most
        )
        self.frame = whole.iloc[self.rows]
        # The rest of its subject's rows have a say in a row's group.
        asked, own = (whole, self.rows) if "groups" in roles else (self.frame, slice(None))
        with hushed():
            self.shares, self.members = found.predict_proba(asked)[own], found.predict(asked)[own]


def as_frame(table: Any, found: Finder) -> pd.DataFrame:
    """With the names that the finder knows its columns by."""
    opened = Opened.of(table)
    return opened.frame if opened.named else opened.frame.set_axis(found.parts_.names, axis=1)
