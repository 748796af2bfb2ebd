"""The vector gamma functions, against SciPy and against exact sums."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from mixtura._kernels.compile import kernel
from mixtura._kernels.special import digamma, lgamma, log1p, log_rising, stirling_error
from mixtura._kernels.vector import LANES, load, store

pytestmark = pytest.mark.kernels


@kernel
def set_all(a, n, out):
    for i in range(0, len(a), LANES):
        x = load(a, (i,))
        found = (log1p(x), lgamma(x), digamma(x), *stirling_error(x), *log_rising(x, load(n, (i,))))
        for j in range(len(found)):
            store(out, (j, i), found[j])


def evaluate(a, n):
    out = np.empty((8, len(a)))
    set_all(a, np.full(len(a), float(n)), out)
    return out


def test_functions_of_one_number():
    x = np.geomspace(1e-20, 1e20, 40 * LANES)
    found = evaluate(x, 0)
    assert_allclose(found[0], np.log1p(x), rtol=1e-15)
    assert_allclose(found[1], special.gammaln(x), rtol=1e-14, atol=2e-14)
    assert_allclose(found[2], special.digamma(x), rtol=1e-14, atol=1e-14)
    small, large = x < 100, x > 1e4
    formula = (x - 0.5) * np.log(x) - x + 0.5 * np.log(2 * np.pi)
    assert_allclose(found[3, small], (special.gammaln(x) - formula)[small], atol=1e-12)
    assert_allclose(found[3:5, large], [1 / (12 * x[large]), -1 / (12 * x[large] ** 2)], rtol=1e-8)


@pytest.mark.parametrize("n", [0, 1, 7, 300])
def test_rising_factorials_keep_their_digits(n):
    a = np.geomspace(1e-6, 1e12, 20 * LANES)
    value, slope, bend = evaluate(a, n)[5:]
    factors = a + np.arange(n)[:, None]
    assert_allclose(value, np.log(factors).sum(axis=0), rtol=1e-14, atol=1e-14)
    assert_allclose(a * slope, (a / factors).sum(axis=0), rtol=1e-13, atol=1e-14)
    assert_allclose(a * a * bend, -((a / factors) ** 2).sum(axis=0), rtol=1e-13, atol=1e-13)
