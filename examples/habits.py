"""Simulate habits.csv, the survey of the manual's latent class analysis."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

N = 900
# The chance of a yes among the careful, the active and the indulgent.
ITEMS = {
    "cooks": (0.90, 0.55, 0.20),
    "eats_greens": (0.85, 0.70, 0.15),
    "sleeps_well": (0.80, 0.45, 0.30),
    "runs": (0.10, 0.85, 0.10),
    "plays_sport": (0.15, 0.80, 0.20),
    "cycles": (0.30, 0.75, 0.10),
    "smokes": (0.05, 0.15, 0.65),
    "drinks": (0.20, 0.70, 0.80),
}

rng = np.random.default_rng(0)
age, is_woman = rng.integers(18, 80, N), rng.random(N) < 0.5
odds = np.column_stack([np.zeros(N), -0.4 - 0.04 * (age - 48), -0.4 - 0.8 * is_woman])
kind = (rng.random((N, 1)) > softmax(odds, axis=1).cumsum(axis=1)).sum(axis=1)
answers = pd.DataFrame(
    {name: np.where(rng.random(N) < np.take(own, kind), "yes", "no") for name, own in ITEMS.items()}
)
table = answers.mask(rng.random(answers.shape) < 0.03).assign(
    age=age,
    sex=np.where(is_woman, "woman", "man"),
    pulse=rng.normal(np.take((70, 64, 76), kind), 8).round().astype(int),
    weight=(np.where(age < 35, 2400, 1100) * rng.lognormal(0, 0.3, N)).round().astype(int),
)
table.to_csv(Path(__file__).with_suffix(".csv"), index=False)
