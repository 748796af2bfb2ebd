"""Mixtures of regressions and of experts."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from mixtura._random import Seed
from mixtura._text import listing
from mixtura.data.checks import check_level
from mixtura.data.rows import Rows
from mixtura.data.schema import ColumnList, Schema
from mixtura.em.plan import Sizes
from mixtura.estimators.docs import with_shared_doc
from mixtura.estimators.lazy import lazy, r_squared
from mixtura.estimators.mixtures.conditional import (
    EXPERT_DOC,
    ConditionalMixture,
    ExpertFamily,
    written,
)
from mixtura.estimators.mixtures.forecast import COLUMNS, Forecast, framed
from mixtura.estimators.mixtures.predictive import Outlook
from mixtura.estimators.summary import number
from mixtura.exceptions import warn_of
from mixtura.families.formula import Formula
from mixtura.families.formula.parsing import parse
from mixtura.families.random_effects.family import RandomEffects
from mixtura.families.regression import Regression
from mixtura.families.responses import RESPONSES
from mixtura.families.responses.gaussian import Gaussian
from mixtura.families.zero_inflated_regression import ZeroInflatedRegression
from mixtura.findings import Setting, Text

_RESPONSE_DOC = ", ".join(f'"{name}" ({each.link.name} link)' for name, each in RESPONSES.items())


def _columns(asked: bool | ColumnList, schema: Schema, setting: str) -> tuple[int, ...] | None:
    """Of a part that may be absent, have only an intercept, or depend on columns too."""
    if asked is None or isinstance(asked, bool | np.bool_):
        return () if asked else None
    return schema.positions(asked, setting)


@with_shared_doc(experts=EXPERT_DOC, responses=_RESPONSE_DOC)
@dataclass(repr=False, eq=False)
class MixtureRegressor(RegressorMixin, ConditionalMixture):
    """Hidden groups that each have their own regression.

    Besides the attributes below it has ``intercept_`` (K,), ``coef_`` (K, terms) and their names
    ``terms_``; the ``response_`` and its dispersions (K,), such as ``sigma_``; with a gate
    ``gate_intercept_``, ``gate_coef_`` and ``gate_terms_``, where the first component is the
    reference; with zero inflation ``zero_intercept_``, ``zero_coef_`` and ``zero_terms_``; and with
    random effects ``random_covariance_`` (K, q, q) and their q names ``random_terms_``.

    Parameters
    ----------
    n_components : int or sequence of int, default=1
        A sequence is searched.
    family : str, default="gaussian"
        The response: {responses}.
    variance : {"separate", "shared"}, default="separate"
        Whether each component has its own dispersion, where the response has one.
    df : "shared", "separate" or float, default="shared"
        A Student response's degrees of freedom: one estimate, one for each component, or fixed.
    zero_inflation : bool or list of names or positions, default=False
        Adds structural zeros to counts: a constant share, or one that is logistic in these
        columns. All the components have the same.
    random_effects : bool, list of names or positions, or str, default=False
        With `groups`, each subject has its own normal intercept within its component, or that and
        correlated slopes on these columns, or on terms such as ``"t + I(t**2)"``: a growth mixture.
        For a Gaussian response. `variance` says whether the components share their covariance too.
    {experts}
    """

    n_components: Sizes = 1
    family: str = Gaussian.name
    columns: ColumnList | None = None
    gate: ColumnList | None = None
    variance: str = "separate"
    shared: ColumnList | None = None
    _: KW_ONLY
    formula: str | Formula | None = None
    df: float | str = "shared"
    zero_inflation: bool | ColumnList = False
    random_effects: bool | ColumnList | Formula = False
    penalty: float = 1e-6

    def _experts(self) -> ExpertFamily:
        settings = self._terms, self.shared, self.variance, self.penalty, self.df
        experts = Regression(self.family, *settings)
        experts.check_settings()
        zeros = _columns(self.zero_inflation, self.schema_, "zero_inflation")
        slopes = self._slopes(self.schema_)
        if slopes is not None and self.family != Gaussian.name:
            problem = f" is for a Gaussian response, not a {experts.title} one. Without it, "
            remedy = " still keeps each subject in one component."
            raise ValueError(Text(Setting("random_effects"), problem, Setting("groups"), remedy))
        if slopes is not None:
            experts = RandomEffects(slopes, self._terms, self.shared, self.variance)
        return experts if zeros is None else ZeroInflatedRegression(experts, zeros)

    def _slopes(self, schema: Schema) -> tuple[int, ...] | Formula | None:
        asked = self.random_effects
        if (
            isinstance(asked, str)
            and asked not in schema.names
            and (asked == "1" or {*"(+:*"} & {*asked})
        ):
            return parse(asked, schema.names)
        return asked if isinstance(asked, Formula) else _columns(asked, schema, "random_effects")

    def _used(self, terms: ColumnList | Formula | None, schema: Schema) -> list[int]:
        zeros = _columns(self.zero_inflation, schema, "zero_inflation")
        slopes = self._slopes(schema)
        if isinstance(slopes, Formula):
            slopes = schema.positions(slopes.columns, "random_effects")
        return [*super()._used(terms, schema), *(zeros or ()), *(slopes or ())]

    def _title(self) -> str:
        return self._titled(self._family.title)

    def _equation(self, k: int) -> str:
        values = self._family.dispersions(self.fit_.params.components)
        spreads = [
            each.wording.format(number(values[each.name][k])) for each in self.response_.dispersions
        ]
        if self._family.by_subject:
            spreads.insert(0, self._between_subjects(k))
        line = self._line(self.intercept_[k], self.coef_[k])
        noise = f", with {listing(spreads)}" if spreads else ""
        return f"{self.response_.link.wording.format(self.target_name_)} = {line}{noise}"

    def _between_subjects(self, k: int) -> str:
        sds = np.sqrt(np.abs(np.diag(vars(self)["random_covariance_"][k])))
        names = ["intercepts", *(f"slopes on {name}" for name in vars(self)["random_terms_"][1:])]
        spreads = (f"{name} of sd {number(sd)}" for name, sd in zip(names, sds, strict=True))
        return f"random {', '.join(spreads)}"

    def _sentences(self) -> list[str]:
        if "zero_terms" not in (names := self._family.term_names()):
            return super()._sentences()
        fitted = self._family.attributes(self.fit_.params.components)
        intercept, slopes = fitted["zero_intercept"][0], fitted["zero_coef"][0]
        zeros = f"{expit(intercept):.1%} of all rows are structural zeros."
        if slopes.any():
            line = written(intercept, slopes, names["zero_terms"])
            zeros = f"In every component, log-odds of a structural zero = {line}."
        return [*super()._sentences(), zeros]

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        survey_weight: Any = None,
        trials: Any = None,
        offset: Any = None,
        groups: Any = None,
    ) -> Self:
        """Search for the best mixture.

        Parameters
        ----------
        X : array, frame, Arrow table or Dask collection of shape (n, d)
        y : array of shape (n,)
            Measurements, successes or counts.
        sample_weight : array of shape (n,), optional
            How many times each row counts.
        survey_weight : array of shape (n,), optional
            Sampling weights, on any scale, and one for all the rows of a group. Errors are then
            a sandwich's, and the likelihood is scaled to the effective sample size.
        trials : int or array of shape (n,), optional
            For a binomial response. One by default.
        offset : array of shape (n,), optional
            Added to every component's linear predictor: for counts, the log of the exposure.
        groups : array of shape (n,), optional
            Rows with the same label share a component.
        """
        values, y = self._learn_columns(X, y)
        self._check_trials(trials)
        others = {"survey_weight": survey_weight, "trials": trials, "offset": offset}
        self._fit(Rows.of(values, sample_weight, groups, y=y, **others))
        warn_of(self.diagnostics_)
        return self

    @lazy
    def predict(
        self, X: Any, *, trials: Any = None, offset: Any = None, groups: Any = None
    ) -> np.ndarray:
        """The expected outcome, of shape (n,). It may lie between the components.

        For a binomial response it is the expected successes in `trials`, and without those the
        probability.
        """
        return self._ask(Outlook.expected, X, trials, offset, groups)

    @lazy
    def predict_quantiles(
        self, X: Any, q: Any, *, trials: Any = None, offset: Any = None, groups: Any = None
    ) -> np.ndarray:
        """Quantiles of the whole predictive distribution: (n,) for one `q`, or (n, len(q)).

        They allow for what the fitted rows leave unknown of the coefficients and the spread.
        """
        levels = np.asarray(q, dtype=float)
        if levels.ndim > 1 or not levels.size or not ((levels > 0) & (levels < 1)).all():
            raise ValueError(f"q must be a number between 0 and 1, or a list of them, not {q!r}.")
        answer = partial(Outlook.quantiles, levels=levels.ravel().tolist())
        found = self._ask(answer, X, trials, offset, groups)
        return found if levels.ndim else found[:, 0]

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        *,
        trials: Any = None,
        offset: Any = None,
        groups: Any = None,
    ) -> np.ndarray:
        """The central interval of the predictive distribution, of shape (n, 2)."""
        check_level(level)
        return self.predict_quantiles(
            X, [(1 - level) / 2, (1 + level) / 2], trials=trials, offset=offset, groups=groups
        )

    def forecast(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        level: float = 0.95,
        *,
        sample_weight: Any = None,
        trials: Any = None,
        offset: Any = None,
    ) -> pd.DataFrame:
        """Each row's ``prediction``, ``low`` and ``high``, given what its subject has shown.

        The rows whose `y` is known tell the subject's component and its random effects, and those
        whose `y` is missing are forecast from them. A known row gets its subject's fitted value,
        with the interval for another measurement there. A subject with no known row gets the
        answers of `predict` and `predict_interval`. A Dask collection gives a Dask frame.
        """
        check_level(level)
        vectors = {"sample_weight": sample_weight, "trials": trials, "offset": offset}
        answer = partial(Outlook.amounts, level=level)
        return framed(self._outlooks(X, y, answer, groups=groups, **vectors), COLUMNS, X)

    def subject_effects(
        self, X: Any, y: Any, groups: Any = None, *, sample_weight: Any = None, offset: Any = None
    ) -> pd.DataFrame:
        """For each row, its subject's expected random effects: a column for each of
        ``random_terms_``. They are measured from its component's regression."""
        check_is_fitted(self)
        if not self._family.by_subject:
            problem = "This model's subjects have no effects of their own. Fit it with "
            raise ValueError(Text(problem, Setting("random_effects", True), "."))
        vectors = {"groups": groups, "sample_weight": sample_weight, "offset": offset}
        found = self._outlooks(X, y, Forecast.effects, **vectors)
        return framed(found, self._family.term_names()["random_terms"], X)

    @lazy
    def sample(
        self,
        X: Any,
        random_state: Seed = None,
        *,
        trials: Any = None,
        offset: Any = None,
        groups: Any = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw an outcome for each row, and return them with their components."""
        return self._draw(self._inputs(X, trials, offset, groups), random_state)

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        trials: Any = None,
        offset: Any = None,
        groups: Any = None,
    ) -> float:
        """R², which judges the mean alone. `log_likelihood_scorer` judges the rest too."""
        self._require(trials=trials)
        y = self.as_modelled(y)
        return r_squared(self, X, y, sample_weight, trials=trials, offset=offset, groups=groups)
