"""Seeds. Unlike in scikit-learn, None draws fresh entropy and leaves NumPy's global state alone."""

import numpy as np

Seed = int | np.random.RandomState | np.random.Generator | None


def generator(seed: Seed) -> np.random.Generator:
    if isinstance(seed, np.random.RandomState):
        seed = seed.randint(2**31)
    return np.random.default_rng(seed)
