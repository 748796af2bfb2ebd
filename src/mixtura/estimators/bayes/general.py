"""The classifier by Bayes' rule over any family."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from sklearn.utils import Tags

from mixtura._random import Seed
from mixtura.bayes.products import ByKind
from mixtura.em.plan import SearchOptions, Sizes, alternatives, sizes_of
from mixtura.estimators.bayes.base import DOCS, BaseBayes
from mixtura.estimators.docs import with_shared_doc
from mixtura.families import Family


@with_shared_doc(**DOCS)
@dataclass(repr=False, eq=False)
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
    shrink : bool, default=True
        Where rows are few for the columns, draw the covariances towards simpler ones.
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

    family: Family | None = None
    n_components: Sizes = 1
    _: KW_ONLY
    shrink: bool = True
    criterion: str = "bic"
    n_init: int | str = "auto"
    max_iter: int = 3000
    tol: float | str = "auto"
    random_state: Seed = None
    verbose: bool = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = (
            not isinstance(self.family, Family) or self.family.allows_missing
        )
        return tags

    def _family(self) -> Family:
        if not isinstance(self.family, Family | None):
            raise ValueError(
                f"family must be one of mixtura.families, such as Gaussian(), not {self.family!r}."
            )
        return ByKind() if self.family is None else self.family

    def _merges(self) -> bool:
        return alternatives(self.n_components, 2) == [1] and self._family().additive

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

    def _shrinks(self) -> bool:
        return bool(self.shrink)

    def _seed(self) -> Seed:
        return self.random_state

    @property
    def _title(self) -> str:  # type: ignore[override]
        return f"Bayes classifier of {self.family_.title} columns"

    def _publish(self) -> None:
        super()._publish()
        fit = self.fit_
        self.family_, self.weights_, self.n_iter_ = fit.family, fit.shares, fit.n_iter
        self.n_components_ = np.bincount(fit.owner)
        self.component_class_ = self.classes_[fit.owner]
