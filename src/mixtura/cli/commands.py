"""The four commands, and their help."""

import atexit
import gc
import shlex
from typing import Any

import click

from mixtura import __version__
from mixtura.cli import options
from mixtura.cli.console import plain_failures
from mixtura.cli.options import (
    CompareFlags,
    FitJob,
    ModelFlags,
    Parts,
    ReadingOptions,
    RunFlags,
    column,
    column_list,
    gathered,
)
from mixtura.estimators.catalog import KINDS

_MODELS = "\n".join(f"  {name:<13} {', '.join(kind.classes)}" for name, kind in KINDS.items())


class Program(click.Group):
    """Hands each command its own shell line, and turns a user's mistake into one message."""

    def __call__(self, *args: Any, **settings: Any) -> Any:
        # The libraries make half a million objects that live to the end. Searching them for
        # garbage would take a fifth of a short run, while they load and again at the exit.
        gc.disable()
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        try:  # on Windows, click would expand a quoted glob, which names one table here
            return self.main(*args, windows_expand_args=False, **settings)
        finally:
            gc.enable()

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.obj = shlex.join(["mixtura", *args])
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with plain_failures():
            return super().invoke(ctx)


def _loaded() -> None:
    """A command has its libraries, and what it makes from now on may become garbage."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


@click.group(
    "mixtura",
    cls=Program,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="mixtura")
def main() -> None:
    """Find the hidden groups in a table, and model each one.

    A TABLE is a CSV, TSV, aligned text, Excel, Parquet, SPSS, Stata or SAS file, or - for
    standard input.
    A folder or a quoted glob of Parquet files is one table too. A large table is streamed.

    \b
    Examples:
      mixtura fit faithful.csv
      mixtura fit tone.csv --target tuned --save tone.mixtura --report tone.html
      mixtura predict tone.mixtura new.csv -o predictions.csv
      mixtura compare mail.csv --target spam --max-fpr 0.01
    """


@main.command(epilog=f"\b\nModels, by either name:\n{_MODELS}")
@column("--target", "The column to explain.")
@column_list("--describe", "Profile the groups in these, but do not find groups by them.")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write the rows with their groups, or a plain model's answers: .csv, .tsv, .parquet, or "
    ".xlsx, which has the groups' profile too.",
)
@options.model
@options.inputs
@click.option("--formula", metavar="TEXT", help="A regression's terms: 'y ~ a * b + log(c)', or 1.")
@column_list("--gate", "Columns on which a row's component depends; or 'all'.", "--covariates")
@column_list("--outcome", "Compare the classes in these, corrected for misclassification.")
@column("--survey-weights", "Each row's sampling weight, on any scale.")
@click.option(
    "--bootstrap-test",
    metavar="[N]",
    type=click.IntRange(min=2),
    is_flag=False,
    flag_value=199,
    help="Test each number of components against one fewer, on N simulated tables (199).",
)
@click.option("--impute", metavar="FILE", help="Write the table with its gaps filled.")
@click.option(
    "--draws",
    metavar="N",
    type=click.IntRange(1, 10_000),
    help="With --impute: so many random imputations, one below another.",
)
@column_list("--shared", "Columns with one coefficient for all components.")
@column("--groups", "Rows with the same value here share a component.")
@click.option(
    "--random-effects",
    metavar="[A,B]",
    multiple=True,
    is_flag=False,
    flag_value="",
    help="Give each of the --groups its own intercept, and its own slopes on any columns named.",
    **options.filed_under("lists"),
)
@column("--labels", "The class of the rows where it is known; empty elsewhere.")
@options.trials
@column("--exposure", "The time or size over which each count was made. Its log is the offset.")
@column("--offset", "Added to each regression as it is.")
@options.run
@click.option("--scheduler", metavar="ADDRESS", help="Fit on the Dask cluster at this address.")
@options.reading
@click.pass_obj
def fit(command: str, /, **given: Any) -> None:
    """Find the groups in a table and say who they are, or that there are none.

    With --target, groups differ in how that column depends on the others. A flag that says what
    the model is, such as --model, --family, --formula or --set, fits that one plain model instead.
    A column is a name, or a position from 1.

    \b
    Examples:
      mixtura fit customers.csv --describe Churn --report groups.html -o groups.xlsx
      mixtura fit faithful.csv -k 1-4 --set covariance_type=full,diag
      mixtura fit tone.csv --target tuned --save tone.mixtura
      mixtura fit pay.csv --formula 'log(wage) ~ education * gender + bs(age, df=5)'
      mixtura fit survey.csv --columns 1-12 --covariates age,sex --outcome vote --report lca.html
      mixtura fit trial.csv --target deaths --trials patients --groups centre
      mixtura fit chicks.csv --formula 'weight ~ poly(day, 2)' --groups id --random-effects day
      mixtura fit mail.csv --target spam --model tree --set ccp_alpha=cv
    """
    from mixtura.cli.fit import fit_table

    _loaded()
    reading, parts = gathered(ReadingOptions, given), gathered(Parts, given)
    run = gathered(RunFlags, given | {"command": command})
    fit_table(FitJob(reading, parts, gathered(ModelFlags, given), run))


@main.command()
@column("--target", "The column to predict.", required=True)
@options.inputs
@column("--groups", "Rows with the same value here are held out together.")
@options.comparing
@options.run
@options.reading
@click.pass_obj
def compare(command: str, /, **given: Any) -> None:
    """Rank the models by how well they predict held-out rows.

    With --max-fpr, --costs or --positive it also picks a threshold for the winner, which --save
    keeps. A column is a name, or a position from 1.

    \b
    Examples:
      mixtura compare houses.csv --target price
      mixtura compare mail.csv --target kind --positive spam --max-fpr 0.01 --save filter.mixtura
    """
    from mixtura.cli.compare import compare_table

    _loaded()
    reading, parts = gathered(ReadingOptions, given), gathered(Parts, given)
    run = gathered(RunFlags, given | {"command": command})
    compare_table(reading, parts, gathered(CompareFlags, given), run)


@main.command()
@click.argument("model")
@click.option(
    "-o", "--output", metavar="FILE", default="-", help="A .csv, .tsv, .xlsx or .parquet to write."
)
@click.option(
    "--level",
    metavar="SHARE",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The coverage of the intervals. By default 0.95.",
)
@column_list("--columns", "The columns that stand for the model's, in its order.")
@column("--target", "The outcome, from which a row's component follows.")
@options.trials
@column("--exposure", "The time or size over which each row is counted.")
@column("--offset", "The offset of each row.")
@column("--groups", "Rows with the same value here share a component.")
@options.force
@options.jobs
@options.reading
def predict(
    model: str, output: str, level: float | None, jobs: int | None, force: bool, **given: Any
) -> None:
    """Write a table's rows, in their order, with a saved model's answers beside them.

    Columns are found by the names that they had in the fit. The flags for columns are only for
    those whose names have changed.

    \b
    Examples:
      mixtura predict tone.mixtura new.csv
      mixtura predict tone.mixtura new.xlsx --level 0.9 -o predictions.csv
    """
    from mixtura.cli.predict import predict_table

    _loaded()
    predict_table(
        model, gathered(ReadingOptions, given), gathered(Parts, given), output, level, jobs, force
    )


@main.command()
@click.argument("model")
@options.as_json
def show(model: str, as_json: bool) -> None:
    """Print a saved model.

    \b
    Example:
      mixtura show tone.mixtura --json
    """
    from mixtura.cli.results import print_model
    from mixtura.estimators.protocols import OwnModel, require
    from mixtura.io.model_file import load

    _loaded()
    print_model(require(load(model), OwnModel), as_json)
