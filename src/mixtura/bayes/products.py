"""The families that a classifier gives to columns of several kinds."""

from collections.abc import Mapping
from typing import Any

from mixtura.families import Categorical, Family, Gaussian, Poisson, Product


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
