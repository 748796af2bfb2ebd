"""Handing arrays to kernels. Each layout or flag that they meet costs another compilation."""

import math

import numpy as np

from mixtura._kernels import tiles

NOTHING = np.empty(0)  # for a kernel's optional vector
_FLOAT = np.dtype(float)


def dense(array: np.ndarray) -> np.ndarray:
    """Contiguous, writable float64: the array itself where it already is."""
    if array.dtype == _FLOAT and array.flags.carray:
        return array
    return np.array(array, dtype=_FLOAT, order="C")


def lines(array: np.ndarray, trailing: int = 1) -> np.ndarray:
    """The array with its leading axes, runs and components, merged into one."""
    if not (array.dtype is _FLOAT and array.flags.carray):  # most often it is, and this is hot
        array = dense(array)
    shape, split = array.shape, array.ndim - trailing
    return array if split == 1 else array.reshape((math.prod(shape[:split]),) + shape[split:])  # noqa: RUF005


def flat(x: np.ndarray) -> tuple[np.ndarray, int, int]:
    """The read-only cells of x (d, n) as they lie, and the steps to the next column and row."""
    x = x if x.flags.forc and x.flags.aligned else x.copy(order="K")
    cells = x.astype(_FLOAT, copy=False).ravel(order="K")[:]
    cells.flags.writeable = False
    return (cells, x.shape[1], 1) if x.flags.c_contiguous else (cells, 1, len(x))


def pack(
    x: np.ndarray,
    columns: np.ndarray | None = None,
    center: np.ndarray | None = None,
    scale: np.ndarray | None = None,
) -> np.ndarray:
    """Tiles of ``(x[columns] - center) / scale``, for x of shape (d, n)."""
    columns = np.arange(len(x)) if columns is None else columns
    cells, across, step = flat(x)
    origin = np.arange(len(x))[np.asarray(columns, np.intp)] * across  # indexing checks the bounds
    center = np.zeros(len(columns)) if center is None else dense(center)
    factor = np.ones(len(columns)) if scale is None else 1 / dense(scale)
    return tiles.pack(cells, x.shape[1], step, origin, center, factor)
