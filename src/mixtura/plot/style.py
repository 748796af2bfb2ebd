"""The look that all pictures share. It is set on each axes, and never globally."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.text import Annotation
from matplotlib.ticker import MaxNLocator

from mixtura._text import printable
from mixtura.estimators.protocols import AnyMixture

# Okabe and Ito's colours, less their yellow and black, and then some of Paul Tol's.
COLORS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#332288", "#999933", "#882255", "#44AA99", "#661100"),
)
MARKERS = "o^sDvPX"  # seven against eleven colours, so that 77 components all differ
INK, GREY, FAINT = "#22272E", "#6B7480", "#D5D9DE"
MOST_ENTRIES = 12  # in a legend
MOST_TICKS = 16
NOTE = "mixtura-note"
BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}


def color(component: int) -> str:
    """The colour of a component, or of a class by its position, in every picture."""
    return COLORS[component % len(COLORS)]


def marker(component: int) -> str:
    return MARKERS[component % len(MARKERS)]


def tints(shares: np.ndarray, strength: float = 0.3) -> np.ndarray:
    """The colours (..., 3) that `shares` (..., K) of the components mix, paled for a background."""
    mixed = shares @ np.array([to_rgb(color(k)) for k in range(shares.shape[-1])])
    return np.clip(1 - strength * (1 - mixed), 0, 1)


def shortened(text: object, most: int) -> str:
    """Cut in the middle, since long names often differ only at their ends."""
    whole = printable(text)
    return whole if len(whole) <= most else f"{whole[: most // 2]}…{whole[1 - most // 2 :]}"


def literal(text: str) -> str:
    """Text in which matplotlib finds no formula."""
    return text.replace("$", r"\$")


def plain(text: object, most: int = 36) -> str:
    """A user's name or label, fit to be drawn."""
    return literal(shortened(text, most))


def wrapped(text: object, width: int) -> str:
    """The same, on a few short lines."""
    lines = textwrap.wrap(shortened(text, 2 * width), width, break_long_words=False)
    return literal("\n".join(shortened(line, width + 1) for line in lines))


def axes(ax: Axes | None) -> Axes:
    """The given axes, or those of a new figure, in our style."""
    if ax is None:
        import matplotlib.pyplot as plt  # it picks a backend, which a report has no use for

        ax = plt.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelsize="small")
    return ax


def name_ticks(axis: Any, names: Sequence[object], most: int = MOST_TICKS) -> None:
    """Name the positions 0, 1, ... of an axis, or as many of them as can be read."""
    at = range(0, len(names), -(-len(names) // most))
    texts = [plain(names[i], 20) for i in at]
    crowded = axis.axis_name == "x" and len(texts) * max(map(len, texts)) > 50
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(at, texts, **slant)


def list_rows(ax: Axes, names: Sequence[object]) -> None:
    """Make the vertical axis a list that reads downwards."""
    ax.set_yticks(range(len(names)), [plain(name, 30) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="y", color=FAINT, linewidth=0.5)
    ax.set_axisbelow(True)


def whole_ticks(axis: Any) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def note(ax: Axes, text: str) -> None:
    """Add a sentence in small print under the axes."""
    letters = max(24, int(16 * ax.bbox.width / ax.figure.dpi))
    lines = literal(textwrap.fill(printable(text), letters))
    for earlier in ax.texts:
        if isinstance(earlier, Annotation) and earlier.get_gid() == NOTE:
            if lines not in earlier.get_text():
                earlier.set_text(f"{earlier.get_text()}\n{lines}")
            return
    ax.annotate(
        lines,
        (1, 0),
        (0, -5),
        xycoords=("axes fraction", ax.xaxis.label),
        textcoords="offset points",
        ha="right",
        va="top",
        fontsize="x-small",
        color=GREY,
        gid=NOTE,
    )


def legend(ax: Axes, entries: Iterable[tuple[Any, str]], title: str = "", **options: Any) -> None:
    """A legend of artists and their `plain` texts. A long one stands beside the axes."""
    pairs = list(entries)
    if len(pairs) > MOST_ENTRIES:
        pairs[MOST_ENTRIES:] = [(Line2D([], [], ls=""), f"and {len(pairs) - MOST_ENTRIES} more")]
    settings: dict[str, Any] = {"fontsize": "small", "edgecolor": "none", "framealpha": 0.85}
    settings |= options or (BESIDE if len(pairs) > 5 else {"loc": "best"})
    handles = [handle for handle, _ in pairs]
    box = ax.legend(handles, ["-"] * len(pairs), title=title, title_fontsize="small", **settings)
    # Set afterwards, because matplotlib drops a label that starts with an underscore.
    for text, (_, label) in zip(box.get_texts(), pairs, strict=True):
        text.set_text(label)


def key(
    ax: Axes,
    labels: Sequence[str],
    title: str,
    *,
    beside: bool = False,
    grey: str = "",
    **look: Any,
) -> None:
    """The legend of components or classes, and of any `grey` rows that are in none.

    They are shown as `points` draws them, unless given another `look`.
    """
    handles = [
        Line2D([], [], color=color(k), **look or {"marker": marker(k), "ls": ""})
        for k in range(len(labels))
    ]
    if grey:
        handles, labels = [*handles, Line2D([], [], color=GREY, marker="X", ls="")], [*labels, grey]
    legend(ax, zip(handles, labels, strict=True), title, **BESIDE if beside else {})


def component_key(ax: Axes, model: AnyMixture, *, beside: bool = False, **look: Any) -> None:
    noise = round(1 - float(model.weights_.sum()), 6)
    if model.n_components_ > 1 or noise:
        shares = [f"{k} ({share:.0%})" for k, share in enumerate(model.weights_)]
        key(
            ax,
            shares,
            "component",
            beside=beside,
            grey=f"noise ({noise:.0%})" * (noise > 0),
            **look,
        )


def group_key(ax: Axes, n_groups: int, **look: Any) -> None:
    key(ax, list(map(str, range(n_groups))), "group", **look)


def points(
    ax: Axes,
    x: np.ndarray,
    y: np.ndarray,
    members: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    scale: float = 1.0,
) -> None:
    """Rows, in the colour and shape of their component or class. Area follows weight."""
    size = scale * np.clip(400 / np.sqrt(max(len(x), 1)), 6, 28)
    sizes = size * (
        np.ones(len(x)) if weights is None else np.clip(weights / weights.mean(), 0.3, 9)
    )
    crowded = len(x) > 1000
    for k in [None] if members is None else np.unique(members).tolist():
        own = slice(None) if k is None else members == k
        known = k is not None and k >= 0
        ax.scatter(
            x[own],
            y[own],
            sizes[own],
            color=color(k or 0) if known else GREY,
            marker=marker(k or 0) if known else "o" if k is None else "X",
            alpha=0.45 if crowded else 0.8,
            edgecolors="white",
            linewidths=0 if crowded else 0.3,
            rasterized=crowded,
            zorder=2,
        )
