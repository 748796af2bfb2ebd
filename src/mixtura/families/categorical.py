"""Categories. Columns are independent within a component, and NaN is skipped."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from mixtura import _rules as rules
from mixtura._kernels.categorical import add_lookups, add_tallies
from mixtura.data.block import Block
from mixtura.data.checks import check_number
from mixtura.data.dataset import Dataset
from mixtura.data.levels import MAX_LEVELS
from mixtura.data.packing import lines
from mixtura.families.base import Family, Role, Term
from mixtura.families.probabilities import (
    EDGE,
    FLOOR,
    draw_from,
    outcomes_less_one,
    safe_log,
    share_or,
    starting,
)
from mixtura.families.tails import by_cumulants


@dataclass(frozen=True)
class Distinct:
    """A column's smallest distinct values, at most `limit` of them. They merge with ``+``."""

    values: np.ndarray
    limit: int

    def __add__(self, other: "Distinct") -> "Distinct":
        return Distinct(np.union1d(self.values, other.values)[: self.limit], self.limit)


def distinct_values(data: Dataset, limit: int) -> list[np.ndarray]:
    return [column.values for column in data.reduce(partial(_distinct, limit))]


def _distinct(limit: int, block: Block) -> tuple[Distinct, ...]:
    return tuple(Distinct(np.unique(x[~np.isnan(x)])[:limit], limit) for x in block.x)


class CategoricalParams(NamedTuple):
    level_probabilities: np.ndarray  # (K, all the columns' levels side by side)


