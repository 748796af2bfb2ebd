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
    array, split = dense(array), array.ndim - trailing
    if split == 1:
        return array
    shape = array.shape
    return array.reshape((-1 if array.size else math.prod(shape[:split]), *shape[split:]))


def pack(
    x: np.ndarray,
    columns: np.ndarray | None = None,
    center: np.ndarray | None = None,
    scale: np.ndarray | None = None,
) -> np.ndarray:
    """Tiles of ``(x[columns] - center) / scale``, for x of shape (d, n)."""
    columns = np.arange(len(x)) if columns is None else columns
    x = x.view() if x.flags.forc and x.flags.aligned else x.copy(order="K")
    x.flags.writeable = False
    center = np.zeros(len(columns)) if center is None else dense(center)
    scale = np.ones(len(columns)) if scale is None else dense(scale)
    return tiles.pack(x, np.array(columns, dtype=np.intp), center, scale)
