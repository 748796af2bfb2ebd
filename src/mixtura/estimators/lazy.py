"""Decorators that let a fitted estimator's methods take a Dask collection as X.

The method itself is called on each partition, so it needs to know nothing of them.
"""

import copy
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial, reduce, wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin, TransformerMixin, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from mixtura import _nested
from mixtura._random import generator
from mixtura._threads import Workers, thread_count
from mixtura.data.checks import as_labels, as_numbers, as_weights, check_order
from mixtura.data.collection import is_dask
from mixtura.data.dataset import Moments
from mixtura.data.levels import Unseen, hushed
from mixtura.data.vectors import VECTORS
from mixtura.estimators.inputs import known_values
from mixtura.estimators.protocols import OwnModel, supports

if TYPE_CHECKING:
    from mixtura.data.partitioned.pieces import TablePiece

Method = TypeVar("Method", bound=Callable[..., Any])


@dataclass(frozen=True)
class PendingCall:
    """A method with its estimator and settings, waiting for rows."""

    method: Callable[..., Any]
    estimator: Any
    settings: dict[str, Any]

    def __call__(self, piece: "TablePiece") -> Any:
        settings = self.settings
        if "random_state" in settings:  # or else every partition would draw the same numbers
            seed = [settings["random_state"], piece.position[0]]
            settings = settings | {"random_state": np.random.default_rng(seed)}
        with _hushed_for(self.estimator):
            return self.method(self.estimator, piece.X, **piece.vectors, **settings)


def _on_partitions(
    run: Callable[[PendingCall, Any, dict[str, Any], int], Any],
) -> Callable[[Method], Method]:
    """A decorator that hands ``method(estimator, X, ...)`` to `run` if X is a Dask collection."""

    def decorate(method: Method) -> Method:
        signature = inspect.signature(method)
        first = next(names := iter(signature.parameters))
        positional = list(names)

        @wraps(method)
        def either(*args: Any, **kwargs: Any) -> Any:
            if not is_dask(args[1] if len(args) > 1 else kwargs.get("X")):
                if len(args) + len(kwargs) > 2:
                    check_order(**dict(zip(positional, args[1:], strict=False)) | kwargs)
                return method(*args, **kwargs)
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            given = dict(bound.arguments)
            given |= given.pop("vectors", {})
            estimator, X = given.pop(first), given.pop("X")
            check_is_fitted(estimator)
            threads = thread_count(getattr(estimator, "n_jobs", None))
            _unseen_in(estimator, X, threads).warn()
            vectors = {name: given.pop(name) for name in ("y", *VECTORS) if name in given}
            return run(PendingCall(either, _on_one_thread(estimator), given), X, vectors, threads)

        return cast(Method, either)

    return decorate


def _unseen_in(estimator: Any, X: Any, threads: int) -> Unseen:
    """Found before anything is computed, since no partition can speak for the others."""
    from mixtura.data.partitioned.rows import unseen_in

    if not supports(estimator, OwnModel):
        return Unseen()
    return unseen_in(X, estimator.schema_, known_values(estimator), threads)


def _hushed_for(estimator: Any) -> AbstractContextManager[None]:
    """`_unseen_in` cannot see into a pipeline, so there each partition does speak."""
    return hushed() if supports(estimator, OwnModel) else nullcontext()


def _on_one_thread(estimator: Any) -> Any:
    """A copy, which a later fit of the original leaves alone."""
    alone = copy.copy(estimator)
    if "n_jobs" in vars(alone):
        alone.n_jobs = 1
    if vars(alone).get("estimator_") is not None:
        alone.estimator_ = _on_one_thread(alone.estimator_)
    return alone


def _by_row(call: PendingCall, X: Any, vectors: dict[str, Any], threads: int) -> Any:
    from mixtura.data.partitioned.apply import by_row, first_row
    from mixtura.data.partitioned.order import check_fixed_order
    from mixtura.data.partitioned.pieces import TablePieces

    made_up = _made_up_row(call.estimator, X, vectors)
    table = TablePieces.of(X, vectors, threads)
    remedy = "Predictions would not line up with them, so persist() the frame first."
    check_fixed_order(X, table.parts.graph, "X", remedy)
    if "random_state" in call.settings:
        given = call.settings["random_state"]
        rng = generator(call.estimator.random_state if given is None else given)
        call, table = replace(call, settings={"random_state": rng.integers(2**62)}), table.counted()
    try:
        like = call(made_up)
    except ValueError:  # a real row will do, or else show what is really wrong
        with (row := first_row(table)).working():
            like = call(row)
    grouped = vectors.get("groups") is not None
    return by_row(call, table, _nested.each(np.asarray, like), grouped=grouped)


