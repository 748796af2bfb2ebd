"""Mixtures of regressions and of experts."""

from collections.abc import Mapping
from contextlib import closing
from functools import partial
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logsumexp
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags

from mixtura._text import listing
from mixtura._threads import Workers
from mixtura.data.block import Block, positions
from mixtura.data.checks import (
    as_labels,
    check_choice,
    check_level,
    check_number,
    label_of,
    name_of,
)
from mixtura.data.rows import Rows
from mixtura.data.schema import ColumnList, Schema
from mixtura.em.model import Model
from mixtura.estimators.inputs import learn_columns, read_columns
from mixtura.estimators.lazy import averaged, lazy, r_squared
from mixtura.estimators.mixture_base import BaseMixture, Seed, Sizes, generator, with_shared_doc
from mixtura.estimators.predictive import expected_log_density, quantiles
from mixtura.estimators.summary import number
from mixtura.exceptions import RowError, warn_of
from mixtura.families.gates import Softmax, Weights
from mixtura.families.regression import (
    BinomialRegression,
    LinearRegression,
    PoissonRegression,
    Regression,
)


class ConditionalMixture(BaseMixture):
    """Methods that take rows also take the `trials`, `offset` and `groups` that `fit` does."""

    columns: ColumnList | None
    gate: ColumnList | None
    shared: ColumnList | None
    penalty: float
    intercept_: np.ndarray
    coef_: np.ndarray

    def _experts(self) -> Regression:
        raise NotImplementedError

    def _response(self) -> str:
        """The left side of a component's equation."""
        raise NotImplementedError

    def _models(self) -> list[Model]:
        gated = () if self.gate is None else self.schema_.positions(self.gate, "gate")
        return [Model(Softmax(gated, self.penalty) if gated else Weights(), self._experts())]

    def _used(self, schema: Schema) -> list[int]:
        extra = {"gate": self.gate, "shared": self.shared}
        listed = [
            schema.positions(columns, name)
            for name, columns in extra.items()
            if columns is not None
        ]
        return [j for columns in (schema.positions(self.columns), *listed) for j in columns]

    def _learn_columns(self, X: Any, y: Any) -> Any:
        self._forget()
        values = learn_columns(self, X, self._used)
        self.target_name_ = name_of(y) or "y"
        return values

    def _publish(self) -> None:
        super()._publish()
        self.terms_ = self._family.linear_.names
        if isinstance(gate := self.fit_.model.gate, Softmax):
            self.gate_terms_ = gate.linear_.names

    @property
    def _family(self) -> Regression:
        return cast(Regression, self.fit_.model.family)

    def _log_weights(self, block: Block) -> np.ndarray:
        return self.fit_.model.log_weights(self.fit_.params, block)

    def _predictive(self, block: Block) -> tuple[Any, np.ndarray]:
        """The components' distributions of y, and their probabilities, each (K, n)."""
        components = self._family.distribution(self.fit_.params.components, block)
        return components, np.exp(self._log_weights(block))

    def _inputs(self, X: Any, trials: Any = None, offset: Any = None, groups: Any = None) -> Rows:
        """New rows without outcomes."""
        values = read_columns(self, X)
        self._check_trials(trials)
        self._require(offset=offset)
        return Rows.of(values, groups=groups, trials=trials, offset=offset)

    def _check_trials(self, trials: Any) -> None:
        if trials is not None and getattr(self, "family", None) != "binomial":
            raise ValueError("trials belong to MixtureRegressor(family='binomial').")

    def _outcomes(self, y: Any, n_rows: int) -> Any:
        return y

    def _rows(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        trials: Any = None,
        offset: Any = None,
        groups: Any = None,
    ) -> Rows:
        values = read_columns(self, X)
        self._check_trials(trials)
        self._require(trials=trials, offset=offset)
        return Rows.of(
            values,
            sample_weight,
            groups,
            y=self._outcomes(y, len(values)),
            trials=trials,
            offset=offset,
        )

    @lazy
    def gate_proba(self, X: Any, *, groups: Any = None) -> np.ndarray:
        """Each component's probability before the outcome is seen, of shape (n, K)."""
        return self._by_row(
            Rows.of(read_columns(self, X), groups=groups),
            lambda block: np.exp(self._log_weights(block)).T,
        )

    @lazy
    def responsibilities(self, X: Any, y: Any, **vectors: Any) -> np.ndarray:
        """Each component's probability once the outcome is seen, of shape (n, K)."""
        return self._responsibilities(self._rows(X, y, **vectors))

    @lazy
    def score_samples(self, X: Any, y: Any = None, **vectors: Any) -> np.ndarray:
        """The log predictive density of each `y`, of shape (n,).

        A group's is divided evenly among its rows. Without `y`, which is how scikit-learn calls
        it, the value to expect: about minus the entropy.
        """
        if y is None:
            return self._by_row(
                self._inputs(X, **vectors),
                lambda block: expected_log_density(*self._predictive(block)),
            )
        return self._log_likelihoods(self._rows(X, y, **vectors))

    @lazy
    def predict_components(self, X: Any, **vectors: Any) -> np.ndarray:
        """Each component's expected outcome, of shape (n, K)."""
        return self._by_row(
            self._inputs(X, **vectors),
            lambda block: self._family.mean(self.fit_.params.components, block).T,
        )

    def _draw(
        self, X: Any, seed: Seed, vectors: Mapping[str, Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = self._inputs(X, **vectors)
        entropy = int(generator(self.random_state if seed is None else seed).integers(2**62))

        def draw(block: Block) -> tuple[Any, np.ndarray]:
            rng = np.random.default_rng([entropy, block.position[0]])
            drawn, components = self.fit_.model.simulate(self.fit_.params, block, rng)
            return drawn.y, components

        return self._by_row(rows, draw)

    def _titled(self, kind: str) -> str:
        members = "experts" if hasattr(self, "gate_terms_") else "regressions"
        return f"Mixture of {kind} {members} for {self.target_name_}"

    def _sentences(self) -> list[str]:
        sigma = getattr(self, "sigma_", None)
        sentences = []
        for k, share in enumerate(self.weights_):
            slopes = [
                f" {'-' if slope < 0 else '+'} {number(abs(slope))} × {name}"
                for name, slope in zip(self.terms_, self.coef_[k], strict=True)
                if slope
            ]
            line = (
                number(self.intercept_[k])
                + "".join(slopes[:8])
                + " + ..." * (len(slopes) > 8)
                + " + offset" * ("offset" in self.fit_.vectors)
            )
            noise = "" if sigma is None else f", with noise of sd {number(sigma[k])}"
            sentences.append(f"Component {k} ({share:.1%}): {self._response()} = {line}{noise}.")
        if self.n_components_ > 1 and hasattr(self, "gate_terms_"):
            sentences.append(
                f"A row's component depends on {listing(self.gate_terms_)}, through a gate whose "
                "reference is component 0."
            )
        return sentences


EXPERT_DOC = """columns : list of names or positions, optional
        What the regressions use. All columns by default. Categories become indicators of each
        level after the first.
    gate : list of names or positions, or "all", optional
        Columns on which the mixing weights depend, which makes a mixture of experts.
    shared : list of names or positions, optional
        Columns with one coefficient for all components.
    penalty : float, default=1e-6
        A ridge on the standardised coefficients of the gate and of logistic and Poisson experts.
        It keeps separated fits finite; 0 turns it off."""


@with_shared_doc(experts=EXPERT_DOC)
class MixtureRegressor(RegressorMixin, ConditionalMixture):
    """Hidden groups that each have their own regression.

    Besides the attributes below it has ``intercept_`` (K,), ``coef_`` (K, terms) and their names
    ``terms_``; for a Gaussian response ``sigma_`` (K,); and with a gate ``gate_intercept_``,
    ``gate_coef_`` and ``gate_terms_``, where the first component is the reference.

    Parameters
    ----------
    n_components : int or sequence of int, default=1
        A sequence is searched.
    family : {"gaussian", "binomial", "poisson"}, default="gaussian"
        The response, with the identity, logit or log link.
    variance : {"separate", "shared"}, default="separate"
        Whether each component of a Gaussian response has its own noise.
    {experts}
    {shared}
    """

    def __init__(
        self,
        n_components: Sizes = 1,
        family: str = "gaussian",
        columns: ColumnList | None = None,
        gate: ColumnList | None = None,
        variance: str = "separate",
        shared: ColumnList | None = None,
        *,
        penalty: float = 1e-6,
        criterion: str = "bic",
        n_init: int | str = "auto",
        init: Mapping[str, Any] | None = None,
        max_iter: int = 3000,
        tol: float | str = "auto",
        accelerate: bool = True,
        standard_errors: bool | str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            n_components,
            criterion=criterion,
            n_init=n_init,
            init=init,
            max_iter=max_iter,
            tol=tol,
            accelerate=accelerate,
            standard_errors=standard_errors,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.family = family
        self.columns = columns
        self.gate = gate
        self.variance = variance
        self.shared = shared
        self.penalty = penalty

    def _experts(self) -> Regression:
        check_choice("family", self.family, ("gaussian", "binomial", "poisson"))
        check_number("penalty", self.penalty, 0)
        if self.family == "gaussian":
            return LinearRegression(self.columns, self.shared, self.variance)
        if self.variance != "separate":
            raise ValueError(
                f"The mean of a {self.family} response sets its variance, so "
                f"variance={self.variance!r} does not apply."
            )
        experts = BinomialRegression if self.family == "binomial" else PoissonRegression
        return experts(self.columns, self.shared, self.penalty)

    def _title(self) -> str:
        kind = {"gaussian": "linear", "binomial": "binomial", "poisson": "Poisson"}[self.family]
        return self._titled(kind)

    def _response(self) -> str:
        return {"gaussian": "{}", "binomial": "log-odds of {}", "poisson": "log mean of {}"}[
            self.family
        ].format(self.target_name_)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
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
        trials : int or array of shape (n,), optional
            For a binomial response. One by default.
        offset : array of shape (n,), optional
            Added to every component's linear predictor: for counts, the log of the exposure.
        groups : array of shape (n,), optional
            Rows with the same label share a component.
        """
        values = self._learn_columns(X, y)
        self._check_trials(trials)
        self._fit(Rows.of(values, sample_weight, groups, y=y, trials=trials, offset=offset))
        warn_of(self.diagnostics_)
        return self

    @lazy
    def predict(self, X: Any, **vectors: Any) -> np.ndarray:
        """The expected outcome, of shape (n,). It may lie between the components.

        For a binomial response it is the expected successes in `trials`, and without those the
        probability.
        """

        def mean(block: Block) -> np.ndarray:
            return np.einsum(
                "ki,ki->i",
                np.exp(self._log_weights(block)),
                self._family.mean(self.fit_.params.components, block),
            )

        return self._by_row(self._inputs(X, **vectors), mean)

    @lazy
    def predict_quantiles(self, X: Any, q: Any, **vectors: Any) -> np.ndarray:
        """Quantiles of the whole predictive distribution: (n,) for one `q`, or (n, len(q))."""
        levels = np.asarray(q, dtype=float)
        if levels.ndim > 1 or not levels.size or not ((levels > 0) & (levels < 1)).all():
            raise ValueError(f"q must be a number between 0 and 1, or a list of them, not {q!r}.")

        def solve(block: Block) -> np.ndarray:
            components, weights = self._predictive(block)
            return np.column_stack(
                [quantiles(components, weights, level) for level in levels.ravel()]
            )

        found = self._by_row(self._inputs(X, **vectors), solve)
        return found if levels.ndim else found[:, 0]

    def predict_interval(self, X: Any, level: float = 0.95, **vectors: Any) -> np.ndarray:
        """The central interval of the predictive distribution, of shape (n, 2)."""
        check_level(level)
        return self.predict_quantiles(X, [(1 - level) / 2, (1 + level) / 2], **vectors)

    @lazy
    def sample(
        self, X: Any, random_state: Seed = None, **vectors: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw an outcome for each row, and return them with their components."""
        return self._draw(X, random_state, vectors)

    def score(self, X: Any, y: Any, sample_weight: Any = None, **vectors: Any) -> float:
        """R², which judges the mean alone. `log_likelihood_scorer` judges the rest too."""
        self._require(trials=vectors.get("trials"))
        return r_squared(self, X, y, sample_weight, **vectors)


@with_shared_doc(experts=EXPERT_DOC)
class MixtureClassifier(ClassifierMixin, ConditionalMixture):
    """Two classes, told apart by a mixture of logistic regressions or of logistic experts.

    Besides the attributes below it has ``classes_``, and the coefficients of `MixtureRegressor`
    for the log-odds of ``classes_[1]``.

    Parameters
    ----------
    n_components : int or sequence of int, default=1
        A sequence is searched.
    {experts}
    {shared}
    """

    def __init__(
        self,
        n_components: Sizes = 1,
        columns: ColumnList | None = None,
        gate: ColumnList | None = None,
        shared: ColumnList | None = None,
        *,
        penalty: float = 1e-6,
        criterion: str = "bic",
        n_init: int | str = "auto",
        init: Mapping[str, Any] | None = None,
        max_iter: int = 3000,
        tol: float | str = "auto",
        accelerate: bool = True,
        standard_errors: bool | str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            n_components,
            criterion=criterion,
            n_init=n_init,
            init=init,
            max_iter=max_iter,
            tol=tol,
            accelerate=accelerate,
            standard_errors=standard_errors,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.columns = columns
        self.gate = gate
        self.shared = shared
        self.penalty = penalty

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _experts(self) -> Regression:
        return BinomialRegression(self.columns, self.shared, self.penalty)

    def _title(self) -> str:
        return self._titled("logistic")

    def _response(self) -> str:
        return f"log-odds of {self.classes_.tolist()[1]!r}"

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, groups: Any = None
    ) -> Self:
        """Search for the best mixture. `y` has two labels of any kind.

        The other arguments are those of `MixtureRegressor.fit`.
        """
        values = self._learn_columns(X, y)
        rows, classes = Rows.labelled(
            values, y, sample_weight=sample_weight, groups=groups, offset=offset
        )
        labels = classes.tolist()
        if len(labels) == 1:
            raise ValueError(
                f"Two classes are needed, but {label_of(y, 'y')} has one class, {labels[0]!r}."
            )
        if len(labels) > 2:
            rarest, row = _rarest(rows, len(labels))
            raise RowError(
                f"Only binary classification is supported, but {label_of(y, 'y')} has "
                f"{len(labels)} classes, such as {labels[rarest]!r}",
                row,
                "Correct or merge them, or use a Bayes classifier.",
            )
        self.classes_ = classes
        self._fit(rows)
        warn_of(self.diagnostics_)
        return self

    def _outcomes(self, y: Any, n_rows: int) -> np.ndarray:
        labels = as_labels(y, n_rows, "y")
        first, second = (pd.Series(labels).eq(label).to_numpy() for label in self.classes_)
        if not (known := first | second).all():
            row = int(known.argmin())
            raise RowError(
                f"The fit never saw the class {labels[row : row + 1].tolist()[0]!r} that "
                f"{label_of(y, 'y')} has",
                row,
                f"Its classes are {listing(map(repr, self.classes_.tolist()))}.",
            )
        return second

    @lazy
    def decision_function(self, X: Any, **vectors: Any) -> np.ndarray:
        """The log-odds of ``classes_[1]``, of shape (n,)."""

        def log_odds(block: Block) -> np.ndarray:
            eta, prior = (
                self._family.predictor(self.fit_.params.components, block),
                self._log_weights(block),
            )
            return logsumexp(prior + log_expit(eta), axis=0) - logsumexp(
                prior + log_expit(-eta), axis=0
            )

        return self._by_row(self._inputs(X, **vectors), log_odds)

    @lazy
    def predict_proba(self, X: Any, **vectors: Any) -> np.ndarray:
        """The probability of each class, of shape (n, 2)."""
        return expit(self.decision_function(X, **vectors)[:, None] * [-1, 1])

    @lazy
    def predict(self, X: Any, **vectors: Any) -> np.ndarray:
        """The likelier class of each row."""
        positive = self.decision_function(X, **vectors) > 0
        return self.classes_[positive.astype(np.intp)]

    @lazy
    def sample(
        self, X: Any, random_state: Seed = None, **vectors: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw a class for each row, and return them with their components."""
        outcomes, components = self._draw(X, random_state, vectors)
        return self.classes_[outcomes], components

    @averaged
    def score(self, X: Any, y: Any, sample_weight: Any = None, **vectors: Any) -> float:
        """The accuracy."""
        return float(accuracy_score(y, self.predict(X, **vectors), sample_weight=sample_weight))


def _rarest(rows: Rows, n_classes: int) -> tuple[int, int]:
    """The class with the fewest rows, and the first of those rows."""
    with closing(rows):
        blocks = rows.source(Workers(1), 1)
        rarest = int(blocks.reduce([partial(_class_sizes, n_classes)])[0].argmin())
        return rarest, min(blocks.reduce([partial(_first_of_class, rarest)])[0])


def _class_sizes(n_classes: int, block: Block) -> np.ndarray:
    return np.bincount(np.asarray(block.y, dtype=np.intp), minlength=n_classes)


def _first_of_class(code: int, block: Block) -> list[int]:
    return np.sort(positions(block.position)[block.y == code])[:1].tolist()
