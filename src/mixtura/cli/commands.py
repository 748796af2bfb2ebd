"""The four commands, and their help."""

import shlex
from typing import Any

import click

from mixtura import __version__
from mixtura.cli import options
from mixtura.cli.console import plain_failures
from mixtura.cli.names import SHORT_NAMES
from mixtura.cli.options import Contest, Parts, Reading, Run, Wanted, column, column_list, gathered

_MODELS = "\n".join(f"  {name:<13} {', '.join(classes)}" for name, classes in SHORT_NAMES.items())


class Program(click.Group):
    """Hands each command its own shell line, and turns a user's mistake into one message."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.obj = shlex.join(["mixtura", *args])
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with plain_failures():
            return super().invoke(ctx)


@click.group(
    "mixtura",
    cls=Program,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="mixtura")
def main() -> None:
    """Find the hidden groups in a table, and model each one.

    A TABLE is a CSV, TSV, aligned text, Excel or Parquet file, or - for standard input.

    \b
    Examples:
      mixtura fit faithful.csv
      mixtura fit tone.csv --target tuned --save tone.mixtura --report tone.html
      mixtura predict tone.mixtura new.csv -o predictions.csv
      mixtura compare mail.csv --target spam --max-fpr 0.01
    """


@main.command(epilog=f"\b\nModels, by either name:\n{_MODELS}")
@column("--target", "The column to explain.")
@options.model
@options.inputs
@column_list("--gate", "Columns on which a row's component depends; or 'all'.")
@column_list("--shared", "Columns with one coefficient for all components.")
@column("--groups", "Rows with the same value here share a component.")
@options.trials
@column("--offset", "Added to each regression: for counts, the log of the exposure.")
@options.run
@options.reading
@click.pass_obj
def fit(command: str, /, **given: Any) -> None:
    """Fit a model to a table, and say what it found.

    Without --model it looks for hidden groups: clusters, or with --target a mixture of regressions.
    Without -k it chooses from 1 to 6 of them. A column is a name, or a position from 1.

    \b
    Examples:
      mixtura fit faithful.csv -k 1-4 --set covariance_type=full,diag
      mixtura fit tone.csv --target tuned --save tone.mixtura
      mixtura fit trial.csv --target deaths --trials patients --groups centre
      mixtura fit mail.csv --target spam --model tree --set ccp_alpha=cv
    """
    from mixtura.cli.fit import fit_table

    reading, parts = gathered(Reading, given), gathered(Parts, given)
    fit_table(reading, parts, gathered(Wanted, given), gathered(Run, given), command)
