"""Reading X for an estimator, by scikit-learn's conventions for names and widths."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted, validate_data

from mixtura._text import listing
from mixtura._threads import thread_count
from mixtura.data.collection import is_dask
from mixtura.data.schema import ColumnChoice, Schema, Values, open_table

FEW_ROWS = 256  # copying them is quicker than taking a frame apart


def learn_columns(estimator: Any, X: Any, used: ColumnChoice | None = None) -> Any:
    """At fit: set ``schema_``, ``n_features_in_`` and ``feature_names_in_``, and encode `X`.

    The values of a Dask collection are only good for `Rows.of` and `Rows.labelled`.
    """
    # Should this fit fail, nothing of an earlier one may be left to index the new columns.
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        delattr(estimator, name)
    if is_dask(X):
        from mixtura.data.partitioned.rows import DaskValues
        from mixtura.data.partitioned.table import zeros_like

        values: Any = DaskValues.learn(X, used, thread_count(estimator.n_jobs))
        estimator.schema_, X = values.schema, zeros_like(X)
    else:
        estimator.schema_, values = Schema.learn(X, used)
    validate_data(estimator, X, skip_check_array=True)
    return values


def read_columns(estimator: Any, X: Any, *, unseen: float | None = None) -> Values:
    """After fit: check `X` against the fitted columns and encode it."""
    if not estimator.__sklearn_is_fitted__():
        check_is_fitted(estimator)
    if (plain := _plain(X, estimator.schema_)) is not None:
        return estimator.schema_.encode(plain)
    names, cells = open_table(X)
    validate_data(estimator, X, skip_check_array=True, reset=False)
    schema = estimator.schema_
    # Before 1.9, scikit-learn does not see the names of every kind of frame.
    if schema.named and names not in (None, schema.names):
        raise ValueError(f"The columns must be {listing(map(repr, schema.names))}, in that order.")
    return schema.encode(cells, unseen)


def _plain(X: Any, schema: Schema) -> np.ndarray | None:
    """`X` if it is plainly the fitted numbers. The general checks cost more than a few rows do."""
    if any(schema.levels):
        return None
    if schema.named:
        small = type(X) is pd.DataFrame and len(X) <= FEW_ROWS
        X = X.to_numpy() if small and tuple(X.columns.tolist()) == schema.names else None
    numeric = type(X) is np.ndarray and X.dtype.kind in "biuf"
    return X if numeric and X.shape[1:] == (len(schema),) and len(X) else None
