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


def counted_apart(schema: Schema, most_levels: int) -> list[int]:
    return [j for j, levels in enumerate(schema.levels) if len(levels or ()) > most_levels]


def beside_text(family: Family, schema: Schema, most_levels: int = 0, alpha: float = 1.0) -> Family:
    """`Levels` for the columns with more levels than the `family` takes, and it for the rest."""
    if not (text := counted_apart(schema, most_levels)):
        return family
    rest = sorted({*range(len(schema))} - {*text})
    return Product([(rest, family)] * bool(rest) + [(text, Levels(alpha))])
