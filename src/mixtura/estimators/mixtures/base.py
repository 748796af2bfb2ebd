"""What every mixture estimator shares: settings, the call to EM, and the fitted attributes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from mixtura._random import Seed, generator
from mixtura.data.block import Block
from mixtura.data.checks import check_level
from mixtura.data.dataset import check_values
from mixtura.data.rows import Rows
from mixtura.data.schema import Known, Schema
from mixtura.data.survey import check_groups
from mixtura.data.vectors import VECTORS, present
from mixtura.em.candidate import criteria
from mixtura.em.fit import Fit, fit_rows, informative
from mixtura.em.model import Model, doubts
from mixtura.em.outliers import tail_probabilities
from mixtura.em.plan import SearchOptions, Sizes, sizes_of
from mixtura.estimators.inputs import TableEstimator, read_columns
from mixtura.estimators.lazy import lazy, summed
from mixtura.estimators.mixtures.summary import MixtureSummary, summarise
from mixtura.estimators.mixtures.testing import rows_to_test, with_tests

SEARCH_DOC = """criterion : {"bic", "abic", "aic", "icl"}, default="bic"
        Chooses among candidates. Fits with a collapsed component are left out of the choice.
    n_init : "auto" or int, default="auto"
        "auto" searches thoroughly: many varied starts, and then moves from the best maxima.
        A number runs just so many starts.
    init : dict, optional
        Starting values, keyed like the fitted attributes without their underscore. It makes one
        run, and keeps the components in the order given.
    max_iter : int, default=3000
        The most EM updates in a run.
    tol : "auto" or float, default="auto"
        Bounds the estimated distance to the maximum, in total log-likelihood. "auto" is 1e-10 for
        each row, and at most 0.001.
    accelerate : bool, default=True
        Extrapolate between updates, wherever that climbs higher.
    standard_errors : "auto" or bool, default="auto"
        "auto" leaves them out only for more than 100 parameters on a large table.
    bootstrap_test : bool or int, default=False
        Test each number of components against one fewer, on so many simulated tables; True is
        199. ``selection_`` then has ``bootstrap_p``. The criterion still makes the choice.
    random_state : int, optional
        The same seed gives the same bits, whatever `n_jobs` is.
    n_jobs : int, optional
        Threads. All cores by default.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    n_components_ : int
    weights_ : ndarray of shape (K,)
        Components come largest first. With a gate, their mean probabilities.
    log_likelihood_ : float
        The total, with all constants and no penalty.
    n_parameters_, n_iter_ : int
    converged_ : bool
    history_ : ndarray of shape (n_iter_ + 1,)
        The objective, penalty included, at the start and after each update.
    selection_ : DataFrame
        A row for each candidate: its criteria, relative ``entropy`` and ``smallest`` share, and
        for complete rows of categories ``g_squared``, ``chi_squared`` and ``residual_df``.
    maxima_ : DataFrame
        The distinct maxima that the search met, and how many starts it followed to each.
    diagnostics_ : list of Finding
        Anything suspect. Empty for a sound fit."""


class BaseMixture(SearchOptions, TableEstimator):
    """``schema_`` and ``fit_`` define a fitted mixture. `_publish` derives the other attributes.

    Each public mixture is a dataclass of its own settings, to which `SearchOptions` adds the rest.
    """

    n_components: Sizes
    schema_: Schema
    fit_: Fit

    def _models(self) -> list[Model]:
        """The models to choose among, not yet bound."""
        raise NotImplementedError

    def _title(self) -> str:
        raise NotImplementedError

    def _sentences(self) -> list[str]:
        """What the summary says of each component."""
        return []

    def _fit(self, rows: Rows, sizes: list[int] | None = None) -> None:
        sizes = sizes or sizes_of(self.n_components)
        tested = rows_to_test(self, rows) if self.bootstrap_test else None
        fit = fit_rows(self._models(), self.schema_, rows, sizes, self)
        self.fit_ = fit if tested is None else replace(fit, selection=with_tests(fit, self, tested))
        self._publish()

    def _publish(self) -> None:
        fit = self.fit_
        self.n_components_ = len(fit.shares)
        self.weights_ = fit.shares
        self.log_likelihood_ = self._chosen("log_likelihood")
        self.n_parameters_ = int(self._chosen("n_parameters"))
        self.n_iter_ = len(fit.history) - 1
        self.converged_ = fit.converged
        self.history_ = fit.history
        self.selection_ = fit.selection
        self.maxima_ = fit.maxima
        self.diagnostics_ = fit.findings
        for family, params in zip((fit.model.gate, fit.model.family), fit.params, strict=True):
            for name, values in family.attributes(params).items():
                setattr(self, f"{name}_", np.array(values))
        if (names := fit.model.gate.input_names) is not None:
            self.gate_terms_ = names

    @property
    def n_rows_(self) -> int:
        """The fitted rows of positive weight."""
        return self.fit_.n_rows

    @property
    def n_subjects_(self) -> int | None:
        """How many `groups` the fit had: 0 without any, and None if a file of 0.1.0 cannot say."""
        return self.fit_.n_subjects

    @property
    def vectors_(self) -> list[str]:
        """What the fit had beside X and y, and new rows need too, such as "offset"."""
        return [name for name, vector in VECTORS.items() if vector.field in self.fit_.vectors]

    def _chosen(self, column: str) -> float:
        """From the chosen row of the selection."""
        table = self.fit_.selection
        return float(table[column].to_numpy()[table["chosen"].to_numpy()][0])

    def _generator(self, seed: Seed) -> np.random.Generator:
        return generator(self.random_state if seed is None else seed)

    def _known_values(self) -> Known:
        return self.fit_.model.family.known_values()

    def _by_row(self, rows: Rows, function: Callable[[Block], Any]) -> Any:
        """`function` of each checked block, gathered in the order of the table."""
        return rows.by_row(partial(self._checked, function), self.n_jobs, self.n_components_)

    def _checked(self, function: Callable[[Block], Any], block: Block) -> Any:
        check_values(block.x, self.schema_.label, allow_nan=self.fit_.model.family.allows_missing)
        return function(block)

    def _posterior(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """Each row's log-likelihood (n,) and responsibilities (n, K).

        A group's log-likelihood is divided evenly among its rows.
        """
        model = self.fit_.model
        log_likelihood, resp = model.posterior(self.fit_.params, model.prepare(block))
        if (groups := block.groups) is not None:
            log_likelihood = groups.spread(log_likelihood / groups.sum(block.weights))
            resp = groups.spread(resp)
        return log_likelihood, resp.T

    def _log_likelihoods(self, rows: Rows) -> np.ndarray:
        return self._by_row(rows, lambda block: self._posterior(block)[0])

    def _responsibilities(self, rows: Rows) -> np.ndarray:
        return self._by_row(rows, lambda block: self._posterior(block)[1])

    def _tail_probabilities(self, rows: Rows) -> np.ndarray:
        model, params = self.fit_.model, self.fit_.params
        return self._by_row(
            rows,
            lambda block: tail_probabilities(model, params, block, self._posterior(block)[1].T),
        )

    def _rows(self, X: Any, y: Any) -> Rows:
        """New rows, with their outcomes. Each estimator adds the vectors that it takes."""
        raise NotImplementedError

    def _require(self, **vectors: Any) -> None:
        """Leaving out the fit's trials or offset would give other numbers without a word."""
        check_is_fitted(self)
        for name, given in vectors.items():
            if given is not None and not has_fit_parameter(self, name):
                raise TypeError(f"{type(self).__name__} takes no {name}.")
            if given is None and name in self.fit_.vectors:
                raise ValueError(
                    f"The model was fitted with {name}, so pass {name}= here too: a number, or "
                    "one for each row. In cross-validation, turn on scikit-learn's metadata "
                    f"routing and call set_score_request({name}=True)."
                )

    def _criterion(self, name: str, X: Any, y: Any, **vectors: Any) -> float:
        if X is None:
            check_is_fitted(self)
            return self._chosen(name)
        sums = self._criterion_sums(X, y, **present(**vectors))
        log_likelihood, weight, doubt = map(float, sums[:3] * sums[3] / sums[4])  # see survey.py
        return criteria(log_likelihood, self.n_parameters_, weight, doubt)[name]

    @summed
    def _criterion_sums(self, X: Any, y: Any, **vectors: Any) -> np.ndarray:
        def terms(block: Block) -> np.ndarray:
            check_groups(block)
            log_likelihood, resp = self._posterior(block)
            ones, groups = np.ones(len(block)), block.groups
            of_unit = ones if groups is None else 1 / groups.spread(groups.sum(block.weights))
            survey = ones if block.survey is None else block.survey
            by_row = [log_likelihood, ones, doubts(resp.T) * of_unit, of_unit, survey * of_unit]
            weights = block.weights * survey * informative(self.fit_.model, block)
            return (np.array(by_row) * weights).T

        return self._by_row(self._rows(X, y, **vectors), terms).sum(axis=0)

    @lazy
    def gate_proba(self, X: Any, *, groups: Any = None) -> np.ndarray:
        """Each component's probability before the outcome is seen, of shape (n, K)."""
        rows = Rows.of(read_columns(self, X), groups=groups)
        model, params = self.fit_.model, self.fit_.params
        kept = 1 - model.family.noise_weight(params.components)
        return self._by_row(rows, lambda block: kept * np.exp(model.log_weights(params, block)).T)

    def bic(
        self,
        X: Any = None,
        y: Any = None,
        *,
        sample_weight: Any = None,
        survey_weight: Any = None,
        trials: Any = None,
        offset: Any = None,
        groups: Any = None,
    ) -> float:
        """The Bayesian information criterion of the training rows, or of those given.

        Lower is better. The arguments are those of `fit`.
        """
        weights = {"sample_weight": sample_weight, "survey_weight": survey_weight}
        return self._criterion("bic", X, y, **weights, trials=trials, offset=offset, groups=groups)

    def abic(self, X: Any = None, y: Any = None, **vectors: Any) -> float:
        """The sample-size adjusted BIC, called like `bic`."""
        return self._criterion("abic", X, y, **vectors)

    def aic(self, X: Any = None, y: Any = None, **vectors: Any) -> float:
        """Akaike's information criterion, called like `bic`."""
        return self._criterion("aic", X, y, **vectors)

    def icl(self, X: Any = None, y: Any = None, **vectors: Any) -> float:
        """The integrated completed likelihood, called like `bic`. It favours distinct groups."""
        return self._criterion("icl", X, y, **vectors)

    def summary(self, level: float = 0.95) -> MixtureSummary:
        """The choice of model, its estimates with `level` intervals, and anything suspect."""
        check_is_fitted(self)
        check_level(level)
        return summarise(self.fit_, self._title(), self._sentences(), self.criterion, level)
