"""How each column of a table enters the search for groups, or why it does not."""

from dataclasses import replace

import numpy as np

from mixtura._text import listing
from mixtura.data.quirks import Quirks, is_rating
from mixtura.data.scales import Scale
from mixtura.data.schema import Schema
from mixtura.families.rescaled import Reading
from mixtura.groups.clusters import relations
from mixtura.groups.clusters.points import Points

FEWEST_SEEN = 0.1  # the share of a column's cells that must be left once its heaps are set aside
RELATED_ROWS = 4_000  # enough to see relations in
MOST_COLUMNS = 100
IDLE = 0.01  # a p-value
FEW_IDLE = 2  # parameters in each component: so few hide no group


class ColumnPlan:
    """Sorts out the columns of rows (d, n) that are in random order."""

    def __init__(self, schema: Schema, x: np.ndarray, order: list[int]) -> None:
        self.schema = schema
        self.quirks: dict[int, Quirks] = {}
        self.left_out: dict[int, str] = {}  # and why
        self._measured: list[int] = []
        self._counted: list[int] = []
        for j in order:
            self._sort(j, x[j])
        if not self.used:
            raise ValueError("Every column is constant, so there are no groups to find.")
        x = x[:, :RELATED_ROWS]
        if len(self.used) > MOST_COLUMNS:
            # Judged again among the best alone, those that are so by chance would all stay.
            chance = self._plainness(x)
            n_kept = int(np.clip((chance <= IDLE).sum(), 2, MOST_COLUMNS))
            self._leave(np.argsort(chance, kind="stable")[n_kept:], "other columns say more")
        self._leave_repeats(x)
        idle = np.flatnonzero(self._plainness(x) > IDLE)
        levels = [schema.levels[self.used[j]] for j in idle]
        if len(idle) < len(self.used) and sum(len(each or "ab") - 1 for each in levels) > FEW_IDLE:
            self._leave(idle, "it is unrelated to the other columns")

    @property
    def measured(self) -> list[int]:
        return [j for j in self._measured if j not in self.left_out]

    @property
    def counted(self) -> list[int]:
        """Those whose values are levels."""
        return [j for j in self._counted if j not in self.left_out]

    @property
    def used(self) -> list[int]:
        return self.measured + self.counted

    def points(self, x: np.ndarray) -> Points:
        rng = np.random.default_rng(0)
        cells = np.array([self.quirks[j].unrounded(x[j], rng) for j in self.used])
        return Points(self.schema.select(self.used), cells, (Scale(),) * len(self.measured))

    def readings(self, scales: tuple[Scale, ...]) -> tuple[Reading, ...]:
        pairs = zip(self.used, [*scales, *[Scale()] * len(self.counted)], strict=True)
        return tuple(Reading(j, self.quirks[j], scale) for j, scale in pairs)

    def usable(self, x: np.ndarray) -> np.ndarray:
        """Which rows (n,) have a value to go by, and none that is wild."""
        wild = [self.quirks[j].is_wild(x[j]) for j in self.used]
        gaps = [np.isnan(self.quirks[j].measured(x[j])) for j in self.used]
        return ~np.any(wild, axis=0) & ~np.all(gaps, axis=0)

    def _sort(self, j: int, x: np.ndarray) -> None:
        x = x[~np.isnan(x)]
        if not len(x) or x.min() == x.max():
            self.left_out[j] = "it is constant" if len(x) else "it has no values"
        elif self.schema.levels[j] is not None or is_rating(x):
            self._counted.append(j)
            self.quirks[j] = Quirks()
        else:
            self.quirks[j] = Quirks.of(x)
            rest = x[~np.isnan(self.quirks[j].measured(x))]
            if len(rest) >= FEWEST_SEEN * len(x) and len(np.unique(rest)) > 2:
                self._measured.append(j)
            else:
                self.left_out[j] = "nearly all its rows have the same few values"

    def _plainness(self, x: np.ndarray) -> np.ndarray:
        return relations.plainness(self.points(x).rescaled(np.ones((1, x.shape[1]))))

    def _leave(self, places: np.ndarray, reason: str) -> None:
        self.left_out |= dict.fromkeys(np.take(self.used, places).tolist(), reason)

    def _leave_repeats(self, x: np.ndarray) -> None:
        names, measured, counted = list(map(repr, self.schema.names)), self.measured, self.counted
        tame = np.array([np.where(self.quirks[j].is_wild(x[j]), np.nan, x[j]) for j in measured])
        for j, sources in relations.derived(tame.reshape(-1, x.shape[1])):
            others = listing((names[measured[i]] for i in sources), most=4)
            self.left_out[measured[j]] = f"it follows from {others}"
        for j, other, level in relations.repeated_levels(x[counted]):
            j = counted[j]
            if level is None:
                self.left_out[j] = f"it overlaps with {names[counted[other]]}"
            else:
                self.quirks[j] = replace(self.quirks[j], heaps=(*self.quirks[j].heaps, level))
        for j in self.counted:
            for source in self.measured:
                if relations.is_banding(x[j], x[source]):
                    self.left_out[j] = f"it follows from {names[source]}"
