"""The table by which a number of components is chosen: a row for each candidate."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.em.candidate import Candidate, criteria
from mixtura.em.selection import Selection

MOST_PATTERNS = 100_000
MOST_CELLS = 2**53  # that a float counts exactly


@dataclass(frozen=True)
class Patterns:
    """The distinct rows of some `columns`, each weighted by its count. They merge with ``+``."""

    columns: np.ndarray
    block: Block

    @classmethod
    def of(cls, columns: np.ndarray, block: Block) -> "Patterns":
        codes = np.zeros(len(block), np.int64)
        for x in block.x[columns]:
            own, values = pd.factorize(x)
            codes = codes * len(values) + own
        codes, distinct = pd.factorize(codes)
        examples = np.empty(len(distinct), np.intp)
        examples[codes] = np.arange(len(block))
        counts = np.bincount(codes, block.weights)
        return cls(columns, replace(block.take(examples), weight=counts))

    def __add__(self, other: "Patterns") -> "Patterns":
        return Patterns.of(self.columns, Block.join([self.block, other.block]))


def enumeration(selection: Selection, data: Dataset) -> pd.DataFrame:
    patterns = _patterns(selection.chosen, data)
    return pd.DataFrame(
        {
            "n_components": candidate.n_components,
            "log_likelihood": candidate.best.run.log_likelihood,
            "n_parameters": candidate.n_parameters,
            **candidate.scores,
            **_by_subjects(candidate, data),
            **_separation(candidate),
            **({} if patterns is None else _misfit(candidate, patterns)),
            "converged": candidate.best.run.converged,
            "collapsed": not candidate.best.verdict.sound,
            "dropped": candidate.dropped,
            "chosen": candidate is selection.chosen,
        }
        for candidate in selection.candidates
    )


def _by_subjects(candidate: Candidate, data: Dataset) -> dict[str, float]:
    """Papers on trajectories count subjects in BIC, not rows."""
    if candidate.sample.block.group is None:
        return {}
    fitted = candidate.best.run.log_likelihood, candidate.n_parameters
    return {"bic_subjects": criteria(*fitted, data.totals.n_units, 0)["bic"]}


def _separation(candidate: Candidate) -> dict[str, float]:
    """Relative entropy is 1 where every unit's class is certain. One class has none."""
    best = candidate.best
    noise = candidate.sample.model.family.noise_weight(best.run.params.components)
    n_classes = candidate.n_components + bool(noise)
    return {
        "entropy": 1 - best.entropy / np.log(n_classes) if n_classes > 1 else np.nan,
        "smallest": best.shares.min() * (1 - noise),
    }


def _patterns(chosen: Candidate, data: Dataset) -> Block | None:
    """Where the rows are complete, independent draws from one table of cells."""
    model, block, totals = chosen.sample.model, chosen.sample.block, data.totals
    columns = model.family.columns_
    alike = block.vectors.keys() <= {"weight"} and model.covariates is None
    complete = (totals.x.weight[columns] > totals.weight * (1 - 1e-12)).all()
    if not (model.family.discrete and alike and complete):
        return None
    cells = model.family.capacity(block)
    if cells >= MOST_CELLS or min(cells, totals.n_rows) > MOST_PATTERNS:
        return None
    return data.reduce(partial(Patterns.of, columns)).block


def _misfit(candidate: Candidate, patterns: Block) -> dict[str, float]:
    """Against the saturated model. χ² sums over the empty cells too, without visiting them."""
    model, counts = candidate.sample.model, patterns.weights
    log_chances = model.posterior(candidate.best.run.params, model.prepare(patterns))[0]
    log_ratios = np.log(counts / counts.sum()) - log_chances
    with np.errstate(over="ignore"):
        return {
            "g_squared": max(2 * counts @ log_ratios, 0.0),
            "chi_squared": max(counts @ np.expm1(log_ratios), 0.0),
            "residual_df": round(model.family.capacity(patterns)) - candidate.n_parameters,
        }
