"""What is suspect about a fit, in the user's terms."""

from typing import NamedTuple

import numpy as np

from mixtura import _nested
from mixtura._text import counted, listing
from mixtura.em.candidate import Candidate, Finalist
from mixtura.em.model import Pair
from mixtura.em.search_rows import Sample
from mixtura.em.spikes import Kind

DECISIVE = 10  # a difference of BIC
COINCIDENT = 1e-3  # between standardised parameters


class Diagnosis(NamedTuple):
    findings: list[str]
    held: Pair  # the components (K,) of the gate and of the family that lie on a boundary
    boundaries: list[str]  # why those have no standard errors
    unreliable: str  # why nothing has, if so


def diagnose(candidate: Candidate, best: Finalist) -> Diagnosis:
    """`best` is the candidate's, with its components in their final order."""
    sample, params, kinds = candidate.sample, best.run.params, best.verdict.kinds
    model, block = sample.model, sample.block
    resp, by_row = _responsibilities(sample, params)
    separated = model.family.separated(params.components, block, by_row)
    step = model.gate.separated(params.gate, block.units, resp)
    degenerate = (kinds != Kind.SOUND) & (kinds != Kind.SMALL)

    findings = [*model.family.notes_, *model.gate.notes_, *_narrow(sample, best)]
    if (weight := sample.objective.weight) < min(len(block) / 2, 2 * candidate.n_parameters):
        findings.append(
            f"The weights add up to only {weight:.3g}, and the criteria and standard errors take "
            "that for the number of rows. If the weights are only relative, scale them to a mean "
            "of 1."
        )
    boundaries = [
        f"Component {k} has next to no variance, or too few rows."
        for k in np.flatnonzero(degenerate)
    ]
    for k in np.flatnonzero(separated):
        findings.append(
            f"Component {k} is separated: it predicts some of its rows with certainty, so its "
            "coefficients have no finite maximum. Their signs and ratios mean something, but not "
            "their size. A larger penalty tames them."
        )
        boundaries.append(f"Component {k} is separated.")
    if step.any():
        findings.append(
            "The gate has become a step: it separates components with certainty, so its "
            "coefficients have no finite maximum. Where the step lies means something, but not "
            "how steep it is. A larger penalty softens it."
        )
        boundaries.append("The gate is a step.")

    unreliable = _unidentified(candidate, best) or _unfinished(best)
    findings += [unreliable] if unreliable else []
    # On a draw from the rows, starts that differ there may well agree on all of them.
    lone = best.origin.starts == 1 and candidate.n_starts > 1 and sample.complete
    if lone and best.verdict.sound:
        findings.append(
            f"Only one of {candidate.n_starts} starts found the best maximum, so there may be a "
            "better one. Try another random_state, or fewer components."
        )
    return Diagnosis(findings, Pair(step, separated | degenerate), boundaries, unreliable)


def passed_over(candidates: list[Candidate], chosen: Candidate) -> list[str]:
    """Say so if spikes, most often on one outlier, have cost the choice its better candidates."""

    def bic(candidate: Candidate) -> float:
        return candidate.scores["bic"] + 2 * candidate.best.verdict.excess

    spiked = [each for each in candidates if not each.best.verdict.sound]
    rivals = [each for each in spiked if bic(each) < bic(chosen) - DECISIVE]
    next_size = any(each.n_components == chosen.n_components + 1 for each in rivals)
    if not (next_size and chosen.best.verdict.sound):
        return []
    rival = min(rivals, key=lambda each: each.n_components)
    sample, verdict = rival.sample, rival.best.verdict
    if sample.measures is None or len(sample.block) < 10 * sample.measures.exact_rows:
        return []  # with so few rows for the parameters, spikes need no outlier
    spike = np.where(verdict.kinds >= Kind.THIN, verdict.rows, np.inf).argmin()
    row = _responsibilities(sample, rival.best.run.params)[1][spike].argmax()
    schema, x = sample.model.family.schema_, sample.block.x[:, row]
    cells = [
        f"{schema.names[j]} = {x[j]:.6g}" for j in sample.model.columns if schema.levels[j] is None
    ]
    cells = cells if sample.block.y is None else [f"the target = {sample.block.y[row]:.6g}", *cells]
    return [
        "Fits with more components were left out because one of them collapsed, onto "
        f"{counted(round(verdict.rows[spike]), 'distinct row')}, as where "
        f"{listing(cells, most=4)}. That may hide real groups: look for outliers or repeated "
        "values, and fit again without them."
    ]


