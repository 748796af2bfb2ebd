"""Counts. Columns are independent within a component, and NaN is skipped."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from mixtura import _rules as rules
from mixtura._kernels.tiles import add_linear, add_weighted_sums
from mixtura._text import sentence
from mixtura.data.block import Block
from mixtura.data.checks import check_counts, check_number
from mixtura.data.dataset import Dataset
from mixtura.data.packing import lines, pack
from mixtura.families.base import Family, Params, Role, Term, refuse_categories
from mixtura.families.probabilities import (
    EDGE,
    FLOOR,
    log_binomial_coefficient,
    log_factorial_size,
    outcomes_less_one,
    safe_log,
    share_or,
    starting,
)
from mixtura.findings import Finding


class CountRows(NamedTuple):
    tiles: np.ndarray  # the d counts; then nothing, one exposure for all, or one for each column
    constant: np.ndarray | None  # (n,) the part of the log density that no parameter touches


class Counts(NamedTuple):
    events: np.ndarray  # (K, d)
    exposure: np.ndarray  # (K, d)


class CountColumns(Family):
    """What any family of counts asks of its columns."""

    allows_missing = True
    stacks = True
    discrete = True
    correlated = False

    def inspect(self, data: Dataset) -> None:
        refuse_categories(data.schema, f"{self.title} needs counts. Code it as numbers")
        data.reduce(self.check)
        self.cancelling_ = log_factorial_size(data.totals.x)

    def for_mixtures(self, data: Dataset) -> None:
        for j in np.flatnonzero(~self.moments_.varies & ("trials" not in data.labels)):
            statement = f"{sentence(data.schema.label(j))} is constant, so it tells no rows apart."
            self.notes_.append(Finding("constant", statement, column=data.schema.names[j]))

    def check(self, block: Block) -> None:
        check_counts(block.x.T, self.schema_.label)

    def terms_of(self, quantity: str, values: np.ndarray, support: str = "positive") -> list[Term]:
        """One for each column of values (K, d)."""
        columns = zip(self.schema_.names, values.T, strict=True)
        return [Term.of(quantity, name, own, support) for name, own in columns]

    def borrowed(self, rates: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """A class with no events gets one more row, at the table's rate."""
        empty = (rates <= FLOOR) & self.moments_.varies
        return np.where(empty, self.moments_.mean / (weight[:, None] + 1), rates)


class CountFamily(CountColumns):
    """Log densities of the form ``events · a + exposure · b``, which are linear in a row."""

    n_trials = 1  # the exposure of a cell

    def natural(self, params: Params) -> tuple[np.ndarray, np.ndarray]:
        """a and b, each (K, d)."""
        raise NotImplementedError

    def pack(
        self, events: np.ndarray, exposure: np.ndarray | None, constant: np.ndarray | None
    ) -> CountRows:
        missing = np.isnan(events)
        if missing.any():
            exposures = ~missing * (1.0 if exposure is None else exposure)
            events = np.vstack([np.where(missing, 0.0, events), exposures])
        elif exposure is not None:
            events = np.vstack([events, exposure])
        return CountRows(pack(events), None if constant is None else np.nansum(constant, axis=0))

    def log_density(self, params: Params, rows: CountRows, out: np.ndarray) -> None:
        add_count_terms(*self.natural(params), rows, out)

    def statistics(self, params: Params, rows: CountRows, resp: np.ndarray) -> Counts:
        sums = np.zeros((*resp.shape[:-1], 1 + rows.tiles.shape[1]))
        add_weighted_sums(rows.tiles, lines(resp), lines(sums))
        events = sums[..., 1 : 1 + len(self.schema_)]
        return Counts(
            events, np.broadcast_to(sums[..., _exposures(rows, len(self.schema_))], events.shape)
        )

    def by_column(self, params: Params, block: Block) -> Iterator[tuple[int, np.ndarray]]:
        a, b = self.natural(params)
        for j in self.columns_:
            yield j, np.nan_to_num(a[:, j, None] * block.x[j] + b[:, j, None] * self.n_trials)


