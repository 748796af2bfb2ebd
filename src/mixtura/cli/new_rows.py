"""Finding a saved model's columns in a new table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from mixtura._text import counted, listing, suggestion
from mixtura.cli import console
from mixtura.cli.inputs import find_columns, find_roles, load_table, options_of, tell_of, vectors_of
from mixtura.cli.options import Parts, Reading
from mixtura.data.schema import Schema
from mixtura.estimators.mixtures.base import BaseMixture
from mixtura.estimators.mixtures.density import BinomialMixture
from mixtura.estimators.mixtures.regression import ConditionalMixture
from mixtura.io.tables import Files, Table


@dataclass(frozen=True, eq=False)
class NewRows:
    """The arguments for a model's methods."""

    X: pd.DataFrame
    y: pd.Series | None
    weights: pd.Series | None  # they matter only within groups
    vectors: dict[str, Any]  # trials, offset and groups
    lacks_trials: bool  # so that a binomial regression can give only probabilities
    source: str
    place: Callable[[int], str]


def read_new_rows(model: Any, reading: Reading, parts: Parts) -> Iterator[tuple[Table, NewRows]]:
    """Read the table as the model's own was read: a large one chunk by chunk."""
    schema, origin = model.schema_, getattr(model, "origin_", None)
    takes = _roles_taken(model)
    for flag in ("target", "trials", "n_trials", "offset", "exposure", "groups"):
        if getattr(parts, flag) is not None and flag.removeprefix("n_") not in takes:
            name = type(model).__name__
            raise ValueError(f"--{flag.replace('_', '-')} does not apply to this {name}.")
    known = origin.roles if origin else {"target": getattr(model, "target_name_", "")}
    remembered = {role: name for role, name in known.items() if role in takes}
    if origin:
        reading = replace(reading, missing=(*origin.missing, *reading.missing))

    like = dict(zip(schema.names, schema.levels, strict=True)) if schema.named else {}
    if parts.columns:
        like = {}
        if len(named := ",".join(parts.columns).split(",")) == len(schema):
            like = dict(zip(named, schema.levels, strict=True))
    if "target" in takes and hasattr(model, "classes_"):
        like[parts.target or remembered["target"]] = model.classes_.tolist()
    files = Files.of(reading.table, options_of(reading))
    if files and files.is_large and not (parts.groups or "groups" in remembered):
        for chunk in files.chunks(like):
            tell_of(chunk)
            yield chunk, _new_rows(model, chunk, parts, remembered)
    else:  # a group may have rows anywhere in the table
        table = load_table(reading, like)
        yield table, _new_rows(model, table, parts, remembered)


def _new_rows(model: Any, table: Table, parts: Parts, remembered: dict[str, str]) -> NewRows:
    schema, origin, takes = model.schema_, getattr(model, "origin_", None), _roles_taken(model)
    frame, names = table.frame, list(table.frame.columns)
    columns = _match(schema, table, parts)
    roles = {role: name for role, name in remembered.items() if name in names}
    if parts.offset or parts.exposure:
        roles = {role: name for role, name in roles.items() if role not in ("offset", "exposure")}
    roles |= find_roles(parts, names)
    if parts.n_trials:
        roles.pop("trials", None)
    if roles.get("target") in columns.values() and parts.target is None:
        del roles["target"]  # --columns has given that name to an input
    if "groups" not in roles:
        roles.pop("weights", None)
    table.check([*columns.values(), *roles.values()])

    vectors = vectors_of(frame, roles)
    weights = vectors.pop("sample_weight", None)
    n_trials = parts.n_trials or (origin and origin.n_trials)
    if n_trials and "trials" in takes:
        vectors.setdefault("trials", n_trials)
    lacks_trials = _check_vectors(model, vectors, remembered, table.name)
    cells = {j: frame[columns[j]] if j in columns else 0.0 for j in range(len(schema))}
    X = pd.DataFrame(cells, copy=False).set_axis(schema.names if schema.named else cells, axis=1)
    y = frame[roles["target"]] if "target" in roles else None
    return NewRows(X, y, weights, vectors, lacks_trials, table.name, table.place)


def _roles_taken(model: Any) -> set[str]:
    if not isinstance(model, BaseMixture):
        return set()
    is_binomial = isinstance(model, BinomialMixture) or getattr(model, "family", "") == "binomial"
    takes = {
        "target": isinstance(model, ConditionalMixture),
        "trials": is_binomial,
        "offset": isinstance(model, ConditionalMixture),
        "exposure": isinstance(model, ConditionalMixture),
    }
    return {"groups", "weights", *(role for role in takes if takes[role])}


def _match(schema: Schema, table: Table, parts: Parts) -> dict[int, str]:
    """For each position that the model reads, the table's column."""
    names = list(table.frame.columns)
    if parts.columns or not schema.named:
        given = find_columns(parts.columns, names, "columns") or names
        if len(given) != len(schema):
            known = f": {listing(schema.names)}" if schema.named else ", which have no names"
            raise ValueError(
                f"The model has {counted(len(schema), 'column')}{known}. Give just as many in "
                f"--columns, in that order, and not {len(given)}."
            )
        return {j: name for j, name in enumerate(given) if j not in schema.unused}
    needed = {j: name for j, name in enumerate(schema.names) if j not in schema.unused}
    if absent := [name for name in needed.values() if name not in names]:
        spare = [name for name in names if name not in schema.names]
        near = suggestion(absent[0], spare) if spare else ""
        raise ValueError(
            f"{table.name} lacks {listing(map(repr, absent))}, which the model needs. "
            f"{near + ' ' if near.endswith('?') else ''}If the names have changed, give the "
            f"columns for {listing(schema.names)} in --columns."
        )
    return needed


def _check_vectors(
    model: Any, vectors: dict[str, Any], remembered: dict[str, str], source: str
) -> bool:
    """Refuse to go without what the answers depend on. Returns whether the trials are absent."""
    had = model.fit_.vectors if isinstance(model, BaseMixture) else ()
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
        elif role == "trials" and isinstance(model, ConditionalMixture):
            console.warn(f"{fact}. Without --trials, the predictions are probabilities.")
        else:
            raise ValueError(f"{fact}. Name the column in --{role}.")
    return "trials" in absent
