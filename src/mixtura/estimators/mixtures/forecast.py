"""Forecasts of a subject's rows from those of them whose outcome is known."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from mixtura.data.block import Block
from mixtura.data.cells import index_of
from mixtura.data.checks import as_column, as_weights, name_of
from mixtura.data.collection import is_dask
from mixtura.data.rows import Rows
from mixtura.em.fit import Fit
from mixtura.estimators.inputs import read_columns
from mixtura.estimators.lazy import lazy
from mixtura.estimators.mixtures.predictive import Outlook
from mixtura.families.gaps.completions import Completions
from mixtura.families.random_effects.family import RandomEffects
from mixtura.families.responses.distributions import Distribution
from mixtura.findings import Setting, Text

if TYPE_CHECKING:
    from mixtura.estimators.mixtures.conditional import ConditionalMixture

COLUMNS = ["prediction", "low", "high"]


class Forecast(Outlook):
    """With what each subject has shown. In the block, an unknown y is NaN."""

    @cached_property
    def known(self) -> Block:
        """The block with no weight, and a harmless y, in the rows without an outcome."""
        block = self.block
        assert block.y is not None
        is_seen = ~np.isnan(block.y)
        y = np.where(is_seen, block.y, 0 if self._family.outcome.discrete else 1)
        return replace(block, y=y, weight=block.weights * is_seen)

    @cached_property
    def shares(self) -> np.ndarray:
        """Each component's probability (K, subjects)."""
        model = self.fit.model
        return model.posterior(self.fit.params, model.prepare(self.known))[1]

    @cached_property
    def _completed(self) -> tuple[Block, Completions, np.ndarray]:
        completed, completions, _ = self.fit.model.completed(self.fit.params, self.known)
        assert self.block.groups is not None
        shares = completions.spread(self.block.groups.spread(self.shares))
        return completed, completions, np.log(shares + 1e-300)

    @property
    def _distribution(self) -> Callable[..., Distribution]:
        family = self._family
        return cast(RandomEffects, family).forecast if family.by_subject else family.distribution

    def _means(self) -> np.ndarray:
        return self.laws().args[0] if self._family.by_subject else super()._means()

    def effects(self) -> np.ndarray:
        """The expected random effects (n, q) of each row's subject, in the user's units."""
        family = cast(RandomEffects, self._family)
        posterior = family.posterior(self.fit.params.components, self.known)[0]
        mean = np.einsum("ki,kai->ia", self.shares, posterior.mean) @ family.effects_to_user.T
        return mean[posterior.subjects.owner]


def check_subjects(fit: Fit, groups: Any) -> None:
    if fit.n_subjects == 0:
        problem = "This model takes each row for a subject of its own, so no row tells of another. "
        raise ValueError(Text(problem, "To forecast, fit it with ", Setting("groups"), "."))
    if groups is None:
        problem = "A forecast draws on a subject's other rows, so say whose each row is in "
        raise ValueError(Text(problem, Setting("groups"), "."))


@lazy
def outlooks(
    mixture: "ConditionalMixture", X: Any, y: Any, answer: Callable[[Forecast], Any], **vectors: Any
) -> Any:
    """The `answer` for each row, whatever its weight. `y` may have gaps."""
    rows = _rows(mixture, X, y, **vectors)
    return mixture._by_row(rows, lambda block: answer(Forecast(mixture.fit_, block)))


def _rows(
    mixture: "ConditionalMixture", X: Any, y: Any, sample_weight: Any = None, **vectors: Any
) -> Rows:
    values = read_columns(mixture, X)
    given, weight = as_column(y, len(values), "y"), as_weights(sample_weight, len(values))
    is_seen = ~pd.isna(given) & (weight is None or weight > 0)
    outcomes = np.zeros(len(values))
    if is_seen.any():  # the checks on y know no gaps, and name rows by their position
        filled = given[np.where(is_seen, np.arange(len(given)), is_seen.argmax())]
        named = pd.Series(filled, index_of(y), name=name_of(y) or None, copy=False)
        outcomes = mixture._outcomes(named.infer_objects(), len(values))
    weight = None if weight is None else np.where(is_seen, weight, 1)
    rows = Rows.of(values, weight, y=outcomes, **vectors)
    return replace(rows, vectors=rows.vectors | {"y": np.where(is_seen, rows.vectors["y"], np.nan)})


def framed(values: Any, names: list[str], X: Any) -> Any:
    """A frame with the index of `X`; a Dask frame for a Dask collection."""
    if not is_dask(values):
        return pd.DataFrame(values, index_of(X), names)
    import dask.dataframe as dd

    return dd.from_dask_array(values, names, X.index if isinstance(X, dd.DataFrame) else None)


def classes_framed(probabilities: Any, classes: np.ndarray, X: Any) -> Any:
    """The likeliest class, and the probability of each."""
    frame = framed(probabilities, [f"probability_{label}" for label in classes.tolist()], X)

    def with_likeliest(part: pd.DataFrame) -> pd.DataFrame:
        likeliest = classes[part.to_numpy().argmax(axis=1)]
        return part.assign(prediction=likeliest)[["prediction", *part]]

    return frame.map_partitions(with_likeliest) if is_dask(frame) else with_likeliest(frame)
