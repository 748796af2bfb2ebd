"""Fitting a family to rows whose classes are known. ``Block.y`` holds the class codes.

Gaussians need only the profile of the classes, which is one pass. Counts and levels take a
second. Whatever has no closed form climbs by EM, with each row held to its class's components.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import cast

import numpy as np

from mixtura import _nested
from mixtura._text import counted, sentence
from mixtura._threads import Workers
from mixtura.bayes.findings import idle_columns
from mixtura.bayes.guard import guard
from mixtura.bayes.shrink import shrink
from mixtura.bayes.tally import Tally, check_size, from_moments
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset, ratio
from mixtura.data.schema import Schema
from mixtura.em.climb import Run, climb
from mixtura.em.fit import fit
from mixtura.em.model import Model, Pair
from mixtura.em.objective import Objective
from mixtura.em.plan import Plan
from mixtura.families import Family, Gaussian, Role
from mixtura.families.base import Params, Piece, Stats
from mixtura.families.gates import WeightParams, Weights
from mixtura.families.linalg import TINY
from mixtura.findings import Finding, Text

FEWER_COMPONENTS = "Look for outliers or repeated values, or use fewer components."
AT_FLOOR = "exact", "collapsed"
SHRUNK_UPDATES = 25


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
    shrinkage: float = 0.0  # the most that any covariance was shrunk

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


def fit_classes(
    family: Family,
    data: Dataset,
    tally: Tally,
    names: Sequence[str],
    plan: Plan,
    workers: Workers,
    *,
    shrinking: bool,
    earlier: Schema | None,
) -> ClassFit:
    """Fit each class, which messages call by its name, with one of the planned sizes.

    `earlier` has the levels of the batches that the tally already counts.
    """
    profile, solo = tally.profile, max(plan.sizes) == 1
    if solo and family.from_moments and not profile.has_gaps:
        family, owner = family.bind(data.head()), np.arange(len(names))
        params = from_moments(cast(Gaussian, family), data, tally)
        result = ClassFit(family, params, owner, np.ones(len(owner)), tally, [])
    else:
        family = family.bind(data)
        check_size(len(names) * max(plan.sizes) * _nested.flatten(family.initial(1)).size)
        if solo:
            result = _fit_one_each(family, data, tally, plan, shrinking, earlier)
        else:
            result = _fit_mixtures(family, data, tally, names, plan, workers)

    weight = profile.weight[result.owner] * result.shares
    rows = profile.n_rows[result.owner] if solo else np.full(len(weight), np.inf)
    labels = [names[k] if solo else f"a component of {names[k]}" for k in result.owner]
    size = np.maximum(profile.n_rows, profile.weight)[result.owner] * result.shares
    safe, widened, shrinkage = [], [], 0.0
    for part, params, _ in family.pieces(result.params):
        params, moved = shrink(part, params, size) if shrinking else (params, 0 * size)
        params, said = guard(part, params, weight, rows, labels, moved > 0)
        safe.append(params)
        widened += [each if solo else each.but(remedy=FEWER_COMPONENTS) for each in said]
        shrinkage = max(shrinkage, float(moved.max()))
    # What the search left at the floor is there no longer, and the guard has said why.
    searched = [each for each in result.findings if not (widened and each.kind in AT_FLOOR)]
    notes = [note for piece in family.pieces(result.params) for note in piece.family.notes_]
    findings = [*idle_columns(data, profile, names), *notes]
    return replace(
        result,
        params=family.from_pieces(safe),
        shrinkage=shrinkage,
        findings=[*dict.fromkeys(findings + widened + searched)],
    )


def _fit_one_each(
    family: Family, data: Dataset, tally: Tally, plan: Plan, shrinking: bool, earlier: Schema | None
) -> ClassFit:
    owner, offsets = np.arange(len(tally.profile.weight)), tally.profile.offsets(data.totals.x.mean)
    pieces = list(family.pieces(family.initial(len(owner))))
    # About the class means, the statistics do not cancel.
    start = family.from_pieces(part.centred(own, offsets[:, at]) for part, own, at in pieces)
    stats, gaps = data.reduce(partial(_statistics, family, start, owner))
    result = ClassFit(family, start, owner, np.ones(len(owner)), tally, [])
    if not family.closed_form or any(
        p.correlated and gaps[at[p.columns_]].any() for p, _, at in pieces
    ):
        result = replace(result, params=family.update(start, stats))
        return (shrinking and _climb_shrunk(result, data)) or _climb_together(result, data, plan)

    counted_before = repeat(None) if tally.counts is None else family.pieces(tally.counts)
    fitted: list[Params] = []
    counts: list[Stats] = []
    for (part, own, at), (_, sums, _), before in zip(
        family.pieces(start), family.pieces(stats), counted_before, strict=False
    ):
        part.floor = 0.0  # only EM needs a way back from a probability of 0
        if moments := _moments_for(part, data, tally, at):
            fitted.append(from_moments(cast(Gaussian, part), data.select(at.tolist()), moments))
            counts.append(None)
            continue
        if before and earlier:
            sums = _with_earlier(Piece(part, own, at), sums, before.params, earlier)
        fitted.append(part.update(own, sums))
        counts.append(sums if part.additive and not part.from_moments else None)
    family.columns_ = np.sort(np.concatenate([at[part.columns_] for part, _, at in pieces]))
    tally = tally._replace(counts=family.from_pieces(counts))
    return replace(result, params=family.from_pieces(fitted), tally=tally)


def _moments_for(part: Family, data: Dataset, tally: Tally, columns: np.ndarray) -> Tally | None:
    """The tally of a piece's columns, where its fit should rest on that."""
    if not part.from_moments:
        return None
    own = tally.take(columns)
    if part.correlated and own.profile.products is None:
        if len(part.columns_) == part.moments_.varies.sum():
            return None
        # Columns look redundant when rows are few. The classes' matrices tell if they are.
        blocks = data.select(columns.tolist()).blocks
        own = Tally.of(part, part.schema_, blocks, len(own.profile.weight), solo=True)
    return None if own.profile.has_gaps else own


