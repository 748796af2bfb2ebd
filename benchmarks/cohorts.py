"""Simulated subjects, each measured at several times."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Cohort(NamedTuple):
    """Each class has a curve: its intercept, slope and bend, for times from 0 to 5."""

    curves: tuple[tuple[float, float, float], ...] = ((10, 1, 0),)
    sds: tuple[float, ...] = (1.0, 0.0)  # of the subjects' own intercepts, slopes and bends
    visits: int = 6
    uneven: bool = False  # visits are at any time, and subjects drop out
    effects: str = "normal"
    noise: str = "normal"
    covariates: bool = False

    def draw(self, n_subjects: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
        """The table, and each row's class."""
        rng = np.random.default_rng([seed, n_subjects])
        sizes = rng.integers(2 if self.uneven else self.visits, self.visits + 1, n_subjects)
        who = np.arange(n_subjects).repeat(sizes)
        visit = np.arange(len(who)) - (np.cumsum(sizes) - sizes)[who]
        t = visit * 5 / (self.visits - 1) + self.uneven * rng.uniform(-0.4, 0.4, len(who))
        kind = rng.permutation(np.arange(n_subjects) % len(self.curves))
        own = np.array(self.curves, float)[kind]
        own[:, : len(self.sds)] += self.sds * _DRAWS[self.effects](rng, (n_subjects, len(self.sds)))
        y = np.vecdot(own[who], t[:, None] ** np.arange(3)) + 0.7 * self._noise(rng, who, t)
        table = pd.DataFrame({"subject": who, "t": t})
        if self.covariates:
            treated, dose = rng.random(n_subjects) < 0.5, rng.normal(size=len(who))
            y += (2 + 0.5 * t) * treated[who] + dose
            age = rng.normal(50, 10, n_subjects)
            table = table.assign(arm=np.where(treated, "B", "A")[who], dose=dose, age=age[who])
        return table.assign(y=np.exp(y / 4) if self.noise == "log" else y), kind[who]

    def _noise(self, rng: np.random.Generator, who: np.ndarray, t: np.ndarray) -> np.ndarray:
        noise = _DRAWS.get(self.noise, _DRAWS["normal"])(rng, who.shape)
        if self.noise == "serial":
            for row in np.flatnonzero(np.diff(who) == 0) + 1:
                noise[row] = 0.7 * (noise[row - 1] + noise[row])
        scales = {"widening": 0.5 + t / 2, "personal": rng.lognormal(0, 0.5, who[-1] + 1)[who]}
        return noise * scales.get(self.noise, 1)


_DRAWS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.gamma(2, size=shape) / 2**0.5,
    "heavy": lambda rng, shape: rng.standard_t(3, shape) / 1.4,
    "even": lambda rng, shape: rng.uniform(-1.7, 1.7, shape),
}
SLOPES = (1.0, 0.4)

SINGLE = {
    "random intercepts": Cohort(sds=(2.0, 0.0)),
    "random slopes": Cohort(sds=SLOPES),
    "random slopes, uneven visits": Cohort(sds=SLOPES, visits=8, uneven=True),
    "random slopes, three visits": Cohort(sds=(2.0, 1.0), visits=3),
    "random slopes, twenty visits": Cohort(sds=SLOPES, visits=20),
    "random bends": Cohort(((10, 2, -0.3),), (1.0, 0.5, 0.15), visits=8),
    "covariates": Cohort(sds=SLOPES, covariates=True),
    "skewed effects": Cohort(sds=(2.0, 0.5), effects="skewed"),
    "heavy-tailed effects": Cohort(sds=(2.0, 0.5), effects="heavy"),
    "uniform effects": Cohort(sds=(2.0, 0.5), effects="even"),
    "heavy-tailed noise": Cohort(sds=SLOPES, noise="heavy"),
    "serial noise": Cohort(sds=SLOPES, noise="serial"),
    "widening noise": Cohort(sds=SLOPES, noise="widening"),
    "noise of each subject's own size": Cohort(sds=SLOPES, noise="personal"),
    "exponential growth": Cohort(sds=SLOPES, noise="log"),
}
PLANTED = {
    "rising and falling": Cohort(((10, 1, 0), (10, -1, 0)), (1.5, 0.0)),
    "crossing, with random slopes": Cohort(((7.5, 1, 0), (12.5, -1, 0)), (1.5, 0.3)),
    "two levels": Cohort(((10, 1, 0), (16, 1, 0)), (1.0, 0.2)),
    "flat, rising and arched": Cohort(((10, 0, 0), (10, 2, 0), (10, 3, -0.6)), (1.0, 0.2), 8, True),
    "three slopes, with covariates": Cohort(
        ((10, -1.5, 0), (10, 0, 0), (10, 1.5, 0)), (1.5, 0.2), covariates=True
    ),
    "a fifth decline": Cohort(((10, 0, 0),) * 4 + ((10, 0, -0.3),), (2.0, 0.15)),
    "four lines without effects": Cohort(
        ((8, 0, 0), (8, 1, 0), (13, -1, 0), (13, 0, 0)), (0.0, 0.0)
    ),
}
