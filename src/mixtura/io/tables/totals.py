"""Rows that hold the sums or the means of other rows. Their numbers show it, under any label."""

import re
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from mixtura._text import sentence
from mixtura.io.tables.grid import Grid, TableError, advice, quoted

_GROUP_ROWS = 4096  # of the largest group whose subtotal is looked for
_LEAST_GROUP = 2.5  # mean rows of a group with its subtotal: 2 would be rows that come twice
_CHANCE = 1e-3  # a row is a total if the odds that it only happens to match are below this
_TOTAL = re.compile(
    r"\b(?:(?:grand |sub-?)?tota(?:le?s?|al|ux)|sum|(?:gesamt|zwischen)?summe|(?:ins)?gesamt"
    r"|s[ou]mm?[ae]|razem|celkem|toplam|итого|всего|合计|总计|合計|mean|average|avg|moyenne"
    r"|durchschnitt|mittelwert|promedio|gemiddelde)\b[.:]?",
    re.IGNORECASE,
)
_STATISTIC = re.compile(r"(?i:(median|min(imum)?|max(imum)?|sd|std|st\w*\W*dev\w*|count))[.:]?$")


@dataclass
class Earlier:
    """Of the chunks before this one: the sums, the counts, and the rows since the last total."""

    sums: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    counts: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    recent: pd.DataFrame = field(default_factory=pd.DataFrame)

    def add(self, frame: pd.DataFrame, n_recent: int) -> None:
        numbers = frame.select_dtypes("number")
        self.sums = self.sums.add(numbers.sum(), fill_value=0)
        self.counts = self.counts.add(numbers.count(), fill_value=0)
        self.recent = numbers.tail(min(n_recent, _GROUP_ROWS))


