"""Reading X for an estimator, by scikit-learn's conventions for names and widths."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from mixtura._text import listing
from mixtura._threads import thread_count
from mixtura.data.cells import Cells, index_of, open_table, width_of
from mixtura.data.checks import as_labels
from mixtura.data.collection import is_dask
from mixtura.data.identifiers import may_identify
from mixtura.data.levels import UNSEEN, Unseen, as_level, categorical, codes, levels_of
from mixtura.data.schema import ColumnChoice, Columns, Known, Schema, Values
from mixtura.data.together import Together, Twins, subjects, with_copies
from mixtura.io.screening import text_as_numbers

FEW_ROWS = 256  # copying them is quicker than taking a frame apart


class TableEstimator(BaseEstimator):
    """An estimator of ours: it reads tables, gaps included, through its ``schema_``."""

    _fitted_once = "fit_"  # the attribute that only a finished fit has

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted_once in vars(self)

    def _known_values(self) -> Known:
        """Where its family takes a column of numbers for levels."""
        return {}


def known_values(estimator: Any) -> Known:
    return estimator._known_values() if isinstance(estimator, TableEstimator) else {}


def forget_fit(estimator: Any) -> None:
    """Should a new fit fail, nothing of an earlier one may be left to index the new columns."""
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        delattr(estimator, name)


def learn_columns(estimator: Any, X: Any, used: ColumnChoice | None = None) -> Any:
    """At fit: set ``schema_``, ``n_features_in_`` and ``feature_names_in_``, and encode `X`.

    The values of a Dask collection are only good for `Rows.of` and `Rows.labelled`.
    """
    forget_fit(estimator)
    if is_dask(X):
        from mixtura.data.partitioned.rows import DaskValues

        values: Any = DaskValues.learn(X, used, thread_count(estimator.n_jobs))
        schema = values.schema
    else:
        schema, values = Schema.learn(X, used)
    take_schema(estimator, schema)
    return values


def take_schema(estimator: Any, schema: Schema) -> None:
    """Set ``schema_``, and what scikit-learn knows of the columns."""
    estimator.schema_, estimator.n_features_in_ = schema, len(schema)
    if schema.named:
        estimator.feature_names_in_ = np.array(schema.names, dtype=object)


def read_columns(estimator: Any, X: Any) -> Values:
    """After fit: check `X` against the fitted columns and encode it.

    A level that the fit never saw becomes NaN, with one warning.
    """
    values, found = read_with_unseen(estimator, X)
    found.warn()
    return values


def read_with_unseen(estimator: Any, X: Any) -> tuple[Values, Unseen]:
    """The same, for a caller that has its own use for those levels."""
    if not estimator.__sklearn_is_fitted__():
        check_is_fitted(estimator)
    if (plain := _plain(X, estimator.schema_)) is not None:
        return estimator.schema_.read(plain, None, known_values(estimator))
    names, cells = _as_fitted(estimator.schema_, *open_table(X))
    _check_names(estimator, names, width_of(cells), is_frame=isinstance(X, pd.DataFrame))
    return estimator.schema_.read(cells, index_of(X), known_values(estimator))


def read_further(estimator: Any, X: Any, *, sort: bool = False) -> tuple[Schema, Values]:
    """For ``partial_fit``: the schema with any new levels, and `X` under it.

    They come after the old ones, unless those are sorted text and `sort` is to keep them so.
    """
    schema, (values, unseen) = estimator.schema_, read_with_unseen(estimator, X)
    if not unseen:
        return schema, values
    cells, levels = open_table(X)[1], list(schema.levels)
    for j in map(schema.names.index, unseen.examples):
        column = pd.Series(cells[:, j] if isinstance(cells, np.ndarray) else cells[j])
        new = map(as_level, column[codes(column, levels[j]) == UNSEEN].unique().tolist())
        every = pd.Index([*levels[j], *new], dtype=object)
        if (
            sort
            and every.inferred_type == "string"
            and every[: len(levels[j])].is_monotonic_increasing
        ):
            every = every.sort_values()
        levels[j] = levels_of(pd.Series(pd.Categorical(every, every)), schema.label(j))
    schema = replace(schema, levels=tuple(levels))
    return schema, schema.encode(cells, index_of(X))


def kept_together(
    schema: Schema, values: Values, groups: Any, copies: np.ndarray, n_folds: int
) -> Together:
    """The `groups`, or else subjects and copies, among the rows that have any `copies`."""
    rows = slice(None) if copies.all() else np.flatnonzero(copies)
    if groups is not None:
        return Together(pd.factorize(as_labels(groups, len(values), "groups")[rows])[0], [])
    columns = values.arrays if isinstance(values, Columns) else values.T
    named = {
        name: np.asarray(categorical(column[rows], levels)) if levels else column[rows]
        for name, levels, column in zip(schema.names, schema.levels, columns, strict=True)
        if levels or may_identify(name)
    }
    twins = Twins.of((column[rows] for column in columns), copies[rows])
    return with_copies(subjects(named), twins, copies[rows], n_folds)


def _as_fitted(
    schema: Schema, names: tuple[str, ...] | None, cells: Cells
) -> tuple[tuple[str, ...] | None, Cells]:
    """New rows may lack columns that are never read, such as the left side of a formula."""
    if schema.by_name and names and isinstance(cells, list):
        given = dict(zip(names, cells, strict=True))
        if absent := [repr(name) for name in schema.names if name not in given]:
            raise ValueError(
                f"The table lacks {listing(absent)}, which the fit had. Add "
                f"{'it' if len(absent) == 1 else 'them'}, with empty cells where nothing is known."
            )
        return schema.names, [
            text_as_numbers(given[name])
            if not levels and given[name].dtype.kind == "O"
            else given[name]
            for name, levels in zip(schema.names, schema.levels, strict=True)
        ]
    if not (schema.unused and names and isinstance(cells, list)):
        return names, cells
    given = dict(zip(names, cells, strict=True))
    needed = (
        name for j, name in enumerate(schema.names) if name in given or j not in schema.unused
    )
    if names != tuple(needed):
        return names, cells
    return schema.names, [given.get(name, cells[0]) for name in schema.names]


def _check_names(
    estimator: Any, names: tuple[str, ...] | None, width: int, *, is_frame: bool
) -> None:
    schema = estimator.schema_
    if width == len(schema) and names == (schema.names if schema.named else None):
        return
    # Columns that are numbered from 0 have no names, but they have an order.
    numbered = tuple(map(str, range(width)))
    fitted = schema.names if schema.named else numbered
    if (
        is_frame
        and {*fitted} == {*numbered} == {*(names or numbered)}
        and fitted != (names or numbered)
    ):
        raise ValueError(f"The columns must be {listing(fitted)}, in that order.")
    # scikit-learn has the words for the rest, though it sees only names that are text.
    header = np.empty((0, width))
    header = header if names is None else pd.DataFrame(header, columns=names)
    validate_data(estimator, header, skip_check_array=True, reset=False)


def _plain(X: Any, schema: Schema) -> np.ndarray | None:
    """`X` if it is plainly the fitted numbers. The general checks cost more than a few rows do."""
    if any(schema.levels):
        return None
    if schema.named:
        small = type(X) is pd.DataFrame and len(X) <= FEW_ROWS
        X = X.to_numpy() if small and tuple(X.columns.tolist()) == schema.names else None
    numeric = type(X) is np.ndarray and X.dtype.kind in "biuf"
    return X if numeric and X.shape[1:] == (len(schema),) and len(X) else None
