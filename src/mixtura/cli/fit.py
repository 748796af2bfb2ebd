"""``mixtura fit``."""

from mixtura.cli import console, results
from mixtura.cli.inputs import read_inputs, rows_of_file
from mixtura.cli.models import build
from mixtura.cli.options import Parts, Reading, Run, Wanted


def fit_table(reading: Reading, parts: Parts, wanted: Wanted, run: Run, command: str) -> None:
    results.check_outputs({"--save": run.save, "--report": run.report}, [reading.table])
    inputs = read_inputs(reading, parts)
    with rows_of_file(inputs.source, inputs.place):
        model, vectors = build(wanted, inputs, run)
    try:
        with rows_of_file(inputs.source, inputs.place), results.findings_held():
            model.fit(inputs.X, inputs.y, **vectors)
    except ValueError as error:
        raise ValueError(f"{error} {console.hint(str(error), model)}".rstrip()) from error
    except (TypeError, LookupError, AttributeError, OverflowError) as error:
        if not wanted.settings:
            raise
        raise ValueError(f"A value of --set does not suit the model: {error}") from error
    if hasattr(model, "verbose"):
        model.verbose = False  # the progress was for this run, and is not to be saved
    model.origin_ = inputs.origin
    results.save(model, run.save)
    results.print_model(model, run.as_json)
    results.report(run.report, model, inputs, command, **vectors)
