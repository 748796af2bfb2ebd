"""From the scatter of the folds to a penalty, and what is suspect in that fit."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial, reduce
from itertools import accumulate
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixtura._text import counted, listing, sentence
from mixtura._threads import Workers
from mixtura.data.checks import check_choice, check_number
from mixtura.data.source import Source
from mixtura.families.design import Design
from mixtura.families.linalg import RESOLVABLE
from mixtura.findings import Finding, Setting, Text
from mixtura.ridge.folds import FoldOf
from mixtura.ridge.gaps import Trend, placed, rows_with_gaps
from mixtura.ridge.scatter import RootScatter, check_size, gather
from mixtura.ridge.spectrum import Spectrum

FEW_DEGREES = 5  # with fewer, the noise may well be half or twice its estimate
GIVE_NOISE = Text("Give ", Setting("noise_variance"), " if you know it")


class Gathered(NamedTuple):
    """All that the ridge keeps of its rows."""

    design: Design
    folds: list[RootScatter]
    known: RootScatter | None  # where there were gaps: all rows, weighted by what they tell
    n_gaps: np.ndarray
    n_rows: int


@dataclass(repr=False, eq=False)
class RidgeSolver:
    """The settings that `BayesianRidge` documents, and the posterior that they ask for."""

    penalty: float | str = "evidence"
    noise_variance: float | None = None
    standardize: bool = True
    fit_intercept: bool = True
    cv: Any = 10
    _: KW_ONLY
    penalties: Sequence[float] | np.ndarray | None = None
    n_jobs: int | None = None

    def _check_settings(self) -> None:
        if isinstance(self.penalty, str):
            check_choice("penalty", self.penalty, ("evidence", "cv"))
        else:
            check_number("penalty", self.penalty, 0)
        if self.noise_variance is not None:
            check_number("noise_variance", self.noise_variance, 1e-300)
        for name in ("standardize", "fit_intercept"):
            check_choice(name, getattr(self, name), (True, False))
        if self.penalties is not None:
            if np.ndim(self.penalties) != 1 or not len(self.penalties):
                raise ValueError(f"penalties must be a list of numbers, not {self.penalties!r}.")
            for penalty in self.penalties:
                check_number("Each of penalties", penalty, 1e-300)

    def _gather(
        self,
        blocks: Source,
        design: Design,
        n_new: int,
        folding: tuple[int, FoldOf | None],
        before: Gathered | None,
    ) -> Gathered:
        """The scatter of `n_new` rows, added to that of any batches `before`."""
        n_rows = n_new + (before.n_rows if before else 0)
        check_size(n_rows, len(design), folding[0])
        folds, has_gaps = gather(blocks, design, n_new, *folding)
        known, n_gaps = None, np.zeros(len(design.schema), np.intp)
        if before:
            earlier = [fold.widened(before.design, design) for fold in before.folds]
            if before.known:
                parts = [before.known.widened(before.design, design), *earlier]
                empty = before.n_gaps == before.n_rows
                known, *earlier = (placed(each, design, empty, blocks) for each in parts)
                known = sum(folds, known)
            folds, n_gaps = list(map(add, earlier, folds)), before.n_gaps
        if has_gaps:
            others, line_of = reduce(add, folds), partial(self._line, design)
            added = rows_with_gaps(blocks, design, others, n_rows, folding, line_of)
            folds = list(map(add, folds, added.folds))
            known, n_gaps = (known or others) + added.known, n_gaps + added.n_gaps
        return Gathered(design, folds, known, n_gaps, n_rows)

    def _solve(
        self, design: Design, folds: list[RootScatter], workers: Workers
    ) -> tuple[Spectrum, float, pd.DataFrame]:
        """The decomposition of all the rows, the penalty, and the curves behind it."""
        spectrum = self._decompose(design, reduce(add, folds))
        penalty = self._penalty_for(spectrum)
        if not penalty and spectrum.deficient:
            raise ValueError(
                "With penalty=0 the rows must determine every coefficient, but some terms follow "
                "from others, as the levels of a category do. Use a positive penalty."
            )
        grid = spectrum.grid(penalty) if self.penalties is None else np.unique(self.penalties) * 1.0
        curves = {
            "penalty": grid,
            "log_evidence": spectrum.log_evidence(grid, self.noise_variance),
            "effective_terms": spectrum.effective_terms(grid),
        }
        if len(filled := [fold for fold in folds if fold.weight]) > 1:
            errors = self._fold_errors(design, filled, grid, workers)
            curves["cv_mse"] = errors.mean(axis=0)
            unit = errors.max() or 1  # the squares of squared errors could overflow
            curves["cv_std_error"] = unit * (errors / unit).std(axis=0, ddof=1) / len(errors) ** 0.5
            penalty = grid[curves["cv_mse"].argmin()]
        elif isinstance(self.penalty, str) and self.penalties is not None:
            penalty = grid[curves["log_evidence"].argmax()]
        return spectrum, float(penalty), pd.DataFrame(curves)

    def _line(self, design: Design, scatter: RootScatter) -> Trend:
        """The fit by which gaps are judged. Folds have no say in it."""
        spectrum = self._decompose(design, scatter)
        coef = spectrum.coef(penalty := self._penalty_for(spectrum))
        variance = spectrum.residual_noise(penalty, self.noise_variance)[0]
        return Trend(float(spectrum.intercept(coef)), coef, variance)

    def _penalty_for(self, spectrum: Spectrum) -> float:
        """That which was given, or else the one of most evidence."""
        if isinstance(self.penalty, str):
            return spectrum.best_penalty(self.noise_variance)
        return float(self.penalty)

    def _decompose(self, design: Design, scatter: RootScatter) -> Spectrum:
        return Spectrum.of(
            scatter, design, standardize=bool(self.standardize), centred=bool(self.fit_intercept)
        )

    def _fold_errors(
        self, design: Design, folds: list[RootScatter], penalties: np.ndarray, workers: Workers
    ) -> np.ndarray:
        """Each fold's mean squared error (folds, penalties), under a fit to the others."""
        nothing = RootScatter.empty(len(folds[0].mean))
        before = list(accumulate(folds[:-1], initial=nothing))
        after = list(accumulate(folds[:0:-1], initial=nothing))[::-1]

        def error(k: int) -> np.ndarray:
            spectrum = self._decompose(design, before[k] + after[k])
            root = folds[k].about(spectrum.center)
            residuals = root[:, -1] - spectrum.coef(penalties) @ root[:, :-1].T
            return (residuals**2).sum(axis=1) / folds[k].weight

        return np.array(workers.map(error, range(len(folds))))

    def _findings(
        self, design: Design, spectrum: Spectrum, penalty: float, n_rows: int
    ) -> Iterator[Finding]:
        if constant := np.unique(design.column[spectrum.gain == 0]).tolist():
            names = sentence(listing(map(design.schema.label, constant)))
            rest = "is constant, so it is" if len(constant) == 1 else "are constant, so they are"
            column = design.schema.names[constant[0]]
            yield Finding("constant", f"{names} {rest} left out.", column=column)
        if spectrum.weight < n_rows / 2:
            yield Finding(
                "weights",
                f"Weights count rows, and these make {counted(n_rows, 'row')} count as "
                f"{spectrum.weight:.4g}.",
                "If they are only relative, scale them to a mean of 1.",
            )
        if not spectrum.total:
            yield Finding("constant", "The target is constant, so there is nothing to explain.")
            return
        effective = spectrum.effective_terms(penalty)
        dof = spectrum.residual_noise(penalty, self.noise_variance)[1]
        exact = spectrum.residual <= RESOLVABLE * spectrum.total and spectrum.rank - effective < 0.5
        # As many terms as rows fit any target, and the prior then keeps the intervals wide.
        if (
            self.noise_variance is None
            and exact
            and spectrum.rank < spectrum.weight - spectrum.centred
        ):
            yield Finding(
                "exact_fit",
                "The fit passes through every row, so the noise is taken to be nearly 0 and "
                "intervals may be too narrow.",
                Text(GIVE_NOISE, ", and check that no column was made from the target."),
            )
        elif dof < FEW_DEGREES:
            yield Finding(
                "few_rows",
                f"The noise is estimated from only {dof:.1f} degrees of freedom, so "
                "intervals are wide and rough.",
                Text(GIVE_NOISE, ", or add rows."),
            )
        if not (isinstance(self.penalty, str) and spectrum.rank):
            return
        if self.penalties is not None and penalty in (min(self.penalties), max(self.penalties)):
            yield Finding(
                "at_limit",
                f"The best penalty, {penalty:.4g}, is at an end of those given, so a better one "
                "may lie beyond them.",
            )
        elif effective < 0.02:
            yield Finding(
                "no_effect",
                "No linear effect of the columns stands out from the noise, so the coefficients "
                "and their intervals are shrunk to nearly 0.",
            )
