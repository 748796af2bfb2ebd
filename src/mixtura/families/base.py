"""The protocol that every family follows, built in or the user's own."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from mixtura import _nested
from mixtura._text import sentence
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.schema import Schema
from mixtura.families.allowance import Allowance, left_over
from mixtura.families.gaps.inputs import Covariates
from mixtura.families.measures import Measures, Spread
from mixtura.families.saved import Saved
from mixtura.families.tails import simulated
from mixtura.findings import Finding, Setting, Text

MIXED = Setting("model", "Mixture", python="Mixture()")
SAMPLED = 2**16  # rows, for a mean

Params = Any  # a named tuple of float arrays, each with the components along its first axis
Stats = Any  # a tuple of arrays that add up over blocks
Total = Callable[[Callable[[Block, np.ndarray], Any]], Any]  # sums f(block, resp) over all the rows


class Role(IntEnum):
    """What an entry of the parameters is to the model."""

    FIXED = 0  # a constant, or determined by other entries
    OWN = 1  # free, and one component's
    SHARED = 2  # free, and the same in every component
    EDGE = 3  # free, but on the boundary of its range, where it has no standard error


class Term(NamedTuple):
    """A line of the summary, in the user's units."""

    name: str
    values: np.ndarray  # (K,)
    support: str = "real"  # or "positive" or "unit": intervals stay within it
    quantity: str = ""  # what it measures, such as "mean", "sd", "rate", "p" or "weight"
    column: str | None = None
    level: object = None  # of a column of categories

    @classmethod
    def of(
        cls, quantity: str, column: str, values: np.ndarray, support: str, level: object = None
    ) -> "Term":
        """A quantity of one column, named like ``sd(height)`` or ``p(colour=red)``."""
        subject = column if level is None else f"{column}={level}"
        return cls(f"{quantity}({subject})", values, support, quantity, column, level)

    @property
    def locates(self) -> bool:
        """Whether it says where a component lies, rather than how wide or how large it is."""
        return self.quantity in ("", "mean", "rate", "p", "zero")


class Piece(NamedTuple):
    """A family that has no parts of its own."""

    family: "Family"
    params: Params
    columns: np.ndarray  # where its columns stand among those of the whole


class Ellipsoids(NamedTuple):
    """K Student distributions of r columns, in the user's units. Infinite `df` makes a Gaussian."""

    centers: np.ndarray  # (K, r)
    scatters: np.ndarray  # (K, r, r)
    df: np.ndarray  # (K,)


class Scored(NamedTuple):
    """Rows, with what scoring them found that their statistics would otherwise work out again."""

    rows: Any
    found: Any


def or_scored(rows: Any, returned: Any) -> Any:
    """What `statistics` gets, given what `log_density` has returned."""
    return returned if isinstance(returned, Scored) else rows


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
    uncertainty: Any = None  # what its predictions need to know of the fitted rows
    # Of a lone component, minus the objective's exact Hessian in the chart's first m coordinates.
    information: np.ndarray | None = None


def refuse_categories(schema: Schema, need: str) -> None:
    for j in (j for j, levels in enumerate(schema.levels) if levels is not None):
        problem = f"{sentence(schema.label(j))} holds categories, and {need}"
        raise ValueError(Text(problem, ", or model mixed columns with ", MIXED, "."))


# Facts that let a caller skip some methods, and those methods.
_FITTING = {"log_density", "statistics", "update", "log_prior"}
_READING = {"bind", "inspect", "prepare"}
_SHORTCUTS = {
    "closed_form": _FITTING,
    "from_moments": _FITTING | _READING,
    "additive": _FITTING | _READING,
    "fuses": _FITTING | {"prepare"},
}


