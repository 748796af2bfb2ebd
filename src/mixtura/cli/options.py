"""The flags, in groups that several commands share. Each group arrives as one dataclass."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import reduce
from typing import Any, TypeVar

import click

from mixtura._text import suggestion
from mixtura.estimators.catalog import Kind, kind_named

Group = TypeVar("Group")
Decorator = Callable[[Any], Any]


@dataclass(frozen=True)
class ReadingOptions:
    """The table, and how to read it."""

    table: str
    separator: str | None
    header: bool | None
    decimal: str | None
    encoding: str | None
    sheet: str | None
    skip: int | None
    footer: int | None
    text: tuple[str, ...]
    numbers: tuple[str, ...]
    missing: tuple[str, ...]


@dataclass(frozen=True)
class Parts:
    """The part that columns play, as the user spelled them."""

    roles: dict[str, str] = field(default_factory=dict)  # by flag, those that name one column
    lists: dict[str, tuple[str, ...]] = field(default_factory=dict)  # and those that name several
    n_trials: int | None = None
    formula: str | None = None


@dataclass(frozen=True)
class ModelFlags:
    """The model to fit."""

    model: Kind | None
    sizes: list[int] | None
    family: str | None
    settings: tuple[str, ...]
    bootstrap_test: int | None = None


@dataclass(frozen=True)
class CompareFlags:
    """The models to compare, and the threshold for the winner."""

    models: list[Kind]
    folds: int
    task: str
    rank_by: str | None
    positive: str | None
    max_fpr: float | None
    costs: tuple[float, float] | None
    strict: bool


@dataclass(frozen=True)
class RunFlags:
    """How to work, and where the results go."""

    command: str  # the shell line, which a report repeats
    save: str | None
    report: str | None
    force: bool
    as_json: bool
    seed: int
    jobs: int | None
    quiet: bool
    output: str | None = None
    impute: str | None = None
    draws: int | None = None
    scheduler: str | None = None


@dataclass(frozen=True)
class FitJob:
    """All the flags of ``mixtura fit``."""

    reading: ReadingOptions
    parts: Parts
    flags: ModelFlags
    run: RunFlags


def gathered(group: type[Group], given: dict[str, Any]) -> Group:
    """The values of a command's flags that belong to one group."""
    names = [each.name for each in fields(group)]  # type: ignore[arg-type]
    return group(**{name: given[name] for name in names if name in given})


def _parsed(parse: Callable[[Any], Any]) -> Callable[[Any, Any, Any], Any]:
    def callback(_context: Any, _parameter: Any, text: Any) -> Any:
        try:
            return None if text is None else parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def _sizes(text: str) -> list[int]:
    sizes: set[int] = set()
    for part in text.split(","):
        found = re.fullmatch(r"\s*(\d{1,4})(?:\s*-\s*(\d{1,4}))?\s*", part)
        if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]):
            raise ValueError(f"{text!r} is not a number of components, such as 3, 1-6 or 2,4.")
        sizes.update(range(int(found[1]), int(found[2] or found[1]) + 1))
    return sorted(sizes)


def _family(text: str) -> str:
    from mixtura.estimators.choice import DENSITIES, RESPONSES  # they load numba

    name, known = text.casefold().replace("-", "_"), dict.fromkeys([*RESPONSES, *DENSITIES])
    if name not in known:
        raise ValueError(f"There is no family named {text!r}. {suggestion(name, known)}")
    return name


def _models(texts: tuple[str, ...]) -> list[Kind]:
    return [kind_named(name) for text in texts for name in text.split(",")]


def _together(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, wrap: wrap(inner), reversed(decorators), command)


def filed_under(key: str) -> dict[str, Any]:
    """An option whose value, if it is given, goes into a mapping of `Parts`."""

    def callback(context: click.Context, option: click.Parameter, value: Any) -> None:
        if value not in (None, ()):
            context.params.setdefault(key, {})[option.name] = value

    return {"callback": callback, "expose_value": False}


