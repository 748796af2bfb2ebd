"""The protocol that every family follows, built in or the user's own."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from mixtura import _nested
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.findings import Finding

Params = Any  # a named tuple of float arrays, each with the components along its first axis
Stats = Any  # a tuple of arrays that add up over blocks
Total = Callable[[Callable[[Block, np.ndarray], Any]], Any]  # sums f(block, resp) over all the rows


class Role(IntEnum):
    """What an entry of the parameters is to the model."""

    FIXED = 0  # a constant, or determined by other entries
    OWN = 1  # free, and one component's
    SHARED = 2  # free, and the same in every component
    EDGE = 3  # free, but on the boundary of its range, where it has no standard error
    AS_FIRST = 4  # the same parameter as the first entry along the last axis


class Term(NamedTuple):
    """A line of the summary, in the user's units."""

    name: str
    values: np.ndarray  # (K,)
    support: str = "real"  # or "positive" or "unit": intervals stay within it


class Spread(NamedTuple):
    """How narrow each component is along m measured coordinates, in their standard deviations."""

    sd: np.ndarray  # (K, m)
    at_floor: np.ndarray  # (K, m)


class Measures(NamedTuple):
    """Those m coordinates."""

    resolution: np.ndarray  # (m,) the smallest step between two values, in standard deviations
    seen: np.ndarray  # (m, n) the rows that bear on each
    labels: list[str]
    least_rows: int  # a component with no more distinct rows than this is too thinly carried
    exact_rows: int  # and one with fewer than this has no variance at all


class Chart(NamedTuple):
    """Free coordinates around some parameters, for their count and their standard errors."""

    origin: Params  # the coordinates of those parameters: any arrays (K, ...)
    roles: Params  # of each coordinate
    params: Callable[[Params], Params]  # at other coordinates
    gradient: Callable[[Params, Stats], Params | None]  # there, from the statistics taken there


class Review(NamedTuple):
    """What a family finds suspect in a fit."""

    findings: list[Finding]
    held: Params | None = None  # marks the chart's coordinates that the rows do not determine


def resolution(values: np.ndarray) -> np.ndarray:
    """For `Measures`, from standardised values (m, n)."""
    steps = np.diff(np.sort(values, axis=1), axis=1)
    return steps.min(axis=1, where=steps > 1e-12, initial=np.inf)


