"""Latent classes: mixtures of counts, of mixed columns, or of any family."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from mixtura._random import Seed
from mixtura._text import listing
from mixtura.data.checks import check_counts
from mixtura.data.vectors import VECTORS
from mixtura.em.plan import Sizes
from mixtura.estimators.docs import with_shared_doc
from mixtura.estimators.mixtures.density import DENSITY_DOC, DensityMixture
from mixtura.exceptions import warn_of
from mixtura.families import Binomial, Family, Poisson, Product


class CountMixture(DensityMixture):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # The nearest that scikit-learn's tags come to "whole numbers from 0".
        tags.input_tags.positive_only = tags.input_tags.categorical = True
        return tags


@with_shared_doc(density=DENSITY_DOC)
@dataclass(repr=False, eq=False)
class BinomialMixture(CountMixture):
    """Coins: each column is a count of successes. With one trial, latent classes of 0/1 answers.

    Besides the attributes below it has ``probabilities_`` (K, d).

    Parameters
    ----------
    n_components : int or sequence of int, default=1
        A sequence is searched.
    n_trials : int, default=1
        The trials behind every count, unless ``trials`` is passed row by row.
    {density}
    """

    n_components: Sizes = 1
    n_trials: int = 1

    def _families(self) -> list[Family]:
        return [Binomial(self.n_trials)]

    def _title(self) -> str:
        return "Binomial mixture"

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        survey_weight: Any = None,
        trials: Any = None,
        groups: Any = None,
        labels: Any = None,
    ) -> Self:
        """Search for the best mixture. `trials` (n,) replaces ``n_trials`` where they vary by row.

        The other arguments are those of `GaussianMixture.fit`.
        """
        self._fit_table(
            X, sample_weight, groups, survey_weight=survey_weight, trials=trials, labels=labels
        )
        warn_of(self.diagnostics_)
        return self

    def sample(
        self,
        n_samples: int = 1,
        random_state: Seed = None,
        *,
        groups: Any = None,
        trials: Any = None,
    ) -> tuple[Any, np.ndarray]:
        """Draw rows, and return them with their components. `trials` is a number or (n,)."""
        self._require(trials=trials)
        if trials is not None:
            trials, _ = VECTORS["trials"].read(trials, n_samples, "trials")
            check_counts(trials, "trials")
        return self._sample(n_samples, random_state, groups, trials=trials)


@with_shared_doc(density=DENSITY_DOC)
@dataclass(repr=False, eq=False)
class PoissonMixture(CountMixture):
    """Groups with different rates: each column is a count of events.

    Besides the attributes below it has ``rates_`` (K, d).

    Parameters
    ----------
    n_components : int or sequence of int, default=1
        A sequence is searched.
    {density}
    """

    n_components: Sizes = 1

    def _families(self) -> list[Family]:
        return [Poisson()]

    def _title(self) -> str:
        return "Poisson mixture"


@with_shared_doc(density=DENSITY_DOC)
@dataclass(repr=False, eq=False)
class Mixture(DensityMixture):
    """A mixture of any family: latent classes of mixed columns, or a family of your own.

    Besides the attributes below it has those of its family, such as ``means_`` and ``rates_``,
    and ``family_``, the family as it was bound to the columns.

    Parameters
    ----------
    family : Family, optional
        By default a `families.Product`, which gives each column a family by its kind.
    n_components : int or sequence of int, default=1
        A sequence is searched.
    {density}
    """

    family: Family | None = None
    n_components: Sizes = 1

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = (
            not isinstance(self.family, Family) or self.family.allows_missing
        )
        return tags

    def _families(self) -> list[Family]:
        if not isinstance(self.family, Family | None):
            raise ValueError(
                f"family must be one of mixtura.families, such as Poisson(), not {self.family!r}."
            )
        return [Product() if self.family is None else self.family]

    @property
    def family_(self) -> Family:
        return self._core[0]

    @property
    def _pieces(self) -> list[Family]:
        return [piece.family for piece in self.family_.pieces(self._core[1])]

    def _title(self) -> str:
        if self.family_.composite:
            return "Latent classes" + " of mixed columns" * (len(self._pieces) > 1)
        return f"Mixture of {self.family_.title} components"

    def _sentences(self) -> list[str]:
        if not self.family_.composite:
            return super()._sentences()
        parts = [f"{part.title} for {listing(part.schema_.names)}" for part in self._pieces]
        return [f"Within a component: {'; '.join(parts)}.", *super()._sentences()]
