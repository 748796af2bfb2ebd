"""The ways in which a target may be modelled: on which scale, and with which responses."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.quirks import MOST_LEVELS, Quirks
from mixtura.families.formula import Part
from mixtura.groups.laws.units import standardised

SMALL_COUNT = 60  # whole numbers with a larger median are measurements
SLIGHT_HEAP, FEWEST_LAWFUL = 0.03, 20  # of the rows on a heap, and the rows beside it
MOST_CLASSES = 8  # that have a say in the choice of terms
MARGIN = 0.1  # of the targets' range on a log scale, by which a prediction may pass it
EXACT = 1e-4  # of the target's spread: no value is taken as more exact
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
        margin = min(MARGIN * np.ptp(ends), np.log(2))
        return replace(self, reach=tuple((ends + margin * np.array([-1, 1])).tolist()))

    def is_at_its_reach(self, y: np.ndarray) -> np.ndarray:
        low, high = min(self.reach), max(self.reach)
        slack = min(MARGIN * (high - low), np.log(2)) / 2
        return np.abs(self(y) - (low + high) / 2) > (high - low) / 2 - slack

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
    y: np.ndarray  # (n,) on the scale, and standardised if it is a measurement
    linked: np.ndarray  # about what the predictor would be, to choose terms by
    scale: TargetScale = TargetScale()
    log_slope: np.ndarray | None = None  # to the user's units, for a measurement
    heaped: np.ndarray | None = None  # (n,) the rows that show no law, such as those that are 0
    further: tuple[np.ndarray, ...] = ()  # each next class against the rarer ones, or else NaN
    given: np.ndarray | None = None  # y before it was standardised, if it was

    @property
    def is_inflated(self) -> bool:
        return self.heaped is not None and not self.is_measured

    def lawful(self, rows: np.ndarray) -> np.ndarray:
        """Which of these rows are on no heap."""
        return np.ones(len(rows), bool) if self.heaped is None else ~self.heaped[rows]

    @property
    def is_measured(self) -> bool:
        return self.log_slope is not None


def outcomes(pool: Block, data: Dataset, n_classes: int) -> list[Outcome]:
    assert pool.y is not None
    assert data.totals.y is not None
    y, lowest = pool.y, data.totals.y.low[0]
    if n_classes:
        commonest = np.argsort(-np.bincount(y.astype(np.intp)), kind="stable")[:MOST_CLASSES]
        is_class = y == commonest[:, None]
        each = np.where(is_class.cumsum(axis=0) > is_class, np.nan, is_class)[: n_classes - 1]
        return [Outcome(("binomial",), y, each[0], further=tuple(each[1:]))]
    if pool.trials is not None:
        return [Outcome(("binomial", "beta_binomial"), y, logit((y + 0.5) / (pool.trials + 1)))]
    is_count, found = lowest >= 0 and not data.reduce(_fractions), []
    if pool.offset is not None and not is_count and lowest > 0:
        return [Outcome(("gamma",), y, np.log(y) - pool.offset)]
    if pool.offset is not None or (is_count and np.median(y) <= SMALL_COUNT):
        linked = np.log(np.abs(y) + 0.5) - (0 if pool.offset is None else pool.offset)
        found.append(Outcome(("poisson", "negative_binomial"), y, linked))
        if is_count and (heaped := _as_heap(y == 0)) is not None:
            found.append(replace(found[0], heaped=heaped))
        if pool.offset is not None:
            return found
    values = np.unique(y)
    quirks = Quirks.of(y) if len(values) > MOST_LEVELS else Quirks(float(np.diff(values).min()))
    heaped, y = _as_heap(np.isin(y, quirks.heaps)), _spread_out(y, quirks, positive=lowest > 0)
    for plain in _scales(pool.y if heaped is None else pool.y[~heaped], lowest):
        scale = plain.reaching(y.min(), y.max())
        z, unit = standardised(given := scale(y))
        log_slope = scale.log_slope(y) - np.log(unit)
        found.append(Outcome(("gaussian", "student"), z, z, scale, log_slope, heaped, given=given))
    return found


def _as_heap(is_in: np.ndarray) -> np.ndarray | None:
    """Unless it is slight, or leaves too little."""
    return is_in if is_in.mean() > SLIGHT_HEAP and (~is_in).sum() >= FEWEST_LAWFUL else None


def exact(pool: Block) -> Outcome:
    """For a target that has no noise to speak of."""
    assert pool.y is not None
    return Outcome(("gaussian",), pool.y, pool.y, TargetScale(), np.zeros(len(pool)))


def _fractions(block: Block) -> int:
    assert block.y is not None
    return int(np.count_nonzero(block.y % 1))


def _spread_out(y: np.ndarray, quirks: Quirks, *, positive: bool) -> np.ndarray:
    """Each value over what it may have been, so that no component can sit on ties."""
    rng, spread = np.random.default_rng(0), np.ptp(np.quantile(y, [0.1, 0.9])) or np.ptp(y)
    width = np.where(np.isin(y, quirks.round_numbers), quirks.round_step, quirks.step)
    for heap in quirks.heaps:
        room = np.quantile(np.abs(y[y != heap] - heap), 0.02)
        width[y == heap] = max(quirks.step, min(spread / 20, room))
    # Flat noise that is all of a law's noise would buy components of its own.
    is_flat = (width > EXACT * spread) & ~np.isin(y, quirks.heaps)
    width = np.maximum(width, EXACT * spread)
    noise = np.where(is_flat, rng.random(len(y)) - 0.5, rng.normal(0, 0.28, len(y)).clip(-0.9, 0.9))
    return y + (np.minimum(width, y) if positive else width) * noise


def _scales(y: np.ndarray, lowest: float) -> list[TargetScale]:
    """For the values that are on no heap, of a target that goes down to `lowest`."""
    least, low, middle, high, most = np.quantile(y, [0.02, 0.25, 0.5, 0.75, 0.98])
    if lowest > 0:
        return [TargetScale(), TargetScale("log")] if most > SKEWED * least else [TargetScale()]
    if lowest == 0 < least:  # amounts, of which some are 0
        return [TargetScale(), TargetScale("asinh", float(least))]
    is_long = max(most - middle, middle - least) > SKEWED * 1.52 * (high - low)
    unit = np.median(np.abs(y)) / 2
    return (
        [TargetScale(), TargetScale("asinh", float(unit))] if is_long and unit else [TargetScale()]
    )
