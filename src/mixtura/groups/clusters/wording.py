"""What the finder chose for a table without a target, and why, in sentences."""

from collections.abc import Iterator

import numpy as np

from mixtura._text import counted, listing
from mixtura.groups.clusters.columns import ColumnPlan
from mixtura.groups.clusters.points import Points
from mixtura.groups.pool import SEARCHED_ROWS
from mixtura.groups.settling import on_grouping


def on_columns(columns: ColumnPlan, points: Points) -> Iterator[str]:
    names = list(map(repr, columns.schema.names))
    if scaled := [
        names[j] for j, scale in zip(columns.measured, points.scales, strict=True) if scale
    ]:
        yield f"Skew is no sign of groups, so a log scale is used for {listing(scaled)}."
    if rated := [names[j] for j in columns.counted if columns.schema.levels[j] is None]:
        yield f"Columns with few values are taken as levels: {listing(rated)}."
    heaps = [
        f"{_value(columns, j, value)} in {names[j]}"
        for j in columns.used
        for value in columns.quirks[j].heaps
    ]
    if heaps:
        yield (
            "A heap of equal values, or a level that only repeats another column, is no group, so "
            f"these count as gaps: {listing(heaps)}."
        )
    if rounded := [names[j] for j in columns.used if columns.quirks[j].round_numbers]:
        yield f"Round numbers in {listing(rounded)} stand for the values around them."


def _value(columns: ColumnPlan, j: int, value: float) -> str:
    levels = columns.schema.levels[j]
    return f"{value:.6g}" if levels is None else repr(levels[int(value)])


def on_components(
    kind: str, group_of: np.ndarray, n_votes: int, n_searched: int, n_rows: int
) -> Iterator[str]:
    is_sample = n_rows > n_searched == SEARCHED_ROWS
    rows = f"A sample of {n_searched:,} rows is" if is_sample else "The rows are"
    best = "" if n_votes else "best "
    yield f"{rows} {best}described by {counted(len(group_of), 'component')}: {kind}."
    if n_votes:
        yield (
            f"Of {n_votes} fits of several shapes, scales and sizes, this one agrees most with the "
            "others on which rows belong together."
        )
    yield from on_grouping(
        group_of,
        "components are joined where one population explains them as well, or where their border "
        "moves between resamples",
    )
