"""Pictures of mixtures of distributions: clusters and latent classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.stats import t

from mixtura._text import listing
from mixtura.data.schema import ColumnList
from mixtura.estimators.protocols import Clusters, likeliest, require
from mixtura.families.base import Ellipsoids
from mixtura.plot import style
from mixtura.plot.directions import discriminants, explained, group_means, standardised
from mixtura.plot.rows import Shown, padded
from mixtura.plot.style import FAINT, GREY, INK, color, note

RINGS = (0.5, 0.95)  # the shares of a component that its ellipses hold
MOST_PAIRED, MOST_PROJECTED, MOST_PROFILED = 8, 50, 18
MOST_BARS = 60


def clusters(
    model: Clusters,
    X: Any,
    columns: ColumnList | None = None,
    *,
    contours: bool = False,
    ax: Axes | None = None,
    **vectors: Any,
) -> Axes:
    """The rows by component, with ellipses that hold 50% and 95% of each Gaussian.

    One column is drawn as a histogram under the fitted distribution.

    Parameters
    ----------
    model : GaussianMixture, BinomialMixture, PoissonMixture or Mixture
    X : array or frame
    columns : one or two names or positions, optional
        By default those in which the components differ most.
    contours : bool, default=False
        Draw contours of the whole fitted density in place of the ellipses.
    ax : Axes, optional
    **vectors
        ``sample_weight``, ``trials`` and ``groups``, as in ``fit``.
    """
    shown, shares = _read(model, X, vectors)
    chosen = shown.choose(columns, 2, shown.separation(shares))
    ax = style.axes(ax)
    if len(chosen) == 1:
        _histogram(ax, shown, shares, chosen[0])
    else:
        _scatter(ax, shown, shares, chosen, contours=contours)
    style.component_key(ax, model, beside=_ellipsoids(model, chosen) is None)
    shown.note_left_out(ax, chosen)
    return ax


def pairs(
    model: Clusters, X: Any, columns: ColumnList | None = None, *, ax: Any = None, **vectors: Any
) -> np.ndarray:
    """`clusters` for each column and each pair, by default of the four that differ most.

    `ax` is a square array of axes, or one axes whose place the grid takes. Returns the array.
    """
    shown, shares = _read(model, X, vectors)
    chosen = shown.choose(columns, 4 if columns is None else MOST_PAIRED, shown.separation(shares))
    size = len(chosen)
    if ax is None or isinstance(ax, Axes):
        whole: Any = style.axes(ax)
        if ax is None:
            whole.figure.set_size_inches(2 + 1.6 * size, 1.5 + 1.6 * size)
        ax = whole.get_subplotspec().subgridspec(size, size).subplots(squeeze=False)
        whole.remove()
    if (grid := np.asarray(ax)).shape != (size, size):
        raise ValueError(f"ax must be {size} by {size} axes, but its shape is {grid.shape}.")
    for (row, column), panel in np.ndenumerate(grid):
        style.axes(panel)
        if column > row:
            panel.set_axis_off()
        elif column == row:
            _histogram(panel, shown, shares, chosen[row])
            panel.set(yticks=[], ylabel="")
        else:
            _scatter(panel, shown, shares, [chosen[column], chosen[row]], scale=0.5)
        panel.set_xlim(shown.span(chosen[column], 0.15))
        panel.set_xlabel(style.plain(shown.schema.names[chosen[column]], 18) * (row == size - 1))
        panel.set_ylabel(style.plain(shown.schema.names[chosen[row]], 18) * (column == 0 < row))
        panel.tick_params(labelbottom=row == size - 1, labelleft=column == 0)
    style.component_key(grid[0, -1], model)
    shown.note_left_out(grid[-1, -1], chosen)
    return grid


def projection(model: Clusters, X: Any, *, ax: Axes | None = None, **vectors: Any) -> Axes:
    """The rows in the plane that best parts the components. Arguments are as in `clusters`.

    The axes are Fisher's discriminants of the standardised columns, named after the heaviest.
    """
    shown, shares = _read(model, X, vectors)
    weights, merit = shares * shown.counts[:, None], shown.separation(shares)
    chosen = shown.choose(None, MOST_PROJECTED, merit)
    names, x = _terms(shown, chosen)
    if len(names) < 2:
        raise ValueError("A projection needs two columns that vary. Use clusters for one.")
    z, center, scale = standardised(x, shown.counts)
    means = np.nan_to_num(group_means(z, weights)[0])
    gaps = np.isnan(z)
    members = likeliest(shares)
    z = np.where(gaps, (members[:, None] == np.arange(len(means))) @ means, z)
    directions = discriminants(z, means, weights)

    ax = style.axes(ax)
    across, up = (z @ directions).T
    style.points(ax, across, up, members, shown.weights)
    loadings = directions / scale[:, None]
    if len(names) == len(chosen) and (found := _ellipsoids(model, chosen)):
        centers = (found.centers - center) @ loadings
        _ellipses(ax, Ellipsoids(centers, loadings.T @ found.scatters @ loadings, found.df))
    for axis, direction in zip((ax.xaxis, ax.yaxis), np.abs(directions.T), strict=True):
        heaviest = [style.plain(names[term], 16) for term in np.argsort(-direction)[:2]]
        axis.set_label_text(f"mostly {listing(heaviest)}")
    style.component_key(ax, model)
    shown.note_left_out(ax)
    if len(chosen) < len(shown.varying()):
        note(ax, f"Made of the {len(chosen)} columns in which the components differ most.")
    if gaps.any():
        note(ax, "A missing value stands at the mean of its row's component.")
    return ax


def profiles(model: Clusters, X: Any, *, ax: Axes | None = None, **vectors: Any) -> Axes:
    """Each component's mean in the columns that differ most. Arguments are as in `clusters`.

    Categories and 0/1 columns alone are drawn as shares, and otherwise all are standardised.
    """
    shown, shares = _read(model, X, vectors)
    weights = shares * shown.counts[:, None]
    names, x = _terms(shown, shown.choose(None, MOST_PROFILED, shown.separation(shares)))
    order = np.argsort(-explained(x, weights), kind="stable")[:MOST_PROFILED]
    binary = np.isin(x[~np.isnan(x)], (0, 1)).all()
    means = group_means(x if binary else standardised(x, shown.counts)[0], weights)[0][:, order]

    ax, at = style.axes(ax), np.arange(len(order))
    ax.hlines(at, np.fmin.reduce(means), np.fmax.reduce(means), FAINT, linewidth=3)
    for k, own in enumerate(means):
        ax.plot(own, at, style.marker(k), color=color(k), markeredgecolor="white", markersize=8)
    style.list_rows(ax, [names[term] for term in order])
    if binary:
        ax.set(xlim=(-0.03, 1.03), xlabel="share of the component's rows")
    else:
        ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
        ax.set_xlabel("standard deviations from the mean")
    style.component_key(ax, model, beside=True)
    shown.note_left_out(ax)
    if len(order) < max(len(names), len(shown.varying())):
        note(ax, f"Only the {len(order)} that differ most are listed.")
    return ax


def _read(model: Clusters, X: Any, vectors: dict[str, Any]) -> tuple[Shown, np.ndarray]:
    require(model, Clusters)
    shown = Shown(model, X, None, vectors)
    return shown, shown.responsibilities()


def _terms(shown: Shown[Clusters], columns: Sequence[int]) -> tuple[list[str], np.ndarray]:
    names, values = zip(*map(shown.terms, columns), strict=True)
    return [name for own in names for name in own], np.hstack(values)


def _ellipsoids(model: Clusters, columns: Sequence[int]) -> Ellipsoids | None:
    found = model.ellipsoids(columns)
    return found if found and (np.einsum("kjj->kj", found.scatters) > 0).all() else None


def _scatter(
    ax: Axes,
    shown: Shown[Clusters],
    shares: np.ndarray,
    columns: Sequence[int],
    *,
    contours: bool = False,
    scale: float = 1.0,
) -> None:
    ellipsoids = _ellipsoids(shown.model, columns)
    x, y = (shown.spread(j, counts_too=ellipsoids is None) for j in columns)
    style.points(ax, x, y, likeliest(shares), shown.weights, scale)
    if contours and ellipsoids is None:
        raise ValueError(
            "Contours need two columns that the model takes to be Gaussian or Student."
        )
    if contours:
        grid = np.meshgrid(*(shown.steps(j, shown.resolution(150), 0.1) for j in columns))
        density = np.exp(shown.model.score_samples(shown.table(np.nan, columns, grid)))
        ax.contour(*grid, density.reshape(grid[0].shape), 10, colors=INK, linewidths=0.8, zorder=3)
    elif ellipsoids:
        _ellipses(ax, ellipsoids)
    for axis, j in zip((ax.xaxis, ax.yaxis), columns, strict=True):
        shown.label(axis, j)


def _ellipses(ax: Axes, ellipsoids: Ellipsoids) -> None:
    angle = np.linspace(0, 2 * np.pi, 121)
    for k, (mean, covariance, df) in enumerate(zip(*ellipsoids, strict=True)):
        sd = np.sqrt(np.diag(covariance))
        phase = np.arccos(np.clip(covariance[0, 1] / sd.prod(), -1, 1))
        outline = sd[:, None] * np.cos([angle, angle + phase])
        for share, width in zip(RINGS, (1.6, 0.9), strict=True):
            gaussian = -2 * np.log1p(-share)
            radius = np.sqrt(df * np.expm1(gaussian / df) if df < np.inf else gaussian)
            ax.plot(*(mean[:, None] + radius * outline), color=color(k), linewidth=width, zorder=3)
        if len(ellipsoids.df) > len(style.COLORS):  # colours repeat
            ax.annotate(
                str(k), mean, ha="center", va="center", size="small", weight="bold", zorder=4
            )


def _histogram(ax: Axes, shown: Shown[Clusters], shares: np.ndarray, j: int) -> None:
    seen = ~np.isnan(shown.values[:, j])
    x, weights = shown.values[seen, j], (shares * shown.counts[:, None])[seen]
    weights, ellipsoids = weights / weights.sum(), _ellipsoids(shown.model, [j])
    low, high = x.min(), x.max()
    few = shown.is_whole(j) and (high - low < MOST_BARS or bool(shown.schema.levels[j]))
    count = int(np.clip(2 * np.sqrt(len(x)), 8, MOST_BARS))
    edges = np.arange(low - 0.5, high + 1) if few else np.linspace(*padded(x, 1e-9), count + 1)
    heights = np.array([np.histogram(x, edges, weights=own)[0] for own in weights.T])
    heights, middles = heights / np.diff(edges), edges[:-1] + np.diff(edges) / 2
    if ellipsoids:
        ax.stairs(heights.sum(axis=0), edges, fill=True, color=FAINT)
        _bells(ax, ellipsoids, shown.model.weights_, x, heights.sum(axis=0).max())
    else:
        for k, top in reversed(list(enumerate(heights.cumsum(axis=0)))):
            ax.stairs(top, edges, fill=True, color=color(k), linewidth=0)
        ax.vlines(edges, 0, heights.sum(axis=0).max(), "white", linewidth=min(3, 40 / len(edges)))
        if few and len(shown.schema) == 1 and "trials" not in shown.vectors:
            at = np.unique(x)
            fitted = np.exp(shown.model.score_samples(shown.table(np.nan, [j], [at])))
            ax.plot(at, fitted, "o", color=INK, markersize=5, markeredgecolor="white")
            note(ax, "Dots are the fitted shares.")
    ax.set_ylabel("share of rows" if few and not ellipsoids else "density")
    ax.set_xlim(padded(middles if ellipsoids else edges, 0.1 if ellipsoids else 0.02))
    shown.label(ax.xaxis, j)


def _bells(
    ax: Axes, ellipsoids: Ellipsoids, weights: np.ndarray, x: np.ndarray, tallest: float
) -> None:
    span, width = padded(x, 0.1), np.ptp(x) or 1
    means, sd = ellipsoids.centers, np.sqrt(ellipsoids.scatters[:, 0])
    # Each component brings its own points, so that a narrow one is not missed.
    at = np.union1d(np.linspace(*span, 200), means + sd * np.linspace(-4, 4, 41))
    curves = weights[:, None] * t.pdf(at, ellipsoids.df[:, None], means, sd)
    for k, curve in enumerate(curves):
        ax.plot(at, curve, color=color(k), linewidth=1.8)
    noise = (1 - weights.sum()) / width * (np.abs(at - np.mean(span)) <= width / 2)
    ax.plot(at, curves.sum(axis=0) + noise, color=INK, linewidth=0.9, linestyle="--")
    ax.set_ylim(0, 1.08 * np.clip(curves.sum(axis=0).max(), tallest, 3 * tallest))
