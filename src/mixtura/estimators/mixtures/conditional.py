"""What mixtures of regressions share, whatever their outcome."""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from mixtura._random import Seed
from mixtura.data.block import Block
from mixtura.data.checks import name_of
from mixtura.data.rows import Rows
from mixtura.data.schema import ColumnList, Schema
from mixtura.data.vectors import present
from mixtura.em.model import Model
from mixtura.estimators.inputs import learn_columns, read_columns
from mixtura.estimators.lazy import lazy
from mixtura.estimators.mixtures.base import SEARCH_DOC, BaseMixture
from mixtura.estimators.mixtures.forecast import Forecast, check_subjects, outlooks
from mixtura.estimators.mixtures.formulas import read_formula, transformed
from mixtura.estimators.mixtures.predictive import Outlook
from mixtura.estimators.mixtures.summary import of_component
from mixtura.estimators.summary import number
from mixtura.families.formula import Formula
from mixtura.families.gates import Softmax, Weights
from mixtura.families.multinomial import Multinomial
from mixtura.families.regression import Regression
from mixtura.families.responses import RESPONSES
from mixtura.families.zero_inflated_regression import ZeroInflatedRegression
from mixtura.findings import Setting, Text

ExpertFamily = Regression | ZeroInflatedRegression | Multinomial
MOST_WRITTEN = 8  # terms of an equation


