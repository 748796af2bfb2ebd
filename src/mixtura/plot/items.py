"""The profile of each latent class over its items."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mixtura.estimators.protocols import Clusters, require
from mixtura.plot import style
from mixtura.plot.style import INK, color, marker

MOST_ITEMS = 24
PITCH = 1.08  # of the components' bars, which are 1 long
LETTERS = 70  # that fit across the axes


def items(model: Clusters, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """Each component's probability of each answer.

    Items with two answers give a line for each component, with `level` intervals. Where any has
    more, each component has a bar for each item, shaded from its first level to its last.
    """
    table, ax = require(model, Clusters).item_probabilities(level), style.axes(ax)
    estimates = table["estimate"].unstack(sort=False)
    spread = (estimates.max(axis=1) - estimates.min(axis=1)).groupby("item", observed=True).max()
    names = spread.index[spread.rank(method="first", ascending=False) <= MOST_ITEMS].tolist()
    if max(len(estimates.loc[name]) for name in names) > 2:
        _bars(ax, model, {name: estimates.loc[name] for name in names})
    else:
        last = table.reset_index().drop_duplicates(["item", "component"], keep="last")
        _lines(ax, model, last[last["item"].isin(names)])
    if left_out := len(spread) - len(names):
        style.note(ax, f"Items left out, in which the components differ less: {left_out}.")
    return ax


def _lines(ax: Axes, model: Clusters, table: pd.DataFrame) -> None:
    count = model.n_components_
    for k in range(count):
        own = table[table["component"] == k]
        x = np.arange(len(own)) + (k - (count - 1) / 2) * min(0.05, 0.3 / count)
        ax.plot(x, own["estimate"], c=color(k), marker=marker(k), ms=5, lw=1.2, clip_on=False)
        ax.vlines(x, own["low"], own["high"], color(k), linewidth=0.9, alpha=0.7)
    pairs = zip(own["item"], own["level"], strict=True)
    names = [name if yes == 1 else f"{name}={yes}" for name, yes in pairs]
    style.name_ticks(ax.xaxis, names, MOST_ITEMS)
    ax.set(ylim=(0, 1), ylabel="probability of the answer")
    style.component_key(ax, model, beside=True)


def _bars(ax: Axes, model: Clusters, by_item: dict[str, pd.DataFrame]) -> None:
    """Each item's frame has its levels down, and the components across."""
    count = model.n_components_
    for row, shares in enumerate(by_item.values()):
        if len(shares) == 1:  # of a column of 0 and 1
            shares = pd.DataFrame([1 - shares.iloc[0], shares.iloc[0]], index=[0, 1])
        depths = np.linspace(0.15, 1, len(shares))
        for k in range(count):
            widths = shares[k].to_numpy()
            lefts = PITCH * k + np.cumsum(widths) - widths
            shades = [style.tints(np.eye(count)[k], depth) for depth in depths]
            ax.barh(row, widths, 0.8, lefts, color=shades, edgecolor="white", linewidth=0.4)
            for name, left, width, depth in zip(shares.index, lefts, widths, depths, strict=True):
                if (room := int(width * LETTERS / count / PITCH) - 1) >= min(len(str(name)), 4):
                    ink = "white" if depth > 0.7 else INK
                    look = {"ha": "center", "va": "center", "fontsize": "xx-small", "color": ink}
                    ax.text(left + width / 2, row, style.plain(name, room), look)
    style.list_rows(ax, list(by_item))
    ax.grid(visible=False)
    ax.spines[["left", "bottom"]].set_visible(False)
    titles = [f"{k} ({share:.0%})" for k, share in enumerate(model.weights_)]
    ax.set_xticks(PITCH * np.arange(count) + 0.5, titles)
    ax.tick_params(axis="x", length=0)
    ax.set(xlim=(0, PITCH * (count - 1) + 1), xlabel="component: its answers, from first to last")
