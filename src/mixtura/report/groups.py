"""The page of a group finder: who the groups are, for a reader who wants no model."""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import pandas as pd
from sklearn.base import is_classifier

from mixtura import plot
from mixtura._text import counted
from mixtura.estimators.finder.figures import exactly, percent
from mixtura.estimators.finder.summary import FAR, ProfileLine
from mixtura.estimators.protocols import Finder
from mixtura.findings import Setting, row
from mixtura.plot.found_groups import MOST_COUNTED, distribution
from mixtura.plot.grouped import Grouped, as_frame
from mixtura.report.pictures import TRAJECTORIES, Picture, drawn

MOST_COLUMNS = 12  # of the profile that are not folded away, besides those that were asked for
MOST_DRAWN, MOST_ASKED_DRAWN = 9, 3  # distributions
MOST_LAWS = 8
MOST_TYPICAL_COLUMNS = 6
HIGH, LOW = "140 90 220", "130 135 130"  # violet and grey, which none of the first groups has


class Cell(NamedTuple):
    text: str
    shade: str  # a CSS colour
    mark: str  # that says the same without colour


class ProfileColumn(NamedTuple):
    name: str
    fitted: bool
    lines: list[tuple[str, list[Cell], str]]  # a label, the groups' cells, and the whole table's


def contents(found: Finder, table: Any, wording: Callable[[Setting], str]) -> dict[str, Any]:
    """What groups.html shows."""
    summary = found.summary().worded(wording)
    table, several = as_frame(table, found), found.n_groups_ > 1
    asked = list(dict.fromkeys(line.column for line in summary.profile if line.asked))
    others = list(dict.fromkeys(line.column for line in summary.profile if not line.asked))
    columns = {
        name: _column(list(lines), several)
        for name, lines in groupby(summary.profile, lambda line: line.column)
    }
    size = 3.5, 1.0 + min(0.36, 2.6 / found.n_groups_) * (found.n_groups_ + 1)
    fitted = [name for name in others if columns[name].fitted]
    telling = [*asked[:MOST_ASKED_DRAWN], *fitted][:MOST_DRAWN]
    shown = Grouped(found, table, telling, MOST_COUNTED)
    return {
        "title": summary.verdict,
        "summary": summary,
        "several": several,
        "percent": percent,
        "counted": counted,
        "color": plot.color,
        "opening_picture": _opening(found, table),
        "laws": _laws(found, table),
        "profile": [columns[name] for name in [*asked, *others[:MOST_COLUMNS]]],
        "more_profile": [columns[name] for name in others[MOST_COLUMNS:]],
        "distributions": [
            drawn(name, "", partial(distribution, shown, name), size) for name in telling
        ],
        "typical": _typical(
            summary.typical, [*asked, *others[:MOST_TYPICAL_COLUMNS]], found, wording
        ),
    }


def _column(lines: list[ProfileLine], several: bool) -> ProfileColumn:
    def cell(text: str, distance: float) -> Cell:
        shade = f"rgb({HIGH if distance > 0 else LOW} / {min(0.75 * abs(distance), 0.6):.2f})"
        return Cell(text, shade, "" if abs(distance) < FAR else "▲" if distance > 0 else "▼")

    rows = [
        (line.label, list(map(cell, line.cells, line.distances)) * several, line.cells[-1])
        for line in lines
    ]
    return ProfileColumn(lines[0].column, lines[0].fitted, rows)


def _opening(found: Finder, table: pd.DataFrame) -> Picture:
    if {"target", "groups"} <= found.parts_.roles.keys() and not is_classifier(found.mixture_):
        picture = drawn("The trajectories", TRAJECTORIES, partial(plot.trajectories, found, table))
        if picture.svg:  # or else no column is a time
            return picture
    if target := found.parts_.roles.get("target"):
        caption = f"A line shows what to expect of {target}, and the points what was seen."
        title = "The laws" if found.n_groups_ > 1 else "The law"
        return drawn(title, caption, partial(plot.laws, found, table))
    best = "the groups lie farthest apart" if found.n_groups_ > 1 else "they spread most"
    caption = f"Each point is a row, seen from the side on which {best}." * (len(found.schema_) > 2)
    return drawn("The rows", caption, partial(plot.groups, found, table))


def _laws(found: Finder, table: pd.DataFrame) -> list[Picture]:
    if "target" not in found.parts_.roles or found.n_groups_ == 1:
        return []
    return [
        drawn(f"Group {k}", "", partial(plot.laws, found, table, group=k), (4.2, 3.2))
        for k in range(min(found.n_groups_, MOST_LAWS))
    ]


def _typical(
    rows: pd.DataFrame, columns: list[str], found: Finder, wording: Callable[[Setting], str]
) -> tuple[list[str], list[tuple[int, str, list[str]]]]:
    """The headings, and for each row its group, its place and its cells."""

    def cell(name: str, value: object) -> str:
        if pd.isna(value):
            return ""
        is_number = pd.api.types.is_number(value) and not pd.api.types.is_bool(value)
        if is_number and (unit := found.units_.get(name)):
            return exactly(float(f"{value:.7g}"), unit)
        return f"{value:.7g}" if isinstance(value, float) else str(value)

    columns = [name for name in columns if name in rows]
    return columns, [
        (group, wording(row(position)), list(map(cell, columns, cells)))
        for (group, position), *cells in rows[columns].itertuples()
    ]
