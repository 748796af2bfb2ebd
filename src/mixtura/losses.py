"""Loss functions, each applied to every element of its argument.

Those for classification take the margin z = t·f(x), with the label t either -1 or +1, and all but
`misclassification` are 1 at z = 0. Those for regression take the residual.
"""

import numpy as np
from numpy.typing import ArrayLike

__all__ = ["absolute", "cross_entropy", "exponential", "hinge", "misclassification", "squared"]


def exponential(margin: ArrayLike) -> np.ndarray:
    """exp(-z), which AdaBoost minimises. Infinite below about -709."""
    with np.errstate(over="ignore"):
        return np.exp(-_floats(margin))


def cross_entropy(margin: ArrayLike) -> np.ndarray:
    """log₂(1 + exp(-z)): the loss of logistic regression, rescaled to pass through (0, 1)."""
    with np.errstate(invalid="ignore"):  # NaN in, NaN out, as for the others
        return np.logaddexp(0.0, -_floats(margin)) / np.log(2)


def hinge(margin: ArrayLike) -> np.ndarray:
    """max(0, 1 - z), the loss of a support vector machine."""
    return np.maximum(0.0, 1 - _floats(margin))


def misclassification(margin: ArrayLike) -> np.ndarray:
    """1 where z < 0, and 0 elsewhere."""
    return np.heaviside(-_floats(margin), 0.0)


def squared(residual: ArrayLike) -> np.ndarray:
    """r², which the mean minimises."""
    return np.square(_floats(residual))


def absolute(residual: ArrayLike) -> np.ndarray:
    """|r|, which the median minimises."""
    return np.abs(_floats(residual))


def _floats(values: ArrayLike) -> np.ndarray:
    return np.asarray(values, dtype=np.float64)
