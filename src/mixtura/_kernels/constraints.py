"""The likeliest variances along given axes, for each way in which volumes and shapes are tied.

For S runs of K components. `weight` is (S, K, 1), or (S, K, d) where columns are counted apart.
The present `volumes` (S, K, 1) matter only for `PROPORTIONAL`. `floor` (d,) is for each column, and
`work` (`PLANES`, K, d) is for one run at a time. Of a scatter, only the lower triangle is read.
"""

import math

import numpy as np

from mixtura._kernels.compile import borrowing, compact, piece
from mixtura._kernels.factor import RESOLVABLE, TINY

# The rules, by the letters for volume and shape. Their two low bits say what is pooled.
FREE, EQUAL, SPHERES, EQUAL_SPHERES, EQUAL_VOLUMES, PROPORTIONAL = range(6)
RULES = {
    "VV": FREE,
    "EE": EQUAL,
    "VI": SPHERES,
    "EI": EQUAL_SPHERES,
    "VE": PROPORTIONAL,
    "EV": EQUAL_VOLUMES,
}
SQUARES, WEIGHT, FLOOR, VARIANCE, PLANES = range(5)
MOST_ROUNDS = 100
LEAST = 1e-300


@borrowing
@compact
def fit_diagonal(
    rule: int,
    scatter: np.ndarray,
    weight: np.ndarray,
    volumes: np.ndarray,
    before: np.ndarray,
    floor: np.ndarray,
    work: np.ndarray,
    whitener: np.ndarray,
) -> None:
    """Along the columns. Shapes: scatter and both whiteners (S, K, d).

    Gaps stand in at the variance `before`: just enough that a column with nothing else keeps it,
    or for equal volumes, until all columns weigh the same.
    """
    runs, n_components, d = scatter.shape
    for run in range(runs):
        for k in range(n_components):
            fullest = 0.0
            for j in range(weight.shape[2]):
                fullest = _at_least(weight[run, k, j], fullest)
            for j in range(d):
                own = weight[run, k, j if weight.shape[2] > 1 else 0]
                gaps = TINY + (fullest - own if rule == EQUAL_VOLUMES else 0.0)
                squares = scatter[run, k, j] + gaps / (before[run, k, j] * before[run, k, j])
                _enter(work, k, j, squares, own + gaps, floor[j])
        _set_variances(rule, volumes, run, work)
        for k in range(n_components):
            for j in range(d):
                whitener[run, k, j] = 1 / math.sqrt(work[VARIANCE, k, j])


@borrowing
@compact
def fit_triangular(
    rule: int,
    scatter: np.ndarray,
    weight: np.ndarray,
    volumes: np.ndarray,
    axes: np.ndarray,
    floor: np.ndarray,
    work: np.ndarray,
    whitener: np.ndarray,
) -> None:
    """Along each column given the earlier ones. Shapes: scatter and whitener (S, K, d, d).

    The `axes` (S, K or 1, d, d) are whiteners, which unless volumes are `PROPORTIONAL` are already
    the best for each component.
    """
    runs, n_components, d = scatter.shape[:3]
    for run in range(runs):
        for k in range(n_components):
            own, rows = k if axes.shape[1] > 1 else 0, 1.0 if rule == FREE else weight[run, k, 0]
            for j in range(d):
                scale, squares = axes[run, own, j, j], rows
                if rule == PROPORTIONAL:
                    squares = _squares_along(scatter, axes, run, k, j)
                    least = RESOLVABLE * scatter[run, k, j, j] * scale * scale
                    squares = _at_least(squares, least)
                _enter(work, k, j, squares / (scale * scale), rows, floor[j])
        _set_variances(rule, volumes, run, work)
        for k in range(n_components):
            own = k if axes.shape[1] > 1 else 0
            for j in range(d):
                factor = 1 / (axes[run, own, j, j] * math.sqrt(work[VARIANCE, k, j]))
                for c in range(d):
                    whitener[run, k, j, c] = axes[run, own, j, c] * factor


@borrowing
@compact
def fit_rotated(
    rule: int,
    turned: np.ndarray,
    weight: np.ndarray,
    volumes: np.ndarray,
    axes: np.ndarray,
    floor: np.ndarray,
    work: np.ndarray,
    variances: np.ndarray,
) -> None:
    """Along `axes` (S, K or 1, d, d) at right angles, one to a line, for variances (S, K, d).

    `turned` is the scatter along them: (S, K, 1, d) for a component's principal axes, or else
    (S, K, d, d) and whole. Common axes are first turned to where the rows are likeliest.
    """
    runs, n_components, d = variances.shape
    is_common = turned.shape[2] > 1
    for run in range(runs):
        for turns_left in range(int(is_common), -1, -1):
            for k in range(n_components):
                own = k if axes.shape[1] > 1 else 0
                for j in range(d):
                    least = 0.0
                    for c in range(d):
                        least += axes[run, own, j, c] * axes[run, own, j, c] * floor[c]
                    squares = turned[run, k, j if is_common else 0, j]
                    _enter(work, k, j, squares, weight[run, k, 0], least)
            _set_variances(rule, volumes, run, work)
            if turns_left:
                _turn_axes(turned, work, axes, run)
        for k in range(n_components):
            for j in range(d):
                variances[run, k, j] = work[VARIANCE, k, j]