class TotalRows:
    """Finds them at the top, at the bottom, and above or below each group."""

    def __init__(self, frame: pd.DataFrame, earlier: Earlier | None) -> None:
        kinds = dict(
            zip(frame.columns.tolist(), (x.kind for x in frame.dtypes.tolist()), strict=True)
        )
        self.names = [name for name in kinds if kinds[name] in "if"][:16]
        self.columns = [frame[name].to_numpy() for name in self.names]
        self.labels = [frame[name].array for name in [x for x in kinds if kinds[x] == "O"][:8]]
        self.n_rows, self.earlier, self.is_chunk = len(frame), earlier or Earlier(), bool(earlier)

    def find(self, grid: Grid, were_found: bool) -> list[int]:
        """The positions of some. With them gone, a total of totals may show."""
        rows = range(self.n_rows)
        if len(rows) < 3 or not self.names:
            return []
        with warnings.catch_warnings(action="ignore"):  # of empty columns, and of infinities
            sample = self._values(rows[:: max(1, len(rows) // 500)])
            self.usual = [np.sort(column[np.abs(column) > 0]) for column in sample.T]
            self.centre = np.nanmedian(sample, axis=0)
            self.spread = np.nanmedian(np.abs(sample - self.centre), axis=0)
            n_levels = np.array([len(np.unique(column)) for column in sample.T])
            self.is_discrete = n_levels <= min(5, len(sample) / 2)
            is_whole = (np.nan_to_num(sample) % 1 == 0).all(axis=0)
            self.grain = np.gcd.reduce(np.nan_to_num(sample).astype(np.int64), axis=0) * is_whole
            for order in (rows, rows[::-1]):
                if found := self._subtotals(order) or self._grand_totals(order):
                    return found
        is_total = {i: self._label(i, _TOTAL.fullmatch)[1] == 1 for i in (rows[-1], 0)}
        if is_total[0] and (were_found or self.is_chunk):
            return [0]
        is_bare = is_total[rows[-1]] and np.isnan(self._values(rows[-1:])).all()
        if (were_found or is_bare) and (
            is_total[rows[-1]] or self._label(rows[-1], _STATISTIC.match)[0]
        ):
            return [rows[-1]]
        if is_total[rows[-1]] and len(rows) > 3:
            label = quoted(self._label(rows[-1], _TOTAL.fullmatch)[0])
            raise TableError(
                f"{sentence(grid.place(grid.rows[-1]))} is called {label}, but its numbers are "
                "not the sums or the means of the rows above.",
                advice("Leave it out with", "footer", 1),
                advice("Or keep it with", "footer", 0),
            )
        return []

    def _grand_totals(self, order: range) -> list[int]:
        """Those of the last rows in this order that sum up all before them."""
        last = order[max(2, len(order) - 8) :]
        data = (cells := self._values(last)).copy()
        sums, counts = (whole - own for whole, own in zip(self._sums, _sums(cells.T), strict=True))
        for k in reversed(range(len(last))):  # statistics side by side leave each other out
            if not self._label(last[k], lambda x: _STATISTIC.match(x) or _TOTAL.search(x))[0]:
                break
            data[k] = np.nan
        if order.step > 0:
            sums = sums + self.earlier.sums.reindex(self.names, fill_value=0).to_numpy()
            counts = counts + self.earlier.counts.reindex(self.names, fill_value=0).to_numpy()
        elif self.is_chunk and self.earlier.sums.empty:
            # The later chunks are still unread, but only a total outweighs all of the first.
            outweighs = (cells[-1] > sums) & (sums > 0) & (counts > 1000)
            if 2 * outweighs.sum() > len(self.names) > 1:
                return [0]
        found = []
        for i, odds, is_sum in zip(last, *self._odds(cells, data, sums, counts), strict=True):
            weight = self._weight(i, is_sum) if odds < 1 else 1
            # Among a few rows, 1 + 2 = 3 is no surprise.
            has_enough = order.index(i) >= (3 if i == last[-1] else 10)
            found += [i] if weight * odds < _CHANCE and (has_enough or weight < 1) else []
        return found

    def _subtotals(self, order: range) -> list[int]:
        """Each sums up the rows since the one before it."""
        recent = self.earlier.recent.reindex(columns=self.names).to_numpy(float)
        chain, labelled, start = list[int](), list[int](), 0
        while start < len(order) and len(chain) - len(labelled) < 10 + start / _LEAST_GROUP:
            before = _sums(recent.T if not start and order.step > 0 else recent[:0].T)
            for size in (64, 512, _GROUP_ROWS):
                cells = self._values(order[start : start + size])
                odds, is_sum = self._odds(cells, cells, *before)
                odds *= np.where(is_sum, 1, np.arange(1, len(odds) + 1))  # any row may hit a mean
                if odds.min() < _CHANCE or len(cells) < size:
                    break
            k = int(odds.argmin())
            weight = self._weight(order[start + k], is_sum[k]) if odds[k] < 0.3 else 1
            if weight * odds[k] < _CHANCE and weight < (1 if is_sum[k] else 0.1):
                labelled.append(order[start + k])
            elif odds[k] > 0.05:
                break
            chain.append(order[start + k])
            start += k + 1
        # Rows with no label are subtotals if they part the whole table into groups.
        is_parted = len(chain) > 1 and start > max(len(order) - 3, _LEAST_GROUP * len(chain))
        # No table has a single subtotal, so a lone match is chance unless it is called one.
        if len(chain) == 1 and not self.is_chunk and not self._label(chain[0], _TOTAL.search)[0]:
            return []
        return chain if is_parted else labelled

    def _odds(
        self, cells: np.ndarray, data: np.ndarray, sums: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the odds of chance against its summing up the `data` above it.

        `sums` and `counts` are of rows further up. Also says whether some cell is a sum.
        """
        seen = np.isfinite(data)
        data = np.where(seen, data, 0)
        sums, counts = sums + data.cumsum(0) - data, counts + seen.cumsum(0) - seen
        step = np.abs(cells) * 1e-7  # of the last digit that is written
        for digits in range(6, -1, -1):
            step[cells.round(digits) == cells] = 10.0**-digits
        is_filled = np.isfinite(cells) & (cells != 0) & (counts > 0)
        is_sum = is_filled & (counts > 1) & (np.abs(cells - sums) <= step * np.sqrt(counts) / 2)
        is_mean = is_filled & (np.abs(cells - sums / counts) <= step * 0.501) & ~is_sum
        n_matches = (is_sum | is_mean).sum(axis=1) + is_sum.sum(axis=1) ** 2
        apt = np.flatnonzero(2 * n_matches >= is_filled.sum(axis=1))
        odds, has_sum = np.full(len(cells), np.inf), is_sum.any(axis=1)
        rises = np.diff(cells, axis=0, prepend=np.full((2, cells.shape[1]), np.nan)).round(9)
        is_steady = rises[apt + 1] == rises[apt]  # as 1, 2, 3
        cells, sums, step, is_filled, is_sum, is_mean = (
            each[apt] for each in (cells, sums, step, is_filled, is_sum, is_mean)
        )
        width = np.maximum(np.maximum(step, self.grain), 2 * np.abs(cells - sums) * is_sum)
        chance = np.fmin(1, width / np.maximum(self.spread, np.abs(cells - self.centre)))
        chance = np.fmax(chance, np.transpose(list(map(_recurrence, self.usual, cells.T))))
        chance[(is_mean & self.is_discrete) | is_steady] = 1
        # A column of rates or years matches in neither way, even in a row of totals.
        odds[apt] = np.where(is_sum | is_mean, chance, np.where(is_filled, 3, 1)).prod(axis=1)
        return odds, has_sum

    def _weight(self, i: int, is_sum: bool) -> float:
        """By how much its label lowers a row's odds: a word for a total, or a new or no level."""
        # "Average" may also be a level like any other.
        if (count := self._label(i, _TOTAL.search)[1]) == 1 or (count and is_sum):
            return _CHANCE if count == 1 else 0.1
        for column in self.labels:
            near = pd.Series(column[max(0, i - 200) : i + 200])
            is_new = (near == column[i]).sum() == 1 and near.nunique() <= 0.6 * len(near)
            if is_new or (pd.isna(column[i]) and near.isna().mean() < 0.4):
                return 0.1
        return 1.0

    def _label(self, i: int, fits: Callable[[str], object]) -> tuple[str, int]:
        """The row's first short cell that fits, and in how many rows nearby that stands."""
        for column in self.labels:
            if isinstance(cell := column[i], str) and len(cell.split()) < 5 and fits(cell):
                return cell, int((column[max(0, i - 200) : i + 200] == cell).sum())
        return "", 0

    def _values(self, rows: range) -> np.ndarray:
        positions = np.arange(rows.start, rows.stop, rows.step)
        return np.column_stack([column[positions] for column in self.columns]).astype(float)

    @cached_property
    def _sums(self) -> tuple[np.ndarray, np.ndarray]:
        return _sums(self.columns)


def _recurrence(usual: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """How often each cell's value comes again in a sorted sample, as a fixed fee does."""
    equal = np.searchsorted(usual, cells, "right") - np.searchsorted(usual, cells, "left")
    return (equal - 1) / max(len(usual), 1)


def _sums(columns: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The sum and the count of each column's finite cells."""
    pairs = []
    for column in columns:
        if not np.isfinite(total := column.sum(dtype=float)):
            total = (column := column[np.isfinite(column)]).sum()
        pairs.append((total, len(column)))
    sums, counts = np.transpose(pairs)
    return sums, counts
