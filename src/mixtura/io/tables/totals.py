"""Rows that hold the sums or the means of other rows. Their numbers show it, under any label."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mixtura._text import sentence
from mixtura.io.tables.grid import Grid, TableError, advice, quoted

_GROUP_ROWS = 4096  # of the largest group whose subtotal is looked for
_CHANCE = 1e-3  # a row is a total if the odds that it only happens to match are below this
_TOTAL = re.compile(
    r"\b(?:(?:grand |sub-?)?tota(?:le?s?|al|ux)|sum|(?:gesamt|zwischen)?summe|(?:ins)?gesamt"
    r"|s[ou]mm?[ae]|razem|celkem|toplam|итого|всего|合计|总计|合計|mean|average|avg|moyenne"
    r"|durchschnitt|mittelwert|promedio|gemiddelde)\b[.:]?",
    re.IGNORECASE,
)
_STATISTIC = re.compile(r"(?i:^(median|min(imum)?|max(imum)?|sd|std|st\w*\W*dev\w*|count))[.:]?$")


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


class Totals:
    """Finds them at the top, at the bottom, and above or below each group."""

    def __init__(self, frame: pd.DataFrame, earlier: Earlier | None) -> None:
        kinds = np.array([dtype.kind for dtype in frame.dtypes])
        self.numbers = frame.iloc[:, np.flatnonzero(np.isin(kinds, ["i", "f"]))[:16]]
        self.labels = frame.iloc[:, np.flatnonzero(kinds == "O")[:8]]
        self.earlier, self.is_chunk = earlier or Earlier(), earlier is not None
        sample = self.numbers.iloc[:: max(1, len(frame) // 500)].astype(float)
        self.centre = sample.median().to_numpy()
        self.spread = (sample - self.centre).abs().median().to_numpy()
        self.is_discrete = sample.nunique().to_numpy() <= min(5, len(sample) / 2)

    def find(self, grid: Grid, were_found: bool) -> list[int]:
        """The positions of some. With them gone, a total of totals may show."""
        n = len(self.numbers)
        if n < 3 or self.numbers.empty:
            return []
        for order in (range(n), range(n)[::-1]):
            if found := self._subtotals(order) or list(self._grand_totals(order)):
                return found
        for i in (n - 1, 0):
            for label in self._labels_of(i):
                is_total = _TOTAL.fullmatch(label) and self.labels.eq(label).sum(axis=None) == 1
                if (is_total or (_STATISTIC.fullmatch(label) and i)) and were_found:
                    return [i]
                if is_total and self.is_chunk and not i:
                    return [i]
                if is_total and i and n > 3:
                    raise TableError(
                        f"{sentence(grid.place(grid.rows[i]))} is called {quoted(label)}, "
                        "but its numbers are not the sums or the means of the rows above.",
                        advice("Leave it out with", "footer", 1),
                        advice("Or keep it with", "footer", 0),
                    )
        return []

    def _grand_totals(self, order: range) -> Iterator[int]:
        """Those of the last rows in this order that sum up all before them."""
        last, names = order[max(2, len(order) - 8) :], self.numbers.columns
        cells = self._values(last)
        is_named = [self._is_named(i, _STATISTIC) or self._is_named(i, _TOTAL) for i in last]
        data = np.where(np.logical_and.accumulate(is_named[::-1])[::-1, None], np.nan, cells)
        rest = self.numbers.iloc[_as_slice(order[: -len(last)])]
        sums, counts = rest.sum().to_numpy(float), rest.count().to_numpy()
        if order.step > 0:
            sums = sums + self.earlier.sums.reindex(names, fill_value=0).to_numpy()
            counts = counts + self.earlier.counts.reindex(names, fill_value=0).to_numpy()
        # The later chunks are still unread, but only a total outweighs all of the first.
        is_first = self.is_chunk and order.step < 0 and self.earlier.sums.empty
        outweighs = (cells[-1] > sums) & (sums > 0) & (counts > 1000)
        if is_first and 2 * outweighs.sum() > len(names) > 1:
            yield order[-1]
        odds, _ = self._odds(cells, data, sums, counts)
        for i, odd in zip(last, odds, strict=True):
            n_summed = order.index(i)
            needs_label = n_summed < (3 if i == last[-1] else 10)
            if (
                odd < 1
                and (weight := self._weight(i)) * odd < _CHANCE
                and not (needs_label and weight == 1)
            ):
                yield i

    def _subtotals(self, order: range) -> list[int]:
        """Each sums up the rows since the one before it."""
        before = self.earlier.recent.reindex(columns=self.numbers.columns).to_numpy(float)
        links, sure, start = list[int](), list[int](), 0
        while start < len(order):
            for size in (64, 512, _GROUP_ROWS):
                cells = self._values(order[start : start + size])
                lead = before[: len(before) * (start == 0 and order.step > 0)]
                odds, is_sum = self._odds(
                    cells, cells, np.nansum(lead, 0), np.isfinite(lead).sum(0)
                )
                odds = np.where(is_sum, odds, odds * np.arange(1, len(odds) + 1))
                if odds.min() < _CHANCE or len(cells) < size:
                    break
            k = int(odds.argmin())
            if odds[k] > 0.3:
                break
            weight = self._weight(order[start + k])
            if weight * odds[k] < _CHANCE and (
                weight < 0.1 or (weight < 1 and is_sum[k] and k > 1)
            ):
                sure.append(order[start + k])
            elif odds[k] > 0.05 or len(links) > len(sure) + 10 > 2 * (start - 2 * len(links)):
                break
            links.append(order[start + k])
            start += k + 1
        # Rows with no label are subtotals if they part the whole table into groups.
        is_parted = start > len(order) - 3 and start > 2.5 * len(links) > 2.5
        return links if is_parted else sure

    def _odds(
        self, cells: np.ndarray, data: np.ndarray, sums: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the odds of chance against its summing up the `data` above it.

        `sums` and `counts` are of rows further up. Also says whether some cell is a sum.
        """
        with np.errstate(all="ignore"):
            seen = np.isfinite(data)
            data = np.where(seen, data, 0)
            sums, counts = sums + data.cumsum(0) - data, counts + seen.cumsum(0) - seen
            step = np.abs(cells) * 1e-7  # of the last digit that is written
            for digits in range(6, -1, -1):
                step = np.where(cells.round(digits) == cells, 10.0**-digits, step)
            is_filled = np.isfinite(cells) & (cells != 0) & (counts > 0)
            is_sum = is_filled & (counts > 1) & (np.abs(cells - sums) <= step * np.sqrt(counts) / 2)
            is_mean = is_filled & (np.abs(cells - sums / counts) <= step * 0.501) & ~is_sum
            width = np.maximum(step, 2 * np.abs(cells - sums) * is_sum)
            chance = np.fmin(1, width / np.maximum(self.spread, np.abs(cells - self.centre)))
            chance[is_mean & self.is_discrete] = 1
            # A column of rates or years matches in neither way, even in a row of totals.
            odds = np.where(is_sum | is_mean, chance, np.where(is_filled, 3, 1)).prod(axis=1)
        n_matches = (is_sum | is_mean).sum(axis=1) + is_sum.sum(axis=1) ** 2
        return np.where(2 * n_matches >= is_filled.sum(axis=1), odds, np.inf), is_sum.any(axis=1)

    def _weight(self, i: int) -> float:
        """By how much the row's label lowers the odds: a word for a total, or a new or no level."""
        if self._is_named(i, _TOTAL):
            return _CHANCE
        near = self.labels.iloc[max(0, i - 200) : i + 200]
        for (_, column), cell in zip(near.items(), self.labels.iloc[i], strict=True):
            is_new = (column == cell).sum() == 1 and column.nunique() <= 0.6 * len(column)
            if is_new or (pd.isna(cell) and column.isna().mean() < 0.4):
                return 0.1
        return 1.0

    def _is_named(self, i: int, word: re.Pattern[str]) -> bool:
        return any(len(label.split()) < 5 and word.search(label) for label in self._labels_of(i))

    def _labels_of(self, i: int) -> list[str]:
        return [cell for cell in self.labels.iloc[i] if isinstance(cell, str)]

    def _values(self, rows: range) -> np.ndarray:
        return self.numbers.iloc[_as_slice(rows)].to_numpy(float)


def _as_slice(rows: range) -> slice:
    return slice(rows.start, None if rows.stop < 0 else rows.stop, rows.step)