class Family(BaseEstimator):
    """How K components score rows and learn from weighted rows.

    A family holds settings, and after `bind` facts about the columns. Parameters are values that
    pass through it. Four methods make a family: `initial`, `log_density`, `statistics` and
    `update`. The others have defaults.

    Attributes
    ----------
    allows_missing : bool
        Whether NaN cells may reach the family.
    newton : bool
        Whether `update` is a step that may overshoot, rather than an exact maximum.
    monotone : bool
        False where `update` is not meant to raise the objective, so that nothing guards it.
    stacks : bool
        Whether every method also takes arrays with a further leading axis, for several runs at
        once. That is faster on small tables; otherwise the runs take turns.
    """

    allows_missing = False
    newton = False
    monotone = True
    stacks = False
    cancelling_ = 0.0  # the size of the terms that cancel in the log-likelihood, and leave noise

    def bind(self, data: Dataset) -> Self:
        """A copy that knows the columns: their names, scales and levels. These then stay fixed."""
        bound = copy.copy(self)
        bound.schema_ = data.schema
        bound.moments_ = data.totals.x
        bound.columns_ = np.flatnonzero(data.totals.x.varies)  # those that tell rows apart
        bound.notes_ = []  # sentences on columns that were left out
        bound.inspect(data)
        return bound

    def inspect(self, data: Dataset) -> None:
        """Called on the copy that `bind` makes: check the data, and set what depends on it."""

    def prepare(self, block: Block) -> Any:
        """What `log_density` and `statistics` get as `rows`. It is made once and kept."""
        return block

    def initial(self, n_components: int) -> Params:
        """Neutral values. A start is these, updated once from starting responsibilities."""
        raise NotImplementedError

    def log_density(self, params: Params, rows: Any, out: np.ndarray) -> None:
        """Add each component's log density of each row, constants included, to out (K, n)."""
        raise NotImplementedError

    def statistics(self, params: Params, rows: Any, resp: np.ndarray) -> Stats:
        """Sums over rows, weighted by resp (K, n). Centre squares on `params`, lest they cancel."""
        raise NotImplementedError

    def update(self, params: Params, stats: Stats) -> Params:
        """Better parameters from the statistics that were taken at `params`."""
        raise NotImplementedError

    def repair(self, params: Params) -> Params:
        """Bring extrapolated parameters back into range. Without this such a leap is just lost."""
        return params

    def log_prior(self, params: Params) -> Any:
        """What `update` maximises beside the likelihood."""
        return 0.0

    def roles(self, params: Params) -> Params:
        """The `Role` of every entry. It gives the parameter count and the standard errors."""
        return _nested.each(lambda array: np.full(array.shape, Role.OWN), params)

    def gradient(self, params: Params, stats: Stats) -> Params | None:
        """The log-likelihood's derivative in every entry, or None to go without standard errors."""
        return None

    def chart(self, params: Params) -> Chart:
        """Needed where entries are constrained in a way that `roles` cannot express."""
        return Chart(params, self.roles(params), lambda free: free, self.gradient)

    def review(self, params: Params, total: Total) -> Review:
        """Each call of `total` costs a pass. Its resp (K, n) includes the rows' weights."""
        return Review([])

    def attributes(self, params: Params) -> dict[str, np.ndarray]:
        """The estimator's fitted attributes, without their underscore."""
        return params._asdict()

    def restore(self, params: Params, attributes: Mapping[str, np.ndarray]) -> Params:
        """`params` with those of the `attributes` that are given: the inverse of `attributes`."""
        return params._replace(
            **{name: attributes[name] for name in params._fields if name in attributes}
        )

    def terms(self, params: Params) -> list[Term]:
        """The lines of the summary."""
        return [
            Term(f"{name}{list(index) or ''}", values[:, *index])
            for name, values in self.attributes(params).items()
            for index in np.ndindex(values.shape[1:])
        ]

    def sample(
        self, params: Params, components: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """One row from each of the `components` (n,), as x of shape (d, n)."""
        raise NotImplementedError(f"{type(self).__name__} has no sample method.")

    def simulate(
        self, params: Params, block: Block, components: np.ndarray, rng: np.random.Generator
    ) -> Block:
        """Like `sample`, for a family whose draws depend on something in the rows."""
        return replace(block, x=self.sample(params, components, rng))

    def measures(self, block: Block) -> Measures | None:
        """Where a variance can shrink to nothing, so that the likelihood has spikes."""
        return None

    def spread(self, params: Params) -> Spread | None:
        """Needed where `measures` gives any."""
        return None

    def capacity(self, block: Block) -> float:
        """The most parameters that such rows could ever determine."""
        return np.inf

    def separated(self, params: Params, block: Block, resp: np.ndarray) -> np.ndarray:
        """Which components (K,) have coefficients that run off to infinity."""
        return np.zeros(len(resp), dtype=bool)


class InTurn:
    """Gives a family that knows one run at a time the methods that EM calls on a stack of runs."""

    def __init__(self, family: Any) -> None:
        self.family = family

    def log_density(self, params: Params, rows: Any, out: np.ndarray) -> None:
        for run, scores in zip(_runs(params), out, strict=True):
            self.family.log_density(run, rows, scores)

    def statistics(self, params: Params, rows: Any, resp: np.ndarray) -> Stats:
        pairs = zip(_runs(params), resp, strict=True)
        return _nested.stack([self.family.statistics(run, rows, shares) for run, shares in pairs])

    def __getattr__(self, name: str) -> Any:
        method = getattr(self.family, name)
        return lambda *stacks: _nested.stack([method(*run) for run in _runs(stacks)])


def stacking(family: Family, chart: Chart | None = None) -> Any:
    """The family, or its `chart`, as one whose methods take a stack of runs."""
    return (chart or family) if family.stacks else InTurn(chart or family)


def count_free(roles: Params) -> int:
    """The number of free parameters."""
    by_component = _nested.flatten(roles)
    own = np.isin(by_component, (Role.OWN, Role.EDGE)).sum()
    return int(own + (by_component[0] == Role.SHARED).sum())


def _runs(stacked: Any) -> list[Any]:
    return [_nested.take(stacked, run) for run in range(len(next(_nested.arrays(stacked))))]
