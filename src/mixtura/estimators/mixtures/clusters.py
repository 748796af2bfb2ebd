"""Clusters of measurements: Gaussian and Student mixtures."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, cast

import numpy as np

from mixtura.data.checks import check_choice
from mixtura.em.model import Model
from mixtura.em.plan import Sizes, alternatives
from mixtura.estimators.docs import with_shared_doc
from mixtura.estimators.mixtures.density import DENSITY_DOC, DensityMixture
from mixtura.estimators.summary import number
from mixtura.families import Family, Gaussian, Student
from mixtura.families.elliptical import Elliptical
from mixtura.families.shapes import CODES, SHAPES
from mixtura.families.wrappers import Noisy

SHAPE_DOC = """covariance_type : str or list of str, default="full"
        "full", "tied", "diag" or "spherical", or one of mclust's 14 codes, such as "VEV". A list
        is searched, and so is "all", which stands for the 14."""
NOISE_DOC = """noise : bool, default=False
        Add a uniform component over the box of the columns' ranges, for rows that belong to no
        cluster. `predict` gives them -1, and ``weights_`` and ``noise_weight_`` add up to 1.
    reg_covar : float, default=0
        Added to every variance, in the columns' units, to match other software. No fit needs it."""


class EllipticalMixture(DensityMixture):
    covariance_type: str | Sequence[str]
    noise: bool

    def _family_with(self, shape: str) -> Family:
        raise NotImplementedError

    def _families(self) -> list[Family]:
        return list(map(self._family_with, self._shapes()))

    def _models(self) -> list[Model]:
        check_choice("noise", self.noise, (True, False))
        models = super()._models()
        return (
            [replace(each, family=Noisy(each.family)) for each in models] if self.noise else models
        )

    def _shapes(self) -> list[Any]:
        named = alternatives(self.covariance_type, len(SHAPES) + 1)
        for name in named:
            check_choice("covariance_type", name, [*SHAPES, "all"])
        return list(
            dict.fromkeys(s for name in named for s in (CODES if name == "all" else [name]))
        )

    def _publish(self) -> None:
        super()._publish()
        self.covariance_type_ = cast(Elliptical, self._core[0]).covariance_type
        self.noise_weight_ = self.fit_.model.family.noise_weight(self.fit_.params.components)
        self.weights_ = self.weights_ * (1 - self.noise_weight_)
        if "covariance_type" not in self.selection_:
            shapes = self._shapes()
            self.selection_.insert(
                1, "covariance_type", np.repeat(shapes, len(self.selection_) // len(shapes))
            )

    def _sentences(self) -> list[str]:
        noise = f"Noise ({self.noise_weight_:.1%}): spread evenly over the columns' ranges."
        return super()._sentences() + [noise] * bool(self.noise_weight_)


@with_shared_doc(shape=SHAPE_DOC, noise=NOISE_DOC, density=DENSITY_DOC)
@dataclass(repr=False, eq=False)
class GaussianMixture(EllipticalMixture):
    """Clusters of measurements, each a Gaussian.

    Besides the attributes below it has ``means_`` (K, d), ``covariance_type_``, ``noise_weight_``,
    and ``covariances_`` and ``precisions_``: in scikit-learn's shapes for its four names, and
    (K, d, d) for mclust's codes.

    Parameters
    ----------
    n_components : int or sequence of int, default=1
        A sequence is searched.
    {shape}
    {noise}
    {density}
    """

    n_components: Sizes = 1
    covariance_type: str | Sequence[str] = "full"
    _: KW_ONLY
    noise: bool = False
    reg_covar: float = 0.0

    def _family_with(self, shape: str) -> Family:
        return Gaussian(shape, self.reg_covar)

    def _title(self) -> str:
        return f"Gaussian mixture, {self.covariance_type_} covariance"

    @property
    def precisions_(self) -> np.ndarray:
        """The inverse covariances. Columns that were left out have zeros."""
        family, params = self._core
        return cast(Gaussian, family).precisions(params)


@with_shared_doc(shape=SHAPE_DOC, noise=NOISE_DOC, density=DENSITY_DOC)
@dataclass(repr=False, eq=False)
class StudentMixture(EllipticalMixture):
    """Clusters of measurements with heavy tails, on which a wild row has little pull.

    Besides the attributes below it has ``means_`` (K, d), ``df_`` (K,), ``covariance_type_``,
    ``noise_weight_``, and ``scales_``, the scale matrices, shaped like the ``covariances_`` of a
    `GaussianMixture`.

    Parameters
    ----------
    n_components : int or sequence of int, default=1
        A sequence is searched.
    {shape}
    df : "shared", "separate" or float, default="shared"
        The degrees of freedom: one estimate for all components, one for each, or a fixed number.
        Estimates lie between 0.5 and 10,000, which is as good as Gaussian.
    {noise}
    {density}
    """

    n_components: Sizes = 1
    covariance_type: str | Sequence[str] = "full"
    df: str | float = "shared"
    _: KW_ONLY
    noise: bool = False
    reg_covar: float = 0.0

    def _family_with(self, shape: str) -> Family:
        return Student(shape, self.df, self.reg_covar)

    def _title(self) -> str:
        return f"Student mixture, {self.covariance_type_} scale"

    @property
    def covariances_(self) -> np.ndarray:
        """The scale matrices times df / (df - 2), as (K, d, d). Infinite where df is 2 or less."""
        family, params = self._core
        _, scales, df = cast(Student, family).ellipsoids(params, np.arange(len(family.schema_)))
        factor = np.divide(df, df - 2, out=np.full(len(df), np.inf), where=df > 2)[:, None, None]
        return np.multiply(scales, factor, out=np.zeros(scales.shape), where=scales != 0)

    def _sentences(self) -> list[str]:
        df = map(number, vars(self)["df_"][: None if self.df == "separate" else 1])
        tails = f"Degrees of freedom: {', '.join(df)}. The fewer, the heavier the tails."
        return [*super()._sentences(), tails]
