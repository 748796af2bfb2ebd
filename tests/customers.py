"""A made-up office table with three groups, and one fit of it that the finder's tests share."""

from functools import cache

import numpy as np
import pandas as pd

import mixtura as mx

SETTINGS = {"describe": ["left"], "n_jobs": 1}


def customers():
    """The table, and each row's group. The smallest loses money, and most of it leaves."""
    rng = np.random.default_rng(0)
    group = rng.permutation(np.repeat([0, 1, 2], [150, 90, 60]))
    n = len(group)
    table = {
        "customer_id": 10_000 + np.arange(n),
        "joined": pd.date_range("2020-01-01", periods=n),
        "remark": [f"called us about order {i} again" for i in range(n)],
        "country": "NL",
        "tenure": rng.normal(np.take([40, 60, 12], group), 3).round(1),
        "spend": rng.normal(np.take([200, 400, 300], group), 20).round(2),
        "profit": rng.normal(np.take([30, 50, -40], group), 12).round(2),
        "plan": np.where(rng.random(n) < np.take([0.2, 0.1, 0.95], group), "monthly", "yearly"),
        "left": np.where(rng.random(n) < np.take([0.1, 0.1, 0.7], group), "yes", "no"),
    }
    return pd.DataFrame(table), group


@cache
def found():
    return mx.find_groups(customers()[0], **SETTINGS)
