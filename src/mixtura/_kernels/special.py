"""The gamma function and its relatives, on vectors of positive numbers up to 1e30.

Each moves its argument up by Γ(x + 1) = x Γ(x), to where Stirling's series is exact to rounding.
"""

import math

from mixtura._kernels.compile import piece
from mixtura._kernels.vector import Vector, fma, if_less, log

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
SHIFT = 8.0
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)  # B₂, B₄, …


@piece
def log1p(x: Vector) -> Vector:
    """log(1 + x), with what the sum loses to rounding put back."""
    rounded = 1.0 + x
    return log(rounded) + (x - (rounded - 1.0)) / rounded


@piece
def _series(x: Vector) -> tuple[Vector, Vector, Vector]:
    """log Γ(x) less Stirling's formula, and its first two derivatives, for x from `SHIFT` up."""
    inverse = 1.0 / x
    square = inverse * inverse
    value = slope = bend = square * 0.0
    for i in range(len(_BERNOULLI)):
        n = 2 * (len(_BERNOULLI) - i)
        number = _BERNOULLI[len(_BERNOULLI) - 1 - i]
        value = fma(value, square, number / (n * (n - 1)))
        slope = fma(slope, square, -number / n)
        bend = fma(bend, square, number)
    return value * inverse, slope * square, bend * square * inverse


@piece
def _skipped(x: Vector) -> tuple[Vector, Vector, Vector]:
    """x (x + 1) … (x + 7), and the first two derivatives of its logarithm."""
    # Factors from opposite ends pair up as q, q + 6, q + 10 and q + 12.
    q, dq = x * (x + 7.0), fma(x, 2.0, 7.0)
    product = q * (q + 6.0) * ((q + 10.0) * (q + 12.0))
    inverse = 1.0 / product
    first = fma(fma(fma(q, 4.0, 84.0), q, 504.0), q, 720.0) * inverse
    second = fma(fma(q, 12.0, 168.0), q, 504.0) * inverse
    return product, first * dq, fma((second - first * first) * dq, dq, first * 2.0)


@piece
def lgamma(x: Vector) -> Vector:
    far = x + SHIFT
    return (far - 0.5) * log(far) - far + LOG_ROOT_2PI + _series(far)[0] - log(_skipped(x)[0])


@piece
def digamma(x: Vector) -> Vector:
    far = x + SHIFT
    return log(far) - 0.5 / far + _series(far)[1] - _skipped(x)[1]


@piece
def stirling_error(x: Vector) -> tuple[Vector, Vector]:
    """log Γ(x) less (x - ½) log x - x + ½ log 2π, and its derivative. Large x loses no digits."""
    value, slope, _ = _series(x)
    log_x = log(x)
    return (
        if_less(x, SHIFT, lgamma(x) - (x - 0.5) * log_x + x - LOG_ROOT_2PI, value),
        if_less(x, SHIFT, digamma(x) - log_x + 0.5 / x, slope),
    )


@piece
def log_rising(a: Vector, n: Vector) -> tuple[Vector, Vector, Vector]:
    """log Γ(a + n) - log Γ(a) for n ≥ 0, and its first two derivatives in a.

    The large terms cancel on paper, so that a ≫ n loses no digits.
    """
    low, high = a + SHIFT, a + n + SHIFT
    series, series_low = _series(high), _series(low)
    skipped, skipped_low = _skipped(a + n), _skipped(a)
    growth, per_low, per_high = log1p(n * (1.0 / low)), 1.0 / low, 1.0 / high
    gap = n * per_low * per_high  # 1 / low - 1 / high
    value = fma(high - 0.5, growth, n * (log(low) - 1.0)) - log(skipped[0] / skipped_low[0])
    return (
        value + (series[0] - series_low[0]),
        fma(gap, 0.5, growth) + (series[1] - series_low[1]) - (skipped[1] - skipped_low[1]),
        gap * fma(per_low + per_high, -0.5, -1.0)
        + (series[2] - series_low[2])
        - (skipped[2] - skipped_low[2]),
    )
