"""Two columns as a plane, cut into cells that a model is asked about."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from mixtura._text import counted
from mixtura.estimators.protocols import Classifier, Importances, supports, unwrapped
from mixtura.plot import style
from mixtura.plot.rows import Shown, jitter, padded
from mixtura.trees.tree import Tree

Window = tuple[tuple[float, float], tuple[float, float]]


class Plane:
    """A window on two columns. With one it is a strip, in which height means nothing.

    Cells are even, unless `trees` are given: then they are cut at every threshold, so that each
    has one answer and boundaries are exact.
    """

    def __init__(
        self,
        shown: Shown,
        columns: Sequence[int],
        limits: Window | None = None,
        trees: Sequence[Tree] = (),
    ) -> None:
        self.shown, self.columns, self.exact = shown, columns, True
        spans = limits or [_window(shown, j) for j in columns]
        self.edges = [self._cuts(j, span, trees) for j, span in zip(columns, spans, strict=False)]
        self.edges += [np.array([-0.5, 0.5])] * (len(columns) == 1)
        self.centres = np.meshgrid(*(edges[:-1] + np.diff(edges) / 2 for edges in self.edges))

    def _cuts(self, j: int, span: tuple[float, float], trees: Sequence[Tree]) -> np.ndarray:
        if levels := self.shown.schema.levels[j]:
            return np.arange(len(levels) + 1) - 0.5
        if trees:
            cuts = np.unique(np.concatenate([tree.threshold[tree.feature == j] for tree in trees]))
            cuts = cuts[(span[0] < cuts) & (cuts < span[1])]
            if len(cuts) <= self.shown.resolution(500):
                return np.r_[span[0], cuts, span[1]]
        self.exact = False
        return np.linspace(*span, self.shown.resolution(300) + 1)

    def table(self) -> Any:
        """A row for the centre of each cell."""
        values = self.centres[: len(self.columns)]
        if not self.exact:
            values = tuple(map(self.shown.possible, self.columns, values))
        return self.shown.typical(self.columns, values)

    def shaped(self, answers: np.ndarray) -> np.ndarray:
        return answers.reshape(*self.centres[0].shape, *answers.shape[1:])

    def shade(self, ax: Axes, answers: np.ndarray, **options: Any) -> Any:
        """Fill the cells with colours (cells, 3), or with numbers and a colour map."""
        return ax.pcolormesh(*self.edges, self.shaped(answers), rasterized=True, **options)

    def outline(self, ax: Axes, answers: np.ndarray, **options: Any) -> LineCollection:
        """Draw the sides that are shared by cells with different answers."""
        cells, (x, y) = self.shaped(answers), self.edges
        row, column = np.nonzero(cells[:, 1:] != cells[:, :-1])
        upright = np.c_[x[column + 1], y[row], x[column + 1], y[row + 1]]
        row, column = np.nonzero(cells[1:] != cells[:-1])
        level = np.c_[x[column], y[row + 1], x[column + 1], y[row + 1]]
        sides: Any = np.r_[upright, level].reshape(-1, 2, 2)
        lines = LineCollection(
            sides, capstyle="projecting", rasterized=len(sides) > 2000, **options
        )
        ax.add_collection(lines)
        return lines

    def positions(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the rows stand."""
        across, *up = map(self.shown.spread, self.columns)
        return across, up[0] if up else jitter(len(across), len(self.shown.schema))

    def label(self, ax: Axes) -> None:
        shown = self.shown
        ax.set(xlim=self.edges[0][[0, -1]], ylim=self.edges[1][[0, -1]])
        for axis, j in zip((ax.xaxis, ax.yaxis), self.columns, strict=False):
            shown.label(axis, j)
        if len(self.columns) == 1:
            ax.set_yticks([])
        shown.note_left_out(ax, self.columns)
        low, high = np.transpose([edges[[0, -1]] for edges in self.edges[: len(self.columns)]])
        values = shown.values[:, self.columns]
        if beyond := int(((values < low) | (values > high)).any(axis=1).sum()):
            style.note(ax, f"Beyond the edges: {counted(beyond, 'row')}.")
        shown.note_held(ax, self.columns)


def _window(shown: Shown, j: int) -> tuple[float, float]:
    """A column's range, less any long tails, which would squeeze the rest into a corner."""
    whole, values = shown.span(j), shown.values[:, j]
    bulk = pd.Series(values).quantile([0.02, 0.98]).to_numpy()
    has_tails = not shown.schema.levels[j] and 0 < np.ptp(bulk) < np.ptp(whole) / 3
    return padded(values[(bulk[0] <= values) & (values <= bulk[1])]) if has_tails else whole


def telling(shown: Shown) -> np.ndarray:
    """Each column's importance to the model, or failing that how far apart the classes lie."""
    model = unwrapped(shown.model)
    if supports(model, Importances) and model.feature_importances_.any():
        return model.feature_importances_
    if shown.y is None or not supports(model, Classifier):
        return np.zeros(len(shown.schema))
    return shown.separation(shown.classes()[:, None] == np.arange(len(shown.labels)))


def class_key(ax: Axes, shown: Shown, **look: Any) -> None:
    labels = [style.plain(label, 20) for label in shown.labels]
    style.key(ax, labels, style.plain(shown.target, 20), beside=True, **look)
