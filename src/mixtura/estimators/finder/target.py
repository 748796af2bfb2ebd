"""What a finder's laws say of each row, in the target's own units."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr
from sklearn.base import is_classifier

from mixtura.data.block import Block
from mixtura.estimators.finder.membership import FALSE_STRAYS, Membership
from mixtura.estimators.lazy import lazy
from mixtura.estimators.mixtures.conditional import ConditionalMixture
from mixtura.estimators.mixtures.predictive import Outlook
from mixtura.families.responses.distributions import Distribution
from mixtura.groups.laws.outcomes import TargetScale

UNKNOWN = 1e-12  # the weight of a target that is missing
WILD_INPUT = 8.0  # standard deviations
# A mean on a log scale is taken over these normal scores, and within so many scales of the centre:
# with heavy tails it would otherwise be infinite.
SCORES, FARTHEST = np.linspace(-4, 4, 17), 4.0


@dataclass(frozen=True)
class LawMembership(Membership):
    """A block may lack its targets, or some of them, which then have the weight `UNKNOWN`."""

    scale: TargetScale
    target: int  # its column

    def oddities(self, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The target is blamed, unless an input is far from all that the fit saw."""
        inputs = self.fit.model.covariates
        assert inputs is not None
        design, distance = inputs.inputs.design, np.zeros(block.x.shape)
        np.maximum.at(distance, design.column, np.nan_to_num(np.abs(design.standardised(block))))
        blamed = np.where(distance.max(axis=0) > WILD_INPUT, distance.argmax(axis=0), self.target)
        return self.tails(block), blamed, self.nearest(block)

    def laws(self, block: Block) -> np.ndarray:
        """What each group expects of the target, (n, groups). Of classes, that is a probability."""
        means, weights = self._means(block)
        members = self.group_of == np.arange(self.group_of.max() + 1)[:, None]
        weights = members[:, :, None] * (weights + 1e-290)
        return np.einsum("gki,ki...->ig...", weights / weights.sum(axis=1, keepdims=True), means)

    def expected(self, block: Block) -> np.ndarray:
        """A law that has run off beyond every target gives way to those that have not."""
        means, weights = self._means(block)
        if self.scale.function:
            kept = weights * np.where(self.scale.is_at_its_reach(means), 1e-9, 1)
            weights = kept * weights.sum(axis=0) / kept.sum(axis=0)
        return np.einsum("ki,ki...->i...", weights, means)

    def _means(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        outlook = Outlook(self.fit, block)
        in_units = mean_in_units(self.scale, outlook.laws()) if self.scale.function else None
        return outlook.components(in_units)

    def _responsibilities(self, block: Block) -> np.ndarray:
        if block.y is None:
            return np.exp(self.fit.model.log_weights(self.fit.params, block))
        return super()._responsibilities(block)

    def _tails(self, block: Block, resp: np.ndarray) -> np.ndarray:
        if block.y is None:
            return np.ones(len(block))
        return np.where(block.weights > UNKNOWN, super()._tails(block, resp), 1)

    def _is_remote(self, block: Block, resp: np.ndarray) -> np.ndarray:
        return self._tails(block, resp) < FALSE_STRAYS / self.fit.n_rows


def mean_in_units(scale: TargetScale, law: Distribution) -> np.ndarray:
    """Of a target that has this `law` on the `scale`."""
    *_, centre, width = law.args
    density = np.exp(-(SCORES**2) / 2)
    reach = centre - FARTHEST * width, centre + FARTHEST * width
    values = (scale.inverse(law.ppf(level).clip(*reach)) for level in ndtr(SCORES))
    return reduce(np.add, map(np.multiply, density / density.sum(), values))


def scale_of(mixture: ConditionalMixture) -> TargetScale:
    return TargetScale.of(mixture.formula_.outcome)


@lazy
def by_row(
    mixture: ConditionalMixture,
    X: Any,
    function: Callable[[Block], Any],
    y: Any = None,
    **vectors: Any,
) -> Any:
    """A target that is missing, or a class that the fit never saw, says nothing of a row."""
    if y is not None:
        y = pd.Series(y)
        is_known = y.isin(mixture.classes_) if is_classifier(mixture) else y.notna()
    if y is None or not is_known.any():
        return mixture._by_row(mixture._inputs(X, **vectors), function)
    if not is_known.all():
        y = y.where(is_known, 0 if "trials" in vectors else y[is_known].iloc[0])
        vectors = {"groups": np.arange(len(y))} | vectors
        vectors["sample_weight"] = np.where(is_known, 1, UNKNOWN)
    return mixture._by_row(mixture._rows(X, _in_domain(mixture, y), **vectors), function)


@lazy
def interval(mixture: ConditionalMixture, X: Any, level: float, **vectors: Any) -> np.ndarray:
    found = mixture._ask(lambda outlook: outlook.interval(level), X, **vectors)
    return scale_of(mixture).inverse(found)


def amounts(scale: TargetScale, level: float, outlook: Outlook) -> np.ndarray:
    if not scale.function:
        return outlook.amounts(level)
    expected = outlook.expected(mean_in_units(scale, outlook.laws()))
    return np.column_stack([expected, scale.inverse(outlook.interval(level))])


@lazy
def log_density(mixture: ConditionalMixture, X: Any, y: Any, **vectors: Any) -> np.ndarray:
    y, scale = _in_domain(mixture, pd.Series(y)), scale_of(mixture)
    found = mixture.score_samples(X, y, **vectors)
    return found + scale.log_slope(y.to_numpy(float)) if scale.function else found


def _in_domain(mixture: ConditionalMixture, y: pd.Series) -> pd.Series:
    """Where the fit saw only positive targets, a 0 is a stray and no error."""
    if scale_of(mixture).function != "log" or y.dtype.kind not in "iuf":
        return y
    return y.where(~(y <= 0), 1e-100)