def _responsibilities(sample: Sample, params: Pair) -> tuple[np.ndarray, np.ndarray]:
    """Weighted, by unit and by row."""
    parts = [sample.model.posterior(params, part.block)[1] for part in sample.parts.items]
    resp, block = np.hstack(parts) * sample.weights, sample.block
    return resp, resp if block.groups is None else block.groups.spread(resp) * block.weight


def _narrow(sample: Sample, best: Finalist) -> list[str]:
    findings = []
    for k, (kind, carried) in enumerate(zip(best.verdict.kinds, best.verdict.rows, strict=True)):
        rows = counted(round(carried), "distinct row")
        if kind in (Kind.EXACT, Kind.COLLAPSED):
            spread = sample.model.family.spread(best.run.params.components)
            assert spread is not None
            assert sample.measures is not None
            where = listing(
                (sample.measures.labels[j] for j in np.flatnonzero(spread.at_floor[k])), most=4
            )
        match kind:
            case Kind.EXACT:
                finding = (
                    f"fits {where} exactly on {rows}, so its variance is at the floor. "
                    "The size of the log-likelihood comes from that floor, not from the data."
                )
            case Kind.COLLAPSED:
                finding = (
                    f"has collapsed onto {rows}: its variance in {where} is at the floor, and the "
                    "log-likelihood means little. Look for outliers, repeated values or a column "
                    "of categories, or use fewer components."
                )
            case Kind.THIN | Kind.CLUMP:
                finding = (
                    f"has all but collapsed: it is a spike on {rows}, too few to trust. "
                    "Use fewer components, or a variance that they share."
                )
            case Kind.SMALL:
                finding = f"stands well apart, but has only {rows}, so its spread is a rough guess."
            case _ if (
                sample.measures is not None
                and sample.complete
                and carried < 1.5
                and len(best.shares) > 1
            ):
                finding = (
                    f"has collapsed onto {rows}. Look for an outlier, or use fewer components."
                )
            case _:
                continue
        findings.append(f"Component {k} {finding}")
    return findings


def _unidentified(candidate: Candidate, best: Finalist) -> str:
    sample, n_components = candidate.sample, candidate.n_components
    if n_components == 1:
        return ""
    if candidate.n_parameters > (capacity := sample.model.family.capacity(sample.block)):
        return (
            f"This model cannot be identified: it has {candidate.n_parameters} parameters, and "
            f"such rows can determine at most {capacity:.0f}. Many other estimates fit just as "
            "well. Use fewer components, or more trials or columns."
        )
    if (empty := best.shares * sample.objective.weight < 0.01 * sample.unit).any():
        return f"Component {empty.argmax()} is empty. Use fewer components."
    values = _nested.flatten(best.run.params.components)
    for k in range(1, n_components):
        same = (
            np.abs(values[:k] - values[k]) <= COINCIDENT * np.maximum(np.abs(values[k]), 0.01)
        ).all(axis=1)
        if same.any():
            pair = f"Components {same.argmax()} and {k}"
            return f"{pair} coincide, so their weights cannot be identified. Use fewer components."
    return ""


def _unfinished(best: Finalist) -> str:
    if best.run.converged or not best.verdict.sound:
        return ""
    if best.run.stuck:
        return "The fit has not converged: it stopped because an update lowered the likelihood."
    updates = counted(best.run.n_iter, "update")
    return f"The fit has not converged after {updates}. Raise max_iter, or use fewer components."
