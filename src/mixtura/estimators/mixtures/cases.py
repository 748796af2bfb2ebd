"""A fitted mixture beside some rows, for analyses that come down to sums over them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from mixtura import _nested
from mixtura._threads import Workers, thread_count
from mixtura.data.block import Block, naming_rows
from mixtura.data.collection import is_dask
from mixtura.data.levels import hushed
from mixtura.data.rows import Rows
from mixtura.data.survey import SURVEY, check_groups, weighted
from mixtura.em.fit import Fit, informative
from mixtura.em.influence import root_from_scores
from mixtura.em.model import Model
from mixtura.em.uncertainty import MOST_PARAMETERS
from mixtura.estimators.mixtures.base import BaseMixture
from mixtura.findings import Setting, Text

if TYPE_CHECKING:
    from mixtura.data.partitioned.pieces import TablePiece

OnBlock = Callable[..., Any]

UNRELIABLE = ("unidentified", "coincident", "empty", "not_converged")
ROWS_PER_PARAMETER = 10  # from which the information in the fitted rows can be estimated


@dataclass(frozen=True)
class Cases:
    mixture: BaseMixture
    X: Any
    vectors: dict[str, Any]  # y too, where the mixture has one

    def __post_init__(self) -> None:
        check_is_fitted(self.mixture)

    @property
    def fit(self) -> Fit:
        return self.mixture.fit_

    def require_survey(self) -> None:
        if SURVEY in self.fit.vectors and SURVEY not in self.vectors:
            raise ValueError(f"The model was fitted with {SURVEY}, so pass {SURVEY}= here too.")

    @cached_property
    def _rows(self) -> Rows:
        return self.mixture._rows(self.X, **{"y": None} | self.vectors)

    def total(self, function: OnBlock, beside: np.ndarray | None = None) -> Any:
        """One pass: the sum of `function` over the blocks. It also gets their part of `beside`."""
        if not is_dask(self.X):
            with Workers(self.mixture.n_jobs) as workers:
                return _total(self.mixture, self._rows, function, beside, workers)
        from mixtura.data.partitioned.apply import gathered

        vectors, threads = self.vectors | {"beside": beside}, thread_count(self.mixture.n_jobs)
        sums = gathered(partial(_of_piece, self.mixture, function), self.X, vectors, threads)
        return reduce(_nested.add, sums)

    def root(self, purpose: str) -> np.ndarray:
        """A root (entries, rank) of the covariance of the estimates.

        Where the fit kept none, it is estimated from these rows, for as many as were fitted.
        """
        fit, count = self.fit, self.mixture.n_parameters_
        for finding in (each for each in fit.findings if each.kind in UNRELIABLE):
            raise ValueError(Text(f"{purpose} must allow for the errors of the fit. ", finding))
        if fit.root is not None:
            return fit.root
        if count > MOST_PARAMETERS:
            raise ValueError(
                f"{purpose} must allow for the errors of the fit, but it has {count:,} "
                f"parameters, and the limit for errors is {MOST_PARAMETERS:,}."
            )
        self.require_survey()
        n_rows, weight = self.total(partial(_size, fit.model))
        if n_rows < min(fit.n_rows, ROWS_PER_PARAMETER * count):
            raise ValueError(
                Text(
                    f"{purpose} must allow for the errors of the fit, which it has not kept, and "
                    f"{n_rows:,} rows are too few to tell them. Pass the rows that were fitted, or "
                    "fit again with ",
                    Setting("standard_errors", True),
                    ".",
                )
            )
        is_survey = SURVEY in self.vectors
        root = root_from_scores(fit.model, fit.params, self.total, is_survey=is_survey)
        return root * np.sqrt(n_rows / fit.n_rows if is_survey else weight / fit.weight)


def _size(model: Model, block: Block) -> tuple[int, float]:
    counted = informative(model, block)
    return int(counted.sum()), float(block.weights @ counted)


def _total(
    mixture: BaseMixture, rows: Rows, function: OnBlock, beside: np.ndarray | None, workers: Workers
) -> Any:
    def task(block: Block) -> Any:
        check_groups(block)
        others = () if beside is None else (beside[block.position],)
        return mixture._checked(lambda own: function(own, *others), weighted(1, block))

    return rows.source(workers, mixture.n_components_).reduce([naming_rows(task)])[0]


def _of_piece(mixture: BaseMixture, function: OnBlock, piece: "TablePiece") -> Any:
    vectors = dict(piece.vectors)
    beside = vectors.pop("beside")
    with hushed(), Workers(1) as workers:
        rows = Cases(mixture, piece.X, vectors)._rows
        return _total(
            mixture, rows, function, None if beside is None else np.asarray(beside), workers
        )
