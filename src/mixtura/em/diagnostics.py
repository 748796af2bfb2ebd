"""What is suspect about a fit, in the user's terms."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mixtura import _nested
from mixtura._text import counted, listing
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.em.candidate import Candidate, Finalist
from mixtura.em.dependence import strong_dependence
from mixtura.em.identification import never_together, unidentified
from mixtura.em.model import Model, Pair
from mixtura.em.outliers import outliers
from mixtura.em.search_rows import Sample
from mixtura.em.spikes import Standing
from mixtura.findings import Finding, Setting, Text

DECISIVE = 10  # a difference of BIC
AS_GOOD = 2  # and one of log-likelihood

PENALTY = Setting("penalty")


class Diagnosis(NamedTuple):
    findings: list[Finding]
    held: Pair  # the components (K,) of the gate and of the family that lie on a boundary
    undetermined: Pair  # single coordinates of their charts, where they mark any
    boundaries: list[str]  # why those have no standard errors
    unreliable: Finding | None  # why nothing has, if so
    uncertainty: Any  # as the family's review gave it
    information: np.ndarray | None  # likewise


def diagnose(candidate: Candidate, best: Finalist, data: Dataset) -> Diagnosis:
    """`best` is the candidate's, with its components in their final order."""
    sample, params, kinds = candidate.sample, best.run.params, best.verdict.kinds
    model, block = sample.model, sample.block
    resp, by_row = sample.responsibilities(params)
    separated = model.family.separated(params.components, block, by_row)
    step = model.gate.separated(params.gate, block.units, resp)
    degenerate = (kinds != Standing.SOUND) & (kinds != Standing.SMALL)
    gate, family = (
        part.review(own, partial(_total, data, model, params, part is model.gate))
        for part, own in zip((model.gate, model.family), params, strict=True)
    )
    overdispersed = any(finding.kind == "overdispersed" for finding in family.findings)
    unreliable = unidentified(candidate, best) or _unfinished(best)
    findings = [
        *model.family.notes_,
        *model.gate.notes_,
        *outliers(sample, best, by_row, data, trust_tails=not overdispersed),
        *_narrow(sample, best),
        *never_together(model.family, params.components, data),
        *strong_dependence(sample, by_row),
        *_light(candidate, data.is_survey),
        *_certain(separated, step),
        *family.findings,
        *gate.findings,
        *filter(None, [unreliable]),
        *_lone(candidate, best),
    ]
    boundaries = [
        f"Component {k} has next to no variance, or too few rows."
        for k in np.flatnonzero(degenerate)
    ]
    boundaries += [f"Component {k} is separated." for k in np.flatnonzero(separated)]
    boundaries += ["The gate is a step."] * bool(step.any())
    undetermined = Pair(gate.held, family.held)
    if any(mask.any() for mask in _nested.arrays(undetermined)):
        boundaries.append("The rows do not determine some estimates.")
    held = Pair(step, separated | degenerate)
    reviewed = family.uncertainty, family.information
    return Diagnosis(findings, held, undetermined, boundaries, unreliable, *reviewed)


def _total(
    data: Dataset, model: Model, params: Pair, by_unit: bool, function: Callable[..., Any]
) -> Any:
    return data.reduce(partial(_with_responsibilities, model, params, by_unit, function))


def _with_responsibilities(
    model: Model, params: Pair, by_unit: bool, function: Callable[..., Any], block: Block
) -> Any:
    prepared = model.prepare(block)
    resp = model.posterior(params, prepared)[1] * block.units.weights
    return function(block.units, resp) if by_unit else function(block, prepared.by_row(resp))


def passed_over(candidates: list[Candidate], chosen: Candidate) -> Iterator[Finding]:
    """Say so if spikes, most often on one outlier, have cost the choice its better candidates."""

    def bic(candidate: Candidate) -> float:
        return candidate.scores["bic"] + 2 * candidate.best.verdict.excess

    spiked = [each for each in candidates if not each.best.verdict.sound]
    rivals = [each for each in spiked if bic(each) < bic(chosen) - DECISIVE]
    next_size = any(each.n_components == chosen.n_components + 1 for each in rivals)
    if not (next_size and chosen.best.verdict.sound):
        return
    rival = min(rivals, key=lambda each: each.n_components)
    sample, verdict = rival.sample, rival.best.verdict
    if sample.measures is None or len(sample.block) < 10 * sample.measures.exact_rows:
        return  # with so few rows for the parameters, spikes need no outlier
    spike = np.where(verdict.kinds >= Standing.THIN, verdict.rows, np.inf).argmin()
    row = sample.responsibilities(rival.best.run.params)[1][spike].argmax()
    schema, x = sample.model.family.schema_, sample.block.x[:, row]
    cells = [
        f"{schema.names[j]} = {x[j]:.6g}" for j in sample.model.columns if schema.levels[j] is None
    ]
    cells = cells if sample.block.y is None else [f"the target = {sample.block.y[row]:.6g}", *cells]
    yield Finding(
        "passed_over",
        "Fits with more components were left out because one of them collapsed, onto "
        f"{counted(round(verdict.rows[spike]), 'distinct row')}, as where "
        f"{listing(cells, most=4)}.",
        "That may hide real groups: look for outliers or repeated values, and fit again without "
        "them.",
        rows=[sample.block.position[row]],
    )


