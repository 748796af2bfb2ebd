"""Finding a saved model's columns in a new table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import has_fit_parameter

from mixtura._text import counted, listing, suggestion
from mixtura.cli import console
from mixtura.cli.columns import find_columns, find_roles
from mixtura.cli.inputs import ARGUMENTS, load_table, options_of, tell_of, vectors_of
from mixtura.cli.options import Parts, ReadingOptions
from mixtura.data.schema import Schema
from mixtura.estimators.protocols import (
    AnyMixture,
    Classifier,
    Finder,
    OwnModel,
    Regressions,
    Targeted,
    supports,
)
from mixtura.io.origin import Origin, origin_of
from mixtura.io.tables import Files, Like, Table


@dataclass(frozen=True, eq=False)
class NewRows:
    """The arguments for a model's methods."""

    X: pd.DataFrame
    y: pd.Series | None
    n_strange: int  # classes in it that the fit never saw, which are now missing
    weights: pd.Series | None  # they matter only within groups
    vectors: dict[str, Any]  # trials, offset and groups
    lacks_trials: bool  # so that a binomial regression can give only probabilities
    source: str
    place: Callable[[int], str]
    by_name: pd.DataFrame  # X and the columns beside it, under the names that they had in the fit


def beneath(saved: OwnModel) -> OwnModel:
    """A finder's mixture. Any other model stands for itself."""
    return saved.mixture_ if supports(saved, Finder) else saved


def read_new_rows(
    fitted: OwnModel, reading: ReadingOptions, parts: Parts, table: Table | None = None
) -> Iterator[tuple[Table, NewRows]]:
    """Read the table as the model's own was read: a large one chunk by chunk.

    That one itself need not be read again, if it is given as `table`.
    """
    origin, model = origin_of(fitted), beneath(fitted)
    schema, takes = model.schema_, _roles_taken(model)
    idle = {*schema.names} - {*fitted.schema_.names}  # of which a finder has learnt nothing
    for flag in [*parts.roles, *["n-trials"] * bool(parts.n_trials)]:
        if flag.removeprefix("n-") not in takes:
            raise ValueError(f"--{flag} does not apply to this {type(fitted).__name__}.")
    target = model.target_name_ if supports(model, Targeted) else ""
    known = origin.roles if origin else {"target": target}
    known = fitted.parts_.roles if supports(fitted, Finder) else known
    remembered = {role: name for role, name in known.items() if role in takes}
    if origin:
        reading = replace(reading, missing=(*origin.missing, *reading.missing))

    levels = dict(zip(schema.names, schema.levels, strict=True)) if schema.named else {}
    if columns := parts.lists.get("columns"):
        levels = {}
        if len(named := ",".join(columns).split(",")) == len(schema):
            levels = dict(zip(named, schema.levels, strict=True))
    if "target" in takes and supports(classifier := model, Classifier):
        levels[(remembered | parts.roles)["target"]] = classifier.classes_.tolist()
    like = Like(levels, origin.units, origin.decimals) if origin else Like(levels)
    rows_of = partial(_new_rows, model, origin, idle, parts, remembered)
    files = None if table else Files.of(reading.table, options_of(reading))
    if files and files.is_large and "groups" not in remembered | parts.roles:
        for chunk in files.chunks(like):
            tell_of(chunk)
            yield chunk, rows_of(chunk)
    else:  # a group may have rows anywhere in the table
        table = table or load_table(reading, like)
        yield table, rows_of(table)