class Categorical(Family):
    """Levels: column j takes each of its levels with a probability of its own in component k.

    A column of numbers has its distinct values as levels.

    Parameters
    ----------
    alpha : float, default=0
        Additive smoothing: this much is added to the count of every level.
    """

    allows_missing = True
    stacks = True
    discrete = True
    correlated = False
    closed_form = True
    floor = FLOOR
    stored = "codes_"
    records = (CategoricalParams,)
    ranges = {"level_probabilities": (0, 1)}

    def __init__(self, alpha: float = 0.0) -> None:
        self.alpha = alpha

    def inspect(self, data: Dataset) -> None:
        check_number("alpha", self.alpha, 0)
        self.codes_ = distinct_values(data, MAX_LEVELS + 1)
        for j, codes in enumerate(self.codes_):
            if not 0 < len(codes) <= MAX_LEVELS:
                raise ValueError(
                    f"Categories need from 1 to {MAX_LEVELS:,} different values, but "
                    f"{data.schema.label(j)} has {'more' if len(codes) else 'none'}. Leave it "
                    "out, or give it another family."
                )
        self.derive()

    def derive(self) -> None:
        """Set what follows from the stored state."""
        self.sizes_ = np.array([len(codes) for codes in self.codes_])

    def verify(self) -> None:
        super().verify()
        arrays = getattr(self, self.stored)  # one for each column: codes, or the edges of bins
        sound = type(arrays) is list and len(arrays) == len(self.schema_)
        rules.require_of(self, self.stored, sound, "lacks a column")
        for own in arrays:
            sound = rules.is_array(own, np.float64, rules.ANY) and np.isfinite(own).all()
            rules.require_of(
                self, self.stored, sound and (np.diff(own) >= 0).all(), "does not rise"
            )
        self.derive()
        for codes, levels in zip(self.codes_, self.schema_.levels, strict=True):
            known = levels is None or set(codes) <= set(range(len(levels)))
            sound = known and 0 < len(codes) <= MAX_LEVELS
            rules.require_of(self, self.stored, sound, "points at nothing")

    def verify_params(self, params: CategoricalParams, n_components: int) -> None:
        super().verify_params(params, n_components)
        totals = self._by_column(params.level_probabilities)
        rules.require(np.isclose(totals, 1), "the probabilities of some levels do not sum to 1")

    @property
    def _starts(self) -> np.ndarray:
        return self.sizes_.cumsum() - self.sizes_

    def levels(self, column: int) -> list[object]:
        named, codes = self.schema_.levels[column], self.codes_[column]
        return [f"{code:.15g}" if named is None else named[int(code)] for code in codes]

    def prepare(self, block: Block) -> np.ndarray:
        """Each cell's position in the table of levels. Gaps and new values get one past its end."""
        cells = np.empty(block.x.shape, dtype=np.uint32)
        for j, (x, codes, start) in enumerate(zip(block.x, self.codes_, self._starts, strict=True)):
            found = np.minimum(np.searchsorted(codes, x), len(codes) - 1)
            cells[j] = np.where(codes[found] != x, self.sizes_.sum(), start + found)
        return cells

    def initial(self, n_components: int) -> CategoricalParams:
        return self.repair(CategoricalParams(np.ones((n_components, self.sizes_.sum()))))

    def log_density(self, params: CategoricalParams, rows: np.ndarray, out: np.ndarray) -> None:
        table = np.zeros((len(lines(out)), self.sizes_.sum() + 1))
        table[:, :-1] = safe_log(lines(self._shares(params)))
        add_lookups(rows, table, lines(out))

    def by_column(
        self, params: CategoricalParams, block: Block
    ) -> Iterator[tuple[int, np.ndarray]]:
        table, cells = np.pad(safe_log(self._shares(params)), [(0, 0), (0, 1)]), self.prepare(block)
        return ((j, table[:, cells[j]]) for j in self.columns_)

    def tails(self, params: CategoricalParams, block: Block) -> np.ndarray:
        """The cumulants of a row's surprise are sums over its cells, and need no simulation."""
        shares, cells = self._shares(params), self.prepare(block)
        excess = self._by_column(shares * safe_log(shares)) - safe_log(shares)
        moments = [excess, *(self._by_column(shares * excess**power) for power in (2, 3))]
        sums = np.zeros((3, len(shares), len(block)))
        add_lookups(cells, np.pad(np.vstack(moments), [(0, 0), (0, 1)]), lines(sums))
        return np.where((cells < self.sizes_.sum()).any(axis=0), by_cumulants(*sums), np.nan)

    def known_values(self) -> dict[int, np.ndarray]:
        return dict(enumerate(self.codes_))

    def statistics(
        self, params: CategoricalParams, rows: np.ndarray, resp: np.ndarray
    ) -> np.ndarray:
        table = np.zeros((*resp.shape[:-1], self.sizes_.sum() + 1))
        add_tallies(rows, lines(resp), lines(table))
        return table[..., :-1]

    def update(self, params: CategoricalParams, stats: np.ndarray) -> CategoricalParams:
        counts = stats + self.alpha
        return self.repair(
            CategoricalParams(share_or(counts, self._by_column(counts), params.level_probabilities))
        )

    def repair(self, params: CategoricalParams) -> CategoricalParams:
        positive = np.maximum(np.abs(params.level_probabilities), self.floor)
        return CategoricalParams(positive / self._by_column(positive))

    def restore(
        self, params: CategoricalParams, attributes: Mapping[str, np.ndarray]
    ) -> CategoricalParams:
        given = starting(attributes, "level_probabilities", params.level_probabilities, 1)
        return self.repair(CategoricalParams(given))

    def log_prior(self, params: CategoricalParams) -> np.ndarray | float:
        return self.alpha and xlogy(self.alpha, self._shares(params)).sum(axis=(-2, -1))

    def roles(self, params: CategoricalParams) -> CategoricalParams:
        """Each column's likeliest level is the one that the others determine."""
        p = params.level_probabilities
        roles = np.where(p < EDGE, Role.EDGE, Role.OWN)
        for start, size in zip(self._starts, self.sizes_, strict=True):
            roles[np.arange(len(p)), start + p[:, start : start + size].argmax(axis=1)] = Role.FIXED
        return CategoricalParams(roles)

    def gradient(self, params: CategoricalParams, stats: np.ndarray) -> CategoricalParams:
        p = params.level_probabilities
        return CategoricalParams(stats / p - self._by_column(stats) / self._by_column(p))

    def terms(self, params: CategoricalParams) -> list[Term]:
        names, shares = self.schema_.names, iter(self._shares(params).T)
        return [
            Term.of("p", name, next(shares), "unit", level)
            for j, name in enumerate(names)
            for level in self.levels(j)
        ]

    def sample(
        self, params: CategoricalParams, components: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        tables = np.split(self._shares(params), self._starts[1:], axis=1)
        return np.array(
            [
                codes[draw_from(p[components], rng)]
                for codes, p in zip(self.codes_, tables, strict=True)
            ]
        )

    def fill(
        self,
        params: CategoricalParams,
        block: Block,
        resp: np.ndarray,
        rng: np.random.Generator | None,
    ) -> np.ndarray:
        if rng is not None:
            return super().fill(params, block, resp, rng)
        tables = np.split(self._shares(params), self._starts[1:], axis=1)
        x = block.x.copy()
        for own, codes, table in zip(x, self.codes_, tables, strict=True):
            gaps = np.isnan(own)
            own[gaps] = codes[(resp[:, gaps].T @ table).argmax(axis=1)]
        return x

    def capacity(self, block: Block) -> float:
        return outcomes_less_one(self.sizes_)

    def _by_column(self, values: np.ndarray) -> np.ndarray:
        """For each level, the total over its column's levels."""
        return np.add.reduceat(values, self._starts, axis=-1).repeat(self.sizes_, axis=-1)

    def _shares(self, params: CategoricalParams) -> np.ndarray:
        """Normalised on use, so that one entry can be varied alone for its standard error."""
        return params.level_probabilities / self._by_column(params.level_probabilities)
