"""What every classifier by Bayes' rule shares: priors, fitting, prediction and sampling."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from mixtura._random import Seed, generator
from mixtura._text import listing
from mixtura._threads import Workers
from mixtura.bayes.findings import outliers
from mixtura.bayes.fit import ClassFit, fit_classes
from mixtura.bayes.indicators import Indicators
from mixtura.bayes.products import beside_text
from mixtura.bayes.tally import Tally, check_additive, survey
from mixtura.data.block import Block
from mixtura.data.checks import (
    as_classes,
    as_weights,
    check_choice,
    check_class_count,
    check_number,
    check_order,
)
from mixtura.data.collection import refuse_dask
from mixtura.data.dataset import Dataset, check_values
from mixtura.data.rows import Rows
from mixtura.data.schema import Known, Schema
from mixtura.em.model import bayes_rule
from mixtura.em.plan import Plan, SearchOptions
from mixtura.estimators.bayes.summary import summarise
from mixtura.estimators.inputs import (
    TableEstimator,
    learn_columns,
    read_columns,
    read_further,
)
from mixtura.estimators.lazy import LazyClassifier, lazy
from mixtura.estimators.summary import Summary
from mixtura.exceptions import RowError, warn_of
from mixtura.families import Family

Priors: TypeAlias = Sequence[float] | np.ndarray | Mapping[Any, float] | pd.Series | str | None

PRIORS_DOC = """priors : array, dict by label or "uniform", optional
        The classes' probabilities before a row is seen. By default, their shares of the rows."""
SHARED_DOC = """n_jobs : int, optional
        Threads. All cores by default.

    Attributes
    ----------
    classes_ : ndarray of shape (C,)
    priors_, class_prior_ : ndarray of shape (C,)
    class_count_ : ndarray of shape (C,)
        The rows of each class, weighted.
    diagnostics_ : list of Finding
        Anything suspect. Empty for a sound fit."""
SPREAD_DOC = """shrink : bool, default=True
        Where rows are few for the columns, draw the covariances towards simpler ones. With False
        they are always those of maximum likelihood.
    reg_covar : float, default=0
        In place of that, an amount to add to every variance, to match other software."""
DOCS = {"priors": PRIORS_DOC, "spread": SPREAD_DOC, "shared": SHARED_DOC}


@dataclass(kw_only=True, repr=False, eq=False)
class Settings:
    priors: Priors = None
    n_jobs: int | None = None