def add_count_terms(a: np.ndarray, b: np.ndarray, rows: CountRows, out: np.ndarray) -> None:
    """Add ``events · a + exposure · b``, for a and b (K, d)."""
    (a, b), n_terms = map(lines, (a, b)), rows.tiles.shape[1]
    coef = np.zeros((len(a), 1 + n_terms))
    coef[:, 1 : 1 + a.shape[1]] = a
    exposures = _exposures(rows, a.shape[1])
    coef[:, exposures] = b if exposures.stop - exposures.start > 1 else b.sum(axis=1, keepdims=True)
    add_linear(rows.tiles, np.arange(n_terms), coef, lines(out))
    if rows.constant is not None:
        out += rows.constant


def _exposures(rows: CountRows, d: int) -> slice:
    """Where the exposure stands in [1, terms]: it is that 1 where none was packed."""
    n_terms = rows.tiles.shape[1]
    return slice(0, 1) if n_terms == d else slice(1 + d, 1 + n_terms)


class PoissonParams(NamedTuple):
    rates: np.ndarray  # (K, d)


class Poisson(CountFamily):
    """Counts of events: x[j] ~ Poisson(rates[k, j]) in component k."""

    closed_form = True
    additive = True
    records = (PoissonParams, Counts)
    ranges = {"rates": (rules.POSITIVE, np.inf)}

    def prepare(self, block: Block) -> CountRows:
        self.check(block)
        return self.pack(block.x, None, -gammaln(block.x + 1))

    def initial(self, n_components: int) -> PoissonParams:
        return self.repair(PoissonParams(np.tile(self.moments_.mean, (n_components, 1))))

    def natural(self, params: PoissonParams) -> tuple[np.ndarray, np.ndarray]:
        return np.log(params.rates), -params.rates

    def update(self, params: PoissonParams, stats: Counts) -> PoissonParams:
        return self.repair(PoissonParams(share_or(stats.events, stats.exposure, params.rates)))

    def repair(self, params: PoissonParams) -> PoissonParams:
        return PoissonParams(np.maximum(np.abs(params.rates), FLOOR))

    def for_classes(self, params: PoissonParams, weight: np.ndarray) -> PoissonParams:
        return PoissonParams(self.borrowed(params.rates, weight))

    def restore(self, params: PoissonParams, attributes: Mapping[str, np.ndarray]) -> PoissonParams:
        return self.repair(PoissonParams(starting(attributes, "rates", params.rates, np.inf)))

    def roles(self, params: PoissonParams) -> PoissonParams:
        return PoissonParams(np.where(params.rates < EDGE, Role.EDGE, Role.OWN))

    def gradient(self, params: PoissonParams, stats: Counts) -> PoissonParams:
        return PoissonParams(stats.events / params.rates - stats.exposure)

    def terms(self, params: PoissonParams) -> list[Term]:
        return self.terms_of("rate", params.rates)

    def sample(
        self, params: PoissonParams, components: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return rng.poisson(params.rates[components]).T.astype(float)

    def means(self, params: PoissonParams) -> np.ndarray:
        return params.rates


class BinomialParams(NamedTuple):
    probabilities: np.ndarray  # (K, d)


class Binomial(CountFamily):
    """Counts of successes: x[j] ~ Binomial(trials, probabilities[k, j]) in component k.

    Parameters
    ----------
    n_trials : int, default=1
        The trials behind every count, unless ``trials`` is passed row by row.
    alpha : float, default=0
        Additive smoothing: this many successes, and as many failures, are added to each count.
    """

    attribute, quantity = "probabilities", "p"  # what the estimator and the summary call them
    trials_label_ = "trials"
    closed_form = True
    additive = True
    floor = FLOOR
    stored = "trials_label_"
    records = (BinomialParams, Counts)
    ranges = {"probabilities": (0, 1)}

    def __init__(self, n_trials: int = 1, alpha: float = 0.0) -> None:
        self.n_trials = n_trials
        self.alpha = alpha

    def inspect(self, data: Dataset) -> None:
        check_number("n_trials", self.n_trials, 1, whole=True)
        check_number("alpha", self.alpha, 0)
        self.trials_label_ = data.labels.get("trials", "trials")
        super().inspect(data)

    def verify(self) -> None:
        super().verify()
        check_number("n_trials", self.n_trials, 1, 2**53, whole=True)
        rules.instance(self, "trials_label_", str)

    def check(self, block: Block) -> None:
        trials = self.n_trials if block.trials is None else block.trials
        check_counts(block.x.T, self.schema_.label, trials, self.trials_label_)

    def prepare(self, block: Block) -> CountRows:
        self.check(block)
        if block.trials is None and self.n_trials == 1:
            return self.pack(block.x, None, None)
        trials = np.full(len(block), float(self.n_trials)) if block.trials is None else block.trials
        return self.pack(block.x, trials, log_binomial_coefficient(block.x, trials))

    def initial(self, n_components: int) -> BinomialParams:
        return BinomialParams(np.full((n_components, len(self.schema_)), 0.5))

    def natural(self, params: BinomialParams) -> tuple[np.ndarray, np.ndarray]:
        log_failure = safe_log(1 - params.probabilities)
        return safe_log(params.probabilities) - log_failure, log_failure

    def update(self, params: BinomialParams, stats: Counts) -> BinomialParams:
        share = share_or(
            stats.events + self.alpha, stats.exposure + 2 * self.alpha, params.probabilities
        )
        return self.repair(BinomialParams(share))

    def repair(self, params: BinomialParams) -> BinomialParams:
        # Reflected, not clipped: EM is slow to leave the boundary.
        reflected = np.minimum(np.abs(params.probabilities), 2 - params.probabilities)
        return BinomialParams(np.clip(reflected, self.floor, 1 - self.floor))

    def restore(
        self, params: BinomialParams, attributes: Mapping[str, np.ndarray]
    ) -> BinomialParams:
        given = starting(attributes, self.attribute, params.probabilities, 1)
        return self.repair(BinomialParams(given))

    def log_prior(self, params: BinomialParams) -> np.ndarray | float:
        p = params.probabilities
        return self.alpha and xlogy(self.alpha, p * (1 - p)).sum(axis=(-2, -1))

    def roles(self, params: BinomialParams) -> BinomialParams:
        p = params.probabilities
        return BinomialParams(np.where(p * (1 - p) < EDGE, Role.EDGE, Role.OWN))

    def gradient(self, params: BinomialParams, stats: Counts) -> BinomialParams:
        p = params.probabilities
        return BinomialParams((stats.events - p * stats.exposure) / (p * (1 - p)))

    def attributes(self, params: BinomialParams) -> dict[str, np.ndarray]:
        return {self.attribute: params.probabilities}

    def terms(self, params: BinomialParams) -> list[Term]:
        return self.terms_of(self.quantity, params.probabilities, "unit")

    def sample(
        self,
        params: BinomialParams,
        components: np.ndarray,
        rng: np.random.Generator,
        trials: np.ndarray | None = None,
    ) -> np.ndarray:
        counts = self.n_trials if trials is None else trials.astype(np.int64)
        return rng.binomial(counts, params.probabilities[components].T).astype(float)

    def simulate(
        self, params: BinomialParams, block: Block, components: np.ndarray, rng: np.random.Generator
    ) -> Block:
        return replace(block, x=self.sample(params, components, rng, block.trials))

    def means(self, params: BinomialParams) -> np.ndarray:
        return self.n_trials * params.probabilities

    def fill(
        self,
        params: BinomialParams,
        block: Block,
        resp: np.ndarray,
        rng: np.random.Generator | None,
    ) -> np.ndarray:
        """A yes or a no is a level."""
        x = super().fill(params, block, resp, rng)
        if rng is None and block.trials is not None:
            return x / self.n_trials * block.trials
        return np.rint(x) if self.n_trials == 1 else x

    def capacity(self, block: Block) -> float:
        trials = self.n_trials if block.trials is None else block.trials.max()
        return outcomes_less_one(np.full(len(self.schema_), trials + 1))


class Bernoulli(Binomial):
    """Answers coded 0 and 1: a binomial of one trial.

    Parameters
    ----------
    alpha : float, default=0
        Additive smoothing.
    """

    additive = True

    def __init__(self, alpha: float = 0.0) -> None:
        super().__init__(1, alpha)

    def check(self, block: Block) -> None:
        check_counts(block.x.T, self.schema_.label, 1)

    def prepare(self, block: Block) -> CountRows:
        self.check(block)
        return self.pack(block.x, None, None)
