"""The classifier by Bayes' rule over any family."""

import numpy as np
from sklearn.utils import Tags

from mixtura._random import Seed
from mixtura.em.plan import (
    SearchOptions,
    Sizes,
    alternatives,
    sizes_of,
)
from mixtura.estimators.bayes.base import DOCS, BaseBayes, Priors
from mixtura.estimators.mixtures.base import with_shared_doc
from mixtura.families import Binomial, Categorical, Family, Gaussian, Histogram, Poisson, Product
from mixtura.families.counts import Bernoulli
from mixtura.families.histogram import Binarized, are_edges


class ByKind(Product):
    """The product that suits a classifier: levels are smoothed, so that none rules a class out."""

    def __init__(
        self,
        parts: object = None,
        alpha: float = 1.0,
        covariance_type: str = "full",
        reg_covar: float = 0.0,
    ) -> None:
        super().__init__(parts)  # type: ignore[arg-type]
        self.alpha = alpha
        self.covariance_type = covariance_type
        self.reg_covar = reg_covar

    def family_for(self, kind: str) -> Family:
        if kind == "measured":
            return Gaussian(self.covariance_type, self.reg_covar)
        return Poisson() if kind == "count" else Categorical(self.alpha)


def merges(family: Family | None) -> bool:
    """Whether a family's statistics mean the same whichever rows it was bound to."""
    if type(family) is Histogram:
        return are_edges(family.bins)
    if type(family) is Binarized:
        return not isinstance(family.binarize, str)
    return type(family) in (Gaussian, Poisson, Binomial, Bernoulli)


@with_shared_doc(**DOCS)
class BayesClassifier(BaseBayes):
    """A density for each class, from any family, and Bayes' rule to choose among them.

    Parameters
    ----------
    family : Family, optional
        By default each column has a family by its kind: one Gaussian with a full covariance for
        the measurements, a Poisson for small counts, and smoothed levels for the rest.
    n_components : int or sequence of int, default=1
        Above 1, each class is a mixture. From a sequence, each class chooses its own number.
    {priors}
    criterion : {"bic", "aic", "icl"}, default="bic"
        Makes that choice.
    n_init : "auto" or int, default="auto"
        The search in each class, as in `Mixture`.
    max_iter : int, default=3000
    tol : "auto" or float, default="auto"
        The limits of EM, where there is no closed form.
    random_state : int, optional
    verbose : bool, default=False
    {shared}
    n_components_ : ndarray of shape (C,)
    component_class_, weights_ : ndarray of shape (K,)
        Each component's label, and its share of that class. The family's own attributes, such as
        ``means_``, list the components in this order.
    family_ : Family
        The family as it was bound to the columns.
    n_iter_ : int
    """

    def __init__(
        self,
        family: Family | None = None,
        n_components: Sizes = 1,
        *,
        priors: Priors = None,
        criterion: str = "bic",
        n_init: int | str = "auto",
        max_iter: int = 3000,
        tol: float | str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.family = family
        self.n_components = n_components
        self.priors = priors
        self.criterion = criterion
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = getattr(self.family, "allows_missing", True)
        return tags

    def _family(self) -> Family:
        if not isinstance(self.family, Family | None):
            raise ValueError(
                f"family must be one of mixtura.families, such as Gaussian(), not {self.family!r}."
            )
        return ByKind() if self.family is None else self.family

    def _merges(self) -> bool:
        return alternatives(self.n_components, 2) == [1] and merges(self.family)

    def _options(self) -> SearchOptions:
        return SearchOptions(
            criterion=self.criterion,
            n_init=self.n_init,
            max_iter=self.max_iter,
            tol=self.tol,
            random_state=self.random_state,
            verbose=self.verbose,
        )

    def _sizes(self) -> list[int]:
        return sizes_of(self.n_components)

    def _title(self) -> str:
        kind = "mixed" if isinstance(self.family_, Product) else type(self.family_).__name__
        return f"Bayes classifier of {kind} columns"

    def _publish(self) -> None:
        super()._publish()
        fit = self.fit_
        self.family_, self.weights_, self.n_iter_ = fit.family, fit.shares, fit.n_iter
        self.n_components_ = np.bincount(fit.owner)
        self.component_class_ = self.classes_[fit.owner]
