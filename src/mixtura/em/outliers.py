"""How unusual each row is, and the single rows that distort a fit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mixtura._text import sentence
from mixtura.data.block import Block, positions
from mixtura.data.dataset import Dataset
from mixtura.data.outliers import REMEDY, label_of_target, wild_values
from mixtura.em.candidate import Finalist
from mixtura.em.model import Model, Pair
from mixtura.em.search_rows import Sample
from mixtura.findings import Finding, Text, row

SUSPECTS = 3  # rows of the lowest density
# How many rows so far out the model may expect in the whole table: of one that is wild in its
# column, and of any other.
WILD, IMPOSSIBLE = 0.1, 1e-4
SWAY = 0.25  # of its component's variance, that a row must make up to matter
FEW = 10  # rows in a component, which may be there for the sake of one


def tail_probabilities(model: Model, params: Pair, block: Block, resp: np.ndarray) -> np.ndarray:
    """Each row's tail in each component, averaged by `resp` (K, n). 1 where nothing is seen."""
    completed, completions, log_weights = model.completed(params, block)
    with completions.naming_rows():
        tails = model.family.tails(params.components, completed)
    if completions.splits:
        tails = completions.mean(tails, log_weights + _log_density(model, params, completed))
    return np.fmin((resp * tails).sum(axis=0), 1)


def _log_density(model: Model, params: Pair, block: Block) -> np.ndarray:
    """Of each row by itself."""
    out = np.zeros((len(params.gate[0]), len(block)))
    block = replace(block, group=None) if model.family.by_subject else block
    model.family.log_density(params.components, model.family.prepare(block), out)
    return out


def outliers(
    sample: Sample, best: Finalist, weighted: np.ndarray, data: Dataset, *, trust_tails: bool
) -> Iterator[Finding]:
    """Wild values, unless the model accounts for them, and rows that it cannot have made.

    The responsibilities (K, n) of the sample's rows are given, `weighted`.
    """
    model, block, params = sample.model, sample.block, best.run.params
    total = max(data.totals.weight, data.totals.n_rows)
    resp = weighted / block.weights
    sizes = best.shares * total @ resp  # of each row's component
    outcomes = (
        {None} if block.y is not None else {*np.take(data.schema.names, model.family.columns_)}
    )
    position = positions(block.position)
    told: set[int] = set()

    wild = [
        (finding, np.flatnonzero(np.isin(position, finding.rows)))
        for finding in wild_values(data, model.columns.tolist())
    ]
    judged = [rows for finding, rows in wild if finding.column in outcomes]
    limits = np.minimum(np.log(IMPOSSIBLE / total), -SWAY / 2 * sizes / block.weights)
    suspects = _suspects(sample, params, resp, limits) if trust_tails else []
    tails = np.ones(len(block))  # asked for just once, since a family may have to simulate them
    if len(asked := np.unique(np.concatenate([*judged, suspects])).astype(np.intp)):
        tails[asked] = _tails(sample, params, block.take(asked), resp[:, asked])

    for finding, rows in wild:
        if finding.column in outcomes and len(rows):
            likely, noise = tails[rows] * total > WILD, resp[:, rows].sum(axis=0) < 0.5
            if (noise | (likely & (sizes[rows] > FEW))).all():
                continue
        told.update(rows)
        yield finding

    for at in suspects:
        own = resp[:, [at]]
        if at not in told and own.sum() >= 0.5 and tails[at] <= np.exp(limits[at]):
            yield _far_out(sample, params, block.take(np.array([at])), own, data)


def _suspects(sample: Sample, params: Pair, resp: np.ndarray, limits: np.ndarray) -> list[int]:
    """Those whose density in their component has fallen furthest, and half way to its limit."""

    def log_density(rows: slice) -> np.ndarray:
        completed, completions, _ = sample.model.completed(params, sample.block.take(rows))
        return completions.total(_log_density(sample.model, params, completed))[0]

    density = np.hstack([log_density(part.rows) for part in sample.parts.items])
    density -= np.quantile(density, 0.95, axis=1, keepdims=True)
    own = density[resp.argmax(axis=0), np.arange(len(sample.block))]
    return [at for at in np.argsort(own)[:SUSPECTS].tolist() if own[at] < limits[at] / 2]


def _tails(sample: Sample, params: Pair, rows: Block, resp: np.ndarray) -> np.ndarray:
    """NaN for a family that cannot tell."""
    try:
        return tail_probabilities(sample.model, params, rows, resp)
    except NotImplementedError:
        return np.full(len(rows), np.nan)


def _far_out(
    sample: Sample, params: Pair, cells: Block, resp: np.ndarray, data: Dataset
) -> Finding:
    """It blames the target, or else the cell without which the row is least unusual."""
    family, [position] = sample.model.family, cells.position
    if cells.y is not None:
        name, label, value = None, label_of_target(data), cells.y[0]
    else:
        columns = family.columns_[~np.isnan(cells.x[family.columns_, 0])]
        if family.allows_missing and len(columns) > 1:
            others = cells.take(np.zeros(len(columns), dtype=np.intp))
            x = others.x.copy()
            x[columns, np.arange(len(columns))] = np.nan
            blame = _tails(sample, params, replace(others, x=x), resp)
        else:
            moments = data.totals.x[columns]
            blame = np.abs(cells.x[columns, 0] - moments.mean) / moments.scale
        j = columns[blame.argmax()]
        name, label, value = data.schema.names[j], data.schema.label(j), cells.x[j, 0]
    levels = None if name is None else data.schema.levels[j]
    shown = f"{value:.10g}" if levels is None else repr(levels[int(value)])
    k = int(resp.argmax())
    statement = Text(
        f"{sentence(label)} has {shown} in ",
        row(position),
        f", which is far beyond what the fit allows for that row, and distorts component {k}.",
    )
    return Finding("outlier", statement, REMEDY, component=k, column=name, rows=[position])
