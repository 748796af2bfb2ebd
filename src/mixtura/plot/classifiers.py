"""Pictures of any classifier, and of a comparison."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import auc

from mixtura._text import listing
from mixtura.analysis.compare import WORDS, Comparison, classes_of
from mixtura.analysis.compare_models import BASELINE
from mixtura.analysis.threshold import Roc
from mixtura.data.checks import check_choice
from mixtura.data.schema import ColumnList
from mixtura.estimators.protocols import (
    Classifier,
    Decisions,
    LogProbabilities,
    Probabilities,
    Thresholded,
    require,
    supports,
    unwrapped,
)
from mixtura.estimators.summary import number
from mixtura.estimators.thresholded import CERTAIN, position_of
from mixtura.plot import style
from mixtura.plot.plane import Plane, Window, class_key, telling
from mixtura.plot.rows import Shown
from mixtura.plot.style import FAINT, GREY, INK, color, note, plain

MOST_SCORED = 200_000
MOST_CURVES, MOST_CLASSES = 5, 15
CURVE = "mixtura-roc"


class Curve(NamedTuple):
    name: str
    fpr: np.ndarray
    tpr: np.ndarray
    flagged: Any  # the class
    point: tuple[float, float, float] | None = None  # a threshold, and its two rates


def roc(
    models: Classifier | Mapping[str, Classifier] | Comparison,
    X: Any = None,
    y: Any = None,
    *,
    positive: Any = None,
    chosen: Thresholded | None = None,
    ax: Axes | None = None,
    **vectors: Any,
) -> Axes:
    """ROC curves, with the area under each and any chosen threshold. Calls on one axes add up.

    Parameters
    ----------
    models : classifier, dict of classifiers by name, or Comparison
        A comparison shows its five best, out of fold. So does a result of `choose_threshold` show
        its own curve, if no rows are given.
    X, y : optional
        The rows to score, best those that the models have not seen.
    positive : label, optional
        The class to flag. By default the second of two, or each of more against the rest.
    chosen : ThresholdedClassifier, optional
        A result of `choose_threshold` whose out-of-fold rates to mark.
    ax : Axes, optional
    **vectors
        ``sample_weight``, and what else the models take.
    """
    ax = style.axes(ax)
    if positive is None and chosen is not None:
        positive = chosen.positive_
    if isinstance(models, Comparison):
        curves = list(_compared(models, positive))
    else:
        named = (
            models if isinstance(models, Mapping) else {type(unwrapped(models)).__name__: models}
        )
        curves = [
            curve
            for name, model in named.items()
            for curve in _curves(ax, str(name), model, X, y, positive, vectors)
        ]
    if X is None:
        note(ax, "Out of fold, with the folds pooled.")
    drawn = [line for line in ax.lines if line.get_gid() == CURVE]
    if not drawn:
        ax.plot([0, 1], [0, 1], "--", color=FAINT, linewidth=1)
    for k, curve in enumerate(curves, len(drawn)):
        label = f"{plain(curve.name, 32)} (AUC {auc(curve.fpr, curve.tpr):.3f})"
        drawn += ax.plot(curve.fpr, curve.tpr, color=color(k), lw=1.6, label=label, gid=CURVE)
    marks = [curve.point for curve in curves] + ([] if chosen is None else [_choice(chosen)])
    for threshold, fpr, tpr in filter(None, marks):
        ax.plot(fpr, tpr, "o", color=INK, markeredgecolor="white", markersize=8, zorder=4)
        text = f"threshold {number(threshold)}: {tpr:.1%} at {fpr:.1%}"
        side: Any = {"ha": "left" if fpr < 0.5 else "right", "va": "top" if tpr > 0.1 else "bottom"}
        shift = (8 if fpr < 0.5 else -8, -4 if tpr > 0.1 else 4)
        box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
        ax.annotate(
            text, (fpr, tpr), shift, textcoords="offset points", size="small", bbox=box, **side
        )
    flagged = {plain(curve.flagged, 20) for curve in curves}
    caught = f" ({flagged.pop()} caught)" if len(flagged) == 1 else ""
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    ax.set(xlabel="false-positive rate", ylabel=f"true-positive rate{caught}")
    entries = [(line, str(line.get_label())) for line in drawn]
    style.legend(ax, entries, loc="lower right", fontsize="x-small")
    return ax


def probability_surface(
    model: Probabilities,
    X: Any,
    y: Any = None,
    columns: ColumnList | None = None,
    *,
    limits: Window | None = None,
    ax: Axes | None = None,
    **vectors: Any,
) -> Axes:
    """Class probabilities over two columns, with a line where the predicted class changes.

    Along one column they are curves. The other columns are held at typical values.

    Parameters
    ----------
    model : classifier
        Any with ``predict_proba``.
    X : array or frame
    y : array, optional
    columns : one or two names or positions, optional
        By default those that tell the classes apart best.
    limits : ((left, right), (bottom, top)), optional
    ax : Axes, optional
    **vectors
        ``sample_weight``, and what else the model takes.
    """
    require(model, Probabilities)
    shown = Shown(model, X, y, vectors)
    plane = Plane(shown, shown.choose(columns, 2, telling(shown)), limits)
    table, usual, ax = plane.table(), shown.usual_vectors(), style.axes(ax)
    chances = model.predict_proba(table, **usual)
    members = None if y is None else shown.classes()
    across, up = plane.positions()
    plane.label(ax)
    if len(plane.columns) == 1:
        dots = "o" if shown.schema.levels[plane.columns[0]] else "-"
        for k, curve in enumerate(chances.T):
            ax.plot(plane.centres[0][0], curve, dots, color=color(k), linewidth=2)
        up = 0.2 * up - 0.1
        ax.set(ylim=(-0.18, 1.03), yticks=np.linspace(0, 1, 5), ylabel="probability of the class")
    else:
        plane.shade(ax, style.tints(chances))
        predicted = pd.factorize(model.predict(table, **usual))[0]
        plane.outline(ax, predicted, color=INK, linewidth=0.9, zorder=3)
    style.points(ax, across, up, members, shown.weights)
    class_key(ax, shown)
    return ax


def confusion(model: Classifier, X: Any, y: Any, *, ax: Axes | None = None, **vectors: Any) -> Axes:
    """What share of each class a classifier gives each label. Arguments are as in `roc`."""
    require(model, Classifier)
    shown = Shown(model, X, y, vectors, MOST_SCORED)
    actual = shown.classes()
    predicted = pd.Index(model.classes_).get_indexer(shown.ask(model.predict))
    sizes = np.bincount(actual[actual >= 0], shown.counts[actual >= 0], len(model.classes_))
    kept = np.sort(np.argsort(-sizes, kind="stable")[:MOST_CLASSES])
    counts = (actual == kept[:, None]) * shown.counts @ (predicted[:, None] == kept)
    shares = counts / np.where(sizes > 0, sizes, 1)[kept, None]

    ax = style.axes(ax)
    ax.pcolormesh(*[np.arange(len(kept))] * 2, shares, cmap="Blues", vmin=0, vmax=1.1, ec="white")
    for (row, column), share in np.ndenumerate(shares):
        text = f"{share:.1%}\n({counts[row, column]:,.6g})" if len(kept) < 6 else f"{share:.0%}"
        ink, size = "white" if share > 0.6 else INK, "small" if len(kept) < 9 else "xx-small"
        ax.text(column, row, text, ha="center", va="center", color=ink, size=size)
    style.name_ticks(ax.xaxis, list(model.classes_[kept]))
    style.list_rows(ax, list(model.classes_[kept]))
    ax.set(xlabel=f"predicted {plain(shown.target)}", ylabel=f"actual {plain(shown.target)}")
    shown.note_left_out(ax)
    if len(kept) < len(sizes):
        note(ax, f"Only the {len(kept)} largest of {len(sizes):,} classes are listed.")
    return ax


def scores(comparison: Comparison, score: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each model's held-out score in a `Comparison`: its mean, and a dot for each fold.

    `score` is by default the one that ranked them.
    """
    by_fold, score = comparison.fold_scores, score or comparison.rank_by
    check_choice("score", score, list(by_fold))
    means, ax = comparison[score].dropna(), style.axes(ax)
    for row, (name, mean) in enumerate(means.items()):
        folds = by_fold.loc[name, score]
        ax.plot(folds, np.full(len(folds), row), "o", color=GREY, markersize=3, alpha=0.5, mew=0)
        ax.plot(
            mean, row, "D", color=color(0) if name == comparison.best else INK, mec="white", ms=7
        )
    style.list_rows(ax, list(means.index))
    ax.set_xlabel(f"held-out {WORDS.get(score, score)}")
    if score in ("accuracy", "coverage"):
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def _choice(model: Thresholded) -> tuple[float, float, float]:
    return model.threshold_, model.choice_["fpr"], model.choice_["tpr"]


