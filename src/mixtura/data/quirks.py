"""What is particular to one column: its rounding, its heaps and its wild values."""

from dataclasses import dataclass

import numpy as np

MOST_LEVELS = 12  # a number with no more values than this is a rating, or a small count
ROWS_PER_LEVEL = 6
HEAP = 4  # times as many rows as its neighbours have
SERIES, LARGE_HEAP = 3, 0.1  # inner heaps are round numbers if there are so many, or if small
NEIGHBOURS = 3  # on each side
WILD = 3  # times as far from the median as the farthest of the rest
MOST_WILD = 9  # more rows than this are a group


@dataclass(frozen=True)
class Quirks:
    """Of a column of measurements."""

    step: float = 0.0  # to which it was rounded
    heaps: tuple[float, ...] = ()  # such as zeros, a ceiling or -999: they are no measurements
    round_numbers: tuple[float, ...] = ()  # heaps that stand for the values around them
    round_step: float = 0.0
    low: float = -np.inf  # a value beyond these two is wild
    high: float = np.inf

    @classmethod
    def of(cls, x: np.ndarray) -> "Quirks":
        values, counts = np.unique(x[~np.isnan(x)], return_counts=True)
        heaped = _heaped(counts)
        is_round = heaped & np.pad(np.ones(len(values) - 2, bool), 1)
        if is_round.sum() < SERIES:
            is_round &= counts < LARGE_HEAP * counts.sum()
        heaped &= ~is_round
        rest = np.repeat(values[~heaped], counts[~heaped])
        low, high = -_fence(-rest[::-1]), _fence(rest)
        heaped |= ((values < low) | (values > high)) & (counts > 2)  # a mark for "unknown"
        step = _spacing(values[~heaped], counts[~heaped]) if len(values) < 0.9 * counts.sum() else 0
        round_step = np.ptp(np.quantile(rest, [0.25, 0.75])) / 4 if is_round.any() else 0
        if is_round.sum() >= SERIES:
            round_step = _spacing(values[is_round], np.ones(is_round.sum(), int))
        heaps, round_numbers = (tuple(values[kind].tolist()) for kind in (heaped, is_round))
        return cls(float(step), heaps, round_numbers, float(round_step), low, high)

    def is_wild(self, x: np.ndarray) -> np.ndarray:
        beyond = (x < self.low) | (x > self.high)
        return beyond & ~np.isin(x, self.heaps) if self.heaps else beyond

    def measured(self, x: np.ndarray) -> np.ndarray:
        """With gaps in place of the heaps and the wild values."""
        beyond = (x < self.low) | (x > self.high)
        unmeasured = beyond | np.isin(x, self.heaps) if self.heaps else beyond
        return np.where(unmeasured, np.nan, x) if unmeasured.any() else x

    def unrounded(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each value spread over what it may have been, so that no component can sit on ties."""
        steps = np.where(np.isin(x, self.round_numbers), self.round_step, self.step)
        return self.measured(x) + steps * (rng.random(len(x)) - 0.5)


def is_rating(x: np.ndarray) -> bool:
    seen = x[~np.isnan(x)]
    n_values = len(np.unique(seen))
    return n_values <= 2 or n_values <= min(MOST_LEVELS, len(seen) / ROWS_PER_LEVEL)


def _heaped(counts: np.ndarray) -> np.ndarray:
    """Which of the distinct values have far more rows than those beside them."""
    padded = np.pad(counts.astype(float), NEIGHBOURS)
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * NEIGHBOURS + 1)
    beside = np.sort(np.delete(windows, NEIGHBOURS, axis=1), axis=1)[:, -2]  # one may be a heap too
    return counts > np.maximum(HEAP * beside + 2 * np.sqrt(beside) + 2, 0.015 * counts.sum())


def _fence(rising: np.ndarray) -> float:
    """Halfway across the gap that cuts a few values off from the rest, if there is one."""
    most = int(np.clip(len(rising) // 50, 1, MOST_WILD))
    if len(rising) < 10:
        return np.inf
    middle = rising[len(rising) // 2]
    reach = np.maximum(rising[-most - 1 :] - middle, middle - rising[len(rising) // 10])
    cut = np.flatnonzero((reach[1:] > WILD * reach[:-1]) & (reach[:-1] > 0))
    return float(middle + (1 + WILD) / 2 * reach[cut[0]]) if len(cut) else np.inf


def _spacing(values: np.ndarray, counts: np.ndarray) -> float:
    """The distance to the nearest other value, for a typical row."""
    if len(values) < 2:
        return 0.0
    gaps = np.diff(values)
    return float(np.median(np.repeat(np.minimum(np.r_[np.inf, gaps], np.r_[gaps, np.inf]), counts)))
