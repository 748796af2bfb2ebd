"""The parts of a constrained covariance's update that iterate."""

import math

import numpy as np

from mixtura._kernels.compile import kernel, piece

MOST_ROUNDS = 100
LEAST = 1e-300


@kernel
def set_equal_volumes(
    squares: np.ndarray, weight: np.ndarray, floor: np.ndarray, variances: np.ndarray
) -> None:
    """The likeliest variances whose product is the same in every component, none under `floor`.

    They are proportional to a component's squares, once those that would fall short are raised.
    Shapes: weight (S, K), the others (S, K, d).
    """
    n_components, d = squares.shape[1:]
    size, raised = np.empty(n_components), np.empty((n_components, d))
    for run in range(len(squares)):
        rows = volume = 0.0
        for k in range(n_components):
            rows += weight[run, k]
            for j in range(d):
                raised[k, j] = max(squares[run, k, j], floor[run, k, j] * weight[run, k], LEAST)
        for _ in range(MOST_ROUNDS):
            volume = change = 0.0
            for k in range(n_components):
                log_product = 0.0
                for j in range(d):
                    log_product += math.log(raised[k, j])
                size[k] = math.exp(log_product / d)
                volume += size[k] / rows
            for k in range(n_components):
                for j in range(d):
                    variances[run, k, j] = max(raised[k, j] / size[k] * volume, floor[run, k, j])
                    needed = max(squares[run, k, j], floor[run, k, j] * size[k] / volume, LEAST)
                    change = max(change, abs(needed / raised[k, j] - 1))
                    raised[k, j] = needed
            if change < 1e-12:
                break


@kernel
def turn_axes(scatter: np.ndarray, precision: np.ndarray, axes: np.ndarray) -> None:
    """Turn each pair of common axes in its plane, to where the components' rows are likeliest.

    Shapes: axes (S, d, d), one to a line; scatter (S, K, d, d) along them, which turns with them;
    precision (S, K, d) along them, which is held.
    """
    n_components, d = precision.shape[1:]
    for run in range(len(axes)):
        for i in range(d):
            for j in range(i):
                along = across = 0.0
                for k in range(n_components):
                    contrast = precision[run, k, j] - precision[run, k, i]
                    along += contrast * (scatter[run, k, i, i] - scatter[run, k, j, j])
                    across += contrast * 2 * scatter[run, k, i, j]
                angle = math.atan2(across, along) / 2
                cos, sin = math.cos(angle), math.sin(angle)
                for c in range(d):
                    _turn(axes, (run, i, c), (run, j, c), cos, sin)
                for k in range(n_components):
                    for c in range(d):
                        _turn(scatter, (run, k, i, c), (run, k, j, c), cos, sin)
                    for c in range(d):
                        _turn(scatter, (run, k, c, i), (run, k, c, j), cos, sin)


@piece
def _turn(
    array: np.ndarray, first: tuple[int, ...], second: tuple[int, ...], cos: float, sin: float
) -> None:
    a, b = array[first], array[second]
    array[first], array[second] = cos * a + sin * b, cos * b - sin * a
