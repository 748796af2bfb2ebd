"""Counts that vary more than a Poisson allows. Each distinct count of a block is scored once."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from mixtura import _rules as rules
from mixtura._kernels.categorical import add_lookups, add_tallies
from mixtura.data.block import Block
from mixtura.data.packing import lines
from mixtura.families.base import Role, Term
from mixtura.families.counts import CountColumns
from mixtura.families.positive import Positive, log_rising
from mixtura.families.probabilities import EDGE, FLOOR, share_or, starting

SIZE = Positive("sizes", start=2.0, low=1e-4, high=1e6)


class NegativeBinomialParams(NamedTuple):
    rates: np.ndarray  # (K, d)
    log_size: np.ndarray  # (K, d)


class Tabled(NamedTuple):
    """The distinct counts of all the columns, side by side. Each column's start with 0."""

    cells: np.ndarray  # (d, n) positions among them; a gap is one past their end
    counts: np.ndarray
    column: np.ndarray
    log_factorial: np.ndarray


class SizeSums(NamedTuple):
    """Each (K, d)."""

    events: np.ndarray
    exposure: np.ndarray
    slope: np.ndarray  # of the log-likelihood in the size
    bend: np.ndarray  # its second derivative


class NegativeBinomial(CountColumns):
    """Overdispersed counts: in component k, x[j] has the mean rates[k, j], and a variance of
    rate + rate² / sizes[k, j]. Sizes go up to a million, which is as good as Poisson."""

    title = "negative binomial"
    newton = True
    records = (NegativeBinomialParams,)
    ranges = {"rates": (rules.POSITIVE, np.inf), "log_size": (-10, 14)}

    def prepare(self, block: Block) -> Tabled:
        self.check(block)
        counts = [np.unique(np.r_[0, x[~np.isnan(x)]]) for x in block.x]
        ends = np.cumsum([len(own) for own in counts])
        cells = [
            np.where(np.isnan(x), ends[-1], end - len(own) + np.searchsorted(own, x))
            for x, own, end in zip(block.x, counts, ends, strict=True)
        ]
        column, every = np.repeat(range(len(ends)), np.diff(ends, prepend=0)), np.hstack(counts)
        return Tabled(np.array(cells, dtype=np.uint32), every, column, gammaln(every + 1))

    def initial(self, n_components: int) -> NegativeBinomialParams:
        rates = np.tile(self.moments_.mean, (n_components, 1))
        return self.repair(NegativeBinomialParams(rates, np.full(rates.shape, np.log(SIZE.start))))

    def log_density(self, params: NegativeBinomialParams, rows: Tabled, out: np.ndarray) -> None:
        rate, size = params.rates, np.exp(params.log_size)
        per_event, at_zero = np.log(rate / (rate + size)), -size * np.log1p(rate / size)
        table = np.zeros((*out.shape[:-1], len(rows.counts) + 1))
        table[..., :-1] = (
            log_rising(size[..., rows.column], rows.counts)[0]
            + (rows.counts * per_event[..., rows.column] - rows.log_factorial)
            + at_zero[..., rows.column]
        )
        add_lookups(rows.cells, lines(table), lines(out))

    def statistics(
        self, params: NegativeBinomialParams, rows: Tabled, resp: np.ndarray
    ) -> SizeSums:
        table = np.zeros((*resp.shape[:-1], len(rows.counts) + 1))
        add_tallies(rows.cells, lines(resp), lines(table))
        rate, size = params.rates, np.exp(params.log_size)
        terms = log_rising(size[..., rows.column], rows.counts)
        terms[0], starts = rows.counts, np.flatnonzero(rows.counts == 0)
        events, slope, bend = np.add.reduceat(terms * table[..., :-1], starts, axis=-1)
        exposure = np.add.reduceat(table[..., :-1], starts, axis=-1)
        shortfall = (exposure * rate - events) / (rate + size)
        slope += shortfall - exposure * np.log1p(rate / size)
        bend += (exposure * rate / size - shortfall) / (rate + size)
        return SizeSums(events, exposure, slope, bend)

    def update(self, params: NegativeBinomialParams, stats: SizeSums) -> NegativeBinomialParams:
        rates = share_or(stats.events, stats.exposure, params.rates)
        log_size = SIZE.stepped(params.log_size, stats.slope, stats.bend)
        return self.repair(NegativeBinomialParams(rates, log_size))

    def repair(self, params: NegativeBinomialParams) -> NegativeBinomialParams:
        rates = np.maximum(np.abs(params.rates), FLOOR)
        return NegativeBinomialParams(rates, SIZE.clipped(params.log_size))

    def roles(self, params: NegativeBinomialParams) -> NegativeBinomialParams:
        roles = np.full(params.rates.shape, Role.OWN), SIZE.roles(params.log_size)
        return NegativeBinomialParams(*np.where(params.rates < EDGE, Role.EDGE, roles))

    def gradient(self, params: NegativeBinomialParams, stats: SizeSums) -> NegativeBinomialParams:
        rate, size = params.rates, np.exp(params.log_size)
        pull = (stats.events / rate - stats.exposure) * size / (rate + size)
        return NegativeBinomialParams(pull, size * stats.slope)

    def attributes(self, params: NegativeBinomialParams) -> dict[str, np.ndarray]:
        return {"rates": params.rates, "sizes": np.exp(params.log_size)}

    def restore(
        self, params: NegativeBinomialParams, attributes: Mapping[str, np.ndarray]
    ) -> NegativeBinomialParams:
        rates = starting(attributes, "rates", params.rates, np.inf)
        log_size = SIZE.starting(attributes.get("sizes", np.exp(params.log_size)))
        return self.repair(NegativeBinomialParams(rates, log_size))

    def terms(self, params: NegativeBinomialParams) -> list[Term]:
        return self.terms_of("rate", params.rates) + self.terms_of("size", np.exp(params.log_size))

    def means(self, params: NegativeBinomialParams) -> np.ndarray:
        return params.rates

    def for_classes(
        self, params: NegativeBinomialParams, weight: np.ndarray
    ) -> NegativeBinomialParams:
        return params._replace(rates=self.borrowed(params.rates, weight))

    def sample(
        self, params: NegativeBinomialParams, components: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        rate, size = params.rates[components], np.exp(params.log_size[components])
        return rng.poisson(rng.gamma(size, rate / size)).T.astype(float)
