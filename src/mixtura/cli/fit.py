"""``mixtura fit``."""

from mixtura.cli import console, results
from mixtura.cli.further import analysed, check_outcomes, write_imputed
from mixtura.cli.inputs import read_inputs
from mixtura.cli.models import build, set_for_run
from mixtura.cli.new_rows import read_new_rows
from mixtura.cli.options import FitJob, Parts
from mixtura.cli.outputs import check_outputs
from mixtura.cli.predict import write_answers
from mixtura.cli.streaming import FitSource, inputs_of, opened
from mixtura.data.vectors import present
from mixtura.estimators.choice import doubt_about_codes, holds_answers
from mixtura.estimators.protocols import AnyRegression, OwnModel, holds_out, require, supports
from mixtura.io.origin import remember


def fit_table(job: FitJob) -> None:
    run = job.run
    if run.draws and not run.impute:
        raise ValueError("--draws goes with --impute, which names the file for them.")
    outputs = {"--save": run.save, "--report": run.report, "--output": run.output}
    check_outputs(outputs | {"--impute": run.impute}, [job.reading.table], force=run.force)
    plain = _flag_of_plain_model(job)
    describes = "describe" in job.parts.lists
    if plain and describes:
        raise ValueError(
            f"--describe is for the search for groups, and {plain} fits one plain model instead. "
            "Leave out one of them."
        )
    with opened(job) as source:
        if plain or (not describes and _is_questionnaire(source, job)):
            _fit_plain(source, job)
        else:
            from mixtura.cli.find import find_in_table  # it loads the finder

            find_in_table(source, job)


def _is_questionnaire(source: FitSource, job: FitJob) -> bool:
    """An outcome of nothing but answers calls for the classes that a paper would report."""
    if "outcome" not in job.parts.lists or "target" in job.parts.roles:
        return False
    if is_one := holds_answers(read_inputs(source.table, job.reading, job.parts).pooled().X):
        console.note("The columns are all answers, so the outcome is compared by latent class.")
    return is_one


def _flag_of_plain_model(job: FitJob) -> str | None:
    """A flag that was given, and that says what the model is to be."""
    parts, flags = job.parts, job.flags
    given = {
        "--model": flags.model,
        "--family": flags.family,
        "--set": flags.settings,
        "--formula": parts.formula is not None,
        "--n-trials": parts.n_trials,
        "--trials": "trials" in parts.roles and "target" not in parts.roles,
        **{f"--{flag}": flag in parts.roles for flag in ("offset", "labels")},
        **{f"--{flag}": flag in parts.lists for flag in ("gate", "shared")},
        "--survey-weights": "survey_weights" in parts.roles,
        "--bootstrap-test": flags.bootstrap_test,
        "--impute": job.run.impute,
        "--random-effects": "random_effects" in parts.lists,
    }
    return next((flag for flag in given if given[flag]), None)


def _fit_plain(source: FitSource, job: FitJob) -> None:
    flags, run = job.flags, job.run
    sample, inputs = inputs_of(source, job.reading, job.parts)
    with console.rows_of_file(sample.source, sample.place):
        estimator, of_sample = build(flags, sample if flags.model else sample.pooled(), run)
        check_outcomes(sample.outcomes)
    unit, said = sample.subjects() if holds_out(estimator) and inputs is sample else (None, [])
    console.note(*said)
    vectors = of_sample | inputs.vectors
    with console.rows_of_file(inputs.source, inputs.place):
        try:
            with results.findings_held():
                X = inputs.X if flags.model else inputs.pooled().X
                estimator.fit(X, inputs.y, **vectors | present(groups=unit))
        except (TypeError, LookupError, AttributeError, OverflowError) as error:
            if not flags.settings:
                raise
            raise ValueError(f"A value of --set does not suit the model: {error}") from error
        model = require(estimator, OwnModel)
        if supports(model, AnyRegression):
            amounts = [name for name in sample.X if name in model.terms_]
            console.note(*doubt_about_codes(sample.X[amounts]))
        set_for_run(model, verbose=False)  # the progress was for this run, and is not to be saved
        remember(model, inputs.origin)
        results.save(model, run.save)
        if run.output:
            rows = read_new_rows(model, job.reading, Parts(), source.whole)
            write_answers(model, rows, run.output)
            console.note(f"Wrote the rows with the model's answers to {run.output}.")
        further = None
        is_dependent = any(each.kind == "local_dependence" for each in model.diagnostics_)
        if inputs.outcomes or run.report or is_dependent:
            further = analysed(model, X, inputs.y, inputs.outcomes, **vectors)
        if run.impute:
            write_imputed(model, source, inputs.X, vectors, run)
        results.print_model(model, run.as_json, further)
        page = {"source": sample.source, "notes": sample.origin.notes, "outcomes": further}
        results.report(run, model, sample.X, sample.y, **page, **of_sample)