def _with_earlier(piece: Piece, sums: Stats, before: Stats, earlier: Schema) -> Stats:
    """The counts of all the batches. A new level takes its place among the others."""
    family, params, at = piece
    added = {
        (name, level)
        for j, name, levels in zip(at, family.schema_.names, family.schema_.levels, strict=True)
        for level in (levels or ())[len(earlier.levels[j] or ()) :]
    }
    if added and any(new := [(term.column, term.level) in added for term in family.terms(params)]):
        sums[:, ~np.array(new)] += before
        return sums
    return _nested.add(before, sums)


def _climb_shrunk(start: ClassFit, data: Dataset) -> ClassFit | None:
    """EM with the covariances shrunk at every step, or None if the rows are many.

    With few rows and some gaps the likelihood has no maximum, and plain EM collapses.
    """
    family, params, profile = start.family, start.params, start.tally.profile
    size = np.maximum(profile.n_rows, profile.weight)
    for step in range(SHRUNK_UPDATES):
        pieces, moved = zip(
            *(shrink(p, own, size) for p, own, _ in family.pieces(params)), strict=True
        )
        if not step and not np.any(moved):
            return None
        params = family.from_pieces(pieces)
        params = family.update(
            params, data.reduce(partial(_statistics, family, params, start.owner))[0]
        )
    return replace(start, params=params, n_iter=SHRUNK_UPDATES)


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
            if each not in family.notes_ and each.kind != "outlier"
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


def _labelled(block: Block) -> Block:
    return replace(block, y=None, label=np.array(block.y, dtype=np.intp))


def _climb_together(start: ClassFit, data: Dataset, plan: Plan) -> ClassFit:
    """EM on all the classes at once."""
    owner, model = start.owner, Model(Weights().bind(data), start.family, start.owner)
    objective = Objective.on(model, replace(data, blocks=data.blocks.view(_labelled)))
    weights = WeightParams(np.maximum(start.tally.profile.weight[owner] * start.shares, TINY))
    # What must be shared may still differ by class, and one update makes a model of that.
    point = objective.at(_nested.take(Pair(weights, start.params), None))
    first = _nested.take(model.update(point.params, point.stats), 0)
    [run] = climb(objective, [Run(first)], plan.limits)
    findings = list(start.findings)
    if not run.converged:
        updates = counted(run.n_iter, "update")
        said = (
            f"The fit has not converged after {updates}, so its estimates are rough. "
            "There may be too few rows, or too few complete ones."
            if plan.limits.tol
            else f"To save time, the fit stopped after {updates}, so its estimates are rough."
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
