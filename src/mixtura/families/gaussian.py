"""Gaussian components."""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaincc

from mixtura import _nested
from mixtura._kernels.gaussian import full_pass
from mixtura.data.block import Block
from mixtura.data.packing import dense, lines
from mixtura.families.covariances import GaussianParams, GaussianRows, Scatter
from mixtura.families.elliptical import Elliptical
from mixtura.families.linalg import TINY


class Gaussian(Elliptical[GaussianParams]):
    """Measurements: x ~ N(mean[k], covariance[k]) in component k. NaN is integrated out.

    Constant columns are left out, and so are redundant ones where covariances are matrices.

    Parameters
    ----------
    covariance_type : str, default="full"
        "full" is a matrix for each component, "tied" one matrix for all, "diag" a variance for
        each component and column, and "spherical" one variance for each component. Or one of
        mclust's 14 codes, such as "VEV", whose covariances are always given as (K, d, d).
    reg_covar : float, default=0
        An amount added to every variance, in the columns' own units. No fit needs it: it is for
        matching other software, and with it the likelihood may fall.
    """

    records = (GaussianParams,)
    spread_names = "covariances", "sd"
    floors_one = False
    fuses = True

    @property
    def correlated(self) -> bool:  # type: ignore[override]
        return self.storage.correlated

    @property
    def closed_form(self) -> bool:  # type: ignore[override]
        return self.constraint.closed_form

    from_moments = additive = closed_form

    def prepare(self, block: Block) -> GaussianRows:
        return self.packed(block)

    def initial(self, n_components: int) -> GaussianParams:
        return self.neutral(n_components)

    def log_density(self, params: GaussianParams, rows: GaussianRows, out: np.ndarray) -> None:
        self.storage.log_density(params, rows, out)

    def statistics(self, params: GaussianParams, rows: GaussianRows, resp: np.ndarray) -> Scatter:
        return self.storage.statistics(params, rows, resp)

    def fused_pass(
        self,
        params: GaussianParams,
        rows: GaussianRows,
        n: int,
        weight: np.ndarray,
        log_weights: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, Scatter] | None:
        if rows.has_gaps or not (self.storage.correlated and len(self.columns_)):
            return None
        totals, size = np.empty(len(log_weights)), params.mean.shape[-1] + 1
        gram = np.zeros((*log_weights.shape, size, size))
        given = lines(log_weights, 0), lines(params.mean), lines(params.whitener, 2)
        full_pass(rows.tiles, n, weight, *given, rows.log_scale, totals, lines(gram, 2))
        return totals, gram[..., -1, -1], Scatter.of(gram)

    def update(self, params: GaussianParams, stats: Scatter) -> GaussianParams:
        weight = np.maximum(stats.weight, TINY)
        shift = stats.first / weight
        scatter = stats.second - self.storage.squares(shift, stats.first)
        return GaussianParams(params.mean + shift, self.whitener_for(params, scatter, weight))

    def by_column(self, params: GaussianParams, block: Block) -> Iterator[tuple[int, np.ndarray]]:
        rows = self.prepare(block)
        for term, j in enumerate(self.columns_):
            own = GaussianRows(dense(rows.tiles[:, [term]]), rows.log_scale[[term]], False)
            out = np.zeros((len(params.mean), len(block)))
            self.log_density(_nested.take(params, np.s_[:, [term]]), own, out)
            yield j, out

    def tails(self, params: GaussianParams, block: Block) -> np.ndarray:
        """Twice the fall of the log density from its peak is χ², on the cells that are seen."""
        if type(self).log_density is not Gaussian.log_density:
            return super().tails(params, block)
        rows, (own, peak) = self.prepare(block), np.zeros((2, len(params.mean), len(block)))
        self.log_density(params, rows, own)
        at_zero = params._replace(mean=np.zeros_like(params.mean))
        self.log_density(at_zero, rows._replace(tiles=0 * rows.tiles), peak)
        seen = (~np.isnan(block.x[self.columns_])).sum(axis=0)
        return gammaincc(np.where(seen, seen / 2, np.nan), np.maximum(peak - own, 0))

    def precisions(self, params: GaussianParams) -> np.ndarray:
        """In the shape of the covariances, with zeros for the columns that were left out."""
        whitener = np.zeros((*params.whitener.shape[:-1], len(self.schema_)))
        whitener[..., self.columns_] = params.whitener / self.design_.scale
        precisions = whitener.mT @ whitener if self.storage.correlated else whitener**2
        return self.constraint.published(precisions)
