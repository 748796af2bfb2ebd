"""The rows of a table with their groups, and axes that suit an office's long-tailed columns."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator
from scipy.stats import skew

from mixtura.data.levels import hushed
from mixtura.data.pooling import pool_rare_levels
from mixtura.estimators.finder.table import Opened
from mixtura.estimators.protocols import Finder, require
from mixtura.plot.rows import MOST_POINTS, Shown, padded

TAIL = 0.005  # of the rows at either end, which an axis may leave out
SKEWED = 1.5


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


class Ruler:
    """A column's axis: even, or like a logarithm's where a long tail would squeeze the rest."""

    def __init__(self, values: np.ndarray, *, bends: bool = True) -> None:
        seen = values[np.isfinite(values)]
        seen = seen if len(seen) else np.zeros(1)
        low, high = np.quantile(seen, [TAIL, 1 - TAIL], method="nearest")
        if not 0 < high - low < np.ptp(seen) / 1.5:
            low, high = seen.min(), seen.max()
        bulk = seen[(low <= seen) & (seen <= high)]
        self.unit = 0.0  # below which a bent axis is even
        if bends and len(np.unique(bulk)) > 30 and (abs(skew(bulk)) > SKEWED or _is_peaked(bulk)):
            sizes = np.abs(bulk[bulk != 0])
            if sizes.max() > 30 * (unit := np.quantile(sizes, 0.2)):
                self.unit = float(unit)
        self.low, self.high = float(low), float(high)

    def __call__(self, values: Any) -> np.ndarray:
        """Where values stand. Those beyond the ends stand at them."""
        inside = np.clip(values, self.low, self.high)
        return np.arcsinh(inside / self.unit) if self.unit else inside

    def span(self, margin: float = 0.04) -> tuple[float, float]:
        return padded(self([self.low, self.high]), margin)

    def mark(self, axis: Axis, *, whole: bool = False) -> None:
        """Tick an axis on which values were placed by this ruler."""
        if not self.unit:
            axis.set_major_locator(MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10]))
            if max(-self.low, self.high) >= 10_000 and self.high - self.low > self.high / 20:
                axis.set_major_formatter(FuncFormatter(lambda value, _: brief(value)))
            return
        powers = 10.0 ** np.arange(
            np.ceil(np.log10(self.unit)), np.log10(max(-self.low, self.high))
        )
        ticks = np.r_[-powers[::-1], 0, powers]
        ticks = ticks[(self.low <= ticks) & (ticks <= self.high)]
        if len(ticks) < 3:
            ticks = np.union1d(
                ticks, [t for t in 3 * np.r_[ticks / 10, ticks] if self.low <= t <= self.high]
            )
        ticks = ticks[:: -(-len(ticks) // 7)]
        axis.set_ticks(self(ticks), [brief(tick) for tick in ticks])
        axis.set_minor_locator(NullLocator())


def brief(value: float) -> str:
    """``0.25``, ``1,200``, ``35k``, ``2M``."""
    for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= max(size, 10_000):
            return f"{value / size:,.4g}{suffix}"
    return f"{value + 0.0:,.4g}"


def _is_peaked(values: np.ndarray) -> bool:
    """Long tails on both sides, as profits have."""
    return bool(np.ptp(values) > 15 * np.ptp(np.quantile(values, [0.25, 0.75])) > 0)


def as_frame(table: Any, found: Finder) -> pd.DataFrame:
    """With the names that the finder knows its columns by."""
    opened = Opened.of(table)
    return opened.frame if opened.named else opened.frame.set_axis(found.parts_.names, axis=1)
