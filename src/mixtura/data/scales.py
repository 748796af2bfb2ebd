"""The scale on which a column's groups look most normal."""

from dataclasses import dataclass

import numpy as np

# How far a pivot lies beyond the last value, as a share of the way from there to the median.
REACH = np.array([3, 1, 0.3, 0.1, 0.03, 0.01])
BOTH_TAILS = 0.3  # what a pivot in the middle must gain for each row: heavy tails alone gain less
PRIOR_ROWS = 5  # with which a component's variance is drawn to the common one


def stretched(x: np.ndarray, pivot: np.ndarray, width: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Linear within `width` of the pivot and logarithmic beyond it, and the log of the slope."""
    u = (x - pivot) / width
    return np.arcsinh(u), -0.5 * np.log1p(u * u) - np.log(width)


@dataclass(frozen=True)
class Scale:
    """The logarithm of the distance from a pivot, mostly beyond one end of the column, or else
    the column as it is. Unlike a plain logarithm it suits either skew, any origin, and any new
    value."""

    pivot: float = 0.0
    width: float = 0.0  # 0 for the column as it is

    def __bool__(self) -> bool:
        return self.width > 0

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values on this scale, and the log of its slope there: 0 for a gap."""
        if not self:
            return x, np.zeros(len(x))
        z, log_slope = stretched(x, np.array(self.pivot), np.array(self.width))
        return z, np.nan_to_num(log_slope)

    def inverse(self, z: np.ndarray) -> np.ndarray:
        return self.pivot + self.width * np.sinh(np.clip(z, -300, 300)) if self else z

    @classmethod
    def best(cls, x: np.ndarray, shares: np.ndarray, price: float) -> "Scale":
        """For values (n,) of which components share the first m as (K, m). It must gain `price`."""
        low, high = np.fmin.reduce(x), np.fmax.reduce(x)
        seen = np.flatnonzero(~np.isnan(x[: shares.shape[1]]))
        x, shares = x[seen], shares[:, seen]
        if len(x) < 2 or x.min() == x.max():
            return cls()
        middle = np.median(x)
        beyond = np.r_[-REACH * (middle - low), REACH * (high - middle)]
        beyond = beyond[beyond != 0]
        pivots, widths = np.where(beyond < 0, low, high) + beyond, np.abs(beyond) / 2
        prices = np.full(len(pivots), price)
        if typical := np.median(np.abs(x - middle)):
            pivots, widths = np.r_[pivots, middle, middle], np.r_[widths, typical, 3 * typical]
            prices = np.r_[prices, [price + BOTH_TAILS * len(x)] * 2]
        z, log_slope = stretched(x, pivots[:, None], widths[:, None])
        scores = log_slope.sum(axis=1) - _spread(z, shares) - prices
        if scores.max() <= -_spread(x[None], shares)[0]:
            return cls()
        return cls(float(pivots[scores.argmax()]), float(widths[scores.argmax()]))


def _spread(z: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For each line of z, the sum over rows of the log of their component's standard deviation."""
    sizes = shares.sum(axis=1) + 1e-9
    z = z - z.mean(axis=1, keepdims=True)
    scatter = np.maximum(z**2 @ shares.T - (z @ shares.T) ** 2 / sizes, 1e-300)
    pooled = scatter.sum(axis=1, keepdims=True) / sizes.sum()
    return np.log((scatter + PRIOR_ROWS * pooled) / (sizes + PRIOR_ROWS)) @ sizes / 2