def at_the_top(candidates: list[Candidate], chosen: Candidate) -> Iterator[Finding]:
    sizes = {each.n_components for each in candidates}
    if len(sizes) > 1 and chosen.n_components == max(sizes):
        yield Finding(
            "largest_size",
            f"The best fit has {max(sizes)} components, the largest number tried, so more may fit "
            "better.",
            Text("Widen the range of ", Setting("n_components"), "."),
        )


def _narrow(sample: Sample, best: Finalist) -> Iterator[Finding]:
    if sample.measures is None:
        return
    spread = sample.model.family.spread(best.run.params.components)
    assert spread is not None
    for k, (kind, carried) in enumerate(zip(best.verdict.kinds, best.verdict.rows, strict=True)):
        rows = counted(round(carried), "distinct row")
        floored = (sample.measures.labels[j] for j in np.flatnonzero(spread.at_floor[k]))
        where = listing(floored, most=4)
        match kind:
            case Standing.EXACT:
                name, remedy = "exact", ""
                statement = (
                    f"fits {where} exactly on {rows}, so its variance is at the floor. "
                    "The size of the log-likelihood comes from that floor, not from the data."
                )
            case Standing.COLLAPSED:
                name = "collapsed"
                statement = (
                    f"has collapsed onto {rows}: its variance in {where} is at the floor, and the "
                    "log-likelihood means little."
                )
                remedy = (
                    "Look for outliers, repeated values or a column of categories, or use fewer "
                    "components."
                )
            case Standing.THIN | Standing.CLUMP:
                name, remedy = "spike", "Use fewer components, or a variance that they share."
                statement = f"has all but collapsed: it is a spike on {rows}, too few to trust."
            case Standing.SMALL:
                name, remedy = "small", ""
                statement = (
                    f"stands well apart, but has only {rows}, so its spread is a rough guess."
                )
            case _ if sample.complete and carried < 1.5 and len(best.shares) > 1:
                name, remedy = "single_row", "Look for an outlier, or use fewer components."
                statement = f"has collapsed onto {rows}."
            case _:
                continue
        yield Finding(name, f"Component {k} {statement}", remedy, component=k)


def _light(candidate: Candidate, is_survey: bool) -> Iterator[Finding]:
    weight = candidate.sample.objective.weight
    if weight >= min(len(candidate.sample.block) / 2, 2 * candidate.n_parameters):
        return
    if is_survey:
        yield Finding(
            "light_weights",
            f"The sampling weights are so unequal that the rows are worth only {weight:.3g} equal "
            "ones, too few for the standard errors to be trusted.",
            "Trim the largest weights, or use fewer components.",
        )
    else:
        yield Finding(
            "light_weights",
            f"The weights add up to only {weight:.3g}, and the criteria and standard errors take "
            "that for the number of rows.",
            Text("If they are sampling weights, give them as ", Setting("survey_weight"), "."),
        )


def _certain(separated: np.ndarray, step: np.ndarray) -> Iterator[Finding]:
    for k in np.flatnonzero(separated).tolist():
        yield Finding(
            "separated",
            f"Component {k} is separated: it predicts some of its rows with certainty, so its "
            "coefficients have no finite maximum. Their signs and ratios mean something, but not "
            "their size.",
            Text("A larger ", PENALTY, " tames them."),
            component=k,
        )
    if step.any():
        yield Finding(
            "step_gate",
            "The gate has become a step: it separates components with certainty, so its "
            "coefficients have no finite maximum. Where the step lies means something, but not "
            "how steep it is.",
            Text("A larger ", PENALTY, " softens it."),
        )


def _lone(candidate: Candidate, best: Finalist) -> Iterator[Finding]:
    # On a draw from the rows, starts that differ there may well agree on all of them.
    lone = best.origin.starts == 1 and candidate.n_starts > 1 and candidate.sample.complete
    others = (each for each in candidate.maxima if each is not best.origin and each.verdict.sound)
    lone &= all(
        each.run.value < best.run.value - AS_GOOD * candidate.sample.unit for each in others
    )
    if lone and best.verdict.sound:
        yield Finding(
            "lone_maximum",
            f"Only one of {candidate.n_starts} starts found the best maximum, so there may be a "
            "better one.",
            Text("Try another ", Setting("random_state"), ", or fewer components."),
        )


def _unfinished(best: Finalist) -> Finding | None:
    if best.run.converged or not best.verdict.sound:
        return None
    if best.run.stuck:
        return Finding(
            "not_converged",
            "The fit has not converged: it stopped because an update lowered the likelihood.",
        )
    return Finding(
        "not_converged",
        f"The fit has not converged after {counted(best.run.n_iter, 'update')}.",
        Text("Raise ", Setting("max_iter"), ", or use fewer components."),
    )
