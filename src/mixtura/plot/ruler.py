"""Axes that suit an office's long-tailed columns."""

from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator
from scipy.stats import skew

from mixtura.plot.rows import padded

TAIL = 0.005  # of the rows at either end, which an axis may leave out
SKEWED = 1.5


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
                axis.set_major_formatter(FuncFormatter(lambda value, _: _brief(value)))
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
        axis.set_ticks(self(ticks), [_brief(tick) for tick in ticks])
        axis.set_minor_locator(NullLocator())


def _brief(value: float) -> str:
    """``0.25``, ``1,200``, ``35k``, ``2M``."""
    for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= max(size, 10_000):
            return f"{value / size:,.4g}{suffix}"
    return f"{value + 0.0:,.4g}"


def _is_peaked(values: np.ndarray) -> bool:
    """Long tails on both sides, as profits have."""
    return bool(np.ptp(values) > 15 * np.ptp(np.quantile(values, [0.25, 0.75])) > 0)
