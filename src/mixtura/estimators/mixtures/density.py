"""Mixtures of distributions: clusters and latent classes."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import DensityMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mixtura._random import Seed, generator
from mixtura._text import listing
from mixtura.data.checks import as_labels, as_numbers, check_counts, check_number
from mixtura.data.rows import Rows
from mixtura.data.schema import ColumnList
from mixtura.data.vectors import present
from mixtura.em.model import Model
from mixtura.em.plan import Sizes, alternatives
from mixtura.estimators.inputs import learn_columns, read_columns
from mixtura.estimators.lazy import averaged, lazy
from mixtura.estimators.mixtures.base import BaseMixture, with_shared_doc
from mixtura.estimators.mixtures.summary import MOST_TOLD, most_telling, of_component
from mixtura.estimators.summary import number
from mixtura.exceptions import warn_of
from mixtura.families import Binomial, Family, Gaussian, Poisson, Product
from mixtura.families.base import Ellipsoids
from mixtura.families.gates import Weights
from mixtura.families.gaussian import SHAPES


class DensityMixture(DensityMixin, BaseMixture):
    """Methods that score rows take `groups`, and in a binomial mixture `trials`, as `fit` does."""

    def _families(self) -> list[Family]:
        raise NotImplementedError

    def _models(self) -> list[Model]:
        return [Model(Weights(), family) for family in self._families()]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Search for the best mixture.

        Parameters
        ----------
        X : array, frame, Arrow table or Dask collection of shape (n, d)
            NaN cells are integrated out.
        y : ignored
        sample_weight : array of shape (n,), optional
            How many times each row counts.
        groups : array of shape (n,), optional
            Rows with the same label share a component.
        """
        self._fit(Rows.of(learn_columns(self, X), sample_weight, groups))
        warn_of(self.diagnostics_)
        return self

    def _rows(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **others: Any
    ) -> Rows:
        self._require(**{"trials": None, **others})
        return Rows.of(read_columns(self, X), sample_weight, groups, **others)

    def fit_predict(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        trials: Any = None,
        groups: Any = None,
    ) -> np.ndarray:
        """Fit, and return each row's likeliest component."""
        vectors = present(trials=trials, groups=groups)
        return self.fit(X, y, sample_weight, **vectors).predict(X, **vectors)

    @lazy
    def predict(self, X: Any, *, trials: Any = None, groups: Any = None) -> np.ndarray:
        """Each row's likeliest component, of shape (n,)."""
        return self._by_row(
            self._rows(X, None, trials=trials, groups=groups),
            lambda block: self._posterior(block)[1].argmax(axis=1),
        )

    @lazy
    def responsibilities(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        trials: Any = None,
        groups: Any = None,
    ) -> np.ndarray:
        """The probability that each row belongs to each component, of shape (n, K)."""
        return self._responsibilities(
            self._rows(X, y, sample_weight=sample_weight, trials=trials, groups=groups)
        )

    def predict_proba(self, X: Any, *, trials: Any = None, groups: Any = None) -> np.ndarray:
        """The same as `responsibilities`."""
        return self.responsibilities(X, trials=trials, groups=groups)

    @lazy
    def score_samples(self, X: Any, *, trials: Any = None, groups: Any = None) -> np.ndarray:
        """Each row's log density, of shape (n,). A group's is divided evenly among its rows."""
        return self._log_likelihoods(self._rows(X, None, trials=trials, groups=groups))

    @lazy
    def tail_probability(self, X: Any, *, trials: Any = None, groups: Any = None) -> np.ndarray:
        """The chance that a row's component gives one as unusual, with the same gaps: (n,).

        Unlike `score_samples`, it is comparable between rows with different gaps.
        """
        return self._tail_probabilities(self._rows(X, None, trials=trials, groups=groups))

    @averaged
    def score(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        trials: Any = None,
        groups: Any = None,
    ) -> float:
        """The mean log density of the rows."""
        rows = self._rows(X, y, sample_weight=sample_weight, trials=trials, groups=groups)
        return float(np.average(self._log_likelihoods(rows), weights=rows.vectors.get("weight")))

    def sample(
        self, n_samples: int = 1, random_state: Seed = None, *, groups: Any = None
    ) -> tuple[Any, np.ndarray]:
        """Draw rows, and return them with their components.

        The rows are a pandas frame where the fit saw named columns or categories. Without a
        `random_state`, the estimator's own is used.
        """
        return self._sample(n_samples, random_state, groups)

    def ellipsoids(self, columns: ColumnList) -> Ellipsoids | None:
        """The components' distributions of some columns, if those are Gaussian or Student."""
        check_is_fitted(self)
        positions = np.array(self.schema_.positions(columns))
        return self.fit_.model.family.ellipsoids(self.fit_.params.components, positions)

    def _sample(
        self, n_samples: int, seed: Seed, groups: Any = None, **vectors: Any
    ) -> tuple[Any, np.ndarray]:
        check_is_fitted(self)
        check_number("n_samples", n_samples, 1, whole=True)
        rng = generator(self.random_state if seed is None else seed)
        components = rng.choice(self.n_components_, n_samples, p=self.weights_)
        if groups is not None:
            components = components[pd.factorize(as_labels(groups, n_samples, "groups"))[0]]
        x = self.fit_.model.family.sample(self.fit_.params.components, components, rng, **vectors)
        return self.schema_.decode(x.T), components

    def _sentences(self) -> list[str]:
        terms = self.fit_.model.family.terms(self.fit_.params.components)
        sentences: list[str] = []
        for k, share in enumerate(self.weights_):
            told = [
                f"{t.name} = {number(t.values[k])}" for t in most_telling(terms, self.weights_, k)
            ]
            sentences.append(of_component(k, share, listing(told, most=MOST_TOLD)))
        return sentences


