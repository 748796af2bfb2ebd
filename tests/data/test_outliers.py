"""Wild values are named with their row and column, and long tails are left alone."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator

from mixtura._threads import Workers
from mixtura.data.dataset import Dataset
from mixtura.data.outliers import wild_values
from mixtura.data.rows import Rows
from mixtura.estimators.inputs import learn_columns


def findings(X, **vectors):
    holder = BaseEstimator()
    rows = Rows.of(learn_columns(holder, X), **vectors)
    blocks = rows.source(Workers(1), 100)
    return wild_values(Dataset.scan(holder.schema_, blocks, rows.labels, allow_nan=True))


@pytest.mark.parametrize("n", [12, 300, 9000])
def test_a_slip_is_named_wherever_it_lies(rng, n):
    X = pd.DataFrame(rng.uniform(40, 90, (n, 2)), columns=["age", "pulse"])
    X.loc[n - 2, "pulse"], X.loc[1, "pulse"] = 999, np.nan
    [finding] = findings(X)
    assert (finding.kind, finding.column, finding.rows) == ("outlier", "pulse", (n - 2,))
    assert f"999 in row {n - 2}," in finding


def test_codes_at_both_ends_do_not_hide_each_other(rng):
    y = rng.integers(1, 6, 6000).astype(float)
    y[100::40], y[7] = 99, -999
    [finding] = findings(rng.normal(size=(6000, 1)), y=y)
    assert finding.rows == (7, 100)
    assert "147 more rows, while all the others lie from 1 to 5" in finding


def test_tails_and_remote_groups_are_not_wild(rng):
    remote = np.r_[rng.normal(size=980), rng.normal(100, 1, 20)]
    X = np.c_[remote, rng.lognormal(size=1000), rng.poisson(0.01, 1000), rng.standard_t(4, 1000)]
    assert findings(X) == []
