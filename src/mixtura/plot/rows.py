"""The rows that a picture shows, and the made-up rows along which it asks the model."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from mixtura._text import counted, listing
from mixtura.data.cells import open_table
from mixtura.data.checks import as_column, as_numbers, as_weights, check_order, name_of
from mixtura.data.levels import hushed
from mixtura.data.schema import ColumnList, Schema
from mixtura.data.survey import SURVEY
from mixtura.data.vectors import checked
from mixtura.estimators.inputs import read_columns
from mixtura.estimators.protocols import (
    AnyMixture,
    Classifier,
    Estimator,
    Finder,
    Formulated,
    OwnModel,
    Targeted,
    require,
    supports,
)
from mixtura.exceptions import rows_at
from mixtura.families.column_kinds import FEW_VALUES
from mixtura.plot.directions import explained
from mixtura.plot.style import name_ticks, note, plain, shortened, whole_ticks

MOST_POINTS = 5_000
MOST_CELLS = 5_000_000  # in the rows that are shown, and in a grid

Fitted = TypeVar("Fitted", bound=Estimator, covariant=True)


class Shown(Generic[Fitted]):
    """The rows of positive weight, or a fixed random sample of them.

    Attributes
    ----------
    X : array or frame
        As the model takes them.
    values : ndarray of shape (rows, columns)
        As numbers. A category is its position among the levels.
    y, weights : ndarray of shape (rows,) or None
    vectors : dict
        Those of trials, offset and groups that were given.
    rows : ndarray of shape (rows,)
        Their positions in the whole table.
    """

    def __init__(
        self, model: Fitted, X: Any, y: Any, vectors: Mapping[str, Any], most: int = MOST_POINTS
    ) -> None:
        # A finder shows other columns too.
        if supports(model, OwnModel) and not supports(model, Finder):
            self.schema, values = model.schema_, read_columns(model, X)
        else:
            check_is_fitted(model)
            self.schema, values = Schema.learn(X)
        given = checked(vectors)
        check_order(X, y=y, **given)
        given.pop("labels", None)  # they only guided the fit
        n, width = values.shape
        weights = repeats = as_weights(given.pop("sample_weight", None), n)
        if (survey := as_weights(given.pop(SURVEY, None), n, SURVEY)) is not None:
            weights = survey / survey.mean() * (1 if repeats is None else repeats)
        rows = np.arange(n) if weights is None else np.flatnonzero(weights)
        self.total, most = len(rows), min(most, max(200, MOST_CELLS // width))
        if len(rows) > most:
            rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
        self.model, self.rows, self._whole = model, rows, (X, y, repeats, given)
        self.X, self.values = _take(X, rows), np.asarray(values[rows], dtype=float)
        self.y: Any = None if y is None else as_column(y, n, "y", warn=False)[rows]
        self.weights = None if weights is None else weights[rows]
        self.vectors = {
            name: as_column(np.full(n, vector) if np.isscalar(vector) else vector, n, name)[rows]
            for name, vector in given.items()
        }
        self.target = name_of(y) or (model.target_name_ if supports(model, Targeted) else "y")
        if supports(model, Formulated) and model.formula_.outcome:
            self.target = model.target_name_

    @property
    def observed(self) -> np.ndarray:
        """The outcomes as numbers, on the scale of the predictions."""
        y = as_numbers(self.y, len(self), "y")
        return self.model.as_modelled(y) if supports(self.model, Formulated) else y

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def counts(self) -> np.ndarray:
        """How many times each row counts."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @hushed()  # unseen levels were told of when the rows were read
    def ask(self, method: Callable[..., Any], *, outcome: bool = False, **settings: Any) -> Any:
        """What a method of the model says of these rows, given their `outcome` or not."""
        if "groups" in self.vectors:  # the rest of its group has a say in a row's answer
            X, y, weights, vectors = self._whole
            if outcome:
                settings["sample_weight"] = weights
            return method(X, *[y] * outcome, **settings, **vectors)[self.rows]
        with rows_at(self.rows):
            return method(self.X, *[self.y] * outcome, **settings, **self.vectors)

    def responsibilities(self) -> np.ndarray:
        return self.ask(require(self.model, AnyMixture).responsibilities, outcome=True)

    @property
    def labels(self) -> np.ndarray:
        """The model's classes."""
        return require(self.model, Classifier).classes_

    def classes(self) -> np.ndarray:
        """Each row's position among the model's classes; -1 for a class that it never saw."""
        given = as_column(self.y, len(self), "y")
        return pd.Index(self.labels.tolist()).get_indexer(pd.Index(given.tolist()))

    def varying(self) -> list[int]:
        """The columns with more than one value. Failing those, the first that the model reads."""
        varies = np.fmax.reduce(self.values) > np.fmin.reduce(self.values)
        used = [j for j in range(len(self.schema)) if j not in self.schema.unused]
        return [j for j in used if varies[j]] or used[:1] or [0]

    def choose(self, columns: ColumnList | None, most: int, merit: np.ndarray) -> list[int]:
        """The columns asked for, or else those of most `merit`, in the table's order."""
        if columns is None:
            return sorted(sorted(self.varying(), key=lambda j: -merit[j])[:most])
        chosen = list(self.schema.positions(columns))
        if not 0 < len(chosen) <= most:
            raise ValueError(
                f"This picture shows at most {counted(most, 'column')}, and at least one, but "
                f"{len(chosen)} were named."
            )
        for j in chosen:
            if j in self.schema.unused or np.isnan(self.values[:, j]).all():
                raise ValueError(f"The model has no values of {self.schema.label(j)} to show.")
        return chosen

    def separation(self, shares: np.ndarray) -> np.ndarray:
        """How much of each column's variance lies between groups, given `shares` (rows, K)."""
        merit = np.zeros(len(self.schema))
        for j in self.varying():
            merit[j] = explained(self.terms(j)[1], shares * self.counts[:, None]).max()
        return merit

    def terms(self, j: int, most: int = 20) -> tuple[list[str], np.ndarray]:
        """A column as (rows, terms): itself, or indicators of its commonest levels."""
        name, levels, x = self.schema.names[j], self.schema.levels[j], self.values[:, [j]]
        if levels is None:
            return [name], x
        codes = np.sort(pd.Series(x[:, 0]).value_counts().index[:most].to_numpy(int))
        return [f"{name}={levels[c]}" for c in codes], np.where(np.isnan(x), np.nan, x == codes)

    def is_whole(self, j: int) -> bool:
        """Whether a column holds categories or whole numbers."""
        return not (self.values[:, j] > np.floor(self.values[:, j])).any()

    def span(self, j: int, margin: float = 0.05) -> tuple[float, float]:
        """The range of an axis that shows a column."""
        levels = self.schema.levels[j]
        return (-0.5, len(levels) - 0.5) if levels else padded(self.values[:, j], margin)

    def steps(self, j: int, count: int, margin: float = 0.0) -> np.ndarray:
        """Where to ask the model along a column."""
        levels = self.schema.levels[j]
        if levels:
            return np.arange(float(len(levels)))
        return np.linspace(*self.span(j, margin), count)

    def spread(self, j: int, *, counts_too: bool = False) -> np.ndarray:
        """A column's values, with categories jittered so that their rows can be seen."""
        x = self.values[:, j]
        few = counts_too and self.is_whole(j) and np.ptp(self.span(j, 0)) <= 30
        is_coarse = few or self.schema.levels[j] or j in self.schema.unused
        return x + jitter(len(x), j) if is_coarse else x

    def possible(self, j: int, values: np.ndarray) -> np.ndarray:
        """The nearest values that a column could hold: a model of counts refuses any others."""
        seen = np.unique(self.values[~np.isnan(self.values[:, j]), j])
        if self.schema.levels[j] or not len(seen):
            return values
        if len(seen) <= min(FEW_VALUES, len(self) / 5):
            return seen[np.searchsorted((seen[1:] + seen[:-1]) / 2, values)]
        return np.clip(values.round(), seen[0], seen[-1]) if self.is_whole(j) else values

    def typical(self, columns: Sequence[int], values: Sequence[np.ndarray]) -> Any:
        """Rows with these `values`, and every other column at its median or commonest level."""
        frame = pd.DataFrame(self.values)
        usual = frame.quantile(0.5, interpolation="lower").to_numpy(copy=True)
        for j, levels in enumerate(self.schema.levels):
            if levels and len(commonest := frame[j].mode()):
                usual[j] = commonest.iloc[0]
        return self.table(usual, columns, values)

    def table(self, rest: Any, columns: Sequence[int], values: Sequence[np.ndarray]) -> Any:
        """Rows for the model, with these `values`, and `rest` in the other columns."""
        made = np.full((values[0].size, len(self.schema)), rest, dtype=float)
        made[:, columns] = np.column_stack([each.ravel() for each in values])
        if supports(self.model, Formulated):  # its functions may have no values in a margin
            made = made.clip(np.fmin.reduce(self.values), np.fmax.reduce(self.values))
        coded = np.array([levels is not None for levels in self.schema.levels])
        made[np.isnan(made) & coded] = -1  # pandas' code for a missing category
        return self.schema.decode(made)

    def usual_vectors(self) -> dict[str, float]:
        """The trials and offset of a typical row."""
        return {
            name: float(np.sort(vector.astype(float))[len(vector) // 2])
            for name, vector in self.vectors.items()
            if name != "groups"
        }

    def resolution(self, most: int) -> int:
        """The side of a grid that stays small in a wide table."""
        return int(np.clip(np.sqrt(MOST_CELLS / len(self.schema)), 10, most))

    def label(self, axis: Any, j: int) -> None:
        """Name an axis after a column, and its ticks after any levels."""
        axis.set_label_text(plain(self.schema.names[j]))
        if j in self.schema.unused:  # it stands in where a regression has no inputs
            axis.set(label_text="", ticks=[])
        elif levels := self.schema.levels[j]:
            name_ticks(axis, levels)
        elif self.is_whole(j) and axis.get_scale() == "linear":
            whole_ticks(axis)

    def note_left_out(self, ax: Axes, columns: Sequence[int] = ()) -> None:
        """Say on the plot which rows it lacks."""
        if len(self) < self.total:
            note(ax, f"A random {len(self):,} of {self.total:,} rows are shown.")
        if gaps := int(np.isnan(self.values[:, list(columns)]).any(axis=1).sum()):
            note(ax, f"Not drawn for a missing value: {counted(gaps, 'row')}.")

    def note_held(self, ax: Axes, columns: Sequence[int]) -> None:
        """Say on the plot what `typical` held still."""
        others = [shortened(self.schema.names[j], 20) for j in self.varying() if j not in columns]
        if held := [*self.usual_vectors(), *others]:
            note(ax, f"The model is drawn at typical values of {listing(held, most=3)}.")


def padded(values: np.ndarray, margin: float = 0.05) -> tuple[float, float]:
    """The range of the finite values, with a margin, and never empty."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    room = margin * (high - low) if high > low else max(0.5, 0.01 * abs(low))
    return low - room, high + room


def jitter(count: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng([1, seed]).uniform(-0.25, 0.25, count)


def _take(X: Any, rows: np.ndarray) -> Any:
    names, cells = open_table(X)
    if isinstance(cells, np.ndarray):
        return cells[rows]
    columns = (pd.Series(column).iloc[rows].reset_index(drop=True) for column in cells)
    return pd.DataFrame(dict(zip(names or range(len(cells)), columns, strict=True)))
