"""What ``mixtura fit`` does with a fitted mixture and its rows: outcomes, and imputation."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from mixtura._text import counted
from mixtura.cli import console
from mixtura.cli.inputs import as_typed
from mixtura.cli.options import RunFlags
from mixtura.cli.streaming import FitSource
from mixtura.data.collection import is_dask
from mixtura.estimators.choice import doubt_about_codes
from mixtura.estimators.protocols import OwnModel
from mixtura.io.writing import is_typed, write_table

if TYPE_CHECKING:  # a fit that needs no analysis does not load any
    from mixtura.analysis.further import Further

DRAW, COUNT = "imputation", "cells_imputed"  # the columns that an imputed table gains


def check_outcomes(outcomes: Mapping[str, pd.Series]) -> None:
    """Before the fit."""
    for column in outcomes.values():
        from mixtura.analysis.outcomes import Outcome

        Outcome.of(column, len(column))
        console.note(*doubt_about_codes(as_typed(column.dropna()).to_frame()))


def analysed(
    model: OwnModel, X: Any, y: Any, outcomes: Mapping[str, Any], **vectors: Any
) -> "Further":
    from mixtura.analysis.further import Further

    return Further.of(model, X, y, outcomes, **vectors)


def write_imputed(
    model: Any, source: FitSource, X: Any, vectors: dict[str, Any], run: RunFlags
) -> None:
    """The whole table, once or for each draw, with the gaps of the model's columns filled."""
    assert run.impute is not None
    vectors = {name: each for name, each in vectors.items() if name != "labels"}
    filled = model.impute(X, run.draws, **vectors)
    table, n_cells = source.table, 0
    keeps_floats = source.is_streamed and is_typed(run.impute)  # a later chunk may have fractions

    def frames() -> Iterator[pd.DataFrame]:
        nonlocal n_cells
        for number, own in enumerate(filled if run.draws else [filled], 1):
            for whole, part in zip(_parts(source.frame), _parts(own), strict=True):
                counts = (whole[part.columns].isna().to_numpy() & part.notna().to_numpy()).sum(1)
                n_cells += int(counts.sum()) * (number == 1)
                frame = whole.assign(**{name: column.array for name, column in part.items()})
                frame = frame if keeps_floats else frame.apply(_without_decimals)
                yield frame.assign(**{DRAW: number} if run.draws else {}, **{COUNT: counts})

    write_table(frames(), run.impute, separator=table.separator, decimal=table.decimal)
    times = f", {counted(run.draws, 'time')}" if run.draws else ""
    console.note(f"Filled {counted(n_cells, 'gap')}{times}, and wrote the table to {run.impute}.")


def _parts(frame: Any) -> Iterator[pd.DataFrame]:
    return (part.compute() for part in frame.partitions) if is_dask(frame) else iter([frame])


def _without_decimals(column: pd.Series) -> pd.Series:
    """Gaps had made floats of whole numbers."""
    is_whole = column.dtype.kind == "f" and as_typed(column.dropna()).dtype.kind == "i"
    return column.astype("Int64") if is_whole else column
