"""``mixtura fit`` where no model is named: the group finder."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from mixtura._text import counted
from mixtura.cli import console, results
from mixtura.cli.answers import Columns, beside, groups_of
from mixtura.cli.columns import find_columns, find_roles, means_all
from mixtura.cli.further import analysed, check_outcomes
from mixtura.cli.new_rows import read_new_rows
from mixtura.cli.options import FitJob, Parts, ReadingOptions
from mixtura.cli.streaming import FitSource
from mixtura.estimators.finder.estimator import GroupFinder
from mixtura.estimators.protocols import Forecasts, supports
from mixtura.io.origin import Origin, remember
from mixtura.io.tables import Table
from mixtura.io.writing import is_typed, is_workbook, write_sheets, write_table


def find_in_table(source: FitSource, job: FitJob) -> None:
    """The finder gets the table as it was read, and so answers as it does in Python."""
    reading, parts, run = job.reading, job.parts, job.run
    table, names = source.table, list(source.table.frame.columns)
    roles = find_roles(parts, names)
    lists = {
        flag: names if means_all(given, names) else find_columns(given, names, flag)
        for flag, given in parts.lists.items()
    }
    if outcomes := lists.pop("outcome", []):  # profiled too, and so kept out of the search
        if both := {*outcomes} & {*lists.get("columns", ()), *roles.values()}:
            raise ValueError(f"Column {min(both)!r} is named by --outcome and another flag.")
        lists["describe"] = list(dict.fromkeys([*lists.get("describe", ()), *outcomes]))
    offered = lists.get("columns") or [n for n in names if n not in lists.get("exclude", ())]
    source.check([*roles.values(), *offered, *lists.get("describe", ())])
    check_outcomes({name: table.frame[name] for name in outcomes})
    settings: dict[str, Any] = {"random_state": run.seed, "n_jobs": run.jobs, **roles, **lists}
    found = GroupFinder(job.flags.sizes, verbose=not run.quiet, **settings)
    with console.rows_of_file(table.name, source.place):
        with results.findings_held():
            found.fit(source.frame)
        found.set_params(verbose=False)  # the progress was for this run, and is not to be saved
        remember(found, origin := _origin(found, source, reading))
        console.note(*replace(origin, left_out={}).notes)  # the summary tells of the columns
        results.save(found, run.save)
        if run.output:
            _write_rows(found, source, reading, run.output)
        columns = {name: source.frame[name] for name in outcomes}
        further = analysed(found, source.frame, None, columns) if outcomes else None
        results.print_model(found, run.as_json, further)
        results.report(run, found, table.frame, source=source.name, outcomes=further)


def _origin(found: GroupFinder, source: FitSource, reading: ReadingOptions) -> Origin:
    roles, table = found.parts_.roles, source.table
    n_rows = len(source.frame)
    n_kept = len(source.frame[roles["target"]].dropna()) if "target" in roles else n_rows
    facts = list(reading.missing), n_kept, n_rows - n_kept, found.left_out_
    return Origin(roles, None, *facts, table.units, table.decimals)


def _write_rows(found: GroupFinder, source: FitSource, reading: ReadingOptions, path: str) -> None:
    table = source.table

    def frames() -> Iterator[pd.DataFrame]:
        if not source.is_streamed:
            yield with_answers(table, table.frame)
            return
        for chunk, rows in read_new_rows(found, reading, Parts()):
            yield with_answers(chunk, rows.by_name)

    def with_answers(chunk: Table, frame: pd.DataFrame) -> pd.DataFrame:
        added = groups_of(found, frame) | _forecasts(found, frame)
        return beside(chunk, added, typed=is_typed(path))

    with console.without_repeats(), results.findings_held():
        if is_workbook(path):
            write_sheets({"Rows": frames(), "Profile": _profile(found)}, path)
        else:
            write_table(frames(), path, separator=table.separator, decimal=table.decimal)
    console.note(f"Wrote the rows with their groups to {path}.")


def _forecasts(found: GroupFinder, frame: pd.DataFrame) -> Columns:
    """For the rows of subjects that have no target, if there are such."""
    target, n_subjects = found.parts_.roles.get("target"), found.mixture_.n_subjects_
    if not (n_subjects and supports(found, Forecasts)):
        return {}
    if not (is_empty := frame[target].isna()).any():
        return {}
    ahead = found.forecast(frame)
    console.note(f"Forecast {counted(is_empty.sum(), 'empty row')} from the filled ones.")
    return {name: ahead[name].where(is_empty) for name in ahead.columns}


def _profile(found: GroupFinder) -> pd.DataFrame:
    """Who the groups are, above the profile's own numbers, which a sheet can calculate with."""
    groups = found.summary().groups
    about: dict[str, list[object]] = {
        "name": [*(group.name for group in groups), None],
        "rows": [*(group.n_rows for group in groups), found.n_rows_],
        "share": [*(round(group.share, 4) for group in groups), 1.0],
        "stability": [*(round(group.stability, 2) for group in groups), None],
    }
    profile = found.profile().map(lambda value: float(f"{value:.6g}")).reset_index()
    above = pd.DataFrame(
        [["(group)", key, *own] for key, own in about.items()], columns=profile.columns
    )
    headings = ["column", "measure", *(f"group {group.number}" for group in groups), "all"]
    return pd.concat([above, profile.astype(object)]).set_axis(headings, axis=1)
