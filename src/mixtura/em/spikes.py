"""Telling real components from spikes.

Where a variance can shrink to nothing, the likelihood has no upper bound, and its highest maxima
are components that sit on a few rows. Narrowness alone does not give them away, since real
components can be narrower. What does is how few distinct rows carry them.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import NamedTuple

import numpy as np

from mixtura import _nested
from mixtura.em.climb import Run
from mixtura.em.model import Pair, Prepared
from mixtura.em.search_rows import Sample, SampleBlock
from mixtura.em.stacking import stacking
from mixtura.families.measures import Measures, Spread

# A standard deviation is narrow below this share of the typical one, or below the second over its
# degrees of freedom: the fewer the rows, the more easily they lie close by chance.
NARROW, NARROW_FOR_ONE = 0.12, 0.7
CLUMP_ROWS = 5  # times the rows that an exact fit takes: chance lines up no more than that
# With many coefficients, a component of up to this many times those rows can pick them out of mere
# noise so as to be this much tighter than the rest.
PICKED_ROWS, TIGHT = 3, 0.35
MINGLED = 0.8  # one with a lower mean responsibility for its own rows can pick up to CLUMP_ROWS
# A component at a floor is real if this share of its rows have these log odds for it,
# beyond those that it owes to the floor.
CLEAR, CLEAR_ODDS = 0.8, 5
ONE_STEP = 6  # the log odds between two components at a rounding floor, on neighbouring values
PLAUSIBLE_SD = 0.05  # of a column's, for ranking fits that all have spikes


class Standing(IntEnum):
    SOUND = 0
    EXACT = 1  # no variance, on more rows than chance or rounding could line up
    SMALL = 2  # few rows, but far from all the others
    THIN = 3  # too few rows for its parameters
    CLUMP = 4  # a few rows that happen to lie close, among those of other components
    COLLAPSED = 5  # no variance, on a few rows or on tied values


class Verdict(NamedTuple):
    """On one run's K components."""

    kinds: np.ndarray
    rows: np.ndarray  # distinct rows that carry each
    excess: float = 0.0  # the log-likelihood that the spikes owe to being implausibly narrow
    sound: bool = True  # no component is a spike


@dataclass
class Judged:
    run: Run
    verdict: Verdict

    @property
    def rank(self) -> tuple[bool, float]:
        """A sort key, best first: any sound fit beats any with a spike."""
        value = self.run.value
        return not (self.verdict.sound and value > -np.inf), self.verdict.excess - value

    def is_near(self, other: "Judged", margin: float) -> bool:
        """Whether the two may be taken for one maximum."""
        near = abs(self.run.value - other.run.value) < margin
        return near and self.verdict.sound == other.verdict.sound


def judge(sample: Sample, runs: list[Run], all_rows: np.ndarray | None = None) -> list[Verdict]:
    """`all_rows` is each component's size in the whole table, for runs that were fitted to it."""
    params = _nested.stack([run.params for run in runs])
    measures = sample.measures
    with np.errstate(all="ignore"):
        rows, weight, isolated, own = sample.objective.sweep(
            partial(_support, sample), params, sample.parts
        )
        if measures is None:
            return _all_sound(rows)
        spread: Spread = stacking(sample.model.family).spread(params.components)
        if rows.min() > _few(measures) and not spread.at_floor.any():
            return _all_sound(rows if all_rows is None else np.maximum(rows, all_rows))
        open_weight, at_floor = weight[..., None] * ~spread.at_floor, spread.at_floor.any(axis=-1)
        typical = np.sqrt((open_weight * spread.sd**2).sum(axis=-2) / open_weight.sum(axis=-2))
        exact = at_floor & (rows >= _ample(measures))
        if exact.any():
            exact = _exact(sample, params, spread, typical, weight, exact)
        if all_rows is not None:
            rows = np.where(at_floor, rows, np.maximum(rows, all_rows))
        narrow = np.maximum(NARROW, NARROW_FOR_ONE / np.maximum(rows - measures.exact_rows + 1, 1))
        thin = (rows < measures.least_rows + 0.5) & (rows.shape[-1] > 1)
        relative = spread.sd / typical[:, None]
        clump = (rows < CLUMP_ROWS * measures.exact_rows) & (relative.min(axis=-1) < narrow)
        tight = np.log(relative).mean(axis=-1) < np.log(TIGHT)
        picked = np.where(own < MINGLED * weight, CLUMP_ROWS, PICKED_ROWS)
        clump |= (rows < picked * measures.exact_rows) & tight
        # With hardly more rows than an exact fit takes, a component sets itself apart.
        enough = max(measures.exact_rows + 0.5, 1.5 * measures.exact_rows - 0.5)
        remote = (isolated > 0.9 * weight) & (rows > enough)
        cases = {
            Standing.EXACT: exact,
            Standing.COLLAPSED: at_floor,
            Standing.SMALL: thin & remote,
            Standing.SOUND: remote,
            Standing.THIN: thin,
            Standing.CLUMP: clump,
        }
        kinds = np.zeros(rows.shape, dtype=int)
        for kind, holds in reversed(cases.items()):  # the first that holds is left
            kinds[holds] = kind
        narrowness = np.log(np.maximum(PLAUSIBLE_SD / spread.sd, 1)).sum(axis=-1)
        spikes = kinds >= Standing.THIN
        excess = np.fmax((weight * narrowness * spikes).sum(axis=-1), 0).clip(max=1e300)
    return list(map(Verdict, kinds, rows, excess.tolist(), (spikes.sum(axis=-1) == 0).tolist()))


