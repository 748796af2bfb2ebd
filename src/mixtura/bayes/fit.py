"""Fitting a family to rows whose classes are known. ``Block.y`` holds the class codes.

Gaussians need only the profile of the classes, which is one pass. Counts and levels take a
second. Whatever has no closed form climbs by EM, with each row held to its class's components.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mixtura import _nested
from mixtura._text import counted, listing, sentence
from mixtura._threads import Workers
from mixtura.bayes.guard import guard
from mixtura.data.block import Block, naming_rows
from mixtura.data.dataset import Dataset, ratio
from mixtura.data.profile import Profile
from mixtura.data.schema import Schema
from mixtura.data.source import Source
from mixtura.em.climb import Run, climb
from mixtura.em.fit import fit
from mixtura.em.model import Model, Pair
from mixtura.em.objective import Objective
from mixtura.em.plan import Plan
from mixtura.families import Binomial, Categorical, Family, Gaussian, Product, Role
from mixtura.families.base import Params, Stats
from mixtura.families.counts import CountFamily
from mixtura.families.covariances import GaussianParams, Scatter
from mixtura.families.design import (
    Design,
    rounding_of,
    storage_of,
    varying_terms,
    without_redundant,
)
from mixtura.families.gates import WeightParams, Weights
from mixtura.families.linalg import TINY, diagonal, outer, whiten

# A tied covariance needs the classes' own scatter only for the summary, and past this goes without.
MOST_SEPARATE_CELLS = 2**21
MAX_PARAMETER_CELLS = 50_000_000
FEWER_COMPONENTS = "Look for outliers or repeated values, or use fewer components."


class Tally(NamedTuple):
    """All that a closed-form fit keeps of its rows. Tallies of several batches add up."""

    profile: Profile
    storage: np.ndarray  # tells which columns were once float32
    counts: Stats | None = None  # of a family of counts or levels


@dataclass(frozen=True, eq=False)
class ClassFit:
    """The density of each class: a mixture of the components that it owns, often just one."""

    family: Family
    params: Params  # what all components share may be held just once
    owner: np.ndarray  # (K,) each component's class, rising
    shares: np.ndarray  # (K,) within the class
    tally: Tally
    findings: list[str]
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


def survey(
    family: Family | None, schema: Schema, blocks: Source, n_classes: int, *, allow_nan: bool
) -> Tally:
    """Check and summarise the rows in one pass, with scatter matrices if `family` needs them."""
    d, matrices = len(schema), n_classes * _is_correlated(family)
    if _is_tied(family) and matrices * d**2 > MOST_SEPARATE_CELLS:
        matrices = 1
    _check_size(n_classes * d + matrices * d**2)
    task = partial(Profile.of, schema, n_classes, allow_nan=allow_nan, matrices=matrices)
    [profile] = blocks.reduce([naming_rows(task)])
    storage = blocks.head().reduce([_storage])[0] if matrices else np.zeros(0)
    return Tally(profile, storage)


def fit_classes(
    family: Family, data: Dataset, tally: Tally, names: Sequence[str], plan: Plan, workers: Workers
) -> ClassFit:
    """Fit each class, which messages call by its name, with one of the planned sizes."""
    profile, owner = tally.profile, np.arange(len(names))
    solo = max(plan.sizes) == 1
    if solo and type(family) is Gaussian and not profile.has_gaps:
        family, params = _from_profile(family, data, tally)
        result = ClassFit(family, params, owner, np.ones(len(owner)), tally, [])
    else:
        family = family.bind(data)
        _check_size(len(names) * max(plan.sizes) * _nested.flatten(family.initial(1)).size)
        if solo:
            result = _fit_one_each(family, data, tally, plan)
        else:
            result = _fit_mixtures(family, data, tally, names, plan, workers)

    findings = [*_constant_columns(data), *family.notes_, *_unseen_columns(data, profile, names)]
    weight = profile.weight[result.owner] * result.shares
    rows = profile.n_rows[result.owner] if solo else np.full(len(weight), np.inf)
    labels = [names[k] if solo else f"a component of {names[k]}" for k in result.owner]

    def guarded(part: Family, params: Params, columns: np.ndarray) -> Params:
        params, notes = guard(part, params, weight, rows, labels)
        widened.extend(note if solo else f"{note} {FEWER_COMPONENTS}" for note in notes)
        return params

    widened: list[str] = []
    params = map_parts(guarded, family, result.params)
    # What the search left at the floor is there no longer, and the guard has said why.
    searched = [each for each in result.findings if not (widened and "is at the floor" in each)]
    return replace(result, params=params, findings=[*dict.fromkeys(findings + widened + searched)])


def parts(
    family: Family, params: Params, columns: np.ndarray | None = None
) -> Iterator[tuple[Family, Params, np.ndarray]]:
    """The families within any products, each with its parameters and its columns of the table."""
    columns = np.arange(len(family.schema_)) if columns is None else columns
    if not isinstance(family, Product):
        yield family, params, columns
        return
    for part, own, positions in zip(family.families_, params, family.positions_, strict=True):
        yield from parts(part, own, columns[list(positions)])


def map_parts(
    function: Callable[[Family, Params, np.ndarray], Params], family: Family, params: Params
) -> Params:
    """The parameters, with those of each of the `parts` replaced by `function` of that part."""
    results = (function(*part) for part in parts(family, params))

    def nest(family: Family) -> Params:
        return tuple(map(nest, family.families_)) if isinstance(family, Product) else next(results)

    return nest(family)


def _from_profile(family: Gaussian, data: Dataset, tally: Tally) -> tuple[Gaussian, GaussianParams]:
    """Gaussians with no further pass over the rows."""
    family, profile = family.bind(data.head()), tally.profile
    if profile.products is not None:
        _leave_out_redundant(family, data, tally)
    kept, scale = family.columns_, family.design_.scale
    if profile.products is None:
        weight, scatter = profile.moments.weight[:, kept], profile.moments.scatter[:, kept]
        scatter = scatter / scale**2
    else:
        weight, scatter = profile.weight[:, None], profile.products[:, kept[:, None], kept]
        scatter = scatter / outer(scale, scale)
    if _is_tied(family):
        weight, scatter = weight.sum(keepdims=True), scatter.sum(axis=0, keepdims=True)
    start = family.initial(len(weight))
    params = family.update(start, Scatter(weight, np.zeros_like(start.mean), scatter))
    return family, _centred(profile, family, params, np.arange(len(data.schema)))


def _leave_out_redundant(family: Gaussian, data: Dataset, tally: Tally) -> None:
    """Judge the columns by the profile, which may hold earlier batches than `data` does."""
    profile, design = tally.profile, Design.of(data, range(len(data.schema)))
    assert profile.products is not None
    varying = varying_terms(design, data)
    kept, share = varying.kept, profile.weight / profile.weight.sum()
    means = (profile.offsets(design.center) / design.scale)[:, kept]
    pooled = profile.products.sum(axis=0) / outer(design.scale, design.scale) / data.totals.weight
    mean = share @ means
    covariance = pooled[kept[:, None], kept] + (means - mean).T * share @ (means - mean)
    rounding = rounding_of(design, tally.storage)[kept]
    basis = without_redundant(design, varying_terms(design, data), mean, covariance, rounding)

    # With too few rows the first columns determine all the rest, which are not redundant for that.
    spread = basis.kept[diagonal(pooled)[basis.kept] > 0]
    within = pooled[spread[:, None], spread]
    too_few = whiten(within, 1e-11 * diagonal(within))[1].any()
    too_few |= len(basis.kept) >= data.totals.n_rows - 1
    family.keep(design, varying if too_few else basis)


def _centred(profile: Profile, family: Family, params: Params, columns: np.ndarray) -> Params:
    """A Gaussian's parameters at the class means, about which its statistics do not cancel."""
    if not isinstance(family, Gaussian):
        return params
    design, center = family.design_, np.zeros(profile.anchor.shape[1])
    center[columns[family.columns_]] = design.center
    return params._replace(mean=profile.offsets(center)[:, columns[family.columns_]] / design.scale)