def _compared(comparison: Comparison, positive: Any) -> Iterator[Curve]:
    classes = classes_of(comparison)
    names = comparison["auc" if len(classes) == 2 else "log_loss"].dropna().index
    for name in [name for name in names if name != BASELINE][:MOST_CURVES]:
        table = comparison.roc(name, positive)
        yield Curve(name, table["fpr"], table["tpr"], classes[position_of(positive, classes)])


def _curves(
    ax: Axes, name: str, model: Classifier, X: Any, y: Any, positive: Any, vectors: dict[str, Any]
) -> Iterator[Curve]:
    require(model, Classifier)
    classes, cut = model.classes_, None
    if supports(model, Thresholded) and positive in (None, model.positive_):
        positive, cut = model.positive_, model
    if X is None:
        if cut is None or cut.roc_ is None:
            raise ValueError("Give the rows to score, as X and y.")
        yield Curve(name, cut.roc_["fpr"], cut.roc_["tpr"], positive, _choice(cut))
        return
    shown = Shown(model, X, y, vectors, MOST_SCORED)
    actual, odds = shown.classes(), _class_scores(shown)
    each = positive is None and len(classes) > 2
    wanted = range(len(classes)) if each else [position_of(positive, classes)]
    if not (present := [k for k in wanted if 0 < np.mean(actual == k) < 1]):
        labels = listing(map(repr, classes[wanted].tolist()))
        raise ValueError(f"An ROC curve needs rows that are {labels} and rows that are not.")
    for k in present[: style.MOST_ENTRIES]:
        curve, point = Roc.of(actual == k, odds[:, k], shown.counts), None
        if cut is not None:
            last = np.count_nonzero(curve.threshold >= cut.threshold_) - 1
            point = cut.threshold_, curve.fpr[last], curve.tpr[last]
        yield Curve(str(classes[k]) if each else name, curve.fpr, curve.tpr, classes[k], point)
    shown.note_left_out(ax)
    if len(present) > style.MOST_ENTRIES:
        note(ax, f"Only the first {style.MOST_ENTRIES} of {len(classes):,} classes are drawn.")


def _class_scores(shown: Shown) -> np.ndarray:
    """What ranks the rows for each class, (n, C). Probabilities round to 1, so they come last."""
    model = shown.model
    if supports(model, Decisions) and len(model.classes_) == 2:
        method = model.decision_function  # of more, it may be off by a constant in each row
    elif supports(model, LogProbabilities):
        method = model.predict_log_proba
    elif supports(model, Probabilities):
        method = model.predict_proba
    else:
        method = require(model, Decisions).decision_function
    with np.errstate(divide="ignore"):
        found = np.clip(shown.ask(method), -CERTAIN, CERTAIN)
    return found if found.ndim == 2 else np.c_[-found, found]