def _all_sound(rows: np.ndarray) -> list[Verdict]:
    return list(map(Verdict, np.zeros(rows.shape, int), rows))


def _few(measures: Measures) -> int:
    """With more distinct rows than this, only a floor can make a component a spike."""
    return max(CLUMP_ROWS * measures.exact_rows, measures.least_rows + 1)


def _ample(measures: Measures) -> int:
    """The rows that a component with no variance needs, to be real."""
    return max(10, 3 * measures.exact_rows)


@np.errstate(all="ignore")
def _support(sample: Sample, params: Pair, part: SampleBlock) -> tuple[np.ndarray, ...]:
    """Each component's distinct rows, its weight, the weight that no other could explain, and its
    weight times its responsibility.

    The last two matter only for components of few rows, and are left out without any.
    """
    block, measures = part.block, sample.measures
    resp, weights = sample.model.posteriors(params, block)[1], _weights(block)
    if block.groups is not None:
        rows = resp @ block.groups.sizes
    else:
        # A value that many rows share counts once, and in full if a whole row's worth is here.
        copies = np.maximum(
            weights / (max(1, sample.weights.min()) if sample.complete else sample.unit), 1
        )
        counted = resp if copies.max() == 1 else np.minimum(resp * copies, 1)
        rows = counted @ np.ones(len(weights))
    weight = isolated = own = resp @ weights
    if measures is not None and rows.min() <= _few(measures):
        apart = min(15 + 5 * len(measures.labels), 600)  # in log odds
        rivals = (resp > np.exp(-apart)).sum(axis=-2, dtype=np.uint16)
        isolated = (resp @ ((rivals == 1) * weights)[..., None])[..., 0]
        own = np.square(resp, out=resp) @ weights
    return rows, weight, isolated, own


def _exact(
    sample: Sample,
    params: Pair,
    spread: Spread,
    typical: np.ndarray,
    weight: np.ndarray,
    ample: np.ndarray,
) -> np.ndarray:
    """Which of the components that are at a floor on `ample` rows are real."""
    measures = sample.measures
    assert measures is not None
    # Rows with a gap say nothing of the variance there.
    seen = sample.objective.sweep(partial(_witnesses, sample, measures), params, sample.parts)
    ample = ample & (np.where(spread.at_floor, seen, np.inf).min(axis=-1) >= _ample(measures))
    rounded = (spread.at_floor & measures.rounded).any(axis=-1)
    share = weight / weight.sum(axis=-1, keepdims=True)
    exact = ample & ~rounded & _beyond_rounding(measures, spread, share)
    if (ample & ~exact).any():
        exact |= ample & _clear(sample, params, spread, typical, weight)
    return exact


@np.errstate(all="ignore")
def _witnesses(sample: Sample, measures: Measures, params: Pair, part: SampleBlock) -> np.ndarray:
    """Each component's rows that show each measured coordinate."""
    seen, groups = measures.seen[:, part.rows].astype(float), part.block.groups
    seen = seen if groups is None else groups.sum(seen)
    return sample.model.posteriors(params, part.block)[1] @ seen.T


def _clear(
    sample: Sample, params: Pair, spread: Spread, typical: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """Whether a component's rows would be its own even without what a floor adds to their odds.

    Then it is a real group that happens to be constant in a column, not a heap on one value.
    """
    narrowness = np.fmax(np.log(typical[:, None] / spread.sd), 0)
    rivalled = spread.at_floor.sum(axis=-2, keepdims=True) > 1
    assert sample.measures is not None
    between = np.where(rivalled, np.where(sample.measures.rounded, ONE_STEP, np.inf), 0)
    owed = np.where(spread.at_floor, narrowness + between, 0).sum(axis=-1)
    stack = params, np.exp(-owed - CLEAR_ODDS)
    return (
        sample.objective.sweep(partial(_unrivalled, sample), stack, sample.parts) > CLEAR * weight
    )


@np.errstate(all="ignore")
def _unrivalled(sample: Sample, runs: tuple[Pair, np.ndarray], part: SampleBlock) -> np.ndarray:
    """Each component's weight on units where no other's responsibility reaches its limit (S, K)."""
    params, limits = runs
    resp = sample.model.posteriors(params, part.block)[1]
    rival = np.where(resp > 0.5, 0, resp).max(axis=-2, keepdims=True)
    return (resp * (rival < limits[..., None])) @ _weights(part.block)


def _weights(block: Prepared) -> np.ndarray:
    """Of each unit's rows together."""
    return block.weights * (1 if block.groups is None else block.groups.sum(block.row_weight))


def _beyond_rounding(measures: Measures, spread: Spread, share: np.ndarray) -> np.ndarray:
    """Whether a component with no variance holds more than rounding would put on one value.

    Values recorded in steps of δ, with a standard deviation s, put up to 0.4 δ / s on any one.
    """
    narrowest = np.where(spread.at_floor, 1, spread.sd).min(axis=-2, keepdims=True)
    return (~spread.at_floor | (share[..., None] > measures.resolution / narrowest)).all(axis=-1)