class Family(Saved, BaseEstimator):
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
    discrete : bool
        Whether its columns hold counts or levels, so that its density is a probability.
    correlated : bool
        Whether its columns may depend on each other within a component.
    pooled : bool
        Whether all the components have one covariance.
    composite : bool
        Whether it is made of other families, its `pieces`.
    by_subject : bool
        Whether a subject's rows depend on each other within a component. It then scores whole
        subjects, so `out` and `resp` are by unit, and it deals with their gaps itself.
    closed_form : bool
        Whether, with known labels, one update from any start is the maximum. Where columns are
        correlated, that takes complete rows.
    from_moments : bool
        Whether that maximum follows from each component's weight, mean and scatter.
    additive : bool
        Whether its statistics mean the same whichever rows it was bound to, so that batches add up.
    fuses : bool
        Of a density, whether it has a `fused_pass`. Of a gate, whether it can be part of one: it
        is the same in every row, and its statistics are the components' weights.

    A subclass that changes how rows are read or fitted does not inherit the last four.
    """

    allows_missing = False
    newton = False
    monotone = True
    stacks = False
    discrete = False
    correlated = True
    pooled = False
    composite = False
    by_subject = False
    closed_form = False
    from_moments = False
    additive = False
    fuses = False
    floor = 0.0  # the least probability that an update leaves: EM could never return from 0
    cancelling_ = 0.0  # the size of the terms that cancel in the log-likelihood, and leave noise

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for fact, methods in _SHORTCUTS.items():
            nearest = next(own for own in map(vars, cls.__mro__) if own.keys() & {fact, *methods})
            if fact not in nearest:
                setattr(cls, fact, False)

    @property
    def title(self) -> str:
        """What a summary calls it."""
        return type(self).__name__

    @property
    def input_names(self) -> list[str] | None:
        """The terms on which a gate depends."""
        return None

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

    def for_mixtures(self, data: Dataset) -> None:
        """Called after `bind` where labels are hidden, so that components can close in on ties."""

    def prepare(self, block: Block) -> Any:
        """What `log_density` and `statistics` get as `rows`. It is made once and kept."""
        return block

    def log_density(self, params: Params, rows: Any, out: np.ndarray) -> Scored | None:
        """Add each component's log density of each row, constants included, to out (K, n).

        If it returns the rows as `Scored`, a pass hands them to `statistics` in that form.
        """
        raise NotImplementedError

    def statistics(self, params: Params, rows: Any, resp: np.ndarray) -> Stats:
        """Sums over rows, weighted by resp (K, n). Centre squares on `params`, lest they cancel."""
        raise NotImplementedError

    def fused_pass(
        self, params: Params, rows: Any, n: int, weight: np.ndarray, log_weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Stats] | None:
        """A stack's log-likelihoods, components' weights and statistics in one go, if these n rows
        allow it. Shapes: the rows' weight (n,) or empty, and the mixture's log_weights (S, K)."""
        return None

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

    def allowance(self, params: Params, rows: np.ndarray, uncertainty: Any) -> Allowance:
        """For the intervals of its `terms`, where the components have so many `rows` (K,)."""
        quantity = np.array([term.quantity for term in self.terms(params)])[:, None]
        pooled = np.full(len(rows), rows.sum()), len(rows)
        df, optimism = left_over(*(pooled if self.pooled else (rows, 1)))
        stretch = np.where(np.isin(quantity, ("mean", "sd")), np.sqrt(optimism), 1)
        df = np.where(np.isin(quantity, ("mean", "sd")), df, np.inf)
        return Allowance(df, stretch, np.where(quantity == "sd", stretch, 1))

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

    def ellipsoids(self, params: Params, columns: np.ndarray) -> Ellipsoids | None:
        """The components' distributions of some columns, where pictures can draw them so."""
        return None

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

    def means(self, params: Params) -> np.ndarray:
        """Each component's mean of each column (K, d), by default that of a sample."""
        rng, count = np.random.default_rng(0), len(next(_nested.arrays(params)))
        samples = (self.sample(params, np.full(SAMPLED, k), rng) for k in range(count))
        return np.array([x.mean(axis=1) for x in samples])

    def fill(
        self, params: Params, block: Block, resp: np.ndarray, rng: np.random.Generator | None
    ) -> np.ndarray:
        """What gaps hide, (d, n): means or likeliest levels, by the probabilities `resp` (K, n).

        With `rng` they are drawn, and each row's `resp` is 1 for its own component.
        """
        if self.correlated and len(self.columns_) > 1:
            raise ValueError(
                f"{type(self).__name__} cannot say what a gap hides, given the rest of its row. "
                "Define its fill method, or set correlated = False if its columns are independent."
            )
        if rng is None:
            return self.means(params).T @ resp
        return self.simulate(params, block, resp.argmax(axis=0), rng).x

    def joint_columns(self) -> list[np.ndarray]:
        """The sets of columns that may depend on each other within a component."""
        return [np.arange(len(self.schema_))] * self.correlated

    def as_read(self, block: Block) -> np.ndarray:
        """The cells (d, n) on the scales that it works on, with NaN for those that it ignores."""
        return block.x

    def tails(self, params: Params, block: Block) -> np.ndarray:
        """The chance (K, n) of a row as unusual, with the same gaps. NaN where nothing is seen."""
        return simulated(self, params, block)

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

    def pieces(self, params: Params) -> Iterator[Piece]:
        """The simple families within this one, or else itself."""
        yield Piece(self, params, np.arange(len(self.schema_)))

    def from_pieces(self, params: Iterable[Params]) -> Params:
        """The parameters of the whole, from those of each of its `pieces`."""
        return next(iter(params))

    def covariates(self) -> Covariates | None:
        """The inputs that it is conditioned on. It gets rows whose gaps in them are completed."""
        return None

    def core(self, params: Params) -> tuple["Family", Params]:
        """The family that the user named, within any that a mixture's settings put around it."""
        return self, params

    def noise_weight(self, params: Params) -> float:
        """The share of all rows that belong to no component."""
        return 0.0

    def without_noise(self, rows: Any) -> Any:
        """Prepared rows that cannot be noise, or None where none can."""
        return None

    def known_values(self) -> dict[int, np.ndarray]:
        """The columns of which it knows only some values, and those. Any other is a gap to it."""
        return {}

    def by_column(self, params: Params, block: Block) -> Iterator[tuple[int, np.ndarray]]:
        """Each column's log density (K, n), up to a constant in each row, if not `correlated`."""
        n_components = len(next(_nested.arrays(params)))
        for j in self.columns_:
            x, out = np.full(block.x.shape, np.nan), np.zeros((n_components, len(block)))
            x[j] = block.x[j]
            self.log_density(params, self.prepare(replace(block, x=x)), out)
            yield j, out

    def scatter(self, params: Params) -> np.ndarray | None:
        """For an elliptical family, the components' matrices or variances in its standardised
        `columns_`: (K, m, m), or (K, m) where it is not `correlated`."""
        return None

    def with_scatter(self, params: Params, scatter: np.ndarray) -> Params:
        """The inverse of `scatter`."""
        raise NotImplementedError

    def rows_needed(self) -> tuple[int, int]:
        """The `least_rows` and `exact_rows` of its `Measures`."""
        return 0, 0

    def centred(self, params: Params, offsets: np.ndarray) -> Params:
        """A start for components whose means lie at `offsets` (K, d) from ``moments_.mean``."""
        return params

    def for_classes(self, params: Params, weight: np.ndarray) -> Params:
        """Parameters under which a class of this `weight` (K,) does not rule out ordinary rows."""
        return params
