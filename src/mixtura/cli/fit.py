"""``mixtura fit``."""

from mixtura.cli import console, results
from mixtura.cli.further import analysed, check_outcomes, write_imputed
from mixtura.cli.inputs import read_inputs
from mixtura.cli.models import build, set_for_run
from mixtura.cli.options import ModelFlags, Parts, ReadingOptions, RunFlags
from mixtura.cli.outputs import check_outputs
from mixtura.cli.streaming import FitSource, inputs_of, opened
from mixtura.estimators.choice import doubt_about_codes, holds_answers
from mixtura.estimators.protocols import AnyRegression, OwnModel, holds_out, require, supports
from mixtura.io.origin import remember


def fit_table(
    reading: ReadingOptions,
    parts: Parts,
    flags: ModelFlags,
    run: RunFlags,
    scheduler: str | None,
    command: str,
) -> None:
    outputs = {"--save": run.save, "--report": run.report, "--output": run.output}
    if run.draws and not run.impute:
        raise ValueError("--draws goes with --impute, which names the file for them.")
    check_outputs(outputs | {"--impute": run.impute}, [reading.table], force=run.force)
    plain = _for_plain_models(parts, flags, run)
    for_finder = ["--describe"] * ("describe" in parts.lists) + ["-o"] * bool(run.output)
    for flag in for_finder:
        if plain:
            raise ValueError(
                f"{flag} is for the search for groups, and {plain} fits one plain model instead. "
                "Leave out one of them."
            )
    with opened(reading, flags, scheduler) as source:
        if plain or (not for_finder and _is_questionnaire(source, reading, parts)):
            _fit_plain(source, reading, parts, flags, run, command)
        else:
            from mixtura.cli.find import find_in_table  # it loads the finder

            find_in_table(source, reading, parts, flags, run, command)


def _is_questionnaire(source: FitSource, reading: ReadingOptions, parts: Parts) -> bool:
    """An outcome of nothing but answers calls for the classes that a paper would report."""
    if "outcome" not in parts.lists or "target" in parts.roles:
        return False
    if is_one := holds_answers(read_inputs(reading, parts, source.table).pooled().X):
        console.note("The columns are all answers, so the outcome is compared by latent class.")
    return is_one


def _for_plain_models(parts: Parts, flags: ModelFlags, run: RunFlags) -> str | None:
    """A flag that was given, and that says what the model is to be."""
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
        "--impute": run.impute,
        "--random-effects": "random_effects" in parts.lists,
    }
    return next((flag for flag in given if given[flag]), None)


def _fit_plain(
    source: FitSource,
    reading: ReadingOptions,
    parts: Parts,
    flags: ModelFlags,
    run: RunFlags,
    command: str,
) -> None:
    sample, inputs = inputs_of(source, reading, parts)
    with console.rows_of_file(sample.source, sample.place):
        estimator, vectors = build(flags, sample if flags.model else sample.pooled(), run)
        check_outcomes(sample.outcomes)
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
    model = require(estimator, OwnModel)
    if supports(model, AnyRegression):
        amounts = [name for name in sample.X if name in model.terms_]
        console.note(*doubt_about_codes(sample.X[amounts]))
    set_for_run(model, verbose=False)  # the progress was for this run, and is not to be saved
    remember(model, inputs.origin)
    with console.rows_of_file(inputs.source, inputs.place):
        results.save(model, run.save)
        further, whole = None, vectors | inputs.vectors
        is_dependent = any(each.kind == "local_dependence" for each in model.diagnostics_)
        if inputs.outcomes or run.report or is_dependent:
            further = analysed(model, X, inputs.y, inputs.outcomes, **whole)
        if run.impute:
            write_imputed(model, source, inputs.X, whole, run)
        results.print_model(model, run.as_json, further)
        vectors |= {"source": sample.source, "notes": sample.origin.notes, "outcomes": further}
        results.report(run.report, model, sample.X, sample.y, command=command, **vectors)