class BaseBayes(Settings, LazyClassifier, TableEstimator):
    """``schema_``, ``classes_`` and ``fit_`` define a fitted classifier.

    `_publish` derives the other attributes.
    """

    _title: ClassVar[str]
    schema_: Schema
    classes_: np.ndarray
    fit_: ClassFit
    means_: np.ndarray
    covariances_: np.ndarray
    probabilities_: np.ndarray
    level_probabilities_: np.ndarray

    def _family(self) -> Family:
        """The family, not yet bound."""
        raise NotImplementedError

    def _family_given(self, data: Dataset, tally: Tally) -> Family:
        """The family, for a model whose settings depend on the classes."""
        return self._family_of(data.schema)

    def _family_of(self, schema: Schema) -> Family:
        """The family, for a model whose settings depend on the types of the columns."""
        return self._family()

    def _sizes(self) -> list[int]:
        return [1]

    def _merges(self) -> bool:
        """Whether batches add up to exactly the fit of all their rows."""
        return self._family().additive

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Model each class. Missing cells are integrated out, and weights count rows."""
        rows, classes = Rows.labelled(learn_columns(self, X), y, sample_weight=sample_weight)
        self._fit_rows(self.schema_, rows, classes, batch=False)
        warn_of(self.diagnostics_)
        return self

    @available_if(lambda self: self._merges())
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows. The result is that of `fit` on all the rows so far.

        Only models for which that is exact have this method. The first call needs `classes`,
        every label that will ever come; one that has not come yet has probability 0. A batch may
        bring new levels, and one that is refused leaves the model as it was.
        """
        refuse_dask(X, "A batch of partial_fit is held in memory", "Pass it to fit.")
        if self.__sklearn_is_fitted__():
            schema, values = read_further(self, X)
            known, said = self.classes_, self.diagnostics_
            if classes is not None and set(np.asarray(classes).tolist()) != set(known.tolist()):
                raise ValueError(f"classes must stay as they were at first: {known.tolist()}.")
        elif classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        else:
            values, known, said = learn_columns(self, X), as_classes(classes, len(classes))[0], []
            schema = self.schema_
        check_order(X, y=y, sample_weight=sample_weight)
        weights = as_weights(sample_weight, len(values))
        labels, found = as_classes(y, len(values), weights)
        codes = np.append(pd.Index(known).get_indexer(labels), 0)[found]  # weight 0 is found at -1
        if (new := codes < 0).any():
            label = labels.tolist()[found[new.argmax()]]
            problem = f"A label must be one of the classes, but y has {label!r}"
            raise RowError(problem, int(new.argmax()), "List it in classes on the first call.")
        rows = Rows(values, {"y": codes} if weights is None else {"y": codes, "weight": weights})
        self._fit_rows(schema, rows, known, batch=True)
        warn_of(finding for finding in self.diagnostics_ if finding not in said)
        return self

    def _fit_rows(self, schema: Schema, rows: Rows, classes: np.ndarray, *, batch: bool) -> None:
        """Fit rows whose ``y`` is a position in `classes`. A `batch` adds to an earlier fit."""
        with Workers(self.n_jobs) as workers, closing(rows):
            _check_classes(classes)
            self._given_priors(classes)
            encoding, sizes = self._encoding(schema), self._sizes()
            extra = len(encoding.schema) - len(schema) if encoding else 0
            blocks, solo = rows.source(workers, len(classes) + extra), max(sizes) == 1
            own, tally = survey(
                self._family(), schema, blocks, len(classes), encoding, solo=solo, batch=batch
            )
            data = own
            if earlier := self.fit_ if self.__sklearn_is_fitted__() else None:
                before = earlier.tally
                if encoding:
                    before = before.take(encoding.places_among(Indicators(self.schema_)))
                tally = tally.after(before)
                data = Dataset.of(own.schema, own.blocks, tally.profile.totals(), {})
            if batch:
                check_additive(tally, data.schema)
            fit = fit_classes(
                self._family_given(data, tally),
                data,
                tally,
                [f"class {label!r}" for label in classes.tolist()],
                Plan.of(self._options(), sizes, data.totals.weight),
                workers,
                shrinking=self._shrinks(),
                earlier=earlier.family.schema_ if earlier else None,
            )
            wild = [each for each in earlier.findings if each.kind == "outlier"] if earlier else []
            fit.findings[:0] = wild + outliers(own, fit.family.pieces(fit.params))
        self.schema_, self.classes_, self.fit_ = schema, classes, fit
        self._publish()

    def _encoding(self, schema: Schema) -> Indicators | None:
        """What turns the columns into those of the family, if they differ."""
        return None

    def _shrinks(self) -> bool:
        return False

    def _seed(self) -> Seed:
        return None

    def _options(self) -> SearchOptions:
        return SearchOptions(random_state=0)

    @property
    def n_rows_(self) -> int:
        return int(self.fit_.tally.profile.n_rows.sum())

    def _given_priors(self, classes: np.ndarray) -> np.ndarray | None:
        return as_priors(self.priors, classes)

    def _priors(self) -> np.ndarray:
        """In proportion to the priors."""
        given = self._given_priors(self.classes_)
        return self.class_count_ if given is None else given

    def _publish(self) -> None:
        fit = self.fit_
        self.class_count_ = fit.tally.profile.weight
        priors = self._priors() * (self.class_count_ > 0)
        priors = priors if priors.any() else self.class_count_
        self.priors_ = self.class_prior_ = priors / priors.sum()
        with np.errstate(divide="ignore"):
            self.class_log_prior_ = np.log(self.priors_)
        self.diagnostics_ = fit.findings
        self._indicators = self._encoding(self.schema_)
        if self._indicators:
            self._indicators = replace(self._indicators, means=fit.family.moments_.mean)
        self._constant = np.flatnonzero(~fit.family.moments_.varies)
        for name, values in fit.family.attributes(fit.params).items():
            setattr(self, f"{name}_", np.array(values))

    def _known_values(self) -> Known:
        return self.fit_.family.known_values()

    def _by_row(self, X: Any, function: Callable[[Block], Any]) -> Any:
        """`function` of each block, gathered in the order of the table."""
        rows = Rows(read_columns(self, X))
        encode, width = self._indicators, len(self.fit_.family.schema_) - len(self.schema_)
        task = (lambda block: function(encode(block))) if encode else function
        return rows.by_row(task, self.n_jobs, len(self.fit_.owner) + width)

    def _check(self, block: Block) -> None:
        family = self.fit_.family
        check_values(block.x, family.schema_.label, allow_nan=family.allows_missing)

    def _log_densities(self, block: Block) -> np.ndarray:
        """log p(row | class) of shape (C, n), give or take a constant in each row."""
        family = self.fit_.family
        if len(self._constant) and family.allows_missing and not family.from_moments:
            # Smoothing would give a constant column a say. A Gaussian never reads one.
            block = Block(block.x.copy(order="K"), block.position)
            block.x[self._constant] = np.nan
        return self.fit_.log_densities(block)

    @np.errstate(over="ignore", invalid="ignore")
    def _scores(self, block: Block) -> np.ndarray:
        """The log densities of a block that is yet to be checked."""
        family = self.fit_.family
        # A bad value that a Gaussian reads shows in its scores, which saves reading it twice.
        if not family.from_moments or len(family.columns_) < len(block.x):
            self._check(block)
        scores = self._log_densities(block)
        if not np.isfinite(scores.sum()):
            self._check(block)
            if not (possible := np.isfinite(scores[self.priors_ > 0].max(axis=0))).all():
                problem = "The values are too far from every class to be scored"
                raise RowError(problem, int(possible.argmin()), "Correct or drop that row.")
        return scores

    def _log_joint(self, block: Block) -> np.ndarray:
        scores = self._scores(block)
        scores += self.class_log_prior_[:, None]
        return scores

    def _posterior(self, block: Block) -> np.ndarray:
        scores = self._log_joint(block)
        bayes_rule(scores[None])
        return scores.T

    def _log_posterior(self, block: Block) -> np.ndarray:
        scores = self._log_joint(block)
        scores -= scores.max(axis=0)
        return (scores - bayes_rule(scores[None].copy())).T

    def _likeliest(self, block: Block) -> np.ndarray:
        return self._log_joint(block).argmax(axis=0)

    def _decision(self, block: Block) -> np.ndarray:
        if len(self.classes_) > 2:
            return self._log_posterior(block)
        scores = self._log_joint(block)
        return scores[1] - scores[0]

    @lazy
    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class, of shape (n,). A tie goes to the first of ``classes_``."""
        codes = self._by_row(X, self._likeliest)
        return self.classes_[codes]

    @lazy
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, of shape (n, C)."""
        return self._by_row(X, self._posterior)

    @lazy
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`, exact where a probability rounds to 0."""
        return self._by_row(X, self._log_posterior)

    @lazy
    def decision_function(self, X: Any) -> np.ndarray:
        """The log-odds of the second class against the first, of shape (n,).

        With more classes, scores of shape (n, C) whose differences are the log-odds. Rank rows by
        these: probabilities may round to 1.
        """
        return self._by_row(X, self._decision)

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> tuple[Any, np.ndarray]:
        """Draw rows, and return them with their labels.

        The rows are a pandas frame where the fit saw named columns or categories.
        """
        check_is_fitted(self)
        check_number("n_samples", n_samples, 1, whole=True)
        fit, rng = self.fit_, generator(self._seed() if random_state is None else random_state)
        chances = self.priors_[fit.owner] * fit.shares
        components = rng.choice(len(chances), n_samples, p=chances / chances.sum())
        x = fit.family.sample(fit.components, components, rng)
        if self._indicators:
            x = self._indicators.columns(x, self.means_[components].T, rng)
        return self.schema_.decode(x.T), self.classes_[fit.owner[components]]

    def summary(self) -> Summary:
        """The classes, anything suspect, and for measurements how Gaussian they are."""
        check_is_fitted(self)
        return summarise(self.fit_, self._title, self.schema_, self.classes_, self.priors_)


@dataclass(kw_only=True, repr=False, eq=False)
class GaussianBayes(BaseBayes):
    """Its measurements are Gaussian."""

    shrink: bool = True
    reg_covar: float = 0.0

    def _shrinks(self) -> bool:
        check_choice("shrink", self.shrink, [True, False])
        return self.shrink and not self.reg_covar


class SeparateGaussians(GaussianBayes):
    """Each class has a spread of its own, which indicators would lack. So levels are counted."""

    def _family_of(self, schema: Schema) -> Family:
        return beside_text(self._family(), schema)

    def _publish(self) -> None:
        self.means_ = self.covariances_ = np.zeros((len(self.classes_), 0))  # with text alone
        super()._publish()


def as_priors(priors: Priors, classes: np.ndarray, setting: str = "priors") -> np.ndarray | None:
    """A probability for each class. None stays None."""
    labels = classes.tolist()
    if priors is None:
        return None
    if isinstance(priors, str) and priors == "uniform":
        return np.full(len(labels), 1 / len(labels))
    values: Any = priors
    if isinstance(priors, Mapping | pd.Series):
        values = [priors[label] for label in labels] if {*priors.keys()} == {*labels} else []
    values = np.asarray(values)
    fits = values.dtype.kind in "iuf" and values.shape == classes.shape
    if not (fits and (values >= 0).all() and abs(values.sum() - 1) < 1e-5):
        raise ValueError(
            f"{setting} must be 'uniform', or probabilities that sum to 1, one for each of the "
            f"classes {listing(map(repr, labels))}; not {priors!r}."
        )
    return values.astype(float)


def _check_classes(classes: np.ndarray) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"There is only one class, {classes.tolist()[0]!r}, and a classifier needs at least "
            "two. To model those rows alone, use a mixture."
        )
    check_class_count(classes)
