"""The families that a classifier gives to columns of several kinds."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mixtura.data.dataset import Dataset, ratio
from mixtura.data.schema import Schema
from mixtura.families import Categorical, Family, Gaussian, Poisson, Product
from mixtura.families.categorical import CategoricalParams


class ByKind(Product):
    """The product that suits a classifier: levels are smoothed, so that none rules a class out."""

    def __init__(
        self,
        parts: Mapping[Any, Family] | None = None,
        alpha: float = 1.0,
        covariance_type: str = "full",
        reg_covar: float = 0.0,
    ) -> None:
        super().__init__(parts)
        self.alpha = alpha
        self.covariance_type = covariance_type
        self.reg_covar = reg_covar

    def family_for(self, kind: str) -> Family:
        if kind == "measured":
            return Gaussian(self.covariance_type, self.reg_covar)
        return Poisson() if kind == "count" else Categorical(self.alpha)


class Levels(Categorical):
    """The levels of text columns, with `alpha` rows for each class dealt out by the classes' sizes.

    Even smoothing would make a rare level speak for a small class that never had it.
    """

    title = "Categorical"
    closed_form = True
    additive = True

    def inspect(self, data: Dataset) -> None:
        self.codes_ = [np.arange(float(len(levels or ()))) for levels in data.schema.levels]
        self.derive()

    def update(self, params: CategoricalParams, stats: np.ndarray) -> CategoricalParams:
        sizes = self._by_column(stats)
        shares = ratio(sizes, sizes.sum(axis=-2, keepdims=True))
        return super().update(params, stats + self.alpha * (stats.shape[-2] * shares - 1))


def beside_text(measured: Family, schema: Schema) -> Family:
    """The family for the columns of numbers, and `Levels` for any others."""
    text = [j for j, levels in enumerate(schema.levels) if levels]
    numbers = [j for j, levels in enumerate(schema.levels) if not levels]
    if not text:
        return measured
    return Product([(numbers, measured)] * bool(numbers) + [(text, Levels(1.0))])
