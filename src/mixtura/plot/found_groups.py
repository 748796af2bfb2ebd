"""Pictures of what `find_groups` found, in the table's own columns and units."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mixtura._text import listing
from mixtura.data.levels import Pool
from mixtura.estimators.finder.figures import percent
from mixtura.estimators.protocols import Finder
from mixtura.plot import style
from mixtura.plot.densities import MOST_PROJECTED
from mixtura.plot.directions import discriminants, group_means, standardised
from mixtura.plot.grouped import Grouped
from mixtura.plot.rows import jitter
from mixtura.plot.ruler import Ruler
from mixtura.plot.style import FAINT, GREY, INK, color, note, plain

MOST_BARS, MOST_LEVELS = 36, 5
MOST_COUNTED = 100_000  # rows behind a distribution
RING = 0.075  # the room that a group's number takes, as a share of an axis


def groups(found: Finder, table: Any, *, ax: Axes | None = None) -> Axes:
    """The rows by group, in the two directions that part the groups best.

    A table of two columns is drawn as it is. Otherwise the axes are Fisher's discriminants, with
    long tails drawn in, and are named after their heaviest columns. Stray rows are grey.

    Parameters
    ----------
    found : GroupFinder
    table : frame or array
        With the columns that were fitted.
    ax : Axes, optional
    """
    shown = Grouped(found, table)
    columns = shown.choose(None, MOST_PROJECTED, shown.separation(shown.shares))
    if len(columns) == 1:
        return distributions(found, table, shown.schema.names[columns[0]], ax=ax)
    ax = style.axes(ax)
    place = _as_they_are if len(columns) == 2 else _projected
    across, up = place(ax, shown, columns)
    style.points(ax, across, up, shown.members, shown.weights)
    if found.n_groups_ > 1:
        _number(ax, np.c_[across, up], shown.members)
    if (shown.members < 0).any():
        note(ax, "Grey crosses are stray rows.")
    shown.note_left_out(ax, columns if len(columns) == 2 else ())
    return ax


def distributions(found: Finder, table: Any, column: str, *, ax: Axes | None = None) -> Axes:
    """One column's distribution in each group, and in all the rows. It need not have been fitted.

    Numbers get histograms with a tick at the median, and levels get their shares.
    """
    return distribution(Grouped(found, table, [column], MOST_COUNTED), column, ax)


def distribution(shown: Grouped, column: str, ax: Axes | None) -> Axes:
    """`distributions`, for rows whose groups are already known."""
    found, ax = shown.model, style.axes(ax)
    j, several = shown.schema.names.index(column), range(found.n_groups_ * (found.n_groups_ > 1))
    x, seen = shown.values[:, j], ~np.isnan(shown.values[:, j])
    weights = np.array([*(shown.members == k for k in several), seen]) * shown.counts
    inks = [*map(color, several), GREY]
    levels, distinct = shown.schema.levels[j], np.unique(x[seen])
    if levels or len(distinct) <= 3:
        names = [levels[int(code)] if levels else f"{code:g}" for code in distinct]
        _shares(ax, weights[:, seen] @ (x[seen, None] == distinct), names, inks)
    else:
        _histograms(ax, x[seen], weights[:, seen], inks, whole=shown.is_whole(j))
    ax.set_yticks(range(len(inks)), [*(f"group {k}" for k in several), "all"])
    ax.set(ylim=(len(inks) - 0.5, -0.5), xlabel=plain(column))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    shown.note_left_out(ax, [j])
    return ax


def _number(ax: Axes, places: np.ndarray, members: np.ndarray) -> None:
    """Ring each group's number at one of its rows: the most central where there is room."""
    seen = ~np.isnan(places).any(axis=1)
    places, members = places[seen], members[seen]
    scaled, taken = places / np.maximum(np.ptp(places, axis=0), 1e-300), np.full((1, 2), np.inf)
    for k in np.unique(members[members >= 0])[::-1]:  # a small group has the least choice
        own = scaled[members == k]
        room = np.linalg.norm(own[:, None] - taken, axis=2).min(axis=1)
        off_centre = np.linalg.norm(own - np.median(own, axis=0), axis=1)
        best = np.argmin(off_centre + 10 * np.maximum(RING - room, 0))
        taken, (x, y) = np.r_[taken, own[[best]]], places[members == k][best]
        ring = {"boxstyle": "circle,pad=0.25", "fc": "white", "ec": color(k), "lw": 1.5}
        ax.text(x, y, str(k), ha="center", va="center", weight="bold", bbox=ring, zorder=4)


def _as_they_are(ax: Axes, shown: Grouped, columns: list[int]) -> list[np.ndarray]:
    places = []
    for axis, j in zip((ax.xaxis, ax.yaxis), columns, strict=True):
        shown.label(axis, j)
        x = shown.spread(j, counts_too=True)
        ruler = Ruler(x)
        if not shown.schema.levels[j]:
            ruler.mark(axis, whole=shown.is_whole(j))
        places.append(ruler(x))
    return places


