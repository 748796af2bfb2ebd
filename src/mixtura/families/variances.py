"""The likeliest variances along given axes, for each way in which volumes and shapes are tied.

Each takes the sums of squares along the axes (..., K, d), their weights and floors, which broadcast
to those, and the components' present volumes (..., K, 1).
"""

from collections.abc import Callable

import numpy as np

from mixtura._kernels.constraints import set_equal_volumes
from mixtura.data.packing import lines

Rule = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def _pooled(squares: np.ndarray, weight: np.ndarray, floor: np.ndarray, axis: int) -> np.ndarray:
    ones = np.ones(squares.shape)
    mean = squares.sum(axis, keepdims=True) / (weight * ones).sum(axis, keepdims=True)
    return np.maximum(mean, (floor * ones).max(axis, keepdims=True, initial=0))


def _spheres(
    squares: np.ndarray, weight: np.ndarray, floor: np.ndarray, volume: np.ndarray
) -> np.ndarray:
    return _pooled(squares, weight, floor, axis=-1)


def _equal(
    squares: np.ndarray, weight: np.ndarray, floor: np.ndarray, volume: np.ndarray
) -> np.ndarray:
    return _pooled(squares, weight, floor, axis=-2)


def _proportional(
    squares: np.ndarray, weight: np.ndarray, floor: np.ndarray, volume: np.ndarray
) -> np.ndarray:
    """The best shape for the present volumes, and then the best volumes for that shape."""
    shape = _pooled(squares / volume, weight, floor / volume, axis=-2)
    return shape * _pooled(squares / shape, weight, floor / shape, axis=-1)


def _equal_volumes(
    squares: np.ndarray, weight: np.ndarray, floor: np.ndarray, volume: np.ndarray
) -> np.ndarray:
    variances = np.empty(squares.shape)
    floors = lines(floor * np.ones(squares.shape), 2)
    set_equal_volumes(lines(squares, 2), lines(weight.max(axis=-1)), floors, lines(variances, 2))
    return variances


def _free(
    squares: np.ndarray, weight: np.ndarray, floor: np.ndarray, volume: np.ndarray
) -> np.ndarray:
    return np.maximum(squares / weight, floor)


# By volume and shape. Equal spheres are the one sphere of the pooled rows.
RULES: dict[str, Rule] = {
    "EI": _spheres,
    "VI": _spheres,
    "EE": _equal,
    "VE": _proportional,
    "EV": _equal_volumes,
    "VV": _free,
}
