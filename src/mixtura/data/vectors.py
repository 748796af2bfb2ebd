"""What may travel beside the rows of X and y: one value for each row."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixtura.data.checks import as_classes, as_column, as_labels, as_numbers, as_weights

UNKNOWN = -1  # the code of a missing label

Read = tuple[np.ndarray, np.ndarray | None]  # values, and if they are codes, what they stand for


class Vector(NamedTuple):
    field: str  # its name in a Block
    flag: str  # that names its column on the command line
    read: Callable[[Any, int, str], Read]  # checks it, given the number of rows and its name


def _weights(given: Any, n_rows: int, role: str) -> Read:
    weights = as_weights(given, n_rows, role)
    assert weights is not None
    return weights, None


def _numbers(given: Any, n_rows: int, role: str) -> Read:
    """One number may stand for all the rows."""
    return as_numbers(np.full(n_rows, given) if np.isscalar(given) else given, n_rows, role), None


def _groups(given: Any, n_rows: int, role: str) -> Read:
    return pd.factorize(as_labels(given, n_rows, role))[0], None


def _partial_labels(given: Any, n_rows: int, role: str) -> Read:
    column = as_column(given, n_rows, role)
    known, codes = ~pd.isna(column), np.full(n_rows, UNKNOWN)
    known[known] = column[known].astype(object) != UNKNOWN  # as in scikit-learn
    if not known.any():
        return codes, column[:0]
    classes, codes[known] = as_classes(column[known], int(known.sum()))
    return codes, classes


# By the name of the parameter. Each is spelled out in signatures, where scikit-learn looks for
# what it may route.
VECTORS = {
    "sample_weight": Vector("weight", "weights", _weights),
    "survey_weight": Vector("survey", "survey_weights", _weights),
    "trials": Vector("trials", "trials", _numbers),
    "offset": Vector("offset", "offset", _numbers),
    "groups": Vector("group", "groups", _groups),
    "labels": Vector("label", "labels", _partial_labels),
}


def present(**vectors: Any) -> dict[str, Any]:
    """Those that were given."""
    return {name: vector for name, vector in vectors.items() if vector is not None}


def checked(vectors: Mapping[str, Any]) -> dict[str, Any]:
    """`present`, for a function that takes ``**vectors`` and so would take any name."""
    for name in vectors:
        if name not in VECTORS:
            raise TypeError(f"There is no argument named {name!r}.")
    return present(**vectors)
