"""Pictures of a tree."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import (
    AutoLocator,
    LogLocator,
    NullFormatter,
    PercentFormatter,
    StrMethodFormatter,
)
from sklearn.base import is_classifier

from mixtura._text import counted, printable
from mixtura.data.checks import check_number
from mixtura.data.schema import ColumnList
from mixtura.estimators.protocols import AnyTree, Classifier, Importances, require, supports
from mixtura.estimators.summary import number
from mixtura.plot import style
from mixtura.plot.plane import Plane, Window, class_key, telling
from mixtura.plot.rows import Shown
from mixtura.plot.style import FAINT, GREY, INK, color, note, plain
from mixtura.trees.rules import branches

MOST_ENDS, MOST_NAMED, MOST_COLUMNS = 8, 12, 15


def tree(model: AnyTree, max_depth: int | None = None, *, ax: Axes | None = None) -> Axes:
    """A tree as a diagram. Each box asks a question, and "yes" goes left.

    Parameters
    ----------
    model : DecisionTreeClassifier or DecisionTreeRegressor
    max_depth : int, optional
        Show no split below this depth. By default as many levels as can be read.
    ax : Axes, optional
    """
    require(model, AnyTree)
    nodes = model.tree_
    depth, is_leaf, right = nodes.depth, nodes.is_leaf, nodes.children_right
    if max_depth is None:
        widths = [np.sum((depth == d) | (is_leaf & (depth < d))) for d in range(1, 6)]
        max_depth = int(np.sum(np.array(widths) <= MOST_ENDS))
    check_number("max_depth", max_depth, 1, whole=True)
    drawn = np.flatnonzero(depth <= max_depth)
    ends = drawn[is_leaf[drawn] | (depth[drawn] == max_depth)]
    across: dict[Any, Any] = {node: float(place) for place, node in enumerate(ends)}
    down = dict.fromkeys(ends, max(int(depth[ends].max()), 1))

    ax = style.axes(ax)
    room = ax.bbox.width * 72 / ax.figure.dpi / len(ends)  # in points, for each end
    size = float(np.clip(room / 7, 4, 9.5))
    letters = max(9, int(room / size / 0.56))
    for node in np.setdiff1d(drawn, ends)[::-1]:
        children = node + 1, right[node]
        across[node], down[node] = np.mean([across[child] for child in children]), depth[node]
        for child, answer in zip(children, ("yes", "no"), strict=True):
            xs, ys = [across[node], across[child]], [down[node], down[child]]
            ax.plot([*xs, xs[1]], [ys[0], *ys], color=GREY, linewidth=0.9, zorder=1)
            if node == 0:
                side = "right" if answer == "yes" else "left"
                ax.text(
                    xs[1], 0.4, f"\xa0{answer}\xa0", ha=side, va="center", size=size, color=GREY
                )
        roomy = across[children[1]] - across[children[0]] > 1.5
        width = (2 if roomy else 1) * letters + 3
        lines = textwrap.wrap(_question(model, int(node), width + 8), width)
        text, large = style.literal("\n".join(lines)), min(size * (1.3 if roomy else 1.1), 9.5)
        _box(ax, across[node], down[node], text, "white", large)
    for node, fill in zip(ends, _fills(model, ends), strict=True):
        verdict = _verdict(model, node, letters)
        if is_classifier(model):
            verdict += f"\n{nodes.value[node].max():.0%}"
        rows = counted(nodes.n_node_samples[node], "row")
        rows = rows if len(rows) <= letters else rows.replace(" ", "\n")
        _box(ax, across[node], down[node], f"{verdict}\n{rows}", fill, size, not is_leaf[node])
    ax.set(xlim=(-0.55, len(ends) - 0.45), ylim=(down[ends[0]] + 0.55, -0.4), xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    if not is_leaf[ends].all():
        note(ax, f"Dashed boxes are split further. The tree has {nodes.n_leaves:,} leaves.")
    return ax


def partition(
    model: AnyTree,
    X: Any,
    y: Any = None,
    columns: ColumnList | None = None,
    *,
    limits: Window | None = None,
    ax: Axes | None = None,
    sample_weight: Any = None,
) -> Axes:
    """The regions into which a tree cuts two columns, and with `y` the rows in them.

    The arguments are as in `probability_surface`.
    """
    require(model, AnyTree)
    shown = Shown(model, X, y, {"sample_weight": sample_weight})
    plane = Plane(shown, shown.choose(columns, 2, telling(shown)), limits, [model.tree_])
    leaves, ax = model.apply(plane.table()), style.axes(ax)
    values, (across, up) = model.tree_.value, plane.positions()
    plane.label(ax)
    if is_classifier(model):
        plane.shade(ax, style.tints(values)[leaves])
        if y is not None:
            style.points(ax, across, up, shown.classes(), shown.weights)
            class_key(ax, shown)
    elif len(plane.columns) == 1:
        _steps(ax, plane, values[leaves, 0])
        return ax
    else:
        scale: dict[str, Any] = {"cmap": "cividis", "norm": Normalize(values.min(), values.max())}
        mesh = plane.shade(ax, values[leaves, 0], alpha=0.75, **scale)
        ax.figure.colorbar(mesh, ax=ax, label=plain(shown.target))
        if y is not None:
            size = np.clip(4000 / len(shown), 4, 20)
            ax.scatter(
                across, up, size, shown.observed, ec="white", lw=0.3, rasterized=True, **scale
            )
    plane.outline(ax, leaves, color=INK, linewidth=0.9, zorder=3)
    if y is None and len(np.unique(leaves)) <= MOST_NAMED:
        _name_regions(ax, model, plane, leaves)
    if not plane.exact:
        note(ax, "There are too many thresholds to draw, so the regions are read off a grid.")
    return ax


def pruning_path(model: AnyTree, *, ax: Axes | None = None) -> Axes:
    """The error of each best subtree against its size.

    It is the held-out error, with the choice ringed, for a tree fitted with ``ccp_alpha="cv"``.
    Otherwise it is the impurity on the training rows.
    """
    require(model, AnyTree)
    ax, held_out = style.axes(ax), model.cv_results_
    if held_out is None:
        path = model.pruning_path()
        sizes, errors, name = path.n_leaves, path.impurities, "impurity on the training rows"
    else:
        sizes, errors = held_out["n_leaves"].to_numpy(), held_out["cv_error"].to_numpy()
        name = "held-out " + ("error rate" if is_classifier(model) else "squared error")
        kept = np.abs(sizes - model.tree_.n_leaves).argmin()
        [ring] = ax.plot(sizes[kept], errors[kept], "o", ms=12, mfc="none", mec=INK, mew=1.5)
        text = f"chosen: {sizes[kept]:,}, at ccp_alpha = {number(model.ccp_alpha_)}"
        style.legend(ax, [(ring, text)], loc="best", markerscale=0.8)
    ax.plot(sizes, errors, color=INK, linewidth=1.2, marker="o" if len(sizes) < 80 else "", ms=3)
    ax.set(xscale="log", xlabel="leaves", ylabel=name)
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if sizes.max() < 2000 else (1,)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    return ax


def importances(model: Importances, *, ax: Axes | None = None) -> Axes:
    """The columns that do most for a tree, or for a committee of trees."""
    require(model, Importances)
    shares, ax = model.feature_importances_, style.axes(ax)
    order = np.argsort(-shares, kind="stable")[:MOST_COLUMNS]
    ax.barh(np.arange(len(order)), shares[order], height=0.6, color=GREY)
    style.list_rows(ax, [model.schema_.names[j] for j in order])
    ax.set(xlabel="share of the fall in impurity", xlim=(0, None))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if len(order) < len(shares):
        note(ax, f"Only the first {len(order)} of {len(shares):,} columns are listed.")
    return ax


def _question(model: AnyTree, node: int, most: int) -> str:
    """The name and the test are shortened apart, so that a "not" between them is never lost."""
    name = printable(model.schema_.names[model.tree_.feature[node]])
    test = " " + branches(model.tree_, node, model.schema_, model.has_missing_, 4, "≤\xa0")[0]
    return style.shortened(name, most) + style.shortened(test, max(most, 26))


def _verdict(model: AnyTree, node: int, most: int) -> str:
    value = model.tree_.value[node]
    if supports(model, Classifier):
        return plain(model.classes_[value.argmax()], most)
    return number(value[0])


def _fills(model: AnyTree, nodes: np.ndarray) -> np.ndarray:
    values = model.tree_.value[nodes]
    if is_classifier(model):
        return style.tints(values)
    height = (values - values.min()) / (np.ptp(values) or 1)
    return 1 - (0.2 + 0.8 * height) * (1 - style.tints(np.ones(1)))


def _box(
    ax: Axes, x: float, y: float, text: str, fill: Any, size: float, dashed: bool = False
) -> None:
    box = {"boxstyle": "round,pad=0.3", "fc": fill, "ec": GREY, "lw": 0.7}
    box["ls"] = "--" if dashed else "-"
    ax.text(x, y, text, ha="center", va="center", size=size, color=INK, bbox=box, in_layout=False)


def _steps(ax: Axes, plane: Plane, heights: np.ndarray) -> None:
    """A regression tree along one column."""
    shown = plane.shown
    ax.yaxis.set_major_locator(AutoLocator())
    ax.set(autoscaley_on=True, ylabel=plain(shown.target))
    cuts = plane.edges[0][1:-1][np.diff(heights) != 0]
    ax.vlines(cuts, 0, 1, FAINT, linewidth=0.8, transform=ax.get_xaxis_transform(), zorder=1)
    ax.stairs(heights, plane.edges[0], baseline=None, color=color(0), linewidth=2, zorder=3)
    if shown.y is not None:
        style.points(ax, plane.positions()[0], shown.observed, None, shown.weights)


def _name_regions(ax: Axes, model: AnyTree, plane: Plane, leaves: np.ndarray) -> None:
    """Write each leaf's verdict at the middle of its cells."""
    x, y = (centres.ravel() for centres in plane.centres)
    areas = np.outer(*map(np.diff, plane.edges[::-1])).ravel()
    for leaf, cells in pd.Series(leaves).groupby(leaves).indices.items():
        across, up = (np.average(each[cells], weights=areas[cells]) for each in (x, y))
        ax.text(across, up, _verdict(model, leaf, 16), ha="center", va="center")
