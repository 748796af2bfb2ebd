"""How a response is integrated over a normal predictor. It needs only the response's formula."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from mixtura._kernels.gaps import Experts, GapKernels, Gaps, gap_kernels
from mixtura.data.block import Block
from mixtura.data.packing import dense
from mixtura.families.gaps.hidden import Hidden
from mixtura.families.responses import Response
from mixtura.families.responses.links import IDENTITY

# One yes or no says little of a predictor, so its nodes stay where they are. Other outcomes may
# say far more than the inputs do, and Newton's steps move the nodes to where they point.
YES_OR_NO, OTHERS = (7, 0), (9, 4)  # nodes and steps
NODES_FOR_A_MEAN = 15


@cache
def normal_nodes(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Hermite points of a standard normal distribution, and the logs of their weights."""
    points, weights = hermegauss(count)
    return points, np.log(weights / weights.sum())


@dataclass(frozen=True, eq=False)
class Integral:
    """A block's rows with gaps, ready for the kernels."""

    response: Response
    hidden: Hidden
    start: np.ndarray
    nodes: np.ndarray
    steps: int

    @classmethod
    def of(
        cls, response: Response, hidden: Hidden | None, y: np.ndarray, block: Block
    ) -> "Integral | None":
        """`y` is as the kernels read it."""
        if hidden is None:
            return None
        is_binary = response.takes_trials and block.trials is None
        (count, steps), start = YES_OR_NO if is_binary else OTHERS, y[hidden.rows]
        if response.discrete:
            trials = is_binary if block.trials is None else block.trials[hidden.rows]
            start = response.link((start + 0.5) / (trials + 1))
        points, log_weights = normal_nodes(count)
        nodes = np.array([points, log_weights + points**2 / 2])
        return cls(response, hidden, dense(start), nodes, steps)

    def add_log_density(self, experts: Experts, *rest: np.ndarray | float) -> None:
        self._kernels.add_log_density(experts, self._gaps(experts), *rest)

    def add_statistics(self, experts: Experts, *rest: np.ndarray) -> None:
        self._kernels.add_statistics(experts, self._gaps(experts), *rest)

    @property
    def _kernels(self) -> GapKernels:
        return gap_kernels(self.response.row_terms, self.response.link is IDENTITY)

    def _gaps(self, experts: Experts) -> Gaps:
        hidden, (*_, coef, _) = self.hidden, experts
        layout = hidden.starts, hidden.places, hidden.covariance
        found = hidden.loadings(coef)
        return Gaps(
            hidden.rows, hidden.pattern, self.start, *layout, *found, self.nodes, self.steps
        )
