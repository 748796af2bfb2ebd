"""What a mixture of distributions takes the gaps of a table to hide."""

import copy
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mixtura import _nested
from mixtura._random import Seed, generator
from mixtura._text import listing
from mixtura.data.block import Block
from mixtura.data.checks import check_number
from mixtura.data.collection import is_dask
from mixtura.data.filling import with_gaps_filled
from mixtura.data.levels import hushed
from mixtura.em.influence import displaced
from mixtura.em.model import Model, Pair, bayes_rule
from mixtura.estimators.lazy import lazy
from mixtura.estimators.mixtures.base import BaseMixture
from mixtura.estimators.mixtures.cases import Cases
from mixtura.exceptions import warn_of
from mixtura.families.probabilities import draw_from
from mixtura.findings import Finding

MAX_DRAWS = 10_000
FITTING = ("sample_weight", "survey_weight")  # a row's own gaps do not depend on these


def impute(cases: Cases, n_draws: int | None, seed: Seed) -> Any:
    mixture, X = cases.mixture, cases.X
    left_out = ["survey_weight"] if "groups" in cases.vectors else FITTING
    vectors = {name: each for name, each in cases.vectors.items() if name not in left_out}
    if n_draws is None:
        return _put_back(mixture, X, _expected(mixture, X, **vectors))
    check_number("n_draws", n_draws, 1, MAX_DRAWS, whole=True)
    fit, root = cases.fit, cases.root("Multiple imputation")
    tables = []
    for number, rng in enumerate(mixture._generator(seed).spawn(n_draws)):
        stack = displaced(fit.model, fit.params, rng.standard_normal((1, root.shape[1])) @ root.T)
        other = copy.copy(mixture)
        other.fit_ = replace(fit, params=_nested.take(fit.model.repair(stack), 0))
        with hushed() if number else nullcontext():
            values = _drawn(other, X, rng, **vectors)
        tables.append(_put_back(mixture, X, values, warn=not number))
    return tables


@lazy
def _expected(mixture: BaseMixture, X: Any, **vectors: Any) -> np.ndarray:
    function = partial(_filled, mixture.fit_.model, mixture.fit_.params, None)
    return mixture._by_row(mixture._rows(X, None, **vectors), function)


@lazy
def _drawn(mixture: BaseMixture, X: Any, random_state: Seed, **vectors: Any) -> np.ndarray:
    entropy = int(generator(random_state).integers(2**62))
    function = partial(_filled, mixture.fit_.model, mixture.fit_.params, entropy)
    return mixture._by_row(mixture._rows(X, None, **vectors), function)


def _put_back(mixture: BaseMixture, X: Any, values: Any, *, warn: bool = True) -> Any:
    schema = mixture.schema_
    if warn and not is_dask(X):
        left = np.isnan(values).any(axis=0)
        if names := [schema.label(j) for j in np.flatnonzero(left)]:
            said = f"The model says nothing of {listing(names)}, so the gaps there remain."
            warn_of([Finding("unfilled", said)])
    return with_gaps_filled(X, schema, values)


def _filled(model: Model, params: Pair, entropy: int | None, block: Block) -> np.ndarray:
    """(n, d): expected values, or with `entropy` drawn ones."""
    rng = None if entropy is None else np.random.default_rng([entropy, block.position[0]])
    x, gaps = block.x.copy(), np.isnan(block.x)
    if not gaps.any():
        return x.T
    joint = model.log_joint(_nested.take(params, None), model.prepare(block))
    bayes_rule(joint)
    resp = joint[0] if rng is None else np.eye(len(joint[0]))[:, draw_from(joint[0].T, rng)]
    by_row = np.asarray if block.groups is None else block.groups.spread
    if len(gated := model.gate.columns_) and gaps[gated].any():
        inputs = by_row(_gate_inputs(model, params, block.units, resp, rng)[gated])
        x[gated] = np.where(gaps[gated], inputs, x[gated])
    rows = np.flatnonzero(gaps.any(axis=0))
    found = model.family.fill(params.components, block.take(rows), by_row(resp)[:, rows], rng)
    x[:, rows] = np.where(np.isnan(x[:, rows]), found, x[:, rows])
    return x.T


def _gate_inputs(
    model: Model, params: Pair, units: Block, resp: np.ndarray, rng: np.random.Generator | None
) -> np.ndarray:
    """From the completions over which the gate was summed, weighed by the units' components."""
    covariates = model.gate.covariates()
    assert covariates is not None
    design = covariates.inputs.design
    while True:  # a unit with many gaps has only some of them split at a time
        completed, completions, log_weights = model.completed(params, units)
        if (shares := completions.total(log_weights)[1]) is None:
            return units.x
        chances, x = (shares * completions.spread(resp)).sum(axis=0), units.x.copy()
        for split in completions.splits:
            own, cells = split.of(chances), split.of(completed.x)
            if rng is None:
                for j in np.unique(design.column):
                    x[j, split.rows] = _likely(cells[j], own, design.schema.levels[j] is not None)
                continue
            chosen = draw_from(own.T, rng), np.arange(len(split.rows))
            assert completed.doubt is not None
            spread = np.sqrt(split.of(completed.doubt)[:, *chosen].clip(0))
            scale = np.zeros(len(x))
            scale[design.column] = design.scale
            x[:, split.rows] = cells[:, *chosen] + rng.normal(0, spread * scale[:, None])
        units = replace(units, x=np.where(np.isnan(units.x), x, units.x))


def _likely(cells: np.ndarray, chances: np.ndarray, is_level: bool) -> np.ndarray:
    """The mean of completions (Q, m), or their likeliest level."""
    if not is_level:
        return (cells * chances).sum(axis=0) / chances.sum(axis=0)
    votes = np.array([((cells == own) * chances).sum(axis=0) for own in cells])
    return cells[votes.argmax(axis=0), np.arange(cells.shape[1])]
