import gc
import os

# Tests run on every core, where the idle threads of BLAS would spin. NumPy reads this as it loads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pytest

gc.set_threshold(100_000)  # as the command does: thousands of collected tests are no garbage


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def blobs(rng):
    """Two clusters of 100 rows, and their labels."""
    labels = np.repeat([0, 1], 100)
    return rng.normal(size=(200, 2)) + 4 * labels[:, None], labels