def column(flag: str, help: str, *, required: bool = False) -> Decorator:
    return click.option(flag, metavar="COL", required=required, help=help, **filed_under("roles"))


def column_list(flag: str, help: str, *synonyms: str) -> Decorator:
    return click.option(
        flag, *synonyms, metavar="A,B", multiple=True, help=help, **filed_under("lists")
    )


def _count(flag: str, least: int, help: str, **more: Any) -> Decorator:
    return click.option(flag, metavar="N", type=click.IntRange(min=least), help=help, **more)


reading = _together(
    click.argument("table"),
    click.option("--separator", metavar="CHAR", help="Between cells; or 'tab' or 'space'."),
    click.option("--header/--no-header", default=None, help="Whether the first row holds names."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", metavar="NAME", help="Of the text, such as cp1250."),
    click.option("--sheet", metavar="NAME", help="Of a workbook; or its position from 1."),
    _count("--skip", 0, "Lines above the table."),
    _count("--footer", 0, "Lines below the table."),
    click.option("--text", metavar="NAME", multiple=True, help="Read this column as text."),
    click.option("--numbers", metavar="NAME", multiple=True, help="Read this column as numbers."),
    click.option("--missing", metavar="MARK", multiple=True, help="A cell that means 'missing'."),
)
inputs = _together(
    column_list("--columns", "Use just these. By default, all that suit a model."),
    column_list("--exclude", "Leave these out."),
    column("--weights", "How many times each row counts."),
)
trials = _together(
    column("--trials", "The trials behind each count of successes."),
    _count("--n-trials", 1, "The same, where every row has this many."),
)
model = _together(
    click.option(
        "--model", metavar="NAME", callback=_parsed(kind_named), help="One of those below."
    ),
    click.option(
        "-k",
        "--components",
        "sizes",
        metavar="K",
        callback=_parsed(_sizes),
        help="The number of groups or components, or those to choose from: 3, 1-6 or 2,4.",
    ),
    click.option(
        "--family",
        metavar="NAME",
        callback=_parsed(_family),
        help="The distribution of the target, or else of the columns, such as poisson. "
        "'?' lists them.",
    ),
    click.option(
        "--set",
        "settings",
        metavar="NAME=VALUE",
        multiple=True,
        help="Any other setting of the model, by its Python name.",
    ),
)
comparing = _together(
    click.option(
        "--models",
        metavar="A,B",
        multiple=True,
        callback=_parsed(_models),
        help="Compare just these, named as for 'fit'.",
    ),
    _count("--folds", 2, "Of the cross-validation.", default=10, show_default=True),
    click.option(
        "--task",
        type=click.Choice(["auto", "classification", "regression"]),
        default="auto",
        help="Whether the target holds labels or numbers.",
    ),
    click.option("--rank-by", metavar="SCORE", help="By default auc, accuracy or rmse."),
    click.option(
        "--positive",
        metavar="LABEL",
        help="The class to flag; by default the second. Alone, it means --costs 1 1.",
    ),
    click.option(
        "--max-fpr",
        metavar="RATE",
        type=click.FloatRange(0, 1),
        help="Choose the threshold that flags at most this share of the other rows.",
    ),
    click.option("--strict", is_flag=True, help="Keep that rate's whole interval under the cap."),
    click.option(
        "--costs",
        metavar="FP FN",
        type=(float, float),
        help="Or the threshold of least cost, at these costs of a false positive and a miss.",
    ),
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
jobs = _count("--jobs", 1, "Threads. By default, all cores.")
force = click.option("--force", is_flag=True, help="Replace a file that mixtura did not write.")
run = _together(
    click.option("--save", metavar="FILE", help="Save the model, for 'predict' and 'show'."),
    click.option("--report", metavar="FILE.html", help="Write a page of findings and pictures."),
    force,
    as_json,
    click.option(
        "--seed",
        metavar="N",
        type=click.IntRange(0, 2**32 - 1),
        default=0,
        show_default=True,
        help="Of whatever is random.",
    ),
    jobs,
    click.option("-q", "--quiet", is_flag=True, help="Show no progress."),
)
