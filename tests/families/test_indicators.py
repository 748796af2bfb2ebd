"""Columns of many levels skip the dense Gram, and must give what it would."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixtura as mx
from mixtura.families import indicators


@pytest.mark.filterwarnings("ignore::mixtura.FitWarning")
@pytest.mark.parametrize("gaps", [None, "x", "shop"])
def test_many_levels_fit_as_their_dense_indicators_do(rng, monkeypatch, gaps):
    shop, town, size = (rng.integers(count, size=700) for count in (20, 15, 3))
    x, z = rng.normal(size=(2, 700))
    y = rng.choice([-2, 2], 700) * x + np.sin(shop) + np.cos(town) + rng.normal(0, 0.3, 700)
    table = pd.DataFrame({"shop": shop, "x": x, "size": size, "town": town, "z": z})
    table = table.astype(dict.fromkeys(["shop", "size", "town"], "category"))
    if gaps:
        table.loc[::17, gaps] = np.nan
    settings = {"n_init": 2, "max_iter": 4, "random_state": 0, "standard_errors": False}
    sparse = mx.MixtureRegressor(2, gate="all", **settings).fit(table, y)
    monkeypatch.setattr(indicators, "FEWEST_LEVELS", 1000)
    dense = mx.MixtureRegressor(2, gate="all", **settings).fit(table, y)
    assert_allclose(sparse.coef_, dense.coef_, atol=1e-6)
    assert_allclose(sparse.gate_coef_, dense.gate_coef_, atol=1e-6)
    assert sparse.log_likelihood_ == pytest.approx(dense.log_likelihood_)
