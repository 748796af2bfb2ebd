"""The picture of groups that follow different laws for a target."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from mixtura.data.checks import check_number
from mixtura.data.levels import hushed
from mixtura.estimators.protocols import Classifier, Finder, Laws, require, supports
from mixtura.plot import style
from mixtura.plot.directions import own_spread
from mixtura.plot.grouped import Grouped
from mixtura.plot.rows import jitter
from mixtura.plot.ruler import Ruler
from mixtura.plot.style import color, note, plain

MOST_TRIED = 300  # rows on which each column's effect is measured
STEPS, BINS = 100, 10
SIZES = "trials", "exposure"  # held at typical values, like the inputs


def laws(
    found: Finder,
    table: Any,
    column: str | None = None,
    *,
    group: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each group's law for the target along one column, with its rows.

    The other columns are held at the group's typical values, and its rows are moved there along
    the law. A target of labels is drawn as the share of its last one, in bins.

    Parameters
    ----------
    found : GroupFinder
        One that has a target.
    table : frame or array
    column : str, optional
        By default the one that moves the target most.
    group : int, optional
        Draw just this one.
    ax : Axes, optional
    """
    if not (target := require(found, Finder).parts_.roles.get("target")):
        raise TypeError("This needs groups that were found with a target.")
    if group is not None:
        check_number("group", group, 0, found.n_groups_ - 1, whole=True)
    shown = Grouped(found, table, [column] if column else ())
    known = shown.frame[target].notna().to_numpy()
    asked = range(found.n_groups_) if group is None else [group]
    own = {k: rows for k in asked if len(rows := np.flatnonzero(known & (shown.members == k)))}
    if not (own and shown.schema.names):
        raise ValueError("There are no rows with a target to draw.")
    with hushed():
        [j] = shown.choose(column, 1, np.empty(0) if column else _effects(shown, own))
        return _draw(style.axes(ax), shown, target, j, own)


def _draw(ax: Axes, shown: Grouped, target: str, j: int, own: dict[int, np.ndarray]) -> Axes:
    name, levels, mixture = shown.schema.names[j], shown.schema.levels[j], shown.model.mixture_
    label = mixture.classes_[-1] if supports(mixture, Classifier) else None
    y = (shown.frame[target] if label is None else shown.frame[target] == label).to_numpy(float)
    own = {k: rows[~np.isnan(shown.values[rows, j])] for k, rows in own.items()}
    own = {k: rows for k, rows in own.items() if len(rows)}
    drawn = np.concatenate(list(own.values()))
    x, expected, moved = shown.values[:, j], np.zeros(len(y)), np.zeros(len(y))
    for k, rows in own.items():
        frame = shown.frame.iloc[rows]
        expected[rows] = _law(shown, _typical(shown, rows).assign(**{name: frame[name].array}), k)
        moved[rows] = y[rows] + expected[rows] - (law := _law(shown, frame, k))
        if label is None and min(y[rows].min(), law.min() - 1e-300) >= 0 > moved[rows].min():
            moved[rows] = y[rows] * expected[rows] / law  # no count or amount goes below zero
    # Even axes, on which a straight law looks straight.
    across = Ruler(x[drawn] if not levels else np.array([0.0, len(levels)]), bends=False)
    up = Ruler(moved[drawn] if label is None else np.array([0.0, 1.0]), bends=False)
    for k, rows in own.items():
        if levels:
            at, first = np.unique(x[rows], return_index=True)
            ax.hlines(up(expected[rows][first]), at - 0.38, at + 0.38, color(k), lw=2.5, zorder=3)
        else:
            at = np.unique(
                np.quantile(x[rows].clip(across.low, across.high), np.linspace(0, 1, STEPS))
            )
            line = _law(shown, _typical(shown, rows, len(at)).assign(**{name: at}), k)
            ax.plot(across(at), up(line), color=color(k), linewidth=2.2, zorder=3)
        if label is not None:
            bins = x[rows] if levels else pd.qcut(x[rows], BINS, duplicates="drop").codes
            means = pd.DataFrame({"x": x[rows], "y": moved[rows]}).groupby(bins).mean()
            middles, heights = means.to_numpy().T
            style.points(ax, across(middles), up(heights), np.full(len(means), k), scale=2)
    if label is None:
        places = across(x) + jitter(len(x)) * bool(levels)
        style.points(ax, places[drawn], up(moved[drawn]), shown.members[drawn], scale=0.7)
        up.mark(ax.yaxis)
    else:
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    shown.label(ax.xaxis, j)
    if not levels:
        across.mark(ax.xaxis, whole=shown.is_whole(j))
    is_moved = len(shown.schema) > 1 or not shown.model.parts_.roles.keys().isdisjoint(SIZES)
    words = plain(target, 24) + ("" if label is None else f" is {plain(label, 16)}")
    ax.set_ylabel(words + ", adjusted" * is_moved)
    if len(own) > 1:
        style.group_key(ax, shown.model.n_groups_)
    elif shown.model.n_groups_ > 1:
        ax.set_title(f"group {next(iter(own))}", loc="left", size="medium", weight="bold")
    shown.note_left_out(ax, [j])
    if is_moved:
        note(ax, "Adjusted to the group's typical values of the other columns.")
    return ax


def _law(shown: Grouped, frame: pd.DataFrame, k: int) -> np.ndarray:
    expected = require(shown.model, Laws).predict_laws(frame)[:, k]
    return expected if expected.ndim == 1 else expected[:, -1]


def _typical(shown: Grouped, rows: np.ndarray, count: int | None = None) -> pd.DataFrame:
    """Copies of a row with the median or the commonest level of these `rows` in every column."""
    frame, roles = shown.frame.iloc[rows], shown.model.parts_.roles
    made = frame.iloc[np.zeros(len(rows) if count is None else count, int)].reset_index(drop=True)
    sizes = [roles[role] for role in SIZES if role in roles]
    for name in [*shown.schema.names, *sizes]:
        if len(seen := frame[name].dropna()):
            is_amount = seen.dtype.kind in "iuf"
            made[name] = seen.quantile(interpolation="lower") if is_amount else seen.mode().iloc[0]
    return made


def _effects(shown: Grouped, own: dict[int, np.ndarray]) -> np.ndarray:
    """How far each column moves the laws, in the room that the others leave it.

    Levels make poor lines, so they count for less.
    """
    merit = np.zeros(len(shown.schema))
    for k, rows in own.items():
        some, columns = rows[:MOST_TRIED], shown.varying()
        frame, typical = shown.frame.iloc[some], _typical(shown, some)
        names = [shown.schema.names[j] for j in columns]
        tried = pd.concat(
            [typical.assign(**{n: frame[n].fillna(typical[n].iloc[0]).array}) for n in names]
        )
        moves = _law(shown, tried.reset_index(drop=True), k).reshape(len(columns), -1)
        merit[columns] += len(rows) * np.ptp(np.quantile(moves, [0.1, 0.9], axis=1), axis=0)
    terms = [shown.terms(j)[1] for j in shown.varying()]
    room = own_spread(np.hstack(terms), shown.counts)
    firsts = np.cumsum([0, *(each.shape[1] for each in terms[:-1])])
    for j, each, first in zip(shown.varying(), terms, firsts, strict=True):
        is_amount = len(np.unique(each[~np.isnan(each)])) > 2
        merit[j] *= room[first] if is_amount else 0.2
    return merit