@with_shared_doc()
@dataclass(repr=False, eq=False)
class GaussianMixture(DensityMixture):
    """Clusters of measurements, each a Gaussian.

    Besides the attributes below it has ``means_`` (K, d), ``covariance_type_``, and
    ``covariances_`` and ``precisions_`` in scikit-learn's shapes.

    Parameters
    ----------
    n_components : int or sequence of int, default=1
        A sequence is searched.
    covariance_type : {"full", "tied", "diag", "spherical"} or a list of them, default="full"
        A list is searched.
    reg_covar : float, default=0
        Added to every variance, in the columns' units, to match other software. No fit needs it.
    {shared}
    """

    n_components: Sizes = 1
    covariance_type: str | Sequence[str] = "full"
    _: KW_ONLY
    reg_covar: float = 0.0

    def _families(self) -> list[Family]:
        return [Gaussian(shape, self.reg_covar) for shape in self._shapes()]

    def _shapes(self) -> list[Any]:
        return list(dict.fromkeys(alternatives(self.covariance_type, len(SHAPES) + 1)))

    def _title(self) -> str:
        return f"Gaussian mixture, {self.covariance_type_} covariance"

    def _publish(self) -> None:
        super()._publish()
        self.covariance_type_ = self.fit_.model.family.covariance_type
        if "covariance_type" not in self.selection_:
            shapes = self._shapes()
            self.selection_.insert(
                1, "covariance_type", np.repeat(shapes, len(self.selection_) // len(shapes))
            )

    @property
    def precisions_(self) -> np.ndarray:
        """The inverse covariances. Columns that were left out have zeros."""
        check_is_fitted(self)
        return self.fit_.model.family.precisions(self.fit_.params.components)


class CountMixture(DensityMixture):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # The nearest that scikit-learn's tags come to "whole numbers from 0".
        tags.input_tags.positive_only = tags.input_tags.categorical = True
        return tags


@with_shared_doc()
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
    {shared}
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
        trials: Any = None,
        groups: Any = None,
    ) -> Self:
        """Search for the best mixture. `trials` (n,) replaces ``n_trials`` where they vary by row.

        The other arguments are those of `GaussianMixture.fit`.
        """
        self._fit(Rows.of(learn_columns(self, X), sample_weight, groups, trials=trials))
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
            trials = as_numbers(
                np.full(n_samples, trials) if np.isscalar(trials) else trials, n_samples, "trials"
            )
            check_counts(trials, "trials")
        return self._sample(n_samples, random_state, groups, trials=trials)


@with_shared_doc()
@dataclass(repr=False, eq=False)
class PoissonMixture(CountMixture):
    """Groups with different rates: each column is a count of events.

    Besides the attributes below it has ``rates_`` (K, d).

    Parameters
    ----------
    n_components : int or sequence of int, default=1
        A sequence is searched.
    {shared}
    """

    n_components: Sizes = 1

    def _families(self) -> list[Family]:
        return [Poisson()]

    def _title(self) -> str:
        return "Poisson mixture"


@with_shared_doc()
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
    {shared}
    """

    family: Family | None = None
    n_components: Sizes = 1

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = getattr(self.family, "allows_missing", True)
        return tags

    def _families(self) -> list[Family]:
        if not isinstance(self.family, Family | None):
            raise ValueError(
                f"family must be one of mixtura.families, such as Poisson(), not {self.family!r}."
            )
        return [Product() if self.family is None else self.family]

    @property
    def family_(self) -> Family:
        check_is_fitted(self)
        return self.fit_.model.family

    def _title(self) -> str:
        if self.family_.composite:
            return "Latent classes of mixed columns"
        return f"Mixture of {self.family_.title} components"

    def _sentences(self) -> list[str]:
        if not self.family_.composite:
            return super()._sentences()
        parts = [
            f"{part.title} for {listing(part.schema_.names)}"
            for part, _, _ in self.family_.pieces(self.fit_.params.components)
        ]
        return [f"Within a component: {'; '.join(parts)}.", *super()._sentences()]
