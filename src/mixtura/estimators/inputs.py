"""Reading X for an estimator, by scikit-learn's conventions for names and widths."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted, validate_data

from mixtura._threads import thread_count
from mixtura.data.collection import is_dask
from mixtura.data.schema import ColumnChoice, Schema, Values, open_table

FEW_ROWS = 256  # copying them is quicker than taking a frame apart


def learn_columns(estimator: Any, X: Any, used: ColumnChoice | None = None) -> Any:
    """At fit: set ``schema_``, ``n_features_in_`` and ``feature_names_in_``, and encode `X`.

    The values of a Dask collection are only good for `Rows.of` and `Rows.labelled`.
    """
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
    check_is_fitted(estimator)
    cells = X.to_numpy(np.float64) if _is_few_numbers(X, estimator.schema_) else open_table(X)[1]
    validate_data(estimator, X, skip_check_array=True, reset=False)
    return estimator.schema_.encode(cells, unseen)


def _is_few_numbers(X: Any, schema: Schema) -> bool:
    return (
        isinstance(X, pd.DataFrame)
        and 0 < len(X) <= FEW_ROWS
        and not any(schema.levels)
        and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in X.dtypes)
    )
