"""How trees and committees read rows: all at once to fit, and block by block to predict."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from mixtura._threads import Workers
from mixtura.data.checks import (
    as_classes,
    as_numbers,
    as_weights,
    check_class_count,
    check_finite,
    check_order,
)
from mixtura.data.collection import refuse_dask
from mixtura.data.schema import Schema, Values
from mixtura.estimators.inputs import learn_columns, read_columns
from mixtura.exceptions import rows_at
from mixtura.trees.sorted_rows import Training

BLOCK_CELLS = 2**17
FEW_ROWS = 1024
SPREADS = 1e-140, 1e140  # of a target whose squares neither vanish nor overflow


def learn_rows(estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Training:
    """Check the arguments of ``fit``, and set ``schema_`` and a classifier's ``classes_``."""
    refuse_dask(
        X,
        "Trees and committees sort and resample whole columns in memory",
        "Fit a sample of the rows, or X.compute() if it fits. The model then predicts lazily.",
    )
    values = learn_columns(estimator, X)
    check_order(X, y=y, sample_weight=sample_weight, groups=groups)
    estimator.n_missing_ = sum(_gaps(values, rows, estimator.schema_) for rows in _blocks(values))
    weight = as_weights(sample_weight, len(values))
    n_classes = 0
    if is_classifier(estimator):
        estimator.classes_, target = as_classes(y, len(values), weight)
        estimator.n_classes_ = n_classes = len(estimator.classes_)
        check_class_count(estimator.classes_)
    else:
        target = as_numbers(y, len(values), "y")
        spread = float(target.max()) - float(target.min())
        if spread and not SPREADS[0] < spread < SPREADS[1]:
            raise ValueError(
                f"The values of y span {spread:.3g}, and squared errors can be computed only for "
                f"spans from {SPREADS[0]:g} to {SPREADS[1]:g}. Change the units of y."
            )
    weight = np.ones(len(values)) if weight is None else weight.copy()
    return Training(estimator.schema_, values, n_classes, target, weight)


def map_rows(estimator: Any, X: Any, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply `function` to blocks of the rows of `X`, on threads, and join the results."""
    values = read_columns(estimator, X)
    blocks = _blocks(values)
    if len(blocks) == 1:
        return function(_checked(values, blocks[0], estimator.schema_))
    with Workers(estimator.n_jobs) as workers:
        parts = workers.map(
            lambda rows: function(_checked(values, rows, estimator.schema_)), blocks
        )
    return np.concatenate(parts)


def read_matrix(estimator: Any, X: Any) -> np.ndarray:
    """All the rows of `X` as one checked matrix."""
    values = read_columns(estimator, X)
    return _checked(values, slice(0, len(values)), estimator.schema_)


def _blocks(values: Values) -> list[slice]:
    n, d = values.shape
    step = min(max(BLOCK_CELLS // d, FEW_ROWS), 16384)
    return [slice(start, start + step) for start in range(0, n, step)]


def _gaps(values: Values, rows: slice, schema: Schema) -> int:
    """Check a block, and count its missing cells."""
    if np.isfinite(values[rows]).all():
        return 0
    return int(np.isnan(_checked(values, rows, schema)).sum())


def _checked(values: Values, rows: slice, schema: Schema) -> np.ndarray:
    x = np.ascontiguousarray(values[rows], dtype=np.float64)
    if np.isinf(x).any():
        with rows_at(range(rows.start, rows.stop)):
            check_finite(x, schema.label, allow_nan=True)
    return x if x.flags.writeable else x.copy()  # a read-only array would compile kernels again