def _new_rows(
    model: OwnModel,
    origin: Origin | None,
    idle: set[str],
    parts: Parts,
    remembered: dict[str, str],
    table: Table,
) -> NewRows:
    schema, takes = model.schema_, _roles_taken(model)
    frame, names = table.frame, list(table.frame.columns)
    columns = _match(schema, table, parts, idle)
    roles = {role: name for role, name in remembered.items() if name in names}
    if parts.roles.keys() & {"offset", "exposure"}:
        roles = {role: name for role, name in roles.items() if role not in ("offset", "exposure")}
    roles |= find_roles(parts, names)
    if parts.n_trials:
        roles.pop("trials", None)
    if roles.get("target") in columns.values() and "target" not in parts.roles:
        del roles["target"]  # --columns has given that name to an input
    roles.pop("survey_weights", None)  # they have no bearing on a row's answer
    if "groups" not in roles:
        roles.pop("weights", None)
    table.check([*columns.values(), *roles.values()])

    vectors = vectors_of(frame, roles)
    weights = vectors.pop("sample_weight", None)
    n_trials = parts.n_trials or (origin and origin.n_trials)
    if n_trials and "trials" in takes:
        vectors.setdefault("trials", n_trials)
    lacks_trials = _check_vectors(model, vectors, remembered, table.name)
    cells = {
        j: frame[columns[j]] if j in columns else np.nan if name in idle else 0.0
        for j, name in enumerate(schema.names)
    }
    X = pd.DataFrame(cells, frame.index, copy=False)
    X = X.set_axis(schema.names if schema.named else cells, axis=1)
    y = frame[roles["target"]] if "target" in roles else None
    n_strange = 0
    if y is not None and supports(model, Classifier):
        strange = y.notna() & ~y.isin(model.classes_)
        y, n_strange = y.mask(strange), int(strange.sum())
    beside = {
        remembered[role]: y if role == "target" else frame[roles[role]]
        for role in roles.keys() & remembered
    }
    by_name = X.assign(**beside) if schema.named else X
    return NewRows(
        X, y, n_strange, weights, vectors, lacks_trials, table.name, table.place, by_name
    )


def _roles_taken(model: OwnModel) -> set[str]:
    """The flags for columns that have a say in a model's answers."""
    if not supports(model, AnyMixture):
        return set()
    takes = {flag for flag, name in ARGUMENTS.items() if has_fit_parameter(model, name)}
    takes.discard("labels")  # they only guided the fit
    if supports(model, Regressions):
        takes |= {"target", "exposure"}
        if not model.response_.takes_trials:
            takes.discard("trials")
    return takes


def _match(schema: Schema, table: Table, parts: Parts, idle: set[str]) -> dict[int, str]:
    """For each position that the model reads, the table's column."""
    names = list(table.frame.columns)
    if (columns := parts.lists.get("columns", ())) or not schema.named:
        given = find_columns(columns, names, "columns") or names
        if len(given) != len(schema):
            known = f": {listing(schema.names)}" if schema.named else ", which have no names"
            raise ValueError(
                f"The model has {counted(len(schema), 'column')}{known}. Give just as many in "
                f"--columns, in that order, and not {len(given)}."
            )
        return {j: name for j, name in enumerate(given) if j not in schema.unused}
    needed = {j: name for j, name in enumerate(schema.names) if j not in schema.unused}
    needed = {j: name for j, name in needed.items() if name in names or name not in idle}
    if absent := [name for name in needed.values() if name not in names]:
        spare = [name for name in names if name not in schema.names]
        near = suggestion(absent[0], spare, or_list=False)
        raise ValueError(
            f"{table.name} lacks {listing(map(repr, absent))}, which the model needs. "
            f"{near and near + ' '}If the names have changed, give the "
            f"columns for {listing(schema.names)} in --columns."
        )
    return needed


def _check_vectors(
    model: OwnModel, vectors: dict[str, Any], remembered: dict[str, str], source: str
) -> bool:
    """Refuse to go without what the answers depend on. Returns whether the trials are absent."""
    had = model.vectors_ if supports(model, AnyMixture) else ()
    if "exposure" in remembered and "offset" not in vectors:
        raise ValueError(
            f"The fit had its exposure in column {remembered['exposure']!r}, which {source} lacks. "
            "Name the column in --exposure."
        )
    absent = {
        role: f"The fit had {role}"
        + (f" in column {remembered[role]!r}, which {source} lacks" if role in remembered else "")
        for role in ("trials", "offset", "groups")
        if role not in vectors and (role in had or role in remembered)
    }
    for role, fact in absent.items():
        if role == "groups":
            console.warn(f"{fact}. Each row is taken for a group, unless --groups names a column.")
        elif role == "trials" and supports(model, Regressions):
            console.warn(f"{fact}. Without --trials, the predictions are probabilities.")
        else:
            raise ValueError(f"{fact}. Name the column in --{role}.")
    return "trials" in absent
