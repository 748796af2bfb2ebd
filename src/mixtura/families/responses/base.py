"""The protocol of a response: its formula, and nothing about who uses it."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from scipy.special import gammaln

from mixtura._kernels.regression import Dispersions
from mixtura._kernels.vector import Vector
from mixtura.data.block import Block
from mixtura.data.checks import check_counts, refuse
from mixtura.families.probabilities import log_binomial_coefficient
from mixtura.families.responses.dispersions import Dispersion
from mixtura.families.responses.distributions import Distribution
from mixtura.families.responses.doubt import Doubt
from mixtura.families.responses.links import LOG, Link


class Response:
    """The distribution of an outcome, given a linear predictor eta.

    Attributes
    ----------
    name, title : str
        What settings call it, and what a summary does.
    link : Link
    dispersions : tuple of Dispersion
        At most two. A `Width` comes first.
    discrete : bool
        Whether outcomes are counts. Others reach `row_terms` on the link's scale, less the offset.
    takes_trials : bool
        Whether they are successes out of a number of trials.
    exact : bool
        Whether the log density is quadratic in eta, so that an update is a maximum.
    true_curvature : bool
        Whether `row_terms` gives minus the second derivative itself, and not a bound on it.
    widens : type or None
        The response that this one becomes when there is no overdispersion.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    link: ClassVar[Link]
    dispersions: ClassVar[tuple[Dispersion, ...]] = ()
    discrete = False
    takes_trials = False
    exact = False
    true_curvature = False
    widens: ClassVar[type["Response"] | None] = None

    @staticmethod
    def row_terms(
        eta: Vector, y: Vector, trials: Vector, dispersions: Dispersions
    ) -> tuple[Vector, ...]:
        """A compiled piece: the log density less `log_constant`, its derivative in eta, a positive
        curvature in eta, and then the two terms of each dispersion. They are finite at y = 0."""
        raise NotImplementedError

    def log_constant(self, y: np.ndarray, trials: np.ndarray | None) -> np.ndarray | None:
        """The part of each row's log density that no parameter touches: of counts, factorials."""
        if self.takes_trials:
            return None if trials is None else log_binomial_coefficient(y, trials)
        return -gammaln(y + 1) if self.discrete else None

    def distribution(
        self, eta: np.ndarray, trials: np.ndarray | int, dispersions: np.ndarray
    ) -> Distribution:
        """Of y, for eta (K, n) and dispersions (d, K, 1). A measurement's ends in loc, scale."""
        raise NotImplementedError

    def predictive(
        self, eta: np.ndarray, trials: np.ndarray | int, dispersions: np.ndarray, doubt: Doubt
    ) -> Distribution:
        """The `distribution`, widened by the `doubt` about eta and the dispersions."""
        raise NotImplementedError

    def overfitting(self, dispersions: np.ndarray) -> np.ndarray | float:
        """How many times as much as in least squares a coefficient flatters the fit, (K,)."""
        return 1.0

    def check(self, block: Block, labels: Mapping[str, str]) -> None:
        """Refuse outcomes outside its support."""
        assert block.y is not None
        if self.takes_trials:
            trials = 1 if block.trials is None else block.trials
            check_counts(block.y, labels["y"], trials, labels["trials"])
        elif self.discrete:
            check_counts(block.y, labels["y"])
        if self.link is LOG and block.offset is not None:
            need, remedy = "an offset is a log rate", "Pass the logarithm of the exposure."
            label = labels.get("offset", "offset")
            refuse(np.abs(block.offset) > 100, block.offset, label, need, remedy)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
