"""Subjects over time, under the curves of their classes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke
from sklearn.base import is_classifier

from mixtura.data.cells import index_of
from mixtura.data.checks import as_labels, as_weights, name_of
from mixtura.data.levels import hushed
from mixtura.estimators.protocols import Finder, Laws, Regressions, require, supports
from mixtura.plot import style
from mixtura.plot.grouped import Grouped, as_frame
from mixtura.plot.rows import Shown, padded
from mixtura.plot.style import GREY, color, note, plain

MOST_SUBJECTS, MOST_ROWS = 200, 20_000
STEPS, AVERAGED = 60, 40  # along a curve; rows of its class over which it is averaged

# What class k expects of these rows of those shown, with these values in column j.
Expected = Callable[[int, np.ndarray, int, np.ndarray], np.ndarray]


def trajectories(
    model: Regressions | Finder,
    X: Any,
    y: Any = None,
    column: str | int | None = None,
    *,
    ax: Axes | None = None,
    **vectors: Any,
) -> Axes:
    """Each subject as a thin line in the colour of its likeliest class, under the classes' curves.

    A curve is averaged over the other columns of its own subjects, so that it lies among them.

    Parameters
    ----------
    model : MixtureRegressor, or GroupFinder with a target and groups
    X : array or frame
        For a finder, its table, which has the rest.
    y : array
        Rows in which it is missing are left out.
    column : name or position, optional
        The time. By default the column of numbers that runs most like one within subjects.
    ax : Axes, optional
    **vectors
        ``groups``, and any ``sample_weight``, ``trials`` and ``offset``, as in ``fit``.
    """
    if is_classifier(model.mixture_ if supports(model, Finder) else require(model, Regressions)):
        raise TypeError("Trajectories are of measurements or counts, not of classes.")
    with hushed():
        if supports(model, Finder):
            return _of_groups(model, X, column, ax)
        return _of_components(require(model, Regressions), X, y, column, ax, vectors)


def times(shown: Shown, subjects: np.ndarray) -> np.ndarray:
    """How much each column is like a time: 0 unless its numbers change within subjects, and more
    the less they differ between them, and the more they rise from row to row."""
    merit = np.zeros(len(shown.schema))
    for j in shown.varying():
        x = pd.Series(shown.values[:, j])
        by_subject = x.groupby(subjects)
        if not shown.schema.levels[j] and x.nunique() > 2 and by_subject.diff().any():
            within = (x - by_subject.transform("mean")).var() / x.var()
            merit[j] = within + abs(np.sign(by_subject.diff()).mean())
    return merit


def _of_components(
    model: Regressions, X: Any, y: Any, column: Any, ax: Axes | None, vectors: dict[str, Any]
) -> Axes:
    if y is None or vectors.get("groups") is None:
        raise ValueError("Trajectories need the outcomes in y, and whose each row is in groups.")
    given = pd.Series(np.ravel(y), index_of(y), name=name_of(y) or None)
    weight = as_weights(vectors.get("sample_weight"), len(given))
    weight = given.notna().to_numpy() * (1.0 if weight is None else weight)
    is_drawn, n_subjects = _some_subjects(
        as_labels(vectors["groups"], len(given), "groups"), weight > 0
    )
    if given.isna().any():
        y = given.fillna(given.dropna().min()).infer_objects()
    shown = Shown(model, X, y, vectors | {"sample_weight": weight * is_drawn}, MOST_ROWS)

    def expected(k: int, rows: np.ndarray, j: int, at: np.ndarray) -> np.ndarray:
        offset = {"offset": shown.vectors["offset"][rows]} if "offset" in shown.vectors else {}
        return model.predict_components(shown.table(shown.values[rows], [j], [at]), **offset)[:, k]

    trials = np.maximum(shown.vectors.get("trials", 1), 1).astype(float)
    members, subjects = shown.responsibilities().argmax(axis=1), shown.vectors["groups"]
    ax = _draw(ax, shown, column, subjects, shown.observed / trials, members, expected, n_subjects)
    ax.set_ylabel(plain(shown.target, 30) + " per trial" * ("trials" in shown.vectors))
    style.component_key(ax, model, linewidth=3)
    return ax


def _of_groups(found: Finder, table: Any, column: Any, ax: Axes | None) -> Axes:
    roles, frame = found.parts_.roles, as_frame(table, found)
    if not {"target", "groups"} <= roles.keys():
        raise TypeError("Trajectories need groups that were found with target= and groups=.")
    is_seen = frame[roles["target"]].notna().to_numpy()
    is_drawn, n_subjects = _some_subjects(frame[roles["groups"]].to_numpy(), is_seen)
    shown = Grouped(found, frame[is_drawn], [column] if column else (), MOST_ROWS)

    def expected(k: int, rows: np.ndarray, j: int, at: np.ndarray) -> np.ndarray:
        made = shown.frame.iloc[rows].assign(**{shown.schema.names[j]: at})
        return require(found, Laws).predict_laws(made.reset_index(drop=True))[:, k]

    y, subjects = (shown.frame[roles[role]].to_numpy() for role in ("target", "groups"))
    ax = _draw(ax, shown, column, subjects, y.astype(float), shown.members, expected, n_subjects)
    ax.set_ylabel(plain(roles["target"], 30))
    if found.n_groups_ > 1:
        style.group_key(ax, found.n_groups_, linewidth=3)
    return ax


def _some_subjects(subjects: np.ndarray, is_seen: np.ndarray) -> tuple[np.ndarray, int]:
    """The rows of as many as can be told apart, and how many there are in all."""
    codes = pd.factorize(subjects)[0]
    if not len(seen := np.unique(codes[is_seen])):
        raise ValueError("There are no rows with an outcome to draw.")
    some = np.random.default_rng(0).permutation(seen)[:MOST_SUBJECTS]
    return is_seen & np.isin(codes, some), len(seen)


def _draw(
    ax: Axes | None,
    shown: Shown,
    column: str | int | None,
    subjects: np.ndarray,
    y: np.ndarray,
    members: np.ndarray,
    expected: Expected,
    n_subjects: int,
) -> Axes:
    subjects = pd.factorize(subjects)[0]
    merit = times(shown, subjects)
    if column is None and not merit.any():
        raise ValueError("No column of the model has numbers that change within a subject.")
    [j] = shown.choose(column, 1, merit)
    ax, x = style.axes(ax), shown.values[:, j]
    order = np.lexsort((x, subjects))
    order = order[~np.isnan(x[order])]
    paths = np.split(order, np.flatnonzero(np.diff(subjects[order])) + 1)
    colors = [color(k) if (k := members[rows].max()) >= 0 else GREY for rows in paths]
    faint = float(np.clip(2.8 / np.sqrt(len(paths)), 0.2, 0.6))
    lines = [np.c_[x[rows], y[rows]] for rows in paths]
    ax.add_collection(LineCollection(lines, colors=colors, linewidths=0.8, alpha=faint))
    if len(alone := [rows[0] for rows in paths if len(rows) == 1]):
        style.points(ax, x[alone], y[alone], members[alone], scale=0.3)

    halo = withStroke(linewidth=5, foreground="white")
    for k in np.unique(members[order][members[order] >= 0]).tolist():
        own = order[members[order] == k]
        at = np.unique(x[own]) if shown.schema.levels[j] else np.linspace(*padded(x[own], 0), STEPS)
        some = own[np.linspace(0, len(own) - 1, AVERAGED, dtype=int)]
        curves = expected(k, some.repeat(len(at)), j, np.tile(at, AVERAGED))
        mean = curves.reshape(AVERAGED, -1).mean(axis=0)
        ax.plot(at, mean, color=color(k), linewidth=3, path_effects=[halo], zorder=3)
    ax.autoscale_view()
    shown.label(ax.xaxis, j)
    shown.note_left_out(ax, [j])
    if n_subjects > MOST_SUBJECTS:
        note(ax, f"A random {MOST_SUBJECTS} of {n_subjects:,} subjects are shown.")
    return ax
