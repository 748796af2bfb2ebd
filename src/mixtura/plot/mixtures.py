"""Pictures that suit every mixture: memberships, the choice of size, and the climb."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from mixtura.data.checks import check_choice
from mixtura.em.candidate import CRITERIA
from mixtura.estimators.protocols import AnyMixture, likeliest, require
from mixtura.plot import style
from mixtura.plot.rows import Shown
from mixtura.plot.style import FAINT, GREY, INK, color

DASHES = ("-", "--", ":", "-.")


def memberships(
    model: AnyMixture,
    X: Any,
    y: Any = None,
    column: str | int | None = None,
    *,
    ax: Axes | None = None,
    **vectors: Any,
) -> Axes:
    """A bar for each row, shared out by the probability that it belongs to each component.

    Parameters
    ----------
    model : any mixture
    X : array or frame
    y : array, for a mixture of regressions
    column : name or position, optional
        Stand the bars along this column. By default they are sorted by component, surest first.
    ax : Axes, optional
    **vectors
        ``sample_weight``, ``trials``, ``offset`` and ``groups``, as in ``fit``.
    """
    require(model, AnyMixture)
    shown = Shown(model, X, y, vectors)
    shares, ax = shown.responsibilities(), style.axes(ax)
    tops = shares.cumsum(axis=1)
    if column is None and tops[:, -1].min() < 0.999:
        ax.axhspan(0, 1, color=GREY, linewidth=0, zorder=0)  # the rest is noise
    if column is None:
        order = np.lexsort((-shares.max(axis=1), likeliest(shares)))
        edges = np.r_[0, shown.counts[order].cumsum()] / shown.counts.sum()
        for k in reversed(range(shares.shape[1])):
            top = np.r_[tops[order, k], 0]
            ax.fill_between(edges, top, step="post", color=color(k), lw=0, rasterized=True)
        ax.set(xlim=(0, 1), xlabel="rows, by likeliest component")
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        shown.note_left_out(ax)
    else:
        [j] = shown.choose(column, 1, np.empty(0))
        width = np.clip(100 / len(shown), 0.5, 5)
        for k, (top, share) in enumerate(zip(tops.T, shares.T, strict=True)):
            ax.vlines(shown.spread(j), top - share, top, color(k), linewidth=width)
        shown.label(ax.xaxis, j)
        shown.note_left_out(ax, [j])
    ax.set(ylim=(0, 1), ylabel="probability of the component")
    style.component_key(ax, model, beside=True)
    return ax


def criterion(model: AnyMixture, name: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The criterion of each number of components that a mixture tried, and the one chosen.

    `name` is "bic", "abic", "aic" or "icl"; by default the one that made the choice.
    """
    require(model, AnyMixture)
    name = model.criterion if name is None else name
    check_choice("name", name, CRITERIA)
    table, ax, entries = model.selection_, style.axes(ax), []
    # A collapsed fit's likelihood means nothing, and would set the scale.
    sound = table[name].where(~table["collapsed"] | table["chosen"])
    kinds = table.get("covariance_type", np.zeros(len(table)))
    rough = table.get("dropped", np.zeros(len(table), bool))
    leaders = sound.groupby(kinds, sort=False).min().sort_values().index[: len(DASHES)]
    dashes = dict(zip(leaders, DASHES, strict=False))
    for kind, own in table.groupby(kinds, sort=False):
        look: dict[str, Any] = (
            {"c": INK, "ls": dashes[kind]} if kind in dashes else {"c": FAINT, "zorder": 1}
        )
        [line] = ax.plot(own["n_components"], sound[own.index], marker="o", lw=1.2, ms=4, **look)
        if len(own) < len(table) and kind in dashes:
            entries.append((line, str(kind)))
    if rough.any():
        [hollow] = ax.plot(table["n_components"][rough], sound[rough], "o", c=GREY, mfc="w", ms=4)
        entries.append((hollow, "given up early"))
    chosen = table[table["chosen"]]
    [ring] = ax.plot(chosen["n_components"], chosen[name], "o", ms=13, mfc="none", mec=INK, mew=1.5)
    entries.append((ring, "chosen"))
    if len(collapsed := table["n_components"][sound.isna()]):
        foot = np.full(len(collapsed), 0.03)
        [cross] = ax.plot(collapsed, foot, "x", color=GREY, transform=ax.get_xaxis_transform())
        entries.append((cross, "collapsed, left out"))
    sizes = table["n_components"]
    ax.set(xlabel="number of components", ylabel=f"{name.upper()} (lower is better)")
    ax.set_xlim(sizes.min() - 0.4, sizes.max() + 0.4)
    ax.margins(y=0.08)
    style.whole_ticks(ax.xaxis)
    ax.ticklabel_format(axis="y", useOffset=False)
    style.legend(ax, entries, loc="best", markerscale=0.8)
    return ax


def convergence(model: AnyMixture, *, ax: Axes | None = None) -> Axes:
    """A mixture's log-likelihood, penalty included, after each update of the winning run."""
    require(model, AnyMixture)
    history, ax = model.history_, style.axes(ax)
    ax.plot(history, color=INK, linewidth=1.2, marker="o" if len(history) < 60 else "", ms=3)
    ax.set(xlabel="EM update", ylabel="log-likelihood")
    style.whole_ticks(ax.xaxis)
    ax.ticklabel_format(axis="y", useOffset=False)
    if not model.converged_:
        style.note(ax, "The run stopped before it converged.")
    return ax