@piece
def _at_least(value: float, floor: float) -> float:
    """NaN stays, so that a run that has gone wrong shows."""
    return floor if value < floor else value


@piece
def _enter(work: np.ndarray, k: int, j: int, squares: float, weight: float, floor: float) -> None:
    work[SQUARES, k, j], work[WEIGHT, k, j], work[FLOOR, k, j] = squares, weight, floor


@piece
def _squares_along(scatter: np.ndarray, axes: np.ndarray, run: int, k: int, j: int) -> float:
    """Of component k, along line j of a triangular whitener that all components share."""
    squares = 0.0
    for a in range(j + 1):
        pull = scatter[run, k, a, a] * axes[run, 0, j, a] / 2
        for b in range(a):
            pull += scatter[run, k, a, b] * axes[run, 0, j, b]
        squares += 2 * pull * axes[run, 0, j, a]
    return squares


@piece
def _set_variances(rule: int, volumes: np.ndarray, run: int, work: np.ndarray) -> None:
    """Proportional ones get the best shape for their volumes, and then the best volumes for it."""
    n_components, d = work.shape[1:]
    if rule == EQUAL_VOLUMES:
        _equalise_volumes(work)
        return
    for k in range(n_components):
        for j in range(d):
            work[VARIANCE, k, j] = volumes[run, k, 0] if rule == PROPORTIONAL else 1.0
    height, width = n_components if rule & EQUAL else 1, d if rule & SPHERES else 1
    for _ in range(1 + (rule == PROPORTIONAL)):
        for k in range(0, n_components, height):
            for j in range(0, d, width):
                _stretch(work, k, k + height, j, j + width)
        height, width = 1, d


@piece
def _stretch(work: np.ndarray, top: int, bottom: int, left: int, right: int) -> None:
    """Multiply a rectangle of variances by the best factor that leaves none under its floor."""
    squares = weight = least = 0.0
    for k in range(top, bottom):
        for j in range(left, right):
            squares += work[SQUARES, k, j] / work[VARIANCE, k, j]
            weight += work[WEIGHT, k, j]
            least = _at_least(work[FLOOR, k, j] / work[VARIANCE, k, j], least)
    for k in range(top, bottom):
        for j in range(left, right):
            work[VARIANCE, k, j] *= _at_least(squares / weight, least)


@piece
def _equalise_volumes(work: np.ndarray) -> None:
    """Variances are proportional to a component's squares, once those that would fall short of the
    floor are raised. The raised ones take the place of the weights."""
    n_components, d = work.shape[1:]
    rows = 0.0
    for k in range(n_components):
        rows += work[WEIGHT, k, 0]
        for j in range(d):
            work[SQUARES, k, j] = _at_least(work[SQUARES, k, j], LEAST)
            least = work[FLOOR, k, j] * work[WEIGHT, k, j]
            work[WEIGHT, k, j] = _at_least(work[SQUARES, k, j], least)
    for _ in range(MOST_ROUNDS):
        volume = change = 0.0
        for k in range(n_components):
            log_product = 0.0
            for j in range(d):
                log_product += math.log(work[WEIGHT, k, j])
            work[VARIANCE, k, 0] = math.exp(log_product / d)
            volume += work[VARIANCE, k, 0] / rows
        for k in range(n_components):
            size = work[VARIANCE, k, 0] / volume
            for j in range(d):
                raised, floor = work[WEIGHT, k, j], work[FLOOR, k, j]
                work[VARIANCE, k, j] = _at_least(raised / size, floor)
                work[WEIGHT, k, j] = _at_least(work[SQUARES, k, j], floor * size)
                change = _at_least(change, abs(work[WEIGHT, k, j] / raised - 1))
        if change < 1e-12:
            break


@piece
def _turn_axes(turned: np.ndarray, work: np.ndarray, axes: np.ndarray, run: int) -> None:
    """Turn each pair of axes in its plane, and the scatter with them, while variances are held."""
    n_components, d = work.shape[1:]
    for i in range(d):
        for j in range(i):
            along = across = 0.0
            for k in range(n_components):
                contrast = 1 / work[VARIANCE, k, j] - 1 / work[VARIANCE, k, i]
                along += contrast * (turned[run, k, i, i] - turned[run, k, j, j])
                across += contrast * 2 * turned[run, k, i, j]
            angle = math.atan2(across, along) / 2
            cos, sin = math.cos(angle), math.sin(angle)
            for c in range(d):
                _turn(axes, (run, 0, i, c), (run, 0, j, c), cos, sin)
            for k in range(n_components):
                for c in range(d):
                    _turn(turned, (run, k, i, c), (run, k, j, c), cos, sin)
                for c in range(d):
                    _turn(turned, (run, k, c, i), (run, k, c, j), cos, sin)


@piece
def _turn(
    array: np.ndarray, first: tuple[int, ...], second: tuple[int, ...], cos: float, sin: float
) -> None:
    a, b = array[first], array[second]
    array[first], array[second] = cos * a + sin * b, cos * b - sin * a