class ConditionalMixture(BaseMixture):
    """Methods that take rows also take the `trials`, `offset` and `groups` that `fit` does."""

    columns: ColumnList | None
    formula: str | Formula | None
    gate: ColumnList | None
    shared: ColumnList | None
    penalty: float
    intercept_: np.ndarray
    coef_: np.ndarray
    terms_: list[str]

    def _experts(self) -> ExpertFamily:
        raise NotImplementedError

    def _equation(self, k: int) -> str:
        """What a summary says of component k."""
        raise NotImplementedError

    def _models(self) -> list[Model]:
        gated = () if self.gate is None else self.schema_.positions(self.gate, "gate")
        return [Model(Softmax(gated, self.penalty) if gated else Weights(), self._experts())]

    def _used(self, terms: ColumnList | Formula | None, schema: Schema) -> list[int]:
        if isinstance(terms, Formula):
            used = [*schema.positions(terms.columns, "formula")]
        else:
            used = [*schema.positions(terms)]
        for name, columns in (("gate", self.gate), ("shared", self.shared)):
            used += () if columns is None else schema.positions(columns, name)
        return used

    @property
    def _terms(self) -> ColumnList | Formula | None:
        """What the regressions use."""
        return self._formula or self.columns

    @property
    def _formula(self) -> Formula | None:
        return vars(self).get("formula_")

    def _learn_columns(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The values of X, and y as it is modelled."""
        if self.formula is None:
            values = learn_columns(self, X, partial(self._used, self.columns))
            self.target_name_ = name_of(y) or "y"
            return values, y
        if self.columns is not None:
            both = Setting("formula"), " or ", Setting("columns")
            raise ValueError(Text("Give ", *both, ", not both: a formula names its own columns."))
        formula, X, y = read_formula(self.formula, X, y)
        values = learn_columns(self, X, partial(self._used, formula))
        self.formula_, outcome = formula, formula.outcome
        self.target_name_ = (outcome and outcome.text) or name_of(y) or "y"
        return values, self.as_modelled(y)

    def _publish(self) -> None:
        super()._publish()
        self.response_ = self._family.outcome
        for name, terms in self._family.term_names().items():
            setattr(self, f"{name}_", terms)

    @property
    def _family(self) -> Regression:
        return cast(Regression, self.fit_.model.family)

    def _ask(
        self, answer: Callable[[Outlook], np.ndarray], X: Any, *vectors: Any, **named: Any
    ) -> np.ndarray:
        """The `answer` for each row, before any outcome is seen."""
        rows = self._inputs(X, *vectors, **named)
        return self._by_row(rows, lambda block: answer(Outlook(self.fit_, block)))

    def _inputs(self, X: Any, trials: Any = None, offset: Any = None, groups: Any = None) -> Rows:
        """New rows without outcomes."""
        values = read_columns(self, X)
        self._check_trials(trials)
        self._require(offset=offset)
        return Rows.of(values, groups=groups, trials=trials, offset=offset)

    def _check_trials(self, trials: Any) -> None:
        if trials is not None and not self._experts().outcome.takes_trials:
            name = next(name for name, each in RESPONSES.items() if each.takes_trials)
            advice = Setting("family", name, python=f"MixtureRegressor(family={name!r})")
            raise ValueError(Text("trials belong to ", advice, "."))

    def as_modelled(self, y: Any) -> Any:
        """`y` on the scale of the predictions: its logarithm, if the formula has log(y)."""
        return transformed(self._formula.outcome if self._formula else None, y)

    def _outcomes(self, y: Any, n_rows: int) -> Any:
        return self.as_modelled(y)

    def _rows(self, X: Any, y: Any, trials: Any = None, offset: Any = None, **others: Any) -> Rows:
        values = read_columns(self, X)
        self._check_trials(trials)
        self._require(trials=trials, offset=offset, **others)
        y = self._outcomes(y, len(values))
        return Rows.of(values, y=y, trials=trials, offset=offset, **others)

    @lazy
    def responsibilities(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        trials: Any = None,
        offset: Any = None,
        groups: Any = None,
    ) -> np.ndarray:
        """Each component's probability once the outcome is seen, of shape (n, K)."""
        rows = self._rows(X, y, trials, offset, sample_weight=sample_weight, groups=groups)
        return self._responsibilities(rows)

    @lazy
    def score_samples(
        self, X: Any, y: Any = None, *, trials: Any = None, offset: Any = None, groups: Any = None
    ) -> np.ndarray:
        """The log predictive density of each `y`, of shape (n,).

        A group's is divided evenly among its rows. Without `y`, which is how scikit-learn calls
        it, the value to expect: about minus the entropy.
        """
        if y is None:
            return self._expected_log_density(X, trials, offset, groups)
        return self._log_likelihoods(self._rows(X, y, trials, offset, groups=groups))

    @lazy
    def tail_probability(
        self, X: Any, y: Any, *, trials: Any = None, offset: Any = None, groups: Any = None
    ) -> np.ndarray:
        """The chance that a row's component gives an outcome as far out as `y`, of shape (n,)."""
        return self._tail_probabilities(self._rows(X, y, trials, offset, groups=groups))

    @lazy
    def predict_components(
        self, X: Any, *, trials: Any = None, offset: Any = None, groups: Any = None
    ) -> np.ndarray:
        """Each component's expected outcome, (n, K), or for C > 2 classes (n, K, C)."""
        return self._ask(lambda own: own.components()[0].swapaxes(0, 1), X, trials, offset, groups)

    def _outlooks(self, X: Any, y: Any, answer: Callable[[Forecast], Any], **vectors: Any) -> Any:
        check_is_fitted(self)
        check_subjects(self.fit_, vectors["groups"])
        self._check_trials(vectors.get("trials"))
        self._require(trials=vectors.get("trials"), offset=vectors.get("offset"))
        return outlooks(self, X, y, answer, **present(**vectors))

    def impute(self, X: Any, *args: Any, **settings: Any) -> NoReturn:
        """Not possible: regressions model their target, and not their inputs."""
        raise TypeError(
            "A mixture of regressions models its target given the inputs, so it cannot impute "
            "those. Fit a Mixture to the table, target included, and impute with that."
        )

    def _expected_log_density(self, X: Any, trials: Any, offset: Any, groups: Any) -> np.ndarray:
        return self._ask(Outlook.expected_log_density, X, trials, offset, groups)

    def _draw(self, rows: Rows, seed: Seed) -> tuple[np.ndarray, np.ndarray]:
        entropy = int(self._generator(seed).integers(2**62))

        def draw(block: Block) -> tuple[Any, np.ndarray]:
            rng = np.random.default_rng([entropy, block.position[0]])
            drawn, components = self.fit_.model.simulate(self.fit_.params, block, rng)
            return drawn.y, components

        return self._by_row(rows, draw)

    def _titled(self, kind: str) -> str:
        members = "experts" if self.fit_.model.gate.input_names is not None else "regressions"
        return f"Mixture of {kind} {members} for {self.target_name_}"

    def _line(self, intercept: float, slopes: np.ndarray) -> str:
        offset = " + offset" if "offset" in self.fit_.vectors else ""
        return written(intercept, slopes, self.terms_) + offset

    def _sentences(self) -> list[str]:
        return [of_component(k, share, self._equation(k)) for k, share in enumerate(self.weights_)]


def written(intercept: float, slopes: np.ndarray, names: list[str]) -> str:
    """The right side of an equation."""
    terms = [
        f" {'-' if slope < 0 else '+'} {number(abs(slope))} × {name}"
        for name, slope in zip(names, slopes, strict=True)
        if slope
    ]
    return (
        number(intercept) + "".join(terms[:MOST_WRITTEN]) + " + ..." * (len(terms) > MOST_WRITTEN)
    )


EXPERT_DOC = f"""columns : list of names or positions, optional
        What the regressions use. All columns by default. Categories become indicators of each
        level after the first.
    formula : str, optional
        In place of `columns`, as in R: ``"a * b + log(c + 1) + poly(t, 2) + bs(age, df=5)"``, or
        ``"1"`` for the intercept alone. With a left side, `fit` can take y from X. With a function
        there, as in ``"log(y) ~ a"``, predictions and the likelihood are those of its values.
    gate : list of names or positions, or "all", optional
        Columns on which the mixing weights depend, which makes a mixture of experts.
    shared : list of names or positions, optional
        Columns with one coefficient for all components.
    penalty : float, default=1e-6
        A ridge on the standardised coefficients of the gate and of experts for counts or classes.
        It keeps separated fits finite; 0 turns it off.
    {SEARCH_DOC}"""
