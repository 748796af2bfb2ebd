"""What a command leaves behind: text or JSON on standard output, a saved model, a report."""

import json
import math
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import click
import numpy as np
import pandas as pd

import mixtura as mx
from mixtura._text import counted
from mixtura.cli import console
from mixtura.cli.options import RunFlags
from mixtura.estimators.protocols import (
    AnyMixture,
    Classifier,
    Counted,
    Finder,
    OwnModel,
    Targeted,
    Thresholded,
    supports,
    unwrapped,
)
from mixtura.estimators.summary import Summary
from mixtura.findings import worded
from mixtura.io.origin import Origin, origin_of

if TYPE_CHECKING:
    from mixtura.analysis.further import Further
    from mixtura.estimators.mixtures.summary import MixtureSummary


@contextmanager
def findings_held() -> Iterator[None]:
    """The findings of a fit come with its results, and so are not printed as they arise."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", mx.FitWarning)
        yield


def print_text(summaries: Sequence[Summary], notes: Sequence[str]) -> None:
    """With the `notes` on the table."""
    shown = list(summaries)
    shown[0] = replace(shown[0], sentences=[*notes, *shown[0].sentences])
    click.echo("\n\n".join(repr(each.worded(console.word)) for each in shown))
    # Findings stay with the results. Where those go to a file, the user must still hear of them.
    if (n_findings := sum(len(each.findings) for each in summaries)) and not sys.stdout.isatty():
        console.warn(f"The results list {counted(n_findings, 'finding')} under 'Take care'.")


def print_json(document: Mapping[str, Any]) -> None:
    click.echo(json.dumps(_plain(document), indent=2, allow_nan=False))
    for finding in document["diagnostics"]:
        console.warn(finding)


def print_model(model: OwnModel, as_json: bool, further: "Further | None" = None) -> None:
    more = [] if further is None else [further.summary()]
    more = [each for each in more if each.tables or each.findings]
    if not as_json:
        origin = origin_of(model)
        notes = origin.notes if origin and not supports(model, Finder) else []
        return print_text([model.summary(), *more], notes)
    document = described(model)
    if further and more:
        outcomes = {name: {**own.attrs, "estimates": own} for name, own in further.outcomes.items()}
        document["diagnostics"] = [*document["diagnostics"], *further.findings]
        document |= {"local_dependence": further.dependence, "outcomes": outcomes}
    return print_json(document)


def described(model: OwnModel) -> dict[str, Any]:
    """A fitted model, for a program to read."""
    origin = origin_of(model)
    return _groups(model, origin) if supports(model, Finder) else _facts(model, origin)


def _groups(found: Finder, origin: Origin | None) -> dict[str, Any]:
    """The usual keys describe the mixture beneath."""
    summary, target = found.summary(), found.parts_.roles.get("target")
    groups = [
        {
            "group": group.number,
            "name": group.name,
            "description": group.sentence,
            "law": group.law or None,
            "n_rows": group.n_rows,
            "share": group.share,
            "stability": group.stability,
            "components": np.flatnonzero(found.group_of_ == group.number),
        }
        for group in summary.groups
    ]
    return _facts(found.mixture_, origin) | {
        "columns": [name for name in found.mixture_.schema_.names if name != target],
        "diagnostics": found.diagnostics_,
        "summary": [summary.verdict, summary.trust, *summary.sentences],
        "n_groups": found.n_groups_,
        "verdict": found.verdict_,
        "groups": groups,
        "n_strays": summary.n_strays,
    }


def _facts(model: OwnModel, origin: Origin | None) -> dict[str, Any]:
    summary = model.summary()
    inner = unwrapped(model)
    n_rows = inner.n_rows_ if supports(inner, Counted) else None
    document = {
        "model": type(model).__name__,
        "n_rows": origin.n_rows if origin else n_rows,
        "columns": model.schema_.names,
        "target": model.target_name_ if supports(model, Targeted) else None,
        **(table_facts(origin) if origin else {}),
        "diagnostics": model.diagnostics_,
    }
    if supports(model, Classifier):
        document["classes"] = model.classes_
    if supports(model, AnyMixture):
        document |= {
            "n_components": model.n_components_,
            "log_likelihood": model.log_likelihood_,
            "n_parameters": model.n_parameters_,
            "bic": model.bic(),
            "aic": model.aic(),
            "icl": model.icl(),
            "converged": model.converged_,
            "weights": model.weights_,
            "selection": model.selection_,
            "differences": cast("MixtureSummary", summary).differences,
        }
    if supports(model, Thresholded):
        document |= {"positive": model.positive_, "threshold": model.threshold_, **model.choice_}
    return document | {
        "summary": [summary.title, *summary.sentences],
        "parameters": summary.parameters,
        "settings": model.get_params(deep=False),
    }


def table_facts(origin: Origin) -> dict[str, Any]:
    return {
        "target": origin.roles.get("target"),
        "roles": origin.roles,
        "columns_left_out": origin.left_out,
        "n_rows_without_target": origin.n_rows_without_target,
    }


def _plain(value: Any) -> Any:
    """What JSON can hold. It has no NaN or infinity, so those become null."""
    match value:
        case pd.DataFrame():
            return _plain(value.to_dict("records"))
        case np.ndarray() | np.generic():
            return _plain(value.tolist())
        case Mapping():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple() | range():
            return [_plain(item) for item in value]
        case float():
            return value if math.isfinite(value) else None
        case str():
            return worded(value, console.word)
        case None | int():
            return value
    return str(value)


def save(model: OwnModel, path: str | None) -> None:
    if path is not None:
        mx.save(model, path)
        console.note(f"Saved the model as {path}.")


def report(run: RunFlags, model: OwnModel, X: pd.DataFrame, y: Any = None, **more: Any) -> None:
    if run.report is not None:
        from mixtura.report import write_report  # it loads matplotlib

        write_report(run.report, model, X, y, command=run.command, wording=console.word, **more)
        console.note(f"Wrote the report to {run.report}.")
