"""Fitting a family to rows whose classes are known. ``Block.y`` holds the class codes.

Gaussians need only the profile of the classes, which is one pass. Counts and levels take a
second. Whatever has no closed form climbs by EM, with each row held to its class's components.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from mixtura import _nested
from mixtura._text import counted, listing, sentence
from mixtura._threads import Workers
from mixtura.bayes.guard import guard
from mixtura.bayes.tally import Tally, check_size, from_moments
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset, ratio
from mixtura.data.profile import Profile
from mixtura.em.climb import Run, climb
from mixtura.em.fit import fit
from mixtura.em.model import Model, Pair
from mixtura.em.objective import Objective
from mixtura.em.plan import Plan
from mixtura.families import Family, Gaussian, Role
from mixtura.families.base import Params, Stats
from mixtura.families.design import (
    Design,
    varying_terms,
)
from mixtura.families.gates import WeightParams, Weights
from mixtura.families.linalg import TINY
from mixtura.findings import Finding, Text

FEWER_COMPONENTS = "Look for outliers or repeated values, or use fewer components."
AT_FLOOR = "exact", "collapsed"


@dataclass(frozen=True, eq=False)
class ClassFit:
    """The density of each class: a mixture of the components that it owns, often just one."""

    family: Family
    params: Params  # what all components share may be held just once
    owner: np.ndarray  # (K,) each component's class, rising
    shares: np.ndarray  # (K,) within the class
    tally: Tally
    findings: list[Finding]
    n_iter: int = 1

    @property
    def components(self) -> Params:
        """The parameters, with an entry for every component."""
        size = len(self.owner)
        return _nested.each(lambda a: np.broadcast_to(a, (size, *a.shape[1:])), self.params)

    def log_densities(self, block: Block) -> np.ndarray:
        """log p(row | class), of shape (C, n)."""
        rows, out = self.family.prepare(block), np.zeros((len(self.owner), len(block)))
        if all(len(array) == len(out) for array in _nested.arrays(self.params)):
            self.family.log_density(self.params, rows, out)
        else:
            for k in range(len(out)):
                own = slice(k, k + 1)
                self.family.log_density(_nested.take(self.components, own), rows, out[own])
        if len(out) == len(self.tally.profile.weight):
            return out
        out += np.log(self.shares)[:, None]
        return np.logaddexp.reduceat(out, np.unique(self.owner, return_index=True)[1], axis=0)


class Labelled(Weights):
    """A gate that allows a row only the components of its class."""

    def __init__(self, owner: np.ndarray) -> None:
        self.owner = owner

    def prepare(self, block: Block) -> np.ndarray:  # type: ignore[override]
        return self.owner[:, None] == block.y

    def log_density(self, params: WeightParams, rows: np.ndarray, out: np.ndarray) -> None:
        super().log_density(params, rows, out)
        out[..., ~rows] = -np.inf


def fit_classes(
    family: Family, data: Dataset, tally: Tally, names: Sequence[str], plan: Plan, workers: Workers
) -> ClassFit:
    """Fit each class, which messages call by its name, with one of the planned sizes."""
    profile, solo = tally.profile, max(plan.sizes) == 1
    if solo and family.from_moments and not profile.has_gaps:
        family, owner = family.bind(data.head()), np.arange(len(names))
        params = from_moments(cast(Gaussian, family), data, tally)
        result = ClassFit(family, params, owner, np.ones(len(owner)), tally, [])
    else:
        family = family.bind(data)
        check_size(len(names) * max(plan.sizes) * _nested.flatten(family.initial(1)).size)
        if solo:
            result = _fit_one_each(family, data, tally, plan)
        else:
            result = _fit_mixtures(family, data, tally, names, plan, workers)

    weight = profile.weight[result.owner] * result.shares
    rows = profile.n_rows[result.owner] if solo else np.full(len(weight), np.inf)
    labels = [names[k] if solo else f"a component of {names[k]}" for k in result.owner]
    guarded = [
        guard(part, params, weight, rows, labels)
        for part, params, _ in family.pieces(result.params)
    ]
    widened = [
        each if solo else each.but(remedy=FEWER_COMPONENTS) for _, own in guarded for each in own
    ]
    # What the search left at the floor is there no longer, and the guard has said why.
    searched = [each for each in result.findings if not (widened and each.kind in AT_FLOOR)]
    findings = [*_constant_columns(data), *family.notes_, *_unseen_columns(data, profile, names)]
    return replace(
        result,
        params=family.from_pieces(params for params, _ in guarded),
        findings=[*dict.fromkeys(findings + widened + searched)],
    )


def _fit_one_each(family: Family, data: Dataset, tally: Tally, plan: Plan) -> ClassFit:
    owner, offsets = np.arange(len(tally.profile.weight)), tally.profile.offsets(data.totals.x.mean)
    pieces = list(family.pieces(family.initial(len(owner))))
    # About the class means, the statistics do not cancel.
    start = family.from_pieces(part.centred(own, offsets[:, at]) for part, own, at in pieces)
    stats, gaps = data.reduce(partial(_statistics, family, start, owner))
    closed = family.closed_form and not any(
        part.correlated and gaps[at[part.columns_]].any() for part, _, at in pieces
    )
    if closed:
        for piece in pieces:
            piece.family.floor = 0.0  # only EM needs a way back from a probability of 0
    if closed and family.additive:
        stats = stats if tally.counts is None else _nested.add(tally.counts, stats)
        tally = tally._replace(counts=stats)
    result = ClassFit(family, family.update(start, stats), owner, np.ones(len(owner)), tally, [])
    return result if closed else _climb_together(result, data, plan)


def _statistics(
    family: Family, params: Params, owner: np.ndarray, block: Block
) -> tuple[Stats, np.ndarray]:
    """The family's statistics by class, and each column's number of missing cells."""
    resp = (owner[:, None] == block.y) * block.weights
    return family.statistics(params, family.prepare(block), resp), np.isnan(block.x).sum(axis=1)


def _fit_mixtures(
    family: Family, data: Dataset, tally: Tally, names: Sequence[str], plan: Plan, workers: Workers
) -> ClassFit:
    """Search each class on its own, in coordinates that all of them share."""
    profile, model = tally.profile, Model(Weights().bind(data), family)
    if not len(family.columns_):
        raise ValueError("Every column is constant, so the classes have no components to find.")
    for name, size in zip(names, np.maximum(profile.n_rows, profile.weight), strict=True):
        if size < plan.sizes[0]:
            raise ValueError(
                f"{sentence(name)} has {counted(size, 'row')}, too few for {plan.sizes[0]} "
                "components. Ask for fewer, or for a range from 1, such as n_components=[1, 2, 3]."
            )
    fits, findings = [], []
    for k, name in enumerate(names):
        totals = profile.totals(np.array([k]))
        own = replace(data, blocks=data.blocks.view(partial(_of_class, k)), totals=totals)
        sizes = [size for size in plan.sizes if size <= max(totals.n_rows, totals.weight)]
        fits.append(fit([model], own, replace(plan, sizes=sizes), workers, errors=False))
        findings += [
            each.but(statement=Text(f"In {name}: ", each.statement))
            for each in fits[-1].findings
            if each not in family.notes_
        ]
    result = ClassFit(
        family,
        _nested.join([each.params.components for each in fits]),
        np.repeat(np.arange(len(fits)), [len(each.shares) for each in fits]),
        np.concatenate([each.params.gate.weights for each in fits]),
        tally,
        findings,
        max(1, *(len(each.history) - 1 for each in fits)),
    )
    spans_classes = (_nested.flatten(family.chart(result.params).roles) == Role.SHARED).any()
    return _climb_together(result, data, plan) if spans_classes else result


def _of_class(k: int, block: Block) -> Block:
    return replace(block.take(np.flatnonzero(block.y == k)), y=None)


def _climb_together(start: ClassFit, data: Dataset, plan: Plan) -> ClassFit:
    """EM on all the classes at once."""
    owner, model = start.owner, Model(Labelled(start.owner), start.family)
    objective = Objective.on(model, data)
    weights = WeightParams(np.maximum(start.tally.profile.weight[owner] * start.shares, TINY))
    # What must be shared may still differ by class, and one update makes a model of that.
    point = objective.at(_nested.take(Pair(weights, start.params), None))
    first = _nested.take(model.update(point.params, point.stats), 0)
    [run] = climb(objective, [Run(first)], plan.limits)
    findings = list(start.findings)
    if not run.converged:
        said = (
            f"The fit has not converged after {counted(run.n_iter, 'update')}, so its estimates "
            "are rough. There may be too few rows, or too few complete ones."
        )
        findings.append(Finding("not_converged", said))
    shares = run.params.gate.weights
    return replace(
        start,
        params=run.params.components,
        shares=ratio(shares, np.bincount(owner, shares)[owner]),
        findings=findings,
        n_iter=start.n_iter + run.n_iter,
    )


def _constant_columns(data: Dataset) -> list[Finding]:
    width = len(data.schema)
    as_numbers = replace(data, schema=replace(data.schema, levels=(None,) * width))
    return varying_terms(Design.of(as_numbers, range(width)), data).notes


def _unseen_columns(data: Dataset, profile: Profile, names: Sequence[str]) -> Iterator[Finding]:
    unseen = (profile.moments.weight == 0) & data.totals.x.varies & (profile.weight > 0)[:, None]
    for k in np.flatnonzero(unseen.any(axis=1)).tolist():
        columns = np.flatnonzero(unseen[k])
        where = listing(map(data.schema.label, columns), most=4)
        said = (
            f"{sentence(names[k])} has no values in {where}, so what the model expects of it "
            "there is a guess."
        )
        yield Finding("no_values", said, column=data.schema.names[columns[0]])
