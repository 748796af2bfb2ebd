"""``mixtura fit``."""

from mixtura.cli import console, results
from mixtura.cli.models import build, set_for_run
from mixtura.cli.options import ModelFlags, Parts, Reading, RunFlags
from mixtura.cli.outputs import check_outputs
from mixtura.cli.streaming import opened
from mixtura.estimators.choice import doubt_about_codes
from mixtura.estimators.protocols import Linear, Model, holds_out, require, supports
from mixtura.io.origin import remember


def fit_table(
    reading: Reading,
    parts: Parts,
    flags: ModelFlags,
    run: RunFlags,
    scheduler: str | None,
    command: str,
) -> None:
    check_outputs({"--save": run.save, "--report": run.report}, [reading.table], force=run.force)
    with opened(reading, parts, flags, scheduler) as (sample, inputs):
        with console.rows_of_file(sample.source, sample.place):
            estimator, vectors = build(flags, sample if flags.model else sample.pooled(), run)
        unit, said = sample.subjects() if holds_out(estimator) and inputs is sample else (None, [])
        console.note(*said)
        within = {} if unit is None else {"groups": unit}
        try:
            with console.rows_of_file(inputs.source, inputs.place), results.findings_held():
                X = inputs.X if flags.model else inputs.pooled().X
                estimator.fit(X, inputs.y, **vectors | inputs.vectors | within)
        except (TypeError, LookupError, AttributeError, OverflowError) as error:
            if not flags.settings:
                raise
            raise ValueError(f"A value of --set does not suit the model: {error}") from error
    model = require(estimator, Model)
    if supports(model, Linear):
        amounts = [name for name in sample.X if name in model.terms_]
        console.note(*doubt_about_codes(sample.X[amounts]))
    set_for_run(model, verbose=False)  # the progress was for this run, and is not to be saved
    remember(model, inputs.origin)
    with console.rows_of_file(inputs.source, inputs.place):
        results.save(model, run.save)
        results.print_model(model, run.as_json)
        results.report(run.report, model, sample, command, **vectors)
