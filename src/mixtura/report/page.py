"""Putting the page together."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mixtura import __version__
from mixtura._text import counted, printable
from mixtura.analysis.compare import WORDS, Comparison
from mixtura.analysis.further import Further
from mixtura.data.cells import as_frame
from mixtura.data.vectors import present
from mixtura.estimators.protocols import Finder, Summarised, require, supports
from mixtura.estimators.summary import Summary, formatted
from mixtura.findings import Finding, Setting, worded
from mixtura.io.atomic import Destination, atomic_write
from mixtura.plot import color
from mixtura.plot.rows import Shown
from mixtura.report.overview import overview
from mixtura.report.pictures import pictures

MOST_JUDGED = 100_000  # rows behind the opening sentences
HEADINGS = WORDS | {
    "abic": "adjusted BIC",
    "aic": "AIC",
    "bic": "BIC",
    "bic_subjects": "BIC by subjects",
    "chi_squared": "χ²",
    "g_squared": "G²",
    "icl": "ICL",
    "p_value": "p",
    "p_adjusted": "p (Holm)",
    "n_components": "components",
    "n_parameters": "parameters",
    "std_error": "std. error",
}


class PageTable(NamedTuple):
    heading: str
    columns: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    colors: list[str | None]  # of each row's component
    chosen: list[bool]


def write_report(
    path: Destination,
    model: Summarised,
    X: Any,
    y: Any = None,
    *,
    command: str | None = None,
    source: str | None = None,
    notes: Iterable[str] = (),
    comparison: Comparison | None = None,
    outcomes: Any = None,
    wording: Callable[[Setting], str] = str,
    **vectors: Any,
) -> None:
    """Write what a model found as one HTML page, which needs no network and runs no script.

    Parameters
    ----------
    path : str or path
        It is written whole or not at all.
    model : fitted estimator of mixtura
    X, y
        The rows that it was fitted to, or a sample of them. A `GroupFinder` takes its table as X.
    command : str, optional
        The shell line that reproduces the page. Without it the model's settings are shown.
    source : str, optional
        The table's name.
    notes : sequence of str
        Sentences on the table, such as which rows and columns were left out.
    comparison : Comparison, optional
        The result of `compare` that `model` won.
    outcomes : frame, optional
        Columns to compare between a mixture's components or a finder's groups, as
        `outcome_by_class` does.
    wording : callable, optional
        How to put a setting that a sentence names. By default as Python's parameter.
    **vectors
        ``sample_weight``, ``trials``, ``offset`` and ``groups``, as in ``fit``.
    """
    require(model, Summarised)
    vectors = present(**vectors)
    summaries = [each.summary().worded(wording) for each in (comparison, model) if each is not None]
    if not isinstance(outcomes, Further):  # which the command has from all the rows
        columns = {} if outcomes is None else dict(as_frame(outcomes).rename(columns=str).items())
        outcomes = Further.of(model, X, y, columns, **vectors)
    further = outcomes.summary().worded(wording)
    if supports(model, Finder):
        from mixtura.report.groups import contents  # it loads the finder

        template, own = "groups.html", contents(model, X, wording)
    else:
        template, own = "page.html", _contents(model, X, y, comparison, vectors, summaries)
    environment = Environment(
        loader=PackageLoader("mixtura.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    page = environment.get_template(template).render(
        **own,
        source=source,
        findings=list(dict.fromkeys(f for each in (*summaries, further) for f in each.findings)),
        further=further.sentences,
        further_tables=[_table(*each) for each in further.tables.items()],
        notes=[worded(note, wording) for note in ([notes] if isinstance(notes, str) else notes)],
        tables=[_table(*each) for summary in summaries for each in summary.tables.items()],
        command=command,
        recipe=(command or repr(model)).split("\n"),
        version=__version__,
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def _contents(
    model: Summarised,
    X: Any,
    y: Any,
    comparison: Comparison | None,
    vectors: dict[str, Any],
    summaries: list[Summary],
) -> dict[str, Any]:
    """What page.html shows."""
    shown, title = Shown(model, X, y, vectors, MOST_JUDGED), summaries[0].title
    if y is not None and shown.target != "y" and f" for {shown.target}" not in title:
        title += f" for {shown.target}"
    return {
        "title": title,
        "opening": overview(shown) if comparison is None else _verdict_first(summaries[0]),
        "winner": None if comparison is None else summaries[-1].title,
        "sentences": [(text, _color_of(text)) for text in summaries[-1].sentences],
        "pictures": pictures(shown, X, y, comparison, vectors),
        "rows": counted(shown.total, "row"),
    }


def _verdict_first(comparison: Summary) -> list[str]:
    method, *results = comparison.sentences
    return [*results, method]


def _color_of(sentence: str) -> str | None:
    component = sentence.component if isinstance(sentence, Finding) else None
    return None if component is None else color(component)


def _table(heading: str, frame: pd.DataFrame) -> PageTable:
    def words(column: str) -> str:
        parts = [column] if column in HEADINGS else re.split("(?<=^train)_|_(?=sd$)", column)
        return " ".join(HEADINGS.get(part, part.replace("_", " ")) for part in parts)

    by_component = frame.columns[0] in ("component", "group")
    numeric = [dtype.kind in "iuf" for dtype in frame.dtypes]
    return PageTable(
        heading,
        [words(str(column)) for column in frame],
        [numeric[0] and not by_component, *numeric[1:]],
        formatted(frame).to_numpy().tolist(),
        [color(k) if by_component else None for k in frame.iloc[:, 0]],
        list(frame.get("note", np.full(len(frame), "")) == "chosen"),
    )