def _projected(ax: Axes, shown: Grouped, columns: list[int]) -> list[np.ndarray]:
    terms = [shown.terms(j)[1] for j in columns]
    owner = np.repeat(columns, [each.shape[1] for each in terms])
    x = np.column_stack([Ruler(term)(term) for each in terms for term in each.T])
    weights = shown.shares * shown.counts[:, None]
    # Gaps at their groups' means would part groups that are alike, so they choose no direction.
    z = np.nan_to_num(seen := standardised(x, shown.counts)[0])
    means = np.nan_to_num(group_means(z, weights)[0])
    # A level that all of a group share would part it best, and show it as a single dot.
    is_fine = np.array([len(np.unique(term[~np.isnan(term)])) > 3 for term in x.T])
    directions = discriminants(z, means, weights, np.where(is_fine, 0.1, 3.0))
    # The second loses what it shares with the first, or the rows could lie along one diagonal.
    directions = directions @ np.linalg.pinv(np.linalg.qr(z @ directions, "r"))
    if (gaps := np.isnan(seen)).any():
        members = shown.members[:, None] == np.arange(weights.shape[1])
        z = np.where(gaps, members @ np.nan_to_num(group_means(seen, weights)[0]), z)
        note(ax, "A missing value stands at the mean of its row's group.")
    places = list((np.sqrt(len(z)) * z @ directions).T)
    for axis, direction in zip((ax.xaxis, ax.yaxis), directions.T, strict=True):
        heaviest = pd.Series(direction**2).groupby(owner).sum().nlargest(2).index
        names = [plain(shown.schema.names[j], 22) for j in heaviest]
        axis.set_label_text(f"mostly {listing(names)}")
        axis.set_ticks([])
    if len(np.unique(places[0].round(6))) < len(z) / 4:  # or alike rows would hide each other
        places = [each + 0.4 * each.std() * jitter(len(z), i) for i, each in enumerate(places)]
        note(ax, "The rows are jittered.")
    return places


def _histograms(
    ax: Axes, x: np.ndarray, weights: np.ndarray, inks: list[str], *, whole: bool
) -> None:
    ruler = Ruler(x)
    at, count = ruler(x), int(np.clip(1.5 * np.sqrt(len(x)), 8, MOST_BARS))
    if whole and not ruler.unit:  # each bar has as many whole numbers as the next
        step = np.ceil((np.ptp(at) + 1) / max(count, 16))
        edges = np.arange(at.min() - 0.5, at.max() + step, step)
    else:
        edges = np.linspace(*ruler.span(1e-9), count + 1)
    for row, (own, ink) in enumerate(zip(weights, inks, strict=True)):
        foot = row + 0.42
        ax.axhline(foot, color=FAINT, linewidth=0.6, zorder=0)
        if own.any():
            heights = np.histogram(at, edges, weights=own)[0]
            ax.stairs(foot - 0.8 * heights / heights.max(), edges, baseline=foot, fill=True, fc=ink)
            median = np.quantile(at, 0.5, weights=own, method="inverted_cdf")
            ax.plot(median, foot + 0.04, "^", color=INK, mec="white", mew=0.6, ms=7, clip_on=False)
    ax.set_xlim(edges[0], edges[-1])
    ruler.mark(ax.xaxis, whole=whole)


def _shares(ax: Axes, counts: np.ndarray, names: list[Any], inks: list[str]) -> None:
    """A bar for each group and level, from `counts` (groups and all, levels)."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    if len(names) > MOST_LEVELS:
        telling = np.ptp(shares, axis=0) + 0.1 * shares[-1] - [isinstance(n, Pool) for n in names]
        kept = np.sort(np.argsort(-telling, kind="stable")[: MOST_LEVELS - 1])
        names = [*(names[level] for level in kept), "the rest"]
        shares = np.c_[shares[:, kept], np.delete(shares, kept, axis=1).sum(axis=1)]
    for (row, level), share in np.ndenumerate(shares):
        left = level - 0.46
        ax.barh(row, 0.92, 0.72, left, color="#F0F2F4")
        ax.barh(row, 0.92 * share, 0.72, left, color=inks[row], alpha=0.55)
        ax.text(level, row, percent(share), ha="center", va="center", size="small", color=INK)
    letters = 52 // len(names)
    ax.set_xticks(
        range(len(names)),
        [style.wrapped(name, letters) for name in names],
        size="x-small" if len(names) > 3 else "small",
    )
    ax.set_xlim(-0.5, len(names) - 0.5)
    ax.tick_params(axis="x", length=0)
    ax.spines["bottom"].set_visible(False)
