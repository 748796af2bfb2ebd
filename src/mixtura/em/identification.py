"""What the rows cannot determine, however many there are."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from mixtura import _nested
from mixtura._text import counted, sentence
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.sample import distinct
from mixtura.em.candidate import Candidate, Finalist
from mixtura.em.coordinates import Coordinates
from mixtura.em.influence import changes
from mixtura.em.model import Model, Pair
from mixtura.families.base import Family, Params
from mixtura.findings import Finding

COINCIDENT = 1e-3  # between standardised parameters
AMPLE = 30  # outcomes for each parameter, beyond which the rank is taken to be full
MOST_PARAMETERS = 300  # for a rank
DRAWS, DRAWS_PER_PARAMETER = 2000, 20
NUDGE, NEGLIGIBLE = 1e-5, 1e-7  # of a parameter; of the largest singular value
TOGETHER = 3  # rows, the fewest that say anything of a correlation
MOST_PAIRS = 5

FEWER = "Use fewer components."


def unidentified(candidate: Candidate, best: Finalist) -> Finding | None:
    sample, count = candidate.sample, candidate.n_parameters
    model, block, params = sample.model, sample.block, best.run.params
    if candidate.n_components == 1:
        return None
    # A subject's rows, labels, or a gate's columns show more than the outcomes of one row do.
    shows_more = block.group is not None or block.label is not None
    capacity = np.inf if shows_more else model.family.capacity(block)
    if count > capacity and not len(model.gate.columns_):
        return _too_many(count, capacity)
    for k in np.flatnonzero(best.shares * sample.objective.weight < 0.01 * sample.unit).tolist():
        return Finding("empty", f"Component {k} is empty.", FEWER, component=k)
    values = _nested.flatten(params.components)
    for k in range(1, candidate.n_components):
        near = np.abs(values[:k] - values[k]) <= COINCIDENT * np.maximum(np.abs(values[k]), 0.01)
        for twin in np.flatnonzero(near.all(axis=1)):
            statement = (
                f"Components {twin} and {k} coincide, so their weights cannot be identified."
            )
            return Finding("coincident", statement, FEWER, component=k)
    if capacity / AMPLE <= count <= MOST_PARAMETERS and (lost := _deficit(model, params, block)):
        return _too_many(count, count - lost)
    return None


def _too_many(count: int, capacity: float) -> Finding:
    return Finding(
        "unidentified",
        f"This model cannot be identified: it has {count} parameters, and such rows can determine "
        f"at most {capacity:.0f}. Many other estimates fit just as well.",
        "Use fewer components, or more trials or columns.",
    )


@np.errstate(all="ignore")
def _deficit(model: Model, params: Pair, block: Block) -> int:
    """How far the information falls short of full rank: the directions that change no outcome's
    probability.

    It is taken over simulated outcomes, since the table may lack some, and at parameters that are
    drawn in from any boundary, where the fit may have come to rest.
    """
    inner = _nested.each(_drawn_in, params, model.initial(len(params.gate[0])))
    inner = _nested.take(model.repair(_nested.take(inner, None)), 0)
    free = Coordinates(model, inner)
    count = len(free.directions)
    rows = block.take(
        np.linspace(0, len(block) - 1, DRAWS + DRAWS_PER_PARAMETER * count, dtype=int)
    )
    drawn, _ = model.simulate(inner, rows, np.random.default_rng(0))
    outcomes = model.prepare(
        distinct(replace(drawn, x=np.where(np.isnan(rows.x), np.nan, drawn.x)))
    )
    ahead, behind = (free.params(free.stepped(step * free.sizes)) for step in (NUDGE, -NUDGE))
    scores = changes(model, ahead, outcomes) - changes(model, behind, outcomes)
    if not np.isfinite(scores).all():
        return 0
    singular = np.linalg.svd(scores / free.sizes[:, None], compute_uv=False)
    return count - int((singular > NEGLIGIBLE * singular[0]).sum())


def _drawn_in(fitted: np.ndarray, neutral: np.ndarray) -> np.ndarray:
    """A fifth of the way to neutral, or further for coefficients that have run off."""
    return neutral + (fitted - neutral) * min(0.8, 3 / np.abs(fitted - neutral).max(initial=1))


def never_together(family: Family, params: Params, data: Dataset) -> Iterator[Finding]:
    """Pairs of columns with a covariance in the model, and no rows to tell of it."""
    for piece in family.pieces(params):
        columns = piece.columns[piece.family.columns_]
        fewest = np.sort(data.totals.x.weight[columns])[:2]
        slack = TOGETHER * data.totals.weight / data.totals.n_rows
        if fewest.sum() > data.totals.weight + slack or not piece.family.correlated:
            continue
        scatter = piece.family.scatter(piece.params)
        if len(columns) < 2 or scatter is None or scatter.ndim < 3:
            continue
        together = data.reduce(partial(_rows_together, columns))
        apart = np.triu(together < min(TOGETHER, data.totals.n_rows), 1)
        for a, b in np.argwhere(apart)[:MOST_PAIRS]:
            rows = together[a, b]
            seen = (
                f"seen together in only {counted(rows, 'row')}" if rows else "never seen together"
            )
            yield Finding(
                "undetermined",
                f"{sentence(data.schema.label(columns[a]))} and {data.schema.label(columns[b])} "
                f"are {seen}, so their correlation is undetermined, and its estimate arbitrary.",
                "Do not read it, and do not fill in one from the other.",
                column=data.schema.names[columns[b]],
            )


def _rows_together(columns: np.ndarray, block: Block) -> np.ndarray:
    seen = ~np.isnan(block.x[columns])
    return (seen * np.maximum(block.weights, 1)) @ seen.T
