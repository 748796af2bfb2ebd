"""Pictures of boosting, and of the losses behind it."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mixtura import losses as formulas
from mixtura.data.checks import check_choice, check_number
from mixtura.data.schema import ColumnList
from mixtura.estimators.protocols import AnyTree, Boosted, require, supports
from mixtura.plot import style
from mixtura.plot.plane import Plane, Window, class_key, telling
from mixtura.plot.rows import Shown
from mixtura.plot.style import GREY, INK, color

BLUE, RED, GREEN = map(color, range(3))
LOSSES: dict[str, dict[Callable[[np.ndarray], np.ndarray], str]] = {
    "classification": {
        formulas.exponential: GREEN,
        formulas.cross_entropy: RED,
        formulas.hinge: BLUE,
        formulas.misclassification: INK,
    },
    "regression": {formulas.squared: GREEN, formulas.absolute: RED},
}
LARGEST_RADIUS, LEAST_RADIUS = 9.0, 1.3  # in points


def boosting_round(
    model: Boosted,
    X: Any,
    y: Any,
    round: int | None = None,
    columns: ColumnList | None = None,
    *,
    limits: Window | None = None,
    ax: Axes | None = None,
    sample_weight: Any = None,
) -> Axes:
    """One round of AdaBoost: the rows' weights, the new member, and the boundary so far.

    A circle's radius follows the weight that its row had when the member was chosen. The member's
    boundary is dashed and the committee's is solid. For trees both are exact.

    Parameters
    ----------
    model : AdaBoostClassifier
    X, y, sample_weight
        Those that the model was fitted to.
    round : int, optional
        From 1. By default the last.
    columns, limits, ax
        As in `probability_surface`.
    """
    _require_rounds(model)
    last = len(model.estimators_) if round is None else round
    check_number("round", last, 1, len(model.estimators_), whole=True)
    shown, members = Shown(model, X, y, {"sample_weight": sample_weight}), model.estimators_[:last]
    trees = [member.tree_ for member in members if supports(member, AnyTree)]
    plane = Plane(shown, shown.choose(columns, 2, telling(shown)), limits, trees)
    by_round = model.staged_row_weights(X, y, sample_weight)
    weights = next(islice(by_round, last - 1, None))[shown.rows]
    radius = LARGEST_RADIUS * weights / max(weights.max(), 2 / shown.total)
    radius = np.maximum(radius * min(1, (200 / len(shown)) ** 0.25), LEAST_RADIUS)
    before = votes = np.zeros(())
    for stage in islice(model.staged_votes(plane.table()), last):
        before, votes = votes, stage

    ax = style.axes(ax)
    inks = [color(k) if k >= 0 else GREY for k in shown.classes()]
    ax.scatter(*plane.positions(), (2 * radius) ** 2, fc="none", ec=inks, lw=1, zorder=4)
    ink = GREEN if len(model.classes_) == 2 else GREY  # green is the third class's
    plane.outline(ax, np.argmax(votes, axis=1), color=ink, linewidth=2, gid="committee")
    added = np.argmax(np.subtract(votes, before), axis=1)
    plane.outline(ax, added, color=INK, linewidth=1, linestyle=(0, (4, 4)), zorder=3, gid="member")
    ax.set_title(f"round {last}", loc="right", size="medium")
    plane.label(ax)
    class_key(ax, shown, marker="o", mfc="none", ls="")
    if not plane.exact:
        style.note(ax, "The boundaries are read off a grid.")
    return ax


def boosting_history(model: Boosted, *, ax: Axes | None = None) -> Axes:
    """AdaBoost's training error by round, with each member's error and the bound, if any."""
    _require_rounds(model)
    history, ax = model.history_, style.axes(ax)
    looks = {
        "training_error": ("training error", INK, "-"),
        "product_bound": ("its upper bound", GREEN, "--"),
        "error": ("the member's weighted error", GREY, ":"),
    }
    dot = "o" if len(history) < 10 else ""
    entries = [
        (ax.plot(history["round"], history[name], dash, color=ink, marker=dot)[0], text)
        for name, (text, ink, dash) in looks.items()
        if name in history
    ]
    ax.set(xlabel="round", ylabel="error", ylim=(0, None))
    style.whole_ticks(ax.xaxis)
    style.legend(ax, entries)
    return ax


def losses(kind: str = "classification", *, ax: Axes | None = None) -> Axes:
    """The functions of `mixtura.losses`, for "classification" or for "regression"."""
    check_choice("kind", kind, LOSSES)
    ax, entries = style.axes(ax), []
    z = np.union1d(np.linspace(-2, 2, 401), [-1e-9, 0])
    for loss, ink in LOSSES[kind].items():
        [line] = ax.plot(z, loss(z), color=ink, linewidth=2)
        entries.append((line, loss.__name__.replace("_", "-")))
    margin = kind == "classification"
    ax.set(xlim=(-2, 2), ylim=(-0.02, 3.1 if margin else 2), xticks=range(-2, 3), ylabel="loss")
    ax.set_xlabel("label × score" if margin else "prediction − target")
    style.legend(ax, entries, loc="upper right" if margin else "upper center")
    return ax


def _require_rounds(model: Boosted) -> None:
    require(model, Boosted)
    if not model.estimators_:
        raise ValueError("Boosting found no member better than chance, so it has no rounds.")
