"""Reading X for an estimator, by scikit-learn's conventions for names and widths."""

from typing import Any

from sklearn.utils.validation import check_is_fitted, validate_data

from mixtura.data.schema import ColumnChoice, Schema, Values, open_table


def learn_columns(estimator: Any, X: Any, used: ColumnChoice | None = None) -> Values:
    """At fit: set ``schema_``, ``n_features_in_`` and ``feature_names_in_``, and encode `X`."""
    estimator.schema_, values = Schema.learn(X, used)
    validate_data(estimator, X, skip_check_array=True)
    return values


def read_columns(estimator: Any, X: Any, *, unseen: float | None = None) -> Values:
    """After fit: check `X` against the fitted columns and encode it."""
    check_is_fitted(estimator)
    _, cells = open_table(X)
    validate_data(estimator, X, skip_check_array=True, reset=False)
    return estimator.schema_.encode(cells, unseen)
