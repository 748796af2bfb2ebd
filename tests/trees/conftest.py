import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def messy():
    """Make a frame with ties, levels and missing cells, and a numeric target that depends on it."""

    def make(seed, n=120):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(
            {
                "size": rng.normal(size=n),
                "count": rng.integers(0, 5, n).astype(float),
                "colour": rng.choice(list("abcde"), n),
                "flag": rng.integers(0, 2, n).astype(float),
            }
        )
        y = X["size"] + X["count"] / 2 + X["colour"].isin(["a", "d"]) + rng.normal(size=n)
        return X.mask(rng.random(X.shape) < [0.1, 0, 0.1, 0]), y.round().to_numpy()

    return make
