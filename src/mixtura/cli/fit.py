"""``mixtura fit``."""

from typing import Any

from mixtura.cli import console, results
from mixtura.cli.inputs import Inputs, rows_of_file
from mixtura.cli.models import build
from mixtura.cli.options import Parts, Reading, Run, Wanted
from mixtura.cli.streaming import opened


def fit_table(
    reading: Reading, parts: Parts, wanted: Wanted, run: Run, scheduler: str | None, command: str
) -> None:
    results.check_outputs({"--save": run.save, "--report": run.report}, [reading.table])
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
        raise ValueError(f"{error} {console.hint(str(error), model)}".rstrip()) from error
    except (TypeError, LookupError, AttributeError, OverflowError) as error:
        if not wanted.settings:
            raise
        raise ValueError(f"A value of --set does not suit the model: {error}") from error
