"""Bayesian ridge regression."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.model_selection import check_cv
from sklearn.utils.validation import check_is_fitted

from mixtura._random import Seed, generator
from mixtura._text import counted
from mixtura._threads import Workers
from mixtura.data.block import Block
from mixtura.data.checks import check_level, check_number, check_order, name_of
from mixtura.data.collection import is_dask, refuse_dask
from mixtura.data.rows import Rows
from mixtura.data.schema import Schema
from mixtura.estimators.inputs import (
    TableEstimator,
    kept_together,
    learn_columns,
    read_columns,
    read_further,
)
from mixtura.estimators.lazy import LazyRegressor, lazy
from mixtura.estimators.summary import Summary, abridged, number
from mixtura.exceptions import warn_of
from mixtura.families.design import Design
from mixtura.families.gaps.inputs import gaps_sentence
from mixtura.findings import Finding
from mixtura.ridge.fit import Gathered, RidgeSolver
from mixtura.ridge.folds import FoldOf, dealt, partition
from mixtura.ridge.gaps import NormalTerms
from mixtura.ridge.outliers import outliers
from mixtura.ridge.scatter import RootScatter, terms_of
from mixtura.ridge.spectrum import Leverage, Spectrum

MAX_FOLDS = 10_000


class BayesianRidge(RidgeSolver, LazyRegressor, TableEstimator):
    """Linear regression with a normal prior on the coefficients, and its whole posterior.

    The noise is N(0, σ²), each coefficient is N(0, σ²/λ) beforehand, and the intercept is free.
    The posterior mean is ridge regression with the penalty λ.

    Parameters
    ----------
    penalty : "evidence", "cv" or float, default="evidence"
        λ, or how to choose it: by the most evidence, or by the least cross-validated error.
    noise_variance : float, optional
        σ². By default, the one with the most evidence.
    standardize : bool, default=True
        Put the prior on the effect of one standard deviation of each column, so that units do not
        matter. Without an intercept, it is one root mean square. Indicators are never scaled.
    fit_intercept : bool, default=True
    cv : int, splitter or list of (train, test), default=10
        The folds of ``penalty="cv"``. Centring and scaling are redone inside each.
    penalties : array of float, optional
        The values of λ for ``curves_``, and then the only ones to choose from.
    n_jobs : int, optional
        Threads; all cores by default. The result does not depend on it.

    Attributes
    ----------
    coef_ : ndarray of shape (terms,)
        The posterior mean, in the user's units.
    terms_ : list of str
        Each numeric column, and each level of each categorical one.
    intercept_, penalty_, noise_variance_, log_evidence_ : float
    residual_variance_, dof_ : float
        σ² without bias, and its degrees of freedom: the scale and shape of the Student's t behind
        every interval. With `noise_variance` given, that and infinity.
    effective_terms_ : float
        How many coefficients the rows determine, rather than the prior.
    curves_ : DataFrame
        By ``penalty``: ``log_evidence`` and ``effective_terms``, and with ``penalty="cv"`` also
        ``cv_mse`` and its ``cv_std_error``.
    diagnostics_ : list of Finding
        Anything suspect. Empty for a sound fit.
    """

    schema_: Schema
    design_: Design
    folds_: list[RootScatter]  # a single one, unless the penalty is cross-validated
    known_: RootScatter | None
    n_gaps_: np.ndarray  # in each column
    n_rows_: int  # those of positive weight
    n_seen_: int  # all, which is where the next batch starts
    diagnostics_: list[Finding]
    notes_: Sequence[Finding] = ()
    _fitted_once = "spectrum_"
    __metadata_request__fit: ClassVar = {"groups": True}

    @property
    def holds_out(self) -> bool:
        return self.penalty == "cv"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Find the posterior, in one pass over rows without gaps. Weights count rows.

        Rows with the same label in `groups` stay in one fold of ``penalty="cv"``.
        """
        check_order(X, groups=groups)
        self._check_settings()
        rows = self._start(X, y, sample_weight)
        weight = rows.count.weight
        if weight < 2 and isinstance(self.penalty, str):
            raise ValueError(
                f"Choosing a penalty needs 2 rows, and these count as {weight:.3g} sample. "
                "Weights count rows: if they are only relative, scale them to a mean of 1."
            )
        n_folds, fold_of = self._folding(X, y, rows.count.n_rows, groups)
        self.notes_ = ()
        if self.holds_out and np.isscalar(self.cv):
            fold_of = self._whole_units(X, rows, groups, n_folds) or fold_of
        self._learn(rows, self.schema_, None, (n_folds, fold_of))
        warn_of(self.diagnostics_)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of `fit` on all the rows so far, penalty and noise included.

        A batch may bring new levels. One that is refused leaves the model as it was. Its gaps are
        judged once, by the rows so far, so with gaps the result only approaches that of `fit`.
        """
        refuse_dask(X, "A batch of partial_fit is held in memory", "Pass it to fit.")
        self._check_settings()
        if self.penalty == "cv" and not isinstance(self.cv, Integral):
            raise ValueError(
                "A splitter needs all the rows at once. Give partial_fit a number as cv."
            )
        if self.__sklearn_is_fitted__():
            check_order(X, y=y, sample_weight=sample_weight)
            schema, values = read_further(self, X, sort=True)
            rows = Rows.of(values, sample_weight, y=y)
            before = Gathered(self.design_, self.folds_, self.known_, self.n_gaps_, self.n_rows_)
        else:
            rows, before = self._start(X, y, sample_weight), None
            schema = self.schema_
        folding = self._folding(X, y, rows.count.n_rows)
        if before and len(before.folds) != folding[0]:
            raise ValueError("The earlier rows were kept in other folds. Call fit to change them.")
        self._learn(rows, schema, before, folding)
        warn_of(self.diagnostics_)
        return self

    @lazy
    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictive mean (n,), and with `return_std` the standard deviation (n,) too.

        That counts the noise, and what is not known of it, the coefficients, the intercept and the
        row's gaps.
        """
        if not return_std:
            return self._by_row(X, self._mean)
        mean, scale = self._predictive(X)
        return mean, scale / np.sqrt(1 - 2 / max(self.dof_, 3))

    @lazy
    def predict_interval(self, X: Any, level: float = 0.95) -> np.ndarray:
        """The central interval of the predictive distribution, of shape (n, 2)."""
        check_level(level)
        mean, scale = self._predictive(X)
        return mean[:, None] + scale[:, None] * stats.t.interval(level, self.dof_)

    @lazy
    def score_samples(self, X: Any, y: Any = None) -> np.ndarray:
        """The log predictive density of each `y`, of shape (n,).

        Without `y`, which is how scikit-learn calls it, the value to expect: minus the entropy.
        """
        if y is None:
            return -np.log(self._predictive(X)[1]) - stats.t.entropy(self.dof_)
        rows = Rows.of(read_columns(self, X), y=y)
        return self._with_leverage(rows, self._log_density)

    @lazy
    def predict_path(self, X: Any) -> np.ndarray:
        """The predictive mean under each penalty of ``curves_``, of shape (n, penalties)."""
        check_is_fitted(self)
        coef = self.spectrum_.coef(self.curves_["penalty"].to_numpy())
        return self._by_row(X, partial(self._on_line, self.spectrum_.intercept(coef), coef.T))

    def sample_posterior(
        self, n_samples: int = 1, random_state: Seed = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw intercepts (n_samples,) with their coefficients (n_samples, terms)."""
        check_is_fitted(self)
        check_number("n_samples", n_samples, 1, whole=True)
        rng, spectrum = generator(random_state), self.doubt_
        normal = rng.normal(size=(n_samples, 1 + len(self.coef_))) * np.sqrt(
            self.residual_variance_
        )
        if self.dof_ < np.inf:
            normal /= np.sqrt(rng.chisquare(self.dof_, (n_samples, 1)) / self.dof_)
        coef = self.coef_ + spectrum.correlate(normal[:, 1:], self.penalty_)
        level = np.sqrt(spectrum.centred / spectrum.weight) * normal[:, 0]
        return self.intercept_ + level - (coef - self.coef_) @ spectrum.center[:-1], coef

    @property
    def coef_covariance_(self) -> np.ndarray:
        """The posterior covariance of ``coef_`` at ``noise_variance_``, of shape (terms, terms)."""
        check_is_fitted(self)
        return self.noise_variance_ * self.doubt_.covariance(self.penalty_)

    @property
    def intercept_variance_(self) -> float:
        """The posterior variance of ``intercept_``, likewise."""
        check_is_fitted(self)
        origin = np.zeros((1, len(self.coef_)))
        return self.noise_variance_ * self.doubt_.leverage(origin, self.penalty_).item()

    def summary(self, level: float = 0.95) -> Summary:
        """The penalty, the coefficients with `level` intervals, and anything suspect."""
        check_is_fitted(self)
        check_level(level)
        spectrum, curves = self.spectrum_, self.curves_
        at_origin = self.doubt_.leverage(np.zeros((1, len(self.coef_))), self.penalty_)
        sigma = np.sqrt(self.residual_variance_)
        parameters = pd.DataFrame(
            {
                "term": ["intercept", *self.terms_],
                "estimate": np.r_[self.intercept_, self.coef_],
                "std_error": sigma
                * np.r_[np.sqrt(at_origin), self.doubt_.deviations(self.penalty_)],
            }
        )[np.r_[spectrum.centred, spectrum.gain > 0]].reset_index(drop=True)
        reach = stats.t.ppf((1 + level) / 2, self.dof_) * parameters["std_error"]
        parameters["low"], parameters["high"] = (
            parameters["estimate"] + s * reach for s in (-1, 1)
        )

        how: dict[object, str] = {
            "evidence": "has the most evidence",
            "cv": "has the least cross-validated error",
        }
        rows = counted(self.n_rows_, "row")
        rows += f" of total weight {number(spectrum.weight)}" * (spectrum.weight != self.n_rows_)
        sentences = [
            f"Fitted {counted(spectrum.n_terms, 'term')} to {rows}.",
            f"The penalty {number(self.penalty_)} {how.get(self.penalty, 'was given')}, and leaves "
            f"{self.effective_terms_:.1f} effective terms.",
            f"The noise has sd {number(sigma)}, and the log evidence is {self.log_evidence_:.3f}.",
        ]
        if "cv_mse" in curves:
            sentences.append(
                f"The cross-validated RMSE is {number(np.sqrt(curves['cv_mse'].min()))}."
            )
        sentences += [*gaps_sentence(self.schema_, self.n_gaps_), *self.schema_.notes, *self.notes_]
        title = f"Bayesian ridge regression for {self.target_name_}"
        tables = abridged(f"Posterior means, with {100 * level:g}% intervals", parameters)
        return Summary(title, sentences, self.diagnostics_, tables, parameters)

    def _start(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        """Forget any earlier fit, and learn the columns."""
        values = learn_columns(self, X)
        self.target_name_ = name_of(y) or "y"
        self.n_seen_ = 0
        return Rows.of(values, sample_weight, y=y)

    def _folding(
        self, X: Any, y: Any, n_rows: int, groups: Any = None
    ) -> tuple[int, FoldOf | None]:
        if self.penalty != "cv":
            return 1, None
        if np.isscalar(self.cv):
            check_number("cv", self.cv, 2, MAX_FOLDS, whole=True)
            n_folds = int(self.cv)  # type: ignore[arg-type]
            return n_folds, partial(dealt, n_folds, self.n_seen_)
        refuse_dask(X, "A splitter needs all the rows at once", "Give cv a number of folds.")
        fold = partition(check_cv(self.cv).split(X, y, groups), n_rows)
        return int(fold.max()) + 1, fold.take

    def _whole_units(self, X: Any, rows: Rows, groups: Any, n_folds: int) -> FoldOf | None:
        """Folds that part no group, subject or copies of a row, if there are any."""
        if groups is not None:
            refuse_dask(X, "Groups are dealt into folds in memory", "Use penalty='evidence'.")
        elif is_dask(X):
            return None
        counts = rows.vectors.get("weight", np.ones(len(rows.values))) > 0
        unit, self.notes_ = kept_together(self.schema_, rows.values, groups, counts * 1.0, n_folds)
        if unit is None:
            return None
        fold = np.zeros(len(counts), np.intp)
        fold[counts] = dealt(n_folds, 0, unit)
        return fold.take

    def _learn(
        self,
        rows: Rows,
        schema: Schema,
        before: Gathered | None,
        folding: tuple[int, FoldOf | None],
    ) -> None:
        """Nothing is stored until nothing more can fail."""
        design = Design.every_level(schema)
        wild = [each for each in self.diagnostics_ if each.kind == "outlier"] if before else []
        with Workers(self.n_jobs) as workers:
            blocks = rows.source(workers, len(design) - len(schema))
            gathered = self._gather(blocks, design, rows.count.n_counted, folding, before)
            spectrum, penalty, curves = self._solve(design, gathered.folds, workers)
            coef = spectrum.coef(penalty)
            wild += outliers(blocks, design, gathered.folds, rows.labels)
        _, self.folds_, self.known_, self.n_gaps_, self.n_rows_ = gathered
        self.schema_, self.n_seen_ = schema, self.n_seen_ + rows.count.n_rows
        self.spectrum_, self.penalty_, self.curves_ = spectrum, penalty, curves
        self._publish()
        self.coef_, self.intercept_ = coef, float(spectrum.intercept(coef))
        self.noise_variance_ = float(spectrum.noise(penalty, self.noise_variance))
        self.residual_variance_, self.dof_ = spectrum.residual_noise(penalty, self.noise_variance)
        if self.known_:
            self.dof_ = min(self.dof_, self.doubt_.residual_noise(penalty, self.noise_variance)[1])
        self.log_evidence_ = float(spectrum.log_evidence(penalty, self.noise_variance))
        self.effective_terms_ = float(spectrum.effective_terms(penalty))
        self.diagnostics_ = [*wild, *self._findings(design, spectrum, penalty, self.n_rows_)]

    def _publish(self) -> None:
        """Derive what a model file does not hold. ``doubt_`` gives the posterior's spread."""
        self.design_ = design = Design.every_level(self.schema_)
        self.terms_ = [design.name(term) for term in range(len(design))]
        self.doubt_: Spectrum = (
            self._decompose(design, self.known_) if self.known_ else self.spectrum_
        )
        self.inputs_ = NormalTerms(design, self.folds_)

    @property
    def _extra_width(self) -> int:
        """The values that a row takes up in a block, beyond its columns."""
        return len(self.coef_) - len(self.schema_)

    def _by_row(self, X: Any, function: Callable[[Block], Any]) -> Any:
        rows = Rows(read_columns(self, X))
        return rows.by_row(function, self.n_jobs, self._extra_width)

    def _predictive(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The centre and the scale of each row's t distribution."""
        return self._with_leverage(Rows(read_columns(self, X)), self._mean_and_scale)

    def _with_leverage(self, rows: Rows, function: Callable[[Leverage, Block], Any]) -> Any:
        leverage_of = self.doubt_.leverage_for(len(rows.values), self.penalty_)
        return rows.by_row(partial(function, leverage_of), self.n_jobs, self._extra_width)

    def _mean(self, block: Block) -> np.ndarray:
        return self._on_line(self.intercept_, self.coef_, block)

    def _mean_and_scale(self, leverage_of: Leverage, block: Block) -> tuple[np.ndarray, np.ndarray]:
        (terms, has_gaps), hidden = terms_of(self.design_, block), np.zeros(1)
        if has_gaps:
            terms, hidden = self.inputs_.means(terms), self.inputs_.variance(terms, self.coef_)
        variance = self.residual_variance_ * (1 + leverage_of(terms.T)) + hidden
        return terms.T @ self.coef_ + self.intercept_, np.sqrt(variance)

    def _on_line(self, intercept: Any, coef: np.ndarray, block: Block) -> np.ndarray:
        terms, has_gaps = terms_of(self.design_, block)
        return (self.inputs_.means(terms) if has_gaps else terms).T @ coef + intercept

    def _log_density(self, leverage_of: Leverage, block: Block) -> np.ndarray:
        with np.errstate(over="ignore"):  # a constant target rules out every other value
            return stats.t.logpdf(block.y, self.dof_, *self._mean_and_scale(leverage_of, block))
