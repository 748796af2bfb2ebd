"""What mixtures of distributions share, whatever their family."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from mixtura._random import Seed
from mixtura._text import listing, sentence
from mixtura.data.block import Block
from mixtura.data.checks import as_labels, check_number
from mixtura.data.rows import Rows
from mixtura.data.schema import ColumnList, Schema
from mixtura.data.vectors import present
from mixtura.em.model import Model
from mixtura.em.plan import MAX_COMPONENTS, sizes_of
from mixtura.estimators.inputs import learn_columns, read_columns
from mixtura.estimators.lazy import averaged, lazy
from mixtura.estimators.mixtures.base import SEARCH_DOC, BaseMixture
from mixtura.estimators.mixtures.cases import Cases
from mixtura.estimators.mixtures.imputation import impute
from mixtura.estimators.mixtures.summary import MOST_TOLD, item_lines, most_telling, of_component
from mixtura.estimators.protocols import likeliest
from mixtura.estimators.summary import number
from mixtura.exceptions import warn_of
from mixtura.families import Family
from mixtura.families.base import MIXED, Ellipsoids, Params
from mixtura.families.gates import Softmax, Weights
from mixtura.families.wrappers import NOISE, Selected
from mixtura.findings import Setting, Text

COLUMNS, GATE = Setting("columns"), Setting("gate")

DENSITY_DOC = f"""columns : list of names or positions, optional
        What the components describe. By default, all the columns that are not in the gate.
    gate : list of names or positions, optional
        Covariates on which the mixing weights depend, fitted along with the components. The fit
        then has ``gate_intercept_``, ``gate_coef_`` and ``gate_terms_``.
    penalty : float, default=1e-6
        A ridge on the gate's standardised coefficients, which keeps a separated one finite.
    {SEARCH_DOC}"""


@dataclass(repr=False, eq=False, kw_only=True)
class DensityMixture(DensityMixin, BaseMixture):
    """Methods that score rows take `groups`, and in a binomial mixture `trials`, as `fit` does."""

    columns: ColumnList | None = None
    gate: ColumnList | None = None
    penalty: float = 1e-6

    def _families(self) -> list[Family]:
        raise NotImplementedError

    def _models(self) -> list[Model]:
        described, gated = self._roles(self.schema_)
        families = self._families()
        if described != tuple(range(len(self.schema_))):
            families = [Selected(family, described) for family in families]
        return [Model(Softmax(gated, self.penalty) if gated else Weights(), f) for f in families]

    def _roles(self, schema: Schema) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The columns that the components describe, and those of the gate."""
        named = None if self.columns is None else schema.positions(self.columns)
        if isinstance(self.gate, str) and self.gate == "all" and named:
            return named, tuple(j for j in range(len(schema)) if j not in named)
        gated = () if self.gate is None else schema.positions(self.gate, "gate")
        described = (
            tuple(j for j in range(len(schema)) if j not in gated) if named is None else named
        )
        if both := [schema.label(j) for j in described if j in gated]:
            problem = f"{sentence(listing(both))} cannot both predict a component and describe it."
            raise ValueError(Text(problem, " Take it out of ", COLUMNS, " or ", GATE, "."))
        if not described:
            raise ValueError(Text("No column is left to describe. Name some in ", COLUMNS, "."))
        return described, gated

    def _used(self, schema: Schema) -> list[int]:
        return [j for columns in self._roles(schema) for j in columns]

    @property
    def _core(self) -> tuple[Family, Params]:
        check_is_fitted(self)
        return self.fit_.model.family.core(self.fit_.params.components)

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        survey_weight: Any = None,
        groups: Any = None,
        labels: Any = None,
    ) -> Self:
        """Search for the best mixture.

        Parameters
        ----------
        X : array, frame, Arrow table or Dask collection of shape (n, d)
            NaN cells are integrated out.
        y : ignored
        sample_weight : array of shape (n,), optional
            How many times each row counts.
        survey_weight : array of shape (n,), optional
            Sampling weights, on any scale, and one for all the rows of a group. Errors are then
            a sandwich's, and the likelihood is scaled to the effective sample size.
        groups : array of shape (n,), optional
            Rows with the same label share a component.
        labels : array of shape (n,), optional
            The class of each row where it is known, and otherwise None, NaN or -1. Component k
            is that of ``label_names_[k]``, in sorted order, and any further ones are new classes.
        """
        self._fit_table(X, sample_weight, groups, survey_weight=survey_weight, labels=labels)
        warn_of(self.diagnostics_)
        return self

    def _fit_table(self, X: Any, sample_weight: Any, groups: Any, **others: Any) -> None:
        used = None if self.columns is None and self.gate is None else self._used
        rows = Rows.of(learn_columns(self, X, used), sample_weight, groups, **others)
        sizes = sizes_of(self.n_components)
        if (names := rows.classes.get("label")) is not None:
            sizes, self.label_names_ = _enough_for(len(names), sizes), names
        self._fit(rows, sizes)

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
        survey_weight: Any = None,
        trials: Any = None,
        groups: Any = None,
        labels: Any = None,
    ) -> np.ndarray:
        """Fit, and return each row's likeliest component."""
        vectors = present(trials=trials, groups=groups)
        self.fit(X, y, sample_weight, survey_weight=survey_weight, labels=labels, **vectors)
        return self.predict(X, **vectors)

    @lazy
    def predict(self, X: Any, *, trials: Any = None, groups: Any = None) -> np.ndarray:
        """Each row's likeliest component, of shape (n,), or -1 where that is the noise."""

        def of_block(block: Block) -> np.ndarray:
            resp = self._posterior(block)[1]
            has_noise = self.fit_.model.family.noise_weight(self.fit_.params.components)
            return likeliest(resp) if has_noise else resp.argmax(axis=1)

        return self._by_row(self._rows(X, None, trials=trials, groups=groups), of_block)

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
        """The probability that each row belongs to each component, of shape (n, K).

        With noise, they fall short of 1 by the probability of that.
        """
        return self._responsibilities(self._rows(X, y, sample_weight, groups, trials=trials))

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
        rows = self._rows(X, y, sample_weight, groups, trials=trials)
        return float(np.average(self._log_likelihoods(rows), weights=rows.vectors.get("weight")))

    def sample(
        self, n_samples: int = 1, random_state: Seed = None, *, groups: Any = None
    ) -> tuple[Any, np.ndarray]:
        """Draw rows, and return them with their components.

        The rows are a pandas frame where the fit saw named columns or categories. Without a
        `random_state`, the estimator's own is used. Only the described columns are drawn, and
        under a gate, components come by their mean weights.
        """
        return self._sample(n_samples, random_state, groups)

    def impute(
        self,
        X: Any,
        n_draws: int | None = None,
        random_state: Seed = None,
        *,
        sample_weight: Any = None,
        survey_weight: Any = None,
        trials: Any = None,
        groups: Any = None,
    ) -> Any:
        """A copy of `X` whose gaps have their conditional means, or their likeliest levels.

        It has the types of `X`, so a column of integers gets the nearest ones. Columns that the
        model does not use are left as they are.

        Parameters
        ----------
        X : array, frame, Arrow table or Dask collection
        n_draws : int, optional
            Return a list of so many tables, for multiple imputation. Each has parameters drawn
            by their errors, and gaps drawn from those. `pool_estimates` combines their analyses.
        random_state : int, optional
            By default the estimator's own.
        sample_weight, survey_weight, trials, groups : optional
            Those of the fit. Weights matter only within groups, or if the fit kept no errors.
        """
        weights = present(sample_weight=sample_weight, survey_weight=survey_weight)
        cases = Cases(self, X, weights | present(trials=trials, groups=groups))
        return impute(cases, n_draws, random_state)

    def item_probabilities(self, level: float = 0.95) -> pd.DataFrame:
        """The probability of each answer in each component, with its error and `level` interval.

        The index has the ``item``, its ``level`` and the ``component``, so that
        ``["estimate"].unstack()`` puts the components side by side.
        """
        parameters = self.summary(level).parameters
        if not len(lines := item_lines(self.fit_, parameters)):
            raise ValueError(
                Text(
                    "Only categories and yes/no answers have item probabilities, and this model "
                    "has neither. For columns of both kinds, use ",
                    MIXED,
                    ".",
                )
            )
        keys = ["item", "level", "component"]
        levels = [pd.Categorical(lines[key], lines[key].unique()) for key in keys[:2]]
        index = pd.MultiIndex.from_arrays([*levels, lines["component"]], names=keys)
        return lines.drop(columns=["term", *keys]).set_index(index)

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
        rng = self._generator(seed)
        family, params = self.fit_.model.family, self.fit_.params.components
        shares = self.weights_ / self.weights_.sum()
        components = rng.choice(self.n_components_, n_samples, p=shares)
        if noise := family.noise_weight(params):
            components[rng.random(n_samples) < noise] = NOISE
        if groups is not None:
            components = components[pd.factorize(as_labels(groups, n_samples, "groups"))[0]]
        core, own = self._core
        if noise:
            x = family.sample(params, components, rng)[list(self._roles(self.schema_)[0])]
        else:
            x = core.sample(own, components, rng, **vectors)
        return core.schema_.decode(x.T), components

    def _sentences(self) -> list[str]:
        terms = self.fit_.model.family.terms(self.fit_.params.components)
        labelled = [f"labelled {name}; " for name in vars(self).get("label_names_", ())]
        sentences: list[str] = []
        for k, share in enumerate(self.weights_):
            told = [
                f"{t.name} = {number(t.values[k])}" for t in most_telling(terms, self.weights_, k)
            ]
            words = listing(told, most=MOST_TOLD)
            sentences.append(of_component(k, share, "".join(labelled[k : k + 1]) + words))
        return sentences


def _enough_for(n_labels: int, sizes: list[int]) -> list[int]:
    """Those of the sizes that give each label a component. The default stands for one each."""
    if sizes == [1] and n_labels <= MAX_COMPONENTS:
        return [max(n_labels, 1)]
    if sizes[-1] < n_labels:
        problem = f"There are {n_labels:,} labels, and each needs a component. Raise "
        raise ValueError(Text(problem, Setting("n_components"), ", or merge some labels."))
    return [size for size in sizes if size >= n_labels]
