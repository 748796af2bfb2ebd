"""K components against K + 1, on tables that are simulated from the fit with K.

A simulated table is searched as thoroughly as the real one only where that could change its side
of the real statistic. So a clear case, which needs all its resamples, gets cheap ones.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mixtura._text import counted
from mixtura.data.block import Block, naming_rows
from mixtura.data.checks import refuse
from mixtura.data.survey import SURVEY
from mixtura.em.candidate import Finalist
from mixtura.em.climb import Limits
from mixtura.em.model import Pair
from mixtura.em.replicates import Refit, repeat
from mixtura.findings import Setting, Text

USUAL_RESAMPLES = 199
MAX_SIMULATED_ROWS = 50_000_000
ROUGH_STARTS, ROUGH = 3, Limits(tol=0.2, max_iter=30, accelerate=True)
# A thorough search is taken to find no more than twice a rough one's statistic, plus this much,
# plus so much for each further parameter.
MARGIN, MARGIN_PER_PARAMETER = 20, 2
ENOUGH = 20  # statistics as large as the real one, to stop early on
TIE = 1e-6


@dataclass(frozen=True, repr=False, eq=False)
class LikelihoodRatioTest:
    """K components against K + 1.

    Attributes
    ----------
    n_components : int
        K.
    statistic : float
        Twice the gain in log-likelihood.
    null_statistics : ndarray
        The same for each table that was simulated with K components. Those far below
        ``statistic`` come from a short search, and may be too low.
    p_value : float
    """

    n_components: int
    statistic: float
    null_statistics: np.ndarray

    @property
    def p_value(self) -> float:
        as_large = int((self.null_statistics >= self.statistic - TIE).sum())
        return (as_large + 1) / (len(self.null_statistics) + 1)

    def __repr__(self) -> str:
        return (
            f"{counted(self.n_components, 'component')} against {self.n_components + 1}: "
            f"statistic {self.statistic:.2f}, p = {self.p_value:.3g} from "
            f"{len(self.null_statistics)} simulations."
        )


def ratio_test(
    refit: Refit, count: int, rng: np.random.Generator, *, stops: bool = False, **running: Any
) -> LikelihoodRatioTest:
    """If it `stops`, it does so once the outcome is plain, after Besag and Clifford.

    That leaves p-values up to `ENOUGH` / `count` as they are, and only coarsens larger ones.
    """
    [size] = refit.plan.sizes
    statistic, null = _thorough(refit, refit.block, rng)
    extra = np.diff([refit.model.n_parameters(refit.model.initial(k)) for k in (size, size + 1)])
    bar = (statistic - MARGIN - MARGIN_PER_PARAMETER * extra[0]) / 2
    replicate = partial(_simulated, replace(refit, params=null, block=repeated(refit.block)), bar)

    def needed(gains: list[float]) -> int | None:
        as_large = np.flatnonzero(np.array(gains) >= statistic - TIE)
        return as_large[ENOUGH - 1] + 1 if stops and len(as_large) >= ENOUGH else None

    title = f"Testing {size} against {size + 1}"
    gains = repeat(replicate, count, rng, title=title, needed=needed, **running)
    return LikelihoodRatioTest(size, statistic, np.array(gains))


def _statistic(null: Finalist, larger: Finalist) -> float:
    gain = larger.run.log_likelihood - null.run.log_likelihood
    return max(2 * gain, 0.0) if larger.verdict.sound else 0.0


def _thorough(refit: Refit, block: Block, rng: np.random.Generator) -> tuple[float, Pair]:
    [size] = refit.plan.sizes
    selection = refit.on(block, sizes=[size, size + 1], init=None, seed=int(rng.integers(2**62)))
    null, larger = (candidate.best for candidate in selection.candidates)
    return _statistic(null, larger), null.run.params


def _simulated(refit: Refit, bar: float, rng: np.random.Generator) -> float:
    """A rough statistic will do if it is under the `bar`."""
    drawn, _ = refit.model.simulate(refit.params, refit.block, rng)
    y = None if drawn.y is None else drawn.y.astype(float)
    block = replace(drawn, x=np.where(np.isnan(refit.block.x), np.nan, drawn.x), y=y)
    if bar > 0:
        search = {"n_init": ROUGH_STARTS, "init": None, "seed": int(rng.integers(2**62))}
        null = refit.on(block, init=refit.params, limits=ROUGH).chosen.best
        larger = refit.on(
            block, sizes=[refit.plan.sizes[0] + 1], limits=ROUGH, **search
        ).chosen.best
        if larger.verdict.sound and (statistic := _statistic(null, larger)) < bar:
            return statistic
    return _thorough(refit, block, rng)[0]


def repeated(block: Block) -> Block:
    """Each row as many times as its weight, since the copies get outcomes of their own."""
    if block.survey is not None:
        why = ": it simulates tables from the model, which does not say how rows are sampled."
        problem = Text("The bootstrap test cannot go with ", Setting(SURVEY), why)
        raise ValueError(Text(problem, " Choose by BIC."))
    if block.weight is None:
        return block
    weight, need = block.weight, "simulating rows takes whole weights"
    naming_rows(lambda _: refuse(weight % 1 != 0, weight, "sample_weight", need, "Round them."))(
        block
    )
    if weight.sum() > MAX_SIMULATED_ROWS:
        raise ValueError(
            f"The weights add up to more than the {MAX_SIMULATED_ROWS:,} rows that can be "
            "simulated."
        )
    return replace(
        block.take(np.repeat(np.arange(len(block)), weight.astype(np.intp))), weight=None
    )
