"""Values that are wild under any model, as a slip of the hand or a code such as 999 is."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from mixtura._text import counted, sentence
from mixtura.data.block import Block, positions
from mixtura.data.dataset import Dataset, Moments
from mixtura.findings import Finding, Text, row

GAP = 5  # times the range of all the other values
MOST_WILD, MOST_SHARE = 5, 0.05  # distinct values at each end, and their share of the weight
FEWEST_ROWS = 10
GLANCE = 2048  # rows whose range clears most columns without a pass
MOST_FINDINGS, MOST_NAMED = 5, 3

REMEDY = "Correct or remove what is an error, and mark a code for 'unknown' as missing."


@dataclass(frozen=True)
class _Ends:
    """A column's lowest and highest distinct values, rising. They merge with ``+``."""

    values: np.ndarray
    weight: np.ndarray
    n_rows: np.ndarray
    first: np.ndarray  # row that has each

    @classmethod
    def of(
        cls, values: np.ndarray, weight: np.ndarray, n_rows: np.ndarray, first: np.ndarray
    ) -> "_Ends":
        kept = np.unique(values[~np.isnan(values)])
        kept = np.union1d(kept[: MOST_WILD + 1], kept[-MOST_WILD - 1 :])
        rows = np.flatnonzero(np.isin(values, kept))
        place = np.searchsorted(kept, values[rows])
        firsts = np.full(len(kept), first.max(initial=0))
        np.minimum.at(firsts, place, first[rows])
        return cls(kept, np.bincount(place, weight[rows]), np.bincount(place, n_rows[rows]), firsts)

    def __add__(self, other: "_Ends") -> "_Ends":
        return self.of(*map(np.append, vars(self).values(), vars(other).values()))


def wild_values(data: Dataset, columns: Iterable[int] | None = None) -> list[Finding]:
    """A finding for each of the `columns`, and for y, in which a few values dwarf the rest."""
    listed = range(len(data.schema)) if columns is None else columns
    lines: list[tuple[int | None, Moments]] = [
        (j, data.totals.x[j]) for j in listed if data.schema.levels[j] is None
    ]
    lines += [] if data.totals.y is None else [(None, data.totals.y[0])]
    lines = [(j, own) for j, own in lines if own.high > own.low and (own.low, own.high) != (0, 1)]
    if not lines or data.totals.n_rows < FEWEST_ROWS:
        return []
    inner = data.head().reduce(partial(_inner_ranges, [j for j, _ in lines]))[0]
    lines = [
        (j, own)
        for (j, own), (low, high) in zip(lines, inner, strict=True)
        if not max(own.high - high, low - own.low) <= GAP * (high - low)
    ]
    every = data.reduce(partial(_ends, [j for j, _ in lines])) if lines else ()
    findings = (
        _finding(data, j, ends, float(own.weight))
        for (j, own), ends in zip(lines, every, strict=True)
    )
    return list(filter(None, findings))[:MOST_FINDINGS]


def label_of_target(data: Dataset) -> str:
    return f"the target {data.labels.get('y', 'y')}"


def _line(block: Block, column: int | None) -> np.ndarray:
    return np.asarray(block.y) if column is None else block.x[column]


def _inner_ranges(columns: list[int | None], block: Block) -> list[np.ndarray]:
    """For each column, two values that no wild one lies between. NaN with too few rows."""
    lines = np.sort([_line(block, j)[:GLANCE] for j in columns], axis=1)
    seen = (~np.isnan(lines)).sum(axis=1, keepdims=True)
    lines = np.pad(lines, [(0, 0), (0, 1)], constant_values=np.nan)
    ranks = (seen * [MOST_SHARE, 1 - MOST_SHARE]).astype(int) + np.array([MOST_WILD, -MOST_WILD])
    return [np.take_along_axis(lines, np.where(seen > 4 * MOST_WILD, ranks, -1), axis=1)]


def _ends(columns: list[int | None], block: Block) -> tuple[_Ends, ...]:
    others = block.weights, np.ones(len(block)), positions(block.position)
    return tuple(_Ends.of(_line(block, j), *others) for j in columns)


def _finding(data: Dataset, column: int | None, ends: _Ends, weight: float) -> Finding | None:
    values = ends.values
    for below, above in sorted(product(range(MOST_WILD + 1), repeat=2), key=sum)[:0:-1]:
        if len(core := values[below : max(len(values) - above, 0)]) < 2:
            continue
        gaps = np.maximum(core[0] - values, values - core[-1])
        wild = gaps > 0
        few = ends.n_rows[wild].sum() == 1 or ends.weight[wild].sum() <= MOST_SHARE * weight
        if few and gaps[wild].min() > GAP * (core[-1] - core[0]):
            break
    else:
        return None
    worst = np.argsort(-gaps, kind="stable")[: wild.sum()]
    named = worst[:MOST_NAMED]
    cells = [Text(f"{values[i]:.10g} in ", row(ends.first[i])) for i in named]
    more = ends.n_rows[wild].sum() - len(named)
    label = label_of_target(data) if column is None else data.schema.label(column)
    statement = Text(
        f"{sentence(label)} has ",
        *(Text(", " * bool(place), cell) for place, cell in enumerate(cells)),
        f" and such values in {counted(more, 'more row')}" if more else "",
        f", while all the others lie from {core[0]:.6g} to {core[-1]:.6g}. That can distort the "
        "whole fit.",
    )
    name = None if column is None else data.schema.names[column]
    return Finding("outlier", statement, REMEDY, column=name, rows=ends.first[worst])