def _fit_one_each(family: Family, data: Dataset, tally: Tally, plan: Plan) -> ClassFit:
    profile = tally.profile
    owner = np.arange(len(profile.weight))
    start = map_parts(partial(_centred, profile), family, family.initial(len(owner)))
    stats, gaps = data.reduce(partial(_statistics, family, start, owner))
    if tally.counts is not None:
        stats = _nested.add(tally.counts, stats)
    closed = all(
        isinstance(part, Gaussian | CountFamily | Categorical)
        and not (_is_correlated(part) and gaps[columns[part.columns_]].any())
        for part, _, columns in parts(family, start)
    )
    for part, _, _ in parts(family, start):
        if closed and isinstance(part, Binomial | Categorical):
            part.floor = 0.0  # only EM needs a way back from a probability of 0
    if isinstance(family, CountFamily | Categorical):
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
        findings += [f"In {name}: {f}" for f in fits[-1].findings if f not in family.notes_]
    result = ClassFit(
        family,
        _nested.join([each.params.components for each in fits]),
        np.repeat(np.arange(len(fits)), [len(each.shares) for each in fits]),
        np.concatenate([each.params.gate.weights for each in fits]),
        tally,
        findings,
        max(1, *(len(each.history) - 1 for each in fits)),
    )
    spans_classes = (_nested.flatten(family.roles(result.params)) == Role.SHARED).any()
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
        findings.append(
            f"The fit has not converged after {counted(run.n_iter, 'update')}, so its estimates "
            "are rough. There may be too few rows, or too few complete ones."
        )
    shares = run.params.gate.weights
    return replace(
        start,
        params=run.params.components,
        shares=ratio(shares, np.bincount(owner, shares)[owner]),
        findings=findings,
        n_iter=start.n_iter + run.n_iter,
    )


def _constant_columns(data: Dataset) -> list[str]:
    width = len(data.schema)
    as_numbers = replace(data, schema=replace(data.schema, levels=(None,) * width))
    return varying_terms(Design.of(as_numbers, range(width)), data).notes


def _unseen_columns(data: Dataset, profile: Profile, names: Sequence[str]) -> list[str]:
    unseen = (profile.moments.weight == 0) & data.totals.x.varies & (profile.weight > 0)[:, None]
    return [
        f"{sentence(names[k])} has no values in "
        f"{listing(map(data.schema.label, np.flatnonzero(unseen[k])), most=4)}, so what the model "
        "expects of it there is a guess."
        for k in np.flatnonzero(unseen.any(axis=1)).tolist()
    ]


def _is_correlated(family: Any) -> bool:
    return isinstance(family, Gaussian) and family.covariance_type in ("full", "tied")


def _is_tied(family: Any) -> bool:
    return isinstance(family, Gaussian) and family.covariance_type == "tied"


def _storage(block: Block) -> np.ndarray:
    return storage_of(block.x[:, :256])


def _check_size(cells: int) -> None:
    if cells > MAX_PARAMETER_CELLS:
        raise ValueError(
            f"These classes would hold {cells:,} numbers, and the limit is "
            f"{MAX_PARAMETER_CELLS:,}. Use fewer columns or classes, or naive Bayes."
        )
