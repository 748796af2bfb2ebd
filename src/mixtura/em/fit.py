"""From rows to the record of a fit, which is plain data with no rows in it."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mixtura import _nested
from mixtura._text import counted
from mixtura._threads import Workers
from mixtura.data.block import Block
from mixtura.data.checks import check_choice
from mixtura.data.dataset import Dataset, Totals
from mixtura.data.rows import Rows
from mixtura.data.schema import Schema
from mixtura.em.candidate import Candidate, Finalist
from mixtura.em.diagnostics import Diagnosis, at_the_top, diagnose, passed_over
from mixtura.em.enumeration import enumeration
from mixtura.em.model import Model, Pair
from mixtura.em.plan import Plan, SearchOptions
from mixtura.em.selection import Selection, select
from mixtura.em.uncertainty import FLAT, Errors, standard_errors
from mixtura.families.base import Role
from mixtura.findings import Finding, Setting, Text

MAX_PARAMETER_CELLS = 50_000_000


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    params: Pair
    shares: np.ndarray  # each component's share of the units
    history: np.ndarray
    converged: bool
    n_rows: int
    weight: float
    vectors: tuple[str, ...]  # which of y, trials and offset came with the rows
    n_starts: int
    selection: pd.DataFrame
    maxima: pd.DataFrame
    findings: list[Finding]
    errors: np.ndarray | None  # (terms, K)
    withheld: list[str]  # why errors are missing
    n_empty: int = 0  # further rows, in which nothing was seen
    uncertainty: Any = None  # what the family keeps from its review, for its predictions
    differences: np.ndarray | None = None  # and the root, as `Errors` has them
    root: np.ndarray | None = None
    n_subjects: int | None = 0  # 0 without groups; None where an old file does not say


def fit_rows(
    models: Sequence[Model], schema: Schema, rows: Rows, sizes: list[int], options: SearchOptions
) -> Fit:
    """Check the rows, bind the `models` to them, and fit the best with any of the `sizes`."""
    check_choice("standard_errors", options.standard_errors, ("auto", True, False))
    with Workers(options.n_jobs) as workers, closing(rows):
        blocks = rows.source(workers, max(sizes))
        data = Dataset.scan(schema, blocks, rows.labels, allow_nan=models[0].family.allows_missing)
        plan = Plan.of(options, _feasible(sizes, data.totals), data.totals.weight)
        bound = [model.bind(data) for model in models]
        for model in bound:
            _check_model(model, data, max(plan.sizes))
        result = fit(bound, data, plan, workers, options.standard_errors)
    if skipped := sizes[len(plan.sizes) :]:
        statement = (
            f"There are too few rows for {skipped[0]} or more components, so those were not tried."
        )
        result.findings.append(Finding("sizes_skipped", statement))
    return result


def fit(
    models: Sequence[Model], data: Dataset, plan: Plan, workers: Workers, errors: bool | str
) -> Fit:
    """Fit the best of the bound `models`. `errors` is True, False, or "auto" for if cheap."""
    n_rows, data = data.totals.n_rows, _without_empty_rows(models, data)
    selection = select(models, data, plan, workers)
    chosen = selection.chosen
    in_order = plan.init is not None or chosen.sample.block.label is not None
    best = chosen.best if in_order else _largest_first(chosen.sample.model, chosen.best)
    diagnosis = diagnose(chosen, best, data)
    found = _errors(selection, data, best, diagnosis, errors)
    findings = [
        *diagnosis.findings,
        *passed_over(selection.candidates, chosen),
        *at_the_top(selection.candidates, chosen),
    ]
    if found.flat and all(each.kind != "undetermined" for each in findings):
        findings.append(Finding("undetermined", FLAT, "Use fewer components or columns."))
    return Fit(
        chosen.sample.model,
        best.run.params,
        best.shares,
        best.run.history,
        best.run.converged,
        data.totals.n_rows,
        data.totals.weight,
        tuple(data.labels),
        chosen.n_starts,
        enumeration(selection, data),
        _maxima_table(chosen),
        findings,
        found.by_term,
        _withheld(chosen.sample.model, best, diagnosis, found),
        n_rows - data.totals.n_rows,
        diagnosis.uncertainty,
        differences=found.differences,
        root=found.root,
        n_subjects=0 if chosen.sample.block.group is None else data.totals.n_units,
    )


def informative(model: Model, block: Block) -> np.ndarray:
    """The rows that bear on the likelihood: the others have nothing but gaps where it looks."""
    if block.y is not None:
        return np.ones(len(block), dtype=bool)
    cells = (
        block.x
        if model.family.discrete and not model.covariates
        else block.x[model.family.columns_]
    )
    seen = ~np.isnan(cells).all(axis=0)
    return seen if block.label is None else seen | (block.label >= 0)


def _without_empty_rows(models: Sequence[Model], data: Dataset) -> Dataset:
    """They would count as evidence in the criteria, and slow every climb."""
    model, totals = max(models, key=lambda each: len(each.family.columns_)), data.totals
    fullest = totals.x.weight[model.family.columns_].max(initial=0)
    if totals.y is not None or not 0 < fullest < totals.weight * (1 - 1e-12):
        return data
    rest = replace(data, blocks=data.blocks.view(partial(_informative_rows, model)))
    n_rows, n_units, weight = rest.reduce(_sizes)
    if n_rows == totals.n_rows:
        return data
    return replace(rest, totals=totals._replace(n_rows=n_rows, n_units=n_units, weight=weight))


def _informative_rows(model: Model, block: Block) -> Block:
    return block.take(np.flatnonzero(informative(model, block)))


def _sizes(block: Block) -> tuple[int, int, float]:
    return len(block), len(block.units), float(block.weights.sum())


def _feasible(sizes: list[int], totals: Totals) -> list[int]:
    grouped = totals.n_units < totals.n_rows
    units = totals.n_units if grouped else max(totals.n_rows, int(totals.weight))
    if max(totals.n_rows, totals.weight) < 2:
        raise ValueError("A fit needs at least 2 rows, and there is only 1 sample.")
    if sizes[0] > units:
        raise ValueError(
            f"There are too few rows for {sizes[0]} components: only "
            f"{counted(units, 'group' if grouped else 'row')}. Ask for fewer components."
        )
    return [size for size in sizes if size <= units]


def _check_model(model: Model, data: Dataset, n_components: int) -> None:
    if data.totals.y is None and not len(model.columns):
        raise ValueError("Every column is constant, so there are no groups to find.")
    cells = _nested.flatten(model.initial(1)).size * n_components
    if cells > MAX_PARAMETER_CELLS:
        raise ValueError(
            Text(
                f"{n_components} such components would hold {cells:,} numbers, and the limit is "
                f"{MAX_PARAMETER_CELLS:,}. Use fewer components or columns, or ",
                Setting("covariance_type", "diag"),
                ".",
            )
        )


def _largest_first(model: Model, best: Finalist) -> Finalist:
    order = np.argsort(-best.shares, kind="stable")
    run = replace(best.run, params=model.reordered(best.run.params, order))
    verdict = best.verdict._replace(kinds=best.verdict.kinds[order], rows=best.verdict.rows[order])
    return replace(best, run=run, verdict=verdict, shares=best.shares[order])


def _errors(
    selection: Selection, data: Dataset, best: Finalist, diagnosis: Diagnosis, wanted: bool | str
) -> Errors:
    if not wanted:
        return Errors(None, "They were not asked for.")
    if diagnosis.unreliable:
        return Errors(None, diagnosis.unreliable)
    with np.errstate(all="ignore"):
        return standard_errors(
            selection.objective, data, best.run.params, diagnosis, asked=wanted is True
        )


def _withheld(model: Model, best: Finalist, diagnosis: Diagnosis, errors: Errors) -> list[str]:
    reasons = [errors.reason] if errors.reason else []
    if errors.by_term is None:
        return reasons
    if (_nested.flatten(model.roles(best.run.params)) == Role.EDGE).any():
        reasons.append("Some estimates are at the edge of their range.")
    return diagnosis.boundaries + reasons


def _maxima_table(candidate: Candidate) -> pd.DataFrame:
    """Best first. One that was met only on a sample is placed by its gap there from the best."""
    best, finalists = candidate.best, {id(each.origin): each for each in candidate.finalists}
    shift = (
        0 if candidate.sample.complete else best.run.log_likelihood - best.origin.run.log_likelihood
    )
    rows = []
    for maximum in sorted(candidate.maxima, key=lambda each: each is not best.origin):
        final = finalists.get(id(maximum))
        if not maximum.starts and maximum is not best.origin:
            continue
        run, verdict = (final or maximum).run, (final or maximum).verdict
        rows.append(
            {
                "log_likelihood": run.log_likelihood + (shift if final is None else 0),
                "starts": maximum.starts,
                "collapsed": not verdict.sound,
                "converged": run.converged,
                "estimated": final is None and not candidate.sample.complete,
            }
        )
    return pd.DataFrame(rows)
