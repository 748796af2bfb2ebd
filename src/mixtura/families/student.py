"""Student components: Gaussian ones whose scale varies by chance from row to row.

All that depends on a row's gaps is the same for rows with the same gaps, and is worked out once
for each pattern, on a row that lies at the centre.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln, fdtrc, gammaln

from mixtura import _rules as rules
from mixtura._kernels.categorical import add_tallies
from mixtura._kernels.tails import add_student_log_density, weigh_student_rows
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.packing import lines, pack
from mixtura.families.base import Chart, Ellipsoids, Role, Scored, Term
from mixtura.families.covariances import GaussianParams, GaussianRows, Scatter
from mixtura.families.elliptical import Elliptical
from mixtura.families.gaps.normal import distinct_patterns
from mixtura.families.linalg import TINY
from mixtura.families.measures import Measures
from mixtura.families.positive import MOST_DF, Positive, check_df, log_rising

DF = Positive("df", start=8.0, low=0.5, high=1e4)
FEWEST_FIXED = 0.01  # degrees of freedom


class StudentParams(NamedTuple):
    mean: np.ndarray
    whitener: np.ndarray  # of the scale matrix
    log_df: np.ndarray  # (K,)


class StudentRows(NamedTuple):
    cells: GaussianRows
    patterns: GaussianRows  # a row of 0 and NaN for each pattern of gaps
    seen: np.ndarray  # (1, patterns) the cells that each has
    pattern: np.ndarray | None  # (1, n) of each row; None where no row has a gap

    def by_row(self, table: np.ndarray) -> np.ndarray:
        """A table (..., patterns), as the kernels take it."""
        return lines(table if self.pattern is None else table.take(self.pattern[0], axis=-1))


class StudentStats(NamedTuple):
    scatter: Scatter  # its sums weigh each row by u, its expected precision; its weight does not
    pull: np.ndarray  # the weight of the scatter, with u
    rows: np.ndarray  # (K,)
    excess: np.ndarray  # (K,) Σ u - 1
    slope: np.ndarray  # (K,) of the log-likelihood in df
    bend: np.ndarray  # (K,) its second derivative


class Student(Elliptical[StudentParams]):
    """Measurements with heavy tails: x ~ t(mean[k], scale[k], df[k]). NaN is integrated out.

    Parameters
    ----------
    covariance_type : str, default="full"
        The shape of the scale matrices: any that `Gaussian` takes.
    df : "shared", "separate" or float, default="shared"
        The degrees of freedom: one estimate for all components, one for each, or a fixed number.
        Estimates lie between 0.5 and 10,000, which is as good as Gaussian.
    reg_covar : float, default=0
        An amount added to the diagonal of every scale matrix.
    """

    correlated = True  # even with a diagonal scale, a wild row is wild in every column
    records = (StudentParams,)
    ranges = {"log_df": (np.log(FEWEST_FIXED), np.log(MOST_DF))}
    spread_names = "scales", "scale"
    floors_one = True

    def __init__(
        self, covariance_type: str = "full", df: str | float = "shared", reg_covar: float = 0.0
    ) -> None:
        super().__init__(covariance_type, reg_covar)
        self.df = df

    @property
    def newton(self) -> bool:  # type: ignore[override]
        return isinstance(self.df, str)

    def inspect(self, data: Dataset) -> None:
        check_df(self.df, FEWEST_FIXED)
        super().inspect(data)

    def prepare(self, block: Block) -> StudentRows:
        cells = self.packed(block)
        gaps, pattern = np.zeros((len(self.design_), 1), dtype=bool), None
        if np.isnan(cells.tiles.sum()):
            gaps, which = distinct_patterns(np.isnan(block.x[self.columns_]))
            pattern = which.astype(np.uint32)[None]
        patterns = cells._replace(tiles=pack(np.where(gaps, np.nan, 0.0)))
        return StudentRows(cells, patterns, (~gaps).sum(axis=0, keepdims=True) * 1.0, pattern)

    def initial(self, n_components: int) -> StudentParams:
        df = DF.start if isinstance(self.df, str) else self.df
        return StudentParams(*self.neutral(n_components), np.full(n_components, np.log(df)))

    def log_density(self, params: StudentParams, rows: StudentRows, out: np.ndarray) -> Scored:
        (distance, peak), logs = self._gaussian(params, rows, out.shape), np.empty(out.shape)
        df = np.exp(params.log_df)
        half, seen = df[..., None] / 2, rows.seen[0] / 2
        rising = log_rising(half, seen) if self.newton else _fixed_rising(half, seen)
        top = peak + rising[0] - seen * np.log(half)
        tables = rows.by_row(peak), rows.by_row(rows.seen), df.ravel(), rows.by_row(top)
        add_student_log_density(lines(distance), *tables, lines(logs), lines(out))
        return Scored(rows, (distance, logs, rising))

    def statistics(
        self, params: StudentParams, scored: StudentRows | Scored, resp: np.ndarray
    ) -> StudentStats:
        if not isinstance(scored, Scored):
            scored = self.log_density(params, scored, np.zeros(resp.shape))
        rows, (weighed, logs, rising) = scored
        df, sums = np.exp(params.log_df).ravel(), np.empty((4, *params.log_df.shape))
        seen = rows.by_row(rows.seen)
        weigh_student_rows(lines(weighed), lines(logs), seen, df, lines(resp), sums.reshape(4, -1))
        weight, excess, slope, bend = sums
        pull, first, second = self.storage.statistics(params, rows.cells, weighed)
        if rows.pattern is None:
            by_pattern = weight[..., None]
            scatter = Scatter(by_pattern + 0 * pull, first, second)
        else:  # what a gap leaves uncertain does not shrink with u
            by_pattern, with_u = np.zeros(rising[:2].shape)
            add_tallies(rows.pattern, lines(resp), lines(by_pattern))
            add_tallies(rows.pattern, lines(weighed), lines(with_u))
            rest = self.storage.statistics(_at_zero(params), rows.patterns, by_pattern - with_u)
            scatter = Scatter(pull + rest.weight, first, second + rest.second)
        rising = (rising * by_pattern).sum(axis=-1)
        slope, bend = (rising[1] + slope) / 2, (rising[2] / 2 + bend) / 2
        return StudentStats(scatter, pull, weight, excess, slope, bend)

    def _gaussian(
        self, params: StudentParams, rows: StudentRows, shape: tuple[int, ...]
    ) -> tuple[np.ndarray, np.ndarray]:
        """A Gaussian's log density at each row, and at its peak for each pattern."""
        at_rows, peak = np.zeros(shape), np.zeros((*shape[:-1], rows.seen.size))
        self.storage.log_density(params, rows.cells, at_rows)
        self.storage.log_density(_at_zero(params), rows.patterns, peak)
        return at_rows, peak

    def update(self, params: StudentParams, stats: StudentStats) -> StudentParams:
        weight, first, second = stats.scatter
        shift = first / np.maximum(stats.pull, TINY)
        weight = np.maximum(weight, TINY)
        scatter = self.storage.per(
            second - self.storage.squares(shift, first), self._mean_precision(params, stats)
        )
        whitener, log_df = self.whitener_for(params, scatter, weight), params.log_df
        if isinstance(self.df, str):
            log_df = DF.stepped(log_df, stats.slope, stats.bend, shared=self.df == "shared")
        return StudentParams(params.mean + shift, whitener, log_df)

    def _mean_precision(self, params: StudentParams, stats: StudentStats) -> np.ndarray:
        """The mean of u, (K, 1). It is 1 at a maximum, and dividing by it gets there far sooner
        (Liu, Rubin and Wu, 1998), unless that would run into the floor."""
        excess, rows = stats.excess, stats.rows
        if self.constraint.code[0] == "E":
            df = np.exp(params.log_df)
            excess, rows = ((df * each).sum(axis=-1, keepdims=True) for each in (excess, rows))
        mean = np.maximum(1 + excess / (rows + TINY), 1e-8)[..., None]
        near = self.storage.scales(params.whitener) ** -2 < 4 * mean * self._floor(params)
        return np.where(near.any(axis=(-2, -1), keepdims=True), 1, mean)

    def repair(self, params: StudentParams) -> StudentParams:
        log_df = DF.clipped(params.log_df) if isinstance(self.df, str) else np.log(self.df)
        return super().repair(params._replace(log_df=log_df + np.zeros(params.log_df.shape)))

    def chart(self, params: StudentParams) -> Chart:
        gaussian = super().chart(params)
        roles = np.full(params.log_df.shape, Role.FIXED)
        if isinstance(self.df, str):
            roles = DF.roles(params.log_df, shared=self.df == "shared")

        def at(free: tuple[Any, np.ndarray]) -> StudentParams:
            return StudentParams(*gaussian.params(free[0]), free[1])  # type: ignore[call-arg]

        def gradient(free: tuple[Any, np.ndarray], stats: StudentStats) -> tuple[Any, np.ndarray]:
            return gaussian.gradient(free[0], stats.scatter), np.exp(free[1]) * stats.slope

        return Chart((gaussian.origin, params.log_df), (gaussian.roles, roles), at, gradient)

    def measures(self, block: Block) -> Measures | None:
        """Tails reach many rows from a peak on a single one, so no fit counts as exact."""
        measures = super().measures(block)
        return measures and measures._replace(rounded=True)

    def tails(self, params: StudentParams, block: Block) -> np.ndarray:
        """The squared distance for each cell that is seen has Fisher's F distribution."""
        rows = self.prepare(block)
        at_rows, peak = self._gaussian(params, rows, (len(params.mean), len(block)))
        seen = rows.by_row(np.where(rows.seen, rows.seen, np.nan))
        distance = 2 * np.maximum(rows.by_row(peak) - at_rows, 0)
        return fdtrc(seen, np.exp(params.log_df)[:, None], distance / seen)

    def degrees(self, params: StudentParams) -> np.ndarray:
        fixed = not isinstance(self.df, str)
        return np.full(params.log_df.shape, self.df, float) if fixed else np.exp(params.log_df)

    def attributes(self, params: StudentParams) -> dict[str, np.ndarray]:
        return super().attributes(params) | {"df": self.degrees(params)}

    def restore(self, params: StudentParams, attributes: Mapping[str, np.ndarray]) -> StudentParams:
        if "df" in attributes:
            log_df = DF.starting(attributes["df"])
            shared = np.full_like(log_df, log_df.mean())
            params = params._replace(log_df=shared if self.df == "shared" else log_df)
        return self.repair(super().restore(params, attributes))

    def terms(self, params: StudentParams) -> list[Term]:
        return [*super().terms(params), Term("df", self.degrees(params), "positive", "df")]

    def ellipsoids(self, params: StudentParams, columns: np.ndarray) -> Ellipsoids:
        return super().ellipsoids(params, columns)._replace(df=self.degrees(params))

    def standard_scores(
        self, params: StudentParams, components: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        df = self.degrees(params)[components, None]
        precision = np.maximum(rng.chisquare(df) / df, 1e-200)
        return super().standard_scores(params, components, rng) / np.sqrt(precision)

    def verify(self) -> None:
        super().verify()
        check_df(self.df, FEWEST_FIXED)

    def verify_params(self, params: StudentParams, n_components: int) -> None:
        super().verify_params(params, n_components)
        rules.floats(params, "log_df", n_components)


def _fixed_rising(half: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """`log_rising` without the derivatives, which a fixed df has no use for, nor their kernel."""
    rising, some = np.zeros((3, *half.shape[:-1], len(seen))), np.maximum(seen, 0.5)
    rising[0] = (gammaln(some) - betaln(half, some)) * (seen > 0)
    return rising


def _at_zero(params: StudentParams) -> GaussianParams:
    return GaussianParams(np.zeros(params.mean.shape), params.whitener)
