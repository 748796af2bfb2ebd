"""How a response is integrated over a normal predictor. It needs only the response's formula."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from mixtura._kernels import gaps as kernels
from mixtura._kernels.regression import expert_kernels
from mixtura._kernels.vector import LANES
from mixtura.data.block import Block
from mixtura.data.packing import NOTHING, dense
from mixtura.families.gaps.hidden import Hidden
from mixtura.families.responses import Response
from mixtura.families.responses.links import IDENTITY

# One yes or no says little of a predictor, so its nodes stay where they are. Other outcomes may
# say far more than the inputs do, and Newton's steps move the nodes to where they point.
YES_OR_NO, OTHERS = (7, 0), (9, 4)  # nodes and steps
NODES_FOR_A_MEAN = 15

Experts = tuple[np.ndarray, ...]  # tiles, terms, y, trials, offset, coef and dispersion
Found = tuple[np.ndarray, np.ndarray]  # the integrals, and the hidden terms' loadings


@cache
def normal_nodes(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Hermite points of a standard normal distribution, and the logs of their weights."""
    points, weights = hermegauss(count)
    return points, np.log(weights / weights.sum())


@dataclass(frozen=True, eq=False)
class Integral:
    """The kernels of `expert_kernels`, for a block in which some rows have gaps."""

    response: Response
    hidden: Hidden
    outcomes: kernels.Outcomes
    rule: kernels.Rule

    @classmethod
    def of(
        cls, response: Response, hidden: Hidden | None, y: np.ndarray, block: Block
    ) -> "Integral | None":
        """`y` is as the kernels read it."""
        if hidden is None:
            return None
        vectors = y, block.trials, block.offset if response.discrete else None
        y, trials, offset = (NOTHING if v is None else dense(v[hidden.rows]) for v in vectors)
        is_binary, start = response.takes_trials and not len(trials), y
        if response.discrete:
            start = response.link((y + 0.5) / (1 + (trials if len(trials) else is_binary)))
        count, steps = YES_OR_NO if is_binary else OTHERS
        nodes, log_weights = normal_nodes(count)
        rule = kernels.Rule(dense(nodes), log_weights + nodes**2 / 2, steps)
        return cls(response, hidden, kernels.Outcomes(y, trials, offset, start), rule)

    def over_gaps(self, experts: Experts) -> Found:
        """One integration serves both the densities and the statistics."""
        *_, coef, dispersion = experts
        tiles, (sd, loadings) = self.hidden.tiles, self.hidden.loadings(coef)
        size = kernels.TERMS + 3 + 2 * dispersion.shape[1]
        found = np.empty((len(coef), size, -(-sd.shape[1] // LANES) * LANES))
        integrate = kernels.integrator(self.response.row_terms, self.response.link is IDENTITY)
        terms = np.arange(tiles.shape[1])
        integrate(tiles, terms, self.outcomes, coef, dispersion, sd, self.rule, found)
        return found, loadings

    def add_log_density(
        self, experts: Experts, constant: np.ndarray, shift: float, out: np.ndarray
    ) -> Found:
        rows, found = self.hidden.rows, self.over_gaps(experts)
        own = out.take(rows, axis=1)
        own += found[0][:, kernels.TERMS, : len(rows)]
        own += constant[rows] + shift if len(constant) else shift
        expert_kernels(self.response.row_terms).add_log_density(*experts, constant, shift, out)
        out[:, rows] = own
        return found

    def take_statistics(
        self, found: Found, resp: np.ndarray, gram: np.ndarray, sums: np.ndarray
    ) -> np.ndarray:
        """Add those of the rows with gaps, and return `resp` for the others alone."""
        hidden, (integrals, loadings) = self.hidden, found
        terms, own = np.arange(hidden.tiles.shape[1]), resp.take(hidden.rows, axis=1)
        kernels.add_expected_statistics(
            hidden.tiles, terms, hidden.layout, loadings, integrals, own, gram, sums
        )
        others = resp.copy()
        others[:, hidden.rows] = 0
        return others
