"""The ways in which a target may be modelled: on which scale, and with which responses."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.quirks import Quirks
from mixtura.families.formula import Part

SMALL_COUNT = 60  # whole numbers with a larger median are measurements
MARGIN = 0.1  # of the targets' range on a log scale, by which a prediction may pass it
SKEWED = 1.5  # how much further one tail reaches than the other, or than a normal one


@dataclass(frozen=True)
class TargetScale:
    """y as it is, its logarithm, or asinh(y / unit), which is like that but takes 0 and less."""

    function: str = ""
    unit: float = 1.0
    reach: tuple[float, ...] = (-700.0, 700.0)  # beyond which no prediction goes, on this scale

    @classmethod
    def of(cls, outcome: Part | None) -> "TargetScale":
        match outcome:
            case Part("asinh", (Part("/", (_, float() as unit)),), (("reach", tuple() as reach),)):
                return cls("asinh", unit, reach)
            case Part("log", _, (("reach", tuple() as reach),)):
                return cls("log", 1.0, reach)
        return cls()

    def reaching(self, low: float, high: float) -> "TargetScale":
        """A law that runs off beyond its own rows would be blown up by the exponential."""
        ends = self(np.array([low, high]))
        return replace(
            self, reach=tuple((ends + MARGIN * np.ptp(ends) * np.array([-1, 1])).tolist())
        )

    def part(self, name: str) -> Part | None:
        """As the left side of a formula."""
        column, options = Part.column(name), (("reach", self.reach),)
        if self.function == "asinh":
            ratio = Part("/", (column, self.unit))
            return Part("asinh", (ratio,), options, f"asinh({name} / {self.unit:.3g})")
        return Part("log", (column,), options, f"log({name})") if self.function else None

    def __call__(self, y: np.ndarray) -> np.ndarray:
        if not self.function:
            return y
        return (np.log if self.function == "log" else np.arcsinh)(y / self.unit)

    def inverse(self, z: np.ndarray) -> np.ndarray:
        if not self.function:
            return z
        return self.unit * (np.exp if self.function == "log" else np.sinh)(
            z.clip(min(self.reach), max(self.reach))
        )

    def log_slope(self, y: np.ndarray) -> np.ndarray:
        if self.function == "asinh":
            return -np.log(np.hypot(y, self.unit))
        return -np.log(y) if self.function else np.zeros(len(y))

    def applied(self, block: Block) -> Block:
        return replace(block, y=self(block.y)) if self.function and block.y is not None else block


@dataclass(frozen=True, eq=False)
class Outcome:
    """One way, with the target of the pool as that way has it."""

    responses: tuple[str, ...]  # the plainest first
    y: np.ndarray  # (n,) on the scale
    linked: np.ndarray  # about what the predictor would be, to choose terms by
    scale: TargetScale = TargetScale()
    log_slope: np.ndarray | None = None  # to the user's units, for a measurement

    @property
    def is_measured(self) -> bool:
        return self.log_slope is not None


def outcomes(pool: Block, data: Dataset, n_classes: int) -> list[Outcome]:
    assert pool.y is not None
    assert data.totals.y is not None
    y, lowest = pool.y, data.totals.y.low[0]
    if n_classes:
        return [Outcome(("binomial",), y, _class_scores(pool, n_classes))]
    if pool.trials is not None:
        return [Outcome(("binomial", "beta_binomial"), y, logit((y + 0.5) / (pool.trials + 1)))]
    is_count, found = lowest >= 0 and not data.reduce(_fractions), []
    if pool.offset is not None and not is_count and lowest > 0:
        return [Outcome(("gamma",), y, np.log(y) - pool.offset)]
    if pool.offset is not None or (is_count and np.median(y) <= SMALL_COUNT):
        linked = np.log(np.abs(y) + 0.5) - (0 if pool.offset is None else pool.offset)
        found.append(Outcome(("poisson", "negative_binomial"), y, linked))
        if pool.offset is not None:
            return found
    y = _spread_out(y, positive=lowest > 0)
    for plain in _scales(y, positive=lowest > 0):
        scale = plain.reaching(y.min(), y.max())
        found.append(
            Outcome(("gaussian", "student"), scale(y), scale(y), scale, scale.log_slope(y))
        )
    return found


def exact(pool: Block) -> Outcome:
    """For a target that has no noise to speak of."""
    assert pool.y is not None
    return Outcome(("gaussian",), pool.y, pool.y, TargetScale(), np.zeros(len(pool)))


def _fractions(block: Block) -> int:
    assert block.y is not None
    return int(np.count_nonzero(block.y % 1))


def _class_scores(pool: Block, n_classes: int) -> np.ndarray:
    """The classes, placed along the direction in which the columns' ranks part them most."""
    assert pool.y is not None
    codes = pool.y.astype(np.intp)
    if n_classes == 2:
        return pool.y
    ranks = np.argsort(np.argsort(pool.x, axis=1, kind="stable"), axis=1) / len(pool) - 0.5
    sizes = np.maximum(np.bincount(codes, minlength=n_classes), 1)
    sums = np.array([np.bincount(codes, line, n_classes) for line in ranks]) / np.sqrt(sizes)
    _, strengths, directions = np.linalg.svd(sums, full_matrices=False)
    return (strengths @ directions / np.sqrt(sizes))[codes]


def _spread_out(y: np.ndarray, *, positive: bool) -> np.ndarray:
    """Each value over what it may have been, so that no component can sit on ties."""
    rng, spread = np.random.default_rng(0), np.ptp(np.quantile(y, [0.1, 0.9])) or np.ptp(y)
    values = np.unique(y)
    quirks = Quirks.of(y) if len(values) > 12 else Quirks(float(np.diff(values).min()))
    width = np.where(np.isin(y, quirks.round_numbers), quirks.round_step, quirks.step)
    width = np.where(np.isin(y, quirks.heaps), np.maximum(width, spread / 20), width)
    width = np.maximum(width, 1e-4 * spread)
    return y + (np.minimum(width, y) if positive else width) * (rng.random(len(y)) - 0.5)


def _scales(y: np.ndarray, *, positive: bool) -> list[TargetScale]:
    least, low, middle, high, most = np.quantile(y, [0.02, 0.25, 0.5, 0.75, 0.98])
    if positive:
        return [TargetScale(), TargetScale("log")] if most > SKEWED * least else [TargetScale()]
    is_long = max(most - middle, middle - least) > SKEWED * 1.52 * (high - low)
    unit = np.median(np.abs(y)) / 2
    return (
        [TargetScale(), TargetScale("asinh", float(unit))] if is_long and unit else [TargetScale()]
    )
