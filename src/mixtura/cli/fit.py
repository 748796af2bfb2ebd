"""``mixtura fit``."""

import shlex
from typing import Any

import pandas as pd

from mixtura._text import counted, listing
from mixtura.cli import console, results
from mixtura.cli.inputs import Inputs, rows_of_file
from mixtura.cli.models import build
from mixtura.cli.options import Parts, Reading, Run, Wanted
from mixtura.cli.outputs import check_outputs
from mixtura.cli.streaming import opened


def fit_table(
    reading: Reading, parts: Parts, wanted: Wanted, run: Run, scheduler: str | None, command: str
) -> None:
    check_outputs({"--save": run.save, "--report": run.report}, [reading.table], force=run.force)
    with opened(reading, parts, wanted, scheduler) as (sample, inputs):
        with rows_of_file(sample.source, sample.place):
            model, vectors = build(wanted, sample, run)
        _fit(model, inputs, vectors | inputs.vectors, wanted)
    if hasattr(model, "verbose"):
        model.verbose = False  # the progress was for this run, and is not to be saved
    model.origin_ = inputs.origin
    results.save(model, run.save)
    results.print_model(model, run.as_json)
    results.report(run.report, model, sample, command, **vectors)


def _fit(model: Any, inputs: Inputs, vectors: dict[str, Any], wanted: Wanted) -> None:
    try:
        with rows_of_file(inputs.source, inputs.place), results.findings_held():
            model.fit(inputs.X, inputs.y, **vectors)
    except ValueError as error:
        raise ValueError(console.with_flags(str(error), model) + _gaps(error, inputs)) from error
    except (TypeError, LookupError, AttributeError, OverflowError) as error:
        if not wanted.settings:
            raise
        raise ValueError(f"A value of --set does not suit the model: {error}") from error


def _gaps(error: ValueError, inputs: Inputs) -> str:
    """All the gaps at once, where the model has refused the first."""
    if not isinstance(inputs.X, pd.DataFrame) or inputs.y is None:
        return ""
    gaps = inputs.X.isna()
    names = list(gaps.columns[gaps.any()])
    if not any(f"{name!r} has no value in" in str(error) for name in names):
        return ""
    return (
        f" In all, there are gaps in {counted(gaps.any(axis=1).sum(), 'row')} of {len(gaps):,}, "
        f"in {listing(map(repr, names))}. To keep every row, add --exclude "
        f"{shlex.quote(','.join(names))}, or use --model bagging, which takes gaps."
    )