def _made_up_row(estimator: Any, X: Any, vectors: dict[str, Any]) -> "TablePiece":
    """Its result tells the shape and type of a prediction, with no partition read."""
    from mixtura.data.partitioned.pieces import TablePiece, is_per_row, zeros_like

    row = zeros_like(X)
    levels = estimator.schema_.levels if supports(estimator, OwnModel) else ()
    if get_tags(estimator).input_tags.allow_nan:
        row = row * np.nan
    elif any(levels) and len(levels) == row.shape[1]:
        cells = np.array([[0.0 if own is None else own[0] for own in levels]], dtype=object)
        row = pd.DataFrame(cells, columns=row.columns) if isinstance(row, pd.DataFrame) else cells
    ones = {role: np.ones(1) if is_per_row(v) else v for role, v in vectors.items()}
    if is_classifier(estimator) and vectors.get("y") is not None:
        ones["y"] = estimator.classes_[:1]
    return TablePiece(row, ones, range(1))


def _gather(
    function: Callable[["TablePiece"], Any], X: Any, vectors: dict[str, Any], threads: int
) -> Any:
    from mixtura.data.partitioned.apply import gathered

    return reduce(_nested.add, gathered(function, X, vectors, threads))


def _mean(call: PendingCall, X: Any, vectors: dict[str, Any], threads: int) -> float:
    total, weight = _gather(partial(_weighted, call), X, vectors, threads)
    return float(total / weight)


def _weighted(call: PendingCall, piece: "TablePiece") -> tuple[float, float]:
    weight = piece.weights.sum()
    return call(piece) * weight, weight


def _r2(call: PendingCall, X: Any, vectors: dict[str, Any], threads: int) -> float:
    residual, y = _gather(partial(_squares, call.estimator), X, vectors, threads)
    if not y.varies[0]:
        return float(residual == 0)  # as in scikit-learn
    return float(1 - residual / y.scatter[0])


def _squares(estimator: Any, piece: "TablePiece") -> tuple[float, Moments]:
    others = {role: v for role, v in piece.vectors.items() if role not in ("y", "sample_weight")}
    y, weights = as_numbers(piece.vectors["y"], len(piece), "y"), piece.weights
    with _hushed_for(estimator):
        residual = weights @ (y - estimator.predict(piece.X, **others)) ** 2
    return residual, Moments.of(y[None, weights > 0], weights[weights > 0], lambda _: "y")


lazy = _on_partitions(_by_row)  # for arrays with a row for each row: they come back as Dask arrays
summed = _on_partitions(_gather)  # for sums over the rows
averaged = _on_partitions(_mean)  # for weighted means over the rows


@_on_partitions(_r2)
def r_squared(estimator: Any, X: Any, y: Any, sample_weight: Any, **vectors: Any) -> float:
    from sklearn.metrics import r2_score  # slow to import, and a fit has no need of it

    predicted = estimator.predict(X, **vectors)
    y, weights = as_numbers(y, len(predicted), "y"), as_weights(sample_weight, len(predicted))
    return float(r2_score(y, predicted, sample_weight=weights))


@averaged
def accuracy(estimator: Any, X: Any, y: Any, sample_weight: Any, **vectors: Any) -> float:
    from sklearn.metrics import accuracy_score

    predicted = estimator.predict(X, **vectors)
    y, weights = as_labels(y, len(predicted), "y"), as_weights(sample_weight, len(predicted))
    return float(accuracy_score(y, predicted, sample_weight=weights))


class LazyClassifier(ClassifierMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        return accuracy(self, X, y, sample_weight)


class LazyRegressor(RegressorMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the variance of `y` that the predictions explain."""
        return r_squared(self, X, y, sample_weight)


class LazyTransformer(TransformerMixin):
    """With ``set_output``, scikit-learn would compute a Dask array whole to make a frame of it."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "transform" in vars(cls):
            cls.transform = _framed_lazily(cls.transform)
        cls.fit_transform = _fit_transform


def _fit_transform(self: Any, X: Any, y: Any = None, **params: Any) -> Any:
    """Fit, and transform the same rows."""
    return self.fit(X, y, **params).transform(X)


def _framed_lazily(framed: Any) -> Any:
    bare = framed.__wrapped__

    @wraps(framed)
    def transform(self: Any, X: Any) -> Any:
        if not is_dask(X):
            return framed(self, X)
        check_is_fitted(self)
        if isinstance(framed(self, _made_up_row(self, X, {}).X), np.ndarray):
            return bare(self, X)
        import dask.dataframe as dd

        names = self.get_feature_names_out()
        if not isinstance(X, dd.DataFrame):
            return dd.from_dask_array(bare(self, X), names)
        _unseen_in(self, X, thread_count(self.n_jobs)).warn()
        frame = partial(_frame, _on_one_thread(self), names)
        meta = pd.DataFrame(columns=names, dtype=float)
        return X.map_partitions(frame, meta=meta, enforce_metadata=False)

    return transform


def _frame(estimator: Any, names: np.ndarray, X: pd.DataFrame) -> pd.DataFrame:
    with Workers(1), hushed():
        values = np.asarray(estimator.transform(X)) if len(X) else None
    return pd.DataFrame(values, X.index, names, dtype=float)
